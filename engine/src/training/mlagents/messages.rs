//! The envelopes of the trainer's one remote call. "Output" goes to the trainer.

use crate::training::proto::{AgentAction, AgentInfo, BrainParameters};
use prost::Message;
use std::collections::BTreeMap;

pub(super) const GO_ON: i32 = 200;
pub(super) const CLOSE: i32 = 400;
pub(super) const STEP: i32 = 0;
pub(super) const RESET: i32 = 1;

#[derive(Clone, PartialEq, Message)]
pub(super) struct Envelope {
    #[prost(message, optional, tag = "1")]
    pub(super) header: Option<Header>,
    #[prost(message, optional, tag = "2")]
    pub(super) output: Option<Output>,
    #[prost(message, optional, tag = "3")]
    pub(super) input: Option<Input>,
}

impl Envelope {
    pub(super) fn new(status: i32, output: Option<Output>) -> Self {
        Self { header: Some(Header { status }), output, input: None }
    }
}

#[derive(Clone, PartialEq, Message)]
pub(super) struct Header {
    #[prost(int32, tag = "1")]
    pub(super) status: i32,
}

#[derive(Clone, PartialEq, Message)]
pub(super) struct Output {
    #[prost(message, optional, tag = "1")]
    pub(super) step: Option<StepOutput>,
    #[prost(message, optional, tag = "2")]
    pub(super) introduction: Option<Introduction>,
}

#[derive(Clone, PartialEq, Message)]
pub(super) struct Input {
    #[prost(message, optional, tag = "1")]
    pub(super) step: Option<StepInput>,
    #[prost(message, optional, tag = "2")]
    pub(super) greeting: Option<Greeting>,
}

#[derive(Clone, PartialEq, Message)]
pub(super) struct Introduction {
    #[prost(string, tag = "1")]
    pub(super) name: String,
    #[prost(string, tag = "2")]
    pub(super) protocol_version: String,
    #[prost(message, repeated, tag = "5")]
    pub(super) brains: Vec<BrainParameters>,
    #[prost(string, tag = "7")]
    pub(super) package_version: String,
    #[prost(message, optional, tag = "8")]
    pub(super) capabilities: Option<Capabilities>,
}

#[derive(Clone, PartialEq, Message)]
pub(super) struct Greeting {
    #[prost(int32, tag = "1")]
    pub(super) seed: i32,
    #[prost(string, tag = "2")]
    pub(super) protocol_version: String,
    #[prost(string, tag = "3")]
    pub(super) package_version: String,
    #[prost(int32, tag = "5")]
    pub(super) areas: i32,
}

#[derive(Clone, PartialEq, Message)]
pub(super) struct Capabilities {
    #[prost(bool, tag = "1")]
    pub(super) base: bool,
    #[prost(bool, tag = "4")]
    pub(super) hybrid_actions: bool,
    #[prost(bool, tag = "6")]
    pub(super) variable_length_observations: bool,
    #[prost(bool, tag = "7")]
    pub(super) groups: bool,
}

#[derive(Clone, PartialEq, Message)]
pub(super) struct StepOutput {
    #[prost(btree_map = "string, message", tag = "2")]
    pub(super) agents: BTreeMap<String, AgentInfos>,
    #[prost(bytes = "vec", tag = "3")]
    pub(super) side_channel: Vec<u8>,
}

#[derive(Clone, PartialEq, Message)]
pub(super) struct AgentInfos {
    #[prost(message, repeated, tag = "1")]
    pub(super) list: Vec<AgentInfo>,
}

#[derive(Clone, PartialEq, Message)]
pub(super) struct StepInput {
    #[prost(btree_map = "string, message", tag = "1")]
    pub(super) actions: BTreeMap<String, AgentActions>,
    #[prost(int32, tag = "4")]
    pub(super) command: i32,
    #[prost(bytes = "vec", tag = "5")]
    pub(super) side_channel: Vec<u8>,
}

#[derive(Clone, PartialEq, Message)]
pub(super) struct AgentActions {
    #[prost(message, repeated, tag = "1")]
    pub(super) list: Vec<AgentAction>,
}
