//! How likely each action is, given the outputs of an actor's network.
//!
//! A row of outputs holds the mean of each continuous action, and then the logits of each branch.
//! Continuous actions are normally distributed, with deviations that are the same for every row.

use super::Actor;
use crate::ActionSpec;
use crate::sampling::probabilities;

/// `ln(2 pi) / 2`.
const HALF_LN_TAU: f32 = 0.918_938_5;

/// The actions, and the deviations of the continuous ones.
pub struct Distribution {
    actions: ActionSpec,
    log_deviations: Vec<f32>,
    deviations: Vec<f32>,
}

/// An action that was drawn, and the mask that it was drawn under.
#[derive(Clone, Copy)]
pub struct ChosenAction<'a> {
    /// As drawn, before they were clipped for the game.
    pub continuous: &'a [f32],
    /// The choice in each branch.
    pub discrete: &'a [u32],
    /// Whether each choice was allowed.
    pub mask: &'a [bool],
}

/// What a distribution makes of one action.
#[derive(Clone, Copy, Debug, Default)]
pub struct Likelihood {
    /// The logarithm of the action's probability, or of its density.
    pub log_probability: f32,
    /// The entropy of the whole distribution.
    pub entropy: f32,
}

/// The derivatives of a [`Likelihood`], by each output and then by each log deviation.
pub struct Slopes {
    /// Those of the log-probability.
    pub log_probability: Vec<f32>,
    /// Those of the entropy.
    pub entropy: Vec<f32>,
}

impl Slopes {
    /// Room for those of a distribution over these actions.
    pub fn new(actions: &ActionSpec) -> Self {
        let len = 2 * actions.continuous() + actions.choices();
        Self { log_probability: vec![0.0; len], entropy: vec![0.0; len] }
    }
}

impl Distribution {
    pub(super) fn new(actions: ActionSpec) -> Self {
        let count = actions.continuous();
        Self { actions, log_deviations: vec![0.0; count], deviations: vec![1.0; count] }
    }

    /// The actions that it is over.
    pub fn actions(&self) -> &ActionSpec {
        &self.actions
    }

    pub(super) fn deviations(&self) -> &[f32] {
        &self.deviations
    }

    pub(super) fn set_log_deviations(&mut self, log_deviations: &[f32]) {
        self.log_deviations.copy_from_slice(log_deviations);
        for (deviation, &logarithm) in self.deviations.iter_mut().zip(log_deviations) {
            *deviation = libm::expf(logarithm);
        }
    }

    /// The likelihood of an action. Its derivatives go into `slopes`.
    #[inline]
    pub fn evaluate(
        &self,
        outputs: &[f32],
        action: ChosenAction,
        slopes: &mut Slopes,
    ) -> Likelihood {
        let mut total = Likelihood::default();
        let (means, logits) = outputs.split_at(self.actions.continuous());
        for (index, (mean, value)) in means.iter().zip(action.continuous).enumerate() {
            let (deviation, log_deviation) = (self.deviations[index], self.log_deviations[index]);
            let distance = (value - mean) / deviation;
            total.log_probability -= 0.5 * distance * distance + log_deviation + HALF_LN_TAU;
            total.entropy += log_deviation + HALF_LN_TAU + 0.5;
            slopes.log_probability[index] = distance / deviation;
            slopes.entropy[index] = 0.0;
            slopes.log_probability[outputs.len() + index] = distance * distance - 1.0;
            slopes.entropy[outputs.len() + index] = 1.0;
        }
        for (columns, &choice) in self.actions.branch_columns().zip(action.discrete) {
            let branch = evaluate_branch(
                &logits[columns.clone()],
                &action.mask[columns.clone()],
                choice as usize,
                &mut slopes.log_probability[means.len()..][columns.clone()],
                &mut slopes.entropy[means.len()..][columns],
            );
            total.log_probability += branch.log_probability;
            total.entropy += branch.entropy;
        }
        total
    }

    /// The cross-entropy from a target, which holds continuous actions and then the chance of each
    /// choice. Its derivatives, by each output and then by each log deviation, go into `slopes`.
    pub fn cross_entropy(
        &self,
        outputs: &[f32],
        target: &[f32],
        mask: &[bool],
        slopes: &mut [f32],
    ) -> f32 {
        let count = self.actions.continuous();
        let mut total = 0.0;
        for index in 0..count {
            let mut mean = outputs[index];
            // An action is clipped, so any mean past the limit gives a target that is at the limit.
            if target[index] >= Actor::ACTION_LIMIT {
                mean = mean.min(target[index]);
            } else if target[index] <= -Actor::ACTION_LIMIT {
                mean = mean.max(target[index]);
            }
            let distance = (target[index] - mean) / self.deviations[index];
            total += 0.5 * distance * distance + self.log_deviations[index] + HALF_LN_TAU;
            slopes[index] = -distance / self.deviations[index];
            slopes[outputs.len() + index] = 1.0 - distance * distance;
        }
        for columns in self.actions.branch_columns() {
            let logits = outputs[count..][columns.clone()].iter().copied();
            let slopes = &mut slopes[count..][columns.clone()];
            probabilities(logits, &mask[columns.clone()], 1.0, slopes);
            for (slope, &chance) in slopes.iter_mut().zip(&target[count..][columns]) {
                if chance > 0.0 {
                    total -= chance * libm::logf(slope.max(f32::MIN_POSITIVE));
                }
                *slope -= chance;
            }
        }
        total
    }
}

/// A softmax over the allowed choices.
fn evaluate_branch(
    logits: &[f32],
    allowed: &[bool],
    choice: usize,
    log_probability_slopes: &mut [f32],
    entropy_slopes: &mut [f32],
) -> Likelihood {
    let choices = || (0..logits.len()).filter(|&index| allowed[index]);
    let peak = choices().map(|index| logits[index]).fold(f32::NEG_INFINITY, f32::max);
    // This holds each choice's weight, until the last loop replaces it.
    let weights = log_probability_slopes;
    weights.fill(0.0);
    entropy_slopes.fill(0.0);
    let (mut total, mut weighted_logits) = (0.0, 0.0);
    for index in choices() {
        weights[index] = libm::expf(logits[index] - peak);
        total += weights[index];
        weighted_logits += weights[index] * (logits[index] - peak);
    }
    let log_total = libm::logf(total);
    let entropy = log_total - weighted_logits / total;
    let log_probability = |index: usize| logits[index] - peak - log_total;
    for index in choices() {
        let probability = weights[index] / total;
        entropy_slopes[index] = -probability * (log_probability(index) + entropy);
        weights[index] = f32::from(index == choice) - probability;
    }
    Likelihood { log_probability: log_probability(choice), entropy }
}
