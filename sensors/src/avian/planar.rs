//! The sensors over `avian2d`.

use crate::{EntityListSensor, GridSensor, Pose, RaySensor, Velocity, VelocityReader};
use avian2d::parry::math::{Pose2, Rot2};
use avian2d::parry::shape::TypedShape;
use avian2d::prelude::{AngularVelocity, LinearVelocity};
use bevy_math::{Dir2, Quat, Vec2, Vec3};

super::avian_space! {
    /// The [`Space`] of `avian2d`'s colliders.
    AvianSpace2d, avian2d, true
}

/// Rays among `avian2d`'s colliders.
pub type AvianRaySensor2d = RaySensor<AvianSpace2d<'static, 'static>>;
/// A grid of `avian2d`'s colliders.
pub type AvianGridSensor2d = GridSensor<AvianSpace2d<'static, 'static>>;
/// A list of the nearest of `avian2d`'s colliders.
pub type AvianEntityListSensor2d<Custom = ()> =
    EntityListSensor<AvianSpace2d<'static, 'static>, Custom>;

/// The velocity of an `avian2d` rigid body, for a sensor's `velocity_from`.
#[derive(Clone, Copy, Debug)]
pub struct AvianVelocity2d;

impl VelocityReader for AvianVelocity2d {
    type Data = (&'static LinearVelocity, &'static AngularVelocity);

    fn read(query: &Query<Self::Data>, entity: Entity) -> Option<Velocity> {
        let (linear, angular) = query.get(entity).ok()?;
        Some(Velocity { linear: lift(linear.0), angular: Vec3::new(0.0, 0.0, angular.0) })
    }
}

fn lift(vector: Vec2) -> Vec3 {
    vector.extend(0.0)
}

fn lower(vector: Vec3) -> Vec2 {
    vector.truncate()
}

fn to_direction(vector: Vec3) -> Option<Dir2> {
    Dir2::new(lower(vector)).ok()
}

/// By the half-angle formula that is well conditioned on each side.
fn to_quat(&Rotation { cos, sin }: &Rotation) -> Quat {
    let half = if cos >= 0.0 { Vec2::new(1.0 + cos, sin) } else { Vec2::new(sin, 1.0 - cos) };
    let half = half / half.length();
    Quat::from_xyzw(0.0, 0.0, half.y, half.x)
}

fn to_parry(pose: &Pose) -> Pose2 {
    let [right, ..] = pose.axes();
    Pose2::from_parts(lower(pose.position), Rot2::from_cos_sin_unchecked(right.x, right.y))
}

fn to_geometry(shape: &dyn Shape) -> Option<Geometry> {
    let line = |from: Vec2, to: Vec2, radius| Geometry::Segment {
        from: from.into(),
        to: to.into(),
        radius,
    };
    Some(match shape.as_typed_shape() {
        TypedShape::Ball(ball) => Geometry::Circle { radius: ball.radius },
        TypedShape::Cuboid(cuboid) => {
            Geometry::Rectangle { size: (2.0 * cuboid.half_extents).into() }
        }
        TypedShape::Capsule(capsule) => line(capsule.segment.a, capsule.segment.b, capsule.radius),
        TypedShape::Segment(segment) => line(segment.a, segment.b, 0.0),
        _ => return None,
    })
}
