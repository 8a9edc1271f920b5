//! Finds the flips and swaps that would make one demonstration's columns behave like another's.

use super::profile::{Column, Profile};

/// Two policies in one game give correlations that differ by this much, which is not counted.
const USUAL_GAP: f64 = 0.3;
/// A flip or a swap must take at least this much from the mismatch, and half of what its columns
/// had. Reversing one correlation of 0.5 nearly does.
const LEAST_GAIN: f64 = 0.5;
/// Of two changes that explain about as much, the one of fewer columns is the likelier mistake.
const PRICE_OF_A_COLUMN: f64 = 0.2;
/// Only this many of the worst columns are tried, since every pair of them is.
const MOST_SUSPECTS: usize = 48;
/// Policies of different skill spread a column differently, so only a large ratio counts.
const WIDEST_RATIO: f64 = 4.0;
/// How far apart two means may be, as a part of the wider range.
const FURTHEST_MEANS: f64 = 0.5;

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

/// The column of the second file that stands for one of the first, and its sign.
type Source = (usize, f64);

struct Matching<'a> {
    first: &'a Profile,
    second: &'a Profile,
    sources: Vec<Source>,
}

/// How far apart two columns' means and their deviations are, where 1 is too far.
fn distances(one: Column, other: Column) -> [f64; 2] {
    let rounding = 1e-4 * (one.mean.abs() + other.mean.abs()) + 1e-6;
    let [spread, other_spread] = [one, other].map(|column| column.deviation + rounding);
    let span = (one.highest - one.lowest).max(other.highest - other.lowest) + rounding;
    [
        (one.mean - other.mean).abs() / span / FURTHEST_MEANS,
        (spread / other_spread).ln().abs() / WIDEST_RATIO.ln(),
    ]
}

impl Matching<'_> {
    /// How badly one column of the first file fits its source, but for its links with `counted`.
    fn mismatch(&self, column: usize, counted: Option<usize>) -> f64 {
        let (Self { first, second, sources }, (source, sign)) = (self, self.sources[column]);
        let ranges = distances(first.columns[column], second.columns[source].times(sign));
        let responses = first.responses[column].iter().zip(&second.responses[source]);
        let links = sources
            .iter()
            .enumerate()
            .take(first.links.len())
            .filter(|&(at, _)| Some(at) != counted)
            .flat_map(|(at, &(other, other_sign))| {
                [
                    first.links[column][at] - sign * other_sign * second.links[source][other],
                    first.links[at][column] - sign * other_sign * second.links[other][source],
                ]
            });
        let gaps = responses.map(|(one, other)| one - sign * other).chain(links);
        gaps.chain(ranges.map(|distance| distance.min(2.0)))
            .map(|gap| (gap.abs() - USUAL_GAP).max(0.0).powi(2))
            .sum()
    }

    /// What giving these columns these sources would take from the mismatch, if that is enough.
    fn gain(&mut self, change: &[(usize, Source)]) -> Option<f64> {
        let total = |matching: &Self| {
            let (first, second) = (change[0].0, change.get(1));
            matching.mismatch(first, None)
                + second.map_or(0.0, |it| matching.mismatch(it.0, Some(first)))
        };
        let before = total(self);
        let old: Vec<_> =
            change.iter().map(|&(column, _)| (column, self.sources[column])).collect();
        self.apply(change);
        let gain = before - total(self);
        self.apply(&old);
        (gain >= LEAST_GAIN.max(before / 2.0))
            .then_some(gain - PRICE_OF_A_COLUMN * change.len() as f64)
    }

    fn apply(&mut self, change: &[(usize, Source)]) {
        change.iter().for_each(|&(column, source)| self.sources[column] = source);
    }

    /// Every flip of one or two suspects, and every swap of two with either sign. A mirrored axis
    /// flips a position and a speed together, and neither flip alone may be a gain.
    fn changes(&self) -> Vec<Vec<(usize, Source)>> {
        let mut suspects: Vec<_> =
            (0..self.sources.len()).map(|at| (self.mismatch(at, None), at)).collect();
        suspects.sort_by(|a, b| b.0.total_cmp(&a.0));
        suspects.truncate(MOST_SUSPECTS);
        let times =
            |column: usize, sign: f64| (self.sources[column].0, sign * self.sources[column].1);
        let mut changes = Vec::new();
        for (index, &(_, one)) in suspects.iter().enumerate() {
            changes.push(vec![(one, times(one, -1.0))]);
            for &(_, other) in &suspects[..index] {
                changes.push(vec![(one, times(one, -1.0)), (other, times(other, -1.0))]);
                for (sign, other_sign) in [(1.0, 1.0), (1.0, -1.0), (-1.0, 1.0), (-1.0, -1.0)] {
                    changes.push(vec![(one, times(other, sign)), (other, times(one, other_sign))]);
                }
            }
        }
        changes
    }
}

/// The profiles have rows of the same width.
pub(super) fn find(first: &Profile, second: &Profile) -> Vec<Finding> {
    let sources = (0..first.columns.len()).map(|column| (column, 1.0)).collect();
    let mut matching = Matching { first, second, sources };
    for _ in 0..MOST_SUSPECTS {
        let changes = matching.changes().into_iter();
        let gains = changes.filter_map(|change| Some((matching.gain(&change)?, change)));
        let Some((_, best)) = gains.max_by(|a, b| a.0.total_cmp(&b.0)) else { break };
        matching.apply(&best);
    }
    let (mut findings, mut ranges) = (Vec::new(), Vec::new());
    for (from, &(to, sign)) in matching.sources.iter().enumerate() {
        if from != to {
            findings.push(Finding::Moved { from, to, is_flipped: sign < 0.0 });
        } else if sign < 0.0 {
            findings.push(Finding::Flipped(to));
        }
        let (one, other) = (first.columns[from], second.columns[to]);
        if !distances(one, other.times(sign)).iter().all(|&distance| distance <= 1.0) {
            ranges.push(Finding::Range { column: to, ranges: [one, other] });
        }
    }
    findings.extend(ranges);
    findings
}
