//! Puts a checked snapshot back.

use super::check::{Fit, LAST_TICK};
use super::{ChangedPolicy, SavedBehavior, SavedFlight, SavedRows, Snapshot, VERSION};
use crate::Engine;
use crate::batch::{Row, Verdict};
use crate::crowd::roster::{Flags, Record};
use crate::crowd::{Crowd, Shared};
use crate::error::{Error, Result};
use crate::held::{ActionTable, Held, HeldActions};
use crate::memory::Table;
use crate::observe::{Flaw, RowState};
use bevy_ecs::entity::Entity;

impl Engine {
    /// Returns the agents that the snapshot does not have.
    pub(crate) fn restore(
        &mut self,
        held: &mut HeldActions,
        snapshot: &Snapshot,
        on_change: ChangedPolicy,
    ) -> Result<Vec<Entity>> {
        self.require_between_ticks()?;
        let mut fits = self.fit(snapshot, on_change)?;
        let shared = &mut self.shared;
        (shared.tick, shared.next_select, shared.seed) =
            (snapshot.tick, snapshot.tick + 1, snapshot.seed);
        held.tick = snapshot.tick;
        let mut unknown = Vec::new();
        for (crowd, fit) in self.crowds.iter_mut().zip(&mut fits) {
            let Some(crowd) = crowd else { continue };
            let held = held.of(crowd.id);
            crowd.stand_down();
            let mut is_saved = vec![false; crowd.roster.span().end];
            if let Some((saved, fit)) = fit.take() {
                crowd.restore(saved, &fit, shared, held);
                fit.slots.iter().for_each(|&slot| is_saved[slot] = true);
            }
            for slot in crowd.roster.span().filter(|&slot| !is_saved[slot]) {
                if crowd.roster.is_live(slot) {
                    unknown.push(crowd.roster[slot].entity);
                    crowd.close_account_early(slot, shared.tick);
                    crowd.start_over(slot, held);
                }
            }
        }
        Ok(unknown)
    }

    /// For each place in `crowds`, what is to be restored into it.
    fn fit<'a>(
        &self,
        snapshot: &'a Snapshot,
        on_change: ChangedPolicy,
    ) -> Result<Vec<Option<(&'a SavedBehavior, Fit)>>> {
        let refuse = |cause: String| Error::Snapshot { cause };
        if snapshot.version != VERSION {
            return Err(refuse(format!(
                "it has format version {}; this Throng reads version {VERSION}",
                snapshot.version
            )));
        }
        if snapshot.tick > LAST_TICK {
            return Err(refuse("its tick is damaged".into()));
        }
        let mut fits: Vec<_> = self.crowds.iter().map(|_| None).collect();
        let mut growth = 0_usize;
        for saved in &snapshot.behaviors {
            let crowd = self.crowds().find(|crowd| *crowd.name == saved.name);
            let crowd = crowd.ok_or_else(|| {
                refuse(format!("this world has no behaviour named `{}`", saved.name))
            })?;
            let fit = saved.fit(crowd, &self.shared, snapshot.tick, on_change)?;
            let mut headroom = self.headroom(crowd.id);
            headroom.others.batches = headroom.others.batches.saturating_add(growth);
            growth = growth.saturating_add(crowd.check_plan(&fit.plan, headroom)?);
            fits[crowd.id.index()] = Some((saved, fit));
        }
        Ok(fits)
    }
}

impl SavedRows {
    fn copy_row(
        &self,
        from: usize,
        memory_width: usize,
        actions: &mut ActionTable,
        memory: &mut Table<f32>,
        to: usize,
    ) {
        fn copy<T: Copy + Default>(
            source: &[T],
            from: usize,
            width: usize,
            table: &mut Table<T>,
            to: usize,
        ) {
            table.set(to, &source[from * width..][..width]);
        }
        copy(&self.continuous, from, actions.continuous.width(), &mut actions.continuous, to);
        copy(&self.discrete, from, actions.discrete.width(), &mut actions.discrete, to);
        copy(&self.extras, from, actions.extras.width(), &mut actions.extras, to);
        memory.clear(to);
        copy(&self.memory, from, memory_width, memory, to);
    }
}

impl Crowd {
    /// Drops the work in flight, and takes every agent off the schedule.
    fn stand_down(&mut self) {
        while let Some(mut batch) = self.flying.pop_front() {
            batch.cancel();
            self.recycle(batch);
        }
        self.clear_all_turnovers();
        for slot in self.roster.span() {
            self.drop_flight(slot);
            self.unplace(slot);
            self.disarm(slot);
        }
    }

    /// Makes an agent as it was when it had just joined.
    fn start_over(&mut self, slot: usize, held: &mut Held) {
        let record = &mut self.roster[slot];
        record.flags =
            (record.flags - Flags::ENDING - Flags::REQUESTED - Flags::OVERRIDDEN) | Flags::NEW;
        record.decisions = 0;
        if !record.flags.contains(Flags::OWN_PERIOD) {
            record.period = self.timing.period.unwrap_or(0) as u16;
        }
        self.episodes[slot] = 0;
        self.began.park(slot, 0);
        self.clear_episode_state(slot);
        held.clear(slot);
        self.unsettle(slot);
    }

    fn restore(&mut self, saved: &SavedBehavior, fit: &Fit, shared: &Shared, held: &mut Held) {
        (self.timing, self.greedy, self.roster.next_id) =
            (saved.timing.into(), saved.greedy, saved.next_id);
        self.allocate(fit.plan, shared);
        let mut disabled = Vec::with_capacity(fit.slots.len());
        for (index, (agent, &slot)) in saved.agents.iter().zip(&fit.slots).enumerate() {
            let live = self.roster[slot];
            disabled.push(live.flags.contains(Flags::DISABLED));
            self.roster[slot] = Record {
                decisions: agent.decisions,
                period: agent.period,
                phase: agent.phase,
                flags: Flags::from_bits_retain(agent.flags)
                    | (live.flags & (Flags::LIVE | Flags::LISTED)),
                priority: agent.priority,
                policy: fit.policies[usize::from(agent.policy)].0,
                ..live
            };
            self.place_as_saved(slot, agent.due);
            self.set_episode_length(slot, agent.episode_ticks, shared.tick);
            (self.teams[slot], self.episodes[slot]) = (agent.team, agent.episode);
            self.rewards[slot] = f64::from_bits(agent.reward_bits);
            self.groups.assign(slot, agent.group);
            if let Some(member) = self.groups.get_mut(slot) {
                member.reward = f64::from_bits(agent.group_reward_bits);
            }
            saved.state.copy_row(
                index,
                saved.widths.memory,
                &mut held.actions,
                &mut self.memory,
                slot,
            );
            (held.landed[slot], held.delays[slot]) = (agent.landed, agent.delay);
            self.frames.set(slot, &saved.frames[index * self.frames.width()..]);
        }
        saved.flights.iter().for_each(|flight| self.restore_flight(flight, saved.widths.memory));
        for ((agent, &slot), is_disabled) in saved.agents.iter().zip(&fit.slots).zip(disabled) {
            if !fit.policies[usize::from(agent.policy)].1 {
                self.forget(slot);
            }
            // Whether an entity is disabled is the world's to say.
            self.set_idle(slot, Flags::DISABLED, is_disabled, shared);
            self.resume_schedule(slot, shared);
        }
    }

    fn restore_flight(&mut self, flight: &SavedFlight, memory_width: usize) {
        let Some(mut batch) = self.take_spare_batch() else { return };
        (batch.observed, batch.due) = (flight.observed, flight.due);
        let (work, rows, states) = batch.parts();
        let results = work.results();
        let slots =
            flight.agents.iter().chain(&flight.failed).filter_map(|&id| self.roster.find(id));
        for (index, slot) in slots.enumerate() {
            let has_result = index < flight.agents.len();
            if has_result {
                flight.results.copy_row(
                    index,
                    memory_width,
                    &mut results.actions,
                    &mut results.memory,
                    index,
                );
                results.verdicts[index] = Verdict::Good;
            }
            rows.push(Row {
                entity: self.roster[slot].entity,
                slot: slot as u32,
                epoch: self.roster[slot].epoch,
            });
            states.push(RowState { written: 0, flaw: (!has_result).then_some(Flaw::Reported) });
        }
        rows.iter().for_each(|row| self.roster[row.slot as usize].flags |= Flags::IN_FLIGHT);
        self.flying.push_back(batch);
    }
}
