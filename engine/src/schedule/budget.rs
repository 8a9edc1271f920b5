//! What a behaviour's ticks have cost lately: a fixed part, and a part for each decision.

use super::fixed_cost::FixedCost;
use super::rounding::RoundedSamples;
use super::{Latency, TickCost};
use std::time::Duration;

/// What "when ready" spends on a tick when there are no workers and no budget was given.
pub(crate) const DEFAULT_SLICE_BUDGET: Duration = Duration::from_millis(1);

/// Elsewhere a time of zero is real, as when the workers have done a whole batch.
const HAS_COARSE_CLOCK: bool = cfg!(target_family = "wasm");

/// The nanoseconds of a budget that are planned for. The rest absorbs ordinary jitter.
pub(crate) fn usable(budget: Duration) -> f64 {
    0.85 * budget.as_nanos() as f64
}

/// The time that some decisions took from the calling thread.
#[derive(Clone, Copy)]
pub(crate) struct Sample {
    pub(crate) rows: usize,
    /// In capturing or preparing views, which costs the same for any number of rows.
    pub(crate) in_views: Duration,
    pub(crate) other: Duration,
}

/// All its figures are nanoseconds of the calling thread.
#[derive(Default)]
pub(crate) struct CostEstimate {
    /// Running or awaiting one row, in the batch that landed last.
    batch_row: Option<f64>,
    /// Everything else for one row, on the last tick that had decisions.
    overhead_row: f64,
    /// The sum of those two.
    smoothed: Option<f64>,
    batch_fixed: FixedCost,
    overhead_fixed: FixedCost,
    batch_samples: RoundedSamples,
    overhead_samples: RoundedSamples,
}

impl CostEstimate {
    pub(crate) fn batch_landed(&mut self, sample: Sample) {
        let sample = if HAS_COARSE_CLOCK { self.batch_samples.correct(sample) } else { sample };
        self.batch_row = Some(self.batch_fixed.add(sample));
    }

    /// It rises quickly and falls slowly, since an overrun is worse than a slightly longer wait.
    /// One descheduled tick can raise it by 15% at most.
    pub(crate) fn tick_ended(&mut self, overhead: Sample) {
        let overhead =
            if HAS_COARSE_CLOCK { self.overhead_samples.correct(overhead) } else { overhead };
        self.overhead_row = self.overhead_fixed.add(overhead);
        let Some(batch_row) = self.batch_row else { return };
        let sample = batch_row + self.overhead_row;
        // A browser's clock may not move during the first small batches, which are not free.
        if self.smoothed.is_none() && sample == 0.0 {
            return;
        }
        self.smoothed = Some(match self.smoothed {
            None => sample.max(1.0),
            Some(cost) if sample > cost => cost + 0.3 * (sample.min(1.5 * cost) - cost),
            // The first ticks allocate, and can seem many times too costly.
            Some(cost) if sample > 0.0 && 3.0 * sample < cost => (0.5 * cost).max(1.0),
            Some(cost) => cost + 0.1 * (sample.max(1.0) - cost),
        });
    }

    /// Looks for a fixed part in the latest samples. Only a budget needs it.
    pub(crate) fn refit(&mut self) {
        self.batch_fixed.refit();
        self.overhead_fixed.refit();
    }

    /// The cost of a tick under `budget`, if the policy takes `rows_at_once` rows in a call.
    ///
    /// Until a first batch has landed, it lets only a handful of agents decide.
    pub(crate) fn tick_cost(
        &self,
        budget: Duration,
        latency: Latency,
        rows_at_once: usize,
    ) -> TickCost {
        let usable = usable(budget);
        let Some(per_decision) = self.smoothed else {
            return TickCost { per_decision: usable / 16.0, ..TickCost::default() };
        };
        let in_tick = self.overhead_fixed.nanos();
        let in_batch = self.batch_fixed.nanos();
        let fit_age = self.overhead_fixed.fit_age().unwrap_or(usize::MAX);
        match latency {
            Latency::Ticks(ticks) => {
                let slices = f64::from(ticks.max(1));
                let in_batch_row = self.batch_row.unwrap_or(0.0);
                TickCost {
                    fixed: in_tick + in_batch,
                    per_decision,
                    least: in_tick + self.overhead_row + (in_batch + in_batch_row) / slices,
                    fit_age,
                }
            }
            // The batch is sliced to fit, so it may hold more than a tick's work. It should have the
            // rows that the policy takes at once, and spend as long on rows as on its fixed part.
            Latency::WhenReady => {
                let for_policy = usable / rows_at_once as f64;
                let for_fixed_part = per_decision * usable / in_batch.max(usable);
                TickCost {
                    fixed: in_tick,
                    per_decision: for_policy
                        .min(for_fixed_part)
                        .max(self.overhead_row)
                        .min(per_decision),
                    least: in_tick + self.overhead_row,
                    fit_age,
                }
            }
        }
    }
}
