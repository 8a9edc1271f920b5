//! Transcendental functions built from basic arithmetic, so that no platform library is involved.
//!
//! Each is within 1e-6 of the true value, relative to the larger of that value and 1e-3.

use super::lanes::Lanes;
use std::f32::consts::{FRAC_1_SQRT_2, FRAC_2_SQRT_PI, LOG2_E, SQRT_2};

// ln 2 in two parts. The first has few enough bits to be multiplied by an exponent exactly.
const LN_2_HIGH: f32 = 355.0 / 512.0;
const LN_2_LOW: f32 = -2.121_944_4e-4;

/// Adding this rounds to an integer and leaves that integer in the low bits.
pub(super) const ROUNDER: f32 = 12_582_912.0;

/// Exponentials of anything smaller are flushed to zero, because subnormals are slow.
const EXP_FLOOR: f32 = -86.5;

/// Evaluates a polynomial given its highest coefficient first.
#[inline(always)]
fn polynomial<V: Lanes, const N: usize>(x: V, coefficients: [f32; N]) -> V {
    let mut total = V::splat(coefficients[0]);
    for &coefficient in &coefficients[1..] {
        total = total.mul_add(x, V::splat(coefficient));
    }
    total
}

/// Splits `x` into `n ln 2 + r`, and returns `2^(n + shift)` and `exp(r) - 1`.
#[inline(always)]
fn exp_parts<V: Lanes>(x: V, shift: f32) -> (V, V) {
    let offset = V::splat(ROUNDER + 127.0 + shift);
    let biased = x.mul_add(V::splat(LOG2_E), offset);
    let n = biased - offset;
    let r = n.mul_add(V::splat(-LN_2_LOW), n.mul_add(V::splat(-LN_2_HIGH), x));
    let series = polynomial(r, [1.0 / 720.0, 1.0 / 120.0, 1.0 / 24.0, 1.0 / 6.0, 0.5, 1.0]);
    (biased.low_bits_to_exponent(), series * r)
}

#[inline(always)]
pub(super) fn exp<V: Lanes>(x: V) -> V {
    // Half the scale, doubled afterwards, reaches the largest floats without overflowing early.
    let (scale, fraction) = exp_parts(x.clamp(EXP_FLOOR, 89.0), -1.0);
    let half = scale.mul_add(fraction, scale);
    x.less(V::splat(EXP_FLOOR)).select(V::splat(0.0), half + half)
}

#[inline(always)]
pub(super) fn exp_minus_one<V: Lanes>(x: V) -> V {
    exp_minus_one_in_range(x.clamp(EXP_FLOOR, 88.0))
}

#[inline(always)]
fn exp_minus_one_in_range<V: Lanes>(x: V) -> V {
    let (scale, fraction) = exp_parts(x, 0.0);
    scale.mul_add(fraction, scale - V::splat(1.0))
}

/// `numerator / (1 + exp(-x))`.
///
/// The exponential is `2^n p(f) / p(-f)` for a quadratic `p`, fitted for `f` within a half of zero.
/// Its division merges with the sigmoid's own, so this takes half the work of a polynomial.
#[inline(always)]
pub(super) fn times_sigmoid<V: Lanes>(numerator: V, x: V) -> V {
    let (linear, constant) = (V::splat(8.677_835), V::splat(25.039_097));
    let (x, offset) = (x.clamp(-80.0, 80.0), V::splat(ROUNDER + 127.0));
    let biased = x.mul_add(V::splat(-LOG2_E), offset);
    let f = x.mul_add(V::splat(-LOG2_E), offset - biased);
    let (above, below) = (f.mul_add(f + linear, constant), f.mul_add(f - linear, constant));
    numerator * (below / biased.low_bits_to_exponent().mul_add(above, below))
}

/// The first half of `tanh`: `exp(2 |x|) - 1`, with the sign of `x`.
#[inline(always)]
pub(super) fn tanh_growth<V: Lanes>(x: V) -> V {
    exp_minus_one_in_range(V::splat(40.0).min(x.abs() + x.abs())).times_sign_of(x)
}

/// The second half.
#[inline(always)]
pub(super) fn tanh_of_growth<V: Lanes>(growth: V) -> V {
    growth / (growth.abs() + V::splat(2.0))
}

/// `ln(1 + x)` for `x` from -0.3 to 1, by the series of `2 atanh(x / (x + 2))`.
#[inline(always)]
fn ln_near_one<V: Lanes>(x: V) -> V {
    let s = x / (x + V::splat(2.0));
    s * polynomial(s * s, [2.0 / 13.0, 2.0 / 11.0, 2.0 / 9.0, 2.0 / 7.0, 2.0 / 5.0, 2.0 / 3.0, 2.0])
}

#[inline(always)]
pub(super) fn ln<V: Lanes>(x: V) -> V {
    let (zero, infinity) = (V::splat(0.0), V::splat(f32::INFINITY));
    let subnormal = x.less(V::splat(f32::MIN_POSITIVE));
    let normal = subnormal.select(x * V::splat(8_388_608.0), x);
    // The offset puts the mantissa between sqrt(1/2) and sqrt(2).
    let lowest = FRAC_1_SQRT_2.to_bits() as i32;
    let shifted = normal.add_to_bits(1.0_f32.to_bits() as i32 - lowest);
    let exponent = shifted.exponent_field() - subnormal.select(V::splat(150.0), V::splat(127.0));
    let mantissa = shifted.and(V::splat(f32::from_bits(0x007f_ffff))).add_to_bits(lowest);
    let low = exponent.mul_add(V::splat(LN_2_LOW), ln_near_one(mantissa - V::splat(1.0)));
    let finite = exponent.mul_add(V::splat(LN_2_HIGH), low);
    let not_positive = x.equal(zero).select(infinity.negate(), V::splat(f32::NAN));
    zero.less(x).select(x.equal(infinity).select(infinity, finite), not_positive)
}

#[inline(always)]
pub(super) fn softplus<V: Lanes>(x: V) -> V {
    V::splat(0.0).max(x) + ln_near_one(exp(x.abs().negate()))
}

/// `x tanh(softplus(x))`, which simplifies to one exponential.
#[inline(always)]
pub(super) fn mish<V: Lanes>(x: V) -> V {
    let grown = exp(V::splat(20.0).min(x));
    let n = grown * (grown + V::splat(2.0));
    x * (n / (n + V::splat(2.0)))
}

/// The Taylor series near zero, and Abramowitz and Stegun's formula 7.1.26 elsewhere.
#[inline(always)]
pub(super) fn erf<V: Lanes>(x: V) -> V {
    let (one, square) = (V::splat(1.0), x * x);
    let series = [1.0 / 9360.0, -1.0 / 1320.0, 1.0 / 216.0, -1.0 / 42.0, 0.1, -1.0 / 3.0, 1.0];
    let near = x * V::splat(FRAC_2_SQRT_PI) * polynomial(square, series);
    let t = one / x.abs().mul_add(V::splat(0.327_591_1), one);
    let fit = [1.061_405_4, -1.453_152_1, 1.421_413_8, -0.284_496_72, 0.254_829_6];
    let far = one - t * polynomial(t, fit) * exp(square.negate());
    square.less(V::splat(0.36)).select(near, far.times_sign_of(x))
}

/// The standard normal quantile of `p`, by the two polynomial fits in Giles, "Approximating the
/// erfinv function" (2010). It is zero at one half.
#[inline(always)]
pub(super) fn normal_quantile<V: Lanes>(p: V) -> V {
    const CENTRE: [f32; 9] = [
        2.810_226_4e-8,
        3.432_739_4e-7,
        -3.523_387_7e-6,
        -4.391_506_5e-6,
        2.185_808_7e-4,
        -1.253_725e-3,
        -4.177_681_6e-3,
        0.246_640_73,
        1.501_409_4,
    ];
    const TAIL: [f32; 9] = [
        -2.002_142_6e-4,
        1.009_505_6e-4,
        1.349_343_2e-3,
        -3.673_428_4e-3,
        5.739_507_7e-3,
        -7.622_461e-3,
        9.438_870_5e-3,
        1.001_674,
        2.832_976_8,
    ];
    let one = V::splat(1.0);
    let x = p + p - one;
    let w = ln((one - x) * (one + x)).negate();
    let centre = polynomial(w - V::splat(2.5), CENTRE);
    let tail = polynomial(w.abs().sqrt() - V::splat(3.0), TAIL);
    w.less(V::splat(5.0)).select(centre, tail) * x * V::splat(SQRT_2)
}
