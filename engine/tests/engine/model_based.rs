//! Random histories, run on the engine and on a simple model of it.

use crate::game::{Game, echoing, workers};
use crate::gate::Gate;
use crate::simple_engine::SimpleEngine;
use proptest::prelude::*;
use proptest::sample::Index;
use proptest::test_runner::RngSeed;
use throng::prelude::*;
use throng::{ChangedPolicy, Policy};

pub(crate) fn seeded(cases: u32) -> ProptestConfig {
    ProptestConfig {
        cases,
        rng_seed: RngSeed::Fixed(7),
        failure_persistence: None,
        ..ProptestConfig::default()
    }
}

#[derive(Clone, Debug)]
enum Event {
    Tick,
    Spawn(u64, u64),
    Despawn(Index),
    End(Index),
    Request(Index),
    Pause(Index, bool),
    Priority(Index, u8),
    Swap,
    Latency(u32),
    Cap(Option<usize>),
    /// Saves, runs on for some ticks, and restores.
    Rollback(usize),
}

fn event() -> impl Strategy<Value = Event> {
    prop_oneof![
        12 => Just(Event::Tick),
        3 => (0..120_u64, 1..60_u64).prop_map(|(first, count)| Event::Spawn(first, count)),
        4 => any::<Index>().prop_map(Event::Despawn),
        4 => any::<Index>().prop_map(Event::End),
        6 => any::<Index>().prop_map(Event::Request),
        3 => any::<(Index, bool)>().prop_map(|(index, is_paused)| Event::Pause(index, is_paused)),
        2 => (any::<Index>(), 0..4_u8).prop_map(|(index, priority)| Event::Priority(index, priority)),
        1 => Just(Event::Swap),
        1 => (0..5_u32).prop_map(Event::Latency),
        1 => prop::option::of(1..40_usize).prop_map(Event::Cap),
        1 => (0..4_usize).prop_map(Event::Rollback),
    ]
}

fn policy(version: f32) -> impl Policy {
    let policy = Scripted::new(version.to_string(), move |decision| {
        decision.memory[0] += 1.0;
        decision.continuous[..2].copy_from_slice(decision.observation);
        decision.continuous[2..].copy_from_slice(&[decision.memory[0], version]);
    });
    Gate::default().around(policy.with_memory(1), 3)
}

/// Applies any event but a tick to both.
fn apply(event: &Event, game: &mut Game, simple: &mut SimpleEngine) {
    let ids = simple.ids();
    // An event reaches several agents, so that events often meet on one.
    let some = |index: &Index| {
        let first = index.index(ids.len().max(1));
        Vec::from_iter(ids.iter().copied().skip(first).step_by(3).take(6))
    };
    match *event {
        Event::Tick => {}
        Event::Spawn(first, count) => {
            for id in (first..first + count).rev().filter(|id| !ids.contains(id)) {
                game.spawn([id]);
                simple.spawn(id);
            }
        }
        Event::Despawn(ref index) => some(index).into_iter().for_each(|id| {
            game.despawn([id]);
            simple.despawn(id);
        }),
        Event::End(ref index) => some(index).into_iter().for_each(|id| {
            game.with(id, |agents, agent| agents.end_episode(agent));
            simple.end_episode(id);
        }),
        Event::Request(ref index) => some(index).into_iter().for_each(|id| {
            game.with(id, |agents, agent| agents.request_decision(agent));
            simple.request(id);
        }),
        Event::Pause(ref index, is_paused) => some(index).into_iter().for_each(|id| {
            game.with(id, |agents, agent| agents.set_paused(agent, is_paused));
            simple.set_paused(id, is_paused);
        }),
        Event::Priority(ref index, priority) => some(index).into_iter().for_each(|id| {
            game.with(id, |agents, agent| agents.set_priority(agent, priority));
            simple.set_priority(id, priority);
        }),
        Event::Swap => game.set_policy("default", policy(simple.swap())).unwrap(),
        Event::Latency(ticks) => {
            simple.latency = ticks.min(simple.period.unwrap_or(ticks));
            game.retime(|timing| timing.latency = simple.latency.into()).unwrap();
        }
        Event::Cap(cap) => {
            simple.cap = cap;
            game.retime(|timing| timing.max_decisions = cap).unwrap();
        }
        Event::Rollback(ticks) => {
            let snapshot = game.world().save_decisions().unwrap();
            game.ticks(ticks);
            game.world().restore_decisions(&snapshot, ChangedPolicy::Refuse).unwrap();
        }
    }
}

fn start(count: usize, period: Option<u32>, is_aligned: bool) -> (Game, SimpleEngine) {
    let behavior = echoing().policy(policy(0.0)).stagger_group(3);
    let behavior =
        if let Some(period) = period { behavior.every(period) } else { behavior.on_request() };
    let behavior = if is_aligned { behavior.aligned(0) } else { behavior };
    let mut simple = SimpleEngine::default();
    simple.period = period;
    (Game::empty(ThrongPlugin::new(workers(count)), behavior), simple)
}

proptest! {
    #![proptest_config(seeded(300))]

    #[test]
    fn the_engine_agrees_with_the_simple_model(
        count in 0..3_usize,
        period in prop::option::of(1..5_u32),
        latency in 0..5_u32,
        events in prop::collection::vec(event(), 1..120),
    ) {
        let (mut game, mut simple) = start(count, period, true);
        for event in [Event::Latency(latency)].iter().chain(&events) {
            apply(event, &mut game, &mut simple);
            if matches!(event, Event::Tick) {
                prop_assert_eq!(game.tick(), simple.tick());
            }
        }
        prop_assert_eq!(game.stats().faults, 0);
    }

    /// The simple model has no staggering, so this compares with an engine that is never rolled back.
    #[test]
    fn staggered_runs_do_not_depend_on_workers_or_rollbacks(
        period in 1..7_u32,
        events in prop::collection::vec(event(), 1..120),
    ) {
        let ((mut plain, mut ids), (mut other, mut other_ids)) =
            (start(0, Some(period), false), start(2, Some(period), false));
        for event in &events {
            apply(event, &mut other, &mut other_ids);
            if !matches!(event, Event::Rollback(_)) {
                apply(event, &mut plain, &mut ids);
            }
            if matches!(event, Event::Tick) {
                let actions = plain.tick();
                prop_assert!(actions.iter().all(|(&id, seen)| seen.continuous[0] == id as f32));
                prop_assert_eq!(actions, other.tick());
            }
            prop_assert_eq!(plain.world().decision_hash().unwrap(), other.world().decision_hash().unwrap());
        }
    }
}
