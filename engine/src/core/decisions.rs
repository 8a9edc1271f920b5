//! Beginning and landing the decisions of a batch, which is most of Select and Collect.
//!
//! A batch's rows are usually in the order of their slots. The slots are then cut into chunks, each
//! with its own stretch of every array and of the rows, and the workers take some of the chunks.

use super::calendar::CalendarChunk;
use super::roster::RosterChunk;
use super::{Record, RecurrentState, Roster, Scheduler};
use crate::batch::{Batch, Results, RowFiller};
use crate::held::{HeldChunk, HeldTable};
use crate::pool::Pool;
use crate::schedule::PhaseClock;
use crate::stats::Digest;
use crate::table::{Chunks, TableChunk};
use std::ops::Range;
use std::sync::atomic::{AtomicBool, AtomicU64, Ordering::Relaxed};
use throng_policies::Draws;

/// Fewer rows take under 50 µs, which is about what waking a worker costs.
const MIN_ROWS_TO_SHARE: usize = 8192;
/// A second pass over this many agents still finds their records in L1.
const MAX_RUN_ROWS: usize = 256;

/// The chunks for a list whose slots ascend.
fn chunks_of<T>(list: &[T], slot_of: impl Fn(&T) -> u32, pool: &Pool) -> Chunks {
    let first = list.first().map_or(0, |item| slot_of(item) as usize);
    let end = list.last().map_or(0, |item| slot_of(item) as usize + 1);
    let is_shared = pool.workers() > 0 && list.len() >= MIN_ROWS_TO_SHARE;
    let count = if is_shared { 8 * (pool.workers() + 1) } else { 1 };
    Chunks::new(first..end, count)
}

/// What the new decisions of a tick have in common.
pub(super) struct Beginning<'a> {
    pub(super) scheduler: &'a Scheduler,
    pub(super) recurrent: &'a RecurrentState,
    /// The behaviour's random stream.
    pub(super) draws: Draws,
}

impl Beginning<'_> {
    /// Gives each picked agent the row at its place in the list, in which the slots must ascend.
    /// Returns the earliest tick on which one was due.
    pub(super) fn in_order(&self, roster: &mut Roster, mut rows: RowFiller, pool: &Pool) -> u64 {
        let mut picked = self.scheduler.picked();
        let chunks = chunks_of(picked, |&slot| slot, pool);
        let work = chunks.slots().zip(roster.chunks(chunks)).map(|(slots, roster)| {
            let count = picked.partition_point(|&slot| (slot as usize) < slots.end);
            let (own, others) = picked.split_at(count);
            picked = others;
            (own, roster, rows.split_front(count))
        });
        let earliest_due = AtomicU64::new(u64::MAX);
        pool.for_each(work, |(picked, mut roster, mut rows)| {
            let mut earliest = u64::MAX;
            for picked in picked.chunks(MAX_RUN_ROWS) {
                let mut rows = rows.split_front(picked.len());
                // Each stream is a long chain of products, and in a loop of their own they overlap.
                for (row, &slot) in picked.iter().enumerate() {
                    rows.set_draws(row, self.draws_of(roster.record(slot as usize)));
                }
                for (row, &slot) in picked.iter().enumerate() {
                    earliest = earliest.min(self.begin(&mut roster, slot as usize, &mut rows, row));
                }
            }
            earliest_due.fetch_min(earliest, Relaxed);
        });
        earliest_due.into_inner()
    }

    /// The same for any list, where `next_rows` has the first row of each policy.
    pub(super) fn by_policy(
        &self,
        roster: &mut Roster,
        mut rows: RowFiller,
        next_rows: &mut [u32],
    ) -> u64 {
        let mut roster = roster.whole();
        let mut earliest = u64::MAX;
        for slot in self.scheduler.picked().iter().map(|&slot| slot as usize) {
            let row = &mut next_rows[usize::from(roster.record(slot).policy())];
            rows.set_draws(*row as usize, self.draws_of(roster.record(slot)));
            earliest = earliest.min(self.begin(&mut roster, slot, &mut rows, *row as usize));
            *row += 1;
        }
        earliest
    }

    /// The stream for an agent's next decision, which has not begun.
    #[inline(always)]
    fn draws_of(&self, record: &Record) -> Draws {
        self.draws.fork(record.id()).fork(record.decisions().into())
    }

    /// Returns the tick on which the agent was due.
    #[inline(always)]
    fn begin(
        &self,
        roster: &mut RosterChunk,
        slot: usize,
        rows: &mut RowFiller,
        row: usize,
    ) -> u64 {
        rows.set(row, roster.row(slot));
        if self.recurrent.state_width() > 0 {
            rows.set_recurrent(row, self.recurrent.state(slot));
        }
        roster.begin_decision(slot);
        self.scheduler.due_tick(slot)
    }
}

/// What the decisions that land together have in common.
pub(super) struct Landing<'a> {
    pub(super) batch: &'a Batch,
    pub(super) results: &'a Results,
    pub(super) tick: u64,
    pub(super) next_select: u64,
    /// Of the behaviour and the tick.
    pub(super) digest: Digest,
}

/// What came of a [`Landing`].
pub(super) struct Landed {
    /// The sum of the actions' hashes.
    pub(super) checksum: u64,
    /// Whether it left out any row that is current and has no action.
    pub(super) has_failures: bool,
}

/// All that landing changes, for some slots.
struct Targets<'a> {
    roster: RosterChunk<'a>,
    calendar: CalendarChunk<'a>,
    states: TableChunk<'a, f32>,
    held: HeldChunk<'a>,
}

impl Landing<'_> {
    /// Applies each good result that is still current, and schedules its agent's next decision.
    pub(super) fn land(
        &self,
        (roster, scheduler, recurrent): (&mut Roster, &mut Scheduler, &mut RecurrentState),
        held: &mut HeldTable,
        pool: &Pool,
    ) -> Landed {
        let rows = self.batch.rows();
        let is_in_order = self.batch.is_in_slot_order();
        let chunks = match is_in_order {
            true => chunks_of(rows, |row| row.slot, pool),
            false => Chunks::new(roster.used_slots(), 1),
        };
        let targets = (roster.chunks(chunks).zip(scheduler.chunks(chunks)))
            .zip(recurrent.state_chunks(chunks).zip(held.chunks(chunks)))
            .map(|((roster, calendar), (states, held))| Targets { roster, calendar, states, held });
        let (checksum, has_failures) = (AtomicU64::new(0), AtomicBool::new(false));
        pool.for_each(chunks.slots().zip(targets), |(slots, targets)| {
            let first_row = |slot| rows.partition_point(|row| (row.slot as usize) < slot);
            let own = match is_in_order {
                true => first_row(slots.start)..first_row(slots.end),
                false => 0..rows.len(),
            };
            let landed = self.land_rows(own, targets);
            checksum.fetch_add(landed.checksum, Relaxed);
            has_failures.fetch_or(landed.has_failures, Relaxed);
        });
        Landed { checksum: checksum.into_inner(), has_failures: has_failures.into_inner() }
    }

    fn land_rows(&self, indices: Range<usize>, mut targets: Targets) -> Landed {
        let Self { batch, results, .. } = *self;
        let mut clock = PhaseClock::starting_at(self.next_select);
        let mut landed = Landed { checksum: 0, has_failures: false };
        let mut run = indices.start..indices.start;
        let mut next_slot = 0;
        for (index, row) in indices.clone().zip(&batch.rows()[indices]) {
            if !targets.roster.is_current(row) {
                continue;
            }
            if batch.has_error(index) || !results.is_good(index) {
                landed.has_failures = true;
                continue;
            }
            let slot = row.slot as usize;
            if slot != next_slot || index != run.end || run.len() == MAX_RUN_ROWS {
                self.hold_actions(run, &mut targets, &mut landed.checksum);
                run = index..index;
            }
            run.end += 1;
            next_slot = slot + 1;

            if targets.roster.land(slot) && targets.states.width() > 0 {
                targets.states.set(slot..slot + 1, results.recurrent(index));
            }
            targets.calendar.schedule(targets.roster.record(slot), slot, &mut clock);
        }
        self.hold_actions(run, &mut targets, &mut landed.checksum);
        landed
    }

    /// Copies the actions of some rows whose slots are consecutive, and adds their hashes.
    #[inline(always)]
    fn hold_actions(&self, run: Range<usize>, targets: &mut Targets, checksum: &mut u64) {
        let Self { batch, results, tick, digest, .. } = *self;
        let Some(first) = batch.rows()[run.clone()].first() else { return };
        let slots = first.slot as usize..first.slot as usize + run.len();
        let delay = u32::try_from(tick - batch.observed()).unwrap_or(u32::MAX);
        targets.held.set_run(slots.clone(), results.actions(run.clone()), tick, delay);
        for (index, slot) in run.zip(slots) {
            let (continuous, discrete) = results.values_and_choices(index);
            let hash = digest.word(targets.roster.record(slot).id());
            let hash = hash.floats(continuous).words(discrete.iter().copied());
            *checksum = checksum.wrapping_add(hash.finish());
        }
    }
}
