//! Counter-based random numbers: a draw depends on its key and its index, and on nothing else.

use std::ops::Range;

const GOLDEN_RATIO: u64 = 0x9e37_79b9_7f4a_7c15;

/// SplitMix64's output function.
#[inline]
const fn scramble(mut bits: u64) -> u64 {
    bits = (bits ^ (bits >> 30)).wrapping_mul(0xbf58_476d_1ce4_e5b9);
    bits = (bits ^ (bits >> 27)).wrapping_mul(0x94d0_49bb_1331_11eb);
    bits ^ (bits >> 31)
}

/// A stream of random numbers that is the same on every platform.
///
/// ```
/// # use throng_policies::Draws;
/// let (seed, agent, episode) = (1, 42, 3);
/// let mut draws = Draws::new(seed).fork(agent).fork(episode);
/// assert!(draws.range(-1.5..1.5).abs() < 1.5);
/// ```
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Draws(u64);

impl Draws {
    /// Starts the stream of a seed.
    #[inline]
    pub const fn new(seed: u64) -> Self {
        Self(scramble(seed.wrapping_add(GOLDEN_RATIO)))
    }

    /// An independent stream for each `label`, such as an agent's id.
    #[inline]
    #[must_use]
    pub const fn fork(self, label: u64) -> Self {
        Self(scramble(self.0.rotate_left(29) ^ label.wrapping_add(1).wrapping_mul(GOLDEN_RATIO)))
    }

    /// The next 64 bits.
    #[inline]
    pub const fn bits(&mut self) -> u64 {
        self.0 = self.0.wrapping_add(GOLDEN_RATIO);
        scramble(self.0)
    }

    /// A uniform number strictly between 0 and 1.
    #[inline]
    pub fn uniform(&mut self) -> f32 {
        ((self.bits() >> 41) as u32 as f32 + 0.5) / 8_388_608.0
    }

    /// A uniform number in `range`.
    #[inline]
    pub fn range(&mut self, range: Range<f32>) -> f32 {
        range.start + (range.end - range.start) * self.uniform()
    }

    /// A uniform index under `count`, or 0 if `count` is 0.
    #[inline]
    pub fn index(&mut self, count: usize) -> usize {
        ((u128::from(self.bits()) * count as u128) >> 64) as usize
    }
}
