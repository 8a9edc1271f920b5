//! What a behaviour's sensors have cost.

use super::Layout;
use crate::batch::{Batch, SensingCosts};
use crate::stats::{Stats, TickStats, TimeSpent};
use std::time::Duration;

pub(crate) struct SensorTimes {
    /// By field. It is `None` for a field that no sensor has written.
    fields: Vec<Option<TimeSpent>>,
    /// The calling thread's time in views, in this tick's Observe.
    views_in_observe: Duration,
    costs: SensingCosts,
}

impl SensorTimes {
    pub(super) fn new(layout: &Layout) -> Self {
        Self {
            fields: vec![None; layout.field_names().len()],
            views_in_observe: Duration::ZERO,
            costs: SensingCosts::default(),
        }
    }

    pub(crate) fn by_field(&self) -> &[Option<TimeSpent>] {
        &self.fields
    }

    /// The costs by which to slice this tick's batch. The tick's own Observe counts for the next.
    pub(super) fn costs_for_batch(&mut self, tick: &TickStats) -> SensingCosts {
        let costs = self.costs;
        self.costs.note_observe(tick.observe, tick.decisions);
        costs
    }

    pub(super) fn views_in_observe(&self) -> Duration {
        self.views_in_observe
    }

    pub(super) fn begin_tick(&mut self) {
        self.views_in_observe = Duration::ZERO;
    }

    /// Notes a sensor's run in Observe.
    pub(crate) fn add_observing(&mut self, field: usize, own: TimeSpent, in_views: Duration) {
        add(&mut self.fields[field], own);
        self.views_in_observe += in_views;
    }

    /// Takes the times of a batch that has landed.
    pub(super) fn add_batch(&mut self, batch: &mut Batch, stats: &mut Stats) {
        let fields = &mut self.fields;
        let times = batch.take_times(&mut self.costs, |field, time| add(&mut fields[field], time));
        stats.index_time = stats.index_time.plus(times.views);
        stats.policy_time.on_workers += times.policy.on_workers;
        stats.policy_time.on_caller += batch.time().policy;
    }
}

fn add(total: &mut Option<TimeSpent>, time: TimeSpent) {
    *total = Some(total.unwrap_or_default().plus(time));
}
