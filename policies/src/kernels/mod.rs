//! SIMD kernels. Each loop is written once over [`Lanes`] and compiled for every instruction set.
//!
//! Every result depends only on its own row, in a fixed order of operations. So the bits do not
//! change with the batch size, and all kernels with a fused multiply-add agree with one another.

#[cfg(target_arch = "x86_64")]
mod avx2;
pub(crate) mod binary;
mod lanes;
mod math;
pub(crate) mod matrix;
pub(crate) mod narrow;
pub(crate) mod packed;
mod peak;
mod portable;
pub(crate) mod quantize;
pub(crate) mod rowwise;
#[cfg(test)]
mod tests;
mod tiles;
pub(crate) mod unary;

use lanes::Lanes;

/// The instruction set that a model runs on.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Kernel(Backend);

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
enum Backend {
    #[cfg(target_arch = "x86_64")]
    Avx2(avx2::Detected),
    Portable,
    Exact,
}

impl Kernel {
    /// The fastest kernel that this CPU can run.
    pub fn best() -> Self {
        #[cfg(target_arch = "x86_64")]
        if let Some(detected) = avx2::Detected::new() {
            return Self(Backend::Avx2(detected));
        }
        Self(Backend::Portable)
    }

    /// Every kernel that this CPU can run, fastest first.
    pub fn available() -> Vec<Self> {
        let mut kernels = vec![Self::best(), Self(Backend::Portable), Self(Backend::Exact)];
        kernels.dedup();
        kernels
    }

    /// This kernel if it gives the same bits on every CPU, or else the software one that does.
    pub fn lockstep(self) -> Self {
        match self.0 {
            Backend::Portable if !portable::HARDWARE_FUSES => Self(Backend::Exact),
            _ => self,
        }
    }

    /// `avx2`, `portable` or `exact`.
    pub fn name(self) -> &'static str {
        match self.0 {
            #[cfg(target_arch = "x86_64")]
            Backend::Avx2(_) => "avx2",
            Backend::Portable => "portable",
            Backend::Exact => "exact",
        }
    }

    #[inline]
    fn run(self, job: impl Job) {
        match self.0 {
            #[cfg(target_arch = "x86_64")]
            Backend::Avx2(detected) => detected.run(job),
            Backend::Portable => portable::run::<false>(job),
            Backend::Exact => portable::run::<true>(job),
        }
    }
}

/// A loop that can be compiled for any instruction set.
///
/// `run` and all it calls must be `#[inline(always)]`, to inherit the caller's CPU features.
trait Job {
    fn run<V: Lanes>(self);
}
