//! Runs a scene with no window, tick by tick, and measures it.

use crate::report::Timings;
use crate::{Error, LoadedScene, Options, Report};
use bevy_app::App;
use bevy_ecs::prelude::*;
use bevy_ecs::schedule::SingleThreadedExecutor;
use bevy_time::{Fixed, Time, TimePlugin, TimeUpdateStrategy};
use std::time::{Duration, Instant};
use throng::policies::Kernel;
use throng::{Engine, Pool, Settings, ThrongPlugin};

/// One run of a scene.
pub struct Simulation {
    app: App,
    scene: &'static str,
    options: Options,
    tick_length: Duration,
    started: Option<Instant>,
    elapsed: Duration,
    tick_times: Timings,
    engine_times: Timings,
    episode_rewards: f64,
}

impl Simulation {
    /// Builds the scene's world, and loads its policy.
    ///
    /// # Errors
    /// If an option is invalid, or the policy cannot be loaded or does not fit.
    pub fn new(scene: &LoadedScene) -> Result<Self, Error> {
        let options = scene.options.clone();
        options.check()?;
        let tick_length = Duration::from_secs(1) / scene.ticks_per_second;
        let mut app = App::new();
        app.add_plugins((TimePlugin, ThrongPlugin::new(settings(&options)?)))
            .insert_resource(Time::<Fixed>::from_duration(tick_length))
            .insert_resource(TimeUpdateStrategy::FixedTimesteps(1));
        (scene.build)(&mut app, &options)?;
        app.finish();
        app.cleanup();
        // Bevy's multi-threaded executor allocates on every run, and takes longer than a small tick.
        for (_, schedule) in app.world_mut().resource_mut::<Schedules>().iter_mut() {
            schedule.set_executor(SingleThreadedExecutor::new());
        }
        // The first update only starts the clock and runs the start-up systems.
        app.update();
        Ok(Self {
            app,
            scene: scene.name,
            options,
            tick_length,
            started: None,
            elapsed: Duration::ZERO,
            tick_times: Timings::new(),
            engine_times: Timings::new(),
            episode_rewards: 0.0,
        })
    }

    /// The world's engine.
    pub fn engine(&self) -> &Engine {
        self.app.world().resource()
    }

    /// The scene's world.
    pub fn world_mut(&mut self) -> &mut World {
        self.app.world_mut()
    }

    /// Runs one tick. In real time, it first sleeps until the tick is due.
    pub fn tick(&mut self) {
        let started = *self.started.get_or_insert_with(Instant::now);
        if self.options.realtime {
            let due = self.tick_length.mul_f64(self.tick_times.len() as f64);
            std::thread::sleep(due.saturating_sub(started.elapsed()));
        }
        let start = Instant::now();
        self.app.update();
        self.tick_times.record(start.elapsed());
        let engine = self.app.world().resource::<Engine>();
        self.engine_times.record(engine.stats().last_tick.engine());
        let finished = engine.behaviors().flat_map(|behavior| engine.finished_episodes(behavior));
        self.episode_rewards += finished.map(|episode| f64::from(episode.reward)).sum::<f64>();
        self.elapsed = started.elapsed();
    }

    /// Runs the ticks that the options ask for, calling `progress` with the count after each.
    pub fn run(&mut self, mut progress: impl FnMut(u64)) -> Report {
        while self.tick_times.len() < self.options.ticks {
            self.tick();
            progress(self.tick_times.len());
        }
        self.report()
    }

    /// The figures so far.
    pub fn report(&self) -> Report {
        let (engine, seconds) = (self.engine(), self.elapsed.as_secs_f64());
        let (stats, agents) =
            (engine.stats(), engine.behaviors().map(|behavior| engine.agent_count(behavior)).sum());
        Report {
            scene: self.scene,
            agents,
            ticks: self.tick_times.len(),
            seed: self.options.seed,
            threads: engine.pool().workers(),
            kernel: if self.options.lockstep { Kernel::best().lockstep() } else { Kernel::best() }
                .name(),
            seconds,
            decisions: stats.decisions,
            decisions_per_second: if seconds > 0.0 {
                stats.decisions as f64 / seconds
            } else {
                0.0
            },
            episodes: stats.episodes,
            unfinished_episodes: agents,
            mean_episode_reward: (stats.episodes > 0)
                .then(|| self.episode_rewards / stats.episodes as f64),
            tick_us: self.tick_times.percentiles(),
            engine_us: self.engine_times.percentiles(),
            max_wait_ticks: stats.max_wait_ticks,
            max_decisions_in_a_tick: stats.max_decisions_in_a_tick,
            late_batches: stats.late_batches,
            faults: stats.faults,
            memory_bytes: engine.memory().total(),
            action_checksum: format!("{:016x}", stats.action_checksum),
        }
    }
}

fn settings(options: &Options) -> Result<Settings, Error> {
    let spare_cores = || {
        std::thread::available_parallelism()
            .map_or(0, |cores| (cores.get() - 1).min(Pool::MAX_WORKERS))
    };
    let pool = Pool::new(options.threads.unwrap_or_else(spare_cores))?;
    let mut settings = Settings::default().pool(pool).seed(options.seed).lockstep(options.lockstep);
    if let Some(cap) = options.max_decisions {
        settings = settings.max_decisions(cap);
    }
    if let Some(micros) = options.budget_us {
        settings = settings.time_budget(Duration::from_micros(micros));
    }
    Ok(settings)
}
