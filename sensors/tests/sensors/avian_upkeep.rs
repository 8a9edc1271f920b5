//! The sensors keep up with a physics world that is running, and with its less common shapes.

use crate::harness::{assert_within, watcher};
use bevy_app::{App, FixedUpdate, PluginGroup, TaskPoolPlugin};
use bevy_ecs::prelude::*;
use bevy_ecs::system::RunSystemOnce;
use bevy_math::Vec3;
use bevy_time::{TimePlugin, TimeUpdateStrategy};
use bevy_transform::TransformPlugin;
use bevy_transform::components::Transform;
use throng::prelude::*;
use throng::{FaultKind, Settings};
use throng_sensors::*;

type Watcher = Agent<crate::harness::Watcher>;

/// An agent at the origin that decides on every tick. Physics steps after it, as in a game.
struct Game {
    app: App,
    agent: Entity,
}

impl Game {
    fn new(physics: impl PluginGroup, sensor: impl Sensor) -> Self {
        let mut app = App::new();
        app.add_plugins((TaskPoolPlugin::default(), TimePlugin, TransformPlugin))
            .add_plugins(physics);
        app.add_plugins(ThrongPlugin::new(Settings::default().workers(0)).in_schedule(FixedUpdate));
        let echo = Scripted::new("echo", |it| it.continuous.copy_from_slice(it.observation));
        let behavior = Behavior::new("Watcher").continuous_actions(sensor.shape().width());
        app.add_behavior::<crate::harness::Watcher>(behavior.sensor("sensed", sensor).policy(echo))
            .unwrap();
        app.insert_resource(TimeUpdateStrategy::FixedTimesteps(1)).finish();
        let agent = app.world_mut().spawn((watcher(), Transform::default())).id();
        (0..4).for_each(|_| app.update());
        Self { app, agent }
    }

    fn spawn(&mut self, bundle: impl Bundle) -> Entity {
        self.app.world_mut().spawn(bundle).id()
    }

    fn entity(&mut self, entity: Entity) -> EntityWorldMut<'_> {
        self.app.world_mut().entity_mut(entity)
    }

    /// What the agent senses on the next tick.
    fn row(&mut self) -> Vec<f32> {
        self.app.update();
        let agent = self.agent;
        let read = move |actions: Actions, agents: Query<&Watcher>| {
            actions.get(agents.get(agent).unwrap()).unwrap().continuous().to_vec()
        };
        self.app.world_mut().run_system_once(read).unwrap()
    }

    fn take_faults(&mut self) -> Vec<Fault> {
        self.app.world_mut().resource_mut::<Messages<Fault>>().drain().collect()
    }
}

fn one_ray(radius: f32) -> RaySettings {
    RaySettings::default().tags(["rock"]).rays_per_side(0).length(10.0).radius(radius)
}

/// Three cells in a line, each 2 long, from behind the agent to ahead of it.
fn three_cells() -> GridSettings {
    GridSettings::default().tags(["rock"]).cells([1, 3]).cell_size([2.0, 2.0]).half_height(0.5)
}

const MISS: [f32; 3] = [0.0, 1.0, 1.0];

#[track_caller]
fn assert_hits_at(row: &[f32], distance: f32) {
    assert_within(row, &[1.0, 0.0, distance / 10.0], 1e-4);
}

macro_rules! upkeep {
    ($avian:ident, $ours:ident, $theirs:ident, $round:ident, $ahead:expr, $lower:expr, $slope:expr, $odd_shape:expr) => {
        mod $avian {
            use super::*;
            use ::$avian::prelude::{Collider, ColliderDisabled, CollisionLayers, LinearVelocity};
            use ::$avian::prelude::{PhysicsPlugins, Position, RigidBody};

            type Ours = $ours<'static, 'static>;
            type Theirs = $theirs<'static, 'static>;

            fn game(sensor: Result<impl Sensor, SensorError>) -> Game {
                Game::new(PhysicsPlugins::default(), sensor.unwrap())
            }

            fn ahead(distance: f32) -> Transform {
                Transform::from_translation(distance * $ahead)
            }

            fn rock() -> impl Bundle {
                (Collider::$round(1.0), Tag::new("rock"))
            }

            #[test]
            fn the_first_reset_moves_a_new_body_by_its_position_or_its_transform() {
                for moves_transform in [false, true] {
                    let mut game = game(RaySensor::<Theirs>::new(one_ray(0.0)));
                    let reset =
                        move |agents: Agents,
                              mut bodies: Query<(&mut Position, &mut Transform)>| {
                            for start in agents.starting::<crate::harness::Watcher>() {
                                let (mut position, mut transform) =
                                    bodies.get_mut(start.entity).unwrap();
                                if moves_transform {
                                    transform.translation.x = 7.0;
                                } else {
                                    position.x = 7.0;
                                }
                            }
                        };
                    game.app.add_systems(FixedUpdate, reset.in_set(ThrongSystems::Reset));
                    let body = game.spawn((Watcher::default(), RigidBody::Kinematic, ahead(2.0)));
                    game.row();
                    game.row();
                    let place = game.entity(body).get::<Transform>().unwrap().translation;
                    assert_eq!(place, ahead(2.0).translation.with_x(7.0), "{moves_transform}");
                }
            }

            #[test]
            fn a_new_level_is_seen_before_physics_steps() {
                let levels: [fn(&mut Game); 5] = [
                    |game| _ = game.spawn((rock(), ahead(3.5))),
                    |game| _ = game.spawn((rock(), RigidBody::Static, ahead(3.5))),
                    |game| {
                        _ = game.spawn((
                            RigidBody::Static,
                            ahead(2.0),
                            children![(rock(), ahead(1.5))],
                        ))
                    },
                    |game| {
                        let rock = game.spawn((rock(), RigidBody::Static));
                        game.entity(rock).insert(ahead(3.5));
                    },
                    |game| {
                        let rock = game.spawn((rock(), ahead(1.5)));
                        let level = game.spawn((RigidBody::Static, ahead(2.0)));
                        game.entity(level).add_child(rock);
                    },
                ];
                for build in levels {
                    let mut rays = game(RaySensor::<Theirs>::new(one_ray(0.0)));
                    let mut grid = game(GridSensor::<Theirs>::new(
                        three_cells().encoding(GridEncoding::Counting),
                    ));
                    assert_eq!(rays.row(), MISS);
                    build(&mut rays);
                    build(&mut grid);
                    for _ in 0..3 {
                        assert_hits_at(&rays.row(), 2.5);
                        assert_eq!(grid.row(), [0.0, 0.0, 1.0]);
                    }
                }
            }

            #[test]
            fn a_new_body_is_at_its_position_if_physics_ignores_transforms() {
                let mut game = game(RaySensor::<Theirs>::new(one_ray(0.0)));
                game.app.insert_resource(::$avian::physics_transform::PhysicsTransformConfig {
                    transform_to_position: false,
                    position_to_transform: false,
                    ..Default::default()
                });
                game.spawn((rock(), RigidBody::Static, Position($lower(3.5 * $ahead))));
                assert_hits_at(&game.row(), 2.5);
            }

            #[test]
            fn a_child_collider_keeps_up_with_its_body() {
                let mut game = game(RaySensor::<Theirs>::new(one_ray(0.0)));
                let velocity = LinearVelocity($lower(-64.0 * $ahead));
                let body = game.spawn((
                    RigidBody::Kinematic,
                    velocity,
                    ahead(8.0),
                    children![(rock(), ahead(1.0))],
                ));
                for step in 0..6 {
                    assert_hits_at(&game.row(), 8.0 - step as f32);
                }
                game.entity(body).insert(Position($lower(7.0 * $ahead)));
                assert_hits_at(&game.row(), 7.0);
            }

            #[test]
            fn a_grid_sees_a_half_space() {
                let mut game = game(GridSensor::<Theirs>::new(three_cells()));
                let wall = Collider::half_space($lower(-$ahead));
                game.spawn((wall, Tag::new("rock"), RigidBody::Static, ahead(2.0)));
                (0..3).for_each(|_| assert_eq!(game.row(), [0.0, 0.0, 1.0]));
            }

            #[test]
            fn grids_and_thick_rays_see_a_heightfield() {
                let slope = || ($slope, Tag::new("rock"), RigidBody::Static, ahead(2.0));
                let mut grid = game(GridSensor::<Theirs>::new(three_cells()));
                grid.spawn(slope());
                (0..3).for_each(|_| assert_eq!(grid.row(), [0.0, 0.0, 1.0]));

                for (radius, distance) in [(0.5, 2.0 - 0.5 * 1.25_f32.sqrt()), (1.9, 0.0)] {
                    let mut rays =
                        game(RaySensor::<Theirs>::new(one_ray(radius).hit_from_inside(true)));
                    rays.spawn(slope());
                    assert_within(&rays.row(), &[1.0, 0.0, distance / 10.0], 1e-3);
                }
            }

            #[test]
            fn a_derived_detectable_follows_its_collider() {
                let mut game = game(RaySensor::<Ours>::new(one_ray(0.0).layers(1)));
                let body = game.spawn((rock(), RigidBody::Static, ahead(5.0)));
                assert_eq!(game.row(), MISS);
                game.entity(body).insert(DetectCollider);
                assert_hits_at(&game.row(), 4.0);
                game.entity(body).insert(Collider::$round(2.0));
                assert_hits_at(&game.row(), 3.0);
                game.entity(body).insert(ahead(5.0).with_scale(Vec3::splat(2.0)));
                (0..3).for_each(|_| assert_hits_at(&game.row(), 1.0));
                game.entity(body).insert(CollisionLayers::from_bits(2, u32::MAX));
                assert_eq!(game.row(), MISS);
                game.entity(body).insert(CollisionLayers::from_bits(3, u32::MAX));
                assert_hits_at(&game.row(), 1.0);
                game.entity(body).insert(ColliderDisabled);
                assert_eq!(game.row(), MISS);
                game.entity(body).remove::<ColliderDisabled>();
                assert_hits_at(&game.row(), 1.0);
                game.entity(body).remove::<DetectCollider>();
                assert_eq!(game.row(), MISS);
                game.entity(body).insert(DetectCollider);
                assert_hits_at(&game.row(), 1.0);
                game.entity(body).remove::<Collider>();
                assert_eq!(game.row(), MISS);
                game.entity(body).insert(Collider::$round(2.0));
                game.row();
                game.entity(body).despawn();
                assert_eq!(game.row(), MISS);
                assert!(game.take_faults().is_empty());
            }

            #[test]
            fn a_shape_that_cannot_be_represented_is_reported_once() {
                let uneven = ahead(5.0).with_scale(Vec3::new(3.0, 1.0, 1.0));
                for (collider, place, what) in [
                    ($odd_shape, ahead(5.0), "a Triangle,"),
                    (Collider::$round(1.0), uneven, "a Ball with an uneven scale"),
                ] {
                    let mut game = game(RaySensor::<Ours>::new(one_ray(0.0)));
                    let body = game.spawn((collider, place, DetectCollider));
                    let mut faults = Vec::new();
                    for _ in 0..4 {
                        assert_eq!(game.row(), MISS);
                        faults.extend(game.take_faults());
                    }
                    let [fault] = &faults[..] else { panic!("{faults:?}") };
                    assert_eq!((fault.kind(), fault.entity()), (FaultKind::Refused, Some(body)));
                    assert!(fault.to_string().contains(what), "{fault}");
                }
            }
        }
    };
}

// Each slope passes through its own origin, and its normal is 26.6 degrees off the line of sight.
#[cfg(feature = "avian2d")]
upkeep!(
    avian2d,
    Space2d,
    AvianSpace2d,
    circle,
    Vec3::Y,
    Vec3::truncate,
    Collider::heightfield((0..=40).map(|x| 0.5 * (x - 20) as f32).collect(), [40.0, 1.0].into()),
    Collider::triangle([0.0, 0.0].into(), [1.0, 0.0].into(), [0.0, 1.0].into())
);

#[cfg(feature = "avian3d")]
upkeep!(
    avian3d,
    Space3d,
    AvianSpace3d,
    sphere,
    Vec3::NEG_Z,
    std::convert::identity::<Vec3>,
    Collider::heightfield(
        vec![Vec::from_iter((0..=40).map(|z| 2.0 * (20 - z) as f32)); 41],
        [40.0, 1.0, 40.0].into()
    ),
    Collider::triangle(Vec3::ZERO, Vec3::X, Vec3::Y)
);
