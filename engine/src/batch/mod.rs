//! A batch: the rows of the agents that decide on one tick, as a value that can leave the tick.

mod call_size;
mod difficulty;
mod explained;
mod loaded_policy;
mod results;
mod row_filler;
mod sensing;
mod slicer;
mod tensor;
mod time;
mod work;

pub use difficulty::Difficulty;
pub(crate) use explained::{ExplainedRow, ExplainedRows};
pub(crate) use loaded_policy::{LoadedPolicy, PolicyStamp};
pub(crate) use results::{ResultStatus, Results, blocked_branch};
pub(crate) use row_filler::RowFiller;
pub(crate) use sensing::SensingCosts;
pub(crate) use time::{BatchTime, BatchTimes};

use crate::held::{ActionRow, HeldTable};
use crate::observe::{Row, RowError, RowState, RowsMut};
use crate::pool::{JobHandle, Order, Pool};
use crate::stats::TimeSpent;
use bevy_ecs::entity::Entity;
use bevy_platform::time::Instant;
use sensing::Sensing;
use slicer::Slicer;
use std::sync::{Arc, MutexGuard};
use std::time::Duration;
use throng_policies::{ActionSpec, Spec};
use work::Work;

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
    /// A spare batch keeps its old ones, which spares the next tick from writing them twice.
    rows: Vec<Row>,
    is_in_slot_order: bool,
    /// What has been written to each row.
    states: Vec<RowState>,
    /// How many rows, from the first, belong to the behaviour's first policy.
    first_policy_rows: usize,
    observed: u64,
    /// The tick on which it lands, or `None` for when it is ready.
    due: Option<u64>,
    /// The calling thread's time spent running it or waiting for it.
    time: BatchTime,
    /// Whether sensors left fields for it to compute.
    has_deferred_fields: bool,
    /// What the first of those to panic said.
    sensor_panic: Option<Arc<str>>,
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
            is_in_slot_order: false,
            states: Vec::with_capacity(size.rows),
            first_policy_rows: 0,
            observed: 0,
            due: None,
            time: BatchTime::default(),
            has_deferred_fields: false,
            sensor_panic: None,
        }
    }

    pub(crate) fn bytes(spec: &Spec, size: BatchSize) -> usize {
        let bookkeeping = size_of::<Row>() + size_of::<RowState>();
        (Work::row_bytes(spec, size.recurrent_size) + bookkeeping).saturating_mul(size.rows)
    }

    pub(crate) fn size(&self) -> BatchSize {
        self.size
    }

    /// What it holds for deferred fields, which is counted apart from [`Self::bytes`].
    pub(crate) fn sensing_bytes(&self) -> usize {
        self.work.sensing.fields.bytes()
    }

    /// Frees that, in a batch that is not running.
    pub(crate) fn release_sensing(&mut self) {
        exclusive(&mut self.work).sensing = Sensing::default();
    }

    /// Readies the batch for reuse, and lets go of its policies. Its rows stay until it is opened.
    pub(crate) fn clear(&mut self) {
        exclusive(&mut self.work).clear();
        self.is_in_slot_order = false;
        self.first_policy_rows = 0;
        self.time = BatchTime::default();
        self.has_deferred_fields = false;
        self.sensor_panic = None;
    }

    /// Gives an empty batch `count` rows, each of which the caller must then set. If a field is
    /// deferred, the caller will need `marker_bytes` to follow its rows.
    pub(crate) fn open(
        &mut self,
        tick: u64,
        count: usize,
        greedy: bool,
        marker_bytes: usize,
    ) -> RowFiller<'_> {
        self.observed = tick;
        self.rows.resize(count, Row { entity: Entity::PLACEHOLDER, slot: 0, epoch: 0 });
        self.states.resize(count, RowState::default());
        let work = exclusive(&mut self.work);
        let tile_bytes = work.max_tiles(self.size) * Sensing::TILE_BYTES;
        work.sensing.fields.open(self.size.rows, tile_bytes + marker_bytes);
        let inputs = &mut work.inputs;
        inputs.masks.rows_mut(0..count).fill(true);
        inputs.greedy = greedy;
        RowFiller {
            rows: &mut self.rows,
            states: &mut self.states,
            draws: &mut inputs.draws[..count],
            recurrent_size: inputs.recurrent.width(),
            recurrent: inputs.recurrent.rows_mut(0..count),
        }
    }

    /// Notes that the slots of its rows ascend.
    pub(crate) fn mark_in_slot_order(&mut self) {
        self.is_in_slot_order = true;
    }

    /// Gives the next `count` rows to the behaviour's policy number `index`. Unless it `runs`, they
    /// are left to [`Self::answer_rows`].
    pub(crate) fn assign(
        &mut self,
        index: usize,
        policy: &Arc<LoadedPolicy>,
        difficulty: Difficulty,
        count: usize,
        runs: bool,
    ) {
        if index == 0 {
            self.first_policy_rows = count;
        }
        exclusive(&mut self.work).assign(policy, difficulty, count, runs);
    }

    pub(crate) fn rows_mut<'a>(&'a mut self, spec: &'a Spec) -> RowsMut<'a> {
        let count = self.rows.len();
        let Work { inputs, sensing, .. } = exclusive(&mut self.work);
        RowsMut {
            spec,
            observations: &mut inputs.observations[..count * spec.observations().width()],
            masks: inputs.masks.rows_mut(0..count),
            rows: &self.rows,
            states: &mut self.states,
            deferred: Some(&mut sensing.fields),
        }
    }

    /// Ends the writing of its rows.
    pub(crate) fn close_rows(&mut self) {
        self.has_deferred_fields = !self.work.sensing.fields.is_empty();
        if self.has_deferred_fields {
            exclusive(&mut self.work).sensing.fields.close(&mut self.states);
        }
    }

    /// Makes the rows that have an error harmless to the others in their tiles. With deferred
    /// fields there is no good row yet to put in their place, and the policy skips them instead.
    pub(crate) fn replace_bad_rows(&mut self) {
        if !self.has_deferred_fields {
            exclusive(&mut self.work).replace_bad_rows(|row| self.states[row].error.is_some());
        }
    }

    /// Settles which rows keep their agent's held action, once the masks are written.
    pub(crate) fn choose_repeats(&mut self, held: &HeldTable) {
        let last_action = |row: usize| {
            let slot = self.rows[row].slot as usize;
            held.has_action(slot).then(|| held.actions().row(slot))
        };
        exclusive(&mut self.work).choose_repeats(last_action);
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
        self.rows.clear();
        self.states.clear();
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
    #[inline]
    pub(crate) fn rows(&self) -> &[Row] {
        &self.rows
    }

    pub(crate) fn has_one_policy(&self) -> bool {
        self.work.policy_count() == 1
    }

    pub(crate) fn is_in_slot_order(&self) -> bool {
        self.is_in_slot_order
    }

    /// Each row's random stream.
    #[cfg(feature = "play_learning")]
    pub(crate) fn draws(&self) -> &[throng_policies::Draws] {
        &self.work.inputs.draws[..self.rows.len()]
    }

    /// The recurrent state that a row began with.
    #[cfg(feature = "play_learning")]
    pub(crate) fn recurrent(&self, row: usize) -> &[f32] {
        self.work.inputs.recurrent.row(row)
    }

    pub(crate) fn first_policy_rows(&self) -> usize {
        self.first_policy_rows
    }

    /// Whether a row has lost its decision before any policy ran.
    #[inline]
    pub(crate) fn has_error(&self, row: usize) -> bool {
        self.states[row].error.is_some()
    }

    pub(crate) fn state(&self, row: usize) -> &RowState {
        &self.states[row]
    }

    #[inline]
    pub(crate) fn has_deferred_fields(&self) -> bool {
        self.has_deferred_fields
    }

    pub(crate) fn sensor_panic(&self) -> Option<Arc<str>> {
        self.sensor_panic.clone()
    }

    /// Reads a good row of a batch that may be running. Its deferred fields are computed first.
    pub(crate) fn read_row<T>(
        &self,
        row: usize,
        spec: &Spec,
        read: impl FnOnce(&[f32]) -> T,
    ) -> Option<T> {
        if self.work.sensing.is_running() {
            return self.work.sensing.read_row(row, read);
        }
        (!self.has_error(row)).then(|| read(self.observation(row, spec)))
    }

    /// A row of a batch that is open or finished.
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

    pub(crate) fn time(&self) -> BatchTime {
        self.time
    }

    /// Hands over the times of a finished batch, and each deferred field's through `add_field`.
    pub(crate) fn take_times(
        &mut self,
        costs: &mut SensingCosts,
        mut add_field: impl FnMut(usize, TimeSpent),
    ) -> BatchTimes {
        let work = exclusive(&mut self.work);
        let mut times = BatchTimes { policy: work.policy_timer.take(), ..BatchTimes::default() };
        if self.has_deferred_fields {
            times.views = work.sensing.take_view_time(costs, self.rows.len());
            work.sensing.fields.take_times().for_each(|(field, time)| add_field(field, time));
        }
        times
    }
}

/// Running it. A method that returns a time has charged it to the batch.
impl Batch {
    /// Call it once, before any of the others.
    pub(crate) fn schedule(&mut self, due: Option<u64>, costs: SensingCosts, pool: &Pool) {
        self.due = due;
        if self.has_deferred_fields {
            exclusive(&mut self.work).start_sensing(self.size, &self.states, costs, pool);
        }
    }

    fn timed(&mut self, work: impl FnOnce(&mut Self)) -> BatchTime {
        let start = Instant::now();
        let (views_before, fields_before) = self.work.sensing.time_on_caller();
        work(self);
        let (views, fields) = self.work.sensing.time_on_caller();
        let time = BatchTime::new(start.elapsed(), views - views_before, fields - fields_before);
        self.time += time;
        time
    }

    /// Takes in the outcome of the deferred fields, once no thread is running the batch.
    fn end_sensing(&mut self) {
        if self.work.sensing.is_running() {
            let work = exclusive(&mut self.work);
            work.end_sensing(&mut self.states);
            self.sensor_panic = work.sensing.fields.take_panic_message();
        }
    }

    /// Runs all that is left now, with the workers' help if it is large.
    pub(crate) fn run_now(&mut self, pool: &Pool) -> BatchTime {
        self.timed(|batch| {
            let work = &*batch.work;
            let tiles = 0..work.tile_count();
            work.sensing.prepare_views();
            if work.cost() - work.view_cost() < MIN_COST_TO_SHARE {
                tiles.for_each(|tile| work.run_tile(tile));
            } else {
                pool.for_each(tiles, |tile| work.run_tile(tile));
            }
            exclusive(&mut batch.work).mark_finished();
            batch.end_sensing();
        })
    }

    /// Hands the batch to the workers, or prepares to slice it if there are none.
    pub(crate) fn start(&mut self, pool: &Pool, deadline: u64) {
        let tiles = self.work.tile_count();
        self.progress = if tiles == 0 {
            Progress::Here
        } else if pool.workers() == 0 {
            Progress::Sliced(Slicer::default())
        } else if self.has_deferred_fields {
            Progress::OnPool(pool.submit(self.work.clone(), 1 + tiles, Order::FirstAlone, deadline))
        } else {
            Progress::OnPool(pool.submit(self.work.clone(), tiles, Order::Any, deadline))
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
    ///
    /// Capturing counts as a part that is done, so that the first tick is no slower than the rest.
    pub(crate) fn slice_to(&mut self, share: f64) -> BatchTime {
        let cost = self.work.cost();
        let ticks = self.due.map_or(1, |due| due - self.observed).max(1);
        let captured = self.capture_cost().min(cost / ticks);
        let so_far = ((share * (cost + captured) as f64) as u64).saturating_sub(captured);
        let target = if share >= 1.0 { cost } else { so_far };
        match &self.progress {
            Progress::Sliced(slicer) if slicer.work_done() < target => {
                self.timed(|batch| batch.slice_until(target))
            }
            _ => BatchTime::default(),
        }
    }

    fn capture_cost(&self) -> u64 {
        if !self.has_deferred_fields {
            return 0;
        }
        self.work.sensing_costs().captured_row * self.rows.len() as u64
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

    /// Makes one call, which should take `limit` at most, if it has slices left.
    pub(crate) fn slice_for(&mut self, limit: Duration) -> BatchTime {
        self.timed(|batch| {
            if let Progress::Sliced(slicer) = &mut batch.progress {
                slicer.run_timed(&batch.work, limit);
            }
        })
    }

    /// Does or awaits whatever is left.
    pub(crate) fn finish(&mut self) -> BatchTime {
        self.timed(|batch| {
            batch.slice_until(u64::MAX);
            if let Progress::OnPool(job) = std::mem::replace(&mut batch.progress, Progress::Here) {
                job.finish();
            }
            batch.end_sensing();
        })
    }

    /// Stops the work, leaving the results incomplete.
    pub(crate) fn cancel(&mut self) {
        match std::mem::replace(&mut self.progress, Progress::Here) {
            Progress::Here => {}
            Progress::OnPool(job) => job.cancel(),
            Progress::Sliced(slicer) => slicer.cancel(&self.work),
        }
        self.end_sensing();
    }
}
