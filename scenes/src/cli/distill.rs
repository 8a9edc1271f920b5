//! `throng distill`.

use super::run::watch_ctrl_c;
use super::scene_arguments::{SceneArguments, count, policy};
use super::train::{open_for_training, run_trainer};
use crate::{Catalog, Error, LoadedScene, PolicyChoice, Simulation, options};
use std::path::PathBuf;
use throng::training::{DistillationRequest, DistillationRun};

#[derive(clap::Args)]
#[command(allow_negative_numbers = true, args_override_self = true)]
#[command(mut_arg("greedy", |flag| flag.hide(true)), mut_arg("precision", |flag| flag.hide(true)))]
pub(super) struct Arguments {
    /// The policy to copy: an ONNX file, or scripted, default or trained
    #[arg(long, value_name = "POLICY")]
    teacher: PathBuf,
    /// Where to write the smallest student that is good enough
    #[arg(long, value_name = "FILE.onnx")]
    out: PathBuf,
    /// How much of the teacher's lead over random play a student may lose [default: 3]
    #[arg(long, value_name = "PERCENT", value_parser = DistillationRequest::parse_margin)]
    margin: Option<f64>,
    /// How many decisions each student learns from [default: 500000]
    #[arg(long, value_name = "N", value_parser = count(DistillationRequest::STEPS))]
    steps: Option<u64>,
    /// How many episodes each score is over [default: as many as the margin calls for]
    #[arg(long, value_name = "N", value_parser = count(DistillationRequest::EPISODES))]
    episodes: Option<u64>,
    /// The behaviour to distil, in a scene that has several
    #[arg(long, value_name = "NAME")]
    behavior: Option<String>,
    /// Seeds the students, their noise and the scene
    #[arg(long, value_name = "S", value_parser = count(0..=u64::MAX))]
    seed: Option<u64>,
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
    fn request(&self, scene: &LoadedScene) -> Result<DistillationRequest, Error> {
        let mut request = DistillationRequest::new(&self.teacher, &self.out);
        request.teacher = Some(scene.scene.policy(&policy(&self.teacher)?, &scene.options)?);
        request.behavior = self.behavior.clone();
        request.margin = self.margin.unwrap_or(request.margin);
        request.steps = self.steps.unwrap_or(request.steps);
        request.episodes = self.episodes;
        request.kernel = scene.options.kernel;
        Ok(request)
    }
}

pub(super) fn distill(catalog: &Catalog, arguments: &Arguments) -> Result<String, Error> {
    let scene = open_for_training(&arguments.scene, arguments.seed, arguments.threads, catalog)?;
    if scene.options.opponent == Some(PolicyChoice::SelfPlay) {
        let cause = "against `self`, every policy scores alike; give another `--opponent`, such as the teacher";
        return Err(Error::Input(cause.into()));
    }
    let mut run = DistillationRun::new(arguments.request(&scene)?)?;
    let mut simulation = Simulation::with_trainer(&scene, run.trainer())?;
    let stop = watch_ctrl_c();
    run.start()?;
    let status = run_trainer(&mut simulation, &stop, |ticks| {
        let lines = run.after_tick(ticks)?;
        if arguments.json { Ok(()) } else { super::print(&lines).map_err(throng::Error::training) }
    });
    let summary = run.finish(&status)?;
    if arguments.json { super::json_line(&summary) } else { Ok(summary.to_string()) }
}
