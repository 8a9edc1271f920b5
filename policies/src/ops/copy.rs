//! Operations that only move values.

use super::{Axis, Compute, Frame};
use crate::kernels::binary::Binary;
use std::ops::Range;

/// Picks values at fixed places. It serves Transpose, Slice, Expand, Tile, Pad and Gather.
///
/// An output's source is `base` plus one offset from each table; `run` values are copied from it.
pub(crate) struct Take {
    pub(crate) tables: Vec<Vec<u32>>,
    pub(crate) base: usize,
    pub(crate) run: usize,
    /// What an [`OUTSIDE`](Self::OUTSIDE) offset reads.
    pub(crate) fill: f32,
}

impl Take {
    pub(crate) const OUTSIDE: u32 = u32::MAX;

    /// Folds tables that select one place, or consecutive runs, into `base` and `run`.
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
        Self { tables, base, run, fill }
    }

    fn copy(&self, tables: &[Vec<u32>], source: &[f32], out: &mut [f32]) {
        match tables {
            [] => out.copy_from_slice(&source[..self.run]),
            [table] if self.run == 1 => {
                for (slot, &offset) in out.iter_mut().zip(table) {
                    *slot = source.get(offset as usize).copied().unwrap_or(self.fill);
                }
            }
            [table, inner @ ..] => {
                for (part, &offset) in out.chunks_exact_mut(out.len() / table.len()).zip(table) {
                    match offset {
                        Self::OUTSIDE => part.fill(self.fill),
                        _ => self.copy(inner, &source[offset as usize..], part),
                    }
                }
            }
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
        format!("rearrange in runs of {}", self.run)
    }

    fn cost(&self, len: usize) -> u64 {
        len as u64 * if self.run < 8 { 20 } else { 4 }
    }

    fn bytes(&self) -> usize {
        self.tables.iter().map(|table| 4 * table.len()).sum()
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
                        target[start..start + run].copy_from_slice(source);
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
