//! Positions and rotations, with the same bits on every CPU.
//!
//! glam's `Vec3` is plain scalar code, but its `Quat` sums in a different order on SSE2 and NEON,
//! so quaternions are only stored in that type and never multiplied by it.

use bevy_math::{Quat, Vec3};
use bevy_transform::components::Transform;

/// A position and a rotation. Its arithmetic gives the same bits on every CPU.
#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub struct Pose {
    /// The position.
    pub position: Vec3,
    /// The rotation, of unit length.
    pub rotation: Quat,
}

impl Pose {
    /// A pose in the XY plane, turned anticlockwise by `angle` radians.
    pub fn planar(x: f32, y: f32, angle: f32) -> Self {
        let (sin, cos) = libm::sincosf(0.5 * angle);
        Self { position: Vec3::new(x, y, 0.0), rotation: Quat::from_xyzw(0.0, 0.0, sin, cos) }
    }

    /// Turns a vector from this pose's axes into the world's.
    #[inline]
    pub fn rotate(&self, vector: Vec3) -> Vec3 {
        turn(self.rotation.xyz(), self.rotation.w, vector)
    }

    /// Turns a vector from the world's axes into this pose's.
    #[inline]
    pub fn unrotate(&self, vector: Vec3) -> Vec3 {
        turn(-self.rotation.xyz(), self.rotation.w, vector)
    }

    /// Another pose, as it is seen from this one.
    #[inline]
    pub fn relative(&self, other: &Self) -> Self {
        Self {
            position: self.unrotate(other.position - self.position),
            rotation: compose(self.rotation.conjugate(), other.rotation),
        }
    }

    /// The local X, Y and Z axes, in the world.
    #[inline]
    pub fn axes(&self) -> [Vec3; 3] {
        let [x, y, z, w] = self.rotation.to_array();
        let (x2, y2, z2) = (x + x, y + y, z + z);
        [
            Vec3::new(1.0 - (y * y2 + z * z2), x * y2 + w * z2, x * z2 - w * y2),
            Vec3::new(x * y2 - w * z2, 1.0 - (x * x2 + z * z2), y * z2 + w * x2),
            Vec3::new(x * z2 + w * y2, y * z2 - w * x2, 1.0 - (x * x2 + y * y2)),
        ]
    }

    /// Drops the height, which in 2-D is only a drawing order, and any tilt out of the XY plane.
    #[inline]
    pub(crate) fn flattened(self) -> Self {
        let [x, y, z, w] = self.rotation.to_array();
        let rotation = if x == 0.0 && y == 0.0 {
            self.rotation
        } else {
            match (z * z + w * w).sqrt() {
                // A sprite that was flipped over keeps the way that its Y points.
                ..1e-4 => Quat::from_xyzw(0.0, 0.0, -x, y),
                length => Quat::from_xyzw(0.0, 0.0, z / length, w / length),
            }
        };
        Self { position: self.position.with_z(0.0), rotation }
    }

    #[inline]
    pub(crate) fn is_finite(&self) -> bool {
        self.position.is_finite() && self.rotation.is_finite()
    }
}

impl From<Pose> for Transform {
    fn from(pose: Pose) -> Self {
        Self { translation: pose.position, rotation: pose.rotation, scale: Vec3::ONE }
    }
}

impl From<Transform> for Pose {
    #[inline]
    fn from(transform: Transform) -> Self {
        Self { position: transform.translation, rotation: transform.rotation }
    }
}

#[inline]
fn turn(axis: Vec3, w: f32, vector: Vec3) -> Vec3 {
    let twice = 2.0 * axis.cross(vector);
    vector + w * twice + axis.cross(twice)
}

/// The rotation `inner`, and then `outer`.
#[inline]
fn compose(outer: Quat, inner: Quat) -> Quat {
    let (a, b) = (outer.xyz(), inner.xyz());
    let axis = outer.w * b + inner.w * a + a.cross(b);
    Quat::from_xyzw(axis.x, axis.y, axis.z, outer.w * inner.w - a.dot(b))
}

/// The sum of three axes, each times a coordinate.
#[inline]
pub(crate) fn combine(axes: &[Vec3; 3], by: Vec3) -> Vec3 {
    axes[0] * by.x + axes[1] * by.y + axes[2] * by.z
}

/// Axes with no negative part, which turn a box's half size into its bounds' half size.
#[inline]
pub(crate) fn unsigned(axes: &[Vec3; 3]) -> [Vec3; 3] {
    [axes[0].abs(), axes[1].abs(), axes[2].abs()]
}

/// A vector's coordinates along three axes.
#[inline]
pub(crate) fn project(axes: &[Vec3; 3], vector: Vec3) -> Vec3 {
    Vec3::new(axes[0].dot(vector), axes[1].dot(vector), axes[2].dot(vector))
}

/// A child's transform in the world, from its parent's.
#[inline]
pub(crate) fn nest(outer: &Transform, inner: &Transform) -> Transform {
    let offset = Pose::from(*outer).rotate(outer.scale * inner.translation);
    // A mirror reverses the turns about the axes that lie in it.
    let [x, y, z, w] = inner.rotation.to_array();
    let sign = outer.scale.signum();
    let mirrored =
        Quat::from_xyzw(x * sign.y * sign.z, y * sign.x * sign.z, z * sign.x * sign.y, w);
    Transform {
        translation: outer.translation + offset,
        rotation: compose(outer.rotation, mirrored),
        scale: outer.scale * inner.scale,
    }
}
