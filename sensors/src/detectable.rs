//! The shape that puts an entity into Throng's own spatial index.

use crate::SensorError;
use crate::error::{LONGEST, each_within, within};
use bevy_ecs::prelude::*;
#[cfg(feature = "reflect")]
use bevy_reflect::{ReflectDeserialize, ReflectSerialize, std_traits::ReflectDefault};
use bevy_transform::components::Transform;
use serde::{Deserialize, Serialize};

/// A shape in an entity's local space. The first three are 2-D, in the XY plane.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
#[cfg_attr(feature = "reflect", derive(bevy_reflect::Reflect))]
#[serde(deny_unknown_fields)]
#[non_exhaustive]
#[expect(missing_docs, reason = "each variant's line describes its fields")]
pub enum Geometry {
    /// A disc about the origin. With radius 0 it is a point.
    Circle { radius: f32 },
    /// A rectangle about the origin, by its full width and height.
    Rectangle { size: [f32; 2] },
    /// All that is within `radius` of a line. In RON, `radius` is 0 if it is left out.
    Segment {
        from: [f32; 2],
        to: [f32; 2],
        #[serde(default)]
        radius: f32,
    },
    /// A ball about the origin. With radius 0 it is a point.
    Sphere { radius: f32 },
    /// A box about the origin, by its full size along X, Y and Z.
    Cuboid { size: [f32; 3] },
    /// A segment in 3-D: all that is within `radius` of a line.
    Capsule { from: [f32; 3], to: [f32; 3], radius: f32 },
}

/// Lets sensors see an entity, with no physics engine. In RON it is written as its [`Geometry`].
///
/// The shape follows the entity's `Transform`, through any parents. A radius grows with the largest
/// scale. It is `Copy`, so make it once and spawn it often. Each constructor refuses a size that is
/// negative, not finite or past 1,000,000. So does `Detectable::try_from`, which takes Bevy's
/// `Circle`, `Rectangle`, `Sphere` and `Cuboid`, and its segments and capsules.
///
/// ```
/// # use {bevy_ecs::prelude::*, bevy_transform::prelude::*, throng_sensors::*};
/// # let mut world = World::new();
/// world.spawn((Detectable::circle(0.3)?, Tag::new("food"), Transform::from_xyz(2.0, 1.0, 0.0)));
/// world.spawn((Detectable::segment([0.0, 0.0], [9.0, 0.0], 0.0)?, Tag::new("wall"), Stationary));
/// # Ok::<(), SensorError>(())
/// ```
#[derive(Component, Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
#[cfg_attr(
    feature = "reflect",
    derive(bevy_reflect::Reflect),
    reflect(opaque, Component, Clone, Debug, PartialEq, Serialize, Deserialize)
)]
#[serde(try_from = "Geometry", into = "Geometry")]
#[require(Transform)]
pub struct Detectable(Geometry);

/// Says that a [`Detectable`] seldom changes, so that it is not indexed anew on every tick.
///
/// It is only a hint: a change is still seen at once, and all stationary bodies are indexed again.
#[derive(Component, Clone, Copy, Debug, Default)]
#[cfg_attr(feature = "reflect", derive(bevy_reflect::Reflect), reflect(Component, Default))]
pub struct Stationary;

impl Detectable {
    /// A [`Geometry::Circle`].
    pub fn circle(radius: f32) -> Result<Self, SensorError> {
        Geometry::Circle { radius }.try_into()
    }

    /// A [`Geometry::Rectangle`].
    pub fn rectangle(size: impl Into<[f32; 2]>) -> Result<Self, SensorError> {
        Geometry::Rectangle { size: size.into() }.try_into()
    }

    /// A [`Geometry::Segment`].
    pub fn segment(
        from: impl Into<[f32; 2]>,
        to: impl Into<[f32; 2]>,
        radius: f32,
    ) -> Result<Self, SensorError> {
        Geometry::Segment { from: from.into(), to: to.into(), radius }.try_into()
    }

    /// A [`Geometry::Sphere`].
    pub fn sphere(radius: f32) -> Result<Self, SensorError> {
        Geometry::Sphere { radius }.try_into()
    }

    /// A [`Geometry::Cuboid`].
    pub fn cuboid(size: impl Into<[f32; 3]>) -> Result<Self, SensorError> {
        Geometry::Cuboid { size: size.into() }.try_into()
    }

    /// A [`Geometry::Capsule`].
    pub fn capsule(
        from: impl Into<[f32; 3]>,
        to: impl Into<[f32; 3]>,
        radius: f32,
    ) -> Result<Self, SensorError> {
        Geometry::Capsule { from: from.into(), to: to.into(), radius }.try_into()
    }

    /// The shape.
    pub fn geometry(&self) -> Geometry {
        self.0
    }

    /// Its radius, if it is a circle or a sphere.
    #[inline]
    pub(crate) fn radius(&self) -> Option<f32> {
        match self.0 {
            Geometry::Circle { radius } | Geometry::Sphere { radius } => Some(radius),
            _ => None,
        }
    }

    #[inline]
    pub(crate) fn is_planar(&self) -> bool {
        use Geometry::{Circle, Rectangle, Segment};
        matches!(self.0, Circle { .. } | Rectangle { .. } | Segment { .. })
    }
}

impl TryFrom<Geometry> for Detectable {
    type Error = SensorError;

    fn try_from(geometry: Geometry) -> Result<Self, SensorError> {
        let line = |from: &[f32], to: &[f32], radius| {
            each_within("from", from, -LONGEST..=LONGEST)?;
            each_within("to", to, -LONGEST..=LONGEST)?;
            within("radius", radius, 0.0..=LONGEST)
        };
        match &geometry {
            Geometry::Circle { radius } | Geometry::Sphere { radius } => {
                within("radius", radius, 0.0..=LONGEST)
            }
            Geometry::Rectangle { size } => each_within("size", size, 0.0..=LONGEST),
            Geometry::Cuboid { size } => each_within("size", size, 0.0..=LONGEST),
            Geometry::Segment { from, to, radius } => line(from, to, radius),
            Geometry::Capsule { from, to, radius } => line(from, to, radius),
        }?;
        Ok(Self(geometry))
    }
}

impl From<Detectable> for Geometry {
    fn from(detectable: Detectable) -> Self {
        detectable.0
    }
}
