//! The traits through which the engine runs any policy.

use crate::{Spec, Tile};
use std::ops::Range;
use std::sync::Arc;

/// Turns observations into actions. It is shared between threads and never changes.
///
/// Implement it to bring a runtime of your own. A row's result must depend on that row alone.
pub trait Policy: Send + Sync + 'static {
    /// A name for messages.
    fn name(&self) -> &str;

    /// Makes the scratch memory that one thread needs to run one tile at a time.
    ///
    /// # Errors
    /// If the policy does not fit the game's spec. This is checked before the first decision.
    fn runner(&self, setup: &RunnerSetup) -> Result<Box<dyn Runner>, Mismatch>;

    /// The floats of recurrent memory that each agent keeps between decisions.
    fn memory_size(&self) -> usize {
        0
    }

    /// The most rows that a runner is given at once.
    fn tile_rows(&self) -> usize {
        256
    }

    /// The cost of each step for one row, in multiply-adds. A tile can pause between steps.
    fn step_costs(&self) -> &[u64] {
        &[1024]
    }

    /// Changes whenever the policy's results would. Snapshots use it to notice a changed model.
    fn fingerprint(&self) -> u64 {
        xxhash_rust::xxh3::xxh3_64_with_seed(self.name().as_bytes(), self.memory_size() as u64)
    }

    /// The memory that all runners share, for the engine's accounts.
    fn weight_bytes(&self) -> usize {
        0
    }

    /// The decision period that the policy was trained with, if known.
    fn trained_period(&self) -> Option<u32> {
        None
    }

    /// The latency in ticks that the policy was trained with, if known.
    fn trained_latency(&self) -> Option<u32> {
        None
    }

    /// What may make the policy play badly in a game of this spec, although it fits.
    ///
    /// The engine logs each one when a behaviour is given the policy.
    fn warnings(&self, _spec: &Spec) -> Vec<String> {
        Vec::new()
    }

    /// Says whether its runners follow [`TileInputs::temperature`](crate::TileInputs::temperature).
    ///
    /// # Errors
    /// With the reason, if they do not. That is the default.
    fn check_temperature(&self, _spec: &Spec) -> Result<(), Mismatch> {
        Err(Mismatch::new("it chooses its actions in its own code, which Throng does not control"))
    }
}

impl<P: Policy + ?Sized> Policy for Arc<P> {
    fn name(&self) -> &str {
        P::name(self)
    }
    fn runner(&self, setup: &RunnerSetup) -> Result<Box<dyn Runner>, Mismatch> {
        P::runner(self, setup)
    }
    fn memory_size(&self) -> usize {
        P::memory_size(self)
    }
    fn tile_rows(&self) -> usize {
        P::tile_rows(self)
    }
    fn step_costs(&self) -> &[u64] {
        P::step_costs(self)
    }
    fn fingerprint(&self) -> u64 {
        P::fingerprint(self)
    }
    fn weight_bytes(&self) -> usize {
        P::weight_bytes(self)
    }
    fn trained_period(&self) -> Option<u32> {
        P::trained_period(self)
    }
    fn trained_latency(&self) -> Option<u32> {
        P::trained_latency(self)
    }
    fn warnings(&self, spec: &Spec) -> Vec<String> {
        P::warnings(self, spec)
    }
    fn check_temperature(&self, spec: &Spec) -> Result<(), Mismatch> {
        P::check_temperature(self, spec)
    }
}

/// One thread's working state for a [`Policy`].
pub trait Runner: Send {
    /// Runs some of the policy's steps, without allocating.
    ///
    /// A tile's steps come in order, from 0, and no other tile comes between them. The outputs
    /// must be written by the end of the last step. A tile may be abandoned part-way.
    fn run(&mut self, tile: &mut Tile, steps: Range<usize>);

    /// Says more about one row of the tile whose last step has just run, without allocating.
    ///
    /// It is called only for the agents that someone is looking at.
    fn explain(&self, _tile: &Tile, _row: usize, _explanation: &mut Explanation) {}

    /// The memory that this runner owns, for the engine's accounts.
    fn scratch_bytes(&self) -> usize {
        0
    }
}

/// What lay behind one decision, as far as [`Runner::explain`] can tell.
#[derive(Debug)]
#[non_exhaustive]
pub struct Explanation<'a> {
    /// The chance of each discrete choice, laid out like the mask. NaN means unknown.
    pub probabilities: &'a mut [f32],
    /// The policy's estimate of the reward to come.
    pub value: Option<f32>,
}

impl<'a> Explanation<'a> {
    /// One in which nothing is known yet.
    pub fn new(probabilities: &'a mut [f32]) -> Self {
        probabilities.fill(f32::NAN);
        Self { probabilities, value: None }
    }
}

/// What a [`Runner`] is made for.
#[derive(Clone, Copy, Debug)]
#[non_exhaustive]
pub struct RunnerSetup<'a> {
    /// The game's spec, which every tile will follow.
    pub spec: &'a Spec,
    /// Whether results must have the same bits on every CPU.
    pub lockstep: bool,
}

impl<'a> RunnerSetup<'a> {
    /// A setup for `spec`, without lockstep.
    pub fn new(spec: &'a Spec) -> Self {
        Self { spec, lockstep: false }
    }
}

/// A policy does not fit a game's spec.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
#[error("{0}")]
pub struct Mismatch(String);

impl Mismatch {
    /// Wraps a message, which should name the field and both shapes.
    pub fn new(message: impl Into<String>) -> Self {
        Self(message.into())
    }
}
