//! The tick on which each agent is next due, and how a phase gives that tick.

use super::{Timetable, TimetableChunk};
use crate::table::Chunks;

/// A stopped countdown is stored as this plus the ticks that it has left, which may be negative.
/// Ticks stay under 2^61, so the result cannot be taken for one.
const COUNTDOWN_ZERO: u64 = 1 << 62;

/// Each slot is in one of four states.
///
/// | State | Holds | Entered by |
/// | --- | --- | --- |
/// | clear | nothing | [`Self::clear`] |
/// | armed | the tick on which it will be due | [`Self::arm`] |
/// | taken | the tick on which it was due | [`Self::take_due`] |
/// | stopped | the ticks that it had left | [`Self::stop`] |
#[derive(Default)]
pub(crate) struct DueTicks {
    timetable: Timetable,
}

impl DueTicks {
    pub(crate) fn bytes(slots: usize) -> usize {
        Timetable::bytes(slots)
    }

    pub(crate) fn grow(&mut self, slots: usize) {
        self.timetable.grow(slots);
    }

    pub(crate) fn clear(&mut self, slot: usize) {
        self.timetable.park(slot, 0);
    }

    #[inline]
    pub(crate) fn arm(&mut self, slot: usize, tick: u64) {
        self.timetable.arm(slot, tick);
    }

    /// All slots, for arming.
    #[inline]
    pub(crate) fn whole(&mut self) -> TimetableChunk<'_> {
        self.timetable.whole()
    }

    pub(crate) fn chunks(
        &mut self,
        chunks: Chunks,
    ) -> impl ExactSizeIterator<Item = TimetableChunk<'_>> {
        self.timetable.chunks(chunks)
    }

    /// Keeps how far `due` is from `now`, so that it moves on as `now` does.
    pub(crate) fn stop(&mut self, slot: usize, due: u64, now: u64) {
        self.timetable.park(slot, COUNTDOWN_ZERO + due - now);
    }

    /// An armed slot's tick, or the tick that a stopped one would have if it went on from `now`.
    pub(crate) fn upcoming(&self, slot: usize, now: u64) -> Option<u64> {
        let value = self.timetable.value(slot);
        if value >= COUNTDOWN_ZERO / 2 {
            Some((value + now).saturating_sub(COUNTDOWN_ZERO))
        } else {
            self.timetable.armed(slot)
        }
    }

    /// Lists, in order, each slot that is armed for `tick` or earlier.
    pub(crate) fn take_due(&mut self, tick: u64, taken: &mut Vec<u32>) {
        self.timetable.take_due(tick, taken);
    }

    /// The tick on which a taken slot was due.
    #[inline]
    pub(crate) fn taken_tick(&self, slot: usize) -> u64 {
        self.timetable.value(slot)
    }
}

/// Finds the next tick of any phase. It remembers its last division, since most agents share a period.
pub(crate) struct PhaseClock {
    now: u64,
    period: u16,
    /// The phase of `now` in that period.
    phase_now: u16,
}

impl PhaseClock {
    pub(crate) fn starting_at(now: u64) -> Self {
        Self { now, period: 1, phase_now: 0 }
    }

    #[inline]
    pub(crate) fn now(&self) -> u64 {
        self.now
    }

    /// The first tick from now on that leaves `phase` when divided by `period`.
    #[inline]
    pub(crate) fn next_tick(&mut self, period: u16, phase: u16) -> u64 {
        if period != self.period {
            self.period = period;
            self.phase_now = (self.now % u64::from(period)) as u16;
        }
        let unwrapped = if phase >= self.phase_now { phase } else { phase + period };
        self.now + u64::from(unwrapped - self.phase_now)
    }
}
