//! Agents that are due and have not been served, in the order that they will be.

use std::cmp::Reverse;
use std::collections::{BinaryHeap, VecDeque};

/// A place in the queue. The fields are in the order of their importance.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub(crate) struct Turn {
    /// The due tick less the priority.
    pub(crate) rank: i64,
    pub(crate) id: u64,
    pub(crate) slot: u32,
}

/// A turn is not removed when its agent leaves or changes; `is_current` finds those later.
#[derive(Default)]
pub(crate) struct Backlog {
    /// Most turns come in order. A heap of them all would miss the cache at every level.
    in_order: VecDeque<Turn>,
    /// Those that came ahead of others, by priority.
    overtaking: BinaryHeap<Reverse<Turn>>,
}

/// Leaves each current turn once, in order.
fn remove_stale<T: Ord>(mut turns: Vec<T>, is_current: impl Fn(&T) -> bool) -> Vec<T> {
    turns.retain(is_current);
    turns.sort_unstable();
    turns.dedup();
    turns
}

impl Backlog {
    /// Room for each slot, and a quarter as much again, so that stale turns are rarely removed.
    fn capacity(slots: usize) -> usize {
        slots + slots / 4
    }

    pub(crate) fn bytes(slots: usize) -> usize {
        2 * size_of::<Turn>() * Self::capacity(slots)
    }

    pub(crate) fn grow(&mut self, slots: usize) {
        self.in_order.reserve_exact(Self::capacity(slots).saturating_sub(self.in_order.len()));
        self.overtaking.reserve_exact(Self::capacity(slots).saturating_sub(self.overtaking.len()));
    }

    #[inline]
    pub(crate) fn push(&mut self, turn: Turn, is_current: impl Fn(Turn) -> bool) {
        if self.in_order.back().is_none_or(|&last| last <= turn) {
            if self.in_order.len() == self.in_order.capacity() {
                let turns = Vec::from(std::mem::take(&mut self.in_order));
                self.in_order = remove_stale(turns, |&turn| is_current(turn)).into();
            }
            self.in_order.push_back(turn);
        } else {
            if self.overtaking.len() == self.overtaking.capacity() {
                let turns = std::mem::take(&mut self.overtaking).into_vec();
                self.overtaking = remove_stale(turns, |turn| is_current(turn.0)).into();
            }
            self.overtaking.push(Reverse(turn));
        }
    }

    #[inline]
    fn first(&self) -> Option<Turn> {
        let in_order = self.in_order.front().copied();
        match self.overtaking.peek() {
            None => in_order,
            Some(&Reverse(turn)) => Some(in_order.map_or(turn, |other| other.min(turn))),
        }
    }

    /// The next turn that is still current.
    #[inline]
    pub(crate) fn peek(&mut self, is_current: impl Fn(Turn) -> bool) -> Option<Turn> {
        loop {
            let turn = self.first()?;
            if is_current(turn) {
                return Some(turn);
            }
            self.pop();
        }
    }

    #[inline]
    pub(crate) fn pop(&mut self) -> Option<Turn> {
        if self.overtaking.is_empty() || self.in_order.front().copied() == self.first() {
            self.in_order.pop_front()
        } else {
            self.overtaking.pop().map(|turn| turn.0)
        }
    }

    pub(crate) fn clear(&mut self) {
        self.in_order.clear();
        self.overtaking.clear();
    }
}
