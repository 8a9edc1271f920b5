//! Finds deciding agents in a slice of one of Bevy's tables.

use crate::core::BehaviorState;
use crate::observe::Row;
use crate::{Agent, BehaviorId};
use bevy_ecs::entity::Entities;
use bevy_ecs::storage::TableId;

/// While agents lie in the table as they do in their slots, each is found from the last one.
pub(super) struct TableIndex<'a, B: 'static> {
    agents: &'a [Agent<B>],
    behavior: BehaviorId,
    locations: &'a Entities,
    table: TableId,
    /// The row of the table at which the slice starts.
    first_row: usize,
    /// The last agent's index less its slot, which may wrap.
    shift: usize,
    /// Whether the agent before that had the same. If not, a guess would only miss the cache.
    is_in_order: bool,
}

impl<B> Clone for TableIndex<'_, B> {
    fn clone(&self) -> Self {
        Self { ..*self }
    }
}

impl<'a, B> TableIndex<'a, B> {
    /// `None` if none of the agents is the behaviour's.
    pub(super) fn new(
        agents: &'a [Agent<B>],
        state: &BehaviorState,
        locations: &'a Entities,
    ) -> Option<Self> {
        let behavior = state.id();
        let (index, slot) = agents.iter().enumerate().find_map(|(index, agent)| {
            agent.place().filter(|place| place.0 == behavior).map(|(_, slot)| (index, slot))
        })?;
        let location = locations.get_spawned(state.roster()[slot].entity()).ok()?;
        Some(Self {
            agents,
            behavior,
            locations,
            table: location.table_id,
            first_row: location.table_row.index().checked_sub(index)?,
            shift: index.wrapping_sub(slot),
            is_in_order: true,
        })
    }

    /// Where a row's agent is in the slice, if it is there.
    #[inline]
    pub(super) fn find(&mut self, row: &Row) -> Option<usize> {
        let slot = row.slot as usize;
        let guess = slot.wrapping_add(self.shift);
        let is_there = |agent: &Agent<B>| agent.is_at(self.behavior, slot);
        if self.is_in_order && self.agents.get(guess).is_some_and(is_there) {
            return Some(guess);
        }
        let location = self.locations.get_spawned(row.entity).ok()?;
        let index = location.table_row.index().wrapping_sub(self.first_row);
        if location.table_id != self.table || index >= self.agents.len() {
            return None;
        }
        self.is_in_order = index == guess;
        self.shift = index.wrapping_sub(slot);
        Some(index)
    }
}
