//! What a 50 Hz frame pays for seven wide agents, and for a crowd with sensors. The three modes
//! take turns, a decision period each.

use crate::measure::{Tick, Ticking, median, micros, quantile, scene};
use crate::plot::{self, Series};
use crate::table::{Output, cells};
use std::path::PathBuf;
use throng::{Model, Settings};
use throng_benches::herd::Herd;
use throng_benches::{Result, synthetic};

const AGENTS: usize = 7;
const PERIOD: usize = 7;
/// The period of the `forage` scene.
const CROWD_PERIOD: usize = 5;
/// The ticks that the picture shows.
const PLOTTED_TICKS: usize = 50;

#[derive(clap::Args)]
pub(crate) struct Arguments {
    /// An ONNX policy, in place of one with layers of 1000-512-512-512-10
    #[arg(long, value_name = "FILE")]
    policy: Option<PathBuf>,
    /// The foragers in the sensing crowd
    #[arg(long, default_value_t = 5000)]
    agents: usize,
    /// Decision periods in each mode, at about 1 s for all modes of both
    #[arg(long, default_value_t = 100, value_parser = clap::value_parser!(u16).range(1..))]
    rounds: u16,
}

pub(crate) fn run(arguments: &Arguments, output: &Output) -> Result {
    wide_agents(arguments, output)?;
    sensing_crowd(arguments, output)
}

/// `forage`, with every agent deciding on the same tick, which is the worst case for a frame.
fn sensing_crowd(arguments: &Arguments, output: &Output) -> Result {
    let start = |name, workers, latency: usize| -> Result<_> {
        let mut simulation = scene("forage", |options| {
            options.agents = arguments.agents;
            options.threads = Some(workers);
            options.latency = (latency as u32).into();
            options.aligned = true;
        })?;
        // Each turn then begins with its deciding tick.
        while !(simulation.engine().tick() + 1).is_multiple_of(CROWD_PERIOD as u64) {
            simulation.tick();
        }
        Ok((name, simulation, Vec::new()))
    };
    let mut modes = [
        start("inline", 0, 0)?,
        start("sliced, no threads", 0, CROWD_PERIOD)?,
        start("in the background", 1, 1)?,
    ];
    for _ in 0..arguments.rounds {
        for (_, simulation, ticks) in &mut modes {
            ticks.extend(simulation.paced_ticks(CROWD_PERIOD));
        }
    }
    let headings = ["sensing crowd     ", "engine p50 µs", "p99 µs", "mean µs", "late batches"];
    let mut table = output.table("frame-crowd", &headings)?;
    let mut series = Vec::new();
    for (family, (name, simulation, ticks)) in modes.iter().enumerate() {
        let times = ticks.iter().map(Tick::engine);
        let [p50, p99] = [0.5, 0.99].map(|share| quantile(times.clone(), share));
        let mean = times.clone().sum::<f64>() / ticks.len() as f64;
        table.row(cells![
            *name,
            p50,
            p99,
            mean,
            simulation.engine().stats().late_batches as usize
        ])?;
        let shown = times.skip(ticks.len().saturating_sub(PLOTTED_TICKS));
        let points = shown.zip(1..).map(|(micros, tick)| (f64::from(tick), micros / 1000.0));
        series.push(Series { label: (*name).into(), family, points: points.collect() });
    }
    let Some(path) = output.path("frame-times.svg") else { return Ok(()) };
    let title = format!("What {} sensing agents take from each frame", arguments.agents);
    plot::bars(&path, &title, ["tick, at 50 Hz", "ms"], &series)
}

fn wide_agents(arguments: &Arguments, output: &Output) -> Result {
    let model = arguments
        .policy
        .as_ref()
        .map_or_else(|| synthetic::model(synthetic::WIDE, 0), Model::load)?;
    let start = |workers, latency: usize| -> Result<_> {
        let settings = Settings::default().workers(workers);
        let mut herd = Herd::new(settings, &model, AGENTS, |behavior| {
            behavior.every(PERIOD as u32).latency(latency as u32)
        })?;
        // Each later period then begins with its dispatching tick.
        herd.ticks(1 + 2 * PERIOD);
        Ok((herd, Vec::<Vec<Tick>>::new()))
    };
    let mut modes = [start(0, 0)?, start(1, 1)?, start(0, PERIOD)?];
    for _ in 0..arguments.rounds {
        modes.iter_mut().for_each(|(herd, periods)| periods.push(herd.paced_ticks(PERIOD)));
    }
    let [inline, background, sliced] = modes.map(|(_, periods)| periods);
    let reference = median(inline.iter().map(|ticks| ticks[0].engine()));
    let mut table = output.table(
        "frame",
        &["engine time on the calling thread ", "p50 µs", "p99 µs", "p50 % of inline"],
    )?;
    let mut report = |what: &str, periods: &[Vec<Tick>], figure: fn(&[Tick]) -> f64| {
        let [p50, p99] =
            [0.5, 0.99].map(|share| quantile(periods.iter().map(|ticks| figure(ticks)), share));
        table.row(cells![what, p50, p99, 100.0 * p50 / reference])
    };
    report("inline: the batch", &inline, |ticks| ticks[0].engine())?;
    report("inline: filling the tensor", &inline, |ticks| micros(ticks[0].stats.observe))?;
    report("background: the dispatching tick", &background, |ticks| ticks[0].engine())?;
    report("background: the landing tick", &background, |ticks| ticks[1].engine())?;
    report("sliced: the slowest tick", &sliced, |ticks| {
        quantile(ticks.iter().map(Tick::engine), 1.0)
    })?;
    report("sliced: all seven ticks", &sliced, |ticks| ticks.iter().map(Tick::engine).sum())
}
