//! Reads RON as people save it. Shared with Throng's other crates; not a stable API.

use encoding_rs::{Encoding, UTF_8};
use ron::extensions::Extensions;
use serde::Deserialize;
use std::io::{self, Read};
use std::ops::RangeInclusive;
use std::path::Path;

/// The largest text file that is read.
pub const MAX_BYTES: u64 = 16 << 20;
const MAX_NESTING: usize = 32;

/// Reads a whole file, refusing one of more than `limit` bytes.
pub fn read_limited(path: &Path, limit: u64) -> io::Result<Vec<u8>> {
    let too_large = || {
        io::Error::new(
            io::ErrorKind::FileTooLarge,
            format!("it is past the limit of {} MiB", limit >> 20),
        )
    };
    let file = std::fs::File::open(path)?;
    let size = file.metadata()?.len();
    if size > limit {
        return Err(too_large());
    }
    let mut bytes = Vec::new();
    bytes.try_reserve_exact(size as usize + 1)?;
    file.take(limit + 1).read_to_end(&mut bytes)?;
    if bytes.len() as u64 > limit { Err(too_large()) } else { Ok(bytes) }
}

/// Decodes UTF-8, or UTF-16 with a byte-order mark, and gives every line a `\n` ending.
pub fn decode(bytes: &[u8]) -> Result<String, String> {
    let (text, encoding, is_malformed) = UTF_8.decode(bytes);
    if is_malformed && encoding != UTF_8 {
        return Err("the text is not valid UTF-16; save it as UTF-8".to_owned());
    }
    if is_malformed {
        let valid = &bytes[..Encoding::utf8_valid_up_to(bytes)];
        let line = valid.split(|&byte| byte == b'\n').count();
        return Err(format!("line {line} is not valid UTF-8; save the file as UTF-8"));
    }
    let text = text.trim_start_matches('\u{feff}').replace("\r\n", "\n");
    Ok(if text.contains('\r') { text.replace('\r', "\n") } else { text })
}

/// Whether a file is HTML, as from a failed download or a host that answers for any path.
pub fn is_web_page(bytes: &[u8]) -> bool {
    starts_with(bytes, "<!doctype") || starts_with(bytes, "<html")
}

/// Ignores a byte-order mark, leading space and case.
pub(crate) fn starts_with(bytes: &[u8], start: &str) -> bool {
    let text = bytes.strip_prefix("\u{feff}".as_bytes()).unwrap_or(bytes).trim_ascii_start();
    text.get(..start.len()).is_some_and(|head| head.eq_ignore_ascii_case(start.as_bytes()))
}

/// A mistake in RON text. Lines and columns count from 1.
#[derive(Debug, thiserror::Error)]
#[error("{line}:{column}: {cause}")]
pub struct RonError {
    pub line: usize,
    pub column: usize,
    pub cause: String,
}

/// Parses RON in which `Some(..)` is optional. An error reads `LINE:COLUMN: cause`.
pub fn parse_ron<'a, T: Deserialize<'a>>(text: &'a str) -> Result<T, String> {
    parse_ron_with_position(text).map_err(|error| error.to_string())
}

/// The same as [`parse_ron`], for a caller that works with an error's position.
pub fn parse_ron_with_position<'a, T: Deserialize<'a>>(text: &'a str) -> Result<T, RonError> {
    let options = ron::Options::default()
        .with_default_extension(Extensions::IMPLICIT_SOME)
        .with_recursion_limit(MAX_NESTING);
    options.from_str(text).map_err(|error| {
        let (position, cause) = match &error.code {
            ron::Error::NoSuchStructField { expected, found, .. } => {
                (error.span.start, unknown("key", found, expected.iter().copied()))
            }
            ron::Error::NoSuchEnumVariant { expected, found, .. } => {
                (error.span.start, unknown("name", found, expected.iter().copied()))
            }
            ron::Error::ExceededRecursionLimit => {
                (error.span.end, format!("the nesting is past the limit of {MAX_NESTING} levels"))
            }
            ron::Error::InvalidEscape(_) => (
                error.span.end,
                "this is not an escape; in a path, use `/`, or write `\\` twice".to_owned(),
            ),
            ron::Error::MissingStructField { field: "version", .. } => {
                (error.span.end, "the key `version` is missing; add `version: 1`".to_owned())
            }
            other => (error.span.end, other.to_string()),
        };
        RonError { line: position.line, column: position.col, cause }
    })
}

/// Says that `found` is not a known `what`, and suggests the nearest valid word.
pub fn unknown<'a>(what: &str, found: &str, valid: impl IntoIterator<Item = &'a str>) -> String {
    const MOST_LISTED: usize = 24;
    let valid: Vec<&str> = valid.into_iter().collect();
    let typed: String = found.to_lowercase().chars().take(100).collect();
    let likeness =
        |word: &&&str| (strsim::jaro_winkler(&typed, &word.to_lowercase()) * 1000.0) as u32;
    let hint = match valid.iter().max_by_key(likeness) {
        Some(word) if likeness(&word) > 750 => format!("did you mean `{word}`?"),
        Some(_) if valid.len() > MOST_LISTED => {
            format!("expected one of `{}` and others", valid[..MOST_LISTED].join("`, `"))
        }
        Some(_) => format!("expected one of `{}`", valid.join("`, `")),
        None => "there are none".to_owned(),
    };
    format!("unknown {what} `{found}`; {hint}")
}

/// Keeps a name from a file from breaking a line, ending a comment or steering a terminal.
pub fn one_line(text: &str) -> String {
    text.replace(char::is_control, " ")
}

/// Passes a count on, if it is in range.
pub fn within(value: u64, range: RangeInclusive<u64>) -> Result<u64, String> {
    if range.contains(&value) {
        Ok(value)
    } else {
        Err(format!("{value} is not {}", describe(&range)))
    }
}

fn describe(range: &RangeInclusive<u64>) -> String {
    format!("a whole number from {} to {}", range.start(), range.end())
}

/// Reads a count as people type it: `1000`, `1_000`, `1000.0` or `1e3`.
pub fn parse_count(text: &str, range: RangeInclusive<u64>) -> Result<u64, String> {
    let digits = text.trim().replace('_', "");
    // `1.000` may mean a thousand, so three decimals are refused.
    let is_ambiguous = !digits.contains(['e', 'E'])
        && digits.split_once('.').is_some_and(|(_, decimals)| decimals.len() == 3);
    let as_float = || {
        digits.parse().ok().filter(|value: &f64| {
            !is_ambiguous && value.fract() == 0.0 && (0.0..9e15).contains(value)
        })
    };
    let value = digits.parse().ok().or_else(|| as_float().map(|value| value as u64));
    within(value.ok_or_else(|| format!("`{}` is not {}", text.trim(), describe(&range)))?, range)
}
