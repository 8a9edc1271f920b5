//! A batch: the rows of the agents that decide on one tick, as a value that can leave the tick.

mod call_size;
mod explained;
mod loaded_policy;
mod results;
mod slicer;
mod work;

pub(crate) use explained::{ExplainedRow, ExplainedRows};
pub(crate) use loaded_policy::{LoadedPolicy, PolicyStamp};
pub(crate) use results::{ResultStatus, Results};

use crate::held::ActionRow;
use crate::observe::{Row, RowError, RowState, RowsMut};
use crate::pool::{Job, JobHandle, Pool};
use bevy_ecs::entity::Entity;
use bevy_platform::time::Instant;
use slicer::Slicer;
use std::sync::{Arc, MutexGuard};
use std::time::Duration;
use throng_policies::{ActionSpec, Draws, Spec};
use work::{Inputs, Work};

/// Under this many multiply-adds, about 15 µs, waking a worker costs more than it saves.
const MIN_COST_TO_SHARE: u64 = 500_000;

/// What a batch has room for.
#[derive(Clone, Copy, Default, PartialEq, Eq)]
pub(crate) struct BatchSize {
    pub(crate) rows: usize,
    pub(crate) recurrent_size: usize,
    pub(crate) policies: usize,
}

enum Progress {
    /// Being filled, or finished.
    Here,
    OnPool(JobHandle),
    Sliced(Slicer),
}

pub(crate) struct Batch {
    size: BatchSize,
    work: Arc<Work>,
    progress: Progress,
    rows: Vec<Row>,
    /// What has been written to each row.
    states: Vec<RowState>,
    /// How many rows, from the first, belong to the behaviour's first policy.
    first_policy_rows: usize,
    observed: u64,
    /// The tick on which it lands, or `None` for when it is ready.
    due: Option<u64>,
    /// The calling thread's time spent running it or waiting for it.
    policy_time: Duration,
}

/// The work of a batch that is not running.
fn exclusive(work: &mut Arc<Work>) -> &mut Work {
    Arc::get_mut(work).expect("the pool keeps no handle to a batch that is not running")
}

/// Making and filling it.
impl Batch {
    pub(crate) fn new(spec: &Spec, size: BatchSize) -> Self {
        Self {
            size,
            work: Arc::new(Work::new(spec, size)),
            progress: Progress::Here,
            rows: Vec::with_capacity(size.rows),
            states: Vec::with_capacity(size.rows),
            first_policy_rows: 0,
            observed: 0,
            due: None,
            policy_time: Duration::ZERO,
        }
    }

    pub(crate) fn bytes(spec: &Spec, size: BatchSize) -> usize {
        let bookkeeping = size_of::<Row>() + size_of::<RowState>();
        (Work::row_bytes(spec, size.recurrent_size) + bookkeeping).saturating_mul(size.rows)
    }

    pub(crate) fn size(&self) -> BatchSize {
        self.size
    }

    /// Empties the batch for reuse, which lets go of its policies.
    pub(crate) fn clear(&mut self) {
        exclusive(&mut self.work).clear();
        self.rows.clear();
        self.states.clear();
        self.first_policy_rows = 0;
        self.policy_time = Duration::ZERO;
    }

    /// Gives an empty batch `count` rows, each of which the caller must then set.
    pub(crate) fn open(&mut self, tick: u64, count: usize, greedy: bool) -> RowFiller<'_> {
        self.observed = tick;
        self.rows.resize(count, Row { entity: Entity::PLACEHOLDER, slot: 0, epoch: 0 });
        self.states.resize(count, RowState::default());
        let inputs = &mut exclusive(&mut self.work).inputs;
        inputs.masks.rows_mut(0..count).fill(true);
        inputs.greedy = greedy;
        RowFiller { rows: &mut self.rows, inputs }
    }

    /// Gives the next `count` rows to the behaviour's policy number `index`. Unless it `runs`, they
    /// are left to [`Self::answer_rows`].
    pub(crate) fn assign(
        &mut self,
        index: usize,
        policy: &Arc<LoadedPolicy>,
        count: usize,
        runs: bool,
    ) {
        if index == 0 {
            self.first_policy_rows = count;
        }
        exclusive(&mut self.work).assign(policy, count, runs);
    }

    pub(crate) fn rows_mut<'a>(&'a mut self, spec: &'a Spec) -> RowsMut<'a> {
        let count = self.rows.len();
        let inputs = &mut exclusive(&mut self.work).inputs;
        RowsMut {
            spec,
            observations: &mut inputs.observations[..count * spec.observations().width()],
            masks: inputs.masks.rows_mut(0..count),
            rows: &self.rows,
            states: &mut self.states,
        }
    }

    /// Makes the rows that have an error harmless to the others in their tiles.
    pub(crate) fn replace_bad_rows(&mut self) {
        exclusive(&mut self.work).replace_bad_rows(|row| self.states[row].error.is_some());
    }

    /// Sets the results of rows that no policy runs.
    pub(crate) fn answer_rows<'a>(
        &mut self,
        actions: &ActionSpec,
        answers: impl Iterator<Item = (usize, ActionRow<'a>)>,
    ) {
        let work = exclusive(&mut self.work);
        answers.for_each(|(row, action)| work.answer(row, action, actions));
    }

    /// Makes a row lose its decision, with no fault.
    pub(crate) fn discard_row(&mut self, row: usize) {
        self.states[row].error = Some(RowError::Reported);
    }

    pub(crate) fn make_room_to_explain(&mut self, rows: usize, choices: usize) {
        exclusive(&mut self.work).explained.make_room(rows, choices);
    }

    /// Has the policy explain each row for which `wanted` gives that policy's stamp.
    pub(crate) fn ask_for_explanations(&mut self, wanted: impl Fn(&Row) -> Option<PolicyStamp>) {
        let rows = self.rows.iter().enumerate();
        let marked = rows.filter_map(|(index, row)| Some((index, wanted(row)?)));
        exclusive(&mut self.work).explained.ask(marked);
    }

    /// Makes an empty batch one that a snapshot held. Its rows follow, by [`Self::restore_row`].
    pub(crate) fn restore(&mut self, observed: u64, due: Option<u64>) {
        self.observed = observed;
        self.due = due;
    }

    /// Appends a row with its action and recurrent state, or one whose decision was lost.
    pub(crate) fn restore_row(&mut self, row: Row, result: Option<(ActionRow, &[f32])>) {
        let index = self.rows.len();
        self.rows.push(row);
        self.states.push(RowState::default());
        match result {
            Some((action, recurrent)) => self.work.results().restore(index, action, recurrent),
            None => self.discard_row(index),
        }
    }
}

/// Reading it.
impl Batch {
    pub(crate) fn rows(&self) -> &[Row] {
        &self.rows
    }

    pub(crate) fn first_policy_rows(&self) -> usize {
        self.first_policy_rows
    }

    /// Whether a row has lost its decision before any policy ran.
    #[inline]
    pub(crate) fn has_error(&self, row: usize) -> bool {
        self.states[row].error.is_some()
    }

    #[inline]
    pub(crate) fn observation(&self, row: usize, spec: &Spec) -> &[f32] {
        let width = spec.observations().width();
        &self.work.inputs.observations[row * width..][..width]
    }

    #[inline]
    pub(crate) fn mask(&self, row: usize) -> &[bool] {
        self.work.inputs.masks.row(row)
    }

    /// They are complete once the batch is done.
    pub(crate) fn results(&self) -> MutexGuard<'_, Results> {
        self.work.results()
    }

    pub(crate) fn explained(&self) -> &ExplainedRows {
        &self.work.explained
    }

    pub(crate) fn observed(&self) -> u64 {
        self.observed
    }

    pub(crate) fn due(&self) -> Option<u64> {
        self.due
    }

    pub(crate) fn policy_time(&self) -> Duration {
        self.policy_time
    }
}

/// Running it. A method that returns a time has charged it to the batch.
impl Batch {
    pub(crate) fn set_due(&mut self, due: Option<u64>) {
        self.due = due;
    }

    fn timed(&mut self, work: impl FnOnce(&mut Self)) -> Duration {
        let start = Instant::now();
        work(self);
        let elapsed = start.elapsed();
        self.policy_time += elapsed;
        elapsed
    }

    /// Runs all that is left now, with the workers' help if it is large.
    pub(crate) fn run_now(&mut self, pool: &Pool) -> Duration {
        self.timed(|batch| {
            let work = &*batch.work;
            let tiles = 0..work.tile_count();
            if work.cost() < MIN_COST_TO_SHARE {
                tiles.for_each(|tile| work.run_unit(tile));
            } else {
                pool.for_each(tiles, |tile| work.run_unit(tile));
            }
            exclusive(&mut batch.work).mark_finished();
        })
    }

    /// Hands the batch to the workers, or prepares to slice it if there are none.
    pub(crate) fn start(&mut self, pool: &Pool, deadline: u64) {
        let tiles = self.work.tile_count();
        self.progress = if tiles == 0 {
            Progress::Here
        } else if pool.workers() == 0 {
            Progress::Sliced(Slicer::default())
        } else {
            Progress::OnPool(pool.submit(self.work.clone(), tiles, deadline))
        };
    }

    pub(crate) fn is_on_pool(&self) -> bool {
        matches!(self.progress, Progress::OnPool(_))
    }

    pub(crate) fn is_done(&self) -> bool {
        match &self.progress {
            Progress::Here => true,
            Progress::OnPool(job) => job.is_done(),
            Progress::Sliced(slicer) => slicer.work_done() >= self.work.cost(),
        }
    }

    /// Runs a sliced batch until at least this share of its cost is done.
    pub(crate) fn slice_to(&mut self, share: f64) -> Duration {
        let cost = self.work.cost();
        let target = if share >= 1.0 { cost } else { (share * cost as f64) as u64 };
        match &self.progress {
            Progress::Sliced(slicer) if slicer.work_done() < target => {
                self.timed(|batch| batch.slice_until(target))
            }
            _ => Duration::ZERO,
        }
    }

    fn slice_until(&mut self, target: u64) {
        if let Progress::Sliced(slicer) = &mut self.progress {
            slicer.run_until(&self.work, target);
        }
    }

    /// Whether it is sliced, and has work left.
    pub(crate) fn has_slices_left(&self) -> bool {
        matches!(self.progress, Progress::Sliced(_)) && !self.is_done()
    }

    /// Makes one call to a policy, which should take `limit` at most, if it has slices left.
    pub(crate) fn slice_for(&mut self, limit: Duration) -> Duration {
        let Progress::Sliced(slicer) = &mut self.progress else { return Duration::ZERO };
        let elapsed = slicer.run_timed(&self.work, limit);
        self.policy_time += elapsed;
        elapsed
    }

    /// Does or awaits whatever is left.
    pub(crate) fn finish(&mut self) -> Duration {
        self.timed(|batch| {
            batch.slice_until(u64::MAX);
            if let Progress::OnPool(job) = std::mem::replace(&mut batch.progress, Progress::Here) {
                job.finish();
            }
        })
    }

    /// Stops the work, leaving the results incomplete.
    pub(crate) fn cancel(&mut self) {
        match std::mem::replace(&mut self.progress, Progress::Here) {
            Progress::Here => {}
            Progress::OnPool(job) => job.cancel(),
            Progress::Sliced(slicer) => slicer.cancel(&self.work),
        }
    }
}

/// Says whose each row of a newly opened batch is.
pub(crate) struct RowFiller<'a> {
    rows: &'a mut [Row],
    inputs: &'a mut Inputs,
}

impl RowFiller<'_> {
    #[inline]
    pub(crate) fn set(&mut self, index: usize, row: Row, draws: Draws, recurrent: &[f32]) {
        self.rows[index] = row;
        self.inputs.draws[index] = draws;
        self.inputs.recurrent.set(index, recurrent);
    }
}
