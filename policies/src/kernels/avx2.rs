//! [`Lanes`] on AVX2 with FMA, chosen at run time.
//!
//! [`Avx2`] is private, and only [`Detected::run`] names it. So no method below runs unless
//! detection has passed.
#![expect(unsafe_code, reason = "intrinsics that need a CPU feature")]

use super::Job;
use super::lanes::{LANES, Lanes};
use std::arch::x86_64::*;
use std::ops::{Add, Div, Mul, Sub};

/// Proof that the CPU has AVX2 and FMA.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) struct Detected(());

impl Detected {
    pub(super) fn new() -> Option<Self> {
        (is_x86_feature_detected!("avx2") && is_x86_feature_detected!("fma")).then_some(Self(()))
    }

    #[inline]
    pub(super) fn run(self, job: impl Job) {
        #[target_feature(enable = "avx2,fma")]
        fn with_features(job: impl Job) {
            job.run::<Avx2>();
        }
        // SAFETY: `self` exists only if both features were detected.
        unsafe { with_features(job) }
    }
}

#[derive(Clone, Copy)]
struct Avx2(__m256);

/// Wraps intrinsics that touch no memory.
macro_rules! registers {
    ($expression:expr) => {
        // SAFETY: the CPU has the features, as the module's header explains.
        Avx2(unsafe { $expression })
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
        impl $name for Avx2 {
            type Output = Self;
            two_operands!($method => $intrinsic);
        }
    )*};
}

operators!(Add add _mm256_add_ps, Sub sub _mm256_sub_ps, Mul mul _mm256_mul_ps, Div div _mm256_div_ps);

/// A mask of the first `count` lanes.
#[inline(always)]
fn first_lanes(count: usize) -> Avx2 {
    Avx2::load(&[0.0, 1.0, 2.0, 3.0, 4.0, 5.0, 6.0, 7.0]).less(Avx2::splat(count.min(LANES) as f32))
}

impl Lanes for Avx2 {
    // Of 16 registers, two hold weights and one a broadcast input.
    const ACCUMULATORS: usize = 12;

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
    fn load(values: &[f32; LANES]) -> Self {
        // SAFETY: the CPU has AVX, and the reference covers eight floats.
        Self(unsafe { _mm256_loadu_ps(values.as_ptr()) })
    }

    #[inline(always)]
    fn to_array(self) -> [f32; LANES] {
        bytemuck::cast(self.0)
    }

    #[inline(always)]
    fn load_part(values: &[f32], fill: f32) -> Self {
        let mask = first_lanes(values.len());
        // SAFETY: the CPU has AVX, and lanes past the slice's end are masked, so not read.
        let loaded = unsafe { _mm256_maskload_ps(values.as_ptr(), _mm256_castps_si256(mask.0)) };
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
            let bits = _mm256_castps_si256(self.0);
            _mm256_castsi256_ps(_mm256_add_epi32(bits, _mm256_set1_epi32(amount)))
        })
    }

    #[inline(always)]
    fn low_bits_to_exponent(self) -> Self {
        registers!(_mm256_castsi256_ps(_mm256_slli_epi32::<23>(_mm256_castps_si256(self.0))))
    }

    #[inline(always)]
    fn exponent_field(self) -> Self {
        registers!(_mm256_cvtepi32_ps(_mm256_srli_epi32::<23>(_mm256_castps_si256(self.0))))
    }

    #[inline(always)]
    fn pair_with(self, high: Self) -> Self {
        registers!({
            let high = _mm256_slli_epi32::<16>(_mm256_castps_si256(high.0));
            _mm256_castsi256_ps(_mm256_blend_epi16::<0b1010_1010>(
                _mm256_castps_si256(self.0),
                high,
            ))
        })
    }

    #[inline(always)]
    fn dot_pairs(self, other: Self, sums: Self) -> Self {
        registers!({
            let dots = _mm256_madd_epi16(_mm256_castps_si256(self.0), _mm256_castps_si256(other.0));
            _mm256_castsi256_ps(_mm256_add_epi32(_mm256_castps_si256(sums.0), dots))
        })
    }

    #[inline(always)]
    fn integers_to_floats(self) -> Self {
        registers!(_mm256_cvtepi32_ps(_mm256_castps_si256(self.0)))
    }

    #[inline(always)]
    fn prefetch(address: *const f32) {
        // SAFETY: every x86-64 CPU has it, and it neither faults nor changes any memory.
        unsafe { _mm_prefetch::<_MM_HINT_T1>(address.cast()) }
    }
}
