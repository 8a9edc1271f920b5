//! The network that estimates the reward to come.
//!
//! It learns returns that are normalised, so a game's scale of rewards does not matter. When their
//! mean and deviation move, its last layer is changed so that its values do not (PopArt).

use throng_policies::learning::{Architecture, Moments, Network};
use throng_policies::{Draws, Kernel};

/// The scale follows the returns of about this many of the latest updates.
const REMEMBERED_UPDATES: usize = 10;

pub(super) struct Critic {
    network: Network,
    returns: Moments,
    mean: f32,
    deviation: f32,
}

impl Critic {
    /// One that values everything at 0.
    pub(super) fn new(architecture: Architecture, draws: Draws, kernel: Kernel) -> Self {
        let network = Network::new(architecture, 0.0, draws, kernel);
        Self { network, returns: Moments::new(1), mean: 0.0, deviation: 1.0 }
    }

    pub(super) fn network(&self) -> &Network {
        &self.network
    }

    pub(super) fn network_mut(&mut self) -> &mut Network {
        &mut self.network
    }

    pub(super) fn returns(&self) -> &Moments {
        &self.returns
    }

    /// Takes the place of a saved one. The sizes must fit.
    pub(super) fn restore(&mut self, parameters: &[f32], returns: &Moments) {
        self.network.update(|own| own.copy_from_slice(parameters));
        self.returns.copy_from(returns);
        self.deviation = 1.0;
        self.follow_returns();
    }

    /// The value that an output of the network stands for.
    #[inline]
    pub(super) fn value(&self, output: f32) -> f32 {
        output * self.deviation + self.mean
    }

    /// The output that would stand for a value.
    #[inline]
    pub(super) fn output_for(&self, value: f32) -> f32 {
        (value - self.mean) / self.deviation
    }

    /// Adapts the scale to a batch of returns.
    pub(super) fn rescale(&mut self, returns: impl Iterator<Item = f32> + Clone) {
        self.returns.fade((REMEMBERED_UPDATES * returns.clone().count()) as f64);
        returns.for_each(|value| self.returns.add(&[value]));
        let (old_mean, old_deviation) = (self.mean, self.deviation);
        self.follow_returns();
        let offset = (old_mean - self.mean) / self.deviation;
        self.network.rescale_outputs(old_deviation / self.deviation, offset);
    }

    fn follow_returns(&mut self) {
        self.mean = self.returns.mean(0) as f32;
        if let Some(deviation) = self.returns.deviation(0) {
            self.deviation = deviation as f32;
        }
    }
}
