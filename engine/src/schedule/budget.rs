//! Turns a time budget into a number of decisions, from what decisions have cost lately.

use std::time::Duration;

/// What "when ready" spends on a tick when there are no workers and no budget was given.
pub(crate) const DEFAULT_SLICE_BUDGET: Duration = Duration::from_millis(1);

/// The nanoseconds of a budget that are planned for. The rest absorbs ordinary jitter.
pub(crate) fn usable(budget: Duration) -> f64 {
    0.85 * budget.as_nanos() as f64
}

/// The calling thread's nanoseconds for one decision.
#[derive(Default)]
pub(crate) struct CostEstimate {
    /// Running or awaiting the policy, in the batch that landed last.
    policy: Option<f64>,
    /// Everything else, on the last tick that had decisions.
    overhead: f64,
    smoothed: Option<f64>,
}

impl CostEstimate {
    pub(crate) fn batch_landed(&mut self, policy_time: Duration, rows: usize) {
        self.policy = Some(policy_time.as_nanos() as f64 / rows.max(1) as f64);
    }

    /// It rises quickly and falls slowly, since an overrun is worse than a slightly longer wait.
    /// One descheduled tick can raise it by 15% at most.
    pub(crate) fn tick_ended(&mut self, overhead_per_decision: f64) {
        self.overhead = overhead_per_decision;
        let Some(policy) = self.policy else { return };
        // A browser's clock may not move during the first small batches, which are not free.
        if self.smoothed.is_none() && policy + self.overhead == 0.0 {
            return;
        }
        let sample = (policy + self.overhead).max(1.0);
        self.smoothed = Some(match self.smoothed {
            None => sample,
            Some(cost) if sample > cost => cost + 0.3 * (sample.min(1.5 * cost) - cost),
            Some(cost) => cost + 0.1 * (sample - cost),
        });
    }

    /// Until a first batch has landed, this lets only a handful of agents decide.
    pub(crate) fn per_decision(&self, budget: Duration) -> f64 {
        let cautious = usable(budget) / 16.0;
        self.smoothed.unwrap_or(cautious)
    }

    /// The same, for work that may run over several ticks. The rows that the policy takes at once
    /// are then allowed whatever it costs, because a smaller batch would cost nearly as much.
    pub(crate) fn per_deferred_decision(&self, budget: Duration, rows_at_once: usize) -> f64 {
        let share_of_budget = usable(budget) / rows_at_once as f64;
        self.per_decision(budget).min(share_of_budget.max(self.overhead))
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    /// Runs the feedback loop against a model of the tick's cost, and returns each tick's time.
    fn simulate(budget: Duration, policy_nanos: impl Fn(usize, f64) -> f64) -> Vec<f64> {
        let mut estimate = CostEstimate::default();
        let tick = |tick| {
            let rows = (usable(budget) / estimate.per_decision(budget)).floor().max(1.0);
            let (policy, overhead) = (policy_nanos(tick, rows), 5000.0 + 50.0 * rows);
            estimate.batch_landed(Duration::from_nanos(policy as u64), rows as usize);
            estimate.tick_ended(overhead / rows);
            (policy + overhead) / budget.as_nanos() as f64
        };
        (0..400).map(tick).collect()
    }

    #[test]
    fn it_settles_under_the_budget_and_follows_a_change_of_cost() {
        let shares = simulate(Duration::from_millis(1), |tick, rows| {
            rows * if tick < 200 { 500.0 } else { 1500.0 }
        });
        for share in shares[50..200].iter().chain(&shares[215..]) {
            assert!((0.75..=1.0).contains(share), "{share}");
        }
    }

    #[test]
    fn a_coarse_clock_does_not_make_decisions_seem_free() {
        let budget = Duration::from_millis(5);
        let (mut estimate, mut rows) = (CostEstimate::default(), 0.0);
        for tick in 0..400_u64 {
            rows = (usable(budget) / estimate.per_decision(budget)).floor();
            let nanos = 2000 * rows as u64;
            assert!(nanos < 6_000_000, "tick {tick} takes {nanos} ns");
            // The clock counts whole milliseconds, and ticks start anywhere between them.
            let seen = Duration::from_millis((tick * 381_966 % 1_000_000 + nanos) / 1_000_000);
            estimate.batch_landed(seen, rows as usize);
            estimate.tick_ended(0.0);
        }
        assert!(rows > 1500.0, "{rows}");
    }

    #[test]
    fn it_does_not_overshoot_the_point_where_the_pool_falls_behind() {
        let shares =
            simulate(Duration::from_millis(5), |_, rows| 250.0 * (rows - 40_000.0).max(0.0));
        assert!(shares.iter().all(|&share| share < 1.25));
        assert!(shares[200..].iter().all(|&share| share > 0.7));
    }
}
