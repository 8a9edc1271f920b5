//! How much of each agent's episode has been reported to the trainer or the recorders.

use super::row_table::Entry;
use crate::core::{BehaviorState, Outcome};
use crate::table::{Table, grow};
use throng_policies::Spec;

#[derive(Clone, Copy, Default)]
struct Account {
    reward: f64,
    group_reward: f64,
    has_decided: bool,
    /// Its team at its first decision. A trainer cannot follow an episode from one to another.
    team: u16,
    /// Its terminal row has been made, or is not wanted.
    is_closed: bool,
    /// Its last row was one that a player drove, which its own stacked frames know nothing of.
    was_overridden: bool,
}

/// One account for each slot.
pub(super) struct Accounts {
    accounts: Vec<Account>,
    last_observations: Table<f32>,
}

impl Accounts {
    pub(super) fn new(spec: &Spec) -> Self {
        Self { accounts: Vec::new(), last_observations: Table::new(0, spec.observations().width()) }
    }

    pub(super) fn bytes_per_slot(spec: &Spec) -> usize {
        size_of::<Account>() + size_of::<f32>() * spec.observations().width()
    }

    pub(super) fn grow(&mut self, slots: usize) {
        grow(&mut self.accounts, slots, Account::default());
        self.last_observations.grow(slots);
    }

    pub(super) fn begin_episode(&mut self, slot: usize) {
        self.accounts[slot] = Account::default();
        self.last_observations.clear(slot);
    }

    /// Goes on from a state that the trainer did not see come about. Its rewards count as reported,
    /// and the next rows stack on the agents' own frames.
    pub(super) fn catch_up(&mut self, behavior: &BehaviorState) {
        for (slot, account) in self.accounts.iter_mut().enumerate() {
            account.reward = behavior.episodes().reward(slot);
            account.group_reward = behavior.episodes().group_reward(slot);
            account.was_overridden = false;
        }
    }

    /// The entry for an agent's next row, with the rewards that have not been reported.
    #[inline]
    pub(super) fn entry(
        &self,
        behavior: &BehaviorState,
        slot: usize,
        outcome: Option<Outcome>,
    ) -> Entry {
        let account = self.accounts[slot];
        let episodes = behavior.episodes();
        // A trainer drops the reward of an episode's first decision, so that is kept for the next row.
        let carries_rewards = account.has_decided || outcome.is_some();
        let unreported = |earned: f64, reported: f64| {
            if carries_rewards {
                ((earned - reported) as f32).clamp(f32::MIN, f32::MAX)
            } else {
                0.0
            }
        };
        Entry {
            slot: slot as u32,
            batch_row: 0,
            has_action: false,
            agent_id: behavior.roster()[slot].id(),
            team: if account.has_decided { account.team } else { episodes.team(slot) },
            group: episodes.group(slot),
            reward: unreported(episodes.reward(slot), account.reward),
            group_reward: unreported(episodes.group_reward(slot), account.group_reward),
            is_first: !account.has_decided,
            outcome,
        }
    }

    /// Notes that a deciding row was reported, and had an action.
    #[inline]
    pub(super) fn book_decision(
        &mut self,
        behavior: &BehaviorState,
        entry: &Entry,
        observation: &[f32],
    ) {
        let slot = entry.slot as usize;
        let account = &mut self.accounts[slot];
        if account.has_decided {
            account.reward = behavior.episodes().reward(slot);
            account.group_reward = behavior.episodes().group_reward(slot);
        }
        account.has_decided = true;
        account.team = entry.team;
        self.last_observations.set(slot, observation);
    }

    pub(super) fn has_decided(&self, slot: usize) -> bool {
        self.accounts[slot].has_decided
    }

    pub(super) fn owes_terminal_row(&self, behavior: &BehaviorState, slot: usize) -> bool {
        let record = &behavior.roster()[slot];
        let account = self.accounts[slot];
        let is_shown = account.has_decided || record.policy() == 0;
        is_shown && !account.is_closed && !record.is_new()
    }

    pub(super) fn close(&mut self, slot: usize) {
        self.accounts[slot].is_closed = true;
    }

    pub(super) fn last_observation(&self, slot: usize) -> &[f32] {
        self.last_observations.row(slot)
    }

    #[inline]
    pub(super) fn set_overridden(&mut self, slot: usize, was_overridden: bool) {
        self.accounts[slot].was_overridden = was_overridden;
    }

    /// Completes the stacked fields of a row that is no decision, and makes it the agent's last.
    /// The agent's own frames stay as they are, so that being watched never changes its play.
    pub(super) fn complete_extra_row(
        &mut self,
        behavior: &BehaviorState,
        slot: usize,
        row: &mut [f32],
    ) {
        if self.accounts[slot].was_overridden {
            behavior.layout().stack_after(row, self.last_observations.row(slot));
        } else {
            behavior.layout().stack(row, behavior.recurrent().frames(slot));
        }
        self.last_observations.set(slot, row);
    }
}
