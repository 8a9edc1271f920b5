//! The sensors over avian see what they see over our own index, in the same worlds.

use crate::harness::{Harness, assert_within, watcher};
use crate::properties::{
    Sensed, check_grid, check_list, check_rays, grid_settings, list_settings, ray_settings,
};
use crate::worlds::{AGENTS, Scene, scene};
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
fn stepped<T>(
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

            proptest! {
                // Each case builds two physics worlds, so there are fewer, and none is shrunk.
                #![proptest_config(ProptestConfig { cases: 48, max_shrink_iters: 0, ..Default::default() })]

                #[test]
                fn rays_agree(seed: u64, settings in ray_settings()) {
                    let scene = evenly_scaled(seed, $is_planar);
                    let (ours, theirs) = (RaySensor::<Ours>::new(settings.clone())?, RaySensor::<Theirs>::new(settings.clone())?);
                    let both = sense_both(|| world(&scene), ours, theirs);
                    both.iter().for_each(|sensed| check_rays(&scene, &settings, sensed, MARGINS));
                    assert_agree(&both);
                }

                #[test]
                fn grids_agree(seed: u64, settings in grid_settings()) {
                    let scene = evenly_scaled(seed, $is_planar);
                    let (ours, theirs) = (GridSensor::<Ours>::new(settings.clone())?, GridSensor::<Theirs>::new(settings.clone())?);
                    let both = sense_both(|| world(&scene), ours, theirs);
                    both.iter().for_each(|sensed| check_grid(&scene, &settings, sensed, MARGINS));
                    assert_agree(&both);
                }

                #[test]
                fn entity_lists_agree(seed: u64, settings in list_settings()) {
                    let scene = evenly_scaled(seed, $is_planar);
                    let ours = EntityListSensor::<Ours>::new(settings.clone())?;
                    let both = sense_both(|| world(&scene), ours, EntityListSensor::<Theirs>::new(settings.clone())?);
                    both.iter().for_each(|sensed| check_list(&scene, &settings, sensed));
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
