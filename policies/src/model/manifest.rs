//! The manifest: which input is which field, and what each output means.
//!
//! `docs/models.md` is its reference. A section that is left out is filled in from the contract.

use crate::error::{Result, ensure, error};
use crate::onnx::explain_stand_in;
use crate::{LayoutRecord, Spec, limits, text};
use serde::{Deserialize, Serialize};
use std::collections::BTreeSet;
use xxhash_rust::xxh3::Xxh3;

/// The newest version. It adds `layout`, the kinds `QValues` and `Signs`, and `window` and `shape`
/// for memory.
const VERSION: u32 = 2;

#[derive(Clone, Default, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub(super) struct Manifest {
    /// Zero for a model that has no manifest.
    pub(super) version: u32,
    pub(super) observations: Vec<Observation>,
    pub(super) mask: Option<String>,
    pub(super) memory: Vec<Memory>,
    pub(super) constants: Vec<Fixed>,
    pub(super) noise: Vec<String>,
    pub(super) actions: Vec<Action>,
    pub(super) extras: Vec<Extra>,
    pub(super) period: Option<u32>,
    pub(super) latency: Option<u32>,
    /// The game as it was in training.
    pub(super) layout: Option<LayoutRecord>,
}

/// A graph input that is read from the row, as `clip((x - mean) / std)`.
#[derive(Clone, Default, Deserialize, Serialize)]
#[serde(deny_unknown_fields)]
pub(super) struct Observation {
    pub(super) input: String,
    /// The names and widths of the game's fields that make it up. Empty accepts any names.
    #[serde(default)]
    pub(super) fields: Vec<(String, usize)>,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub(super) shape: Option<Vec<usize>>,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub(super) mean: Option<Numbers>,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub(super) std: Option<Numbers>,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub(super) clip: Option<(f32, f32)>,
}

impl Observation {
    pub(super) fn new(input: String) -> Self {
        Self { input, ..Self::default() }
    }
}

/// A graph input that gets what `output` gave at the agent's last decision.
#[derive(Clone, Deserialize, Serialize)]
#[serde(deny_unknown_fields)]
pub(super) struct Memory {
    pub(super) input: String,
    pub(super) output: String,
    /// How many of the last outputs it holds, oldest first.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub(super) window: Option<usize>,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub(super) shape: Option<Vec<usize>>,
}

impl Memory {
    pub(super) fn new(input: String, output: String) -> Self {
        Self { input, output, window: None, shape: None }
    }
}

/// A graph input that is filled with one number.
#[derive(Clone, Deserialize, Serialize)]
#[serde(deny_unknown_fields)]
pub(super) struct Fixed {
    pub(super) input: String,
    pub(super) value: f32,
}

/// A tensor that holds actions. Values become `clip(x) * scale + offset`.
#[derive(Clone, Default, Deserialize, Serialize)]
#[serde(deny_unknown_fields)]
pub(super) struct Action {
    pub(super) output: String,
    #[serde(default)]
    pub(super) kind: ActionKind,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub(super) columns: Option<(usize, usize)>,
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub(super) branches: Vec<usize>,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub(super) clip: Option<(f32, f32)>,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub(super) scale: Option<Numbers>,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub(super) offset: Option<Numbers>,
}

/// Fingerprints hold the position of a kind, so new ones go last.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Deserialize, Serialize)]
pub(super) enum ActionKind {
    /// Whatever fits the game's actions: its continuous values, then its branches' logits.
    #[default]
    Auto,
    Values,
    Logits,
    Probabilities,
    Indices,
    /// A score for each choice, of which the largest allowed one is always taken.
    QValues,
    /// One value for each branch of two choices. Above zero, it chooses the second.
    Signs,
}

#[derive(Clone, Deserialize, Serialize)]
#[serde(deny_unknown_fields)]
pub(super) struct Extra {
    pub(super) name: String,
    pub(super) output: String,
}

/// One number for all columns, or one for each.
#[derive(Clone, Deserialize, Serialize)]
#[serde(untagged, expecting = "expected a number or a list of numbers")]
pub(super) enum Numbers {
    One(f32),
    Each(Vec<f32>),
}

impl Numbers {
    pub(super) fn as_slice(&self) -> &[f32] {
        match self {
            Self::One(number) => std::slice::from_ref(number),
            Self::Each(numbers) => numbers,
        }
    }
}

/// The text of the manifest for a model whose `input` is the game's whole row, and whose `output`
/// is its continuous actions and then its logits. Any `memory` is an input and its output.
#[cfg(feature = "learning")]
pub(crate) fn trained_manifest(
    [input, output]: [&str; 2],
    memory: Option<[&str; 2]>,
    spec: &Spec,
    period: Option<u32>,
    latency: Option<u32>,
) -> String {
    let fields = spec.observations().fields().iter();
    let fields = fields.map(|field| (field.name().to_owned(), field.shape().width())).collect();
    let observations = vec![Observation { input: input.into(), fields, ..Observation::default() }];
    let (values, choices) = (spec.actions().continuous(), spec.actions().choices());
    let part = |kind, columns| Action {
        output: output.into(),
        kind,
        columns: Some(columns),
        ..Action::default()
    };
    let mut actions = Vec::new();
    if values > 0 {
        actions.push(part(ActionKind::Values, (0, values)));
    }
    if choices > 0 {
        let branches = spec.actions().branches().to_vec();
        actions.push(Action { branches, ..part(ActionKind::Logits, (values, values + choices)) });
    }
    let layout = LayoutRecord::if_described(spec);
    let memory =
        Vec::from_iter(memory.map(|[input, output]| Memory::new(input.into(), output.into())));
    let manifest =
        Manifest { observations, memory, actions, period, latency, layout, ..Manifest::default() };
    super::manifest_text::to_text(&manifest, &crate::Layout::default(), &[])
}

/// The text of a manifest that says only what a game is like, for any model of that game.
pub fn game_manifest(spec: &Spec, period: Option<u32>, latency: Option<u32>) -> String {
    let layout = Some(LayoutRecord::of(spec));
    let manifest = Manifest { period, latency, layout, ..Manifest::default() };
    super::manifest_text::to_text(&manifest, &crate::Layout::default(), &[])
}

impl Manifest {
    pub(super) fn parse(file: &str, bytes: &[u8]) -> Result<Self> {
        /// Read first, so that a newer file is reported as newer, and not as misspelt.
        #[derive(Deserialize)]
        #[serde(rename = "Manifest")]
        struct Header {
            version: Option<u32>,
        }
        let limit = text::MAX_BYTES;
        ensure!(
            bytes.len() as u64 <= limit,
            TooLarge,
            "{file}: it is past the limit of {} MiB",
            limit >> 20
        );
        if let Some(advice) = explain_stand_in(bytes) {
            return Err(error!(Manifest, "{file}: {advice}"));
        }
        let text = text::decode(bytes).map_err(|cause| error!(Manifest, "{file}: {cause}"))?;
        ensure!(
            !text.trim().is_empty(),
            Manifest,
            "{file}: it is empty; delete it, or write `(version: {VERSION})`"
        );
        if let Ok(Header { version: Some(version) }) = text::parse_ron(&text) {
            ensure!(
                (1..=VERSION).contains(&version),
                Manifest,
                "{file}: it has version {version}; this Throng reads versions 1 to {VERSION}"
            );
        }
        let manifest: Self =
            text::parse_ron(&text).map_err(|cause| error!(Manifest, "{file}:{cause}"))?;
        let needed = manifest.needed_version();
        ensure!(manifest.is_given(), Manifest, "{file}: it needs `version: {needed}`");
        ensure!(
            manifest.version >= needed,
            Manifest,
            "{file}: it needs `version: {needed}`, for `layout`, for the kinds QValues and Signs, and for `window` and `shape` under `memory`"
        );
        manifest.check().map_err(|error| error.in_file(file))?;
        Ok(manifest)
    }

    /// Whether it was read from a file or stands in for one, as a guess that is tried does.
    pub(super) fn is_given(&self) -> bool {
        self.version > 0
    }

    /// Whether it changes any value on its way into the graph or out of it, or how one is chosen.
    #[cfg(feature = "learning")]
    pub(super) fn changes_values(&self) -> bool {
        let changes_input =
            |it: &Observation| it.mean.is_some() || it.std.is_some() || it.clip.is_some();
        let changes_output = |it: &Action| {
            let is_sampled =
                matches!(it.kind, ActionKind::Auto | ActionKind::Values | ActionKind::Logits);
            !is_sampled || it.clip.is_some() || it.scale.is_some() || it.offset.is_some()
        };
        self.observations.iter().any(changes_input) || self.actions.iter().any(changes_output)
    }

    /// The lowest version that has all of its keys and kinds.
    pub(super) fn needed_version(&self) -> u32 {
        let has_new_kind =
            |action: &Action| matches!(action.kind, ActionKind::QValues | ActionKind::Signs);
        let has_new_key = |memory: &Memory| memory.window.is_some() || memory.shape.is_some();
        let is_new = self.actions.iter().any(has_new_kind) || self.memory.iter().any(has_new_key);
        if is_new || self.layout.is_some() { 2 } else { 1 }
    }

    /// Finds the mistakes that can be seen without the model.
    fn check(&self) -> Result<()> {
        let (longest, limit) =
            (self.inputs().count().max(self.actions.len()).max(self.extras.len()), limits::ROLES);
        ensure!(longest <= limit, TooLarge, "it lists more than the limit of {limit} tensors");
        ensure!(self.period != Some(0), Manifest, "`period` must be at least 1");
        for Fixed { input, value } in &self.constants {
            ensure!(value.is_finite(), Manifest, "the constant `{input}` must be finite");
        }
        for Memory { input, window, .. } in &self.memory {
            ensure!(*window != Some(0), Manifest, "the `window` of `{input}` must be at least 1");
        }
        let mut names = BTreeSet::new();
        for (name, width) in self.observations.iter().flat_map(|entry| &entry.fields) {
            ensure!(*width > 0, Manifest, "the field `{name}` has a width of 0");
            ensure!(names.insert(name), Manifest, "the field `{name}` is listed twice");
        }
        if let Some(layout) = &self.layout {
            layout.check().map_err(|cause| error!(Manifest, "in `layout`, {cause}"))?;
        }
        Ok(())
    }

    /// Hashes whatever changes a model's actions. Snapshots store this, so it is fixed.
    pub(super) fn hash(&self, hasher: &mut Xxh3) {
        let mut list = |name: &str, numbers: &[f32]| {
            hasher.update(name.as_bytes());
            hasher.update(&(numbers.len() as u64).to_le_bytes());
            numbers.iter().for_each(|number| hasher.update(&number.to_le_bytes()));
        };
        let given = |numbers: &Option<Numbers>| {
            numbers.as_ref().map_or(Vec::new(), |numbers| numbers.as_slice().to_vec())
        };
        let pair =
            |pair: Option<(f32, f32)>| pair.map_or(Vec::new(), |(low, high)| vec![low, high]);
        let counts = |counts: &[usize]| Vec::from_iter(counts.iter().map(|&count| count as f32));
        for entry in &self.observations {
            list(&entry.input, &counts(entry.shape.as_deref().unwrap_or_default()));
            list("mean", &given(&entry.mean));
            list("std", &given(&entry.std));
            list("clip", &pair(entry.clip));
        }
        for entry in &self.actions {
            list(&entry.output, &[f32::from(entry.kind as u8)]);
            list("columns", &pair(entry.columns.map(|(start, end)| (start as f32, end as f32))));
            list("branches", &counts(&entry.branches));
            list("clip", &pair(entry.clip));
            list("scale", &given(&entry.scale));
            list("offset", &given(&entry.offset));
        }
        self.constants.iter().for_each(|fixed| list(&fixed.input, &[fixed.value]));
        let memory = self.memory.iter().flat_map(|entry| [&entry.input, &entry.output]);
        memory.chain(&self.mask).chain(&self.noise).for_each(|name| list(name, &[]));
        // A window's length follows from the shapes.
        for entry in &self.memory {
            if let Some(shape) = &entry.shape {
                list(&entry.input, &counts(shape));
            }
        }
    }

    /// The inputs that have a role.
    pub(super) fn inputs(&self) -> impl Iterator<Item = &String> {
        let observed = self.observations.iter().map(|entry| &entry.input);
        let remembered = self.memory.iter().map(|entry| &entry.input);
        observed
            .chain(remembered)
            .chain(self.constants.iter().map(|entry| &entry.input))
            .chain(&self.mask)
            .chain(&self.noise)
    }
}
