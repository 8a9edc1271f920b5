//! No sensor allocates in a steady tick, while bodies move, bunch up, die and are born.

use bevy_ecs::prelude::*;
use bevy_ecs::schedule::SingleThreadedExecutor;
use bevy_math::Vec3;
use bevy_transform::components::Transform;
use std::collections::VecDeque;
use throng::policies::Draws;
use throng::prelude::*;
use throng_benches::Result;
use throng_benches::allocator::Counting;
use throng_sensors::*;

#[global_allocator]
static ALLOCATOR: Counting = Counting::new();

const AGENTS: usize = 600;
const TAGS: [&str; 2] = ["agent", "rock"];

struct Creature;

fn every_sensor() -> Result<Behavior> {
    let (rays, grid) =
        (RaySettings::default().tags(TAGS), GridSettings::default().tags(TAGS).cells([4, 4]));
    let others = EntityListSensor2d::new(EntityListSettings::default())?;
    let others = others.with_component(3, |velocity: &Velocity, other, cursor| {
        cursor.push(other.to_list_axes(velocity.linear));
    });
    Ok(Behavior::new("Creature")
        .sensor("rays", RaySensor2d::new(rays.clone())?)
        .sensor("rays in 3-D", RaySensor3d::new(rays)?)
        .sensor("grid", GridSensor2d::new(grid.clone())?)
        .sensor("grid in 3-D", GridSensor3d::new(grid.encoding(GridEncoding::Counting))?)
        .sensor("others", others)
        .sensor("others in 3-D", EntityListSensor3d::new(EntityListSettings::default())?)
        .sensor("image", ImageSensor::new(ImageSettings::default().width(16).height(16))?)
        .sensor("board", BoardSensor::new(BoardSettings::default())?)
        .sensor(
            "pose",
            PoseSensor::new(PoseSettings::default().model_velocities(true).joint_floats(3))?,
        )
        .sensor("goal", GoalSensor::new(GoalSettings::default().tasks(2).target_dimensions(3))?)
        .sensor("motion", MotionSensor::new(Frame::Local).position().linear_velocity())
        .stack("rays", 2)
        .continuous_actions(1)
        .policy(RandomPolicy))
}

/// An agent, its limb, and a rock.
fn spawn_family(world: &mut World, table: Entity, arena: Arena) -> Result<[Entity; 3]> {
    let goal = Goal { task: Some(1), target: Some(Target::Entity(table)) };
    let body = (Detectable::circle(0.5)?, Tag::new("agent"), arena, Velocity::default());
    let agent = world.spawn((Agent::<Creature>::default(), body, goal, LooksAt(table))).id();
    // Agents with readings sense at once, and the others in their batch.
    if arena == Arena(0) {
        world.entity_mut(agent).insert(Readings::default());
    }
    let joint = JointState::Hinge { angle: 0.5, force: 1.0 };
    let limb = (
        Detectable::sphere(0.5)?,
        Tag::new("agent"),
        arena,
        Velocity::default(),
        joint,
        LimbOf(agent),
    );
    let rock = (Detectable::rectangle([1.0, 2.0])?, Tag::new("rock"), arena, Stationary);
    Ok([agent, world.spawn(limb).id(), world.spawn(rock).id()])
}

fn check(workers: usize, latency: u32) -> Result {
    let period = latency.max(1);
    let (mut world, mut schedule) = (World::new(), Schedule::default());
    schedule.set_executor(SingleThreadedExecutor::new());
    throng::install(&mut world, &mut schedule, throng::Settings::default().workers(workers));
    let behavior =
        world.add_behavior::<Creature>(every_sensor()?.every(period).latency(latency))?;
    world.reserve_agents(behavior, 2 * AGENTS)?;
    let table = world.spawn((Transform::default(), Pixels::new(16, 16)?, Board::new(8, 8)?)).id();
    let families =
        (0..AGENTS).map(|index| spawn_family(&mut world, table, Arena(index as u32 % 3)));
    let mut families = families.collect::<Result<VecDeque<_>>>()?;
    let (mut draws, mut allocations) = (Draws::new(3), 0);
    let mut shapes = world.query_filtered::<&mut Transform, With<Detectable>>();
    for tick in 0..80 {
        // Bevy allocates to spawn a limb, so births are outside the count and their first ticks in it.
        for family in families.drain(..5).collect::<Vec<_>>() {
            family.into_iter().for_each(|entity| assert!(world.despawn(entity)));
            families.push_back(spawn_family(&mut world, table, Arena(tick % 3))?);
        }
        // The crowd keeps to one size until the count starts, and then takes every other shape.
        let side = if tick < 10 { 80.0 } else { [20.0, 300.0, 1e5, 80.0][tick as usize % 4] };
        for mut transform in shapes.iter_mut(&mut world) {
            let spread = Vec3::new(side, 80.0, 4.0);
            transform.translation = spread * Vec3::from([(); 3].map(|()| draws.uniform()));
        }
        let counted = ALLOCATOR.allocations_in(|| schedule.run(&mut world));
        allocations += if tick < 10 { 0 } else { counted };
    }
    let stats = world.resource::<Engine>().stats();
    let expected = 75 * (AGENTS as u64 - 10) / u64::from(period);
    assert!(stats.faults == 0 && stats.decisions > expected, "{stats:?}");
    assert!(world.resource::<Engine>().memory().sensing > 0);
    assert_eq!(allocations, 0, "with {workers} workers at latency {latency}");
    Ok(())
}

/// A door that first moves late, and an agent whose sensor leaves its field to a later system.
fn check_rare_events() -> Result {
    let (mut world, mut schedule) = (World::new(), Schedule::default());
    schedule.set_executor(SingleThreadedExecutor::new());
    throng::install(&mut world, &mut schedule, throng::Settings::default().workers(0));
    let behavior = Behavior::new("Creature")
        .sensor("rays", RaySensor2d::new(RaySettings::default())?)
        .sensor("goal", GoalSensor::new(GoalSettings::default().tasks(2))?);
    world
        .add_behavior::<Creature>(behavior.continuous_actions(1).policy(RandomPolicy).latency(1))?;
    let no_goal = |mut rows: Observations<Creature>, agents: Query<()>| {
        rows.fill("goal", &agents, |()| [0.0; 2]);
    };
    schedule.add_systems(no_goal.after(ThrongSystems::Observe).before(ThrongSystems::Dispatch));
    world.spawn((Agent::<Creature>::default(), Transform::default()));
    let door = world.spawn((Detectable::rectangle([1.0, 2.0])?, Stationary)).id();
    (0..10).for_each(|_| schedule.run(&mut world));
    world.entity_mut(door).insert(Transform::from_xyz(0.0, 5.0, 0.0));
    assert_eq!(ALLOCATOR.allocations_in(|| (0..3).for_each(|_| schedule.run(&mut world))), 0);
    assert_eq!(world.resource::<Engine>().stats().faults, 0);
    Ok(())
}

#[test]
fn sensors_allocate_nothing() -> Result {
    assert_eq!(ALLOCATOR.allocations_in(|| drop(std::hint::black_box(Box::new(1)))), 1);
    for (workers, latency) in [(0, 0), (2, 0), (0, 3), (2, 3)] {
        check(workers, latency)?;
    }
    check_rare_events()
}
