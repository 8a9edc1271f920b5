//! Runs a scene with no window, tick by tick, and measures it.

use crate::breakdown::breakdown;
use crate::report::Timings;
use crate::score::Tally;
use crate::{
    Canvas, Error, Launch, LoadedScene, Options, PolicyChoice, Report, ScoredEpisode, memory,
};
use bevy_app::App;
use bevy_ecs::prelude::*;
use bevy_ecs::schedule::SingleThreadedExecutor;
use bevy_platform::time::Instant;
use bevy_time::{Fixed, Time, TimePlugin, TimeUpdateStrategy};
use std::time::Duration;
use throng::training::Status;
use throng::{Engine, Pool, Settings, ThrongPlugin};

/// One run of a scene.
pub struct Simulation {
    pub(crate) app: App,
    scene: LoadedScene,
    model_hash: u64,
    tick_length: Duration,
    started: Option<Instant>,
    elapsed: Duration,
    tick_times: Timings,
    engine_times: Timings,
    /// The policy's episodes, then the opponent's.
    tallies: [Tally; 2],
}

impl Simulation {
    /// Builds the scene's world, and loads its policy.
    ///
    /// # Errors
    /// If an option is invalid, or the policy cannot be loaded or does not fit.
    pub fn new(scene: &LoadedScene) -> Result<Self, Error> {
        let LoadedScene { options, entry, .. } = scene;
        options.check()?;
        entry.check(options).map_err(|(_, cause)| Error::Input(cause))?;
        let opponent = options.opponent.as_ref().unwrap_or(&PolicyChoice::Scripted);
        let launch = Launch {
            options,
            parameters: &scene.parameters,
            policy: scene.scene.policy(&options.policy, options)?,
            opponent: (entry.has_opponent && *opponent != PolicyChoice::SelfPlay)
                .then(|| scene.scene.policy(opponent, options))
                .transpose()?,
        };
        let tick_length = Duration::from_secs(1) / entry.ticks_per_second;
        memory::check(0, "the scene's world")?;
        let mut app = App::new();
        app.add_plugins((TimePlugin, ThrongPlugin::new(settings(options)?)))
            .insert_resource(Time::<Fixed>::from_duration(tick_length))
            .insert_resource(TimeUpdateStrategy::FixedTimesteps(1));
        scene.scene.install(&mut app, &launch)?;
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
            scene: scene.clone(),
            model_hash: launch.policy.fingerprint(),
            tick_length,
            started: None,
            elapsed: Duration::ZERO,
            tick_times: Timings::new(),
            engine_times: Timings::new(),
            tallies: Default::default(),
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

    /// How many ticks have run.
    pub fn ticks_run(&self) -> u64 {
        self.tick_times.len()
    }

    /// The episodes that finished on the last tick.
    pub fn episodes(&self) -> impl Iterator<Item = ScoredEpisode> + '_ {
        episodes(&self.scene, self.app.world())
    }

    pub(crate) fn paint(&mut self, canvas: &mut Canvas) {
        self.scene.scene.paint(self.app.world_mut(), canvas);
    }

    /// The extent of the whole drawing, and the place of every agent.
    pub(crate) fn survey(&mut self) -> Canvas {
        let mut survey = Canvas::new(None);
        self.paint(&mut survey);
        survey
    }

    pub(crate) fn agents(&self) -> usize {
        let engine = self.engine();
        engine.behaviors().map(|behavior| engine.agent_count(behavior)).sum()
    }

    /// Runs one tick. In real time, it first sleeps until the tick is due.
    pub fn tick(&mut self) {
        let started = *self.started.get_or_insert_with(Instant::now);
        if self.scene.options.realtime {
            let due = self.tick_length.mul_f64(self.ticks_run() as f64);
            std::thread::sleep(due.saturating_sub(started.elapsed()));
        }
        let start = Instant::now();
        self.app.update();
        self.tick_times.record(start.elapsed());
        self.engine_times.record(self.engine().stats().last_tick.engine());
        for scored in episodes(&self.scene, self.app.world()) {
            self.tallies[usize::from(scored.is_opponent)].add(&scored);
        }
        if matches!(self.engine().training(), Status::Training) {
            self.serve_trainer();
        }
        self.elapsed = started.elapsed();
    }

    /// Runs the ticks that the options ask for, calling `progress` with the count after each.
    pub fn run(&mut self, mut progress: impl FnMut(u64)) -> Report {
        while self.ticks_run() < self.scene.options.ticks {
            self.tick();
            progress(self.ticks_run());
        }
        self.report()
    }

    /// The figures so far.
    pub fn report(&self) -> Report {
        let (engine, seconds) = (self.engine(), self.elapsed.as_secs_f64());
        let (stats, agents, options) = (engine.stats(), self.agents(), &self.scene.options);
        let kernel = if options.lockstep { options.kernel.lockstep() } else { options.kernel };
        let [score, opponent_score] = self.tallies.each_ref().map(Tally::score);
        Report {
            scene: self.scene.entry.name,
            agents,
            ticks: self.ticks_run(),
            stopped_early: self.ticks_run() < options.ticks,
            seed: options.seed,
            threads: engine.pool().workers(),
            kernel: kernel.name(),
            model_hash: format!("{:016x}", self.model_hash),
            seconds,
            decisions: stats.decisions,
            decisions_per_second: if seconds > 0.0 {
                stats.decisions as f64 / seconds
            } else {
                0.0
            },
            episodes: self.tallies.iter().map(Tally::episodes).sum(),
            unfinished_episodes: agents,
            mean_episode_reward: score.mean_reward,
            score,
            opponent_score: self.scene.entry.has_opponent.then_some(opponent_score),
            tick_us: self.tick_times.percentiles(),
            engine_us: self.engine_times.percentiles(),
            parts_us: breakdown(engine, self.ticks_run()),
            max_wait_ticks: stats.max_wait_ticks,
            max_decisions_in_a_tick: stats.max_decisions_in_a_tick,
            late_batches: stats.late_batches,
            faults: stats.faults,
            memory_bytes: engine.memory().total(),
            action_checksum: format!("{:016x}", stats.action_checksum),
        }
    }
}

fn episodes<'a>(scene: &'a LoadedScene, world: &'a World) -> impl Iterator<Item = ScoredEpisode> {
    let engine = world.resource::<Engine>();
    let finished = engine.behaviors().flat_map(|behavior| engine.finished_episodes(behavior));
    finished.map(|episode| scene.scene.judge(episode, world))
}

pub(crate) fn default_workers() -> usize {
    let spare_cores = memory::threads::cores() - 1;
    spare_cores.min(Pool::MAX_WORKERS).min(memory::threads::affordable())
}

fn settings(options: &Options) -> Result<Settings, Error> {
    let workers = options.threads.unwrap_or_else(default_workers);
    memory::threads::check(workers, format_args!("the stacks and heaps of {workers} workers"))?;
    let pool = Pool::new(workers)?;
    let mut settings = Settings::default().pool(pool).seed(options.seed).lockstep(options.lockstep);
    if let Some(cap) = options.max_decisions {
        settings = settings.max_decisions(cap);
    }
    if let Some(micros) = options.budget_us {
        settings = settings.time_budget(Duration::from_micros(micros));
    }
    Ok(settings)
}
