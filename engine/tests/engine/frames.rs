//! Frames against fixed ticks, and Throng's place among Bevy's schedules.

use crate::game::{Game, Tick, echo, echoing, workers};
use crate::gate::Gate;
use bevy_app::{App, FixedUpdate, Update};
use bevy_ecs::prelude::*;
use bevy_ecs::schedule::{LogLevel, MultiThreadedExecutor, ScheduleBuildSettings};
use bevy_time::{Fixed, Time, TimeUpdateStrategy};
use std::time::Duration;
use throng::prelude::*;

const TICK: Duration = Duration::from_millis(20);

fn frame(game: &mut Game, length: Duration) {
    game.app.insert_resource(TimeUpdateStrategy::ManualDuration(length)).update();
}

fn game_at_50_hz(plugin: ThrongPlugin, behavior: Behavior, agents: u64) -> Game {
    let mut game = Game::empty(plugin, behavior);
    game.app.insert_resource(Time::<Fixed>::from_duration(TICK));
    game.spawn(0..agents);
    game
}

#[test]
fn the_trace_is_the_same_at_any_frame_rate() {
    let trace = |plugin: &ThrongPlugin, frame_micros: &[u64]| -> Vec<Tick> {
        let policy = Gate::default().around(echo(), 5);
        let behavior = echoing().policy(policy).every(3).latency(2).episode_limit(11);
        let mut game = game_at_50_hz(plugin.clone(), behavior, 100);
        for &micros in frame_micros.iter().cycle() {
            frame(&mut game, Duration::from_micros(micros));
            if game.engine().tick() >= 40 {
                break;
            }
        }
        game.log().actions[..40].to_vec()
    };
    let [plain, pooled] = [0, 2].map(|count| ThrongPlugin::new(workers(count)));
    let reference = trace(&plain, &[20_000]);
    assert!(reference.iter().any(|actions| actions.len() > 50));
    // 30 a second, 144, uncapped, and frames with from zero to five ticks.
    let rates: [&[u64]; 4] = [&[33_333], &[6_944], &[700], &[0, 100_000, 1_000, 45_000]];
    for plugin in [&plain, &pooled, &plain.clone().slice_in(Update)] {
        assert!(rates.iter().all(|rate| trace(plugin, rate) == reference));
    }
}

#[test]
fn slices_can_run_in_the_frames_between_ticks() {
    let gate = Gate::default();
    let behavior = echoing().policy(gate.around(echo(), 8)).every(2).latency(2);
    let mut game = game_at_50_hz(ThrongPlugin::new(workers(0)).slice_in(Update), behavior, 7);
    frame(&mut game, 2 * TICK);
    assert_eq!((game.stats().decisions, gate.take_calls()), (7, vec![]));
    for step in 0..8 {
        frame(&mut game, TICK / 4);
        assert_eq!(gate.take_calls(), [(7, step..step + 1)]);
    }
    assert_eq!(game.log().actions.last().unwrap().len(), 7);
}

#[test]
fn throngs_systems_have_one_order_under_the_multi_threaded_executor() {
    struct Walker;
    let mut app = App::new();
    let behavior = Behavior::new("Walker").field("x", 1).discrete_actions([2]).policy(RandomPolicy);
    app.add_plugins(ThrongPlugin::default()).add_behavior::<Walker>(behavior).unwrap();
    app.add_systems(Observe, |mut rows: Observations<Walker>, all: Query<()>| {
        rows.fill("x", &all, |()| 0.0)
    });
    app.add_systems(FixedUpdate, (|_: Actions| {}).in_set(ThrongSystems::Act));
    app.add_systems(FixedUpdate, (|_: Agents| {}).in_set(ThrongSystems::Reward));
    app.add_systems(FixedUpdate, (|_: Agents| {}).in_set(ThrongSystems::Reset));
    app.edit_schedule(FixedUpdate, |schedule| {
        let strict =
            ScheduleBuildSettings { ambiguity_detection: LogLevel::Error, ..Default::default() };
        schedule.set_build_settings(strict).set_executor(MultiThreadedExecutor::new());
    });
    app.world_mut().spawn(Agent::<Walker>::default());
    (0..5).for_each(|_| app.world_mut().run_schedule(FixedUpdate));
    let stats = app.world().resource::<Engine>().stats();
    assert_eq!((stats.decisions, stats.faults), (4, 0));
}

#[test]
fn a_game_can_pick_another_schedule() {
    let mut game = Game::empty(ThrongPlugin::new(workers(0)).in_schedule(Update), echoing());
    game.spawn([0]);
    (0..3).for_each(|_| frame(&mut game, Duration::ZERO));
    assert_eq!(game.stats().decisions, 2);
}
