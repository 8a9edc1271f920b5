//! Adds rows up into episodes, and keeps the scores of the latest ones.

use crate::table::grow;
use crate::training::Row;
use serde::{Deserialize, Serialize};
use std::collections::VecDeque;

/// How many episodes a mean is over.
const RECENT: usize = 100;

#[derive(Clone, Copy, Debug, Default, Serialize, Deserialize)]
struct Score {
    reward: f64,
    group_reward: f64,
    decisions: u64,
}

/// Checkpoints store this type, so its fields are part of their format.
#[derive(Clone, Serialize, Deserialize)]
pub(super) struct RecentEpisodes {
    /// All that have finished, also those that are no longer kept.
    count: u64,
    scores: VecDeque<Score>,
}

/// Means over the latest episodes.
#[derive(Clone, Copy, Debug)]
pub(in crate::training) struct EpisodeMeans {
    /// All that have finished.
    pub(in crate::training) count: u64,
    pub(in crate::training) reward: f64,
    pub(in crate::training) group_reward: f64,
    pub(in crate::training) decisions: f64,
}

pub(super) struct EpisodeScores {
    /// Each slot's episode so far.
    running: Vec<Score>,
    recent: RecentEpisodes,
}

impl EpisodeScores {
    pub(super) fn new() -> Self {
        let recent = RecentEpisodes { count: 0, scores: VecDeque::with_capacity(RECENT) };
        Self { running: Vec::new(), recent }
    }

    pub(super) fn bytes(slots: usize) -> usize {
        (slots + RECENT) * size_of::<Score>()
    }

    pub(super) fn grow(&mut self, slots: usize) {
        grow(&mut self.running, slots, Score::default());
    }

    pub(super) fn begin(&mut self, slot: usize) {
        self.running[slot] = Score::default();
    }

    #[inline]
    pub(super) fn add_decision(&mut self, slot: usize, row: &Row) {
        self.add_rewards(slot, row).decisions += 1;
    }

    #[inline]
    fn add_rewards(&mut self, slot: usize, row: &Row) -> &mut Score {
        let score = &mut self.running[slot];
        score.reward += f64::from(row.reward);
        score.group_reward += f64::from(row.group_reward);
        score
    }

    pub(super) fn finish(&mut self, slot: usize, terminal: &Row) {
        let score = *self.add_rewards(slot, terminal);
        if self.recent.scores.len() == RECENT {
            self.recent.scores.pop_front();
        }
        self.recent.scores.push_back(score);
        self.recent.count += 1;
    }

    /// `None` until an episode has finished.
    pub(super) fn means(&self) -> Option<EpisodeMeans> {
        let RecentEpisodes { count, scores } = &self.recent;
        let mean =
            |part: fn(&Score) -> f64| scores.iter().map(part).sum::<f64>() / scores.len() as f64;
        (!scores.is_empty()).then(|| EpisodeMeans {
            count: *count,
            reward: mean(|score| score.reward),
            group_reward: mean(|score| score.group_reward),
            decisions: mean(|score| score.decisions as f64),
        })
    }

    pub(super) fn recent(&self) -> &RecentEpisodes {
        &self.recent
    }

    pub(super) fn restore(&mut self, saved: &RecentEpisodes) {
        self.recent.count = saved.count;
        self.recent.scores.extend(saved.scores.iter().take(RECENT));
    }
}
