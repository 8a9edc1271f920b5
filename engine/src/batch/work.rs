//! The part of a batch that threads share: its tensors, cut into tiles, and their results.

use super::loaded_policy::{LoadedPolicy, TileRunner};
use super::{BatchSize, ExplainedRows, Results};
use crate::held::ActionRow;
use crate::pool::{Job, lock};
use crate::table::Table;
use crate::trace::span;
use std::any::Any;
use std::ops::Range;
use std::panic::{AssertUnwindSafe, catch_unwind};
use std::sync::{Arc, Mutex, MutexGuard, PoisonError};
use throng_policies::{ActionSpec, AlignedFloats, Draws, Spec, TileInputs};

/// Consecutive rows that share a policy. Holding it here keeps a swap from reaching this batch.
struct Segment {
    policy: Arc<LoadedPolicy>,
    rows: Range<usize>,
    tiles: Range<usize>,
}

/// What came of running some steps.
pub(super) enum StepOutcome {
    /// There are more steps, which need the same runner.
    Paused(TileRunner),
    Finished,
    /// The whole tile has lost its decisions.
    Panicked,
}

/// What the policies read, for every row that the batch has room for.
pub(super) struct Inputs {
    /// `[rows, width]`. Systems write into it and the policy reads from it.
    pub(super) observations: AlignedFloats,
    pub(super) masks: Table<bool>,
    pub(super) recurrent: Table<f32>,
    pub(super) draws: Vec<Draws>,
    pub(super) greedy: bool,
}

pub(super) struct Work {
    pub(super) inputs: Inputs,
    pub(super) explained: ExplainedRows,
    segments: Vec<Segment>,
    cost: u64,
    /// A thread computes a tile in its own runner, and holds this only to copy the outcome in.
    results: Mutex<Results>,
}

impl Work {
    pub(super) fn new(spec: &Spec, size: BatchSize) -> Self {
        let inputs = Inputs {
            observations: AlignedFloats::zeros(size.rows * spec.observations().width()),
            masks: Table::new(size.rows, spec.actions().choices()),
            recurrent: Table::new(size.rows, size.recurrent_size),
            draws: vec![Draws::default(); size.rows],
            greedy: false,
        };
        Self {
            inputs,
            explained: ExplainedRows::default(),
            segments: Vec::with_capacity(size.policies),
            cost: 0,
            results: Mutex::new(Results::new(spec, size.rows, size.recurrent_size)),
        }
    }

    pub(super) fn row_bytes(spec: &Spec, recurrent_size: usize) -> usize {
        let floats = spec.observations().width() + recurrent_size;
        let inputs = size_of::<f32>() * floats + spec.actions().choices() + size_of::<Draws>();
        inputs + Results::row_bytes(spec, recurrent_size)
    }

    /// Gives the next `count` rows to a policy. Unless it `runs`, they are left to [`Self::answer`].
    pub(super) fn assign(&mut self, policy: &Arc<LoadedPolicy>, count: usize, runs: bool) {
        let first_row = self.segments.last().map_or(0, |last| last.rows.end);
        let first_tile = self.tile_count();
        let rows_to_run = if runs { count } else { 0 };
        let tile_count = rows_to_run.div_ceil(policy.tile_rows());
        self.cost += rows_to_run as u64 * policy.row_cost();
        self.segments.push(Segment {
            policy: policy.clone(),
            rows: first_row..first_row + count,
            tiles: first_tile..first_tile + tile_count,
        });
    }

    /// Sets a row's result from outside.
    #[inline]
    pub(super) fn answer(&mut self, row: usize, action: ActionRow, actions: &ActionSpec) {
        let results = self.results.get_mut().unwrap_or_else(PoisonError::into_inner);
        results.set_answer(row, action, actions, self.inputs.masks.row(row));
    }

    /// Leaves nothing to run, once every tile has been.
    pub(super) fn mark_finished(&mut self) {
        self.segments.iter_mut().for_each(|segment| segment.tiles = 0..0);
        self.cost = 0;
    }

    /// Overwrites bad rows with a good one of the same policy, since even zeros may be a row that
    /// a script cannot take.
    #[cold]
    pub(super) fn replace_bad_rows(&mut self, is_bad: impl Fn(usize) -> bool) {
        let Inputs { observations, masks, recurrent, .. } = &mut self.inputs;
        for Segment { policy, rows, .. } in &self.segments {
            let Some(good) = rows.clone().find(|&row| !is_bad(row)) else { continue };
            let width = policy.spec().observations().width();
            for row in rows.clone().filter(|&row| is_bad(row)) {
                observations.copy_within(good * width..(good + 1) * width, row * width);
                masks.copy_row(good, row);
                recurrent.copy_row(good, row);
            }
        }
    }

    pub(super) fn clear(&mut self) {
        self.segments.clear();
        self.explained.clear();
        self.cost = 0;
        self.results().clear();
    }

    pub(super) fn results(&self) -> MutexGuard<'_, Results> {
        lock(&self.results)
    }

    /// The multiply-adds of all rows.
    pub(super) fn cost(&self) -> u64 {
        self.cost
    }

    pub(super) fn tile_count(&self) -> usize {
        self.segments.last().map_or(0, |last| last.tiles.end)
    }

    /// A tile's policy and rows.
    pub(super) fn tile(&self, tile: usize) -> (&LoadedPolicy, Range<usize>) {
        let position = self.segments.partition_point(|segment| segment.tiles.end <= tile);
        let Segment { policy, rows, tiles } = &self.segments[position];
        let start = rows.start + (tile - tiles.start) * policy.tile_rows();
        (policy, start..rows.end.min(start + policy.tile_rows()))
    }

    /// Runs some steps for some rows of a tile, with the runner that ran their earlier steps.
    pub(super) fn run_steps(
        &self,
        tile: usize,
        rows: Range<usize>,
        runner: Option<TileRunner>,
        steps: Range<usize>,
    ) -> StepOutcome {
        let (policy, tile_rows) = self.tile(tile);
        span!("throng::tile", policy = policy.policy().name(), rows = rows.len());
        // A panic drops the runner, since it may be in any state.
        let attempt = catch_unwind(AssertUnwindSafe(|| {
            let mut runner = match runner {
                Some(runner) => runner,
                None => policy.take_runner().map_err(|cause| cause.to_string())?,
            };
            self.run_with(policy, rows, &mut runner, steps.clone());
            Ok(runner)
        }));
        match attempt.unwrap_or_else(|payload| Err(panic_text(&*payload))) {
            Ok(runner) if steps.end < policy.step_count() => StepOutcome::Paused(runner),
            Ok(runner) => {
                policy.give_back(runner);
                StepOutcome::Finished
            }
            Err(message) => {
                // All of the tile, so that who loses a decision does not depend on the slicing.
                self.results().set_panicked(tile_rows, &message);
                StepOutcome::Panicked
            }
        }
    }

    fn run_with(
        &self,
        policy: &LoadedPolicy,
        rows: Range<usize>,
        TileRunner { runner, buffers }: &mut TileRunner,
        steps: Range<usize>,
    ) {
        let width = policy.spec().observations().width();
        let mut inputs = TileInputs::new(
            &self.inputs.observations[rows.start * width..rows.end * width],
            self.inputs.masks.rows(rows.clone()),
            &self.inputs.draws[rows.clone()],
        );
        inputs.greedy = self.inputs.greedy;
        let recurrent_size = policy.recurrent_size();
        if steps.start == 0 && recurrent_size > 0 {
            let states = buffers.tile(inputs).outputs.memory.chunks_exact_mut(recurrent_size);
            for (row, state) in rows.clone().zip(states) {
                state.copy_from_slice(&self.inputs.recurrent.row(row)[..recurrent_size]);
            }
        }
        runner.get().run(&mut buffers.tile(inputs), steps.clone());
        if steps.end == policy.step_count() {
            // A fresh view, because the runner could have changed the one that it was given.
            let tile = buffers.tile(inputs);
            self.explained.answer(&**runner.get(), &tile, rows.clone());
            self.results().set_tile(rows, &tile, policy.spec().actions(), recurrent_size);
        }
    }
}

impl Job for Work {
    fn run_unit(&self, tile: usize) {
        let (policy, rows) = self.tile(tile);
        self.run_steps(tile, rows, None, 0..policy.step_count());
    }
}

fn panic_text(payload: &(dyn Any + Send)) -> String {
    if let Some(text) = payload.downcast_ref::<String>() {
        text.clone()
    } else if let Some(&text) = payload.downcast_ref::<&str>() {
        text.to_owned()
    } else {
        "no message".to_owned()
    }
}
