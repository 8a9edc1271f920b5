//! No thread allocates in a steady tick, in any scheduling mode.

use bevy_ecs::prelude::*;
use bevy_ecs::system::SystemId;
use std::time::{Duration, Instant};
use throng::prelude::*;
use throng::{Fault, FaultKind, Settings};
use throng_benches::allocator::Counting;
use throng_benches::herd::{Body, Herd};
use throng_benches::synthetic;

#[global_allocator]
static ALLOCATOR: Counting = Counting::new();

type Mode = (&'static str, fn(Behavior) -> Behavior);

const MODES: [Mode; 12] = [
    ("every tick", |behavior| behavior),
    ("staggered", |behavior| behavior.every(3)),
    ("next tick", |behavior| behavior.every(3).latency(1)),
    ("several in flight", |behavior| behavior.every(3).latency(3)),
    ("aligned", |behavior| behavior.every(4).aligned(1).latency(3)),
    ("on request", |behavior| behavior.on_request().latency(2)),
    ("capped", |behavior| behavior.every(2).latency(1).max_decisions(700)),
    ("budgeted", |behavior| behavior.time_budget(Duration::from_micros(300))),
    ("when ready", |behavior| behavior.every(2).latency(Latency::WhenReady)),
    ("when ready, budgeted", |behavior| {
        behavior.latency(Latency::WhenReady).time_budget(Duration::from_micros(300))
    }),
    ("greedy", |behavior| behavior.every(2).greedy(true)),
    ("short episodes", |behavior| behavior.every(2).latency(2).episode_limit(5)),
];

/// Level of detail, requests, priorities, pauses, groups and a second policy, all changing.
fn meddle(mut agents: Agents, bodies: Query<(&Agent<Body>, &Body)>) {
    let tick = agents.tick() as usize;
    for (agent, body) in bodies.iter().filter(|(_, body)| (body.index + tick).is_multiple_of(11)) {
        let choice = (body.index + tick) / 11;
        agents.request_decision(agent);
        agents.set_period(agent, [4, 6, 9][choice % 3]).unwrap();
        agents.set_priority(agent, choice as u8 % 4);
        agents.set_paused(agent, choice.is_multiple_of(7));
        agents.set_group(agent, choice as u32 % 5).unwrap();
        agents.use_policy(agent, ["default", "random"][choice % 2]).unwrap();
    }
    agents.reward_group(1, 0.5);
}

fn request(mut agents: Agents, bodies: Query<&Agent<Body>>) {
    bodies.iter().step_by(2).for_each(|agent| agents.request_decision(agent));
}

/// From its hundredth tick on, the game takes longer to observe than the budgets above allow.
fn slow_down(mut ticks: Local<usize>) {
    *ticks += 1;
    let start = Instant::now();
    while *ticks >= 100 && start.elapsed() < Duration::from_micros(600) {}
}

/// Runs a tick. If it reports that the budget is too small, as any can be on a busy machine, returns
/// what it allocated. That tick is not a steady one, since it writes the report's text.
fn tick(herd: &mut Herd, between_ticks: Option<SystemId>) -> usize {
    if let Some(system) = between_ticks {
        herd.world.run_system(system).unwrap();
    }
    let faults_before = herd.engine().stats().faults;
    let allocations = ALLOCATOR.allocations_in(|| herd.tick());
    let faults = herd.engine().stats().faults;
    if faults == faults_before {
        return 0;
    }
    let mut messages = herd.world.resource_mut::<Messages<Fault>>();
    let fault = messages.drain().next().unwrap();
    assert_eq!((fault.kind(), faults), (FaultKind::OverBudget, 1), "{fault}");
    allocations
}

fn check(what: &str, herd: &mut Herd, between_ticks: Option<SystemId>) {
    let mut bodies = herd.world.query_filtered::<Entity, With<Body>>();
    let marked = Vec::from_iter(bodies.iter(&herd.world).step_by(13).take(3));
    herd.world.insert_batch(marked.into_iter().map(|entity| (entity, LastDecision::default())));
    for _ in 0..40 {
        tick(herd, between_ticks);
    }
    let before = herd.engine().stats();
    let mut of_report = 0;
    let allocations = ALLOCATOR.allocations_in(|| {
        for _ in 0..1000 {
            of_report += tick(herd, between_ticks);
        }
    });
    assert_eq!(allocations, of_report, "{what}");
    let after = herd.engine().stats();
    assert!(after.decisions > before.decisions && after.episodes > before.episodes, "{what}");
}

#[test]
fn steady_ticks_allocate_nothing() {
    assert_eq!(ALLOCATOR.allocations_in(|| drop(std::hint::black_box(Box::new(1)))), 1);
    let model = synthetic::model(&[8, 32, 2], 0).unwrap();
    // Enough rows that observations are written in parallel, and batches are shared.
    const AGENTS: usize = 2000;
    for workers in [0, 2] {
        for (name, mode) in MODES {
            let complete = |behavior| mode(behavior).named_policy("random", RandomPolicy);
            let start = || {
                Herd::new(Settings::default().workers(workers), &model, AGENTS, complete).unwrap()
            };
            let mut herd = start();
            let requests = (name == "on request").then(|| herd.world.register_system(request));
            check(&format!("{name}, {workers} workers"), &mut herd, requests);
            let mut herd = start();
            let meddling = herd.world.register_system(meddle);
            check(&format!("{name}, {workers} workers, meddled with"), &mut herd, Some(meddling));
        }
        let budgeted = |behavior: Behavior| behavior.time_budget(Duration::from_micros(300));
        let mut herd =
            Herd::new(Settings::default().workers(workers), &model, AGENTS, budgeted).unwrap();
        herd.world.resource_mut::<Schedules>().add_systems(Observe, slow_down);
        check(&format!("over budget, {workers} workers"), &mut herd, None);
        assert_eq!(herd.engine().stats().faults, 1);

        for name in ["recurrent", "visual", "attention"] {
            let folder = concat!(env!("CARGO_MANIFEST_DIR"), "/../policies/tests/fixtures");
            let model = Model::load(format!("{folder}/{name}.onnx")).unwrap();
            let settings = Settings::default().workers(workers);
            let herd = Herd::new(settings, &model, 30, |behavior| behavior.every(3).latency(2));
            check(name, &mut herd.unwrap(), None);
        }
        let spec = throng::Spec::new().field("frames", 3).discrete_actions([2, 3]);
        let stacked =
            |behavior: Behavior| behavior.stack("frames", 4).policy(RandomPolicy).latency(1);
        let settings = Settings::default().workers(workers).lockstep(true);
        check("stacked", &mut Herd::with_spec(settings, &spec, AGENTS, stacked).unwrap(), None);
    }
}
