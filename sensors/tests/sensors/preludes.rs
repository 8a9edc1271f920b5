//! Throng beside Bevy's and avian's names and shapes.

use bevy_math::prelude::*;
use throng_sensors::prelude::*;

#[test]
fn bevys_shapes_convert() {
    let pairs = [
        (Circle::new(2.0).try_into(), Detectable::circle(2.0)),
        (Rectangle::new(2.0, 3.0).try_into(), Detectable::rectangle([2.0, 3.0])),
        (Segment2d::new(Vec2::X, Vec2::Y).try_into(), Detectable::segment(Vec2::X, Vec2::Y, 0.0)),
        (Capsule2d::new(0.5, 2.0).try_into(), Detectable::segment(-Vec2::Y, Vec2::Y, 0.5)),
        (Sphere::new(2.0).try_into(), Detectable::sphere(2.0)),
        (Cuboid::new(1.0, 2.0, 3.0).try_into(), Detectable::cuboid([1.0, 2.0, 3.0])),
        (Segment3d::new(Vec3::X, Vec3::Z).try_into(), Detectable::capsule(Vec3::X, Vec3::Z, 0.0)),
        (Capsule3d::new(0.5, 2.0).try_into(), Detectable::capsule(-Vec3::Y, Vec3::Y, 0.5)),
    ];
    for (converted, expected) in pairs {
        assert_eq!(converted, Ok(expected.unwrap()));
    }
    assert!(Detectable::try_from(Circle::new(-1.0)).is_err());
}

#[cfg(feature = "avian2d")]
#[test]
fn with_the_physics_prelude_a_sensor_is_avians() {
    use avian2d::prelude::*;
    use throng::physics_prelude::*;

    let mut world = bevy_ecs::world::World::new();
    let coin = world.spawn((Sensor, Tag::new("coin"), AgentSetup::default())).id();
    assert!(world.entity(coin).contains::<avian2d::prelude::Sensor>());
}
