//! Puts saved state back into a behaviour. The caller has checked that it fits.

use super::{AgentMut, BehaviorState};
use crate::batch::Difficulty;
use crate::core::{Capacity, Context, IdleReason, SavedEpisode, SavedRecord};
use crate::held::ActionRow;
use crate::schedule::Timing;

/// What the core's parts keep of one agent, beside its rows of floats.
#[derive(Clone, Copy, Debug, PartialEq)]
pub(crate) struct SavedAgentState {
    pub(crate) record: SavedRecord,
    pub(crate) due: Option<u64>,
    pub(crate) episode: SavedEpisode,
}

/// Its methods are called in the order in which they stand here.
pub(crate) struct Restorer<'a> {
    behavior: &'a mut BehaviorState,
    /// Its clock is already the snapshot's.
    context: &'a mut Context,
}

impl<'a> Restorer<'a> {
    /// Drops the work in flight, and takes every agent off the schedule.
    pub(crate) fn new(
        behavior: &'a mut BehaviorState,
        context: &'a mut Context,
        timing: Timing,
    ) -> Self {
        behavior.batches.cancel_all();
        behavior.episodes.clear_all_reports();
        behavior.scheduler.begin_restore(&mut behavior.roster, timing, context.clock.next_select());
        Self { behavior, context }
    }

    /// The memory for `capacity` must have been requested.
    pub(crate) fn settings(&mut self, capacity: Capacity, greedy: bool, next_id: u64) {
        self.behavior.grow(capacity, self.context.pool());
        self.behavior.greedy = greedy;
        self.behavior.roster.restore_next_id(next_id);
    }

    pub(crate) fn difficulty(&mut self, policy: u8, difficulty: Difficulty) {
        self.behavior.policies.set_difficulty(policy, difficulty);
    }

    pub(crate) fn agent(
        &mut self,
        slot: usize,
        saved: &SavedAgentState,
        recurrent_state: &[f32],
        frames: &[f32],
    ) {
        let BehaviorState { roster, scheduler, episodes, recurrent, .. } = self.behavior;
        let clock = self.context.clock;
        roster.restore(slot, &saved.record);
        scheduler.restore(&roster[slot], slot, saved.due, clock.next_select());
        episodes.restore(&roster[slot], slot, &saved.episode, clock.tick());
        recurrent.restore(slot, recurrent_state, frames);
    }

    /// Puts a batch in flight. Each row is an agent's id with its action and recurrent state, or
    /// with `None` if its decision was lost.
    pub(crate) fn batch<'r>(
        &mut self,
        observed: u64,
        due: Option<u64>,
        rows: impl Iterator<Item = (u64, Option<(ActionRow<'r>, &'r [f32])>)>,
    ) {
        let BehaviorState { roster, batches, .. } = self.behavior;
        let Some(batch) = batches.restore(observed, due) else { return };
        for (id, result) in rows {
            let Some(slot) = roster.find(id) else { continue };
            batch.restore_row(roster.row(slot), result);
            roster.restore_decision(slot);
        }
    }

    /// Brings a restored agent into line with the world that it is now in.
    pub(crate) fn finish_agent(&mut self, slot: usize, is_disabled: bool, has_same_policy: bool) {
        if !has_same_policy {
            self.behavior.clear_recurrent_state(slot);
        }
        AgentMut::new(self.behavior, self.context, slot)
            .set_idle(IdleReason::Disabled, is_disabled);
        let BehaviorState { roster, scheduler, .. } = self.behavior;
        scheduler.finish_restore(&roster[slot], slot, self.context.clock.next_select());
    }

    /// Makes an agent that the snapshot does not have as it was when it had just joined.
    pub(crate) fn start_over(&mut self, slot: usize) {
        let BehaviorState { roster, scheduler, episodes, recurrent, .. } = self.behavior;
        roster.start_over(slot, scheduler.timing().short_period());
        episodes.start_over(slot);
        recurrent.clear(slot);
    }
}
