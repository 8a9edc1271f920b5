//! How much a behaviour must hold so that no steady tick allocates.

use super::Context;
use crate::batch::BatchSize;
use crate::schedule::{Latency, Timing};

/// The most agents in one behaviour.
pub(super) const MAX_AGENTS: usize = 1 << 25;
/// With "when ready": one batch running, and one waiting so that the pool is never idle.
pub(super) const BATCHES_WHEN_READY: usize = 2;

/// What a behaviour is prepared for. Each of its parts sizes itself from this.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub(crate) struct Capacity {
    pub(crate) slots: usize,
    /// The floats of recurrent state that the widest policy keeps for an agent.
    pub(crate) recurrent_size: usize,
    pub(crate) policies: usize,
    pub(crate) has_groups: bool,
    /// The shortest period that any agent has had, apart from the behaviour's.
    pub(crate) shortest_own_period: Option<u16>,
    /// The bytes that a trainer or a recorder keeps for each slot. Only this ever falls.
    pub(crate) record_bytes: usize,

    // These follow from the above and the timing.
    /// The rows of one batch.
    pub(crate) rows: usize,
    pub(crate) batches: usize,
    /// The runners of each policy.
    pub(crate) runners: usize,
    pub(crate) has_backlog: bool,
}

impl Capacity {
    /// Raises the derived sizes to what `timing` needs.
    pub(crate) fn fitted(mut self, timing: &Timing, context: &Context) -> Self {
        let limits = context.limits();
        let cap = smaller_limit(timing.max_decisions, limits.max_decisions);
        let follows_clock = timing.time_budget.is_some()
            || limits.time_budget.is_some()
            || timing.latency == Latency::WhenReady;
        let is_limited = cap.is_some() || follows_clock;
        // Under a limit agents fall behind, and the period no longer says how many are due.
        let period = if is_limited { None } else { timing.period };

        let rows = match period {
            Some(period) if timing.aligned.is_none() => self.staggered_rows(period, timing),
            _ => cap.unwrap_or(usize::MAX),
        };
        let all_at_once =
            period.is_some() && timing.aligned.is_some() && self.shortest_own_period.is_none();
        let batches = match timing.latency {
            Latency::Ticks(_) if all_at_once => 1,
            Latency::Ticks(ticks) => (ticks as usize).clamp(1, self.slots.max(1)),
            Latency::WhenReady => BATCHES_WHEN_READY,
        };
        self.rows = self.rows.max(rows.min(self.slots));
        self.batches = self.batches.max(batches);
        // A runner for each thread, or with no workers for each batch that may be paused.
        let workers = context.pool().workers();
        self.runners = if workers == 0 { self.batches } else { workers + 1 };
        self.has_backlog |= is_limited;
        self
    }

    fn staggered_rows(&self, period: u32, timing: &Timing) -> usize {
        let group = timing.stagger_group as usize;
        match self.shortest_own_period {
            None => self.slots.div_ceil(period as usize) + group,
            // While agents change their periods, no period's ticks are quite even.
            Some(own) => 2 * self.slots.div_ceil(period.min(own.into()) as usize) + 8 * group,
        }
    }

    pub(crate) fn with_own_period(self, period: Option<u16>) -> Self {
        Self { shortest_own_period: smaller_limit(self.shortest_own_period, period), ..self }
    }

    pub(crate) fn batch_size(&self) -> BatchSize {
        BatchSize { rows: self.rows, recurrent_size: self.recurrent_size, policies: self.policies }
    }
}

/// The tighter of two limits, where `None` is no limit.
pub(super) fn smaller_limit<T: Ord>(first: Option<T>, second: Option<T>) -> Option<T> {
    match (first, second) {
        (Some(first), Some(second)) => Some(first.min(second)),
        (first, second) => first.or(second),
    }
}
