//! Rows as 16-bit integers, for [`Precision::Int16`](crate::Precision::Int16).
//!
//! Each row of inputs and each column of weights is scaled to a length of [`NORM`], or less if a
//! value would not fit, and rounded. A dot product is at most the product of the lengths, so its
//! sum cannot overflow 32 bits.
//!
//! Two integers are kept in the bits of one `f32`. In a row they are, of each sixteen values, those
//! eight apart. In an image they are neighbours, and all its windows share one scale.

use super::lanes::{EIGHT, EightLanes, Lanes};
use super::math::ROUNDER;
use super::matrix::Taps;
use super::packed::{PANEL, Packed};
use super::{Job, Kernel};

/// With what rounding adds, its square is 1% under 2^31.
const NORM: f32 = 46_000.0;
/// The most for one value: `i16::MAX`, less a margin for rounding the scale.
const LARGEST: f32 = 32_760.0;
/// Rounding lengthens a row by at most half the root of its depth, which here is 128.
const MOST_DEPTH: usize = 1 << 16;
/// A convolution with fewer values in a window stays in floats.
const LEAST_WINDOW: usize = 24;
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

/// The one or two inputs, by their place in the sum, that are multiplied together.
type Pair = (usize, Option<usize>);

impl Quantized {
    /// For a dense layer. `None` if converting the inputs would cost more than the product saves.
    pub(crate) fn new(weights: &Packed) -> Option<Self> {
        let depth = weights.depth();
        if !(32..=MOST_DEPTH).contains(&depth) || weights.columns() < 32 {
            return None;
        }
        let lows = (0..pair_count(depth)).map(|pair| pair / EIGHT * 2 * EIGHT + pair % EIGHT);
        let pairs = lows.map(|low| (low, Some(low + EIGHT).filter(|&high| high < depth)));
        Some(Self::in_pairs(weights, &Vec::from_iter(pairs)))
    }

    /// For windows that read these `taps` of what [`quantize_image`] writes.
    pub(crate) fn for_windows(weights: &Packed, taps: &PairedTaps) -> Self {
        Self::in_pairs(weights, &taps.pairs)
    }

    fn in_pairs(weights: &Packed, pairs: &[Pair]) -> Self {
        let (depth, columns) = (weights.depth(), weights.columns());
        let mut scales = vec![0.0; columns.next_multiple_of(PANEL)];
        let words = scales[..columns].iter_mut().enumerate().flat_map(|(column, scale)| {
            let values = Vec::from_iter(weights.column(column).map(f64::from));
            let length = values.iter().map(|value| value * value).sum::<f64>().sqrt();
            let largest = values.iter().fold(0.0, |largest, value| value.abs().max(largest));
            let unit = f64::max(length / f64::from(NORM), largest / f64::from(LARGEST));
            *scale = unit as f32;
            // In a column of zeros the quotient is NaN, which converts to 0.
            let bits = move |at: usize| u32::from((values[at] / unit).round() as i16 as u16);
            let word = move |&(low, high): &Pair| bits(low) | high.map_or(0, &bits) << 16;
            pairs.iter().map(word).map(f32::from_bits)
        });
        Self { pairs: Packed::new(pairs.len(), columns, true, words), scales, depth }
    }

    pub(crate) fn bytes(&self) -> usize {
        self.pairs.bytes() + size_of_val(&self.scales[..])
    }
}

/// A window's taps, with each two that are neighbours in memory as one.
pub(crate) struct PairedTaps {
    pairs: Vec<Pair>,
    offsets: Vec<u32>,
}

impl PairedTaps {
    /// `None` if converting the image would cost more than a product with this many columns saves.
    pub(crate) fn new(offsets: &[u32], columns: usize) -> Option<Self> {
        let mut order = Vec::from_iter(0..offsets.len());
        order.sort_by_key(|&tap| offsets[tap]);
        let neighbours = order.chunk_by(|&low, &high| offsets[low] + 1 == offsets[high]);
        let pairs = neighbours.flat_map(|run| run.chunks(2));
        let pairs = Vec::from_iter(pairs.map(|pair| (pair[0], pair.get(1).copied())));
        let is_worthwhile = (LEAST_WINDOW..=MOST_DEPTH).contains(&offsets.len())
            && 3 * pairs.len() <= 2 * offsets.len()
            && columns >= PANEL;
        let offsets = pairs.iter().map(|&(low, _)| offsets[low]).collect();
        is_worthwhile.then_some(Self { pairs, offsets })
    }

    pub(crate) fn taps(&self) -> Taps {
        Taps::new(&self.offsets)
    }

    /// Whether either of a pair's inputs passes a test.
    pub(crate) fn any_of(&self, pair: usize, test: impl Fn(usize) -> bool) -> bool {
        let (low, high) = self.pairs[pair];
        test(low) || high.is_some_and(test)
    }
}

/// Converts an image whose windows have `depth` values, and returns its scale, or NaN if it holds
/// NaN or an infinity. Each of `pairs` gets the value at its own place, and the next one.
pub(crate) fn quantize_image(
    kernel: Kernel,
    image: &[f32],
    depth: usize,
    pairs: &mut [f32],
) -> f32 {
    let mut scale = 0.0;
    kernel.run(QuantizeImage { image, depth, pairs, scale: &mut scale });
    scale
}

struct QuantizeImage<'a> {
    image: &'a [f32],
    depth: usize,
    pairs: &'a mut [f32],
    scale: &'a mut f32,
}

impl QuantizeImage<'_> {
    /// A bound on the square of any window's length, which is that of the whole image, or of a window
    /// that is full of its largest value.
    #[inline(always)]
    fn window_squares<V: EightLanes>(&self, factor: Option<f32>) -> f32 {
        let (squares, peak) = squares_and_peak::<V>(self.image, factor);
        let when_full = peak * peak * self.depth as f32;
        with_room_for(peak, if when_full < squares { when_full } else { squares })
    }

    #[inline(always)]
    fn convert<V: Lanes>(&mut self, factor: f32, squares: f32) -> f32 {
        let length = squares.sqrt();
        let gain = V::splat(if length > 0.0 { NORM / length } else { 0.0 });
        let (factor, rounder) = (V::splat(factor), V::splat(ROUNDER));
        for (index, slots) in self.pairs.chunks_mut(V::WIDTH).enumerate() {
            let rest = &self.image[index * V::WIDTH..];
            let is_whole = rest.len() > V::WIDTH;
            let (low, high) = if is_whole {
                (V::load(rest), V::load(&rest[1..]))
            } else {
                (V::load_part(rest, 0.0), V::load_part(&rest[1..], 0.0))
            };
            let low = (low * factor).mul_add(gain, rounder);
            let pair = low.pair_with((high * factor).mul_add(gain, rounder));
            if is_whole { pair.store(slots) } else { pair.store_part(slots) }
        }
        length * (1.0 / NORM)
    }
}

impl Job for QuantizeImage<'_> {
    #[inline(always)]
    fn run<V: Lanes>(mut self) {
        let mut factor = 1.0;
        let mut squares = self.window_squares::<V::Eight>(None);
        if !SAFE_SQUARES.contains(&squares) {
            factor = if squares < 1.0 { RESCUE } else { 1.0 / RESCUE };
            squares = self.window_squares::<V::Eight>(Some(factor));
        }
        let scale = self.convert::<V>(factor, squares) / factor;
        *self.scale = if squares.is_finite() { scale } else { f32::NAN };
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
    let (squares, peak) = squares_and_peak::<V>(row, factor);
    with_room_for(peak, squares)
}

#[inline(always)]
fn squares_and_peak<V: EightLanes>(row: &[f32], factor: Option<f32>) -> (f32, f32) {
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
    ((lows + highs).sum(), peaks.largest())
}

#[inline(always)]
fn with_room_for(peak: f32, squares: f32) -> f32 {
    let peak = peak * (NORM / LARGEST);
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
