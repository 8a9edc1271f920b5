//! Select: finds the agents that are due, queues those over the limit, and gives the rest rows.

use super::policies::MAX_POLICIES;
use super::roster::{Flags, Roster};
use super::{Crowd, Shared};
use crate::Latency;
use crate::batch::Row;
use crate::observe::RowState;
use crate::schedule::{Timetable, Turn, usable};
use bevy_ecs::entity::Entity;
use std::time::Duration;
use throng_policies::Draws;

fn turn_of(roster: &Roster, due: &Timetable, slot: usize) -> Turn {
    let record = &roster[slot];
    Turn {
        rank: due.value(slot) as i64 - i64::from(record.priority),
        id: record.id,
        slot: slot as u32,
    }
}

fn is_current(roster: &Roster, due: &Timetable, turn: Turn) -> bool {
    roster[turn.slot as usize].flags.contains(Flags::WAITING)
        && turn_of(roster, due, turn.slot as usize) == turn
}

impl Crowd {
    /// Puts the agents that became due into `picked`.
    pub(crate) fn gather_due(&mut self, tick: u64) {
        self.place_newcomers(tick);
        self.picked.clear();
        self.due.take_due(tick, |slot| self.picked.push(slot as u32));
        if self.waiting == 0 {
            self.backlog.clear();
        }
    }

    /// What one decision is expected to take from `budget`, in nanoseconds.
    pub(crate) fn decision_cost(&self, budget: Duration) -> f64 {
        match self.timing.latency {
            Latency::WhenReady => {
                self.cost.per_deferred_decision(budget, self.policies[0].1.tile_rows)
            }
            Latency::Ticks(_) => self.cost.per_decision(budget),
        }
    }

    /// How many of those due this behaviour's own cap and budget let decide.
    pub(crate) fn wanted_rows(&self) -> usize {
        let by_time = self
            .timing
            .time_budget
            .map(|budget| ((usable(budget) / self.decision_cost(budget)).round() as usize).max(1));
        self.timing
            .max_decisions
            .into_iter()
            .chain(by_time)
            .fold(self.picked.len() + self.waiting, usize::min)
    }

    /// Moves `picked` into the backlog.
    pub(crate) fn queue_picked(&mut self) {
        self.picked.sort_unstable_by_key(|&slot| turn_of(&self.roster, &self.due, slot as usize));
        for index in 0..self.picked.len() {
            let slot = self.picked[index] as usize;
            self.roster[slot].flags |= Flags::WAITING;
            self.queue(slot);
        }
        self.waiting += self.picked.len();
        self.picked.clear();
    }

    fn queue(&mut self, slot: usize) {
        self.backlog.push(turn_of(&self.roster, &self.due, slot), |turn| {
            is_current(&self.roster, &self.due, turn)
        });
    }

    pub(crate) fn set_priority(&mut self, slot: usize, priority: u8) {
        let record = &mut self.roster[slot];
        if std::mem::replace(&mut record.priority, priority) != priority
            && record.flags.contains(Flags::WAITING)
        {
            self.queue(slot);
        }
    }

    /// The head of the backlog, if this behaviour may still serve it.
    pub(crate) fn next_turn(&mut self) -> Option<Turn> {
        if self.waiting == 0 || self.picked.len() >= self.allowance {
            return None;
        }
        self.backlog.peek(|turn| is_current(&self.roster, &self.due, turn))
    }

    /// Picks the agent that [`Self::next_turn`] gave.
    pub(crate) fn serve(&mut self, turn: Turn) {
        self.backlog.pop();
        self.roster[turn.slot as usize].flags -= Flags::WAITING;
        self.waiting -= 1;
        self.picked.push(turn.slot);
    }

    /// Gives each picked agent a row, with the rows of one policy together.
    pub(crate) fn open_batch(&mut self, shared: &mut Shared) {
        let (count, tick) = (self.picked.len(), shared.tick);
        let Some(mut batch) = (count > 0).then(|| self.take_spare_batch()).flatten() else {
            return;
        };
        batch.observed = tick;
        let (work, rows, states) = batch.parts();
        rows.resize(count, Row { entity: Entity::PLACEHOLDER, slot: 0, epoch: 0 });
        states.resize(count, RowState::default());
        work.masks.rows_mut(0..count).fill(true);
        work.greedy = self.greedy;

        let mut next_row = [0_u32; MAX_POLICIES];
        match self.policies.len() {
            1 => next_row[0] = count as u32,
            _ => self
                .picked
                .iter()
                .for_each(|&slot| next_row[usize::from(self.roster[slot as usize].policy)] += 1),
        }
        if let Some(ledger) = &mut self.ledger {
            ledger.default_rows = next_row[0] as usize;
        }
        let mut start = 0;
        for (index, ((_, policy), entry)) in self.policies.iter().zip(&mut next_row).enumerate() {
            if *entry > 0 {
                work.assign(policy, *entry as usize, !self.is_trained(index as u8));
                start += std::mem::replace(entry, start);
            }
        }

        let draws = Draws::new(shared.seed).fork(self.name_digest.finish());
        let mut earliest_due = tick;
        for &slot in &self.picked {
            let record = &mut self.roster[slot as usize];
            let row = next_row[usize::from(record.policy)] as usize;
            next_row[usize::from(record.policy)] += 1;
            rows[row] = Row { entity: record.entity, slot, epoch: record.epoch };
            work.draws[row] = draws.fork(record.id).fork(record.decisions.into());
            work.memory.set(row, self.memory.row(slot as usize));
            record.decisions = record.decisions.wrapping_add(1);
            record.flags = (record.flags - Flags::REQUESTED) | Flags::IN_FLIGHT;
            earliest_due = earliest_due.min(self.due.value(slot as usize));
        }
        shared.stats.max_wait_ticks = shared.stats.max_wait_ticks.max(tick - earliest_due);
        self.ask_for_explanations(&mut batch);
        self.open = Some(batch);
        self.rebalance(tick);
    }
}
