//! Who decides under a cap or a time budget.

use crate::game::{Game, Tag, echo, echoing, workers};
use crate::gate::Gate;
use bevy_ecs::prelude::*;
use std::sync::Arc;
use std::sync::atomic::{AtomicUsize, Ordering};
use std::time::{Duration, Instant};
use throng::prelude::*;

#[test]
fn a_cap_holds_and_everyone_is_served_in_turn() {
    let mut game = Game::new(workers(0), echoing().max_decisions(100), 1000);
    for tick in 0..30 {
        assert_eq!(game.deciders(), Vec::from_iter(tick % 10 * 100..tick % 10 * 100 + 100));
        assert_eq!(game.stats().last_tick.backlog, 900);
    }
    assert_eq!((game.stats().max_wait_ticks, game.stats().max_decisions_in_a_tick), (9, 100));
}

#[test]
fn the_lowest_priority_waits_no_longer_than_the_bound() {
    const PRIORITY: u8 = 20;
    let mut game = Game::new(workers(0), echoing().max_decisions(100), 0);
    for id in 0..1000 {
        game.spawn_with(id, AgentSetup::default().priority(if id < 800 { 0 } else { PRIORITY }));
    }
    game.tick();
    assert_eq!(game.deciders(), Vec::from_iter(800..900));
    game.ticks(200);
    assert!(game.stats().max_wait_ticks < u64::from(PRIORITY) + 1000 / 100);
    let (low, high) = (game.decided_on(799).len(), game.decided_on(999).len());
    assert!(low >= 200 / 30 && high > 3 * low, "{low} {high}");
}

#[test]
fn raising_a_waiting_agents_priority_moves_it_up() {
    let mut game = Game::new(workers(0), echoing().max_decisions(1), 50);
    game.tick();
    game.with(40, |agents, agent| agents.set_priority(agent, 1));
    assert_eq!([game.deciders(), game.deciders()], [[40], [1]]);
}

#[test]
fn agents_that_despawn_while_waiting_leave_the_queue() {
    let mut game = Game::new(workers(0), echoing().max_decisions(2), 6);
    game.tick();
    game.despawn([2, 3]);
    game.spawn([9]);
    assert_eq!([game.deciders(), game.deciders(), game.deciders()], [[4, 5], [0, 1], [4, 5]]);
    assert_eq!(game.deciders(), [0, 9]);
}

fn add_second_behavior(game: &mut Game, ids: std::ops::Range<u64>) {
    let other = Behavior::new("Other").field("who", 2).continuous_actions(4).policy(echo());
    let other = game.world().add_behavior::<()>(other).unwrap();
    for id in ids {
        game.world().spawn((Agent::of(other), AgentSetup::default().id(id), Tag(id)));
    }
}

#[test]
fn behaviours_share_a_cap_as_one_queue() {
    let mut game = Game::new(workers(0).max_decisions(50), echoing(), 0);
    game.spawn(0..130);
    add_second_behavior(&mut game, 130..200);
    game.tick();
    for tick in 0..12 {
        assert_eq!(game.deciders(), Vec::from_iter(tick % 4 * 50..tick % 4 * 50 + 50));
    }
}

#[test]
fn a_budget_too_small_for_anything_still_serves_everyone() {
    let budget = Duration::from_nanos(1);
    let own = Game::new(workers(0), echoing().time_budget(budget), 40);
    let mut shared = Game::new(workers(0).time_budget(budget), echoing(), 20);
    add_second_behavior(&mut shared, 20..40);
    for mut game in [own, shared] {
        game.ticks(45);
        assert!((0..40).all(|id| !game.decided_on(id).is_empty()));
        assert_eq!(game.stats().last_tick.decisions, 1);
    }
}

#[test]
fn a_generous_budget_soon_holds_nobody_back() {
    let mut game = Game::new(workers(0), echoing().time_budget(Duration::from_secs(3600)), 500);
    game.ticks(3);
    assert_eq!(game.deciders().len(), 500);
    assert_eq!(game.once(|engine: Res<Engine>| engine.stats().last_tick.backlog), 0);
}

#[test]
fn two_hundred_behaviours_share_a_cap_in_turn() {
    let mut game = Game::new(workers(0).max_decisions(2000), echoing(), 0);
    for index in 0..200 {
        let behavior = Behavior::new(format!("Kind {index}")).field("who", 2).continuous_actions(4);
        let behavior = game.world().add_behavior::<()>(behavior.policy(echo())).unwrap();
        // Each behaviour numbers its own agents from 0, and the tags count across them.
        for id in 0..50 {
            game.world().spawn((Agent::of(behavior), Tag(200 * id + index)));
        }
    }
    game.tick();
    for tick in 0..10 {
        assert_eq!(game.deciders(), Vec::from_iter(tick % 5 * 2000..tick % 5 * 2000 + 2000));
    }
}

/// The rows that a script of at least 50 µs a row runs on each tick, with no workers. A busy
/// machine can only make them fewer.
fn slow_rows(settings: throng::Settings, behavior: Behavior) -> Vec<usize> {
    let rows = Arc::new(AtomicUsize::new(0));
    let counter = rows.clone();
    let slow = Scripted::new("slow", move |_| {
        counter.fetch_add(1, Ordering::Relaxed);
        let start = Instant::now();
        while start.elapsed() < Duration::from_micros(50) {}
    });
    let mut game = Game::new(settings, behavior.policy(slow).latency(Latency::WhenReady), 300);
    let mut per_tick = Vec::new();
    while game.tick().len() < 300 {
        per_tick.push(rows.swap(0, Ordering::Relaxed));
        assert!(per_tick.len() < 2000, "some agents never act");
    }
    per_tick
}

#[test]
fn a_slow_script_keeps_to_a_budget() {
    let budget = Duration::from_millis(1);
    for per_tick in [
        slow_rows(workers(0), echoing().time_budget(budget)),
        slow_rows(workers(0).time_budget(budget), echoing()),
        // With none, a tick spends 1 ms.
        slow_rows(workers(0), echoing()),
    ] {
        assert!(per_tick.iter().all(|&rows| rows <= 20), "{per_tick:?}");
    }
}

#[test]
fn a_script_is_spread_over_its_latency() {
    let gate = Gate::default();
    let behavior = echoing().policy(gate.around(echo(), 1)).every(5).aligned(2).latency(5);
    let mut game = Game::new(workers(0), behavior, 40);
    for _ in 0..5 {
        game.tick();
        assert_eq!(gate.take_calls(), [(8, 0..1)]);
    }
}
