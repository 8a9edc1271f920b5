//! What is done to finished sums while they are still in their registers.

use super::lanes::Lanes;

#[derive(Clone, Copy)]
pub(super) struct Epilogue {
    /// A tap on padding can turn a sum of -0 into 0, and which are skipped goes by the number of
    /// rows. So that the bits do not, every sum that may have skipped one is turned.
    pub(super) clears_negative_zero: bool,
    pub(super) has_relu: bool,
}

impl Epilogue {
    #[inline(always)]
    pub(super) fn apply<V: Lanes, const ROWS: usize, const VECTORS: usize>(
        self,
        sums: &mut [[V; VECTORS]; ROWS],
    ) {
        let zero = V::splat(0.0);
        if self.clears_negative_zero {
            for sum in sums.as_flattened_mut() {
                *sum = *sum + zero;
            }
        }
        if self.has_relu {
            for sum in sums.as_flattened_mut() {
                *sum = zero.max(*sum);
            }
        }
    }
}
