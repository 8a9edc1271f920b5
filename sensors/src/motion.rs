//! An agent's own pose and velocity.

use crate::describe;
use crate::error::type_name;
use crate::{Hierarchy, Pose};
use bevy_ecs::prelude::*;
use bevy_ecs::query::ReadOnlyQueryData;
use bevy_ecs::system::SystemParamItem;
use bevy_math::Vec3;
#[cfg(feature = "reflect")]
use bevy_reflect::std_traits::ReflectDefault;
use serde::{Deserialize, Serialize};
use std::marker::PhantomData;
use throng::{Description, FieldRows, Sensor, Shape};

/// The axes that a [`MotionSensor`] measures in.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[cfg_attr(feature = "reflect", derive(bevy_reflect::Reflect))]
#[non_exhaustive]
pub enum Frame {
    /// Everything is in world space.
    World,
    /// The pose is relative to the parent, and velocities are along the agent's own axes. Copies
    /// of an arena then look the same wherever they stand.
    Local,
}

/// A component that holds an entity's velocity, in world space.
pub trait VelocitySource: Component {
    /// Distance a second.
    fn linear(&self) -> Vec3;

    /// Radians a second about each axis.
    fn angular(&self) -> Vec3;
}

/// A velocity for games that have no such component of their own.
#[derive(Component, Clone, Copy, Debug, Default, PartialEq)]
#[cfg_attr(feature = "reflect", derive(bevy_reflect::Reflect), reflect(Component, Default))]
pub struct Velocity {
    /// Distance a second, in world space.
    pub linear: Vec3,
    /// Radians a second about each world axis.
    pub angular: Vec3,
}

impl VelocitySource for Velocity {
    fn linear(&self) -> Vec3 {
        self.linear
    }

    fn angular(&self) -> Vec3 {
        self.angular
    }
}

/// Finds velocities. Each [`VelocitySource`] is one; implement it where they span several components.
pub trait VelocityReader: 'static {
    /// What it reads.
    type Data: ReadOnlyQueryData + 'static;

    /// An entity's velocity, if it has one.
    fn read(query: &Query<Self::Data>, entity: Entity) -> Option<Velocity>;
}

impl<Source: VelocitySource> VelocityReader for Source {
    type Data = &'static Source;

    #[inline]
    fn read(query: &Query<Self::Data>, entity: Entity) -> Option<Velocity> {
        let source = query.get(entity).ok()?;
        Some(Velocity { linear: source.linear(), angular: source.angular() })
    }
}

/// Writes the chosen parts of an agent's motion, always in this order: position (3), rotation
/// (4, as x, y, z, w), linear velocity (3) and angular velocity (3).
///
/// It reads `Transform`s up the hierarchy, since `GlobalTransform` lags in a fixed schedule.
/// An agent that lacks a component that is needed gets a fault.
///
/// ```
/// use throng::prelude::*;
/// use throng_sensors::{Frame, MotionSensor};
///
/// let motion = MotionSensor::new(Frame::Local).position().linear_velocity();
/// let behavior = Behavior::new("Drone").sensor("motion", motion);
/// ```
///
/// In RON it is `(frame: Local, position: true, linear_velocity: true)`.
#[derive(Debug, Serialize, Deserialize)]
#[serde(transparent, bound = "")]
#[must_use]
pub struct MotionSensor<V = Velocity> {
    parts: Parts,
    #[serde(skip)]
    source: PhantomData<fn() -> V>,
}

#[derive(Clone, Copy, Debug, Serialize, Deserialize)]
#[serde(rename = "MotionSensor", default, deny_unknown_fields)]
struct Parts {
    frame: Frame,
    position: bool,
    rotation: bool,
    #[serde(rename = "linear_velocity")]
    linear: bool,
    #[serde(rename = "angular_velocity")]
    angular: bool,
}

impl Default for Parts {
    fn default() -> Self {
        Self {
            frame: Frame::World,
            position: false,
            rotation: false,
            linear: false,
            angular: false,
        }
    }
}

impl MotionSensor {
    /// A sensor with no parts yet.
    pub fn new(frame: Frame) -> Self {
        Self { parts: Parts { frame, ..Parts::default() }, source: PhantomData }
    }
}

impl<V> MotionSensor<V> {
    /// Adds the position.
    pub fn position(self) -> Self {
        Self { parts: Parts { position: true, ..self.parts }, ..self }
    }

    /// Adds the rotation.
    pub fn rotation(self) -> Self {
        Self { parts: Parts { rotation: true, ..self.parts }, ..self }
    }

    /// Adds the linear velocity.
    pub fn linear_velocity(self) -> Self {
        Self { parts: Parts { linear: true, ..self.parts }, ..self }
    }

    /// Adds the angular velocity.
    pub fn angular_velocity(self) -> Self {
        Self { parts: Parts { angular: true, ..self.parts }, ..self }
    }

    /// Reads velocities from the game's own component, or from avian's.
    pub fn velocity_from<Source: VelocityReader>(self) -> MotionSensor<Source> {
        MotionSensor { parts: self.parts, source: PhantomData }
    }
}

impl<V: VelocityReader> Sensor for MotionSensor<V> {
    type Param = (Hierarchy<'static, 'static>, Query<'static, 'static, V::Data>);

    fn shape(&self) -> Shape {
        let Parts { position, rotation, linear, angular, .. } = self.parts;
        (3 * usize::from(position)
            + 4 * usize::from(rotation)
            + 3 * usize::from(linear)
            + 3 * usize::from(angular))
        .into()
    }

    fn describe(&self) -> Option<Description> {
        let Parts { frame, position, rotation, linear, angular } = self.parts;
        let mut description =
            describe::sensor("motion", Description::default()).setting("frame", frame);
        let parts = [
            ("position", position, 3),
            ("rotation", rotation, 4),
            ("linear_velocity", linear, 3),
            ("angular_velocity", angular, 3),
        ];
        for (name, is_written, dimensions) in parts {
            description = description.setting(name, is_written);
            if is_written {
                description = description.member(name, describe::vector(dimensions));
            }
        }
        Some(description)
    }

    fn sense(
        &mut self,
        (hierarchy, velocities): SystemParamItem<Self::Param>,
        mut rows: FieldRows,
    ) {
        let (parts, is_local) = (self.parts, self.parts.frame == Frame::Local);
        rows.par_for_each(|entity, cursor| {
            let Some(world) = hierarchy.world_transform(entity) else { return };
            let velocity =
                match (parts.linear || parts.angular).then(|| V::read(&velocities, entity)) {
                    Some(Some(velocity)) => velocity,
                    Some(None) => return,
                    None => Velocity::default(),
                };
            let pose =
                is_local.then(|| hierarchy.local_transform(entity)).flatten().unwrap_or(world);
            let in_frame =
                |vector: Vec3| if is_local { Pose::from(world).unrotate(vector) } else { vector };
            if parts.position {
                cursor.push(pose.translation);
            }
            if parts.rotation {
                cursor.push(pose.rotation);
            }
            if parts.linear {
                cursor.push(in_frame(velocity.linear));
            }
            if parts.angular {
                cursor.push(in_frame(velocity.angular));
            }
        });
        rows.explain_unwritten(|entity, out| match hierarchy.world_transform(entity) {
            None => write!(out, "the agent {}", hierarchy.why_unplaced(entity)),
            Some(_) => write!(out, "the agent has no `{}`", type_name::<V::Data>()),
        });
    }
}
