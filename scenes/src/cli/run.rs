//! `throng run`.

use super::episode_log::EpisodeLog;
use super::scene_arguments::{SingleRunArguments, Switch, count};
use crate::options::{self, Changes};
use crate::{Catalog, Error, LoadedScene, PolicyChoice, Simulation, memory};
use indicatif::{ProgressBar, ProgressStyle};
use std::path::{Path, PathBuf};
use std::process::ExitCode;
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};
use throng::Engine;
use throng::training::{DemoRecorder, PipeTrainer, Status};

/// What shells report for a process that Ctrl-C stopped.
pub(super) const STOPPED: u8 = 130;

#[derive(clap::Args)]
#[command(allow_negative_numbers = true, args_override_self = true)]
pub(super) struct Arguments {
    #[command(flatten)]
    run: SingleRunArguments,
    /// How many ticks to run [default: the scene's, or until a trainer finishes]
    #[arg(long, value_name = "N", value_parser = count(options::TICKS))]
    ticks: Option<u64>,
    /// Pace the ticks to the clock
    #[arg(long, switch = true)]
    realtime: Option<bool>,
    /// Write a row for each finished episode
    #[arg(long, value_name = "FILE.csv")]
    episode_log: Option<PathBuf>,
    /// Record the policy's play, for imitation learning. The file must be new
    #[arg(long, value_name = "FILE.demo")]
    record: Option<PathBuf>,
    #[cfg(feature = "mlagents")]
    #[command(flatten)]
    mlagents: super::mlagents::Arguments,
    /// Be trained by the Python package that started this process, on stdin and stdout
    #[arg(long, hide = true, conflicts_with_all = ["ticks", "record", "json"])]
    pipe: bool,
    /// Print the report as one JSON object
    #[arg(long)]
    json: bool,
}

/// A flag that the first Ctrl-C raises. The second ends the process at once.
pub(super) fn watch_ctrl_c() -> Arc<AtomicBool> {
    let pressed = Arc::new(AtomicBool::new(false));
    if let Err(cause) = memory::threads::check(1, "the thread that waits for it") {
        log::warn!("Ctrl-C will end the process at once: {cause}");
        return pressed;
    }
    let raised = pressed.clone();
    let watched = ctrlc::set_handler(move || {
        if raised.swap(true, Ordering::Relaxed) {
            std::process::exit(STOPPED.into());
        }
    });
    if let Err(cause) = watched {
        log::warn!("Ctrl-C will end the process at once: {cause}");
    }
    pressed
}

/// It draws on stderr, and only if that is a terminal.
fn progress_bar(ticks: u64) -> ProgressBar {
    let template = "{wide_bar} tick {human_pos} of {human_len}, {eta} left";
    let style = ProgressStyle::with_template(template).expect("the template is a valid constant");
    ProgressBar::new(ticks).with_style(style)
}

fn start(scene: &LoadedScene, arguments: &Arguments) -> Result<Simulation, Error> {
    let mut training = scene.clone();
    training.options.ticks = arguments.ticks.unwrap_or(*options::TICKS.end());
    if arguments.pipe {
        return Simulation::with_trainer(&training, PipeTrainer::on_stdio()?);
    }
    #[cfg(feature = "mlagents")]
    if let Some(simulation) = arguments.mlagents.start(&training, arguments.record.is_some())? {
        return Ok(simulation);
    }
    Simulation::new(scene)
}

/// With several behaviours, each gets a file with its name before the extension.
fn record(simulation: &mut Simulation, path: &Path) -> Result<(), Error> {
    let mut engine = simulation.world_mut().resource_mut::<Engine>();
    let names: Vec<_> =
        engine.behaviors().filter_map(|id| engine.name(id)).map(String::from).collect();
    for name in &names {
        let plain = name.replace(|letter: char| !letter.is_alphanumeric(), "_");
        let extension = path.extension().unwrap_or_default().display();
        let own = if names.len() > 1 {
            &path.with_extension(format!("{plain}.{extension}"))
        } else {
            path
        };
        engine.attach_recorder(DemoRecorder::create(own, name)?)?;
    }
    Ok(())
}

/// Attaches the recorders, and opens the episode log. If either is refused, no old file has changed.
fn open_outputs(
    simulation: &mut Simulation,
    scene: &LoadedScene,
    arguments: &Arguments,
) -> Result<Option<EpisodeLog>, Error> {
    if let Some(path) = &arguments.record {
        record(simulation, path)?;
    }
    let Some(path) = &arguments.episode_log else { return Ok(None) };
    let policies = [Some(&scene.options.policy), scene.options.opponent.as_ref()];
    let models = policies.into_iter().filter_map(|policy| match policy {
        Some(PolicyChoice::File(path)) => Some(&**path),
        _ => None,
    });
    let inputs = models.chain([&*arguments.run.scene.scene]);
    let mut log = EpisodeLog::open(path.clone(), inputs)?;
    // A trainer or a recorder may still refuse the run. The log then waits for its first row.
    if !matches!(simulation.training(), Status::Training | Status::Recording) {
        log.begin()?;
    }
    Ok(Some(log))
}

pub(super) fn run(catalog: &Catalog, arguments: Arguments) -> Result<ExitCode, Error> {
    let Arguments { ticks, realtime, .. } = arguments;
    let scene = arguments.run.open(catalog, Changes { ticks, realtime, ..Changes::default() })?;
    let mut simulation = start(&scene, &arguments)?;
    let stop = watch_ctrl_c();
    let mut log = match open_outputs(&mut simulation, &scene, &arguments) {
        Ok(log) => log,
        Err(error) => {
            // The recorders remove their empty files. That they are empty is not news.
            drop(simulation.world_mut().resource_mut::<Engine>().detach());
            return Err(error);
        }
    };

    let is_trained = matches!(simulation.training(), Status::Training);
    let ticks = if is_trained { ticks } else { Some(scene.options.ticks) };
    let (bar, mut logged) = (ticks.map_or_else(ProgressBar::hidden, progress_bar), Ok(()));
    while ticks.is_none_or(|ticks| simulation.ticks_run() < ticks)
        && logged.is_ok()
        && !stop.load(Ordering::Relaxed)
        && !matches!(simulation.training(), Status::Finished | Status::Failed(_))
    {
        simulation.tick();
        bar.set_position(simulation.ticks_run());
        if let Some(log) = &mut log {
            logged = log.write(&simulation);
        }
    }
    bar.finish_and_clear();
    let mut report = simulation.report();
    report.stopped_early &= !matches!(simulation.training(), Status::Finished);
    // The status holds any error.
    drop(simulation.world_mut().resource_mut::<Engine>().detach());
    if let Status::Failed(error) = simulation.training() {
        return Err(error.into());
    }
    if !arguments.pipe {
        super::print(&if arguments.json {
            super::json_line(&report)?
        } else {
            report.to_string()
        })?;
    }
    logged?;
    if let Some(log) = &mut log {
        log.begin()?;
    }
    Ok(if report.stopped_early { STOPPED.into() } else { ExitCode::SUCCESS })
}
