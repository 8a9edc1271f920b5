//! What a spatial sensor computes from a point of view, and how the built-in ones are run.

use crate::mount::Mounts;
use crate::readings::{KeptReadings, Reading};
use crate::{Mount, Space, Viewer};
use bevy_ecs::system::SystemParam;
use std::sync::Arc;
use throng::{Cursor, FieldRows};

/// Sensing takes about a microsecond a row, and waking a worker some tens.
pub(crate) const MIN_CHUNK_ROWS: usize = 32;

/// A field that is computed from a [`Space`] and a [`Viewer`] alone, and so can leave the frame.
///
/// A sensor hands one to [`Space::perceive`]. The manual's page on sensors has an example.
pub trait Perception: Send + Sync + 'static {
    /// Writes one agent's field. It may run on any thread, some ticks after the agent was observed.
    ///
    /// `space` is then the world as it was, and its [`Space::viewer`] finds nobody.
    fn write(&self, space: &impl Space, viewer: &Viewer, cursor: &mut Cursor);
}

/// What the built-in spatial sensors read, beside their space.
#[derive(SystemParam)]
pub struct Recorder<'w, 's> {
    readings: KeptReadings<'w, 's>,
    mounts: Mounts<'w, 's>,
}

impl Recorder<'_, '_> {
    /// Writes every row at once. `write` is given the reading of an agent that keeps one.
    pub(crate) fn sense<S: Space>(
        &mut self,
        space: &mut S,
        mount: &Mount,
        mut rows: FieldRows,
        write: impl Fn(&S, &Viewer, &mut Cursor, Option<&mut Reading>) + Sync,
    ) {
        space.prepare(&rows);
        let readings_of = self.readings.of_field(rows.name());
        rows.par_for_each_by(MIN_CHUNK_ROWS, |entity, cursor| {
            let Some(viewer) = self.mounts.viewer(mount, space, entity) else { return };
            match readings_of(entity) {
                Some((readings, field)) => {
                    readings.keep(field, |reading| write(space, &viewer, cursor, Some(reading)));
                }
                None => write(space, &viewer, cursor, None),
            }
        });
        rows.explain_unwritten(|entity, out| self.mounts.explain(mount, space, entity, out));
    }

    /// Leaves the rows to `perception`, but for those of agents that keep readings. The game may
    /// look at these on this very tick, so they go to `write` at once.
    pub(crate) fn capture<S: Space>(
        &mut self,
        space: &mut S,
        mount: &Mount,
        mut rows: FieldRows,
        perception: &Arc<impl Perception>,
        write: impl Fn(&S, &Viewer, &mut Cursor, Option<&mut Reading>) + Sync,
    ) {
        let readings_of = self.readings.of_field(rows.name());
        let mounts = &self.mounts;
        space.perceive(&mut rows, perception, |space, entity| match readings_of(entity) {
            Some(_) => None,
            None => mounts.viewer(mount, space, entity),
        });
        if rows.entities().any(|entity| readings_of(entity).is_some()) {
            space.prepare(&rows);
            rows.par_for_each_by(MIN_CHUNK_ROWS, |entity, cursor| {
                if let Some((readings, field)) = readings_of(entity)
                    && let Some(viewer) = mounts.viewer(mount, space, entity)
                {
                    readings.keep(field, |reading| write(space, &viewer, cursor, Some(reading)));
                }
            });
        }
        rows.explain_unwritten(|entity, out| mounts.explain(mount, space, entity, out));
    }
}
