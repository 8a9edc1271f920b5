//! Recognises which trainer made a model, and fills in the manifest from its conventions.

use super::ModelSource;
use super::manifest::{Action, ActionKind, Fixed, Manifest, Memory, Observation};
use crate::error::{Result, ensure, error};
use crate::graph::Kind;
use crate::import::Importer;
use crate::onnx::Document;
use std::collections::BTreeSet;
use std::fmt;

#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Contract {
    MlAgents { api: u8 },
    Godot,
    Plain,
}

impl fmt::Display for Contract {
    fn fmt(&self, formatter: &mut fmt::Formatter) -> fmt::Result {
        match self {
            Self::MlAgents { api } => write!(formatter, "ML-Agents, API {api}"),
            Self::Godot => formatter.write_str("Godot RL Agents"),
            Self::Plain => formatter.write_str("plain network"),
        }
    }
}

/// Converters from TensorFlow add `:0` to every name.
fn bare(name: &str) -> &str {
    name.strip_suffix(":0").unwrap_or(name)
}

fn output<'a>(document: &'a Document, name: &str) -> Option<&'a String> {
    document.outputs.iter().find(|output| bare(output) == name)
}

/// The numbers in a constant output.
fn metadata(importer: &mut Importer, name: &str) -> Option<Vec<f32>> {
    let value = importer.tensor(output(importer.document, name)?).ok()?;
    Some(importer.graph.as_constant(value.node)?.values().take(4096).collect())
}

/// Where an ML-Agents input comes in the row, if it is an observation.
fn sensor_rank(name: &str) -> Option<(u8, u32)> {
    let numbered = |prefix: &str| name.strip_prefix(prefix)?.parse().ok();
    match name {
        "vector_observation" => Some((0, 0)),
        _ => numbered("visual_observation_")
            .map(|index| (1, index))
            .or(numbered("obs_").map(|index| (2, index))),
    }
}

impl Contract {
    pub(super) fn recognise(source: &ModelSource) -> Result<Self> {
        let document = &source.document;
        // An output named `continuous_actions` proves nothing: MuJoCo Playground has one too.
        if let Some(&[version]) = metadata(&mut source.importer(), "version_number").as_deref() {
            let is_known = version == 2.0 || version == 3.0;
            ensure!(
                is_known || !source.manifest.actions.is_empty(),
                Unsupported,
                "it follows ML-Agents API {version}, not 2 or 3; describe it in a manifest"
            );
            if is_known {
                return Ok(Self::MlAgents { api: version as u8 });
            }
        }
        let is_godot = document.input("obs").is_some()
            && document.input("state_ins").is_some()
            && output(document, "output").is_some();
        Ok(if is_godot { Self::Godot } else { Self::Plain })
    }

    /// Gives a role to each input that the manifest does not mention.
    pub(super) fn describe_inputs(
        self,
        document: &Document,
        manifest: &mut Manifest,
    ) -> Result<()> {
        let described: BTreeSet<String> = manifest.inputs().cloned().collect();
        let others = document
            .inputs
            .iter()
            .map(|input| input.name.clone())
            .filter(|name| !described.contains(name));
        let mut observed = Vec::new();
        for input in others {
            match (self, bare(&input)) {
                (Self::MlAgents { .. }, "action_masks") if manifest.mask.is_none() => {
                    manifest.mask = Some(input)
                }
                (Self::MlAgents { .. }, "recurrent_in") => {
                    manifest.memory.extend(
                        output(document, "recurrent_out")
                            .map(|output| Memory { input, output: output.clone() }),
                    );
                }
                (Self::MlAgents { .. }, "epsilon") => manifest.noise.push(input),
                (Self::MlAgents { .. }, "batch_size" | "sequence_length") => {
                    manifest.constants.push(Fixed { input, value: 1.0 })
                }
                (Self::MlAgents { .. }, name) if sensor_rank(name).is_none() => {}
                // Godot RL passes this straight through to `state_outs`.
                (Self::Godot, "state_ins") => manifest.constants.push(Fixed { input, value: 0.0 }),
                _ => observed.push(input),
            }
        }
        if manifest.observations.is_empty() {
            let advice = "write a manifest that says what each is for; `throng inspect --write-manifest` starts one";
            ensure!(
                self != Self::Plain || observed.len() <= 1,
                Manifest,
                "it has the inputs `{}`; {advice}",
                observed.join("`, `")
            );
            observed.sort_by_key(|name| sensor_rank(bare(name)));
            manifest.observations = observed
                .into_iter()
                .map(|input| Observation { input, ..Observation::default() })
                .collect();
        }
        Ok(())
    }

    /// Finds the actions, once the inputs are bound.
    pub(super) fn describe_actions(
        self,
        importer: &mut Importer,
        mask_width: usize,
    ) -> Result<Vec<Action>> {
        let document = importer.document;
        let (output, clip) = match self {
            Self::MlAgents { api } => return ml_agents_actions(importer, api, mask_width),
            Self::Godot => (output(document, "output"), Some((-1.0, 1.0))),
            Self::Plain => {
                let named = ["actions", "action", "continuous_actions", "logits"]
                    .into_iter()
                    .find_map(|name| output(document, name));
                (named.or(document.outputs.first()), None)
            }
        };
        let output = output.ok_or_else(|| error!(Invalid, "the graph has no outputs"))?.clone();
        Ok(vec![Action { output, clip, ..Action::default() }])
    }
}

/// The sampled outputs are used in greedy mode too, with the noise off. Many files have no
/// `deterministic_*` outputs, and SAC's lacks the final tanh.
fn ml_agents_actions(importer: &mut Importer, api: u8, mask_width: usize) -> Result<Vec<Action>> {
    let document = importer.document;
    let action = |name: &String, kind| Action { output: name.clone(), kind, ..Action::default() };
    let (continuous, discrete) =
        (output(document, "continuous_actions"), output(document, "discrete_actions"));
    let legacy = output(document, "action");
    let mut actions = Vec::from_iter(continuous.map(|name| action(name, ActionKind::Values)));
    if let Some(name) = discrete {
        let value = importer.tensor(name)?;
        if api == 3 || value.kind != Kind::Float {
            let sizes = metadata(importer, "discrete_action_output_shape")
                .filter(|sizes| sizes.len() == value.len());
            let branches = sizes.into_iter().flatten().map(|size| size as usize).collect();
            actions.push(Action { branches, ..action(name, ActionKind::Indices) });
        } else {
            // Some files wire this to one branch only, and keep all of them in the older output.
            let is_partial = continuous.is_none() && value.len() < mask_width;
            actions.push(action(legacy.filter(|_| is_partial).unwrap_or(name), ActionKind::Logits));
        }
    }
    if actions.is_empty() {
        let name = legacy
            .ok_or_else(|| error!(Invalid, "it is an ML-Agents model with no action output"))?;
        let is_continuous = metadata(importer, "is_continuous_control")
            .map_or(mask_width == 0, |flag| flag == [1.0]);
        actions.push(action(
            name,
            if is_continuous { ActionKind::Values } else { ActionKind::Logits },
        ));
    }
    Ok(actions)
}
