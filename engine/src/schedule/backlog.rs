//! Agents that are due and have not been served, in the order that they will be.

use std::cmp::Reverse;
use std::collections::BinaryHeap;

/// A place in the queue. The fields are in the order of their importance.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub(crate) struct Turn {
    /// The due tick less the priority.
    pub(crate) rank: i64,
    pub(crate) id: u64,
    pub(crate) slot: u32,
}

/// A turn is not removed when its agent leaves or changes; `is_current` weeds those out later.
#[derive(Default)]
pub(crate) struct Backlog(BinaryHeap<Reverse<Turn>>);

impl Backlog {
    /// Room for each slot, and half as much again, so that weeding is rare.
    fn capacity(slots: usize) -> usize {
        slots + slots / 2
    }

    pub(crate) fn bytes(slots: usize) -> usize {
        size_of::<Turn>() * Self::capacity(slots)
    }

    pub(crate) fn make_room(&mut self, slots: usize) {
        self.0.reserve_exact(Self::capacity(slots).saturating_sub(self.0.len()));
    }

    pub(crate) fn push(&mut self, turn: Turn, is_current: impl Fn(Turn) -> bool) {
        if self.0.len() == self.0.capacity() {
            let mut turns = std::mem::take(&mut self.0).into_vec();
            turns.retain(|&Reverse(turn)| is_current(turn));
            turns.sort_unstable();
            turns.dedup();
            self.0 = turns.into();
        }
        self.0.push(Reverse(turn));
    }

    /// The next turn that is still current.
    pub(crate) fn peek(&mut self, is_current: impl Fn(Turn) -> bool) -> Option<Turn> {
        while let Some(&Reverse(turn)) = self.0.peek() {
            if is_current(turn) {
                return Some(turn);
            }
            self.0.pop();
        }
        None
    }

    pub(crate) fn pop(&mut self) {
        self.0.pop();
    }

    pub(crate) fn clear(&mut self) {
        self.0.clear();
    }
}
