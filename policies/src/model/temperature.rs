//! Finds out whether a temperature would reach all of a model's actions.

use super::heads::{Head, Route, Target};
use crate::ops::Randomness;

/// Refuses a model with an action that is not sampled, or is sampled in a way of the graph's own.
pub(super) fn check(heads: &[Head], routes: &[Route]) -> Result<(), String> {
    for route in routes {
        let Head { output, randomness, .. } = &heads[route.head];
        let Randomness { has_normal_noise, has_choice, has_uniform_noise } = *randomness;
        let reason = match route.target {
            Target::Scores { takes_largest: false, .. } => continue,
            Target::Scores { .. } => "holds Q-values, of which the largest is always taken",
            Target::Sign { .. } => "chooses by its sign, which is not sampled",
            _ if has_uniform_noise => "is sampled from uniform noise by the graph's own formula",
            Target::Continuous { .. } if has_normal_noise => continue,
            Target::Continuous { .. } => "gives continuous actions with no noise",
            Target::Index { .. } if has_choice => continue,
            Target::Index { .. } => {
                "holds a choice that the graph does not draw from probabilities"
            }
        };
        return Err(format!("its output `{output}` {reason}"));
    }
    Ok(())
}
