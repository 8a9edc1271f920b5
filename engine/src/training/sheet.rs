//! Rows that have been copied out of a batch for a trainer or a recorder.

use crate::Outcome;
use crate::held::ActionTable;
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

#[derive(Clone, Copy)]
pub(super) struct Entry {
    pub(super) slot: u32,
    /// Where a deciding row is in the open batch.
    pub(super) batch_row: Option<u32>,
    pub(super) has_action: bool,
    /// All but the slices.
    pub(super) row: Row<'static>,
}

pub(super) struct Sheet {
    pub(super) entries: Vec<Entry>,
    pub(super) observations: Vec<f32>,
    masks: Vec<bool>,
    pub(super) actions: ActionTable,
}

impl Sheet {
    pub(super) fn new(spec: &Spec) -> Self {
        let actions = ActionTable::new(0, spec);
        Self { entries: Vec::new(), observations: Vec::new(), masks: Vec::new(), actions }
    }

    pub(super) fn push(&mut self, entry: Entry, observation: &[f32], mask: &[bool]) {
        self.entries.push(entry);
        self.observations.extend_from_slice(observation);
        self.masks.extend_from_slice(mask);
        self.actions.continuous.grow(self.entries.capacity());
        self.actions.discrete.grow(self.entries.capacity());
    }

    pub(super) fn set_action(&mut self, index: usize, continuous: &[f32], discrete: &[u32]) {
        self.entries[index].has_action = true;
        self.actions.continuous.set(index, continuous);
        self.actions.discrete.set(index, discrete);
    }

    pub(super) fn clear(&mut self) {
        self.entries.clear();
        self.observations.clear();
        self.masks.clear();
    }

    pub(super) fn rows(&self) -> impl ExactSizeIterator<Item = Row<'_>> + Clone {
        let count = self.entries.len().max(1);
        let (width, choices) = (self.observations.len() / count, self.masks.len() / count);
        self.entries.iter().enumerate().map(move |(index, entry)| Row {
            observation: &self.observations[index * width..][..width],
            mask: &self.masks[index * choices..][..choices],
            continuous: if entry.has_action { self.actions.continuous.row(index) } else { &[] },
            discrete: if entry.has_action { self.actions.discrete.row(index) } else { &[] },
            ..entry.row
        })
    }
}
