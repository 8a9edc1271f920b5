//! Collect: takes back the batches that are due, and scatters their results to the agents.

use super::dispatch::timed;
use super::placement::Grid;
use super::roster::Flags;
use super::{Crowd, Shared};
use crate::batch::{Batch, Results, Verdict};
use crate::held::Held;
use crate::{Fault, FaultKind};

impl Crowd {
    pub(crate) fn collect(&mut self, shared: &mut Shared, held: &mut Held) {
        let tick = shared.tick;
        let is_due = |batch: &Batch| batch.due.map_or_else(|| batch.is_done(), |due| due <= tick);
        while let Some(mut batch) =
            self.flying.iter().position(is_due).and_then(|index| self.flying.remove(index))
        {
            shared.stats.late_batches += u64::from(batch.is_on_pool() && !batch.is_done());
            self.policy_time += timed(&mut batch, Batch::finish);
            self.land(batch, shared, held);
        }
    }

    /// Applies a finished batch, and schedules its agents' next decisions.
    pub(super) fn land(&mut self, mut batch: Batch, shared: &mut Shared, held: &mut Held) {
        let (tick, mut grid) = (shared.tick, Grid::from(shared.next_select));
        let delay = u32::try_from(tick - batch.observed).unwrap_or(u32::MAX);
        self.cost.batch_landed(batch.policy_time, batch.rows.len());
        self.record_decisions(&mut batch, tick);
        let (work, rows, states) = batch.parts();
        let (results, digest) = (&*work.results(), self.name_digest.word(tick));
        let mut checksum = shared.stats.action_checksum;
        for (index, (row, state)) in rows.iter().zip(states).enumerate() {
            if !self.is_wanted(row) {
                continue;
            }
            let slot = row.slot as usize;
            let record = &mut self.roster[slot];
            let (id, keeps_memory) = (record.id, !record.flags.contains(Flags::FORGET));
            record.flags -= Flags::IN_FLIGHT | Flags::FORGET;
            self.arm(slot, &mut grid);
            if state.flaw.is_some() {
                continue;
            }
            if !results.is_good(index) {
                shared.faults.report(self.result_fault(results, index, slot));
                continue;
            }
            held.actions.copy_row(slot, &results.actions, index);
            (held.landed[slot], held.delays[slot]) = (tick, delay);
            if keeps_memory {
                self.memory.set(slot, results.memory.row(index));
            }
            let action = digest.word(id).floats(results.actions.continuous.row(index));
            checksum = checksum.wrapping_add(
                action.words(results.actions.discrete.row(index).iter().copied()).finish(),
            );
        }
        shared.stats.action_checksum = checksum;
        self.recycle(batch);
    }

    #[cold]
    fn result_fault(&self, results: &Results, row: usize, slot: usize) -> Fault {
        match results.verdicts[row] {
            Verdict::Panicked => Fault {
                detail: results.panic.clone(),
                ..self.fault(FaultKind::PolicyPanicked, Some(slot))
            },
            Verdict::InvalidChoice => self.fault(FaultKind::InvalidChoice, Some(slot)),
            _ => self.fault(FaultKind::NonFiniteAction, Some(slot)),
        }
    }
}
