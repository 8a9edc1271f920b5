//! Policies that a test can hold back or watch, so that no test sleeps.

use std::ops::Range;
use std::sync::{Arc, Condvar, Mutex};
use std::time::Duration;
use throng::Policy;
use throng::policies::{Mismatch, Runner, RunnerSetup, Tile};

/// Only a broken test waits this long.
const PATIENCE: Duration = Duration::from_secs(60);

#[derive(Default)]
struct State {
    is_closed: bool,
    started: usize,
    /// The rows and steps of each call that has ended.
    calls: Vec<(usize, Range<usize>)>,
}

#[derive(Clone, Default)]
pub(crate) struct Gate(Arc<(Mutex<State>, Condvar)>);

impl Gate {
    pub(crate) fn closed() -> Self {
        let gate = Self::default();
        gate.change(|state| state.is_closed = true);
        gate
    }

    pub(crate) fn open(&self) {
        self.change(|state| state.is_closed = false);
    }

    /// Waits until a thread has entered the policy.
    pub(crate) fn await_entry(&self) {
        self.wait(|state| state.started > 0);
    }

    /// The rows and steps of the calls that have ended since this was last asked.
    pub(crate) fn take_calls(&self) -> Vec<(usize, Range<usize>)> {
        self.change(|state| std::mem::take(&mut state.calls))
    }

    /// `inner`, behind this gate, as `steps` steps of equal cost. The last does all its work.
    pub(crate) fn around<P: Policy>(&self, inner: P, steps: usize) -> impl Policy + use<P> {
        Gated { gate: self.clone(), inner, costs: vec![100_000; steps] }
    }

    fn change<T>(&self, change: impl FnOnce(&mut State) -> T) -> T {
        let result = change(&mut self.0.0.lock().unwrap());
        self.0.1.notify_all();
        result
    }

    fn wait(&self, until: impl Fn(&State) -> bool) {
        let waited =
            self.0.1.wait_timeout_while(self.0.0.lock().unwrap(), PATIENCE, |state| !until(state));
        let timed_out = waited.unwrap().1.timed_out();
        assert!(!timed_out, "the gate never changed");
    }
}

struct Gated<P> {
    gate: Gate,
    inner: P,
    costs: Vec<u64>,
}

impl<P: Policy> Policy for Gated<P> {
    fn name(&self) -> &str {
        self.inner.name()
    }

    fn runner(&self, setup: &RunnerSetup) -> Result<Box<dyn Runner>, Mismatch> {
        let (gate, steps) = (self.gate.clone(), self.costs.len());
        Ok(Box::new(GatedRunner { gate, inner: self.inner.runner(setup)?, steps }))
    }

    fn memory_size(&self) -> usize {
        self.inner.memory_size()
    }

    fn tile_rows(&self) -> usize {
        48
    }

    fn step_costs(&self) -> &[u64] {
        &self.costs
    }
}

struct GatedRunner {
    gate: Gate,
    inner: Box<dyn Runner>,
    steps: usize,
}

impl Runner for GatedRunner {
    fn run(&mut self, tile: &mut Tile, steps: Range<usize>) {
        self.gate.change(|state| state.started += 1);
        self.gate.wait(|state| !state.is_closed);
        if steps.end == self.steps {
            self.inner.run(tile, 0..1);
        }
        self.gate.change(|state| state.calls.push((tile.rows(), steps)));
    }
}
