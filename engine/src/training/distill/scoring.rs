//! Scores a policy on the first episodes to begin. The first to finish would favour short ones.

use crate::error::{Result, require};
use crate::table::grow;
use crate::training::{Row, Rows};
use serde::Serialize;

const MAX_EXCHANGES_WITHOUT_AN_END: u64 = 200_000;

/// The mean of the episodes' rewards, an agent's own and its group's together.
#[derive(Clone, Copy, Debug, Serialize)]
pub(super) struct Score {
    pub(super) score: f64,
    pub(super) standard_error: f64,
}

pub(super) struct Scoring {
    wanted: usize,
    begun: usize,
    /// Each slot's reward so far, if its episode is being scored.
    running: Vec<Option<f64>>,
    rewards: Vec<f64>,
    exchanges_without_an_end: u64,
}

impl Scoring {
    pub(super) fn new(episodes: usize) -> Self {
        Self {
            wanted: episodes,
            begun: 0,
            running: Vec::new(),
            rewards: Vec::new(),
            exchanges_without_an_end: 0,
        }
    }

    /// Returns the score once every episode has finished.
    pub(super) fn take_rows(&mut self, rows: &Rows) -> Result<Option<Score>> {
        grow(&mut self.running, rows.slots(), None);
        self.exchanges_without_an_end += 1;
        for (slot, row) in rows.terminal_slots().zip(rows.terminal()) {
            self.add(slot, &row);
            if let Some(reward) = self.running[slot].take() {
                self.rewards.push(reward);
                self.exchanges_without_an_end = 0;
            }
        }
        for ((slot, _), row) in rows.deciding_slots().zip(rows.deciding()) {
            self.add(slot, &row);
        }
        require!(
            self.exchanges_without_an_end < MAX_EXCHANGES_WITHOUT_AN_END,
            Incomplete,
            "the episodes of `{}` do not end, so it cannot be scored; call `Agents::end_episode`, or set \
             `Behavior::episode_limit`",
            rows.name()
        );
        Ok((self.rewards.len() == self.wanted).then(|| self.score()))
    }

    fn add(&mut self, slot: usize, row: &Row) {
        if row.is_first {
            // An episode that left no terminal row gives up its place.
            self.begun -= usize::from(self.running[slot].is_some());
            self.running[slot] = (self.begun < self.wanted).then_some(0.0);
            self.begun += usize::from(self.running[slot].is_some());
        }
        if let Some(reward) = &mut self.running[slot] {
            *reward += f64::from(row.reward) + f64::from(row.group_reward);
        }
    }

    fn score(&self) -> Score {
        let count = self.rewards.len() as f64;
        let score = self.rewards.iter().sum::<f64>() / count;
        let squares: f64 = self.rewards.iter().map(|reward| (reward - score).powi(2)).sum();
        Score { score, standard_error: (squares / (count - 1.0) / count).sqrt() }
    }
}
