//! Throng against ONNX Runtime, tract and rten: one thread, observations in, sampled actions out.

mod contest;
mod graph;
mod runtimes;
pub(crate) mod sweep;

use crate::measure::{Ticking, decisions_per_second, median};
use crate::table::{Cell, Output, cells};
use contest::{Contest, SPIN_WORK};
use ort::environment::Environment;
use runtimes::NAMES;
use std::path::PathBuf;
use throng::{Behavior, Settings};
use throng_benches::herd::Herd;
use throng_benches::onnxruntime::OnnxRuntimePolicy;
use throng_benches::{Result, synthetic};

#[derive(clap::Args)]
pub(crate) struct Arguments {
    /// ONNX policies, in place of the generated ones
    models: Vec<PathBuf>,
    /// ONNX Runtime's shared library, such as the one in the `capi` folder of its Python package
    #[arg(long, value_name = "FILE")]
    onnxruntime: PathBuf,
    /// The batch sizes
    #[arg(long, value_delimiter = ',', default_value = "1,7,64,1024")]
    #[arg(value_parser = clap::value_parser!(u16).range(1..))]
    rows: Vec<u16>,
    /// How many times the contenders take turns
    #[arg(long, default_value_t = 21, value_parser = clap::value_parser!(u16).range(1..))]
    rounds: u16,
}

impl Arguments {
    fn environment(&self) -> Result<Environment> {
        Ok(ort::init_from(&self.onnxruntime)?.with_telemetry(false).build()?)
    }

    /// The name and the bytes of each file that was given.
    fn files(&self) -> Result<Vec<(String, Vec<u8>)>> {
        let read = |path: &PathBuf| {
            let bytes = std::fs::read(path)
                .map_err(|cause| format!("cannot read {}: {cause}", path.display()))?;
            Ok((path.file_stem().unwrap_or_default().to_string_lossy().into_owned(), bytes))
        };
        self.models.iter().map(read).collect()
    }
}

pub(crate) fn run(arguments: &Arguments, output: &Output) -> Result {
    let environment = &arguments.environment()?;
    let mut files = arguments.files()?;
    if files.is_empty() {
        let sizes =
            [("small", synthetic::SMALL), ("medium", synthetic::MEDIUM), ("wide", synthetic::WIDE)];
        files.extend(sizes.map(|(name, sizes)| (name.to_owned(), synthetic::onnx(sizes, 0))));
    }
    let headings = [
        "model             ",
        "rows",
        "f32 µs ",
        "int16 µs",
        "ONNX Runtime µs",
        "tract µs",
        "rten µs",
        "f32 lead",
        "int16 lead",
        "peak GFLOP/s",
        "f32 % of peak",
    ];
    let (mut table, mut leads) = (output.table("peers", &headings)?, Vec::new());
    for (name, bytes) in files {
        let contest = Contest::new(environment, &name, bytes)?;
        for rows in arguments.rows.iter().map(|&rows| usize::from(rows)) {
            let rounds = contest.race(rows, arguments.rounds, NAMES.len())?;
            let over_rounds =
                |figure: &dyn Fn(&[f64]) -> f64| median(rounds.iter().map(|round| figure(round)));
            let times = [0, 1, 2, 3, 4].map(|contender| over_rounds(&|round| round[contender]));
            let best =
                (2..5).min_by(|&a, &b| times[a].abs().total_cmp(&times[b].abs())).unwrap_or(2);
            let lead = [0, 1].map(|ours| over_rounds(&|round| round[best] / round[ours]));
            let work = contest.dense_work().map_or(f64::NAN, |work| (work * rows) as f64);
            let share =
                over_rounds(&|round| 100.0 * (work / round[0]) / (SPIN_WORK as f64 / round[5]));
            let peak = over_rounds(&|round| 2e-3 * SPIN_WORK as f64 / round[5]);
            table.row(
                cells![&*name, rows].into_iter().chain(
                    [&times[..], &lead, &[peak, share]].concat().into_iter().map(Cell::from),
                ),
            )?;
            leads.push((rows, lead));
        }
    }
    let mut table =
        output.table("peers-geometric-mean", &["cells          ", "f32 lead", "int16 lead"])?;
    for (cells, fewest_rows) in [("all", 0), ("64 rows or more", 64)] {
        let chosen = Vec::from_iter(leads.iter().filter(|(rows, _)| *rows >= fewest_rows));
        let mean = |ours: usize| {
            (chosen.iter().map(|(_, lead)| lead[ours].ln()).sum::<f64>() / chosen.len() as f64)
                .exp()
        };
        table.row(cells![cells, mean(0), mean(1)])?;
    }
    inside_the_engine(environment, output)
}

/// The same world, with only the policy exchanged.
fn inside_the_engine(environment: &Environment, output: &Output) -> Result {
    let headings = ["agents", "policy      ", "decisions a second", "allocations a tick in Rust"];
    let (mut table, model) =
        (output.table("peers-in-the-engine", &headings)?, synthetic::model(synthetic::SMALL, 0)?);
    for agents in [7, 10_000] {
        let peer =
            OnnxRuntimePolicy::new(environment.clone(), synthetic::onnx(synthetic::SMALL, 0));
        let settings = || Settings::default().workers(0);
        let mut herds = [
            ("Throng", Herd::new(settings(), &model, agents, |behavior| behavior)?, Vec::new()),
            (
                NAMES[0],
                Herd::with_spec(settings(), model.spec(), agents, |behavior: Behavior| {
                    behavior.policy(peer)
                })?,
                Vec::new(),
            ),
        ];
        for _ in 0..21 {
            herds
                .iter_mut()
                .for_each(|(_, herd, rounds)| rounds.push(herd.ticks(2 + 10_000 / agents)));
        }
        for (name, herd, rounds) in herds {
            if herd.engine().stats().faults > 0 {
                return Err(format!("{name} had faults").into());
            }
            let allocations =
                median(rounds.iter().flatten().map(|tick| tick.allocations as f64)) as usize;
            table.row(cells![
                agents,
                name,
                median(rounds.iter().map(|ticks| decisions_per_second(ticks))),
                allocations
            ])?;
        }
    }
    Ok(())
}
