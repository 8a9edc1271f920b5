//! Copies the [`Detectable`] entities out of the world. It is all of the index that the frame pays for.

use super::Solid;
use super::bodies::{Bodies, Identity};
use super::body_set::{BodySet, Room};
use crate::missing_tags::Census;
use crate::{Arena, Detectable, Hierarchy, Layers, Pose, Stationary, Tag, TieBreak};
use bevy_ecs::prelude::*;
use bevy_ecs::query::{ArchetypeFilter, ContiguousQueryData, QueryItem};
use bevy_ecs::system::SystemParam;
use bevy_transform::components::Transform;

type Described = (
    Entity,
    &'static Detectable,
    Option<&'static Layers>,
    Option<&'static TieBreak>,
    Option<&'static Transform>,
    Option<&'static Arena>,
    Option<&'static Tag>,
    Has<ChildOf>,
);
type Table<'w, 's> = <Described as ContiguousQueryData>::Contiguous<'w, 's>;

#[derive(SystemParam)]
pub(super) struct Detectables<'w, 's> {
    pub(super) hierarchy: Hierarchy<'w, 's>,
    moving: Query<'w, 's, Described, Without<Stationary>>,
    stationary: Query<'w, 's, Described, With<Stationary>>,
}

impl Detectables<'_, '_> {
    pub(super) fn capture_moving<const PLANAR: bool>(&self, set: &mut BodySet, room: Room) {
        self.capture::<PLANAR>(&self.moving, set, room);
    }

    pub(super) fn capture_stationary<const PLANAR: bool>(&self, set: &mut BodySet, room: Room) {
        self.capture::<PLANAR>(&self.stationary, set, room);
    }

    pub(super) fn count<const PLANAR: bool>(&self, census: &mut Census) {
        for (entity, shape, layers, .., tag, has_parent) in
            self.stationary.iter().chain(&self.moving)
        {
            if shape.is_planar() != PLANAR {
                census.add_of_other_dimension();
                continue;
            }
            let tag = match tag {
                None if has_parent => self.hierarchy.labels(entity).map(|(_, inherited)| inherited),
                own => own.copied(),
            };
            if census.add(tag.unwrap_or_default(), layers.copied().unwrap_or_default().0).is_break()
            {
                return;
            }
        }
    }

    fn capture<const PLANAR: bool>(
        &self,
        query: &Query<Described, impl ArchetypeFilter>,
        set: &mut BodySet,
        room: Room,
    ) {
        let (_, count) = query.iter().size_hint();
        set.capture(room, count.unwrap_or(0), |bodies| {
            // A game may disable entities by a sparse component of its own, and then has no whole tables.
            let Ok(tables) = query.contiguous_iter() else {
                return query.iter().for_each(|item| self.add::<PLANAR>(item, bodies));
            };
            for table @ (entities, .., has_parents) in tables {
                if has_parents {
                    query.iter_many(entities).for_each(|item| self.add::<PLANAR>(item, bodies));
                } else {
                    add_roots::<PLANAR>(table, bodies);
                }
            }
        });
    }

    /// Adds a body that may have parents.
    fn add<const PLANAR: bool>(&self, item: QueryItem<Described>, bodies: &mut Bodies) {
        let (entity, shape, layers, tie_break, ..) = item;
        let Layers(layers) = layers.copied().unwrap_or_default();
        if layers == 0 || shape.is_planar() != PLANAR {
            return;
        }
        let Some(placement) = self.hierarchy.placement(entity) else { return };
        let identity = Identity { entity, tag: placement.tag, layers, arena: placement.arena };
        let (pose, solid) = place::<PLANAR>(shape, &placement.transform);
        let tie_break = tie_break.copied().unwrap_or_default();
        bodies.push(identity, pose, solid, tie_break, self.hierarchy.ancestors(entity));
    }
}

/// Adds a table of bodies that have no parents, which most of a crowd are.
fn add_roots<const PLANAR: bool>(table: Table, bodies: &mut Bodies) {
    #[inline(always)]
    fn at<T: Copy + Default>(column: Option<&[T]>, index: usize) -> T {
        column.unwrap_or_default().get(index).copied().unwrap_or_default()
    }
    let (entities, shapes, layers, tie_breaks, transforms, arenas, tags, _) = table;
    for (index, (&entity, shape)) in entities.iter().zip(shapes).enumerate() {
        let Layers(layers) = at(layers, index);
        if layers == 0 || shape.is_planar() != PLANAR {
            continue;
        }
        let identity = Identity { entity, tag: at(tags, index), layers, arena: at(arenas, index) };
        let transform = transforms.unwrap_or_default().get(index).unwrap_or(&Transform::IDENTITY);
        if let Some(radius) = shape.radius()
            && tie_breaks.is_none()
        {
            let scale = if PLANAR { transform.scale.with_z(0.0) } else { transform.scale };
            bodies.push_round(
                identity,
                pose_of::<PLANAR>(transform),
                radius * scale.abs().max_element(),
            );
        } else {
            let (pose, solid) = place::<PLANAR>(shape, transform);
            bodies.push(identity, pose, solid, at(tie_breaks, index), std::iter::empty());
        }
    }
}

#[inline(always)]
fn pose_of<const PLANAR: bool>(transform: &Transform) -> Pose {
    let pose = Pose::from(*transform);
    if PLANAR { pose.flattened() } else { pose }
}

#[inline(never)]
fn place<const PLANAR: bool>(shape: &Detectable, transform: &Transform) -> (Pose, Solid) {
    let mut pose = pose_of::<PLANAR>(transform);
    let solid = Solid::new(shape, &mut pose, transform.scale);
    (pose, solid)
}
