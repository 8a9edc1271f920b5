//! A game that keeps changing its agents' schedules neither starves them nor hurries them.

use crate::game::{Disabled, Game, echoing, workers};
use bevy_ecs::prelude::*;
use std::ops::RangeInclusive;
use throng::Overrides;
use throng::prelude::*;

/// Runs `interfere` before each of some ticks, and counts the actions that land for each agent.
fn landings(game: &mut Game, ticks: u64, mut interfere: impl FnMut(&mut Game, u64)) -> Vec<u64> {
    let mut counts = vec![0; game.engine().agent_count(game.behavior)];
    for tick in 0..ticks {
        interfere(game, tick);
        for (id, seen) in game.tick() {
            // The policy counts from 1, and the overrides here are zero.
            counts[id as usize] += u64::from(seen.is_new && seen.continuous[2] > 0.0);
        }
    }
    counts
}

#[track_caller]
fn assert_within(counts: &[u64], range: RangeInclusive<u64>, case: impl std::fmt::Debug) {
    let [least, most] = [counts.iter().min(), counts.iter().max()].map(Option::unwrap);
    assert!(range.contains(least) && range.contains(most), "{case:?}: {least} to {most}");
}

fn flip_pauses(game: &mut Game, tick: u64) {
    game.with_each(|agents, agent, _| agents.set_paused(agent, tick % 2 == 1));
}

#[test]
fn pauses_on_every_other_tick_halve_everyones_decisions() {
    for (agents, period) in [(1000, 5), (1000, 4), (7, 5), (100, 1)] {
        let mut game = Game::new(workers(0), echoing().every(period), agents);
        let expected = 100 / u64::from(period);
        assert_within(
            &landings(&mut game, 200, flip_pauses),
            expected..=expected,
            (agents, period),
        );
        assert!(game.stats().max_decisions_in_a_tick as u64 <= agents / u64::from(period) + 8);
    }
}

#[test]
fn disabling_and_overriding_on_every_other_tick_do_the_same() {
    let disable = |game: &mut Game, tick: u64| {
        for id in 0..200 {
            let entity = game.entity(id);
            let mut entity = game.world().entity_mut(entity);
            if tick % 2 == 1 {
                entity.insert(Disabled);
            } else {
                entity.remove::<Disabled>();
            }
        }
    };
    let take_over = |game: &mut Game, tick: u64| {
        game.once(move |mut overrides: Overrides, all: Query<&Agent>| {
            for agent in &all {
                if tick % 2 == 1 {
                    overrides.set(agent, &[0.0; 4], &[]).unwrap();
                } else {
                    overrides.release(agent);
                }
            }
        });
    };
    let start = || Game::new(workers(0), echoing().every(5), 200);
    assert_within(&landings(&mut start(), 200, disable), 20..=20, "disabled");
    assert_within(&landings(&mut start(), 200, take_over), 20..=20, "overridden");
}

#[test]
fn a_few_agents_that_flip_among_steady_ones_keep_deciding() {
    let mut game = Game::new(workers(0), echoing().every(4), 800);
    let counts = landings(&mut game, 400, |game, tick| {
        game.with_each(|agents, agent, id| {
            agents.set_paused(agent, id % 100 == 1 && tick % 2 == 1)
        });
    });
    assert_within(
        &Vec::from_iter(counts.iter().copied().skip(1).step_by(100)),
        45..=55,
        "flipping",
    );
    assert_within(&counts, 45..=110, "all");
}

#[test]
fn episodes_that_end_in_every_pause_starve_nobody() {
    let mut game = Game::new(workers(0), echoing().every(5), 200);
    let counts = landings(&mut game, 200, |game, tick| {
        flip_pauses(game, tick);
        if tick % 2 == 1 {
            game.with_each(|agents, agent, _| agents.end_episode(agent));
        }
    });
    assert_within(&counts, 16..=24, "short episodes");
}

#[test]
fn pauses_starve_nobody_under_a_cap() {
    for behavior in [echoing(), echoing().every(2), echoing().every(2).aligned(0)] {
        let mut game = Game::new(workers(0), behavior.max_decisions(20), 200);
        assert_within(&landings(&mut game, 200, flip_pauses), 9..=11, "capped");
    }
}

#[test]
fn pauses_in_step_with_the_period_do_not_always_drop_the_same_decisions() {
    for latency in [1, 3] {
        let mut game = Game::new(workers(0), echoing().every(5).latency(latency), 200);
        let counts = landings(&mut game, 600, |game, tick| {
            game.with_each(|agents, agent, _| agents.set_paused(agent, tick % 10 >= 5));
        });
        assert_within(&counts, 5..=60, latency);
    }
}

#[test]
fn a_period_that_alternates_gives_about_the_decisions_of_either() {
    for (agents, latency, is_in_step) in
        [(1000, 0, true), (1000, 0, false), (1000, 3, true), (100, 10, false), (7, 0, true)]
    {
        let mut game = Game::new(workers(0), echoing().every(10).latency(latency), agents);
        let counts = landings(&mut game, 400, |game, tick| {
            game.with_each(|agents, agent, id| {
                let parity = if is_in_step { tick } else { tick + id } % 2;
                agents.set_period(agent, 10 + parity as u32).unwrap();
            });
        });
        assert_within(&counts, 35..=44, (agents, latency, is_in_step));
    }
}

#[test]
fn so_does_a_behaviours_period_that_alternates() {
    for agents in [7, 100, 1000] {
        let mut game = Game::new(workers(0), echoing().every(10), agents);
        let counts = landings(&mut game, 400, |game, tick| {
            game.retime(|timing| timing.period = Some(10 + tick as u32 % 2)).unwrap();
        });
        assert_within(&counts, 35..=44, agents);
    }
}

#[test]
fn a_behaviours_period_that_swings_widely_gives_those_of_the_shorter() {
    for long_period in [60, 3600] {
        let mut game = Game::new(workers(0), echoing().every(5), 2000);
        let counts = landings(&mut game, 200, |game, tick| {
            let period = [long_period, 5][tick as usize % 2];
            game.retime(|timing| timing.period = Some(period)).unwrap();
        });
        assert_within(&counts, 35..=44, long_period);
    }
}

#[test]
fn losing_the_period_on_every_other_tick_is_like_a_pause() {
    let mut game = Game::new(workers(0), echoing().every(5), 200);
    let counts = landings(&mut game, 200, |game, tick| {
        let period = [Some(5), None][tick as usize % 2];
        game.with_each(|agents, agent, _| agents.set_period(agent, period).unwrap());
    });
    assert_within(&counts, 20..=20, "no period");
}
