//! The marked agents of one behaviour, and the way from their rows to their components.

use super::{DecisionRecord, LastDecision};
use crate::Engine;
use crate::batch::Batch;
use crate::crowd::Crowd;
use bevy_ecs::entity_disabling::Disabled;
use bevy_ecs::prelude::*;
use bevy_ecs::query::Allow;
use std::sync::Arc;

const UNMARKED: u32 = u32::MAX;

struct Mark {
    slot: usize,
    record: DecisionRecord,
    /// Takes the place of the first record that the component is given.
    spare: Option<DecisionRecord>,
    /// Whether the component has yet to be given the record.
    is_new: bool,
}

/// It takes no memory while no agent is marked.
#[derive(Default)]
pub(crate) struct Marks {
    marks: Vec<Mark>,
    /// For each slot up to the last marked one, its place in `marks`.
    places: Vec<u32>,
}

impl Marks {
    #[inline]
    fn place(&self, slot: usize) -> Option<usize> {
        self.places.get(slot).filter(|&&place| place != UNMARKED).map(|&place| place as usize)
    }
}

impl Crowd {
    pub(crate) fn set_marked(&mut self, slot: usize, is_marked: bool) {
        let place = self.marks.place(slot);
        let Marks { marks, places } = &mut self.marks;
        match (place, is_marked) {
            (None, true) => {
                let spec = marks.first().map(|mark| mark.record.spec.clone());
                let spec = spec.unwrap_or_else(|| Arc::new(self.spec.clone()));
                places.resize(places.len().max(slot + 1), UNMARKED);
                places[slot] = marks.len() as u32;
                let record = DecisionRecord::new(self.id, spec);
                marks.push(Mark { slot, spare: Some(record.clone()), record, is_new: false });
            }
            (Some(_), false) if marks.len() == 1 => self.marks = Marks::default(),
            (Some(place), false) => {
                places[marks[marks.len() - 1].slot] = place as u32;
                places[slot] = UNMARKED;
                marks.swap_remove(place);
            }
            _ => {}
        }
    }

    /// Notes the marked agents' rows in a batch that has just been opened.
    #[inline]
    pub(crate) fn ask_for_explanations(&mut self, batch: &mut Batch) {
        if self.marks.marks.is_empty() {
            return;
        }
        let most = self.marks.marks.len().next_power_of_two().min(self.plan.rows);
        // A spare batch may first be needed many ticks from now, when nothing should allocate.
        for batch in self.spare.iter_mut().chain([&mut *batch]) {
            batch.parts().0.explained.make_room(most, self.spec.actions().choices());
        }
        let (work, rows, _) = batch.parts();
        let marked = rows.iter().enumerate().filter_map(|(index, row)| {
            self.marks.place(row.slot as usize)?;
            let policy = self.roster[row.slot as usize].policy;
            let stamp =
                (!self.is_trained(policy)).then(|| &self.policy_stamps[usize::from(policy)]);
            Some((index, stamp.cloned().unwrap_or_default()))
        });
        work.explained.ask(marked);
    }

    /// Records the marked agents' decisions in a batch that is about to land.
    #[inline]
    pub(crate) fn record_decisions(&mut self, batch: &mut Batch, tick: u64) {
        if batch.work().explained.is_empty() {
            return;
        }
        let (observed, width) = (batch.observed, self.spec.observations().width());
        let (work, rows, states) = batch.parts();
        let mut explained = std::mem::take(&mut work.explained);
        for answer in explained.iter() {
            let row = answer.row;
            let lands = self.is_wanted(&rows[row])
                && states[row].flaw.is_none()
                && work.results().is_good(row);
            let Some(place) = self.marks.place(rows[row].slot as usize).filter(|_| lands) else {
                continue;
            };
            let Mark { record, is_new, .. } = &mut self.marks.marks[place];
            *is_new = true;
            overwrite(&mut record.observations, &work.observations[row * width..][..width]);
            overwrite(&mut record.mask, work.masks.row(row));
            let actions = &work.results().actions;
            overwrite(&mut record.continuous, actions.continuous.row(row));
            overwrite(&mut record.discrete, actions.discrete.row(row));
            overwrite(&mut record.extras, actions.extras.row(row));
            overwrite(&mut record.probabilities, answer.probabilities);
            (record.observed_tick, record.landed_tick) = (observed, tick);
            (record.value, record.policy) = (answer.value, answer.policy.clone());
        }
        work.explained = explained;
    }
}

fn overwrite<T: Copy>(target: &mut Vec<T>, source: &[T]) {
    target.clear();
    target.extend_from_slice(source);
}

impl Engine {
    /// Gives the decisions that have landed to their components.
    pub(crate) fn publish_decisions(
        &mut self,
        components: &mut Query<&mut LastDecision, Allow<Disabled>>,
    ) {
        for crowd in self.crowds.iter_mut().flatten() {
            for mark in crowd.marks.marks.iter_mut().filter(|mark| mark.is_new) {
                mark.is_new = false;
                let Ok(mut last) = components.get_mut(crowd.roster[mark.slot].entity) else {
                    continue;
                };
                let Some(spare) = last.record.take().or(mark.spare.take()) else {
                    last.record = Some(mark.record.clone());
                    continue;
                };
                let (behavior, spec) = (mark.record.behavior, mark.record.spec.clone());
                // The entity may be an agent of several behaviours.
                let next = DecisionRecord { behavior, spec, ..spare };
                last.record = Some(std::mem::replace(&mut mark.record, next));
            }
        }
    }
}
