//! Matches a model's action outputs to a game's actions.

use super::manifest::ActionKind;
use super::names::Name;
use super::samples::Samples;
use crate::graph::Value;
use crate::ops::Randomness;
use crate::{ActionSpec, Spec};
use std::ops::Range;

/// One output that holds actions.
pub(super) struct Head {
    pub(super) output: String,
    pub(super) kind: ActionKind,
    pub(super) width: usize,
    /// Empty if the sizes come from the game.
    pub(super) branches: Vec<usize>,
    /// Whether scores of choices are probabilities, and not logits.
    pub(super) are_probabilities: bool,
    /// What it gave on trial rows, if it may hold probabilities that no softmax hands straight on.
    pub(super) samples: Option<Samples>,
    /// For the continuous part of a head whose meaning comes from the game.
    pub(super) clip: Option<(f32, f32)>,
    /// For each index that the graph chose, the probabilities that it chose from.
    pub(super) drawn_from: Vec<Option<Value>>,
    /// The graph's random operations that it depends on.
    pub(super) randomness: Randomness,
}

/// Turns some columns of one head into part of an action.
pub(super) struct Route {
    pub(super) head: usize,
    pub(super) columns: Range<usize>,
    pub(super) target: Target,
}

pub(super) enum Target {
    Continuous {
        start: usize,
        clip: Option<(f32, f32)>,
    },
    /// Logits, unless they are probabilities.
    Scores {
        branch: usize,
        mask: Range<usize>,
        are_probabilities: bool,
        /// Whether the largest is taken outside greedy mode too.
        takes_largest: bool,
    },
    Index {
        branch: usize,
    },
    /// A two-way branch trained as a continuous value, as Godot RL does for mixed actions.
    Sign {
        branch: usize,
        mask: Range<usize>,
    },
}

/// Whether a head's scores are Q-values, which are never sampled.
pub(super) fn takes_largest(head: &Head) -> bool {
    match head.kind {
        ActionKind::Auto => Name::new(&head.output).is_q_values(),
        kind => kind == ActionKind::QValues,
    }
}

fn scores(head: &Head, columns: Range<usize>, branch: usize, mask: Range<usize>) -> Target {
    let seem_probabilities = head.kind == ActionKind::Auto
        && head.samples.as_ref().is_some_and(|samples| samples.is_distribution(columns));
    let are_probabilities = head.are_probabilities || seem_probabilities;
    Target::Scores { branch, mask, are_probabilities, takes_largest: takes_largest(head) }
}

pub(super) fn describe(heads: &[Head]) -> String {
    let one = |Head { output, kind, width, branches, .. }: &Head| match (kind, branches.is_empty())
    {
        (ActionKind::Values, _) => format!("{width} continuous (`{output}`)"),
        (ActionKind::Auto, _) => {
            format!("{width} values, read as continuous actions and then logits (`{output}`)")
        }
        (ActionKind::Logits | ActionKind::Probabilities | ActionKind::QValues, true) => {
            format!("discrete branches of {width} choices in all (`{output}`)")
        }
        (ActionKind::Indices | ActionKind::Signs, true) => {
            format!("{width} discrete branches (`{output}`)")
        }
        (_, false) => format!("discrete branches {branches:?} (`{output}`)"),
    };
    heads.iter().map(one).collect::<Vec<_>>().join(" and ")
}

/// Gives `spec` actions that the heads fit.
pub(super) fn natural_actions(heads: &[Head], spec: Spec) -> Spec {
    let (mut continuous, mut branches) = (0, Vec::new());
    for head in heads {
        match head.kind {
            ActionKind::Auto | ActionKind::Values => continuous += head.width,
            _ if !head.branches.is_empty() => branches.extend(&head.branches),
            ActionKind::Logits | ActionKind::Probabilities | ActionKind::QValues => {
                branches.push(head.width)
            }
            // Nothing says how many choices there are.
            ActionKind::Indices | ActionKind::Signs => {
                branches.extend(std::iter::repeat_n(2, head.width))
            }
        }
    }
    spec.continuous_actions(continuous).discrete_actions(branches)
}

/// Routes every column of every head, or returns `None` if they do not fit `actions`.
pub(super) fn route(
    heads: &[Head],
    actions: &ActionSpec,
    signs_allowed: bool,
) -> Option<Vec<Route>> {
    let mut routes = Vec::new();
    let (mut continuous, mut branches) = (0, actions.branch_columns().enumerate());
    for (index, head) in heads.iter().enumerate() {
        let values = match head.kind {
            ActionKind::Values => head.width,
            ActionKind::Auto => actions.continuous(),
            ActionKind::Logits | ActionKind::Probabilities | ActionKind::QValues => 0,
            ActionKind::Indices | ActionKind::Signs => 0,
        };
        if values > head.width {
            return None;
        }
        if values > 0 {
            let target = Target::Continuous { start: continuous, clip: head.clip };
            routes.push(Route { head: index, columns: 0..values, target });
            continuous += values;
        }
        let as_signs = signs_allowed
            && head.kind == ActionKind::Auto
            && head.width == values + actions.branches().len()
            && actions.branches().iter().all(|&size| size == 2);
        let (mut column, mut declared) = (values, head.branches.iter());
        while column < head.width {
            let (branch, mask) = branches.next()?;
            if declared.next().is_some_and(|&size| size != mask.len()) {
                return None;
            }
            let is_sign = as_signs || head.kind == ActionKind::Signs;
            let width = if is_sign || head.kind == ActionKind::Indices { 1 } else { mask.len() };
            if width > head.width - column {
                return None;
            }
            let columns = column..column + width;
            let target = match head.kind {
                ActionKind::Indices => Target::Index { branch },
                _ if is_sign => Target::Sign { branch, mask },
                _ => scores(head, columns.clone(), branch, mask),
            };
            routes.push(Route { head: index, columns, target });
            column += width;
        }
    }
    (continuous == actions.continuous() && branches.next().is_none()).then_some(routes)
}
