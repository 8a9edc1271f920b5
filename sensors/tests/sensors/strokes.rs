//! The lines that show an agent's readings.

use crate::harness::{Harness, assert_close, watcher};
use bevy_math::Vec3;
use bevy_transform::components::Transform;
use std::f32::consts::FRAC_PI_2;
use throng::Sensor;
use throng_sensors::*;

/// The lines of one kind, for an agent at (10, 0) that faces -X, with food 2 ahead of it.
fn lines(sensor: impl Sensor, wanted: Stroke) -> Vec<[f32; 4]> {
    let mut harness = Harness::new(sensor);
    let food = Transform::from_xyz(8.0, 0.0, 0.0);
    harness.spawn((Detectable::circle(0.25).unwrap(), Tag::new("food"), food));
    let place = Transform::from(Pose::planar(10.0, 0.0, FRAC_PI_2));
    let agent = harness.spawn((watcher(), place, Readings::default()));
    harness.row(agent);
    let mut lines = Vec::new();
    harness.world.get::<Readings>(agent).unwrap().trace(|from: Vec3, to: Vec3, stroke| {
        lines.extend((stroke == wanted).then_some([from.x, from.y, to.x, to.y]));
    });
    lines
}

#[test]
fn a_ray_ends_at_its_hit_or_at_its_length() {
    let settings = RaySettings::default().rays_per_side(1).max_degrees(90.0).length(5.0);
    let rays = || RaySensor2d::new(settings.clone().radius(0.0)).unwrap();
    assert_close(&lines(rays(), Stroke::Hit).concat(), &[10.0, 0.0, 8.25, 0.0]);
    let misses = [10.0, 0.0, 10.0, 5.0, 10.0, 0.0, 10.0, -5.0];
    assert_close(&lines(rays(), Stroke::Miss).concat(), &misses);
}

#[test]
fn a_grid_is_ruled_and_its_occupied_cell_is_crossed() {
    let settings = GridSettings::default().tags(["wall", "food"]).cells([3, 5]).turns(true);
    let grid = || GridSensor2d::new(settings.clone().cell_size([1.0, 1.0])).unwrap();
    let rules = lines(grid(), Stroke::Grid);
    assert_eq!(rules.len(), 4 + 6);
    assert_close(&rules[0], &[12.5, -1.5, 7.5, -1.5]);
    assert_close(&rules[9], &[7.5, -1.5, 7.5, 1.5]);
    let cross = [8.3, -0.3, 7.7, 0.3, 7.7, -0.3, 8.3, 0.3];
    assert_close(&lines(grid(), Stroke::Occupied).concat(), &cross);
    assert!(lines(grid(), Stroke::Neighbor).is_empty());
}

#[test]
fn a_list_has_a_line_to_each_entity() {
    let list = EntityListSensor2d::new(EntityListSettings::default().range(5.0)).unwrap();
    assert_close(&lines(list, Stroke::Neighbor).concat(), &[10.0, 0.0, 8.0, 0.0]);
}
