//! Sensors as games mount them: turned, on parts, and on agents that are parts themselves.

use crate::harness::{FIELD, Harness, assert_close, watcher};
use crate::layouts::disc;
use bevy_ecs::entity_disabling::Disabled;
use bevy_ecs::prelude::*;
use bevy_math::Quat;
use bevy_transform::components::Transform;
use std::f32::consts::{FRAC_PI_2, PI};
use throng::{FaultKind, Sensor};
use throng_sensors::*;

/// One thin ray, 10 long, that tells food from the rest.
fn one_ray() -> RaySettings {
    RaySettings::default().tags(["food"]).rays_per_side(0).length(10.0).radius(0.0)
}

fn ray() -> RaySensor2d {
    RaySensor2d::new(one_ray()).unwrap()
}

fn grid() -> GridSensor2d {
    let settings = GridSettings::default().tags(["food", "hull"]).cells([1, 3]);
    GridSensor2d::new(settings.cell_size([4.0, 4.0])).unwrap()
}

fn list() -> EntityListSensor2d {
    EntityListSensor2d::new(EntityListSettings::default().max_entities(1).range(10.0)).unwrap()
}

fn turned(angle: f32) -> Transform {
    Transform::from_rotation(Quat::from_rotation_z(angle))
}

/// The row of an agent at (100, 0), whose turret is 1 to its right and faces left. There is food
/// 5 behind the agent, and 4 to its left.
fn row_of_tank(sensor: impl Sensor) -> Vec<f32> {
    let mut harness = Harness::new(sensor);
    let agent = harness.spawn((watcher(), disc("hull", 0.5, 100.0, 0.0)));
    let deck = harness.spawn((Transform::from_xyz(1.0, 0.0, 0.0), ChildOf(agent)));
    harness.spawn((Name::new("Turret"), turned(FRAC_PI_2), ChildOf(deck)));
    harness.spawn(disc("food", 1.0, 100.0, -5.0));
    harness.spawn(disc("food", 1.0, 96.0, 0.0));
    harness.row(agent)
}

#[test]
fn a_sensor_can_be_turned_and_moved() {
    assert_eq!(row_of_tank(ray()), [0.0, 1.0, 1.0]);
    let backwards =
        || Mount::default().offset(turned(PI).with_translation([0.0, -1.0, 0.0].into()));
    assert_close(&row_of_tank(ray().mounted(backwards())), &[1.0, 0.0, 0.3]);
    assert_eq!(row_of_tank(grid().mounted(backwards())), [0.0, 0.0, 1.0, 0.0, 0.0, 0.0]);
    assert_close(&row_of_tank(list().mounted(backwards())), &[1.0, 0.0, 0.4]);
}

#[test]
fn a_sensor_on_a_part_follows_it_and_does_not_see_the_agent() {
    let turret = || Mount::on("Turret");
    assert_close(&row_of_tank(ray().mounted(turret())), &[1.0, 0.0, 0.4]);
    assert_eq!(row_of_tank(grid().mounted(turret())), [0.0, 0.0, 1.0, 0.0, 0.0, 0.0]);
    assert_close(&row_of_tank(list().mounted(turret())), &[1.0, 0.0, 0.5]);
    let muzzle = turret().offset(Transform::from_xyz(0.0, 2.0, 0.0));
    assert_close(&row_of_tank(ray().mounted(muzzle)), &[1.0, 0.0, 0.2]);
}

#[test]
fn a_second_fan_can_face_backwards_in_3d() {
    let half_turn = Transform::from_rotation(Quat::from_rotation_y(PI));
    let rays = RaySensor3d::new(one_ray()).unwrap().mounted(Mount::default().offset(half_turn));
    let mut harness = Harness::new(rays);
    let agent = harness.spawn((watcher(), Transform::default()));
    let ball = Detectable::sphere(1.0).unwrap();
    harness.spawn((ball, Tag::new("food"), Transform::from_xyz(0.0, 0.0, 3.0)));
    assert_close(&harness.row(agent), &[1.0, 0.0, 0.2]);
}

#[test]
fn a_part_that_is_missing_or_ambiguous_is_a_fault_that_says_so() {
    for (turrets, cause) in [(0, "has no part"), (2, "has several parts")] {
        let mut harness = Harness::new(ray().mounted(Mount::on("Turret")));
        let agent = harness.spawn((watcher(), Transform::default()));
        for _ in 0..turrets {
            harness.spawn((Name::new("Turret"), Transform::default(), ChildOf(agent)));
        }
        let fault = harness.fault();
        assert_eq!((fault.kind(), fault.field()), (FaultKind::Unwritten, Some(FIELD)));
        let message = fault.to_string();
        assert!(message.contains("mounted on \"Turret\"") && message.contains(cause), "{message}");
    }
}

#[test]
fn a_self_root_hides_the_body_that_an_agent_rides_on() {
    fn rows(sensor: impl Fn() -> Harness) -> [Vec<f32>; 2] {
        [false, true].map(|is_marked| {
            let mut harness = sensor();
            let hull = harness.spawn(disc("hull", 0.5, 0.0, 0.0));
            if is_marked {
                harness.world.entity_mut(hull).insert(SelfRoot);
            }
            harness.spawn((disc("hull", 0.5, 0.0, 2.0), ChildOf(hull)));
            harness.spawn(disc("food", 1.0, 0.0, 4.0));
            let agent =
                harness.spawn((watcher(), Transform::from_xyz(0.0, -1.0, 0.0), ChildOf(hull)));
            harness.row(agent)
        })
    }
    assert_eq!(rows(|| Harness::new(ray())), [[0.0, 0.0, 0.05], [1.0, 0.0, 0.4]]);
    assert_eq!(rows(|| Harness::new(list())), [[1.0, 0.0, 0.1], [1.0, 0.0, 0.5]]);
    let [unmarked, marked] = rows(|| Harness::new(grid()));
    assert_eq!(unmarked, [0.0, 0.0, 0.0, 0.0, 1.0, 1.0]);
    assert_eq!(marked, [0.0, 0.0, 1.0, 0.0, 0.0, 0.0]);
}

#[test]
fn a_disabled_parent_still_places_its_children() {
    for is_stationary in [false, true] {
        let mut harness = Harness::new(ray());
        let vehicle = harness.spawn((Transform::from_xyz(50.0, 0.0, 0.0), Arena(2), Disabled));
        let agent = harness.spawn((watcher(), Transform::default(), ChildOf(vehicle)));
        let plate = (Transform::from_xyz(50.0, 5.0, 0.0), Tag::new("food"), Arena(2), Disabled);
        let plate = harness.spawn(plate);
        let food = harness.spawn((Detectable::circle(1.0).unwrap(), ChildOf(plate)));
        if is_stationary {
            harness.world.entity_mut(food).insert(Stationary);
        }
        assert_eq!(harness.row(agent), [1.0, 0.0, 0.4]);
        harness.world.get_mut::<Transform>(plate).unwrap().translation.y = 7.0;
        assert_eq!(harness.row(agent), [1.0, 0.0, 0.6]);
    }
}

#[test]
fn the_preset_for_2d_hits_a_wall_that_is_nearer_than_the_radius() {
    let row = |settings: RaySettings| {
        let mut harness = Harness::new(RaySensor2d::new(settings.rays_per_side(0)).unwrap());
        harness.spawn(Detectable::segment([-5.0, 0.3], [5.0, 0.3], 0.0).unwrap());
        let agent = harness.spawn((watcher(), Transform::default()));
        harness.row(agent)
    };
    assert_eq!(row(RaySettings::ml_agents_2d()), [0.0, 0.0]);
    assert_eq!(row(RaySettings::default()), [1.0, 1.0]);
    assert_eq!(RaySettings::ml_agents_3d(), RaySettings::default());
}

#[test]
fn a_tag_prints_as_the_name_that_a_sensor_lists() {
    let mut harness = Harness::new(RaySensor2d::new(one_ray().tags(["truffle"])).unwrap());
    let agent = harness.spawn((watcher(), Transform::default(), Readings::default()));
    harness.spawn(disc("truffle", 1.0, 0.0, 5.0));
    harness.row(agent);
    let readings = format!("{:?}", harness.world.get::<Readings>(agent).unwrap());
    assert!(readings.contains(r#"tag: Tag("truffle")"#), "{readings}");
    drop(harness);
    assert!(format!("{:?}", Tag::new("truffle")).starts_with("Tag(unlisted, 0x"));
    assert_eq!(format!("{:?}", Tag::NONE), "Tag::NONE");
}

#[test]
fn a_fault_names_the_component_that_is_missing() {
    fn message(sensor: impl Sensor, bundle: impl Bundle) -> String {
        let mut harness = Harness::new(sensor);
        harness.spawn((watcher(), bundle));
        harness.fault().to_string()
    }
    let motion = || MotionSensor::new(Frame::World).linear_velocity();
    let goal = GoalSensor::new(GoalSettings::default().tasks(2)).unwrap();
    let board = BoardSensor::new(BoardSettings::default()).unwrap();
    let image = ImageSensor::new(ImageSettings::default()).unwrap();
    let pose = PoseSensor::new(PoseSettings::default()).unwrap();
    for (message, cause) in [
        (message(motion(), Transform::default()), "the agent has no `Velocity`"),
        (message(motion(), Velocity::default()), "the agent has no `Transform`"),
        (message(ray(), ()), "the agent has no `Transform`"),
        (message(grid(), Transform::from_xyz(f32::NAN, 0.0, 0.0)), "a pose that is NaN"),
        (message(goal, ()), "the agent has no `Goal`"),
        (message(board, ()), "the agent has no `Board`"),
        (message(image, ()), "the agent has no `Pixels`"),
        (message(pose, ()), "the agent has no `Transform`"),
    ] {
        assert!(message.contains(cause), "{message}");
    }
}
