//! SIMD kernels. Each loop is written once over [`Lanes`] and compiled for every instruction set.
//!
//! Every result depends only on its own row, in a fixed order of operations. So the bits do not
//! change with the batch size, and all kernels with a fused multiply-add agree with one another.

mod addressing;
mod arithmetic;
pub(crate) mod binary;
pub(crate) mod channelwise;
pub(crate) mod copy;
mod cover;
#[cfg(test)]
mod doubled;
mod epilogue;
#[cfg(feature = "learning")]
pub(crate) mod gradients;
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
pub(crate) mod transpose;
pub(crate) mod unary;
#[cfg(target_arch = "x86_64")]
mod x86;

use lanes::Lanes;
use portable::Portable;

/// The instruction set that a model runs on.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Kernel(Backend);

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
enum Backend {
    #[cfg(target_arch = "x86_64")]
    X86(x86::Detected),
    Portable,
    Exact,
    /// The exact kernel with sixteen lanes.
    #[cfg(test)]
    Doubled,
}

impl Kernel {
    /// The fastest kernel that this CPU can run.
    pub fn best() -> Self {
        #[cfg(target_arch = "x86_64")]
        if let Some(detected) = x86::Detected::all().next() {
            return Self(Backend::X86(detected));
        }
        Self(Backend::Portable)
    }

    /// Every kernel that this CPU can run, starting with [`Kernel::best`].
    pub fn available() -> Vec<Self> {
        let mut backends = Vec::new();
        #[cfg(target_arch = "x86_64")]
        backends.extend(x86::Detected::all().map(Backend::X86));
        backends.extend([Backend::Portable, Backend::Exact]);
        #[cfg(test)]
        backends.push(Backend::Doubled);
        backends.into_iter().map(Self).collect()
    }

    /// This kernel if it gives the same bits on every CPU, or else the software one that does.
    pub fn lockstep(self) -> Self {
        match self.0 {
            Backend::Portable if !portable::HARDWARE_FUSES => Self(Backend::Exact),
            _ => self,
        }
    }

    /// `avx512`, `avx512-vnni`, `avx2`, `avx-vnni`, `portable` or `exact`.
    pub fn name(self) -> &'static str {
        match self.0 {
            #[cfg(target_arch = "x86_64")]
            Backend::X86(detected) => detected.name(),
            Backend::Portable => "portable",
            Backend::Exact => "exact",
            #[cfg(test)]
            Backend::Doubled => "doubled",
        }
    }

    #[inline]
    fn run(self, job: impl Job) {
        match self.0 {
            #[cfg(target_arch = "x86_64")]
            Backend::X86(detected) => detected.run(job),
            Backend::Portable => portable::run::<Portable<false>>(job),
            Backend::Exact => portable::run::<Portable<true>>(job),
            #[cfg(test)]
            Backend::Doubled => portable::run::<doubled::Doubled<Portable<true>>>(job),
        }
    }
}

/// A loop that can be compiled for any instruction set.
///
/// `run` and all it calls must be `#[inline(always)]`, to inherit the caller's CPU features.
trait Job {
    /// Whether it calls [`Lanes::dot_pairs`].
    #[cfg(target_arch = "x86_64")]
    const MULTIPLIES_PAIRS: bool = false;

    fn run<V: Lanes>(self);
}
