//! Works out what each output is, and which of them hold the actions.

use super::survey::{OutputFacts, Survey};
use crate::model::contract::ACTION_NAMES;
use crate::model::names::bare;

/// What an output is, by the evidence of the graph and its name.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Class {
    Constant,
    Echo,
    NamedValue,
    Deviation,
    Likelihood,
    Memory,
    Features,
    UnnamedValue,
    Candidate,
}

impl Class {
    /// Whether it holds no actions, beyond any reasonable doubt.
    pub(super) fn is_plainly_no_action(self) -> bool {
        use Class::*;
        matches!(self, Constant | Echo | NamedValue | Deviation | Likelihood)
    }

    pub(super) fn is_value(self) -> bool {
        matches!(self, Self::NamedValue | Self::UnnamedValue)
    }

    pub(super) fn reason(self) -> &'static str {
        match self {
            Self::Constant => "it depends on no input",
            Self::Echo => "it repeats an input, with no layer between them",
            Self::NamedValue => "it is one number, and is named as a value estimate",
            Self::Deviation => "it is named as the spread of a distribution",
            Self::Likelihood => "it is one number, and is named as a likelihood",
            Self::Memory => "it is the next value of an input",
            Self::Features => "it is a hidden layer, from which another output is computed",
            Self::UnnamedValue => {
                "it is one unbounded number beside a likelier output, like a value estimate"
            }
            Self::Candidate => "it could hold actions, but is not read",
        }
    }
}

fn is_bounded(output: &OutputFacts) -> bool {
    output.ancestry.ends_with_any(&["Tanh", "Clip", "Sigmoid", "Softsign", "HardSigmoid"])
}

fn plain_class(output: &OutputFacts, graph_has_layers: bool) -> Class {
    let is_one_float = output.width().is_none_or(|width| width == 1) && !output.holds_indices();
    if output.ancestry.is_empty() {
        Class::Constant
    } else if graph_has_layers && !output.ancestry.has_layers() {
        Class::Echo
    } else if is_one_float && output.words.is_value() {
        Class::NamedValue
    } else if output.words.is_deviation() && !output.words.is_continuous() {
        Class::Deviation
    } else if is_one_float && output.words.is_likelihood() {
        Class::Likelihood
    } else {
        Class::Candidate
    }
}

/// The class of each output. Those in `memory` are already known.
pub(super) fn classify(survey: &Survey, memory: &[usize]) -> Vec<Class> {
    let graph_has_layers = survey.outputs.iter().any(|output| output.ancestry.has_layers());
    let mut classes =
        Vec::from_iter(survey.outputs.iter().map(|output| plain_class(output, graph_has_layers)));
    for &index in memory {
        classes[index] = Class::Memory;
    }
    // One number after a wide output may be a critic's opinion of that action.
    demote(survey, &mut classes, Class::Features, |output, other| {
        let is_head = other.width() != Some(1) || other.holds_indices() || is_bounded(other);
        let feeds_it = survey.layers_between(output, other).is_some_and(|layers| layers > 0);
        feeds_it && (is_head || other.words.is_action())
    });
    demote(survey, &mut classes, Class::UnnamedValue, |output, other| {
        let is_bare_number = |output: &OutputFacts| {
            output.width() == Some(1) && !output.holds_indices() && !is_bounded(output)
        };
        is_bare_number(output) && (!is_bare_number(other) || other.words.is_action())
    });
    classes
}

/// Gives `class` to each candidate that is not named as an action and `yields_to` another.
fn demote(
    survey: &Survey,
    classes: &mut [Class],
    class: Class,
    yields_to: impl Fn(&OutputFacts, &OutputFacts) -> bool,
) {
    for (index, output) in survey.outputs.iter().enumerate() {
        let mut others = candidates(classes).into_iter().filter(|&other| other != index);
        let is_open = classes[index] == Class::Candidate && !output.words.is_action();
        if is_open && others.any(|other| yields_to(output, &survey.outputs[other])) {
            classes[index] = class;
        }
    }
}

pub(super) fn candidates(classes: &[Class]) -> Vec<usize> {
    (0..classes.len()).filter(|&index| classes[index] == Class::Candidate).collect()
}

/// The output that most likely holds actions, and why. `None` if the graph has no output.
pub(super) fn likeliest(survey: &Survey, classes: &[Class]) -> Option<(usize, &'static str)> {
    const NAMED: &str = "it is named as the actions";
    let outputs = &survey.outputs;
    let called = |name: &&str| outputs.iter().position(|output| bare(output.name) == *name);
    if let Some(index) = ACTION_NAMES.iter().find_map(called) {
        return Some((index, NAMED));
    }
    let candidates = candidates(classes);
    let named = candidates.iter().find(|&&index| outputs[index].words.is_action());
    match (named, &candidates[..]) {
        _ if outputs.len() == 1 => Some((0, "it is the only output")),
        (_, &[only]) => Some((only, "every other output is something else")),
        (Some(&named), _) => Some((named, NAMED)),
        (None, &[first, ..]) => Some((first, "it is the first output that could hold actions")),
        (None, []) => {
            let first = classes.iter().position(|&class| class != Class::Memory)?;
            Some((first, "no output looks like actions, and it is the first"))
        }
    }
}

/// Whether two outputs come from different last layers, as the heads of one policy do.
pub(super) fn are_separate_heads(first: &OutputFacts, second: &OutputFacts) -> bool {
    let reads = |output: &OutputFacts, other: &OutputFacts| {
        other.ancestry.last_layers().any(|layer| output.ancestry.contains(layer))
    };
    !reads(first, second) && !reads(second, first)
}
