//! What a game is told of an episode's start and end.
//!
//! Games may have stored the reflected paths of these types, so those do not follow this file's.

use bevy_ecs::entity::Entity;

/// How an episode came to an end.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[cfg_attr(
    feature = "reflect",
    derive(bevy_reflect::Reflect),
    type_path = "throng::crowd::episodes"
)]
#[non_exhaustive]
pub enum Outcome {
    /// The agent reached a final state, good or bad.
    Ended,
    /// It was cut off, by the tick limit or by the game.
    Interrupted,
}

/// An episode that finished on this tick.
#[derive(Clone, Copy, Debug, PartialEq)]
#[cfg_attr(
    feature = "reflect",
    derive(bevy_reflect::Reflect),
    type_path = "throng::crowd::episodes"
)]
#[non_exhaustive]
pub struct Episode {
    /// The agent's entity, which may since have been despawned.
    pub entity: Entity,
    /// The agent's id.
    pub agent_id: u64,
    /// Which of the agent's episodes it was, from 0.
    pub number: u32,
    /// The agent's team.
    pub team: u16,
    /// The sum of the agent's own rewards.
    pub reward: f32,
    /// The sum of the rewards of its group.
    pub group_reward: f32,
    /// Its length, not counting ticks on which the agent was paused.
    pub ticks: u32,
    /// How it finished.
    pub outcome: Outcome,
}

/// An agent whose episode began on this tick, so that the game should reset its state.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[cfg_attr(
    feature = "reflect",
    derive(bevy_reflect::Reflect),
    type_path = "throng::crowd::episodes"
)]
#[non_exhaustive]
pub struct EpisodeStart {
    /// The agent's entity.
    pub entity: Entity,
    /// The agent's id.
    pub agent_id: u64,
    /// Which of the agent's episodes begins, from 0.
    pub number: u32,
}
