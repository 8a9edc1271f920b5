//! Works out what each output is, and which of them hold the actions.

use super::survey::{InputFacts, OutputFacts, Survey};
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

    /// Whether it could hold actions after all.
    pub(super) fn is_open(self) -> bool {
        matches!(self, Self::Candidate | Self::UnnamedValue)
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
            Self::UnnamedValue => "it looks like a value estimate, beside a likelier output",
            Self::Candidate => "it could hold actions, but is not read",
        }
    }
}

/// Whether the output is its inputs again, perhaps normalised.
fn is_echo(survey: &Survey, output: &OutputFacts) -> bool {
    let sources = survey.inputs.iter().filter(|input| output.ancestry.contains(input.name));
    let has_their_size = output.width() == Some(sources.map(InputFacts::width).sum());
    let has_layers = |output: &OutputFacts| output.ancestry.has_layers();
    has_their_size && !has_layers(output) && survey.outputs.iter().any(has_layers)
}

fn plain_class(survey: &Survey, output: &OutputFacts) -> Class {
    let words = &output.words;
    let is_one_float = output.width().is_none_or(|width| width == 1) && !output.holds_indices();
    let mut others = survey.outputs.iter().filter(|other| other.name != output.name);
    // A speed `v` beside a turn rate is bounded as that is.
    let is_like_the_rest = output.is_bounded()
        && others.clone().all(|other| other.is_bounded() && other.width() == Some(1));
    if output.ancestry.is_empty() {
        Class::Constant
    } else if is_echo(survey, output) && !words.is_action() {
        Class::Echo
    } else if is_one_float && (words.is_value() || words.is_q_values()) && !is_like_the_rest {
        Class::NamedValue
    } else if words.is_deviation()
        && !words.is_continuous()
        && others.any(|other| output.width().is_none() || other.width() >= output.width())
    {
        Class::Deviation
    } else if is_one_float && words.is_likelihood() {
        Class::Likelihood
    } else {
        Class::Candidate
    }
}

/// The class of each output. Those in `memory` are already known.
pub(super) fn classify(survey: &Survey, memory: impl Iterator<Item = usize>) -> Vec<Class> {
    let mut classes =
        Vec::from_iter(survey.outputs.iter().map(|output| plain_class(survey, output)));
    for index in memory {
        classes[index] = Class::Memory;
    }
    // One number after a wide output may be a critic's opinion of that action.
    demote(survey, &mut classes, Class::Features, |output, other| {
        let is_head = other.width() != Some(1) || other.holds_indices() || other.is_bounded();
        let feeds_it = survey.layers_between(output, other).is_some_and(|layers| layers > 0);
        feeds_it && (is_head || other.words.is_action())
    });
    demote(survey, &mut classes, Class::UnnamedValue, |output, other| {
        let is_number = |output: &OutputFacts| output.width() == Some(1) && !output.holds_indices();
        let is_bare_number = |output: &OutputFacts| is_number(output) && !output.is_bounded();
        // A board game's value is bounded, and lies beside the policy's scores.
        let is_beside_scores =
            other.is_discrete() && (other.words.is_only_action() || output.words.is_made_up());
        let is_less_likely =
            is_bare_number(output) && (!is_bare_number(other) || other.words.is_action());
        if is_number(output) { is_less_likely || is_beside_scores } else { output.words.is_value() }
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

fn candidates(classes: &[Class]) -> Vec<usize> {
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
    // Q-values may be a critic's, unless they are computed from the other candidates.
    let is_named = |&&index: &&usize| {
        let output = &outputs[index];
        let is_part =
            |&other: &usize| other == index || !are_separate_heads(output, &outputs[other]);
        output.words.is_action() && (!output.words.is_q_values() || candidates.iter().all(is_part))
    };
    let named = candidates.iter().find(is_named);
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
