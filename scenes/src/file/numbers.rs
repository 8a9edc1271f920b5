//! Numbers that are checked as they are read, so that an error has a line and a column.

use crate::options::{parse_count, parse_latency};
use ron::value::RawValue;
use serde::de::{Deserialize, Deserializer, Error};
use throng::Latency;

/// Reads a value from its own text, so that the file and the command line accept the same forms.
fn from_text<'de, D: Deserializer<'de>, T>(
    deserializer: D,
    parse: impl Fn(&str) -> Result<T, String>,
) -> Result<T, D::Error> {
    const LONGEST_QUOTED: usize = 60;
    let raw = Box::<RawValue>::deserialize(deserializer)?;
    let text = raw.trim().get_ron();
    // What is plainly no number is not quoted in the message.
    let text = if text.contains('\n') || text.len() > LONGEST_QUOTED { "…" } else { text };
    parse(text).map_err(D::Error::custom)
}

/// A whole number.
#[derive(Clone, Copy)]
pub(crate) struct Count<const LOWEST: u64, const HIGHEST: u64>(pub(crate) u64);

impl<'de, const LOWEST: u64, const HIGHEST: u64> Deserialize<'de> for Count<LOWEST, HIGHEST> {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        from_text(deserializer, |text| parse_count(text, LOWEST..=HIGHEST)).map(Self)
    }
}

/// The length of an episode.
pub(crate) type Ticks = Count<1, 1_000_000_000>;

impl Ticks {
    pub(crate) fn get(self) -> u32 {
        self.0 as u32
    }
}

fn float_within<'de, D: Deserializer<'de>>(
    deserializer: D,
    lowest: f32,
    highest: f32,
) -> Result<f32, D::Error> {
    from_text(deserializer, |text| {
        let value = ron::from_str(text).ok().filter(|value| (lowest..=highest).contains(value));
        value.ok_or_else(|| format!("`{text}` is not a number from {lowest} to {highest}"))
    })
}

/// A float between two whole numbers.
#[derive(Clone, Copy)]
pub(crate) struct Real<const LOWEST: i32, const HIGHEST: i32>(pub(crate) f32);

impl<'de, const LOWEST: i32, const HIGHEST: i32> Deserialize<'de> for Real<LOWEST, HIGHEST> {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        float_within(deserializer, LOWEST as f32, HIGHEST as f32).map(Self)
    }
}

pub(super) struct LatencyText(pub(super) Latency);

impl<'de> Deserialize<'de> for LatencyText {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        from_text(deserializer, parse_latency).map(Self)
    }
}
