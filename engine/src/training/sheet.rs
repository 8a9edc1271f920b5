//! Rows that have been copied out of a batch for a trainer or a recorder.

use crate::Outcome;
use crate::held::ActionTable;
use crate::memory::Table;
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
    /// Where a row of the tick's own batch is in it.
    pub(super) batch_row: u32,
    pub(super) group: u32,
    pub(super) reward: f32,
    pub(super) group_reward: f32,
    pub(super) team: u16,
    pub(super) is_first: bool,
    pub(super) has_action: bool,
    pub(super) outcome: Option<Outcome>,
}

/// Its tables have room for as many rows as `entries` has.
pub(super) struct Sheet {
    pub(super) entries: Vec<Entry>,
    pub(super) observations: Table<f32>,
    masks: Table<bool>,
    pub(super) actions: ActionTable,
}

impl Sheet {
    pub(super) fn new(spec: &Spec, has_masks: bool) -> Self {
        Self {
            entries: Vec::new(),
            observations: Table::new(0, spec.observations().width()),
            masks: Table::new(0, if has_masks { spec.actions().choices() } else { 0 }),
            actions: ActionTable::new(0, spec),
        }
    }

    #[inline]
    pub(super) fn push(&mut self, entry: Entry, observation: &[f32], mask: &[bool]) {
        let index = self.entries.len();
        if index == self.entries.capacity() {
            self.grow();
        }
        self.entries.push(entry);
        self.observations.set(index, observation);
        self.masks.set(index, mask);
    }

    #[cold]
    fn grow(&mut self) {
        self.entries.reserve(1);
        let rows = self.entries.capacity();
        self.observations.grow(rows);
        self.masks.grow(rows);
        self.actions.continuous.grow(rows);
        self.actions.discrete.grow(rows);
    }

    #[inline]
    pub(super) fn set_action(&mut self, index: usize, continuous: &[f32], discrete: &[u32]) {
        self.entries[index].has_action = true;
        self.actions.continuous.set(index, continuous);
        self.actions.discrete.set(index, discrete);
    }

    /// Gives the row that was pushed last the action that was chosen for it elsewhere.
    pub(super) fn copy_last_action(&mut self, source: &ActionTable, from: usize) {
        let last = self.entries.len() - 1;
        self.set_action(last, source.continuous.row(from), source.discrete.row(from));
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
            continuous: if entry.has_action { self.actions.continuous.row(index) } else { &[] },
            discrete: if entry.has_action { self.actions.discrete.row(index) } else { &[] },
        }
    }
}
