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
    for (index, earlier) in sorted.iter().enumerate() {
        for (other, later) in sorted.iter().enumerate() {
            assert_eq!(
                unity::compare_names(earlier, later),
                index.cmp(&other),
                "{earlier} {later}"
            );
        }
    }
}
