//! The running mean and variance of each column of a stream of rows.

use serde::{Deserialize, Serialize};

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
            self.squares.iter_mut().for_each(|square| *square *= count / self.count);
            self.count = count;
        }
    }

    /// A column's mean.
    pub fn mean(&self, column: usize) -> f64 {
        self.means[column]
    }

    /// A column's standard deviation, or `None` if it has not varied by more than floats round.
    pub fn deviation(&self, column: usize) -> Option<f64> {
        let deviation = (self.squares[column] / self.count).sqrt();
        let rounding = f64::from(f32::EPSILON) * self.means[column].abs();
        // The reciprocal of anything smaller is past the range of a float.
        (deviation > rounding.max(1e-30)).then_some(deviation)
    }
}
