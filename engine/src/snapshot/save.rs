//! Reads the decision state out: whole for a snapshot, or as a hash.

use super::{
    SavedAgent, SavedBehavior, SavedFlight, SavedRows, SavedTiming, Snapshot, VERSION, Widths,
};
use crate::batch::Batch;
use crate::crowd::Crowd;
use crate::crowd::roster::Flags;
use crate::engine::{Engine, Stage};
use crate::error::{Result, require};
use crate::held::{ActionTable, Held, HeldActions};
use crate::stats::Digest;

impl Engine {
    pub(super) fn require_between_ticks(&self) -> Result {
        require!(
            self.stage == Stage::BetweenTicks,
            "decisions can be saved and restored only between ticks, from Reset on and before Collect"
        );
        Ok(())
    }

    pub(crate) fn save(&mut self, held: &mut HeldActions) -> Result<Snapshot> {
        self.require_between_ticks()?;
        let (tick, seed) = (self.shared.tick, self.shared.seed);
        let behaviors = self
            .crowds
            .iter_mut()
            .flatten()
            .map(|crowd| crowd.save(held.of(crowd.id), tick))
            .collect();
        Ok(Snapshot { version: VERSION, tick, seed, behaviors })
    }

    /// A sum over agents, so that it does not depend on their slots.
    pub(crate) fn state_hash(&self, held: &HeldActions) -> u64 {
        let tick = self.shared.tick;
        let mut total = Digest::of_name("").words([tick, self.shared.seed]).finish();
        for (crowd, held) in self.crowds().filter_map(|crowd| Some((crowd, held.get(crowd.id)?))) {
            total = total.wrapping_add(crowd.settings_hash());
            for slot in crowd.roster.slots() {
                total = total.wrapping_add(crowd.agent_hash(slot, held, tick));
            }
        }
        total
    }
}

impl SavedRows {
    /// `memory` is padded to `memory_width`.
    fn push(&mut self, actions: &ActionTable, row: usize, memory: &[f32], memory_width: usize) {
        self.continuous.extend_from_slice(actions.continuous.row(row));
        self.discrete.extend_from_slice(actions.discrete.row(row));
        self.extras.extend_from_slice(actions.extras.row(row));
        self.memory.extend_from_slice(memory);
        self.memory.extend(std::iter::repeat_n(0.0, memory_width - memory.len()));
    }
}

impl Crowd {
    pub(super) fn widths(&self) -> Widths {
        let stacked = self.fields.iter().filter(|field| !field.history.is_empty());
        Widths {
            stacked: stacked.map(|field| (field.name.to_string(), field.history.len())).collect(),
            continuous: self.spec.actions().continuous(),
            branches: self.spec.actions().branches().to_vec(),
            extras: self.spec.extras().width(),
            memory: self.memory.width(),
        }
    }

    fn saved_agent(&self, slot: usize, held: &Held, tick: u64) -> SavedAgent {
        let (record, member) = (&self.roster[slot], self.groups.get(slot));
        SavedAgent {
            id: record.id,
            flags: (record.flags & Flags::SAVED).bits(),
            policy: record.policy,
            priority: record.priority,
            team: self.teams[slot],
            group: member.group,
            period: record.period,
            phase: record.phase,
            due: self
                .due
                .armed(slot)
                .or(record.flags.contains(Flags::WAITING).then(|| self.due.value(slot))),
            decisions: record.decisions,
            episode: self.episodes[slot],
            episode_ticks: self.episode_length(slot, tick),
            reward_bits: self.rewards[slot].to_bits(),
            group_reward_bits: member.reward.to_bits(),
            landed: held.landed[slot],
            delay: held.delays[slot],
        }
    }

    fn settings_hash(&self) -> u64 {
        let SavedTiming { period, aligned, stagger_group, latency, max_decisions, .. } =
            self.timing.into();
        self.name_digest
            .words(
                [period, aligned, Some(stagger_group), latency]
                    .map(|value| value.unwrap_or(u32::MAX)),
            )
            .words([max_decisions.unwrap_or(0) as u64, self.greedy.into(), self.roster.next_id])
            .words(self.policies.iter().map(|(_, mounted)| mounted.policy.fingerprint()))
            .finish()
    }

    fn agent_hash(&self, slot: usize, held: &Held, tick: u64) -> u64 {
        let agent = self.saved_agent(slot, held, tick);
        let small = [agent.flags, agent.team, agent.period, agent.phase]
            .into_iter()
            .fold(0, |word, part| word << 16 | u64::from(part));
        let memory_size = self.policies[usize::from(agent.policy)].1.memory_size;
        self.name_digest
            .words([
                agent.id,
                small,
                agent.due.unwrap_or(0),
                agent.episode_ticks,
                agent.reward_bits,
                agent.group_reward_bits,
                agent.landed,
            ])
            .words([
                agent.group,
                agent.decisions,
                agent.episode,
                u32::from(agent.policy) << 8 | u32::from(agent.priority),
            ])
            .words(held.actions.discrete.row(slot).iter().copied())
            .floats(held.actions.continuous.row(slot))
            .floats(&self.memory.row(slot)[..memory_size])
            .floats(self.frames.row(slot))
            .finish()
    }

    fn save(&mut self, held: &Held, tick: u64) -> SavedBehavior {
        let mut slots: Vec<_> = self.roster.slots().collect();
        slots.sort_unstable_by_key(|&slot| self.roster[slot].id);
        let (mut state, mut frames) = (SavedRows::default(), Vec::new());
        for &slot in &slots {
            state.push(&held.actions, slot, self.memory.row(slot), self.memory.width());
            frames.extend_from_slice(self.frames.row(slot));
        }
        let mut flying = std::mem::take(&mut self.flying);
        let flights = flying.iter_mut().map(|batch| self.save_flight(batch)).collect();
        self.flying = flying;
        SavedBehavior {
            name: self.name.to_string(),
            widths: self.widths(),
            timing: self.timing.into(),
            greedy: self.greedy,
            next_id: self.roster.next_id,
            policies: self
                .policies
                .iter()
                .map(|(name, mounted)| (name.clone(), mounted.policy.fingerprint()))
                .collect(),
            agents: slots.iter().map(|&slot| self.saved_agent(slot, held, tick)).collect(),
            state,
            frames,
            flights,
        }
    }

    fn save_flight(&self, batch: &mut Batch) -> SavedFlight {
        batch.finish();
        let (observed, due) = (batch.observed, batch.due);
        let mut flight = SavedFlight {
            observed,
            due,
            agents: Vec::new(),
            results: SavedRows::default(),
            failed: Vec::new(),
        };
        let (work, rows, states) = batch.parts();
        let results = work.results();
        let wanted = rows.iter().enumerate().filter(|(_, row)| self.is_wanted(row));
        let mut by_id: Vec<_> =
            wanted.map(|(index, row)| (self.roster[row.slot as usize].id, index)).collect();
        by_id.sort_unstable();
        for (id, index) in by_id {
            if states[index].flaw.is_none() && results.is_good(index) {
                flight.agents.push(id);
                flight.results.push(
                    &results.actions,
                    index,
                    results.memory.row(index),
                    self.memory.width(),
                );
            } else {
                flight.failed.push(id);
            }
        }
        flight
    }
}
