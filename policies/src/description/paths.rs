//! Names columns from a short list of paths, such as `["speed", "others[4].x", "others[4].y"]`.
//!
//! A path is made of steps: a member's name, or an array's length in brackets. Paths that follow one
//! another and share a step are inside the same member or array. So in the list above, each of the
//! four others has its `x` and then its `y`. An empty path is a single column.

/// The most steps in a path, which bounds the recursion here.
pub(super) const MAX_STEPS: usize = 64;

#[derive(Clone, Copy, PartialEq)]
enum Step<'a> {
    Member(&'a str),
    Array(usize),
}

/// Replaces the characters that would be read as the end of a step.
pub(super) fn escape(name: &str) -> String {
    name.replace(|letter: char| ".[]".contains(letter) || letter.is_control(), "_")
}

/// Puts one path inside another.
pub(crate) fn join(outer: &str, inner: &str) -> String {
    let needs_dot = !outer.is_empty() && !inner.is_empty() && !inner.starts_with('[');
    format!("{outer}{}{inner}", if needs_dot { "." } else { "" })
}

/// The first step and the rest, or `None` if the path is empty or malformed.
fn split(path: &str) -> Option<(Step<'_>, &str)> {
    if let Some(inside) = path.strip_prefix('[') {
        let (length, rest) = inside.split_once(']')?;
        return Some((Step::Array(length.parse().ok()?), rest));
    }
    let path = path.strip_prefix('.').unwrap_or(path);
    let (name, rest) = path.split_at(path.find(['.', '[']).unwrap_or(path.len()));
    (!name.is_empty()).then_some((Step::Member(name), rest))
}

pub(super) fn is_valid(path: &str) -> bool {
    let mut unread = path;
    for _ in 0..MAX_STEPS {
        let Some((_, rest)) = split(unread) else { break };
        unread = rest;
    }
    unread.is_empty() && !path.contains(char::is_control)
}

/// The columns of one path.
fn width(mut path: &str) -> usize {
    let mut width = 1_usize;
    while let Some((step, rest)) = split(path) {
        if let Step::Array(length) = step {
            width = width.saturating_mul(length);
        }
        path = rest;
    }
    width
}

pub(super) fn total_width(paths: &[impl AsRef<str>]) -> usize {
    paths.iter().map(|path| width(path.as_ref())).fold(0, usize::saturating_add)
}

/// The name of a column, with each array's index in place of its length.
pub(super) fn column_name(paths: &[&str], mut column: usize) -> Option<String> {
    let first_step = |path| split(path).map(|(step, _)| step);
    for group in paths.chunk_by(|one, next| first_step(one) == first_step(next)) {
        let width = total_width(group);
        if column >= width {
            column -= width;
            continue;
        }
        let inner = Vec::from_iter(group.iter().filter_map(|path| Some(split(path)?.1)));
        return Some(match first_step(group[0]) {
            None => String::new(),
            Some(Step::Member(name)) => join(name, &column_name(&inner, column)?),
            Some(Step::Array(_)) => {
                let stride = total_width(&inner);
                join(&format!("[{}]", column / stride), &column_name(&inner, column % stride)?)
            }
        });
    }
    None
}
