//! The rows that a runner works on, and the buffers that receive its results.

use crate::{Draws, Spec};

/// What a policy reads, for a run of consecutive rows. All slices are row-major.
#[derive(Clone, Copy, Debug)]
#[non_exhaustive]
pub struct TileInputs<'a> {
    /// Rows of the spec's observation width.
    pub observations: &'a [f32],
    /// For each row, whether each discrete choice is allowed, branch after branch.
    pub masks: &'a [bool],
    /// For each row, its own random stream. This sets the number of rows.
    pub draws: &'a [Draws],
    /// Whether to turn the noise off and take the most likely action.
    pub greedy: bool,
    /// Above zero. Each probability is raised to the power of one over this before sampling. It is
    /// 1 unless [`Policy::check_temperature`](crate::Policy::check_temperature) allows another.
    pub temperature: f32,
}

impl<'a> TileInputs<'a> {
    /// Inputs for sampling, with one row for each of `draws`.
    pub fn new(observations: &'a [f32], masks: &'a [bool], draws: &'a [Draws]) -> Self {
        Self { observations, masks, draws, greedy: false, temperature: 1.0 }
    }
}

/// What a policy writes. All slices are row-major.
#[derive(Debug)]
#[non_exhaustive]
pub struct TileOutputs<'a> {
    /// Each row's continuous actions.
    pub continuous: &'a mut [f32],
    /// Each row's choice in each branch. An index out of range reports a failed row.
    pub discrete: &'a mut [u32],
    /// Each row's recurrent memory: the old values on entry, and the new ones on exit.
    pub memory: &'a mut [f32],
    /// Each row's extra outputs.
    pub extras: &'a mut [f32],
}

/// A run of rows, as a [`Runner`](crate::Runner) sees them.
#[derive(Debug)]
#[non_exhaustive]
pub struct Tile<'a> {
    /// What the policy reads.
    pub inputs: TileInputs<'a>,
    /// What the policy writes.
    pub outputs: TileOutputs<'a>,
}

impl Tile<'_> {
    /// The number of rows.
    #[inline]
    pub fn rows(&self) -> usize {
        self.inputs.draws.len()
    }
}

/// Owns the outputs of one [`Tile`] at a time.
///
/// ```
/// # use throng_policies::*;
/// let spec = Spec::new().field("state", 2).discrete_actions([3]);
/// let mut runner = RandomPolicy.runner(&RunnerSetup::new(&spec))?;
/// let mut buffers = TileBuffers::new(&spec, &RandomPolicy);
/// let draws = [Draws::new(1)];
/// let mut tile = buffers.tile(TileInputs::new(&[0.5, 0.5], &[false, true, false], &draws));
/// runner.run(&mut tile, 0..RandomPolicy.step_costs().len());
/// assert_eq!(tile.outputs.discrete, [1]);
/// # Ok::<(), Mismatch>(())
/// ```
#[derive(Debug)]
pub struct TileBuffers {
    capacity: usize,
    observation_width: usize,
    mask_width: usize,
    continuous: Vec<f32>,
    discrete: Vec<u32>,
    memory: Vec<f32>,
    extras: Vec<f32>,
}

impl TileBuffers {
    /// Zeroed buffers for the largest tile of `policy`.
    pub fn new(spec: &Spec, policy: &dyn crate::Policy) -> Self {
        let capacity = policy.tile_rows().max(1);
        Self {
            capacity,
            observation_width: spec.observations().width(),
            mask_width: spec.actions().choices(),
            continuous: vec![0.0; capacity * spec.actions().continuous()],
            discrete: vec![0; capacity * spec.actions().branches().len()],
            memory: vec![0.0; capacity * policy.memory_size()],
            extras: vec![0.0; capacity * spec.extras().width()],
        }
    }

    /// Joins `inputs` to these buffers, which keep whatever they last held.
    ///
    /// # Panics
    /// If there are more rows than the policy's tile holds, or the slices disagree with the spec.
    pub fn tile<'a>(&'a mut self, inputs: TileInputs<'a>) -> Tile<'a> {
        fn first<T>(values: &mut [T], rows: usize, capacity: usize) -> &mut [T] {
            let width = values.len() / capacity;
            &mut values[..rows * width]
        }
        let (rows, capacity) = (inputs.draws.len(), self.capacity);
        assert!(rows <= capacity, "a tile holds {capacity} rows, not {rows}");
        assert_eq!(inputs.observations.len(), rows * self.observation_width, "observations");
        assert_eq!(inputs.masks.len(), rows * self.mask_width, "masks");
        let outputs = TileOutputs {
            continuous: first(&mut self.continuous, rows, capacity),
            discrete: first(&mut self.discrete, rows, capacity),
            memory: first(&mut self.memory, rows, capacity),
            extras: first(&mut self.extras, rows, capacity),
        };
        Tile { inputs, outputs }
    }

    /// The heap memory held.
    pub fn bytes(&self) -> usize {
        4 * (self.continuous.len() + self.discrete.len() + self.memory.len() + self.extras.len())
    }
}
