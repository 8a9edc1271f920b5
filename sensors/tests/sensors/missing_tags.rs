//! A sensor that sees nothing says so, once.

use crate::harness::{Harness, watcher};
use bevy_ecs::prelude::*;
use bevy_transform::components::Transform;
use std::cell::RefCell;
use throng::Sensor;
use throng_sensors::*;

thread_local! {
    static WARNINGS: RefCell<Vec<String>> = const { RefCell::new(Vec::new()) };
}

/// Sensors run on the thread of the test that ticks them.
struct ThreadLog;

impl log::Log for ThreadLog {
    fn enabled(&self, _: &log::Metadata) -> bool {
        true
    }

    fn log(&self, record: &log::Record) {
        WARNINGS.with_borrow_mut(|warnings| warnings.push(record.args().to_string()));
    }

    fn flush(&self) {}
}

fn warnings_in(harness: &mut Harness, ticks: usize) -> Vec<String> {
    // It fails if another test has set it.
    drop(log::set_logger(&ThreadLog));
    log::set_max_level(log::LevelFilter::Warn);
    (0..ticks).for_each(|_| harness.tick());
    WARNINGS.take()
}

fn world(sensor: impl Sensor) -> Harness {
    let mut harness = Harness::new(sensor);
    harness.spawn((watcher(), Transform::default()));
    harness
}

fn rays() -> RaySensor2d {
    RaySensor2d::new(RaySettings::default().tags(["wall", "food"]).layers(1)).unwrap()
}

fn body(tag: &str) -> (Detectable, Tag) {
    (Detectable::circle(1.0).unwrap(), Tag::new(tag))
}

#[track_caller]
fn assert_warns_once(harness: &mut Harness, within_ticks: usize, parts: &[&str]) {
    let warnings = warnings_in(harness, within_ticks);
    assert_eq!(warnings.len(), 1, "{warnings:?}");
    for part in parts.iter().chain(&["`Watcher`", "`sensed`"]) {
        assert!(warnings[0].contains(part), "no {part} in {warnings:?}");
    }
    assert_eq!(warnings_in(harness, 300), [""; 0]);
}

#[test]
fn a_misspelt_tag_is_named_at_once_by_each_sensor() {
    let grid = GridSensor2d::new(GridSettings::default().tags(["wall", "food"])).unwrap();
    let list =
        || EntityListSensor2d::new(EntityListSettings::default().tags(["wall", "food"])).unwrap();
    let custom = list().with_component(1, |_: &Tag, _, cursor| _ = cursor.push(0.0));
    for mut harness in [world(rays()), world(grid), world(list()), world(custom)] {
        harness.spawn(body("wall"));
        harness.spawn((body("fodo"), Stationary));
        assert_warns_once(&mut harness, 2, &["the tag \"food\" (some have \"fodo\""]);
    }
}

#[test]
fn shapes_of_the_other_dimension_are_named_at_once() {
    let mut harness = world(rays());
    harness.spawn((Detectable::sphere(1.0).unwrap(), Tag::new("food")));
    assert_warns_once(&mut harness, 2, &["a 2-D sensor", "has a 3-D shape"]);
}

#[test]
fn what_is_only_absent_is_given_time_to_spawn() {
    let cases: [(fn(&mut Harness) -> Entity, _); 3] = [
        (|harness| harness.spawn(Tag::new("food")), "no entity has a 2-D `Detectable`"),
        (|harness| harness.spawn((body("food"), Layers(2))), "is on its layers"),
        (|harness| harness.spawn(body("wall")), "has had the tag \"food\""),
    ];
    for (spawn, cause) in cases {
        let mut harness = world(rays());
        spawn(&mut harness);
        assert_eq!(warnings_in(&mut harness, 100), [""; 0]);
        assert_warns_once(&mut harness, 12, &[cause]);
    }
}

#[test]
fn tags_that_come_late_are_inherited_or_have_gone_again_give_no_warning() {
    let mut harness = world(rays());
    let wall = harness.spawn(body("wall"));
    assert_eq!(warnings_in(&mut harness, 50), [""; 0]);
    harness.world.despawn(wall);
    let parent = harness.spawn((Transform::default(), Tag::new("food")));
    harness.spawn((Detectable::circle(1.0).unwrap(), ChildOf(parent)));
    harness.spawn(body("good"));
    assert_eq!(warnings_in(&mut harness, 300), [""; 0]);
}

#[cfg(feature = "avian2d")]
#[test]
fn a_sensor_over_avian_names_a_misspelt_tag_too() {
    use avian2d::prelude::{Collider, PhysicsPlugins};
    let spawn = |world: &mut World| _ = world.spawn((Collider::circle(1.0), Tag::new("Food")));
    let (world, ()) = crate::avian::stepped(PhysicsPlugins::default(), spawn);
    let rays = AvianRaySensor2d::new(RaySettings::default().tags(["food"])).unwrap();
    let mut harness = Harness::with(world, 0, rays, |behavior| behavior);
    harness.spawn((watcher(), Transform::default()));
    assert_warns_once(&mut harness, 2, &["`Collider`", "some have \"Food\""]);
}
