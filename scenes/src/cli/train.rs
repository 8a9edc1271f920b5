//! `throng train`.

use super::run::{STOPPED, watch_ctrl_c};
use super::scene_arguments::{SceneArguments, count};
use crate::options::{self, Changes};
use crate::simulation::default_workers;
use crate::{Catalog, Error, LoadedScene, PolicyChoice, Simulation};
use std::path::PathBuf;
use std::process::ExitCode;
use std::sync::atomic::{AtomicBool, Ordering};
use throng::training::{Status, TrainingRequest, TrainingRun};

#[derive(clap::Args)]
#[command(allow_negative_numbers = true, args_override_self = true)]
#[command(mut_arg("greedy", |flag| flag.hide(true)), mut_arg("precision", |flag| flag.hide(true)))]
pub(super) struct Arguments {
    /// Where to write the model. Its logs and checkpoint go into the folder FILE.training
    #[arg(long, value_name = "FILE.onnx")]
    out: PathBuf,
    /// How many decisions to learn from, in all [default: the scene's]
    #[arg(long, value_name = "N", value_parser = count(TrainingRequest::STEPS))]
    steps: Option<u64>,
    /// Seeds the networks, their noise and the scene
    #[arg(long, value_name = "S", value_parser = count(0..=u64::MAX))]
    seed: Option<u64>,
    /// Settings of the trainer, which go over the scene's
    #[arg(long, value_name = "FILE.ron")]
    config: Option<PathBuf>,
    /// Clone these recordings first. With --steps 0, that is all
    #[arg(long, value_name = "FILE.demo", num_args = 1..)]
    demos: Vec<PathBuf>,
    /// Go on from the checkpoint of the same --out
    #[arg(long)]
    resume: bool,
    /// Print the result as one JSON object
    #[arg(long)]
    json: bool,
    /// Background workers; 0 means none [default: one fewer than the cores]
    #[arg(long, value_name = "N", value_parser = count(options::THREADS))]
    threads: Option<u64>,
    #[command(flatten)]
    scene: SceneArguments,
}

impl Arguments {
    fn request(&self, scene: &LoadedScene) -> TrainingRequest {
        let mut request = TrainingRequest::new(&self.out);
        request.game_config = scene.entry.training.into();
        request.config = self.config.clone();
        request.steps = self.steps;
        request.resume = self.resume;
        request.demos = self.demos.clone();
        request.self_play = scene.options.opponent == Some(PolicyChoice::SelfPlay);
        request.kernel = scene.options.kernel;
        request
    }
}

pub(super) fn train(catalog: &Catalog, arguments: &Arguments) -> Result<ExitCode, Error> {
    let scene = open_for_training(&arguments.scene, arguments.seed, arguments.threads, catalog)?;
    let mut run = TrainingRun::new(&arguments.request(&scene))?;
    let mut simulation = Simulation::with_trainer(&scene, run.trainer())?;
    let stop = watch_ctrl_c();
    run.start()?;
    let status = run_trainer(&mut simulation, &stop, |ticks| run.after_tick(ticks));
    let summary = run.finish(&status)?;
    super::print(&if arguments.json { super::json_line(&summary)? } else { summary.to_string() })?;
    Ok(if summary.stopped_early() { STOPPED.into() } else { ExitCode::SUCCESS })
}

/// Opens a scene with its number of agents for training, unless the user gave one.
pub(super) fn open_for_training(
    arguments: &SceneArguments,
    seed: Option<u64>,
    threads: Option<u64>,
    catalog: &Catalog,
) -> Result<LoadedScene, Error> {
    if let Some(flag) = arguments.flag_for_play() {
        return Err(Error::Input(format!(
            "`{flag}` does not apply to training; give it to `throng run` or `throng eval` with the model"
        )));
    }
    let changes = Changes { seed, threads, realtime: Some(false), ..Changes::default() };
    let mut scene = arguments.open(catalog, changes)?;
    if !arguments.gives_agents() {
        scene.options.agents = scene.training_agents.unwrap_or(scene.options.agents);
    }
    scene.options.threads.get_or_insert_with(default_workers);
    Ok(scene)
}

/// Ticks until the trainer has left, `after_tick` has failed, or `stop` is set.
pub(super) fn run_trainer(
    simulation: &mut Simulation,
    stop: &AtomicBool,
    mut after_tick: impl FnMut(u64) -> Result<(), throng::Error>,
) -> Status {
    loop {
        simulation.tick();
        if let Err(error) = after_tick(simulation.ticks_run()) {
            return Status::Failed(error);
        }
        let status = simulation.training();
        if !matches!(status, Status::Training) || stop.load(Ordering::Relaxed) {
            return status;
        }
    }
}
