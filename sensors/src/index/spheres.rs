//! The index as a plain set of spheres, for colliders that a physics engine has not indexed yet.

use super::bodies::Identity;
use super::body_set::{BodySet, Room};
use super::search::for_each_batch;
use crate::{Arena, Bounds, Pose, Tag, Viewer};
use bevy_ecs::entity::Entity;
use bevy_math::Vec3;

#[derive(Default)]
pub(crate) struct SphereIndex(BodySet);

impl SphereIndex {
    /// Replaces the spheres, each of which is an entity's middle and radius.
    pub(crate) fn fill(&mut self, spheres: &[(Entity, Vec3, f32)]) {
        self.0.capture(Room::default(), spheres.len(), |bodies| {
            for &(entity, position, radius) in spheres {
                let pose = Pose { position, ..Pose::default() };
                let identity = Identity { entity, tag: Tag::NONE, layers: 1, arena: Arena(0) };
                bodies.push_round(identity, pose, radius);
            }
        });
    }

    /// Visits the entities whose spheres touch `bounds`, in every arena.
    pub(crate) fn for_each_near(
        &self,
        viewer: &Viewer,
        bounds: Bounds,
        mut visit: impl FnMut(Entity),
    ) {
        let mut viewer = *viewer;
        viewer.arena = Arena(0);
        let store = self.0.store();
        for_each_batch::<false>(store, &viewer, 1, &bounds.padded(0.0), |slots| {
            slots.iter().for_each(|&slot| visit(store.labels[slot as usize].entity));
        });
    }
}
