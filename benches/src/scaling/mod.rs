//! Agent count against speed, for each size of policy, each mode and each worker count.

pub(crate) mod ceiling;
mod setup;

use crate::measure::{
    Tick, Ticking, decisions_per_second, median, micros, most_agents, quantile, spare_cores,
};
use crate::plot::{self, Panel, Series};
use crate::table::{Cell, Output, cells};
use ceiling::Ceiling;
use setup::{Mode, PERIOD, Setup, Size, name, take_turn};
use std::time::Duration;
use throng::TickStats;
use throng_benches::Result;

const LABELS: [&str; 4] = ["policy", "mode     ", "workers", "agents "];
const FIGURES: [&str; 13] = [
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
    "spread %",
    "ceiling/s",
];

#[derive(clap::Args)]
pub(crate) struct Arguments {
    /// Time each cell and each search for long enough to publish, which takes several times as long
    #[arg(long)]
    full: bool,
    /// The agent counts
    #[arg(long, value_delimiter = ',', default_value = "1,10,100,1000,10000,100000,1000000")]
    #[arg(value_parser = clap::value_parser!(u32).range(1..=20_000_000))]
    agents: Vec<u32>,
    /// The sizes of policy
    #[arg(long, value_delimiter = ',', default_value = "small,medium,wide,forage")]
    sizes: Vec<Size>,
    /// The scheduling modes, all at period 5. The first is plotted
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

/// How long each figure is measured for.
#[derive(Clone, Copy)]
struct Effort {
    rounds: usize,
    turn: Duration,
    /// The ticks for which a count of agents must hold the frame rate.
    paced_ticks: usize,
    /// The search ends when it is within this share of the most agents.
    tolerance: f64,
}

impl Effort {
    const QUICK: Self =
        Self { rounds: 3, turn: Duration::from_millis(40), paced_ticks: 25, tolerance: 0.1 };
    const FULL: Self =
        Self { rounds: 11, turn: Duration::from_millis(80), paced_ticks: 200, tolerance: 0.03 };
}

/// One world, and what it has shown so far.
struct Trial {
    setup: Setup,
    agents: usize,
    world: Box<dyn Ticking>,
    ceiling: Option<Ceiling>,
    ticks: Vec<Tick>,
    /// Decisions a second, for each round.
    rates: Vec<f64>,
    ceiling_rates: Vec<f64>,
}

impl Trial {
    fn new(setup: Setup, agents: usize, has_ceiling: bool) -> Result<Self> {
        Ok(Self {
            setup,
            agents,
            world: setup.start(agents)?,
            ceiling: if has_ceiling { Ceiling::start(setup, agents)? } else { None },
            ticks: Vec::new(),
            rates: Vec::new(),
            ceiling_rates: Vec::new(),
        })
    }

    fn take_turn(&mut self, length: Duration) -> Result {
        let ticks = take_turn(&mut *self.world, length);
        self.rates.push(decisions_per_second(&ticks));
        self.ticks.extend(ticks);
        if let Some(ceiling) = &mut self.ceiling {
            self.ceiling_rates.push(ceiling.take_turn(length)?);
        }
        Ok(())
    }

    /// NaN if most turns began no decision, because a batch that lands when ready outlasted them.
    fn rate(&self) -> f64 {
        let rate = median(self.rates.iter().copied());
        if rate > 0.0 { rate } else { f64::NAN }
    }

    /// NaN if it has none.
    fn ceiling_rate(&self) -> f64 {
        median(self.ceiling_rates.iter().copied())
    }

    fn figures(&self) -> [Cell; 13] {
        let ticks = &self.ticks;
        let rate = |share| quantile(self.rates.iter().copied(), share);
        let whole = |share| quantile(ticks.iter().map(|tick| tick.whole), share);
        let mean = |phase: fn(&TickStats) -> Duration| {
            ticks.iter().map(|tick| micros(phase(&tick.stats))).sum::<f64>() / ticks.len() as f64
        };
        cells![
            self.rate(),
            whole(0.5),
            whole(0.99),
            whole(1.0),
            mean(|stats| stats.collect),
            mean(|stats| stats.select),
            mean(|stats| stats.observe),
            mean(|stats| stats.dispatch),
            mean(|stats| stats.policy),
            ticks.iter().map(|tick| tick.allocations).sum::<usize>(),
            self.world.engine().memory().total() as f64 / self.agents as f64,
            100.0 * (rate(0.75) - rate(0.25)) / self.rate(),
            self.ceiling_rate(),
        ]
    }
}

fn labels(setup: Setup, agents: usize) -> [Cell; 4] {
    cells![&*name(setup.size), &*name(setup.mode), setup.workers, agents]
}

/// The lines for the fewest and the most workers, and the ceiling of the latter.
fn panel(size: Size, trials: &[Trial], worker_counts: &[usize]) -> Panel {
    let line = |label, family, workers, rate: fn(&Trial) -> f64| {
        let own = trials.iter().filter(|trial| trial.setup.workers == workers);
        let points = own.map(|trial| (trial.agents as f64, rate(trial)));
        Series { label, family, points: points.filter(|point| point.1.is_finite()).collect() }
    };
    let threads = |workers| match workers {
        0 => "1 thread".to_owned(),
        _ => format!("{} threads", workers + 1),
    };
    let (fewest, most) = (worker_counts[0], worker_counts[worker_counts.len() - 1]);
    let mut series = vec![line(threads(fewest), 0, fewest, Trial::rate)];
    if most > fewest {
        series.push(line(threads(most), 1, most, Trial::rate));
    }
    if most > 0 {
        series.push(line(format!("{} separate processes", most + 1), 2, most, Trial::ceiling_rate));
    }
    Panel { title: size.title(), series }
}

/// The benchmark, with every default filled in.
struct Plan<'a> {
    arguments: &'a Arguments,
    effort: Effort,
    worker_counts: Vec<usize>,
}

impl Plan<'_> {
    fn setups(&self, size: Size, mode: Mode) -> impl Iterator<Item = Setup> {
        self.worker_counts.iter().map(move |&workers| Setup { size, mode, workers })
    }

    /// Times every count of agents and of workers in turn, so that a slow spell falls on all alike.
    fn trials(&self, size: Size, mode: Mode) -> Result<Vec<Trial>> {
        let most_agents = u64::from(self.arguments.most_work) * 1_000_000_000 / size.work();
        let mut trials = Vec::new();
        for setup in self.setups(size, mode) {
            for &agents in &self.arguments.agents {
                if u64::from(agents) <= most_agents {
                    trials.push(Trial::new(
                        setup,
                        agents as usize,
                        mode == self.arguments.modes[0],
                    )?);
                }
            }
        }
        for _ in 0..self.effort.rounds {
            trials.iter_mut().try_for_each(|trial| trial.take_turn(self.effort.turn))?;
        }
        Ok(trials)
    }

    fn rates(&self, output: &Output) -> Result {
        let mut table = output.table("scaling", &[&LABELS[..], &FIGURES].concat())?;
        let mut panels = Vec::new();
        for &size in &self.arguments.sizes {
            for &mode in &self.arguments.modes {
                let trials = self.trials(size, mode)?;
                for trial in &trials {
                    table.row(
                        labels(trial.setup, trial.agents).into_iter().chain(trial.figures()),
                    )?;
                }
                if mode == self.arguments.modes[0] {
                    panels.push(panel(size, &trials, &self.worker_counts));
                }
            }
        }
        let Some(path) = output.path("scaling.svg") else { return Ok(()) };
        plot::lines(&path, "Decisions a second, ECS included", "agents", &panels)
    }

    fn searches(&self, output: &Output) -> Result {
        let mut table = output.table("most-agents-at-50-hz", &LABELS)?;
        for &size in &self.arguments.sizes {
            let modes = self.arguments.modes.iter().filter(|mode| !mode.adapts());
            for setup in modes.flat_map(|&mode| self.setups(size, mode)) {
                let p99 = |agents| {
                    let mut world = setup.start(agents)?;
                    // The first period lands batches that were started with no time to run.
                    world.paced_ticks(PERIOD as usize);
                    Ok(world.paced_p99(self.effort.paced_ticks))
                };
                let first = (500_000_000 / size.work()) as usize;
                table.row(labels(setup, most_agents(first, self.effort.tolerance, p99)?))?;
            }
        }
        Ok(())
    }
}

pub(crate) fn run(arguments: &Arguments, output: &Output) -> Result {
    let mut worker_counts = Vec::from_iter(arguments.workers.iter().copied().map(usize::from));
    if worker_counts.is_empty() {
        worker_counts.extend(0..=spare_cores());
    }
    worker_counts.sort_unstable();
    worker_counts.dedup();
    let effort = if arguments.full { Effort::FULL } else { Effort::QUICK };
    let plan = Plan { arguments, effort, worker_counts };
    plan.rates(output)?;
    plan.searches(output)
}
