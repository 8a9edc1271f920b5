//! Seven wide agents at 50 Hz. The three modes take turns, a decision period each.

use crate::measure::{Tick, Ticking, median, micros, quantile};
use crate::table::{Output, cells};
use std::path::PathBuf;
use throng::{Model, Settings};
use throng_benches::herd::Herd;
use throng_benches::{Result, synthetic};

const AGENTS: usize = 7;
const PERIOD: usize = 7;

#[derive(clap::Args)]
pub(crate) struct Arguments {
    /// An ONNX policy, in place of one with layers of 1000-512-512-512-10
    #[arg(long, value_name = "FILE")]
    policy: Option<PathBuf>,
    /// Decision periods in each mode, at 0.42 s for the three
    #[arg(long, default_value_t = 100, value_parser = clap::value_parser!(u16).range(1..))]
    rounds: u16,
}

pub(crate) fn run(arguments: &Arguments, output: &Output) -> Result {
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
    report("sliced: the dearest tick", &sliced, |ticks| {
        quantile(ticks.iter().map(Tick::engine), 1.0)
    })?;
    report("sliced: all seven ticks", &sliced, |ticks| ticks.iter().map(Tick::engine).sum())
}
