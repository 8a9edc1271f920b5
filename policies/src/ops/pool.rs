//! Pooling, over padded images whose channels come last.

use super::{Compute, Frame, Windows};
use crate::kernels::channelwise::{Channelwise, Fold};
use crate::kernels::matrix::Taps;
use std::ops::Range;

/// Folds each window of each channel. A reduction along an inner axis is one window.
pub(crate) struct Pool {
    pub(crate) windows: Windows,
    pub(crate) taps: Taps,
    pub(crate) channels: usize,
    pub(crate) fold: Fold,
}

impl Pool {
    /// Folds the middle axis of `[images, size, channels]`.
    pub(crate) fn whole(images: usize, size: usize, channels: usize, fold: Fold) -> Self {
        let taps = Taps::new(&Vec::from_iter((0..size).map(|pixel| (pixel * channels) as u32)));
        Self {
            windows: Windows { images, starts: vec![0], pixels: Vec::new() },
            taps,
            channels,
            fold,
        }
    }
}

impl Compute for Pool {
    fn run(&self, mut frame: Frame, _: Range<usize>) {
        let Self { ref windows, ref taps, channels, fold } = *self;
        windows.for_each_block(&mut frame, 0..windows.starts.len(), |block| {
            let (values, starts) = (block.values, block.starts);
            Channelwise { values, starts, taps, channels, out: block.out }.fold(block.kernel, fold);
        });
    }

    fn describe(&self) -> String {
        let name = match self.fold {
            Fold::Sum | Fold::SumByEights => "sum",
            Fold::Product => "product",
            Fold::FirstLargest | Fold::LastLargest => "max",
        };
        format!("{name}-pool over {}", self.taps.len())
    }

    fn cost(&self, len: usize) -> u64 {
        let each = if self.channels < 8 { 6 } else { 3 };
        len as u64 * self.taps.len() as u64 * each
    }

    fn bytes(&self) -> usize {
        self.windows.bytes() + self.taps.bytes()
    }
}
