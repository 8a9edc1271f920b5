//! The decisions that have been made since the last update, each linked to its agent's next row.
//!
//! Agents decide on different ticks, pause and despawn, so there is no grid of agents by time. A
//! decision is *open* until its agent is heard from again, and then *complete*. An update learns
//! from the complete ones, and the open ones are carried into the next rollout.

use super::Plan;
use crate::table::{Table, grow, make_room, split_front};
use std::ops::Range;
use throng_policies::Draws;
use throng_policies::learning::{ChosenAction, Samples};

/// What came after a row.
#[derive(Clone, Copy, Debug, PartialEq)]
pub(super) enum Next {
    /// The agent in this slot has not been heard from since.
    Open { slot: u32 },
    /// It earned this, and then observed that row, which is a later one.
    Row { reward: f32, row: u32 },
    /// It earned this, and its episode ended.
    Ended { reward: f32 },
    /// The row is there only to be valued, as the last observation of an interrupted episode is.
    Nothing,
}

pub(crate) struct Rollout {
    batch: usize,
    next: Vec<Next>,
    observations: Table<f32>,
    masks: Table<bool>,
    continuous: Table<f32>,
    discrete: Table<u32>,
    log_probabilities: Vec<f32>,
    /// The actor's memory before each decision, and after it.
    memories: Table<f32>,
    new_memories: Table<f32>,
    /// Each slot's open decision.
    open_rows: Vec<Option<u32>>,
    open_count: usize,
    complete_count: usize,
    /// The random streams of the newest rows, which have no actions yet.
    draws: Vec<Draws>,
}

/// Rows that are waiting for their actions.
pub(super) struct Undecided<'a> {
    pub(super) observations: &'a [f32],
    pub(super) masks: &'a [bool],
    pub(super) draws: &'a [Draws],
    pub(super) memories: &'a [f32],
    pub(super) samples: Samples<'a>,
    pub(super) new_memories: &'a mut [f32],
}

/// Its size.
impl Rollout {
    /// One that is full at `batch` complete decisions. It has no room until [`Self::grow`].
    pub(crate) fn new(plan: &Plan, batch: usize) -> Self {
        let spec = plan.spec();
        let actions = spec.actions();
        Self {
            batch,
            next: Vec::new(),
            observations: Table::new(0, spec.observations().width()),
            masks: Table::new(0, actions.choices()),
            continuous: Table::new(0, actions.continuous()),
            discrete: Table::new(0, actions.branches().len()),
            log_probabilities: Vec::new(),
            memories: Table::new(0, plan.actor().memory),
            new_memories: Table::new(0, plan.actor().memory),
            open_rows: Vec::new(),
            open_count: 0,
            complete_count: 0,
            draws: Vec::new(),
        }
    }

    /// It is also full at this many rows that are not open, in case most episodes are interrupted.
    fn max_closed_rows(batch: usize) -> usize {
        batch + batch / 8
    }

    /// Just short of full, each slot may have an open row, be interrupted, and decide again.
    pub(crate) fn capacity(batch: usize, slots: usize) -> usize {
        Self::max_closed_rows(batch) + 3 * slots
    }

    pub(crate) fn bytes(plan: &Plan, batch: usize, slots: usize) -> usize {
        let actions = plan.spec().actions();
        let inputs = plan.spec().observations().width() + 2 * plan.actor().memory;
        let words = inputs + actions.continuous() + actions.branches().len();
        let row_bytes =
            size_of::<Next>() + size_of::<Draws>() + 4 * (words + 1) + actions.choices();
        let slot_bytes = size_of::<Option<u32>>();
        Self::capacity(batch, slots).saturating_mul(row_bytes).saturating_add(slots * slot_bytes)
    }

    pub(crate) fn grow(&mut self, slots: usize) {
        let rows = Self::capacity(self.batch, slots);
        make_room(&mut self.next, rows);
        self.observations.grow(rows);
        self.masks.grow(rows);
        self.continuous.grow(rows);
        self.discrete.grow(rows);
        grow(&mut self.log_probabilities, rows, 0.0);
        self.memories.grow(rows);
        self.new_memories.grow(rows);
        grow(&mut self.open_rows, slots, None);
        make_room(&mut self.draws, rows);
    }

    pub(crate) fn is_full(&self) -> bool {
        let closed_rows = self.next.len() - self.open_count;
        self.complete_count >= self.batch || closed_rows >= Self::max_closed_rows(self.batch)
    }

    /// How many agents are waiting for the outcome of a decision.
    pub(crate) fn open_count(&self) -> usize {
        self.open_count
    }

    /// How many decisions an update would learn from.
    pub(crate) fn complete_count(&self) -> usize {
        self.complete_count
    }
}

/// Taking in what agents report. Each `reward` is what was earned since the slot's last row.
impl Rollout {
    /// An agent is to decide. Returns its row, whose action comes from the actor.
    #[inline]
    pub(crate) fn push_decision(
        &mut self,
        slot: usize,
        reward: f32,
        observation: &[f32],
        mask: &[bool],
        draws: Draws,
    ) -> usize {
        let row = self.next.len();
        self.inherit_memory(slot, row);
        self.close(slot, Next::Row { reward, row: row as u32 });
        self.next.push(Next::Open { slot: slot as u32 });
        self.observations.set(row, observation);
        self.masks.set(row, mask);
        self.draws.push(draws);
        self.open_rows[slot] = Some(row as u32);
        self.open_count += 1;
        row
    }

    /// Gives a new row the memory that its slot's open decision left, or none.
    #[inline]
    fn inherit_memory(&mut self, slot: usize, row: usize) {
        if self.memories.width() == 0 {
            return;
        }
        match self.open_rows[slot] {
            Some(open) => self.memories.set(row, self.new_memories.row(open as usize)),
            None => self.memories.clear(row),
        }
    }

    /// Replaces the memory that a row comes with.
    #[inline]
    pub(crate) fn set_memory(&mut self, row: usize, memory: &[f32]) {
        self.memories.set(row, memory);
    }

    /// An episode has reached a final state, after which nothing more is earned.
    pub(crate) fn end_episode(&mut self, slot: usize, reward: f32) {
        self.close(slot, Next::Ended { reward });
    }

    /// An episode is cut off, and would have gone on from this observation.
    pub(crate) fn interrupt_episode(&mut self, slot: usize, reward: f32, observation: &[f32]) {
        let row = self.next.len();
        if self.open_rows[slot].is_some() {
            self.inherit_memory(slot, row);
            self.close(slot, Next::Row { reward, row: row as u32 });
            self.next.push(Next::Nothing);
            self.observations.set(row, observation);
        }
    }

    /// The same where that observation is not known, so the last decision's stands in for it. All
    /// rows must be undecided, and so is the new one.
    pub(crate) fn interrupt_unobserved(&mut self, slot: usize, reward: f32) {
        let Some(last) = self.open_rows[slot].map(|last| last as usize) else { return };
        let row = self.next.len();
        self.close(slot, Next::Row { reward, row: row as u32 });
        self.next.push(Next::Nothing);
        self.observations.copy_row(last, row);
        self.masks.copy_row(last, row);
        self.memories.copy_row(last, row);
        self.draws.push(Draws::default());
    }

    /// What came of a slot's open decision, if it has one, will never be known.
    #[inline]
    pub(crate) fn abandon_decision(&mut self, slot: usize) {
        self.close(slot, Next::Nothing);
    }

    #[inline]
    fn close(&mut self, slot: usize, next: Next) {
        let Some(row) = self.open_rows[slot].take() else { return };
        self.next[row as usize] = next;
        self.open_count -= 1;
        self.complete_count += usize::from(next != Next::Nothing);
    }

    /// Starts the next rollout, with the open decisions.
    pub(crate) fn keep_open_rows(&mut self) {
        let mut kept = 0;
        for row in 0..self.next.len() {
            let Next::Open { slot } = self.next[row] else { continue };
            self.next[kept] = self.next[row];
            self.observations.copy_row(row, kept);
            self.masks.copy_row(row, kept);
            self.continuous.copy_row(row, kept);
            self.discrete.copy_row(row, kept);
            self.memories.copy_row(row, kept);
            self.new_memories.copy_row(row, kept);
            self.log_probabilities[kept] = self.log_probabilities[row];
            self.open_rows[slot as usize] = Some(kept as u32);
            kept += 1;
        }
        self.next.truncate(kept);
        self.complete_count = 0;
    }

    /// Drops every row.
    pub(crate) fn clear(&mut self) {
        self.next.clear();
        self.draws.clear();
        self.open_rows.fill(None);
        self.open_count = 0;
        self.complete_count = 0;
    }
}

/// Acting, which is for the newest rows. No other row may follow them until they are decided.
impl Rollout {
    pub(crate) fn undecided_rows(&self) -> Range<usize> {
        self.next.len() - self.draws.len()..self.next.len()
    }

    /// Some of those rows, in parts of `part_rows`.
    pub(super) fn undecided(
        &mut self,
        rows: Range<usize>,
        part_rows: usize,
    ) -> impl ExactSizeIterator<Item = Undecided<'_>> {
        let draws = &self.draws[rows.start - self.undecided_rows().start..][..rows.len()];
        let (count, branches) = (self.continuous.width(), self.discrete.width());
        let mut continuous = self.continuous.rows_mut(rows.clone());
        let mut discrete = self.discrete.rows_mut(rows.clone());
        let mut log_probabilities = &mut self.log_probabilities[rows.clone()];
        let mut new_memories = self.new_memories.rows_mut(rows.clone());
        let (observations, masks, memories) = (&self.observations, &self.masks, &self.memories);
        draws.chunks(part_rows).zip(rows.step_by(part_rows)).map(move |(draws, start)| {
            let rows = start..start + draws.len();
            let samples = Samples {
                continuous: split_front(&mut continuous, rows.len() * count),
                discrete: split_front(&mut discrete, rows.len() * branches),
                log_probabilities: split_front(&mut log_probabilities, rows.len()),
            };
            Undecided {
                observations: observations.rows(rows.clone()),
                masks: masks.rows(rows.clone()),
                memories: memories.rows(rows.clone()),
                new_memories: split_front(&mut new_memories, rows.len() * memories.width()),
                draws,
                samples,
            }
        })
    }

    pub(super) fn mark_decided(&mut self) {
        self.draws.clear();
    }
}

/// Reading.
impl Rollout {
    /// What came after each row.
    pub(super) fn next(&self) -> &[Next] {
        &self.next
    }

    /// The rows of the complete decisions.
    pub(super) fn complete_rows(&self) -> impl Iterator<Item = usize> + Clone {
        (0..self.next.len()).filter(|&row| self.is_complete(row))
    }

    /// The rows that [`Self::keep_open_rows`] keeps.
    pub(super) fn open_rows(&self) -> impl Iterator<Item = usize> {
        (0..self.next.len()).filter(|&row| matches!(self.next[row], Next::Open { .. }))
    }

    #[inline]
    pub(super) fn is_complete(&self, row: usize) -> bool {
        matches!(self.next[row], Next::Row { .. } | Next::Ended { .. })
    }

    /// The next row of the same episode.
    #[inline]
    pub(super) fn successor(&self, row: usize) -> Option<usize> {
        match self.next[row] {
            Next::Row { row, .. } => Some(row as usize),
            _ => None,
        }
    }

    /// The mean reward of the complete decisions.
    pub(crate) fn mean_reward(&self) -> f32 {
        let reward = |next: &Next| match *next {
            Next::Row { reward, .. } | Next::Ended { reward } => f64::from(reward),
            Next::Open { .. } | Next::Nothing => 0.0,
        };
        (self.next.iter().map(reward).sum::<f64>() / self.complete_count as f64) as f32
    }

    #[inline]
    pub(super) fn memory(&self, row: usize) -> &[f32] {
        self.memories.row(row)
    }

    #[inline]
    pub(super) fn observation(&self, row: usize) -> &[f32] {
        self.observations.row(row)
    }

    #[inline]
    pub(crate) fn action(&self, row: usize) -> ChosenAction<'_> {
        let (continuous, discrete) = (self.continuous.row(row), self.discrete.row(row));
        ChosenAction { continuous, discrete, mask: self.masks.row(row) }
    }

    /// That of the row's action, under the policy that chose it.
    #[inline]
    pub(super) fn log_probability(&self, row: usize) -> f32 {
        self.log_probabilities[row]
    }
}
