//! Casts a fan of rays through the index.
//!
//! The bodies near the fan are gathered once. Seen from the origin, each one's bounding sphere
//! fills a cone, so one dot product tells whether a ray can hit it, for four bodies at a time. Only
//! those few get the exact test. The cones are a little too wide, so they never decide a result.

use super::store::{Group, LANES, Store};
use super::{Solid, sweep};
use crate::{Body, Bounds, Fan, RayHit, Viewer};
use bevy_math::Vec3;
use std::hint::select_unpredictable;
use std::ops::Range;
use wide::f32x4;

/// The most rays that share one gathering.
pub(super) const MAX_RAYS: usize = 32;
/// One bit for each of their lanes fills a `u64`.
const MAX_BLOCKS: usize = 16;
/// Pairs of a ray and a body are listed this many at a time, which is all of them for most rays.
const PAIRS_AT_ONCE: usize = 3;
/// They are tested once there are about this many.
const MAX_PAIRS: usize = 64;
/// However long a ray is, it goes on alone in no more stretches than this.
const MAX_STRETCHES: f32 = 256.0;
/// Some tens of rounding errors of an `f32`.
const SLACK: f32 = 4e-6;

/// Four bodies as seen from the origin.
#[derive(Clone, Copy, Default)]
struct Cones {
    offset: [f32x4; 3],
    /// A ray can hit a body if its direction dotted with the offset is at least this.
    threshold: f32x4,
}

pub(super) struct Caster<'a, const PLANAR: bool> {
    fan: &'a Fan<'a>,
    viewer: &'a Viewer,
    widest: f32,
    /// For each ray, how far a hit can be and still count.
    limits: [f32; MAX_RAYS],
    /// For each ray, the slot of what it hits so far.
    firsts: [Option<(&'a Store, usize)>; MAX_RAYS],
    cones: [Cones; MAX_BLOCKS],
    /// The block that each of `cones` came from.
    blocks: [u32; MAX_BLOCKS],
}

impl<'a, const PLANAR: bool> Caster<'a, PLANAR> {
    /// The fan has at most [`MAX_RAYS`].
    #[inline(always)]
    pub(super) fn new(fan: &'a Fan<'a>, viewer: &'a Viewer) -> Self {
        let (mut limits, mut widest) = ([0.0; MAX_RAYS], 0.0);
        for (limit, ray) in limits.iter_mut().zip(fan.rays) {
            *limit = lesser(ray.length, f32::MAX);
            widest = greater(widest, ray.radius);
        }
        let (firsts, cones, blocks) = ([None; MAX_RAYS], Default::default(), [0; MAX_BLOCKS]);
        Self { fan, viewer, widest, limits, firsts, cones, blocks }
    }

    #[inline]
    pub(super) fn hits(&self) -> impl Iterator<Item = Option<RayHit>> {
        self.firsts.iter().zip(&self.limits).map(|(first, &distance)| {
            let (store, slot) = (*first)?;
            let label = &store.labels[slot];
            Some(RayHit { entity: label.entity, tag: label.tag, distance })
        })
    }

    pub(super) fn cast_at(&mut self, store: &'a Store, group: &Group) {
        let rays = 0..self.fan.rays.len();
        let longest =
            self.limits[rays.clone()].iter().fold(0.0, |most, &limit| greater(most, limit));
        let near = group.neighborhood;
        if longest <= 1.5 * near {
            return self.sweep(store, group, rays, 0.0, longest);
        }
        self.sweep(store, group, rays.clone(), 0.0, near);
        let origin = self.fan.origin;
        let farthest = (group.middles.min - origin).abs().max((group.middles.max - origin).abs());
        let farthest = (farthest.length() + group.largest_radius + self.widest) * (1.0 + SLACK);
        // Past the lattice's period lie only strays, and one sweep finds them sooner than many.
        let walked = lesser(farthest, group.lattice.period());
        let stretch = greater(near, lesser(longest, walked) / MAX_STRETCHES);
        for ray in rays {
            let mut from = near;
            while from < lesser(self.limits[ray], farthest) {
                let to = if from < walked { from + stretch } else { self.limits[ray] };
                self.sweep(store, group, ray..ray + 1, from, to);
                from = to;
            }
        }
    }

    /// Finds at least the hits of these rays between two distances.
    fn sweep(&mut self, store: &'a Store, group: &Group, rays: Range<usize>, from: f32, to: f32) {
        let origin = self.fan.origin;
        let (mut min, mut max) = (Vec3::INFINITY, Vec3::NEG_INFINITY);
        for (ray, &limit) in self.fan.rays[rays.clone()].iter().zip(&self.limits[rays.clone()]) {
            let (start, end) = (ray.direction * from, ray.direction * lesser(limit, to));
            (min, max) = (min.min(start.min(end)), max.max(start.max(end)));
        }
        let bounds =
            Bounds { min: origin + min, max: origin + max }.padded(self.widest + to * SLACK);
        let [origin_x, origin_y, origin_z] = splat(origin);
        let (widest, reach) = (f32x4::splat(self.widest), f32x4::splat(to));
        let mut gathered = 0;
        store.for_each_run::<PLANAR>(
            group,
            bounds,
            #[inline(always)]
            |slots| {
                let first = slots.start / LANES;
                for (block, index) in
                    store.blocks[first..slots.end.div_ceil(LANES)].iter().zip(first..)
                {
                    let [x, y, z, radius] = block.load();
                    let offset = [x - origin_x, y - origin_y, z - origin_z];
                    let squared = dot::<PLANAR>(&offset, &offset) * (1.0 - SLACK);
                    let radius = (radius + widest) * (1.0 + SLACK);
                    let is_in_reach = squared.simd_le((reach + radius) * (reach + radius));
                    // The length of the tangent. From inside the sphere, any direction may hit.
                    let tangent = squared - radius * radius;
                    let threshold =
                        tangent.simd_gt(f32x4::ZERO).select(tangent.sqrt(), f32x4::NEG_INFINITY);
                    // All bits set is NaN, which no ray passes.
                    self.cones[gathered % MAX_BLOCKS] =
                        Cones { offset, threshold: threshold | !is_in_reach };
                    self.blocks[gathered % MAX_BLOCKS] = index as u32;
                    gathered += usize::from(is_in_reach.any());
                    if gathered == MAX_BLOCKS {
                        self.test(store, rays.clone(), gathered, &bounds);
                        gathered = 0;
                    }
                }
            },
        );
        if gathered > 0 {
            self.test(store, rays, gathered, &bounds);
        }
    }

    /// Tests rays against the blocks that were gathered.
    ///
    /// How many bodies lie along a ray cannot be predicted, so all the pairs of a ray and a body
    /// are listed first, with few branches, and then tested in one loop.
    #[inline(never)]
    fn test(&mut self, store: &'a Store, rays: Range<usize>, gathered: usize, bounds: &Bounds) {
        // Every ray is in the cone of a sphere that holds the origin. Those are mostly the viewer
        // and long walls, which are worth ruling out once.
        let around = self.lanes(gathered, |cones| cones.threshold.simd_lt(f32x4::ZERO));
        let mut of_concern = u64::MAX;
        for lane in set_bits(around) {
            let slot = self.slot(lane);
            let label = &store.labels[slot];
            let is_elsewhere = |body: &Body<Solid>| {
                !Bounds::around(body.pose.position, body.reach()).padded(0.0).overlaps(bounds)
            };
            if !self.sees(store, slot) || !label.is_round() && is_elsewhere(&store.body(slot)) {
                of_concern &= !(1 << lane);
            }
        }
        let (mut pairs, mut count) = ([[0; 2]; MAX_PAIRS], 0);
        for ray in rays {
            let direction = splat(self.fan.rays[ray].direction);
            let mut lanes = of_concern
                & self.lanes(gathered, |cones| {
                    dot::<PLANAR>(&cones.offset, &direction).simd_ge(cones.threshold)
                });
            loop {
                for _ in 0..PAIRS_AT_ONCE {
                    pairs[count % MAX_PAIRS] = [ray as u8, lanes.trailing_zeros() as u8];
                    count += usize::from(lanes != 0);
                    lanes &= lanes.wrapping_sub(1);
                }
                if count > MAX_PAIRS - PAIRS_AT_ONCE {
                    self.test_pairs(store, &pairs[..std::mem::take(&mut count)]);
                }
                if lanes == 0 {
                    break;
                }
            }
        }
        self.test_pairs(store, &pairs[..count]);
    }

    #[inline(never)]
    fn test_pairs(&mut self, store: &'a Store, pairs: &[[u8; 2]]) {
        let Fan { origin, rays, hit_from_inside, .. } = *self.fan;
        for &[index, lane] in pairs {
            let (index, slot) = (usize::from(index) % MAX_RAYS, self.slot(lane.into()));
            let (ray, label) = (&rays[index], &store.labels[slot]);
            if !self.sees(store, slot) {
                continue;
            }
            let meeting = if label.is_round() {
                let (middle, radius) = store.sphere(slot);
                sweep::sphere(middle - origin, ray.direction, radius + ray.radius)
            } else {
                store.body(slot).meet::<PLANAR>(origin, ray)
            };
            let (distance, limit) = (meeting.distance(hit_from_inside), self.limits[index]);
            let mut is_first = distance < limit;
            if distance == limit {
                is_first = self.wins_tie(index, &store.body(slot));
            }
            self.limits[index] = lesser(distance, limit);
            self.firsts[index] =
                select_unpredictable(is_first, Some((store, slot)), self.firsts[index]);
        }
    }

    #[inline(always)]
    fn sees(&self, store: &Store, slot: usize) -> bool {
        store.is_seen(&store.labels[slot], self.viewer, self.fan.layers)
    }

    /// The slot of a gathered body.
    #[inline(always)]
    fn slot(&self, lane: usize) -> usize {
        self.blocks[lane / LANES % MAX_BLOCKS] as usize * LANES + lane % LANES
    }

    /// One bit for each gathered body that passes a test.
    #[inline(always)]
    fn lanes(&self, gathered: usize, test: impl Fn(&Cones) -> f32x4) -> u64 {
        let cones = self.cones[..gathered].iter().rev();
        cones.fold(0, |lanes, cones| lanes << LANES | u64::from(test(cones).to_bitmask()))
    }

    #[cold]
    fn wins_tie(&self, ray: usize, body: &Body<Solid>) -> bool {
        self.firsts[ray].is_none_or(|(store, slot)| self.fan.prefers(body, &store.body(slot)))
    }
}

/// The positions of the ones, lowest first.
#[inline(always)]
fn set_bits(mut bits: u64) -> impl Iterator<Item = usize> {
    std::iter::from_fn(move || {
        let position = (bits != 0).then(|| bits.trailing_zeros() as usize);
        bits &= bits.wrapping_sub(1);
        position
    })
}

#[inline(always)]
fn splat(vector: Vec3) -> [f32x4; 3] {
    [f32x4::splat(vector.x), f32x4::splat(vector.y), f32x4::splat(vector.z)]
}

#[inline(always)]
fn dot<const PLANAR: bool>(a: &[f32x4; 3], b: &[f32x4; 3]) -> f32x4 {
    let planar = a[0] * b[0] + a[1] * b[1];
    if PLANAR { planar } else { planar + a[2] * b[2] }
}

/// One instruction, where `f32::min` takes several to look for NaN.
#[inline(always)]
fn lesser(a: f32, b: f32) -> f32 {
    if a < b { a } else { b }
}

#[inline(always)]
fn greater(a: f32, b: f32) -> f32 {
    if a > b { a } else { b }
}
