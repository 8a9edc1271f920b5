//! Functions of one value, applied in place.

use super::lanes::{Lanes, map_in_place};
use super::{Job, Kernel, math};
use std::f32::consts::{FRAC_1_SQRT_2, FRAC_2_SQRT_PI, SQRT_2};

/// A function of one value.
#[derive(Clone, Copy, Debug)]
pub(crate) enum Unary {
    Abs,
    Clip {
        low: f32,
        high: f32,
    },
    /// `gain * x` above zero, and `alpha * (exp(rate * x) - 1)` below: Elu, Selu and Celu.
    Elu {
        gain: f32,
        alpha: f32,
        rate: f32,
    },
    Erf,
    Exp,
    Gelu,
    GeluTanh,
    HardSigmoid {
        alpha: f32,
        beta: f32,
    },
    HardSwish,
    LeakyRelu {
        alpha: f32,
    },
    Log,
    Mish,
    Neg,
    NormalQuantile,
    Not,
    Reciprocal,
    Relu,
    /// Rounds to the nearest whole number, and a tie to the even one. From 2^22 on it may be off by
    /// one, which does not matter to a value that is then clipped to 16 bits.
    RoundSmall,
    /// A function with no vector form. It must give the same bits on every CPU, as `libm` does.
    Scalar {
        name: &'static str,
        function: fn(f32) -> f32,
    },
    Sigmoid,
    Softplus,
    Softsign,
    Sqrt,
    Square,
    Swish,
    Tanh,
}

impl Unary {
    pub(crate) fn name(self) -> String {
        match self {
            Self::Scalar { name, .. } => name.to_lowercase(),
            _ => format!("{self:?}").split(' ').next().unwrap_or_default().to_lowercase(),
        }
    }

    /// Products apply this one to their sums before they store them.
    pub(crate) fn is_relu(&self) -> bool {
        matches!(self, Self::Relu)
    }

    /// The rough cost of one value, in multiply-adds of the matrix kernel.
    pub(crate) fn cost(self) -> u64 {
        use Unary::*;
        match self {
            Abs | Clip { .. } | LeakyRelu { .. } | Neg | Not | Relu | RoundSmall | Square => 3,
            Scalar { .. } => 200,
            _ => 20,
        }
    }

    pub(crate) fn apply(self, kernel: Kernel, values: &mut [f32]) {
        self.apply_to_rows(kernel, values, values.len(), values.len());
    }

    /// Applies the function to the first `width` values of every `stride`.
    pub(crate) fn apply_to_rows(
        self,
        kernel: Kernel,
        values: &mut [f32],
        width: usize,
        stride: usize,
    ) {
        let (width, stride) =
            if width == stride { (values.len(), values.len()) } else { (width, stride) };
        if width > 0 {
            kernel.run(Apply { function: self, values, width, stride });
        }
    }
}

struct Apply<'a> {
    function: Unary,
    values: &'a mut [f32],
    width: usize,
    stride: usize,
}

impl Job for Apply<'_> {
    #[inline(always)]
    fn run<V: Lanes>(self) {
        macro_rules! apply {
            ($x:ident => $result:expr) => {
                for row in self.values.chunks_mut(self.stride) {
                    map_in_place(
                        &mut row[..self.width],
                        #[inline(always)]
                        |$x: V| $result,
                    );
                }
            };
        }
        let (zero, half, one) = (V::splat(0.0), V::splat(0.5), V::splat(1.0));
        match self.function {
            Unary::Abs => apply!(x => x.abs()),
            Unary::Clip { low, high } => apply!(x => x.clamp(low, high)),
            Unary::Elu { gain, alpha, rate } => apply!(x => {
                let below = math::exp_minus_one(x * V::splat(rate)) * V::splat(alpha);
                x.less(zero).select(below, x * V::splat(gain))
            }),
            Unary::Erf => apply!(x => math::erf(x)),
            Unary::Exp => apply!(x => math::exp(x)),
            Unary::Gelu => apply!(x => x * half * (one + math::erf(x * V::splat(FRAC_1_SQRT_2)))),
            Unary::GeluTanh => apply!(x => {
                // (1 + tanh(u)) / 2 is the sigmoid of 2u.
                let cubic = (x * x).mul_add(V::splat(0.044_715), one) * x;
                math::times_sigmoid(x, cubic * V::splat(FRAC_2_SQRT_PI * SQRT_2))
            }),
            Unary::HardSigmoid { alpha, beta } => {
                apply!(x => x.mul_add(V::splat(alpha), V::splat(beta)).clamp(0.0, 1.0));
            }
            Unary::HardSwish => {
                apply!(x => x * x.mul_add(V::splat(1.0 / 6.0), half).clamp(0.0, 1.0))
            }
            // Choosing `x` itself would compile to a masked store, which is slow on AMD's CPUs.
            Unary::LeakyRelu { alpha } => {
                apply!(x => x * x.less(zero).select(V::splat(alpha), one))
            }
            Unary::Log => apply!(x => math::ln(x)),
            Unary::Mish => apply!(x => math::mish(x)),
            Unary::Neg => apply!(x => x.negate()),
            Unary::NormalQuantile => apply!(x => math::normal_quantile(x)),
            Unary::Not => apply!(x => x.not()),
            Unary::Reciprocal => apply!(x => one / x),
            Unary::Relu => apply!(x => zero.max(x)),
            Unary::RoundSmall => {
                // Floats near 1.5 * 2^23 are whole numbers, so the sum is rounded to one.
                let shift = V::splat(12_582_912.0);
                apply!(x => (x + shift) - shift)
            }
            Unary::Scalar { function, .. } => apply!(x => x.each(function)),
            Unary::Sigmoid => apply!(x => math::times_sigmoid(one, x)),
            Unary::Softplus => apply!(x => math::softplus(x)),
            Unary::Softsign => apply!(x => x / (one + x.abs())),
            Unary::Sqrt => apply!(x => x.sqrt()),
            Unary::Square => apply!(x => x * x),
            Unary::Swish => apply!(x => math::times_sigmoid(x, x)),
            Unary::Tanh => {
                // In one loop, the chain of results is too long for the CPU to overlap with the next.
                apply!(x => math::tanh_growth(x));
                apply!(x => math::tanh_of_growth(x));
            }
        }
    }
}
