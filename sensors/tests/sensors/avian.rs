//! The sensors over avian see what they see over our own index, in the same worlds.

use crate::harness::{Harness, assert_within, watcher};
use crate::properties::{
    Sensed, check_grid, check_list, check_rays, grid_settings, list_settings, ray_settings,
};
use crate::worlds::{AGENTS, LISTED, Scene, scene};
use bevy_app::{App, PostUpdate, TaskPoolPlugin};
use bevy_ecs::prelude::*;
use bevy_math::Vec3;
use bevy_time::{TimePlugin, TimeUpdateStrategy};
use bevy_transform::TransformPlugin;
use bevy_transform::components::Transform;
use proptest::prelude::*;
use std::time::Duration;
use throng::Sensor;
use throng_sensors::*;

/// avian finds distances by iteration, so a body this close to a verdict may fall either way.
const MARGINS: (f64, f64) = (5e-3, -5e-3);

/// A world without uneven scales, for which avian swaps a round shape for a polygon.
fn evenly_scaled(seed: u64, is_planar: bool) -> Scene {
    let mut scene = scene(seed, is_planar, false, 150, 2.5);
    for thing in &mut scene.things {
        thing.transform.scale = Vec3::splat(thing.transform.scale.y);
    }
    scene
}

/// The world after physics has taken in what `spawn` adds.
pub(crate) fn stepped<T>(
    physics: impl bevy_app::PluginGroup,
    spawn: impl FnOnce(&mut World) -> T,
) -> (World, T) {
    let mut app = App::new();
    app.add_plugins((TaskPoolPlugin::default(), TimePlugin, TransformPlugin)).add_plugins(physics);
    app.insert_resource(TimeUpdateStrategy::ManualDuration(Duration::from_millis(20))).finish();
    let spawned = spawn(app.world_mut());
    (0..3).for_each(|_| app.update());
    (std::mem::take(app.world_mut()), spawned)
}

/// Both sensors' readings of one world, in which each thing has a collider and a `Detectable`.
fn sense_both(
    world: impl Fn() -> (World, Vec<Entity>),
    ours: impl Sensor,
    theirs: impl Sensor,
) -> [Sensed; 2] {
    fn sense((world, entities): (World, Vec<Entity>), sensor: impl Sensor) -> Sensed {
        let mut harness = Harness::with(world, 0, sensor, |behavior| behavior);
        Sensed { rows: harness.rows(&entities[..AGENTS]), harness, entities }
    }
    [sense(world(), ours), sense(world(), theirs)]
}

/// Holds each sensor to the poses that it reads. Ours reads `Transform`, to which avian writes back a
/// turn that it has rounded, in 2-D by as much as 0.0004 radians.
fn check_both(scene: &Scene, [ours, theirs]: &[Sensed; 2], check: impl Fn(&Scene, &Sensed)) {
    let mut written_back = scene.clone();
    for (thing, &entity) in written_back.things.iter_mut().zip(&ours.entities) {
        thing.transform = *ours.harness.world.get::<Transform>(entity).unwrap();
    }
    check(&written_back, ours);
    check(scene, theirs);
}

/// Brute force has vouched for both, so they can differ only where a body is grazed, which is rare.
fn assert_agree([ours, theirs]: &[Sensed; 2]) {
    let (ours, theirs) = (ours.rows.concat(), theirs.rows.concat());
    let different = ours.iter().zip(&theirs).filter(|(a, b)| (*a - *b).abs() > 5e-3).count();
    assert!(different <= 4 + ours.len() / 50, "{different} of {} floats differ", ours.len());
}

macro_rules! agreement {
    ($avian:ident, $is_planar:literal, $ours:ident, $theirs:ident, $velocity:ident, $collider:expr) => {
        mod $avian {
            use super::*;
            use ::$avian::prelude::{Collider, CollisionLayers, LinearVelocity, PhysicsPlugins, RigidBody};

            type Ours = $ours<'static, 'static>;
            type Theirs = $theirs<'static, 'static>;

            fn world(scene: &Scene) -> (World, Vec<Entity>) {
                stepped(PhysicsPlugins::new(PostUpdate), |world| {
                    let entities = scene.spawn(world);
                    for (&entity, thing) in entities.iter().zip(&scene.things) {
                        let body = if thing.is_stationary { RigidBody::Static } else { RigidBody::Kinematic };
                        let layers = CollisionLayers::from_bits(thing.layers, 0);
                        world.entity_mut(entity).insert(($collider(thing.geometry), layers, body));
                    }
                    entities
                })
            }

            pub(super) fn compare_rays(seed: u64, settings: &RaySettings) {
                let scene = evenly_scaled(seed, $is_planar);
                let ours = RaySensor::<Ours>::new(settings.clone()).unwrap();
                let theirs = RaySensor::<Theirs>::new(settings.clone()).unwrap();
                let both = sense_both(|| world(&scene), ours, theirs);
                check_both(&scene, &both, |scene, sensed| check_rays(scene, settings, sensed, MARGINS));
                assert_agree(&both);
            }

            pub(super) fn compare_grids(seed: u64, settings: &GridSettings) {
                let scene = evenly_scaled(seed, $is_planar);
                let ours = GridSensor::<Ours>::new(settings.clone()).unwrap();
                let theirs = GridSensor::<Theirs>::new(settings.clone()).unwrap();
                let both = sense_both(|| world(&scene), ours, theirs);
                check_both(&scene, &both, |scene, sensed| check_grid(scene, settings, sensed, MARGINS));
                assert_agree(&both);
            }

            pub(super) fn compare_lists(seed: u64, settings: &EntityListSettings) {
                let scene = evenly_scaled(seed, $is_planar);
                let ours = EntityListSensor::<Ours>::new(settings.clone()).unwrap();
                let theirs = EntityListSensor::<Theirs>::new(settings.clone()).unwrap();
                let both = sense_both(|| world(&scene), ours, theirs);
                check_both(&scene, &both, |scene, sensed| check_list(scene, settings, sensed));
            }

            proptest! {
                // Each case builds two physics worlds, so there are fewer, and none is shrunk.
                #![proptest_config(ProptestConfig { cases: 48, max_shrink_iters: 0, ..Default::default() })]

                #[test]
                fn rays_agree(seed: u64, settings in ray_settings()) {
                    compare_rays(seed, &settings);
                }

                #[test]
                fn grids_agree(seed: u64, settings in grid_settings()) {
                    compare_grids(seed, &settings);
                }

                #[test]
                fn entity_lists_agree(seed: u64, settings in list_settings()) {
                    compare_lists(seed, &settings);
                }
            }

            #[test]
            fn a_rigid_body_has_a_velocity_and_does_not_see_its_own_colliders() {
                let round = || $collider(if $is_planar { Geometry::Circle { radius: 1.0 } } else { Geometry::Sphere { radius: 1.0 } });
                let spawn = |world: &mut World| {
                    let mut velocity = LinearVelocity::default();
                    velocity.x = 2.0;
                    let agent = world.spawn((watcher(), RigidBody::Kinematic, velocity, Transform::default())).id();
                    world.spawn((round(), ChildOf(agent)));
                    let other = world.spawn((RigidBody::Static, Tag::new("rock"), Transform::from_xyz(5.0, 0.0, 0.0))).id();
                    world.spawn((round(), ChildOf(other)));
                    agent
                };
                fn row((world, agent): (World, Entity), sensor: impl Sensor) -> Vec<f32> {
                    Harness::with(world, 0, sensor, |behavior| behavior).row(agent)
                }
                let world = || stepped(PhysicsPlugins::new(PostUpdate), spawn);
                let motion = MotionSensor::new(Frame::World).position().linear_velocity();
                let moved = row(world(), motion.velocity_from::<$velocity>());
                assert!(moved[0] > 0.0 && moved[3..] == [2.0, 0.0, 0.0], "{moved:?}");
                let rays = RaySettings::default().tags(["rock"]).rays_per_side(1).max_degrees(90.0);
                let sensor = RaySensor::<Theirs>::new(rays.hit_from_inside(true)).unwrap();
                let expected = [0.0, 1.0, 1.0, 1.0, 0.0, (3.5 - moved[0]) / 20.0, 0.0, 1.0, 1.0];
                assert_within(&row(world(), sensor), &expected, 1e-4);
            }
        }
    };
}

#[cfg(feature = "avian2d")]
agreement!(avian2d, true, Space2d, AvianSpace2d, AvianVelocity2d, |geometry| match geometry {
    Geometry::Circle { radius } => Collider::circle(radius),
    Geometry::Rectangle { size: [x, y] } => Collider::rectangle(x, y),
    Geometry::Segment { from, to, radius: 0.0 } => Collider::segment(from.into(), to.into()),
    Geometry::Segment { from, to, radius } =>
        Collider::capsule_endpoints(radius, from.into(), to.into()),
    other => panic!("{other:?} is not planar"),
});

#[cfg(feature = "avian3d")]
agreement!(avian3d, false, Space3d, AvianSpace3d, AvianVelocity3d, |geometry| match geometry {
    Geometry::Sphere { radius } => Collider::sphere(radius),
    Geometry::Cuboid { size: [x, y, z] } => Collider::cuboid(x, y, z),
    Geometry::Capsule { from, to, radius } =>
        Collider::capsule_endpoints(radius, from.into(), to.into()),
    other => panic!("{other:?} is planar"),
});

/// In this world, avian's own cast meets a shape just ahead of a point that is well inside it.
#[cfg(feature = "avian3d")]
#[test]
fn a_thin_ray_passes_through_a_shape_that_it_starts_in() {
    let rays = RaySettings::default().tags(LISTED).alternating(false).layers(1).length(2.0);
    let rays = rays.rays_per_side(17).max_degrees(73.840_485).radius(0.0);
    avian3d::compare_rays(16_088_898_891_905_055_135, &rays.start_offset(0.5).end_offset(0.5));
}

/// In this world, avian rounds off a body's turn as it writes it back to the `Transform`.
#[cfg(feature = "avian2d")]
#[test]
fn lists_agree_on_a_body_that_is_almost_half_turned() {
    use EntityFeature::{Distance, Heading, Position, Present};
    let list = EntityListSettings::default().features([Present, Distance, Position, Heading]);
    let list = list.max_entities(256).range(100.0).turns(true).layers(2);
    avian2d::compare_lists(18_196_484_040_403_933_935, &list);
}

/// In these worlds, avian's own cast of a ball misses a shape that is well within its path.
#[cfg(feature = "avian3d")]
#[test]
fn a_thick_ray_hits_what_is_in_its_path() {
    let rays = RaySettings::default().tags(LISTED).alternating(false).length(64.0).radius(0.5);
    let rays = rays.start_offset(0.5).end_offset(0.5);
    for (seed, per_side, degrees, layers) in [
        (4_955_707_751_459_878_813, 2, 104.781_654, 2),
        (6_964_237_659_719_536_140, 17, 84.734_085, 2),
        (4_732_925_353_086_343_957, 17, 141.086_73, 3),
    ] {
        let rays = rays.clone().rays_per_side(per_side).max_degrees(degrees).layers(layers);
        avian3d::compare_rays(seed, &rays);
    }
}

/// In this world, avian's own test misses a capsule that reaches 0.007 into a cell.
#[cfg(feature = "avian3d")]
#[test]
fn a_grid_counts_a_capsule_that_barely_enters_a_cell() {
    let grid = GridSettings::default().tags(LISTED).cells([2, 4]).cell_size([1.0, 3.0]);
    let grid = grid.half_height(0.5).turns(false).encoding(GridEncoding::Counting).layers(2);
    avian3d::compare_grids(4_939_417_704_550_571_896, &grid);
}

/// In this world, avian's own cast misses a shape that is well within a thin ray's path.
#[cfg(feature = "avian3d")]
#[test]
fn a_thin_ray_hits_what_is_in_its_path() {
    let rays = RaySettings::default().tags(LISTED).alternating(false).layers(2).length(8.0);
    let rays = rays.rays_per_side(17).max_degrees(29.385_09).radius(0.0).hit_from_inside(true);
    avian3d::compare_rays(13_848_593_614_007_206_660, &rays.start_offset(0.0).end_offset(0.0));
}

#[cfg(feature = "avian2d")]
#[test]
fn a_thin_ray_hits_a_segment_that_it_crosses_at_a_slant() {
    let rays = RaySettings::default().tags(LISTED).alternating(false).layers(3).length(8.0);
    let rays = rays.rays_per_side(3).max_degrees(77.895_195).radius(0.0).hit_from_inside(true);
    avian2d::compare_rays(6_222_582_043_177_124_428, &rays.start_offset(1.0).end_offset(-0.5));
}

#[cfg(feature = "avian2d")]
#[test]
fn pausing_virtual_time_stops_the_engine_and_the_bodies_together() {
    use ::avian2d::prelude::*;
    use bevy_time::{Time, Virtual};

    let mut app = App::new();
    app.add_plugins((TaskPoolPlugin::default(), TimePlugin, TransformPlugin));
    app.add_plugins((PhysicsPlugins::default(), throng::ThrongPlugin::default()));
    app.insert_resource(TimeUpdateStrategy::ManualDuration(Duration::from_millis(20))).finish();
    let body = app.world_mut().spawn((RigidBody::Dynamic, Collider::circle(1.0))).id();
    let run = |app: &mut App| {
        (0..5).for_each(|_| app.update());
        (
            app.world().resource::<throng::Engine>().tick(),
            app.world().get::<Position>(body).unwrap().y,
        )
    };
    let before = run(&mut app);
    app.world_mut().resource_mut::<Time<Virtual>>().pause();
    assert_eq!(run(&mut app), before);
    app.world_mut().resource_mut::<Time<Virtual>>().unpause();
    let after = run(&mut app);
    assert!(after.0 > before.0 && after.1 < before.1);
}
