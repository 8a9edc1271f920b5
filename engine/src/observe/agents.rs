//! What an observing system or a sensor can read about the agents whose rows it writes.

use super::Row;
use bevy_ecs::entity::Entity;
use std::panic::RefUnwindSafe;

/// An agent that is being observed.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct AgentInfo {
    /// Its entity.
    pub entity: Entity,
    /// Its id, as [`Agents::id`](crate::Agents::id) gives it.
    pub id: u64,
    /// Its team.
    pub team: u16,
    /// The length so far of its episode. In a terminal observation, it is the whole length.
    pub episode_ticks: u64,
}

/// The core's roster, which this layer cannot name.
pub(crate) trait AgentIds: Sync + RefUnwindSafe {
    fn id(&self, slot: usize) -> u64;
}

/// The same for its episodes.
pub(crate) trait AgentEpisodes: Sync + RefUnwindSafe {
    fn team_and_length(&self, slot: usize, tick: u64) -> (u16, u64);
}

#[derive(Clone, Copy)]
pub(crate) struct AgentLookup<'a> {
    ids: &'a dyn AgentIds,
    episodes: &'a dyn AgentEpisodes,
    tick: u64,
}

impl<'a> AgentLookup<'a> {
    pub(crate) fn new(ids: &'a dyn AgentIds, episodes: &'a dyn AgentEpisodes, tick: u64) -> Self {
        Self { ids, episodes, tick }
    }

    pub(super) fn tick(self) -> u64 {
        self.tick
    }

    pub(super) fn get(self, row: &Row) -> AgentInfo {
        let slot = row.slot as usize;
        let (team, episode_ticks) = self.episodes.team_and_length(slot, self.tick);
        AgentInfo { entity: row.entity, id: self.ids.id(slot), team, episode_ticks }
    }
}
