//! The part of a batch that threads share: its tensors, cut into tiles, and their results.

use super::mounted::{Mounted, Seat};
use crate::held::ActionTable;
use crate::inspect::ExplainedRows;
use crate::memory::Table;
use crate::observe::all_finite;
use crate::pool::{Job, lock};
use crate::trace::span;
use std::any::Any;
use std::ops::Range;
use std::panic::{AssertUnwindSafe, catch_unwind};
use std::sync::{Arc, Mutex, PoisonError};
use throng_policies::{ActionSpec, AlignedFloats, Draws, Spec, Tile, TileInputs, TileOutputs};

/// How a row's decision turned out.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Verdict {
    Good,
    NonFinite,
    InvalidChoice,
    Panicked,
}

pub(crate) struct Results {
    pub(crate) actions: ActionTable,
    pub(crate) memory: Table<f32>,
    pub(crate) verdicts: Vec<Verdict>,
    /// What the first panic said.
    pub(crate) panic: Option<Arc<str>>,
}

impl Results {
    pub(crate) fn is_good(&self, row: usize) -> bool {
        self.verdicts[row] == Verdict::Good
    }
}

/// Consecutive rows that share a policy. Holding it here keeps a swap from reaching this batch.
struct Segment {
    policy: Arc<Mounted>,
    rows: Range<usize>,
    tiles: Range<usize>,
}

pub(crate) struct Work {
    /// `[capacity, width]`. Systems write into it and the policy reads from it.
    pub(crate) observations: AlignedFloats,
    pub(crate) masks: Table<bool>,
    pub(crate) memory: Table<f32>,
    pub(crate) draws: Vec<Draws>,
    pub(crate) greedy: bool,
    pub(crate) explained: ExplainedRows,
    segments: Vec<Segment>,
    cost: u64,
    /// A thread computes a tile into its own seat, and holds this only to copy the outcome in.
    results: Mutex<Results>,
}

impl Work {
    pub(super) fn new(spec: &Spec, capacity: usize, memory_size: usize, policies: usize) -> Self {
        let (actions, memory) =
            (ActionTable::new(capacity, spec), Table::new(capacity, memory_size));
        Self {
            observations: AlignedFloats::zeros(capacity * spec.observations().width()),
            masks: Table::new(capacity, spec.actions().choices()),
            memory: Table::new(capacity, memory_size),
            draws: vec![Draws::default(); capacity],
            greedy: false,
            explained: ExplainedRows::default(),
            segments: Vec::with_capacity(policies),
            cost: 0,
            results: Mutex::new(Results {
                actions,
                memory,
                verdicts: vec![Verdict::Good; capacity],
                panic: None,
            }),
        }
    }

    /// Whether it has room for this much.
    pub(crate) fn holds(&self, rows: usize, memory_size: usize, policies: usize) -> bool {
        self.draws.len() >= rows
            && self.memory.width() == memory_size
            && self.segments.capacity() >= policies
    }

    /// Gives the next `count` rows to a policy. Unless it `runs`, they are left to [`Self::answer`].
    pub(crate) fn assign(&mut self, policy: &Arc<Mounted>, count: usize, runs: bool) {
        let (row, tile) =
            self.segments.last().map_or((0, 0), |last| (last.rows.end, last.tiles.end));
        let run = if runs { count } else { 0 };
        let (rows, tiles) = (row..row + count, tile..tile + run.div_ceil(policy.tile_rows));
        self.cost += run as u64 * policy.row_cost();
        self.segments.push(Segment { policy: policy.clone(), rows, tiles });
    }

    /// Sets a row's result from outside, and judges it as a policy's.
    #[inline]
    pub(crate) fn answer(
        &mut self,
        row: usize,
        actions: &ActionSpec,
        continuous: &[f32],
        discrete: &[u32],
    ) {
        let verdict = judge(all_finite(continuous), actions, self.masks.row(row), discrete);
        let results = self.results();
        results.actions.continuous.set(row, continuous);
        results.actions.discrete.set(row, discrete);
        // Clearing even an empty row is a call, and most behaviours have neither.
        if results.actions.extras.width() + results.memory.width() > 0 {
            results.actions.extras.clear(row);
            results.memory.clear(row);
        }
        results.verdicts[row] = verdict;
    }

    /// Leaves nothing to run, once every tile has been.
    pub(super) fn mark_solved(&mut self) {
        self.segments.iter_mut().for_each(|segment| segment.tiles = 0..0);
        self.cost = 0;
    }

    /// Overwrites bad rows with a good one of the same policy, since even zeros may be a row that
    /// a script cannot take.
    #[cold]
    pub(crate) fn stand_in_for(&mut self, is_bad: impl Fn(usize) -> bool) {
        for Segment { policy, rows, .. } in &self.segments {
            let Some(good) = rows.clone().find(|&row| !is_bad(row)) else { continue };
            let width = policy.spec.observations().width();
            for row in rows.clone().filter(|&row| is_bad(row)) {
                self.observations.copy_within(good * width..(good + 1) * width, row * width);
                self.masks.copy_row(good, row);
                self.memory.copy_row(good, row);
            }
        }
    }

    pub(super) fn clear(&mut self) {
        self.segments.clear();
        self.explained.clear();
        self.cost = 0;
        self.results().panic = None;
    }

    pub(crate) fn results(&mut self) -> &mut Results {
        self.results.get_mut().unwrap_or_else(PoisonError::into_inner)
    }

    /// The multiply-adds of all rows.
    pub(crate) fn cost(&self) -> u64 {
        self.cost
    }

    pub(super) fn tile_count(&self) -> usize {
        self.segments.last().map_or(0, |last| last.tiles.end)
    }

    /// A tile's policy and rows.
    pub(super) fn tile(&self, tile: usize) -> (&Mounted, Range<usize>) {
        let Segment { policy, rows, tiles } =
            &self.segments[self.segments.partition_point(|segment| segment.tiles.end <= tile)];
        let start = rows.start + (tile - tiles.start) * policy.tile_rows;
        (policy, start..rows.end.min(start + policy.tile_rows))
    }

    /// Runs some steps of a tile. It returns the seat if the tile is paused, and `None` if it is over.
    pub(super) fn run_steps(
        &self,
        tile: usize,
        seat: Option<Seat>,
        steps: Range<usize>,
    ) -> Option<Seat> {
        let (policy, rows) = self.tile(tile);
        span!("throng::tile", policy = policy.policy.name(), rows = rows.len());
        // A panic drops the seat, since its runner may be in any state.
        let attempt = catch_unwind(AssertUnwindSafe(|| {
            let mut seat =
                seat.map_or_else(|| policy.take_seat(), Ok).map_err(|cause| cause.to_string())?;
            self.run_in_seat(policy, rows.clone(), &mut seat, steps.clone());
            Ok(seat)
        }));
        match attempt.unwrap_or_else(|payload| Err(panic_text(&*payload))) {
            Ok(seat) if steps.end < policy.step_count() => return Some(seat),
            Ok(seat) => policy.give_back(seat),
            Err(text) => {
                let mut results = lock(&self.results);
                results.verdicts[rows].fill(Verdict::Panicked);
                results.panic.get_or_insert_with(|| text.into());
            }
        }
        None
    }

    fn run_in_seat(
        &self,
        policy: &Mounted,
        rows: Range<usize>,
        seat: &mut Seat,
        steps: Range<usize>,
    ) {
        let width = policy.spec.observations().width();
        let observations = &self.observations[rows.start * width..rows.end * width];
        let mut inputs =
            TileInputs::new(observations, self.masks.rows(rows.clone()), &self.draws[rows.clone()]);
        inputs.greedy = self.greedy;
        if steps.start == 0 && policy.memory_size > 0 {
            for (row, memory) in rows
                .clone()
                .zip(seat.buffers.tile(inputs).outputs.memory.chunks_exact_mut(policy.memory_size))
            {
                memory.copy_from_slice(&self.memory.row(row)[..policy.memory_size]);
            }
        }
        seat.runner.get().run(&mut seat.buffers.tile(inputs), steps.clone());
        if steps.end == policy.step_count() {
            // A fresh view, because the runner could have changed the one that it was given.
            let tile = seat.buffers.tile(inputs);
            self.explained.answer(&**seat.runner.get(), &tile, rows.clone());
            self.publish(policy, rows, &tile);
        }
    }

    fn publish(&self, policy: &Mounted, rows: Range<usize>, tile: &Tile) {
        let TileOutputs { continuous, discrete, memory, extras, .. } = &tile.outputs;
        let (actions, count) = (policy.spec.actions(), rows.len());
        let floats = [&**continuous, memory, extras];
        let tile_is_finite = floats.iter().all(|values| all_finite(values));
        let is_finite = |row: usize| {
            floats.iter().all(|values| {
                all_finite(&values[row * (values.len() / count)..][..values.len() / count])
            })
        };
        let results = &mut *lock(&self.results);
        results.actions.continuous.rows_mut(rows.clone()).copy_from_slice(continuous);
        results.actions.discrete.rows_mut(rows.clone()).copy_from_slice(discrete);
        results.actions.extras.rows_mut(rows.clone()).copy_from_slice(extras);
        for (index, row) in rows.enumerate() {
            if results.memory.width() > 0 {
                let (used, unused) = results.memory.row_mut(row).split_at_mut(policy.memory_size);
                used.copy_from_slice(&memory[index * policy.memory_size..][..policy.memory_size]);
                unused.fill(0.0);
            }
            results.verdicts[row] = judge(
                tile_is_finite || is_finite(index),
                actions,
                &tile.inputs.masks[index * actions.choices()..],
                &discrete[index * actions.branches().len()..],
            );
        }
    }
}

/// `mask` and `choices` start at the row's own.
#[inline]
fn judge(is_finite: bool, actions: &ActionSpec, mask: &[bool], choices: &[u32]) -> Verdict {
    let mut branches = actions.branch_columns().zip(choices);
    if !is_finite {
        Verdict::NonFinite
    } else if branches.all(|(branch, &choice)| mask[branch].get(choice as usize) == Some(&true)) {
        Verdict::Good
    } else {
        Verdict::InvalidChoice
    }
}

impl Job for Work {
    fn run_unit(&self, tile: usize) {
        self.run_steps(tile, None, 0..self.tile(tile).0.step_count());
    }
}

fn panic_text(payload: &(dyn Any + Send)) -> String {
    let text = payload
        .downcast_ref::<String>()
        .map(String::as_str)
        .or(payload.downcast_ref::<&str>().copied());
    text.unwrap_or("no message").to_owned()
}
