//! Unity's axes and its order of sensors, for a policy that was trained with ML-Agents.
//!
//! Unity is left-handed with +Z forward, and Bevy is right-handed with -Z forward. Mirroring Z goes
//! from either to the other, so each conversion here works both ways. Rays and grids need none.
//!
//! ```
//! use throng_sensors::unity;
//!
//! let mut names = [unity::vector_name(8), unity::stacked_name(3, unity::RAYS), unity::GRID.into()];
//! names.sort_by(|a, b| unity::compare_names(a, b));
//! assert_eq!(names, ["GridSensor-OneHot", "StackingSensor_size3_RayPerceptionSensor", "VectorSensor_size8"]);
//! ```

use bevy_math::{Quat, Vec3};
use bevy_transform::components::Transform;
use std::cmp::Ordering;

/// The default name of a ray sensor.
pub const RAYS: &str = "RayPerceptionSensor";
/// The default name of a grid sensor.
pub const GRID: &str = "GridSensor-OneHot";
/// The default name of a buffer sensor, which is an entity list.
pub const BUFFER: &str = "BufferSensor";
/// The default name of a camera sensor.
pub const CAMERA: &str = "CameraSensor";
/// The default name of a `VectorSensorComponent`, whatever its size and whether or not it is a goal.
pub const VECTOR: &str = "VectorSensor";

/// Converts a position, a direction, a velocity or a force.
#[inline]
pub fn vector(vector: Vec3) -> Vec3 {
    Vec3::new(vector.x, vector.y, -vector.z)
}

/// Converts an angular velocity or a torque, which a mirror turns the other way.
#[inline]
pub fn spin(spin: Vec3) -> Vec3 {
    Vec3::new(-spin.x, -spin.y, spin.z)
}

/// Converts a rotation.
#[inline]
pub fn rotation(rotation: Quat) -> Quat {
    Quat::from_xyzw(-rotation.x, -rotation.y, rotation.z, rotation.w)
}

/// Converts a whole transform.
pub fn transform(Transform { translation, rotation: turn, scale }: Transform) -> Transform {
    Transform { translation: vector(translation), rotation: rotation(turn), scale }
}

/// The name of the sensor that holds what `CollectObservations` writes.
pub fn vector_name(size: usize) -> String {
    format!("VectorSensor_size{size}")
}

/// The name of a goal signal that a script makes with `new VectorSensor`, giving it no name. A goal
/// that is added in the Inspector is a component, and is named [`VECTOR`].
pub fn goal_name(size: usize) -> String {
    vector_name(size) + "_GoalSignal"
}

/// The name of a sensor once it is stacked, which moves it in the order. One frame is no stack.
pub fn stacked_name(frames: usize, name: &str) -> String {
    if frames > 1 { format!("StackingSensor_size{frames}_{name}") } else { name.to_owned() }
}

/// The order of a model's `obs_0`, `obs_1` and so on, by the names of their sensors. Add fields in
/// this order.
///
/// It is a dictionary's order and not that of bytes. Spaces and punctuation come before digits, and
/// digits before letters. Digits compare one by one, so `size10` is before `size2`. Case, hyphens
/// and apostrophes only break ties, so `Rays-Up` is after `RaysDown`.
///
/// For printable ASCII, this is the invariant-culture comparison of Mono 6.8. Other characters come
/// last here, whereas Mono sorts a letter that has an accent with the plain letter.
pub fn compare_names(a: &str, b: &str) -> Ordering {
    SortKey::of(a).cmp(&SortKey::of(b)).then_with(|| a.cmp(b))
}

/// What names are compared by, in order of importance. A mark is a hyphen or an apostrophe.
#[derive(Default, PartialEq, Eq, PartialOrd, Ord)]
struct SortKey {
    /// The place of each character but the marks, without its case.
    characters: Vec<(usize, char)>,
    final_mark_count: usize,
    capitals: Vec<bool>,
    /// The marks before each character, and then those at the end.
    marks: Vec<String>,
}

impl SortKey {
    fn of(name: &str) -> Self {
        const PUNCTUATION: &str = " !\"#$%&()*,./:;?@[\\]^_`{|}~+<=>";
        let mut key = Self::default();
        let mut marks = String::new();
        for character in name.chars() {
            if matches!(character, '-' | '\'') {
                marks.push(character);
                continue;
            }
            let place = PUNCTUATION.find(character).unwrap_or(PUNCTUATION.len());
            key.characters.extend(character.to_lowercase().map(|lower| (place, lower)));
            key.capitals.push(character.is_uppercase());
            key.marks.push(std::mem::take(&mut marks));
        }
        key.final_mark_count = marks.len();
        key.marks.push(marks);
        key
    }
}
