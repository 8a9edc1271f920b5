//! Operations that draw from each row's random stream.

use super::{Compute, Frame};
use crate::kernels::unary::Unary;
use crate::sampling::{draw, most_likely, tempered_weight};
use std::ops::Range;

/// The kinds of random operation behind a tensor.
#[derive(Clone, Copy, Default)]
pub(crate) struct Randomness {
    pub(crate) has_uniform_noise: bool,
    pub(crate) has_normal_noise: bool,
    pub(crate) has_choice: bool,
}

impl Randomness {
    pub(crate) fn union(self, other: Self) -> Self {
        Self {
            has_uniform_noise: self.has_uniform_noise || other.has_uniform_noise,
            has_normal_noise: self.has_normal_noise || other.has_normal_noise,
            has_choice: self.has_choice || other.has_choice,
        }
    }
}

/// Uniform numbers between 0 and 1, or one half with the noise off.
pub(crate) struct Uniform {
    /// Tells this operation's draws from those of the others.
    pub(crate) stream: u64,
}

impl Uniform {
    fn fill(&self, frame: &mut Frame) {
        if frame.greedy {
            return frame.out.for_each_run(0..frame.rows(), |run| run.fill(0.5));
        }
        for (row, draws) in frame.draws.iter().enumerate() {
            let mut draws = draws.fork(self.stream);
            frame.out.row(row).fill_with(|| draws.uniform());
        }
    }
}

impl Compute for Uniform {
    fn run(&self, mut frame: Frame, _: Range<usize>) {
        self.fill(&mut frame);
    }

    fn describe(&self) -> String {
        "uniform noise".into()
    }

    fn cost(&self, len: usize) -> u64 {
        60 * len as u64
    }

    fn randomness(&self) -> Randomness {
        Randomness { has_uniform_noise: true, ..Randomness::default() }
    }
}

/// Normal numbers whose variance is the temperature, or zeros with the noise off.
pub(crate) struct Normal(pub(crate) Uniform);

impl Compute for Normal {
    fn run(&self, mut frame: Frame, _: Range<usize>) {
        self.0.fill(&mut frame);
        let (kernel, deviation) = (frame.kernel, frame.temperature.sqrt());
        frame.out.for_each_run(0..frame.rows(), |run| {
            Unary::NormalQuantile.apply(kernel, run);
            if deviation != 1.0 {
                run.iter_mut().for_each(|value| *value *= deviation);
            }
        });
    }

    fn describe(&self) -> String {
        "normal noise".into()
    }

    fn cost(&self, len: usize) -> u64 {
        self.0.cost(len) + len as u64 * Unary::NormalQuantile.cost()
    }

    fn randomness(&self) -> Randomness {
        Randomness { has_normal_noise: true, ..Randomness::default() }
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
                    } else if frame.temperature == 1.0 {
                        draw(weights, draws.uniform())
                    } else {
                        draw(weights.map(tempered_weight(line, frame.temperature)), draws.uniform())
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

    fn randomness(&self) -> Randomness {
        Randomness { has_choice: true, ..Randomness::default() }
    }
}
