//! When each agent is next due: its phase, and how it keeps its turn when the game interferes.
//!
//! An agent that is paused, or whose period changes, is *withdrawn* and then gets back the due tick
//! that it had, so that no pattern of changes can keep sending it to the front of the line or to the
//! back. There are two ways back:
//!
//! - [`Calendar::keep_turn`] puts it on the phase of that tick at once. Its tick is no busier than
//!   it was going to be, and [`Calendar::rebalance`] evens out the later ones.
//! - [`Calendar::reinstate`] leaves it to the next Select, which gives it the nearest tick with room.
//!   This is for agents that may come back in a burst. No decision is put off twice in that way.
//!   While an agent is idle, its tick moves on with the clock.
//!
//! Phases are handed out in the order of due ticks and ids, so that a run does not depend on the
//! order of spawns or queries, nor on which slots the agents have.

use super::{Record, Roster};
use crate::schedule::{DueTicks, PhaseClock, Rejoining, Stagger, TimetableChunk, Timing};
use crate::stats::Digest;
use crate::table::Chunks;
use std::cmp::Reverse;
use std::ops::Range;

/// Below this many agents on each tick, runs of consecutive ids gain nothing over groups.
const MIN_RUN: u64 = 64;

/// An agent that needs a phase and has a due tick. They are placed in this order.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
struct Returning {
    period: u16,
    due: u64,
}

#[derive(Default)]
pub(super) struct Calendar {
    due: DueTicks,
    stagger: Stagger,
}

impl Calendar {
    pub(super) fn bytes(slots: usize) -> usize {
        DueTicks::bytes(slots)
    }

    pub(super) fn grow(&mut self, slots: usize) {
        self.due.grow(slots);
    }

    /// An agent's due tick, which is what a snapshot holds. `now` is the tick of the next Select.
    pub(super) fn due_tick(&self, record: &Record, slot: usize, now: u64) -> Option<u64> {
        if record.is_waiting() { Some(self.taken_tick(slot)) } else { self.due.upcoming(slot, now) }
    }

    /// Puts a restored agent back on the phase and the due tick that it had.
    pub(super) fn restore(&mut self, record: &Record, slot: usize, due: Option<u64>, now: u64) {
        if record.is_placed()
            && let Some(period) = record.period()
        {
            self.stagger.join_at(period, record.phase());
        }
        self.reinstate(record, slot, due, now);
    }

    /// Lists the agents that have become due, each of which is then the caller's to serve.
    pub(super) fn take_due(&mut self, tick: u64, taken: &mut Vec<u32>) {
        self.due.take_due(tick, taken);
    }

    /// The tick on which an agent that has been taken was due.
    #[inline]
    pub(super) fn taken_tick(&self, slot: usize) -> u64 {
        self.due.taken_tick(slot)
    }

    /// Schedules an agent's next decision, unless an earlier one is already due or under way.
    #[inline]
    pub(super) fn schedule(&mut self, record: &Record, slot: usize, clock: &mut PhaseClock) {
        CalendarChunk(self.due.whole()).schedule(record, slot, clock);
    }

    pub(super) fn chunks(
        &mut self,
        chunks: Chunks,
    ) -> impl ExactSizeIterator<Item = CalendarChunk<'_>> {
        self.due.chunks(chunks).map(CalendarChunk)
    }

    /// Forgets the due tick that an agent has kept from before it was idle or lost its period.
    pub(super) fn clear_due_tick(&mut self, slot: usize) {
        self.due.clear(slot);
    }

    /// Takes an agent off its phase, and returns the tick on which it would next have been due.
    pub(super) fn withdraw(&mut self, roster: &mut Roster, slot: usize, now: u64) -> Option<u64> {
        let record = &roster[slot];
        let mut due = self.due_tick(record, slot, now);
        if record.is_placed()
            && let Some(period) = record.period()
        {
            self.stagger.leave(period, record.phase());
            // An agent with a decision in flight has only its phase.
            due = due
                .or_else(|| Some(PhaseClock::starting_at(now).next_tick(period, record.phase())));
        }
        self.due.clear(slot);
        roster.unplace(slot);
        due
    }

    /// Gives a withdrawn agent its due tick back.
    pub(super) fn reinstate(&mut self, record: &Record, slot: usize, due: Option<u64>, now: u64) {
        match due {
            Some(due) if record.expects_decision() => self.due.arm(slot, due),
            Some(due) => self.due.stop(slot, due, now),
            None => {}
        }
    }

    /// Puts a withdrawn agent on the phase of its due tick, if its period reaches that far.
    pub(super) fn keep_turn(
        &mut self,
        roster: &mut Roster,
        slot: usize,
        due: Option<u64>,
        now: u64,
    ) {
        match (roster[slot].period(), due) {
            (Some(period), Some(due)) if (now..now + u64::from(period)).contains(&due) => {
                let phase = (due % u64::from(period)) as u16;
                self.stagger.join_at(period, phase);
                self.place(roster, slot, phase, Some(due), &mut PhaseClock::starting_at(now));
            }
            _ => self.reinstate(&roster[slot], slot, due, now),
        }
    }

    /// Gives a phase to each agent that needs one, so that it can decide from `tick` on.
    pub(super) fn place_pending(&mut self, roster: &mut Roster, timing: &Timing, tick: u64) {
        if roster.pending().is_empty() {
            return;
        }
        if timing.aligned.is_none() {
            self.place_put_off(roster, tick);
            self.place_returning(roster, timing.stagger_group, tick);
        }
        roster.sort_pending_by_id();
        let mut runs = phases_in_runs(roster, timing, tick);
        let mut clock = PhaseClock::starting_at(tick);
        for position in 0..roster.pending().len() {
            let slot = roster.pending()[position] as usize;
            let record = &roster[slot];
            if !record.needs_phase() {
                continue;
            }
            let mut due = self.due.upcoming(slot, tick);
            let mut phase = 0;
            if let Some(period) = record.period() {
                phase = self.join_phase(period, timing, &mut runs, tick);
                // An aligned agent keeps a due tick from its old period only if that comes soon.
                due = due.filter(|&due| due < tick + u64::from(period));
            }
            self.place(roster, slot, phase, due, &mut clock);
        }
        roster.prune_pending();
    }

    /// Finds the phase of an aligned agent, or of a staggered one that is new or is already waiting.
    fn join_phase(
        &mut self,
        period: u16,
        timing: &Timing,
        runs: &mut impl Iterator<Item = u16>,
        tick: u64,
    ) -> u16 {
        let given = match timing.aligned {
            Some(offset) => Some((offset % u32::from(period)) as u16),
            None if timing.short_period() == Some(period) => runs.next(),
            None => None,
        };
        let Some(phase) = given else {
            return self.stagger.join(period, timing.stagger_group, tick);
        };
        self.stagger.join_at(period, phase);
        phase
    }

    fn returning(&self, record: &Record, slot: usize, tick: u64) -> Option<Returning> {
        if !record.needs_phase() {
            return None;
        }
        Some(Returning { period: record.period()?, due: self.due.upcoming(slot, tick)? })
    }

    fn returning_at(&self, roster: &Roster, position: usize, tick: u64) -> Option<Returning> {
        let slot = *roster.pending().get(position)? as usize;
        self.returning(&roster[slot], slot, tick)
    }

    /// The positions in the pending list, from `start` on, of returning agents that pass `test`.
    fn run_from(
        &self,
        roster: &Roster,
        start: usize,
        tick: u64,
        test: impl Fn(Returning) -> bool,
    ) -> Range<usize> {
        let passes =
            |position: &usize| self.returning_at(roster, *position, tick).is_some_and(&test);
        start..start + (start..).take_while(passes).count()
    }

    /// Gives the agents that were put off before their due ticks, however full those are.
    fn place_put_off(&mut self, roster: &mut Roster, tick: u64) {
        for position in 0..roster.pending().len() {
            let slot = roster.pending()[position] as usize;
            if roster[slot].was_put_off()
                && let Some(returning) = self.returning(&roster[slot], slot, tick)
            {
                self.keep_turn(roster, slot, Some(returning.due), tick);
            }
        }
    }

    /// Staggers the agents that already have a due tick, each as near to that as there is room.
    fn place_returning(&mut self, roster: &mut Roster, group: u32, tick: u64) {
        let mut positions = 0..roster.pending().len();
        if positions.all(|position| self.returning_at(roster, position, tick).is_none()) {
            return;
        }
        roster.sort_pending_by_key(|slot, record| {
            let returning = self.returning(record, slot, tick);
            (returning.is_none(), returning, record.id())
        });
        let mut next = 0;
        while let Some(Returning { period, .. }) = self.returning_at(roster, next, tick) {
            let of_period = self.run_from(roster, next, tick, |other| other.period == period);
            let mut line = self.stagger.begin_rejoining(period, of_period.len(), group, tick);
            while let Some(first) = self.returning_at(roster, next, tick)
                && first.period == period
            {
                let tied = self.run_from(roster, next, tick, |other| other == first);
                next = tied.end;
                // Those that are already waiting keep their places in the backlog, on any phase.
                if first.due < tick {
                    line.leave_out(tied.len());
                } else {
                    self.place_tied(roster, tied, first, &mut line, tick);
                }
            }
        }
    }

    /// Places pending agents of one period and one due tick. They are taken in the order of their
    /// ids from one that varies, or the highest ids would be the ones put off every time.
    fn place_tied(
        &mut self,
        roster: &mut Roster,
        positions: Range<usize>,
        tied: Returning,
        line: &mut Rejoining,
        tick: u64,
    ) {
        let random = Digest::of_name("").word(tick).finish();
        let first = positions.start + (random % positions.len() as u64) as usize;
        let mut clock = PhaseClock::starting_at(tick);
        for position in (first..positions.end).chain(positions.start..first) {
            let slot = roster.pending()[position] as usize;
            let due = self.stagger.rejoin(line, tied.due);
            if due > tied.due {
                roster.put_off(slot);
            }
            let phase = (due % u64::from(tied.period)) as u16;
            self.place(roster, slot, phase, Some(due), &mut clock);
        }
    }

    /// Puts an agent on a phase that the stagger has counted. It is due on `due`, or by its phase.
    fn place(
        &mut self,
        roster: &mut Roster,
        slot: usize,
        phase: u16,
        due: Option<u64>,
        clock: &mut PhaseClock,
    ) {
        roster.place(slot, phase);
        let record = &roster[slot];
        if !record.expects_decision() {
            return;
        }
        match due {
            // Landing schedules an agent that is in flight.
            Some(due) if !record.is_in_flight() => self.due.arm(slot, due),
            _ => self.due.clear(slot),
        }
        if due.is_none() || record.is_requested() {
            self.schedule(record, slot, clock);
        }
    }

    /// Moves agents that are deciding on `tick` out of overfull phases, the highest ids first.
    pub(super) fn rebalance(
        &mut self,
        roster: &mut Roster,
        deciding: &mut [u32],
        group: u32,
        tick: u64,
    ) {
        for index in 0..self.stagger.period_count() {
            let Some(surplus) = self.stagger.surplus(index, group, tick) else { continue };
            let is_in_phase = |record: &Record| {
                record.period() == Some(surplus.period) && record.phase() == surplus.phase
            };
            let order = |slot: &u32| {
                let record = &roster[*slot as usize];
                (!is_in_phase(record), Reverse(record.id()))
            };
            let count = surplus.agents.min(deciding.len());
            if count < deciding.len() {
                deciding.select_nth_unstable_by_key(count, order);
            }
            deciding[..count].sort_unstable_by_key(order);
            for &slot in &deciding[..count] {
                if is_in_phase(&roster[slot as usize])
                    && let Some(phase) =
                        self.stagger.relieve(surplus.period, surplus.phase, group, tick + 1)
                {
                    roster.place(slot as usize, phase);
                }
            }
        }
    }
}

/// Some slots of a [`Calendar`].
pub(super) struct CalendarChunk<'a>(TimetableChunk<'a>);

impl CalendarChunk<'_> {
    /// See [`Calendar::schedule`].
    #[inline]
    pub(super) fn schedule(&mut self, record: &Record, slot: usize, clock: &mut PhaseClock) {
        if !record.can_be_scheduled() {
            return;
        }
        if record.is_requested() {
            self.0.arm_by(slot, clock.now());
        } else if let Some(period) = record.period() {
            self.0.arm_by(slot, clock.next_tick(period, record.phase()));
        }
    }
}

/// The phases for most of a large intake: an equal run of consecutive ids for each. A tick then
/// reads memory in order, here and in the game, where small groups would miss the cache.
fn phases_in_runs(
    roster: &Roster,
    timing: &Timing,
    tick: u64,
) -> impl Iterator<Item = u16> + use<> {
    let period = timing.short_period().unwrap_or(1);
    let records = roster.pending().iter().map(|&slot| &roster[slot as usize]);
    let intake = records.filter(|record| record.needs_phase() && record.period() == Some(period));
    let period = u64::from(period);
    let share = intake.count() as u64 / period;
    let whole_groups = share - share % u64::from(timing.stagger_group);
    let run = if share < MIN_RUN { 0 } else { whole_groups };
    (0..run * period).map(move |index| ((tick + index / run) % period) as u16)
}
