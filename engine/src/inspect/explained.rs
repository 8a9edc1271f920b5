//! The rows of a batch that belong to marked agents, and what their policies said of them.

use crate::crowd::PolicyStamp;
use crate::memory::make_room;
use crate::pool::lock;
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

pub(super) struct ExplainedRow<'a> {
    pub(super) row: usize,
    pub(super) policy: &'a PolicyStamp,
    pub(super) probabilities: &'a [f32],
    pub(super) value: Option<f32>,
}

impl ExplainedRows {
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

    pub(crate) fn clear(&mut self) {
        self.rows.clear();
    }

    pub(super) fn is_empty(&self) -> bool {
        self.rows.is_empty()
    }

    /// Has `runner` explain those that are among the `rows` of the tile that it has just finished.
    #[inline]
    pub(crate) fn answer(&self, runner: &dyn Runner, tile: &Tile, rows: Range<usize>) {
        let place = |bound: usize| self.rows.partition_point(|&(row, _)| row < bound);
        for index in place(rows.start)..place(rows.end) {
            let Answers { probabilities, values } = &mut *lock(&self.answers);
            let mut explanation =
                Explanation::new(&mut probabilities[index * self.choices..][..self.choices]);
            runner.explain(tile, self.rows[index].0 - rows.start, &mut explanation);
            values[index] = explanation.value;
        }
    }

    pub(super) fn iter(&mut self) -> impl Iterator<Item = ExplainedRow<'_>> {
        let answers = &*self.answers.get_mut().unwrap_or_else(PoisonError::into_inner);
        let choices = self.choices;
        self.rows.iter().enumerate().map(move |(index, (row, policy))| ExplainedRow {
            row: *row,
            policy,
            probabilities: &answers.probabilities[index * choices..][..choices],
            value: answers.values[index],
        })
    }
}
