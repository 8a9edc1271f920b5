//! The sensors over `avian3d`.

use crate::{EntityListSensor, GridSensor, Pose, RaySensor, Velocity, VelocityReader};
use avian3d::parry::math::Pose3;
use avian3d::parry::shape::TypedShape;
use avian3d::prelude::{AngularVelocity, LinearVelocity};
use bevy_math::{Dir3, Quat, Vec3};
use std::convert::{identity as lift, identity as lower};

super::avian_space! {
    /// The [`Space`] of `avian3d`'s colliders.
    AvianSpace3d, avian3d, false
}

/// Rays among `avian3d`'s colliders.
pub type AvianRaySensor3d = RaySensor<AvianSpace3d<'static, 'static>>;
/// A grid of `avian3d`'s colliders.
pub type AvianGridSensor3d = GridSensor<AvianSpace3d<'static, 'static>>;
/// A list of the nearest of `avian3d`'s colliders.
pub type AvianEntityListSensor3d<Custom = ()> =
    EntityListSensor<AvianSpace3d<'static, 'static>, Custom>;

/// The velocity of an `avian3d` rigid body, for a sensor's `velocity_from`.
#[derive(Clone, Copy, Debug)]
pub struct AvianVelocity3d;

impl VelocityReader for AvianVelocity3d {
    type Data = (&'static LinearVelocity, &'static AngularVelocity);

    fn read(query: &Query<Self::Data>, entity: Entity) -> Option<Velocity> {
        query
            .get(entity)
            .ok()
            .map(|(linear, angular)| Velocity { linear: linear.0, angular: angular.0 })
    }
}

fn to_direction(vector: Vec3) -> Option<Dir3> {
    Dir3::new(vector).ok()
}

fn to_quat(rotation: &Rotation) -> Quat {
    rotation.0
}

fn to_parry(pose: &Pose) -> Pose3 {
    Pose3::from_parts(pose.position, pose.rotation)
}

fn to_geometry(shape: &dyn Shape) -> Option<Geometry> {
    let line = |from: Vec3, to: Vec3, radius| Geometry::Capsule {
        from: from.into(),
        to: to.into(),
        radius,
    };
    Some(match shape.as_typed_shape() {
        TypedShape::Ball(ball) => Geometry::Sphere { radius: ball.radius },
        TypedShape::Cuboid(cuboid) => Geometry::Cuboid { size: (2.0 * cuboid.half_extents).into() },
        TypedShape::Capsule(capsule) => line(capsule.segment.a, capsule.segment.b, capsule.radius),
        TypedShape::Segment(segment) => line(segment.a, segment.b, 0.0),
        _ => return None,
    })
}
