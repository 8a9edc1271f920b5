//! `throng run`.

use super::episode_log::EpisodeLog;
use super::scene_arguments::{SingleRunArguments, Switch, count};
use crate::options::{self, Changes};
use crate::{Catalog, Error, PolicyChoice, Simulation};
use indicatif::{ProgressBar, ProgressStyle};
use std::path::PathBuf;
use std::process::ExitCode;
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};

/// What shells report for a process that Ctrl-C stopped.
const STOPPED: u8 = 130;

#[derive(clap::Args)]
#[command(allow_negative_numbers = true, args_override_self = true)]
pub(super) struct Arguments {
    #[command(flatten)]
    run: SingleRunArguments,
    /// How many ticks to run
    #[arg(long, value_name = "N", value_parser = count(options::TICKS))]
    ticks: Option<u64>,
    /// Pace the ticks to the clock
    #[arg(long, switch = true)]
    realtime: Option<bool>,
    /// Write a row for each finished episode
    #[arg(long, value_name = "FILE.csv")]
    episode_log: Option<PathBuf>,
    /// Print the report as one JSON object
    #[arg(long)]
    json: bool,
}

/// A flag that the first Ctrl-C raises. The second ends the process at once.
fn watch_ctrl_c() -> Arc<AtomicBool> {
    let pressed = Arc::new(AtomicBool::new(false));
    let raised = pressed.clone();
    let watched = ctrlc::set_handler(move || {
        if raised.swap(true, Ordering::Relaxed) {
            std::process::exit(STOPPED.into());
        }
    });
    if let Err(cause) = watched {
        log::warn!("Ctrl-C will not print a report: {cause}");
    }
    pressed
}

/// It draws on stderr, and only if that is a terminal.
fn progress_bar(ticks: u64) -> ProgressBar {
    let template = "{wide_bar} tick {human_pos} of {human_len}, {eta} left";
    let style = ProgressStyle::with_template(template).expect("the template is a valid constant");
    ProgressBar::new(ticks).with_style(style)
}

pub(super) fn run(catalog: &Catalog, arguments: Arguments) -> Result<ExitCode, Error> {
    let Arguments { ticks, realtime, .. } = arguments;
    let scene = arguments.run.open(catalog, Changes { ticks, realtime, ..Changes::default() })?;
    let mut simulation = Simulation::new(&scene)?;
    let policies = [Some(&scene.options.policy), scene.options.opponent.as_ref()];
    let models = policies.into_iter().filter_map(|policy| match policy {
        Some(PolicyChoice::File(path)) => Some(&**path),
        _ => None,
    });
    let inputs = models.chain([&*arguments.run.scene.scene]);
    let stop = watch_ctrl_c();
    let mut log = arguments.episode_log.map(|path| EpisodeLog::create(path, inputs)).transpose()?;

    let (bar, mut logged) = (progress_bar(scene.options.ticks), Ok(()));
    while simulation.ticks_run() < scene.options.ticks
        && logged.is_ok()
        && !stop.load(Ordering::Relaxed)
    {
        simulation.tick();
        bar.set_position(simulation.ticks_run());
        if let Some(log) = &mut log {
            logged = log.write(&simulation);
        }
    }
    bar.finish_and_clear();
    let report = simulation.report();
    super::print(&if arguments.json { super::json_line(&report)? } else { report.to_string() })?;
    logged?;
    Ok(if report.stopped_early { STOPPED.into() } else { ExitCode::SUCCESS })
}
