//! `throng eval`: every model on every seed, in parallel, printed in order as they finish.

use super::rows::{Format, Row, Rows};
use super::scene_arguments::{SceneArguments, count, policy};
use crate::options::{self, Changes};
use crate::{Catalog, Error, LoadedScene, PolicyChoice, Simulation, memory};
use rayon::iter::{ParallelBridge, ParallelIterator};
use std::collections::BTreeMap;
use std::io;
use std::path::{Path, PathBuf};
use std::sync::mpsc;

#[derive(clap::Args)]
#[command(allow_negative_numbers = true)]
pub(super) struct Arguments {
    #[command(flatten)]
    scene: SceneArguments,
    /// ONNX files, or scripted, random, default or trained
    #[arg(required = true, value_name = "MODEL")]
    models: Vec<PathBuf>,
    /// The seeds to run each model on [default: the scene's seed]
    #[arg(long, alias = "seed", value_name = "S,...", value_delimiter = ',')]
    #[arg(value_parser = count(0..=u64::MAX))]
    seeds: Vec<u64>,
    /// How many of each agent's episodes are scored
    #[arg(long, value_name = "N", default_value = "1", value_parser = count(1..=1_000_000))]
    episodes_per_agent: u64,
    /// Fail a run whose episodes are not finished after this many ticks
    #[arg(long, value_name = "N", default_value = "1000000", value_parser = count(options::TICKS))]
    max_ticks: u64,
    /// How many runs go on at once [default: the cores]
    #[arg(long, alias = "threads", value_name = "N", value_parser = count(options::THREADS))]
    jobs: Option<u64>,
    /// How the rows are printed
    #[arg(long, value_enum, default_value = "table")]
    format: Format,
    /// The same as `--format csv`
    #[arg(long, conflicts_with_all = ["format", "json"])]
    csv: bool,
    /// The same as `--format json`
    #[arg(long, conflicts_with = "format")]
    json: bool,
}

impl Arguments {
    fn format(&self) -> Format {
        match (self.csv, self.json) {
            (true, _) => Format::Csv,
            (_, true) => Format::Json,
            _ => self.format,
        }
    }

    fn jobs(&self) -> usize {
        self.jobs.map_or_else(memory::threads::cores, |jobs| jobs.max(1) as usize)
    }

    fn evaluate(&self, scene: &LoadedScene, model: &Path, seed: u64) -> Row {
        let outcome = policy(model).and_then(|policy| {
            let mut scene = scene.clone();
            (scene.options.policy, scene.options.seed) = (policy, seed);
            scene.evaluate(self.episodes_per_agent as u32, self.max_ticks)
        });
        Row::new(model, seed, outcome)
    }
}

/// Well over what one run takes, judging by a trial with the random policy.
fn run_bytes(mut trial: Simulation, models: &[PathBuf]) -> usize {
    /// Its components, its place in the sensors' index, and an agent's recurrent memory.
    const ENTITY_BYTES: usize = 2 << 10;
    /// A thread's stack, and the address space that its heaps hold and do not use.
    const THREAD_BYTES: usize = 256 << 20;
    let entities = trial.world_mut().entities().count_spawned() as usize;
    let largest_model = models.iter().map(|model| memory::file_size(model)).max().unwrap_or(0);
    let parts = [
        trial.engine().memory().total().saturating_mul(2),
        entities.saturating_mul(ENTITY_BYTES),
        largest_model.saturating_mul(4),
    ];
    parts.into_iter().fold(THREAD_BYTES, usize::saturating_add)
}

/// Starts as many of the threads as surely have the memory for a run, or none if that is under two.
///
/// Runs that go on at once would take the memory that another has just checked for.
fn start_pool(jobs: usize, run_bytes: usize) -> Result<Option<rayon::ThreadPool>, Error> {
    let fitting = (2..=jobs).rev().find(|&jobs| memory::has_room(jobs.saturating_mul(run_bytes)));
    let Some(threads) = fitting else { return Ok(None) };
    let pool = rayon::ThreadPoolBuilder::new().num_threads(threads).build();
    pool.map(Some).map_err(|cause| Error::Input(format!("cannot start the threads: {cause}")))
}

/// Prints each run's row in order, as soon as it and those before it are done.
fn in_parallel<Run: Send>(
    pool: &rayon::ThreadPool,
    runs: impl Iterator<Item = Run> + Send,
    evaluate: impl Fn(Run) -> Row + Send + Sync,
    mut print: impl FnMut(Row) -> io::Result<()>,
) -> io::Result<()> {
    pool.in_place_scope(|scope| {
        let (sender, receiver) = mpsc::channel();
        // The bridge hands the runs out in order. Once nobody is listening, no more are started.
        scope.spawn(move |_| {
            let send = |(index, run)| sender.send((index, evaluate(run))).ok();
            runs.enumerate().par_bridge().try_for_each(send);
        });
        let mut early = BTreeMap::new();
        let mut next = 0;
        for (index, row) in receiver {
            early.insert(index, row);
            while let Some(row) = early.remove(&next) {
                next += 1;
                print(row)?;
            }
        }
        Ok(())
    })
}

pub(super) fn eval(catalog: &Catalog, arguments: &Arguments) -> Result<(), Error> {
    // Whole runs are shared between the cores, so each has no workers of its own.
    let changes =
        Changes { threads: Some(0), policy: Some(PolicyChoice::Random), ..Changes::default() };
    let scene = &arguments.scene.open(catalog, changes)?;
    // A mistake that no model is to blame for is reported once, and not in every row.
    scene.check_repeatable()?;
    let run_bytes = run_bytes(Simulation::new(scene)?, &arguments.models);
    let seeds =
        if arguments.seeds.is_empty() { &vec![scene.options.seed] } else { &arguments.seeds };
    let all = arguments.models.len() * seeds.len();
    let runs =
        arguments.models.iter().flat_map(|model| seeds.iter().map(move |&seed| (model, seed)));
    let evaluate = |(model, seed): (&PathBuf, u64)| arguments.evaluate(scene, model, seed);
    let pool = start_pool(arguments.jobs().min(all), run_bytes)?;

    let mut failures = Vec::new();
    let printed = Rows::start(arguments.format(), &arguments.models).and_then(|mut rows| {
        let print = |row: Row| {
            failures.extend(row.failure());
            rows.print(&row)
        };
        match &pool {
            Some(pool) => in_parallel(pool, runs, evaluate, print),
            None => runs.map(evaluate).try_for_each(print),
        }
    });
    super::output_written(printed)?;
    let failed = failures.len();
    failures.dedup();
    match failed {
        0 => Ok(()),
        _ => Err(Error::Input(format!(
            "{failed} of {all} runs failed:\n  {}",
            failures.join("\n  ")
        ))),
    }
}
