//! Why a sensor or a shape was refused.

use std::fmt::Display;
use std::ops::RangeInclusive;

/// The longest length, and the largest radius, of anything.
pub(crate) const LONGEST: f32 = 1e6;
/// The shortest length of anything that must have one.
pub(crate) const SHORTEST: f32 = 1e-4;
/// The most floats in a field, which is the engine's limit on a row.
const WIDEST: usize = 1 << 24;

/// A setting that makes no sense, or that the system has no memory for. The message names it.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
#[error("{0}")]
pub struct SensorError(pub(crate) String);

pub(crate) type Result<T = ()> = std::result::Result<T, SensorError>;

/// Refuses a value outside the range, and NaN.
pub(crate) fn within<T: PartialOrd + Display>(
    key: &str,
    value: &T,
    range: RangeInclusive<T>,
) -> Result {
    if range.contains(value) {
        return Ok(());
    }
    let (lowest, highest) = range.into_inner();
    Err(SensorError(format!("`{key}` is {value}; it must be from {lowest} to {highest}")))
}

/// Refuses a list with a value outside the range.
pub(crate) fn each_within<T: PartialOrd + Display + Clone>(
    key: &str,
    values: &[T],
    range: RangeInclusive<T>,
) -> Result {
    values.iter().try_for_each(|value| within(key, value, range.clone()))
}

/// Refuses a field of these dimensions if no row could hold it.
pub(crate) fn fits_in_a_row(dims: &[usize]) -> Result {
    match dims.iter().fold(1_usize, |width, &dim| width.saturating_mul(dim)) {
        1..=WIDEST => Ok(()),
        _ => Err(SensorError(format!(
            "the field has the shape {dims:?}; it must hold from 1 to {WIDEST} floats"
        ))),
    }
}

/// A type's name without its modules, for a message.
pub(crate) fn type_name<T>() -> impl std::fmt::Display {
    disqualified::ShortName(std::any::type_name::<T>().trim_start_matches('&'))
}
