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
    CarriedAndNamed,
    Carried,
    Names,
    Shapes,
}

impl Evidence {
    pub(super) fn reason(self) -> &'static str {
        match self {
            Self::RecurrentLayer => "the two are the state of a recurrent layer",
            Self::Window => "the graph joins the output to the end of the input",
            Self::CarriedAndNamed => {
                "the input is carried over into the output, and their names match"
            }
            Self::Carried => "the input is carried over into the output, which has its size",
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

impl Pair {
    /// Whether the input cannot well be an observation. A model of the world has `next_state` too.
    pub(super) fn is_sure(&self, survey: &Survey) -> bool {
        let is_named_as_memory = survey.inputs[self.input].words.is_only_memory();
        match self.evidence {
            Evidence::RecurrentLayer | Evidence::Window => true,
            Evidence::CarriedAndNamed | Evidence::Carried | Evidence::Names => is_named_as_memory,
            Evidence::Shapes => false,
        }
    }
}

/// The pairs of a graph, in the order of their inputs. They leave an observation and an action.
pub(super) fn find_pairs(survey: &Survey) -> Vec<Pair> {
    let joined = survey.flow.joined_pairs();
    let mut candidates = Vec::new();
    for (input, facts) in survey.inputs.iter().enumerate() {
        if facts.width() == 0 || facts.is_sequence_length || facts.words.is_observation() {
            continue;
        }
        for (output, next) in survey.outputs.iter().enumerate() {
            let Some(evidence) = weigh(survey, &joined, facts, next) else { continue };
            // The first input is most often the observation, and a hidden layer may have its size.
            if evidence != Evidence::Shapes || input > 0 || facts.words.is_only_memory() {
                let distance = next.ancestry.distance(facts.name);
                candidates.push(Pair { evidence, distance, input, output });
            }
        }
    }
    candidates.sort();
    let mut pairs: Vec<Pair> = Vec::new();
    for candidate in candidates {
        let clashes =
            |pair: &Pair| pair.input == candidate.input || pair.output == candidate.output;
        let is_left = |input: &usize| {
            let is_paired = pairs.iter().chain([&candidate]).any(|pair| pair.input == *input);
            !is_paired && survey.is_read(&survey.inputs[*input])
        };
        let leaves_an_input = (0..survey.inputs.len()).any(|input| is_left(&input));
        let leaves_an_output = pairs.len() + 1 < survey.outputs.len();
        if leaves_an_input && leaves_an_output && !pairs.iter().any(clashes) {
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
    let names_match = input.words.pairs_with(&output.words) && !output.words.is_only_action();
    let Ok(shape) = &output.shape else {
        // Compiling this pair then reports why the output cannot be computed.
        return names_match.then_some(Evidence::Names);
    };
    let is_window = evident_window(&input.shape, shape).is_some();
    let has_same_size = output.width() == Some(input.width());
    if !is_window && !has_same_size {
        return None;
    }
    let is_carried = has_same_size && output.ancestry.is_direct(input.name);
    if input.is_initial_state && is_carried {
        return Some(Evidence::RecurrentLayer);
    }
    if is_window && joined.contains(&(input.name, survey.flow.original(output.name))) {
        return Some(Evidence::Window);
    }
    let mut others = survey.inputs.iter().filter(|other| other.name != input.name);
    if !others.any(|other| output.ancestry.contains(other.name)) {
        // It is a counter, or else a copy or a normalisation of an observation.
        let changes = output.ancestry.distance(input.name) != Some(Distance::COPY);
        let is_counter = input.words.is_memory() || output.words.is_next();
        return (names_match && changes && is_counter).then_some(Evidence::Names);
    }
    let is_used = is_used_as_state(survey, input, output);
    if names_match {
        let is_likely = is_used || is_window || input.words.is_only_memory();
        let evidence = if is_carried { Evidence::CarriedAndNamed } else { Evidence::Names };
        return is_likely.then_some(evidence);
    }
    let could_be_state = input.is_float && !input.words.is_noise() && !input.words.is_mask();
    let has_other_name = output.words.is_action() || output.words.is_value();
    let could_be_next = output.words.is_memory() || !has_other_name;
    let evidence = if is_carried { Evidence::Carried } else { Evidence::Shapes };
    (could_be_state && could_be_next && is_used).then_some(evidence)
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
