//! Operations that only move values.

use super::{Axis, Compute, Frame};
use crate::kernels::binary::Binary;
use crate::kernels::copy::copy;
use crate::kernels::transpose::transpose;
use std::ops::Range;

/// Swaps the axes of each `rows` by `columns` matrix.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) struct Transpose {
    pub(crate) rows: usize,
    pub(crate) columns: usize,
}

impl Transpose {
    pub(crate) fn inverse(self) -> Self {
        Self { rows: self.columns, columns: self.rows }
    }

    pub(crate) fn moves_nothing(self) -> bool {
        self.rows <= 1 || self.columns <= 1
    }
}

impl Compute for Transpose {
    fn run(&self, mut frame: Frame, _: Range<usize>) {
        let kernel = frame.kernel;
        frame.for_each_run(|input, out| transpose(kernel, input, (self.rows, self.columns), out));
    }

    fn describe(&self) -> String {
        format!("transpose {} x {}", self.rows, self.columns)
    }

    fn cost(&self, len: usize) -> u64 {
        len as u64 * if self.rows.min(self.columns) < 8 { 16 } else { 6 }
    }
}

/// Picks values at fixed places. It serves Transpose, Slice, Expand, Tile, Pad and Gather.
///
/// A line's source is `base` plus one offset from each table.
pub(crate) struct Take {
    tables: Vec<Vec<u32>>,
    base: usize,
    line: Line,
    /// What an [`OUTSIDE`](Self::OUTSIDE) offset reads.
    fill: f32,
}

/// Where the values of one line of a [`Take`] come from.
enum Line {
    /// An offset for each.
    Values(Vec<u32>),
    /// An offset and a length for each stretch of neighbours.
    Runs(Vec<(u32, u32)>),
}

impl Line {
    /// From the offsets of runs of one length.
    fn new(offsets: Vec<u32>, run: u32) -> Self {
        let continues = |&first: &u32, &second: &u32| match first {
            Take::OUTSIDE => second == Take::OUTSIDE,
            _ => first + run == second,
        };
        let stretches = || offsets.chunk_by(continues);
        if run == 1 && offsets.len() < 3 * stretches().count() && stretches().count() > 1 {
            return Self::Values(offsets);
        }
        Self::Runs(stretches().map(|stretch| (stretch[0], stretch.len() as u32 * run)).collect())
    }

    #[inline]
    fn copy(&self, source: &[f32], fill: f32, mut out: &mut [f32]) {
        match self {
            Self::Values(offsets) => {
                for (slot, &offset) in out.iter_mut().zip(offsets) {
                    *slot = source.get(offset as usize).copied().unwrap_or(fill);
                }
            }
            Self::Runs(runs) => {
                for &(offset, len) in runs {
                    let (run, rest) = out.split_at_mut(len as usize);
                    match offset {
                        Take::OUTSIDE => run.fill(fill),
                        _ => copy(&source[offset as usize..][..run.len()], run),
                    }
                    out = rest;
                }
            }
        }
    }
}

impl Take {
    pub(crate) const OUTSIDE: u32 = u32::MAX;

    /// Takes a table for each axis, and folds away those that select one place or a whole run.
    pub(crate) fn new(mut tables: Vec<Vec<u32>>, fill: f32) -> Self {
        let (mut base, mut run) = (0, 1);
        tables.retain(|table| match table[..] {
            [only] if only != Self::OUTSIDE => {
                base += only as usize;
                false
            }
            _ => true,
        });
        while let Some(table) = tables.pop_if(|table| {
            !table.contains(&Self::OUTSIDE)
                && table.windows(2).all(|pair| pair[0] as usize + run == pair[1] as usize)
        }) {
            base += table[0] as usize;
            run *= table.len();
        }
        let line = Line::new(tables.pop().unwrap_or_else(|| vec![0]), run as u32);
        Self { tables, base, line, fill }
    }

    /// Where it starts, if all that it picks is one run.
    pub(crate) fn as_view(&self) -> Option<usize> {
        let is_one_run = matches!(&self.line, Line::Runs(runs) if matches!(runs[..], [(0, _)]));
        (self.tables.is_empty() && is_one_run).then_some(self.base)
    }

    fn copy(&self, tables: &[Vec<u32>], source: &[f32], out: &mut [f32]) {
        let [table, inner @ ..] = tables else { return self.line.copy(source, self.fill, out) };
        for (part, &offset) in out.chunks_exact_mut(out.len() / table.len()).zip(table) {
            match offset {
                Self::OUTSIDE => part.fill(self.fill),
                _ if inner.is_empty() => {
                    self.line.copy(&source[offset as usize..], self.fill, part)
                }
                _ => self.copy(inner, &source[offset as usize..], part),
            }
        }
    }

    /// The longest stretch that is copied at once.
    fn longest_run(&self) -> u32 {
        match &self.line {
            Line::Values(_) => 1,
            Line::Runs(runs) => runs.iter().map(|&(_, len)| len).max().unwrap_or(1),
        }
    }
}

impl Compute for Take {
    fn run(&self, mut frame: Frame, _: Range<usize>) {
        let input = (frame.input)(0);
        for row in 0..frame.rows() {
            self.copy(&self.tables, &input.row(row)[self.base..], frame.out.row(row));
        }
    }

    fn describe(&self) -> String {
        format!("rearrange in runs of {}", self.longest_run())
    }

    fn cost(&self, len: usize) -> u64 {
        len as u64 * if self.longest_run() < 8 { 20 } else { 4 }
    }

    fn bytes(&self) -> usize {
        let line = match &self.line {
            Line::Values(offsets) => size_of_val(&offsets[..]),
            Line::Runs(runs) => size_of_val(&runs[..]),
        };
        line + self.tables.iter().map(|table| size_of_val(&table[..])).sum::<usize>()
    }
}

/// Interleaves `outer` runs of each input.
pub(crate) struct Concat {
    pub(crate) outer: usize,
    /// The length of each input's runs.
    pub(crate) runs: Vec<usize>,
    /// The inputs that were computed straight into the output.
    pub(crate) in_place: Vec<bool>,
}

impl Compute for Concat {
    fn run(&self, mut frame: Frame, _: Range<usize>) {
        let (line, mut start) = (frame.out.width / self.outer, 0);
        for (index, &run) in self.runs.iter().enumerate() {
            if !self.in_place[index] {
                let input = (frame.input)(index);
                for row in 0..frame.rows() {
                    for (target, source) in frame
                        .out
                        .row(row)
                        .chunks_exact_mut(line)
                        .zip(input.row(row).chunks_exact(run))
                    {
                        copy(source, &mut target[start..start + run]);
                    }
                }
            }
            start += run;
        }
    }

    fn describe(&self) -> String {
        format!("join {}", self.runs.len())
    }

    fn cost(&self, len: usize) -> u64 {
        4 * len as u64
    }
}

/// Picks along an axis by computed indices. An index out of range gives NaN.
pub(crate) struct Gather(pub(crate) Axis);

impl Compute for Gather {
    fn run(&self, mut frame: Frame, _: Range<usize>) {
        let Axis { size, inner } = self.0;
        for row in 0..frame.rows() {
            let (table, indices) = ((frame.input)(0).row(row), (frame.input)(1).row(row));
            let blocks = frame.out.row(row).chunks_exact_mut(indices.len() * inner);
            for (out, table) in blocks.zip(table.chunks_exact(size * inner)) {
                for (target, &index) in out.chunks_exact_mut(inner).zip(indices) {
                    let index = if index < 0.0 { index + size as f32 } else { index };
                    if index >= 0.0 && (index as usize) < size {
                        target.copy_from_slice(&table[index as usize * inner..][..inner]);
                    } else {
                        target.fill(f32::NAN);
                    }
                }
            }
        }
    }

    fn describe(&self) -> String {
        format!("gather from {}", self.0.size)
    }

    fn cost(&self, len: usize) -> u64 {
        8 * len as u64
    }
}

/// Copies its first input, and writes the third at the flat positions in the second.
///
/// A position that is NaN makes the whole output NaN.
pub(crate) struct Scatter {
    /// How an update meets the value that is there, unless it replaces it.
    pub(crate) combine: Option<Binary>,
    pub(crate) updates: usize,
}

impl Compute for Scatter {
    fn run(&self, mut frame: Frame, _: Range<usize>) {
        for row in 0..frame.rows() {
            let [data, positions, updates] = [0, 1, 2].map(|index| (frame.input)(index).row(row));
            let out = frame.out.row(row);
            if positions.iter().any(|position| position.is_nan()) {
                out.fill(f32::NAN);
                continue;
            }
            out.copy_from_slice(data);
            for (&position, &update) in positions.iter().zip(updates) {
                let slot = &mut out[position as usize..][..1];
                match self.combine {
                    Some(combine) => combine.apply(frame.kernel, slot, &[update], 1),
                    None => slot[0] = update,
                }
            }
        }
    }

    fn describe(&self) -> String {
        format!("scatter {}", self.updates)
    }

    fn cost(&self, len: usize) -> u64 {
        4 * len as u64 + self.updates as u64 * if self.combine.is_some() { 300 } else { 40 }
    }
}
