//! Throng's own spatial index, over the entities that are [`Detectable`].
//!
//! Moving bodies are sorted afresh whenever somebody senses, which is cheaper than keeping a tree
//! in step and leaves no state to save. Stationary ones are sorted again only when one changes.

mod cast;
mod lattice;
mod search;
mod solid;
mod store;
mod sweep;

pub use solid::Solid;
pub(crate) use sweep::is_near_box;

use crate::error::within;
use crate::pose::{DEEPEST_HIERARCHY, Link};
use crate::{
    Arena, Body, Bounds, Detectable, Fan, Hierarchy, Layers, Pose, RayHit, Region, SensorError,
    Space, Stationary, Tag, TieBreak, Viewer,
};
use bevy_ecs::change_detection::Tick;
use bevy_ecs::prelude::*;
use bevy_ecs::query::QueryFilter;
use bevy_ecs::system::SystemParam;
use bevy_transform::components::Transform;
use cast::{Caster, MOST_RAYS};
use store::Store;
use throng::FieldRows;

/// The circles, rectangles and segments in the XY plane.
pub type Space2d<'w, 's> = IndexedSpace<'w, 's, true>;
/// The spheres, cuboids and capsules.
pub type Space3d<'w, 's> = IndexedSpace<'w, 's, false>;

#[derive(Resource, Default)]
struct Index<const PLANAR: bool> {
    moving: Store,
    stationary: Store,
    /// Of the stationary bodies, when they were last sorted.
    fingerprint: u64,
    /// The observation pass that it was last refreshed for.
    pass: Option<u64>,
}

type Described =
    (Entity, &'static Detectable, Link, Option<&'static Layers>, Option<&'static TieBreak>);
type MaybeRef<T> = Option<Ref<'static, T>>;
type Inherited = (MaybeRef<Transform>, MaybeRef<Arena>, MaybeRef<Tag>, MaybeRef<ChildOf>);
type Watched = (Entity, Ref<'static, Detectable>, MaybeRef<Layers>, MaybeRef<TieBreak>, Inherited);

/// The [`Space`] of the entities that are [`Detectable`], as [`Space2d`] or [`Space3d`].
///
/// Sensors keep it up to date. A system of the game's own calls [`Self::refresh`] first, in a world
/// where a spatial sensor was added or [`Space::install`] was called.
///
/// ```
/// # use {bevy_ecs::prelude::*, bevy_math::Vec3, throng_sensors::*};
/// # #[derive(Component)] struct Turret;
/// fn aim(mut space: Space2d, turrets: Query<Entity, With<Turret>>) {
///     space.refresh();
///     for viewer in turrets.iter().filter_map(|turret| space.viewer(turret)) {
///         let ahead = [Ray { direction: viewer.pose.rotate(Vec3::Y), length: 30.0, radius: 0.0 }];
///         let mut hits = [None];
///         space.cast(&viewer, &Fan::new(viewer.pose.position, &ahead), &mut hits);
///     }
/// }
/// ```
#[derive(SystemParam)]
pub struct IndexedSpace<'w, 's, const PLANAR: bool> {
    index: ResMut<'w, Index<PLANAR>>,
    hierarchy: Hierarchy<'w, 's>,
    moving: Query<'w, 's, Described, Without<Stationary>>,
    stationary: Query<'w, 's, Described, With<Stationary>>,
    watched: Query<'w, 's, Watched, With<Stationary>>,
    ancestors: Query<'w, 's, Inherited>,
}

impl<const PLANAR: bool> IndexedSpace<'_, '_, PLANAR> {
    /// Allocates now for this many bodies in this many arenas, so that spawning them does not.
    ///
    /// # Errors
    /// If a count is past 33,554,432, or the system refuses the memory.
    pub fn reserve(
        world: &mut World,
        moving: usize,
        stationary: usize,
        arenas: usize,
    ) -> Result<(), SensorError> {
        for (key, count) in [("moving", moving), ("stationary", stationary), ("arenas", arenas)] {
            within(key, &count, 0..=1 << 25)?;
        }
        let mut index = world.get_resource_or_init::<Index<PLANAR>>();
        let refusal = |_| {
            let bodies = moving + stationary;
            SensorError(format!(
                "the system refused the memory for the sensors' index of {bodies} bodies"
            ))
        };
        index.moving.reserve(moving, arenas.max(1)).map_err(refusal)?;
        index.stationary.reserve(stationary, arenas.max(1)).map_err(refusal)
    }

    /// Catches up with the world, at a cost in proportion to the number of bodies.
    pub fn refresh(&mut self) {
        let fingerprint = self.fingerprint();
        let index = &mut *self.index;
        rebuild::<PLANAR>(&mut index.moving, &self.moving, &self.hierarchy);
        if std::mem::replace(&mut index.fingerprint, fingerprint) != fingerprint {
            rebuild::<PLANAR>(&mut index.stationary, &self.stationary, &self.hierarchy);
        }
    }

    /// A hash of which bodies are stationary, and of when all that places them last changed.
    ///
    /// Unlike `Changed`, it is the same for every system, and notices what was removed or disabled.
    fn fingerprint(&self) -> u64 {
        fn tick<T>(component: &Option<Ref<T>>) -> Option<Tick> {
            component.as_ref().map(DetectChanges::last_changed)
        }
        fn mix<const COUNT: usize>(hash: u64, ticks: [Option<Tick>; COUNT]) -> u64 {
            ticks.iter().fold(hash, |hash, tick| {
                let value = tick.map_or(u64::MAX, |tick| tick.get().into());
                let product = (hash ^ value).wrapping_mul(0x9e37_79b9_7f4a_7c15);
                product ^ product >> 32
            })
        }
        self.watched.iter().fold(0, |sum: u64, (entity, shape, layers, tie_break, inherited)| {
            let own = [None, Some(shape.last_changed()), tick(&layers), tick(&tie_break)];
            let chain = std::iter::successors(Some(inherited), |(.., parent)| {
                self.ancestors.get(parent.as_ref()?.parent()).ok()
            });
            let hash = chain.take(DEEPEST_HIERARCHY).fold(
                mix(entity.to_bits(), own),
                |hash, (transform, arena, tag, parent)| {
                    mix(hash, [tick(&transform), tick(&arena), tick(&tag), tick(&parent)])
                },
            );
            sum.wrapping_add(hash)
        })
    }

    fn stores(&self) -> [&Store; 2] {
        [&self.index.moving, &self.index.stationary]
    }
}

fn rebuild<const PLANAR: bool>(
    store: &mut Store,
    bodies: &Query<Described, impl QueryFilter>,
    hierarchy: &Hierarchy,
) {
    store.clear();
    bodies.iter().for_each(|(entity, shape, link, layers, tie_break)| {
        if shape.is_planar() == PLANAR
            && let Some(placement) = hierarchy.place(&link)
        {
            let pose = Pose::from(placement.transform);
            let mut pose = if PLANAR { pose.flattened() } else { pose };
            let solid = Solid::new(shape, &mut pose, placement.transform.scale);
            let tie_break = tie_break.copied().unwrap_or_default();
            let body = Body::new(entity, pose, placement.tag, tie_break, solid);
            store.push(body, placement.arena, layers.copied().unwrap_or_default().0);
        }
    });
    store.build();
}

impl<const PLANAR: bool> Space for IndexedSpace<'_, '_, PLANAR> {
    const PLANAR: bool = PLANAR;
    type Handle = Solid;

    fn install(world: &mut World) {
        world.init_resource::<Index<PLANAR>>();
    }

    fn prepare(&mut self, rows: &FieldRows) {
        if self.index.pass.replace(rows.pass()) != Some(rows.pass()) {
            self.refresh();
        }
    }

    #[inline]
    fn viewer(&self, entity: Entity) -> Option<Viewer> {
        self.hierarchy.viewer(entity, PLANAR)
    }

    fn cast(&self, viewer: &Viewer, fan: &Fan, hits: &mut [Option<RayHit>]) {
        let origin = if PLANAR { fan.origin.with_z(0.0) } else { fan.origin };
        for (rays, hits) in fan.rays.chunks(MOST_RAYS).zip(hits.chunks_mut(MOST_RAYS)) {
            let fan = Fan { origin, rays, ..*fan };
            let mut caster =
                Caster::<_, PLANAR>::new(&fan, |entity| self.hierarchy.is_part_of(entity, viewer));
            for store in self.stores() {
                store.groups_of(viewer.arena).for_each(|group| caster.cast_at(store, group));
            }
            hits.iter_mut().zip(caster.hits()).for_each(|(out, hit)| *out = hit);
        }
    }

    #[inline]
    fn for_each_near(
        &self,
        viewer: &Viewer,
        layers: u32,
        bounds: Bounds,
        mut visit: impl FnMut(&Body<Solid>),
    ) {
        for store in self.stores() {
            store.for_each_near::<PLANAR>(viewer.arena, layers, bounds, |body| {
                if !self.hierarchy.is_part_of(body.entity, viewer) {
                    visit(body);
                }
            });
        }
    }

    #[inline]
    fn bounds(&self, body: &Body<Solid>) -> Bounds {
        let reach = body.reach();
        Bounds::around(body.pose.position, if PLANAR { reach.with_z(0.0) } else { reach })
    }

    #[inline]
    fn radius(&self, body: &Body<Solid>) -> Option<f32> {
        body.handle.is_round().then(|| body.handle.bounding_radius())
    }

    #[inline]
    fn touches(&self, body: &Body<Solid>, region: &Region) -> bool {
        body.touches::<PLANAR>(region)
    }

    fn radius_holding(&self, viewer: &Viewer, bodies: usize) -> f32 {
        let groups = self.stores().into_iter().flat_map(|store| store.groups_of(viewer.arena));
        groups
            .map(|group| group.lattice.radius_holding(bodies as f32))
            .fold(f32::INFINITY, f32::min)
    }
}
