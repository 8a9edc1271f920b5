//! Throng against ONNX Runtime, tract and rten: one thread, observations in, sampled actions out.

mod graph;
mod runtimes;

use crate::measure::{Ticking, decisions_per_second, median, time};
use crate::table::{Cell, Output, cells};
use graph::Graph;
use ort::environment::Environment;
use runtimes::{Input, NAMES, Peer};
use std::path::PathBuf;
use throng::policies::{Draws, Kernel, ModelSource, Precision};
use throng::{Behavior, Settings};
use throng_benches::bare::BarePolicy;
use throng_benches::herd::Herd;
use throng_benches::onnxruntime::OnnxRuntimePolicy;
use throng_benches::{Result, synthetic};

/// Each contender gets about this long in a round.
const TURN_MICROS: f64 = 3000.0;
const SPIN_WORK: usize = 50_000_000;

#[derive(clap::Args)]
pub(crate) struct Arguments {
    /// ONNX policies, in place of the three generated ones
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

struct Contest<'a> {
    environment: &'a Environment,
    source: ModelSource,
    graph: Graph,
}

impl Contest<'_> {
    /// The peers for one batch size. Each has been checked against Throng; one that cannot run the
    /// graph is `None`.
    fn peers(&self, rows: usize) -> Result<Vec<Option<Box<dyn Peer>>>> {
        let compared = self.graph.before_the_noise();
        let mut probe = self.source.probe(&compared)?;
        let (layout, results) = (probe.inputs().clone(), probe.outputs().clone());
        let (mut draws, mut batch) = (Draws::new(0), Vec::new());
        for field in (0..rows).flat_map(|_| layout.fields()) {
            batch.extend(field.columns().map(|_| {
                if field.name() == "action_masks" { 1.0 } else { draws.range(-1.0..1.0) }
            }));
        }
        let mut expected = vec![0.0; rows * results.width()];
        probe.run(rows, &batch, &mut expected);
        let column = |values: &[f32], columns: std::ops::Range<usize>| {
            Vec::from_iter(
                values.chunks(values.len() / rows).flat_map(|row| row[columns.clone()].to_vec()),
            )
        };
        let start = |peer, outputs: &[String]| {
            let (file, names) = self.graph.file(outputs, rows);
            let fields = names.iter().filter_map(|name| layout.field(name));
            let inputs = Vec::from_iter(fields.map(|field| Input {
                name: field.name().to_owned(),
                shape: [&[rows], &field.shape().dims()[1..]].concat(),
                values: column(&batch, field.columns()),
            }));
            runtimes::start(peer, self.environment, &file, &inputs)
        };
        let mut peers = Vec::new();
        for (index, name) in NAMES.into_iter().enumerate() {
            let attempt = || -> Result<_> {
                let (outputs, mut peer) =
                    (start(index, &compared)?.outputs()?, start(index, &self.graph.decision())?);
                peer.time(1)?;
                Ok((outputs, peer))
            };
            let Ok((outputs, peer)) =
                attempt().inspect_err(|cause| eprintln!("{name} cannot run this: {cause:?}"))
            else {
                peers.push(None);
                continue;
            };
            let ours = Vec::from_iter(
                results.fields().iter().flat_map(|field| column(&expected, field.columns())),
            );
            let (theirs, is_near) =
                (outputs.concat(), |(a, b): (&f32, &f32)| (a - b).abs() <= 1e-3 * (1.0 + b.abs()));
            if ours.len() != theirs.len() || !ours.iter().zip(&theirs).all(is_near) {
                return Err(
                    format!("{name} and Throng disagree on {compared:?} at {rows} rows").into()
                );
            }
            peers.push(Some(peer));
        }
        Ok(peers)
    }

    /// For each round, the microseconds of a call: f32, int16, each peer, and the peak loop.
    fn race(&self, rows: usize, rounds: u16) -> Result<Vec<Vec<f64>>> {
        let mut contenders: Vec<Box<dyn FnMut(usize) -> Result<f64>>> = Vec::new();
        for precision in [Precision::F32, Precision::Int16] {
            let model = self.source.clone().precision(precision).compile()?;
            let mut policy = BarePolicy::new(model.clone(), model.spec(), rows)?;
            contenders.push(Box::new(move |calls| {
                Ok(time(|| (0..calls).for_each(|_| policy.run(|_| {}))))
            }));
        }
        for mut peer in self.peers(rows)? {
            contenders.push(Box::new(move |calls| {
                peer.as_mut().map_or(Ok(f64::NAN), |peer| peer.time(calls))
            }));
        }
        contenders.push(Box::new(|calls| Ok(time(|| Kernel::best().spin(calls * SPIN_WORK)))));
        let mut round = || {
            let turn = |contender: &mut Box<dyn FnMut(usize) -> Result<f64>>| {
                // This first call also brings the contender's weights back into cache.
                let calls = ((TURN_MICROS / contender(1)?) as usize).max(1);
                Ok(contender(calls)? / calls as f64)
            };
            contenders.iter_mut().map(turn).collect()
        };
        (0..rounds).map(|_| round()).collect()
    }
}

pub(crate) fn run(arguments: &Arguments, output: &Output) -> Result {
    let environment = &ort::init_from(&arguments.onnxruntime)?.with_telemetry(false).build()?;
    let mut files = Vec::new();
    for path in &arguments.models {
        let bytes = std::fs::read(path)
            .map_err(|cause| format!("cannot read {}: {cause}", path.display()))?;
        files.push((path.file_stem().unwrap_or_default().to_string_lossy().into_owned(), bytes));
    }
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
        let contest = Contest {
            environment,
            graph: Graph::decode(&bytes)?,
            source: ModelSource::from_bytes(&name, bytes)?,
        };
        for rows in arguments.rows.iter().map(|&rows| usize::from(rows)) {
            let rounds = contest.race(rows, arguments.rounds)?;
            let over_rounds =
                |figure: &dyn Fn(&[f64]) -> f64| median(rounds.iter().map(|round| figure(round)));
            let times = [0, 1, 2, 3, 4].map(|contender| over_rounds(&|round| round[contender]));
            let best =
                (2..5).min_by(|&a, &b| times[a].abs().total_cmp(&times[b].abs())).unwrap_or(2);
            let lead = [0, 1].map(|ours| over_rounds(&|round| round[best] / round[ours]));
            let work = contest.graph.dense_work().map_or(f64::NAN, |work| (work * rows) as f64);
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
