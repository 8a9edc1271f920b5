//! The x86 instruction sets that are chosen at run time.
//!
//! The vector types are private to this module, and only [`Detected::run`] names them. So none of
//! their methods runs unless detection has passed.
#![expect(unsafe_code, reason = "intrinsics that need a CPU feature")]

mod avx2;
mod avx512;

use super::Job;
use avx2::Avx2;
use avx512::Avx512;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
enum InstructionSet {
    Avx512Vnni,
    Avx512,
    AvxVnni,
    Avx2,
}

impl InstructionSet {
    fn is_supported(self) -> bool {
        match self {
            Self::Avx2 => is_x86_feature_detected!("avx2") && is_x86_feature_detected!("fma"),
            Self::AvxVnni => Self::Avx2.is_supported() && is_x86_feature_detected!("avxvnni"),
            Self::Avx512 => {
                Self::Avx2.is_supported()
                    && is_x86_feature_detected!("avx512f")
                    && is_x86_feature_detected!("avx512bw")
                    && is_x86_feature_detected!("avx512dq")
                    && is_x86_feature_detected!("avx512vl")
            }
            Self::Avx512Vnni => {
                Self::Avx512.is_supported() && is_x86_feature_detected!("avx512vnni")
            }
        }
    }
}

/// Proof that the CPU has an instruction set.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) struct Detected(InstructionSet);

impl Detected {
    /// The instruction sets of this CPU, in order of preference. One that has not been measured on
    /// a real CPU comes after the set that it extends, so it runs only when asked for.
    pub(super) fn all() -> impl Iterator<Item = Self> {
        use InstructionSet::*;
        [Avx512Vnni, Avx512, Avx2, AvxVnni].into_iter().filter(|set| set.is_supported()).map(Self)
    }

    pub(super) fn name(self) -> &'static str {
        match self.0 {
            InstructionSet::Avx512Vnni => "avx512-vnni",
            InstructionSet::Avx512 => "avx512",
            InstructionSet::AvxVnni => "avx-vnni",
            InstructionSet::Avx2 => "avx2",
        }
    }

    /// VNNI changes only products of pairs, so no other job is compiled for it.
    #[inline]
    pub(super) fn run<J: Job>(self, job: J) {
        use InstructionSet::*;
        match self.0 {
            // SAFETY: `self` exists only if the features of its set were detected.
            Avx512Vnni if const { J::MULTIPLIES_PAIRS } => unsafe { with_avx512_vnni(job) },
            // SAFETY: as above, and both sets include AVX-512.
            Avx512Vnni | Avx512 => unsafe { with_avx512(job) },
            // SAFETY: as above.
            AvxVnni if const { J::MULTIPLIES_PAIRS } => unsafe { with_avx_vnni(job) },
            // SAFETY: as above, and both sets include AVX2 and FMA.
            AvxVnni | Avx2 => unsafe { with_avx2(job) },
        }
    }
}

#[target_feature(enable = "avx2,fma")]
fn with_avx2(job: impl Job) {
    job.run::<Avx2<false>>();
}

#[target_feature(enable = "avx2,fma,avxvnni")]
fn with_avx_vnni(job: impl Job) {
    job.run::<Avx2<true>>();
}

#[target_feature(enable = "avx512f,avx512bw,avx512dq,avx512vl")]
fn with_avx512(job: impl Job) {
    job.run::<Avx512<false>>();
}

#[target_feature(enable = "avx512f,avx512bw,avx512dq,avx512vl,avx512vnni")]
fn with_avx512_vnni(job: impl Job) {
    job.run::<Avx512<true>>();
}
