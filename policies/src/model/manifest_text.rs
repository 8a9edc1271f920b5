//! Writes a manifest as a file for people to edit.

use super::manifest::Manifest;
use crate::Layout;
use crate::text::one_line;
use ron::extensions::Extensions;
use serde::Serialize;

const HEADER: &str = "// List the game's own fields under `fields`, in order; `[]` accepts any names.\n\
    // docs/models.md describes every key.\n";
const LAYOUT_HEADER: &str = "// `layout` is the game as the model knows it. A game that differs is told so.\n\
    // docs/models.md describes every key.\n";

/// Entries that are written as comments, for the user to choose.
pub(super) struct Alternative {
    /// The other reading of the graph, as a sentence. `None` if the entries are an addition.
    pub(super) doubt: Option<String>,
    /// How to use the entries, as a sentence.
    pub(super) instruction: String,
    pub(super) instead: Manifest,
}

fn ron_line(value: &impl Serialize) -> String {
    let options = ron::Options::default().with_default_extension(Extensions::IMPLICIT_SOME);
    options
        .to_string_pretty(value, ron::ser::PrettyConfig::new().depth_limit(0))
        .unwrap_or_default()
}

struct Writer<'a> {
    manifest: &'a Manifest,
    alternatives: &'a [Alternative],
    lines: Vec<String>,
}

impl Writer<'_> {
    fn key(&mut self, key: &str, value: &impl Serialize) {
        self.lines.push(format!("    {key}: {},", ron_line(value)));
    }

    fn mask(&mut self) {
        if let Some(mask) = &self.manifest.mask {
            self.key("mask", mask);
        }
    }

    /// Writes a list with its alternatives. An empty one is left out unless it `is_always_shown`.
    fn list<T: Serialize>(&mut self, key: &str, of: fn(&Manifest) -> &[T], is_always_shown: bool) {
        let mut lines = Vec::from_iter(of(self.manifest).iter().map(|entry| ron_line(entry) + ","));
        for Alternative { doubt, instruction, instead } in self.alternatives {
            if !of(instead).is_empty() {
                let sentences = doubt.iter().chain([instruction]);
                lines.extend(sentences.map(|sentence| format!("// {}", one_line(sentence))));
                lines.extend(of(instead).iter().map(|entry| format!("// {},", ron_line(entry))));
            }
        }
        if !lines.is_empty() {
            self.lines.push(format!("    {key}: ["));
            self.lines.extend(lines.iter().map(|line| format!("        {line}")));
            self.lines.push("    ],".into());
        } else if is_always_shown {
            self.lines.push(format!("    {key}: [],"));
        }
    }
}

/// The manifest as a file. Unless it has a layout, each of `inputs` that has no field is pinned to one.
///
/// It has the lowest version that it and its alternatives need.
pub(super) fn to_text(
    manifest: &Manifest,
    inputs: &Layout,
    alternatives: &[Alternative],
) -> String {
    let mut manifest = manifest.clone();
    for (observation, input) in manifest.observations.iter_mut().zip(inputs.fields()) {
        if observation.fields.is_empty() && manifest.layout.is_none() {
            observation.fields.push((input.name().to_owned(), input.shape().width()));
        }
    }
    let versions = alternatives.iter().map(|alternative| alternative.instead.needed_version());
    let mut writer = Writer { manifest: &manifest, alternatives, lines: Vec::new() };
    writer.key("version", &versions.fold(manifest.needed_version(), u32::max));
    writer.list("observations", |manifest| &manifest.observations, true);
    writer.mask();
    writer.list("memory", |manifest| &manifest.memory, false);
    writer.list("constants", |manifest| &manifest.constants, false);
    writer.list("noise", |manifest| &manifest.noise, false);
    writer.list("actions", |manifest| &manifest.actions, true);
    writer.list("extras", |manifest| &manifest.extras, true);
    writer.key("period", &manifest.period);
    writer.key("latency", &manifest.latency);
    let mut header = HEADER;
    if let Some(layout) = &manifest.layout {
        writer.lines.push(format!("    layout: {},", layout.to_ron()));
        header = LAYOUT_HEADER;
    }
    format!("{header}(\n{}\n)\n", writer.lines.join("\n"))
}
