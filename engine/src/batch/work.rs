//! The part of a batch that threads share: its tensors, cut into tiles, and their results.

use super::loaded_policy::{LoadedPolicy, TileRunner};
use super::sensing::{Sensing, SensingCosts};
use super::tensor::Tensor;
use super::{BatchSize, Difficulty, ExplainedRows, Results};
use crate::fault::panic_text;
use crate::held::ActionRow;
use crate::observe::RowState;
use crate::pool::{Job, Pool, lock};
use crate::sensing::Timer;
use crate::table::Table;
use crate::trace::span;
use std::ops::Range;
use std::panic::{AssertUnwindSafe, catch_unwind};
use std::sync::{Arc, Mutex, MutexGuard, PoisonError};
use throng_policies::{ActionSpec, Draws, Spec, TileInputs};

/// Consecutive rows that share a policy. Holding it here keeps a swap from reaching this batch.
struct Segment {
    policy: Arc<LoadedPolicy>,
    difficulty: Difficulty,
    rows: Range<usize>,
    tiles: Range<usize>,
}

impl Segment {
    fn rows_of(&self, tile: usize) -> Range<usize> {
        let start = self.rows.start + (tile - self.tiles.start) * self.policy.tile_rows();
        start..self.rows.end.min(start + self.policy.tile_rows())
    }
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
    /// `[rows, width]`. Systems write into it and the policy reads from it. While fields are
    /// being computed, [`Sensing`] holds the rows in use.
    pub(super) observations: Tensor,
    pub(super) masks: Table<bool>,
    pub(super) recurrent: Table<f32>,
    pub(super) draws: Vec<Draws>,
    pub(super) greedy: bool,
}

pub(super) struct Work {
    pub(super) inputs: Inputs,
    pub(super) explained: ExplainedRows,
    pub(super) sensing: Sensing,
    /// The workers' time in policies.
    pub(super) policy_timer: Timer,
    segments: Vec<Segment>,
    cost: u64,
    sensing_costs: SensingCosts,
    /// The part of the cost that is in preparing views.
    view_cost: u64,
    /// A thread computes a tile in its own runner, and holds this only to copy the outcome in.
    results: Mutex<Results>,
}

impl Work {
    pub(super) fn new(spec: &Spec, size: BatchSize) -> Self {
        let inputs = Inputs {
            observations: Tensor::zeros(size.rows * spec.observations().width()),
            masks: Table::new(size.rows, spec.actions().choices()),
            recurrent: Table::new(size.rows, size.recurrent_size),
            draws: vec![Draws::default(); size.rows],
            greedy: false,
        };
        Self {
            inputs,
            explained: ExplainedRows::default(),
            segments: Vec::with_capacity(size.policies),
            sensing: Sensing::default(),
            policy_timer: Timer::default(),
            cost: 0,
            sensing_costs: SensingCosts::default(),
            view_cost: 0,
            results: Mutex::new(Results::new(spec, size.rows, size.recurrent_size)),
        }
    }

    pub(super) fn row_bytes(spec: &Spec, recurrent_size: usize) -> usize {
        let floats = spec.observations().width() + recurrent_size;
        let inputs = size_of::<f32>() * floats + spec.actions().choices() + size_of::<Draws>();
        inputs + Results::row_bytes(spec, recurrent_size)
    }

    /// Gives the next `count` rows to a policy. Unless it `runs`, they are left to [`Self::answer`].
    pub(super) fn assign(
        &mut self,
        policy: &Arc<LoadedPolicy>,
        difficulty: Difficulty,
        count: usize,
        runs: bool,
    ) {
        let first_row = self.segments.last().map_or(0, |last| last.rows.end);
        let first_tile = self.tile_count();
        let rows_to_run = if runs { count } else { 0 };
        let tile_count = rows_to_run.div_ceil(policy.tile_rows());
        self.cost += rows_to_run as u64 * policy.row_cost();
        self.segments.push(Segment {
            policy: policy.clone(),
            difficulty,
            rows: first_row..first_row + count,
            tiles: first_tile..first_tile + tile_count,
        });
    }

    /// Draws the rows that keep the action which `last_action` gives for them.
    pub(super) fn choose_repeats<'a>(
        &mut self,
        last_action: impl Fn(usize) -> Option<ActionRow<'a>>,
    ) {
        let results = self.results.get_mut().unwrap_or_else(PoisonError::into_inner);
        for Segment { policy, difficulty, rows, .. } in &self.segments {
            if difficulty.repeat_chance == 0.0 {
                continue;
            }
            for row in rows.clone() {
                let repeats = difficulty.repeats(self.inputs.draws[row]);
                let action = if repeats { last_action(row) } else { None };
                results.set_repeat(
                    row,
                    action,
                    policy.spec().actions(),
                    self.inputs.masks.row(row),
                );
            }
        }
    }

    /// Sets a row's result from outside.
    #[inline]
    pub(super) fn answer(&mut self, row: usize, action: ActionRow, actions: &ActionSpec) {
        let results = self.results.get_mut().unwrap_or_else(PoisonError::into_inner);
        results.set_answer(row, action, actions, self.inputs.masks.row(row));
    }

    /// The most tiles that a batch of this size can have, with the present policies.
    pub(super) fn max_tiles(&self, size: BatchSize) -> usize {
        let fewest_rows = self.segments.iter().map(|segment| segment.policy.tile_rows()).min();
        size.rows / fewest_rows.unwrap_or(1) + size.policies
    }

    /// Makes the deferred fields the first part of the work.
    pub(super) fn start_sensing(
        &mut self,
        size: BatchSize,
        states: &[RowState],
        costs: SensingCosts,
        pool: &Pool,
    ) {
        let Some(first) = self.segments.first() else { return };
        let shape = (first.policy.spec().observations().width(), self.max_tiles(size));
        let tiles = self
            .segments
            .iter()
            .flat_map(|segment| segment.tiles.clone().map(|tile| segment.rows_of(tile)));
        self.sensing.start(&mut self.inputs.observations, tiles, shape, states, pool);
        self.sensing_costs = costs;
        self.view_cost = self.sensing.view_steps_left() as u64 * costs.view_step;
        self.cost += self.view_cost + states.len() as u64 * costs.row;
    }

    pub(super) fn end_sensing(&mut self, states: &mut [RowState]) {
        self.sensing.end(&mut self.inputs.observations, states);
    }

    pub(super) fn sensing_costs(&self) -> SensingCosts {
        self.sensing_costs
    }

    pub(super) fn view_cost(&self) -> u64 {
        self.view_cost
    }

    /// Leaves nothing to run, once every tile has been.
    pub(super) fn mark_finished(&mut self) {
        self.segments.iter_mut().for_each(|segment| segment.tiles = 0..0);
        self.cost = 0;
        self.view_cost = 0;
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
        self.view_cost = 0;
        self.results().clear();
    }

    pub(super) fn results(&self) -> MutexGuard<'_, Results> {
        lock(&self.results)
    }

    /// The multiply-adds of all rows, and as many as sensing is worth.
    pub(super) fn cost(&self) -> u64 {
        self.cost
    }

    pub(super) fn policy_count(&self) -> usize {
        self.segments.len()
    }

    pub(super) fn tile_count(&self) -> usize {
        self.segments.last().map_or(0, |last| last.tiles.end)
    }

    /// A tile's policy and rows.
    pub(super) fn tile(&self, tile: usize) -> (&LoadedPolicy, Range<usize>) {
        let segment = self.segment_of(tile);
        (&segment.policy, segment.rows_of(tile))
    }

    fn segment_of(&self, tile: usize) -> &Segment {
        &self.segments[self.segments.partition_point(|segment| segment.tiles.end <= tile)]
    }

    /// Computes a tile's deferred fields, whose views must be ready, and runs its policy.
    pub(super) fn run_tile(&self, tile: usize) {
        let (policy, mut rows) = self.tile(tile);
        if self.sensing.is_running() {
            self.sensing.compute(tile, rows.len());
        }
        self.policy_timer.time_on_workers(|| {
            loop {
                let good = self.sensing.good_rows(rows.clone());
                if good.is_empty() {
                    return;
                }
                rows.start = good.end;
                let outcome = self.run_steps(tile, good, None, 0..policy.step_count());
                if matches!(outcome, StepOutcome::Panicked) {
                    return;
                }
            }
        });
    }

    /// Runs some steps for some rows of a tile, with the runner that ran their earlier steps.
    pub(super) fn run_steps(
        &self,
        tile: usize,
        rows: Range<usize>,
        runner: Option<TileRunner>,
        steps: Range<usize>,
    ) -> StepOutcome {
        let segment = self.segment_of(tile);
        let (policy, tile_rows) = (&segment.policy, segment.rows_of(tile));
        span!("throng::tile", policy = policy.policy().name(), rows = rows.len());
        let width = policy.spec().observations().width();
        let sensed = self.sensing.is_running().then(|| self.sensing.values(tile));
        let observations = match &sensed {
            Some(values) => &values[(rows.start - tile_rows.start) * width..],
            None => &self.inputs.observations[rows.start * width..],
        };
        let observations = &observations[..rows.len() * width];
        // A panic drops the runner, since it may be in any state.
        let attempt = catch_unwind(AssertUnwindSafe(|| {
            let mut runner = match runner {
                Some(runner) => runner,
                None => policy.take_runner().map_err(|cause| cause.to_string())?,
            };
            self.run_with(segment, rows, observations, &mut runner, steps.clone());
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
        Segment { policy, difficulty, .. }: &Segment,
        rows: Range<usize>,
        observations: &[f32],
        TileRunner { runner, buffers }: &mut TileRunner,
        steps: Range<usize>,
    ) {
        let mut inputs = TileInputs::new(
            observations,
            self.inputs.masks.rows(rows.clone()),
            &self.inputs.draws[rows.clone()],
        );
        inputs.greedy = self.inputs.greedy || difficulty.temperature == 0.0;
        if !inputs.greedy {
            inputs.temperature = difficulty.temperature;
        }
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
            let mut tile = buffers.tile(inputs);
            self.explained.answer(&**runner.get(), &tile, rows.clone());
            let mut results = self.results();
            if difficulty.repeat_chance > 0.0 {
                results.copy_repeats(rows.clone(), &mut tile.outputs);
            }
            results.set_tile(rows, &tile, policy.spec().actions(), recurrent_size);
        }
    }
}

/// A unit is a tile. With deferred fields, one that prepares the views comes first.
impl Job for Work {
    fn run_unit(&self, unit: usize) {
        match unit.checked_sub(usize::from(self.sensing.is_running())) {
            Some(tile) => self.run_tile(tile),
            None => self.sensing.prepare_views(),
        }
    }
}
