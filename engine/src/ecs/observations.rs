//! The system parameter through which a game writes the rows of its deciding agents.

use crate::{BehaviorId, Cursor, Engine, Fault, FaultKind, FieldRows, Floats, Mask};
use bevy_ecs::prelude::*;
use bevy_ecs::query::{QueryData, QueryFilter, ROQueryItem};
use bevy_ecs::system::SystemParam;
use std::marker::PhantomData;
use throng_policies::text;

impl Engine {
    /// A field of a behaviour's open batch. An unknown name is reported.
    pub(crate) fn field_rows(&mut self, behavior: BehaviorId, name: &str) -> Option<FieldRows<'_>> {
        let pass = self.observe_passes;
        let (crowd, shared) = self.crowd_mut(behavior).filter(|(crowd, _)| crowd.open.is_some())?;
        let Some(index) = crowd.fields.iter().position(|field| *field.name == *name) else {
            let detail =
                text::unknown("field", name, crowd.fields.iter().map(|field| &*field.name));
            shared.faults.report(Fault {
                detail: Some(detail.into()),
                ..crowd.fault(FaultKind::UnknownField, None)
            });
            return None;
        };
        let (work, rows, states) = crowd.open.as_mut()?.parts();
        let (row_width, columns) =
            (crowd.spec.observations().width(), crowd.fields[index].newest());
        let tensor = &mut work.observations[..rows.len() * row_width];
        Some(FieldRows {
            tensor,
            row_width,
            columns,
            field: index as u8,
            name: &crowd.fields[index].name,
            pass,
            rows,
            states,
            pool: &shared.pool,
        })
    }
}

/// Writes the observations and masks of the agents of marker `B` that decide on this tick.
///
/// Use it in the [`Observe`](crate::Observe) schedule. Each method skips the agents that its query
/// does not match, so several systems can share a field. A field that nobody writes is a fault.
///
/// ```
/// # use {bevy_ecs::prelude::*, throng::prelude::*};
/// # struct Fighter;
/// #[derive(Component)]
/// struct Body { health: f32, stance: usize, radar: Vec<f32>, ammo: u32 }
///
/// fn observe(mut rows: Observations<Fighter>, bodies: Query<&Body>) {
///     rows.fill("radar", &bodies, |body| &body.radar);
///     rows.write("self", &bodies, |body, cursor| {
///         cursor.push(body.health).one_hot(body.stance, 3);
///     });
///     rows.mask(&bodies, |body, mask| {
///         if body.ammo == 0 {
///             mask.block(0, 4);
///         }
///     });
/// }
/// ```
#[derive(SystemParam)]
pub struct Observations<'w, 's, B: 'static = ()> {
    engine: ResMut<'w, Engine>,
    chosen: Local<'s, Option<BehaviorId>>,
    marker: PhantomData<fn() -> B>,
}

impl Observations<'_, '_> {
    /// Chooses the behaviour to write to, where it has no marker type. The choice lasts until the
    /// system makes another.
    pub fn of(&mut self, behavior: BehaviorId) -> &mut Self {
        *self.chosen = Some(behavior);
        self
    }
}

impl<B> Observations<'_, '_, B> {
    fn behavior(&self) -> BehaviorId {
        self.chosen.or_else(|| self.engine.behavior::<B>()).unwrap_or(BehaviorId::NONE)
    }

    /// The deciding agents, in row order.
    pub fn entities(&self) -> impl Iterator<Item = Entity> + '_ {
        let batch = self.engine.crowd(self.behavior()).and_then(|crowd| crowd.open.as_ref());
        batch.into_iter().flat_map(|batch| &batch.rows).map(|row| row.entity)
    }

    /// One field of all rows, for data that does not come from one query. It is `None` if no agent
    /// decides on this tick.
    pub fn field(&mut self, field: &str) -> Option<FieldRows<'_>> {
        let behavior = self.behavior();
        self.engine.field_rows(behavior, field)
    }

    /// Writes a whole field from one value: a float, a vector, a tuple or a slice.
    pub fn fill<'q, 's, D: QueryData, F: QueryFilter, T: Floats>(
        &mut self,
        field: &str,
        query: &'q Query<'_, 's, D, F>,
        mut value: impl FnMut(ROQueryItem<'q, 's, D>) -> T,
    ) {
        self.write(field, query, |item, cursor| {
            cursor.push(value(item));
        });
    }

    /// Like [`Self::fill`], but shared with idle workers when there are many rows.
    pub fn par_fill<'q, 's, D: QueryData, F: QueryFilter, T: Floats>(
        &mut self,
        field: &str,
        query: &'q Query<'_, 's, D, F>,
        value: impl Fn(ROQueryItem<'q, 's, D>) -> T + Sync,
    ) {
        self.par_write(field, query, |item, cursor| {
            cursor.push(value(item));
        });
    }

    /// Writes a field piece by piece, through a cursor.
    pub fn write<'q, 's, D: QueryData, F: QueryFilter>(
        &mut self,
        field: &str,
        query: &'q Query<'_, 's, D, F>,
        mut write: impl FnMut(ROQueryItem<'q, 's, D>, &mut Cursor),
    ) {
        if let Some(mut rows) = self.field(field) {
            rows.for_each(|entity, cursor| {
                query.get(entity).map_or((), |item| write(item, cursor))
            });
        }
    }

    /// Like [`Self::write`], but shared with idle workers when there are many rows.
    pub fn par_write<'q, 's, D: QueryData, F: QueryFilter>(
        &mut self,
        field: &str,
        query: &'q Query<'_, 's, D, F>,
        write: impl Fn(ROQueryItem<'q, 's, D>, &mut Cursor) + Sync,
    ) {
        if let Some(mut rows) = self.field(field) {
            rows.par_for_each(|entity, cursor| {
                query.get(entity).map_or((), |item| write(item, cursor))
            });
        }
    }

    /// Blocks discrete choices for this decision.
    pub fn mask<'q, 's, D: QueryData, F: QueryFilter>(
        &mut self,
        query: &'q Query<'_, 's, D, F>,
        mut write: impl FnMut(ROQueryItem<'q, 's, D>, &mut Mask),
    ) {
        let behavior = self.behavior();
        let Some((crowd, _)) = self.engine.crowd_mut(behavior) else { return };
        let Some((work, rows, states)) = crowd.open.as_mut().map(|batch| batch.parts()) else {
            return;
        };
        for (index, (row, state)) in rows.iter().zip(states).enumerate() {
            if let Ok(item) = query.get(row.entity) {
                write(
                    item,
                    &mut Mask {
                        allowed: work.masks.row_mut(index),
                        actions: crowd.spec.actions(),
                        state,
                    },
                );
            }
        }
    }

    /// Like [`Self::mask`], but shared with idle workers when there are many rows.
    pub fn par_mask<'q, 's, D: QueryData, F: QueryFilter>(
        &mut self,
        query: &'q Query<'_, 's, D, F>,
        write: impl Fn(ROQueryItem<'q, 's, D>, &mut Mask) + Sync,
    ) {
        const ROWS_IN_A_CHUNK: usize = 512;
        let behavior = self.behavior();
        let Some((crowd, shared)) = self.engine.crowd_mut(behavior) else { return };
        let Some((work, rows, states)) = crowd.open.as_mut().map(|batch| batch.parts()) else {
            return;
        };
        let (actions, width) = (crowd.spec.actions(), work.masks.width());
        if width == 0 {
            // There is nothing to block, which each call reports.
            return self.mask(query, write);
        }
        let masks = work.masks.rows_mut(0..rows.len()).chunks_mut(ROWS_IN_A_CHUNK * width);
        let chunks =
            masks.zip(rows.chunks(ROWS_IN_A_CHUNK)).zip(states.chunks_mut(ROWS_IN_A_CHUNK));
        shared.pool.for_each(chunks, |((masks, rows), states)| {
            for ((allowed, row), state) in masks.chunks_exact_mut(width).zip(rows).zip(states) {
                if let Ok(item) = query.get(row.entity) {
                    write(item, &mut Mask { allowed, actions, state });
                }
            }
        });
    }
}
