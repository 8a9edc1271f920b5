//! Means with standard errors that hold for steps which are not independent.
//!
//! The steps of an episode are alike, and so are the episodes of team-mates, which lie side by side
//! in a file. So the steps are cut into a few long batches, and the error comes from how much the
//! batches' means differ. This is the method of batch means.

/// More batches would be too short to be independent, and fewer would make the error itself noisy.
const BATCHES: usize = 20;
/// The correlation between neighbouring batches is noisy too, so it is capped.
const MAX_CORRELATION: f64 = 0.9;

#[derive(Clone, Copy, Debug)]
pub(super) struct Estimate {
    pub(super) value: f64,
    pub(super) error: f64,
}

/// There are at least as many steps as batches.
fn batch_means(count: usize, term: impl Fn(usize) -> f64) -> [f64; BATCHES] {
    std::array::from_fn(|batch| {
        let steps = batch * count / BATCHES..(batch + 1) * count / BATCHES;
        steps.clone().map(&term).sum::<f64>() / steps.len() as f64
    })
}

/// The share of a series' variance that lies between batches, from 0 for noise to 1 for a slow
/// drift. The series has a mean of 0 and a deviation of 1.
pub(super) fn slow_share(series: &[f64]) -> f64 {
    if series.len() < BATCHES {
        return 1.0;
    }
    let means = batch_means(series.len(), |step| series[step]);
    means.iter().map(|mean| mean * mean).sum::<f64>() / BATCHES as f64
}

impl Estimate {
    /// The mean of `term` over `count` steps, in the file's order.
    pub(super) fn mean(count: usize, term: impl Fn(usize) -> f64) -> Self {
        if count < BATCHES {
            return Self { value: 0.0, error: f64::INFINITY };
        }
        let means = batch_means(count, term);
        let batches = BATCHES as f64;
        let value = means.iter().sum::<f64>() / batches;
        let offsets = means.map(|mean| mean - value);
        let squares: f64 = offsets.iter().map(|offset| offset * offset).sum();
        if squares == 0.0 {
            return Self { value, error: 0.0 };
        }
        // What changes slowly makes neighbouring batches alike, and then they count for fewer.
        let products: f64 = offsets.windows(2).map(|pair| pair[0] * pair[1]).sum();
        let correlation = (products / squares).clamp(0.0, MAX_CORRELATION);
        let independent_batches = batches * (1.0 - correlation) / (1.0 + correlation);
        Self { value, error: (squares / (batches - 1.0) / independent_batches).sqrt() }
    }

    pub(super) fn times(self, sign: f64) -> Self {
        Self { value: sign * self.value, ..self }
    }

    pub(super) fn with_error_at_least(self, error: f64) -> Self {
        Self { error: self.error.max(error), ..self }
    }

    /// Whether the two are at least this many standard errors apart.
    pub(super) fn differs_from(self, other: Self, errors: f64) -> bool {
        let variance = self.error.powi(2) + other.error.powi(2);
        (self.value - other.value).abs() / variance.sqrt() >= errors
    }
}

/// The number of standard errors that any of this many columns reaches with about this chance.
pub(super) fn beyond_chance(columns: usize, chance: f64) -> f64 {
    let normal_squared = 2.0 * (columns as f64 / chance).ln();
    // Student's t has wider tails than the normal distribution. This is Wallace's approximation.
    let freedom = (BATCHES - 1) as f64;
    (freedom * (normal_squared / freedom).exp_m1()).sqrt()
}
