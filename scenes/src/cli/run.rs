//! `throng run`.

use crate::options::{self, Changes, parse_count, parse_latency};
use crate::{Catalog, Error, PolicyChoice, Simulation};
use indicatif::{ProgressBar, ProgressStyle};
use std::ops::RangeInclusive;
use std::path::{Path, PathBuf};
use throng::Latency;

fn count(range: RangeInclusive<u64>) -> impl Fn(&str) -> Result<u64, String> + Clone {
    move |text| parse_count(text, range.clone())
}

/// Options that are left out come from the scene's file.
#[derive(clap::Args)]
#[command(allow_negative_numbers = true)]
pub(super) struct Arguments {
    /// A scene's name, or a RON file
    scene: PathBuf,
    /// How many agents
    #[arg(long, value_name = "N", value_parser = count(options::AGENTS))]
    agents: Option<u64>,
    /// How many ticks to run
    #[arg(long, value_name = "N", value_parser = count(options::TICKS))]
    ticks: Option<u64>,
    /// Seeds the policy's noise and the scene
    #[arg(long, value_name = "S", value_parser = count(0..=u64::MAX))]
    seed: Option<u64>,
    /// An ONNX file, or scripted, random or default
    #[arg(long, value_name = "FILE")]
    policy: Option<PathBuf>,
    /// Background workers; 0 means none [default: one fewer than the cores]
    #[arg(long, value_name = "N", value_parser = count(options::THREADS))]
    threads: Option<u64>,
    /// Ticks between an agent's decisions
    #[arg(long, value_name = "N", value_parser = count(options::PERIOD))]
    period: Option<u64>,
    /// Ticks until an action lands, or `ready`
    #[arg(long, value_name = "K", value_parser = parse_latency)]
    latency: Option<Latency>,
    /// Turn the sampling noise off
    #[arg(long)]
    greedy: bool,
    /// Let all agents decide on the same ticks, and not staggered
    #[arg(long)]
    aligned: bool,
    /// Cap the decisions on one tick
    #[arg(long, value_name = "N", value_parser = count(options::AGENTS))]
    max_decisions: Option<u64>,
    /// Keep the engine within this many microseconds a tick
    #[arg(long, value_name = "N", value_parser = count(options::BUDGET_US))]
    budget_us: Option<u64>,
    /// Give the same bits on every CPU
    #[arg(long)]
    lockstep: bool,
    /// Pace the ticks to the clock
    #[arg(long)]
    realtime: bool,
    /// Print the report as one JSON object
    #[arg(long)]
    json: bool,
}

pub(super) fn run(catalog: &Catalog, arguments: Arguments) -> Result<String, Error> {
    let Arguments {
        agents, ticks, seed, threads, period, latency, max_decisions, budget_us, ..
    } = arguments;
    let flags = [arguments.greedy, arguments.aligned, arguments.lockstep, arguments.realtime];
    let [greedy, aligned, lockstep, realtime] = flags.map(|given| given.then_some(true));
    let policy = arguments.policy.map(|policy| PolicyChoice::parse(&policy, Path::new("")));
    let mut scene = catalog.open(&arguments.scene)?;
    scene.options = scene.options.with(Changes {
        agents,
        ticks,
        seed,
        policy,
        threads,
        period,
        latency,
        greedy,
        aligned,
        max_decisions,
        budget_us,
        lockstep,
        realtime,
    });
    let mut simulation = Simulation::new(&scene)?;
    // It draws on stderr, and only if that is a terminal.
    let bar = ProgressBar::new(scene.options.ticks);
    if let Ok(style) =
        ProgressStyle::with_template("{wide_bar} tick {human_pos} of {human_len}, {eta} left")
    {
        bar.set_style(style);
    }
    let report = simulation.run(|tick| bar.set_position(tick));
    bar.finish_and_clear();
    if arguments.json { super::json_line(&report) } else { Ok(report.to_string()) }
}
