//! `bevy_math`'s shapes as [`Geometry`] and [`Detectable`].

use crate::{Detectable, Geometry, SensorError};
use bevy_math::primitives::{
    Capsule2d, Capsule3d, Circle, Cuboid, Rectangle, Segment2d, Segment3d, Sphere,
};

macro_rules! conversions {
    ($($shape:ident: $type:ty => $geometry:expr;)*) => {$(
        impl From<$type> for Geometry {
            fn from($shape: $type) -> Self {
                $geometry
            }
        }

        impl TryFrom<$type> for Detectable {
            type Error = SensorError;

            fn try_from($shape: $type) -> Result<Self, SensorError> {
                Geometry::from($shape).try_into()
            }
        }
    )*};
}

conversions! {
    circle: Circle => Self::Circle { radius: circle.radius };
    rectangle: Rectangle => Self::Rectangle { size: rectangle.size().into() };
    line: Segment2d => Self::Segment { from: line.point1().into(), to: line.point2().into(), radius: 0.0 };
    capsule: Capsule2d => Self::Segment {
        from: [0.0, -capsule.half_length],
        to: [0.0, capsule.half_length],
        radius: capsule.radius,
    };
    sphere: Sphere => Self::Sphere { radius: sphere.radius };
    cuboid: Cuboid => Self::Cuboid { size: cuboid.size().into() };
    line: Segment3d => Self::Capsule { from: line.point1().into(), to: line.point2().into(), radius: 0.0 };
    capsule: Capsule3d => Self::Capsule {
        from: [0.0, -capsule.half_length, 0.0],
        to: [0.0, capsule.half_length, 0.0],
        radius: capsule.radius,
    };
}
