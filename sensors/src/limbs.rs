//! The pose of a body's limbs relative to its root, laid out as ML-Agents' physics body sensors.

use crate::describe;
use crate::error::{fits_in_a_row, type_name, within};
use crate::settings::settings;
use crate::{Hierarchy, Pose, SensorError, Velocity, VelocityReader, unity};
use arrayvec::ArrayVec;
use bevy_ecs::prelude::*;
use bevy_ecs::system::SystemParamItem;
use bevy_math::Vec3;
use bevy_transform::components::Transform;
use std::marker::PhantomData;
use throng::{Cursor, Description, FieldRows, Sensor, Shape};

const MOST_LIMBS: usize = 255;
/// A limb takes some 50 ns, and waking a worker some 25 µs.
const FEWEST_LIMBS_IN_A_CHUNK: usize = 512;

/// Makes an entity a limb of another limb, or of the agent, which is the root.
///
/// It is apart from `ChildOf`, since the parts of a physics body are joined and not parented.
#[derive(Component, Clone, Copy, Debug, PartialEq, Eq)]
#[cfg_attr(feature = "reflect", derive(bevy_reflect::Reflect), reflect(Component))]
#[relationship(relationship_target = Limbs)]
#[require(Transform)]
pub struct LimbOf(pub Entity);

/// The entities that are a [`LimbOf`] this one, in the order in which they were added.
#[derive(Component, Debug)]
#[cfg_attr(feature = "reflect", derive(bevy_reflect::Reflect), reflect(Component))]
#[relationship_target(relationship = LimbOf)]
pub struct Limbs(Vec<Entity>);

/// The state of the joint that holds a limb, which the game keeps up to date.
#[derive(Component, Clone, Copy, Debug, PartialEq)]
#[cfg_attr(feature = "reflect", derive(bevy_reflect::Reflect), reflect(Component))]
#[non_exhaustive]
#[expect(missing_docs, reason = "each variant's line describes its fields")]
pub enum JointState {
    /// 6 floats: the tanh of each part of the force, and then of the torque.
    Load { force: Vec3, torque: Vec3 },
    /// 3 floats: the sine and cosine of the angle in radians, and the tanh of the force.
    Hinge { angle: f32, force: f32 },
    /// 9 floats: the sine and cosine of each angle, and then the tanh of each force.
    Ball { angles: [f32; 3], forces: [f32; 3] },
    /// 2 floats: the position, from -1 to 1 between its limits or else its tanh, and the tanh of the force.
    Slider { position: f32, limits: Option<[f32; 2]>, force: f32 },
}

impl JointState {
    fn write(self, unity_axes: bool, cursor: &mut Cursor) {
        use libm::{sincosf, tanhf};
        match self {
            Self::Load { force, torque } if unity_axes => {
                cursor.push((unity::vector(force).map(tanhf), unity::spin(torque).map(tanhf)))
            }
            Self::Load { force, torque } => cursor.push((force.map(tanhf), torque.map(tanhf))),
            Self::Hinge { angle, force } => cursor.push((sincosf(angle), tanhf(force))),
            Self::Ball { angles: [x, y, z], forces } => {
                cursor.push((sincosf(x), sincosf(y), sincosf(z), forces.map(tanhf)))
            }
            Self::Slider { position, limits, force } => {
                let position = match limits {
                    Some([low, high]) if low < high => {
                        (2.0 * (position - low) / (high - low) - 1.0).clamp(-1.0, 1.0)
                    }
                    _ => tanhf(position),
                };
                cursor.push((position, tanhf(force)))
            }
        };
    }
}

settings! {
    /// The settings of a [`PoseSensor`]. The defaults are ML-Agents'.
    pub struct PoseSettings {
        /// The limbs of each agent, not counting the root, up to 255. The default is 1.
        limbs: usize = 1 => within(0..=MOST_LIMBS),
        /// Whether the root comes first in each block. By default it is left out.
        root: bool = false,
        /// Whether positions relative to the root are written, as they are by default.
        model_positions: bool = true,
        /// Whether rotations relative to the root are written, as they are by default.
        model_rotations: bool = true,
        /// Whether velocities relative to the root are written. By default they are not.
        model_velocities: bool = false,
        /// Whether positions relative to the parent limb are written. By default they are not.
        local_positions: bool = false,
        /// Whether rotations relative to the parent limb are written. By default they are not.
        local_rotations: bool = false,
        /// Whether velocities relative to the parent limb are written. By default they are not.
        local_velocities: bool = false,
        /// The floats of all of an agent's [`JointState`]s together. With the default, 0, none is read.
        joint_floats: usize = 0 => within(0..=9 * MOST_LIMBS),
        /// Whether Z is mirrored, for a policy that was trained in Unity. By default it is not.
        unity_axes: bool = false,
    }
    where check_width
}

impl PoseSettings {
    /// For model space and then local space: positions, rotations and velocities.
    fn blocks(&self) -> [[bool; 3]; 2] {
        [
            [self.model_positions, self.model_rotations, self.model_velocities],
            [self.local_positions, self.local_rotations, self.local_velocities],
        ]
    }

    fn width(&self) -> usize {
        let parts = self.blocks().into_iter().flat_map(|block| block.into_iter().zip([3, 4, 3]));
        let for_each: usize = parts.map(|(is_on, floats)| usize::from(is_on) * floats).sum();
        (self.limbs + usize::from(self.root)) * for_each + self.joint_floats
    }

    fn columns(&self) -> Description {
        let limbs = self.limbs + usize::from(self.root);
        let mut columns = Description::default();
        for ([positions, rotations, velocities], space) in
            self.blocks().into_iter().zip(["model", "local"])
        {
            let mut pose = Description::default();
            if positions {
                pose = pose.member("position", describe::vector(3));
            }
            if rotations {
                pose = pose.member("rotation", describe::vector(4));
            }
            columns = columns.member(space, pose.repeated(limbs));
            if velocities {
                columns = columns
                    .member(&format!("{space}_velocity"), describe::vector(3).repeated(limbs));
            }
        }
        if self.joint_floats > 0 {
            columns = columns.member("joints", describe::array(&[self.joint_floats]));
        }
        columns
    }

    fn check_width(&self) -> Result<(), SensorError> {
        fits_in_a_row(&[self.width()])
    }
}

/// Writes the limbs below an agent, depth first, in up to five blocks: each limb's position and
/// rotation relative to the root; its velocity relative to the root; the same two relative to its
/// parent limb; and the joints.
///
/// Poses come from `Transform`s. A root with no velocity is at rest. Another number of limbs, or a
/// limb without a component that is needed, is a fault.
///
/// ```
/// # use {throng::prelude::*, throng_sensors::*};
/// let pose = PoseSensor::new(PoseSettings::default().limbs(8).model_velocities(true))?;
/// assert_eq!(pose.shape().dims(), [8 * 7 + 8 * 3]);
/// # Ok::<(), SensorError>(())
/// ```
#[derive(Debug)]
pub struct PoseSensor<V = Velocity> {
    settings: PoseSettings,
    source: PhantomData<fn() -> V>,
}

impl PoseSensor {
    /// # Errors
    /// If a setting is past its limit, or nothing would be written.
    pub fn new(settings: PoseSettings) -> Result<Self, SensorError> {
        settings.check().map(|()| Self { settings, source: PhantomData })
    }

    /// Reads velocities from the game's own component, or from avian's.
    pub fn velocity_from<Source: VelocityReader>(self) -> PoseSensor<Source> {
        PoseSensor { settings: self.settings, source: PhantomData }
    }
}

struct Part {
    entity: Entity,
    /// Its index among the parts. The root is its own parent.
    parent: usize,
    pose: Pose,
    velocity: Vec3,
}

/// The root and its limbs. There is room for one too many, so that the field's length shows it.
type Parts = ArrayVec<Part, { MOST_LIMBS + 2 }>;

/// Appends an entity and all below it. Running out of room also ends a loop of limbs.
fn gather(
    parts: &mut Parts,
    (entity, parent): (Entity, usize),
    limbs: &Query<&Limbs>,
    read: &mut impl FnMut(Entity, bool) -> Option<(Pose, Vec3)>,
) -> Option<()> {
    let (index, (pose, velocity)) = (parts.len(), read(entity, parts.is_empty())?);
    parts.try_push(Part { entity, parent, pose, velocity }).ok()?;
    let below = limbs.get(entity).map_or(&[][..], |below| &below.0);
    below.iter().try_for_each(|&limb| gather(parts, (limb, index), limbs, read))
}

impl<V> PoseSensor<V> {
    fn write(&self, parts: &[Part], joints: &Query<&JointState>, cursor: &mut Cursor) {
        let PoseSettings { root, unity_axes, joint_floats, .. } = self.settings;
        let shown = &parts[usize::from(!root)..];
        let vector = |vector| if unity_axes { unity::vector(vector) } else { vector };
        for ([positions, rotations, velocities], is_local) in
            self.settings.blocks().into_iter().zip([false, true])
        {
            let base = |part: &Part| &parts[if is_local { part.parent } else { 0 }];
            for part in shown.iter().filter(|_| positions || rotations) {
                let Pose { position, rotation } = base(part).pose.relative(&part.pose);
                if positions {
                    cursor.push(vector(position));
                }
                if rotations {
                    cursor.push(if unity_axes { unity::rotation(rotation) } else { rotation });
                }
            }
            for part in shown.iter().filter(|_| velocities) {
                cursor.push(vector(base(part).pose.unrotate(part.velocity - base(part).velocity)));
            }
        }
        if joint_floats > 0 {
            let states = joints.iter_many(shown.iter().map(|part| part.entity));
            states.for_each(|joint| joint.write(unity_axes, cursor));
        }
    }
}

impl<V: VelocityReader> Sensor for PoseSensor<V> {
    type Param = (
        Hierarchy<'static, 'static>,
        Query<'static, 'static, &'static Limbs>,
        Query<'static, 'static, V::Data>,
        Query<'static, 'static, &'static JointState>,
    );

    fn shape(&self) -> Shape {
        self.settings.width().into()
    }

    fn describe(&self) -> Option<Description> {
        let settings = &self.settings;
        let description = describe::sensor("pose", settings.columns())
            .setting("limbs", settings.limbs)
            .setting("root", settings.root)
            .setting("model_positions", settings.model_positions)
            .setting("model_rotations", settings.model_rotations)
            .setting("model_velocities", settings.model_velocities)
            .setting("local_positions", settings.local_positions)
            .setting("local_rotations", settings.local_rotations)
            .setting("local_velocities", settings.local_velocities)
            .setting("joint_floats", settings.joint_floats)
            .setting("unity_axes", settings.unity_axes);
        Some(description)
    }

    fn sense(
        &mut self,
        (hierarchy, limbs, velocities, joints): SystemParamItem<Self::Param>,
        mut rows: FieldRows,
    ) {
        let needs_velocities = self.settings.model_velocities || self.settings.local_velocities;
        let read = |entity, is_root: bool| {
            let velocity = match needs_velocities.then(|| V::read(&velocities, entity)) {
                Some(Some(velocity)) => velocity.linear,
                Some(None) if !is_root => return None,
                _ => Vec3::ZERO,
            };
            Some((hierarchy.world_transform(entity)?.into(), velocity))
        };
        rows.par_for_each_by(
            FEWEST_LIMBS_IN_A_CHUNK / (self.settings.limbs + 1),
            |entity, cursor| {
                let mut parts = Parts::new();
                if gather(&mut parts, (entity, 0), &limbs, &mut &read).is_some() {
                    self.write(&parts, &joints, cursor);
                }
            },
        );
        rows.explain_unwritten(|entity, out| {
            let mut unreadable = None;
            let mut note_unreadable = |part, is_root| {
                let outcome = read(part, is_root);
                if outcome.is_none() {
                    unreadable = Some(part);
                }
                outcome
            };
            gather(&mut Parts::new(), (entity, 0), &limbs, &mut note_unreadable);
            let Some(part) = unreadable else {
                return out.write_str("the agent's limbs do not fit the sensor's settings");
            };
            if part == entity {
                out.write_str("the agent ")?;
            } else {
                write!(out, "the limb {part} ")?;
            }
            match hierarchy.world_transform(part) {
                None => out.write_str(hierarchy.why_unplaced(part)),
                Some(_) => write!(out, "has no `{}`", type_name::<V::Data>()),
            }
        });
    }
}
