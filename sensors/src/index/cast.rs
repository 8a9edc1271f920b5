//! Casts a fan of rays through the index.
//!
//! One search finds the few bodies that any ray may touch. A round one is then tested against four
//! rays at a time, and any other against those rays that point at it.

use super::Solid;
use super::bodies::Label;
use super::search::{Filter, for_each_batch_in};
use super::store::{Group, LANES, Store};
use crate::{Body, Bounds, Fan, Ray, RayHit, Viewer};
use arrayvec::ArrayVec;
use bevy_math::Vec3;
use std::hint::select_unpredictable;
use std::ops::Range;
use wide::bytemuck::cast;
use wide::{f32x4, i32x4};

/// The most rays that share one search.
pub(super) const MAX_RAYS: usize = 32;
/// However long a ray is, it goes on alone in no more stretches than this.
const MAX_STRETCHES: f32 = 256.0;
/// Some tens of rounding errors of an `f32`.
const SLACK: f32 = 4e-6;
/// In place of a body's number, before a ray has hit one.
const NO_BODY: i32 = -1;

/// Four rays, one in each lane. A lane with no ray has a negative limit.
struct Packet {
    direction: [f32x4; 3],
    radius: f32x4,
    /// How far a hit can be and still count.
    limit: f32x4,
    /// The number of what each has hit so far: twice its slot, plus the index of its store.
    first: i32x4,
}

impl Packet {
    #[inline(always)]
    fn new(rays: &[Ray]) -> Self {
        const NO_RAY: Ray = Ray { direction: Vec3::ZERO, length: -1.0, radius: 0.0 };
        let [a, b, c, d] = std::array::from_fn(|lane| rays.get(lane).unwrap_or(&NO_RAY));
        let lanes = |of: fn(&Ray) -> f32| f32x4::from_array([of(a), of(b), of(c), of(d)]);
        let length = lanes(|ray| ray.length);
        let longest = f32x4::splat(f32::MAX);
        Self {
            direction: [
                lanes(|ray| ray.direction.x),
                lanes(|ray| ray.direction.y),
                lanes(|ray| ray.direction.z),
            ],
            radius: lanes(|ray| ray.radius),
            limit: length.simd_lt(longest).select(length, longest),
            first: i32x4::splat(NO_BODY),
        }
    }

    /// [`sweep::sphere`](super::sweep::sphere) for each ray, with the same arithmetic. A ray that
    /// starts inside gets `from_inside`.
    #[inline(always)]
    fn meet_sphere<const PLANAR: bool>(
        &self,
        offset: &[f32x4; 3],
        radius: f32,
        from_inside: f32x4,
    ) -> f32x4 {
        let radius = radius + self.radius;
        let along = dot::<PLANAR>(offset, &self.direction);
        let across = |axis: usize| offset[axis] - along * self.direction[axis];
        let gap = [across(0), across(1), across(2)];
        let depth = radius * radius - dot::<PLANAR>(&gap, &gap);
        let entry = along - depth.sqrt();
        let entry = entry & entry.simd_gt(f32x4::ZERO);
        let is_hit = along.simd_ge(f32x4::ZERO) & depth.simd_ge(f32x4::ZERO);
        let starts_inside = dot::<PLANAR>(offset, offset).simd_le(radius * radius);
        starts_inside.select(from_inside, is_hit.select(entry, f32x4::INFINITY))
    }

    /// A bit for each ray that may touch a sphere within its limit. It errs towards yes.
    #[inline(always)]
    fn may_touch<const PLANAR: bool>(&self, offset: &[f32x4; 3], radius: f32) -> u32 {
        let along = dot::<PLANAR>(offset, &self.direction).fast_max(f32x4::ZERO);
        let is_ray = self.limit.simd_ge(f32x4::ZERO);
        (is_ray & is_in_cone::<PLANAR>(offset, radius + self.radius, along, self.limit))
            .to_bitmask()
    }
}

/// Passes the bodies that some ray may touch. Seen from the origin, a body's bounding sphere fills
/// a cone, so one dot product tells whether a ray can hit it.
struct Cones<'a> {
    bounds: Bounds,
    origin: Vec3,
    /// Each in every lane.
    directions: &'a [[f32x4; 3]],
    length: f32,
    widest: f32,
}

impl Filter for Cones<'_> {
    #[inline(always)]
    fn bounds(&self) -> Bounds {
        self.bounds
    }

    #[inline(always)]
    fn passes<const PLANAR: bool>(&self, [x, y, z, radius]: [f32x4; 4]) -> f32x4 {
        let offset = [x - self.origin.x, y - self.origin.y, z - self.origin.z];
        let alongs = self.directions.iter().map(|direction| dot::<PLANAR>(&offset, direction));
        let along = alongs.fold(f32x4::ZERO, f32x4::fast_max);
        is_in_cone::<PLANAR>(&offset, radius + self.widest, along, f32x4::splat(self.length))
    }
}

/// Whether a ray may touch a sphere. `along` is how far ahead of it the middle is, or 0 if it is
/// behind. The cone is a little too wide, so that it never decides a result.
#[inline(always)]
fn is_in_cone<const PLANAR: bool>(
    offset: &[f32x4; 3],
    radius: f32x4,
    along: f32x4,
    length: f32x4,
) -> f32x4 {
    let squared = dot::<PLANAR>(offset, offset) * (1.0 - SLACK);
    let radius = radius * (1.0 + SLACK);
    let reach = length + radius;
    let squared_tangent = squared - radius * radius;
    squared.simd_le(reach * reach) & squared_tangent.simd_le(along * along)
}

pub(super) struct Caster<'a, const PLANAR: bool> {
    fan: &'a Fan<'a>,
    viewer: &'a Viewer,
    stores: [&'a Store; 2],
    widest: f32,
    directions: &'a [[f32x4; 3]],
    packets: ArrayVec<Packet, { MAX_RAYS / LANES }>,
}

impl<'a, const PLANAR: bool> Caster<'a, PLANAR> {
    /// Casts a fan of at most [`MAX_RAYS`] at the bodies of one or two stores.
    #[inline(always)]
    pub(super) fn cast(fan: &Fan, viewer: &Viewer, stores: &[&Store], hits: &mut [Option<RayHit>]) {
        let mut directions = ArrayVec::<_, MAX_RAYS>::new();
        directions.extend(fan.rays.iter().map(|ray| splat(ray.direction)));
        let mut caster = Caster::<PLANAR> {
            fan,
            viewer,
            stores: [stores[0], stores[stores.len() - 1]],
            widest: 0.0,
            directions: &directions,
            packets: ArrayVec::new(),
        };
        for rays in fan.rays.chunks(LANES) {
            caster.packets.push(Packet::new(rays));
        }
        let radii = caster.packets.iter().map(|packet| packet.radius);
        caster.widest = highest(radii.fold(f32x4::ZERO, f32x4::fast_max));
        for (index, store) in stores.iter().enumerate() {
            store.groups_of(viewer.arena).for_each(|group| caster.cast_at(index, group));
        }
        for (ray, hit) in hits.iter_mut().enumerate().take(fan.rays.len()) {
            *hit = caster.hit(ray);
        }
    }

    #[inline(always)]
    fn limit(&self, ray: usize) -> f32 {
        self.packets[ray / LANES].limit.as_array()[ray % LANES]
    }

    /// Whether a ray has hit cannot be predicted, so this has no branch.
    #[inline(always)]
    fn hit(&self, ray: usize) -> Option<RayHit> {
        let first = self.packets[ray / LANES].first.as_array()[ray % LANES];
        let number = first as u32 as usize;
        let label = self.stores[number % 2].labels.get(number / 2);
        let label = label.unwrap_or(&Label::UNUSED);
        let hit = RayHit { entity: label.entity, tag: label.tag, distance: self.limit(ray) };
        select_unpredictable(first == NO_BODY, None, Some(hit))
    }

    /// The store and the slot of what a ray has hit so far.
    #[inline(always)]
    fn first(&self, ray: usize) -> Option<(&'a Store, usize)> {
        let number =
            usize::try_from(self.packets[ray / LANES].first.as_array()[ray % LANES]).ok()?;
        Some((self.stores[number % 2], number / 2))
    }

    fn cast_at(&mut self, store: usize, group: &Group) {
        let limits = self.packets.iter().map(|packet| packet.limit);
        let longest = highest(limits.fold(f32x4::ZERO, f32x4::fast_max));
        let near = group.neighborhood;
        let is_short = longest <= 1.5 * near;
        let length = if is_short { longest } else { near };
        self.sweep(store, group, 0..self.fan.rays.len(), self.bounds_of_fan(length), length);
        if !is_short {
            self.go_on_alone(store, group, longest);
        }
    }

    /// Follows each ray beyond the group's neighbourhood, a stretch at a time.
    #[inline(never)]
    fn go_on_alone(&mut self, store: usize, group: &Group, longest: f32) {
        let origin = self.fan.origin;
        let farthest = (group.middles.min - origin).abs().max((group.middles.max - origin).abs());
        let farthest = (farthest.length() + group.largest_radius + self.widest) * (1.0 + SLACK);
        // Past the lattice's period lie only strays, and one sweep finds them sooner than many.
        let walked = farthest.min(group.lattice.period());
        let stretch = group.neighborhood.max(longest.min(walked) / MAX_STRETCHES);
        for (ray, &Ray { direction, .. }) in self.fan.rays.iter().enumerate() {
            let mut from = group.neighborhood;
            while from < self.limit(ray).min(farthest) {
                let to = if from < walked { from + stretch } else { self.limit(ray) };
                let start = direction * from;
                let end = direction * self.limit(ray).min(to);
                let bounds = Bounds { min: start.min(end), max: start.max(end) };
                self.sweep(store, group, ray..ray + 1, bounds, to);
                from = to;
            }
        }
    }

    /// What all the rays pass through up to a distance, from the origin.
    #[inline(always)]
    fn bounds_of_fan(&self, to: f32) -> Bounds {
        let mut min = [f32x4::ZERO; 3];
        let mut max = [f32x4::ZERO; 3];
        for packet in &self.packets {
            let length = packet.limit.fast_min(f32x4::splat(to));
            for axis in 0..if PLANAR { 2 } else { 3 } {
                let end = packet.direction[axis] * length;
                min[axis] = end.fast_min(min[axis]);
                max[axis] = end.fast_max(max[axis]);
            }
        }
        let min = Vec3::new(lowest(min[0]), lowest(min[1]), lowest(min[2]));
        let max = Vec3::new(highest(max[0]), highest(max[1]), highest(max[2]));
        Bounds { min, max }
    }

    /// Finds at least the hits of these rays within `length`, and within bounds from the origin.
    #[inline(never)]
    fn sweep(
        &mut self,
        store: usize,
        group: &Group,
        rays: Range<usize>,
        bounds: Bounds,
        length: f32,
    ) {
        let Fan { origin, layers, .. } = *self.fan;
        let widest = self.widest;
        let bounds = Bounds { min: origin + bounds.min, max: origin + bounds.max };
        let bounds = bounds.padded(widest + length * SLACK);
        let packets = rays.start / LANES..rays.end.div_ceil(LANES);
        let cones = Cones { bounds, origin, directions: &self.directions[rays], length, widest };
        let bodies = self.stores[store % 2];
        for_each_batch_in::<PLANAR>(bodies, group, self.viewer, layers, &cones, |slots| {
            for slot in slots.iter().map(|&slot| slot as usize) {
                let number = (2 * slot + store) as i32;
                if bodies.labels[slot].is_round() {
                    self.test_round(bodies, slot, number, packets.clone());
                } else {
                    self.test_any(&bodies.body(slot), number, packets.clone(), &bounds);
                }
            }
        });
    }

    #[inline(always)]
    fn test_round(&mut self, store: &Store, slot: usize, number: i32, packets: Range<usize>) {
        let (middle, radius) = store.sphere(slot);
        let offset = splat(middle - self.fan.origin);
        let from_inside = if self.fan.hit_from_inside { f32x4::ZERO } else { f32x4::INFINITY };
        let numbers = i32x4::splat(number);
        for index in packets {
            let packet = &mut self.packets[index];
            let distance = packet.meet_sphere::<PLANAR>(&offset, radius, from_inside);
            let is_nearer = distance.simd_lt(packet.limit);
            let is_tied =
                distance.simd_eq(packet.limit) & !cast::<_, f32x4>(packet.first.simd_eq(numbers));
            packet.limit = distance.fast_min(packet.limit);
            packet.first = cast::<_, i32x4>(is_nearer).select(numbers, packet.first);
            for lane in set_bits(is_tied.to_bitmask()) {
                self.break_tie(index * LANES + lane, number);
            }
        }
    }

    #[inline(never)]
    fn test_any(
        &mut self,
        body: &Body<Solid>,
        number: i32,
        packets: Range<usize>,
        bounds: &Bounds,
    ) {
        // The sphere about a long wall says little.
        if !Bounds::around(body.pose.position, body.reach()).padded(0.0).overlaps(bounds) {
            return;
        }
        let Fan { origin, rays, hit_from_inside, .. } = *self.fan;
        let offset = splat(body.pose.position - origin);
        let radius = body.handle.bounding_radius();
        let candidates = packets.fold(0, |rays, index| {
            rays | self.packets[index].may_touch::<PLANAR>(&offset, radius) << (index * LANES)
        });
        for ray in set_bits(candidates) {
            let distance = body.meet::<PLANAR>(origin, &rays[ray]).distance(hit_from_inside);
            let packet = &mut self.packets[ray / LANES];
            let limit = &mut packet.limit.as_mut_array()[ray % LANES];
            if distance < *limit {
                *limit = distance;
                packet.first.as_mut_array()[ray % LANES] = number;
            } else if distance == *limit {
                self.break_tie(ray, number);
            }
        }
    }

    /// Considers a body that a ray meets exactly at its limit.
    #[cold]
    fn break_tie(&mut self, ray: usize, number: i32) {
        let body = self.stores[number as usize % 2].body(number as usize / 2);
        if self.first(ray).is_none_or(|(store, slot)| self.fan.prefers(&body, &store.body(slot))) {
            self.packets[ray / LANES].first.as_mut_array()[ray % LANES] = number;
        }
    }
}

/// The positions of the ones, lowest first.
#[inline(always)]
fn set_bits(mut bits: u32) -> impl Iterator<Item = usize> {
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

#[inline(always)]
fn lowest(lanes: f32x4) -> f32 {
    -highest(-lanes)
}

#[inline(always)]
fn highest(lanes: f32x4) -> f32 {
    // One instruction, where `f32::max` takes several to look for NaN.
    let greater = |a: f32, b: f32| if a > b { a } else { b };
    let [a, b, c, d] = lanes.to_array();
    greater(greater(a, c), greater(b, d))
}
