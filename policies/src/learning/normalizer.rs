//! Brings each column of the observations to a mean of 0 and a deviation of 1.

use super::moments::MIN_SPREAD;
use super::{Architecture, EntityList, Moments};
use crate::Kernel;
use crate::kernels::gradients::normalize_rows;

/// No value is further from 0 than this afterwards.
pub(super) const CLIP: f32 = 5.0;

/// Computes `clip((x - mean) * scale)`.
#[derive(Clone)]
pub struct Normalizer {
    means: Vec<f32>,
    scales: Vec<f32>,
    lists: Vec<EntityList>,
}

impl Normalizer {
    /// One that only clips.
    pub fn new(architecture: &Architecture) -> Self {
        let width = architecture.widths[0];
        Self {
            means: vec![0.0; width],
            scales: vec![1.0; width],
            lists: architecture.lists.clone(),
        }
    }

    /// Follows the rows that have been seen. A column that has never varied becomes 0, since the
    /// network can have learnt nothing about it.
    pub fn fit(&mut self, moments: &Moments) {
        if moments.is_empty() {
            self.means.fill(0.0);
            self.scales.fill(1.0);
            return;
        }
        for (column, (mean, scale)) in self.means.iter_mut().zip(&mut self.scales).enumerate() {
            *mean = moments.mean(column) as f32;
            *scale = moments.deviation(column).map_or(0.0, |deviation| deviation.recip() as f32);
        }
        for list in &self.lists {
            self.means[list.columns()].fill(0.0);
            fit_list(list, moments, &mut self.scales);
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

/// Gives each value of an entity one scale, wherever in the list the entity is. It is not centred,
/// so padding stays 0. The scale is that of the place where the value is largest, since the last
/// places may be nearly always empty.
fn fit_list(list: &EntityList, moments: &Moments, scales: &mut [f32]) {
    for value in 0..list.entity_width {
        let columns = list.columns().skip(value).step_by(list.entity_width);
        let magnitude = columns.clone().map(|column| moments.magnitude(column)).fold(0.0, f64::max);
        let scale = if magnitude > MIN_SPREAD { magnitude.recip() as f32 } else { 0.0 };
        columns.for_each(|column| scales[column] = scale);
    }
}
