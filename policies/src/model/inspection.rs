//! What `throng inspect` says about a model: the role of each tensor, and a manifest to start from.

use super::contract::Contract;
use super::heads::Head;
use super::manifest::{ActionKind, Manifest, Observation};
use super::manifest_text::to_text;
use super::samples::Samples;
use super::structure::Guess;
use super::{Compiled, Model, ModelSource, heads};
use crate::error::{LoadError, LoadErrorKind, Result};
use crate::text::one_line;
use crate::{LayoutRecord, Policy, Shape};
use serde::Serialize;

/// What one input or output is for.
#[derive(Debug, Serialize)]
pub struct TensorRole {
    /// Its name in the graph.
    pub name: String,
    /// Its shape for one agent, if that is known.
    pub shape: Option<Vec<usize>>,
    /// One word. `docs/command-line.md` lists them.
    pub role: &'static str,
    /// Why, for people.
    pub reason: String,
}

/// A model as its manifest describes it or, if it has none, as its graph suggests.
#[derive(Debug)]
pub struct Inspection {
    /// The model in that reading.
    pub model: Model,
    /// The name of the contract that the file follows.
    pub contract: String,
    /// Whether [`Model::load`] would refuse the file, or read it in another way.
    pub needs_manifest: bool,
    /// That reading as the text of a manifest, with the other readings as comments.
    pub manifest: String,
    /// Each input of the graph.
    pub inputs: Vec<TensorRole>,
    /// Each output of the graph.
    pub outputs: Vec<TensorRole>,
    /// The game that it was trained in, if its manifest says.
    pub layout: Option<LayoutRecord>,
    /// The other readings, in a sentence each.
    pub doubts: Vec<String>,
    /// What may make the model play badly.
    pub warnings: Vec<String>,
}

impl Inspection {
    /// Inspects a model.
    ///
    /// # Errors
    /// If it cannot be loaded, for another reason than that it has no manifest.
    pub fn of(source: &ModelSource) -> Result<Self, LoadError> {
        let loaded = source.compile();
        let is_described = source.manifest.is_given();
        let can_guess = match &loaded {
            Ok(model) => !is_described && !matches!(model.0.contract, Contract::MlAgents { .. }),
            Err(error) => !is_described && error.kind() == LoadErrorKind::Manifest,
        };
        let guessed = if can_guess { read_graph(source) } else { None };
        let Some((model, guess)) = guessed else {
            let model = loaded?;
            return Ok(Self::new(source, model, &Guess::of_outputs(source), false));
        };
        Ok(match loaded {
            Ok(loaded) if loaded.fingerprint() == model.fingerprint() => {
                Self::new(source, loaded, &guess, false)
            }
            _ => Self::new(source, model, &guess, true),
        })
    }

    fn new(source: &ModelSource, model: Model, guess: &Guess, needs_manifest: bool) -> Self {
        let compiled = &*model.0;
        let reader = RoleReader { source, model: compiled, guess };
        let doubts = guess.alternatives.iter().filter_map(|alternative| alternative.doubt.as_ref());
        let warnings = compiled
            .warnings
            .iter()
            .chain(&compiled.sampling_warning)
            .chain(&compiled.traced_batch_advice);
        Self {
            contract: compiled.contract.to_string(),
            needs_manifest,
            manifest: to_text(&compiled.manifest, &compiled.inputs, &guess.alternatives),
            inputs: source.document.inputs.iter().map(|input| reader.input(&input.name)).collect(),
            outputs: source.document.outputs.iter().map(|name| reader.output(name)).collect(),
            layout: compiled.manifest.layout.clone(),
            doubts: doubts.map(|doubt| one_line(doubt)).collect(),
            warnings: warnings.map(|warning| one_line(warning)).collect(),
            model,
        }
    }

    /// The roles as a table, for people.
    pub fn role_table(&self) -> String {
        let label = |tensor: &TensorRole| {
            let shape = tensor.shape.clone().map(|shape| format!(" {}", Shape::from(shape)));
            one_line(&format!("`{}`{}", tensor.name, shape.unwrap_or_default()))
        };
        let widths = self.inputs.iter().chain(&self.outputs).map(|it| label(it).chars().count());
        let width = widths.max().unwrap_or(0).min(48);
        let mut table = String::new();
        for (heading, tensors) in [("inputs", &self.inputs), ("outputs", &self.outputs)] {
            for (index, tensor) in tensors.iter().enumerate() {
                let heading = if index == 0 { heading } else { "" };
                let (role, reason) = (tensor.role, one_line(&tensor.reason));
                table += &format!("{heading:<13}{:<width$}  {role:<13}  {reason}\n", label(tensor));
            }
        }
        table
    }
}

/// The model in the reading that its graph suggests, if that compiles.
fn read_graph(source: &ModelSource) -> Option<(Model, Guess)> {
    let guess = match Contract::recognise(source).ok()? {
        contract @ Contract::MlAgents { .. } => observe_the_rest(source, contract).ok()?,
        _ => Guess::of(source).ok()?,
    };
    let model = source.described_by(guess.manifest.clone()).compile().ok()?;
    Some((model, guess))
}

/// Takes the inputs that the contract does not know for observations.
fn observe_the_rest(source: &ModelSource, contract: Contract) -> Result<Guess> {
    let mut manifest = Manifest::default();
    contract.describe_inputs(source, &mut manifest)?;
    let mut guess = Guess::of_outputs(source);
    for input in source.document.inputs.iter().filter(|input| source.empty_shape(input).is_none()) {
        if !manifest.inputs().any(|name| *name == input.name) {
            let reason = "the contract does not know it".to_owned();
            guess.input_reasons.insert(input.name.clone(), reason);
            manifest.observations.push(Observation::new(input.name.clone()));
        }
    }
    Ok(Guess { manifest, ..guess })
}

struct RoleReader<'a> {
    source: &'a ModelSource,
    model: &'a Compiled,
    guess: &'a Guess,
}

impl RoleReader<'_> {
    /// Why a tensor has its role, if the graph was not what decided it.
    fn authority(&self, is_listed: bool) -> String {
        match self.model.contract {
            _ if is_listed => "the manifest says so".into(),
            Contract::Plain => "the manifest leaves it out, and this is the default".into(),
            contract => format!("that is the contract of {contract}"),
        }
    }

    fn input(&self, name: &str) -> TensorRole {
        let manifest = &self.model.manifest;
        let is_listed = self.source.manifest.inputs().any(|input| input == name);
        let mut reason = self
            .guess
            .input_reasons
            .get(name)
            .cloned()
            .unwrap_or_else(|| self.authority(is_listed));
        let mut shape = self.source.input_shape(name).ok();
        let role = if manifest.observations.iter().any(|entry| entry.input == name) {
            "observation"
        } else if let Some(memory) = manifest.memory.iter().find(|entry| entry.input == name) {
            reason = format!("it pairs with `{}`; {reason}", memory.output);
            "memory"
        } else if let Some(fixed) = manifest.constants.iter().find(|entry| entry.input == name) {
            reason = format!("it is always {}; {reason}", fixed.value);
            "constant"
        } else if manifest.mask.as_deref() == Some(name) {
            "mask"
        } else if manifest.noise.iter().any(|input| input == name) {
            "noise"
        } else {
            let input = self.source.document.input(name);
            let empty = input.and_then(|input| self.source.empty_shape(input));
            reason = if empty.is_some() { "it is empty" } else { "nothing that is read needs it" }
                .into();
            shape = empty.or(shape);
            "unused"
        };
        TensorRole { name: name.to_owned(), shape, role, reason }
    }

    fn output(&self, name: &str) -> TensorRole {
        let (manifest, given) = (&self.model.manifest, &self.source.manifest);
        let note = self.guess.outputs.get(name);
        let noted = note.map_or("it is not read", |note| &note.reason).to_owned();
        let is_guessed = !self.guess.manifest.actions.is_empty();
        let reason = |is_listed| if is_guessed { noted.clone() } else { self.authority(is_listed) };
        let (role, reason) =
            if let Some(head) = self.model.heads.iter().find(|it| it.output == name) {
                let (role, remark) = action_role(head);
                (role, reason(!given.actions.is_empty()) + remark)
            } else if let Some(memory) = manifest.memory.iter().find(|entry| entry.output == name) {
                let reason = reason(given.memory.iter().any(|entry| entry.output == name));
                ("memory", format!("it pairs with `{}`; {reason}", memory.input))
            } else if let Some(extra) = manifest.extras.iter().find(|entry| entry.output == name) {
                ("extra", format!("a game can read it as `{}`", extra.name))
            } else if note.is_some_and(|note| note.is_value) {
                ("value", noted.clone())
            } else {
                ("unused", noted.clone())
            };
        let shape = note.and_then(|note| note.shape.clone());
        TensorRole { name: name.to_owned(), shape, role, reason }
    }
}

/// The role of an output that holds actions, and what there is to add about its kind.
fn action_role(head: &Head) -> (&'static str, &'static str) {
    let seem_probabilities = head.samples.as_ref().is_some_and(Samples::are_probabilities);
    match head.kind {
        ActionKind::Auto if head.are_probabilities || seem_probabilities => {
            ("probabilities", "; its values lie between 0 and 1, and add up to 1 in each branch")
        }
        ActionKind::Auto if heads::takes_largest(head) => {
            ("q_values", "; it is named as Q-values, so the largest is taken")
        }
        ActionKind::Probabilities => ("probabilities", ""),
        ActionKind::QValues => ("q_values", ""),
        ActionKind::Logits => ("logits", ""),
        ActionKind::Indices => ("indices", ""),
        ActionKind::Auto | ActionKind::Values | ActionKind::Signs => ("actions", ""),
    }
}
