//! The manifest: which input is which field, and what each output means.
//!
//! `docs/models.md` is its reference. A section that is left out is filled in from the contract.

use crate::error::{Result, ensure, error};
use crate::{Layout, text};
use ron::extensions::Extensions;
use serde::{Deserialize, Serialize};
use xxhash_rust::xxh3::Xxh3;

const VERSION: u32 = 1;

#[derive(Clone, Default, Deserialize, Serialize)]
#[serde(default, deny_unknown_fields)]
pub(super) struct Manifest {
    version: u32,
    pub(super) observations: Vec<Observation>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub(super) mask: Option<String>,
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub(super) memory: Vec<Memory>,
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub(super) constants: Vec<Fixed>,
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub(super) noise: Vec<String>,
    pub(super) actions: Vec<Action>,
    pub(super) extras: Vec<Extra>,
    pub(super) period: Option<u32>,
    pub(super) latency: Option<u32>,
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

#[derive(Clone, Deserialize, Serialize)]
#[serde(deny_unknown_fields)]
pub(super) struct Memory {
    pub(super) input: String,
    pub(super) output: String,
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

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Deserialize, Serialize)]
pub(super) enum ActionKind {
    /// Whatever fits the game's actions: its continuous values, then its branches' logits.
    #[default]
    Auto,
    Values,
    Logits,
    Indices,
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

impl Manifest {
    pub(super) fn parse(file: &str, bytes: &[u8]) -> Result<Self> {
        /// Read first, so that a newer file is reported as newer, and not as misspelt.
        #[derive(Deserialize)]
        #[serde(rename = "Manifest")]
        struct Header {
            version: Option<u32>,
        }
        let text = text::decode(bytes).map_err(|cause| error!(Manifest, "{file}: {cause}"))?;
        if let Ok(Header { version: Some(version) }) = text::parse_ron(&text) {
            ensure!(
                version == VERSION,
                Manifest,
                "{file}: it has version {version}; this Throng reads version {VERSION}"
            );
        }
        let manifest: Self =
            text::parse_ron(&text).map_err(|cause| error!(Manifest, "{file}:{cause}"))?;
        ensure!(manifest.version == VERSION, Manifest, "{file}: it needs `version: {VERSION}`");
        Ok(manifest)
    }

    /// The manifest as a file, with one field pinned for each of `inputs` that has none.
    pub(super) fn to_text(&self, inputs: &Layout) -> String {
        const HEADER: &str = "// List the game's own fields under `fields`, in order; `[]` accepts any names.\n\
            // docs/models.md describes every key.\n";
        let mut manifest = Self { version: VERSION, ..self.clone() };
        for (observation, input) in manifest.observations.iter_mut().zip(inputs.fields()) {
            if observation.fields.is_empty() {
                observation.fields.push((input.name().to_owned(), input.shape().width()));
            }
        }
        let options = ron::Options::default().with_default_extension(Extensions::IMPLICIT_SOME);
        let body = options.to_string_pretty(
            &manifest,
            ron::ser::PrettyConfig::new().depth_limit(2).new_line("\n"),
        );
        format!("{HEADER}{}\n", body.unwrap_or_default())
    }

    /// Hashes the numbers that change a model's actions. Snapshots store this, so it is fixed.
    pub(super) fn hash_numbers(&self, hasher: &mut Xxh3) {
        let inputs = self.observations.iter().map(|entry| (entry.clip, [&entry.mean, &entry.std]));
        let outputs = self.actions.iter().map(|entry| (entry.clip, [&entry.scale, &entry.offset]));
        for (clip, lists) in inputs.chain(outputs) {
            let bounds = clip.into_iter().flat_map(<[f32; 2]>::from);
            let numbers = lists.into_iter().flatten().flat_map(Numbers::as_slice).copied();
            bounds.chain(numbers).for_each(|number| hasher.update(&number.to_le_bytes()));
        }
        self.constants.iter().for_each(|fixed| hasher.update(&fixed.value.to_le_bytes()));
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
