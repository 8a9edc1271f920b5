//! The agents of one behaviour: a record for each slot, and the way from an id to its slot.
//!
//! Only this file can name an agent's flags. Others read a [`Record`], and change it through the
//! [`Roster`]'s transitions. `begin_decision` and `land` are those of a [`RosterChunk`], so that
//! threads can share them. An agent has three states at once.
//!
//! | Of its | State | Entered by | Left by |
//! | --- | --- | --- | --- |
//! | episode | new | `join`, `start_over`, or `begin_episode` while it is disabled | `begin_episode` |
//! | | running | `begin_episode` | `end_episode` |
//! | | ending | `end_episode` | `begin_episode` |
//! | activity | idle | being new, or `pause` for any [`IdleReason`] | `resume` for every reason |
//! | | unplaced | `resume`, `begin_episode` of a new agent, `unplace` | `place` |
//! | | placed | `place`, which gives it a phase | `unplace` |
//! | decision | none | `land`, `fail`, `drop_decision`, `stop_waiting` | `wait`, `begin_decision` |
//! | | waiting | `wait`, when it is due and over a limit | `stop_waiting` |
//! | | in flight | `begin_decision` | `land`, `fail`, `drop_decision` |
//!
//! `request` and `put_off` last until `begin_decision`. `leave` ends all of these. An agent that is
//! unplaced, or has an episode to end or begin, is *pending*: it is on a list that Select and Reset
//! visit.

use super::Outcome;
use crate::observe::Row;
use crate::schedule::Timing;
use crate::stats::Digest;
use crate::table::{Chunks, grow, make_room};
use bevy_ecs::entity::Entity;
use bevy_platform::collections::HashTable;
use std::ops::{Index, Range};

#[cfg(test)]
mod tests;

bitflags::bitflags! {
    /// Snapshots store the bits in [`Flags::SAVED`], so those are fixed.
    #[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
    struct Flags: u16 {
        /// It is waiting for an episode to begin.
        const NEW = 1;
        /// Its episode ends at the next Reset.
        const ENDED = 1 << 1;
        const INTERRUPTED = 1 << 2;
        const PAUSED = 1 << 3;
        const DISABLED = 1 << 4;
        const OVERRIDDEN = 1 << 5;
        const REQUESTED = 1 << 6;
        /// It has a phase, and is counted in the stagger.
        const PLACED = 1 << 7;
        /// Its period does not follow the behaviour's.
        const OWN_PERIOD = 1 << 8;
        /// The recurrent state that its decision in flight brings back is another policy's.
        const STALE_STATE = 1 << 9;
        const IN_FLIGHT = 1 << 10;
        /// It is due, and in the backlog.
        const WAITING = 1 << 11;
        /// The slot is in the pending list. This outlives the agent.
        const PENDING = 1 << 12;
        const LIVE = 1 << 13;
        /// It joined with an `AgentSetup`.
        const HAS_SETUP = 1 << 14;
        /// Its next decision has lost the tick on which it was due, which happens only once.
        const PUT_OFF = 1 << 15;
    }
}

impl Flags {
    const SAVED: Self = Self::from_bits_retain((1 << 10) - 1).union(Self::PUT_OFF);
    const ENDING: Self = Self::ENDED.union(Self::INTERRUPTED);
    const CLOCK_STOPPED: Self = Self::NEW.union(Self::PAUSED).union(Self::DISABLED);
    const IDLE: Self = Self::CLOCK_STOPPED.union(Self::OVERRIDDEN);
}

/// Why an agent makes no decisions for a while.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum IdleReason {
    Paused,
    Disabled,
    /// The game sets its actions. Unlike the others, this lets its episode's clock run.
    Overridden,
}

impl IdleReason {
    fn flag(self) -> Flags {
        match self {
            Self::Paused => Flags::PAUSED,
            Self::Disabled => Flags::DISABLED,
            Self::Overridden => Flags::OVERRIDDEN,
        }
    }
}

/// What Select and Collect need for one agent, in half a cache line.
#[derive(Clone, Copy)]
pub(crate) struct Record {
    /// In a vacant slot, the next vacant slot.
    id: u64,
    entity: Entity,
    /// How many decisions it has begun. This keys its random stream.
    decisions: u32,
    /// Moves on whenever a decision in flight must not land.
    epoch: u32,
    /// Zero means on request.
    period: u16,
    phase: u16,
    flags: Flags,
    priority: u8,
    policy: u8,
}

impl Record {
    const VACANT: Self = Self {
        id: 0,
        entity: Entity::PLACEHOLDER,
        decisions: 0,
        epoch: 0,
        period: 0,
        phase: 0,
        flags: Flags::empty(),
        priority: 0,
        policy: 0,
    };

    #[inline]
    fn row(&self, slot: usize) -> Row {
        Row { entity: self.entity, slot: slot as u32, epoch: self.epoch }
    }

    #[inline]
    pub(crate) fn id(&self) -> u64 {
        self.id
    }

    #[inline]
    pub(crate) fn entity(&self) -> Entity {
        self.entity
    }

    #[inline]
    pub(crate) fn decisions(&self) -> u32 {
        self.decisions
    }

    /// `None` means on request.
    #[inline]
    pub(crate) fn period(&self) -> Option<u16> {
        (self.period > 0).then_some(self.period)
    }

    #[inline]
    pub(crate) fn phase(&self) -> u16 {
        self.phase
    }

    #[inline]
    pub(crate) fn priority(&self) -> u8 {
        self.priority
    }

    /// Its policy's index in the behaviour.
    #[inline]
    pub(crate) fn policy(&self) -> u8 {
        self.policy
    }

    pub(crate) fn has_own_period(&self) -> bool {
        self.flags.contains(Flags::OWN_PERIOD)
    }

    pub(crate) fn has_setup(&self) -> bool {
        self.flags.contains(Flags::HAS_SETUP)
    }

    pub(crate) fn is_new(&self) -> bool {
        self.flags.contains(Flags::NEW)
    }

    /// How its episode will finish at the next Reset. Ending outranks interrupting.
    pub(crate) fn ending(&self) -> Option<Outcome> {
        if self.flags.contains(Flags::ENDED) {
            Some(Outcome::Ended)
        } else if self.flags.contains(Flags::INTERRUPTED) {
            Some(Outcome::Interrupted)
        } else {
            None
        }
    }

    /// Whether the next Reset has an episode of this agent's to end or begin.
    pub(crate) fn awaits_reset(&self) -> bool {
        let can_begin = self.is_new() && !self.is_idle_for(IdleReason::Disabled);
        can_begin || self.flags.intersects(Flags::ENDING)
    }

    pub(crate) fn is_clock_running(&self) -> bool {
        !self.flags.intersects(Flags::CLOCK_STOPPED)
    }

    pub(crate) fn is_idle(&self) -> bool {
        self.flags.intersects(Flags::IDLE)
    }

    pub(crate) fn is_idle_for(&self, reason: IdleReason) -> bool {
        self.flags.contains(reason.flag())
    }

    /// Whether it may be due at some tick, with no further word from the game.
    pub(crate) fn expects_decision(&self) -> bool {
        !self.is_idle() && (self.period > 0 || self.is_requested())
    }

    pub(crate) fn is_placed(&self) -> bool {
        self.flags.contains(Flags::PLACED)
    }

    pub(crate) fn needs_phase(&self) -> bool {
        self.flags.contains(Flags::LIVE) && !self.flags.intersects(Flags::IDLE | Flags::PLACED)
    }

    /// Whether it is placed, and has no decision waiting or in flight.
    #[inline]
    pub(crate) fn can_be_scheduled(&self) -> bool {
        self.flags & (Flags::PLACED | Flags::IN_FLIGHT | Flags::WAITING) == Flags::PLACED
    }

    #[inline]
    pub(crate) fn is_requested(&self) -> bool {
        self.flags.contains(Flags::REQUESTED)
    }

    #[inline]
    pub(crate) fn is_waiting(&self) -> bool {
        self.flags.contains(Flags::WAITING)
    }

    pub(crate) fn was_put_off(&self) -> bool {
        self.flags.contains(Flags::PUT_OFF)
    }

    pub(crate) fn is_in_flight(&self) -> bool {
        self.flags.contains(Flags::IN_FLIGHT)
    }
}

/// An agent that is about to join.
#[derive(Clone, Copy)]
pub(crate) struct NewRecord {
    pub(crate) entity: Entity,
    /// It must be unused. `None` takes the next free one.
    pub(crate) id: Option<u64>,
    pub(crate) period: Option<u16>,
    pub(crate) has_own_period: bool,
    pub(crate) priority: u8,
    pub(crate) policy: u8,
    pub(crate) has_setup: bool,
}

/// A record as a snapshot holds it.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) struct SavedRecord {
    pub(crate) id: u64,
    /// Only this file knows what the bits mean.
    pub(crate) state_bits: u16,
    pub(crate) decisions: u32,
    /// Zero means on request.
    pub(crate) period: u16,
    pub(crate) phase: u16,
    pub(crate) priority: u8,
    pub(crate) policy: u8,
}

impl SavedRecord {
    /// The record that it would be, for asking questions of.
    pub(crate) fn view(&self) -> Record {
        let Self { id, state_bits, decisions, period, phase, priority, policy } = *self;
        let flags = Flags::from_bits_retain(state_bits);
        Record { id, decisions, period, phase, flags, priority, policy, ..Record::VACANT }
    }

    /// The bits that `decision_hash` covers. Their number is fixed, so that hashes stay the same.
    pub(crate) fn hashed_bits(&self) -> u16 {
        self.state_bits & !Flags::PUT_OFF.bits()
    }

    /// Whether a roster could have saved it.
    pub(crate) fn is_valid(&self) -> bool {
        let record = self.view();
        Flags::SAVED.contains(record.flags)
            && !(record.is_placed() && record.is_idle())
            && u32::from(self.period) <= Timing::MAX_PERIOD
            && self.phase < self.period.max(1)
    }
}

#[derive(Default)]
pub(crate) struct Roster {
    records: Vec<Record>,
    /// Slots, hashed by their record's id.
    by_id: HashTable<u32>,
    /// Slots from here on have never been used.
    used: usize,
    /// The head of the list of vacated slots. Valid while there are fewer agents than `used`.
    vacant: usize,
    /// Where the search for an unused id starts.
    next_id: u64,
    /// Holds every pending slot, and perhaps some that no longer are.
    pending: Vec<u32>,
}

fn hash(id: u64) -> u64 {
    Digest::of_name("").word(id).finish()
}

/// Slots and ids.
impl Roster {
    pub(crate) fn bytes(slots: usize) -> usize {
        let buckets = (2 * slots * 8 / 7).next_power_of_two();
        slots * (size_of::<Record>() + size_of::<u32>()) + buckets * (size_of::<u32>() + 1)
    }

    pub(crate) fn grow(&mut self, slots: usize) {
        grow(&mut self.records, slots, Record::VACANT);
        make_room(&mut self.pending, slots);
        // A table that is at most half full clears out its deleted entries without reallocating.
        let more = (2 * slots).saturating_sub(self.by_id.len());
        self.by_id.reserve(more, |&slot| hash(self.records[slot as usize].id));
    }

    pub(crate) fn len(&self) -> usize {
        self.by_id.len()
    }

    pub(crate) fn find(&self, id: u64) -> Option<usize> {
        let slot = self.by_id.find(hash(id), |&slot| self.records[slot as usize].id == id)?;
        Some(*slot as usize)
    }

    /// The occupied slots.
    pub(crate) fn slots(&self) -> impl Iterator<Item = usize> + '_ {
        self.used_slots().filter(|&slot| self.is_live(slot))
    }

    /// Every slot that has ever been occupied.
    pub(crate) fn used_slots(&self) -> Range<usize> {
        0..self.used
    }

    #[inline]
    pub(crate) fn is_live(&self, slot: usize) -> bool {
        self.records.get(slot).is_some_and(|record| record.flags.contains(Flags::LIVE))
    }

    /// A row for an agent, which stays current until its decision is dropped.
    #[inline]
    pub(crate) fn row(&self, slot: usize) -> Row {
        self.records[slot].row(slot)
    }

    /// Whether the agent and the episode that a row was made for are still there.
    #[inline]
    pub(crate) fn is_current(&self, row: &Row) -> bool {
        self.records[row.slot as usize].epoch == row.epoch
    }

    fn take_unused_id(&mut self) -> u64 {
        loop {
            let id = self.next_id;
            self.next_id = id.wrapping_add(1);
            if self.find(id).is_none() {
                return id;
            }
        }
    }

    fn take_vacant_slot(&mut self) -> usize {
        if self.len() < self.used {
            let slot = self.vacant;
            self.vacant = self.records[slot].id as usize;
            slot
        } else {
            self.used += 1;
            self.used - 1
        }
    }
}

/// Transitions.
impl Roster {
    /// Gives a new agent a slot. There must be room.
    pub(crate) fn join(&mut self, agent: NewRecord) -> usize {
        let id = agent.id.unwrap_or_else(|| self.take_unused_id());
        let slot = self.take_vacant_slot();
        let vacant = self.records[slot];
        let mut flags = vacant.flags | Flags::LIVE | Flags::NEW;
        flags.set(Flags::OWN_PERIOD, agent.has_own_period);
        flags.set(Flags::HAS_SETUP, agent.has_setup);
        self.records[slot] = Record {
            id,
            entity: agent.entity,
            period: agent.period.unwrap_or(0),
            flags,
            priority: agent.priority,
            policy: agent.policy,
            ..vacant
        };
        let records = &self.records;
        self.by_id.insert_unique(hash(id), slot as u32, |&slot| hash(records[slot as usize].id));
        self.add_pending(slot);
        slot
    }

    pub(crate) fn leave(&mut self, slot: usize) {
        let old = self.records[slot];
        if let Ok(entry) = self.by_id.find_entry(hash(old.id), |&other| other as usize == slot) {
            entry.remove();
        }
        self.records[slot] = Record {
            id: self.vacant as u64,
            epoch: old.epoch.wrapping_add(1),
            flags: old.flags & Flags::PENDING,
            ..Record::VACANT
        };
        self.vacant = slot;
    }

    /// Makes an unplaced agent as it was when it joined. `period` is the behaviour's.
    pub(crate) fn start_over(&mut self, slot: usize, period: Option<u16>) {
        let record = &mut self.records[slot];
        record.flags -= Flags::ENDING | Flags::REQUESTED | Flags::PUT_OFF | Flags::OVERRIDDEN;
        record.flags |= Flags::NEW;
        record.decisions = 0;
        if !record.has_own_period() {
            record.period = period.unwrap_or(0);
        }
        self.add_pending(slot);
    }

    /// Has the next Reset finish an agent's episode, if it has one.
    pub(crate) fn end_episode(&mut self, slot: usize, outcome: Outcome) {
        let record = &mut self.records[slot];
        if record.is_new() {
            return;
        }
        record.flags |= match outcome {
            Outcome::Ended => Flags::ENDED,
            Outcome::Interrupted => Flags::INTERRUPTED,
        };
        self.add_pending(slot);
    }

    /// Drops a decision in flight. A game's queries do not see a disabled entity, so such an agent
    /// becomes new, and its episode begins once it is enabled.
    pub(crate) fn begin_episode(&mut self, slot: usize) {
        let record = &mut self.records[slot];
        record.flags -= Flags::ENDING;
        record.flags.set(Flags::NEW, record.is_idle_for(IdleReason::Disabled));
        self.drop_decision(slot);
    }

    /// Makes an unplaced agent idle, and drops a decision in flight.
    pub(crate) fn pause(&mut self, slot: usize, reason: IdleReason) {
        let record = &mut self.records[slot];
        record.flags |= reason.flag();
        // An override takes the place of the dropped decision.
        if record.is_in_flight() && reason != IdleReason::Overridden {
            self.request_again(slot);
        }
        self.drop_decision(slot);
    }

    pub(crate) fn resume(&mut self, slot: usize, reason: IdleReason) {
        self.records[slot].flags -= reason.flag();
        self.add_pending(slot);
    }

    pub(crate) fn place(&mut self, slot: usize, phase: u16) {
        let record = &mut self.records[slot];
        record.flags |= Flags::PLACED;
        record.phase = phase;
    }

    pub(crate) fn unplace(&mut self, slot: usize) {
        let record = &mut self.records[slot];
        record.flags -= Flags::PLACED;
        record.phase = 0;
        if record.needs_phase() {
            self.add_pending(slot);
        }
    }

    /// Notes that an agent has lost the tick on which it was due.
    pub(crate) fn put_off(&mut self, slot: usize) {
        self.records[slot].flags |= Flags::PUT_OFF;
    }

    pub(crate) fn request(&mut self, slot: usize) {
        self.records[slot].flags |= Flags::REQUESTED;
    }

    /// With no period, nothing else would make up for a lost decision.
    pub(crate) fn request_again(&mut self, slot: usize) {
        if self.records[slot].period == 0 {
            self.request(slot);
        }
    }

    #[inline]
    pub(crate) fn wait(&mut self, slot: usize) {
        self.records[slot].flags |= Flags::WAITING;
    }

    #[inline]
    pub(crate) fn stop_waiting(&mut self, slot: usize) {
        self.records[slot].flags -= Flags::WAITING;
    }

    /// The agents of each chunk, for beginning and landing their decisions.
    pub(crate) fn chunks(
        &mut self,
        chunks: Chunks,
    ) -> impl ExactSizeIterator<Item = RosterChunk<'_>> {
        let parts = chunks.slots().zip(chunks.split(&mut self.records, 1));
        parts.map(|(slots, records)| RosterChunk { records, first: slots.start })
    }

    /// All of them as one chunk.
    pub(crate) fn whole(&mut self) -> RosterChunk<'_> {
        RosterChunk { records: &mut self.records, first: 0 }
    }

    /// Ends a decision that gave no action.
    pub(crate) fn fail(&mut self, slot: usize) {
        self.records[slot].flags -= Flags::IN_FLIGHT | Flags::STALE_STATE;
        self.request_again(slot);
    }

    /// Makes sure that a decision in flight never lands.
    pub(crate) fn drop_decision(&mut self, slot: usize) {
        let record = &mut self.records[slot];
        record.epoch = record.epoch.wrapping_add(1);
        record.flags -= Flags::IN_FLIGHT | Flags::STALE_STATE;
    }

    /// Has a decision in flight land without its recurrent state.
    pub(crate) fn ignore_incoming_state(&mut self, slot: usize) {
        let record = &mut self.records[slot];
        record.flags.set(Flags::STALE_STATE, record.is_in_flight());
    }

    /// The agent must be unplaced, unless the period is the one that it has.
    pub(crate) fn set_period(&mut self, slot: usize, period: Option<u16>, is_own: bool) {
        let record = &mut self.records[slot];
        record.period = period.unwrap_or(0);
        record.flags.set(Flags::OWN_PERIOD, is_own);
    }

    pub(crate) fn set_priority(&mut self, slot: usize, priority: u8) {
        self.records[slot].priority = priority;
    }

    pub(crate) fn set_policy(&mut self, slot: usize, policy: u8) {
        self.records[slot].policy = policy;
    }
}

/// The pending list.
impl Roster {
    fn add_pending(&mut self, slot: usize) {
        let flags = &mut self.records[slot].flags;
        if !flags.contains(Flags::PENDING) {
            *flags |= Flags::PENDING;
            self.pending.push(slot as u32);
        }
    }

    /// Its order depends on the game's until it is sorted, and some slots may be vacant.
    pub(crate) fn pending(&self) -> &[u32] {
        &self.pending
    }

    pub(crate) fn sort_pending_by_key<K: Ord>(&mut self, key: impl Fn(usize, &Record) -> K) {
        let records = &self.records;
        self.pending.sort_unstable_by_key(|&slot| key(slot as usize, &records[slot as usize]));
    }

    pub(crate) fn sort_pending_by_id(&mut self) {
        self.sort_pending_by_key(|_, record| record.id);
    }

    /// Drops the slots that are no longer pending from the list.
    pub(crate) fn prune_pending(&mut self) {
        self.pending.retain(|&slot| {
            let record = &mut self.records[slot as usize];
            let is_pending = record.needs_phase() || record.awaits_reset();
            record.flags.set(Flags::PENDING, is_pending);
            is_pending
        });
    }
}

/// Snapshots.
impl Roster {
    pub(crate) fn next_id(&self) -> u64 {
        self.next_id
    }

    pub(crate) fn restore_next_id(&mut self, next_id: u64) {
        self.next_id = next_id;
    }

    pub(crate) fn save(&self, slot: usize) -> SavedRecord {
        let Record { id, decisions, period, phase, flags, priority, policy, .. } = self[slot];
        let state_bits = (flags & Flags::SAVED).bits();
        SavedRecord { id, state_bits, decisions, period, phase, priority, policy }
    }

    /// Overwrites the unplaced agent that has the saved id.
    pub(crate) fn restore(&mut self, slot: usize, saved: &SavedRecord) {
        let live = self.records[slot];
        let mut record = Record { entity: live.entity, epoch: live.epoch, ..saved.view() };
        record.flags |= live.flags & (Flags::LIVE | Flags::PENDING | Flags::HAS_SETUP);
        self.records[slot] = record;
        self.add_pending(slot);
    }

    /// Notes that a restored agent has a row in a restored batch.
    pub(crate) fn restore_decision(&mut self, slot: usize) {
        self.records[slot].flags |= Flags::IN_FLIGHT;
    }
}

impl Index<usize> for Roster {
    type Output = Record;

    #[inline]
    fn index(&self, slot: usize) -> &Record {
        &self.records[slot]
    }
}

/// Some slots of a [`Roster`], under the numbers that they have there.
pub(crate) struct RosterChunk<'a> {
    records: &'a mut [Record],
    first: usize,
}

impl RosterChunk<'_> {
    #[inline]
    pub(crate) fn record(&self, slot: usize) -> &Record {
        &self.records[slot - self.first]
    }

    #[inline]
    pub(crate) fn row(&self, slot: usize) -> Row {
        self.record(slot).row(slot)
    }

    #[inline]
    pub(crate) fn is_current(&self, row: &Row) -> bool {
        self.record(row.slot as usize).epoch == row.epoch
    }

    #[inline]
    pub(crate) fn begin_decision(&mut self, slot: usize) {
        let record = &mut self.records[slot - self.first];
        record.decisions = record.decisions.wrapping_add(1);
        record.flags -= Flags::REQUESTED | Flags::PUT_OFF;
        record.flags |= Flags::IN_FLIGHT;
    }

    /// Ends a decision that gave an action. Returns whether its recurrent state is still wanted.
    #[inline]
    pub(crate) fn land(&mut self, slot: usize) -> bool {
        let flags = &mut self.records[slot - self.first].flags;
        let is_state_wanted = !flags.contains(Flags::STALE_STATE);
        *flags -= Flags::IN_FLIGHT | Flags::STALE_STATE;
        is_state_wanted
    }
}
