//! What PPO minimises: the actor's clipped surrogate loss, and the critic's squared error.

use super::critic::Critic;
use super::{Config, Rollout};
use std::ops::AddAssign;
use throng_policies::learning::{Actor, Distribution, Network, Slopes};

/// A sum over rows, and the network whose parameters are to make it small.
pub(super) trait Loss: Sync {
    fn network(&self) -> &Network;

    /// Changes the network's parameters.
    fn update(&mut self, change: impl FnOnce(&mut [f32]) -> bool) -> bool;

    /// One row's loss, given the network's outputs. It writes the derivatives.
    fn of_row(&self, row: usize, outputs: &[f32], gradient: RowGradient) -> LossSums;
}

/// The places for the derivatives of one row's loss.
pub(super) struct RowGradient<'a> {
    /// The row's share of its minibatch, by which every derivative is multiplied.
    pub(super) weight: f32,
    pub(super) of_outputs: &'a mut [f32],
    /// These are added to, since all rows share the parameters.
    pub(super) of_free_parameters: &'a mut [f32],
    pub(super) scratch: &'a mut Slopes,
}

/// The loss of some rows, with the figures that show how training is going.
#[derive(Clone, Copy, Default)]
pub(super) struct LossSums {
    /// Without the entropy bonus.
    pub(super) loss: f64,
    pub(super) entropy: f64,
    /// An estimate of the KL divergence from the policy that acted.
    pub(super) divergence: f64,
}

impl AddAssign for LossSums {
    #[inline]
    fn add_assign(&mut self, other: Self) {
        self.loss += other.loss;
        self.entropy += other.entropy;
        self.divergence += other.divergence;
    }
}

/// The loss of one row, for an actor.
pub(super) trait Objective: Sync {
    fn of_row(
        &self,
        distribution: &Distribution,
        row: usize,
        outputs: &[f32],
        gradient: RowGradient,
    ) -> LossSums;
}

pub(super) struct ActorLoss<'a, O> {
    pub(super) actor: &'a mut Actor,
    pub(super) objective: &'a O,
}

impl<O: Objective> Loss for ActorLoss<'_, O> {
    fn network(&self) -> &Network {
        self.actor.network()
    }

    fn update(&mut self, change: impl FnOnce(&mut [f32]) -> bool) -> bool {
        self.actor.update(change)
    }

    #[inline]
    fn of_row(&self, row: usize, outputs: &[f32], gradient: RowGradient) -> LossSums {
        self.objective.of_row(self.actor.distribution(), row, outputs, gradient)
    }
}

/// `-min(ratio * advantage, clip(ratio) * advantage) - entropy bonus`.
pub(super) struct Surrogate<'a> {
    pub(super) rollout: &'a Rollout,
    pub(super) advantages: &'a [f32],
    pub(super) config: &'a Config,
}

/// A larger ratio teaches nothing more, and could overflow.
const MAX_LOG_RATIO: f32 = 20.0;

impl Objective for Surrogate<'_> {
    #[inline]
    fn of_row(
        &self,
        distribution: &Distribution,
        row: usize,
        outputs: &[f32],
        gradient: RowGradient,
    ) -> LossSums {
        let RowGradient { weight, of_outputs, of_free_parameters, scratch: slopes } = gradient;
        let likelihood = distribution.evaluate(outputs, self.rollout.action(row), slopes);
        let log_ratio = likelihood.log_probability - self.rollout.log_probability(row);
        let log_ratio = log_ratio.clamp(-MAX_LOG_RATIO, MAX_LOG_RATIO);
        let ratio = libm::expf(log_ratio);
        let advantage = self.advantages[row];
        let gain = ratio * advantage;
        let clipped_gain = ratio.clamp(1.0 - self.config.clip, 1.0 + self.config.clip) * advantage;
        let is_clipped = clipped_gain < gain;

        let by_log_probability = if is_clipped { 0.0 } else { -gain * weight };
        let by_entropy = -self.config.entropy * weight;
        let slope = |index: usize| {
            by_log_probability * slopes.log_probability[index] + by_entropy * slopes.entropy[index]
        };
        for (index, slot) in of_outputs.iter_mut().enumerate() {
            *slot = slope(index);
        }
        for (index, sum) in of_free_parameters.iter_mut().enumerate() {
            *sum += slope(outputs.len() + index);
        }
        LossSums {
            loss: f64::from(if is_clipped { -clipped_gain } else { -gain }),
            entropy: likelihood.entropy.into(),
            divergence: f64::from(ratio - 1.0 - log_ratio),
        }
    }
}

/// Half the squared distance from the normalised return.
pub(super) struct ValueLoss<'a> {
    pub(super) critic: &'a mut Critic,
    pub(super) returns: &'a [f32],
}

impl Loss for ValueLoss<'_> {
    fn network(&self) -> &Network {
        self.critic.network()
    }

    fn update(&mut self, change: impl FnOnce(&mut [f32]) -> bool) -> bool {
        self.critic.network_mut().update(change)
    }

    #[inline]
    fn of_row(&self, row: usize, outputs: &[f32], gradient: RowGradient) -> LossSums {
        let error = outputs[0] - self.critic.output_for(self.returns[row]);
        gradient.of_outputs[0] = error * gradient.weight;
        LossSums { loss: f64::from(0.5 * error * error), ..LossSums::default() }
    }
}
