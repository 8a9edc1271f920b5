//! When results land, and on whom.

use crate::game::{Game, MODES, Tick, echo, echoing, workers};
use crate::gate::Gate;
use throng::{Latency, Pool, Settings};

fn assert_own(actions: &Tick) {
    for (&id, seen) in actions {
        assert_eq!(seen.continuous[..2], [id as f32, seen.observed as f32]);
    }
}

#[test]
fn a_held_policy_lets_ticks_finish_and_lands_exactly_on_time() {
    let gate = Gate::closed();
    let behavior = echoing().policy(gate.around(echo(), 1)).every(10).latency(3);
    let mut game = Game::new(workers(1), behavior, 5);
    assert_eq!(game.deciders().len(), 5);
    gate.await_entry();
    assert_eq!(game.ticks(2), [Tick::new(), Tick::new()]);
    assert_eq!(gate.take_calls(), []);
    gate.open();
    let landed = game.tick();
    assert_eq!((game.engine().tick(), landed.len()), (5, 5));
    assert!(landed.values().all(|seen| seen.is_new && seen.observed == 2));
    assert!(game.tick().values().all(|seen| !seen.is_new && seen.observed == 2));
}

#[test]
fn an_early_result_waits_for_its_tick() {
    for (count, latency) in MODES {
        let mut game = Game::new(workers(count), echoing().every(4).latency(latency), 300);
        for _ in 0..12 {
            let (actions, tick) = (game.tick(), game.engine().tick());
            assert_own(&actions);
            for seen in actions.values() {
                assert_eq!(seen.is_new, seen.observed + u64::from(latency) == tick);
            }
        }
        assert_eq!(game.tick().len(), 300);
    }
}

#[test]
fn the_caller_does_a_batch_that_a_busy_pool_has_not_reached() {
    let (pool, gate) = (Pool::new(1).unwrap(), Gate::closed());
    let on_pool = || Settings::default().pool(pool.clone());
    let mut hog = Game::new(on_pool(), echoing().policy(gate.around(echo(), 1)).latency(1), 1);
    hog.tick();
    gate.await_entry();
    let mut game = Game::new(on_pool(), echoing().latency(1), 1000);
    assert_eq!(game.ticks(2)[1].len(), 1000);
    assert_eq!(game.stats().late_batches, 1);
    gate.open();
    assert_eq!(hog.tick().len(), 1);
}

#[test]
fn slicing_does_an_equal_share_on_each_tick_even_inside_one_tile() {
    let gate = Gate::default();
    let behavior = echoing().policy(gate.around(echo(), 14)).every(7).latency(7);
    let mut game = Game::new(workers(0), behavior, 7);
    for tick in 0..7 {
        assert_eq!(game.tick(), Tick::new());
        assert_eq!(gate.take_calls(), [(7, 2 * tick..2 * tick + 2)]);
    }
    assert_eq!(game.tick().len(), 7);
}

#[test]
fn slicing_shares_out_many_tiles() {
    let gate = Gate::default();
    let behavior = echoing().policy(gate.around(echo(), 6)).every(3).aligned(2).latency(3);
    let mut game = Game::new(workers(0), behavior, 48 * 4);
    for _ in 0..6 {
        game.tick();
        let work: usize = gate.take_calls().iter().map(|(rows, steps)| rows * steps.len()).sum();
        assert_eq!(work, 48 * 4 * 6 / 3);
    }
}

#[test]
fn when_ready_never_waits() {
    let gate = Gate::closed();
    let behavior = echoing().policy(gate.around(echo(), 1)).latency(Latency::WhenReady);
    let mut game = Game::new(workers(1), behavior, 20);
    game.tick();
    gate.await_entry();
    assert!(game.ticks(10).iter().all(Tick::is_empty));
    assert_eq!(game.stats().decisions, 20);
    gate.open();
    let landed = std::iter::repeat_with(|| game.tick()).find(|actions| !actions.is_empty());
    assert!(landed.unwrap().values().all(|seen| seen.is_new && seen.observed == 2));
}

#[test]
fn when_ready_with_no_workers_goes_on_however_small_the_budget() {
    let gate = Gate::default();
    let behavior = echoing().policy(gate.around(echo(), 30)).latency(Latency::WhenReady);
    let mut game =
        Game::new(workers(0), behavior.time_budget(std::time::Duration::from_nanos(1)), 1);
    assert!(game.ticks(10).iter().all(Tick::is_empty));
    assert_eq!(gate.take_calls().len(), 10);
    let landed = game.tick();
    assert_own(&landed);
    assert_eq!(landed[&0].observed, 2);
}

#[test]
fn a_result_reaches_neither_a_despawned_agent_nor_its_slot() {
    for count in [0, 2] {
        let mut game = Game::new(workers(count), echoing().every(6).aligned(2).latency(3), 1000);
        game.tick();
        game.despawn((0..1000).step_by(2));
        game.spawn(1000..1500);
        let landed = game.ticks(3).pop().unwrap();
        assert_own(&landed);
        assert!(landed.keys().copied().eq((1..1000).step_by(2)));
        assert_eq!(game.ticks(6)[5].len(), 1000);
    }
}

#[test]
fn a_result_does_not_reach_a_respawned_agent_of_the_same_id() {
    let mut game = Game::new(workers(1), echoing().every(6).aligned(2).latency(3), 2);
    game.tick();
    game.despawn([1]);
    game.spawn([1]);
    assert!(game.ticks(3)[2].keys().eq(&[0]));
}

#[test]
fn a_result_does_not_reach_a_later_episode() {
    for count in [0, 2] {
        let mut game = Game::new(workers(count), echoing().every(6).aligned(2).latency(3), 100);
        game.ticks(7);
        for id in (0..100).step_by(2) {
            game.with(id, |agents, agent| agents.end_episode(agent));
        }
        let ticks = game.ticks(9);
        assert!(ticks[1..8].iter().all(|actions| actions.keys().copied().eq((1..100).step_by(2))));
        assert!(ticks[2].values().all(|seen| seen.is_new && seen.observed == 8));
        for (id, seen) in &ticks[8] {
            assert_eq!(seen.continuous[2], if id % 2 == 0 { 1.0 } else { 3.0 });
        }
    }
}

#[test]
fn memory_is_each_agents_own_and_starts_at_zero_in_a_reused_slot() {
    for ((count, latency), period) in
        MODES.into_iter().flat_map(|mode| [1, 2, 5].map(|period| (mode, period)))
    {
        let behavior = echoing().every(period).latency(latency.min(period));
        let mut game = Game::new(workers(count), behavior, 100);
        game.ticks(13);
        game.despawn(20..60);
        game.spawn(100..140);
        let last = game.ticks(13).pop().unwrap();
        assert_eq!(last.len(), 100);
        for (&id, seen) in &last {
            let decisions =
                game.decided_on(id).iter().filter(|&&tick| tick <= seen.observed).count();
            assert_eq!(seen.continuous[2], decisions as f32, "agent {id} at period {period}");
        }
    }
}

#[test]
fn a_run_depends_on_the_seed_and_not_on_threads_or_spawn_order() {
    let run = |count, seed, is_reversed: bool| {
        let behavior = echoing().policy(Gate::default().around(echo(), 3)).every(3).latency(2);
        let mut game = Game::new(workers(count).seed(seed), behavior, 0);
        game.spawn((0..500).map(|id| if is_reversed { 499 - id } else { id }));
        (game.ticks(15), game.stats().action_checksum)
    };
    let reference = run(0, 1, false);
    assert!(run(1, 1, false) == reference && run(3, 1, true) == reference);
    assert_ne!(run(0, 2, false).1, reference.1);
}

#[test]
fn decisions_in_flight_land_as_they_were_due_when_the_latency_changes() {
    for count in [0, 1] {
        let mut game = Game::new(workers(count), echoing().every(4).latency(4), 32);
        game.ticks(2);
        game.retime(|timing| timing.latency = Latency::Ticks(0)).unwrap();
        for _ in 0..10 {
            let (actions, tick) = (game.tick(), game.engine().tick());
            assert_own(&actions);
            for seen in actions.values().filter(|seen| seen.is_new) {
                assert!(seen.observed == tick || (seen.observed <= 3 && seen.observed + 4 == tick));
            }
        }
        assert!((0..32).all(|id| game.decided_on(id).len() == 3));
    }
}

#[test]
fn a_worker_takes_an_urgent_batch_ahead_of_an_older_long_one() {
    let (pool, slow, urgent) = (Pool::new(1).unwrap(), Gate::closed(), Gate::closed());
    let start = |gate: &Gate, latency, agents| {
        let behavior =
            echoing().policy(gate.around(echo(), 1)).every(30).aligned(2).latency(latency);
        let mut game = Game::new(Settings::default().pool(pool.clone()), behavior, agents);
        game.tick();
        game
    };
    let _long = start(&slow, 30, 480);
    slow.await_entry();
    let _short = start(&urgent, 1, 1);
    slow.open();
    urgent.await_entry();
    let tiles_ahead = slow.take_calls().len();
    urgent.open();
    assert_eq!(tiles_ahead, 1);
}
