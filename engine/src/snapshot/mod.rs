//! Saving and restoring all decision state. This file is the format; it changes only with its version.

mod check;
mod reading;
mod restore;
mod save;

pub(crate) use restore::Restoration;
pub(crate) use save::{save, state_hash};

use crate::batch::Difficulty;
use crate::core::{Core, SavedAgentState, SavedEpisode, SavedRecord};
use crate::error::{Result, require};
use crate::held::ActionRow;
use crate::schedule::{Latency, Timing};
use serde::{Deserialize, Serialize};
use std::time::Duration;

/// The newest version. It adds `difficulties`, and a snapshot that has none is written as the first.
const VERSION: u32 = 2;
const FIRST_VERSION: u32 = 1;

/// All decision state of a world, for a save game or a rollback. Store it with any serde format.
///
/// It holds no `Entity` and no weights: agents are keyed by id, and policies by name and hash.
#[derive(Clone, Debug, PartialEq, Serialize)]
pub struct Snapshot {
    version: u32,
    tick: u64,
    seed: u64,
    behaviors: Vec<SavedBehavior>,
    /// Those that are not the default.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    difficulties: Vec<SavedDifficulty>,
}

impl Snapshot {
    /// The tick after which it was saved.
    pub fn tick(&self) -> u64 {
        self.tick
    }

    /// The ids of a behaviour's agents, all of which must exist when the snapshot is restored.
    pub fn agent_ids<'a>(&'a self, behavior: &'a str) -> impl Iterator<Item = u64> + 'a {
        self.behaviors
            .iter()
            .filter(move |saved| saved.name == behavior)
            .flat_map(|saved| &saved.agents)
            .map(|agent| agent.id)
    }

    fn difficulty(&self, behavior: &str, policy: &str) -> Difficulty {
        let mut all = self.difficulties.iter();
        match all.find(|saved| saved.behavior == behavior && saved.policy == policy) {
            Some(&SavedDifficulty { temperature, repeat_chance, .. }) => {
                Difficulty { temperature, repeat_chance }
            }
            None => Difficulty::default(),
        }
    }
}

/// What to do when a policy is not the one that a snapshot was saved with.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum ChangedPolicy {
    /// Return an error, and restore nothing.
    Refuse,
    /// Restore everything but the recurrent memory of its agents. If there is no longer a policy
    /// of that name, they use the first.
    ClearMemory,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
struct SavedBehavior {
    name: String,
    widths: Widths,
    timing: SavedTiming,
    greedy: bool,
    next_id: u64,
    /// Each policy's name and fingerprint.
    policies: Vec<(String, u64)>,
    /// In the order of their ids, as are the rows of `state` and `frames`.
    agents: Vec<SavedAgent>,
    state: SavedRows,
    frames: Vec<f32>,
    flights: Vec<SavedFlight>,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
struct SavedDifficulty {
    behavior: String,
    policy: String,
    temperature: f32,
    repeat_chance: f32,
}

/// What the rows in a snapshot are made of.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
struct Widths {
    /// Each stacked field's name, and the floats in its older frames.
    stacked: Vec<(String, usize)>,
    continuous: usize,
    branches: Vec<usize>,
    extras: usize,
    memory: usize,
}

#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
struct SavedTiming {
    period: Option<u32>,
    aligned: Option<u32>,
    stagger_group: u32,
    /// `None` means when ready.
    latency: Option<u32>,
    max_decisions: Option<usize>,
    time_budget: Option<Duration>,
}

#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
struct SavedAgent {
    id: u64,
    flags: u16,
    policy: u8,
    priority: u8,
    team: u16,
    group: u32,
    period: u16,
    phase: u16,
    /// For an agent that is idle or has lost its period, the tick that going on now would give.
    due: Option<u64>,
    decisions: u32,
    episode: u32,
    episode_ticks: u64,
    /// As bits, because text formats do not all read a 64-bit float back exactly.
    reward_bits: u64,
    group_reward_bits: u64,
    /// The tick on which the held action landed, or 0 if there is none.
    landed: u64,
    delay: u32,
}

/// Actions and memory, one row after another.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
struct SavedRows {
    continuous: Vec<f32>,
    discrete: Vec<u32>,
    extras: Vec<f32>,
    memory: Vec<f32>,
}

/// A batch that is computed and has not landed.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
struct SavedFlight {
    observed: u64,
    due: Option<u64>,
    /// The agents that have a row in `results`.
    agents: Vec<u64>,
    results: SavedRows,
    /// The agents whose decision was lost to a fault.
    failed: Vec<u64>,
}

fn check_between_ticks(core: &Core) -> Result {
    require!(
        core.context.clock.is_between_ticks(),
        WrongPhase,
        "decisions can be saved and restored only between ticks, from Reset on and before Collect"
    );
    Ok(())
}

impl SavedAgent {
    fn new(
        SavedAgentState { record, due, episode }: SavedAgentState,
        landed: u64,
        delay: u32,
    ) -> Self {
        Self {
            id: record.id,
            flags: record.state_bits,
            policy: record.policy,
            priority: record.priority,
            team: episode.team,
            group: episode.group,
            period: record.period,
            phase: record.phase,
            due,
            decisions: record.decisions,
            episode: episode.number,
            episode_ticks: episode.length,
            reward_bits: episode.reward.to_bits(),
            group_reward_bits: episode.group_reward.to_bits(),
            landed,
            delay,
        }
    }

    fn state(&self) -> SavedAgentState {
        let Self {
            id, flags, decisions, period, phase, priority, policy, due, team, group, ..
        } = *self;
        let record =
            SavedRecord { id, state_bits: flags, decisions, period, phase, priority, policy };
        let episode = SavedEpisode {
            number: self.episode,
            length: self.episode_ticks,
            reward: f64::from_bits(self.reward_bits),
            group_reward: f64::from_bits(self.group_reward_bits),
            team,
            group,
        };
        SavedAgentState { record, due, episode }
    }
}

impl SavedRows {
    /// `recurrent` is padded to the width that `widths` gives.
    fn push(&mut self, action: ActionRow, recurrent: &[f32], widths: &Widths) {
        self.continuous.extend_from_slice(action.continuous);
        self.discrete.extend_from_slice(action.discrete);
        self.extras.extend_from_slice(action.extras);
        self.memory.extend_from_slice(recurrent);
        self.memory.extend(std::iter::repeat_n(0.0, widths.memory - recurrent.len()));
    }

    /// A row's action and recurrent state.
    fn row(&self, index: usize, widths: &Widths) -> (ActionRow<'_>, &[f32]) {
        let columns = |width: usize| index * width..(index + 1) * width;
        let action = ActionRow {
            continuous: &self.continuous[columns(widths.continuous)],
            discrete: &self.discrete[columns(widths.branches.len())],
            extras: &self.extras[columns(widths.extras)],
        };
        (action, &self.memory[columns(widths.memory)])
    }
}

impl From<Timing> for SavedTiming {
    fn from(
        Timing { period, aligned, stagger_group, latency, max_decisions, time_budget }: Timing,
    ) -> Self {
        Self {
            period,
            aligned,
            stagger_group,
            latency: latency.ticks(),
            max_decisions,
            time_budget,
        }
    }
}

impl From<SavedTiming> for Timing {
    fn from(
        SavedTiming { period, aligned, stagger_group, latency, max_decisions, time_budget }: SavedTiming,
    ) -> Self {
        Self {
            period,
            aligned,
            stagger_group,
            latency: latency.map_or(Latency::WhenReady, Latency::Ticks),
            max_decisions,
            time_budget,
        }
    }
}
