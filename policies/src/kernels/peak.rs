//! A loop of nothing but multiply-adds, to measure what a CPU can do at best.

use super::lanes::Lanes;
use super::{Job, Kernel};
use std::hint::black_box;

/// Enough independent chains to fill two units with a latency of up to six.
const CHAINS: usize = 12;

struct Spin {
    multiply_adds: usize,
}

impl Job for Spin {
    #[inline(always)]
    fn run<V: Lanes>(self) {
        let (factor, addend) = (V::splat(black_box(0.5)), V::splat(black_box(1.0)));
        let mut chains = black_box([V::splat(0.0); CHAINS]);
        for _ in 0..self.multiply_adds / (CHAINS * V::WIDTH) {
            for chain in &mut chains {
                *chain = factor.mul_add(addend, *chain);
            }
        }
        black_box(chains);
    }
}

impl Kernel {
    /// Does about this many multiply-adds without touching memory, for Throng's own benchmarks.
    #[doc(hidden)]
    pub fn spin(self, multiply_adds: usize) {
        self.run(Spin { multiply_adds });
    }
}
