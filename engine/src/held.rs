//! Each agent's latest action, in flat arrays by slot.
//!
//! They are a resource of their own, so that a system can read actions and give rewards at once.

use crate::behavior_id::{BehaviorId, ByBehavior};
use crate::table::{Chunks, Table, TableChunk, grow};
use crate::typed::TypedAction;
use bevy_ecs::prelude::*;
use std::any::{TypeId, type_name};
use std::ops::Range;
use std::sync::OnceLock;
use throng_policies::Spec;

/// Ticks count from 1, so this marks a slot with no action.
const NO_ACTION: u64 = 0;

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

    pub(crate) fn grow(&mut self, rows: usize) {
        self.continuous.grow(rows);
        self.discrete.grow(rows);
        self.extras.grow(rows);
    }

    #[inline]
    pub(crate) fn row(&self, row: usize) -> ActionRow<'_> {
        self.rows(row..row + 1)
    }

    /// Several rows, end to end.
    #[inline]
    pub(crate) fn rows(&self, rows: Range<usize>) -> ActionRow<'_> {
        ActionRow {
            continuous: self.continuous.rows(rows.clone()),
            discrete: self.discrete.rows(rows.clone()),
            extras: self.extras.rows(rows),
        }
    }

    #[inline]
    pub(crate) fn set(&mut self, row: usize, action: ActionRow) {
        self.continuous.set(row, action.continuous);
        self.discrete.set(row, action.discrete);
        self.extras.set(row, action.extras);
    }

    fn clear(&mut self, row: usize) {
        self.continuous.clear(row);
        self.discrete.clear(row);
        self.extras.clear(row);
    }
}

/// One row of an [`ActionTable`].
#[derive(Clone, Copy)]
pub(crate) struct ActionRow<'a> {
    pub(crate) continuous: &'a [f32],
    pub(crate) discrete: &'a [u32],
    pub(crate) extras: &'a [f32],
}

/// One behaviour's held actions.
#[derive(Debug)]
pub(crate) struct HeldTable {
    spec: Spec,
    actions: ActionTable,
    /// The tick on which each action landed.
    landed: Vec<u64>,
    /// The ticks between its observation and its landing.
    delays: Vec<u32>,
    /// The type that the actions were declared with.
    action_type: Option<TypeId>,
    /// The first other type that they were read as. A reader cannot report a fault itself.
    wrong_type: OnceLock<&'static str>,
    is_wrong_type_reported: bool,
}

impl HeldTable {
    fn new(spec: Spec, action_type: Option<TypeId>) -> Self {
        Self {
            actions: ActionTable::new(0, &spec),
            spec,
            landed: Vec::new(),
            delays: Vec::new(),
            action_type,
            wrong_type: OnceLock::new(),
            is_wrong_type_reported: false,
        }
    }

    #[inline]
    pub(crate) fn has_type<A: TypedAction>(&self) -> bool {
        self.action_type == Some(TypeId::of::<A>())
    }

    /// A slot's action, unless the behaviour's actions are of another type.
    #[inline]
    pub(crate) fn read<A: TypedAction>(&self, slot: usize) -> Option<A> {
        if !self.has_type::<A>() {
            self.note_wrong_type(type_name::<A>());
            return None;
        }
        let continuous = self.actions.continuous.row_of_width(slot, A::CONTINUOUS);
        let discrete = self.actions.discrete.row_of_width(slot, A::BRANCHES);
        Some(A::from_parts(continuous, discrete))
    }

    #[cold]
    fn note_wrong_type(&self, name: &'static str) {
        self.wrong_type.get_or_init(|| name);
    }

    /// The wrong type that the actions have been read as, once.
    pub(crate) fn take_wrong_type(&mut self) -> Option<&'static str> {
        let name = *self.wrong_type.get()?;
        let was_reported = std::mem::replace(&mut self.is_wrong_type_reported, true);
        if was_reported { None } else { Some(name) }
    }

    pub(crate) fn bytes(spec: &Spec, slots: usize) -> usize {
        let per_slot = ActionTable::row_bytes(spec) + size_of::<u64>() + size_of::<u32>();
        per_slot.saturating_mul(slots)
    }

    pub(crate) fn grow(&mut self, slots: usize) {
        self.actions.grow(slots);
        grow(&mut self.landed, slots, NO_ACTION);
        grow(&mut self.delays, slots, 0);
    }

    pub(crate) fn spec(&self) -> &Spec {
        &self.spec
    }

    #[inline]
    pub(crate) fn actions(&self) -> &ActionTable {
        &self.actions
    }

    #[inline]
    pub(crate) fn has_action(&self, slot: usize) -> bool {
        self.landed.get(slot).is_some_and(|&tick| tick != NO_ACTION)
    }

    /// The tick on which a slot's action landed, or 0 if it has none.
    #[inline]
    pub(crate) fn landed(&self, slot: usize) -> u64 {
        self.landed[slot]
    }

    pub(crate) fn delay(&self, slot: usize) -> u32 {
        self.delays[slot]
    }

    #[inline]
    pub(crate) fn set(&mut self, slot: usize, action: ActionRow, landed: u64, delay: u32) {
        self.actions.set(slot, action);
        self.landed[slot] = landed;
        self.delays[slot] = delay;
    }

    pub(crate) fn clear(&mut self, slot: usize) {
        self.actions.clear(slot);
        self.landed[slot] = NO_ACTION;
        self.delays[slot] = 0;
    }

    /// Whether each slot from this one on has an action.
    #[inline]
    pub(crate) fn has_actions_from(&self, slot: usize) -> impl Iterator<Item = bool> {
        self.landed[slot..].iter().map(|&tick| tick != NO_ACTION)
    }

    pub(crate) fn chunks(
        &mut self,
        chunks: Chunks,
    ) -> impl ExactSizeIterator<Item = HeldChunk<'_>> {
        let ActionTable { continuous, discrete, extras } = &mut self.actions;
        let actions =
            continuous.chunks(chunks).zip(discrete.chunks(chunks)).zip(extras.chunks(chunks));
        let ticks = chunks.split(&mut self.landed, 1).zip(chunks.split(&mut self.delays, 1));
        chunks.slots().zip(actions).zip(ticks).map(
            |((slots, ((continuous, discrete), extras)), (landed, delays))| HeldChunk {
                first: slots.start,
                continuous,
                discrete,
                extras,
                landed,
                delays,
            },
        )
    }
}

/// Some slots of a [`HeldTable`].
pub(crate) struct HeldChunk<'a> {
    first: usize,
    continuous: TableChunk<'a, f32>,
    discrete: TableChunk<'a, u32>,
    extras: TableChunk<'a, f32>,
    landed: &'a mut [u64],
    delays: &'a mut [u32],
}

impl HeldChunk<'_> {
    /// Sets consecutive slots, whose `actions` lie end to end.
    #[inline]
    pub(crate) fn set_run(
        &mut self,
        slots: Range<usize>,
        actions: ActionRow,
        landed: u64,
        delay: u32,
    ) {
        self.continuous.set(slots.clone(), actions.continuous);
        self.discrete.set(slots.clone(), actions.discrete);
        self.extras.set(slots.clone(), actions.extras);
        let own = slots.start - self.first..slots.end - self.first;
        self.landed[own.clone()].fill(landed);
        self.delays[own].fill(delay);
    }
}

/// The held actions of all behaviours.
#[derive(Resource, Default)]
pub(crate) struct HeldActions {
    tick: u64,
    tables: ByBehavior<HeldTable>,
}

impl HeldActions {
    /// The engine's tick, for systems that cannot borrow the engine.
    #[inline]
    pub(crate) fn tick(&self) -> u64 {
        self.tick
    }

    pub(crate) fn set_tick(&mut self, tick: u64) {
        self.tick = tick;
    }

    pub(crate) fn add_behavior(
        &mut self,
        behavior: BehaviorId,
        spec: Spec,
        action_type: Option<TypeId>,
    ) {
        self.tables.insert(behavior, HeldTable::new(spec, action_type));
    }

    pub(crate) fn remove_behavior(&mut self, behavior: BehaviorId) {
        self.tables.remove(behavior);
    }

    #[inline]
    pub(crate) fn get(&self, behavior: BehaviorId) -> Option<&HeldTable> {
        self.tables.get(behavior)
    }

    /// The table of a behaviour that exists.
    pub(crate) fn of(&self, behavior: BehaviorId) -> &HeldTable {
        self.get(behavior).expect("a behaviour and its table are added together")
    }

    /// The table of a behaviour that exists.
    pub(crate) fn of_mut(&mut self, behavior: BehaviorId) -> &mut HeldTable {
        self.tables.get_mut(behavior).expect("a behaviour and its table are added together")
    }
}
