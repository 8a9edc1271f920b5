//! The index follows the world: changes, hierarchies, broken bodies, and ticks with no sensing.

use crate::harness::{FIELD, Harness, watcher};
use crate::layouts::disc;
use bevy_ecs::entity_disabling::Disabled;
use bevy_ecs::prelude::*;
use bevy_ecs::system::{RunSystemOnce, SystemParamItem};
use bevy_math::{Quat, Vec3};
use bevy_transform::components::Transform;
use throng::prelude::*;
use throng::{FieldRows, Shape};
use throng_sensors::*;

/// One thin ray, 10 long, that tells food from the rest.
fn one_ray() -> RaySensor2d {
    let settings = RaySettings::default().tags(["food"]).rays_per_side(0);
    RaySensor2d::new(settings.length(10.0).radius(0.0).layers(1)).unwrap()
}

const MISS: [f32; 3] = [0.0, 1.0, 1.0];

#[test]
fn every_change_to_a_stationary_body_is_seen() {
    change_a_stationary_body(World::new());
}

/// Queries can then no longer read whole tables.
#[test]
fn changes_are_seen_in_a_game_that_disables_by_a_sparse_component() {
    #[derive(Component)]
    #[component(storage = "SparseSet")]
    struct Pooled;
    let mut world = World::new();
    world.register_disabling_component::<Pooled>();
    world.spawn((disc("food", 0.5, 0.0, 2.0), Pooled));
    world.spawn((disc("food", 0.5, 0.0, 2.0), Pooled, Stationary));
    change_a_stationary_body(world);
}

fn change_a_stationary_body(world: World) {
    let mut harness = Harness::with(world, 0, one_ray(), |behavior| behavior);
    let agent = harness.spawn((watcher(), Transform::default()));
    let parent = harness.spawn(Transform::default());
    let body = harness.spawn((disc("food", 1.0, 0.0, 5.0), Stationary, ChildOf(parent)));
    let up = |y| Transform::from_xyz(0.0, y, 0.0);
    let mut after = |entity,
                     change: &dyn for<'a, 'w> Fn(
        &'a mut EntityWorldMut<'w>,
    ) -> &'a mut EntityWorldMut<'w>| {
        change(&mut harness.world.entity_mut(entity));
        harness.row(agent)
    };
    assert_eq!(after(body, &|body| body), [1.0, 0.0, 0.4]);
    assert_eq!(after(body, &|body| body.insert(up(6.0))), [1.0, 0.0, 0.5]);
    assert_eq!(after(parent, &|parent| parent.insert(up(2.0))), [1.0, 0.0, 0.7]);
    assert_eq!(after(body, &|body| body.insert(Detectable::circle(2.0).unwrap())), [1.0, 0.0, 0.6]);
    assert_eq!(after(body, &|body| body.remove::<Tag>()), [0.0, 0.0, 0.6]);
    assert_eq!(after(parent, &|parent| parent.insert(Tag::new("food"))), [1.0, 0.0, 0.6]);
    assert_eq!(after(parent, &|parent| parent.insert(Arena(1))), MISS);
    assert_eq!(after(body, &|body| body.remove::<ChildOf>()), [0.0, 0.0, 0.4]);
    assert_eq!(after(body, &|body| body.insert(Layers(2))), MISS);
    assert_eq!(after(body, &|body| body.remove::<Layers>()), [0.0, 0.0, 0.4]);
    assert_eq!(after(body, &|body| body.insert(Disabled)), MISS);
    assert_eq!(after(body, &|body| body.remove::<Disabled>()), [0.0, 0.0, 0.4]);
    assert_eq!(after(body, &|body| body.remove::<Stationary>().insert(up(9.0))), [0.0, 0.0, 0.7]);
    assert_eq!(after(body, &|body| body.insert(Stationary)), [0.0, 0.0, 0.7]);
    assert_eq!(after(body, &|body| body.remove::<Detectable>()), MISS);
}

#[test]
fn an_agent_does_not_see_its_own_descendants() {
    let mut harness = Harness::new(one_ray());
    let arena = harness.spawn((Transform::from_xyz(100.0, 0.0, 0.0), Arena(3)));
    let agent = harness.spawn((watcher(), Transform::default(), ChildOf(arena)));
    let arm = harness.spawn((disc("food", 0.5, 0.0, 1.0), ChildOf(agent)));
    harness.spawn((disc("food", 0.5, 0.0, 1.0), ChildOf(arm)));
    harness.spawn((disc("rock", 1.0, 0.0, 6.0), ChildOf(arena)));
    assert_eq!(harness.row(agent), [0.0, 0.0, 0.5]);
}

#[test]
fn in_the_plane_height_and_flipping_do_not_matter() {
    let mut harness = Harness::new(one_ray());
    let flipped = Quat::from_rotation_y(std::f32::consts::PI);
    let agent =
        harness.spawn((watcher(), Transform::from_xyz(0.0, 0.0, 50.0).with_rotation(flipped)));
    harness.spawn(disc("food", 1.0, 0.0, 5.0));
    harness.spawn((Detectable::sphere(1.0).unwrap(), Transform::from_xyz(0.0, 2.0, 0.0)));
    assert_eq!(harness.row(agent), [1.0, 0.0, 0.4]);
}

#[test]
fn an_eye_looks_where_it_is_drawn_when_flipped_or_mirrored() {
    let (half_turn, left) =
        (std::f32::consts::PI, Quat::from_rotation_z(std::f32::consts::FRAC_PI_2));
    let flipped = Transform::from_rotation(Quat::from_rotation_y(half_turn));
    for parent in [flipped, Transform::from_scale([-1.0, 1.0, 1.0].into())] {
        let mut harness = Harness::new(one_ray());
        let parent = harness.spawn(parent);
        let eye = harness.spawn((watcher(), Transform::from_rotation(left), ChildOf(parent)));
        harness.spawn(disc("food", 1.0, 5.0, 0.0));
        let row = harness.row(eye);
        assert!(row[..2] == [1.0, 0.0] && (row[2] - 0.4).abs() < 1e-5, "{row:?}");
    }
}

#[test]
fn no_ray_slips_through_the_corner_of_two_thin_walls() {
    let mut harness = Harness::new(one_ray());
    harness.spawn(Detectable::segment([-7.0, 1.3], [0.7, 3.1], 0.0).unwrap());
    harness.spawn(Detectable::segment([0.7, 3.1], [5.3, -2.9], 0.0).unwrap());
    let aimed_at_the_corner = |step| {
        let (x, y) = (-1.0 + 0.004 * step as f32, -0.9);
        let pose = Pose::planar(x, y, libm::atan2f(x - 0.7, 3.1 - y));
        harness.spawn((watcher(), Transform::from(pose)))
    };
    let agents: Vec<_> = (0..500).map(aimed_at_the_corner).collect();
    assert!(!harness.rows(&agents).contains(&MISS.to_vec()));
}

#[test]
fn broken_and_extreme_bodies_harm_nobody_else() {
    let mut harness = Harness::new(one_ray());
    let agent = harness.spawn((watcher(), Transform::default()));
    harness.spawn(disc("food", 1.0, 0.0, 5.0));
    for far in [f32::NAN, f32::INFINITY, f32::MAX, f32::MIN, 1e20] {
        harness.spawn(disc("rock", 1.0, far, -far));
        (0..20).for_each(|_| _ = harness.spawn(disc("rock", 0.0, 3.0, 3.0)));
    }
    let shape = Detectable::rectangle([1.0, 1.0]).unwrap();
    harness.spawn((shape, Transform::from_xyz(0.0, 2.0, 0.0).with_scale(Vec3::NAN)));
    assert_eq!(harness.row(agent), [1.0, 0.0, 0.4]);
    for far in [f32::MAX, 1e20] {
        let lost = harness.spawn((watcher(), Transform::from_xyz(far, far, 0.0)));
        assert_eq!(harness.row(lost), MISS);
    }
    let broken = harness.spawn((watcher(), Transform::from_xyz(f32::NAN, 0.0, 0.0)));
    let fault = harness.fault();
    assert_eq!((fault.entity(), fault.field()), (Some(broken), Some(FIELD)));
}

fn bodies_around(space: &Space2d, entity: Entity) -> usize {
    let (viewer, mut count) = (space.viewer(entity).unwrap(), 0);
    let bounds = Bounds::around(viewer.pose.position, Vec3::splat(9.0));
    space.for_each_near(&viewer, u32::MAX, bounds, |_| count += 1);
    count
}

/// A game's own sensor, on the public API.
struct Crowding;

impl Sensor for Crowding {
    type Param = Space2d<'static, 'static>;

    fn shape(&self) -> Shape {
        1.into()
    }

    fn install(&mut self, world: &mut World) {
        Space2d::install(world);
    }

    fn sense(&mut self, mut space: SystemParamItem<Self::Param>, mut rows: FieldRows) {
        space.prepare(&rows);
        rows.par_for_each(|entity, cursor| _ = cursor.push(bodies_around(&space, entity) as f32));
    }
}

#[test]
fn the_index_is_updated_only_when_somebody_senses() {
    let mut harness = Harness::with(World::new(), 0, Crowding, Behavior::on_request);
    // These decide on every tick, with no need of the index.
    let blind = Behavior::new("Blind").sensor("motion", MotionSensor::new(Frame::World).position());
    harness.world.add_behavior::<u8>(blind.continuous_actions(1).policy(RandomPolicy)).unwrap();
    harness.spawn((Agent::<u8>::default(), Transform::default()));
    let agent = harness.spawn((watcher(), Transform::default()));
    harness.spawn(disc("food", 1.0, 0.0, 5.0));
    (0..3).for_each(|_| harness.tick());
    let indexed = move |space: Space2d| bodies_around(&space, agent);
    assert_eq!(harness.world.run_system_once(indexed).unwrap(), 0);

    let request = |mut agents: Agents, agent: Single<&Agent<crate::harness::Watcher>>| {
        agents.request_decision(*agent)
    };
    harness.world.run_system_once(request).unwrap();
    assert_eq!(harness.row(agent), [1.0]);
    harness.spawn(disc("food", 1.0, 0.0, 6.0));
    harness.world.run_system_once(|mut space: Space2d| space.refresh()).unwrap();
    assert_eq!(harness.world.run_system_once(indexed).unwrap(), 2);
}

#[test]
fn a_newborn_does_not_inherit_readings() {
    let mut harness = Harness::new(one_ray());
    let count =
        |harness: &Harness, agent| harness.world.get::<Readings>(agent).unwrap().rays(FIELD).len();
    let old = harness.spawn((watcher(), Transform::default(), Readings::default()));
    harness.row(old);
    assert_eq!(count(&harness, old), 1);
    harness.world.despawn(old);
    let young = harness.spawn((watcher(), Transform::default(), Readings::default()));
    assert_eq!(count(&harness, young), 0);
}

#[test]
fn a_clone_keeps_readings_of_its_own() {
    let mut harness = Harness::new(one_ray());
    let count =
        |harness: &Harness, agent| harness.world.get::<Readings>(agent).unwrap().rays(FIELD).len();
    let original = harness.spawn((watcher(), Transform::default(), Readings::default()));
    harness.row(original);
    let clone = harness.world.entity_mut(original).clone_and_spawn();
    assert_eq!((count(&harness, original), count(&harness, clone)), (1, 0));
    harness.row(clone);
    assert_eq!(count(&harness, clone), 1);
}
