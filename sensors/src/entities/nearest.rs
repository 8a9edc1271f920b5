//! Keeps the nearest few of the bodies that are offered, on the stack.

use crate::Body;
use arrayvec::ArrayVec;

/// The longest entity list.
pub(super) const MAX_ENTITIES: usize = 256;

pub(super) struct Nearest<Handle> {
    wanted: usize,
    /// Squared distances and indices into `bodies`, nearest first. They are what gets shifted.
    order: ArrayVec<(f32, u32), MAX_ENTITIES>,
    bodies: ArrayVec<Body<Handle>, MAX_ENTITIES>,
}

impl<Handle: Copy> Nearest<Handle> {
    #[inline(always)]
    pub(super) fn new(wanted: usize) -> Self {
        Self { wanted, order: ArrayVec::new(), bodies: ArrayVec::new() }
    }

    pub(super) fn clear(&mut self) {
        self.order.clear();
        self.bodies.clear();
    }

    pub(super) fn is_full(&self) -> bool {
        self.order.len() == self.wanted
    }

    /// Keeps a body if it is among the nearest so far. Only then is `is_wanted` asked.
    #[inline]
    pub(super) fn offer(
        &mut self,
        squared: f32,
        body: &Body<Handle>,
        is_wanted: impl FnOnce() -> bool,
    ) {
        let precedes = |bodies: &[Body<Handle>], (other, index): (f32, u32)| {
            squared < other || squared == other && body.break_tie(&bodies[index as usize]).is_lt()
        };
        let last = self.order.last().copied().filter(|_| self.is_full());
        if last.is_some_and(|last| !precedes(&self.bodies, last)) || !is_wanted() {
            return;
        }
        let entry = (squared, last.map_or(self.bodies.len() as u32, |(_, index)| index));
        if last.is_some() {
            self.bodies[entry.1 as usize] = *body;
        } else {
            self.bodies.push(*body);
            self.order.push(entry);
        }
        let mut place = self.order.len() - 1;
        while place > 0 && precedes(&self.bodies, self.order[place - 1]) {
            self.order[place] = self.order[place - 1];
            place -= 1;
        }
        self.order[place] = entry;
    }

    /// Each body and its squared distance, nearest first.
    pub(super) fn iter(&self) -> impl ExactSizeIterator<Item = (f32, &Body<Handle>)> {
        self.order.iter().map(|&(squared, index)| (squared, &self.bodies[index as usize]))
    }
}
