//! A buffer for observing agents outside their decisions: for terminal rows, and for a player's.

use super::row_table::request_rows;
use crate::core::BehaviorState;
use crate::error::Result;
use crate::memory::MemoryAccount;
use crate::observe::{Row, RowState, RowsMut};
use crate::table::{Table, make_room};
use throng_policies::Spec;

pub(super) struct ExtraRows {
    rows: Vec<Row>,
    states: Vec<RowState>,
    observations: Table<f32>,
    masks: Table<bool>,
    /// How many rows it has room for.
    capacity: usize,
}

impl ExtraRows {
    pub(super) fn new(spec: &Spec) -> Self {
        Self {
            rows: Vec::new(),
            states: Vec::new(),
            observations: Table::new(0, spec.observations().width()),
            masks: Table::new(0, spec.actions().choices()),
            capacity: 0,
        }
    }

    fn row_bytes(&self) -> usize {
        let tensors = size_of::<f32>() * self.observations.width() + self.masks.width();
        size_of::<Row>() + size_of::<RowState>() + tensors
    }

    pub(super) fn bytes(&self) -> usize {
        self.row_bytes() * self.capacity
    }

    /// Gives each of `slots` an unwritten row, in the order of their agents' ids.
    pub(super) fn open(
        &mut self,
        behavior: &BehaviorState,
        slots: impl Iterator<Item = usize> + Clone,
        memory: &mut MemoryAccount,
    ) -> Result {
        let count = slots.clone().count();
        if count > self.capacity {
            let rows =
                request_rows(self.capacity, count, self.row_bytes(), behavior.name(), memory)?;
            self.capacity = rows;
            make_room(&mut self.rows, rows);
            make_room(&mut self.states, rows);
            self.observations.grow(rows);
            self.masks.grow(rows);
        }
        let roster = behavior.roster();
        self.rows.extend(slots.map(|slot| roster.row(slot)));
        self.rows.sort_unstable_by_key(|row| roster[row.slot as usize].id());
        self.states.resize(count, RowState::default());
        self.masks.rows_mut(0..count).fill(true);
        Ok(())
    }

    pub(super) fn rows(&self) -> &[Row] {
        &self.rows
    }

    pub(super) fn rows_mut<'a>(&'a mut self, spec: &'a Spec) -> RowsMut<'a> {
        let count = self.rows.len();
        RowsMut {
            spec,
            observations: self.observations.rows_mut(0..count),
            masks: self.masks.rows_mut(0..count),
            rows: &self.rows,
            states: &mut self.states,
            deferred: None,
        }
    }

    pub(super) fn clear(&mut self) {
        self.rows.clear();
        self.states.clear();
    }
}
