//! A tick for each slot, and a cheap way to find the slots whose tick has come.

use crate::table::grow;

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
        self.entries[slot] = tick;
        let earliest = &mut self.earliest[slot / BLOCK];
        *earliest = tick.min(*earliest);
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

    /// Visits, in order, each slot that is armed for `tick` or earlier, and parks it at its tick.
    #[inline]
    pub(crate) fn take_due(&mut self, tick: u64, mut visit: impl FnMut(usize)) {
        self.scan(tick, |slot, entry| {
            *entry |= PARKED;
            visit(slot);
        });
    }

    /// Visits the same slots, and leaves them armed.
    #[inline]
    pub(crate) fn for_each_due(&mut self, tick: u64, mut visit: impl FnMut(usize)) {
        self.scan(tick, |slot, _| visit(slot));
    }

    /// Visits the entries that are due, and brings the summaries of their blocks up to date.
    #[inline]
    fn scan(&mut self, tick: u64, mut visit: impl FnMut(usize, &mut u64)) {
        let (blocks, _) = self.entries.as_chunks_mut::<BLOCK>();
        for (index, (block, earliest)) in blocks.iter_mut().zip(&mut self.earliest).enumerate() {
            if *earliest > tick {
                continue;
            }
            let mut soonest = PARKED;
            for (offset, entry) in block.iter_mut().enumerate() {
                if *entry <= tick {
                    visit(index * BLOCK + offset, entry);
                }
                soonest = soonest.min(*entry);
            }
            *earliest = soonest;
        }
    }
}
