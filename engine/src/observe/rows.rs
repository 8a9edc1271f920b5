//! The rows that a game's systems are writing, wherever they are kept.

use super::{AgentLookup, FieldContext, FieldRows, Mask, MaskContext, RowState};
use crate::pool::Pool;
use crate::sensing::DeferredFields;
use bevy_ecs::entity::Entity;
use std::ops::Range;
use throng_policies::{ActionSpec, Spec};

/// Whose a row is.
#[derive(Clone, Copy)]
pub(crate) struct Row {
    pub(crate) entity: Entity,
    pub(crate) slot: u32,
    /// The slot's epoch when it was selected. The row is ignored if that has moved on.
    pub(crate) epoch: u32,
}

/// Where a field is in each row.
pub(crate) struct FieldTarget<'a> {
    pub(crate) index: usize,
    pub(crate) name: &'a str,
    pub(crate) columns: Range<usize>,
    /// The type that it was declared with, if any.
    pub(crate) type_name: Option<&'static str>,
}

/// Rows that can be written. Each slice holds exactly `rows.len()` of them.
pub(crate) struct RowsMut<'a> {
    pub(crate) spec: &'a Spec,
    pub(crate) observations: &'a mut [f32],
    pub(crate) masks: &'a mut [bool],
    pub(crate) rows: &'a [Row],
    pub(crate) states: &'a mut [RowState],
    /// `None` if the rows are needed at once.
    pub(crate) deferred: Option<&'a mut DeferredFields>,
}

impl<'a> RowsMut<'a> {
    pub(crate) fn into_field(
        self,
        behavior: &'a str,
        field: FieldTarget<'a>,
        agents: AgentLookup<'a>,
        context: FieldContext<'a>,
    ) -> FieldRows<'a> {
        FieldRows {
            tensor: self.observations,
            row_width: self.spec.observations().width(),
            columns: field.columns,
            field: field.index as u8,
            name: field.name,
            behavior,
            agents,
            rows: self.rows,
            states: self.states,
            deferred: self.deferred,
            context,
        }
    }

    #[inline]
    pub(crate) fn for_each_mask(self, context: MaskContext, write: impl FnMut(Entity, &mut Mask)) {
        write_masks(self.spec.actions(), self.masks, self.rows, self.states, &context, write);
    }

    /// Like [`Self::for_each_mask`], but shared with idle workers when there are many rows.
    pub(crate) fn par_for_each_mask(
        self,
        context: MaskContext,
        pool: &Pool,
        write: impl Fn(Entity, &mut Mask) + Sync,
    ) {
        const CHUNK_ROWS: usize = 512;
        let actions = self.spec.actions();
        if actions.choices() == 0 {
            // There is nothing to block, which each call reports.
            return self.for_each_mask(context, write);
        }
        let chunks = self
            .masks
            .chunks_mut(CHUNK_ROWS * actions.choices())
            .zip(self.rows.chunks(CHUNK_ROWS))
            .zip(self.states.chunks_mut(CHUNK_ROWS));
        pool.for_each(chunks, |((masks, rows), states)| {
            write_masks(actions, masks, rows, states, &context, &write);
        });
    }
}

#[inline]
fn write_masks(
    actions: &ActionSpec,
    masks: &mut [bool],
    rows: &[Row],
    states: &mut [RowState],
    context: &MaskContext,
    mut write: impl FnMut(Entity, &mut Mask),
) {
    let width = actions.choices();
    for (index, (row, state)) in rows.iter().zip(states).enumerate() {
        let allowed = &mut masks[index * width..][..width];
        write(row.entity, &mut Mask { allowed, actions, state, row, context });
    }
}
