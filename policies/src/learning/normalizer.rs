//! Brings each column of the observations to a mean of 0 and a deviation of 1.

use super::Moments;
use crate::Kernel;
use crate::kernels::gradients::normalize_rows;

/// No value is further from 0 than this afterwards.
pub(super) const CLIP: f32 = 5.0;

/// Computes `clip((x - mean) * scale)`.
pub struct Normalizer {
    means: Vec<f32>,
    scales: Vec<f32>,
}

impl Normalizer {
    /// One that only clips.
    pub fn new(width: usize) -> Self {
        Self { means: vec![0.0; width], scales: vec![1.0; width] }
    }

    /// Follows the rows that have been seen. A column that has never varied becomes 0, since the
    /// network can have learnt nothing about it.
    pub fn fit(&mut self, moments: &Moments) {
        if moments.is_empty() {
            return;
        }
        for (column, (mean, scale)) in self.means.iter_mut().zip(&mut self.scales).enumerate() {
            *mean = moments.mean(column) as f32;
            *scale = moments.deviation(column).map_or(0.0, |deviation| deviation.recip() as f32);
        }
    }

    /// Becomes the same as another of its width, without allocating.
    pub fn copy_from(&mut self, other: &Self) {
        self.means.copy_from_slice(&other.means);
        self.scales.copy_from_slice(&other.scales);
    }

    pub(super) fn means(&self) -> &[f32] {
        &self.means
    }

    pub(super) fn scales(&self) -> &[f32] {
        &self.scales
    }

    /// Writes the rows end to end.
    pub fn apply<'a>(
        &self,
        kernel: Kernel,
        rows: impl Iterator<Item = &'a [f32]>,
        out: &mut [f32],
    ) {
        normalize_rows(kernel, rows, [&self.means, &self.scales], CLIP, out);
    }
}
