//! What learning during play adds to the caller's time, beside the same crowd with its model alone.

use crate::measure::{Tick, Ticking, quantile};
use crate::table::{Output, cells};
use std::time::Duration;
use throng::PlayLearning;
use throng_benches::Result;
use throng_scenes::{Catalog, PolicyChoice, Simulation};

/// The runs take turns at this many ticks, so that all meet the same noise from the machine.
const TURN_TICKS: usize = 250;
/// Spawning grows some buffers in the first episodes.
const WARM_UP_TICKS: usize = 2100;

#[derive(clap::Args)]
pub(crate) struct Arguments {
    /// How many agents
    #[arg(long, value_name = "N", default_value_t = 1000)]
    agents: usize,
    /// How many turns of 250 ticks each run gets
    #[arg(long, value_name = "N", default_value_t = 8)]
    turns: usize,
}

#[derive(Clone, Copy)]
enum Mode {
    Off,
    FixedTick,
    BudgetMicros(u64),
}

impl Mode {
    fn label(self) -> String {
        match self {
            Self::Off => "off".into(),
            Self::FixedTick => "on a fixed tick".into(),
            Self::BudgetMicros(micros) => format!("within {micros} µs"),
        }
    }

    fn apply(self, learning: PlayLearning) -> Option<PlayLearning> {
        match self {
            Self::Off => None,
            Self::FixedTick => Some(learning),
            Self::BudgetMicros(micros) => Some(learning.time_budget(Duration::from_micros(micros))),
        }
    }
}

fn start(agents: usize, workers: usize, mode: Mode) -> Result<Simulation> {
    let mut scene = Catalog::builtin().open("forage")?;
    scene.options.agents = agents;
    scene.options.threads = Some(workers);
    scene.options.policy = PolicyChoice::Trained;
    let mut simulation = Simulation::new(&scene)?;
    if let Some(learning) = mode.apply(scene.play_learning()?) {
        simulation.start_learning(&learning)?;
    }
    simulation.ticks(WARM_UP_TICKS);
    Ok(simulation)
}

fn updates(simulation: &Simulation) -> usize {
    let engine = simulation.engine();
    engine
        .behaviors()
        .filter_map(|id| engine.learning_progress(id))
        .map(|it| it.updates as usize)
        .sum()
}

pub(crate) fn run(arguments: &Arguments, output: &Output) -> Result {
    let headings = [
        "workers",
        "learning       ",
        "p50 µs",
        "p99 µs",
        "added to p99",
        "updates",
        "allocations",
    ];
    let mut table = output.table("learning", &headings)?;
    let with_a_worker = [Mode::Off, Mode::FixedTick];
    let with_none = [Mode::Off, Mode::BudgetMicros(500), Mode::BudgetMicros(1000), Mode::FixedTick];
    for (workers, modes) in [(1, &with_a_worker[..]), (0, &with_none[..])] {
        let runs = modes.iter().map(|&mode| start(arguments.agents, workers, mode));
        let mut runs = runs.collect::<Result<Vec<_>>>()?;
        let updates_before = Vec::from_iter(runs.iter().map(updates));
        let mut ticks = Vec::from_iter(runs.iter().map(|_| Vec::new()));
        for _ in 0..arguments.turns {
            for (run, ticks) in runs.iter_mut().zip(&mut ticks) {
                ticks.extend(run.paced_ticks(TURN_TICKS));
            }
        }
        let engine_time = |ticks: &[Tick], share| quantile(ticks.iter().map(Tick::engine), share);
        let without = engine_time(&ticks[0], 0.99);
        for (index, mode) in modes.iter().enumerate() {
            let [p50, p99] = [0.5, 0.99].map(|share| engine_time(&ticks[index], share));
            let made = updates(&runs[index]) - updates_before[index];
            let allocations: usize = ticks[index].iter().map(|tick| tick.allocations).sum();
            table.row(cells![
                workers,
                &*mode.label(),
                p50,
                p99,
                p99 - without,
                made,
                allocations
            ])?;
        }
    }
    Ok(())
}
