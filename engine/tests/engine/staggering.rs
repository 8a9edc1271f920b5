//! Who decides, when nothing limits it.

use crate::game::{Disabled, Game, Tag, echo, echoing, workers};
use crate::gate::Gate;
use throng::{Agent, AgentSetup};

fn round(game: &mut Game, ticks: usize) -> Vec<Vec<u64>> {
    (0..ticks).map(|_| game.deciders()).collect()
}

fn sorted(round: &[Vec<u64>]) -> Vec<u64> {
    let mut all = round.concat();
    all.sort_unstable();
    all
}

#[test]
fn a_thousand_agents_at_period_five_are_two_hundred_on_every_tick() {
    for latency in [0, 1, 5] {
        let mut game = Game::new(workers(0), echoing().every(5).latency(latency), 1000);
        for _ in 0..4 {
            let round = round(&mut game, 5);
            assert!(round.iter().all(|ids| ids.len() == 200));
            assert_eq!(sorted(&round), Vec::from_iter(0..1000));
        }
    }
}

#[test]
fn seven_agents_are_one_batch() {
    let gate = Gate::default();
    let mut game = Game::new(workers(0), echoing().policy(gate.around(echo(), 1)).every(7), 7);
    game.ticks(21);
    assert_eq!(gate.take_calls(), vec![(7, 0..1); 3]);
}

#[test]
fn a_stagger_group_of_one_spreads_seven_agents_out() {
    let mut game = Game::new(workers(0), echoing().every(7).stagger_group(1), 7);
    assert!(round(&mut game, 14).iter().all(|ids| ids.len() == 1));
}

#[test]
fn the_load_evens_out_after_whole_phases_despawn() {
    let mut game = Game::new(workers(0), echoing().every(5), 1000);
    let gone = round(&mut game, 5)[..3].concat();
    game.despawn(gone);
    round(&mut game, 10);
    let round = round(&mut game, 5);
    assert!(round.iter().all(|ids| ids.len().abs_diff(80) <= 8), "{round:?}");
    assert_eq!(sorted(&round).len(), 400);
    for id in sorted(&round) {
        assert!(game.decided_on(id).windows(2).all(|pair| pair[1] - pair[0] <= 5));
    }
}

#[test]
fn the_load_stays_even_as_agents_come_and_go() {
    let mut game = Game::new(workers(0), echoing().every(4), 800);
    for tick in 0..100 {
        game.despawn(tick * 7..tick * 7 + 7);
        game.spawn(800 + tick * 7..800 + tick * 7 + 7);
        let count = game.deciders().len();
        assert!(count.abs_diff(200) <= 16, "{count} on tick {tick}");
    }
}

#[test]
fn aligned_agents_decide_together_on_their_offset() {
    let mut game = Game::new(workers(0), echoing().every(5).aligned(3), 100);
    game.ticks(3);
    game.spawn([100]);
    game.ticks(10);
    let rows = Vec::from_iter(game.log().rows.iter().map(|(&tick, ids)| (tick, ids.len())));
    assert_eq!(rows, [(3, 100), (8, 101), (13, 101)]);
}

#[test]
fn on_request_serves_each_request_once() {
    let mut game = Game::new(workers(0), echoing().on_request().latency(2), 10);
    assert_eq!(round(&mut game, 3).concat(), [0; 0]);
    for id in [7, 2, 7] {
        game.with(id, |agents, agent| agents.request_decision(agent));
    }
    assert_eq!(game.deciders(), [2, 7]);
    // One decision is in flight, so this one waits for it to land.
    game.with(7, |agents, agent| agents.request_decision(agent));
    assert_eq!(round(&mut game, 4), [vec![], vec![7], vec![], vec![]]);
}

#[test]
fn a_request_adds_to_an_agents_period() {
    let mut game = Game::new(workers(0), echoing().every(10), 1);
    game.ticks(3);
    game.with(0, |agents, agent| agents.request_decision(agent));
    game.ticks(10);
    assert_eq!(game.decided_on(0), [2, 5, 12]);
}

#[test]
fn an_agent_can_have_and_change_a_period_of_its_own() {
    let mut game = Game::new(workers(0), echoing().every(2), 2);
    game.spawn_with(2, AgentSetup::default().period(3));
    game.ticks(12);
    game.with(1, |agents, agent| agents.set_period(agent, 6)).unwrap();
    game.ticks(30);
    let gaps = |id| Vec::from_iter(game.decided_on(id).windows(2).map(|pair| pair[1] - pair[0]));
    assert!(gaps(0).iter().all(|&gap| gap == 2) && gaps(2).iter().all(|&gap| gap == 3));
    assert_eq!(gaps(1)[..5], [2; 5]);
    assert!(gaps(1).ends_with(&[6; 4]) && gaps(1).iter().all(|&gap| gap <= 6));
}

#[test]
fn a_period_that_changes_on_every_tick_does_not_starve_its_agent() {
    let mut game = Game::new(workers(0), echoing().every(4), 100);
    for tick in 0..60 {
        game.with(50, |agents, agent| agents.set_period(agent, 4 + tick % 2 * 4)).unwrap();
        game.tick();
    }
    assert!(game.decided_on(50).len() >= 60 / 8);
}

#[test]
fn changing_the_period_restaggers_everyone() {
    let mut game = Game::new(workers(0), echoing().every(2), 400);
    game.ticks(3);
    game.retime(|timing| timing.period = Some(5)).unwrap();
    assert!(round(&mut game, 10).iter().all(|ids| ids.len() == 80));
}

#[test]
fn paused_and_disabled_agents_do_not_decide() {
    let mut game = Game::new(workers(0), echoing(), 4);
    let held = game.tick();
    let entity = game.entity(2);
    game.with(1, |agents, agent| agents.set_paused(agent, true));
    game.world().entity_mut(entity).insert(Disabled);
    assert_eq!(round(&mut game, 2), [[0, 3], [0, 3]]);
    assert_eq!(game.tick()[&1].continuous, held[&1].continuous);
    assert_eq!(game.stats().faults, 0);

    game.with(1, |agents, agent| agents.set_paused(agent, false));
    game.world().entity_mut(entity).remove::<Disabled>();
    assert_eq!(game.deciders(), [0, 1, 2, 3]);
}

#[test]
fn an_agent_can_go_back_to_its_behaviours_period() {
    let mut game = Game::new(workers(0), echoing().every(2), 1);
    game.with(0, |agents, agent| agents.set_period(agent, None)).unwrap();
    game.ticks(4);
    game.with(0, |agents, agent| agents.reset_period(agent));
    game.ticks(4);
    assert_eq!(game.decided_on(0), [6, 8]);
}

#[test]
fn a_request_does_not_multiply_the_batches_memory() {
    let mut game = Game::new(workers(0), echoing().every(20).latency(20), 2000);
    game.tick();
    let before = game.engine().memory();
    game.with(1999, |agents, agent| agents.request_decision(agent));
    assert!(game.deciders().contains(&1999));
    assert_eq!(game.engine().memory(), before);
}

#[test]
fn changing_the_period_more_than_once_a_period_starves_nobody() {
    for (agents, latency, ticks_between) in [(100, 0, 1), (100, 3, 2), (45, 1, 1), (1500, 2, 3)] {
        let mut game = Game::new(workers(0), echoing().every(10).latency(latency), agents);
        game.spawn_with(agents, AgentSetup::default().period(6));
        let mut deciders = Vec::new();
        for period in [7, 12, 10].into_iter().cycle().take(60) {
            game.retime(|timing| timing.period = Some(period)).unwrap();
            deciders.extend(round(&mut game, ticks_between));
        }
        for window in deciders.chunks_exact(24) {
            let mut served = sorted(window);
            served.dedup();
            assert_eq!(served, Vec::from_iter(0..=agents), "{agents} agents");
        }
        assert!(deciders.iter().all(|ids| ids.len() as u64 <= agents / 7 + 9));
    }
}

#[test]
fn a_large_intake_at_the_longest_period_is_spread_in_groups() {
    let mut game = Game::new(workers(0), echoing().every(3600), 0);
    let behavior = game.behavior;
    game.world().spawn_batch((0..100_000).map(|id| (Agent::of(behavior), Tag(id))));
    game.tick();
    // There are three groups for each tick, and a fourth for the first 1,700.
    for tick in 0..20 {
        let firsts = (0..4).map(|round| 8 * (tick + 3600 * round));
        assert_eq!(game.deciders(), Vec::from_iter(firsts.flat_map(|first| first..first + 8)));
    }
}
