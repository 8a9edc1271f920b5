//! One field of every deciding agent's row.

use super::{Cursor, RowState};
use crate::batch::Row;
use crate::pool::Pool;
use bevy_ecs::entity::Entity;
use std::ops::Range;

/// The fewest rows in a parallel chunk: even a plain copy then takes about as long as a wake-up.
const FEWEST_ROWS_IN_A_CHUNK: usize = 256;

/// One field of the rows of the agents that decide on this tick.
pub struct FieldRows<'a> {
    pub(crate) tensor: &'a mut [f32],
    pub(crate) row_width: usize,
    /// For a stacked field, the newest frame.
    pub(crate) columns: Range<usize>,
    pub(crate) field: u8,
    pub(crate) rows: &'a [Row],
    pub(crate) states: &'a mut [RowState],
    pub(crate) pool: &'a Pool,
}

impl FieldRows<'_> {
    /// The deciding agents, in row order.
    pub fn entities(&self) -> impl ExactSizeIterator<Item = Entity> + '_ {
        self.rows.iter().map(|row| row.entity)
    }

    /// Calls `write` for each deciding agent. Leave the cursor unused to skip one.
    #[inline]
    pub fn for_each(&mut self, mut write: impl FnMut(Entity, &mut Cursor)) {
        let rows =
            self.tensor.chunks_exact_mut(self.row_width).zip(self.rows).zip(&mut *self.states);
        for ((values, row), state) in rows {
            let mut cursor = Cursor::new(&mut values[self.columns.clone()]);
            write(row.entity, &mut cursor);
            cursor.finish(self.field, state);
        }
    }

    /// Like [`Self::for_each`], but shared with idle workers when there are many rows.
    pub fn par_for_each(&mut self, write: impl Fn(Entity, &mut Cursor) + Sync) {
        let Self { row_width, field, pool, ref columns, .. } = *self;
        let chunk = (self.rows.len() / (8 * (pool.workers() + 1))).max(FEWEST_ROWS_IN_A_CHUNK);
        let chunks = self
            .tensor
            .chunks_mut(chunk.saturating_mul(row_width))
            .zip(self.rows.chunks(chunk))
            .zip(self.states.chunks_mut(chunk));
        pool.for_each(chunks, |((tensor, rows), states)| {
            FieldRows { tensor, row_width, columns: columns.clone(), field, rows, states, pool }
                .for_each(&write);
        });
    }
}
