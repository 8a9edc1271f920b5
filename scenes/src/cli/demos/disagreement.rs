//! Finds the flips and swaps that would make one demonstration's columns behave like another's.
//!
//! A difference counts only if it is both large, since two policies play differently, and beyond
//! chance, since two runs of one policy do too.

use super::estimate::{Estimate, beyond_chance};
use super::profile::{Column, Profile};
use super::sample::MANY_EPISODES;

/// Two policies in one game give correlations that differ by this much, which is not counted.
const USUAL_GAP: f64 = 0.3;
/// About how often a difference may pass for significant in some column. It must also be large, so
/// false findings are far rarer.
const CHANCE: f64 = 0.05;
/// The standard errors of a few episodes are less sure.
const CHANCE_OF_FEW_EPISODES: f64 = 0.01;
/// A flip or a swap must take at least this much from the mismatch, and half of what its columns
/// had. Reversing one correlation of 0.5 nearly does.
const MIN_GAIN: f64 = 0.5;
/// Of two changes that explain about as much, the one of fewer columns is the likelier mistake.
const PRICE_OF_A_COLUMN: f64 = 0.2;
/// Only this many of the worst columns are tried, since every pair of them is.
const MAX_SUSPECTS: usize = 48;
/// Policies of different skill spread a column differently, so only a large ratio counts.
const WIDEST_RATIO: f64 = 4.0;
/// How far apart two means may be, as a part of the wider range.
const FURTHEST_MEANS: f64 = 0.5;
/// A range can be any distance from another, but counts for no more than a reversed correlation.
const MAX_DISTANCE: f64 = 2.0;

#[derive(Debug, PartialEq)]
pub(super) enum Finding {
    Flipped(usize),
    /// The first file's column `from` is the second's `to`.
    Moved {
        from: usize,
        to: usize,
        is_flipped: bool,
    },
    /// The second file's `column` differs from its match in the first by more than a sign.
    Range {
        column: usize,
        ranges: [Column; 2],
    },
}

pub(super) struct Disagreement {
    pub(super) findings: Vec<Finding>,
    /// How many columns fit about as well with either sign, apart from those that are always zero.
    pub(super) unknown_signs: usize,
}

/// The column of the second file that stands for one of the first, and its sign.
type Source = (usize, f64);

/// New sources for one or two columns of the first file.
type Change = Vec<(usize, Source)>;

struct Matching<'a> {
    first: &'a Profile,
    second: &'a Profile,
    sources: Vec<Source>,
    /// How many standard errors a difference must reach to count.
    errors: f64,
    /// Whether both files have many episodes.
    has_many_episodes: bool,
}

/// The largest ratio of two deviations that is not reported. A few episodes can all be quiet ones,
/// as when a pendulum starts at rest. Degrees in place of radians give 57.
fn widest_ratio(episodes: usize) -> f64 {
    match episodes {
        ..4 => 40.0,
        4..MANY_EPISODES => 10.0,
        _ => WIDEST_RATIO,
    }
}

fn are_on_opposite_sides(one: Column, other: Column) -> bool {
    let is_above = |column: Column| column.lowest >= 0.0 && column.highest > 0.0;
    let is_below = |column: Column| is_above(column.times(-1.0));
    (is_above(one) && is_below(other)) || (is_below(one) && is_above(other))
}

impl Matching<'_> {
    /// How far a column's mean and deviation are from its source's, where 1 is too far. A distance
    /// within this many standard errors is 0.
    fn distances(&self, column: usize, errors: f64) -> [f64; 2] {
        let (source, sign) = self.sources[column];
        let one = self.first.columns[column].range;
        let other = self.second.columns[source].range.times(sign);
        let (mean, spread) = self.first.mean_and_spread(column, self.second, source);
        let (other_mean, other_spread) = self.second.mean_and_spread(source, self.first, column);

        let rounding = 1e-4 * (one.mean.abs() + other.mean.abs()) + 1e-6;
        let span = (one.highest - one.lowest).max(other.highest - other.lowest) + rounding;
        let ratio = (one.deviation + rounding) / (other.deviation + rounding);
        let mut distances = [0.0; 2];
        if mean.differs_from(other_mean.times(sign), errors) {
            distances[0] = if are_on_opposite_sides(one, other) {
                MAX_DISTANCE
            } else {
                (one.mean - other.mean).abs() / span / FURTHEST_MEANS
            };
        }
        if spread.differs_from(other_spread, errors) {
            distances[1] = ratio.ln().abs() / WIDEST_RATIO.ln();
        }
        distances
    }

    fn range_differs(&self, column: usize, errors: f64) -> bool {
        let [means, deviations] = self.distances(column, errors);
        let widest = widest_ratio(self.first.episodes.min(self.second.episodes));
        means > 1.0 || deviations > widest.ln() / WIDEST_RATIO.ln()
    }

    /// How badly one column of the first file fits its source, but for its links with `counted`.
    fn mismatch(&self, column: usize, counted: Option<usize>, errors: f64) -> f64 {
        let excess = |gap: f64| (gap.abs() - USUAL_GAP).max(0.0).powi(2);
        let between = |one: Estimate, other: Estimate| {
            if one.differs_from(other, errors) { excess(one.value - other.value) } else { 0.0 }
        };
        let (source, sign) = self.sources[column];
        let first = &self.first.columns;
        let second = &self.second.columns;

        let distances = self.distances(column, errors).map(|distance| distance.min(MAX_DISTANCE));
        let mut total: f64 = distances.into_iter().map(excess).sum();
        for (&one, other) in first[column].responses.iter().zip(&second[source].responses) {
            total += between(one, other.times(sign));
        }
        for other in (0..first[column].links.len()).filter(|&other| Some(other) != counted) {
            let (other_source, other_sign) = self.sources[other];
            let forward = second[source].links[other_source].times(sign * other_sign);
            let backward = second[other_source].links[source].times(sign * other_sign);
            total += between(first[column].links[other], forward);
            total += between(first[other].links[column], backward);
        }
        total
    }

    /// The mismatch of the columns that a change is about.
    fn mismatch_of(&self, change: &Change, errors: f64) -> f64 {
        let one = change[0].0;
        let rest = change.get(1).map_or(0.0, |&(other, _)| self.mismatch(other, Some(one), errors));
        self.mismatch(one, None, errors) + rest
    }

    /// Takes a measure before a change and after it, and undoes the change.
    fn try_out<T>(&mut self, change: &Change, measure: impl Fn(&Self) -> T) -> (T, T) {
        let undo = change.iter().map(|&(column, _)| (column, self.sources[column])).collect();
        let before = measure(self);
        self.apply(change);
        let after = measure(self);
        self.apply(&undo);
        (before, after)
    }

    /// A noisy column differs from no other beyond chance, so it would fit anywhere. A change must
    /// therefore also make sense if the errors are ignored.
    fn fits_at_face_value(&mut self, change: &Change) -> bool {
        let (before, after) = self.try_out(change, |it| it.mismatch_of(change, 0.0));
        if before - after < MIN_GAIN {
            return false;
        }
        if self.has_many_episodes {
            return true;
        }
        // The correlations of a few episodes must be well explained, and cannot overrule ranges
        // that agree.
        let any_range_differs =
            |it: &Self| change.iter().any(|&(column, _)| it.range_differs(column, 0.0));
        let (differed, would_differ) = self.try_out(change, any_range_differs);
        after <= before / 2.0 && (differed || !would_differ)
    }

    fn apply(&mut self, change: &Change) {
        for &(column, source) in change {
            self.sources[column] = source;
        }
    }

    fn source_times(&self, column: usize, sign: f64) -> Source {
        (self.sources[column].0, sign * self.sources[column].1)
    }

    fn flip(&self, column: usize) -> (usize, Source) {
        (column, self.source_times(column, -1.0))
    }

    /// Every flip of one or two suspects, and every swap of two with either sign. A mirrored axis
    /// flips a position and a speed together, and neither flip alone may be a gain.
    fn changes(&self) -> Vec<Change> {
        let mismatches =
            (0..self.sources.len()).map(|at| (self.mismatch(at, None, self.errors), at));
        let mut suspects: Vec<_> = mismatches.filter(|&(mismatch, _)| mismatch > 0.0).collect();
        suspects.sort_by(|a, b| b.0.total_cmp(&a.0));
        suspects.truncate(MAX_SUSPECTS);
        let mut changes = Vec::new();
        for (index, &(_, one)) in suspects.iter().enumerate() {
            changes.push(vec![self.flip(one)]);
            for &(_, other) in &suspects[..index] {
                changes.push(vec![self.flip(one), self.flip(other)]);
                for (sign, other_sign) in [(1.0, 1.0), (1.0, -1.0), (-1.0, 1.0), (-1.0, -1.0)] {
                    changes.push(vec![
                        (one, self.source_times(other, sign)),
                        (other, self.source_times(one, other_sign)),
                    ]);
                }
            }
        }
        changes
    }

    /// The change that takes most from the mismatch, if any takes enough. Of equals, it is the
    /// first, which is the simplest.
    fn best_change(&mut self) -> Option<Change> {
        let mut best = None;
        let mut best_worth = 0.0;
        for change in self.changes() {
            let (before, after) = self.try_out(&change, |it| it.mismatch_of(&change, it.errors));
            let gain = before - after;
            let worth = gain - PRICE_OF_A_COLUMN * change.len() as f64;
            let is_enough = gain >= MIN_GAIN.max(before / 2.0);
            if is_enough && worth > best_worth && self.fits_at_face_value(&change) {
                best = Some(change);
                best_worth = worth;
            }
        }
        best
    }

    fn has_unknown_sign(&mut self, column: usize) -> bool {
        let Column { lowest, highest, .. } = self.first.columns[column].range;
        if lowest == 0.0 && highest == 0.0 {
            return false;
        }
        let flip = vec![self.flip(column)];
        let (before, after) = self.try_out(&flip, |it| it.mismatch_of(&flip, it.errors));
        after - before < MIN_GAIN
    }

    fn findings(&self) -> Vec<Finding> {
        let mut findings = Vec::new();
        let mut differing_ranges = Vec::new();
        for (from, &(to, sign)) in self.sources.iter().enumerate() {
            if from != to {
                findings.push(Finding::Moved { from, to, is_flipped: sign < 0.0 });
            } else if sign < 0.0 {
                findings.push(Finding::Flipped(to));
            }
            if self.range_differs(from, self.errors) {
                let ranges = [self.first.columns[from].range, self.second.columns[to].range];
                differing_ranges.push(Finding::Range { column: to, ranges });
            }
        }
        findings.extend(differing_ranges);
        findings
    }
}

/// The profiles have rows of the same width.
pub(super) fn find(first: &Profile, second: &Profile) -> Disagreement {
    let width = first.columns.len();
    let sources = (0..width).map(|column| (column, 1.0)).collect();
    let has_many_episodes = first.episodes.min(second.episodes) >= MANY_EPISODES;
    let errors =
        beyond_chance(width, if has_many_episodes { CHANCE } else { CHANCE_OF_FEW_EPISODES });
    let mut matching = Matching { first, second, sources, errors, has_many_episodes };
    for _ in 0..MAX_SUSPECTS {
        let Some(change) = matching.best_change() else { break };
        matching.apply(&change);
    }
    let unknown_signs = (0..width).filter(|&column| matching.has_unknown_sign(column)).count();
    Disagreement { findings: matching.findings(), unknown_signs }
}
