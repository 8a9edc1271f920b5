//! The bodies as they were on one tick, as a [`Space`] that needs no `World`.

use super::Solid;
use super::bodies::tag_bit;
use super::body_set::BodySet;
use super::cast::{Caster, MAX_RAYS};
use super::search::{TurnedBox, for_each_batch, keep};
use super::store::Store;
use crate::space::{Tagged, TaggedSearch};
use crate::{Body, Bounds, Fan, RayHit, Region, Space, Viewer};
use arrayvec::ArrayVec;
use bevy_ecs::entity::Entity;
use std::hint::black_box;
use std::sync::Arc;
use throng::{Pool, View};

/// The stationary bodies, which the views of many ticks share. The parameter keeps the engine from
/// reusing a 2-D one for 3-D.
#[derive(Default)]
pub(super) struct StationaryView<const PLANAR: bool>(pub(super) BodySet);

impl<const PLANAR: bool> View for StationaryView<PLANAR> {
    fn bytes(&self) -> usize {
        self.0.bytes()
    }
}

#[derive(Default)]
pub(crate) struct SpaceView<const PLANAR: bool> {
    pub(super) moving: BodySet,
    pub(super) stationary: Option<Arc<StationaryView<PLANAR>>>,
}

impl<const PLANAR: bool> SpaceView<PLANAR> {
    #[inline(always)]
    fn sets(&self) -> impl Iterator<Item = &BodySet> {
        [Some(&self.moving), self.stationary.as_ref().map(|view| &view.0)].into_iter().flatten()
    }

    #[inline(always)]
    fn stores(&self) -> impl Iterator<Item = &Store> {
        self.sets().map(BodySet::store)
    }
}

impl<const PLANAR: bool> View for SpaceView<PLANAR> {
    fn bytes(&self) -> usize {
        self.moving.bytes()
    }

    fn steps_left(&self) -> usize {
        self.sets().map(View::steps_left).sum()
    }

    fn run_step(&self, pool: &Pool) {
        if let Some(set) = self.sets().find(|set| set.steps_left() > 0) {
            set.run_step(pool);
        }
    }
}

impl<const PLANAR: bool> Space for SpaceView<PLANAR> {
    const PLANAR: bool = PLANAR;
    type Handle = Solid;

    fn viewer(&self, _: Entity) -> Option<Viewer> {
        None
    }

    fn cast(&self, viewer: &Viewer, fan: &Fan, hits: &mut [Option<RayHit>]) {
        let origin = if PLANAR { fan.origin.with_z(0.0) } else { fan.origin };
        let stores: ArrayVec<&Store, 2> = self.stores().collect();
        for (rays, hits) in fan.rays.chunks(MAX_RAYS).zip(hits.chunks_mut(MAX_RAYS)) {
            let fan = Fan { origin, rays, ..*fan };
            Caster::<PLANAR>::cast(&fan, viewer, &stores, hits);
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
            for_each_batch::<PLANAR>(store, viewer, layers, &bounds.padded(0.0), |slots| {
                let bodies = slots.iter().map(|&slot| store.body(slot as usize));
                // Their details are in no order, so the waits for them are overlapped.
                black_box(bodies.clone().fold(0, |bits, body| bits ^ body.tie_break.0));
                bodies.for_each(|body| visit(&body));
            });
        }
    }

    #[inline]
    fn for_each_tagged(&self, search: TaggedSearch, mut visit: impl FnMut(usize, Tagged<Solid>)) {
        let TaggedSearch { viewer, layers, tags, region } = search;
        let wanted_bits = tags.tags().iter().fold(0, |bits, &tag| bits | tag_bit(tag));
        let filter = TurnedBox::new(region);
        for store in self.stores().filter(|store| store.bodies.tag_bits() & wanted_bits != 0) {
            for_each_batch::<PLANAR>(store, viewer, layers, &filter, |slots| {
                let may_be_listed =
                    |slot: usize| tag_bit(store.labels[slot].tag) & wanted_bits != 0;
                for slot in keep(slots, may_be_listed).iter().map(|&slot| slot as usize) {
                    let label = &store.labels[slot];
                    let Some(position) = tags.slot(label.tag) else { continue };
                    if label.is_round() {
                        let (middle, radius) = store.sphere(slot);
                        visit(position, Tagged::Round { middle, radius });
                    } else {
                        visit(position, Tagged::Any(&store.body(slot)));
                    }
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
        let groups = self.stores().flat_map(|store| store.groups_of(viewer.arena));
        groups
            .map(|group| group.lattice.radius_holding(bodies as f32))
            .fold(f32::INFINITY, f32::min)
    }
}
