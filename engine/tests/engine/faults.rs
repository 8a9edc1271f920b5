//! A fault costs one agent, or one tile, one decision.

use crate::game::{Game, MODES, Tag, Tick, echo, echoing, workers};
use crate::gate::Gate;
use bevy_ecs::prelude::*;
use throng::policies::Decision;
use throng::prelude::*;
use throng::{Cursor, FaultKind, Mask};

const VICTIM: u64 = 421;
/// The tick on which the victim's row is spoilt.
const BAD_TICK: u64 = 4;

/// What is done to the victim's row or result.
#[derive(Resource, Clone, Copy)]
struct Sabotage {
    write: fn(&mut Cursor),
    mask: fn(&mut Mask),
    decide: fn(&mut Decision),
}

const HARMLESS: Sabotage =
    Sabotage { write: |cursor| _ = cursor.zeros(3), mask: |_| {}, decide: |_| {} };

#[derive(Resource, Default)]
struct Clock(u64);

fn run((count, latency): (usize, u32), sabotage: Sabotage) -> (Game, Vec<Tick>) {
    let policy = Scripted::new("counter", move |decision| {
        assert!(decision.observation[7] > 0.0, "a script may rely on a real row");
        decision.memory[0] += 1.0;
        let action = [decision.memory[0], decision.draws.uniform(), decision.observation[2]];
        decision.continuous.copy_from_slice(&action);
        if decision.observation[6..] == [VICTIM as f32, BAD_TICK as f32] {
            (sabotage.decide)(decision);
        }
    });
    let behavior = Behavior::new("Victim").field("state", 3).stack("state", 2).field("who", 2);
    let behavior = behavior.continuous_actions(3).discrete_actions([3, 2]);
    let behavior = behavior.policy(Gate::default().around(policy.with_memory(1), 2));
    let mut game = Game::new(workers(count), behavior.every(2).aligned(0).latency(latency), 1000);
    let id = game.behavior;
    game.app.init_resource::<Clock>().add_systems(
        Observe,
        move |mut rows: Observations, tags: Query<&Tag>, mut clock: ResMut<Clock>| {
            clock.0 += 2;
            let choose = |tag: &Tag| {
                if (tag.0, clock.0) == (VICTIM, BAD_TICK) { sabotage } else { HARMLESS }
            };
            rows.of(id).write("state", &tags, |tag, cursor| (choose(tag).write)(cursor));
            rows.mask(&tags, |tag, mask| (choose(tag).mask)(mask));
        },
    );
    let ticks = game.ticks(7);
    (game, ticks)
}

/// Checks that only the victim suffers, and returns the fault.
fn contained(sabotage: Sabotage) -> Fault {
    let faults = MODES.map(|mode| {
        let ((_, mut clean), (game, mut spoilt)) = (run(mode, HARMLESS), run(mode, sabotage));
        let landing = |observed: usize| observed + mode.1 as usize - 2;
        let (before, at, after) = (&spoilt[landing(2)], &spoilt[landing(4)], &spoilt[landing(6)]);
        assert_eq!(at[&VICTIM].continuous, before[&VICTIM].continuous);
        assert!(!at[&VICTIM].is_new);
        // Its memory and its stacked frames have nothing of the lost decision.
        assert_eq!([after[&VICTIM].continuous[0], after[&VICTIM].continuous[2]], [2.0, 0.0]);
        clean.iter_mut().chain(&mut spoilt).for_each(|actions| drop(actions.remove(&VICTIM)));
        assert!(clean == spoilt);

        let [fault] = &game.log().faults[..] else { panic!("{:?}", game.log().faults) };
        assert_eq!((fault.agent_id(), fault.entity()), (Some(VICTIM), Some(game.entity(VICTIM))));
        assert_eq!((fault.behavior(), game.stats().faults), (Some(game.behavior), 1));
        fault.clone()
    });
    assert!(faults.iter().all(|fault| fault.kind() == faults[0].kind()));
    faults[0].clone()
}

#[test]
fn a_nan_observation() {
    let fault =
        contained(Sabotage { write: |cursor| _ = cursor.push([7.0, 7.0, f32::NAN]), ..HARMLESS });
    assert!(matches!(fault.kind(), FaultKind::NonFiniteObservation { index: 2, .. }));
    let text = fault.to_string();
    assert!(text.contains("`Victim`, agent 421") && text.contains("field `state`"), "{text}");
}

#[test]
fn a_field_that_nobody_wrote() {
    let fault = contained(Sabotage { write: |_| {}, ..HARMLESS });
    assert_eq!((fault.kind(), fault.field()), (FaultKind::Unwritten, Some("state")));
}

#[test]
fn a_field_that_is_too_short_or_too_long() {
    let short = contained(Sabotage { write: |cursor| _ = cursor.zeros(2), ..HARMLESS });
    assert!(matches!(short.kind(), FaultKind::WrongLength { written: 2, expected: 3, .. }));
    let long = contained(Sabotage { write: |cursor| _ = cursor.zeros(3).push(1.0), ..HARMLESS });
    assert!(matches!(long.kind(), FaultKind::WrongLength { written: 4, expected: 3, .. }));
}

#[test]
fn an_index_out_of_range() {
    let one_hot = contained(Sabotage { write: |cursor| _ = cursor.one_hot(3, 3), ..HARMLESS });
    assert!(matches!(one_hot.kind(), FaultKind::IndexOutOfRange { index: 3, count: 3, .. }));
    let mask = contained(Sabotage { mask: |mask| _ = mask.block(5, 0), ..HARMLESS });
    assert!(matches!(mask.kind(), FaultKind::IndexOutOfRange { index: 5, count: 2, .. }));
}

#[test]
fn a_fully_masked_branch() {
    let fault = contained(Sabotage { mask: |mask| _ = mask.retain(1, |_| false), ..HARMLESS });
    assert!(matches!(fault.kind(), FaultKind::EmptyMask { branch: 1, .. }));
}

#[test]
fn a_non_finite_action_or_memory() {
    let action = contained(Sabotage {
        decide: |decision| decision.continuous[1] = f32::INFINITY,
        ..HARMLESS
    });
    let memory =
        contained(Sabotage { decide: |decision| decision.memory[0] = f32::NAN, ..HARMLESS });
    assert_eq!([action.kind(), memory.kind()], [FaultKind::NonFiniteAction; 2]);
}

#[test]
fn a_choice_that_is_blocked_or_does_not_exist() {
    let blocked = contained(Sabotage { mask: |mask| _ = mask.block(0, 0), ..HARMLESS });
    let absent = contained(Sabotage { decide: |decision| decision.discrete[0] = 3, ..HARMLESS });
    assert_eq!([blocked.kind(), absent.kind()], [FaultKind::InvalidChoice; 2]);
}

#[test]
fn a_panic_costs_one_tile_one_decision() {
    for mode in MODES {
        let (_, clean) = run(mode, HARMLESS);
        let (game, spoilt) =
            run(mode, Sabotage { decide: |_| panic!("out of cheese"), ..HARMLESS });
        let lost = Vec::from_iter(game.log().faults.iter().filter_map(Fault::agent_id));
        assert!(lost.len() == 48 && lost.contains(&VICTIM));
        assert!(game.log().faults[0].to_string().ends_with("the policy panicked: out of cheese"));
        for (id, seen) in &spoilt[6] {
            if lost.contains(id) {
                assert_eq!(seen.continuous[0], clean[6][id].continuous[0] - 1.0);
            } else {
                assert_eq!(*seen, clean[6][id]);
            }
        }
    }
}

#[test]
fn a_flood_of_faults_is_counted_whole_and_sent_in_part() {
    let mut game = Game::new(workers(0), echoing().field("forgotten", 1), 1000);
    assert!(game.ticks(3).iter().all(Tick::is_empty));
    assert_eq!((game.stats().faults, game.log().faults.len()), (3000, 3 * 64));
}

#[test]
fn a_misspelt_field_is_named_with_the_nearest() {
    let mut game = Game::new(workers(0), echoing().policy(echo()), 1);
    let id = game.behavior;
    game.app.add_systems(Observe, move |mut rows: Observations, tags: Query<&Tag>| {
        rows.of(id).fill("whom", &tags, |_| 0.0);
    });
    game.tick();
    let fault = &game.log().faults[0];
    assert_eq!(fault.kind(), FaultKind::UnknownField);
    assert!(fault.to_string().contains("`whom`") && fault.to_string().contains("`who`"), "{fault}");
}

#[test]
fn a_non_finite_reward_is_ignored() {
    let mut game = Game::new(workers(0), echoing(), 1);
    let reward = game.with(0, |agents, agent| {
        [0.5, f32::NAN, 0.25].into_iter().for_each(|reward| agents.reward(agent, reward));
        agents.episode_reward(agent)
    });
    game.tick();
    assert_eq!((reward, game.log().faults[0].kind()), (Some(0.75), FaultKind::NonFiniteReward));
}

#[test]
fn a_fault_costs_an_agent_that_asks_after_each_action_one_decision() {
    let blind: fn(&mut Game, bool) = |game, is_on| game.set_blind(0, is_on);
    let not_finite: fn(&mut Game, bool) = |game, is_on| {
        let value = if is_on { f32::NAN } else { 0.0 };
        let policy = Scripted::new("fill", move |decision| decision.continuous.fill(value));
        game.set_policy("default", policy).unwrap();
    };
    let panicking: fn(&mut Game, bool) = |game, is_on| {
        game.set_policy("default", Scripted::new("panic", move |_| assert!(!is_on))).unwrap();
    };
    for (count, latency) in MODES {
        let actions = |sabotage: Option<fn(&mut Game, bool)>| {
            let mut game = Game::new(workers(count), echoing().on_request().latency(latency), 1);
            game.with(0, |agents, agent| agents.request_decision(agent));
            let mut landed = 0;
            for tick in 0..200 {
                if let Some(sabotage) = sabotage {
                    // It lasts for the tenth decision.
                    sabotage(&mut game, tick == 9 * (latency + 1));
                }
                if game.tick().get(&0).is_some_and(|seen| seen.is_new) {
                    landed += 1;
                    game.with(0, |agents, agent| agents.request_decision(agent));
                }
            }
            (landed, game.stats().faults)
        };
        let (clean, _) = actions(None);
        for sabotage in [blind, not_finite, panicking] {
            let (landed, faults) = actions(Some(sabotage));
            assert!(faults == 1 && (clean - 1..=clean).contains(&landed), "{landed} of {clean}");
        }
    }
}

#[test]
fn a_panic_costs_the_same_agents_however_a_script_is_sliced() {
    let lost = MODES.map(|(count, latency)| {
        let policy = Scripted::new("fragile", |decision| assert_ne!(decision.observation[0], 40.0));
        let behavior = echoing().policy(policy).every(10).aligned(2).latency(latency);
        let mut game = Game::new(workers(count), behavior, 300);
        Vec::from_iter(game.ticks(3).pop().unwrap().into_keys())
    });
    assert!(lost.iter().all(|survivors| survivors.iter().copied().eq(256..300)));
}
