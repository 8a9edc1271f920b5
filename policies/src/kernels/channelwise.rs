//! Folds each window of an image into one pixel, with a lane for each channel.
//!
//! This is pooling, depthwise convolution, and reduction along any axis but the last.
#![expect(unsafe_code, reason = "the inner loop uses addresses that were checked up front")]

use super::addressing::check_windows;
use super::epilogue::Epilogue;
use super::lanes::{EIGHT, Lanes};
use super::matrix::Taps;
use super::{Job, Kernel};
use std::ops::Range;
use std::slice;

/// How a window's values become one. They are taken in the order of the taps.
#[derive(Clone, Copy, Debug, PartialEq)]
pub(crate) enum Fold {
    Sum,
    /// Rounds as a sum along a line does: eight sums of every eighth value, added in pairs.
    SumByEights,
    Product,
    /// Of equal values, such as the two zeros, the first. Any NaN gives NaN.
    FirstLargest,
    /// The same, but the last.
    LastLargest,
}

/// `out[window, channel]` is made from `values[starts[window] + tap + channel]` for each tap.
pub(crate) struct Channelwise<'a> {
    pub(crate) values: &'a [f32],
    pub(crate) starts: &'a [usize],
    pub(crate) taps: &'a Taps,
    pub(crate) channels: usize,
    pub(crate) out: &'a mut [f32],
}

impl Channelwise<'_> {
    pub(crate) fn fold(self, kernel: Kernel, fold: Fold) {
        kernel.run(Checked::new(self, fold));
    }

    /// Starts from `bias[channel]`, and adds each value times `weights[tap, channel]`.
    pub(crate) fn convolve(self, kernel: Kernel, weights: &[f32], bias: &[f32], has_relu: bool) {
        assert!(weights.len() == self.taps.len() * self.channels && bias.len() == self.channels);
        let epilogue = Epilogue { clears_negative_zero: false, has_relu };
        kernel.run(Checked::new(self, Weighted { weights, bias, epilogue }));
    }
}

/// Work whose windows are known to lie within its values.
struct Checked<'a, R> {
    work: Channelwise<'a>,
    rule: R,
}

impl<'a, R: Rule> Checked<'a, R> {
    fn new(work: Channelwise<'a>, rule: R) -> Self {
        let reach = work.taps.reach() + work.channels - 1;
        check_windows(work.starts, reach, work.values.len());
        Self { work, rule }
    }

    /// Computes some channels of `WINDOWS` windows. A last vector overlaps the one before it.
    #[inline(always)]
    fn strip<V: Lanes, const WINDOWS: usize, const VECTORS: usize, const IS_SHORT: bool>(
        &mut self,
        first: usize,
        wanted: Range<usize>,
    ) {
        let Channelwise { values, starts, taps, channels, ref mut out } = self.work;
        let width = if IS_SHORT { channels } else { V::WIDTH };
        assert!(width <= channels);
        let starts: [_; WINDOWS] = std::array::from_fn(|offset| starts[first + offset]);
        let out = &mut out[first * channels..][..WINDOWS * channels];
        for channel in wanted.step_by(VECTORS * V::WIDTH) {
            let offsets =
                std::array::from_fn(|vector| (channel + vector * V::WIDTH).min(channels - width));
            let tile =
                Tile::<WINDOWS, VECTORS, IS_SHORT> { values, starts, taps, offsets, channels };
            let results = self.rule.apply::<V, WINDOWS, VECTORS, IS_SHORT>(&tile);
            for (window, results) in results.into_iter().enumerate() {
                for (result, offset) in results.into_iter().zip(offsets) {
                    let slots = &mut out[window * channels + offset..][..width];
                    if IS_SHORT { result.store_part(slots) } else { result.store(slots) }
                }
            }
        }
    }

    /// Four windows at a time, and then the rest alone, with `WIDE` vectors to keep the CPU busy.
    #[inline(always)]
    fn cover<V: Lanes, const VECTORS: usize, const WIDE: usize, const IS_SHORT: bool>(
        &mut self,
        channels: Range<usize>,
    ) {
        let count = self.work.starts.len();
        for first in (0..count - count % 4).step_by(4) {
            self.strip::<V, 4, VECTORS, IS_SHORT>(first, channels.clone());
        }
        for window in count - count % 4..count {
            self.strip::<V, 1, WIDE, IS_SHORT>(window, channels.clone());
        }
    }
}

impl<R: Rule> Job for Checked<'_, R> {
    #[inline(always)]
    fn run<V: Lanes>(mut self) {
        let channels = self.work.channels;
        if channels < V::WIDTH {
            return self.cover::<V, 1, 1, true>(0..channels);
        }
        let pairs = if V::ACCUMULATORS < 8 { 0 } else { channels.div_ceil(V::WIDTH) / 2 };
        let paired = channels.min(2 * pairs * V::WIDTH);
        if paired > 0 {
            self.cover::<V, 2, 4, false>(0..paired);
        }
        if paired < channels {
            self.cover::<V, 1, 1, false>(paired..channels);
        }
    }
}

/// Some vectors of some windows. If `IS_SHORT`, the channels do not fill one.
struct Tile<'a, const WINDOWS: usize, const VECTORS: usize, const IS_SHORT: bool> {
    values: &'a [f32],
    starts: [usize; WINDOWS],
    taps: &'a Taps,
    /// Each vector's first channel. Its last one is under `channels`.
    offsets: [usize; VECTORS],
    channels: usize,
}

impl<const WINDOWS: usize, const VECTORS: usize, const IS_SHORT: bool>
    Tile<'_, WINDOWS, VECTORS, IS_SHORT>
{
    /// One vector of a pixel's channels.
    #[inline(always)]
    fn load<V: Lanes>(&self, pixel: &[f32], vector: usize) -> V {
        if IS_SHORT {
            return V::load_part(pixel, 0.0);
        }
        assert!(pixel.len() == self.channels);
        let offset = self.offsets[vector];
        // SAFETY: the pixel has all channels, and `strip` keeps each vector within those.
        V::load(unsafe { pixel.get_unchecked(offset..offset + V::WIDTH) })
    }

    /// Takes in the taps from `first` on, `step` apart, as `combine(total, x, tap, vector)`.
    #[inline(always)]
    fn fold<V: Lanes>(
        &self,
        start: [V; VECTORS],
        (first, step): (usize, usize),
        combine: impl Fn(V, V, usize, usize) -> V,
    ) -> [[V; VECTORS]; WINDOWS] {
        let taps = self.taps.steps();
        let mut totals = [start; WINDOWS];
        let mut tap = first;
        while tap < taps.len() {
            for vector in 0..VECTORS {
                for (totals, start) in totals.iter_mut().zip(self.starts) {
                    let address =
                        self.values.as_ptr().wrapping_add(start + taps[tap].offset as usize);
                    // SAFETY: `Checked::new` has checked the furthest tap of the last window.
                    let pixel = unsafe { slice::from_raw_parts(address, self.channels) };
                    totals[vector] = combine(totals[vector], self.load(pixel, vector), tap, vector);
                }
            }
            tap += step;
        }
        totals
    }
}

/// What is done with a tile's values.
trait Rule: Copy {
    fn apply<V: Lanes, const WINDOWS: usize, const VECTORS: usize, const IS_SHORT: bool>(
        self,
        tile: &Tile<WINDOWS, VECTORS, IS_SHORT>,
    ) -> [[V; VECTORS]; WINDOWS];
}

const EVERY_TAP: (usize, usize) = (0, 1);

#[derive(Clone, Copy)]
struct Weighted<'a> {
    weights: &'a [f32],
    bias: &'a [f32],
    epilogue: Epilogue,
}

impl Rule for Weighted<'_> {
    #[inline(always)]
    fn apply<V: Lanes, const WINDOWS: usize, const VECTORS: usize, const IS_SHORT: bool>(
        self,
        tile: &Tile<WINDOWS, VECTORS, IS_SHORT>,
    ) -> [[V; VECTORS]; WINDOWS] {
        let mut bias = [V::splat(0.0); VECTORS];
        for (vector, lanes) in bias.iter_mut().enumerate() {
            *lanes = tile.load(self.bias, vector);
        }
        let mut sums = tile.fold(
            bias,
            EVERY_TAP,
            #[inline(always)]
            |total, x, tap, vector| {
                let start = tap * tile.channels;
                // SAFETY: `convolve` has checked that each tap has a weight for each channel.
                let weights = unsafe { self.weights.get_unchecked(start..start + tile.channels) };
                x.mul_add(tile.load(weights, vector), total)
            },
        );
        self.epilogue.apply(&mut sums);
        sums
    }
}

impl Rule for Fold {
    #[inline(always)]
    fn apply<V: Lanes, const WINDOWS: usize, const VECTORS: usize, const IS_SHORT: bool>(
        self,
        tile: &Tile<WINDOWS, VECTORS, IS_SHORT>,
    ) -> [[V; VECTORS]; WINDOWS] {
        macro_rules! fold {
            ($start:expr, $taps:expr, |$total:ident, $x:ident| $next:expr) => {
                tile.fold(
                    [V::splat($start); VECTORS],
                    $taps,
                    #[inline(always)]
                    |$total: V, $x: V, _, _| $next,
                )
            };
        }
        const LOWEST: f32 = f32::NEG_INFINITY;
        match self {
            Self::Sum => fold!(-0.0, EVERY_TAP, |total, x| total + x),
            Self::Product => fold!(1.0, EVERY_TAP, |total, x| total * x),
            Self::FirstLargest => {
                fold!(LOWEST, EVERY_TAP, |best, x| x.equal(x).select(x.max(best), x))
            }
            Self::LastLargest => {
                fold!(LOWEST, EVERY_TAP, |best, x| best.equal(best).select(best.max(x), best))
            }
            Self::SumByEights => {
                let mut parts = [[[V::splat(0.0); VECTORS]; WINDOWS]; EIGHT];
                for (first, part) in parts.iter_mut().enumerate() {
                    *part = fold!(0.0, (first, EIGHT), |total, x| total + x);
                }
                for distance in [4, 2, 1] {
                    let (sums, others) = parts.split_at_mut(distance);
                    let sums = sums.as_flattened_mut().as_flattened_mut();
                    for (sum, &other) in sums.iter_mut().zip(others.as_flattened().as_flattened()) {
                        *sum = *sum + other;
                    }
                }
                parts[0]
            }
        }
    }
}
