//! Rewards, episodes, teams and groups.

use crate::game::{Game, Tag, echo, echoing, workers};
use bevy_app::FixedUpdate;
use bevy_ecs::prelude::*;
use throng::Outcome;
use throng::prelude::*;

/// The tick, agent, number, length, reward and outcome of each episode.
fn finished(game: &Game) -> Vec<(u64, u64, u32, u32, f32, Outcome)> {
    let episodes = game.log().episodes.iter();
    episodes.map(|(tick, e)| (*tick, e.agent_id, e.number, e.ticks, e.reward, e.outcome)).collect()
}

fn reward_all(mut agents: Agents, all: Query<&Agent>) {
    all.iter().for_each(|agent| agents.reward(agent, 0.5));
}

#[test]
fn an_episode_ends_or_is_interrupted_at_the_limit() {
    let mut game = Game::empty(ThrongPlugin::new(workers(0)), echoing().episode_limit(6));
    game.app.add_systems(FixedUpdate, reward_all.in_set(ThrongSystems::Reward));
    game.spawn(0..2);
    game.ticks(3);
    game.with(1, |agents, agent| agents.end_episode(agent));
    game.ticks(7);
    let (ended, cut) = (Outcome::Ended, Outcome::Interrupted);
    assert_eq!(
        finished(&game),
        [(4, 1, 0, 3, 1.5, ended), (7, 0, 0, 6, 3.0, cut), (10, 1, 1, 6, 3.0, cut)]
    );
    assert_eq!(game.stats().episodes, 3);
}

#[test]
fn ending_on_the_last_tick_counts_as_ending() {
    let mut game = Game::new(workers(0), echoing().episode_limit(1), 1);
    game.with(0, |agents, agent| agents.end_episode(agent));
    game.ticks(2);
    assert_eq!(
        Vec::from_iter(finished(&game).iter().map(|e| e.5)),
        [Outcome::Ended, Outcome::Interrupted]
    );
}

#[test]
fn a_pause_stops_the_episodes_clock() {
    let mut game = Game::new(workers(0), echoing().episode_limit(4), 1);
    game.tick();
    game.with(0, |agents, agent| agents.set_paused(agent, true));
    game.ticks(10);
    game.with(0, |agents, agent| agents.set_paused(agent, false));
    game.ticks(3);
    assert_eq!(finished(&game), [(15, 0, 0, 4, 0.0, Outcome::Interrupted)]);
}

#[test]
fn the_game_is_told_of_each_start_once() {
    let mut game = Game::new(workers(0), echoing(), 2);
    let starting = |game: &Game| {
        Vec::from_iter(
            game.engine().starting_episodes(game.behavior).map(|s| (s.agent_id, s.number)),
        )
    };
    assert_eq!(starting(&game), [(0, 0), (1, 0)]);
    game.tick();
    assert_eq!(starting(&game), []);
    game.spawn([5]);
    game.with(1, |agents, agent| agents.interrupt_episode(agent));
    game.tick();
    assert_eq!(starting(&game), [(1, 1), (5, 0)]);
}

#[test]
fn an_agent_that_ends_and_despawns_still_reports_its_episode() {
    let mut game = Game::new(workers(0), echoing(), 1);
    let die = |mut agents: Agents, all: Query<(Entity, &Agent)>, mut commands: Commands| {
        for (entity, agent) in &all {
            agents.reward(agent, -1.0);
            agents.end_episode(agent);
            commands.entity(entity).despawn();
        }
    };
    game.app.add_systems(FixedUpdate, die.in_set(ThrongSystems::Reward));
    game.ticks(3);
    assert_eq!(finished(&game), [(2, 0, 0, 1, -1.0, Outcome::Ended)]);
}

#[test]
fn a_group_is_rewarded_and_ended_together_across_behaviours() {
    let mut game = Game::new(workers(0), echoing(), 1);
    let in_group = |group| AgentSetup::default().group(group).team(3);
    game.spawn_with(1, in_group(7));
    game.spawn_with(2, in_group(8));
    game.spawn_with(3, in_group(7));
    let other = Behavior::new("Other").field("who", 2).continuous_actions(4).policy(echo());
    let other = game.world().add_behavior::<()>(other).unwrap();
    game.world().spawn((Agent::of(other), in_group(7).id(4), Tag(4)));
    game.tick();
    game.with(3, |agents, agent| {
        agents.reward_group(7, 2.0);
        agents.set_group(agent, 8).unwrap();
        agents.reward_group(7, 0.5);
        agents.end_group_episode(7);
        assert_eq!((agents.group(agent), agents.team(agent)), (Some(8), Some(3)));
    });
    game.tick();
    let ended =
        game.log().episodes.iter().map(|(_, e)| (e.agent_id, e.team, e.reward, e.group_reward));
    assert_eq!(Vec::from_iter(ended), [(1, 3, 0.0, 2.5), (4, 3, 0.0, 2.5)]);
}

#[test]
fn ids_are_counted_up_around_those_that_the_game_gave() {
    let mut game = Game::new(workers(0), echoing(), 0);
    game.spawn([1]);
    let behavior = game.behavior;
    let entities = [(); 2].map(|()| game.world().spawn(Agent::of(behavior)).id());
    assert_eq!(entities, [game.entity(0), game.entity(2)]);
}
