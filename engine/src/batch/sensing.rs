//! The first steps of a batch with deferred fields: preparing the views, and computing each tile.
//!
//! While it runs, the batch's tensor is cut into its tiles, so that each thread can write its own.

use super::tensor::Tensor;
use crate::observe::{RowError, RowState};
use crate::pool::{Pool, lock};
use crate::sensing::{DeferredFields, Timer, View, prepare};
use crate::stats::TimeSpent;
use crate::table::make_room;
use std::ops::Range;
use std::panic::{AssertUnwindSafe, catch_unwind};
use std::sync::atomic::{AtomicBool, AtomicUsize, Ordering};
use std::sync::{Mutex, PoisonError, RwLock, RwLockReadGuard};
use std::time::Duration;

/// Work is sliced by multiply-adds, of which a core does about this many in a nanosecond.
pub(super) const COST_OF_A_NANOSECOND: u64 = 30;

/// What sensing has cost lately, in multiply-adds. It decides how work is sliced, and no result.
#[derive(Clone, Copy)]
pub(crate) struct SensingCosts {
    pub(super) row: u64,
    pub(super) view_step: u64,
    /// Observe's time for each row, on an earlier tick.
    pub(super) captured_row: u64,
}

impl Default for SensingCosts {
    fn default() -> Self {
        Self {
            row: 1000 * COST_OF_A_NANOSECOND,
            view_step: 20_000 * COST_OF_A_NANOSECOND,
            captured_row: 0,
        }
    }
}

impl SensingCosts {
    pub(crate) fn note_observe(&mut self, time: Duration, rows: usize) {
        self.captured_row = time.as_nanos() as u64 * COST_OF_A_NANOSECOND / rows.max(1) as u64;
    }
}

/// Moves a cost towards a measurement, by a limited step, since any one may have been interrupted.
fn learn(cost: &mut u64, time: TimeSpent, count: usize) {
    if count > 0 {
        let measured = time.total().as_nanos() as u64 * COST_OF_A_NANOSECOND / count as u64;
        *cost = cost.midpoint(measured.min(2 * *cost)).max(COST_OF_A_NANOSECOND);
    }
}

struct Tile {
    rows: Range<usize>,
    /// How many rows are computed. Only its holder writes the values, so nobody waits for a policy.
    rows_done: Mutex<usize>,
    values: RwLock<Tensor>,
}

#[derive(Default)]
pub(super) struct Sensing {
    pub(super) fields: DeferredFields,
    /// Empty unless it is running.
    tiles: Vec<Tile>,
    pool: Option<Pool>,
    /// Set if a view has panicked, and will never be ready.
    has_failed: AtomicBool,
    view_timer: Timer,
    view_steps: AtomicUsize,
}

/// Starting and ending.
impl Sensing {
    pub(super) const TILE_BYTES: usize = size_of::<Tile>();

    #[inline]
    pub(super) fn is_running(&self) -> bool {
        !self.tiles.is_empty()
    }

    /// Takes each of `tiles` from the front of the tensor. There are never more than `max_tiles`.
    pub(super) fn start(
        &mut self,
        tensor: &mut Tensor,
        tiles: impl Iterator<Item = Range<usize>>,
        (row_width, max_tiles): (usize, usize),
        states: &[RowState],
        pool: &Pool,
    ) {
        make_room(&mut self.tiles, max_tiles);
        self.tiles.extend(tiles.map(|rows| Tile {
            values: RwLock::new(tensor.split_front(rows.len() * row_width)),
            rows_done: Mutex::new(0),
            rows,
        }));
        for (row, _) in states.iter().enumerate().filter(|(_, state)| state.error.is_some()) {
            self.fields.fail(row, RowError::Reported);
        }
        self.pool = Some(pool.clone());
    }

    /// Makes the tensor whole again, and gives each row the error that it met.
    pub(super) fn end(&mut self, tensor: &mut Tensor, states: &mut [RowState]) {
        while let Some(tile) = self.tiles.pop() {
            tensor.join_front(tile.values.into_inner().unwrap_or_else(PoisonError::into_inner));
        }
        self.fields.finish(states);
        self.pool = None;
        *self.has_failed.get_mut() = false;
    }

    /// Updates `costs` from a finished batch of this many rows, and returns its time in views.
    pub(super) fn take_view_time(&mut self, costs: &mut SensingCosts, rows: usize) -> TimeSpent {
        let view_time = self.view_timer.take();
        learn(&mut costs.view_step, view_time, std::mem::take(self.view_steps.get_mut()));
        learn(&mut costs.row, self.fields.time(), rows);
        view_time
    }

    /// The calling thread's time so far: in views, and in fields.
    pub(super) fn time_on_caller(&self) -> (Duration, Duration) {
        (self.view_timer.spent().on_caller, self.fields.time().on_caller)
    }
}

/// The views.
impl Sensing {
    pub(super) fn view_steps_left(&self) -> usize {
        if self.has_failed.load(Ordering::Acquire) {
            return 0;
        }
        self.fields.views().map(View::steps_left).sum()
    }

    pub(super) fn run_view_step(&self) {
        if let Some(view) = self.fields.views().find(|view| view.steps_left() > 0) {
            self.view_steps.fetch_add(1, Ordering::Relaxed);
            self.run_guarded(|pool| view.run_step(pool));
        }
    }

    pub(super) fn prepare_views(&self) {
        if self.view_steps_left() > 0 {
            self.view_steps.fetch_add(self.view_steps_left(), Ordering::Relaxed);
            self.run_guarded(|pool| self.fields.views().for_each(|view| prepare(view, pool)));
        }
    }

    fn run_guarded(&self, work: impl FnOnce(&Pool)) {
        let (Some(pool), Some(last)) = (&self.pool, self.tiles.last()) else { return };
        if let Err(panic) = self.view_timer.time(|| catch_unwind(AssertUnwindSafe(|| work(pool)))) {
            self.fields.fail_all(last.rows.end, &*panic);
            self.has_failed.store(true, Ordering::Release);
        }
    }
}

/// The tiles.
impl Sensing {
    /// Makes sure that a tile's first `rows` rows are computed. The views must be ready.
    pub(super) fn compute(&self, tile: usize, rows: usize) {
        let tile = &self.tiles[tile];
        let mut rows_done = lock(&tile.rows_done);
        if *rows_done < rows {
            let mut values = tile.values.write().unwrap_or_else(PoisonError::into_inner);
            let width = values.len() / tile.rows.len();
            let range = tile.rows.start + *rows_done..tile.rows.start + rows;
            self.fields.compute(range, &mut values[*rows_done * width..rows * width]);
            *rows_done = rows;
        }
    }

    pub(super) fn values(&self, tile: usize) -> RwLockReadGuard<'_, Tensor> {
        self.tiles[tile].values.read().unwrap_or_else(PoisonError::into_inner)
    }

    /// The first run of these rows that have kept their decisions. It is empty if none has.
    pub(super) fn good_rows(&self, rows: Range<usize>) -> Range<usize> {
        if !self.fields.has_errors() {
            return rows;
        }
        let is_bad = |row: &usize| self.fields.error(*row).is_some();
        let start = rows.clone().find(|row| !is_bad(row)).unwrap_or(rows.end);
        start..(start..rows.end).find(is_bad).unwrap_or(rows.end)
    }

    /// Reads a row, unless it has lost its decision. Its tile is computed now if it has to be.
    pub(super) fn read_row<T>(&self, row: usize, read: impl FnOnce(&[f32]) -> T) -> Option<T> {
        let tile = self.tiles.partition_point(|tile| tile.rows.end <= row);
        let rows = self.tiles[tile].rows.clone();
        self.prepare_views();
        self.compute(tile, rows.len());
        if self.fields.error(row).is_some() {
            return None;
        }
        let values = self.values(tile);
        let width = values.len() / rows.len();
        Some(read(&values[(row - rows.start) * width..][..width]))
    }
}
