//! Where the windows of a convolution or a pooling lie. Images have their channels last.

use super::{Frame, STEP_COST};
use crate::Kernel;
use std::ops::Range;

/// Windows that go through a kernel together: eight register tiles of six.
pub(super) const BLOCK: usize = 48;

/// The windows over one agent's images, each of which gives one pixel of the output.
pub(crate) struct Windows {
    pub(crate) images: usize,
    /// Where each window starts in its image.
    pub(crate) starts: Vec<u32>,
}

/// Windows whose pixels are next to one another in the output.
pub(super) struct Block<'a> {
    pub(super) kernel: Kernel,
    /// The input of all rows.
    pub(super) values: &'a [f32],
    /// Where each window starts in that.
    pub(super) starts: &'a [usize],
    /// Where each window's image ends.
    pub(super) image_ends: &'a [usize],
    pub(super) out: &'a mut [f32],
}

impl Windows {
    /// How many one agent has.
    pub(super) fn count(&self) -> usize {
        self.images * self.starts.len()
    }

    pub(super) fn bytes(&self) -> usize {
        size_of_val(&self.starts[..])
    }

    /// How many steps the work is cut into, if one window costs this much.
    pub(super) fn parts(&self, window_cost: usize) -> usize {
        self.starts.len().div_ceil(windows_per_part(window_cost))
    }

    /// Which of each image's windows are in these steps.
    pub(super) fn in_parts(&self, parts: Range<usize>, window_cost: usize) -> Range<usize> {
        let each = windows_per_part(window_cost);
        parts.start * each..self.starts.len().min(parts.end * each)
    }

    /// Hands over these windows of every image of every row.
    pub(super) fn for_each_block(
        &self,
        frame: Frame,
        windows: Range<usize>,
        mut work: impl FnMut(Block),
    ) {
        let (rows, input) = (frame.rows(), (frame.input)(0));
        let Frame { kernel, out, .. } = frame;
        let image_len = input.width / self.images;
        let channels = out.width / self.count();
        let mut pending = Pending { starts: [0; BLOCK], image_ends: [0; BLOCK], len: 0, target: 0 };
        let mut flush = |pending: &mut Pending| {
            let len = std::mem::take(&mut pending.len);
            if len > 0 {
                work(Block {
                    kernel,
                    values: input.values,
                    starts: &pending.starts[..len],
                    image_ends: &pending.image_ends[..len],
                    out: &mut out.values[pending.target..][..len * channels],
                });
                pending.target += len * channels;
            }
        };
        for row in 0..rows {
            for image in 0..self.images {
                let source = row * input.stride + image * image_len;
                let first_pixel = image * self.starts.len() + windows.start;
                let target = row * out.stride + first_pixel * channels;
                if target != pending.target + pending.len * channels {
                    flush(&mut pending);
                    pending.target = target;
                }
                let mut starts = &self.starts[windows.clone()];
                while !starts.is_empty() {
                    starts = pending.add(starts, source..source + image_len);
                    if pending.len == BLOCK {
                        flush(&mut pending);
                    }
                }
            }
        }
        flush(&mut pending);
    }
}

fn windows_per_part(window_cost: usize) -> usize {
    (STEP_COST / window_cost).max(1).next_multiple_of(6)
}

/// A block that is being filled.
struct Pending {
    starts: [usize; BLOCK],
    image_ends: [usize; BLOCK],
    len: usize,
    /// Where its first pixel goes.
    target: usize,
}

impl Pending {
    /// Adds as many of an image's windows as there is room for, and returns the others.
    fn add<'a>(&mut self, starts: &'a [u32], image: Range<usize>) -> &'a [u32] {
        let (taken, rest) = starts.split_at(starts.len().min(BLOCK - self.len));
        let slots = self.len..self.len + taken.len();
        for (slot, &start) in self.starts[slots.clone()].iter_mut().zip(taken) {
            *slot = image.start + start as usize;
        }
        self.image_ends[slots.clone()].fill(image.end);
        self.len = slots.end;
        rest
    }
}
