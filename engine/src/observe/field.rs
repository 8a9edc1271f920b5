//! One field of every deciding agent's row.

use super::{Cursor, Row, RowState};
use crate::pool::Pool;
use bevy_ecs::entity::Entity;
use std::ops::Range;

/// The fewest rows in a parallel chunk: even a plain copy then takes about as long as a wake-up.
const MIN_CHUNK_ROWS: usize = 256;

/// One field of the rows of the agents that decide on this tick.
pub struct FieldRows<'a> {
    pub(super) tensor: &'a mut [f32],
    pub(super) row_width: usize,
    /// For a stacked field, the newest frame.
    pub(super) columns: Range<usize>,
    pub(super) field: u8,
    pub(super) name: &'a str,
    pub(super) pass: u64,
    pub(super) rows: &'a [Row],
    pub(super) states: &'a mut [RowState],
    pub(super) pool: &'a Pool,
}

impl<'a> FieldRows<'a> {
    /// The field's name.
    pub fn name(&self) -> &'a str {
        self.name
    }

    /// A number that all fields share until the world is observed again. Sensors can compare it to
    /// do common work, such as updating a spatial index, once and only when one of them runs.
    pub fn pass(&self) -> u64 {
        self.pass
    }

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
        self.par_for_each_by(MIN_CHUNK_ROWS, write);
    }

    /// Like [`Self::par_for_each`], for costly rows: `fewest_rows` are already worth a wake-up.
    pub fn par_for_each_by(
        &mut self,
        fewest_rows: usize,
        write: impl Fn(Entity, &mut Cursor) + Sync,
    ) {
        let Self { row_width, pool, ref columns, field, name, pass, .. } = *self;
        let chunk = (self.rows.len() / (8 * (pool.workers() + 1))).max(fewest_rows).max(1);
        let chunks = self
            .tensor
            .chunks_mut(chunk.saturating_mul(row_width))
            .zip(self.rows.chunks(chunk))
            .zip(self.states.chunks_mut(chunk));
        pool.for_each(chunks, |((tensor, rows), states)| {
            let columns = columns.clone();
            FieldRows { tensor, row_width, columns, field, name, pass, rows, states, pool }
                .for_each(&write);
        });
    }
}
