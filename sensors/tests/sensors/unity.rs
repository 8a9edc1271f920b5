//! Unity's axes and its order of sensors.

use bevy_math::{Quat, Vec3};
use bevy_transform::components::Transform;
use throng_sensors::unity;

#[test]
fn a_mirrored_transform_moves_mirrored_points_alike() {
    let rotation = Quat::from_scaled_axis(Vec3::new(0.3, -1.1, 0.7));
    let transform = Transform {
        translation: Vec3::new(1.0, 2.0, 3.0),
        rotation,
        scale: Vec3::new(1.0, 2.0, 0.5),
    };
    let point = Vec3::new(-4.0, 5.0, 6.0);
    let moved = unity::transform(transform) * unity::vector(point);
    assert!(moved.abs_diff_eq(unity::vector(transform * point), 1e-5));
    assert_eq!(unity::transform(unity::transform(transform)), transform);
    assert_eq!(unity::vector(Vec3::Z), *Transform::IDENTITY.forward());
    assert!(
        unity::spin(rotation.to_scaled_axis())
            .abs_diff_eq(unity::rotation(rotation).to_scaled_axis(), 1e-6)
    );
}

#[test]
fn names_sort_as_in_a_dictionary() {
    let sorted = [
        "apple",
        "Apple",
        "apples",
        "Banana",
        "RayPerceptionSensor",
        &unity::stacked_name(3, unity::BUFFER),
        &unity::vector_name(10),
        &unity::vector_name(2),
        "VectorSensor_size2_GoalSignal",
        "VectorSensor_size20",
    ];
    assert_eq!(sorted[8], unity::goal_name(2));
    assert_eq!(unity::stacked_name(1, unity::CAMERA), "CameraSensor");
    assert_sorted(&sorted);
}

/// Each order is what Mono 6.8 gave, by `string.Compare` with `StringComparison.InvariantCulture`.
#[test]
fn names_sort_as_in_mono() {
    for names in [
        "GridSensor_Wide GridSensor-Counting GridSensorFar GridSensor-OneHot GridSensorWide",
        "Rays -Rays Rays- Rays.Up Rays:Up Rays_Up Rays+Up Rays2 Rays-3 RaysDown Rays-Down",
        "raysUp rays-Up RaysUp Rays'Up Rays-Up Ray-sUp RaysUp- RaysWide",
        "ab a'b a'-b a-b a-'b a--b 'ab -ab -a'b -a-b --ab aB a-B Ab A-b ab' ab- a-b- ab--",
    ] {
        assert_sorted(&Vec::from_iter(names.split(' ')));
    }
    let characters = r##" !"#$%&()*,./:;?@[\]^_`{|}~+<=>09aAlL'-mMzZ"##;
    assert_sorted(&Vec::from_iter(characters.chars().map(|character| format!("a{character}m"))));
}

#[test]
fn a_goal_component_comes_before_the_agents_own_vector() {
    assert_eq!(unity::VECTOR, "VectorSensor");
    assert_sorted(&[unity::VECTOR, &unity::vector_name(2), &unity::goal_name(4)]);
}

#[track_caller]
fn assert_sorted(names: &[impl AsRef<str>]) {
    for (index, one) in names.iter().map(AsRef::as_ref).enumerate() {
        for (other_index, other) in names.iter().map(AsRef::as_ref).enumerate() {
            assert_eq!(unity::compare_names(one, other), index.cmp(&other_index), "{one} {other}");
        }
    }
}
