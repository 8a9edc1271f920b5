//! The scheduler's hard cases: many behaviours under one cap, a large intake, and a slow script.

use crate::measure::{Tick, Ticking, median, quantile};
use crate::table::{Output, cells};
use bevy_ecs::prelude::*;
use bevy_ecs::schedule::SingleThreadedExecutor;
use std::time::{Duration, Instant};
use throng::prelude::*;
use throng::{BehaviorId, Policy, Settings};
use throng_benches::Result;

const ROUNDS: usize = 11;

/// A world with no workers and almost no game, so that the engine's own costs show.
struct Bare {
    world: World,
    schedule: Schedule,
}

#[derive(Resource, Default)]
struct Behaviors(Vec<BehaviorId>);

impl Bare {
    fn new(settings: Settings) -> Self {
        let mut world = World::new();
        let mut schedule = Schedule::default();
        schedule.set_executor(SingleThreadedExecutor::new());
        throng::install(&mut world, &mut schedule, settings.workers(0));
        world.init_resource::<Behaviors>();
        world.resource_mut::<Schedules>().add_systems(Observe, observe);
        Self { world, schedule }
    }

    fn add(&mut self, behavior: Behavior, agents: usize) -> Result {
        let id = self.world.add_behavior::<()>(behavior)?;
        self.world.resource_mut::<Behaviors>().0.push(id);
        self.world.spawn_batch((0..agents).map(|_| Agent::of(id)));
        Ok(())
    }
}

impl Ticking for Bare {
    fn step(&mut self) {
        self.schedule.run(&mut self.world);
    }

    fn engine(&self) -> &Engine {
        self.world.resource()
    }
}

fn observe(mut rows: Observations, agents: Query<&Agent>, behaviors: Res<Behaviors>) {
    for &behavior in &behaviors.0 {
        rows.of(behavior).fill("state", &agents, |_| [0.5; 4]);
    }
}

fn behavior(name: &str, policy: impl Policy) -> Behavior {
    Behavior::new(name).field("state", 4).continuous_actions(2).policy(policy)
}

pub(crate) fn run(output: &Output) -> Result {
    shared_cap(output)?;
    intake(output)?;
    slow_script(output)
}

/// 200 behaviours of 50 agents, all due on every tick.
fn shared_cap(output: &Output) -> Result {
    let caps = [None, Some(1000), Some(5000), Some(9999)];
    let mut worlds = Vec::new();
    for cap in caps {
        let settings = Settings::default();
        let mut world = Bare::new(cap.map_or(settings.clone(), |cap| settings.max_decisions(cap)));
        for index in 0..200 {
            world.add(behavior(&index.to_string(), RandomPolicy), 50)?;
        }
        world.ticks(20);
        worlds.push(world);
    }
    let round = |_| Vec::from_iter(worlds.iter_mut().map(|world| median_tick(&world.ticks(20))));
    let rounds = Vec::from_iter((0..ROUNDS).map(round));
    let mut table = output.table("shared-cap", &["cap  ", "µs a tick", "of no cap"])?;
    for (index, cap) in caps.into_iter().enumerate() {
        let micros = median(rounds.iter().map(|round| round[index]));
        let ratio = median(rounds.iter().map(|round| round[index] / round[0]));
        table.row(cells![cap.map_or(f64::NAN, |cap| cap as f64), micros, ratio])?;
    }
    Ok(())
}

fn median_tick(ticks: &[Tick]) -> f64 {
    median(ticks.iter().map(|tick| tick.whole))
}

/// The slowest tick after 100,000 agents are spawned together.
fn intake(output: &Output) -> Result {
    let periods = [60, 600, 3600];
    let slowest_tick = |period: u32| -> Result<f64> {
        let mut world = Bare::new(Settings::default());
        world.add(behavior("Intake", RandomPolicy).every(period), 100_000)?;
        Ok(quantile(world.ticks(4).iter().map(|tick| tick.whole), 1.0))
    };
    let round = |_| periods.into_iter().map(slowest_tick).collect::<Result<Vec<_>>>();
    let rounds = (0..ROUNDS).map(round).collect::<Result<Vec<_>>>()?;
    let mut table = output.table("intake", &["period", "slowest tick µs", "of period 60"])?;
    for (index, period) in periods.into_iter().enumerate() {
        let micros = median(rounds.iter().map(|round| round[index]));
        let ratio = median(rounds.iter().map(|round| round[index] / round[0]));
        table.row(cells![period as usize, micros, ratio])?;
    }
    Ok(())
}

/// A script of 50 µs a row, "when ready", under a budget of 1 ms.
fn slow_script(output: &Output) -> Result {
    let script = Scripted::new("slow", |_| {
        let start = Instant::now();
        while start.elapsed() < Duration::from_micros(50) {}
    });
    let slow = behavior("Slow", script).latency(Latency::WhenReady);
    let mut world = Bare::new(Settings::default());
    world.add(slow.time_budget(Duration::from_millis(1)), 1000)?;
    let ticks = world.ticks(1000);
    let [p50, p99] = [0.5, 0.99].map(|share| quantile(ticks.iter().map(Tick::engine), share));
    let decisions = world.engine().stats().decisions as f64 / ticks.len() as f64;
    let mut table = output.table("slow-script", &["p50 µs", "p99 µs", "decisions a tick"])?;
    table.row(cells![p50, p99, decisions])
}
