//! Each agent's latest action, in flat arrays by slot.
//!
//! They are a resource of their own, so that a system can read actions and give rewards at once.

use crate::memory::{Table, grow};
use bevy_ecs::prelude::*;
use throng_policies::Spec;

/// Ticks count from 1, so this marks a slot with no action.
pub(crate) const NO_ACTION: u64 = 0;

/// Actions and extra outputs, for the slots of a behaviour or the rows of a batch.
#[derive(Clone, Debug, Default)]
pub(crate) struct ActionTable {
    pub(crate) continuous: Table<f32>,
    pub(crate) discrete: Table<u32>,
    pub(crate) extras: Table<f32>,
}

impl ActionTable {
    pub(crate) fn new(rows: usize, spec: &Spec) -> Self {
        Self {
            continuous: Table::new(rows, spec.actions().continuous()),
            discrete: Table::new(rows, spec.actions().branches().len()),
            extras: Table::new(rows, spec.extras().width()),
        }
    }

    pub(crate) fn row_bytes(spec: &Spec) -> usize {
        4 * (spec.actions().continuous() + spec.actions().branches().len() + spec.extras().width())
    }

    #[inline]
    pub(crate) fn copy_row(&mut self, to: usize, source: &Self, from: usize) {
        self.continuous.set(to, source.continuous.row(from));
        self.discrete.set(to, source.discrete.row(from));
        self.extras.set(to, source.extras.row(from));
    }
}

/// One behaviour's held actions.
#[derive(Debug, Default)]
pub(crate) struct Held {
    pub(crate) spec: Spec,
    pub(crate) actions: ActionTable,
    /// The tick on which each action landed.
    pub(crate) landed: Vec<u64>,
    /// The ticks between its observation and its landing.
    pub(crate) delays: Vec<u32>,
}

impl Held {
    pub(crate) const STAMP_BYTES: usize = size_of::<u64>() + size_of::<u32>();

    pub(crate) fn new(spec: Spec) -> Self {
        Self { actions: ActionTable::new(0, &spec), spec, landed: Vec::new(), delays: Vec::new() }
    }

    pub(crate) fn grow(&mut self, slots: usize) {
        self.actions.continuous.grow(slots);
        self.actions.discrete.grow(slots);
        self.actions.extras.grow(slots);
        grow(&mut self.landed, slots, NO_ACTION);
        grow(&mut self.delays, slots, 0);
    }

    pub(crate) fn clear(&mut self, slot: usize) {
        (self.landed[slot], self.delays[slot]) = (NO_ACTION, 0);
        self.actions.continuous.clear(slot);
        self.actions.discrete.clear(slot);
        self.actions.extras.clear(slot);
    }
}

#[derive(Resource, Default)]
pub(crate) struct HeldActions {
    pub(crate) tick: u64,
    /// Indexed like the engine's behaviours.
    pub(crate) behaviors: Vec<(Option<crate::BehaviorId>, Held)>,
}

impl HeldActions {
    #[inline]
    pub(crate) fn get(&self, behavior: crate::BehaviorId) -> Option<&Held> {
        self.behaviors
            .get(behavior.index())
            .filter(|(id, _)| *id == Some(behavior))
            .map(|(_, held)| held)
    }

    /// The table of a behaviour that exists.
    pub(crate) fn of(&mut self, behavior: crate::BehaviorId) -> &mut Held {
        &mut self.behaviors[behavior.index()].1
    }
}
