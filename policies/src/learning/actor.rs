//! The policy that is being trained: a network, and the distribution that its outputs describe.

use super::export::NOISE_STREAM;
use super::{Activation, Architecture, ChosenAction, Distribution, Network, Slopes, Workspace};
use crate::kernels::unary::Unary;
use crate::sampling::{BRANCH_STREAMS, Sample, choose};
use crate::{Draws, Kernel, Spec};

/// Every action starts out about as likely as any other.
const OUTPUT_GAIN: f32 = 0.01;
const FIRST_LOG_DEVIATION: f32 = -0.7;
/// Under this, a log-probability is mostly rounding.
const MIN_LOG_DEVIATION: f32 = -7.0;
/// Over this, nearly every action is clipped, and the entropy bonus would push it up for ever.
const MAX_LOG_DEVIATION: f32 = 1.0;

/// The free parameters of its network are the log deviations of the continuous actions.
pub struct Actor {
    network: Network,
    distribution: Distribution,
}

/// The places for the actions of some rows.
pub struct Samples<'a> {
    /// As drawn. The game gets them clipped to [`Actor::ACTION_LIMIT`].
    pub continuous: &'a mut [f32],
    /// The choice in each branch.
    pub discrete: &'a mut [u32],
    /// One for each row. It is not finite if the network's outputs were not.
    pub log_probabilities: &'a mut [f32],
}

impl Actor {
    /// No continuous action that a game gets is further from 0.
    pub const ACTION_LIMIT: f32 = 1.0;
    /// Its export, with the normaliser, then stays within the limit on a model's file.
    pub const MAX_PARAMETERS: usize = 1 << 26;

    /// The sizes of an actor's network.
    pub fn architecture(spec: &Spec, hidden: &[usize], activation: Activation) -> Architecture {
        let actions = spec.actions();
        let outputs = actions.continuous() + actions.choices();
        let widths = [&[spec.observations().width()], hidden, &[outputs]].concat();
        Architecture { widths, activation, free_parameters: actions.continuous() }
    }

    /// One that has learnt nothing, given its [`Self::architecture`].
    pub fn new(spec: &Spec, architecture: Architecture, draws: Draws, kernel: Kernel) -> Self {
        let network = Network::new(architecture, OUTPUT_GAIN, draws, kernel);
        let free_start = network.free_start();
        let mut actor = Self { network, distribution: Distribution::new(spec.actions().clone()) };
        actor.update(|parameters| parameters[free_start..].fill(FIRST_LOG_DEVIATION));
        actor
    }

    /// Its network.
    pub fn network(&self) -> &Network {
        &self.network
    }

    /// What the network's outputs mean.
    pub fn distribution(&self) -> &Distribution {
        &self.distribution
    }

    /// Changes the network's parameters.
    pub fn update<T>(&mut self, change: impl FnOnce(&mut [f32]) -> T) -> T {
        let free_start = self.network.free_start();
        self.network.update(|parameters| {
            let result = change(parameters);
            let log_deviations = &mut parameters[free_start..];
            for value in log_deviations.iter_mut() {
                *value = value.clamp(MIN_LOG_DEVIATION, MAX_LOG_DEVIATION);
            }
            self.distribution.set_log_deviations(log_deviations);
            result
        })
    }

    /// Draws an action for each row that was given to [`Network::inputs`].
    pub fn act(
        &self,
        workspace: &mut Workspace,
        slopes: &mut Slopes,
        masks: &[bool],
        draws: &[Draws],
        samples: Samples,
    ) {
        let actions = self.distribution.actions();
        let (count, branches, choices) =
            (actions.continuous(), actions.branches().len(), actions.choices());
        let outputs = self.network.forward(workspace);
        self.draw_noise(draws, samples.continuous);
        for (row, outputs) in outputs.chunks_exact(count + choices).enumerate() {
            let (means, logits) = outputs.split_at(count);
            let continuous = &mut samples.continuous[row * count..][..count];
            let deviations = self.distribution.deviations();
            for ((value, mean), deviation) in continuous.iter_mut().zip(means).zip(deviations) {
                *value = mean + *value * deviation;
            }
            let mask = &masks[row * choices..][..choices];
            let discrete = &mut samples.discrete[row * branches..][..branches];
            for (branch, columns) in actions.branch_columns().enumerate() {
                let uniform = draws[row].fork(BRANCH_STREAMS + branch as u64).uniform();
                let scores = logits[columns.clone()].iter().copied();
                // With NaN among the logits there is no choice, and the log-probability is NaN.
                discrete[branch] =
                    choose(scores, &mask[columns], Some(Sample { uniform, temperature: 1.0 }))
                        .unwrap_or(0) as u32;
            }
            let action = ChosenAction { continuous, discrete, mask };
            let likelihood = self.distribution.evaluate(outputs, action, slopes);
            samples.log_probabilities[row] = likelihood.log_probability;
        }
    }

    /// Standard normal numbers, as the export's random node draws them.
    fn draw_noise(&self, draws: &[Draws], noise: &mut [f32]) {
        let count = self.distribution.actions().continuous();
        for (noise, draws) in noise.chunks_exact_mut(count.max(1)).zip(draws) {
            let mut draws = draws.fork(NOISE_STREAM);
            noise.fill_with(|| draws.uniform());
        }
        Unary::NormalQuantile.apply(self.network.kernel(), noise);
    }
}
