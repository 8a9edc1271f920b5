//! The rows that a game is writing, with what it may read about them.

use super::{Episodes, Identity, Layout, Roster};
use crate::observe::{AgentEpisodes, AgentIds, AgentLookup, RowsMut};

pub(crate) struct OpenRows<'a> {
    pub(crate) rows: RowsMut<'a>,
    pub(crate) layout: &'a Layout,
    pub(crate) identity: &'a Identity,
    pub(crate) agents: AgentLookup<'a>,
}

impl AgentIds for Roster {
    fn id(&self, slot: usize) -> u64 {
        self[slot].id()
    }
}

impl AgentEpisodes for Episodes {
    fn team_and_length(&self, slot: usize, tick: u64) -> (u16, u64) {
        (self.team(slot), self.length(slot, tick))
    }
}
