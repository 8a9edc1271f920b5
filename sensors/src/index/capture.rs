//! Copies the [`Detectable`] entities out of the world. It is all of the index that the frame pays for.

use super::Solid;
use super::bodies::Bodies;
use super::body_set::{BodySet, Room};
use crate::hierarchy::{Link, LinkItem, MAX_DEPTH};
use crate::{Arena, Body, Detectable, Hierarchy, Layers, Pose, Stationary, Tag, TieBreak};
use bevy_ecs::change_detection::Tick;
use bevy_ecs::entity_disabling::Disabled;
use bevy_ecs::prelude::*;
use bevy_ecs::query::{Allow, QueryFilter};
use bevy_ecs::system::SystemParam;
use bevy_transform::components::Transform;

type Described =
    (Entity, &'static Detectable, Link, Option<&'static Layers>, Option<&'static TieBreak>);
type MaybeRef<T> = Option<Ref<'static, T>>;
type Inherited = (MaybeRef<Transform>, MaybeRef<Arena>, MaybeRef<Tag>, MaybeRef<ChildOf>);
type Watched = (Entity, Ref<'static, Detectable>, MaybeRef<Layers>, MaybeRef<TieBreak>, Inherited);

#[derive(SystemParam)]
pub(super) struct Detectables<'w, 's> {
    pub(super) hierarchy: Hierarchy<'w, 's>,
    moving: Query<'w, 's, Described, Without<Stationary>>,
    stationary: Query<'w, 's, Described, With<Stationary>>,
    watched: Query<'w, 's, Watched, With<Stationary>>,
    ancestors: Query<'w, 's, Inherited, Allow<Disabled>>,
}

impl Detectables<'_, '_> {
    pub(super) fn capture_moving<const PLANAR: bool>(&self, set: &mut BodySet, room: Room) {
        self.capture::<PLANAR>(&self.moving, set, room);
    }

    pub(super) fn capture_stationary<const PLANAR: bool>(&self, set: &mut BodySet, room: Room) {
        self.capture::<PLANAR>(&self.stationary, set, room);
    }

    fn capture<const PLANAR: bool>(
        &self,
        query: &Query<Described, impl QueryFilter>,
        set: &mut BodySet,
        room: Room,
    ) {
        let (_, count) = query.iter().size_hint();
        set.capture(room, count.unwrap_or(0), |bodies| self.add_all::<PLANAR>(query, bodies));
    }

    fn add_all<const PLANAR: bool>(
        &self,
        query: &Query<Described, impl QueryFilter>,
        bodies: &mut Bodies,
    ) {
        // `for_each` would wrap the closure in one that is not inlined, at three times the cost.
        query.iter().fold(
            (),
            #[inline(always)]
            |(), (entity, shape, link, layers, tie_break)| {
                let Layers(layers) = layers.copied().unwrap_or_default();
                if layers == 0 || shape.is_planar() != PLANAR {
                    return;
                }
                let tie_break = tie_break.copied().unwrap_or_default();
                if let Some(radius) = shape.radius()
                    && let Some(transform) = link.transform
                    && link.parent.is_none()
                {
                    let body =
                        round_body::<PLANAR>(entity, radius, transform, link.tag(), tie_break);
                    bodies.push(&body, link.arena(), layers, None::<std::iter::Empty<Entity>>);
                } else {
                    self.add::<PLANAR>(entity, shape, link, layers, tie_break, bodies);
                }
            },
        );
    }

    /// Adds a body of any shape, with or without parents.
    #[inline(never)]
    fn add<const PLANAR: bool>(
        &self,
        entity: Entity,
        shape: &Detectable,
        link: LinkItem,
        layers: u32,
        tie_break: TieBreak,
        bodies: &mut Bodies,
    ) {
        let Some(placement) = self.hierarchy.place(&link) else { return };
        let pose = Pose::from(placement.transform);
        let mut pose = if PLANAR { pose.flattened() } else { pose };
        let solid = Solid::new(shape, &mut pose, placement.transform.scale);
        let body = Body::new(entity, pose, placement.tag, tie_break, solid);
        let ancestors = link.parent.map(|_| self.hierarchy.ancestors(entity));
        bodies.push(&body, placement.arena, layers, ancestors);
    }

    /// A hash of which bodies are stationary, and of when all that places them last changed.
    ///
    /// Unlike `Changed`, it is the same for every system, and notices what was removed or disabled.
    pub(super) fn stationary_fingerprint(&self) -> u64 {
        fn tick<T>(component: &Option<Ref<T>>) -> Option<Tick> {
            component.as_ref().map(DetectChanges::last_changed)
        }
        fn mix(hash: u64, ticks: [Option<Tick>; 4]) -> u64 {
            let [a, b, c, d] = ticks.map(|tick| tick.map_or(u32::MAX, Tick::get)).map(u64::from);
            [a << 32 | b, c << 32 | d].into_iter().fold(hash, |hash, word| {
                let product = (hash ^ word).wrapping_mul(0x9e37_79b9_7f4a_7c15);
                product ^ product >> 32
            })
        }
        self.watched.iter().fold(0, |sum: u64, (entity, shape, layers, tie_break, inherited)| {
            let own = [None, Some(shape.last_changed()), tick(&layers), tick(&tie_break)];
            let mut hash = mix(entity.to_bits().wrapping_mul(0x9e37_79b9_7f4a_7c15), own);
            let mut next = Some(inherited);
            for _ in 0..MAX_DEPTH {
                let Some((transform, arena, tag, parent)) = next else { break };
                hash = mix(hash, [tick(&transform), tick(&arena), tick(&tag), tick(&parent)]);
                next = parent.and_then(|child_of| self.ancestors.get(child_of.parent()).ok());
            }
            sum.wrapping_add(hash)
        })
    }
}

/// The usual body of a crowd.
#[inline(always)]
fn round_body<const PLANAR: bool>(
    entity: Entity,
    radius: f32,
    transform: &Transform,
    tag: Tag,
    tie_break: TieBreak,
) -> Body<Solid> {
    let pose = Pose::from(*transform);
    let pose = if PLANAR { pose.flattened() } else { pose };
    let scale = if PLANAR { transform.scale.with_z(0.0) } else { transform.scale };
    Body::new(entity, pose, tag, tie_break, Solid::round(radius * scale.abs().max_element()))
}
