//! The agents of one behaviour: a record for each slot, and the way from an id to its slot.

use crate::memory::grow;
use crate::stats::Digest;
use bevy_ecs::entity::Entity;
use bevy_platform::collections::HashTable;
use std::ops::{Index, IndexMut};

bitflags::bitflags! {
    /// An agent's state. Snapshots store the bits in [`Flags::SAVED`], so those are fixed.
    #[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
    pub(crate) struct Flags: u16 {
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
        /// The memory that its decision in flight brings back is another policy's.
        const FORGET = 1 << 9;
        const IN_FLIGHT = 1 << 10;
        /// It is due, and in the backlog.
        const WAITING = 1 << 11;
        /// Its episode began at the latest Reset.
        const FRESH = 1 << 12;
        /// The slot is in the crowd's `unsettled` list. This outlives the agent.
        const LISTED = 1 << 13;
        const LIVE = 1 << 14;
        /// It joined with an `AgentSetup`.
        const SET_UP = 1 << 15;
    }
}

impl Flags {
    pub(crate) const SAVED: Self = Self::from_bits_retain((1 << 10) - 1);
    pub(crate) const ENDING: Self = Self::ENDED.union(Self::INTERRUPTED);
    /// Its episode's clock is stopped.
    pub(crate) const FROZEN: Self = Self::PAUSED.union(Self::DISABLED);
    /// It makes no decisions.
    pub(crate) const IDLE: Self = Self::NEW.union(Self::FROZEN).union(Self::OVERRIDDEN);
}

/// What Select and Collect need for one agent, in half a cache line.
#[derive(Clone, Copy)]
pub(crate) struct Record {
    /// In a vacant slot, the next vacant slot.
    pub(crate) id: u64,
    pub(crate) entity: Entity,
    /// Keys the agent's random stream.
    pub(crate) decisions: u32,
    /// Moves on whenever a decision in flight must not land.
    pub(crate) epoch: u32,
    /// Zero means on request.
    pub(crate) period: u16,
    pub(crate) phase: u16,
    pub(crate) flags: Flags,
    pub(crate) priority: u8,
    pub(crate) policy: u8,
}

impl Record {
    pub(crate) const VACANT: Self = Self {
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

    /// Whether the next Reset has an episode of this agent's to end or begin.
    pub(crate) fn awaits_reset(&self) -> bool {
        self.flags.intersects(Flags::ENDING)
            || self.flags & (Flags::NEW | Flags::DISABLED) == Flags::NEW
    }

    pub(crate) fn needs_phase(&self) -> bool {
        self.flags.contains(Flags::LIVE) && !self.flags.intersects(Flags::IDLE | Flags::PLACED)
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
    pub(crate) next_id: u64,
}

fn hash(id: u64) -> u64 {
    Digest::of_name("").word(id).finish()
}

impl Roster {
    pub(crate) fn bytes(slots: usize) -> usize {
        slots * size_of::<Record>()
            + (2 * slots * 8 / 7).next_power_of_two() * (size_of::<u32>() + 1)
    }

    pub(crate) fn grow(&mut self, slots: usize) {
        grow(&mut self.records, slots, Record::VACANT);
        // A table that is at most half full clears out its deleted entries without reallocating.
        let (records, more) = (&self.records, (2 * slots).saturating_sub(self.by_id.len()));
        self.by_id.reserve(more, |&slot| hash(records[slot as usize].id));
    }

    pub(crate) fn len(&self) -> usize {
        self.by_id.len()
    }

    pub(crate) fn find(&self, id: u64) -> Option<usize> {
        self.by_id
            .find(hash(id), |&slot| self.records[slot as usize].id == id)
            .map(|&slot| slot as usize)
    }

    /// The occupied slots.
    pub(crate) fn slots(&self) -> impl Iterator<Item = usize> + '_ {
        (0..self.used).filter(|&slot| self.is_live(slot))
    }

    /// Every slot that has ever been used.
    pub(crate) fn span(&self) -> std::ops::Range<usize> {
        0..self.used
    }

    #[inline]
    pub(crate) fn is_live(&self, slot: usize) -> bool {
        self.records.get(slot).is_some_and(|record| record.flags.contains(Flags::LIVE))
    }

    pub(crate) fn unused_id(&mut self) -> u64 {
        loop {
            let id = self.next_id;
            self.next_id = id.wrapping_add(1);
            if self.find(id).is_none() {
                return id;
            }
        }
    }

    /// There must be room, and the id must be unused.
    pub(crate) fn insert(&mut self, record: Record) -> usize {
        let slot = if self.len() < self.used { self.vacant } else { self.used };
        let old = self.records[slot];
        if slot == self.used {
            self.used += 1;
        } else {
            self.vacant = old.id as usize;
        }
        self.records[slot] =
            Record { epoch: old.epoch, flags: record.flags | Flags::LIVE | old.flags, ..record };
        let records = &self.records;
        self.by_id
            .insert_unique(hash(record.id), slot as u32, |&slot| hash(records[slot as usize].id));
        slot
    }

    pub(crate) fn remove(&mut self, slot: usize) {
        let old = self.records[slot];
        if let Ok(entry) = self.by_id.find_entry(hash(old.id), |&other| other as usize == slot) {
            entry.remove();
        }
        let (epoch, flags) = (old.epoch.wrapping_add(1), old.flags & Flags::LISTED);
        self.records[slot] = Record { id: self.vacant as u64, epoch, flags, ..Record::VACANT };
        self.vacant = slot;
    }
}

impl Index<usize> for Roster {
    type Output = Record;

    #[inline]
    fn index(&self, slot: usize) -> &Record {
        &self.records[slot]
    }
}

impl IndexMut<usize> for Roster {
    #[inline]
    fn index_mut(&mut self, slot: usize) -> &mut Record {
        &mut self.records[slot]
    }
}
