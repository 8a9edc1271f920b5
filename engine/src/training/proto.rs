//! The ML-Agents messages that both its trainer and its demonstration files use.
//!
//! Only the fields that Throng reads or writes are declared.

use super::{Row, Rows};
use crate::Outcome;
use crate::error::{Result, require};
use prost::Message;
use throng_policies::ActionSpec;

pub(super) const PNG: i32 = 1;
// What an axis of an observation means to the trainer.
pub(super) const PLAIN: i32 = 1;
pub(super) const TRANSLATIONAL: i32 = 2;
const VARIABLE_SIZE: i32 = 4;

#[derive(Clone, PartialEq, Message)]
pub(super) struct AgentInfo {
    #[prost(float, tag = "7")]
    pub(super) reward: f32,
    #[prost(bool, tag = "8")]
    pub(super) done: bool,
    #[prost(bool, tag = "9")]
    pub(super) max_step_reached: bool,
    #[prost(int32, tag = "10")]
    pub(super) id: i32,
    #[prost(bool, repeated, tag = "11")]
    pub(super) blocked: Vec<bool>,
    #[prost(message, repeated, tag = "13")]
    pub(super) observations: Vec<Observation>,
    #[prost(int32, tag = "14")]
    pub(super) group_id: i32,
    #[prost(float, tag = "15")]
    pub(super) group_reward: f32,
}

#[derive(Clone, PartialEq, Message)]
pub(super) struct Observation {
    #[prost(int32, repeated, tag = "1")]
    pub(super) shape: Vec<i32>,
    #[prost(int32, tag = "2")]
    pub(super) compression: i32,
    #[prost(bytes = "vec", tag = "3")]
    pub(super) compressed: Vec<u8>,
    #[prost(message, optional, tag = "4")]
    pub(super) floats: Option<Floats>,
    #[prost(int32, repeated, tag = "5")]
    pub(super) channel_mapping: Vec<i32>,
    #[prost(int32, repeated, tag = "6")]
    pub(super) axes: Vec<i32>,
    #[prost(int32, tag = "7")]
    pub(super) kind: i32,
    #[prost(string, tag = "8")]
    pub(super) name: String,
}

#[derive(Clone, PartialEq, Message)]
pub(super) struct Floats {
    #[prost(float, repeated, tag = "1")]
    pub(super) values: Vec<f32>,
}

#[derive(Clone, PartialEq, Message)]
pub(super) struct AgentAction {
    /// All actions as floats, which is all that old files have.
    #[prost(float, repeated, tag = "1")]
    pub(super) legacy: Vec<f32>,
    #[prost(float, repeated, tag = "6")]
    pub(super) continuous: Vec<f32>,
    #[prost(int32, repeated, tag = "7")]
    pub(super) discrete: Vec<i32>,
}

#[derive(Clone, PartialEq, Message)]
pub(super) struct BrainParameters {
    #[prost(int32, repeated, tag = "3")]
    pub(super) legacy_sizes: Vec<i32>,
    #[prost(bool, tag = "6")]
    pub(super) legacy_is_continuous: bool,
    #[prost(string, tag = "7")]
    pub(super) name: String,
    #[prost(bool, tag = "8")]
    pub(super) is_training: bool,
    #[prost(message, optional, tag = "9")]
    pub(super) actions: Option<Actions>,
    /// Throng's own addition to a demonstration, which ML-Agents skips: a manifest's `layout`.
    #[prost(string, optional, tag = "1000")]
    pub(super) layout: Option<String>,
}

#[derive(Clone, PartialEq, Message)]
pub(super) struct Actions {
    #[prost(int32, tag = "1")]
    pub(super) continuous: i32,
    #[prost(int32, tag = "2")]
    pub(super) branch_count: i32,
    #[prost(int32, repeated, tag = "3")]
    pub(super) branches: Vec<i32>,
}

/// What the trainer calls one team of a behaviour.
pub(super) fn brain_name(behavior: &str, team: u16) -> String {
    format!("{behavior}?team={team}")
}

impl BrainParameters {
    pub(super) fn new(name: String, actions: &ActionSpec, is_training: bool) -> Self {
        let actions = Actions {
            continuous: actions.continuous() as i32,
            branch_count: actions.branches().len() as i32,
            branches: actions.branches().iter().map(|&size| size as i32).collect(),
        };
        Self { name, is_training, actions: Some(actions), ..Self::default() }
    }
}

/// Checks that the trainer can take a behaviour.
pub(super) fn check(rows: &Rows) -> Result {
    let name = rows.name();
    require!(
        !name.is_empty() && !name.contains('?'),
        Unsupported,
        "ML-Agents cannot take the behaviour `{name}`; its name must not be empty or hold a `?`"
    );
    for field in rows.spec().observations().fields() {
        let (field, shape) = (field.name(), field.shape());
        require!(
            shape.dims().len() <= 3,
            Unsupported,
            "the field `{field}` of `{name}` has the shape {shape}, but ML-Agents takes only \
             vectors, [entities, features] and [channels, height, width]"
        );
        require!(
            shape.dims().len() != 2 || !rows.is_goal(field),
            Unsupported,
            "the field `{field}` of `{name}` is a list of entities, which ML-Agents cannot take as a goal"
        );
    }
    Ok(())
}

impl AgentInfo {
    pub(super) fn new(rows: &Rows, row: &Row, id: i32) -> Self {
        let observations = rows.spec().observations().fields().iter().map(|field| Observation {
            shape: field.shape().dims().iter().map(|&size| size as i32).collect(),
            floats: Some(Floats { values: row.observation[field.columns()].to_vec() }),
            axes: match field.shape().dims().len() {
                1 => vec![PLAIN],
                2 => vec![VARIABLE_SIZE, PLAIN],
                _ => vec![PLAIN, TRANSLATIONAL, TRANSLATIONAL],
            },
            name: field.name().to_owned(),
            ..Observation::default()
        });
        Self {
            reward: row.reward,
            done: row.outcome.is_some(),
            max_step_reached: row.outcome == Some(Outcome::Interrupted),
            id,
            blocked: row.mask.iter().map(|&is_allowed| !is_allowed).collect(),
            observations: observations.collect(),
            // The trainer takes only positive ids for groups.
            group_id: row.group.checked_sub(1).map_or(0, |from_0| from_0 % i32::MAX as u32 + 1)
                as i32,
            group_reward: row.group_reward,
        }
    }
}
