//! Runs a graph on made-up rows, to see what an input does to an output.

use crate::limits;
use crate::model::Probe;
use crate::model::samples::{TRIAL_ROWS, trial_row};
use std::cell::{Cell, RefCell};

pub(super) struct Trial {
    probe: RefCell<Probe>,
    work_left: Cell<u64>,
}

impl Trial {
    pub(super) fn new(probe: Probe) -> Self {
        Self { probe: RefCell::new(probe), work_left: Cell::new(limits::TRIAL_WORK) }
    }

    /// An output for the row of `seed`, in which some inputs are `given`.
    ///
    /// `None` if Throng cannot compute it, or the trials have used up their work.
    pub(super) fn run(
        &self,
        output: &str,
        seed: u64,
        given: &[(&str, &[f32])],
    ) -> Option<Vec<f32>> {
        let mut probe = self.probe.borrow_mut();
        let columns = probe.outputs().field(output)?.columns();
        self.work_left.set(self.work_left.get().checked_sub(probe.row_cost())?);
        let mut inputs = trial_row(seed, probe.inputs().width());
        for (name, values) in given {
            inputs[probe.inputs().field(name)?.columns()].copy_from_slice(values);
        }
        let mut outputs = vec![0.0; probe.outputs().width()];
        probe.run(1, &inputs, &mut outputs);
        Some(outputs[columns].to_vec())
    }

    /// An output for each of the trial rows.
    pub(super) fn rows(&self, output: &str) -> Vec<Vec<f32>> {
        (0..TRIAL_ROWS).filter_map(|seed| self.run(output, seed, &[])).collect()
    }
}
