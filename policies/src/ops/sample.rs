//! Operations that draw from each row's random stream.

use super::{Compute, Frame};
use crate::sampling::{draw, most_likely};
use std::ops::Range;

/// Uniform numbers between 0 and 1, or one half with the noise off.
pub(crate) struct Uniform {
    /// Tells this operation's draws from those of the others.
    pub(crate) stream: u64,
}

impl Compute for Uniform {
    fn run(&self, mut frame: Frame, _: Range<usize>) {
        if frame.greedy {
            return frame.out.for_each_run(0..frame.rows(), |run| run.fill(0.5));
        }
        for (row, draws) in frame.draws.iter().enumerate() {
            let mut draws = draws.fork(self.stream);
            frame.out.row(row).fill_with(|| draws.uniform());
        }
    }

    fn describe(&self) -> String {
        "uniform noise".into()
    }

    fn cost(&self, len: usize) -> u64 {
        60 * len as u64
    }
}

/// Draws `samples` indices from each line of probabilities, or the likeliest with the noise off.
pub(crate) struct Choose {
    pub(crate) stream: u64,
    pub(crate) classes: usize,
    pub(crate) samples: usize,
}

impl Compute for Choose {
    fn run(&self, mut frame: Frame, _: Range<usize>) {
        let input = (frame.input)(0);
        for (row, draws) in frame.draws.iter().enumerate() {
            let mut draws = draws.fork(self.stream);
            let lines = input.row(row).chunks_exact(self.classes);
            for (line, out) in lines.zip(frame.out.row(row).chunks_exact_mut(self.samples)) {
                out.fill_with(|| {
                    let weights = line.iter().copied();
                    let choice = if frame.greedy {
                        most_likely(weights)
                    } else {
                        draw(weights, draws.uniform())
                    };
                    choice.map_or(f32::NAN, |index| index as f32)
                });
            }
        }
    }

    fn describe(&self) -> String {
        format!("choose one of {}", self.classes)
    }

    fn cost(&self, len: usize) -> u64 {
        len as u64 * (300 + 60 * self.classes as u64)
    }
}
