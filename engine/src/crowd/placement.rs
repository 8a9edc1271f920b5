//! Gives each agent its phase and its next due tick.
//!
//! Phases are handed out in the order of agent ids, so that a run does not depend on the order
//! of spawns or queries, nor on which slots the agents have.

use super::roster::Flags;
use super::{Crowd, Shared};
use crate::error::{Result, require};
use crate::memory::Headroom;
use crate::{Latency, Timing};

/// Finds the next tick of a phase, remembering its last division.
pub(super) struct Grid {
    from: u64,
    period: u16,
    from_phase: u16,
}

impl Grid {
    pub(super) fn from(tick: u64) -> Self {
        Self { from: tick, period: 1, from_phase: 0 }
    }

    #[inline]
    fn next(&mut self, period: u16, phase: u16) -> u64 {
        if period != self.period {
            (self.period, self.from_phase) = (period, (self.from % u64::from(period)) as u16);
        }
        self.from
            + u64::from(
                if phase >= self.from_phase { phase } else { phase + period } - self.from_phase,
            )
    }
}

impl Crowd {
    /// Queues a slot to be looked at in the next Select and Reset.
    pub(crate) fn unsettle(&mut self, slot: usize) {
        if !self.roster[slot].flags.contains(Flags::LISTED) {
            self.roster[slot].flags |= Flags::LISTED;
            self.unsettled.push(slot as u32);
        }
    }

    /// Visits the unsettled agents in the order of their ids, and drops those that are then settled.
    pub(super) fn settle(&mut self, mut visit: impl FnMut(&mut Self, usize)) {
        if self.unsettled.is_empty() {
            return;
        }
        let mut slots = std::mem::take(&mut self.unsettled);
        slots.sort_unstable_by_key(|&slot| self.roster[slot as usize].id);
        slots.retain(|&slot| {
            if self.roster.is_live(slot as usize) {
                visit(self, slot as usize);
            }
            let record = &mut self.roster[slot as usize];
            let stays = record.needs_phase() || record.awaits_reset();
            record.flags.set(Flags::LISTED, stays);
            stays
        });
        self.unsettled = slots;
    }

    /// Gives a phase to each agent that needs one, so that it can decide from `tick` on.
    pub(super) fn place_newcomers(&mut self, tick: u64) {
        if self.unsettled.is_empty() {
            return;
        }
        let (mut grid, mut runs) = (Grid::from(tick), self.phases_in_runs(tick));
        self.settle(|crowd, slot| {
            let record = &mut crowd.roster[slot];
            if !record.needs_phase() {
                return;
            }
            record.flags |= Flags::PLACED;
            match (record.period, crowd.timing.aligned) {
                (0, _) => {}
                (period, None) => {
                    let in_run = (Some(period.into()) == crowd.timing.period).then(|| runs.next());
                    record.phase = match in_run.flatten() {
                        Some(phase) => crowd.stagger.join_at(period, phase),
                        None => crowd.stagger.join(period, crowd.timing.stagger_group, tick),
                    };
                }
                (period, Some(offset)) => {
                    record.phase =
                        crowd.stagger.join_at(period, (offset % u32::from(period)) as u16);
                }
            }
            crowd.arm(slot, &mut grid);
        });
    }

    /// The phases for most of a large intake: an equal run of consecutive ids for each. A tick then
    /// reads memory in order, here and in the game, where small groups would miss the cache.
    fn phases_in_runs(&self, tick: u64) -> impl Iterator<Item = u16> + use<> {
        const SHORTEST_RUN: u64 = 64;
        let (period, group) =
            (self.timing.period.unwrap_or(1), u64::from(self.timing.stagger_group));
        let records = self.unsettled.iter().map(|&slot| &self.roster[slot as usize]);
        let count = records
            .filter(|record| record.needs_phase() && u32::from(record.period) == period)
            .count();
        let (period, share) = (u64::from(period), count as u64 / u64::from(period));
        let run = if share < SHORTEST_RUN { 0 } else { share - share % group };
        (0..run * period).map(move |index| ((tick + index / run) % period) as u16)
    }

    /// Puts a restored agent back on the phase and the due tick that it had.
    pub(crate) fn place_as_saved(&mut self, slot: usize, due: Option<u64>) {
        let record = self.roster[slot];
        if record.flags.contains(Flags::PLACED) && record.period > 0 {
            self.stagger.join_at(record.period, record.phase);
        }
        if let Some(due) = due {
            self.due.arm(slot, due);
        }
        self.unsettle(slot);
    }

    pub(crate) fn unplace(&mut self, slot: usize) {
        let record = &mut self.roster[slot];
        if record.flags.contains(Flags::PLACED) && record.period > 0 {
            self.stagger.leave(record.period, record.phase);
        }
        record.flags -= Flags::PLACED;
        record.phase = 0;
    }

    /// Schedules an agent's next decision, unless an earlier one is already due or under way.
    #[inline]
    pub(super) fn arm(&mut self, slot: usize, grid: &mut Grid) {
        let record = &self.roster[slot];
        if record.flags & (Flags::PLACED | Flags::IN_FLIGHT | Flags::WAITING) != Flags::PLACED {
            return;
        }
        let tick = match record.period {
            _ if record.flags.contains(Flags::REQUESTED) => grid.from,
            0 => return,
            period => grid.next(period, record.phase),
        };
        self.due.arm(slot, self.due.armed(slot).map_or(tick, |earlier| earlier.min(tick)));
    }

    /// Puts the picked agents whose policy is still loading off to their next turn.
    #[cfg(feature = "asset")]
    pub(crate) fn pass_over_awaiting(&mut self, tick: u64) {
        if self.assets.is_empty() || self.policy_stamps.iter().all(|stamp| stamp.version > 0) {
            return;
        }
        let (mut picked, mut grid) = (std::mem::take(&mut self.picked), Grid::from(tick + 1));
        picked.retain(|&slot| {
            let policy = self.roster[slot as usize].policy;
            let is_ready =
                self.policy_stamps[usize::from(policy)].version > 0 || self.is_trained(policy);
            if !is_ready {
                self.arm(slot as usize, &mut grid);
            }
            is_ready
        });
        self.picked = picked;
    }

    pub(crate) fn disarm(&mut self, slot: usize) {
        self.waiting -= usize::from(self.roster[slot].flags.contains(Flags::WAITING));
        self.roster[slot].flags -= Flags::WAITING;
        self.due.park(slot, 0);
    }

    pub(crate) fn request(&mut self, slot: usize, shared: &Shared) {
        self.roster[slot].flags |= Flags::REQUESTED;
        self.resume_schedule(slot, shared);
    }

    pub(crate) fn resume_schedule(&mut self, slot: usize, shared: &Shared) {
        self.arm(slot, &mut Grid::from(shared.next_select));
    }

    /// A decision that was already due stays due, so an agent whose period flaps is not starved.
    pub(crate) fn change_period(&mut self, slot: usize, period: Option<u32>) {
        self.unplace(slot);
        self.roster[slot].period = period.unwrap_or(0) as u16;
        if period.is_none() && !self.roster[slot].flags.contains(Flags::REQUESTED) {
            self.disarm(slot);
        }
        self.unsettle(slot);
    }

    /// Batches in flight keep their due ticks.
    pub(crate) fn set_timing(
        &mut self,
        timing: Timing,
        shared: &Shared,
        headroom: Headroom,
    ) -> Result {
        shared.check_timing(&timing)?;
        if let Latency::Ticks(latency) = timing.latency {
            let own = self
                .roster
                .slots()
                .map(|slot| self.roster[slot])
                .filter(|record| record.flags.contains(Flags::OWN_PERIOD));
            for record in own.filter(|record| record.period > 0) {
                let (id, period) = (record.id, record.period);
                require!(
                    latency <= period.into(),
                    "the latency of {latency} ticks is above the period of agent {id}, which is {period}"
                );
            }
        }
        let plan = self.plan.fitted(&timing, shared);
        self.check_plan(&plan, headroom)?;
        self.allocate(plan, shared);
        let old = std::mem::replace(&mut self.timing, timing);
        if (old.period, old.latency) != (timing.period, timing.latency) {
            self.policies
                .iter()
                .for_each(|(_, mounted)| self.warn_of_other_timing(&*mounted.policy));
        }
        if (old.period, old.aligned, old.stagger_group)
            != (timing.period, timing.aligned, timing.stagger_group)
        {
            self.reschedule(shared.next_select);
        }
        Ok(())
    }

    /// Moves every agent onto the present timing, from `tick` on.
    ///
    /// Staggered agents keep their places in line. If the new phases went by id, changing the timing
    /// more than once a period would send the same agents to the back each time.
    fn reschedule(&mut self, tick: u64) {
        let (mut grid, mut line) = (Grid::from(tick), Vec::new());
        for slot in self.roster.span() {
            let record = self.roster[slot];
            if !record.flags.contains(Flags::LIVE) {
                continue;
            }
            let turn = match record.period {
                0 => tick,
                period => grid.next(period, record.phase),
            };
            let own = Some(u32::from(record.period)).filter(|&period| period > 0);
            let period =
                if record.flags.contains(Flags::OWN_PERIOD) { own } else { self.timing.period };
            self.change_period(slot, period);
            // The old due tick would make the first round on the new schedule uneven.
            if self.due.armed(slot).is_some_and(|due| due >= tick) {
                self.disarm(slot);
            }
            if record.flags.contains(Flags::PLACED) && self.timing.aligned.is_none() {
                line.extend(period.map(|period| (period as u16, turn, record.id, slot)));
            }
        }
        line.sort_unstable();
        let group = self.timing.stagger_group as usize;
        for agents in line.chunk_by(|one, other| one.0 == other.0) {
            let (period, mut groups) = (agents[0].0, agents.chunks(group));
            for wait in (0..period).take(groups.len()) {
                let phase = ((tick + u64::from(wait)) % u64::from(period)) as u16;
                let share = groups.len().div_ceil(usize::from(period - wait));
                for &(.., slot) in groups.by_ref().take(share).flatten() {
                    self.roster[slot].flags |= Flags::PLACED;
                    self.roster[slot].phase = self.stagger.join_at(period, phase);
                    self.arm(slot, &mut grid);
                }
            }
        }
    }

    /// Moves agents that have just been picked out of an overfull phase, the highest ids first.
    pub(super) fn rebalance(&mut self, tick: u64) {
        let group = self.timing.stagger_group;
        for index in (0..self.stagger.period_count()).filter(|_| self.timing.aligned.is_none()) {
            let Some((period, phase, surplus)) = self.stagger.surplus(index, group, tick) else {
                continue;
            };
            let roster = &mut self.roster;
            let order = |slot: &u32| {
                let record = &roster[*slot as usize];
                ((record.period, record.phase) != (period, phase), std::cmp::Reverse(record.id))
            };
            let count = surplus.min(self.picked.len());
            if count < self.picked.len() {
                self.picked.select_nth_unstable_by_key(count, order);
            }
            self.picked[..count].sort_unstable_by_key(order);
            for &slot in &self.picked[..count] {
                let record = &mut roster[slot as usize];
                if (record.period, record.phase) == (period, phase) {
                    record.phase =
                        self.stagger.relieve(period, phase, group, tick + 1).unwrap_or(phase);
                }
            }
        }
    }
}
