//! Works out from a graph what its inputs and outputs are for.
//!
//! The `survey` gathers facts. From them come the `memory` pairs, then the class of each of the
//! other `outputs`, then the `actions`, and last the role of each of the other `inputs`.

mod actions;
mod inputs;
mod masks;
mod memory;
mod outputs;
mod survey;
mod trial;
mod verdict;

use super::ModelSource;
use super::contract::Contract;
use super::manifest::{Extra, Manifest};
use super::manifest_text::Alternative;
use crate::error::Result;
use inputs::InputReader;
use outputs::Class;
use std::collections::BTreeMap;
use survey::Survey;

/// What an output is, whether or not the model reads it.
pub(super) struct OutputNote {
    pub(super) shape: Option<Vec<usize>>,
    pub(super) is_value: bool,
    pub(super) reason: String,
}

/// The likeliest reading of a graph, with the reasons for it and the other readings.
#[derive(Default)]
pub(super) struct Guess {
    pub(super) manifest: Manifest,
    pub(super) alternatives: Vec<Alternative>,
    pub(super) input_reasons: BTreeMap<String, String>,
    pub(super) outputs: BTreeMap<String, OutputNote>,
}

impl Guess {
    pub(super) fn of(source: &ModelSource) -> Result<Self> {
        let contract = Contract::recognise(source)?;
        let survey = Survey::of(source)?;
        let pairs = memory::find_pairs(&survey);
        let observation = inputs::main_observation(&survey, &pairs);
        let classes = outputs::classify(&survey, pairs.iter().map(|pair| pair.output));
        let mut guess = Self { outputs: note_outputs(&survey, &classes), ..Self::default() };
        let actions = actions::describe(&mut guess, &survey, &classes, contract, &source.document)?;
        InputReader::new(&survey, &actions, pairs).describe(&mut guess, observation);
        guess.offer_value(&survey, &classes, &actions);
        Ok(guess)
    }

    /// Only says what each output is. It is empty if the graph cannot be surveyed.
    pub(super) fn of_outputs(source: &ModelSource) -> Self {
        let Ok(survey) = Survey::of(source) else { return Self::default() };
        let pairs = memory::find_pairs(&survey);
        let classes = outputs::classify(&survey, pairs.iter().map(|pair| pair.output));
        Self { outputs: note_outputs(&survey, &classes), ..Self::default() }
    }

    /// The value estimate is worth reading if it needs no input that is made up.
    fn offer_value(&mut self, survey: &Survey, classes: &[Class], actions: &[usize]) {
        let is_value = |index: &usize| classes[*index].is_value() && !actions.contains(index);
        let Some(index) = (0..classes.len()).find(is_value) else { return };
        let output = &survey.outputs[index];
        let constants = &self.manifest.constants;
        let is_made_up = constants.iter().any(|fixed| output.ancestry.contains(&fixed.input));
        if output.shape.is_ok() && !is_made_up {
            let extras = vec![Extra { name: "value".into(), output: output.name.to_owned() }];
            let instruction =
                "To let the game and the viewer read the value estimate, add this:".to_owned();
            let instead = Manifest { extras, ..Manifest::default() };
            self.alternatives.push(Alternative { doubt: None, instruction, instead });
        }
    }

    fn offer(&mut self, doubt: String, instruction: String, instead: Manifest) {
        self.alternatives.push(Alternative { doubt: Some(doubt), instruction, instead });
    }

    fn explain_input(&mut self, name: &str, reason: &str) {
        self.input_reasons.insert(name.to_owned(), reason.to_owned());
    }

    fn explain_output(&mut self, name: &str, reason: impl Into<String>) {
        if let Some(note) = self.outputs.get_mut(name) {
            note.reason = reason.into();
        }
    }
}

fn note_outputs(survey: &Survey, classes: &[Class]) -> BTreeMap<String, OutputNote> {
    let mut notes = BTreeMap::new();
    for (output, class) in survey.outputs.iter().zip(classes) {
        let reason = match &output.shape {
            Ok(_) => class.reason().to_owned(),
            Err(cause) => format!("Throng cannot compute it: {cause}"),
        };
        let shape = output.shape.clone().ok();
        notes.insert(
            output.name.to_owned(),
            OutputNote { shape, is_value: class.is_value(), reason },
        );
    }
    notes
}

/// An output that is likelier to hold the actions than the first one.
pub(super) struct Rival {
    pub(super) name: String,
    /// Whether the first output is something else beyond doubt.
    pub(super) is_certain: bool,
    /// What is wrong with the first output.
    pub(super) reason: &'static str,
}

/// `None` if the first output is the likeliest, or the graph cannot be surveyed.
pub(super) fn rival_of_first_output(source: &ModelSource, manifest: &Manifest) -> Option<Rival> {
    let survey = Survey::of(source).ok()?;
    let is_memory = |index: &usize| {
        manifest.memory.iter().any(|memory| memory.output == survey.outputs[*index].name)
    };
    let memory = (0..survey.outputs.len()).filter(is_memory);
    let classes = outputs::classify(&survey, memory);
    let (index, _) = outputs::likeliest(&survey, &classes).filter(|&(index, _)| index > 0)?;
    let first = classes[0];
    let reason = match first {
        Class::Candidate => "its name does not suggest actions",
        other => other.reason(),
    };
    let name = survey.outputs[index].name.to_owned();
    Some(Rival { name, is_certain: first.is_plainly_no_action(), reason })
}
