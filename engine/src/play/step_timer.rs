//! Says when a tick has run as many of an update's steps as fit in its budget.

use std::time::Duration;

/// A step is expected to take as long as the slowest of late, which counts for less with each tick.
const SLOWEST_STEP_DECAY: f64 = 0.9;

#[derive(Default)]
pub(super) struct StepTimer {
    slowest_step: Duration,
    last_step_read_zero: bool,
    /// On this tick.
    spent: Duration,
}

impl StepTimer {
    pub(super) fn begin_tick(&mut self) {
        self.slowest_step = self.slowest_step.mul_f64(SLOWEST_STEP_DECAY);
        self.spent = Duration::ZERO;
    }

    /// Notes the tick's time so far, after a step. Returns whether another should end in time.
    pub(super) fn has_time_for_another(&mut self, spent: Duration, allowed: Duration) -> bool {
        let step = spent - self.spent;
        self.spent = spent;
        // On a coarse clock, as in a browser, most steps show no time, and then the clock jumps.
        // Going on to its next jump is right if half of that fits.
        let next = if self.last_step_read_zero {
            step / 2
        } else {
            self.slowest_step = self.slowest_step.max(step);
            self.slowest_step
        };
        self.last_step_read_zero = step.is_zero();
        spent + next <= allowed
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    const STEP: u64 = 40;

    /// The microseconds that each of 1,000 ticks really takes, on a clock of this resolution.
    fn tick_times(allowed: u64, resolution: u64) -> Vec<u64> {
        let mut timer = StepTimer::default();
        let read = |time: u64| Duration::from_micros(time / resolution * resolution);
        let tick = |index: u64| {
            let start = 16_667 * index;
            let mut now = start + STEP;
            timer.begin_tick();
            while timer
                .has_time_for_another(read(now) - read(start), Duration::from_micros(allowed))
            {
                now += STEP;
            }
            now - start
        };
        (0..1000).map(tick).collect()
    }

    #[test]
    fn a_fine_clock_fills_the_budget_and_never_passes_it() {
        assert_eq!(tick_times(425, 1), [400; 1000]);
    }

    #[test]
    fn a_coarse_clock_uses_most_of_the_budget_and_passes_it_by_under_one_jump() {
        for (allowed, resolution) in [(425, 100), (425, 1000), (1700, 1000), (3400, 1000)] {
            let times = tick_times(allowed, resolution);
            let mean = times.iter().sum::<u64>() / 1000;
            assert!(mean >= allowed * 7 / 10, "a mean of {mean} for {allowed}");
            // A tick cannot stop before the first jump, which is half a jump away on average.
            assert!(mean <= allowed.max(resolution / 2) + STEP, "a mean of {mean} for {allowed}");
            assert!(times.iter().all(|&time| time < allowed + resolution));
        }
    }
}
