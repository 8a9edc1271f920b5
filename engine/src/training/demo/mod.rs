//! ML-Agents' `.demo` files: a header, a behaviour's actions, and then whole episodes one by one.

mod channels;
mod file;
mod pixels;
mod read;
mod record;
mod run;
#[cfg(test)]
mod tests;

pub use read::{Demo, DemoStep};
pub use record::DemoRecorder;

use super::proto::{AgentAction, AgentInfo};
use prost::Message;

/// The header is padded to this many bytes, so that it can be rewritten.
const HEADER_BYTES: usize = 33;
/// The version that is written. Version 0 reads the same.
const VERSION: i32 = 1;
/// The most that is written, read or decompressed.
const MAX_BYTES: u64 = 1 << 30;

#[derive(Clone, PartialEq, Message)]
struct Header {
    #[prost(int32, tag = "1")]
    version: i32,
    #[prost(string, tag = "2")]
    name: String,
    #[prost(int32, tag = "3")]
    steps: i32,
    #[prost(int32, tag = "4")]
    episodes: i32,
    #[prost(float, tag = "5")]
    mean_reward: f32,
}

#[derive(Clone, PartialEq, Message)]
struct Record {
    #[prost(message, required, tag = "1")]
    info: AgentInfo,
    #[prost(message, required, tag = "2")]
    action: AgentAction,
}
