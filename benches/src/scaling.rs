//! Agent count against speed, for each size of policy, each mode and each worker count.

use crate::measure::{
    self, Tick, Ticking, decisions_per_second, engine_bytes, micros, quantile, spare_cores,
};
use crate::plot::{self, Series};
use crate::table::{Cell, Output, Table, cells};
use clap::ValueEnum;
use std::time::{Duration, Instant};
use throng::{Behavior, Latency, Model, Policy, Settings, TickStats};
use throng_benches::herd::Herd;
use throng_benches::{Result, synthetic};

const PERIOD: u32 = 5;

#[derive(Clone, Copy, PartialEq, ValueEnum)]
enum Size {
    Small,
    Medium,
    Wide,
}

#[derive(Clone, Copy, PartialEq, ValueEnum)]
enum Mode {
    /// Staggered, at latency 0
    Now,
    /// Staggered, at latency 1
    NextTick,
    /// Aligned, at latency 0
    Aligned,
    /// Aligned, at latency 5: sliced, or in the background
    Spread,
    /// Staggered, landing when ready
    Ready,
    /// Staggered, at latency 0, within 5 ms a tick
    Budget,
}

impl Mode {
    fn apply(self, behavior: Behavior) -> Behavior {
        let behavior = behavior.every(PERIOD);
        match self {
            Self::Now => behavior,
            Self::NextTick => behavior.latency(1),
            Self::Aligned => behavior.aligned(2),
            Self::Spread => behavior.aligned(2).latency(PERIOD),
            Self::Ready => behavior.latency(Latency::WhenReady),
            Self::Budget => behavior.time_budget(Duration::from_millis(5)),
        }
    }
}

#[derive(clap::Args)]
pub(crate) struct Arguments {
    /// The agent counts
    #[arg(long, value_delimiter = ',', default_value = "1,10,100,1000,10000,100000,1000000")]
    #[arg(value_parser = clap::value_parser!(u32).range(1..=20_000_000))]
    agents: Vec<u32>,
    /// The sizes of policy
    #[arg(long, value_delimiter = ',', default_value = "small,medium,wide")]
    sizes: Vec<Size>,
    /// The scheduling modes, all at period 5
    #[arg(
        long,
        value_delimiter = ',',
        default_value = "now,next-tick,aligned,spread,ready,budget"
    )]
    modes: Vec<Mode>,
    /// The worker counts [default: from 0 to one fewer than the cores]
    #[arg(long, value_delimiter = ',')]
    workers: Vec<u8>,
    /// Skip a cell whose agents need more than this many billion multiply-adds to decide once
    #[arg(long, value_name = "BILLIONS", default_value_t = 30)]
    most_work: u32,
}

fn name(value: impl ValueEnum) -> String {
    value.to_possible_value().map_or_else(String::new, |value| value.get_name().to_owned())
}

/// Whole periods, for a fifth of a second and at least two.
fn steady_ticks(world: &mut impl Ticking) -> Vec<Tick> {
    let (mut ticks, start) = (Vec::new(), Instant::now());
    while ticks.len() < 2 * PERIOD as usize || start.elapsed() < Duration::from_millis(200) {
        ticks.extend(world.ticks(PERIOD as usize));
    }
    ticks
}

fn figures(ticks: &[Tick]) -> Vec<Cell> {
    let whole = |share| quantile(ticks.iter().map(|tick| tick.whole), share);
    let mean = |phase: fn(&TickStats) -> Duration| {
        ticks.iter().map(|tick| micros(phase(&tick.stats))).sum::<f64>() / ticks.len() as f64
    };
    Vec::from(cells![
        decisions_per_second(ticks),
        whole(0.5),
        whole(0.99),
        whole(1.0),
        mean(|stats| stats.collect),
        mean(|stats| stats.select),
        mean(|stats| stats.observe),
        mean(|stats| stats.dispatch),
        mean(|stats| stats.policy),
        ticks.iter().map(|tick| tick.allocations).sum::<usize>(),
    ])
}

struct Setup<'a> {
    size: Size,
    model: &'a Model,
    mode: Mode,
    workers: usize,
}

impl Setup<'_> {
    fn start(&self, agents: usize) -> Result<Herd> {
        let settings = Settings::default().workers(self.workers);
        let mut herd =
            Herd::new(settings, self.model, agents, |behavior| self.mode.apply(behavior))?;
        herd.ticks(1 + PERIOD as usize);
        Ok(herd)
    }

    fn labels(&self, agents: usize) -> [Cell; 4] {
        cells![&*name(self.size), &*name(self.mode), self.workers, agents]
    }

    /// Adds a row for each agent count, and returns each count's decisions a second.
    fn sweep(&self, arguments: &Arguments, table: &mut Table) -> Result<Vec<(f64, f64)>> {
        let work: u64 = self.model.step_costs().iter().sum();
        let is_affordable = |agents: &&u32| {
            u64::from(**agents) * work <= u64::from(arguments.most_work) * 1_000_000_000
        };
        let mut points = Vec::new();
        for agents in arguments.agents.iter().filter(is_affordable).map(|&agents| agents as usize) {
            let mut herd = self.start(agents)?;
            let ticks = steady_ticks(&mut herd);
            let bytes = engine_bytes(herd)? as f64 / agents as f64;
            table.row(
                self.labels(agents).into_iter().chain(figures(&ticks)).chain([bytes.into()]),
            )?;
            points.push((agents as f64, decisions_per_second(&ticks)));
        }
        Ok(points)
    }
}

pub(crate) fn run(arguments: &Arguments, output: &Output) -> Result {
    let chosen = Vec::from_iter(arguments.workers.iter().map(|&workers| usize::from(workers)));
    let worker_counts = if chosen.is_empty() { Vec::from_iter(0..=spare_cores()) } else { chosen };
    let layers = |size| [synthetic::SMALL, synthetic::MEDIUM, synthetic::WIDE][size as usize];
    let models: Result<Vec<_>> = arguments
        .sizes
        .iter()
        .map(|&size| Ok((size, synthetic::model(layers(size), 0)?)))
        .collect();
    let (models, mut setups) = (models?, Vec::new());
    for (size, model) in &models {
        for &mode in &arguments.modes {
            setups.extend(worker_counts.iter().map(|&workers| Setup {
                size: *size,
                model,
                mode,
                workers,
            }));
        }
    }

    let labels = ["policy", "mode     ", "workers", "agents "];
    let columns = [
        "decisions/s",
        "p50 µs ",
        "p99 µs ",
        "worst µs",
        "collect µs",
        "select µs",
        "observe µs",
        "dispatch µs",
        "in policy µs",
        "allocations",
        "bytes/agent",
    ];
    let (mut table, mut series) =
        (output.table("scaling", &[&labels[..], &columns].concat())?, Vec::new());
    for setup in &setups {
        let points = setup.sweep(arguments, &mut table)?;
        if setup.mode == arguments.modes[0]
            && [worker_counts.first(), worker_counts.last()].contains(&Some(&setup.workers))
        {
            let threads = if setup.workers == 0 {
                "1 thread".into()
            } else {
                format!("{} threads", setup.workers + 1)
            };
            let label = format!("{}, {threads}", setup.model.name());
            series.push(Series {
                label,
                family: setup.size as usize,
                is_faint: setup.workers == 0,
                points,
            });
        }
    }
    for &workers in &worker_counts {
        const AGENTS: usize = 20_000;
        let mut forage = measure::scene("forage", |options| {
            options.policy = throng_scenes::PolicyChoice::Scripted;
            (options.agents, options.threads) = (AGENTS, Some(workers));
            (options.period, options.latency) = (Some(PERIOD), 1.into());
        })?;
        let (ticks, bytes) =
            (forage.ticks(200), forage.engine().memory().total() as f64 / AGENTS as f64);
        let labels = cells!["forage", &*name(Mode::NextTick), workers, AGENTS];
        table.row(labels.into_iter().chain(figures(&ticks)).chain([bytes.into()]))?;
    }
    if let Some(path) = output.path("scaling.svg") {
        plot::log_log(&path, "Decisions a second, ECS included", "agents", &series)?;
    }

    // The other two modes keep any frame rate, by deciding less often.
    let mut table = output.table("most-agents-at-50-hz", &labels)?;
    for setup in setups.iter().filter(|setup| !matches!(setup.mode, Mode::Ready | Mode::Budget)) {
        let p99 = |agents| {
            // The first period lands batches that were started with no time to run.
            let ticks = setup.start(agents)?.paced_ticks(5 * PERIOD as usize);
            Ok(quantile(ticks[PERIOD as usize..].iter().map(|tick| tick.whole), 0.99))
        };
        let first = 500_000_000 / setup.model.step_costs().iter().sum::<u64>() as usize;
        table.row(setup.labels(measure::most_agents(first, 4, p99)?))?;
    }
    Ok(())
}
