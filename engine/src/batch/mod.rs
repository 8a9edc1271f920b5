//! A batch: the rows of the agents that decide on one tick, as a value that can leave the tick.

mod mounted;
mod slicer;
mod work;

pub(crate) use mounted::Mounted;
pub(crate) use work::{Results, Verdict, Work};

use crate::held::ActionTable;
use crate::observe::RowState;
use crate::pool::{Job, Pool, Ticket};
use bevy_ecs::entity::Entity;
use slicer::Slicer;
use std::sync::Arc;
use std::time::Duration;
use throng_policies::{Draws, Spec};

/// Under this many multiply-adds, about 15 µs, waking a worker costs more than it saves.
const WORTH_SHARING: u64 = 500_000;

/// Whose decision a row is.
#[derive(Clone, Copy)]
pub(crate) struct Row {
    pub(crate) entity: Entity,
    pub(crate) slot: u32,
    /// The slot's epoch when it was selected. The result is dropped if that has moved on.
    pub(crate) epoch: u32,
}

enum Progress {
    /// Being filled, or finished.
    Here,
    OnPool(Ticket),
    Sliced(Slicer),
}

pub(crate) struct Batch {
    work: Arc<Work>,
    progress: Progress,
    pub(crate) rows: Vec<Row>,
    /// What has been written to each row.
    pub(crate) states: Vec<RowState>,
    pub(crate) observed: u64,
    /// The tick on which it lands, or `None` for when it is ready.
    pub(crate) due: Option<u64>,
    /// The calling thread's time spent running it or waiting for it.
    pub(crate) policy_time: Duration,
}

impl Batch {
    pub(crate) fn new(spec: &Spec, capacity: usize, memory_size: usize, policies: usize) -> Self {
        Self {
            work: Arc::new(Work::new(spec, capacity, memory_size, policies)),
            progress: Progress::Here,
            rows: Vec::with_capacity(capacity),
            states: Vec::with_capacity(capacity),
            observed: 0,
            due: None,
            policy_time: Duration::ZERO,
        }
    }

    pub(crate) fn row_bytes(spec: &Spec, memory_size: usize) -> usize {
        let bookkeeping =
            size_of::<Row>() + size_of::<RowState>() + size_of::<Draws>() + size_of::<Verdict>();
        4 * (spec.observations().width() + 2 * memory_size)
            + spec.actions().choices()
            + ActionTable::row_bytes(spec)
            + bookkeeping
    }

    pub(crate) fn work(&self) -> &Work {
        &self.work
    }

    /// The batch's tensors and its rows, for a batch that is not running.
    pub(crate) fn parts(&mut self) -> (&mut Work, &mut Vec<Row>, &mut Vec<RowState>) {
        let work = Arc::get_mut(&mut self.work)
            .expect("the pool keeps no handle to a batch that is not running");
        (work, &mut self.rows, &mut self.states)
    }

    /// Runs the whole batch now, with the workers' help if it is large.
    pub(crate) fn run_now(&mut self, pool: &Pool) {
        let work = &*self.work;
        if work.cost() < WORTH_SHARING {
            (0..work.tile_count()).for_each(|tile| work.run_unit(tile));
        } else {
            pool.for_each(0..work.tile_count(), |tile| work.run_unit(tile));
        }
    }

    /// Runs the whole batch ahead of its dispatch, which then has nothing left to do.
    pub(crate) fn solve(&mut self, pool: &Pool) {
        self.run_now(pool);
        self.parts().0.mark_solved();
    }

    /// Hands the batch to the workers, or prepares to slice it if there are none.
    pub(crate) fn start(&mut self, pool: &Pool, deadline: u64) {
        self.progress = match pool.workers() {
            _ if self.work.tile_count() == 0 => Progress::Here,
            0 => Progress::Sliced(Slicer::default()),
            _ => Progress::OnPool(pool.submit(self.work.clone(), self.work.tile_count(), deadline)),
        };
    }

    pub(crate) fn is_on_pool(&self) -> bool {
        matches!(self.progress, Progress::OnPool(_))
    }

    pub(crate) fn is_done(&self) -> bool {
        match &self.progress {
            Progress::Here => true,
            Progress::OnPool(ticket) => ticket.is_done(),
            Progress::Sliced(slicer) => slicer.work_done() >= self.work.cost(),
        }
    }

    /// How much of a sliced batch is done, in the unit of [`Work::cost`].
    pub(crate) fn sliced_work(&self) -> Option<u64> {
        match &self.progress {
            Progress::Sliced(slicer) => Some(slicer.work_done()),
            _ => None,
        }
    }

    /// Runs a sliced batch until at least `target` of its cost is done.
    pub(crate) fn slice_until(&mut self, target: u64) {
        if let Progress::Sliced(slicer) = &mut self.progress {
            slicer.advance(&self.work, target);
        }
    }

    /// Does or awaits whatever is left.
    pub(crate) fn finish(&mut self) {
        self.slice_until(u64::MAX);
        if let Progress::OnPool(ticket) = std::mem::replace(&mut self.progress, Progress::Here) {
            ticket.finish();
        }
    }

    /// Stops the work, leaving the results incomplete.
    pub(crate) fn cancel(&mut self) {
        match std::mem::replace(&mut self.progress, Progress::Here) {
            Progress::Here => {}
            Progress::OnPool(ticket) => ticket.cancel(),
            Progress::Sliced(slicer) => slicer.cancel(&self.work),
        }
    }

    /// Empties the batch for reuse, which lets go of its policies.
    pub(crate) fn recycle(&mut self) {
        let (work, rows, states) = self.parts();
        work.clear();
        rows.clear();
        states.clear();
        self.policy_time = Duration::ZERO;
    }
}
