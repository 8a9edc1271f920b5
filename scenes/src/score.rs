//! Sums episodes up into a score.

use crate::ScoredEpisode;
use serde::Serialize;
use throng::Outcome;

/// How one policy did over some episodes. A mean is `None` if there were none.
#[derive(Clone, Copy, Debug, Default, PartialEq, Serialize)]
#[non_exhaustive]
pub struct Score {
    /// The episodes that were scored.
    pub episodes: u64,
    /// The mean of the agents' own rewards.
    pub mean_reward: Option<f64>,
    /// The standard error of that mean, taking episodes to be independent. It needs two.
    pub standard_error: Option<f64>,
    /// The mean of the group rewards.
    pub mean_group_reward: Option<f64>,
    /// The mean length in ticks.
    pub mean_length: Option<f64>,
    /// Episodes that reached a final state.
    pub ended: u64,
    /// Episodes that were cut off.
    pub interrupted: u64,
    /// Episodes that the scene counts as won.
    pub wins: u64,
}

#[derive(Default)]
pub(crate) struct Tally {
    episodes: u64,
    /// Welford's running mean and sum of squared deviations, which stay exact for equal rewards.
    mean: f64,
    squares: f64,
    group_rewards: f64,
    ticks: u64,
    ended: u64,
    wins: u64,
}

impl Tally {
    pub(crate) fn add(&mut self, scored: &ScoredEpisode) {
        let episode = &scored.episode;
        self.episodes += 1;
        let deviation = f64::from(episode.reward) - self.mean;
        self.mean += deviation / self.episodes as f64;
        self.squares += deviation * (f64::from(episode.reward) - self.mean);
        self.group_rewards += f64::from(episode.group_reward);
        self.ticks += u64::from(episode.ticks);
        self.ended += u64::from(episode.outcome == Outcome::Ended);
        self.wins += u64::from(scored.is_win);
    }

    pub(crate) fn episodes(&self) -> u64 {
        self.episodes
    }

    pub(crate) fn score(&self) -> Score {
        let (count, any) = (self.episodes as f64, self.episodes > 0);
        Score {
            episodes: self.episodes,
            mean_reward: any.then_some(self.mean),
            standard_error: (self.episodes > 1)
                .then(|| (self.squares / (count - 1.0) / count).sqrt()),
            mean_group_reward: any.then(|| self.group_rewards / count),
            mean_length: any.then(|| self.ticks as f64 / count),
            ended: self.ended,
            interrupted: self.episodes - self.ended,
            wins: self.wins,
        }
    }
}
