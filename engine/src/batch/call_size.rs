//! Learns how many rows to give a policy at once, so that a call fits in a small part of a budget.

use std::time::Duration;

/// While one row is all that fits, two are tried once in this many calls.
const CALLS_BETWEEN_TRIALS: u32 = 256;

pub(super) struct CallSize {
    rows: usize,
    max_rows: usize,
    /// What a call of one row takes, and so the least that any call does.
    one_row_time: Duration,
    one_row_calls: u32,
}

impl CallSize {
    pub(super) fn new(max_rows: usize) -> Self {
        Self { rows: 1, max_rows, one_row_time: Duration::ZERO, one_row_calls: 0 }
    }

    pub(super) fn rows(&self) -> usize {
        self.rows
    }

    /// Notes the `time` that a call of `rows` rows took, where a call should take `limit` at most.
    pub(super) fn adapt(&mut self, rows: usize, time: Duration, limit: Duration) {
        if rows == 1 || time < self.one_row_time {
            self.one_row_time = time;
        }
        // Where most of a call's time is fixed, fewer rows would lose much and save little.
        let allowed = limit.max(self.one_row_time * 3 / 2);
        if time > allowed {
            let fitting = rows as f64 * allowed.div_duration_f64(time);
            self.rows = (fitting as usize).max(1);
        } else if rows >= self.rows && self.should_double(rows, time, allowed) {
            // No more than double, because a coarse clock may show no time passing.
            self.rows = (2 * rows).min(self.max_rows);
        }
    }

    fn should_double(&mut self, rows: usize, time: Duration, allowed: Duration) -> bool {
        if rows > 1 {
            let per_row = (time - self.one_row_time).div_f64((rows - 1) as f64);
            return time + per_row.mul_f64(rows as f64) <= allowed;
        }
        // One row cannot show how much of its time is fixed.
        let is_trial = self.one_row_calls.is_multiple_of(CALLS_BETWEEN_TRIALS);
        self.one_row_calls = self.one_row_calls.wrapping_add(1);
        2 * time <= allowed || is_trial
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    /// The rows of each of 100 calls, under a limit of 250 µs.
    fn calls(micros: impl Fn(usize, usize) -> usize) -> Vec<usize> {
        let mut size = CallSize::new(256);
        let call = |index| {
            let rows = size.rows();
            let time = Duration::from_micros(micros(index, rows) as u64);
            size.adapt(rows, time, Duration::from_micros(250));
            rows
        };
        (0..100).map(call).collect()
    }

    #[test]
    fn calls_grow_until_they_would_pass_the_limit() {
        assert_eq!(calls(|_, rows| 50 * rows)[..5], [1, 2, 4, 4, 4]);
        assert_eq!(calls(|_, _| 0)[8..], [256; 92]);
    }

    #[test]
    fn a_row_that_is_over_the_limit_goes_alone_after_one_trial() {
        let rows = calls(|_, rows| 1000 * rows);
        assert_eq!(rows[..2], [1, 2]);
        assert_eq!(rows[2..], [1; 98]);
    }

    #[test]
    fn a_large_fixed_cost_is_shared_by_many_rows() {
        assert_eq!(calls(|_, rows| 1000 + rows)[99], 256);
        assert_eq!(calls(|_, rows| 1000 + 10 * rows)[99], 32);
    }

    #[test]
    fn one_slow_call_is_soon_forgotten() {
        for slow_call in [0, 1, 50] {
            let rows = calls(|index, rows| if index == slow_call { 9000 } else { 50 * rows });
            assert!((4..=5).contains(&rows[99]), "{rows:?}");
        }
    }
}
