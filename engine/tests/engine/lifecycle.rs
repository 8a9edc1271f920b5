//! Agents among Bevy's own ways of spawning, disabling and pausing.

use crate::game::{Disabled, Game, Tag, echoing, workers};
use bevy_app::FixedUpdate;
use bevy_ecs::prelude::*;
use throng::prelude::*;

/// The agent and the episode number of each start that the game's Reset system has met.
#[derive(Resource, Default)]
struct Starts(Vec<(u64, u32)>);

fn game_with_reset(behavior: Behavior) -> Game {
    let mut game = Game::new(workers(0), behavior, 0);
    let id = game.behavior;
    let reset = move |agents: Agents, tags: Query<&Tag>, mut starts: ResMut<Starts>| {
        let starting = agents.starting_episodes(id);
        starts.0.extend(starting.map(|start| (tags.get(start.entity).unwrap().0, start.number)));
    };
    game.app.init_resource::<Starts>().add_systems(FixedUpdate, reset.in_set(ThrongSystems::Reset));
    game
}

fn starts(game: &mut Game) -> Vec<(u64, u32)> {
    std::mem::take(&mut game.world().resource_mut::<Starts>().0)
}

#[test]
fn a_pooled_agent_begins_each_episode_when_it_is_enabled() {
    let mut game = game_with_reset(echoing());
    let agent = Agent::of(game.behavior);
    let entity = game.world().spawn((agent, Tag(0), Disabled)).id();
    for number in 0..2 {
        game.ticks(3);
        assert_eq!((starts(&mut game), game.log().episodes.len()), (vec![], number as usize));
        game.world().entity_mut(entity).remove::<Disabled>();
        assert_eq!([game.deciders(), game.deciders()], [vec![], vec![0]]);
        assert_eq!(
            (starts(&mut game), game.log().episodes.len()),
            (vec![(0, number)], number as usize)
        );
        game.with(0, |agents, agent| agents.end_episode(agent));
        game.world().entity_mut(entity).insert(Disabled);
    }
    assert_eq!(game.stats().faults, 0);
}

#[test]
fn a_run_condition_on_the_tick_loses_no_start() {
    #[derive(Resource)]
    struct Playing;
    let mut game = game_with_reset(echoing());
    game.app.configure_sets(FixedUpdate, ThrongSystems::Tick.run_if(resource_exists::<Playing>));
    game.spawn([4]);
    game.ticks(3);
    game.app.insert_resource(Playing).update();
    assert_eq!((starts(&mut game), game.engine().tick()), (vec![(4, 0)], 2));
}

#[test]
fn observers_reach_an_agent_as_it_comes_and_goes() {
    let mut game = game_with_reset(echoing().on_request());
    game.app.add_observer(|on: On<Add, Agent>, mut agents: Agents, all: Query<&Agent>| {
        agents.request_decision(all.get(on.entity).unwrap());
    });
    game.app.add_observer(|on: On<Discard, Agent>, mut agents: Agents, all: Query<&Agent>| {
        agents.end_episode(all.get(on.entity).unwrap());
    });
    game.spawn([0]);
    game.ticks(3);
    game.despawn([0]);
    game.tick();
    assert_eq!((game.decided_on(0), game.log().episodes.len()), (vec![3], 1));
}

#[test]
fn inserting_an_agent_again_replaces_it() {
    let mut game = game_with_reset(echoing());
    game.spawn([0]);
    game.ticks(3);
    let (entity, agent) = (game.entity(0), Agent::of(game.behavior));
    game.world().entity_mut(entity).insert(agent);
    assert_eq!(game.ticks(2)[1][&0].continuous[2], 1.0);
    assert_eq!((game.engine().agent_count(game.behavior), game.stats().faults), (1, 0));
}

#[test]
fn a_setup_may_follow_its_agent_until_the_first_tick() {
    let mut game = game_with_reset(echoing());
    let behavior = game.behavior;
    let [prompt, late] = [0, 1].map(|tag| game.world().spawn((Agent::of(behavior), Tag(tag))).id());
    game.world().entity_mut(prompt).insert(AgentSetup::default().id(70));
    game.tick();
    game.world().entity_mut(late).insert(AgentSetup::default().id(80));
    game.tick();
    assert_eq!([game.entity(70), game.entity(1)], [prompt, late]);
    let [fault] = &game.log().faults[..] else { panic!("{:?}", game.log().faults) };
    assert!(fault.entity() == Some(late) && fault.to_string().contains("`AgentSetup`"));
}

#[test]
fn a_clone_of_an_agents_entity_is_a_new_agent() {
    let mut game = Game::new(workers(0), echoing(), 0);
    let original = game.spawn_with(70, AgentSetup::default().team(3));
    game.world().entity_mut(original).insert(LastDecision::default());
    game.ticks(4);
    let clone = game.world().entity_mut(original).clone_and_spawn();
    game.world().entity_mut(clone).insert(Tag(0));
    assert_eq!([game.entity(70), game.entity(0)], [original, clone]);
    assert_eq!(game.with(0, |agents, agent| agents.team(agent)), Some(3));
    assert!(game.world().get::<LastDecision>(clone).unwrap().get().is_none());
    let actions = game.ticks(2).remove(1);
    assert_eq!([actions[&70].continuous[2], actions[&0].continuous[2]], [5.0, 1.0]);
    assert!(game.world().get::<LastDecision>(clone).unwrap().get().is_some());
    assert_eq!(game.stats().faults, 0);
}

#[test]
fn an_agent_with_a_marker_is_cloned_too_and_a_moved_one_keeps_its_id() {
    struct Typed;
    let mut game = Game::new(workers(0), echoing(), 0);
    let typed = Behavior::new("Typed").field("x", 1).discrete_actions([2]).policy(RandomPolicy);
    let typed = game.world().add_behavior::<Typed>(typed).unwrap();
    let world = game.world();
    let original = world.spawn((Agent::<Typed>::default(), AgentSetup::default().id(9))).id();
    let clone = world.entity_mut(original).clone_and_spawn();
    let target = world.spawn_empty().id();
    world.entity_mut(original).move_components::<(Agent<Typed>, AgentSetup)>(target);
    assert_eq!([0, 9].map(|id| game.engine().entity(typed, id)), [Some(clone), Some(target)]);
    assert_eq!((game.engine().agent_count(typed), game.stats().faults), (2, 0));
}
