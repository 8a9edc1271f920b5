//! A policy's temperature, and its chance of repeating an action.

use crate::game::{Game, MODES, NEGATE, Tag, Tick, echo, echoing, workers};
use bevy_ecs::prelude::*;
use throng::policies::ModelSource;
use throng::prelude::*;
use throng::{ChangedPolicy, Difficulty, Error, Refusal, Snapshot};

/// Its logits are these multiples of minus the id and minus the tick.
fn chooser() -> Model {
    let manifest = r#"(version: 1, observations: [(input: "position", std: [1.0, 1e9])],
        actions: [(output: "actions", kind: Logits)])"#;
    ModelSource::from_bytes("chooser", NEGATE)
        .unwrap()
        .manifest(manifest)
        .unwrap()
        .compile()
        .unwrap()
}

fn choosing() -> Behavior {
    Behavior::new("Chooser").field("who", 2).discrete_actions([2]).policy(chooser())
}

fn set(game: &mut Game, name: &str, difficulty: Difficulty) -> Result<(), Error> {
    let behavior = game.behavior;
    game.world().resource_mut::<Engine>().set_difficulty(behavior, name, difficulty)
}

fn repeating(chance: f32) -> Difficulty {
    Difficulty::default().repeat_chance(chance)
}

fn at(temperature: f32) -> Difficulty {
    Difficulty::default().temperature(temperature)
}

#[test]
fn one_model_plays_at_several_temperatures_which_change_as_it_runs() {
    let behavior = choosing().named_policy("easy", chooser()).difficulty("easy", at(4.0));
    let mut game = Game::new(workers(0), behavior, 0);
    game.spawn([2]);
    game.spawn_with(4, AgentSetup::default().policy("easy"));
    game.tick();
    // Agent n takes the first choice with the odds e to the power of -n / temperature.
    let assert_odds = |game: &mut Game, exponents: [f32; 2]| {
        let ticks = game.ticks(3000);
        for (id, exponent) in [2, 4].into_iter().zip(exponents) {
            let share =
                ticks.iter().filter(|tick| tick[&id].discrete == [0]).count() as f32 / 3000.0;
            assert!((share - 1.0 / (1.0 + exponent.exp())).abs() < 0.025, "agent {id}: {share}");
        }
    };
    assert_odds(&mut game, [2.0, 1.0]);
    set(&mut game, "default", at(0.0)).unwrap();
    set(&mut game, "easy", at(100.0)).unwrap();
    assert_odds(&mut game, [f32::INFINITY, 0.04]);
    assert_eq!(game.engine().difficulty(game.behavior, "easy"), Some(at(100.0)));
}

#[test]
fn a_temperature_is_refused_with_the_reason_where_we_do_not_sample() {
    let reason = |outcome| match outcome {
        Err(Error::Invalid { reason, cause, .. }) => (reason, cause),
        other => panic!("{other:?}"),
    };
    let mut script = Game::new(workers(0), echoing(), 1);
    let (kind, cause) = reason(set(&mut script, "default", at(2.0)));
    assert!(kind == Refusal::Temperature && cause.contains("its own code"), "{cause}");
    for bad in [at(-1.0), at(f32::NAN), at(101.0), repeating(1.5), repeating(f32::NAN)] {
        assert_eq!(reason(set(&mut script, "default", bad)).0, Refusal::OutOfRange);
    }
    assert_eq!(reason(set(&mut script, "easy", repeating(0.5))).0, Refusal::UnknownName);
    assert_eq!(script.engine().difficulty(script.behavior, "default"), Some(Difficulty::default()));

    let mut warm = Game::new(workers(0), choosing().difficulty("default", at(2.0)), 1);
    assert_eq!(reason(warm.set_policy("default", echo())).0, Refusal::Temperature);
    warm.set_policy("default", RandomPolicy).unwrap();
}

fn stubborn_game(count: usize, latency: u32) -> Game {
    let behavior = echoing().every(2).latency(latency).episode_limit(30);
    Game::new(workers(count), behavior.difficulty("default", repeating(0.3)), 300)
}

#[test]
fn a_decision_repeats_the_last_action_at_its_chance_but_never_first_in_an_episode() {
    let mut game = stubborn_game(0, 0);
    let ticks = game.ticks(90);
    let (mut decisions, mut repeats) = (0, 0);
    for pair in ticks.windows(2) {
        for (id, seen) in pair[1].iter().filter(|(_, seen)| seen.is_new) {
            // The script's second value is the tick that it saw.
            if seen.continuous[1] != seen.observed as f32 {
                assert_eq!(seen.continuous, pair[0][id].continuous);
                assert!((seen.observed - 2) % 30 >= 2, "a repeat on tick {}", seen.observed);
                repeats += 1;
            }
            decisions += 1;
        }
    }
    let share = f64::from(repeats) / f64::from(decisions);
    assert!((share - 0.3 * 14.0 / 15.0).abs() < 0.015, "{share}");
}

#[test]
fn repeats_do_not_depend_on_the_workers() {
    for latency in [0, 2] {
        assert!(stubborn_game(0, latency).ticks(40) == stubborn_game(2, latency).ticks(40));
    }
}

#[test]
fn an_action_that_the_mask_blocks_is_not_repeated() {
    let behavior = choosing().policy(RandomPolicy).difficulty("default", repeating(1.0));
    let mut game = Game::new(workers(0), behavior, 20);
    let behavior = game.behavior;
    game.app.add_systems(Observe, move |mut rows: Observations, all: Query<&Tag>| {
        let tick = rows.tick();
        rows.of(behavior).mask(&all, |_, mask| match tick {
            2 => _ = mask.block(0, 1),
            6 => _ = mask.block(0, 0),
            _ => {}
        });
    });
    let chosen = |tick: &Tick| tick.values().map(|seen| seen.discrete[0]).sum::<u32>();
    assert_eq!(Vec::from_iter(game.ticks(7).iter().map(chosen)), [0, 0, 0, 0, 20, 20, 20]);
    assert!(game.log().faults.is_empty());
}

#[test]
fn a_snapshot_holds_the_difficulty_and_the_repeats_in_flight() {
    for (count, latency) in MODES {
        let mut game = stubborn_game(count, latency);
        game.ticks(9);
        let snapshot = game.world().save_decisions().unwrap();
        let copies: [Snapshot; 2] = [
            postcard::from_bytes(&postcard::to_allocvec(&snapshot).unwrap()).unwrap(),
            serde_json::from_str(&serde_json::to_string(&snapshot).unwrap()).unwrap(),
        ];
        let future = game.ticks(10);
        for copy in copies {
            set(&mut game, "default", Difficulty::default()).unwrap();
            game.world().restore_decisions(&copy, ChangedPolicy::Refuse).unwrap();
            assert!(game.ticks(10) == future);
        }
    }
}

#[test]
fn at_the_defaults_a_snapshot_is_of_version_1_and_the_hash_is_as_without() {
    let mut game = Game::new(workers(0), echoing(), 3);
    let hash = game.world().decision_hash().unwrap();
    let plain = game.world().save_decisions().unwrap();
    let text = serde_json::to_string(&plain).unwrap();
    assert!(text.starts_with("{\"version\":1,") && !text.contains("difficult"));

    set(&mut game, "default", repeating(0.5)).unwrap();
    assert_ne!(game.world().decision_hash().unwrap(), hash);
    game.world().restore_decisions(&plain, ChangedPolicy::Refuse).unwrap();
    assert_eq!(game.world().decision_hash().unwrap(), hash);
}

#[test]
fn stored_snapshots_of_version_2_restore_and_a_bad_difficulty_is_refused() {
    let text = include_str!("../samples/snapshot_version_2.json");
    let stored: [Snapshot; 2] = [
        serde_json::from_str(text).unwrap(),
        postcard::from_bytes(include_bytes!("../samples/snapshot_version_2.postcard")).unwrap(),
    ];
    let new_game = |difficulty| {
        Game::new(workers(0), choosing().latency(1).difficulty("default", difficulty), 2)
    };
    let difficulty = at(3.0).repeat_chance(0.25);
    for snapshot in &stored {
        let (mut original, mut game) = (new_game(difficulty), new_game(Difficulty::default()));
        original.ticks(3);
        game.world().restore_decisions(snapshot, ChangedPolicy::Refuse).unwrap();
        assert_eq!(game.engine().difficulty(game.behavior, "default"), Some(difficulty));
        assert!(game.ticks(20) == original.ticks(20));
    }
    let damaged = serde_json::from_str(&text.replace("0.25", "7.0")).unwrap();
    let refused = new_game(difficulty).world().restore_decisions(&damaged, ChangedPolicy::Refuse);
    assert!(matches!(refused, Err(Error::Snapshot { .. })));
}
