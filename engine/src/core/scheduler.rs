//! Who decides on this tick.
//!
//! The [`Calendar`] says who is due. Those whom a cap or a budget holds back wait in the backlog,
//! and the rest are *picked*. Wherever a method takes `now`, that is the tick of the next Select.

use super::calendar::{Calendar, CalendarChunk};
use super::{Capacity, IdleReason, Record, Roster};
use crate::schedule::{Backlog, CostEstimate, Pacer, PhaseClock, Sample, TickCost, Timing, Turn};
use crate::stats::Digest;
use crate::table::{Chunks, make_room};
use std::time::Duration;

#[cfg(test)]
mod tests;

#[derive(Default)]
pub(crate) struct Scheduler {
    timing: Timing,
    calendar: Calendar,
    backlog: Backlog,
    /// How many agents are in the backlog.
    waiting: usize,
    /// Slots that are due on this tick, and then those that decide.
    picked: Vec<u32>,
    /// The most that may decide on this tick.
    allowance: usize,
    cost: CostEstimate,
    /// For the behaviour's own budget.
    pacer: Pacer,
}

/// How many agents may be due on one tick.
fn max_due(capacity: &Capacity) -> usize {
    if capacity.has_backlog { capacity.slots } else { capacity.rows }
}

fn slots_in_backlog(capacity: &Capacity) -> usize {
    if capacity.has_backlog { capacity.slots } else { 0 }
}

/// Memory and snapshots.
impl Scheduler {
    pub(crate) fn new(timing: Timing) -> Self {
        Self { timing, ..Self::default() }
    }

    pub(crate) fn bytes(capacity: &Capacity) -> usize {
        Calendar::bytes(capacity.slots)
            + Backlog::bytes(slots_in_backlog(capacity))
            + size_of::<u32>() * max_due(capacity)
    }

    pub(crate) fn grow(&mut self, capacity: &Capacity) {
        self.calendar.grow(capacity.slots);
        self.backlog.grow(slots_in_backlog(capacity));
        make_room(&mut self.picked, max_due(capacity));
    }

    /// An agent's due tick. For an idle one, it is the tick that resuming now would give.
    pub(crate) fn save(&self, record: &Record, slot: usize, now: u64) -> Option<u64> {
        self.calendar.due_tick(record, slot, now)
    }

    /// Takes every agent off the schedule, so that saved ones can take their places.
    pub(crate) fn begin_restore(&mut self, roster: &mut Roster, timing: Timing, now: u64) {
        for slot in roster.used_slots() {
            self.remove(roster, slot, now);
            roster.drop_decision(slot);
        }
        self.timing = timing;
    }

    /// Follows [`Roster::restore`].
    pub(crate) fn restore(&mut self, record: &Record, slot: usize, due: Option<u64>, now: u64) {
        self.calendar.restore(record, slot, due, now);
    }

    /// Once its batches are restored, schedules an agent whose snapshot left it with nothing to come.
    pub(crate) fn finish_restore(&mut self, record: &Record, slot: usize, now: u64) {
        if record.is_requested() || self.calendar.due_tick(record, slot, now).is_none() {
            self.schedule(record, slot, &mut PhaseClock::starting_at(now));
        }
    }
}

/// Changes to the schedule.
impl Scheduler {
    pub(crate) fn timing(&self) -> &Timing {
        &self.timing
    }

    /// Staggered agents keep their places in line. Batches in flight keep their due ticks.
    pub(crate) fn set_timing(&mut self, roster: &mut Roster, timing: Timing, now: u64) {
        let old = std::mem::replace(&mut self.timing, timing);
        let keeps_phases = old.period == timing.period
            && old.aligned == timing.aligned
            && old.stagger_group == timing.stagger_group;
        if keeps_phases {
            return;
        }
        let is_restaggered = old.aligned.is_some() || is_much_longer(old.period, timing.period);
        for slot in roster.used_slots() {
            if !roster.is_live(slot) {
                continue;
            }
            let keeps_turn = !is_restaggered && self.is_staggered(&roster[slot]);
            let due = self.withdraw(roster, slot, now);
            if !roster[slot].has_own_period() {
                roster.set_period(slot, timing.short_period(), false);
            }
            if keeps_turn {
                self.calendar.keep_turn(roster, slot, due, now);
            } else {
                self.calendar.reinstate(&roster[slot], slot, self.realigned(due, now), now);
            }
        }
    }

    /// Changes one agent's period, from the decision after the one that is already scheduled.
    pub(crate) fn set_period(
        &mut self,
        roster: &mut Roster,
        slot: usize,
        period: Option<u16>,
        is_own: bool,
        now: u64,
    ) {
        if roster[slot].period() == period {
            roster.set_period(slot, period, is_own);
            return;
        }
        let keeps_turn = self.is_staggered(&roster[slot]);
        let mut due = self.withdraw(roster, slot, now);
        if period.is_none() {
            due = self.realigned(due, now);
        }
        roster.set_period(slot, period, is_own);
        if keeps_turn {
            self.calendar.keep_turn(roster, slot, due, now);
        } else {
            self.calendar.reinstate(&roster[slot], slot, due, now);
        }
    }

    /// Whether an agent has a phase that staggering chose.
    fn is_staggered(&self, record: &Record) -> bool {
        self.timing.aligned.is_none() && record.is_placed() && record.period().is_some()
    }

    /// Makes an agent idle. The ticks that it has left until it is due stop running down.
    pub(crate) fn pause(&mut self, roster: &mut Roster, slot: usize, reason: IdleReason, now: u64) {
        let mut due = self.withdraw(roster, slot, now);
        if roster[slot].is_in_flight() {
            due = due.map(|due| retry_tick(&roster[slot], due, now));
        }
        roster.pause(slot, reason);
        let due = self.realigned(due, now);
        self.calendar.reinstate(&roster[slot], slot, due, now);
    }

    pub(crate) fn resume(
        &mut self,
        roster: &mut Roster,
        slot: usize,
        reason: IdleReason,
        now: u64,
    ) {
        let due = self.withdraw(roster, slot, now);
        roster.resume(slot, reason);
        self.calendar.reinstate(&roster[slot], slot, due, now);
    }

    /// Takes an agent off the schedule for good.
    pub(crate) fn remove(&mut self, roster: &mut Roster, slot: usize, now: u64) {
        self.withdraw(roster, slot, now);
    }

    fn withdraw(&mut self, roster: &mut Roster, slot: usize, now: u64) -> Option<u64> {
        let due = self.calendar.withdraw(roster, slot, now);
        if roster[slot].is_waiting() {
            roster.stop_waiting(slot);
            self.waiting -= 1;
        }
        due
    }

    /// Aligned agents go back to their common ticks, unless they were already waiting.
    fn realigned(&self, due: Option<u64>, now: u64) -> Option<u64> {
        match due {
            Some(due) if self.timing.aligned.is_some() && due >= now => None,
            _ => due,
        }
    }

    pub(crate) fn request(&mut self, roster: &mut Roster, slot: usize, now: u64) {
        self.clear_stopped_period(&roster[slot], slot);
        roster.request(slot);
        self.schedule(&roster[slot], slot, &mut PhaseClock::starting_at(now));
    }

    /// Ends a decision that gave no action, and schedules the next.
    #[cold]
    pub(crate) fn fail(&mut self, roster: &mut Roster, slot: usize, clock: &mut PhaseClock) {
        self.clear_stopped_period(&roster[slot], slot);
        roster.fail(slot);
        self.schedule(&roster[slot], slot, clock);
    }

    /// An agent that has lost its period keeps its turn only until it decides on request.
    fn clear_stopped_period(&mut self, record: &Record, slot: usize) {
        if !record.is_idle() && !record.expects_decision() {
            self.calendar.clear_due_tick(slot);
        }
    }

    /// Schedules an agent's next decision, once its last one has landed or was dropped.
    #[inline]
    pub(crate) fn schedule(&mut self, record: &Record, slot: usize, clock: &mut PhaseClock) {
        self.calendar.schedule(record, slot, clock);
    }

    /// Lets several threads do that, each for its own slots.
    pub(super) fn chunks(
        &mut self,
        chunks: Chunks,
    ) -> impl ExactSizeIterator<Item = CalendarChunk<'_>> {
        self.calendar.chunks(chunks)
    }

    /// Follows [`Roster::begin_episode`]. An idle agent will resume as a newcomer does, unless its
    /// decision has been put off before.
    #[inline]
    pub(crate) fn begin_episode(
        &mut self,
        roster: &mut Roster,
        slot: usize,
        clock: &mut PhaseClock,
    ) {
        let record = &roster[slot];
        if !record.is_idle() {
            self.schedule(record, slot, clock);
        } else if !record.was_put_off()
            && self.calendar.due_tick(record, slot, clock.now()).is_some()
        {
            self.calendar.clear_due_tick(slot);
            roster.put_off(slot);
        }
    }

    pub(crate) fn set_priority(&mut self, roster: &mut Roster, slot: usize, priority: u8) {
        if roster[slot].priority() == priority {
            return;
        }
        roster.set_priority(slot, priority);
        if roster[slot].is_waiting() {
            self.push_turn(roster, slot);
        }
    }
}

/// Whether a behaviour's period grows by over a quarter. A game does that to lighten its ticks, so
/// the decisions that were already scheduled are then spread out too.
fn is_much_longer(old: Option<u32>, new: Option<u32>) -> bool {
    old.zip(new).is_some_and(|(old, new)| 4 * new > 5 * old)
}

/// When to make a decision again that a pause has dropped: on some tick up to the next due one.
/// A fixed choice would let pauses that recur in step with the period hit the same agents each time.
fn retry_tick(record: &Record, next_due: u64, now: u64) -> u64 {
    let choices = next_due.saturating_sub(now) + 1;
    let random = Digest::of_name("").word(record.id()).word(record.decisions()).finish();
    now + random % choices
}

fn turn_of(roster: &Roster, calendar: &Calendar, slot: usize) -> Turn {
    let record = &roster[slot];
    let rank = calendar.taken_tick(slot) as i64 - i64::from(record.priority());
    Turn { rank, id: record.id(), slot: slot as u32 }
}

fn is_current(roster: &Roster, calendar: &Calendar, turn: Turn) -> bool {
    let slot = turn.slot as usize;
    roster[slot].is_waiting() && turn_of(roster, calendar, slot) == turn
}

/// Select, in the order of its steps.
impl Scheduler {
    /// Picks every agent that has become due.
    pub(crate) fn pick_due(&mut self, roster: &mut Roster, tick: u64) {
        self.calendar.place_pending(roster, &self.timing, tick);
        self.picked.clear();
        self.calendar.take_due(tick, &mut self.picked);
        if self.waiting == 0 {
            self.backlog.clear();
        }
    }

    /// Puts the picked agents that cannot decide yet off to their next turn.
    pub(crate) fn postpone_unless(
        &mut self,
        roster: &Roster,
        tick: u64,
        can_decide: impl Fn(&Record) -> bool,
    ) {
        let mut clock = PhaseClock::starting_at(tick + 1);
        self.picked.retain(|&slot| {
            let record = &roster[slot as usize];
            let stays = can_decide(record);
            if !stays {
                self.calendar.schedule(record, slot as usize, &mut clock);
            }
            stays
        });
    }

    pub(crate) fn picked(&self) -> &[u32] {
        &self.picked
    }

    pub(crate) fn waiting(&self) -> usize {
        self.waiting
    }

    /// How many agents are due, whether they are picked or waiting.
    pub(crate) fn due_count(&self) -> usize {
        self.picked.len() + self.waiting
    }

    /// What a tick with decisions is expected to take from `budget`, if the policy takes
    /// `rows_at_once` rows in a call.
    pub(crate) fn tick_cost(&mut self, budget: Duration, rows_at_once: usize) -> TickCost {
        self.cost.refit();
        self.cost.tick_cost(budget, self.timing.latency, rows_at_once)
    }

    pub(crate) fn pacer(&mut self) -> &mut Pacer {
        &mut self.pacer
    }

    /// How many of those due the behaviour's own cap lets decide.
    pub(crate) fn wanted_rows(&self) -> usize {
        self.due_count().min(self.timing.max_decisions.unwrap_or(usize::MAX))
    }

    pub(crate) fn set_allowance(&mut self, decisions: usize) {
        self.allowance = decisions;
    }

    pub(crate) fn allowance(&self) -> usize {
        self.allowance
    }

    /// Leaves picked only as many as the allowance, longest-due first.
    pub(crate) fn apply_allowance(&mut self, roster: &mut Roster) {
        if self.waiting == 0 && self.picked.len() <= self.allowance {
            return;
        }
        self.queue_picked(roster);
        while self.next_turn(roster).is_some() {
            self.serve_next(roster);
        }
    }

    /// Moves the picked agents into the backlog.
    pub(crate) fn queue_picked(&mut self, roster: &mut Roster) {
        self.picked.sort_unstable_by_key(|&slot| turn_of(roster, &self.calendar, slot as usize));
        for position in 0..self.picked.len() {
            let slot = self.picked[position] as usize;
            roster.wait(slot);
            self.push_turn(roster, slot);
        }
        self.waiting += self.picked.len();
        self.picked.clear();
    }

    #[inline]
    fn push_turn(&mut self, roster: &Roster, slot: usize) {
        let turn = turn_of(roster, &self.calendar, slot);
        self.backlog.push(turn, |turn| is_current(roster, &self.calendar, turn));
    }

    /// The head of the backlog, if the allowance has room for it.
    #[inline]
    pub(crate) fn next_turn(&mut self, roster: &Roster) -> Option<Turn> {
        if self.waiting == 0 || self.picked.len() >= self.allowance {
            return None;
        }
        self.backlog.peek(|turn| is_current(roster, &self.calendar, turn))
    }

    /// Picks the agent that [`Self::next_turn`] has just given.
    #[inline]
    pub(crate) fn serve_next(&mut self, roster: &mut Roster) {
        if let Some(turn) = self.backlog.pop() {
            roster.stop_waiting(turn.slot as usize);
            self.waiting -= 1;
            self.picked.push(turn.slot);
        }
    }

    /// The tick on which a picked agent was due.
    #[inline]
    pub(crate) fn due_tick(&self, slot: usize) -> u64 {
        self.calendar.taken_tick(slot)
    }

    /// Evens out the phases, once the picked agents' decisions have begun.
    pub(crate) fn rebalance(&mut self, roster: &mut Roster, tick: u64) {
        if self.timing.aligned.is_none() {
            self.calendar.rebalance(roster, &mut self.picked, self.timing.stagger_group, tick);
        }
    }

    pub(crate) fn note_landed_batch(&mut self, sample: Sample) {
        self.cost.batch_landed(sample);
    }

    /// Notes what this tick's decisions took outside their batch.
    pub(crate) fn note_overhead(&mut self, sample: Sample) {
        self.cost.tick_ended(sample);
    }
}
