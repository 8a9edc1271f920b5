//! The colliders that are not where avian's trees have them.
//!
//! The trees are brought up to date as physics steps. Until then they lack a new level, and they hold
//! a child collider where it was before its body last moved.

use crate::index::SphereIndex;
use crate::{Bounds, Viewer};
use bevy_ecs::entity::{Entity, EntityHashSet};
use bevy_math::Vec3;

#[derive(Default)]
pub(super) struct Strays {
    entities: EntityHashSet,
    spheres: Vec<(Entity, Vec3, f32)>,
    index: SphereIndex,
    /// Those that no sphere can hold, such as half-spaces.
    unbounded: Vec<Entity>,
}

impl Strays {
    /// Replaces them with these colliders, each with its true bounds.
    pub(super) fn fill(&mut self, colliders: impl Iterator<Item = (Entity, Bounds)>) {
        self.entities.clear();
        self.spheres.clear();
        self.unbounded.clear();
        for (entity, Bounds { min, max }) in colliders {
            self.entities.insert(entity);
            let radius = 0.5 * min.distance(max);
            if radius.is_finite() {
                self.spheres.push((entity, min.midpoint(max), radius));
            } else {
                self.unbounded.push(entity);
            }
        }
        self.index.fill(&self.spheres);
    }

    #[inline]
    pub(super) fn contains(&self, entity: Entity) -> bool {
        !self.entities.is_empty() && self.entities.contains(&entity)
    }

    /// Visits those that may touch `bounds`.
    pub(super) fn for_each_near(
        &self,
        viewer: &Viewer,
        bounds: Bounds,
        mut visit: impl FnMut(Entity),
    ) {
        if !self.entities.is_empty() {
            self.unbounded.iter().copied().for_each(&mut visit);
            self.index.for_each_near(viewer, bounds, visit);
        }
    }
}
