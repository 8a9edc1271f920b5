//! The facts about a graph's inputs and outputs from which their roles are worked out.

use super::trial::Trial;
use crate::error::{LoadError, Result, ensure};
use crate::graph::Kind;
use crate::limits;
use crate::model::flow::{Ancestry, Distance, Flow, SOFTMAXES};
use crate::model::names::Name;
use crate::model::probe::bind_every_input;
use crate::model::{ModelSource, Probe};
use crate::onnx::element_kind;

pub(super) struct InputFacts<'a> {
    pub(super) name: &'a str,
    pub(super) words: Name,
    pub(super) shape: Vec<usize>,
    pub(super) is_float: bool,
    /// Whether a recurrent layer starts from it.
    pub(super) is_initial_state: bool,
    /// Whether it tells a recurrent layer how long its sequence is.
    pub(super) is_sequence_length: bool,
}

impl InputFacts<'_> {
    pub(super) fn width(&self) -> usize {
        self.shape.iter().product()
    }
}

pub(super) struct OutputFacts<'a> {
    pub(super) name: &'a str,
    pub(super) words: Name,
    /// An error if Throng cannot compute it.
    pub(super) shape: Result<Vec<usize>, LoadError>,
    pub(super) is_float: bool,
    /// If the graph chooses each value among several, how many.
    pub(super) choice_counts: Option<Vec<usize>>,
    pub(super) ancestry: Ancestry<'a>,
}

impl OutputFacts<'_> {
    pub(super) fn width(&self) -> Option<usize> {
        Some(self.shape.as_ref().ok()?.iter().product())
    }

    /// Whether it is squashed or clipped, as continuous actions often are.
    pub(super) fn is_bounded(&self) -> bool {
        let bounds =
            self.ancestry.ends_with_any(&["Tanh", "Clip", "Sigmoid", "Softsign", "HardSigmoid"]);
        bounds && !self.ends_in_softmax()
    }

    pub(super) fn ends_in_softmax(&self) -> bool {
        self.ancestry.ends_with_any(&SOFTMAXES)
    }

    /// Whether it plainly holds choices or their scores.
    pub(super) fn is_discrete(&self) -> bool {
        let is_named = self.words.is_logits() || self.words.is_q_values();
        is_named || self.holds_indices() || self.ends_in_softmax()
    }

    pub(super) fn holds_indices(&self) -> bool {
        !self.is_float || self.choice_counts.is_some()
    }
}

pub(super) struct Survey<'a> {
    pub(super) flow: Flow<'a>,
    pub(super) inputs: Vec<InputFacts<'a>>,
    pub(super) outputs: Vec<OutputFacts<'a>>,
    pub(super) trial: Trial,
}

impl<'a> Survey<'a> {
    pub(super) fn of(source: &'a ModelSource) -> Result<Self> {
        let document = &*source.document;
        let limit = limits::SURVEYED_TENSORS;
        ensure!(
            document.inputs.len().max(document.outputs.len()) <= limit,
            Manifest,
            "it has more than {limit} inputs or outputs, so their roles are not worked out; write its manifest by hand"
        );
        let flow = Flow::of(document);
        let states = flow.initial_states();
        let lengths = flow.sequence_lengths();
        let mut importer = source.importer();
        let layout = bind_every_input(source, &mut importer)?;
        let mut inputs = Vec::new();
        for (input, field) in document.inputs.iter().zip(layout.fields()) {
            let facts = InputFacts {
                name: &input.name,
                words: Name::new(&input.name),
                shape: field.shape().dims().to_vec(),
                is_float: element_kind(input.element_type)? == Kind::Float,
                is_initial_state: states.is_direct(&input.name),
                is_sequence_length: lengths.is_direct(&input.name),
            };
            if facts.is_sequence_length {
                let ones = importer.graph.filled(facts.shape.clone(), 1.0, Kind::Integer)?;
                importer.bind(&input.name, ones);
            }
            inputs.push(facts);
        }
        let mut outputs = Vec::new();
        let mut computed = Vec::new();
        for name in &document.outputs {
            let value = importer.tensor(name);
            let known = value.as_ref().ok();
            computed.extend(known.map(|value| (name.as_str(), value.clone())));
            outputs.push(OutputFacts {
                name,
                words: Name::new(name),
                is_float: known.is_none_or(|value| value.kind == Kind::Float),
                choice_counts: known.and_then(|value| importer.graph.choice_counts(value)),
                ancestry: flow.ancestry(name),
                shape: value.map(|value| value.shape),
            });
        }
        // A model must be read in the same way on every CPU.
        let probe = Probe::compile(importer.graph, layout, computed, source.kernel.lockstep())?;
        Ok(Self { flow, inputs, outputs, trial: Trial::new(probe) })
    }

    /// Whether any output depends on the input, and is more than a copy of it.
    pub(super) fn is_read(&self, input: &InputFacts) -> bool {
        let mut distances = self.outputs.iter().filter_map(|it| it.ancestry.distance(input.name));
        input.width() > 0 && distances.any(|distance| distance != Distance::COPY)
    }

    /// The distance in layers from what `output` is a copy of to `other`, if it feeds that.
    pub(super) fn layers_between(
        &self,
        output: &OutputFacts,
        other: &OutputFacts,
    ) -> Option<usize> {
        let copies = output.ancestry.computed().filter(|&(_, at, _)| at == Distance::COPY);
        copies.filter_map(|(name, ..)| Some(other.ancestry.distance(name)?.layers)).min()
    }
}
