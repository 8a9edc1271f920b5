//! The marked agents of one behaviour, and the way from their rows to their components.

use super::{DecisionRecord, LastDecisions};
use crate::batch::{Batch, ExplainedRows};
use crate::core::BehaviorState;
use crate::error::Result;
use crate::memory::{MemoryAccount, MemoryUse};
use crate::table::grow;
use bevy_ecs::entity::Entity;
use bevy_platform::collections::HashMap;
use std::sync::Arc;
use throng_policies::Spec;

struct Mark {
    entity: Entity,
    record: DecisionRecord,
    /// Takes the place of the first record that the component is given.
    spare: Option<DecisionRecord>,
    /// Whether the component has yet to be given the record.
    is_new: bool,
}

pub(super) struct Marks {
    spec: Arc<Spec>,
    by_slot: HashMap<usize, Box<Mark>>,
    /// A bit for each slot. Select tests every row, so it must not hash.
    is_marked: Vec<u64>,
    /// What each mark counts for in the engine's memory.
    mark_bytes: usize,
}

impl Marks {
    pub(super) fn new(behavior: &BehaviorState) -> Self {
        let spec = behavior.spec();
        // One record is the component's, and the other is being filled.
        let records = 2 * DecisionRecord::heap_bytes(spec);
        // The table, and each batch's list of rows to explain, may be half empty.
        let explained =
            ExplainedRows::row_bytes(spec.actions().choices()) * behavior.capacity().batches;
        let lists = 2 * (size_of::<(usize, Box<Mark>)>() + explained);
        Self {
            spec: Arc::new(spec.clone()),
            by_slot: HashMap::default(),
            is_marked: Vec::new(),
            mark_bytes: size_of::<Mark>() + records + lists,
        }
    }

    pub(super) fn len(&self) -> usize {
        self.by_slot.len()
    }

    pub(super) fn counted_bytes(&self) -> usize {
        self.len() * self.mark_bytes
    }

    #[inline]
    pub(super) fn contains(&self, slot: usize) -> bool {
        self.is_marked.get(slot / 64).is_some_and(|word| word & (1 << (slot % 64)) != 0)
    }

    pub(super) fn add(
        &mut self,
        behavior: &BehaviorState,
        slot: usize,
        memory: &mut MemoryAccount,
    ) -> Result {
        if !self.contains(slot) {
            memory.request_records(behavior.name(), 0, self.mark_bytes)?;
            let entity = behavior.roster()[slot].entity();
            let record = DecisionRecord::new(behavior.id(), self.spec.clone());
            let mark = Mark { entity, spare: Some(record.clone()), record, is_new: false };
            self.by_slot.insert(slot, Box::new(mark));
            grow(&mut self.is_marked, behavior.capacity().slots.div_ceil(64), 0);
            self.is_marked[slot / 64] |= 1 << (slot % 64);
        }
        Ok(())
    }

    pub(super) fn remove(&mut self, slot: usize, memory: &mut MemoryAccount) {
        if self.by_slot.remove(&slot).is_some() {
            self.is_marked[slot / 64] &= !(1 << (slot % 64));
            memory.release(MemoryUse::of_records(self.mark_bytes));
        }
    }

    pub(super) fn record_decisions(&mut self, behavior: &BehaviorState, batch: &Batch, tick: u64) {
        let results = batch.results();
        batch.explained().for_each(|explained| {
            let row = &batch.rows()[explained.row];
            let lands = behavior.roster().is_current(row)
                && !batch.has_error(explained.row)
                && results.is_good(explained.row);
            if lands && let Some(mark) = self.by_slot.get_mut(&(row.slot as usize)) {
                mark.record.set(batch, results.action(explained.row), explained, tick);
                mark.is_new = true;
            }
        });
    }

    pub(super) fn publish(&mut self, components: &mut LastDecisions) {
        for mark in self.by_slot.values_mut().filter(|mark| mark.is_new) {
            mark.is_new = false;
            let Ok(mut component) = components.get_mut(mark.entity) else { continue };
            let reusable = component.record.take().or(mark.spare.take());
            let next = match reusable {
                // The entity may be an agent of several behaviours, so the record may be another's.
                Some(record) => record.reused_for(&mark.record),
                None => mark.record.clone(),
            };
            component.record = Some(std::mem::replace(&mut mark.record, next));
        }
    }
}
