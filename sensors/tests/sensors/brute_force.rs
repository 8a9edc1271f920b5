//! Geometry by numerical search over signed distances in `f64`. It shares no formula with the index.

use crate::worlds::Thing;
use bevy_math::{DQuat, DVec3, Vec2, Vec3};
use throng_sensors::Geometry;

/// A box or a line, grown by a radius.
#[derive(Clone, Copy, Debug)]
pub(crate) struct Convex {
    core: Core,
    radius: f64,
    is_planar: bool,
}

#[derive(Clone, Copy, Debug)]
enum Core {
    Box { middle: DVec3, rotation: DQuat, half_size: DVec3 },
    Line(DVec3, DVec3),
}

/// A thing's position and rotation.
pub(crate) fn frame(thing: &Thing, is_planar: bool) -> (DVec3, DQuat) {
    let position = thing.transform.translation.as_dvec3();
    let position = if is_planar { position.with_z(0.0) } else { position };
    (position, thing.transform.rotation.as_dquat().normalize())
}

/// Where a convex function is lowest on `0..=end`.
fn lowest(end: f64, function: impl Fn(f64) -> f64) -> f64 {
    let (mut low, mut high) = (0.0, end);
    for _ in 0..90 {
        let third = (high - low) / 3.0;
        if function(low + third) <= function(high - third) { high -= third } else { low += third }
    }
    low
}

impl Convex {
    pub(crate) fn cuboid(
        middle: DVec3,
        rotation: DQuat,
        half_size: DVec3,
        is_planar: bool,
    ) -> Self {
        let half_size = if is_planar { half_size.with_z(0.0) } else { half_size };
        Self { core: Core::Box { middle, rotation, half_size }, radius: 0.0, is_planar }
    }

    pub(crate) fn of(thing: &Thing, is_planar: bool) -> Self {
        let (position, rotation) = frame(thing, is_planar);
        let scale = thing.transform.scale.as_dvec3();
        let scale = if is_planar { scale.with_z(0.0) } else { scale };
        let place = |point: Vec3| position + rotation * (scale * point.as_dvec3());
        let line = |from, to, radius: f32| Self {
            core: Core::Line(place(from), place(to)),
            radius: f64::from(radius) * scale.abs().max_element(),
            is_planar,
        };
        let cuboid = |size: Vec3| {
            Self::cuboid(position, rotation, size.as_dvec3() * scale.abs() / 2.0, is_planar)
        };
        let lift = |point| Vec2::from(point).extend(0.0);
        match thing.geometry {
            Geometry::Circle { radius } | Geometry::Sphere { radius } => {
                line(Vec3::ZERO, Vec3::ZERO, radius)
            }
            Geometry::Rectangle { size } => cuboid(lift(size)),
            Geometry::Cuboid { size } => cuboid(size.into()),
            Geometry::Segment { from, to, radius } => line(lift(from), lift(to), radius),
            Geometry::Capsule { from, to, radius } => line(from.into(), to.into(), radius),
            other => panic!("no brute force for {other:?}"),
        }
    }

    pub(crate) fn middle(&self) -> DVec3 {
        match self.core {
            Core::Box { middle, .. } => middle,
            Core::Line(from, to) => from.midpoint(to),
        }
    }

    /// Negative inside.
    pub(crate) fn distance(&self, point: DVec3) -> f64 {
        let to_core = match self.core {
            Core::Box { middle, rotation, half_size } => {
                let beyond = (rotation.inverse() * (point - middle)).abs() - half_size;
                let deepest =
                    if self.is_planar { beyond.x.max(beyond.y) } else { beyond.max_element() };
                beyond.max(DVec3::ZERO).length() + deepest.min(0.0)
            }
            Core::Line(from, to) => {
                let share = (point - from).dot(to - from) / from.distance_squared(to).max(1e-30);
                point.distance(from.lerp(to, share.clamp(0.0, 1.0)))
            }
        };
        to_core - self.radius
    }

    fn edges(&self) -> Vec<(DVec3, DVec3)> {
        match self.core {
            Core::Line(from, to) => vec![(from, to)],
            Core::Box { middle, rotation, half_size } => {
                let corner = |bits: usize| {
                    let signs = [1, 2, 4].map(|bit| if bits & bit == 0 { -1.0 } else { 1.0 });
                    middle + rotation * (DVec3::from(signs) * half_size)
                };
                let pairs = (0..8).flat_map(|bits| [1, 2, 4].map(|bit| (bits, bits | bit)));
                let edges = pairs.filter(|&(from, to)| from != to && (to < 4 || !self.is_planar));
                edges.map(|(from, to)| (corner(from), corner(to))).collect()
            }
        }
    }

    /// The lowest and the highest corner.
    pub(crate) fn bounds(&self) -> (DVec3, DVec3) {
        let corners = self.edges().into_iter().flat_map(|(from, to)| [from, to]);
        corners.fold((DVec3::INFINITY, DVec3::NEG_INFINITY), |(min, max), corner| {
            (min.min(corner - self.radius), max.max(corner + self.radius))
        })
    }

    /// When a moving point first comes within `reach`, or infinity.
    pub(crate) fn first_within(
        &self,
        reach: f64,
        origin: DVec3,
        direction: DVec3,
        length: f64,
    ) -> f64 {
        let distance = |along: f64| self.distance(origin + direction * along);
        let (mut outside, mut inside) = (0.0, lowest(length, distance));
        if distance(inside) > reach {
            return f64::INFINITY;
        }
        for _ in 0..50 {
            let middle = (outside + inside) / 2.0;
            if distance(middle) <= reach { inside = middle } else { outside = middle }
        }
        inside
    }

    /// When a thin ray clearly crosses a thin line, which has no inside for a search to find.
    pub(crate) fn crossing(&self, margin: f64, origin: DVec3, direction: DVec3) -> Option<f64> {
        let Core::Line(from, to) = self.core else { return None };
        let [left, right] = [from, to].map(|end| direction.cross(end - origin).z);
        let along = (from.lerp(to, left / (left - right)) - origin).dot(direction);
        let is_clear = left * right < 0.0 && left.abs().min(right.abs()) > margin && along > margin;
        (self.is_planar && self.radius == 0.0 && is_clear).then_some(along)
    }

    /// At most zero if it overlaps a box: then an edge of one of them reaches into the other.
    pub(crate) fn gap(&self, cell: &Self) -> f64 {
        let nearest_edge = |edges: &Self, solid: &Self| {
            let nearest = |(from, to): (DVec3, DVec3)| {
                let distance = |share| solid.distance(from.lerp(to, share));
                distance(lowest(1.0, distance)) - edges.radius
            };
            edges.edges().into_iter().map(nearest).fold(f64::INFINITY, f64::min)
        };
        nearest_edge(self, cell).min(nearest_edge(cell, self))
    }
}
