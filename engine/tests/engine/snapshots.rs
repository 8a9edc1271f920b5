//! Saving, restoring and replaying.

use crate::game::{Game, MODES, Tick, echo, echoing, workers};
use bevy_app::FixedUpdate;
use bevy_ecs::prelude::*;
use proptest::prelude::*;
use serde_json::Value;
use throng::prelude::*;
use throng::{ChangedPolicy, Error, Settings, Snapshot};

/// A game that uses every kind of decision state.
fn busy_game(settings: Settings, latency: u32, ids: impl Iterator<Item = u64>) -> Game {
    let oldest_frame = Scripted::new("rear view", |decision| {
        decision.continuous.copy_from_slice(&decision.observation[..4]);
        decision.discrete[0] = decision.draws.index(3) as u32;
    });
    let behavior =
        echoing().discrete_actions([3]).stack("who", 3).named_policy("rear", oldest_frame);
    let behavior =
        behavior.every(3).latency(latency).episode_limit(13).max_decisions(5).stagger_group(2);
    let mut game = Game::empty(ThrongPlugin::new(settings), behavior);
    for id in ids {
        let setup =
            AgentSetup::default().group(id as u32 % 3).priority(id as u8 % 2).team(id as u16 % 2);
        game.spawn_with(id, if id % 4 == 0 { setup.policy("rear").period(4) } else { setup });
    }
    let reward = |actions: Actions, mut agents: Agents, all: Query<&Agent>| {
        for agent in &all {
            let noise = actions.get(agent).map_or(0.0, |action| action.continuous()[3]);
            agents.reward(agent, noise);
            if (0.9..1.0).contains(&noise) {
                agents.end_episode(agent);
            }
        }
        agents.reward_group(1, 0.1);
    };
    game.app.add_systems(FixedUpdate, reward.in_set(ThrongSystems::Reward));
    game
}

/// The actions, hashes and episodes of the next ticks.
fn future(game: &mut Game) -> (Vec<(Tick, u64)>, Vec<(u64, u64, u32, u32, f32, f32)>) {
    let known = game.log().episodes.len();
    let ticks = (0..30).map(|_| (game.tick(), game.world().decision_hash().unwrap())).collect();
    let episodes = game.log().episodes[known..].iter();
    (
        ticks,
        episodes
            .map(|(tick, e)| (*tick, e.agent_id, e.number, e.ticks, e.reward, e.group_reward))
            .collect(),
    )
}

fn restore(game: &mut Game, snapshot: &Snapshot) -> Result<Vec<Entity>, Error> {
    game.world().restore_decisions(snapshot, ChangedPolicy::Refuse)
}

#[test]
fn a_rollback_with_work_in_flight_replays_exactly() {
    for (count, latency) in MODES {
        let mut unsaved = busy_game(workers(count), latency, 0..20);
        let mut game = busy_game(workers(count), latency, 0..20);
        assert!(unsaved.ticks(17) == game.ticks(17));
        let (snapshot, hash) =
            (game.world().save_decisions().unwrap(), game.world().decision_hash().unwrap());
        let expected = future(&mut unsaved);
        assert!(future(&mut game) == expected && !expected.1.is_empty());
        game.spawn(100..110);
        game.ticks(4);

        let unknown = restore(&mut game, &snapshot).unwrap();
        assert_eq!(unknown, Vec::from_iter((100..110).map(|id| game.entity(id))));
        game.despawn(100..110);
        assert_eq!(game.world().decision_hash().unwrap(), hash);
        assert!(future(&mut game) == expected, "{count} workers, latency {latency}");
    }
}

#[test]
fn a_save_game_restores_onto_other_entities_in_another_world() {
    let mut game = busy_game(workers(1).seed(5), 2, 0..20);
    game.ticks(17);
    game.with(3, |agents, agent| agents.set_paused(agent, true));
    let snapshot = game.world().save_decisions().unwrap();
    let expected = future(&mut game);
    let through_json = serde_json::from_str(&serde_json::to_string(&snapshot).unwrap()).unwrap();
    let through_postcard =
        postcard::from_bytes(&postcard::to_allocvec(&snapshot).unwrap()).unwrap();
    for stored in [through_json, through_postcard] {
        let ids = Vec::from_iter(Snapshot::agent_ids(&stored, "Echo"));
        let mut fresh = busy_game(workers(0), 0, ids.into_iter().rev());
        assert_eq!(restore(&mut fresh, &stored).unwrap(), []);
        assert!(future(&mut fresh) == expected);
    }
}

#[test]
fn the_hash_tells_a_desync() {
    let hash = |change: fn(&mut Agents, &Agent)| {
        let mut game = busy_game(workers(0), 1, 0..20);
        game.ticks(9);
        game.with(7, change);
        game.world().decision_hash().unwrap()
    };
    let clean = hash(|_, _| {});
    assert_eq!(hash(|_, _| {}), clean);
    assert_ne!(hash(|agents, agent| agents.reward(agent, 1e-6)), clean);
    assert_ne!(hash(|agents, agent| agents.request_decision(agent)), clean);
    assert_ne!(hash(|agents, agent| agents.set_team(agent, 9)), clean);
    assert_ne!(hash(|agents, agent| agents.use_policy(agent, "rear").unwrap()), clean);
}

#[test]
fn under_a_changed_policy_the_game_chooses() {
    let mut game = Game::new(workers(0), echoing(), 1);
    game.ticks(5);
    let snapshot = game.world().save_decisions().unwrap();
    let retrained =
        Scripted::new("retrained", |decision| decision.continuous.fill(decision.memory[0]));
    game.set_policy("default", retrained.with_memory(1)).unwrap();
    game.tick();
    assert!(matches!(restore(&mut game, &snapshot), Err(Error::PolicyChanged { .. })));
    assert_eq!(game.engine().tick(), 7);
    game.world().restore_decisions(&snapshot, ChangedPolicy::ClearMemory).unwrap();
    assert_eq!((game.tick()[&0].continuous[0], game.engine().tick()), (0.0, 7));
}

#[test]
fn a_world_that_does_not_match_is_refused() {
    let snapshot = Game::new(workers(0), echoing(), 3).world().save_decisions().unwrap();
    let renamed = Behavior::new("Other").field("who", 2).continuous_actions(4).policy(echo());
    let cases = [
        (echoing(), 2, "2"),
        (renamed, 3, "`Echo`"),
        (echoing().discrete_actions([2]), 3, "`Echo`"),
    ];
    for (behavior, agents, cause) in cases {
        let error = restore(&mut Game::new(workers(0), behavior, agents), &snapshot).unwrap_err();
        assert!(
            matches!(error, Error::Snapshot { .. }) && error.to_string().contains(cause),
            "{error}"
        );
    }
}

const VERSION_1: &str = include_str!("snapshot-v1.json");

#[test]
fn a_stored_version_1_snapshot_replays() {
    let mut original = busy_game(workers(0).seed(1), 2, 0..20);
    original.ticks(17);
    let mut game = busy_game(workers(0), 0, 0..20);
    restore(&mut game, &serde_json::from_str(VERSION_1).unwrap()).unwrap();
    assert!(future(&mut game) == future(&mut original));
}

#[test]
fn a_later_version_is_refused_by_its_number() {
    let later =
        serde_json::from_str(&VERSION_1.replacen("\"version\":1", "\"version\":3", 1)).unwrap();
    let error = restore(&mut busy_game(workers(0), 0, 0..20), &later).unwrap_err();
    assert!(error.to_string().contains("version 3"), "{error}");
}

fn parts<'a>(value: &'a mut Value, found: &mut Vec<&'a mut Value>) {
    match value {
        Value::Array(items) => items.iter_mut().for_each(|item| parts(item, found)),
        Value::Object(items) => items.values_mut().for_each(|item| parts(item, found)),
        leaf => found.push(leaf),
    }
}

proptest! {
    #![proptest_config(crate::model_based::seeded(1500))]

    #[test]
    fn a_damaged_snapshot_is_refused_or_runs_but_never_panics(
        place in any::<prop::sample::Index>(),
        number in prop_oneof![0..40_u64, (0..64_u32).prop_map(|bits| u64::MAX >> bits)],
    ) {
        let (mut stored, mut leaves) = (serde_json::from_str(VERSION_1).unwrap(), Vec::new());
        parts(&mut stored, &mut leaves);
        **place.get_mut(&mut leaves) = number.into();
        if let Ok(snapshot) = serde_json::from_value(stored) {
            let mut game = busy_game(workers(0), 0, 0..20);
            let before = game.world().decision_hash().unwrap();
            if restore(&mut game, &snapshot).is_err() {
                prop_assert_eq!(game.world().decision_hash().unwrap(), before);
            }
            prop_assert!(game.ticks(8).iter().any(|actions| !actions.is_empty()));
        }
    }
}
