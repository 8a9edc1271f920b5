//! Several policies in a behaviour, swaps, overrides, and real networks in every mode.

use crate::game::{Game, MODES, Tag, Tick, echo, echoing, workers};
use crate::gate::Gate;
use bevy_ecs::prelude::*;
use std::collections::BTreeMap;
use throng::policies::{Draws, RunnerSetup, TileBuffers, TileInputs};
use throng::prelude::*;
use throng::{Overrides, Policy};

/// Gives its number, and how many decisions it remembers.
fn numbered(number: f32) -> impl Policy {
    let policy = Scripted::new(number.to_string(), move |decision| {
        decision.memory[0] += 1.0;
        decision.continuous[..2].copy_from_slice(&[number, decision.memory[0]]);
    });
    policy.with_memory(1)
}

#[test]
fn agents_choose_a_policy_and_each_policy_gets_its_rows_together() {
    let gate = Gate::default();
    let behavior =
        echoing().policy(numbered(0.0)).named_policy("hard", gate.around(numbered(1.0), 1));
    let mut game = Game::new(workers(0), behavior, 0);
    for id in 0..60 {
        game.spawn_with(id, AgentSetup::default().policy(["default", "hard"][id as usize % 2]));
    }
    let actions = game.ticks(2).pop().unwrap();
    assert!(
        actions.len() == 60
            && actions.iter().all(|(id, seen)| seen.continuous[0] == (id % 2) as f32)
    );
    assert_eq!(gate.take_calls(), [(30, 0..1)]);

    game.with(0, |agents, agent| agents.use_policy(agent, "hard")).unwrap();
    let actions = game.tick();
    assert_eq!(
        [&actions[&0].continuous[..2], &actions[&1].continuous[..2]],
        [[1.0, 1.0], [1.0, 2.0]]
    );
}

#[test]
fn a_swap_never_mixes_versions_in_a_batch_and_clears_memory() {
    for count in [0, 1] {
        let gate = if count == 0 { Gate::default() } else { Gate::closed() };
        let behavior =
            echoing().policy(gate.around(numbered(1.0), 4)).every(3).aligned(2).latency(3);
        let mut game = Game::new(workers(count), behavior, 500);
        game.tick();
        gate.await_entry();
        game.set_policy("default", numbered(2.0)).unwrap();
        gate.open();
        for expected in [[1.0, 1.0], [2.0, 1.0], [2.0, 2.0]] {
            let actions = game.ticks(3).pop().unwrap();
            assert!(
                actions.len() == 500
                    && actions.values().all(|seen| seen.continuous[..2] == expected)
            );
        }
    }
}

#[test]
fn swapping_in_the_same_policy_keeps_memory() {
    let mut game = Game::new(workers(0), echoing(), 1);
    game.ticks(2);
    game.set_policy("default", echo()).unwrap();
    assert_eq!(game.tick()[&0].continuous[2], 3.0);
}

#[test]
fn an_overridden_agent_keeps_its_action_until_it_is_released() {
    let mut game = Game::new(workers(0), echoing().latency(1).episode_limit(4), 2);
    game.tick();
    let player = game.entity(1);
    game.once(move |mut overrides: Overrides, all: Query<&Agent>| {
        let agent = all.get(player).unwrap();
        assert!(overrides.set(agent, &[1.0], &[]).is_err());
        assert!(overrides.set(agent, &[f32::NAN; 4], &[]).is_err());
        overrides.set(agent, &[9.0; 4], &[]).unwrap();
    });
    let ticks = game.ticks(7);
    assert!(ticks.iter().all(|actions| actions[&1].continuous == [9.0; 4]));
    assert_eq!(Vec::from_iter(ticks.iter().map(|actions| actions[&1].is_new))[..2], [true, false]);
    assert_eq!(game.decided_on(1), [2]);
    game.once(move |mut overrides: Overrides, all: Query<&Agent>| {
        overrides.release(all.get(player).unwrap())
    });
    assert_eq!(game.ticks(2)[1][&1].continuous[0], 1.0);
}

#[test]
fn the_game_reads_extra_outputs_and_can_turn_the_noise_off() {
    let policy =
        Scripted::new("critic", |decision| decision.extras.fill(f32::from(decision.greedy) + 0.5));
    let mut game = Game::new(workers(0), echoing().extra("value", 1).policy(policy), 1);
    let value = |actions: Actions, agent: Single<&Agent>| {
        let action = actions.get(*agent).unwrap();
        assert_eq!(action.extra("nothing"), None);
        action.extra("value").unwrap()[0]
    };
    game.tick();
    assert_eq!(game.once(value), 0.5);
    let behavior = game.behavior;
    game.world().resource_mut::<Engine>().set_greedy(behavior, true).unwrap();
    game.tick();
    assert_eq!(game.once(value), 1.5);
}

fn row_of(id: u64, decision: u64, width: usize) -> Vec<f32> {
    let mut draws = Draws::new(id).fork(decision);
    (0..width).map(|_| draws.range(-20.0..20.0)).collect()
}

/// An agent's first actions, from the model run alone.
fn actions_alone(model: &Model, id: u64, decisions: u64) -> Vec<(Vec<f32>, Vec<u32>)> {
    let spec = model.spec();
    let (mut runner, mut buffers) =
        (model.runner(&RunnerSetup::new(spec)).unwrap(), TileBuffers::new(spec, model));
    let decide = |decision| {
        let (row, mask) = (
            row_of(id, decision, spec.observations().width()),
            vec![true; spec.actions().choices()],
        );
        let draws = [Draws::default()];
        let mut inputs = TileInputs::new(&row, &mask, &draws);
        inputs.greedy = true;
        let mut tile = buffers.tile(inputs);
        runner.run(&mut tile, 0..model.step_costs().len());
        (tile.outputs.continuous.to_vec(), tile.outputs.discrete.to_vec())
    };
    (0..decisions).map(decide).collect()
}

#[test]
fn recurrent_visual_and_attention_models_give_the_same_bits_in_every_mode() {
    const AGENTS: u64 = 130;
    const DECISIONS: u64 = 3;
    let fixed = MODES.map(|(count, latency)| (count, Latency::Ticks(latency)));
    let modes = [&fixed[..], &[(0, Latency::WhenReady), (2, Latency::WhenReady)]].concat();
    for name in ["recurrent", "visual", "attention"] {
        let folder = concat!(env!("CARGO_MANIFEST_DIR"), "/../policies/tests/fixtures");
        let model = Model::load(format!("{folder}/{name}.onnx")).unwrap();
        let expected = Vec::from_iter((0..AGENTS).map(|id| actions_alone(&model, id, DECISIONS)));
        assert!(expected.iter().any(|actions| *actions != expected[0]));
        for (&(count, latency), cap) in modes.iter().flat_map(|mode| [(mode, 1000), (mode, 37)]) {
            let behavior =
                Behavior::from_spec(name, model.spec()).policy(model.clone()).greedy(true);
            let mut game = Game::new(
                workers(count),
                behavior.every(2).latency(latency).max_decisions(cap),
                AGENTS,
            );
            let (id, layout) = (game.behavior, model.spec().observations().clone());
            let mut counts = BTreeMap::<u64, u64>::new();
            game.app.add_systems(Observe, move |mut rows: Observations, tags: Query<&Tag>| {
                let deciders = Vec::from_iter(
                    rows.of(id).entities().map(|entity| tags.get(entity).unwrap().0),
                );
                deciders.into_iter().for_each(|id| *counts.entry(id).or_default() += 1);
                for field in layout.fields() {
                    let row = |tag: &Tag| row_of(tag.0, counts[&tag.0] - 1, layout.width());
                    rows.write(field.name(), &tags, |tag, cursor| {
                        _ = cursor.push(&row(tag)[field.columns()])
                    });
                }
            });
            let mut landed = vec![Vec::new(); AGENTS as usize];
            while landed.iter().any(|actions| actions.len() < DECISIONS as usize) {
                let actions: Tick = game.tick();
                assert_eq!(game.stats().faults, 0, "{:?}", game.log().faults);
                for (id, seen) in actions.into_iter().filter(|(_, seen)| seen.is_new) {
                    landed[id as usize].push((seen.continuous, seen.discrete));
                }
            }
            landed.iter_mut().for_each(|actions| actions.truncate(DECISIONS as usize));
            assert!(landed == expected, "{name} with {count} workers at {latency:?}");
        }
    }
}

#[test]
fn a_policy_can_use_rayon_on_any_thread() {
    let policy = std::sync::Arc::new(Scripted::new("rayon", |decision| {
        let (sender, receiver) = std::sync::mpsc::channel();
        rayon::spawn(move || sender.send(1.0).unwrap());
        let patience = std::time::Duration::from_secs(60);
        decision.continuous[0] = receiver.recv_timeout(patience).unwrap();
        decision.continuous[1] = rayon::broadcast(|_| 2.0)[0];
        let (one, other) = rayon::join(|| 1.0, || 2.0);
        decision.continuous[2] = one + other;
    }));
    for count in [0, 1, 3] {
        // With "when ready", only the workers run it.
        let behavior = echoing().policy(policy.clone()).latency(Latency::WhenReady);
        let mut game = Game::new(workers(count), behavior, 1);
        while game.tick().is_empty() && game.stats().faults == 0 {
            std::thread::yield_now();
        }
        assert_eq!(game.tick()[&0].continuous[..3], [1.0, 2.0, 3.0]);
    }
}
