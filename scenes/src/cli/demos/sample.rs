//! Chooses the steps of two demonstrations that can fairly be compared.

use throng::Outcome;
use throng::training::DemoStep;

/// With fewer steps than this, a recording is too short to judge.
pub(super) const MIN_STEPS: usize = 300;
/// With fewer episodes than this, what is drawn once for each episode has not shown its range.
pub(super) const MANY_EPISODES: usize = 16;
/// An episode of this many steps is mostly past its opening.
const LONG_EPISODE: usize = 100;
/// So small a share of a file's steps makes no difference.
const NEGLIGIBLE_SHARE: f64 = 0.05;

/// Episodes of one file, or the start of each.
pub(super) struct Sample<'a> {
    episodes: Vec<&'a [DemoStep]>,
}

impl<'a> Sample<'a> {
    pub(super) fn of(steps: &'a [DemoStep]) -> Self {
        Self { episodes: steps.split_inclusive(|step| step.outcome.is_some()).collect() }
    }

    pub(super) fn episode_count(&self) -> usize {
        self.episodes.len()
    }

    pub(super) fn steps(&self) -> impl Iterator<Item = &'a DemoStep> {
        self.episodes.iter().copied().flatten()
    }

    /// Each step that has an action, with the next one of its episode.
    pub(super) fn transitions(&self) -> impl Iterator<Item = &'a [DemoStep]> {
        let pairs = self.episodes.iter().flat_map(|episode| episode.windows(2));
        pairs.filter(|pair| !pair[0].continuous.is_empty() || !pair[0].discrete.is_empty())
    }

    /// The most steps that an episode had an even chance of taking before it was cut off, by a time
    /// limit or by the end of the recording. This is Kaplan and Meier's estimate of a median.
    fn reach(&self) -> Option<usize> {
        let mut episodes = self.episodes.clone();
        episodes.sort_by_key(|episode| (episode.len(), !has_ended(episode)));
        let mut chance = 1.0;
        for (index, episode) in episodes.iter().enumerate() {
            if !has_ended(episode) {
                chance *= 1.0 - 1.0 / (episodes.len() - index) as f64;
            }
            if chance < 0.5 {
                return Some(episode.len());
            }
        }
        None
    }

    fn share_beyond(&self, length: usize) -> f64 {
        let beyond: usize = self.episodes.iter().map(|it| it.len().saturating_sub(length)).sum();
        beyond as f64 / self.steps().count() as f64
    }

    /// Keeps the start of each episode. An ending is left out, since it may have come much later
    /// than the step before, as when an agent is paused until its team has finished.
    fn cut(&mut self, length: usize) {
        for episode in &mut self.episodes {
            let before_ending = episode.len() - usize::from(has_ended(episode));
            *episode = &episode[..length.min(before_ending)];
        }
    }
}

fn has_ended(episode: &[DemoStep]) -> bool {
    episode.last().is_some_and(|step| step.outcome == Some(Outcome::Ended))
}

/// Leaves out the later steps of episodes if only one file has them, since a game's opening is
/// unlike the rest of it. Returns how many steps an episode keeps, if it left any out.
pub(super) fn cut_to_match(samples: &mut [Sample; 2]) -> Option<usize> {
    let mut length = samples.iter().filter_map(Sample::reach).min()?;
    if length >= LONG_EPISODE {
        // A file of one or two long episodes must keep enough to be judged.
        let fewest_episodes = samples[0].episode_count().min(samples[1].episode_count());
        length = length.max((2 * MIN_STEPS).div_ceil(fewest_episodes));
    }
    let shares = samples.each_ref().map(|sample| sample.share_beyond(length));
    if (shares[0] - shares[1]).abs() < NEGLIGIBLE_SHARE {
        return None;
    }
    for sample in samples {
        sample.cut(length);
    }
    Some(length)
}
