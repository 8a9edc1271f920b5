//! What an agent is asked to do: one of several tasks, a place to reach, or both.

use crate::describe;
use crate::error::{LONGEST, SHORTEST, within};
use crate::settings::settings;
use crate::{Hierarchy, SensorError};
use bevy_ecs::entity::MapEntities;
use bevy_ecs::prelude::*;
use bevy_ecs::system::SystemParamItem;
use bevy_math::Vec3;
#[cfg(feature = "reflect")]
use bevy_reflect::std_traits::ReflectDefault;
use throng::{Description, FieldRows, Sensor, Shape};

/// An agent's task and target. Both are none by default.
#[derive(Component, Clone, Copy, Debug, Default, PartialEq)]
#[cfg_attr(feature = "reflect", derive(bevy_reflect::Reflect), reflect(Component, Default))]
pub struct Goal {
    /// Which of the sensor's tasks it has.
    pub task: Option<usize>,
    /// Where it is to go.
    #[entities]
    pub target: Option<Target>,
}

/// A place to reach.
#[derive(Clone, Copy, Debug, PartialEq)]
#[cfg_attr(feature = "reflect", derive(bevy_reflect::Reflect))]
#[non_exhaustive]
pub enum Target {
    /// A point in the world.
    Point(Vec3),
    /// Wherever an entity is. Once it is despawned, there is no target.
    Entity(Entity),
}

impl MapEntities for Target {
    fn map_entities<E: EntityMapper>(&mut self, mapper: &mut E) {
        if let Self::Entity(entity) = self {
            entity.map_entities(mapper);
        }
    }
}

settings! {
    /// The settings of a [`GoalSensor`]. It needs tasks, a target, or both.
    pub struct GoalSettings {
        /// The length of the task's one-hot, up to 4,096. The default is 0.
        tasks: usize = 0 => within(0..=4096),
        /// The coordinates of the target: 2 in the XY plane, 3, or by default 0 for no target.
        target_dimensions: usize = 0 => within(0..=3),
        /// The distance that is written as 1. A target beyond it gives a unit vector. The default is 20.
        range: f32 = 20.0 => within(SHORTEST..=LONGEST),
        /// Whether the target is along the agent's axes, as by default, or the world's.
        turns: bool = true,
    }
    where check_parts
}

impl GoalSettings {
    fn check_parts(&self) -> Result<(), SensorError> {
        match (self.tasks, self.target_dimensions) {
            (_, 1) => Err(SensorError("`target_dimensions` is 1; it must be 0, 2 or 3".into())),
            (0, 0) => Err(SensorError("a goal needs `tasks` or `target_dimensions`".into())),
            _ => Ok(()),
        }
    }
}

/// Writes an agent's [`Goal`]: a one-hot of its task and then, if targets are sensed, a 1 and the
/// way to the target divided by the range. A task or target that it does not have is zeros.
///
/// With tasks alone, this is ML-Agents' usual goal signal.
///
/// ```
/// # use {throng::prelude::*, throng_sensors::*};
/// let goal = GoalSensor::new(GoalSettings::default().tasks(4).target_dimensions(2))?;
/// assert_eq!(goal.shape().dims(), [4 + 1 + 2]);
/// # Ok::<(), SensorError>(())
/// ```
#[derive(Debug)]
pub struct GoalSensor {
    settings: GoalSettings,
}

impl GoalSensor {
    /// # Errors
    /// If a setting is past its limit, or there are neither tasks nor a target.
    pub fn new(settings: GoalSettings) -> Result<Self, SensorError> {
        settings.check().map(|()| Self { settings })
    }
}

impl Sensor for GoalSensor {
    type Param = (Query<'static, 'static, &'static Goal>, Hierarchy<'static, 'static>);

    fn shape(&self) -> Shape {
        let GoalSettings { tasks, target_dimensions, .. } = self.settings;
        (tasks + usize::from(target_dimensions > 0) + target_dimensions).into()
    }

    fn is_goal(&self) -> bool {
        true
    }

    fn describe(&self) -> Option<Description> {
        let GoalSettings { tasks, target_dimensions, range, turns } = self.settings;
        let mut description = describe::sensor("goal", Description::default())
            .setting("tasks", tasks)
            .setting("target_dimensions", target_dimensions);
        if tasks > 0 {
            description = description.member("task", describe::array(&[tasks]));
        }
        if target_dimensions > 0 {
            description = description
                .column("has_target")
                .member("target", describe::vector(target_dimensions))
                .setting("turns", turns)
                .scale("range", range);
        }
        Some(description)
    }

    fn sense(&mut self, (goals, hierarchy): SystemParamItem<Self::Param>, mut rows: FieldRows) {
        let GoalSettings { tasks, target_dimensions: dimensions, range, turns } = self.settings;
        rows.par_for_each(|entity, cursor| {
            let Ok(goal) = goals.get(entity) else { return };
            cursor.one_hot(goal.task.filter(|_| tasks > 0), tasks);
            let point = goal.target.filter(|_| dimensions > 0).and_then(|target| match target {
                Target::Point(point) => Some(point),
                Target::Entity(target) => Some(hierarchy.world_transform(target)?.translation),
            });
            let Some(point) = point else {
                cursor.rest();
                return;
            };
            let Some(viewer) = hierarchy.viewer(entity, dimensions == 2) else { return };
            let way =
                if dimensions == 2 { point.with_z(0.0) } else { point } - viewer.pose.position;
            let way = if turns { viewer.pose.unrotate(way) } else { way };
            cursor.push(1.0).push(&(way / way.length().max(range)).to_array()[..dimensions]);
        });
        rows.explain_unwritten(|_, out| out.write_str("the agent has no `Goal`"));
    }
}
