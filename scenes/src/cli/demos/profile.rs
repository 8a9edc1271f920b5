//! What a demonstration's columns look like, and how they move with each other and the actions.
//!
//! Two recordings of one game share no rows, and a column that is centred on zero keeps its range
//! when it is flipped. What gives it away is that its correlations all change sign.

use throng::training::{Demo, DemoStep};

/// Wider rows are compared without the correlations between columns, which take its square.
const WIDEST_LINKED: usize = 160;
/// The most actions and choices that columns are correlated with.
const MOST_ACTIONS: usize = 32;
/// About the most values that correlations are taken over. Steps are skipped evenly to keep to it.
const MOST_VALUES: usize = 4_000_000;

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

pub(super) struct Profile {
    pub(super) columns: Vec<Column>,
    /// For each column, how it and its next change correlate with each action.
    pub(super) responses: Vec<Vec<f64>>,
    /// For each column, how it correlates with each column's next change, as a speed does with a
    /// position's. It is empty for wide rows.
    pub(super) links: Vec<Vec<f64>>,
}

/// The ranks of some values, centred and scaled so that a dot product is a rank correlation. A few
/// large values, as when a ball falls at the start, would rule an ordinary one.
fn ranked(values: impl Iterator<Item = f32>) -> Vec<f64> {
    let mut order: Vec<(f32, usize)> = values.map(|value| value + 0.0).zip(0..).collect();
    order.sort_unstable_by(|a, b| a.0.total_cmp(&b.0));
    let (mut ranks, mut next) = (vec![0.0; order.len()], -(order.len() as f64) / 2.0);
    for ties in order.chunk_by(|a, b| a.0 == b.0) {
        ties.iter().for_each(|&(_, index)| ranks[index] = next + ties.len() as f64 / 2.0);
        next += ties.len() as f64;
    }
    let length = dot(&ranks, &ranks).sqrt().max(f64::MIN_POSITIVE);
    ranks.iter().map(|rank| rank / length).collect()
}

fn dot(first: &[f64], second: &[f64]) -> f64 {
    first.iter().zip(second).map(|(a, b)| a * b).sum()
}

impl Profile {
    pub(super) fn of(demo: &Demo, with_actions: bool) -> Self {
        let (steps, spec) = (demo.steps(), demo.spec());
        let width = spec.observations().width();
        let has_action = |step: &DemoStep| step.continuous.len() + step.discrete.len() > 0;
        let pairs =
            steps.windows(2).filter(|pair| pair[0].outcome.is_none() && has_action(&pair[0]));
        let pairs: Vec<_> = pairs.step_by((steps.len() * width).div_ceil(MOST_VALUES)).collect();
        let series = |of: &dyn Fn(&[DemoStep]) -> f32| ranked(pairs.iter().map(|pair| of(pair)));

        let continuous =
            (0..spec.actions().continuous()).map(|at| series(&|pair| pair[0].continuous[at]));
        let branches = spec.actions().branches().iter().enumerate();
        let choices = branches
            .flat_map(|(branch, &size)| (0..size as u32).map(move |choice| (branch, choice)));
        let chosen = choices
            .map(|(branch, choice)| series(&|pair| f32::from(pair[0].discrete[branch] == choice)));
        let actions: Vec<_> =
            continuous.chain(chosen).take(if with_actions { MOST_ACTIONS } else { 0 }).collect();

        let values: Vec<_> = (0..width).map(|at| series(&|pair| pair[0].observation[at])).collect();
        let change = |at: usize| series(&|pair| pair[1].observation[at] - pair[0].observation[at]);
        let changes: Vec<_> = (0..width).map(change).collect();
        let with = |one: &[f64], others: &[Vec<f64>]| {
            Vec::from_iter(others.iter().map(|other| dot(one, other)))
        };
        let linked = if width <= WIDEST_LINKED { &values[..] } else { &[] };
        Self {
            columns: (0..width)
                .map(|at| Column::of(steps.iter().map(|step| step.observation[at])))
                .collect(),
            responses: (0..width)
                .map(|at| [with(&values[at], &actions), with(&changes[at], &actions)].concat())
                .collect(),
            links: linked.iter().map(|values| with(values, &changes)).collect(),
        }
    }
}
