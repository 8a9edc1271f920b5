//! The two kinds of number that the matrix kernel multiplies.

use super::lanes::Lanes;

/// What the 32 bits of an input or a weight mean.
pub(super) trait Arithmetic: Copy {
    /// Whether they are two `i16`, and not one `f32`.
    const IS_PAIRS: bool;

    fn start<V: Lanes>(bias: V) -> V;
    fn step<V: Lanes>(input: V, weights: V, sums: V) -> V;
    fn finish<V: Lanes>(self, sums: V, bias: V, row: usize, column: usize) -> V;
}

#[derive(Clone, Copy)]
pub(super) struct Floats;

impl Arithmetic for Floats {
    const IS_PAIRS: bool = false;

    #[inline(always)]
    fn start<V: Lanes>(bias: V) -> V {
        bias
    }

    #[inline(always)]
    fn step<V: Lanes>(input: V, weights: V, sums: V) -> V {
        input.mul_add(weights, sums)
    }

    #[inline(always)]
    fn finish<V: Lanes>(self, sums: V, _: V, _: usize, _: usize) -> V {
        sums
    }
}

#[derive(Clone, Copy)]
pub(super) struct Pairs<'a> {
    pub(super) row_scales: &'a [f32],
    pub(super) column_scales: &'a [f32],
}

impl Arithmetic for Pairs<'_> {
    const IS_PAIRS: bool = true;

    #[inline(always)]
    fn start<V: Lanes>(_: V) -> V {
        V::splat(0.0)
    }

    #[inline(always)]
    fn step<V: Lanes>(input: V, weights: V, sums: V) -> V {
        input.dot_pairs(weights, sums)
    }

    #[inline(always)]
    fn finish<V: Lanes>(self, sums: V, bias: V, row: usize, column: usize) -> V {
        let scales = V::load(&self.column_scales[column..]);
        (sums.integers_to_floats() * scales).mul_add(V::splat(self.row_scales[row]), bias)
    }
}
