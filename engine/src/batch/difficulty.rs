//! Makes one trained policy play at several strengths.

use crate::error::{Error, Refusal, Result, check_range};
use throng_policies::{Draws, Policy, Spec};

/// Keeps the draws for repeating apart from those of the policy.
const REPEAT_STREAM: u64 = u64::MAX - 2;

/// How well a named policy plays. The default is the policy as it was trained.
///
/// ```
/// # use throng::Difficulty;
/// let sloppy = Difficulty::default().temperature(4.0).repeat_chance(0.5);
/// ```
#[derive(Clone, Copy, Debug, PartialEq)]
#[cfg_attr(feature = "reflect", derive(bevy_reflect::Reflect))]
#[non_exhaustive]
#[must_use]
pub struct Difficulty {
    /// From 0 to 100, and 1 by default. A higher one makes unlikely actions likelier, and 0 always
    /// takes the likeliest. It divides the logits of choices, and multiplies the variance of
    /// continuous actions. A greedy behaviour ignores it.
    pub temperature: f32,
    /// The chance that a decision keeps the agent's last action, from 0 to 1, and 0 by default.
    /// An action that the mask blocks is not kept.
    pub repeat_chance: f32,
}

impl Default for Difficulty {
    fn default() -> Self {
        Self { temperature: 1.0, repeat_chance: 0.0 }
    }
}

impl Difficulty {
    const MAX_TEMPERATURE: f32 = 100.0;

    /// Sets the temperature.
    pub fn temperature(self, temperature: f32) -> Self {
        Self { temperature, ..self }
    }

    /// Sets the chance of keeping the last action.
    pub fn repeat_chance(self, repeat_chance: f32) -> Self {
        Self { repeat_chance, ..self }
    }

    pub(crate) fn has_temperature(self) -> bool {
        self.temperature != Self::default().temperature
    }

    /// Checks the numbers, and that this policy can play at them.
    pub(crate) fn check(self, policy: &dyn Policy, spec: &Spec) -> Result {
        check_range("the temperature", self.temperature, 0.0..=Self::MAX_TEMPERATURE)?;
        check_range("the chance of repeating an action", self.repeat_chance, 0.0..=1.0)?;
        if self.has_temperature()
            && let Err(cause) = policy.check_temperature(spec)
        {
            let cause = format!("`{}` cannot take a temperature: {cause}", policy.name());
            return Err(Error::invalid(Refusal::Temperature, cause));
        }
        Ok(())
    }

    /// Whether the decision that has this random stream keeps the last action.
    pub(super) fn repeats(self, draws: Draws) -> bool {
        draws.fork(REPEAT_STREAM).uniform() < self.repeat_chance
    }
}
