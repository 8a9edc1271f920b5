//! The running mean and variance of each column of a stream of rows.

use serde::{Deserialize, Serialize};

/// The reciprocal of anything smaller is past the range of a float.
pub(super) const MIN_SPREAD: f64 = 1e-30;

/// Checkpoints store this type, so its fields are part of their format.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Moments {
    count: f64,
    means: Vec<f64>,
    /// The sum of squared distances from the mean.
    squares: Vec<f64>,
}

impl Moments {
    /// For rows of this width, of which there have been none.
    pub fn new(width: usize) -> Self {
        Self { count: 0.0, means: vec![0.0; width], squares: vec![0.0; width] }
    }

    /// As if `count` rows had had these means and deviations.
    pub(super) fn assumed(columns: impl Iterator<Item = (f64, f64)>, count: f64) -> Self {
        let (means, squares) =
            columns.map(|(mean, deviation)| (mean, deviation * deviation * count)).unzip();
        Self { count, means, squares }
    }

    /// Becomes the same as another of its width, without allocating.
    pub fn copy_from(&mut self, other: &Self) {
        self.count = other.count;
        self.means.copy_from_slice(&other.means);
        self.squares.copy_from_slice(&other.squares);
    }

    /// Whether it is for rows of this width.
    pub fn fits(&self, width: usize) -> bool {
        self.means.len() == width && self.squares.len() == width
    }

    /// Whether there has been no row.
    pub fn is_empty(&self) -> bool {
        self.count == 0.0
    }

    /// Takes in a row, by Welford's method.
    #[inline]
    pub fn add(&mut self, row: &[f32]) {
        self.count += 1.0;
        let share = 1.0 / self.count;
        for ((mean, square), &value) in self.means.iter_mut().zip(&mut self.squares).zip(row) {
            let distance = f64::from(value) - *mean;
            *mean += distance * share;
            *square += distance * (f64::from(value) - *mean);
        }
    }

    /// Lets the rows so far weigh as much as `count` new ones, at most.
    pub fn fade(&mut self, count: f64) {
        if self.count > count {
            self.weigh_as(count);
        }
    }

    /// Lets the rows so far, of which there must be some, weigh as much as `count` new ones.
    pub fn weigh_as(&mut self, count: f64) {
        self.squares.iter_mut().for_each(|square| *square *= count / self.count);
        self.count = count;
    }

    /// The root of the mean of a column's squares.
    pub(super) fn magnitude(&self, column: usize) -> f64 {
        (self.means[column] * self.means[column] + self.squares[column] / self.count).sqrt()
    }

    /// A column's mean.
    pub fn mean(&self, column: usize) -> f64 {
        self.means[column]
    }

    /// A column's standard deviation, or `None` if it has not varied by more than floats round.
    pub fn deviation(&self, column: usize) -> Option<f64> {
        let deviation = (self.squares[column] / self.count).sqrt();
        let rounding = f64::from(f32::EPSILON) * self.means[column].abs();
        (deviation > rounding.max(MIN_SPREAD)).then_some(deviation)
    }
}
