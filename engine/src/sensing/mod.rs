//! Sensing that leaves the frame. A sensor *captures* in Observe, and its batch *computes* later.
//!
//! This module has what is captured. `batch::sensing` runs it, as the first steps of a batch.

mod capture;
mod fields;
mod timer;
mod view;

pub(crate) use fields::DeferredFields;
pub(crate) use timer::Timer;
pub use view::View;

use crate::memory::MemoryAccount;
use crate::pool::{Pool, lock};
use crate::stats::TimeSpent;
use std::sync::{Arc, Mutex, PoisonError};
use view::ViewStore;

/// What all sensors of an engine share while they run in Observe.
#[derive(Default)]
pub(crate) struct SensorContext {
    views: Mutex<ViewStore>,
    view_timer: Timer,
    /// The workers' share of the fields that are written at once.
    worker_timer: Timer,
}

impl SensorContext {
    /// Fills a view, of whose type there should be `wanted` in the end.
    pub(crate) fn capture_view<V: View + Default>(
        &self,
        wanted: usize,
        capture: impl FnOnce(&mut V),
    ) -> Arc<V> {
        let mut spare = lock(&self.views).take(wanted);
        self.view_timer.time(|| capture(spare.get_mut()));
        lock(&self.views).keep(spare)
    }

    pub(crate) fn prepare_view(&self, view: &dyn View, pool: &Pool) {
        if view.steps_left() > 0 {
            self.view_timer.time(|| prepare(view, pool));
        }
    }

    pub(crate) fn worker_timer(&self) -> &Timer {
        &self.worker_timer
    }

    fn views_mut(&mut self) -> &mut ViewStore {
        self.views.get_mut().unwrap_or_else(PoisonError::into_inner)
    }

    /// Adds the views that are in use to the engine's memory. Returns whether they fit.
    pub(crate) fn count_views(&mut self, memory: &mut MemoryAccount) -> bool {
        self.views_mut().count(memory)
    }

    pub(crate) fn counted_bytes(&mut self) -> usize {
        self.views_mut().counted_bytes()
    }

    pub(crate) fn release_views(&mut self) {
        self.views_mut().release();
    }

    /// The time in views since this was last called.
    pub(crate) fn take_view_time(&mut self) -> TimeSpent {
        self.view_timer.take()
    }

    /// The workers' time in fields since this was last called.
    pub(crate) fn take_worker_time(&mut self) -> TimeSpent {
        self.worker_timer.take()
    }
}

/// Runs the steps that a view has left.
pub(crate) fn prepare(view: &dyn View, pool: &Pool) {
    while view.steps_left() > 0 {
        view.run_step(pool);
    }
}
