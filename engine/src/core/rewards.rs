//! Each agent's reward so far, in a form that threads can add to.

use std::sync::atomic::{AtomicU64, Ordering::Relaxed};

/// The bits of an `f64` for each slot. No two threads have one agent, so a sum is a plain load and
/// a plain store.
#[derive(Default)]
pub(super) struct Rewards(Vec<AtomicU64>);

impl Rewards {
    pub(super) fn grow(&mut self, slots: usize) {
        if slots > self.0.len() {
            self.0.reserve_exact(slots - self.0.len());
            self.0.resize_with(slots, AtomicU64::default);
        }
    }

    #[inline]
    pub(super) fn get(&self, slot: usize) -> f64 {
        f64::from_bits(self.0[slot].load(Relaxed))
    }

    pub(super) fn set(&mut self, slot: usize, reward: f64) {
        *self.0[slot].get_mut() = reward.to_bits();
    }

    #[inline]
    pub(super) fn adder(&self) -> RewardAdder<'_> {
        RewardAdder(&self.0)
    }
}

/// Adds to rewards. Threads may do this at once, for different agents.
#[derive(Clone, Copy)]
pub(crate) struct RewardAdder<'a>(&'a [AtomicU64]);

impl RewardAdder<'_> {
    #[inline]
    pub(crate) fn add(self, slot: usize, reward: f32) {
        let bits = &self.0[slot];
        let sum = f64::from_bits(bits.load(Relaxed)) + f64::from(reward);
        bits.store(sum.to_bits(), Relaxed);
    }
}
