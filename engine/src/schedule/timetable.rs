//! A tick for each slot, and a cheap way to find the slots whose tick has come.

use crate::table::{Chunks, grow};

/// Slots under one summary. Two default stagger groups, so a scan skips most other phases.
const BLOCK: usize = 16;
/// Set on an entry that only stores a number. Such an entry compares as later than any tick.
const PARKED: u64 = 1 << 63;

#[derive(Default)]
pub(crate) struct Timetable {
    entries: Vec<u64>,
    /// For each block, a tick that no armed entry in it is earlier than.
    earliest: Vec<u64>,
}

impl Timetable {
    pub(crate) fn bytes(slots: usize) -> usize {
        size_of::<u64>() * slots.div_ceil(BLOCK) * (BLOCK + 1)
    }

    pub(crate) fn grow(&mut self, slots: usize) {
        grow(&mut self.entries, slots.next_multiple_of(BLOCK), PARKED);
        grow(&mut self.earliest, slots.div_ceil(BLOCK), PARKED);
    }

    #[inline]
    pub(crate) fn arm(&mut self, slot: usize, tick: u64) {
        self.whole().arm(slot, tick);
    }

    #[inline]
    pub(crate) fn whole(&mut self) -> TimetableChunk<'_> {
        TimetableChunk { entries: &mut self.entries, earliest: &mut self.earliest, first: 0 }
    }

    pub(crate) fn chunks(
        &mut self,
        chunks: Chunks,
    ) -> impl ExactSizeIterator<Item = TimetableChunk<'_>> {
        let entries = chunks.split(&mut self.entries, 1);
        let summaries = chunks.in_blocks(BLOCK).split(&mut self.earliest, 1);
        let parts = chunks.slots().zip(entries.zip(summaries));
        parts.map(|(slots, (entries, earliest))| TimetableChunk {
            entries,
            earliest,
            first: slots.start,
        })
    }

    /// Disarms a slot, and stores `value` in it.
    #[inline]
    pub(crate) fn park(&mut self, slot: usize, value: u64) {
        self.entries[slot] = PARKED | value;
    }

    #[inline]
    pub(crate) fn armed(&self, slot: usize) -> Option<u64> {
        let entry = self.entries[slot];
        (entry < PARKED).then_some(entry)
    }

    /// A slot's tick or stored value.
    #[inline]
    pub(crate) fn value(&self, slot: usize) -> u64 {
        self.entries[slot] & !PARKED
    }

    /// Lists, in order, each slot that is armed for `tick` or earlier, and parks it at its tick.
    pub(crate) fn take_due(&mut self, tick: u64, taken: &mut Vec<u32>) {
        for (first, block, earliest) in self.blocks_due(tick) {
            // After some churn, which slots are due is random, so they are found with no branch.
            let mut due = 0_u32;
            for (index, &entry) in block.iter().enumerate() {
                due |= u32::from(entry <= tick) << index;
            }
            while due != 0 {
                let index = due.trailing_zeros() as usize;
                due &= due - 1;
                block[index % BLOCK] |= PARKED;
                taken.push((first + index) as u32);
            }
            *earliest = earliest_of(block);
        }
    }

    /// Visits the same slots, and leaves them armed.
    pub(crate) fn for_each_due(&mut self, tick: u64, mut visit: impl FnMut(usize)) {
        for (first, block, earliest) in self.blocks_due(tick) {
            *earliest = PARKED;
            for (&entry, slot) in block.iter().zip(first..) {
                if entry <= tick {
                    visit(slot);
                }
                *earliest = entry.min(*earliest);
            }
        }
    }

    /// The first slot, the entries and the summary of each block in which a slot may be due.
    #[inline]
    fn blocks_due(
        &mut self,
        tick: u64,
    ) -> impl Iterator<Item = (usize, &mut [u64; BLOCK], &mut u64)> {
        let (blocks, _) = self.entries.as_chunks_mut::<BLOCK>();
        let all = blocks.iter_mut().zip(&mut self.earliest).enumerate();
        all.filter(move |(_, (_, earliest))| **earliest <= tick)
            .map(|(index, (block, earliest))| (index * BLOCK, block, earliest))
    }
}

/// Takes the minima in pairs, which compiles to no branches.
#[inline]
fn earliest_of(block: &[u64; BLOCK]) -> u64 {
    let mut minima = *block;
    for distance in [8, 4, 2, 1] {
        for index in 0..distance {
            minima[index] = minima[index].min(minima[index + distance]);
        }
    }
    minima[0]
}

/// Some slots of a [`Timetable`], under the numbers that they have there.
pub(crate) struct TimetableChunk<'a> {
    entries: &'a mut [u64],
    earliest: &'a mut [u64],
    first: usize,
}

impl TimetableChunk<'_> {
    #[inline]
    fn arm(&mut self, slot: usize, tick: u64) {
        let index = slot - self.first;
        self.entries[index] = tick;
        let earliest = &mut self.earliest[index / BLOCK];
        *earliest = tick.min(*earliest);
    }

    /// Arms a slot, unless it is armed for an earlier tick.
    #[inline]
    pub(crate) fn arm_by(&mut self, slot: usize, tick: u64) {
        self.arm(slot, tick.min(self.entries[slot - self.first]));
    }
}
