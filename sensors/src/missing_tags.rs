//! Warns once about a sensor that has nothing to see, or lists a tag that no body has.

use crate::labels::TagList;
use crate::{Space, Tag};
use arrayvec::ArrayVec;
use std::ops::ControlFlow;
use throng::FieldRows;

/// A level may still be spawning for this long, so a body that is only absent gives no warning yet.
const PATIENCE_TICKS: u64 = 100;
/// A census visits every body, so it is not taken on each tick.
const TICKS_BETWEEN_CENSUSES: u64 = 10;
/// Only this many of the tags that a sensor does not list are searched for a typo.
const MAX_UNLISTED: usize = 64;
/// A longer name is not searched, since the work grows with the square of its length.
const MAX_TYPO_BYTES: usize = 64;

/// What a space holds, as far as one sensor needs to know.
pub struct Census<'a> {
    layers: u32,
    listed: &'a TagList,
    /// The slots of the tags that no body has had so far.
    missing: &'a mut Vec<usize>,
    unlisted: ArrayVec<Tag, MAX_UNLISTED>,
    has_bodies: bool,
    has_other_dimension: bool,
    has_other_layers: bool,
}

impl Census<'_> {
    /// Counts a body of the sensor's own dimension. It breaks once there is nothing left to find.
    #[inline]
    pub(crate) fn add(&mut self, tag: Tag, layers: u32) -> ControlFlow<()> {
        if layers & self.layers == 0 {
            self.has_other_layers = true;
            return ControlFlow::Continue(());
        }
        self.has_bodies = true;
        if let Some(found) = self.listed.slot(tag) {
            self.missing.retain(|&slot| slot != found);
        } else if !self.unlisted.is_full() && !self.unlisted.contains(&tag) {
            self.unlisted.push(tag);
        }
        if self.missing.is_empty() { ControlFlow::Break(()) } else { ControlFlow::Continue(()) }
    }

    /// Counts a 3-D body for a 2-D sensor, or the other way round.
    pub(crate) fn add_of_other_dimension(&mut self) {
        self.has_other_dimension = true;
    }

    fn explain_no_bodies(&self, component: &str, is_planar: bool) -> String {
        let (own, other) = if is_planar { ("2-D", "3-D") } else { ("3-D", "2-D") };
        let cause = if self.has_other_layers {
            format!("no `{component}` is on its layers, which are {:#b}", self.layers)
        } else if self.has_other_dimension {
            format!("it is a {own} sensor, but every `{component}` has a {other} shape")
        } else {
            format!("no entity has a {own} `{component}`")
        };
        format!("the sensor sees nothing, because {cause}")
    }
}

/// Watches a sensor's first ticks.
#[derive(Debug)]
pub(crate) struct MissingTags {
    tags: TagList,
    layers: u32,
    missing: Vec<usize>,
    has_had_bodies: bool,
    /// The ticks of the first census and of the latest.
    censuses: Option<(u64, u64)>,
    is_done: bool,
}

impl MissingTags {
    pub(crate) fn new(names: &[String], layers: u32) -> Self {
        Self {
            tags: TagList::new(names),
            layers,
            missing: (0..names.len()).collect(),
            has_had_bodies: false,
            censuses: None,
            is_done: false,
        }
    }

    /// Call it whenever the sensor runs.
    #[inline]
    pub(crate) fn watch<S: Space>(&mut self, space: &S, rows: &FieldRows) {
        let tick = rows.tick();
        let is_too_soon = |(_, latest)| tick.abs_diff(latest) < TICKS_BETWEEN_CENSUSES;
        if self.is_done || self.censuses.is_some_and(is_too_soon) {
            return;
        }
        let first = self.censuses.map_or(tick, |(first, _)| first);
        self.censuses = Some((first, tick));
        if let Some(warning) = self.take_census(space, tick.abs_diff(first) >= PATIENCE_TICKS) {
            rows.warn(warning);
            self.is_done = true;
        }
    }

    /// Returns a warning, if one is due.
    #[cold]
    fn take_census<S: Space>(&mut self, space: &S, is_last: bool) -> Option<String> {
        let mut census = Census {
            layers: self.layers,
            listed: &self.tags,
            missing: &mut self.missing,
            unlisted: ArrayVec::new(),
            has_bodies: self.has_had_bodies,
            has_other_dimension: false,
            has_other_layers: false,
        };
        let Some(component) = space.count_bodies(&mut census) else {
            self.is_done = true;
            return None;
        };
        self.has_had_bodies = census.has_bodies;
        if !census.has_bodies {
            let is_due = is_last || census.has_other_dimension;
            return is_due.then(|| census.explain_no_bodies(component, S::PLANAR));
        }
        if census.missing.is_empty() {
            self.is_done = true;
            return None;
        }
        let missing = || census.missing.iter().map(|&slot| &*self.tags.names()[slot]);
        let typo_of = |name| Some((name, one_edit_away(name, &census.unlisted)?));
        if !is_last && missing().find_map(typo_of).is_none() {
            return None;
        }
        let describe = |name| match typo_of(name) {
            Some((_, found)) => {
                format!("{name:?} (some have {found:?}; is one of the two a typo?)")
            }
            None => format!("{name:?}"),
        };
        let tags = Vec::from_iter(missing().map(describe)).join(" or ");
        Some(format!("no `{component}` that the sensor can see has had the tag {tags}"))
    }
}

/// The name of one of `tags` that is `name` with a character added, dropped or replaced, or with
/// two swapped. It allocates only the result.
fn one_edit_away(name: &str, tags: &[Tag]) -> Option<String> {
    if name.len() > MAX_TYPO_BYTES || tags.is_empty() {
        return None;
    }
    let check = |parts: [&str; 4]| tags.contains(&Tag::of_parts(&parts)).then(|| parts.concat());
    let mut starts = name.char_indices().map(|(start, _)| start).chain([name.len()]);
    starts.find_map(|start| {
        let (before, from_here) = name.split_at(start);
        let (first, after_first) = split_first_character(from_here);
        let (second, after_second) = split_first_character(after_first);
        let with_character = |character: char| {
            let mut bytes = [0; 4];
            let added = &*character.encode_utf8(&mut bytes);
            check([before, added, "", from_here])
                .or_else(|| check([before, added, "", after_first]))
        };
        check([before, "", "", after_first])
            .or_else(|| check([before, second, first, after_second]))
            .or_else(|| (' '..='~').find_map(with_character))
    })
}

fn split_first_character(text: &str) -> (&str, &str) {
    text.split_at(text.chars().next().map_or(0, char::len_utf8))
}

#[cfg(test)]
mod tests {
    use super::{Tag, one_edit_away};

    #[test]
    fn each_kind_of_typo_is_found_from_its_hash() {
        for found in ["Food", "fod", "foods", "xfood", "fodo", "ofod", "foo", "fo od"] {
            let tags = [Tag::new("wall"), Tag::new(found)];
            assert_eq!(one_edit_away("food", &tags).as_deref(), Some(found));
        }
        assert_eq!(one_edit_away("käse", &[Tag::new("kase")]).as_deref(), Some("kase"));
        assert_eq!(one_edit_away("food", &[Tag::new("feed"), Tag::NONE]), None);
    }
}
