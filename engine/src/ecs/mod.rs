//! The engine as Bevy sees it: a component, system parameters, system sets and a plugin.

mod actions;
mod agent;
mod agents;
#[cfg(feature = "asset")]
mod assets;
mod behavior;
#[cfg(feature = "diagnostics")]
mod diagnostics;
mod membership;
mod messages;
mod observations;
#[cfg(feature = "app")]
mod plugin;
mod queue;
mod sensor;
mod systems;
mod table_index;
mod world;

pub use actions::{Action, ActionRun, Actions, Overrides};
pub use agent::{Agent, AgentSetup};
pub use agents::Agents;
pub use behavior::Behavior;
#[cfg(feature = "diagnostics")]
pub use diagnostics::ThrongDiagnosticsPlugin;
pub use messages::{EpisodeFinished, EpisodeStarted};
pub use observations::Observations;
#[cfg(feature = "app")]
pub use plugin::{ThrongAppExt, ThrongPlugin};
pub use queue::ThrongCommandsExt;
pub use sensor::Sensor;
pub use systems::{Observe, ThrongSystems, install};
pub use world::ThrongWorldExt;
