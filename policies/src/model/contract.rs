//! Recognises which trainer made a model, and fills in the manifest from its conventions.

use super::ModelSource;
use super::flow::{Distance, Flow};
use super::manifest::{Action, ActionKind, Fixed, Manifest, Memory, Observation};
use super::names::bare;
use super::structure::{Rival, rival_of_first_output};
use crate::error::{Result, ensure, error};
use crate::graph::Kind;
use crate::import::Importer;
use crate::onnx::Document;
use std::collections::BTreeSet;
use std::fmt;

/// The names that make an output of a plain network its actions, in order of preference.
pub(super) const ACTION_NAMES: [&str; 4] = ["actions", "action", "continuous_actions", "logits"];
pub(super) const UNIT_CLIP: Option<(f32, f32)> = Some((-1.0, 1.0));

/// The actions of a model whose manifest lists none.
pub(super) struct DefaultActions {
    pub(super) actions: Vec<Action>,
    /// A warning, if another output is likelier.
    pub(super) doubt: Option<String>,
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Contract {
    MlAgents { api: u8 },
    Godot,
    RlGames,
    Plain,
}

impl fmt::Display for Contract {
    fn fmt(&self, formatter: &mut fmt::Formatter) -> fmt::Result {
        match self {
            Self::MlAgents { api } => write!(formatter, "ML-Agents, API {api}"),
            Self::Godot => formatter.write_str("Godot RL Agents"),
            Self::RlGames => formatter.write_str("rl_games"),
            Self::Plain => formatter.write_str("plain network"),
        }
    }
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
        let has_output = |name| output(document, name).is_some();
        let has_state = document.inputs.iter().any(|input| bare(&input.name) == "state_ins");
        let names_actions = ACTION_NAMES.into_iter().any(has_output);
        Ok(if has_state && document.inputs.len() > 1 && has_output("output") {
            Self::Godot
        } else if ["mu", "log_std", "value"].into_iter().all(has_output) && !names_actions {
            Self::RlGames
        } else {
            Self::Plain
        })
    }

    /// Gives a role to each input that the manifest does not mention.
    pub(super) fn describe_inputs(
        self,
        source: &ModelSource,
        manifest: &mut Manifest,
    ) -> Result<()> {
        let document = &*source.document;
        let described: BTreeSet<String> = manifest.inputs().cloned().collect();
        let mut observed = Vec::new();
        for declared in document.inputs.iter().filter(|input| !described.contains(&input.name)) {
            let input = declared.name.clone();
            match (self, bare(&input)) {
                (Self::MlAgents { .. }, "action_masks") if manifest.mask.is_none() => {
                    manifest.mask = Some(input)
                }
                (Self::MlAgents { .. }, "recurrent_in") => {
                    manifest.memory.extend(
                        output(document, "recurrent_out")
                            .map(|output| Memory::new(input, output.clone())),
                    );
                }
                (Self::MlAgents { .. }, "epsilon") => manifest.noise.push(input),
                (Self::MlAgents { .. }, "batch_size" | "sequence_length") => {
                    manifest.constants.push(Fixed { input, value: 1.0 })
                }
                (Self::MlAgents { .. }, name) if sensor_rank(name).is_none() => {}
                (Self::Godot, "state_ins") => {
                    match godot_state(document, &Flow::of(document), &input) {
                        GodotState::Memory(Some(next)) => {
                            manifest.memory.push(Memory::new(input, next.clone()))
                        }
                        _ => manifest.constants.push(Fixed { input, value: 0.0 }),
                    }
                }
                _ if source.empty_shape(declared).is_some() => {}
                _ => observed.push(input),
            }
        }
        if manifest.observations.is_empty() {
            let advice = "write a manifest that says what each is for; `throng inspect --write-manifest` starts one";
            let takes_several = match self {
                Self::MlAgents { .. } => true,
                // Beside real state, the other inputs may be more of it.
                Self::Godot => manifest.memory.len() == source.manifest.memory.len(),
                Self::RlGames | Self::Plain => false,
            };
            let found = manifest.memory[source.manifest.memory.len()..].iter();
            let names =
                Vec::from_iter(observed.iter().chain(found.map(|state| &state.input)).cloned());
            ensure!(
                takes_several || observed.len() <= 1,
                Manifest,
                "it has the inputs `{}`; {advice}",
                names.join("`, `")
            );
            observed.sort_by_key(|name| sensor_rank(bare(name)));
            manifest.observations = observed.into_iter().map(Observation::new).collect();
        }
        Ok(())
    }

    /// The action of a trainer that always gives one output the same name.
    pub(super) fn usual_action(self, document: &Document) -> Option<Action> {
        let name = match self {
            Self::Godot => "output",
            Self::RlGames => "mu",
            Self::MlAgents { .. } | Self::Plain => return None,
        };
        Some(Action {
            output: output(document, name)?.clone(),
            clip: UNIT_CLIP,
            ..Action::default()
        })
    }

    /// Finds the actions, once the inputs are bound.
    pub(super) fn describe_actions(
        self,
        source: &ModelSource,
        manifest: &Manifest,
        importer: &mut Importer,
        mask_width: usize,
    ) -> Result<DefaultActions> {
        let actions = match (self, self.usual_action(&source.document)) {
            (Self::MlAgents { api }, _) => ml_agents_actions(importer, api, mask_width)?,
            (_, Some(action)) => vec![action],
            (_, None) => return plain_actions(source, manifest),
        };
        Ok(DefaultActions { actions, doubt: None })
    }

    /// Godot clips continuous actions wherever they lie in `output`, so a manifest need not.
    pub(super) fn with_own_clip(self, action: &Action) -> Action {
        let may_be_continuous = matches!(action.kind, ActionKind::Auto | ActionKind::Values);
        let is_clipped =
            self == Self::Godot && bare(&action.output) == "output" && may_be_continuous;
        let clip = if is_clipped { action.clip.or(UNIT_CLIP) } else { action.clip };
        Action { clip, ..action.clone() }
    }
}

/// What a Godot file's `state_ins` is.
enum GodotState<'a> {
    /// Godot RL Agents passes it straight through to `state_outs`, unless the policy is recurrent.
    Dummy,
    /// With the output that is its next value, if there is one.
    Memory(Option<&'a String>),
}

fn godot_state<'a>(document: &'a Document, flow: &Flow, input: &str) -> GodotState<'a> {
    if !output(document, "output").is_some_and(|name| flow.ancestry(name).contains(input)) {
        return GodotState::Dummy;
    }
    let Some(next) = output(document, "state_outs") else { return GodotState::Memory(None) };
    let ancestry = flow.ancestry(next);
    let is_computed = ancestry.distance(input) != Some(Distance::COPY);
    let mut others = document.inputs.iter().filter(|other| other.name != input);
    match is_computed || others.any(|other| ancestry.contains(&other.name)) {
        true => GodotState::Memory(Some(next)),
        false => GodotState::Dummy,
    }
}

/// Warns if a Godot file has real state, which `manifest` holds constant.
pub(super) fn godot_state_warning(
    document: &Document,
    flow: &Flow,
    manifest: &Manifest,
) -> Option<String> {
    let input = &manifest.constants.iter().find(|fixed| bare(&fixed.input) == "state_ins")?.input;
    matches!(godot_state(document, flow, input), GodotState::Memory(_)).then(|| {
        format!(
            "the actions depend on `{input}`, but it is held constant. Pair it with its next value under `memory` in a manifest"
        )
    })
}

/// The output with one of the [`ACTION_NAMES`], or else the first, unless that is plainly wrong.
fn plain_actions(source: &ModelSource, manifest: &Manifest) -> Result<DefaultActions> {
    let document = &*source.document;
    let named = ACTION_NAMES.into_iter().find_map(|name| output(document, name));
    let usual = named.or(document.outputs.first());
    let usual = usual.ok_or_else(|| error!(Invalid, "the graph has no outputs"))?.clone();
    let is_open = named.is_none() && document.outputs.len() > 1 && !source.trusts_first_output;
    let rival = if is_open { rival_of_first_output(source, manifest) } else { None };
    let (output, doubt) = match rival {
        None => (usual, None),
        Some(Rival { name, is_certain: true, .. }) => (name, None),
        Some(Rival { name, reason, .. }) => {
            let doubt = format!(
                "its first output `{usual}` is read as the actions, but {reason}, and `{name}` is likelier. Choose one under `actions` in a manifest; `throng inspect --write-manifest` starts one"
            );
            (usual, Some(doubt))
        }
    };
    Ok(DefaultActions { actions: vec![Action { output, ..Action::default() }], doubt })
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
