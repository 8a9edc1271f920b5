//! A policy with no engine around it.

use crate::Result;
use std::sync::Arc;
use throng::policies::{
    AlignedFloats, Draws, Runner, RunnerSetup, TileBuffers, TileInputs, TileOutputs,
};
use throng::{Policy, Spec};

/// A runner, and a batch of random rows for it.
pub struct BarePolicy {
    policy: Arc<dyn Policy>,
    runner: Box<dyn Runner>,
    buffers: TileBuffers,
    /// The batch's rows, to be replaced at will.
    pub observations: AlignedFloats,
    masks: Vec<bool>,
    draws: Vec<Draws>,
}

impl BarePolicy {
    /// Prepares a batch of `rows` rows.
    ///
    /// # Errors
    /// If the policy does not fit the spec.
    pub fn new(policy: impl Policy, spec: &Spec, rows: usize) -> Result<Self> {
        let mut observations = AlignedFloats::zeros(rows * spec.observations().width());
        let mut noise = Draws::new(0);
        observations.fill_with(|| noise.range(-1.0..1.0));
        Ok(Self {
            runner: policy.runner(&RunnerSetup::new(spec))?,
            buffers: TileBuffers::new(spec, &policy),
            policy: Arc::new(policy),
            observations,
            masks: vec![true; rows * spec.actions().choices()],
            draws: (0..rows as u64).map(Draws::new).collect(),
        })
    }

    /// Goes from observations to sampled actions, and hands each tile's to `receive`.
    pub fn run(&mut self, mut receive: impl FnMut(&TileOutputs)) {
        let (rows, tile_rows) = (self.draws.len(), self.policy.tile_rows());
        let (width, choices) = (self.observations.len() / rows, self.masks.len() / rows);
        for start in (0..rows).step_by(tile_rows) {
            let of = |width: usize| start * width..rows.min(start + tile_rows) * width;
            let inputs = TileInputs::new(
                &self.observations[of(width)],
                &self.masks[of(choices)],
                &self.draws[of(1)],
            );
            let mut tile = self.buffers.tile(inputs);
            self.runner.run(&mut tile, 0..self.policy.step_costs().len());
            receive(std::hint::black_box(&tile.outputs));
        }
    }
}
