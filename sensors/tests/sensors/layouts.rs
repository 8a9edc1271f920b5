//! Rows that were worked out by hand from ML-Agents' layouts.

use crate::harness::{FIELD, Harness, assert_close, watcher};
use bevy_ecs::prelude::*;
use bevy_math::{Quat, Vec3};
use bevy_transform::components::Transform;
use std::f32::consts::FRAC_PI_2;
use throng::Sensor;
use throng_sensors::*;

pub(crate) fn disc(tag: &str, radius: f32, x: f32, y: f32) -> impl Bundle + use<> {
    (Detectable::circle(radius).unwrap(), Tag::new(tag), Transform::from_xyz(x, y, 0.0))
}

fn ball(tag: &str, radius: f32, at: [f32; 3]) -> impl Bundle + use<> {
    (Detectable::sphere(radius).unwrap(), Tag::new(tag), Transform::from_translation(at.into()))
}

/// Ahead, right and left.
fn three_rays() -> RaySettings {
    let settings = RaySettings::default().tags(["food", "wall"]).rays_per_side(1);
    settings.max_degrees(90.0).length(10.0).radius(0.0)
}

#[test]
fn the_default_rays_alternate_from_the_middle_to_the_right_and_left() {
    let step = 70.0 / 3.0;
    let degrees = |settings: RaySettings| settings.degrees().collect::<Vec<_>>();
    assert_close(
        &degrees(RaySettings::default()),
        &[0.0, -step, step, -2.0 * step, 2.0 * step, -70.0, 70.0],
    );
    assert_close(&degrees(three_rays().alternating(false)), &[-90.0, 0.0, 90.0]);
    let soccer = RaySettings::default().rays_per_side(5).tags(["a", "b", "c", "d", "e", "f"]);
    assert_eq!(RaySensor3d::new(soccer).unwrap().shape().dims(), [11 * 8]);
}

#[test]
fn a_ray_gives_its_tag_then_the_miss_flag_then_the_fraction() {
    let mut harness = Harness::new(RaySensor2d::new(three_rays()).unwrap());
    let agent = harness.spawn((watcher(), disc("wall", 0.5, 0.0, 0.0), Readings::default()));
    let wall = harness.spawn(disc("wall", 1.0, 0.0, 5.0));
    harness.spawn(disc("food", 1.0, 0.0, 8.0));
    harness.spawn(disc("unlisted", 1.0, 3.0, 0.0));
    harness.spawn(disc("food", 1.0, 6.0, 0.0));
    let (ahead, right, left) = ([0.0, 1.0, 0.0, 0.4], [0.0, 0.0, 0.0, 0.2], [0.0, 0.0, 1.0, 1.0]);
    assert_eq!(harness.row(agent), [ahead, right, left].concat());

    let rays: Vec<_> = harness.world.get::<Readings>(agent).unwrap().rays(FIELD).collect();
    assert_eq!(rays[0].hit, Some(RayHit::new(wall, Tag::new("wall"), 4.0)));
    assert_eq!((rays[2].hit, rays[2].ray.direction), (None, Vec3::NEG_X));
}

#[test]
fn scale_stretches_a_sphere_cast_and_its_radius() {
    let settings = three_rays().radius(0.5).start_offset(1.0).end_offset(1.0);
    let mut harness = Harness::new(RaySensor3d::new(settings).unwrap());
    // Turned to the left, it faces -X and has -Z on its right. Rays are 20 long, 1 thick and 2 up.
    let turned = Transform::from_rotation(Quat::from_rotation_y(FRAC_PI_2));
    let agent = harness.spawn((watcher(), turned.with_scale(Vec3::splat(2.0))));
    harness.spawn(ball("food", 1.0, [-12.0, 2.0, 0.0]));
    // 3 off the ray and 5 from the sphere's middle on touching: it stops 4 short.
    harness.spawn(ball("wall", 4.0, [0.0, 5.0, -9.0]));
    let expected = [[1.0, 0.0, 0.0, 0.5], [0.0, 1.0, 0.0, 0.25], [0.0, 0.0, 1.0, 1.0]];
    assert_close(&harness.row(agent), &expected.concat());
}

#[test]
fn a_sloping_ray_is_measured_along_its_slope() {
    let settings = three_rays().rays_per_side(0).length(4.0).start_offset(1.0).end_offset(-2.0);
    let mut harness = Harness::new(RaySensor3d::new(settings).unwrap());
    let agent = harness.spawn((watcher(), Transform::default()));
    harness.spawn((Detectable::cuboid([50.0, 0.0, 50.0]).unwrap(), Tag::new("wall")));
    assert_close(&harness.row(agent), &[0.0, 1.0, 0.0, 1.0 / 3.0]);
}

/// The indices that are not zero, with their values.
fn marks(row: &[f32]) -> Vec<(usize, f32)> {
    row.iter().copied().enumerate().filter(|mark| mark.1 != 0.0).collect()
}

#[test]
fn a_grids_first_row_is_on_the_right_and_its_columns_run_forwards() {
    let settings = GridSettings::default().tags(["food", "wall"]).cells([4, 4]);
    assert_eq!(settings.cell_offset(0, 0), [1.5, -1.5]);
    let mut harness = Harness::new(GridSensor3d::new(settings).unwrap());
    let agent = harness.spawn((watcher(), ball("food", 0.4, [0.0; 3])));
    // In Unity's axes, (1.5, 0, 0.5) is ix 3 and iz 2, and (-0.5, 0, -1.5) is ix 1 and iz 0.
    harness.spawn(ball("food", 0.2, [1.5, 0.0, -0.5]));
    harness.spawn(ball("wall", 0.2, [-0.5, 0.0, 1.5]));
    harness.spawn(ball("wall", 0.2, [0.5, 0.3, 0.5]));
    harness.spawn(ball("unlisted", 5.0, [0.0; 3]));
    assert_eq!(marks(&harness.row(agent)), [(2, 1.0), (16 + 2 * 4, 1.0)]);
}

#[test]
fn a_cell_shows_the_body_nearest_the_agent_or_counts_them_all() {
    let sense = |settings: GridSettings| {
        let settings = settings.tags(["food", "wall"]).cells([1, 3]).cell_size([2.0, 2.0]);
        let mut harness = Harness::new(GridSensor2d::new(settings).unwrap());
        let agent =
            harness.spawn((watcher(), Transform::from(Pose::planar(0.0, 0.0, 2.0 * FRAC_PI_2))));
        for (tag, y) in [("food", 2.1), ("food", 2.6), ("wall", 1.4)] {
            harness.spawn(disc(tag, 0.1, 0.0, y));
        }
        harness.row(agent)
    };
    let settings = GridSettings::default;
    assert_eq!(sense(settings()), [0.0, 0.0, 0.0, 1.0, 0.0, 0.0]);
    assert_eq!(sense(settings().turns(false)), [0.0, 0.0, 0.0, 0.0, 0.0, 1.0]);
    assert_eq!(sense(settings().encoding(GridEncoding::Counting)), [2.0, 0.0, 0.0, 1.0, 0.0, 0.0]);
}

#[derive(Component)]
struct Ripeness(f32);

#[test]
fn an_entity_list_is_nearest_first_and_padded_with_zeros() {
    let features = [EntityFeature::Tag, EntityFeature::Position];
    let settings = EntityListSettings::default().max_entities(3).range(10.0).tags(["plum", "fig"]);
    let sensor = EntityListSensor2d::new(settings.features(features)).unwrap();
    let sensor = sensor.with_component(1, |ripeness: &Ripeness, _, cursor| {
        cursor.push(ripeness.0);
    });
    assert_eq!(sensor.shape().dims(), [3, 5]);
    let mut harness = Harness::new(sensor);
    // It faces -X, and has +Y on its right.
    let agent = harness.spawn((watcher(), Transform::from(Pose::planar(1.0, 1.0, FRAC_PI_2))));
    harness.spawn((disc("plum", 0.0, 1.0, 6.0), Ripeness(0.25)));
    harness.spawn((disc("fig", 0.0, -1.0, 1.0), Ripeness(0.75)));
    harness.spawn((disc("fig", 5.0, 12.0, 1.0), Ripeness(0.5)));
    harness.spawn((disc("stone", 0.0, 1.0, 2.0), Ripeness(0.5)));
    harness.spawn(disc("fig", 0.0, 1.0, 2.0));
    let expected = [[0.0, 1.0, 0.0, 0.2, 0.75], [1.0, 0.0, 0.5, 0.0, 0.25], [0.0; 5]];
    assert_close(&harness.row(agent), &expected.concat());
}

#[test]
fn features_of_the_wrong_width_are_a_fault() {
    let sensor = EntityListSensor2d::new(EntityListSettings::default()).unwrap();
    let mut harness = Harness::new(sensor.with_component(2, |ripeness: &Ripeness, _, cursor| {
        cursor.push(ripeness.0);
    }));
    harness.spawn((watcher(), Transform::default()));
    harness.spawn((disc("fig", 0.0, 1.0, 2.0), Ripeness(0.5)));
    assert_eq!(harness.fault().field(), Some(FIELD));
}

#[test]
fn stacked_rays_run_oldest_first() {
    let sensor = RaySensor2d::new(three_rays().tags(["food"]).rays_per_side(0)).unwrap();
    let mut harness = Harness::with(World::new(), 0, sensor, |behavior| {
        behavior.stack(FIELD, 2).continuous_actions(6)
    });
    let agent = harness.spawn((watcher(), Transform::default()));
    harness.row(agent);
    harness.spawn(disc("food", 1.0, 0.0, 5.0));
    harness.tick();
    assert_eq!(harness.last_rows(&[agent])[0], [0.0, 1.0, 1.0, 1.0, 0.0, 0.4]);
}
