//! The settings of training, and the RON file that changes them. `docs/training.md` is its reference.

use ron::value::RawValue;
use serde::{Deserialize, Serialize};
use std::ops::RangeInclusive;
use throng_policies::learning::Activation;
use throng_policies::text::{self, parse_count};

const VERSION: u64 = 1;
const ROWS: RangeInclusive<u64> = 2..=1 << 30;
const EPOCHS: RangeInclusive<u64> = 1..=100;
const HIDDEN_LAYERS: RangeInclusive<usize> = 1..=8;
const HIDDEN_WIDTH: RangeInclusive<u64> = 1..=2048;
const MEMORY: RangeInclusive<u64> = 0..=512;
const SEQUENCE: RangeInclusive<u64> = 2..=128;

/// Checkpoints store this type, so its fields are part of their format.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub(crate) struct Config {
    /// Decisions in the whole run.
    pub(crate) steps: u64,
    /// Decisions between updates.
    pub(crate) batch: usize,
    /// The most decisions in one step of the optimiser.
    pub(crate) minibatch: usize,
    pub(crate) epochs: usize,
    /// At the start. It falls in a straight line, to 0 at the last step.
    pub(crate) learning_rate: f32,
    pub(crate) discount: f32,
    pub(crate) lambda: f32,
    pub(crate) clip: f32,
    pub(crate) entropy: f32,
    pub(crate) hidden: Vec<usize>,
    pub(crate) activation: Activation,
    /// A checkpoint stores it apart, since its first versions have none.
    #[serde(skip)]
    pub(crate) extra_layers: ExtraLayers,
}

/// What comes before the dense layers. Checkpoints store this type too.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub(crate) struct ExtraLayers {
    /// The floats of the recurrent layer. With 0 there is none.
    pub(crate) memory: usize,
    /// The most decisions that a gradient flows back through.
    pub(crate) sequence: usize,
    /// The fields that are encoded as entity lists. `None` means those of the entity list sensor.
    pub(crate) entity_lists: Option<Vec<String>>,
}

impl Default for ExtraLayers {
    fn default() -> Self {
        Self { memory: 0, sequence: 32, entity_lists: None }
    }
}

impl Default for Config {
    fn default() -> Self {
        Self {
            steps: 1_000_000,
            batch: 8192,
            minibatch: 512,
            epochs: 3,
            learning_rate: 3e-3,
            discount: 0.99,
            lambda: 0.9,
            clip: 0.2,
            entropy: 0.003,
            hidden: vec![64, 64],
            activation: Activation::Swish,
            extra_layers: ExtraLayers::default(),
        }
    }
}

/// Each value is kept as text, so that a mistake in it can be reported with its key and its line.
#[derive(Deserialize)]
#[serde(rename = "Training", deny_unknown_fields, bound(deserialize = "'de: 'a"))]
struct File<'a> {
    #[serde(rename = "version")]
    _version: Option<&'a RawValue>,
    steps: Option<&'a RawValue>,
    batch: Option<&'a RawValue>,
    minibatch: Option<&'a RawValue>,
    epochs: Option<&'a RawValue>,
    learning_rate: Option<&'a RawValue>,
    discount: Option<&'a RawValue>,
    lambda: Option<&'a RawValue>,
    clip: Option<&'a RawValue>,
    entropy: Option<&'a RawValue>,
    hidden: Option<&'a RawValue>,
    activation: Option<&'a RawValue>,
    memory: Option<&'a RawValue>,
    sequence: Option<&'a RawValue>,
    entity_lists: Option<&'a RawValue>,
}

/// Read first, so that a newer file is reported as newer, and not as misspelt.
#[derive(Deserialize)]
#[serde(rename = "Training", bound(deserialize = "'de: 'a"))]
struct Header<'a> {
    version: Option<&'a RawValue>,
}

impl Config {
    pub(crate) const STEPS: RangeInclusive<u64> = 1..=1_000_000_000_000;

    /// Applies the keys that a file gives. An error begins with `name`, and the line.
    pub(crate) fn with_file(mut self, name: &str, text: &str) -> Result<Self, String> {
        if text.trim().is_empty() {
            return Err(format!("{name}: it is empty; write settings such as `(steps: 500_000)`"));
        }
        let source = Source { name, text };
        if let Ok(Header { version }) = text::parse_ron(text) {
            source.read("version", version, &mut (), parse_version)?;
        }
        let file: File = text::parse_ron(text).map_err(|cause| format!("{name}:{cause}"))?;
        source.read("steps", file.steps, &mut self.steps, |text| parse_count(text, Self::STEPS))?;
        source.read("batch", file.batch, &mut self.batch, |text| parse_size(text, ROWS))?;
        let up_to_batch = |text: &str| match parse_size(text, ROWS)? {
            rows if rows > self.batch => {
                Err(format!("{rows} is more than `batch`, {}", self.batch))
            }
            rows => Ok(rows),
        };
        source.read("minibatch", file.minibatch, &mut self.minibatch, up_to_batch)?;
        source.read("epochs", file.epochs, &mut self.epochs, |text| parse_size(text, EPOCHS))?;
        source.read(
            "learning_rate",
            file.learning_rate,
            &mut self.learning_rate,
            parse_positive,
        )?;
        source.read("discount", file.discount, &mut self.discount, parse_fraction)?;
        source.read("lambda", file.lambda, &mut self.lambda, parse_fraction)?;
        source.read("clip", file.clip, &mut self.clip, parse_positive)?;
        source.read("entropy", file.entropy, &mut self.entropy, parse_fraction)?;
        source.read("hidden", file.hidden, &mut self.hidden, parse_hidden)?;
        source.read("activation", file.activation, &mut self.activation, parse_activation)?;
        let ExtraLayers { memory, sequence, entity_lists } = &mut self.extra_layers;
        source.read("memory", file.memory, memory, |text| parse_size(text, MEMORY))?;
        source.read("sequence", file.sequence, sequence, |text| parse_size(text, SEQUENCE))?;
        source.read("entity_lists", file.entity_lists, entity_lists, parse_names)?;
        Ok(self)
    }

    /// The settings that shape the network, as a file would give them.
    pub(crate) fn describe_network(&self) -> String {
        let Self { hidden, activation, extra_layers, .. } = self;
        let mut text = format!("hidden: {hidden:?}, activation: {activation:?}");
        if extra_layers.memory > 0 {
            text += &format!(", memory: {}", extra_layers.memory);
        }
        if let Some(names) = &extra_layers.entity_lists {
            text += &format!(", entity_lists: {names:?}");
        }
        text
    }

    /// Whether its sizes are within the limits that a file is held to.
    pub(crate) fn has_valid_sizes(&self) -> bool {
        [self.batch, self.minibatch].iter().all(|&rows| ROWS.contains(&(rows as u64)))
            && EPOCHS.contains(&(self.epochs as u64))
            && HIDDEN_LAYERS.contains(&self.hidden.len())
            && self.hidden.iter().all(|&width| HIDDEN_WIDTH.contains(&(width as u64)))
            && MEMORY.contains(&(self.extra_layers.memory as u64))
            && SEQUENCE.contains(&(self.extra_layers.sequence as u64))
    }
}

struct Source<'a> {
    name: &'a str,
    text: &'a str,
}

impl Source<'_> {
    /// Replaces a setting, if the file has a value for it.
    fn read<T>(
        &self,
        key: &str,
        value: Option<&RawValue>,
        setting: &mut T,
        parse: impl Fn(&str) -> Result<T, String>,
    ) -> Result<(), String> {
        let Some(value) = value.map(|value| value.trim().get_ron()) else { return Ok(()) };
        *setting = parse(value).map_err(|cause| {
            let before = &self.text[..value.as_ptr().addr() - self.text.as_ptr().addr()];
            let line = before.split('\n').count();
            let column = before.chars().rev().take_while(|&letter| letter != '\n').count() + 1;
            format!("{}:{line}:{column}: in `{key}`: {cause}", self.name)
        })?;
        Ok(())
    }
}

fn parse_version(text: &str) -> Result<(), String> {
    match parse_count(text, 0..=u32::MAX.into())? {
        VERSION => Ok(()),
        other => Err(format!("the file has version {other}; this Throng reads version {VERSION}")),
    }
}

fn parse_size(text: &str, range: RangeInclusive<u64>) -> Result<usize, String> {
    parse_count(text, range).map(|count| count as usize)
}

fn parse_positive(text: &str) -> Result<f32, String> {
    let value = ron::from_str(text).ok().filter(|value: &f32| value.is_finite() && *value > 0.0);
    value.ok_or_else(|| format!("`{text}` is not a number above 0"))
}

fn parse_fraction(text: &str) -> Result<f32, String> {
    let value = ron::from_str(text).ok().filter(|value| (0.0..=1.0).contains(value));
    value.ok_or_else(|| format!("`{text}` is not a number from 0 to 1"))
}

fn parse_hidden(text: &str) -> Result<Vec<usize>, String> {
    let widths: Vec<&RawValue> = text::parse_ron(text)
        .map_err(|_| format!("`{text}` is not a list of widths, such as `[64, 64]`"))?;
    if !HIDDEN_LAYERS.contains(&widths.len()) {
        let (count, fewest, most) = (widths.len(), HIDDEN_LAYERS.start(), HIDDEN_LAYERS.end());
        return Err(format!("it has {count} layers; it must have from {fewest} to {most}"));
    }
    widths.iter().map(|width| parse_size(width.trim().get_ron(), HIDDEN_WIDTH)).collect()
}

fn parse_names(text: &str) -> Result<Option<Vec<String>>, String> {
    let names = text::parse_ron(text);
    names.map(Some).map_err(|_| format!("`{text}` is not a list of names, such as `[\"enemies\"]`"))
}

fn parse_activation(text: &str) -> Result<Activation, String> {
    let name = text.trim_matches('"');
    match &*name.to_ascii_lowercase() {
        "swish" => Ok(Activation::Swish),
        "relu" => Ok(Activation::Relu),
        _ => Err(text::unknown("activation", name, ["swish", "relu"])),
    }
}
