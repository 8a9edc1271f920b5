//! Seeing why: keeps the last decision of each agent that has a [`LastDecision`].
//!
//! Select notes which rows are those of marked agents, the thread that runs their tile asks the
//! policy to explain them, and landing copies each into a record, which Dispatch hands to the
//! component. In a behaviour with no marked agent, each of those steps is one look-up.

mod marks;
mod record;

pub use record::{DecisionRecord, LastDecision};

use crate::batch::Batch;
use crate::behavior_id::{BehaviorId, ByBehavior};
use crate::core::{BehaviorState, Context};
use crate::fault::FaultKind;
use crate::memory::{MemoryAccount, MemoryUse};
use bevy_ecs::entity_disabling::Disabled;
use bevy_ecs::prelude::*;
use bevy_ecs::query::Allow;
use marks::Marks;

/// The components that decisions are handed to.
pub(crate) type LastDecisions<'w, 's> = Query<'w, 's, &'static mut LastDecision, Allow<Disabled>>;

/// The marked agents of all behaviours.
#[derive(Default)]
pub(crate) struct Inspector {
    /// Only the behaviours that have a marked agent are here.
    marks: ByBehavior<Marks>,
}

impl Inspector {
    /// Starts to keep an agent's decisions. Past the memory limit that is refused, with a fault.
    pub(crate) fn mark(&mut self, behavior: &BehaviorState, slot: usize, context: &mut Context) {
        let marks = match self.marks.get_mut(behavior.id()) {
            Some(marks) => marks,
            None => self.marks.insert(behavior.id(), Marks::new(behavior)),
        };
        if let Err(error) = marks.add(behavior, slot, &mut context.memory) {
            let fault =
                behavior.identity().agent_fault(FaultKind::Refused, &behavior.roster()[slot]);
            context.faults.report(
                fault.with_detail(format!("its `LastDecision` stays empty, because {error}")),
            );
            self.unmark(behavior.id(), slot, &mut context.memory);
        }
    }

    pub(crate) fn unmark(&mut self, behavior: BehaviorId, slot: usize, memory: &mut MemoryAccount) {
        let Some(marks) = self.marks.get_mut(behavior) else { return };
        marks.remove(slot, memory);
        if marks.len() == 0 {
            self.remove_behavior(behavior, memory);
        }
    }

    pub(crate) fn remove_behavior(&mut self, behavior: BehaviorId, memory: &mut MemoryAccount) {
        if let Some(marks) = self.marks.remove(behavior) {
            memory.release(MemoryUse::of_records(marks.counted_bytes()));
        }
    }

    /// Notes the marked agents' rows in the batches that have just been opened.
    pub(crate) fn ask_for_explanations(&mut self, behaviors: &mut ByBehavior<BehaviorState>) {
        for (id, marks) in self.marks.iter_mut() {
            if let Some(behavior) = behaviors.get_mut(id) {
                let max_rows = marks.len().next_power_of_two();
                behavior.ask_for_explanations(max_rows, |slot| marks.contains(slot));
            }
        }
    }

    /// Records the marked agents' decisions in a batch that is about to land.
    #[inline]
    pub(crate) fn record_decisions(&mut self, behavior: &BehaviorState, batch: &Batch, tick: u64) {
        if let Some(marks) = self.marks.get_mut(behavior.id()) {
            marks.record_decisions(behavior, batch, tick);
        }
    }

    /// Gives the decisions that have landed to their components.
    pub(crate) fn publish(&mut self, components: &mut LastDecisions) {
        self.marks.values_mut().for_each(|marks| marks.publish(components));
    }
}
