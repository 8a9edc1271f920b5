//! Where the matrix kernel finds its rows of inputs.
#![expect(unsafe_code, reason = "the inner loop relies on these addresses")]

use super::matrix::{Tap, Taps};
use super::packed::PANEL;

/// The floats from the start of the first row to the end of the last.
pub(super) fn span(rows: usize, stride: usize, width: usize) -> usize {
    rows.saturating_sub(1).saturating_mul(stride).saturating_add(width)
}

/// Panics unless `reach` floats from each start lie within `len`.
#[inline]
pub(super) fn check_windows(starts: &[usize], reach: usize, len: usize) {
    let last_allowed = len.checked_sub(reach).expect("a window fits its image");
    // A later start sets the top bit. Unlike a comparison, this is vectorised on every CPU.
    let bits =
        starts.iter().fold(0, |bits, &start| bits | start | last_allowed.wrapping_sub(start));
    assert!(bits <= isize::MAX as usize);
}

/// Rows of inputs. For any `index` under `rows()` and `k` under `steps()`, `row(index) + tap(k)` can
/// be read, and `weights(k)` is the start of one of a panel's `depth()` lines.
///
/// # Safety
/// An implementation must keep that promise, and give the same sizes on every call.
pub(super) unsafe trait Addressing: Copy {
    fn rows(self) -> usize;
    fn depth(self) -> usize;
    fn steps(self) -> usize;
    fn row(self, index: usize) -> *const f32;
    fn tap(self, k: usize) -> usize;
    fn weights(self, k: usize) -> usize;
}

#[derive(Clone, Copy)]
pub(super) struct StridedRows<'a> {
    values: &'a [f32],
    rows: usize,
    stride: usize,
    depth: usize,
}

impl<'a> StridedRows<'a> {
    pub(super) fn new(values: &'a [f32], rows: usize, stride: usize, depth: usize) -> Self {
        assert!(span(rows, stride, depth) <= values.len());
        Self { values, rows, stride, depth }
    }
}

// SAFETY: `new` has checked the end of the last row.
unsafe impl Addressing for StridedRows<'_> {
    #[inline(always)]
    fn rows(self) -> usize {
        self.rows
    }

    #[inline(always)]
    fn depth(self) -> usize {
        self.depth
    }

    #[inline(always)]
    fn row(self, index: usize) -> *const f32 {
        self.values.as_ptr().wrapping_add(index * self.stride)
    }

    #[inline(always)]
    fn tap(self, k: usize) -> usize {
        k
    }

    #[inline(always)]
    fn steps(self) -> usize {
        self.depth
    }

    #[inline(always)]
    fn weights(self, k: usize) -> usize {
        k * PANEL
    }
}

#[derive(Clone, Copy)]
pub(super) struct GatheredRows<'a> {
    values: &'a [f32],
    starts: &'a [usize],
    steps: &'a [Tap],
    depth: usize,
}

impl<'a> GatheredRows<'a> {
    pub(super) fn new(values: &'a [f32], starts: &'a [usize], taps: &'a Taps) -> Self {
        check_windows(starts, taps.reach(), values.len());
        Self { values, starts, steps: taps.steps(), depth: taps.depth() }
    }
}

// SAFETY: `new` has checked the furthest tap of every row, and `Taps` numbers its own lines.
unsafe impl Addressing for GatheredRows<'_> {
    #[inline(always)]
    fn rows(self) -> usize {
        self.starts.len()
    }

    #[inline(always)]
    fn depth(self) -> usize {
        self.depth
    }

    #[inline(always)]
    fn row(self, index: usize) -> *const f32 {
        self.values.as_ptr().wrapping_add(self.starts[index])
    }

    #[inline(always)]
    fn tap(self, k: usize) -> usize {
        self.steps[k].offset as usize
    }

    #[inline(always)]
    fn steps(self) -> usize {
        self.steps.len()
    }

    #[inline(always)]
    fn weights(self, k: usize) -> usize {
        self.steps[k].weights as usize
    }
}
