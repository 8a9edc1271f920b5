//! Named numbers that a trainer sets and a game reads: a curriculum's lessons, or random variation.

use crate::error::{Error, Result, require};
use std::collections::BTreeMap;
use std::ops::Range;
use throng_policies::Draws;

/// A number, or the way to draw one.
#[derive(Clone, Debug, PartialEq)]
#[non_exhaustive]
pub enum Parameter {
    /// Always this.
    Constant(f32),
    /// Uniform over all of these ranges together.
    Uniform(Vec<Range<f32>>),
    /// Normally distributed.
    #[expect(missing_docs, reason = "the names say it all")]
    Gaussian { mean: f32, deviation: f32 },
}

impl Parameter {
    fn is_valid(&self) -> bool {
        match self {
            Self::Constant(value) => value.is_finite(),
            Self::Uniform(ranges) => {
                !ranges.is_empty()
                    && ranges.iter().all(|range| range.start <= range.end)
                    && total_length(ranges).is_finite()
            }
            Self::Gaussian { mean, deviation } => {
                *deviation >= 0.0 && (mean.abs() + 8.0 * deviation).is_finite()
            }
        }
    }

    fn draw(&self, draws: &mut Draws) -> f32 {
        match self {
            Self::Constant(value) => *value,
            Self::Uniform(ranges) => {
                let mut left = total_length(ranges) * draws.uniform();
                for range in ranges {
                    if left < range.end - range.start {
                        return range.start + left;
                    }
                    left -= range.end - range.start;
                }
                // The ranges are points, or rounding stepped past the last.
                ranges[draws.index(ranges.len())].end
            }
            Self::Gaussian { mean, deviation } => {
                let radius = libm::sqrtf(-2.0 * libm::logf(draws.uniform()));
                mean + deviation * radius * libm::cosf(std::f32::consts::TAU * draws.uniform())
            }
        }
    }
}

fn total_length(ranges: &[Range<f32>]) -> f32 {
    ranges.iter().map(|range| range.end - range.start).sum()
}

/// The parameters of one world. There are none until a trainer, or the game, sets them.
///
/// ```
/// # use throng::prelude::*;
/// fn reset(mut agents: Agents) {
///     let gravity = agents.parameters().get("gravity").unwrap_or(9.81);
/// }
/// ```
#[derive(Clone, Debug, Default)]
pub struct Parameters {
    by_name: BTreeMap<String, (Parameter, Draws)>,
    revision: u64,
}

impl Parameters {
    /// Sets a parameter. `seed` starts its draws.
    ///
    /// # Errors
    /// If it is not finite, or has no range, a backward range or a negative deviation.
    pub fn set(&mut self, name: &str, parameter: Parameter, seed: u64) -> Result<(), Error> {
        require!(
            parameter.is_valid(),
            OutOfRange,
            "the parameter `{name}` cannot be {parameter:?}"
        );
        self.by_name.insert(name.to_owned(), (parameter, Draws::new(seed)));
        self.revision += 1;
        Ok(())
    }

    /// A parameter's value. One that is not constant is drawn afresh on each call.
    pub fn get(&mut self, name: &str) -> Option<f32> {
        self.by_name.get_mut(name).map(|(parameter, draws)| parameter.draw(draws))
    }

    /// Every parameter, by name.
    pub fn iter(&self) -> impl Iterator<Item = (&str, &Parameter)> {
        self.by_name.iter().map(|(name, (parameter, _))| (name.as_str(), parameter))
    }

    /// A number that changes whenever a parameter is set.
    pub fn revision(&self) -> u64 {
        self.revision
    }
}
