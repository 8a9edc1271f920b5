//! One field of every deciding agent's row.

use super::{AgentInfo, AgentLookup, Cursor, Row, RowState, accept_field};
use crate::fault::{Faults, MESSAGES_PER_TICK};
use crate::memory::MemoryAccount;
use crate::pool::Pool;
use crate::sensing::{DeferredFields, SensorContext, View};
use crate::warnings::warn;
use bevy_ecs::entity::Entity;
use std::fmt;
use std::ops::Range;
use std::sync::Arc;

/// The fewest rows in a parallel chunk: even a plain copy then takes about as long as a wake-up.
const MIN_CHUNK_ROWS: usize = 256;
/// The same for work that is worth deferring, which takes about a microsecond a row.
const MIN_SENSED_CHUNK_ROWS: usize = 32;
/// The same for capturing, which is a look-up or two for each row.
const MIN_CAPTURED_CHUNK_ROWS: usize = 2048;
/// The values that are written before any is checked: 8 kB, which stays in L1.
const BLOCK_VALUES: usize = 2048;
const MAX_BLOCK_ROWS: usize = 64;
/// Beyond this many views of one type, more are made only when they are needed.
const MAX_VIEWS_MADE_AHEAD: usize = 8;

/// The parts of the engine that writing a field may need.
pub(crate) struct FieldContext<'a> {
    pub(crate) pass: u64,
    pub(crate) pool: &'a Pool,
    pub(crate) sensors: &'a mut SensorContext,
    pub(crate) memory: &'a mut MemoryAccount,
    pub(crate) faults: &'a mut Faults,
    /// How many views of one type can be in use at once.
    pub(crate) views: usize,
}

/// One field of the rows of the agents that decide on this tick.
pub struct FieldRows<'a> {
    pub(super) tensor: &'a mut [f32],
    pub(super) row_width: usize,
    /// For a stacked field, the newest frame.
    pub(super) columns: Range<usize>,
    pub(super) field: u8,
    pub(super) name: &'a str,
    pub(super) behavior: &'a str,
    pub(super) agents: AgentLookup<'a>,
    pub(super) rows: &'a [Row],
    pub(super) states: &'a mut [RowState],
    /// `None` if the rows are needed at once.
    pub(super) deferred: Option<&'a mut DeferredFields>,
    pub(super) context: FieldContext<'a>,
}

/// Writing at once.
impl<'a> FieldRows<'a> {
    /// The field's name.
    pub fn name(&self) -> &'a str {
        self.name
    }

    /// A number that all fields share until the world is observed again. Sensors can compare it to
    /// do common work, such as updating a spatial index, once and only when one of them runs.
    pub fn pass(&self) -> u64 {
        self.context.pass
    }

    /// The deciding agents, in row order.
    pub fn entities(&self) -> impl ExactSizeIterator<Item = Entity> + '_ {
        self.rows.iter().map(|row| row.entity)
    }

    /// The tick that is running.
    pub fn tick(&self) -> u64 {
        self.agents.tick()
    }

    /// The deciding agents with their ids, teams and episode times, in row order.
    pub fn agents(&self) -> impl ExactSizeIterator<Item = AgentInfo> + use<'a> {
        let agents = self.agents;
        self.rows.iter().map(move |row| agents.get(row))
    }

    /// Like [`Self::for_each`], with each agent's id, team and episode time.
    #[inline]
    pub fn for_each_agent(&mut self, mut write: impl FnMut(AgentInfo, &mut Cursor)) {
        let agents = self.agents;
        self.for_each_row(|row, cursor| write(agents.get(row), cursor));
    }

    /// Calls `write` for each deciding agent. Leave the cursor unused to skip one.
    #[inline]
    pub fn for_each(&mut self, mut write: impl FnMut(Entity, &mut Cursor)) {
        self.for_each_row(|row, cursor| write(row.entity, cursor));
    }

    #[inline]
    fn for_each_row(&mut self, write: impl FnMut(&Row, &mut Cursor)) {
        let tensor = (&mut *self.tensor, self.row_width);
        write_rows(tensor, self.rows, self.states, (self.field, self.columns.clone()), write);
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
        self.par_for_each_row(fewest_rows, || {
            |row: &Row, cursor: &mut Cursor| write(row.entity, cursor)
        });
    }

    /// Shares the rows out in chunks, each of which gets a writer of its own.
    pub(crate) fn par_for_each_row<W: FnMut(&Row, &mut Cursor)>(
        &mut self,
        fewest_rows: usize,
        writer: impl Fn() -> W + Sync,
    ) {
        let chunk = self.chunk_rows(fewest_rows);
        let row_width = self.row_width;
        let field = (self.field, self.columns.clone());
        let timer = self.context.sensors.worker_timer();
        let chunks = self
            .tensor
            .chunks_mut(chunk.saturating_mul(row_width))
            .zip(self.rows.chunks(chunk))
            .zip(self.states.chunks_mut(chunk));
        self.context.pool.for_each(chunks, |((tensor, rows), states)| {
            let tensor = (tensor, row_width);
            timer.time_on_workers(|| write_rows(tensor, rows, states, field.clone(), writer()));
        });
    }

    fn chunk_rows(&self, fewest_rows: usize) -> usize {
        (self.rows.len() / (8 * (self.context.pool.workers() + 1))).max(fewest_rows).max(1)
    }

    /// Gives a warning that names the behaviour and the field. It goes to the log, or to stderr if
    /// the game has no logger. Each call gives one, so a sensor should not repeat itself.
    pub fn warn(&self, message: impl fmt::Display) {
        warn(format_args!("behaviour `{}`, field `{}`: {message}", self.behavior, self.name));
    }

    /// Says why agents were skipped, such as "it has no `Velocity`". If nothing else writes the
    /// field, that is the message of their [`Fault`](crate::Fault).
    ///
    /// `cause` writes it for the first 64 agents whose field is still unwritten, so call this last.
    pub fn explain_unwritten(
        &mut self,
        cause: impl Fn(Entity, &mut fmt::Formatter) -> fmt::Result,
    ) {
        let bit = 1 << self.field;
        let is_unwritten = |&index: &usize| {
            let state = &self.states[index];
            let deferred = self.deferred.as_ref().map_or(0, |deferred| deferred.pending(index));
            (state.written | deferred) & bit == 0 && state.error.is_none()
        };
        for index in (0..self.rows.len()).filter(is_unwritten).take(MESSAGES_PER_TICK) {
            let entity = self.rows[index].entity;
            let cause = fmt::from_fn(|formatter| cause(entity, formatter));
            self.context.faults.omissions().add(entity, self.name, cause);
        }
    }
}

/// Reading values back just after they were stored in pieces stalls the CPU until all before it is
/// done. So a block of rows is written first, and then checked.
#[inline]
fn write_rows(
    (tensor, row_width): (&mut [f32], usize),
    rows: &[Row],
    states: &mut [RowState],
    (field, columns): (u8, Range<usize>),
    mut write: impl FnMut(&Row, &mut Cursor),
) {
    let block = (BLOCK_VALUES / columns.len().max(1)).clamp(1, MAX_BLOCK_ROWS);
    let mut are_full = [false; MAX_BLOCK_ROWS];
    let blocks = rows.chunks(block).zip(states.chunks_mut(block));
    for (tensor, (rows, states)) in tensor.chunks_mut(block * row_width).zip(blocks) {
        for (index, (row, state)) in rows.iter().zip(&mut *states).enumerate() {
            let mut cursor = Cursor::new(&mut tensor[index * row_width..][columns.clone()]);
            write(row, &mut cursor);
            are_full[index] = cursor.finish(field, state);
        }
        for (index, (state, is_full)) in states.iter_mut().zip(&are_full).enumerate() {
            if *is_full {
                accept_field(&tensor[index * row_width..][columns.clone()], field, state);
            }
        }
    }
}

/// Writing later, off the frame.
impl FieldRows<'_> {
    /// Copies part of the world into a view that no batch is using, for [`Self::defer`].
    ///
    /// The engine keeps its views and reuses them, so `capture` must clear what is there. The view
    /// stays as it is for as long as anybody holds it.
    pub fn capture_view<V: View + Default>(&self, capture: impl FnOnce(&mut V)) -> Arc<V> {
        let in_flight = if self.deferred.is_some() { self.context.views } else { 1 };
        self.context.sensors.capture_view(in_flight.min(MAX_VIEWS_MADE_AHEAD), capture)
    }

    /// Runs the steps that a view has left, for a sensor that reads it at once.
    pub fn prepare_view(&self, view: &impl View) {
        self.context.sensors.prepare_view(view, self.context.pool);
    }

    /// Leaves the field to the batch, which computes it in the background or in slices.
    ///
    /// `capture` is called now, and copies what is needed of each agent. With `None` it skips one.
    /// `write` is called before the agent's policy, on any thread, once the view is ready. What is
    /// written to an agent's field after this call takes its place.
    ///
    /// If a trainer or a recorder needs the rows, or if the views do not fit under the memory
    /// limit, `write` too is called now.
    ///
    /// ```
    /// # use {bevy_ecs::prelude::*, std::sync::Arc, throng::prelude::*};
    /// # fn shortest_way_home(from: u32) -> f32 { 0.0 }
    /// #[derive(Component)]
    /// struct Square(u32);
    ///
    /// #[derive(Resource)]
    /// struct NoView(Arc<()>);
    ///
    /// fn observe(mut rows: Observations<Square>, squares: Query<&Square>, no_view: Res<NoView>) {
    ///     let Some(mut rows) = rows.field("way home") else { return };
    ///     rows.defer(
    ///         &no_view.0,
    ///         |agent| Some(squares.get(agent).ok()?.0),
    ///         |_, &square, cursor| {
    ///             cursor.push(shortest_way_home(square));
    ///         },
    ///     );
    /// }
    /// ```
    pub fn defer<V: View, T: Copy + Send + Sync + 'static>(
        &mut self,
        view: &Arc<V>,
        capture: impl Fn(Entity) -> Option<T> + Sync,
        write: impl Fn(&V, &T, &mut Cursor) + Send + Sync + 'static,
    ) {
        let chunk = self.chunk_rows(MIN_CAPTURED_CHUNK_ROWS);
        let FieldContext { pool, sensors, memory, .. } = &mut self.context;
        if let Some(deferred) = &mut self.deferred
            && sensors.count_views(memory)
            && deferred.admit::<T>(self.field, memory)
        {
            let capture_all = |inputs: &mut [Option<T>]| {
                let chunks = inputs.chunks_mut(chunk).zip(self.rows.chunks(chunk));
                pool.for_each(chunks, |(inputs, rows)| {
                    sensors.worker_timer().time_on_workers(|| {
                        for (input, row) in inputs.iter_mut().zip(rows) {
                            *input = capture(row.entity);
                        }
                    });
                });
            };
            let field = (self.field, self.columns.clone());
            return deferred.defer(field, self.states, capture_all, (view.clone(), write));
        }
        self.prepare_view(&**view);
        self.par_for_each_by(MIN_SENSED_CHUNK_ROWS, |entity, cursor| {
            if let Some(input) = capture(entity) {
                write(view, &input, cursor);
            }
        });
    }
}
