//! Finds the inputs that are recurrent memory, and the output that each pairs with.

use super::survey::{InputFacts, OutputFacts, Survey};
use crate::model::flow::Distance;
use crate::model::memory::evident_window;
use std::collections::BTreeSet;

/// Why an input and an output are taken for a pair. The strongest evidence is first.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub(super) enum Evidence {
    RecurrentLayer,
    Window,
    Names,
    Shapes,
}

impl Evidence {
    pub(super) fn reason(self) -> &'static str {
        match self {
            Self::RecurrentLayer => "the two are the state of a recurrent layer",
            Self::Window => "the graph joins the output to the end of the input",
            Self::Names => "their names and sizes match",
            Self::Shapes => "the output is computed from the input, and has its size",
        }
    }
}

/// An input and an output, by their places in the survey. The likeliest pair sorts first.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub(super) struct Pair {
    pub(super) evidence: Evidence,
    distance: Option<Distance>,
    pub(super) input: usize,
    pub(super) output: usize,
}

/// The pairs of a graph, in the order of their inputs. `observation` is never one of them.
pub(super) fn find_pairs(survey: &Survey, observation: Option<usize>) -> Vec<Pair> {
    let joined = survey.flow.joined_pairs();
    let mut candidates = Vec::new();
    for (input, facts) in survey.inputs.iter().enumerate() {
        if Some(input) == observation || facts.width() == 0 || facts.is_sequence_length {
            continue;
        }
        for (output, next) in survey.outputs.iter().enumerate() {
            let distance = next.ancestry.distance(facts.name);
            if let Some(evidence) = weigh(survey, &joined, facts, next) {
                candidates.push(Pair { evidence, distance, input, output });
            }
        }
    }
    candidates.sort();
    let mut pairs: Vec<Pair> = Vec::new();
    for candidate in candidates {
        let clashes =
            |pair: &Pair| pair.input == candidate.input || pair.output == candidate.output;
        let leaves_an_output = pairs.len() + 1 < survey.outputs.len();
        if leaves_an_output && !pairs.iter().any(clashes) {
            pairs.push(candidate);
        }
    }
    pairs.sort_by_key(|pair| pair.input);
    pairs
}

fn weigh(
    survey: &Survey,
    joined: &BTreeSet<(&str, &str)>,
    input: &InputFacts,
    output: &OutputFacts,
) -> Option<Evidence> {
    let names_match = input.words.pairs_with(&output.words) && !input.words.is_observation();
    let Ok(shape) = &output.shape else {
        // Compiling this pair then reports why the output cannot be computed.
        return names_match.then_some(Evidence::Names);
    };
    let is_window = evident_window(&input.shape, shape).is_some();
    let has_same_size = output.width() == Some(input.width());
    if !is_window && !has_same_size {
        return None;
    }
    if input.is_initial_state && has_same_size && output.ancestry.is_direct(input.name) {
        return Some(Evidence::RecurrentLayer);
    }
    if is_window && joined.contains(&(input.name, survey.flow.original(output.name))) {
        return Some(Evidence::Window);
    }
    let is_other = |other: &&InputFacts| other.name != input.name;
    let mut others = survey.inputs.iter().filter(is_other);
    let is_echo = !others.any(|other| output.ancestry.contains(other.name));
    if names_match && (input.words.is_memory() || !is_echo) && !output.words.is_action() {
        return Some(Evidence::Names);
    }
    let words = &input.words;
    let has_other_name = words.is_observation() || words.is_noise() || words.is_mask();
    let could_be_state = input.is_float && !has_other_name && !is_echo;
    let could_be_next = !output.words.is_action() && !output.words.is_value();
    let is_likely = could_be_state && could_be_next && is_used_as_state(survey, input, output);
    is_likely.then_some(Evidence::Shapes)
}

/// A state is carried over or feeds the actions. An action that merely has the size of an input
/// does neither: nothing else is computed from it, and no other output needs that input.
fn is_used_as_state(survey: &Survey, input: &InputFacts, output: &OutputFacts) -> bool {
    let Some(distance) = output.ancestry.distance(input.name) else { return false };
    survey.outputs.iter().filter(|other| other.name != output.name).any(|other| {
        let Some(from_input) = other.ancestry.distance(input.name) else { return false };
        // One number that no layer lies before is a sum over the output, such as its likelihood.
        let is_summary = other.width() == Some(1) && input.width() > 1 && from_input.layers == 0;
        let is_estimate = other.width() == Some(1) && other.words.is_value();
        let feeds_it = survey.layers_between(output, other).is_some();
        !is_summary && !is_estimate && (distance.layers == 0 || feeds_it)
    })
}
