//! Reset: ends episodes, begins the next ones, and tells the game which.

use super::placement::Grid;
use super::roster::Flags;
use super::{Crowd, Shared};
use crate::held::Held;
use bevy_ecs::entity::Entity;

/// How an episode came to an end.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[cfg_attr(feature = "reflect", derive(bevy_reflect::Reflect))]
#[non_exhaustive]
pub enum Outcome {
    /// The agent reached a final state, good or bad.
    Ended,
    /// It was cut off, by the tick limit or by the game.
    Interrupted,
}

/// An episode that finished on this tick.
#[derive(Clone, Copy, Debug, PartialEq)]
#[cfg_attr(feature = "reflect", derive(bevy_reflect::Reflect))]
#[non_exhaustive]
pub struct Episode {
    /// The agent's entity, which may since have been despawned.
    pub entity: Entity,
    /// The agent's id.
    pub agent_id: u64,
    /// Which of the agent's episodes it was, from 0.
    pub number: u32,
    /// The agent's team.
    pub team: u16,
    /// The sum of the agent's own rewards.
    pub reward: f32,
    /// The sum of the rewards of its group.
    pub group_reward: f32,
    /// Its length, not counting ticks on which the agent was paused.
    pub ticks: u32,
    /// How it finished.
    pub outcome: Outcome,
}

/// An agent whose episode began on this tick, so that the game should reset its state.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[cfg_attr(feature = "reflect", derive(bevy_reflect::Reflect))]
#[non_exhaustive]
pub struct EpisodeStart {
    /// The agent's entity.
    pub entity: Entity,
    /// The agent's id.
    pub agent_id: u64,
    /// Which of the agent's episodes begins, from 0.
    pub number: u32,
}

/// What is kept of a slot's change of episode. There is room for one in every slot.
#[derive(Clone, Copy)]
pub(super) struct Turnover {
    slot: u32,
    reward: f32,
    /// The finished episode's length, with [`INTERRUPTED`], or [`NONE_FINISHED`].
    ticks: u32,
}

const INTERRUPTED: u32 = 1 << 31;
const NONE_FINISHED: u32 = u32::MAX;

impl Crowd {
    pub(crate) fn episode_length(&self, slot: usize, tick: u64) -> u64 {
        self.began.armed(slot).map_or(self.began.value(slot), |began| tick - began)
    }

    /// Sets an episode's clock, which runs unless the agent is new or frozen.
    pub(crate) fn set_episode_length(&mut self, slot: usize, length: u64, tick: u64) {
        if self.roster[slot].flags.intersects(Flags::NEW | Flags::FROZEN) {
            self.began.park(slot, length);
        } else {
            self.began.arm(slot, tick - length);
        }
    }

    /// Queues the end of an agent's episode. Ending outranks interrupting.
    pub(crate) fn end_episode(&mut self, slot: usize, outcome: Flags) {
        if !self.roster[slot].flags.contains(Flags::NEW) {
            self.roster[slot].flags |= outcome;
            self.unsettle(slot);
        }
    }

    pub(crate) fn clear_episode_state(&mut self, slot: usize) {
        self.rewards[slot] = 0.0;
        self.memory.clear(slot);
        self.frames.clear(slot);
        self.ledger.iter_mut().for_each(|ledger| ledger.begin_episode(slot));
        if let Some(member) = self.groups.get_mut(slot) {
            member.last_reward = std::mem::take(&mut member.reward) as f32;
        }
    }

    /// Stops telling the game of the last Reset's episodes.
    pub(crate) fn clear_turnovers(&mut self) {
        for turnover in self.turnovers.drain(..) {
            self.roster[turnover.slot as usize].flags -= Flags::FRESH;
        }
        self.departed[0].clear();
    }

    /// Also forgets the episodes that are still to be reported.
    pub(crate) fn clear_all_turnovers(&mut self) {
        self.clear_turnovers();
        self.departed[1].clear();
    }

    /// Queues the end of the episodes that have reached the tick limit.
    pub(crate) fn interrupt_overdue(&mut self, tick: u64) {
        if let Some(began) = self.episode_limit.and_then(|limit| tick.checked_sub(limit.into())) {
            let mut clocks = std::mem::take(&mut self.began);
            clocks.take_due(began, |slot| self.end_episode(slot, Flags::INTERRUPTED));
            self.began = clocks;
        }
    }

    pub(crate) fn reset(&mut self, shared: &mut Shared, held: &mut Held) {
        let tick = shared.tick;
        self.clear_turnovers();
        self.departed.swap(0, 1);
        self.interrupt_overdue(tick);
        let mut grid = Grid::from(shared.next_select);
        self.settle(|crowd, slot| {
            let flags = crowd.roster[slot].flags;
            if !crowd.roster[slot].awaits_reset() {
                return;
            }
            if crowd.ledger.is_some() {
                // A system outside the phases may have ended it since the terminal observation.
                crowd.close_account_early(slot, tick);
            }
            crowd.turnover_of[slot] = crowd.turnovers.len() as u32;
            crowd.turnovers.push(crowd.turnover(slot, tick));
            if !flags.contains(Flags::NEW) {
                shared.stats.episodes += 1;
                crowd.episodes[slot] = crowd.episodes[slot].saturating_add(1);
            }
            if !flags.contains(Flags::OVERRIDDEN) {
                held.clear(slot);
            }
            crowd.roster[slot].flags = (flags - Flags::ENDING) | Flags::FRESH;
            // The game's queries do not see a disabled entity, so its episode begins later.
            crowd.roster[slot].flags.set(Flags::NEW, flags.contains(Flags::DISABLED));
            crowd.clear_episode_state(slot);
            crowd.set_episode_length(slot, 0, tick);
            crowd.drop_flight(slot);
            crowd.arm(slot, &mut grid);
        });
    }

    fn turnover(&self, slot: usize, tick: u64) -> Turnover {
        let flags = self.roster[slot].flags;
        // The tick limit parks a running clock at the tick on which it began.
        let length = if flags.intersects(Flags::NEW | Flags::FROZEN) {
            self.began.value(slot)
        } else {
            tick - self.began.value(slot)
        };
        let outcome = if flags.contains(Flags::ENDED) { 0 } else { INTERRUPTED };
        Turnover {
            slot: slot as u32,
            reward: self.rewards[slot] as f32,
            ticks: if flags.contains(Flags::NEW) {
                NONE_FINISHED
            } else {
                length.min((INTERRUPTED - 2).into()) as u32 | outcome
            },
        }
    }

    fn episode(&self, turnover: Turnover, number: u32, group_reward: f32) -> Episode {
        let slot = turnover.slot as usize;
        Episode {
            entity: self.roster[slot].entity,
            agent_id: self.roster[slot].id,
            number,
            team: self.teams[slot],
            reward: turnover.reward,
            group_reward,
            ticks: turnover.ticks & !INTERRUPTED,
            outcome: if turnover.ticks & INTERRUPTED == 0 {
                Outcome::Ended
            } else {
                Outcome::Interrupted
            },
        }
    }

    /// The episode that a turnover closed, unless it only began one.
    fn closed_by(&self, turnover: Turnover) -> Option<Episode> {
        let slot = turnover.slot as usize;
        let number =
            self.episodes[slot].checked_sub(1).filter(|_| turnover.ticks != NONE_FINISHED)?;
        Some(self.episode(turnover, number, self.groups.get(slot).last_reward))
    }

    /// Keeps the record of a finished episode whose agent is being despawned.
    pub(super) fn report_last_episode(&mut self, slot: usize, shared: &mut Shared) {
        let record = self.roster[slot];
        if record.flags.contains(Flags::FRESH) {
            let position = self.turnover_of[slot] as usize;
            self.departed[0].extend(self.closed_by(self.turnovers[position]));
        }
        if record.flags.intersects(Flags::ENDING) {
            shared.stats.episodes += 1;
            let episode = self.episode(
                self.turnover(slot, shared.tick),
                self.episodes[slot],
                self.groups.get(slot).reward as f32,
            );
            self.departed[1].push(episode);
        }
    }

    fn fresh(&self) -> impl Iterator<Item = Turnover> + '_ {
        self.turnovers
            .iter()
            .copied()
            .filter(|turnover| self.roster[turnover.slot as usize].flags.contains(Flags::FRESH))
    }

    pub(crate) fn starting(&self) -> impl Iterator<Item = EpisodeStart> + '_ {
        let has_begun =
            |turnover: &Turnover| !self.roster[turnover.slot as usize].flags.contains(Flags::NEW);
        self.fresh().filter(has_begun).map(|turnover| {
            let (record, number) =
                (&self.roster[turnover.slot as usize], self.episodes[turnover.slot as usize]);
            EpisodeStart { entity: record.entity, agent_id: record.id, number }
        })
    }

    pub(crate) fn finished(&self) -> impl Iterator<Item = Episode> + '_ {
        self.fresh()
            .filter_map(|turnover| self.closed_by(turnover))
            .chain(self.departed[0].iter().copied())
    }
}
