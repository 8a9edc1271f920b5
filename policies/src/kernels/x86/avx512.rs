//! Sixteen [`Lanes`] on AVX-512.

use super::avx2::Avx2;
use crate::kernels::lanes::Lanes;
use std::arch::x86_64::*;
use std::ops::{Add, Div, Mul, Sub};

/// With `VNNI`, a product of pairs is one instruction.
#[derive(Clone, Copy)]
pub(super) struct Avx512<const VNNI: bool>(__m512);

/// Wraps intrinsics that touch no memory.
macro_rules! registers {
    ($expression:expr) => {
        // SAFETY: the CPU has the features, as the parent module's header explains.
        Self(unsafe { $expression })
    };
}

macro_rules! two_operands {
    ($($method:ident => $intrinsic:expr),* $(,)?) => {$(
        #[inline(always)]
        fn $method(self, other: Self) -> Self {
            registers!($intrinsic(self.0, other.0))
        }
    )*};
}

/// The CPU compares into a mask register. The compiler removes the widening to lanes wherever
/// `select` narrows it again.
macro_rules! comparisons {
    ($($method:ident => $predicate:ident),* $(,)?) => {$(
        #[inline(always)]
        fn $method(self, other: Self) -> Self {
            registers!({
                let mask = _mm512_cmp_ps_mask::<$predicate>(self.0, other.0);
                _mm512_castsi512_ps(_mm512_movm_epi32(mask))
            })
        }
    )*};
}

macro_rules! operators {
    ($($name:ident $method:ident $intrinsic:ident),*) => {$(
        impl<const VNNI: bool> $name for Avx512<VNNI> {
            type Output = Self;
            two_operands!($method => $intrinsic);
        }
    )*};
}

operators!(Add add _mm512_add_ps, Sub sub _mm512_sub_ps, Mul mul _mm512_mul_ps, Div div _mm512_div_ps);

/// A mask of the first `count` lanes.
#[inline(always)]
fn first_lanes(count: usize) -> __mmask16 {
    ((1_u32 << count.min(16)) - 1) as __mmask16
}

impl<const VNNI: bool> Avx512<VNNI> {
    #[inline(always)]
    fn bits(self) -> __m512i {
        bytemuck::cast(self.0)
    }
}

impl<const VNNI: bool> Lanes for Avx512<VNNI> {
    type Eight = Avx2<false>;

    const WIDTH: usize = 16;
    // Of 32 registers, four hold weights, one a broadcast input and one a product.
    const ACCUMULATORS: usize = 24;
    const FUSES_PAIRS: bool = VNNI;

    two_operands! {
        and => _mm512_and_ps,
        xor => _mm512_xor_ps,
        max => _mm512_max_ps,
        min => _mm512_min_ps,
    }

    comparisons! {
        less => _CMP_LT_OQ,
        less_or_equal => _CMP_LE_OQ,
        equal => _CMP_EQ_OQ,
    }

    #[inline(always)]
    fn splat(value: f32) -> Self {
        registers!(_mm512_set1_ps(value))
    }

    #[inline(always)]
    fn load(values: &[f32]) -> Self {
        // SAFETY: the CPU has AVX-512, and the slice covers sixteen floats.
        Self(unsafe { _mm512_loadu_ps(values[..16].as_ptr()) })
    }

    #[inline(always)]
    fn store(self, out: &mut [f32]) {
        // SAFETY: the CPU has AVX-512, and the slice covers sixteen floats.
        unsafe { _mm512_storeu_ps(out[..16].as_mut_ptr(), self.0) }
    }

    #[inline(always)]
    fn load_part(values: &[f32], fill: f32) -> Self {
        let mask = first_lanes(values.len());
        // SAFETY: the CPU has AVX-512, and lanes past the slice's end are masked, so not read.
        Self(unsafe { _mm512_mask_loadu_ps(Self::splat(fill).0, mask, values.as_ptr()) })
    }

    #[inline(always)]
    fn store_part(self, out: &mut [f32]) {
        let mask = first_lanes(out.len());
        // SAFETY: the CPU has AVX-512, and lanes past the slice's end are masked, so not written.
        unsafe { _mm512_mask_storeu_ps(out.as_mut_ptr(), mask, self.0) }
    }

    #[inline(always)]
    fn from_eights(eight: impl Fn(usize) -> Self::Eight) -> Self {
        let (low, high) = (eight(0).0, eight(1).0);
        registers!(_mm512_insertf32x8::<1>(_mm512_castps256_ps512(low), high))
    }

    #[inline(always)]
    fn eight(self, index: usize) -> Self::Eight {
        let halves: [__m256; 2] = bytemuck::cast(self.0);
        Avx2(halves[index])
    }

    #[inline(always)]
    fn mul_add(self, factor: Self, addend: Self) -> Self {
        registers!(_mm512_fmadd_ps(self.0, factor.0, addend.0))
    }

    #[inline(always)]
    fn sqrt(self) -> Self {
        registers!(_mm512_sqrt_ps(self.0))
    }

    #[inline(always)]
    fn select(self, if_set: Self, if_clear: Self) -> Self {
        registers!(_mm512_mask_blend_ps(_mm512_movepi32_mask(self.bits()), if_clear.0, if_set.0))
    }

    #[inline(always)]
    fn add_to_bits(self, amount: i32) -> Self {
        registers!(_mm512_castsi512_ps(_mm512_add_epi32(self.bits(), _mm512_set1_epi32(amount))))
    }

    #[inline(always)]
    fn low_bits_to_exponent(self) -> Self {
        registers!(_mm512_castsi512_ps(_mm512_slli_epi32::<23>(self.bits())))
    }

    #[inline(always)]
    fn exponent_field(self) -> Self {
        registers!(_mm512_cvtepi32_ps(_mm512_srli_epi32::<23>(self.bits())))
    }

    #[inline(always)]
    fn pair_with(self, high: Self) -> Self {
        registers!({
            let high = _mm512_slli_epi32::<16>(high.bits());
            _mm512_castsi512_ps(_mm512_mask_blend_epi16(0xaaaa_aaaa, self.bits(), high))
        })
    }

    #[inline(always)]
    fn dot_pairs(self, other: Self, sums: Self) -> Self {
        registers!(_mm512_castsi512_ps(if VNNI {
            _mm512_dpwssd_epi32(sums.bits(), self.bits(), other.bits())
        } else {
            _mm512_add_epi32(sums.bits(), _mm512_madd_epi16(self.bits(), other.bits()))
        }))
    }

    #[inline(always)]
    fn integers_to_floats(self) -> Self {
        registers!(_mm512_cvtepi32_ps(self.bits()))
    }

    #[inline(always)]
    fn prefetch(address: *const f32) {
        Self::Eight::prefetch(address);
    }
}
