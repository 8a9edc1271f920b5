//! [`Lanes`] on `wide`, for NEON, wasm and x86 without AVX2.

use super::Job;
use super::lanes::{EIGHT, EightLanes, Lanes};
use bytemuck::cast;
use std::ops::{Add, Div, Mul, Sub};
use wide::{f32x8, i16x16, i32x8};

/// Whether `wide`'s multiply-add rounds once on this target.
pub(super) const HARDWARE_FUSES: bool =
    cfg!(any(all(target_arch = "aarch64", target_feature = "neon"), target_feature = "fma"));

/// Runs a job on lanes that need no CPU feature.
#[inline(never)]
pub(super) fn run<V: Lanes>(job: impl Job) {
    job.run::<V>();
}

/// With `EXACT`, a multiply-add rounds once even where the hardware cannot.
#[derive(Clone, Copy)]
pub(super) struct Portable<const EXACT: bool>(f32x8);

/// `a * b + c`, rounded once.
///
/// The product is exact in `f64`. Rounding the sum to odd keeps enough information for the
/// final rounding to `f32` to be the correct one.
#[inline(always)]
pub(super) fn fused_multiply_add(a: f32, b: f32, c: f32) -> f32 {
    let (product, addend) = (f64::from(a) * f64::from(b), f64::from(c));
    let sum = product + addend;
    let addend_kept = sum - product;
    let error = (product - (sum - addend_kept)) + (addend - addend_kept);
    // An infinite sum makes the error NaN, which counts as exact.
    let inexact = u64::from(error.abs() > 0.0);
    let overshot = inexact & ((sum.to_bits() ^ error.to_bits()) >> 63);
    f64::from_bits(sum.to_bits().wrapping_sub(overshot) | inexact) as f32
}

macro_rules! two_operands {
    ($($method:ident => $inner:path),* $(,)?) => {$(
        #[inline(always)]
        fn $method(self, other: Self) -> Self {
            Self($inner(self.0, other.0))
        }
    )*};
}

macro_rules! operators {
    ($($name:ident $method:ident),*) => {$(
        impl<const EXACT: bool> $name for Portable<EXACT> {
            type Output = Self;
            two_operands!($method => $name::$method);
        }
    )*};
}

operators!(Add add, Sub sub, Mul mul, Div div);

impl<const EXACT: bool> EightLanes for Portable<EXACT> {
    #[inline(always)]
    fn to_array(self) -> [f32; EIGHT] {
        self.0.to_array()
    }

    #[inline(always)]
    fn transpose(rows: [Self; EIGHT]) -> [Self; EIGHT] {
        f32x8::transpose(rows.map(|row| row.0)).map(Self)
    }
}

impl<const EXACT: bool> Lanes for Portable<EXACT> {
    type Eight = Self;

    const WIDTH: usize = EIGHT;
    // Each value takes two 128-bit registers, of 32 on Arm and 16 elsewhere.
    const ACCUMULATORS: usize = if cfg!(target_arch = "aarch64") { 12 } else { 4 };

    two_operands! {
        less => f32x8::simd_lt,
        less_or_equal => f32x8::simd_le,
        equal => f32x8::simd_eq,
        and => std::ops::BitAnd::bitand,
        xor => std::ops::BitXor::bitxor,
    }

    #[inline(always)]
    fn splat(value: f32) -> Self {
        Self(f32x8::splat(value))
    }

    #[inline(always)]
    fn load(values: &[f32]) -> Self {
        let mut lanes = [0.0; EIGHT];
        lanes.copy_from_slice(&values[..EIGHT]);
        Self(f32x8::from_array(lanes))
    }

    #[inline(always)]
    fn store(self, out: &mut [f32]) {
        out[..EIGHT].copy_from_slice(&self.to_array());
    }

    #[inline(always)]
    fn from_eights(eight: impl Fn(usize) -> Self) -> Self {
        eight(0)
    }

    #[inline(always)]
    fn eight(self, _: usize) -> Self {
        self
    }

    #[inline(always)]
    fn mul_add(self, factor: Self, addend: Self) -> Self {
        #[inline(never)]
        fn in_software([a, b, c]: [[f32; EIGHT]; 3]) -> [f32; EIGHT] {
            std::array::from_fn(|lane| fused_multiply_add(a[lane], b[lane], c[lane]))
        }
        if EXACT {
            Self::load(&in_software([self.to_array(), factor.to_array(), addend.to_array()]))
        } else {
            Self(self.0.mul_add(factor.0, addend.0))
        }
    }

    #[inline(always)]
    fn sqrt(self) -> Self {
        Self(self.0.sqrt())
    }

    #[inline(always)]
    fn select(self, if_set: Self, if_clear: Self) -> Self {
        Self(self.0.select(if_set.0, if_clear.0))
    }

    #[inline(always)]
    fn add_to_bits(self, amount: i32) -> Self {
        Self(cast(cast::<_, i32x8>(self.0) + i32x8::splat(amount)))
    }

    #[inline(always)]
    fn low_bits_to_exponent(self) -> Self {
        Self(cast(cast::<_, i32x8>(self.0) << 23))
    }

    #[inline(always)]
    fn exponent_field(self) -> Self {
        Self((cast::<_, i32x8>(self.0) >> 23_i32).round_float())
    }

    #[inline(always)]
    fn pair_with(self, high: Self) -> Self {
        let low = cast::<_, i32x8>(self.0) & i32x8::splat(0xffff);
        Self(cast(low | (cast::<_, i32x8>(high.0) << 16)))
    }

    #[inline(always)]
    fn dot_pairs(self, other: Self, sums: Self) -> Self {
        Self(cast(cast::<_, i32x8>(sums.0) + cast::<_, i16x16>(self.0).dot(cast(other.0))))
    }

    #[inline(always)]
    fn integers_to_floats(self) -> Self {
        Self(cast::<_, i32x8>(self.0).round_float())
    }
}
