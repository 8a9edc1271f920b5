//! Tries what an input does to the choices of an output: it may block them, or be added to them.

use super::survey::{InputFacts, OutputFacts};
use super::trial::Trial;
use crate::sampling::most_likely;
use std::ops::Range;

/// How many choices are tried.
const TRIED_CHOICES: usize = 6;
/// A logit that falls by this much has lost over 99% of its chance.
const COLLAPSE: f32 = 5.0;
/// More than any difference between two scores, and less than any.
const LARGE: f32 = 1000.0;
const SMALL: f32 = 1e-4;

/// An input that reaches an output after its last layer, with one value for each choice.
pub(super) struct MaskTrial<'a> {
    trial: &'a Trial,
    input: &'a InputFacts<'a>,
    output: &'a OutputFacts<'a>,
    branches: Vec<usize>,
}

impl<'a> MaskTrial<'a> {
    pub(super) fn new(
        trial: &'a Trial,
        input: &'a InputFacts,
        output: &'a OutputFacts,
    ) -> Option<Self> {
        let width = input.width();
        let branches = output.choice_counts.clone().unwrap_or_else(|| vec![width]);
        let has_room = output.holds_indices() || output.width()? >= width;
        let fits = has_room && branches.iter().sum::<usize>() == width && !branches.contains(&0);
        let is_direct = output.ancestry.is_direct(input.name);
        (width > 1 && fits && is_direct).then_some(Self { trial, input, output, branches })
    }

    /// The indices, or the scores. Continuous actions may come before those.
    fn run(&self, mask: &[f32]) -> Option<Vec<f32>> {
        let mut values = self.trial.run(self.output.name, 0, &[(self.input.name, mask)])?;
        if !self.output.holds_indices() {
            values.drain(..values.len() - mask.len());
        }
        Some(values)
    }

    fn tried_choices(&self) -> Range<usize> {
        0..self.input.width().min(TRIED_CHOICES)
    }

    /// Whether the graph chooses whichever choice is `marked`, when the others have `rest`.
    fn follows(&self, marked: f32, rest: f32) -> bool {
        self.tried_choices().all(|choice| {
            let wanted = Vec::from_iter(self.branches.iter().map(|size| choice % size));
            let mut mask = Vec::new();
            for (&size, &wanted) in self.branches.iter().zip(&wanted) {
                mask.extend((0..size).map(|at| if at == wanted { marked } else { rest }));
            }
            self.run(&mask).is_some_and(|values| match self.output.holds_indices() {
                true => values.into_iter().eq(wanted.iter().map(|&index| index as f32)),
                false => most_likely(values.into_iter()) == Some(wanted[0]),
            })
        })
    }

    /// Whether the input is added to the scores, as a mask of 0 and minus infinity is.
    pub(super) fn is_added(&self) -> bool {
        self.input.is_float && self.follows(-LARGE, -2.0 * LARGE) && !self.follows(SMALL, 0.0)
    }

    /// The number with which the input allows a choice, if it plainly blocks them: 1, or else 0.
    pub(super) fn allowing_value(&self) -> Option<f32> {
        [1.0, 0.0].into_iter().find(|&allowed| match self.output.holds_indices() {
            true => self.follows(allowed, 1.0 - allowed),
            false => self.collapses_scores(allowed) == Some(true),
        })
    }

    /// The same for an input that is known to be a mask, but may lower a score by only a little.
    pub(super) fn likely_allowing_value(&self) -> f32 {
        let all_ones = self.run(&vec![1.0; self.input.width()]).unwrap_or_default();
        let are_all_replaced =
            all_ones.len() > 1 && all_ones.iter().all(|score| *score == all_ones[0]);
        if are_all_replaced && !self.output.holds_indices() { 0.0 } else { 1.0 }
    }

    /// Whether blocking a choice takes its score to a far lower number, or to zero.
    fn collapses_scores(&self, allowed: f32) -> Option<bool> {
        let mut mask = vec![allowed; self.input.width()];
        let open = self.run(&mask)?;
        let mut collapsed = 0;
        for choice in self.tried_choices() {
            mask[choice] = 1.0 - allowed;
            let (before, after) = (open[choice], self.run(&mask)?[choice]);
            mask[choice] = allowed;
            // A gain on a bounded continuous action takes it to zero as well.
            let is_zeroed = after == 0.0 && before != 0.0 && !self.output.is_bounded();
            let vanishes = after > 0.0 && after < before / 1000.0;
            if after < before - COLLAPSE || is_zeroed || vanishes {
                collapsed += 1;
            } else if before != 0.0 || after != 0.0 {
                return Some(false);
            }
        }
        Some(collapsed > 0)
    }
}
