//! The system parameter through which a game writes the rows of its deciding agents.

use super::table_index::TableIndex;
use crate::observe::Row;
use crate::{Agent, AgentInfo, BehaviorId, Cursor, Engine, FieldRows, Floats, Mask};
use bevy_ecs::entity::Entities;
use bevy_ecs::prelude::*;
use bevy_ecs::query::{QueryData, QueryFilter, ROQueryItem};
use bevy_ecs::system::SystemParam;
use std::any::type_name;
use std::marker::PhantomData;

/// Filling this many rows from a table takes about as long as waking a worker.
const MIN_TABLE_CHUNK_ROWS: usize = 2048;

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
    locations: &'w Entities,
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

    /// The tick that is running.
    pub fn tick(&self) -> u64 {
        self.engine.tick()
    }

    /// The deciding agents, in row order.
    pub fn entities(&self) -> impl Iterator<Item = Entity> + '_ {
        let rows = self.engine.rows(self.behavior()).unwrap_or_default();
        rows.iter().map(|row| row.entity)
    }

    /// One field of all rows, for data that does not come from one query. It is `None` if no agent
    /// decides on this tick.
    pub fn field(&mut self, field: &str) -> Option<FieldRows<'_>> {
        let behavior = self.behavior();
        self.engine.field_rows(behavior, field, None)
    }

    /// The same, for values of type `T`.
    fn field_of<T>(&mut self, field: &str) -> Option<FieldRows<'_>> {
        let behavior = self.behavior();
        self.engine.field_rows(behavior, field, Some(type_name::<T>()))
    }

    /// Writes a whole field from one value: a float, a vector, a tuple or a slice. A field from
    /// [`Behavior::observation`](crate::Behavior::observation) takes its own type, or a reference to it.
    pub fn fill<'q, 's, D: QueryData, F: QueryFilter, T: Floats>(
        &mut self,
        field: &str,
        query: &'q Query<'_, 's, D, F>,
        mut value: impl FnMut(ROQueryItem<'q, 's, D>) -> T,
    ) {
        let Some(mut rows) = self.field_of::<T>(field) else { return };
        rows.for_each(|entity, cursor| {
            if let Ok(item) = query.get(entity) {
                cursor.push(value(item));
            }
        });
    }

    /// Like [`Self::fill`], with each agent's id, team and episode time.
    pub fn fill_with_agent<'q, 's, D: QueryData, F: QueryFilter, T: Floats>(
        &mut self,
        field: &str,
        query: &'q Query<'_, 's, D, F>,
        mut value: impl FnMut(ROQueryItem<'q, 's, D>, AgentInfo) -> T,
    ) {
        let Some(mut rows) = self.field_of::<T>(field) else { return };
        rows.for_each_agent(|agent, cursor| {
            if let Ok(item) = query.get(agent.entity) {
                cursor.push(value(item, agent));
            }
        });
    }

    /// Like [`Self::fill`], but shared with idle workers when there are many rows.
    pub fn par_fill<'q, 's, D: QueryData, F: QueryFilter, T: Floats>(
        &mut self,
        field: &str,
        query: &'q Query<'_, 's, D, F>,
        value: impl Fn(ROQueryItem<'q, 's, D>) -> T + Sync,
    ) {
        let Some(mut rows) = self.field_of::<T>(field) else { return };
        rows.par_for_each(|entity, cursor| {
            if let Ok(item) = query.get(entity) {
                cursor.push(value(item));
            }
        });
    }

    /// Like [`Self::par_fill`], for a table's `agents` as `contiguous_iter` gives them. `value` gets
    /// the index of each one that decides. Agents that were spawned in a row need no look-up.
    ///
    /// ```
    /// # use {bevy_ecs::prelude::*, throng::prelude::*};
    /// # struct Ball;
    /// # #[derive(Component)] struct Height(f32);
    /// fn observe(mut rows: Observations<Ball>, balls: Query<(&Agent<Ball>, &Height)>) -> Result {
    ///     for (table, heights) in balls.contiguous_iter()? {
    ///         rows.fill_table("height", table, |index| heights[index].0);
    ///     }
    ///     Ok(())
    /// }
    /// ```
    pub fn fill_table<T: Floats>(
        &mut self,
        field: &str,
        agents: &[Agent<B>],
        value: impl Fn(usize) -> T + Sync,
    ) {
        let behavior = self.behavior();
        let Some(state) = self.engine.state(behavior) else { return };
        let Some(table) = TableIndex::new(agents, state, self.locations) else { return };
        let Some(mut rows) = self.engine.field_rows(behavior, field, Some(type_name::<T>())) else {
            return;
        };
        rows.par_for_each_row(MIN_TABLE_CHUNK_ROWS, || {
            let (mut table, value) = (table.clone(), &value);
            move |row: &Row, cursor: &mut Cursor| {
                if let Some(index) = table.find(row) {
                    cursor.push(value(index));
                }
            }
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
                if let Ok(item) = query.get(entity) {
                    write(item, cursor);
                }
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
                if let Ok(item) = query.get(entity) {
                    write(item, cursor);
                }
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
        if let Some((rows, context, _)) = self.engine.mask_rows(behavior) {
            rows.for_each_mask(context, |entity, mask| {
                if let Ok(item) = query.get(entity) {
                    write(item, mask);
                }
            });
        }
    }

    /// Like [`Self::mask`], but shared with idle workers when there are many rows.
    pub fn par_mask<'q, 's, D: QueryData, F: QueryFilter>(
        &mut self,
        query: &'q Query<'_, 's, D, F>,
        write: impl Fn(ROQueryItem<'q, 's, D>, &mut Mask) + Sync,
    ) {
        let behavior = self.behavior();
        if let Some((rows, context, pool)) = self.engine.mask_rows(behavior) {
            rows.par_for_each_mask(context, pool, |entity, mask| {
                if let Ok(item) = query.get(entity) {
                    write(item, mask);
                }
            });
        }
    }
}
