//! Finds the part of a cost that does not depend on the number of decisions.
//!
//! The time in views is measured by itself. Any other fixed cost, such as a game's own system that
//! visits the whole world, shows only when ticks with few and with many decisions are compared.

use super::Sample;

/// How many samples are compared.
const WINDOW: usize = 16;
/// A fit needs this many samples with few rows, and as many with at least twice as many.
const MIN_SAMPLES: usize = 3;
/// However much of a sample seems fixed, at least this share is put down to its rows.
const MIN_SHARE_OF_ROWS: f64 = 0.05;

#[derive(Clone, Copy, Default)]
struct Point {
    rows: f64,
    nanos: f64,
}

/// In nanoseconds.
#[derive(Default)]
pub(super) struct FixedCost {
    count: usize,
    /// The latest samples without their views, as a ring.
    points: [Point; WINDOW],
    /// The latest times in views, as a ring.
    views: [f64; 3],
    fitted: f64,
    /// The count at the last fit.
    fitted_at: Option<usize>,
}

impl FixedCost {
    /// Adds a sample, and returns its cost for each row.
    pub(super) fn add(&mut self, sample: Sample) -> f64 {
        let point =
            Point { rows: sample.rows.max(1) as f64, nanos: sample.other.as_nanos() as f64 };
        self.points[self.count % WINDOW] = point;
        self.views[self.count % self.views.len()] = sample.in_views.as_nanos() as f64;
        self.count += 1;
        self.fitted = self.fitted.min(point.nanos);
        (point.nanos - self.fitted).max(MIN_SHARE_OF_ROWS * point.nanos) / point.rows
    }

    /// The views count by their median, which ignores a tick that allocated or was interrupted.
    pub(super) fn nanos(&self) -> f64 {
        let [first, second, third] = self.views;
        let median = first.min(second).max(first.max(second).min(third));
        median + self.fitted
    }

    /// The samples since the last fit, if there has been one.
    pub(super) fn fit_age(&self) -> Option<usize> {
        self.fitted_at.map(|count| self.count - count)
    }

    /// Draws a line through the fastest small sample and the fastest large one. Noise only adds time.
    pub(super) fn refit(&mut self) {
        let points = self.points[..self.count.min(WINDOW)].iter();
        let fewest = points.clone().map(|point| point.rows).fold(f64::INFINITY, f64::min);
        let most = points.clone().map(|point| point.rows).fold(0.0, f64::max);
        let middle = (fewest * most).sqrt();
        let small = points.clone().filter(|point| point.rows * 2_f64.sqrt() <= middle * 1.001);
        let large = points.filter(|point| point.rows * 1.001 >= middle * 2_f64.sqrt());
        if small.clone().count().min(large.clone().count()) < MIN_SAMPLES {
            return;
        }
        let by_time = |one: &&Point, other: &&Point| one.nanos.total_cmp(&other.nanos);
        let (Some(small), Some(large)) = (small.min_by(by_time), large.min_by(by_time)) else {
            return;
        };
        let slope = (large.nanos - small.nanos) / (large.rows - small.rows);
        self.fitted = (small.nanos - slope * small.rows).clamp(0.0, small.nanos.min(large.nanos));
        self.fitted_at = Some(self.count);
    }
}
