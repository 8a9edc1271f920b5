//! The Adam optimiser, with a limit on the norm of the gradient.

use crate::Kernel;
use crate::kernels::gradients::{sum_of_squares, vectorized};
use serde::{Deserialize, Serialize};

const MEAN_DECAY: f32 = 0.9;
const SQUARE_DECAY: f32 = 0.999;
const EPSILON: f32 = 1e-5;
const MAX_NORM: f32 = 1.0;
/// A smaller moment counts as 0. It would otherwise decay into the subnormals, which are slow.
const NEGLIGIBLE: f32 = 1e-30;

/// Its running averages. Checkpoints store this type, so its fields are part of their format.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Adam {
    steps: u64,
    /// Of each parameter's gradient.
    means: Vec<f32>,
    /// Of the square of that.
    squares: Vec<f32>,
}

impl Adam {
    /// An optimiser for this many parameters.
    pub fn new(parameters: usize) -> Self {
        Self { steps: 0, means: vec![0.0; parameters], squares: vec![0.0; parameters] }
    }

    /// Becomes the same as another of its size, without allocating.
    pub fn copy_from(&mut self, other: &Self) {
        self.steps = other.steps;
        self.means.copy_from_slice(&other.means);
        self.squares.copy_from_slice(&other.squares);
    }

    /// Whether it is for this many parameters.
    pub fn fits(&self, parameters: usize) -> bool {
        self.means.len() == parameters && self.squares.len() == parameters
    }

    /// Takes a step down the gradient. If that is not finite, it returns false and changes nothing.
    #[must_use]
    pub fn step(
        &mut self,
        kernel: Kernel,
        parameters: &mut [f32],
        gradient: &[f32],
        learning_rate: f32,
    ) -> bool {
        let norm = sum_of_squares(kernel, gradient).sqrt();
        if !norm.is_finite() {
            return false;
        }
        let clipping = (MAX_NORM / norm).min(1.0);
        self.steps = self.steps.saturating_add(1);
        // The averages start at 0, and these undo that bias.
        let weight = |decay: f32| (1.0 - libm::pow(decay.into(), self.steps as f64)) as f32;
        let step_size = learning_rate / weight(MEAN_DECAY);
        let root_scale = 1.0 / weight(SQUARE_DECAY).sqrt();
        let moments = self.means.iter_mut().zip(&mut self.squares);
        vectorized(
            kernel,
            #[inline(always)]
            || {
                for ((parameter, slope), (mean, square)) in
                    parameters.iter_mut().zip(gradient).zip(moments)
                {
                    let slope = slope * clipping;
                    *mean = average(*mean, slope, MEAN_DECAY);
                    *square = average(*square, slope * slope, SQUARE_DECAY);
                    *parameter -= step_size * *mean / (square.sqrt() * root_scale + EPSILON);
                }
            },
        );
        true
    }
}

#[inline(always)]
fn average(old: f32, new: f32, decay: f32) -> f32 {
    let value = decay * old + (1.0 - decay) * new;
    if value.abs() < NEGLIGIBLE { 0.0 } else { value }
}
