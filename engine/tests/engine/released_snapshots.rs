//! Snapshots that release 0.1.0 saved, and the bits that it played from them.
//!
//! The game here is the one that saved them, so it shares nothing with other tests and must not
//! change. `docs/compatibility.md` says what to do if a test fails.

use bevy_ecs::prelude::*;
use bevy_ecs::system::SystemState;
use std::time::Duration;
use throng::policies::{Decision, ModelSource};
use throng::prelude::*;
use throng::{ChangedPolicy, Overrides, Settings, Snapshot};

/// One snapshot, in both kinds of format: postcard goes by the order of fields, and JSON by name.
struct Sample {
    postcard: &'static [u8],
    json: &'static str,
}

/// [`Game::mid_episode`]: memory, stacked frames, a backlog and decisions in flight.
const MID_EPISODE: Sample = Sample {
    postcard: include_bytes!("../samples/mid_episode.postcard"),
    json: include_str!("../samples/mid_episode.json"),
};

/// The same game with what the first sample lacks: a paused walker, an overridden one, a decision
/// in flight that has failed, and guards that are greedy, aligned, on a budget and "when ready".
const RARE_STATES: Sample = Sample {
    postcard: include_bytes!("../samples/rare_states.postcard"),
    json: include_str!("../samples/rare_states.json"),
};
const PAUSED_WALKER: u64 = 2;
const OVERRIDDEN_WALKER: u64 = 3;

const WALKERS: u64 = 7;
const GUARDS: u64 = 12;

struct Walker;
struct Guard;

#[derive(Component)]
struct Id(u64);

/// A recurrent network, which takes its eight inputs as four frames of two.
fn walker() -> Behavior {
    let source = ModelSource::from_bytes("walker", include_bytes!("../samples/recurrent.onnx"));
    let source = source.unwrap().manifest(include_str!("../samples/recurrent.manifest.ron"));
    Behavior::new("Walker")
        .field("senses", 2)
        .stack("senses", 4)
        .continuous_actions(2)
        .extra("value", 1)
        .policy(source.unwrap().compile().unwrap())
        .every(3)
        .stagger_group(1)
        .latency(2)
        .episode_limit(29)
}

/// A script with memory and the random policy, with masks and under a cap.
fn guard() -> Behavior {
    Behavior::new("Guard")
        .field("post", 2)
        .stack("post", 2)
        .continuous_actions(1)
        .discrete_actions([3, 2])
        .policy(Scripted::new("patrol", patrol).with_memory(1))
        .named_policy("drunk", RandomPolicy)
        .every(4)
        .stagger_group(2)
        .latency(1)
        .max_decisions(3)
        .episode_limit(37)
}

fn patrol(decision: &mut Decision) {
    decision.memory[0] += decision.observation.iter().sum::<f32>();
    decision.continuous[0] = decision.memory[0] + decision.draws.uniform();
    decision.discrete[0] = if decision.mask[2] { 2 } else { 1 };
    decision.discrete[1] = decision.draws.index(2) as u32;
}

fn guard_setup(id: u64) -> AgentSetup {
    let setup = AgentSetup::default().id(id).group(id as u32 % 3).team(id as u16 % 5);
    match id % 4 {
        0 => setup.policy("drunk").period(5),
        1 => setup.period(None),
        2 => setup.priority(7),
        _ => setup,
    }
}

/// The game keeps no state of its own, so a snapshot is all that a replay needs.
fn senses(id: &Id, tick: u64) -> [f32; 2] {
    [id.0 as f32 / 8.0, (tick % 16) as f32 / 16.0]
}

fn observe(world: &mut World) {
    let tick = world.resource::<Engine>().tick();
    let mut walkers = SystemState::<(Observations<Walker>, Query<&Id>)>::new(world);
    let (mut rows, ids) = walkers.get_mut(world).unwrap();
    rows.fill("senses", &ids, |id| senses(id, tick));
    let mut guards = SystemState::<(Observations<Guard>, Query<&Id>)>::new(world);
    let (mut rows, ids) = guards.get_mut(world).unwrap();
    rows.fill("post", &ids, |id| senses(id, tick));
    rows.mask(&ids, |id, mask| {
        mask.block(0, (id.0 + tick) as usize % 3);
    });
}

fn reward(
    actions: Actions,
    mut agents: Agents,
    walkers: Query<&Agent<Walker>>,
    guards: Query<(&Agent<Guard>, &Id)>,
) {
    for agent in &walkers {
        if let Some(action) = actions.get(agent) {
            agents.reward(agent, action.continuous()[0] + action.extra("value").unwrap()[0]);
        }
    }
    for (agent, id) in &guards {
        let beat = agents.tick() + id.0;
        agents.reward(agent, 0.25);
        if id.0 % 4 == 1 && beat.is_multiple_of(3) {
            agents.request_decision(agent);
        }
        if beat.is_multiple_of(41) {
            agents.end_episode(agent);
        }
    }
    agents.reward_group(1, 0.125);
}

struct Game {
    world: World,
    schedule: Schedule,
}

impl Game {
    fn new(settings: Settings) -> Self {
        let mut world = World::new();
        let mut schedule = Schedule::default();
        throng::install(&mut world, &mut schedule, settings);
        world.add_behavior::<Walker>(walker()).unwrap();
        world.add_behavior::<Guard>(guard()).unwrap();
        world.resource_mut::<Schedules>().add_systems(Observe, observe);
        schedule.add_systems(reward.in_set(ThrongSystems::Reward));
        for id in 0..WALKERS {
            world.spawn((Agent::<Walker>::default(), AgentSetup::default().id(id), Id(id)));
        }
        for id in 0..GUARDS {
            world.spawn((Agent::<Guard>::default(), guard_setup(id), Id(id)));
        }
        Self { world, schedule }
    }

    fn mid_episode(workers: usize) -> Self {
        let mut game = Self::new(Settings::default().workers(workers).lockstep(true).seed(2024));
        game.ticks(50);
        game
    }

    fn restored(settings: Settings, sample: &Sample) -> Self {
        let mut game = Self::new(settings);
        let snapshot = postcard::from_bytes(sample.postcard).unwrap();
        let newcomers = game.world.restore_decisions(&snapshot, ChangedPolicy::Refuse).unwrap();
        assert_eq!(newcomers, []);
        game
    }

    fn ticks(&mut self, count: usize) {
        for _ in 0..count {
            self.schedule.run(&mut self.world);
        }
    }

    fn engine(&self) -> &Engine {
        self.world.resource()
    }

    fn hash(&self) -> u64 {
        self.world.decision_hash().unwrap()
    }

    fn walker(&self, id: u64) -> Entity {
        let engine = self.engine();
        engine.entity(engine.behavior::<Walker>().unwrap(), id).unwrap()
    }

    /// The tick that a walker's held action was observed on, and its values.
    fn action(&mut self, id: u64) -> (u64, Vec<f32>) {
        let entity = self.walker(id);
        let mut state = SystemState::<(Actions, Query<&Agent<Walker>>)>::new(&mut self.world);
        let (actions, walkers) = state.get_mut(&mut self.world).unwrap();
        let action = actions.get(walkers.get(entity).unwrap()).unwrap();
        (action.observed_tick(), action.continuous().to_vec())
    }

    fn set_paused(&mut self, id: u64, is_paused: bool) {
        let entity = self.walker(id);
        let mut state = SystemState::<(Agents, Query<&Agent<Walker>>)>::new(&mut self.world);
        let (mut agents, walkers) = state.get_mut(&mut self.world).unwrap();
        agents.set_paused(walkers.get(entity).unwrap(), is_paused);
    }

    fn release(&mut self, id: u64) {
        let entity = self.walker(id);
        let mut state = SystemState::<(Overrides, Query<&Agent<Walker>>)>::new(&mut self.world);
        let (mut overrides, walkers) = state.get_mut(&mut self.world).unwrap();
        overrides.release(walkers.get(entity).unwrap());
    }
}

fn hex(number: u64) -> String {
    format!("{number:016x}")
}

#[test]
fn both_formats_hold_the_same_and_are_written_back_unchanged() {
    for sample in [MID_EPISODE, RARE_STATES] {
        let (from_postcard, rest) = postcard::take_from_bytes::<Snapshot>(sample.postcard).unwrap();
        assert!(rest.is_empty(), "{} bytes were not read", rest.len());
        let from_json: Snapshot = serde_json::from_str(sample.json).unwrap();
        assert!(from_postcard == from_json, "the two formats read as different snapshots");
        let bytes = postcard::to_allocvec(&from_json).unwrap();
        assert!(bytes == sample.postcard, "the postcard bytes have changed");
        assert_eq!(serde_json::to_string(&from_postcard).unwrap(), sample.json.trim_end());
    }
}

#[test]
fn restoring_loses_nothing() {
    let mut game = Game::restored(Settings::default().workers(0).lockstep(true), &MID_EPISODE);
    let saved = game.world.save_decisions().unwrap();
    assert_eq!(serde_json::to_string(&saved).unwrap(), MID_EPISODE.json.trim_end());
}

#[test]
fn the_policies_have_the_fingerprints_that_were_saved() {
    let mut game = Game::new(Settings::default().workers(0));
    let saved = serde_json::to_value(game.world.save_decisions().unwrap()).unwrap();
    let released: serde_json::Value = serde_json::from_str(MID_EPISODE.json).unwrap();
    for policies in ["/behaviors/0/policies", "/behaviors/1/policies"] {
        assert_eq!(saved.pointer(policies).unwrap(), released.pointer(policies).unwrap());
    }
}

#[test]
fn pinned_lockstep_game_reaches_the_released_snapshot() {
    for workers in [0, 2] {
        let mut game = Game::mid_episode(workers);
        let saved = game.world.save_decisions().unwrap();
        assert_eq!(serde_json::to_string(&saved).unwrap(), MID_EPISODE.json.trim_end());
        assert_eq!(hex(game.engine().stats().action_checksum), "9097af01fb0e9aa1");
    }
}

#[test]
fn pinned_lockstep_snapshot_plays_on() {
    for workers in [0, 2] {
        let settings = Settings::default().workers(workers).lockstep(true);
        let mut game = Game::restored(settings, &MID_EPISODE);
        assert_eq!(hex(game.hash()), "f90c12a35dd1ae57", "the hash of the restored state");
        // A new episode wipes out most differences, so the last hash alone would miss them.
        let mut sum_of_hashes = 0_u64;
        for _ in 0..100 {
            game.ticks(1);
            sum_of_hashes = sum_of_hashes.wrapping_add(game.hash());
        }
        let stats = game.engine().stats();
        assert_eq!(stats.faults, 0);
        assert_eq!(hex(stats.action_checksum), "5b43b4c84d013e80", "the action checksum");
        assert_eq!(hex(game.hash()), "b68b5b6a1ebe1d4c", "the last hash");
        assert_eq!(hex(sum_of_hashes), "ada5409b8ecc2901", "the sum of each tick's hash");
    }
}

#[test]
fn saved_timing_is_restored() {
    let game = Game::restored(Settings::default().workers(0), &RARE_STATES);
    let engine = game.engine();
    let timing = engine.timing(engine.behavior::<Guard>().unwrap()).unwrap();
    assert_eq!(timing.period, Some(6));
    assert_eq!(timing.aligned, Some(4));
    assert_eq!(timing.latency, Latency::WhenReady);
    assert_eq!(timing.max_decisions, Some(3));
    assert_eq!(timing.time_budget, Some(Duration::from_millis(1500)));
}

#[test]
fn a_saved_pause_and_override_last_until_the_game_ends_them() {
    let mut game = Game::restored(Settings::default().workers(0), &RARE_STATES);
    let saved_tick = game.engine().tick();
    let held = game.action(PAUSED_WALKER);
    game.ticks(5);
    assert_eq!(game.action(PAUSED_WALKER), held);
    assert_eq!(game.action(OVERRIDDEN_WALKER).1, [0.5, -0.25]);

    game.set_paused(PAUSED_WALKER, false);
    game.release(OVERRIDDEN_WALKER);
    game.ticks(12);
    for id in 0..WALKERS {
        let (observed, _) = game.action(id);
        assert!(observed > saved_tick + 10, "walker {id} last decided on tick {observed}");
    }
}

#[test]
fn a_damaged_byte_is_refused_or_restored_but_never_panics() {
    let mut game = Game::new(Settings::default().workers(0));
    let [mut unparsed, mut refused, mut restored] = [0; 3];
    for sample in [MID_EPISODE, RARE_STATES] {
        for place in 0..sample.postcard.len() {
            for flipped_bits in [0x01, 0x40, 0xff] {
                let mut bytes = sample.postcard.to_vec();
                bytes[place] ^= flipped_bits;
                let Ok(snapshot) = postcard::from_bytes::<Snapshot>(&bytes) else {
                    unparsed += 1;
                    continue;
                };
                let before = game.hash();
                if game.world.restore_decisions(&snapshot, ChangedPolicy::Refuse).is_ok() {
                    restored += 1;
                    game.ticks(4);
                } else {
                    refused += 1;
                    assert_eq!(game.hash(), before, "byte {place}");
                }
            }
        }
    }
    assert!(unparsed > 0 && refused > 0 && restored > 0, "{unparsed}, {refused}, {restored}");
}
