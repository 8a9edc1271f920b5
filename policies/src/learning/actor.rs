//! The policy that is being trained: a network, and the distribution that its outputs describe.

use super::graph_writer::NOISE_STREAM;
use super::{Activation, Architecture, ChosenAction, Distribution, Network, Slopes, Workspace};
use crate::kernels::unary::Unary;
use crate::sampling::{BRANCH_STREAMS, Sample, choose};
use crate::{Draws, Kernel, Spec, TileInputs};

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

    /// The sizes of an actor's network of dense layers alone.
    pub fn architecture(spec: &Spec, hidden: &[usize], activation: Activation) -> Architecture {
        let actions = spec.actions();
        let outputs = actions.continuous() + actions.choices();
        let widths = [&[spec.observations().width()], hidden, &[outputs]].concat();
        let free_parameters = actions.continuous();
        Architecture { free_parameters, ..Architecture::dense(widths, activation) }
    }

    /// One that has learnt nothing.
    pub fn new(spec: &Spec, architecture: Architecture, draws: Draws, kernel: Kernel) -> Self {
        let network = Network::new(architecture, OUTPUT_GAIN, draws, kernel);
        let free_start = network.free_start();
        let mut actor = Self { network, distribution: Distribution::new(spec.actions().clone()) };
        actor.update(|parameters| parameters[free_start..].fill(FIRST_LOG_DEVIATION));
        actor
    }

    /// One whose parameters are all 0, until it is given others.
    pub fn zeros(spec: &Spec, architecture: Architecture, kernel: Kernel) -> Self {
        let network = Network::zeros(architecture, kernel);
        Self { network, distribution: Distribution::new(spec.actions().clone()) }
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
        let Samples { continuous, discrete, log_probabilities } = samples;
        let actions = self.distribution.actions();
        let (count, branches, choices) =
            (actions.continuous(), actions.branches().len(), actions.choices());
        let outputs = self.network.forward(workspace);
        let inputs = TileInputs::new(&[], masks, draws);
        self.draw_values(outputs, &inputs, continuous);
        // With NaN among the logits any choice will do, since the log-probability is NaN.
        self.draw_choices(outputs, &inputs, 0, discrete);
        for (row, outputs) in outputs.chunks_exact(count + choices).enumerate() {
            let action = ChosenAction {
                continuous: &continuous[row * count..][..count],
                discrete: &discrete[row * branches..][..branches],
                mask: &masks[row * choices..][..choices],
            };
            log_probabilities[row] =
                self.distribution.evaluate(outputs, action, slopes).log_probability;
        }
    }

    /// Draws each row's continuous actions as the export does, but for the clipping.
    pub(super) fn draw_values(&self, outputs: &[f32], inputs: &TileInputs, values: &mut [f32]) {
        let deviations = self.distribution.deviations();
        if deviations.is_empty() {
            return;
        }
        for (uniforms, draws) in values.chunks_exact_mut(deviations.len()).zip(inputs.draws) {
            let mut draws = draws.fork(NOISE_STREAM);
            uniforms.fill_with(|| draws.uniform());
        }
        Unary::NormalQuantile.apply(self.network.kernel(), values);
        let spread = if inputs.greedy { 0.0 } else { inputs.temperature.sqrt() };
        let rows = outputs.chunks_exact(deviations.len() + self.distribution.actions().choices());
        for (values, means) in values.chunks_exact_mut(deviations.len()).zip(rows) {
            for ((value, mean), deviation) in values.iter_mut().zip(means).zip(deviations) {
                *value = mean + *value * spread * deviation;
            }
        }
    }

    /// Draws each row's choices as a model does. A branch with NaN in it gets `failed`.
    pub(super) fn draw_choices(
        &self,
        outputs: &[f32],
        inputs: &TileInputs,
        failed: u32,
        choices: &mut [u32],
    ) {
        let actions = self.distribution.actions();
        let (count, mask_width) = (actions.continuous(), actions.choices());
        let rows = choices.chunks_exact_mut(actions.branches().len().max(1));
        for (row, choices) in rows.enumerate() {
            let logits = &outputs[row * (count + mask_width) + count..][..mask_width];
            let mask = &inputs.masks[row * mask_width..][..mask_width];
            for (branch, columns) in actions.branch_columns().enumerate() {
                let sample = (!inputs.greedy).then(|| Sample {
                    uniform: inputs.draws[row].fork(BRANCH_STREAMS + branch as u64).uniform(),
                    temperature: inputs.temperature,
                });
                let choice =
                    choose(logits[columns.clone()].iter().copied(), &mask[columns], sample);
                choices[branch] = choice.map_or(failed, |choice| choice as u32);
            }
        }
    }
}
