//! Throng's own spatial index, over the entities that are [`Detectable`](crate::Detectable).
//!
//! Whenever somebody senses, the moving bodies are copied into a view and sorted afresh. That is
//! cheaper than keeping a tree in step, and leaves no state to save. Only the copying needs the
//! `World`, so a batch does the rest. Stationary bodies are copied again only when one changes.

mod bodies;
mod body_set;
mod capture;
mod cast;
mod cuts;
mod fingerprint;
mod groups;
mod lattice;
mod room;
mod search;
mod solid;
mod sorter;
#[cfg(any(feature = "avian2d", feature = "avian3d"))]
mod spheres;
mod spread;
mod store;
mod sweep;
#[cfg(test)]
mod tests;
mod view;

pub use solid::Solid;
#[cfg(any(feature = "avian2d", feature = "avian3d"))]
pub(crate) use spheres::SphereIndex;
pub(crate) use sweep::is_near_box;

use crate::error::within;
use crate::missing_tags::Census;
use crate::space::{Tagged, TaggedSearch};
use crate::{Body, Bounds, Fan, Perception, RayHit, Region, SensorError, Space, Viewer};
use bevy_ecs::prelude::*;
use bevy_ecs::system::SystemParam;
use body_set::Room;
use capture::Detectables;
use fingerprint::StationaryChanges;
use std::sync::Arc;
use throng::FieldRows;
use view::{SpaceView, StationaryView};

/// The circles, rectangles and segments in the XY plane.
pub type Space2d<'w, 's> = IndexedSpace<'w, 's, true>;
/// The spheres, cuboids and capsules.
pub type Space3d<'w, 's> = IndexedSpace<'w, 's, false>;

/// The view that the sensors of one observation pass share. The engine owns it, and reuses it.
struct SharedView<const PLANAR: bool> {
    view: Arc<SpaceView<PLANAR>>,
    pass: u64,
    stationary_fingerprint: u64,
}

/// The view that [`IndexedSpace::refresh`] fills. No batch ever holds it.
#[derive(Default)]
struct OwnView<const PLANAR: bool> {
    view: SpaceView<PLANAR>,
    /// It is `None` until the first refresh. Until then the view holds only what was reserved.
    stationary_fingerprint: Option<u64>,
}

impl<const PLANAR: bool> OwnView<PLANAR> {
    fn stationary_mut(&mut self) -> &mut StationaryView<PLANAR> {
        let stationary = self.view.stationary.get_or_insert_default();
        Arc::get_mut(stationary).expect("nobody else has a handle to it")
    }

    /// Gives what was reserved, unless this view has come into use or has given it already.
    fn take_reserved(&mut self) -> Option<SpaceView<PLANAR>> {
        let is_reserved = self.stationary_fingerprint.is_none() && self.view.stationary.is_some();
        is_reserved.then(|| std::mem::take(&mut self.view))
    }
}

#[derive(Resource, Default)]
struct Index<const PLANAR: bool> {
    shared: Option<SharedView<PLANAR>>,
    own: OwnView<PLANAR>,
    /// Whether the own view is the newer one, which answers questions.
    is_refreshed: bool,
    moving_room: Room,
    stationary_room: Room,
}

/// The [`Space`] of the entities that are [`Detectable`](crate::Detectable), as [`Space2d`] or [`Space3d`].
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
    detectables: Detectables<'w, 's>,
    stationary: StationaryChanges<'w, 's>,
}

impl<const PLANAR: bool> IndexedSpace<'_, '_, PLANAR> {
    /// Allocates now for this many bodies in this many arenas, so that spawning them does not.
    /// With a latency above 1, the first few ticks each make one more view of that size, and
    /// so do the first few changes to stationary bodies.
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
        let index = world.get_resource_or_init::<Index<PLANAR>>().into_inner();
        let refusal = |_| {
            let bodies = moving + stationary;
            SensorError(format!(
                "the system refused the memory for the sensors' index of {bodies} bodies"
            ))
        };
        let moving_room = Room { bodies: moving, arenas };
        let stationary_room = Room { bodies: stationary, arenas };
        index.own.view.moving.reserve(moving_room).map_err(refusal)?;
        index.own.stationary_mut().0.reserve(stationary_room).map_err(refusal)?;
        index.moving_room = moving_room;
        index.stationary_room = stationary_room;
        Ok(())
    }

    /// Catches up with the world, at a cost in proportion to the number of bodies.
    pub fn refresh(&mut self) {
        let index = &mut *self.index;
        self.detectables.capture_moving::<PLANAR>(&mut index.own.view.moving, index.moving_room);
        let fingerprint = Some(self.stationary.fingerprint());
        if index.own.stationary_fingerprint != fingerprint {
            index.own.stationary_fingerprint = fingerprint;
            let stationary = &mut index.own.stationary_mut().0;
            self.detectables.capture_stationary::<PLANAR>(stationary, index.stationary_room);
        }
        index.is_refreshed = true;
    }

    /// The view of this observation pass, which is captured if no other sensor has done so.
    fn shared_view(&mut self, rows: &FieldRows) -> Arc<SpaceView<PLANAR>> {
        let Self { index, detectables, stationary } = self;
        index.is_refreshed = false;
        // Letting go of the last view allows the engine to reuse it.
        let last_stationary = match index.shared.take() {
            Some(shared) if shared.pass == rows.pass() => {
                return index.shared.insert(shared).view.clone();
            }
            Some(shared) => shared.view.stationary.clone().zip(Some(shared.stationary_fingerprint)),
            None => None,
        };
        let mut reserved = index.own.take_reserved();
        let mut stationary_fingerprint = 0;
        let view = rows.capture_view(|view: &mut SpaceView<PLANAR>| {
            if let Some(reserved) = &mut reserved {
                view.moving = std::mem::take(&mut reserved.moving);
            }
            detectables.capture_moving::<PLANAR>(&mut view.moving, index.moving_room);

            stationary_fingerprint = stationary.fingerprint();
            // Dropping one that is out of date allows the engine to reuse it.
            let unchanged = last_stationary.filter(|(_, last)| *last == stationary_fingerprint);
            view.stationary = unchanged.map(|(bodies, _)| bodies);
            view.stationary.get_or_insert_with(|| {
                rows.capture_view(|stationary: &mut StationaryView<PLANAR>| {
                    if let Some(reserved) = reserved.and_then(|it| Arc::into_inner(it.stationary?))
                    {
                        *stationary = reserved;
                    }
                    detectables
                        .capture_stationary::<PLANAR>(&mut stationary.0, index.stationary_room);
                })
            });
        });
        index.shared =
            Some(SharedView { view: view.clone(), pass: rows.pass(), stationary_fingerprint });
        view
    }

    #[inline]
    fn view(&self) -> &SpaceView<PLANAR> {
        match &self.index.shared {
            Some(shared) if !self.index.is_refreshed => &shared.view,
            _ => &self.index.own.view,
        }
    }
}

impl<const PLANAR: bool> Space for IndexedSpace<'_, '_, PLANAR> {
    const PLANAR: bool = PLANAR;
    type Handle = Solid;

    fn install(world: &mut World) {
        world.init_resource::<Index<PLANAR>>();
        #[cfg(any(feature = "avian2d", feature = "avian3d"))]
        crate::avian::install_derivation(world);
        #[cfg(any(feature = "avian2d", feature = "avian3d"))]
        crate::avian::install_first_step(world);
    }

    fn prepare(&mut self, rows: &FieldRows) {
        rows.prepare_view(&*self.shared_view(rows));
    }

    fn perceive(
        &mut self,
        rows: &mut FieldRows,
        perception: &Arc<impl Perception>,
        viewer_of: impl Fn(&Self, Entity) -> Option<Viewer> + Sync,
    ) {
        let view = self.shared_view(rows);
        let perception = perception.clone();
        rows.defer(
            &view,
            |entity| viewer_of(self, entity),
            move |view, viewer, cursor| perception.write(view, viewer, cursor),
        );
    }

    #[inline]
    fn viewer(&self, entity: Entity) -> Option<Viewer> {
        self.detectables.hierarchy.viewer(entity, PLANAR)
    }

    fn cast(&self, viewer: &Viewer, fan: &Fan, hits: &mut [Option<RayHit>]) {
        self.view().cast(viewer, fan, hits);
    }

    #[inline]
    fn for_each_near(
        &self,
        viewer: &Viewer,
        layers: u32,
        bounds: Bounds,
        visit: impl FnMut(&Body<Solid>),
    ) {
        self.view().for_each_near(viewer, layers, bounds, visit);
    }

    #[inline]
    fn for_each_tagged(&self, search: TaggedSearch, visit: impl FnMut(usize, Tagged<Solid>)) {
        self.view().for_each_tagged(search, visit);
    }

    fn count_bodies(&self, census: &mut Census) -> Option<&'static str> {
        self.detectables.count::<PLANAR>(census);
        Some("Detectable")
    }

    #[inline]
    fn bounds(&self, body: &Body<Solid>) -> Bounds {
        self.view().bounds(body)
    }

    #[inline]
    fn radius(&self, body: &Body<Solid>) -> Option<f32> {
        self.view().radius(body)
    }

    #[inline]
    fn touches(&self, body: &Body<Solid>, region: &Region) -> bool {
        self.view().touches(body, region)
    }

    fn radius_holding(&self, viewer: &Viewer, bodies: usize) -> f32 {
        self.view().radius_holding(viewer, bodies)
    }
}
