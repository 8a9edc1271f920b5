//! Rows that have been copied out of a batch for a trainer or a recorder.

use crate::core::Outcome;
use crate::error::Result;
use crate::held::ActionRow;
use crate::memory::MemoryAccount;
use crate::table::{Table, make_room};
use throng_policies::Spec;

/// One agent's decision, or the end of its episode.
///
/// The rewards of an episode's rows add up to its return. What was earned before the first
/// decision is carried into the row after it, so a first deciding row has none.
#[derive(Clone, Copy, Debug, PartialEq)]
#[non_exhaustive]
pub struct Row<'a> {
    /// The agent's id within its behaviour.
    pub agent_id: u64,
    /// Its team. A change shows from its next episode on.
    pub team: u16,
    /// Its group, or 0 for none.
    pub group: u32,
    /// Its reward since its last row.
    pub reward: f32,
    /// Its group's reward since its last row.
    pub group_reward: f32,
    /// Whether it is the episode's first row. A terminal row is so if the episode had no decision.
    pub is_first: bool,
    /// In a terminal row, how the episode finished. Despawning ends it, unless it was interrupted.
    pub outcome: Option<Outcome>,
    /// All fields, as a policy would see them. They are finite. An agent that cannot be observed
    /// at the end, as after a despawn, repeats its last row, or has zeros if it had none.
    pub observation: &'a [f32],
    /// Whether each choice of each branch is allowed. It is empty in a terminal row.
    pub mask: &'a [bool],
    /// The continuous actions that were chosen. It is empty if none have been.
    pub continuous: &'a [f32],
    /// The choice in each branch. It is empty if none has been made.
    pub discrete: &'a [u32],
}

/// A [`Row`] without its slices.
#[derive(Clone, Copy)]
pub(super) struct Entry {
    pub(super) agent_id: u64,
    pub(super) slot: u32,
    /// Where it is in the tick's own batch, if it is from there.
    pub(super) batch_row: u32,
    pub(super) group: u32,
    pub(super) reward: f32,
    pub(super) group_reward: f32,
    pub(super) team: u16,
    pub(super) is_first: bool,
    pub(super) has_action: bool,
    pub(super) outcome: Option<Outcome>,
}

pub(super) struct RowTable {
    entries: Vec<Entry>,
    observations: Table<f32>,
    masks: Table<bool>,
    continuous: Table<f32>,
    discrete: Table<u32>,
    /// How many rows it has room for.
    capacity: usize,
}

impl RowTable {
    /// A table for rows with masks and actions.
    pub(super) fn for_deciding(spec: &Spec) -> Self {
        let actions = spec.actions();
        Self {
            masks: Table::new(0, actions.choices()),
            continuous: Table::new(0, actions.continuous()),
            discrete: Table::new(0, actions.branches().len()),
            ..Self::for_terminal(spec)
        }
    }

    /// A table for rows with observations alone.
    pub(super) fn for_terminal(spec: &Spec) -> Self {
        Self {
            entries: Vec::new(),
            observations: Table::new(0, spec.observations().width()),
            masks: Table::default(),
            continuous: Table::default(),
            discrete: Table::default(),
            capacity: 0,
        }
    }

    fn row_bytes(&self) -> usize {
        let words = self.observations.width() + self.continuous.width() + self.discrete.width();
        size_of::<Entry>() + 4 * words + self.masks.width()
    }

    pub(super) fn bytes(&self) -> usize {
        self.row_bytes() * self.capacity
    }

    /// Makes room to push `more` rows.
    pub(super) fn reserve(
        &mut self,
        more: usize,
        behavior: &str,
        memory: &mut MemoryAccount,
    ) -> Result {
        let needed = self.entries.len() + more;
        if needed > self.capacity {
            let rows = request_rows(self.capacity, needed, self.row_bytes(), behavior, memory)?;
            self.capacity = rows;
            make_room(&mut self.entries, rows);
            self.observations.grow(rows);
            self.masks.grow(rows);
            self.continuous.grow(rows);
            self.discrete.grow(rows);
        }
        Ok(())
    }

    pub(super) fn entries(&self) -> &[Entry] {
        &self.entries
    }

    pub(super) fn is_empty(&self) -> bool {
        self.entries.is_empty()
    }

    pub(super) fn clear(&mut self) {
        self.entries.clear();
    }

    /// Appends a row, for which there must be room, and returns its index.
    #[inline]
    pub(super) fn push(&mut self, entry: Entry, observation: &[f32], mask: &[bool]) -> usize {
        let index = self.entries.len();
        self.entries.push(entry);
        self.observations.set(index, observation);
        self.masks.set(index, mask);
        index
    }

    #[inline]
    pub(super) fn set_action(&mut self, index: usize, continuous: &[f32], discrete: &[u32]) {
        self.entries[index].has_action = true;
        self.continuous.set(index, continuous);
        self.discrete.set(index, discrete);
    }

    #[inline]
    pub(super) fn observation(&self, index: usize) -> &[f32] {
        self.observations.row(index)
    }

    #[inline]
    pub(super) fn action(&self, index: usize) -> ActionRow<'_> {
        let continuous = self.continuous.row(index);
        ActionRow { continuous, discrete: self.discrete.row(index), extras: &[] }
    }

    #[inline]
    pub(super) fn rows(&self) -> impl ExactSizeIterator<Item = Row<'_>> + Clone {
        (0..self.entries.len()).map(|index| self.row(index))
    }

    // Inlined, a reader pays only for the parts that it uses.
    #[inline(always)]
    fn row(&self, index: usize) -> Row<'_> {
        let entry = &self.entries[index];
        Row {
            agent_id: entry.agent_id,
            team: entry.team,
            group: entry.group,
            reward: entry.reward,
            group_reward: entry.group_reward,
            is_first: entry.is_first,
            outcome: entry.outcome,
            observation: self.observations.row(index),
            mask: self.masks.row(index),
            continuous: if entry.has_action { self.continuous.row(index) } else { &[] },
            discrete: if entry.has_action { self.discrete.row(index) } else { &[] },
        }
    }
}

/// Asks for the memory to go from `old` rows to at least `needed`, and returns how many were granted.
/// It asks for twice as many as before if that is more and there is room, so that growth is rare.
pub(super) fn request_rows(
    old: usize,
    needed: usize,
    row_bytes: usize,
    behavior: &str,
    memory: &mut MemoryAccount,
) -> Result<usize> {
    let mut request = |rows: usize| {
        memory.request_records(behavior, old * row_bytes, rows.saturating_mul(row_bytes))?;
        Ok(rows)
    };
    request(needed.max(2 * old)).or_else(|_| request(needed))
}
