//! The `throng` command line, for Throng's own scenes or a game's.

mod cases;
mod demos;
mod distill;
mod episode_log;
mod eval;
mod infer;
mod inspect;
mod manifest;
#[cfg(feature = "mlagents")]
mod mlagents;
mod precision;
mod profile;
mod rows;
mod run;
mod scene_arguments;
mod train;
mod view;

use crate::{Catalog, Error, memory};
use clap::{Parser, Subcommand};
use std::collections::BTreeSet;
use std::io::{ErrorKind, Write};
use std::path::PathBuf;
use std::process::ExitCode;
use std::sync::Mutex;
use throng::policies::{Kernel, ModelSource, Precision};

/// Runs neural policies for crowds of Bevy agents.
#[derive(Parser)]
#[command(name = "throng", version)]
struct Arguments {
    #[command(subcommand)]
    command: Command,
}

#[derive(Subcommand)]
enum Command {
    /// Run a scene with no window, and report its score and speed
    Run(run::Arguments),
    /// Train a policy for a scene, and write it as an ONNX model
    Train(train::Arguments),
    /// Find the smallest network that plays as well as a policy, and write it as an ONNX model
    Distill(distill::Arguments),
    /// Watch a scene in a window
    View(view::Arguments),
    /// Compare policies on the same episodes of a scene
    Eval(eval::Arguments),
    /// List the scenes, or print one's RON file
    Scenes {
        /// The scene to print
        name: Option<String>,
    },
    /// Show a model's contract and plan, a demonstration's columns, or where two disagree
    Inspect(inspect::Arguments),
    /// Write down what a scene's fields mean, for a model that another program trained in it
    Manifest(manifest::Arguments),
    /// Print a model's tensors for given inputs, with the noise off
    Infer(infer::InferArguments),
    /// Compare a model's tensors with reference outputs, or int16 with f32
    Check(infer::CheckArguments),
    /// Time a model on one thread, from observations to actions
    Profile(profile::Arguments),
}

/// A model, and how to run it.
#[derive(clap::Args)]
struct ModelArguments {
    /// An ONNX file
    model: PathBuf,
    /// The instruction set, such as avx512, avx2, portable or exact [default: the CPU's best]
    #[arg(long, value_parser = crate::options::parse_kernel, value_name = "NAME")]
    kernel: Option<Kernel>,
    /// The arithmetic of the layers: f32, int16 for the dense ones, or int16-conv for convolutions too
    #[arg(long, value_parser = crate::options::parse_precision, value_name = "NAME", default_value = "f32")]
    precision: Precision,
}

impl ModelArguments {
    fn open(&self) -> Result<ModelSource, Error> {
        Ok(memory::open_model(&self.model)?
            .precision(self.precision)
            .kernel(self.kernel.unwrap_or_else(Kernel::best)))
    }
}

/// Prints the engine's warnings, such as faults, on stderr. Runs that say the same say it once.
struct Warnings(Mutex<BTreeSet<String>>);

impl log::Log for Warnings {
    fn enabled(&self, _: &log::Metadata) -> bool {
        true
    }

    fn log(&self, record: &log::Record) {
        if self.0.lock().is_ok_and(|mut said| said.insert(record.args().to_string())) {
            complain(&format!("warning: {}", record.args()));
        }
    }

    fn flush(&self) {}
}

/// Runs the command that this process was started with, over the given scenes.
pub fn main(catalog: &Catalog) -> ExitCode {
    static WARNINGS: Warnings = Warnings(Mutex::new(BTreeSet::new()));
    if log::set_logger(&WARNINGS).is_ok() {
        log::set_max_level(log::LevelFilter::Warn);
    }
    let command = match memory::check(0, "starting").and_then(|()| parse_arguments()) {
        Ok(arguments) => arguments.command,
        Err(error) => return exit_code(Err(error)),
    };
    let output = match command {
        Command::Run(arguments) => return exit_code(run::run(catalog, arguments)),
        Command::Train(arguments) => return exit_code(train::train(catalog, &arguments)),
        Command::Distill(arguments) => distill::distill(catalog, &arguments),
        Command::View(arguments) => view::view(catalog, arguments).map(|()| String::new()),
        Command::Eval(arguments) => eval::eval(catalog, &arguments).map(|()| String::new()),
        Command::Scenes { name } => scenes(catalog, name.as_deref()),
        Command::Inspect(arguments) => inspect::inspect(&arguments),
        Command::Manifest(arguments) => manifest::write(catalog, &arguments),
        Command::Infer(arguments) => infer::infer(&arguments).map(|()| String::new()),
        Command::Check(arguments) => infer::check(&arguments),
        Command::Profile(arguments) => profile::profile(&arguments),
    };
    exit_code(output.and_then(|text| print(&text)).map(|()| ExitCode::SUCCESS))
}

fn complain(line: &str) {
    drop(writeln!(std::io::stderr(), "{line}"));
    #[cfg(feature = "mlagents")]
    mlagents::log(line);
}

fn parse_arguments() -> Result<Arguments, Error> {
    #[cfg(feature = "mlagents")]
    let parsed = Arguments::try_parse_from(mlagents::own_arguments()?)
        .inspect_err(|error| mlagents::log(&error.to_string()));
    #[cfg(not(feature = "mlagents"))]
    let parsed = Arguments::try_parse();
    Ok(parsed.unwrap_or_else(|error| error.exit()))
}

fn exit_code(outcome: Result<ExitCode, Error>) -> ExitCode {
    outcome.unwrap_or_else(|error| {
        complain(&format!("error: {error}"));
        ExitCode::FAILURE
    })
}

fn print(text: &str) -> Result<(), Error> {
    output_written(std::io::stdout().write_all(text.as_bytes()))
}

fn output_written(outcome: std::io::Result<()>) -> Result<(), Error> {
    match outcome {
        // A reader such as `head` has seen enough.
        Err(cause) if cause.kind() != ErrorKind::BrokenPipe => {
            Err(Error::Input(format!("cannot write the output: {cause}")))
        }
        _ => Ok(()),
    }
}

fn scenes(catalog: &Catalog, name: Option<&str>) -> Result<String, Error> {
    match name {
        Some(name) => Ok(catalog.find(name).map_err(Error::Input)?.ron.to_owned()),
        None => Ok(catalog
            .entries
            .iter()
            .map(|entry| format!("{:<12}{}\n", entry.name, entry.summary))
            .collect()),
    }
}

fn json_line(value: &impl serde::Serialize) -> Result<String, Error> {
    Ok(serde_json::to_string(value).map_err(|cause| Error::Input(cause.to_string()))? + "\n")
}
