//! Each agent's episode: its rewards, clock, team and group, and which episodes have just changed.

use super::groups::{Groups, NO_GROUP};
use super::rewards::{RewardAdder, Rewards};
use super::{Capacity, Episode, EpisodeStart, Outcome, Record, Roster};
use crate::schedule::Timetable;
use crate::table::{grow, make_room};

#[cfg(test)]
mod tests;

/// An agent's episode as a snapshot holds it.
#[derive(Clone, Copy, Debug, PartialEq)]
pub(crate) struct SavedEpisode {
    pub(crate) number: u32,
    pub(crate) length: u64,
    pub(crate) reward: f64,
    pub(crate) group_reward: f64,
    pub(crate) team: u16,
    pub(crate) group: u32,
}

/// What is kept of a slot's change of episode. It is small because every slot has room for one.
#[derive(Clone, Copy)]
struct Change {
    /// [`Self::LEFT`] once the agent has left.
    slot: u32,
    reward: f32,
    /// The finished episode's length, perhaps with [`Self::INTERRUPTED`], or [`Self::FIRST`].
    ticks: u32,
}

impl Change {
    const LEFT: u32 = u32::MAX;
    const INTERRUPTED: u32 = 1 << 31;
    /// An episode began and none finished.
    const FIRST: u32 = u32::MAX;
    const MAX_TICKS: u32 = Self::INTERRUPTED - 2;

    fn outcome(self) -> Outcome {
        if self.ticks & Self::INTERRUPTED == 0 { Outcome::Ended } else { Outcome::Interrupted }
    }
}

#[derive(Default)]
pub(crate) struct Episodes {
    /// Episodes are interrupted at this length.
    limit: Option<u32>,

    // By slot.
    /// Armed at the tick on which the episode began, or parked at its length while it is stopped.
    clocks: Timetable,
    rewards: Rewards,
    /// How many episodes the agent has finished.
    numbers: Vec<u32>,
    teams: Vec<u16>,
    groups: Groups,
    /// Where the slot is in `changes`, if it is there.
    change_positions: Vec<u32>,

    /// The latest Reset's changes, in the order of agent ids.
    changes: Vec<Change>,
    /// Episodes that are reported on this tick, though their agents have left.
    departed: Vec<Episode>,
    /// Those that the next Reset will report.
    departing: Vec<Episode>,
}

/// How many agents may leave on one tick just as their episodes finish. More cost an allocation,
/// once; room for all would add half to each agent's memory.
fn max_departures(slots: usize) -> usize {
    slots.min(256 + slots / 32)
}

fn slots_in_groups(capacity: &Capacity) -> usize {
    if capacity.has_groups { capacity.slots } else { 0 }
}

/// Memory and snapshots.
impl Episodes {
    pub(crate) fn new(limit: Option<u32>) -> Self {
        Self { limit, ..Self::default() }
    }

    pub(crate) fn has_limit(&self) -> bool {
        self.limit.is_some()
    }

    pub(crate) fn bytes(capacity: &Capacity) -> usize {
        let per_slot =
            size_of::<f64>() + 2 * size_of::<u32>() + size_of::<u16>() + size_of::<Change>();
        per_slot * capacity.slots
            + Timetable::bytes(capacity.slots)
            + Groups::bytes(slots_in_groups(capacity))
            + 2 * size_of::<Episode>() * max_departures(capacity.slots)
    }

    pub(crate) fn grow(&mut self, capacity: &Capacity) {
        let slots = capacity.slots;
        self.clocks.grow(slots);
        self.rewards.grow(slots);
        grow(&mut self.numbers, slots, 0);
        grow(&mut self.teams, slots, 0);
        self.groups.grow(slots_in_groups(capacity));
        grow(&mut self.change_positions, slots, 0);
        make_room(&mut self.changes, slots);
        make_room(&mut self.departed, max_departures(slots));
        make_room(&mut self.departing, max_departures(slots));
    }

    pub(crate) fn save(&self, slot: usize, tick: u64) -> SavedEpisode {
        SavedEpisode {
            number: self.numbers[slot],
            length: self.length(slot, tick),
            reward: self.rewards.get(slot),
            group_reward: self.groups.reward(slot),
            team: self.teams[slot],
            group: self.groups.group(slot),
        }
    }

    pub(crate) fn restore(
        &mut self,
        record: &Record,
        slot: usize,
        saved: &SavedEpisode,
        tick: u64,
    ) {
        self.numbers[slot] = saved.number;
        self.set_length(record, slot, saved.length, tick);
        self.rewards.set(slot, saved.reward);
        self.teams[slot] = saved.team;
        self.groups.assign(slot, saved.group);
        self.groups.set_reward(slot, saved.group_reward);
    }
}

/// Rewards, teams and groups.
impl Episodes {
    #[inline]
    pub(crate) fn reward(&self, slot: usize) -> f64 {
        self.rewards.get(slot)
    }

    #[inline]
    pub(crate) fn rewards(&self) -> RewardAdder<'_> {
        self.rewards.adder()
    }

    #[inline]
    pub(crate) fn group_reward(&self, slot: usize) -> f64 {
        self.groups.reward(slot)
    }

    pub(crate) fn add_group_reward(&mut self, slot: usize, reward: f32) {
        self.groups.set_reward(slot, self.groups.reward(slot) + f64::from(reward));
    }

    #[inline]
    pub(crate) fn team(&self, slot: usize) -> u16 {
        self.teams[slot]
    }

    pub(crate) fn set_team(&mut self, slot: usize, team: u16) {
        self.teams[slot] = team;
    }

    /// An agent's group, or 0 for none.
    #[inline]
    pub(crate) fn group(&self, slot: usize) -> u32 {
        self.groups.group(slot)
    }

    /// There must be room for groups, unless the agent stays in none.
    pub(crate) fn set_group(&mut self, slot: usize, group: u32) {
        self.groups.assign(slot, group);
    }

    pub(crate) fn first_member(&self, group: u32) -> Option<usize> {
        self.groups.first(group)
    }

    pub(crate) fn member_after(&self, slot: usize) -> Option<usize> {
        self.groups.after(slot)
    }
}

/// Clocks.
impl Episodes {
    /// Which of its episodes an agent is in, from 0.
    pub(crate) fn number(&self, slot: usize) -> u32 {
        self.numbers[slot]
    }

    pub(crate) fn length(&self, slot: usize, tick: u64) -> u64 {
        match self.clocks.armed(slot) {
            Some(began) => tick - began,
            None => self.clocks.value(slot),
        }
    }

    /// Whether an agent's clock is running, and has yet to count a tick.
    pub(crate) fn has_just_begun(&self, slot: usize, tick: u64) -> bool {
        self.clocks.armed(slot) == Some(tick)
    }

    fn set_length(&mut self, record: &Record, slot: usize, length: u64, tick: u64) {
        if record.is_clock_running() {
            self.clocks.arm(slot, tick - length);
        } else {
            self.clocks.park(slot, length);
        }
    }

    /// Stops or starts an agent's clock, after it was paused or resumed.
    pub(crate) fn update_clock(&mut self, record: &Record, slot: usize, tick: u64) {
        self.set_length(record, slot, self.length(slot, tick), tick);
    }

    /// Has the next Reset interrupt the episodes that have reached the limit.
    pub(crate) fn interrupt_overdue(&mut self, roster: &mut Roster, tick: u64) {
        let Some(limit) = self.limit else { return };
        let Some(latest_start) = tick.checked_sub(limit.into()) else { return };
        self.clocks.for_each_due(latest_start, |slot| {
            roster.end_episode(slot, Outcome::Interrupted);
        });
    }
}

/// Ending and beginning.
impl Episodes {
    /// Prepares the slot of a new agent.
    pub(crate) fn join(&mut self, slot: usize, team: u16, group: u32) {
        self.teams[slot] = team;
        self.groups.assign(slot, group);
        self.start_over(slot);
    }

    /// Puts an agent back before its first episode.
    pub(crate) fn start_over(&mut self, slot: usize) {
        self.numbers[slot] = 0;
        self.clocks.park(slot, 0);
        self.clear_rewards(slot);
    }

    fn clear_rewards(&mut self, slot: usize) {
        self.rewards.set(slot, 0.0);
        self.groups.begin_episode(slot);
    }

    /// Keeps any episode of a leaving agent's that has finished or is ending, for the game to read.
    pub(crate) fn leave(&mut self, record: &Record, slot: usize, tick: u64) {
        let position = self.change_positions[slot] as usize;
        if let Some(&change) = self.changes.get(position)
            && change.slot as usize == slot
        {
            self.departed.extend(self.finished_by(record, change));
            self.changes[position].slot = Change::LEFT;
        }
        if record.ending().is_some() {
            let change = self.change(record, slot, tick);
            let group_reward = self.groups.reward(slot) as f32;
            self.departing.push(self.episode(record, change, self.numbers[slot], group_reward));
        }
        self.clocks.park(slot, 0);
        self.groups.assign(slot, NO_GROUP);
    }

    /// Stops reporting what the last Reset changed.
    pub(crate) fn clear_reports(&mut self) {
        self.changes.clear();
        self.departed.clear();
    }

    /// Also forgets the episodes that are still to be reported.
    pub(crate) fn clear_all_reports(&mut self) {
        self.clear_reports();
        self.departing.clear();
    }

    pub(crate) fn begin_reset(&mut self) {
        self.clear_reports();
        std::mem::swap(&mut self.departed, &mut self.departing);
    }

    /// Finishes an agent's episode, unless it is new, and begins the next.
    pub(crate) fn begin_next(&mut self, roster: &mut Roster, slot: usize, tick: u64) {
        self.change_positions[slot] = self.changes.len() as u32;
        self.changes.push(self.change(&roster[slot], slot, tick));
        if !roster[slot].is_new() {
            self.numbers[slot] = self.numbers[slot].saturating_add(1);
        }
        roster.begin_episode(slot);
        self.clear_rewards(slot);
        self.set_length(&roster[slot], slot, 0, tick);
    }

    fn change(&self, record: &Record, slot: usize, tick: u64) -> Change {
        let length = self.length(slot, tick).min(Change::MAX_TICKS.into()) as u32;
        let ticks = if record.is_new() {
            Change::FIRST
        } else if record.ending() == Some(Outcome::Ended) {
            length
        } else {
            length | Change::INTERRUPTED
        };
        Change { slot: slot as u32, reward: self.rewards.get(slot) as f32, ticks }
    }

    fn episode(&self, record: &Record, change: Change, number: u32, group_reward: f32) -> Episode {
        Episode {
            entity: record.entity(),
            agent_id: record.id(),
            number,
            team: self.teams[change.slot as usize],
            reward: change.reward,
            group_reward,
            ticks: change.ticks & !Change::INTERRUPTED,
            outcome: change.outcome(),
        }
    }

    /// The episode that a change finished, unless it only began one.
    fn finished_by(&self, record: &Record, change: Change) -> Option<Episode> {
        if change.ticks == Change::FIRST {
            return None;
        }
        let slot = change.slot as usize;
        Some(self.episode(record, change, self.numbers[slot] - 1, self.groups.last_reward(slot)))
    }

    /// The changes of the agents that are still there.
    fn present_changes(&self) -> impl Iterator<Item = Change> + '_ {
        self.changes.iter().copied().filter(|change| change.slot != Change::LEFT)
    }

    /// The agents whose episode began at the latest Reset.
    pub(crate) fn starting<'a>(
        &'a self,
        roster: &'a Roster,
    ) -> impl Iterator<Item = EpisodeStart> + 'a {
        let slots = self.present_changes().map(|change| change.slot as usize);
        slots.filter(|&slot| !roster[slot].is_new()).map(|slot| EpisodeStart {
            entity: roster[slot].entity(),
            agent_id: roster[slot].id(),
            number: self.numbers[slot],
        })
    }

    /// The episodes that finished at the latest Reset.
    pub(crate) fn finished<'a>(&'a self, roster: &'a Roster) -> impl Iterator<Item = Episode> + 'a {
        self.present_changes()
            .filter_map(|change| self.finished_by(&roster[change.slot as usize], change))
            .chain(self.departed.iter().copied())
    }
}
