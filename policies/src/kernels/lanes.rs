//! The vector of floats that the kernels are written against.

use std::ops::{Add, Div, Mul, Sub};

/// A sum across lanes has eight on every target, so that it rounds the same way everywhere.
pub(super) const EIGHT: usize = 8;
/// The lanes of the widest vector.
pub(super) const MOST_LANES: usize = 16;

/// Eight or sixteen floats. Comparisons give all-ones or all-zeros lanes, for [`Lanes::select`].
pub(super) trait Lanes:
    Copy + Add<Output = Self> + Sub<Output = Self> + Mul<Output = Self> + Div<Output = Self>
{
    /// Eight lanes on the same CPU, for sums across lanes.
    type Eight: EightLanes;

    /// The number of lanes.
    const WIDTH: usize;
    /// How many of these a matrix tile can accumulate in without spilling registers.
    const ACCUMULATORS: usize;
    /// Whether [`Lanes::dot_pairs`] is one instruction.
    const FUSES_PAIRS: bool = false;

    fn splat(value: f32) -> Self;
    /// Loads from the start of `values`, which must fill the lanes.
    fn load(values: &[f32]) -> Self;
    /// Stores at the start of `out`, which must have room for the lanes.
    fn store(self, out: &mut [f32]);
    /// Joins `eight(0)` and, with sixteen lanes, `eight(1)`.
    fn from_eights(eight: impl Fn(usize) -> Self::Eight) -> Self;
    /// The first eight lanes, or the second.
    fn eight(self, index: usize) -> Self::Eight;
    /// `self * factor + addend`.
    fn mul_add(self, factor: Self, addend: Self) -> Self;
    fn sqrt(self) -> Self;
    fn less(self, other: Self) -> Self;
    fn less_or_equal(self, other: Self) -> Self;
    fn equal(self, other: Self) -> Self;
    fn select(self, if_set: Self, if_clear: Self) -> Self;
    fn and(self, other: Self) -> Self;
    fn xor(self, other: Self) -> Self;
    /// Adds an integer to each lane's bit pattern.
    fn add_to_bits(self, amount: i32) -> Self;
    /// Shifts each lane's lowest bits into the exponent field.
    fn low_bits_to_exponent(self) -> Self;
    /// Each lane's exponent field, as a number. The sign bit must be clear.
    fn exponent_field(self) -> Self;
    /// The low 16 bits of each lane of `self` and of `high`, side by side.
    fn pair_with(self, high: Self) -> Self;
    /// Multiplies lanes as pairs of `i16`, and adds both products to the `i32` in `sums`.
    fn dot_pairs(self, other: Self, sums: Self) -> Self;
    /// Each lane's `i32`, as a float.
    fn integers_to_floats(self) -> Self;

    /// Hints that the line at this address, which need not be valid, is wanted soon.
    #[inline(always)]
    fn prefetch(_address: *const f32) {}

    /// The larger value, or `other` if either is NaN.
    #[inline(always)]
    fn max(self, other: Self) -> Self {
        other.less(self).select(self, other)
    }

    /// The smaller value, or `other` if either is NaN.
    #[inline(always)]
    fn min(self, other: Self) -> Self {
        self.less(other).select(self, other)
    }

    /// Loads as many values as there are; the other lanes get `fill`.
    #[inline(always)]
    fn load_part(values: &[f32], fill: f32) -> Self {
        let lanes: [f32; MOST_LANES] =
            std::array::from_fn(|lane| values.get(lane).copied().unwrap_or(fill));
        Self::load(&lanes)
    }

    /// Stores as many lanes as `out` holds.
    #[inline(always)]
    fn store_part(self, out: &mut [f32]) {
        for (lane, &value) in self.to_padded_array()[..Self::WIDTH].iter().enumerate() {
            if let Some(slot) = out.get_mut(lane) {
                *slot = value;
            }
        }
    }

    /// The lanes, followed by zeros.
    #[inline(always)]
    fn to_padded_array(self) -> [f32; MOST_LANES] {
        let mut lanes = [0.0; MOST_LANES];
        self.store(&mut lanes);
        lanes
    }

    /// Keeps NaN.
    #[inline(always)]
    fn clamp(self, low: f32, high: f32) -> Self {
        Self::splat(high).min(Self::splat(low).max(self))
    }

    #[inline(always)]
    fn abs(self) -> Self {
        self.and(Self::splat(f32::from_bits(0x7fff_ffff)))
    }

    #[inline(always)]
    fn negate(self) -> Self {
        self.xor(Self::splat(-0.0))
    }

    #[inline(always)]
    fn times_sign_of(self, other: Self) -> Self {
        self.xor(other.and(Self::splat(-0.0)))
    }

    /// A comparison's result as 1 or 0.
    #[inline(always)]
    fn truth(self) -> Self {
        self.and(Self::splat(1.0))
    }

    /// 1 where the value is zero, and 0 elsewhere.
    #[inline(always)]
    fn not(self) -> Self {
        self.equal(Self::splat(0.0)).truth()
    }

    /// The slow path, for functions that policies rarely use.
    #[inline(always)]
    fn each(self, function: fn(f32) -> f32) -> Self {
        let mut lanes = self.to_padded_array();
        for lane in &mut lanes[..Self::WIDTH] {
            *lane = function(*lane);
        }
        Self::load(&lanes)
    }
}

/// Exactly eight floats, which can be combined with one another.
pub(super) trait EightLanes: Lanes {
    fn to_array(self) -> [f32; EIGHT];
    /// Swaps the rows and the columns of a square.
    fn transpose(rows: [Self; EIGHT]) -> [Self; EIGHT];

    #[inline(always)]
    fn sum(self) -> f32 {
        let v = self.to_array();
        ((v[0] + v[4]) + (v[2] + v[6])) + ((v[1] + v[5]) + (v[3] + v[7]))
    }

    /// The largest lane, if none is NaN.
    #[inline(always)]
    fn largest(self) -> f32 {
        let (v, max) = (self.to_array(), |a: f32, b: f32| if a > b { a } else { b });
        max(max(max(v[0], v[4]), max(v[2], v[6])), max(max(v[1], v[5]), max(v[3], v[7])))
    }
}

/// Replaces each value with `function` of it.
#[inline(always)]
pub(super) fn map_in_place<V: Lanes>(values: &mut [f32], function: impl Fn(V) -> V) {
    let Some(last_start) = values.len().checked_sub(V::WIDTH) else {
        return function(V::load_part(values, 0.0)).store_part(values);
    };
    // The last vector may overlap the one before it, so it is read first.
    let last = V::load(&values[last_start..]);
    for chunk in values[..last_start.next_multiple_of(V::WIDTH)].chunks_exact_mut(V::WIDTH) {
        function(V::load(chunk)).store(chunk);
    }
    function(last).store(&mut values[last_start..]);
}

/// Folds `values` into eight lanes, padding the tail with `neutral`.
#[inline(always)]
pub(super) fn fold<V: EightLanes>(
    values: &[f32],
    start: V,
    neutral: f32,
    step: impl Fn(V, V) -> V,
) -> V {
    let (whole, tail) = values.as_chunks::<EIGHT>();
    let mut total = start;
    for chunk in whole {
        total = step(total, V::load(chunk));
    }
    if tail.is_empty() { total } else { step(total, V::load_part(tail, neutral)) }
}
