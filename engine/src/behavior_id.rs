//! Behaviours' ids, and a table that holds one value for each behaviour.

use crate::error::{Result, check_range};

const MAX_BEHAVIORS: usize = 4096;

/// Names a behaviour in one world. The id of a removed behaviour names nothing.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
#[cfg_attr(feature = "reflect", derive(bevy_reflect::Reflect), type_path = "throng::engine")]
pub struct BehaviorId {
    index: u16,
    /// Tells apart the behaviours that have had this index.
    generation: u16,
}

impl BehaviorId {
    pub(crate) const NONE: Self = Self { index: u16::MAX, generation: 0 };

    #[inline]
    pub(crate) fn to_bits(self) -> u32 {
        u32::from(self.generation) << 16 | u32::from(self.index)
    }

    #[inline]
    pub(crate) fn from_bits(bits: u32) -> Self {
        Self { index: bits as u16, generation: (bits >> 16) as u16 }
    }

    #[inline]
    fn index(self) -> usize {
        self.index.into()
    }
}

/// Hands out ids. An index is used again, with the next generation, once its behaviour has gone.
#[derive(Default)]
pub(crate) struct BehaviorIds {
    indices: Vec<IndexState>,
}

#[derive(Clone, Copy, Default)]
struct IndexState {
    generation: u16,
    is_taken: bool,
}

impl BehaviorIds {
    /// The id that the next behaviour will have.
    pub(crate) fn next(&self) -> Result<BehaviorId> {
        // An index whose generations have run out is retired.
        let is_free = |state: &IndexState| !state.is_taken && state.generation < u16::MAX;
        let index = self.indices.iter().position(is_free).unwrap_or(self.indices.len());
        check_range("the number of behaviours", index + 1, 1..=MAX_BEHAVIORS)?;
        let generation = self.indices.get(index).map_or(0, |state| state.generation);
        Ok(BehaviorId { index: index as u16, generation })
    }

    /// Marks the id that [`Self::next`] gave as in use.
    pub(crate) fn take(&mut self, id: BehaviorId) {
        if id.index() == self.indices.len() {
            self.indices.push(IndexState::default());
        }
        self.indices[id.index()].is_taken = true;
    }

    pub(crate) fn release(&mut self, id: BehaviorId) {
        self.indices[id.index()] = IndexState { generation: id.generation + 1, is_taken: false };
    }
}

/// A value for some of the behaviours, found by id without hashing.
#[derive(Debug)]
pub(crate) struct ByBehavior<T> {
    entries: Vec<Option<(BehaviorId, T)>>,
}

impl<T> Default for ByBehavior<T> {
    fn default() -> Self {
        Self { entries: Vec::new() }
    }
}

impl<T> ByBehavior<T> {
    pub(crate) fn insert(&mut self, id: BehaviorId, value: T) -> &mut T {
        if id.index() >= self.entries.len() {
            self.entries.resize_with(id.index() + 1, || None);
        }
        &mut self.entries[id.index()].insert((id, value)).1
    }

    pub(crate) fn remove(&mut self, id: BehaviorId) -> Option<T> {
        let entry = self.entries.get_mut(id.index())?;
        entry.take_if(|(owner, _)| *owner == id).map(|(_, value)| value)
    }

    #[inline]
    pub(crate) fn get(&self, id: BehaviorId) -> Option<&T> {
        match self.entries.get(id.index()) {
            Some(Some((owner, value))) if *owner == id => Some(value),
            _ => None,
        }
    }

    #[inline]
    pub(crate) fn get_mut(&mut self, id: BehaviorId) -> Option<&mut T> {
        match self.entries.get_mut(id.index()) {
            Some(Some((owner, value))) if *owner == id => Some(value),
            _ => None,
        }
    }

    pub(crate) fn values(&self) -> impl Iterator<Item = &T> {
        self.entries.iter().flatten().map(|(_, value)| value)
    }

    pub(crate) fn values_mut(&mut self) -> impl Iterator<Item = &mut T> {
        self.entries.iter_mut().flatten().map(|(_, value)| value)
    }

    pub(crate) fn iter_mut(&mut self) -> impl Iterator<Item = (BehaviorId, &mut T)> {
        self.entries.iter_mut().flatten().map(|(id, value)| (*id, value))
    }

    /// All values, starting at one that moves on with `turn`.
    pub(crate) fn values_in_turn(&mut self, turn: usize) -> impl Iterator<Item = &mut T> {
        let first = turn.checked_rem(self.entries.len()).unwrap_or(0);
        let (before, after) = self.entries.split_at_mut(first);
        after.iter_mut().chain(before).flatten().map(|(_, value)| value)
    }
}
