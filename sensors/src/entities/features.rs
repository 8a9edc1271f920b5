//! What an entity list says about each entity: ready-made features, and the game's own.

use crate::{Pose, Tag, Viewer};
use bevy_ecs::prelude::*;
use bevy_ecs::query::ReadOnlyQueryData;
use bevy_math::Vec3;
use serde::{Deserialize, Serialize};
use std::marker::PhantomData;
use throng::{Cursor, Description};

/// A ready-made part of an entity's row.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[cfg_attr(feature = "reflect", derive(bevy_reflect::Reflect))]
#[non_exhaustive]
pub enum EntityFeature {
    /// A 1. ML-Agents' networks take a row whose squares sum to less than 0.01 for padding.
    Present,
    /// Where it is from the agent, divided by the range: X and Y in 2-D, and also Z in 3-D.
    Position,
    /// Its distance, divided by the range.
    Distance,
    /// The unit vector that it faces along: X and Y in 2-D, and also Z in 3-D.
    Heading,
    /// A one-hot over the list's tags.
    Tag,
}

/// An entity in a list.
#[derive(Clone, Copy, Debug)]
#[non_exhaustive]
pub struct Neighbor<'a> {
    /// The agent whose list it is.
    pub viewer: &'a Viewer,
    /// The listed entity.
    pub entity: Entity,
    /// Its tag.
    pub tag: Tag,
    /// Its pose from the agent: along the agent's axes if the list turns, or else the world's.
    pub pose: Pose,
    /// Its distance from the agent.
    pub distance: f32,
    pub(super) frame: &'a Pose,
}

impl Neighbor<'_> {
    /// Turns a vector in the world, such as a velocity, into the axes that [`Self::pose`] is in.
    #[inline]
    pub fn to_list_axes(&self, vector: Vec3) -> Vec3 {
        self.frame.unrotate(vector)
    }
}

/// The game's own part of each entity's row, and its say in who is listed.
///
/// For one component, [`EntityListSensor::with_component`](crate::EntityListSensor::with_component)
/// is shorter.
///
/// ```
/// # use {bevy_ecs::prelude::*, throng::Cursor, throng_sensors::*};
/// #[derive(Component)]
/// struct Fighter { team: u8, health: f32 }
///
/// struct Enemies;
///
/// impl CustomFeatures for Enemies {
///     type Data = &'static Fighter;
///
///     fn width(&self) -> usize {
///         1
///     }
///
///     fn lists(&self, fighters: &Query<Self::Data>, viewer: Entity, other: Entity) -> bool {
///         fighters.get_many([viewer, other]).is_ok_and(|[own, other]| own.team != other.team)
///     }
///
///     fn write(&self, fighters: &Query<Self::Data>, enemy: &Neighbor, cursor: &mut Cursor) {
///         cursor.push(fighters.get(enemy.entity).map_or(0.0, |fighter| fighter.health));
///     }
/// }
/// ```
pub trait CustomFeatures: Send + Sync + 'static {
    /// What it reads from entities.
    type Data: ReadOnlyQueryData + 'static;

    /// The floats that it writes for each entity.
    fn width(&self) -> usize;

    /// Names those floats, as [`Sensor::describe`](throng::Sensor::describe) does for a whole field.
    fn describe(&self) -> Option<Description> {
        None
    }

    /// Whether `other` may be in the viewer's list. By default, it may if the query matches it.
    fn lists(&self, query: &Query<Self::Data>, _viewer: Entity, other: Entity) -> bool {
        query.contains(other)
    }

    /// Appends exactly [`Self::width`] floats.
    fn write(&self, query: &Query<Self::Data>, neighbor: &Neighbor, cursor: &mut Cursor);
}

impl CustomFeatures for () {
    type Data = ();

    fn width(&self) -> usize {
        0
    }

    fn lists(&self, _: &Query<()>, _: Entity, _: Entity) -> bool {
        true
    }

    fn write(&self, _: &Query<()>, _: &Neighbor, _: &mut Cursor) {}
}

pub(super) struct FromComponent<C, Write> {
    pub(super) width: usize,
    pub(super) write: Write,
    pub(super) component: PhantomData<fn() -> C>,
}

impl<C: Component, Write> CustomFeatures for FromComponent<C, Write>
where
    Write: Fn(&C, &Neighbor, &mut Cursor) + Send + Sync + 'static,
{
    type Data = &'static C;

    fn width(&self) -> usize {
        self.width
    }

    fn write(&self, query: &Query<Self::Data>, neighbor: &Neighbor, cursor: &mut Cursor) {
        if let Ok(component) = query.get(neighbor.entity) {
            (self.write)(component, neighbor, cursor);
        }
    }
}
