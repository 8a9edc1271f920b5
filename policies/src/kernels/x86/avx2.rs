//! Eight [`Lanes`] on AVX2 with FMA.

use crate::kernels::lanes::{EIGHT, EightLanes, Lanes};
use std::arch::x86_64::*;
use std::ops::{Add, Div, Mul, Sub};

/// With `VNNI`, a product of pairs is one instruction.
#[derive(Clone, Copy)]
pub(super) struct Avx2<const VNNI: bool>(pub(super) __m256);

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

macro_rules! operators {
    ($($name:ident $method:ident $intrinsic:ident),*) => {$(
        impl<const VNNI: bool> $name for Avx2<VNNI> {
            type Output = Self;
            two_operands!($method => $intrinsic);
        }
    )*};
}

operators!(Add add _mm256_add_ps, Sub sub _mm256_sub_ps, Mul mul _mm256_mul_ps, Div div _mm256_div_ps);

impl<const VNNI: bool> Avx2<VNNI> {
    /// A mask of the first `count` lanes.
    #[inline(always)]
    fn first_lanes(count: usize) -> Self {
        let indices = Self::load(&[0.0, 1.0, 2.0, 3.0, 4.0, 5.0, 6.0, 7.0]);
        indices.less(Self::splat(count.min(EIGHT) as f32))
    }

    #[inline(always)]
    fn bits(self) -> __m256i {
        bytemuck::cast(self.0)
    }
}

impl<const VNNI: bool> EightLanes for Avx2<VNNI> {
    #[inline(always)]
    fn to_array(self) -> [f32; EIGHT] {
        bytemuck::cast(self.0)
    }

    #[inline(always)]
    fn transpose(mut rows: [Self; EIGHT]) -> [Self; EIGHT] {
        // Interleaving twice transposes the four by four squares within each half.
        for _ in 0..2 {
            let old = rows;
            for (first, target) in [(0, 0), (1, 2), (4, 4), (5, 6)] {
                let (a, b) = (old[first].0, old[first + 2].0);
                rows[target] = registers!(_mm256_unpacklo_ps(a, b));
                rows[target + 1] = registers!(_mm256_unpackhi_ps(a, b));
            }
        }
        for first in 0..4 {
            let (a, b) = (rows[first].0, rows[first + 4].0);
            rows[first] = registers!(_mm256_permute2f128_ps::<0x20>(a, b));
            rows[first + 4] = registers!(_mm256_permute2f128_ps::<0x31>(a, b));
        }
        rows
    }
}

impl<const VNNI: bool> Lanes for Avx2<VNNI> {
    type Eight = Self;

    const WIDTH: usize = EIGHT;
    // Of 16 registers, two hold weights and one a broadcast input.
    const ACCUMULATORS: usize = 12;
    const FUSES_PAIRS: bool = VNNI;

    two_operands! {
        less => _mm256_cmp_ps::<_CMP_LT_OQ>,
        less_or_equal => _mm256_cmp_ps::<_CMP_LE_OQ>,
        equal => _mm256_cmp_ps::<_CMP_EQ_OQ>,
        and => _mm256_and_ps,
        xor => _mm256_xor_ps,
        max => _mm256_max_ps,
        min => _mm256_min_ps,
    }

    #[inline(always)]
    fn splat(value: f32) -> Self {
        registers!(_mm256_set1_ps(value))
    }

    #[inline(always)]
    fn load(values: &[f32]) -> Self {
        // SAFETY: the CPU has AVX, and the slice covers eight floats.
        Self(unsafe { _mm256_loadu_ps(values[..EIGHT].as_ptr()) })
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
    fn load_part(values: &[f32], fill: f32) -> Self {
        let mask = Self::first_lanes(values.len());
        // SAFETY: the CPU has AVX, and lanes past the slice's end are masked, so not read.
        let loaded = unsafe { _mm256_maskload_ps(values.as_ptr(), mask.bits()) };
        mask.select(Self(loaded), Self::splat(fill))
    }

    #[inline(always)]
    fn mul_add(self, factor: Self, addend: Self) -> Self {
        registers!(_mm256_fmadd_ps(self.0, factor.0, addend.0))
    }

    #[inline(always)]
    fn sqrt(self) -> Self {
        registers!(_mm256_sqrt_ps(self.0))
    }

    #[inline(always)]
    fn select(self, if_set: Self, if_clear: Self) -> Self {
        registers!(_mm256_blendv_ps(if_clear.0, if_set.0, self.0))
    }

    #[inline(always)]
    fn add_to_bits(self, amount: i32) -> Self {
        registers!({
            let bits = self.bits();
            _mm256_castsi256_ps(_mm256_add_epi32(bits, _mm256_set1_epi32(amount)))
        })
    }

    #[inline(always)]
    fn low_bits_to_exponent(self) -> Self {
        registers!(_mm256_castsi256_ps(_mm256_slli_epi32::<23>(self.bits())))
    }

    #[inline(always)]
    fn exponent_field(self) -> Self {
        registers!(_mm256_cvtepi32_ps(_mm256_srli_epi32::<23>(self.bits())))
    }

    #[inline(always)]
    fn pair_with(self, high: Self) -> Self {
        registers!({
            let high = _mm256_slli_epi32::<16>(high.bits());
            _mm256_castsi256_ps(_mm256_blend_epi16::<0b1010_1010>(self.bits(), high))
        })
    }

    #[inline(always)]
    fn dot_pairs(self, other: Self, sums: Self) -> Self {
        registers!(_mm256_castsi256_ps(if VNNI {
            _mm256_dpwssd_avx_epi32(sums.bits(), self.bits(), other.bits())
        } else {
            _mm256_add_epi32(sums.bits(), _mm256_madd_epi16(self.bits(), other.bits()))
        }))
    }

    #[inline(always)]
    fn integers_to_floats(self) -> Self {
        registers!(_mm256_cvtepi32_ps(self.bits()))
    }

    #[inline(always)]
    fn prefetch(address: *const f32) {
        // SAFETY: every x86-64 CPU has it, and it neither faults nor changes any memory.
        unsafe { _mm_prefetch::<_MM_HINT_T1>(address.cast()) }
    }
}
