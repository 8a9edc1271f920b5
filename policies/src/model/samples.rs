//! Tells probabilities from logits, by what an output holds for a few made-up rows.

use super::flow::{Ancestry, SOFTMAXES};
use crate::graph::Buffer;
use crate::ops::Rows;
use crate::program::{Inputs, Program};
use crate::{Draws, Kernel, limits};
use std::ops::Range;

pub(super) const TRIAL_ROWS: u64 = 8;

/// Made-up inputs. Every other row has no negative value, since a graph may take a root of one.
pub(super) fn trial_row(seed: u64, width: usize) -> Vec<f32> {
    let mut draws = Draws::new(seed);
    let lowest = if seed.is_multiple_of(2) { 0.0 } else { -1.0 };
    (0..width).map(|_| draws.range(lowest..1.0)).collect()
}

/// The first `count` outputs of a program on each trial row, with every choice allowed.
///
/// `widths` are those of its buffers. A costly program gets fewer rows.
pub(super) fn run_trials(
    program: &Program,
    widths: [usize; 3],
    count: usize,
) -> Vec<Vec<Vec<f32>>> {
    let cost: u64 = program.step_costs().iter().sum();
    let rows = (limits::LOAD_WORK / cost.max(1)).clamp(1, TRIAL_ROWS);
    let mut scratch = program.scratch();
    let mut outputs = vec![Vec::new(); count];
    let masks = vec![1.0; widths[Buffer::Masks as usize]];
    let memory = vec![0.0; widths[Buffer::Memory as usize]];
    for seed in 0..rows {
        let observations = trial_row(seed, widths[Buffer::Observations as usize]);
        let inputs = Inputs {
            // A model must be read in the same way on every CPU.
            kernel: Kernel::best().lockstep(),
            buffers: [&observations, &masks, &memory].map(|row| Rows::gapless(row, row.len())),
            draws: &[Draws::default()],
            greedy: true,
            temperature: 1.0,
        };
        program.run(&mut scratch, &inputs, 0..usize::MAX);
        for (index, rows) in outputs.iter_mut().enumerate() {
            rows.push(program.output(index, &scratch, &inputs).row(0).to_vec());
        }
    }
    outputs
}

/// What an output that may hold probabilities gave on the trial rows.
pub(super) struct Samples {
    rows: Vec<Vec<f32>>,
    /// How far from 1 the probabilities of a branch may add up to.
    tolerance: f32,
}

impl Samples {
    /// `None` if the rows show that the output holds no probabilities, or show nothing.
    pub(super) fn new(mut rows: Vec<Vec<f32>>, ancestry: &Ancestry) -> Option<Self> {
        rows.retain(|row| !row.iter().any(|value| value.is_nan()));
        let first = rows.first()?;
        let varies = rows.iter().any(|row| row != first);
        // A distributional DQN sums a softmax into each Q-value.
        let is_summed = ancestry.ends_with_any(&["ReduceSum", "ReduceMean"]);
        let tolerance = if ancestry.ends_with_any(&SOFTMAXES) && !is_summed {
            // Clipping or quantising a softmax moves its sum.
            0.25
        } else if ancestry.ends_with_any(&["Exp", "Div", "Reciprocal", "LpNormalization"]) {
            0.05
        } else if varies || ancestry.ends_with_any(&["ArgMax", "OneHot", "Equal", "Sigmoid"]) {
            // Two unrelated sigmoids are each near a half, so the sum must be exact.
            1e-5
        } else {
            return None;
        };
        let is_in_range =
            |column: &usize| rows.iter().all(|row| (0.0..=1.0 + tolerance).contains(&row[*column]));
        let has_two = (0..first.len()).filter(is_in_range).nth(1).is_some();
        has_two.then_some(Self { rows, tolerance })
    }

    /// Whether these columns are the probabilities of `branches` branches.
    fn add_up_to(&self, columns: Range<usize>, branches: f32) -> bool {
        self.rows.iter().all(|row| {
            let values = &row[columns.clone()];
            let error = (values.iter().sum::<f32>() - branches).abs();
            let is_in_range = |value: &f32| (0.0..=1.0 + self.tolerance).contains(value);
            values.iter().all(is_in_range) && error <= self.tolerance
        })
    }

    /// Whether these columns are the probabilities of one branch.
    pub(super) fn is_distribution(&self, columns: Range<usize>) -> bool {
        self.add_up_to(columns, 1.0)
    }

    /// Whether all columns are probabilities, of however many branches.
    pub(super) fn are_probabilities(&self) -> bool {
        let first = &self.rows[0];
        let branches = libm::roundf(first.iter().sum());
        branches >= 1.0
            && 2.0 * branches <= first.len() as f32
            && self.add_up_to(0..first.len(), branches)
    }
}
