//! Rows, actions and rewards beside a table's slices, and batches that the workers help to land.

use crate::game::{Blind, Game, Tag, echo, echoing, workers};
use bevy_ecs::prelude::*;
use std::sync::atomic::{AtomicUsize, Ordering::Relaxed};
use throng::FaultKind;
use throng::policies::Draws;
use throng::prelude::*;

/// Moves an agent to another table.
#[derive(Component)]
struct Elsewhere;

/// Despawns, spawns and moves some agents at random. `ids` are those that are there.
fn churn(game: &mut Game, ids: &mut [u64], count: usize, draws: &mut Draws) {
    for _ in 0..count {
        let new_id = ids.iter().max().unwrap() + 1;
        game.despawn([std::mem::replace(&mut ids[draws.index(ids.len())], new_id)]);
        game.spawn([new_id]);
        let moved = game.entity(ids[draws.index(ids.len())]);
        game.world().entity_mut(moved).insert(Elsewhere);
    }
}

#[test]
fn a_table_fills_each_agents_own_row_in_any_order_and_in_any_parts() {
    for (worker_count, part_len) in [(0, usize::MAX), (2, usize::MAX), (0, 1700)] {
        let copy =
            Scripted::new("copy", |decision| decision.continuous[0] = decision.observation[0]);
        let behavior = Behavior::new("Id").field("id", 1).continuous_actions(1).policy(copy);
        let mut game = Game::new(workers(worker_count), behavior, 5000);
        let id = game.behavior;
        game.app.add_systems(Observe, move |mut rows: Observations, all: Query<(&Agent, &Tag)>| {
            for (agents, tags) in all.contiguous_iter().unwrap() {
                for (agents, tags) in agents.chunks(part_len).zip(tags.chunks(part_len)) {
                    rows.of(id).fill_table("id", agents, |index| tags[index].0 as f32);
                }
            }
        });
        let (mut ids, mut draws) = (Vec::from_iter(0..5000), Draws::new(0));
        for count in [0, 1, 30, 3000] {
            churn(&mut game, &mut ids, count, &mut draws);
            let actions = game.ticks(2).remove(1);
            assert_eq!(actions.len(), 5000);
            assert!(
                actions.iter().all(|(&id, seen)| seen.is_new && seen.continuous == [id as f32])
            );
        }
        assert_eq!(game.stats().faults, 0);
    }
}

/// Checks the runs against single look-ups, and returns how many there are.
fn count_runs(actions: Actions, all: Query<&Agent>) -> usize {
    let mut count = 0;
    for agents in all.contiguous_iter().unwrap() {
        let mut found = vec![None; agents.len()];
        for run in actions.runs(agents) {
            count += 1;
            let len = run.indices().len();
            let values = run.continuous().chunks(run.continuous().len() / len);
            let choices = run.discrete().chunks(run.discrete().len() / len);
            for (index, action) in run.indices().zip(values.zip(choices)) {
                assert!(found[index].replace(action).is_none());
            }
        }
        let single = |agent| actions.get(agent).map(|one| (one.continuous(), one.discrete()));
        assert_eq!(found, Vec::from_iter(agents.iter().map(single)));
    }
    count
}

#[test]
fn runs_hold_the_action_of_each_agent_that_has_one() {
    let random = |name, values| {
        let behavior = Behavior::new(name).field("who", 2).continuous_actions(values);
        behavior.discrete_actions([3, 4]).policy(RandomPolicy).every(2)
    };
    let mut game = Game::new(workers(0), random("First", 3), 400);
    assert_eq!(game.once(count_runs), 0);
    game.ticks(2);
    assert_eq!(game.once(count_runs), 1);

    game.with(100, |agents, agent| agents.end_episode(agent));
    game.tick();
    assert_eq!(game.once(count_runs), 2);

    // The slots of another behaviour carry on from where these end.
    let other = game.world().add_behavior::<()>(random("Second", 1)).unwrap();
    for id in 0..500 {
        let mut entity = game.world().spawn((Agent::of(other), AgentSetup::default(), Tag(id)));
        if id < 400 {
            entity.insert(Elsewhere);
        }
    }
    game.ticks(3);
    assert_eq!(game.once(count_runs), 3);

    churn(&mut game, &mut Vec::from_iter(0..400), 50, &mut Draws::new(0));
    game.tick();
    assert!(game.once(count_runs) > 50);
}

#[test]
fn a_table_rewards_each_agent_and_reports_bad_rewards_in_order() {
    const AGENTS: u64 = 70_000;
    for worker_count in [0, 2] {
        let mut game = Game::new(workers(worker_count), echoing().on_request(), AGENTS);
        game.despawn([5, 40_000]);
        let reward = |id: u64| if id % 30_000 == 7 { f32::NAN } else { id as f32 };
        for _ in 0..2 {
            game.once(move |mut agents: Agents, all: Query<(&Agent, &Tag)>| {
                for (table, tags) in all.contiguous_iter().unwrap() {
                    let calls = AtomicUsize::new(0);
                    agents.reward_table(table, |index| {
                        calls.fetch_add(1, Relaxed);
                        reward(tags[index].0)
                    });
                    assert_eq!(calls.into_inner(), table.len());
                }
            });
        }
        game.with_each(|agents, agent, id| {
            assert_eq!(agents.episode_reward(agent), Some(2.0 * reward(id).max(0.0)), "{id}");
        });
        game.tick();
        assert_eq!(game.stats().faults, 6);
        let faults = &game.log().faults;
        assert!(faults.iter().all(|fault| fault.kind() == FaultKind::NonFiniteReward));
        let ids = Vec::from_iter(faults.iter().filter_map(|fault| fault.agent_id()));
        assert_eq!(ids[..3], [7, 30_007, 60_007]);
    }
}

#[test]
fn a_large_batch_lands_the_same_with_and_without_workers() {
    const AGENTS: u64 = 20_000;
    let play = |worker_count, has_two_policies| {
        let behavior = echoing().every(2).latency(1).named_policy("other", echo());
        let mut game = Game::new(workers(worker_count), behavior, AGENTS);
        if has_two_policies {
            game.with(3, |agents, agent| agents.use_policy(agent, "other")).unwrap();
        }
        let (mut ids, mut draws) = (Vec::from_iter(0..AGENTS), Draws::new(0));
        for _ in 0..6 {
            let [blind, ended] = [(); 2].map(|()| ids[draws.index(ids.len())]);
            let blind = game.entity(blind);
            game.world().entity_mut(blind).insert(Blind);
            game.with(ended, |agents, agent| agents.end_episode(agent));
            churn(&mut game, &mut ids, 20, &mut draws);
            for (id, seen) in game.tick() {
                assert_eq!(seen.continuous[..2], [id as f32, seen.observed as f32]);
            }
        }
        let faults = Vec::from_iter(game.log().faults.iter().map(|fault| fault.agent_id()));
        assert!(!faults.is_empty() && game.log().actions.last().unwrap().len() > 19_000);
        (game.log().actions.clone(), faults, game.stats().action_checksum)
    };
    for has_two_policies in [false, true] {
        assert!(play(0, has_two_policies) == play(3, has_two_policies));
    }
}
