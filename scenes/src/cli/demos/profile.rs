//! What a demonstration's columns look like, and how they move with each other and the actions.
//!
//! Two recordings of one game share no rows, and a column that is centred on zero keeps its range
//! when it is flipped. What gives it away is that its correlations all change sign.

use super::estimate::{Estimate, slow_share};
use super::sample::{MANY_EPISODES, MIN_STEPS, Sample};
use throng::policies::Spec;
use throng::training::DemoStep;

/// Wider rows are compared without the correlations between columns, which take its square.
const WIDEST_LINKED: usize = 160;
/// The most actions and choices that columns are correlated with.
const MAX_ACTIONS: usize = 32;
/// About the most values that correlations are taken over. Steps are skipped evenly to keep to it.
const MAX_VALUES: usize = 4_000_000;
/// A spread within this many standard errors of zero comes from only a few parts of the file.
const RARE_ERRORS: f64 = 4.0;

#[derive(Clone, Copy, Debug, PartialEq)]
pub(super) struct Column {
    pub(super) lowest: f64,
    pub(super) highest: f64,
    pub(super) mean: f64,
    pub(super) deviation: f64,
}

impl Column {
    pub(super) fn of(values: impl Iterator<Item = f32> + Clone) -> Self {
        let values = values.map(f64::from);
        let count = values.clone().count().max(1) as f64;
        let mean = values.clone().sum::<f64>() / count;
        Self {
            lowest: values.clone().fold(f64::INFINITY, f64::min),
            highest: values.clone().fold(f64::NEG_INFINITY, f64::max),
            mean,
            deviation: (values.map(|value| (value - mean).powi(2)).sum::<f64>() / count).sqrt(),
        }
    }

    pub(super) fn times(self, sign: f64) -> Self {
        let ends = [sign * self.lowest, sign * self.highest];
        Self {
            lowest: ends[0].min(ends[1]),
            highest: ends[0].max(ends[1]),
            mean: sign * self.mean,
            ..self
        }
    }
}

pub(super) struct ColumnProfile {
    pub(super) range: Column,
    mean: Estimate,
    /// The mean distance from the median. A rare value sways it less than it does the deviation.
    spread: Estimate,
    /// How it and its next change correlate with each action.
    pub(super) responses: Vec<Estimate>,
    /// How it correlates with each column's next change, as a speed does with a position's. It is
    /// empty for wide rows.
    pub(super) links: Vec<Estimate>,
}

pub(super) struct Profile {
    pub(super) columns: Vec<ColumnProfile>,
    steps: usize,
    pub(super) episodes: usize,
}

/// The ranks of some values, with a mean of 0 and a deviation of 1. A few large values, as when a
/// ball falls at the start, would rule an ordinary correlation.
struct Ranks {
    /// It is empty if all the values are the same.
    ranks: Vec<f64>,
    slow_share: f64,
    /// Whether more than half of the values are the same.
    is_mostly_tied: bool,
}

impl Ranks {
    fn of(values: impl Iterator<Item = f32>) -> Self {
        // Adding zero makes -0 the same as 0.
        let mut order: Vec<(f32, usize)> = values.map(|value| value + 0.0).zip(0..).collect();
        order.sort_unstable_by(|a, b| a.0.total_cmp(&b.0));
        let count = order.len() as f64;
        let mut ranks = vec![0.0; order.len()];
        let mut next = -count / 2.0;
        let mut is_mostly_tied = false;
        for ties in order.chunk_by(|a, b| a.0 == b.0) {
            is_mostly_tied |= ties.len() > order.len() / 2;
            for &(_, index) in ties {
                ranks[index] = next + ties.len() as f64 / 2.0;
            }
            next += ties.len() as f64;
        }
        let squares: f64 = ranks.iter().map(|rank| rank * rank).sum();
        if squares == 0.0 {
            return Self { ranks: Vec::new(), slow_share: 1.0, is_mostly_tied };
        }
        let deviation = (squares / count).sqrt();
        let ranks: Vec<f64> = ranks.iter().map(|rank| rank / deviation).collect();
        Self { slow_share: slow_share(&ranks), ranks, is_mostly_tied }
    }

    /// What never changes has no correlation, which `Estimate::mean` gives an infinite error.
    fn correlation(&self, other: &Self, episodes: usize) -> Estimate {
        let count = self.ranks.len().min(other.ranks.len());
        let product = |step: usize| self.ranks[step] * other.ranks[step];
        let correlation = Estimate::mean(count, product);
        // Two slow drifts correlate all through an episode, one way or the other by its luck.
        let luck = (self.slow_share * other.slow_share / episodes as f64).sqrt();
        if episodes < MANY_EPISODES || self.is_mostly_tied || other.is_mostly_tied {
            return correlation.with_error_at_least(luck);
        }
        // A strong correlation is surer than its products suggest, since they rise and fall with
        // the squares. That holds only if it rests on many events.
        let value = correlation.value;
        let squares = |step: usize| (self.ranks[step].powi(2) + other.ranks[step].powi(2)) / 2.0;
        let error = Estimate::mean(count, |step| product(step) - value * squares(step)).error;
        Estimate { value, error }.with_error_at_least(luck * (1.0 - value * value))
    }
}

/// Each continuous action, and then whether each choice was taken.
fn ranked_actions(transitions: &[&[DemoStep]], spec: &Spec) -> Vec<Ranks> {
    let steps = || transitions.iter().map(|pair| &pair[0]);
    let continuous = (0..spec.actions().continuous())
        .map(|index| Ranks::of(steps().map(|step| step.continuous[index])));
    let branches = spec.actions().branches().iter().enumerate();
    let choices =
        branches.flat_map(|(branch, &size)| (0..size as u32).map(move |choice| (branch, choice)));
    let chosen = choices.map(|(branch, choice)| {
        Ranks::of(steps().map(|step| f32::from(step.discrete[branch] == choice)))
    });
    continuous.chain(chosen).take(MAX_ACTIONS).collect()
}

fn spread(values: &[f32]) -> Estimate {
    let mut sorted = values.to_vec();
    let (_, &mut median, _) = sorted.select_nth_unstable_by(values.len() / 2, f32::total_cmp);
    Estimate::mean(values.len(), |step| (f64::from(values[step]) - f64::from(median)).abs())
}

impl Profile {
    /// The sample has at least [`MIN_STEPS`].
    pub(super) fn of(sample: &Sample, spec: &Spec, with_actions: bool) -> Self {
        let width = spec.observations().width();
        let wanted = (MAX_VALUES / width).max(MIN_STEPS);
        let steps = sample.steps().count();
        let episodes = sample.episode_count();
        let stride = steps.div_ceil(wanted);
        let transitions: Vec<_> = sample.transitions().step_by(stride).collect();
        let actions = if with_actions { ranked_actions(&transitions, spec) } else { Vec::new() };
        let ranked_changes = |column: usize| {
            let change =
                |pair: &&[DemoStep]| pair[1].observation[column] - pair[0].observation[column];
            Ranks::of(transitions.iter().map(change))
        };
        let linked = if width <= WIDEST_LINKED { width } else { 0 };
        let linked_changes: Vec<_> = (0..linked).map(ranked_changes).collect();

        let profile_column = |column: usize| {
            let values: Vec<f32> = sample.steps().map(|step| step.observation[column]).collect();
            let ranks = Ranks::of(transitions.iter().map(|pair| pair[0].observation[column]));
            let changes = match linked_changes.get(column) {
                Some(changes) => changes,
                None => &ranked_changes(column),
            };
            let responses = actions.iter().flat_map(|action| {
                [ranks.correlation(action, episodes), changes.correlation(action, episodes)]
            });
            ColumnProfile {
                range: Column::of(values.iter().copied()),
                mean: Estimate::mean(values.len(), |step| f64::from(values[step])),
                spread: spread(&values),
                responses: responses.collect(),
                links: linked_changes
                    .iter()
                    .map(|other| ranks.correlation(other, episodes))
                    .collect(),
            }
        };
        Self { columns: (0..width).map(profile_column).collect(), steps, episodes }
    }

    /// A column's mean and spread, for comparing with a column of `other`. A recording may miss
    /// rare values and so understate its own errors, which the other one may know better.
    pub(super) fn mean_and_spread(
        &self,
        column: usize,
        other: &Self,
        other_column: usize,
    ) -> (Estimate, Estimate) {
        let ColumnProfile { mut mean, mut spread, .. } = self.columns[column];
        let theirs = &other.columns[other_column];
        let varies_rarely = spread.value <= RARE_ERRORS * spread.error;
        if varies_rarely {
            let factor = (other.steps as f64 / self.steps as f64).sqrt();
            mean = mean.with_error_at_least(factor * theirs.mean.error);
            spread = spread.with_error_at_least(factor * theirs.spread.error);
        }
        if self.episodes < MANY_EPISODES {
            // One episode's mean may be anywhere among the other file's values, if it has enough.
            let has_enough = self.episodes + other.episodes >= MANY_EPISODES;
            let error = if has_enough { theirs.range.deviation } else { f64::INFINITY };
            mean = mean.with_error_at_least(error);
            // A column that has not changed may be drawn anew for each episode.
            if spread.value == 0.0 {
                mean = mean.with_error_at_least(f64::INFINITY);
                spread = spread.with_error_at_least(f64::INFINITY);
            }
        }
        (mean, spread)
    }
}
