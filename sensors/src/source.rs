//! Finds the board or the image that an agent looks at.

use crate::error::type_name;
use bevy_ecs::prelude::*;
use bevy_ecs::system::SystemParam;

/// Points an agent at the entity that holds its board or image, such as a camera or a shared table.
///
/// It is used only if the agent does not have that component itself.
#[derive(Component, Clone, Copy, Debug, PartialEq, Eq)]
#[cfg_attr(feature = "reflect", derive(bevy_reflect::Reflect), reflect(Component))]
pub struct LooksAt(#[entities] pub Entity);

/// A component on an agent, or on what it [`LooksAt`].
#[derive(SystemParam)]
pub struct Sources<'w, 's, C: Component> {
    sources: Query<'w, 's, &'static C>,
    pointers: Query<'w, 's, &'static LooksAt>,
}

impl<C: Component> Sources<'_, '_, C> {
    pub(crate) fn of(&self, agent: Entity) -> Option<&C> {
        self.sources
            .get(agent)
            .ok()
            .or_else(|| self.sources.get(self.pointers.get(agent).ok()?.0).ok())
    }

    /// Why an agent's field was not written, for a fault.
    pub(crate) fn explain(&self, agent: Entity, out: &mut std::fmt::Formatter) -> std::fmt::Result {
        let name = type_name::<C>();
        match (self.of(agent), self.pointers.get(agent)) {
            (Some(_), _) => {
                write!(out, "the size of the `{name}` does not fit the sensor's settings")
            }
            (None, Ok(LooksAt(other))) => {
                write!(out, "the agent looks at {other}, which has no `{name}`")
            }
            (None, Err(_)) => {
                write!(out, "the agent has no `{name}`, and no `LooksAt` to find one by")
            }
        }
    }
}

/// Gives an agent a fault for a source of the wrong size: its own length, if that is wrong, and
/// otherwise an unwritten field.
pub(crate) fn refuse(cursor: &mut throng::Cursor, floats: usize) {
    if floats != cursor.remaining() {
        cursor.zeros(floats);
    }
}
