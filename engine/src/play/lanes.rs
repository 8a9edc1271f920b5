//! Chooses the agents whose decisions go into the rollout, and works out what each one earned.
//!
//! A rollout needs many decisions from each of its agents, so of a large crowd it follows only a
//! few. An agent's slot gives its *lane*, and a lane follows one agent at a time.

use crate::batch::Batch;
use crate::core::{BehaviorState, IdleReason, Outcome};
use crate::learning::{Plan, Rollout};
use throng_policies::Draws;

/// A full rollout has about this many decisions from each lane, or more.
const DECISIONS_IN_A_LANE: usize = 16;
/// An agent loses its lane once each of the others that share it could have decided this often.
const PATIENCE: usize = 16;

#[derive(Clone, Copy)]
struct Lane {
    slot: usize,
    /// The agent's count of decisions, and its episode's reward, when its last action landed.
    decisions: u32,
    reward: f64,
    /// The rows of other agents since then.
    rows_passed_over: usize,
}

pub(super) struct Lanes {
    lanes: Vec<Option<Lane>>,
    /// Says where in each batch to begin, so that the same agents do not always get the lanes.
    draws: Draws,
}

impl Lanes {
    /// A power of two. With memory, each lane also has time for a whole sequence.
    pub(super) fn count(plan: &Plan) -> usize {
        let sequence =
            if plan.actor().is_recurrent { plan.config().extra_layers.sequence } else { 1 };
        1 << (plan.config().batch / DECISIONS_IN_A_LANE.max(sequence)).max(1).ilog2()
    }

    pub(super) fn bytes(plan: &Plan) -> usize {
        Self::count(plan) * size_of::<Option<Lane>>()
    }

    pub(super) fn new(plan: &Plan, draws: Draws) -> Self {
        Self { lanes: vec![None; Self::count(plan)], draws }
    }

    #[inline]
    fn index_of(&self, slot: usize) -> usize {
        slot & (self.lanes.len() - 1)
    }

    /// Frees every lane, for an empty rollout.
    pub(super) fn clear(&mut self) {
        self.lanes.fill(None);
    }

    /// Copies the default policy's rows out of a batch that is about to land, until the rollout is full.
    pub(super) fn take_rows(
        &mut self,
        state: &BehaviorState,
        batch: &Batch,
        rollout: &mut Rollout,
    ) {
        let count = batch.first_policy_rows();
        let first = self.draws.fork(batch.observed()).index(count.max(1));
        let patience = PATIENCE * state.roster().used_slots().len().div_ceil(self.lanes.len());
        let results = batch.results();
        for index in (first..count).chain(0..first) {
            if rollout.is_full() {
                return;
            }
            let row = &batch.rows()[index];
            let is_good = || {
                state.roster().is_current(row) && !batch.has_error(index) && results.is_good(index)
            };
            if self.is_open_to(row.slot as usize, patience) && is_good() {
                self.take_row(state, batch, index, rollout);
            }
        }
    }

    #[inline]
    fn is_open_to(&mut self, slot: usize, patience: usize) -> bool {
        let index = self.index_of(slot);
        match &mut self.lanes[index] {
            Some(lane) if lane.slot != slot => {
                lane.rows_passed_over += 1;
                lane.rows_passed_over > patience
            }
            _ => true,
        }
    }

    fn take_row(
        &mut self,
        state: &BehaviorState,
        batch: &Batch,
        index: usize,
        rollout: &mut Rollout,
    ) {
        let slot = batch.rows()[index].slot as usize;
        let lane = self.index_of(slot);
        let decisions = state.roster()[slot].decisions();
        let reward = reward_so_far(state, slot);
        let last = self.lanes[lane].replace(Lane { slot, decisions, reward, rows_passed_over: 0 });
        // A decision in between may have failed, or have been another policy's.
        let last =
            last.filter(|last| last.slot == slot && last.decisions.wrapping_add(1) == decisions);
        if last.is_none() {
            rollout.abandon_decision(lane);
        }
        let earned = last.map_or(0.0, |last| (reward - last.reward) as f32);
        let observation = batch.observation(index, state.spec());
        let row = rollout.push_decision(
            lane,
            earned,
            observation,
            batch.mask(index),
            batch.draws()[index],
        );
        rollout.set_memory(row, batch.recurrent(index));
    }

    /// Closes the last decision of an agent whose episode is ending, or that is leaving.
    pub(super) fn end_episode(
        &mut self,
        state: &BehaviorState,
        slot: usize,
        rollout: &mut Rollout,
    ) {
        let index = self.index_of(slot);
        let Some(lane) = self.lanes[index].take_if(|lane| lane.slot == slot) else { return };
        let record = &state.roster()[slot];
        // One more decision may be in flight, and will never land.
        let is_its_doing = record.decisions().wrapping_sub(lane.decisions) <= 1
            && record.policy() == 0
            && !record.is_idle_for(IdleReason::Overridden);
        let earned = (reward_so_far(state, slot) - lane.reward) as f32;
        if !is_its_doing {
            rollout.abandon_decision(index);
        } else if record.ending() == Some(Outcome::Interrupted) {
            rollout.interrupt_unobserved(index, earned);
        } else {
            rollout.end_episode(index, earned);
        }
    }

    /// Frees the lanes of the agents that a player has taken over, whose rewards are now the player's.
    pub(super) fn drop_overridden(&mut self, state: &BehaviorState, rollout: &mut Rollout) {
        let is_overridden =
            |lane: &mut Lane| state.roster()[lane.slot].is_idle_for(IdleReason::Overridden);
        for (index, lane) in self.lanes.iter_mut().enumerate() {
            if lane.take_if(is_overridden).is_some() {
                rollout.abandon_decision(index);
            }
        }
    }
}

fn reward_so_far(state: &BehaviorState, slot: usize) -> f64 {
    state.episodes().reward(slot) + state.episodes().group_reward(slot)
}
