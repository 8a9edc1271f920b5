//! A `.demo` file that release 0.1.0 recorded, with every part that a recording can have.

use bevy_ecs::prelude::*;
use throng::policies::Decision;
use throng::prelude::*;
use throng::training::{Demo, DemoRecorder};
use throng::{Outcome, Settings, Spec};

const SAMPLE: &[u8] = include_bytes!("../samples/pilot.demo");

#[derive(Component)]
#[require(Agent<Pilot>)]
struct Pilot;

#[derive(Resource)]
struct Tick(usize);

fn spec() -> Spec {
    Spec::new()
        .field("clock", 1)
        .field("map", [1, 1, 2])
        .continuous_actions(2)
        .discrete_actions([3, 2])
}

fn fly(decision: &mut Decision) {
    let tick = decision.observation[0];
    decision.continuous.copy_from_slice(&[tick / 8.0, -tick]);
    decision.discrete.copy_from_slice(&[(tick as u32 + 1) % 3, tick as u32 % 2]);
}

fn observe(mut rows: Observations<Pilot>, pilots: Query<&Pilot>, tick: Res<Tick>) {
    rows.fill("clock", &pilots, |_| tick.0 as f32);
    rows.fill("map", &pilots, |_| [0.25, 0.75]);
    rows.mask(&pilots, |_, mask| {
        mask.block(0, tick.0 % 3);
    });
}

fn reward(mut agents: Agents, pilot: Single<&Agent<Pilot>>, tick: Res<Tick>) {
    agents.reward(*pilot, tick.0 as f32);
    match tick.0 {
        4 => agents.end_episode(*pilot),
        6 => agents.interrupt_episode(*pilot),
        _ => {}
    }
}

fn record(pilot: Behavior) -> Vec<u8> {
    let folder = tempfile::tempdir().unwrap();
    let path = folder.path().join("pilot.demo");
    let mut world = World::new();
    let mut schedule = Schedule::default();
    throng::install(&mut world, &mut schedule, Settings::default().workers(0));
    world.add_behavior::<Pilot>(pilot.policy(Scripted::new("fly", fly))).unwrap();
    world.resource_mut::<Schedules>().add_systems(Observe, observe);
    schedule.add_systems(reward.in_set(ThrongSystems::Reward));
    world.spawn(Pilot);
    let recorder = DemoRecorder::create(&path, "Pilot").unwrap();
    world.resource_mut::<Engine>().attach_recorder(recorder).unwrap();
    for tick in 1..=6 {
        world.insert_resource(Tick(tick));
        schedule.run(&mut world);
    }
    world.resource_mut::<Engine>().detach().unwrap();
    std::fs::read(path).unwrap()
}

#[test]
fn the_sample_opens_whole() {
    let demo = Demo::from_bytes(SAMPLE).unwrap();
    assert_eq!(demo.behavior(), "Pilot");
    assert_eq!(*demo.spec(), spec());
    assert_eq!(demo.missing_steps(), 0);
    // The clock, the blocked choice, the actions, the reward and the outcome.
    let expected = [
        (2.0, Some(2), [0.25, -2.0], [0, 0], 0.0, None),
        (3.0, Some(0), [0.375, -3.0], [1, 1], 2.0, None),
        (4.0, Some(1), [0.5, -4.0], [2, 0], 3.0, None),
        (4.0, None, [0.5, -4.0], [2, 0], 4.0, Some(Outcome::Ended)),
        (5.0, Some(2), [0.625, -5.0], [0, 1], 0.0, None),
        (6.0, Some(0), [0.75, -6.0], [1, 0], 5.0, None),
        (6.0, None, [0.75, -6.0], [1, 0], 6.0, Some(Outcome::Interrupted)),
    ];
    assert_eq!(demo.steps().len(), expected.len());
    for (step, expected) in demo.steps().iter().zip(expected) {
        let (clock, blocked, continuous, discrete, reward, outcome) = expected;
        assert_eq!(step.observation, [clock, 0.25, 0.75]);
        assert_eq!(step.mask, [0, 1, 2, 3, 4].map(|choice| Some(choice) != blocked));
        assert_eq!(step.continuous, continuous);
        assert_eq!(step.discrete, discrete);
        assert_eq!(step.reward, reward);
        assert_eq!(step.outcome, outcome);
    }
}

#[test]
fn the_same_play_records_the_same_bytes() {
    let pilot = || Behavior::from_spec("Pilot", &spec());
    assert_eq!(record(pilot()), SAMPLE);
    // The release did not know which fields were goals.
    assert_eq!(record(pilot().goal("clock")), SAMPLE);
}
