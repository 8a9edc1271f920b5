//! Ready-made [`Sensor`](throng::Sensor)s for Throng, with the layouts of Unity ML-Agents. Each
//! writes straight into its field of the row, only for the agents that decide, and in parallel when
//! there are many.
//!
//! [`RaySensor`], [`GridSensor`] and [`EntityListSensor`] look into a [`Space`]: Throng's own index
//! of the entities that are [`Detectable`], or avian's colliders. Their settings are made in code
//! or read with serde.
//!
//! ```
//! use bevy_ecs::prelude::*;
//! use bevy_transform::prelude::*;
//! use throng::prelude::*;
//! use throng_sensors::*;
//!
//! struct Forager;
//!
//! # let (mut world, mut tick) = (World::new(), Schedule::default());
//! # throng::install(&mut world, &mut tick, Default::default());
//! let rays = RaySensor2d::new(RaySettings::default().tags(["food"]).length(10.0).radius(0.0))?;
//! let forager = Behavior::new("Forager").sensor("rays", rays).continuous_actions(2);
//! world.add_behavior::<Forager>(forager.policy(RandomPolicy))?;
//!
//! let food = (Detectable::circle(1.0)?, Tag::new("food"), Transform::from_xyz(0.0, 5.0, 0.0));
//! let food = world.spawn(food).id();
//! let agent = world.spawn((Agent::<Forager>::default(), Transform::default(), Readings::default()));
//! # let agent = agent.id();
//! # (0..2).for_each(|_| tick.run(&mut world));
//! # let hit = world.get::<Readings>(agent).unwrap().rays("rays").next().unwrap().hit.unwrap();
//! # assert_eq!((hit.entity, hit.distance), (food, 4.0));
//! # Ok::<(), Box<dyn std::error::Error>>(())
//! ```
#![cfg_attr(docsrs, feature(doc_cfg))]

#[cfg(any(feature = "avian2d", feature = "avian3d"))]
mod avian;
mod board;
mod describe;
mod detectable;
mod entities;
mod error;
#[cfg(feature = "gizmos")]
mod gizmos;
mod goal;
mod grid;
mod hierarchy;
mod image;
mod index;
mod labels;
mod limbs;
mod missing_tags;
mod motion;
mod mount;
mod perception;
mod pose;
mod primitives;
mod rays;
mod readings;
mod settings;
mod source;
mod space;
mod strokes;
mod tag_names;
pub mod unity;

#[cfg(any(feature = "avian2d", feature = "avian3d"))]
pub use avian::DetectCollider;
#[cfg(feature = "avian2d")]
pub use avian::planar::{
    AvianEntityListSensor2d, AvianGridSensor2d, AvianRaySensor2d, AvianSpace2d, AvianVelocity2d,
};
#[cfg(feature = "avian3d")]
pub use avian::spatial::{
    AvianEntityListSensor3d, AvianGridSensor3d, AvianRaySensor3d, AvianSpace3d, AvianVelocity3d,
};
pub use board::{Board, BoardLayout, BoardSensor, BoardSettings, BoardSource};
pub use detectable::{Detectable, Geometry, Stationary};
pub use entities::{
    CustomFeatures, EntityFeature, EntityListSensor, EntityListSensor2d, EntityListSensor3d,
    EntityListSettings, Neighbor,
};
pub use error::SensorError;
#[cfg(feature = "gizmos")]
pub use gizmos::{SensorGizmos, SensorGizmosPlugin};
pub use goal::{Goal, GoalSensor, GoalSettings, Target};
pub use grid::{GridEncoding, GridSensor, GridSensor2d, GridSensor3d, GridSettings};
pub use hierarchy::Hierarchy;
pub use image::{ImageSensor, ImageSettings, ImageSource, Pixels};
pub use index::{IndexedSpace, Solid, Space2d, Space3d};
pub use labels::{Arena, Layers, SelfRoot, Tag, TieBreak};
pub use limbs::{JointState, LimbOf, Limbs, PoseSensor, PoseSettings};
pub use motion::{Frame, MotionSensor, Velocity, VelocityReader, VelocitySource};
pub use mount::Mount;
pub use perception::Perception;
pub use pose::Pose;
pub use rays::{RaySensor, RaySensor2d, RaySensor3d, RaySettings};
pub use readings::{CastRay, Readings};
pub use settings::Setting;
pub use source::LooksAt;
pub use space::{Body, Bounds, Fan, Ray, RayHit, Region, Space, SpaceParam, Viewer};
pub use strokes::Stroke;

/// The sensors, their settings, and the components that most games need. None of these names is in
/// the preludes of Bevy or avian.
pub mod prelude {
    #[cfg(any(feature = "avian2d", feature = "avian3d"))]
    pub use crate::DetectCollider;
    pub use crate::{
        Arena, BoardSensor, BoardSettings, Detectable, EntityFeature, EntityListSensor2d,
        EntityListSensor3d, EntityListSettings, Goal, GoalSensor, GoalSettings, GridEncoding,
        GridSensor2d, GridSensor3d, GridSettings, ImageSensor, ImageSettings, Layers, MotionSensor,
        Mount, PoseSensor, PoseSettings, RaySensor2d, RaySensor3d, RaySettings, Readings, SelfRoot,
        Stationary, Tag,
    };
    #[cfg(feature = "avian2d")]
    pub use crate::{
        AvianEntityListSensor2d, AvianGridSensor2d, AvianRaySensor2d, AvianVelocity2d,
    };
    #[cfg(feature = "avian3d")]
    pub use crate::{
        AvianEntityListSensor3d, AvianGridSensor3d, AvianRaySensor3d, AvianVelocity3d,
    };
}
