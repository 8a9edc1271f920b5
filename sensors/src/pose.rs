//! Where an entity is in the world, with the same bits on every CPU.
//!
//! glam's `Vec3` is plain scalar code, but its `Quat` sums in a different order on SSE2 and NEON,
//! so quaternions are only stored in that type and never multiplied by it.

use crate::{Arena, Tag};
use bevy_ecs::prelude::*;
use bevy_ecs::query::QueryData;
use bevy_ecs::system::SystemParam;
use bevy_math::{Quat, Vec3};
use bevy_transform::components::Transform;

/// A longer chain of parents is taken to be a loop.
pub(crate) const DEEPEST_HIERARCHY: usize = 256;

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

/// What an entity says about its own place.
#[derive(QueryData)]
pub(crate) struct Link {
    pub(crate) transform: Option<&'static Transform>,
    arena: Option<&'static Arena>,
    tag: Option<&'static Tag>,
    pub(crate) parent: Option<&'static ChildOf>,
}

/// An entity's place, with what it inherits.
pub(crate) struct Placement {
    pub(crate) transform: Transform,
    pub(crate) arena: Arena,
    pub(crate) tag: Tag,
}

/// Reads `Transform`s up the hierarchy, since `GlobalTransform` lags in a fixed schedule.
#[derive(SystemParam)]
pub struct Hierarchy<'w, 's> {
    links: Query<'w, 's, (Link, Has<Children>)>,
}

impl Hierarchy<'_, '_> {
    /// An entity's transform in the world, if it has a `Transform`.
    pub fn world_transform(&self, entity: Entity) -> Option<Transform> {
        let (link, _) = self.link(entity).filter(|(link, _)| link.transform.is_some())?;
        self.place(&link).map(|placement| placement.transform)
    }

    /// An entity's transform in its parent.
    pub fn local_transform(&self, entity: Entity) -> Option<Transform> {
        self.link(entity)?.0.transform.copied()
    }

    /// An entity's arena and tag, own or inherited.
    pub fn labels(&self, entity: Entity) -> Option<(Arena, Tag)> {
        self.place(&self.link(entity)?.0).map(|placement| (placement.arena, placement.tag))
    }

    /// An entity's own link, and whether it has children.
    #[inline]
    pub(crate) fn link(&self, entity: Entity) -> Option<(LinkItem<'_, '_>, bool)> {
        self.links.get(entity).ok()
    }

    /// It is `None` if the parents form a loop.
    #[inline]
    pub(crate) fn place(&self, link: &LinkItem) -> Option<Placement> {
        let mut transform = link.transform.copied().unwrap_or_default();
        let (mut arena, mut tag, mut parent) =
            (link.arena.copied(), link.tag.copied(), link.parent);
        for _ in 0..DEEPEST_HIERARCHY {
            let Some((above, _)) = parent.and_then(|child_of| self.link(child_of.parent())) else {
                let (arena, tag) = (arena.unwrap_or_default(), tag.unwrap_or_default());
                return Some(Placement { transform, arena, tag });
            };
            if let Some(outer) = above.transform {
                let offset = Pose::from(*outer).rotate(outer.scale * transform.translation);
                // A mirror reverses the turns about the axes that lie in it.
                let ([x, y, z, w], sign) = (transform.rotation.to_array(), outer.scale.signum());
                let mirrored = Quat::from_xyzw(
                    x * sign.y * sign.z,
                    y * sign.x * sign.z,
                    z * sign.x * sign.y,
                    w,
                );
                transform = Transform {
                    translation: outer.translation + offset,
                    rotation: compose(outer.rotation, mirrored),
                    scale: outer.scale * transform.scale,
                };
            }
            (arena, tag) = (arena.or(above.arena.copied()), tag.or(above.tag.copied()));
            parent = above.parent;
        }
        None
    }

    /// Whether `entity` is below `ancestor`.
    pub(crate) fn descends(&self, entity: Entity, ancestor: Entity) -> bool {
        let parent = |child: &Entity| Some(self.link(*child)?.0.parent?.parent());
        std::iter::successors(parent(&entity), parent)
            .take(DEEPEST_HIERARCHY)
            .any(|above| above == ancestor)
    }
}
