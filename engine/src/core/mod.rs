//! The engine's core: every behaviour's state, and the steps of a tick, with no `World`.
//!
//! A [`BehaviorState`] has one of each of these. Each owns its arrays, and grows, counts, saves and
//! restores them itself.
//!
//! | Type | Owns | Answers |
//! | --- | --- | --- |
//! | [`Roster`] | slots, ids, epochs and flags | what state an agent is in |
//! | [`Scheduler`] | due ticks, phases, the backlog and the cost estimate | who decides on this tick |
//! | [`Episodes`] | rewards, clocks, teams and groups | whose episode ended, and whose begins |
//! | [`RecurrentState`] | policies' states and stacked frames | what an agent carries over |
//! | [`PolicySet`] | named policies and their runners | what decides for an agent |
//! | [`BatchRing`] | the open, in-flight and spare batches | what is running, and what is due |
//!
//! Training, inspection, snapshots, assets and the ECS sit above the core and call it. Nothing here
//! imports them, which `tests/engine/layers.rs` checks.

mod batch_ring;
mod behavior;
mod calendar;
mod capacity;
mod context;
mod decisions;
mod episode;
mod episodes;
mod groups;
mod identity;
mod layout;
mod open_rows;
mod policy_set;
mod recurrent;
mod rewards;
mod roster;
mod scheduler;
mod sensor_times;
mod shared_queue;
mod stacking;

pub(crate) use batch_ring::BatchRing;
pub(crate) use behavior::{
    AgentMut, BehaviorState, NewAgent, NewBehavior, Restorer, SavedAgentState,
};
pub(crate) use capacity::Capacity;
pub(crate) use context::{Clock, Context, SharedLimits};
pub use episode::{Episode, EpisodeStart, Outcome};
pub(crate) use episodes::{Episodes, SavedEpisode};
pub(crate) use identity::Identity;
pub(crate) use layout::{FieldDeclaration, Layout};
#[cfg(feature = "demos")]
pub(crate) use layout::{MAX_ACTION_WIDTH, MAX_ROW_WIDTH};
pub(crate) use open_rows::OpenRows;
pub(crate) use policy_set::{DEFAULT_POLICY, PolicySet};
pub(crate) use recurrent::RecurrentState;
pub(crate) use roster::{IdleReason, NewRecord, Record, Roster, SavedRecord};
pub(crate) use scheduler::Scheduler;
pub(crate) use sensor_times::SensorTimes;

use crate::batch::BatchTime;
use crate::behavior_id::{BehaviorId, BehaviorIds, ByBehavior};
use crate::error::{Error, Result};
use crate::schedule::{DEFAULT_SLICE_BUDGET, Latency, usable};
use capacity::smaller_limit;
use shared_queue::SharedQueue;
use std::time::Duration;

/// All behaviours, and what they share.
pub(crate) struct Core {
    pub(crate) context: Context,
    /// Only [`Self::add_behavior`] and [`Self::remove_behavior`] change which there are.
    pub(crate) behaviors: ByBehavior<BehaviorState>,
    ids: BehaviorIds,
    queue: SharedQueue,
}

impl Core {
    pub(crate) fn new(context: Context) -> Self {
        Self {
            context,
            behaviors: ByBehavior::default(),
            ids: BehaviorIds::default(),
            queue: SharedQueue::default(),
        }
    }

    pub(crate) fn add_behavior(&mut self, new: NewBehavior) -> Result<BehaviorId> {
        let id = self.ids.next()?;
        let memory_before = self.context.memory.clone();
        let behavior = BehaviorState::new(id, new, &mut self.context)
            .inspect_err(|_| self.context.memory = memory_before)?;
        self.ids.take(id);
        self.behaviors.insert(id, behavior);
        self.queue.make_room(self.behaviors.values().count());
        Ok(id)
    }

    pub(crate) fn remove_behavior(&mut self, id: BehaviorId) {
        if let Some(behavior) = self.behaviors.remove(id) {
            self.ids.release(id);
            self.context.memory.release(behavior.memory_use());
            self.context.faults.remove_behavior(id);
            if behavior.batches().sensing_bytes() > 0 || self.behaviors.values().next().is_none() {
                drop(behavior);
                self.context.sensors.release_views();
                self.count_sensing();
            }
        }
    }

    /// Brings the count of what sensors hold up to date. It falls when batches are replaced.
    pub(crate) fn count_sensing(&mut self) {
        if self.context.memory.held().sensing > 0 {
            let batches = self.behaviors.values().map(|it| it.batches().sensing_bytes());
            let bytes = batches.sum::<usize>() + self.context.sensors.counted_bytes();
            self.context.memory.set_sensing(bytes);
            self.context.views_in_flight = self.max_views_in_flight();
        }
    }

    /// The most ticks whose views can be in use at once, among the behaviours that defer fields.
    fn max_views_in_flight(&self) -> usize {
        let deferring = || self.behaviors.values().filter(|it| it.batches().sensing_bytes() > 0);
        let batches: usize = deferring().map(|behavior| behavior.capacity().batches).sum();
        let latencies = deferring().map(|behavior| match behavior.timing().latency {
            Latency::Ticks(ticks) => ticks as usize,
            Latency::WhenReady => usize::MAX,
        });
        batches.min(latencies.max().unwrap_or(0))
    }

    /// Frees what sensors hold, if something else has needed its room under the memory limit.
    #[inline]
    pub(crate) fn keep_to_memory_limit(&mut self) {
        if self.context.memory.must_release_sensing() {
            self.behaviors.values_mut().for_each(BehaviorState::release_sensing);
            self.context.sensors.release_views();
            self.count_sensing();
        }
    }

    pub(crate) fn behavior_named(&self, name: &str) -> Option<&BehaviorState> {
        self.behaviors.values().find(|behavior| behavior.name() == name)
    }

    /// A behaviour that is to be changed, with the context that most changes need.
    #[inline]
    pub(crate) fn behavior_mut(
        &mut self,
        id: BehaviorId,
    ) -> Result<(&mut BehaviorState, &mut Context)> {
        match self.behaviors.get_mut(id) {
            Some(behavior) => Ok((behavior, &mut self.context)),
            None => Err(Error::UnknownBehavior),
        }
    }

    #[inline]
    pub(crate) fn agent_mut(&mut self, behavior: BehaviorId, slot: usize) -> Option<AgentMut<'_>> {
        let behavior = self.behaviors.get_mut(behavior)?;
        Some(AgentMut::new(behavior, &mut self.context, slot))
    }

    /// Visits the members of a group, in all behaviours.
    pub(crate) fn for_each_member(&mut self, group: u32, mut visit: impl FnMut(AgentMut)) {
        for behavior in self.behaviors.values_mut() {
            let mut next = behavior.episodes().first_member(group);
            while let Some(slot) = next {
                next = behavior.episodes().member_after(slot);
                visit(AgentMut::new(behavior, &mut self.context, slot));
            }
        }
    }

    /// Opens a batch in each behaviour that has agents deciding on this tick.
    pub(crate) fn select(&mut self) {
        let tick = self.context.clock.tick();
        let mut is_anyone_due = false;
        for behavior in self.behaviors.values_mut() {
            is_anyone_due |= behavior.pick_due(tick);
        }
        // Between frames the caches go cold, so a tick with nobody due should touch little code.
        if is_anyone_due {
            self.open_batches();
        }
        self.context.clock.end_select();
    }

    fn open_batches(&mut self) {
        let Self { behaviors, context, queue, .. } = self;
        behaviors.values_mut().for_each(|behavior| behavior.set_allowance(context));
        queue.apply_limits(behaviors, context);
        behaviors.values_mut().for_each(|behavior| behavior.open_batch(context));
        let stats = &mut context.stats;
        stats.decisions += stats.last_tick.decisions as u64;
        stats.max_decisions_in_a_tick =
            stats.max_decisions_in_a_tick.max(stats.last_tick.decisions);
    }

    /// The calling thread's time in all batches since this tick's Collect began.
    pub(crate) fn batch_time(&self) -> BatchTime {
        let mut time = BatchTime::default();
        self.behaviors.values().for_each(|behavior| time += behavior.batch_time());
        time
    }

    /// Tells the cost estimates how long this tick has taken outside the batches.
    pub(crate) fn note_overhead(&mut self, overhead: Duration) {
        let in_views = self.behaviors.values().map(BehaviorState::views_in_observe).sum();
        let overhead = overhead.saturating_sub(in_views);
        let per_decision =
            overhead.as_nanos() as f64 / self.context.stats.last_tick.decisions as f64;
        self.behaviors.values_mut().for_each(|behavior| behavior.note_overhead(per_decision));
    }

    /// With no workers, does `fraction` of one tick's share of the work in flight. `overhead` is
    /// the time that the tick has taken outside batches, which counts against every budget.
    pub(crate) fn run_slices(&mut self, fraction: f64, overhead: Duration) {
        if self.context.pool().workers() > 0 {
            return;
        }
        let tick = self.context.clock.tick();
        self.behaviors.values_mut().for_each(|behavior| behavior.run_fixed_slices(tick, fraction));

        let time_left = |budget: Duration, spent: Duration| {
            let so_far = Duration::from_nanos((usable(budget) * fraction) as u64);
            so_far.saturating_sub(overhead + spent)
        };
        let shared_budget = self.context.limits().time_budget;
        let mut spent_by_all = self.batch_time().total();
        // Behaviours take turns at being the first to draw on a shared budget.
        for behavior in self.behaviors.values_in_turn(tick as usize) {
            let spent = behavior.batch_time().total();
            let own_budget = behavior.timing().time_budget;
            let budget = smaller_limit(own_budget, shared_budget).unwrap_or(DEFAULT_SLICE_BUDGET);
            let own_left = own_budget.map(|budget| time_left(budget, spent));
            let shared_left = shared_budget.map(|budget| time_left(budget, spent_by_all));
            let allowed = smaller_limit(own_left, shared_left).unwrap_or(time_left(budget, spent));
            behavior.run_timed_slices(allowed, budget);
            spent_by_all += behavior.batch_time().total() - spent;
        }
    }
}
