//! Rows as 16-bit integers, for [`Precision::Int16`](crate::Precision::Int16).
//!
//! Each row of inputs and each column of weights is scaled to a length of [`NORM`], or less if a
//! value would not fit, and rounded. A dot product is at most the product of the lengths, so its
//! sum cannot overflow 32 bits.
//!
//! Two integers are kept in the bits of one `f32`: of each sixteen values, those eight apart.

use super::lanes::{EIGHT, EightLanes, Lanes};
use super::math::ROUNDER;
use super::packed::{PANEL, Packed};
use super::{Job, Kernel};

/// With what rounding adds, its square is 1% under 2^31.
const NORM: f32 = 46_000.0;
/// The most for one value: `i16::MAX`, less a margin for rounding the scale.
const LARGEST: f32 = 32_760.0;
/// Rounding lengthens a row by at most half the root of its depth, which here is 128.
const MOST_DEPTH: usize = 1 << 16;
/// Sums of squares outside this have lost bits, or may have.
const SAFE_SQUARES: std::ops::Range<f32> = 1e-24..1e30;
/// Rescales such a row exactly: 2 to the power of 80.
const RESCUE: f32 = f32::from_bits((127 + 80) << 23);

/// The pairs that hold a row of `depth` values.
pub(crate) fn pair_count(depth: usize) -> usize {
    depth / (2 * EIGHT) * EIGHT + (depth % (2 * EIGHT)).min(EIGHT)
}

/// A matrix of weights, as pairs.
pub(crate) struct Quantized {
    pub(crate) pairs: Packed,
    /// What one unit is worth in each column, padded to whole panels.
    pub(crate) scales: Vec<f32>,
    /// The depth before pairing.
    pub(crate) depth: usize,
}

impl Quantized {
    /// `None` if converting the inputs would cost more than the product saves.
    pub(crate) fn new(weights: &Packed) -> Option<Self> {
        let (depth, columns) = (weights.depth(), weights.columns());
        if !(32..=MOST_DEPTH).contains(&depth) || columns < 32 {
            return None;
        }
        let mut scales = vec![0.0; columns.next_multiple_of(PANEL)];
        let pairs = scales[..columns].iter_mut().enumerate().flat_map(|(column, scale)| {
            let values = Vec::from_iter(weights.column(column).map(f64::from));
            let length = values.iter().map(|value| value * value).sum::<f64>().sqrt();
            let largest = values.iter().fold(0.0, |largest, value| value.abs().max(largest));
            let unit = f64::max(length / f64::from(NORM), largest / f64::from(LARGEST));
            *scale = unit as f32;
            // In a column of zeros the quotient is NaN, which converts to 0.
            let bits = move |at: usize| {
                values.get(at).map_or(0, |value| u32::from((value / unit).round() as i16 as u16))
            };
            let lows = (0..pair_count(depth)).map(|pair| pair / EIGHT * 2 * EIGHT + pair % EIGHT);
            lows.map(move |low| f32::from_bits(bits(low) | bits(low + EIGHT) << 16))
        });
        Some(Self { pairs: Packed::new(pair_count(depth), columns, true, pairs), scales, depth })
    }
}

/// Converts one row for each of `scales`, into gapless rows of `pairs`. A row that holds NaN or an
/// infinity gets a scale of NaN, and so gives NaN in every column.
pub(crate) fn quantize(
    kernel: Kernel,
    values: &[f32],
    stride: usize,
    depth: usize,
    pairs: &mut [f32],
    scales: &mut [f32],
) {
    kernel.run(Quantize { values, stride, depth, pairs, scales });
}

struct Quantize<'a> {
    values: &'a [f32],
    stride: usize,
    depth: usize,
    pairs: &'a mut [f32],
    scales: &'a mut [f32],
}

/// Visits the row two vectors at a time, padded with zeros, times `factor` if one is given. Of each
/// sixteen values, the first vector has the first eight, and the second has the others.
#[inline(always)]
fn for_each_two<V: Lanes>(row: &[f32], factor: Option<f32>, mut visit: impl FnMut(usize, V, V)) {
    #[inline(always)]
    fn scaled<V: Lanes>(x: V, factor: Option<f32>) -> V {
        if let Some(factor) = factor { x * V::splat(factor) } else { x }
    }
    let chunks = row.chunks_exact(2 * V::WIDTH);
    let (tail_index, tail) = (chunks.len(), chunks.remainder());
    for (index, chunk) in chunks.enumerate() {
        let (low, high) = deal(V::load(chunk), V::load(&chunk[V::WIDTH..]));
        visit(index, scaled(low, factor), scaled(high, factor));
    }
    if !tail.is_empty() {
        let (first, second) = tail.split_at(tail.len().min(V::WIDTH));
        let (low, high) = deal(V::load_part(first, 0.0), V::load_part(second, 0.0));
        visit(tail_index, scaled(low, factor), scaled(high, factor));
    }
}

/// Deals the eights of two vectors out to two others, in turn.
#[inline(always)]
fn deal<V: Lanes>(first: V, second: V) -> (V, V) {
    if V::WIDTH == EIGHT {
        return (first, second);
    }
    let low = V::from_eights(
        #[inline(always)]
        |index| [first, second][index].eight(0),
    );
    let high = V::from_eights(
        #[inline(always)]
        |index| [first, second][index].eight(1),
    );
    (low, high)
}

/// The square of a row's length, raised if its largest value would otherwise pass [`LARGEST`].
#[inline(always)]
fn sum_of_squares<V: EightLanes>(row: &[f32], factor: Option<f32>) -> f32 {
    let (mut lows, mut highs, mut peaks) = (V::splat(0.0), V::splat(0.0), V::splat(0.0));
    for_each_two(
        row,
        factor,
        #[inline(always)]
        |_, low: V, high: V| {
            (lows, highs) = (low.mul_add(low, lows), high.mul_add(high, highs));
            peaks = low.abs().max(high.abs()).max(peaks);
        },
    );
    let (squares, peak) = ((lows + highs).sum(), peaks.largest() * (NORM / LARGEST));
    // A sum that is NaN stays so.
    if peak * peak > squares { peak * peak } else { squares }
}

/// Writes the pairs of a row whose squares, after `factor`, sum to `squares`. Returns its scale.
#[inline(always)]
fn convert<V: Lanes>(row: &[f32], factor: Option<f32>, squares: f32, pairs: &mut [f32]) -> f32 {
    let length = squares.sqrt();
    let (gain, rounder) =
        (V::splat(if length > 0.0 { NORM / length } else { 0.0 }), V::splat(ROUNDER));
    for_each_two(
        row,
        factor,
        #[inline(always)]
        |index, low: V, high: V| {
            let pair = low.mul_add(gain, rounder).pair_with(high.mul_add(gain, rounder));
            let slots = &mut pairs[index * V::WIDTH..];
            if slots.len() >= V::WIDTH { pair.store(slots) } else { pair.store_part(slots) }
        },
    );
    length * (1.0 / NORM)
}

impl Job for Quantize<'_> {
    #[inline(always)]
    fn run<V: Lanes>(self) {
        let row = |index: usize| &self.values[index * self.stride..][..self.depth];
        // Two passes, so that one row's square root does not hold up the next row's sum.
        for (index, squares) in self.scales.iter_mut().enumerate() {
            *squares = sum_of_squares::<V::Eight>(row(index), None);
        }
        let rows = self.scales.iter_mut().zip(self.pairs.chunks_exact_mut(pair_count(self.depth)));
        for (index, (scale, pairs)) in rows.enumerate() {
            *scale = if SAFE_SQUARES.contains(scale) {
                convert::<V>(row(index), None, *scale, pairs)
            } else {
                let factor = if *scale < 1.0 { RESCUE } else { 1.0 / RESCUE };
                let squares = sum_of_squares::<V::Eight>(row(index), Some(factor));
                let scale = convert::<V>(row(index), Some(factor), squares, pairs) / factor;
                if squares.is_finite() { scale } else { f32::NAN }
            };
        }
    }
}
