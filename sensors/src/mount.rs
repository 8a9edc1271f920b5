//! Where on an agent a spatial sensor sits.

use crate::hierarchy::MAX_DEPTH;
use crate::pose::nest;
use crate::{Hierarchy, Pose, Space, Viewer};
use bevy_ecs::prelude::*;
use bevy_ecs::system::SystemParam;
use bevy_math::Vec3;
use bevy_transform::components::Transform;
use std::fmt;
use throng::Description;

/// Where a ray sensor, a grid or an entity list sits: on the agent or on one of its parts, and
/// perhaps turned or moved from there. By default it is at the agent's own pose.
///
/// The sensor still sees the agent's arena, and leaves out the whole agent.
///
/// ```
/// # use {bevy_math::Quat, bevy_transform::prelude::*, throng_sensors::*};
/// let rays = || RaySensor3d::new(RaySettings::default());
/// let half_turn = Transform::from_rotation(Quat::from_xyzw(0.0, 1.0, 0.0, 0.0));
/// let backwards = rays()?.mounted(Mount::default().offset(half_turn));
/// let eyes = rays()?.mounted(Mount::on("Head").offset(Transform::from_xyz(0.0, 0.1, -0.2)));
/// # Ok::<(), SensorError>(())
/// ```
#[derive(Clone, Debug, Default)]
#[must_use]
pub struct Mount {
    part: Option<Name>,
    offset: Option<Transform>,
}

impl Mount {
    /// On the agent's descendant with this Bevy `Name`, such as a turret or a bone. With a
    /// [`SelfRoot`](crate::SelfRoot), the part may be anywhere below that.
    ///
    /// An agent that has no such part, or has two, gets a fault.
    pub fn on(name: impl Into<String>) -> Self {
        Self { part: Some(Name::new(name.into())), offset: None }
    }

    /// Places the sensor as a child with this `Transform` would be.
    pub fn offset(self, offset: Transform) -> Self {
        Self { offset: Some(offset), ..self }
    }

    /// Adds to a sensor's description whatever is not the default.
    pub(crate) fn describe(&self, mut description: Description) -> Description {
        if let Some(part) = &self.part {
            description = description.setting("mount", part.as_str());
        }
        let Transform { translation, rotation, scale } = self.offset.unwrap_or_default();
        // Unlike a quaternion, the axes are the same for every way of writing one rotation.
        let axes = [Vec3::X, Vec3::Y].map(|axis| rounded(rotation * axis));
        if axes != [Vec3::X, Vec3::Y].map(rounded) {
            description = description.setting("mount_axes", axes);
        }
        if rounded(translation) != [0.0; 3] {
            description = description.scale("mount_translation", rounded(translation));
        }
        if rounded(scale) != [1.0; 3] {
            description = description.scale("mount_scale", rounded(scale));
        }
        description
    }
}

/// Platforms differ in the last bits of a sine, which must not count as a change.
fn rounded(vector: Vec3) -> [f32; 3] {
    // Adding zero makes -0 the same as 0.
    vector.to_array().map(|value| (value * 1000.0).round() / 1000.0 + 0.0)
}

/// How many parts of an agent have some name.
#[derive(Clone, Copy)]
enum Matches {
    None,
    One(Entity),
    Several,
}

/// Finds the parts that sensors are mounted on.
#[derive(SystemParam)]
pub(crate) struct Mounts<'w, 's> {
    parts: Query<'w, 's, (Option<&'static Name>, Option<&'static Children>)>,
    hierarchy: Hierarchy<'w, 's>,
}

impl Mounts<'_, '_> {
    /// An agent's point of view from a mount.
    #[inline(always)]
    pub(crate) fn viewer<S: Space>(
        &self,
        mount: &Mount,
        space: &S,
        agent: Entity,
    ) -> Option<Viewer> {
        let viewer = space.viewer(agent)?;
        if mount.part.is_none() && mount.offset.is_none() {
            return Some(viewer);
        }
        self.move_to_mount(mount, space, viewer)
    }

    fn move_to_mount<S: Space>(
        &self,
        mount: &Mount,
        space: &S,
        mut viewer: Viewer,
    ) -> Option<Viewer> {
        if let Some(name) = &mount.part {
            let Matches::One(part) = self.find(name, viewer.root(), 0) else { return None };
            let from_part = space.viewer(part)?;
            viewer.pose = from_part.pose;
            viewer.scale = from_part.scale;
        }
        if let Some(offset) = &mount.offset {
            let base = Transform::from(viewer.pose).with_scale(viewer.scale);
            let placed = nest(&base, offset);
            viewer.pose = if S::PLANAR { Pose::from(placed).flattened() } else { placed.into() };
            viewer.scale = placed.scale;
        }
        (viewer.pose.is_finite() && viewer.scale.is_finite()).then_some(viewer)
    }

    fn find(&self, name: &Name, entity: Entity, depth: usize) -> Matches {
        let Ok((own_name, children)) = self.parts.get(entity) else { return Matches::None };
        let mut matches = if own_name == Some(name) { Matches::One(entity) } else { Matches::None };
        let Some(children) = children.filter(|_| depth < MAX_DEPTH) else { return matches };
        for &child in children {
            matches = match (matches, self.find(name, child, depth + 1)) {
                (Matches::None, found) | (found, Matches::None) => found,
                _ => return Matches::Several,
            };
        }
        matches
    }

    /// Writes why [`Self::viewer`] gave none, for a fault.
    pub(crate) fn explain(
        &self,
        mount: &Mount,
        space: &impl Space,
        agent: Entity,
        out: &mut fmt::Formatter,
    ) -> fmt::Result {
        const BAD_OFFSET: &str = "the offset of the sensor's mount is NaN or infinite";
        let Some(viewer) = space.viewer(agent) else {
            return write!(out, "the agent {}", self.hierarchy.why_unplaced(agent));
        };
        let Some(name) = &mount.part else { return out.write_str(BAD_OFFSET) };
        write!(out, "the sensor is mounted on {:?}, and ", name.as_str())?;
        match self.find(name, viewer.root(), 0) {
            Matches::None => out.write_str("the agent has no part with that `Name`"),
            Matches::Several => out.write_str("the agent has several parts with that `Name`"),
            Matches::One(part) if space.viewer(part).is_some() => out.write_str(BAD_OFFSET),
            Matches::One(part) => write!(out, "that part {}", self.hierarchy.why_unplaced(part)),
        }
    }
}
