//! Who decides under a cap or a time budget.

use crate::game::{Game, Tag, echo, echoing, workers};
use bevy_ecs::prelude::*;
use std::time::Duration;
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
