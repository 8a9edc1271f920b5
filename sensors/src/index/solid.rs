//! A shape as it stands in the world, and the exact tests on it.

use super::sweep::{self, Meeting};
use crate::pose::{combine, project, unsigned};
use crate::{Body, Detectable, Geometry, Pose, Ray, Region};
use bevy_math::{Vec2, Vec3};

/// A body's shape in Throng's own index, with its scale applied.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Solid(Form);

#[derive(Clone, Copy, Debug, PartialEq)]
enum Form {
    Round {
        radius: f32,
    },
    /// Along the body's own axes.
    Box {
        half_size: Vec3,
    },
    /// `arm` goes from the middle to one end, along the world's axes.
    Segment {
        arm: Vec3,
        radius: f32,
    },
}

impl Solid {
    #[inline]
    pub(super) const fn round(radius: f32) -> Self {
        Self(Form::Round { radius })
    }

    /// Scales a shape, and moves `pose` to its middle.
    #[inline(always)]
    pub(crate) fn new(shape: &Detectable, pose: &mut Pose, scale: Vec3) -> Self {
        let scale = if shape.is_planar() { scale.with_z(0.0) } else { scale };
        let lift = |point| Vec2::from(point).extend(0.0);
        let mut segment = |from: Vec3, to: Vec3, radius: f32| {
            pose.position += pose.rotate(0.5 * (from + to) * scale);
            let arm = pose.rotate(0.5 * (to - from) * scale);
            let radius = radius * scale.abs().max_element();
            let has_length = arm.length_squared() > f32::MIN_POSITIVE;
            if has_length { Form::Segment { arm, radius } } else { Form::Round { radius } }
        };
        Self(match shape.geometry() {
            Geometry::Circle { radius } | Geometry::Sphere { radius } => {
                Form::Round { radius: radius * scale.abs().max_element() }
            }
            Geometry::Rectangle { size } => Form::Box { half_size: 0.5 * lift(size) * scale.abs() },
            Geometry::Cuboid { size } => {
                Form::Box { half_size: 0.5 * Vec3::from(size) * scale.abs() }
            }
            Geometry::Segment { from, to, radius } => segment(lift(from), lift(to), radius),
            Geometry::Capsule { from, to, radius } => segment(from.into(), to.into(), radius),
        })
    }

    #[inline]
    pub(super) fn is_round(&self) -> bool {
        matches!(self.0, Form::Round { .. })
    }

    /// The radius of the smallest sphere about its middle that holds it.
    #[inline]
    pub(super) fn bounding_radius(&self) -> f32 {
        match self.0 {
            Form::Round { radius } => radius,
            Form::Box { half_size } => half_size.length(),
            Form::Segment { arm, radius } => arm.length() + radius,
        }
    }
}

impl Body<Solid> {
    /// How far it reaches from its middle along each of the world's axes.
    #[inline]
    pub(super) fn reach(&self) -> Vec3 {
        match self.handle.0 {
            Form::Round { radius } => Vec3::splat(radius),
            Form::Box { half_size } => combine(&unsigned(&self.pose.axes()), half_size),
            Form::Segment { arm, radius } => arm.abs() + radius,
        }
    }

    /// Where a ray from `origin` first touches it.
    pub(crate) fn meet<const PLANAR: bool>(&self, origin: Vec3, ray: &Ray) -> Meeting {
        let (offset, direction) = (self.pose.position - origin, ray.direction);
        match self.handle.0 {
            Form::Round { radius } => sweep::sphere(offset, direction, radius + ray.radius),
            Form::Box { half_size } => {
                let axes = self.pose.axes();
                let (offset, direction) = (project(&axes, offset), project(&axes, direction));
                sweep::rounded_box::<PLANAR>(offset, direction, half_size, ray.radius)
            }
            Form::Segment { arm, radius } if PLANAR => {
                sweep::stadium(offset, direction, arm, radius + ray.radius)
            }
            Form::Segment { arm, radius } => {
                sweep::capsule(offset, direction, arm, radius + ray.radius)
            }
        }
    }

    /// Whether it overlaps a box.
    #[inline]
    pub(crate) fn touches<const PLANAR: bool>(&self, region: &Region) -> bool {
        let offset = region.pose.unrotate(self.pose.position - region.pose.position);
        match self.handle.0 {
            Form::Round { radius } => sweep::is_near_box(offset, region.half_size, radius),
            Form::Box { half_size } => {
                let axes = region.pose.relative(&self.pose).axes();
                boxes_overlap::<PLANAR>(region.half_size, offset, &axes, half_size)
            }
            Form::Segment { arm, radius } => {
                let (arm, length) = (region.pose.unrotate(arm), arm.length());
                let half_size = region.half_size;
                // Its ends are tested by themselves, so that one that just touches is not rounded away.
                sweep::is_near_box(offset + arm, half_size, radius)
                    || sweep::rounded_box::<PLANAR>(arm - offset, arm / length, half_size, radius)
                        .distance(true)
                        <= 2.0 * length
            }
        }
    }
}

/// The separating-axis test, for a box about the origin and one with `axes` about `offset`.
fn boxes_overlap<const PLANAR: bool>(
    half_size: Vec3,
    offset: Vec3,
    axes: &[Vec3; 3],
    other_half_size: Vec3,
) -> bool {
    let overlaps_along = |axis: Vec3| {
        let reach = axis.abs().dot(half_size) + project(axes, axis).abs().dot(other_half_size);
        axis.dot(offset).abs() <= reach
    };
    let count = if PLANAR { 2 } else { 3 };
    let mut faces = Vec3::AXES[..count].iter().chain(&axes[..count]);
    let mut edges = Vec3::AXES.iter().flat_map(|own| axes.iter().map(|other| own.cross(*other)));
    faces.all(|axis| overlaps_along(*axis)) && (PLANAR || edges.all(overlaps_along))
}
