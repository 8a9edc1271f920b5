//! Where the windows of a convolution or a pooling lie. The output has its channels last.

use super::{Frame, STEP_COST};
use crate::Kernel;
use crate::kernels::copy::copy;
use std::ops::Range;

/// Windows that go through a kernel together: eight register tiles of six.
pub(super) const BLOCK: usize = 48;

/// The windows over one agent's images, each of which gives one pixel of the output.
pub(crate) struct Windows {
    pub(crate) images: usize,
    /// Where each window starts in its image.
    pub(crate) starts: Vec<u32>,
    /// Which pixel each one gives. It is empty if they are in that order.
    pub(crate) pixels: Vec<u32>,
}

/// Some windows, and room for their pixels, end to end.
pub(super) struct Block<'a> {
    pub(super) kernel: Kernel,
    /// The input of all rows.
    pub(super) values: &'a [f32],
    /// Where each window starts in that.
    pub(super) starts: &'a [usize],
    pub(super) pieces: &'a [Piece],
    pub(super) out: &'a mut [f32],
}

/// Those of a block's windows that are in one image.
#[derive(Clone, Copy, Default)]
pub(super) struct Piece {
    pub(super) len: usize,
    /// Where the image ends in the input.
    pub(super) image_end: usize,
    first_window: usize,
    /// Where the image starts in the output.
    target: usize,
}

impl Windows {
    /// How many one agent has.
    pub(super) fn count(&self) -> usize {
        self.images * self.starts.len()
    }

    pub(super) fn bytes(&self) -> usize {
        size_of_val(&self.starts[..]) + size_of_val(&self.pixels[..])
    }

    /// The floats that [`Self::for_each_block`] needs for pixels of this many channels.
    pub(super) fn workspace(&self, channels: usize) -> usize {
        if self.pixels.is_empty() { 0 } else { BLOCK * channels }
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
        frame: &mut Frame,
        windows: Range<usize>,
        mut work: impl FnMut(Block),
    ) {
        let input = (frame.input)(0);
        let (image_len, image_out) = (input.width / self.images, frame.out.width / self.images);
        // In their own order, a block's pixels are written in place, and so must have no gaps.
        let has_gaps = windows.len() < self.starts.len() || !frame.out.is_gapless();
        let stops_at_images = self.pixels.is_empty() && has_gaps;
        let mut pending = Pending::new();
        for row in 0..frame.rows() {
            for image in 0..self.images {
                let source = row * input.stride + image * image_len;
                let target = row * frame.out.stride + image * image_out;
                let mut next = windows.start;
                while next < windows.end {
                    let len = (windows.end - next).min(BLOCK - pending.len);
                    let piece =
                        Piece { len, image_end: source + image_len, first_window: next, target };
                    pending.add(piece, source, &self.starts[next..next + len]);
                    next += len;
                    if pending.len == BLOCK || (stops_at_images && next == windows.end) {
                        self.flush(&mut pending, frame, &mut work);
                    }
                }
            }
        }
        if pending.len > 0 {
            self.flush(&mut pending, frame, &mut work);
        }
    }

    fn flush(&self, pending: &mut Pending, frame: &mut Frame, work: &mut impl FnMut(Block)) {
        let starts = &pending.starts[..std::mem::take(&mut pending.len)];
        let pieces = &pending.pieces[..std::mem::take(&mut pending.piece_count)];
        let (kernel, values) = (frame.kernel, (frame.input)(0).values);
        let channels = frame.out.width / self.count();
        let len = starts.len() * channels;
        if self.pixels.is_empty() {
            let target = pieces[0].target + pieces[0].first_window * channels;
            let out = &mut frame.out.values[target..][..len];
            return work(Block { kernel, values, starts, pieces, out });
        }
        work(Block { kernel, values, starts, pieces, out: &mut frame.workspace[..len] });
        let mut results = frame.workspace.chunks_exact(channels);
        for piece in pieces {
            let pixels = &self.pixels[piece.first_window..][..piece.len];
            for (&pixel, result) in pixels.iter().zip(&mut results) {
                let target = piece.target + pixel as usize * channels;
                copy(result, &mut frame.out.values[target..][..channels]);
            }
        }
    }
}

fn windows_per_part(window_cost: usize) -> usize {
    (STEP_COST / window_cost).max(1).next_multiple_of(6)
}

/// A block that is being filled.
struct Pending {
    starts: [usize; BLOCK],
    len: usize,
    pieces: [Piece; BLOCK],
    piece_count: usize,
}

impl Pending {
    fn new() -> Self {
        Self { starts: [0; BLOCK], len: 0, pieces: [Piece::default(); BLOCK], piece_count: 0 }
    }

    #[inline]
    fn add(&mut self, piece: Piece, image_start: usize, starts: &[u32]) {
        for (slot, &start) in self.starts[self.len..].iter_mut().zip(starts) {
            *slot = image_start + start as usize;
        }
        self.len += starts.len();
        self.pieces[self.piece_count] = piece;
        self.piece_count += 1;
    }
}
