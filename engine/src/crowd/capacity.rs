//! Decides how much a behaviour must hold so that no steady tick allocates, and allocates it.
//!
//! All growth goes through [`Crowd::provision`], which is also where the memory limit is kept.

use super::episodes::Turnover;
use super::groups::Member;
use super::roster::Roster;
use super::{Crowd, Shared};
use crate::batch::{Batch, Mounted};
use crate::error::{Result, check_range};
use crate::held::{ActionTable, Held};
use crate::memory::{Headroom, Table, grow, make_room};
use crate::schedule::{Backlog, Timetable};
use crate::{Episode, Latency, MemoryUse, Timing};

/// The most agents in one behaviour.
pub(crate) const MAX_AGENTS: usize = 1 << 25;
/// With "when ready": one batch running, and one waiting so that the pool is never idle.
const BATCHES_WHEN_READY: usize = 2;

/// What a behaviour is prepared for. It only ever grows.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub(crate) struct Plan {
    pub(crate) slots: usize,
    pub(crate) memory_size: usize,
    pub(crate) policies: usize,
    pub(crate) has_groups: bool,
    /// The shortest period that any agent has had, apart from the behaviour's.
    pub(crate) shortest_own_period: Option<u16>,
    // These follow from the above and the timing.
    pub(crate) rows: usize,
    pub(crate) batches: usize,
    pub(crate) seats: usize,
    pub(crate) has_backlog: bool,
}

impl Plan {
    /// Raises the derived sizes to what `timing` needs.
    pub(crate) fn fitted(mut self, timing: &Timing, shared: &Shared) -> Self {
        let cap = timing.max_decisions.into_iter().chain(shared.max_decisions).min();
        let is_timed = timing.time_budget.or(shared.time_budget).is_some()
            || timing.latency == Latency::WhenReady;
        let is_limited = cap.is_some() || is_timed;
        let regular_period = timing.period.filter(|_| !is_limited);
        let rows =
            match (regular_period.filter(|_| timing.aligned.is_none()), self.shortest_own_period) {
                (Some(period), None) => {
                    self.slots.div_ceil(period as usize) + timing.stagger_group as usize
                }
                // An agent that changes its period is briefly on two schedules.
                (Some(period), Some(own)) => {
                    2 * self.slots.div_ceil(period.min(own.into()) as usize)
                        + 8 * timing.stagger_group as usize
                }
                (None, _) => cap.unwrap_or(usize::MAX),
            };
        let all_at_once = regular_period.is_some()
            && timing.aligned.is_some()
            && self.shortest_own_period.is_none();
        let batches = match timing.latency {
            Latency::Ticks(_) if all_at_once => 1,
            Latency::Ticks(ticks) => (ticks as usize).clamp(1, self.slots.max(1)),
            Latency::WhenReady => BATCHES_WHEN_READY,
        };
        self.rows = self.rows.max(rows.min(self.slots));
        self.batches = self.batches.max(batches);
        // A seat for each thread, or with no workers for each batch that may be paused.
        let workers = shared.pool.workers();
        self.seats = if workers == 0 { self.batches } else { workers + 1 };
        self.has_backlog |= is_limited;
        self
    }

    pub(crate) fn with_own_period(self, period: Option<u32>) -> Self {
        let shortest_own_period =
            self.shortest_own_period.into_iter().chain(period.map(|period| period as u16)).min();
        Self { shortest_own_period, ..self }
    }

    /// How many agents may despawn on one tick just as their episodes finish. More cost an
    /// allocation, once; room for all would add half to each agent's memory.
    fn most_departures(&self) -> usize {
        self.slots.min(256 + self.slots / 32)
    }

    /// How many agents may be due on one tick.
    fn most_due(&self) -> usize {
        if self.has_backlog { self.slots } else { self.rows }
    }
}

impl Crowd {
    pub(crate) fn memory_use(&self) -> MemoryUse {
        self.memory_with(&self.plan, self.policies.iter().map(|(_, policy)| &**policy))
    }

    pub(super) fn memory_with<'a>(
        &self,
        plan: &Plan,
        policies: impl Iterator<Item = &'a Mounted>,
    ) -> MemoryUse {
        let per_slot = size_of::<f64>()
            + size_of::<Turnover>()
            + 3 * size_of::<u32>()
            + size_of::<u16>()
            + usize::from(plan.has_groups) * size_of::<Member>()
            + 4 * (plan.memory_size + self.frames.width())
            + ActionTable::row_bytes(&self.spec)
            + Held::STAMP_BYTES;
        let tables = Roster::bytes(plan.slots)
            + 2 * Timetable::bytes(plan.slots)
            + 4 * plan.most_due()
            + 2 * size_of::<Episode>() * plan.most_departures()
            + usize::from(plan.has_backlog) * Backlog::bytes(plan.slots);
        let own = MemoryUse {
            batches: Batch::row_bytes(&self.spec, plan.memory_size)
                .saturating_mul(plan.rows)
                .saturating_mul(plan.batches),
            agents: per_slot.saturating_mul(plan.slots).saturating_add(tables),
            ..MemoryUse::default()
        };
        policies.fold(own, |total, mounted| {
            let (weights, scratch) =
                (mounted.policy.weight_bytes(), mounted.seat_bytes.saturating_mul(plan.seats));
            total.plus(MemoryUse { weights, scratch, ..MemoryUse::default() })
        })
    }

    /// Checks that the behaviour may grow to `plan`, and returns the bytes that it would add.
    pub(crate) fn check_plan(&self, plan: &Plan, headroom: Headroom) -> Result<usize> {
        let policies = self.policies.iter().map(|(_, policy)| &**policy);
        let (now, then) = (self.memory_use(), self.memory_with(plan, policies));
        headroom.check(&self.name, now, then)?;
        Ok(then.total().saturating_sub(now.total()))
    }

    /// Grows to hold `wanted` under the present timing, or changes nothing.
    pub(crate) fn provision(
        &mut self,
        wanted: Plan,
        shared: &Shared,
        headroom: Headroom,
    ) -> Result {
        check_range("the number of agents in one behaviour", wanted.slots, 0..=MAX_AGENTS)?;
        let plan = wanted.fitted(&self.timing, shared);
        if plan != self.plan {
            self.check_plan(&plan, headroom)?;
            self.allocate(plan, shared);
        }
        Ok(())
    }

    /// Makes room for one more agent: by an eighth, or by less as the limit comes near.
    pub(crate) fn provision_one_more(
        &mut self,
        wanted: Plan,
        shared: &Shared,
        headroom: Headroom,
    ) -> Result {
        let mut extra =
            if self.roster.len() < wanted.slots { 0 } else { (wanted.slots / 8).max(8) };
        loop {
            match self.provision(Plan { slots: wanted.slots + extra, ..wanted }, shared, headroom) {
                Err(_) if extra > 1 => extra /= 2,
                outcome => return outcome,
            }
        }
    }

    pub(crate) fn allocate(&mut self, plan: Plan, shared: &Shared) {
        let (old, slots) = (std::mem::replace(&mut self.plan, plan), plan.slots);
        self.roster.grow(slots);
        self.due.grow(slots);
        self.began.grow(slots);
        grow(&mut self.rewards, slots, 0.0);
        grow(&mut self.episodes, slots, 0);
        grow(&mut self.turnover_of, slots, 0);
        grow(&mut self.teams, slots, 0);
        self.groups.grow(if plan.has_groups { slots } else { 0 });
        self.frames.grow(slots);
        self.ledger.iter_mut().for_each(|ledger| ledger.grow(slots));
        if plan.memory_size != old.memory_size {
            let narrower = std::mem::replace(&mut self.memory, Table::new(slots, plan.memory_size));
            (0..old.slots).for_each(|slot| self.memory.set(slot, narrower.row(slot)));
        }
        self.memory.grow(slots);
        self.backlog.make_room(if plan.has_backlog { slots } else { 0 });
        make_room(&mut self.unsettled, slots);
        make_room(&mut self.turnovers, slots);
        make_room(&mut self.picked, plan.most_due());
        self.departed.iter_mut().for_each(|episodes| make_room(episodes, plan.most_departures()));

        self.policies.iter().for_each(|(_, policy)| policy.add_seats(old.seats, plan.seats));
        if plan.batches != old.batches {
            // One more for a parallel fill, or for a batch that is run at once.
            self.board_room = Some(shared.pool.reserve(plan.batches + 1));
            self.flying.reserve(plan.batches);
            make_room(&mut self.spare, plan.batches);
        }
        self.spare.retain(|batch| batch.work().holds(plan.rows, plan.memory_size, plan.policies));
        self.restock();
    }

    fn batch_count(&self) -> usize {
        self.spare.len() + self.flying.len() + usize::from(self.open.is_some())
    }

    fn restock(&mut self) {
        while self.batch_count() < self.plan.batches {
            self.spare.push(Batch::new(
                &self.spec,
                self.plan.rows,
                self.plan.memory_size,
                self.plan.policies,
            ));
        }
    }

    /// Keeps a finished batch for reuse, or replaces it if the plan has outgrown it.
    pub(crate) fn recycle(&mut self, mut batch: Batch) {
        if batch.work().holds(self.plan.rows, self.plan.memory_size, self.plan.policies) {
            batch.recycle();
            self.spare.push(batch);
        } else {
            drop(batch);
            self.restock();
        }
    }

    pub(crate) fn take_spare_batch(&mut self) -> Option<Batch> {
        self.spare.pop()
    }

    /// The rows that can be filled on this tick. If that is fewer than `wanted`, as after a change
    /// of schedule or a burst of requests, the behaviour grows if it may.
    pub(crate) fn rows_available(
        &mut self,
        wanted: usize,
        shared: &mut Shared,
        headroom: impl Fn() -> Headroom,
    ) -> usize {
        if self.timing.latency == Latency::WhenReady && self.flying.len() >= BATCHES_WHEN_READY {
            return 0;
        }
        if wanted > self.plan.rows || (wanted > 0 && self.spare.is_empty()) {
            let rows = if wanted > self.plan.rows {
                (wanted + wanted / 4).min(self.plan.slots)
            } else {
                self.plan.rows
            };
            let batches = self.plan.batches.max(self.flying.len() + 1);
            if let Err(error) =
                self.provision(Plan { rows, batches, ..self.plan }, shared, headroom())
            {
                shared.faults.report(self.refusal(&error));
            }
        }
        if self.spare.is_empty() { 0 } else { self.plan.rows }
    }
}
