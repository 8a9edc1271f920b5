//! Scores a policy in rounds, each on the first episodes to begin. The first to finish would favour
//! short ones.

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
    pub(super) episodes: usize,
}

struct Finished {
    /// A group's episodes that finish together have the same, since they share their luck.
    sample: (u64, u64),
    reward: f64,
}

pub(super) struct Scoring {
    episodes_in_a_round: usize,
    rounds: usize,
    begun: usize,
    /// Each slot's reward so far, if its episode is being scored.
    running: Vec<Option<f64>>,
    finished: Vec<Finished>,
    exchanges: u64,
    last_end: u64,
}

impl Scoring {
    pub(super) fn new(episodes_in_a_round: usize) -> Self {
        Self {
            episodes_in_a_round,
            rounds: 1,
            begun: 0,
            running: Vec::new(),
            finished: Vec::new(),
            exchanges: 0,
            last_end: 0,
        }
    }

    fn wanted(&self) -> usize {
        self.rounds * self.episodes_in_a_round
    }

    /// At the end of each round, returns the score over all rounds, and begins another.
    pub(super) fn take_rows(&mut self, rows: &Rows) -> Result<Option<Score>> {
        grow(&mut self.running, rows.slots(), None);
        self.exchanges += 1;
        for (slot, row) in rows.terminal_slots().zip(rows.terminal()) {
            self.add(slot, &row);
            if let Some(reward) = self.running[slot].take() {
                let sample = match row.group {
                    0 => (0, self.finished.len() as u64),
                    group => (self.exchanges, group.into()),
                };
                self.finished.push(Finished { sample, reward });
                self.last_end = self.exchanges;
            }
        }
        for ((slot, _), row) in rows.deciding_slots().zip(rows.deciding()) {
            self.add(slot, &row);
        }
        require!(
            self.exchanges - self.last_end < MAX_EXCHANGES_WITHOUT_AN_END,
            Incomplete,
            "the episodes of `{}` do not end, so it cannot be scored; call `Agents::end_episode`, or set \
             `Behavior::episode_limit`",
            rows.name()
        );
        if self.finished.len() < self.wanted() {
            return Ok(None);
        }
        self.rounds += 1;
        Ok(Some(score(&mut self.finished)))
    }

    fn add(&mut self, slot: usize, row: &Row) {
        if row.is_first {
            // An episode that left no terminal row gives up its place.
            self.begun -= usize::from(self.running[slot].is_some());
            self.running[slot] = (self.begun < self.wanted()).then_some(0.0);
            self.begun += usize::from(self.running[slot].is_some());
        }
        if let Some(reward) = &mut self.running[slot] {
            *reward += f64::from(row.reward) + f64::from(row.group_reward);
        }
    }
}

fn score(finished: &mut [Finished]) -> Score {
    finished.sort_by_key(|episode| episode.sample);
    let count = finished.len() as f64;
    let mean = finished.iter().map(|episode| episode.reward).sum::<f64>() / count;
    let samples = finished.chunk_by(|first, second| first.sample == second.sample);
    let surprises = samples.map(|sample| sample.iter().map(|it| it.reward - mean).sum::<f64>());
    let samples = surprises.clone().count() as f64;
    let squares: f64 = surprises.map(|surprise| surprise * surprise).sum();
    let standard_error = (squares * samples / (samples - 1.0).max(1.0)).sqrt() / count;
    Score { score: mean, standard_error, episodes: finished.len() }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_group_that_shares_its_reward_counts_as_one_sample() {
        let error = |members: u64| {
            let episodes = (0..4 * members)
                .map(|at| Finished { sample: (1, at % 4), reward: (at % 2) as f64 });
            score(&mut Vec::from_iter(episodes)).standard_error
        };
        // Four values of 0 and 1 have a variance of a third.
        assert!((error(1) - (1.0_f64 / 3.0 / 4.0).sqrt()).abs() < 1e-12);
        assert!((error(5) - error(1)).abs() < 1e-12);
    }
}
