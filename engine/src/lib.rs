//! Throng runs neural policies for seven or a million Bevy agents without stalling the frame.
//!
//! Add [`ThrongPlugin`] and a [`Behavior`], and spawn entities with an [`Agent`]. Write their
//! [`Observations`] in the [`Observe`] schedule, read their [`Actions`], and reward them through
//! [`Agents`]. [`ThrongSystems`] lists the phases of a tick.
//!
//! A whole game:
//!
//! ```no_run
#![cfg_attr(all(feature = "app", feature = "math"), doc = include_str!("../examples/minimal.rs"))]
//! ```
#![cfg_attr(docsrs, feature(doc_cfg))]

#[cfg(feature = "asset")]
mod asset;
mod batch;
mod behavior_id;
mod core;
mod ecs;
mod engine;
mod error;
mod fault;
mod held;
mod inspect;
#[cfg(feature = "play_learning")]
mod learning;
mod memory;
mod observe;
mod omissions;
#[cfg(feature = "play_learning")]
mod play;
mod pool;
mod schedule;
mod sensing;
mod snapshot;
mod stats;
mod table;
mod trace;
pub mod training;
mod typed;
mod warnings;

pub use crate::core::{Episode, EpisodeStart, Outcome};
#[cfg(feature = "asset")]
pub use asset::{ModelAsset, ModelLoaderSettings, PolicyAssetSystems, PolicyLoaded};
pub use batch::Difficulty;
pub use behavior_id::BehaviorId;
pub use ecs::*;
pub use engine::{Engine, Settings};
pub use error::{Error, Refusal};
pub use fault::{Fault, FaultKind};
pub use inspect::{DecisionRecord, LastDecision};
pub use memory::MemoryUse;
pub use observe::{AgentInfo, Cursor, FieldRows, Floats, Mask};
#[cfg(feature = "play_learning")]
pub use play::{LearningProgress, PlayLearner, PlayLearning};
pub use pool::Pool;
pub use schedule::{Latency, Timing};
pub use sensing::View;
pub use snapshot::{ChangedPolicy, Snapshot};
pub use stats::{Stats, TickStats, TimeSpent};
pub use throng_macros::{Action, Observation};
pub use throng_policies as policies;
pub use throng_policies::{Description, Model, Policy, RandomPolicy, Scripted, Shape, Spec};
#[doc(hidden)]
pub use typed::derive_support;
pub use typed::{Choice, Observation, TypedAction, TypedScript};

/// What most games need.
pub mod prelude {
    pub use crate::Sensor;
    pub use crate::physics_prelude::*;
}

/// The [`prelude`] without [`Sensor`], a name that avian's and rapier's preludes also have.
pub mod physics_prelude {
    #[cfg(feature = "asset")]
    pub use crate::ModelAsset;
    #[cfg(feature = "learning")]
    pub use crate::training::TrainingPlugin;
    pub use crate::{
        Actions, Agent, AgentSetup, Agents, Behavior, Engine, Fault, LastDecision, Latency, Model,
        Observations, Observe, RandomPolicy, Scripted, ThrongCommandsExt, ThrongSystems,
        ThrongWorldExt, TypedScript,
    };
    #[cfg(feature = "app")]
    pub use crate::{ThrongAppExt, ThrongPlugin};
    pub use throng_macros::{Action, Observation};
}

/// Compiles the manual's examples.
#[cfg(all(doctest, feature = "asset", feature = "diagnostics"))]
#[doc = include_str!("../plugin.md")]
struct Manual;
