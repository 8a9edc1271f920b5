//! `throng eval`: every model on every seed, in parallel, printed in order as they finish.

use super::rows::{Format, Row, Rows};
use super::scene_arguments::{SceneArguments, count, policy};
use crate::options::{self, Changes};
use crate::{Catalog, Error, LoadedScene, PolicyChoice, Simulation};
use rayon::iter::{ParallelBridge, ParallelIterator};
use std::collections::BTreeMap;
use std::path::{Path, PathBuf};
use std::sync::mpsc;

#[derive(clap::Args)]
#[command(allow_negative_numbers = true)]
pub(super) struct Arguments {
    #[command(flatten)]
    scene: SceneArguments,
    /// ONNX files, or scripted, random or default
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

    fn evaluate(&self, scene: &LoadedScene, model: &Path, seed: u64) -> Row {
        let outcome = policy(model).and_then(|policy| {
            let mut scene = scene.clone();
            (scene.options.policy, scene.options.seed) = (policy, seed);
            scene.evaluate(self.episodes_per_agent as u32, self.max_ticks)
        });
        Row::new(model, seed, outcome)
    }
}

pub(super) fn eval(catalog: &Catalog, arguments: &Arguments) -> Result<(), Error> {
    // Whole runs are shared between the cores, so each has no workers of its own.
    let changes =
        Changes { threads: Some(0), policy: Some(PolicyChoice::Random), ..Changes::default() };
    let scene = &arguments.scene.open(catalog, changes)?;
    // A mistake that no model is to blame for is reported once, and not in every row.
    scene.check_repeatable()?;
    Simulation::new(scene)?;
    let seeds =
        if arguments.seeds.is_empty() { &vec![scene.options.seed] } else { &arguments.seeds };
    let runs =
        arguments.models.iter().flat_map(|model| seeds.iter().map(move |&seed| (model, seed)));
    let pool = rayon::ThreadPoolBuilder::new()
        .num_threads(arguments.jobs.map_or(0, |jobs| jobs.max(1) as usize))
        .build()
        .map_err(|cause| Error::Input(format!("cannot start the threads: {cause}")))?;

    let mut failures = Vec::new();
    let printed = pool.in_place_scope(|scope| {
        let mut rows = Rows::start(arguments.format(), &arguments.models)?;
        let (sender, receiver) = mpsc::channel();
        // The bridge hands the runs out in order. Once nobody is listening, no more are started.
        scope.spawn(move |_| {
            runs.enumerate().par_bridge().try_for_each(|(index, (model, seed))| {
                sender.send((index, arguments.evaluate(scene, model, seed))).ok()
            });
        });
        let (mut early, mut next) = (BTreeMap::new(), 0);
        for (index, row) in receiver {
            early.insert(index, row);
            while let Some(row) = early.remove(&next) {
                next += 1;
                failures.extend(row.failure());
                rows.print(&row)?;
            }
        }
        Ok(())
    });
    super::output_written(printed)?;
    let (failed, all) = (failures.len(), arguments.models.len() * seeds.len());
    failures.dedup();
    match failed {
        0 => Ok(()),
        _ => Err(Error::Input(format!(
            "{failed} of {all} runs failed:\n  {}",
            failures.join("\n  ")
        ))),
    }
}
