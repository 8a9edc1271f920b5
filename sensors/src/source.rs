//! Finds the board or the image that an agent looks at.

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
}

/// Gives an agent a fault for a source of the wrong size: its own length, if that is wrong, and
/// otherwise an unwritten field.
pub(crate) fn refuse(cursor: &mut throng::Cursor, floats: usize) {
    if floats != cursor.remaining() {
        cursor.zeros(floats);
    }
}
