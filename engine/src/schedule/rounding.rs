//! Recovers times that are shorter than one step of a coarse clock, such as a browser's.
//!
//! Such a time reads as zero on most ticks, and as a whole step on the others. Only the mean of
//! many readings is right. Samples pass unchanged while none reads zero.

use super::Sample;
use std::time::Duration;

/// The mean is of about this many samples.
const WINDOW: u32 = 32;
/// A time near one step reads as zero only now and then, so averaging goes on for this long.
const SAMPLES_AFTER_A_ZERO: u32 = 256;
/// Browsers round to a millisecond at most. A reading of several steps is real, or an interruption.
const MAX_ROUNDED_TIME: Duration = Duration::from_micros(2500);

#[derive(Default)]
pub(super) struct RoundedSamples {
    /// How many more samples are averaged, unless another reads zero.
    samples_left: u32,
    count: u32,
    mean_rows: f64,
    mean_seconds_in_views: f64,
    mean_other_seconds: f64,
}

impl RoundedSamples {
    /// Returns what the sample probably took.
    pub(super) fn correct(&mut self, sample: Sample) -> Sample {
        if sample.other.is_zero() {
            self.samples_left = SAMPLES_AFTER_A_ZERO;
        }
        if self.samples_left == 0 {
            self.count = 0;
            return sample;
        }
        self.samples_left -= 1;
        if sample.in_views + sample.other > MAX_ROUNDED_TIME {
            return sample;
        }

        self.count = (self.count + 1).min(WINDOW);
        let weight = 1.0 / f64::from(self.count);
        let add_to = |mean: &mut f64, value: f64| *mean += weight * (value - *mean);
        let rows = sample.rows.max(1) as f64;
        add_to(&mut self.mean_rows, rows);
        add_to(&mut self.mean_seconds_in_views, sample.in_views.as_secs_f64());
        add_to(&mut self.mean_other_seconds, sample.other.as_secs_f64());
        Sample {
            rows: sample.rows,
            in_views: Duration::from_secs_f64(self.mean_seconds_in_views),
            other: Duration::from_secs_f64(self.mean_other_seconds * rows / self.mean_rows),
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    /// The corrected microseconds of the last of these readings.
    fn last_corrected(readings: impl IntoIterator<Item = u64>) -> u128 {
        let mut samples = RoundedSamples::default();
        let corrected = readings.into_iter().map(|micros| {
            let other = Duration::from_micros(micros);
            samples.correct(Sample { rows: 10, in_views: Duration::ZERO, other })
        });
        corrected.last().unwrap().other.as_micros()
    }

    #[test]
    fn readings_with_no_zero_are_believed() {
        assert_eq!(last_corrected([300, 200, 900]), 900);
    }

    #[test]
    fn a_time_below_one_step_is_the_mean_of_its_readings() {
        assert!((230..=270).contains(&last_corrected([0, 0, 1000, 0].repeat(50))));
    }

    #[test]
    fn an_interruption_stays_out_of_the_mean() {
        assert_eq!(last_corrected([0, 1000, 80_000]), 80_000);
        assert_eq!(last_corrected([0, 1000, 80_000, 0]), 333);
    }

    #[test]
    fn times_that_have_grown_past_a_step_are_believed_again() {
        assert_eq!(last_corrected([0].into_iter().chain([2000; 300]).chain([2400])), 2400);
    }
}
