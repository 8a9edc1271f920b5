//! The rows of a batch that somebody is looking at, and what their policies said of them.

use super::PolicyStamp;
use crate::pool::lock;
use crate::table::make_room;
use std::ops::Range;
use std::sync::{Mutex, PoisonError};
use throng_policies::{Explanation, Runner, Tile};

#[derive(Default)]
struct Answers {
    probabilities: Vec<f32>,
    values: Vec<Option<f32>>,
}

#[derive(Default)]
pub(crate) struct ExplainedRows {
    /// In ascending order, each with the policy that it was given to.
    rows: Vec<(usize, PolicyStamp)>,
    choices: usize,
    answers: Mutex<Answers>,
}

pub(crate) struct ExplainedRow<'a> {
    pub(crate) row: usize,
    pub(crate) policy: &'a PolicyStamp,
    pub(crate) probabilities: &'a [f32],
    pub(crate) value: Option<f32>,
}

impl ExplainedRows {
    pub(crate) fn row_bytes(choices: usize) -> usize {
        size_of::<(usize, PolicyStamp)>() + size_of::<Option<f32>>() + size_of::<f32>() * choices
    }

    pub(super) fn make_room(&mut self, rows: usize, choices: usize) {
        let answers = self.answers.get_mut().unwrap_or_else(PoisonError::into_inner);
        make_room(&mut self.rows, rows);
        make_room(&mut answers.probabilities, rows * choices);
        make_room(&mut answers.values, rows);
        self.choices = choices;
    }

    pub(super) fn ask(&mut self, rows: impl Iterator<Item = (usize, PolicyStamp)>) {
        let answers = self.answers.get_mut().unwrap_or_else(PoisonError::into_inner);
        self.rows.extend(rows);
        answers.probabilities.clear();
        answers.probabilities.resize(self.rows.len() * self.choices, f32::NAN);
        answers.values.clear();
        answers.values.resize(self.rows.len(), None);
    }

    pub(super) fn clear(&mut self) {
        self.rows.clear();
    }

    /// Has `runner` explain those that are among the `rows` of the tile that it has just finished.
    #[inline]
    pub(super) fn answer(&self, runner: &dyn Runner, tile: &Tile, rows: Range<usize>) {
        let position = |bound: usize| self.rows.partition_point(|&(row, _)| row < bound);
        for index in position(rows.start)..position(rows.end) {
            let Answers { probabilities, values } = &mut *lock(&self.answers);
            let mut explanation =
                Explanation::new(&mut probabilities[index * self.choices..][..self.choices]);
            runner.explain(tile, self.rows[index].0 - rows.start, &mut explanation);
            values[index] = explanation.value;
        }
    }

    pub(crate) fn for_each(&self, mut visit: impl FnMut(ExplainedRow)) {
        let answers = lock(&self.answers);
        for (index, (row, policy)) in self.rows.iter().enumerate() {
            visit(ExplainedRow {
                row: *row,
                policy,
                probabilities: &answers.probabilities[index * self.choices..][..self.choices],
                value: answers.values[index],
            });
        }
    }
}
