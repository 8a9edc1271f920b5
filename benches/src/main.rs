//! `throng-bench`: every figure of `docs/performance.md`, one subcommand each.

mod ablation;
mod budget;
mod crowd;
mod frame;
mod learning;
mod loading;
mod measure;
mod overhead;
#[cfg(feature = "peers")]
mod peers;
mod plot;
mod realtime;
mod scaling;
mod scheduler;
mod sensors;
mod snapshot;
mod table;
mod typed;

use clap::Parser;
use std::path::PathBuf;
use std::process::ExitCode;
use table::Output;
use throng_benches::Result;
use throng_benches::allocator::Counting;

#[global_allocator]
static ALLOCATOR: Counting = Counting::new();

/// Throng's benchmarks. Build with --release, and run them on an idle machine.
#[derive(Parser)]
struct Arguments {
    #[command(subcommand)]
    benchmark: Benchmark,
    /// Also write each table as CSV, and any plots as SVG, to this folder
    #[arg(long, global = true, value_name = "FOLDER")]
    out: Option<PathBuf>,
}

#[derive(clap::Subcommand)]
enum Benchmark {
    /// Decisions a second and tick times, from 1 to 1,000,000 agents
    Scaling(scaling::Arguments),
    /// One of the processes that `scaling` starts
    #[command(hide = true)]
    ScalingShare(scaling::ceiling::Share),
    /// What seven wide agents, and a crowd with sensors, cost a 50 Hz frame: inline, in the background and sliced
    Frame(frame::Arguments),
    /// The engine's own time for a decision, and for an agent that does not decide
    Overhead(measure::Balance),
    /// How closely a time budget is kept under a backlog
    Budget(measure::Balance),
    /// What learning during play adds to a 50 Hz frame of `forage`
    Learning(learning::Arguments),
    /// Many behaviours under one cap, a large intake at a long period, and a slow script on a budget
    Scheduler,
    /// The `balance` scene against its bare policy, on two cores, and at a million agents
    Crowd(measure::Balance),
    /// The most `balance` agents that run in real time
    Realtime(realtime::Arguments),
    /// The same decisions, made in the usual slower ways
    Ablation,
    /// Rays, grids and entity lists as a crowd grows, beside far bodies and, with the `avian` feature, against avian
    Sensors(sensors::Arguments),
    /// Saving, restoring and hashing 20,000 agents
    Snapshot,
    /// Derived observations and actions, against the same written by hand
    Typed,
    /// Load time and peak memory at 1 and 10 million parameters
    Loading,
    /// One thread against ONNX Runtime, tract and rten, and against the CPU's peak
    #[cfg(feature = "peers")]
    Peers(peers::Arguments),
    /// One thread against ONNX Runtime, on generated policies with many kinds and shapes of layer
    #[cfg(feature = "peers")]
    Sweep(peers::Arguments),
}

fn run(Arguments { benchmark, out }: Arguments) -> Result {
    let output = &Output::new(out)?;
    match benchmark {
        Benchmark::Scaling(arguments) => scaling::run(&arguments, output),
        Benchmark::ScalingShare(share) => scaling::ceiling::serve(&share),
        Benchmark::Frame(arguments) => frame::run(&arguments, output),
        Benchmark::Overhead(balance) => overhead::run(&balance, output),
        Benchmark::Budget(balance) => budget::run(&balance, output),
        Benchmark::Learning(arguments) => learning::run(&arguments, output),
        Benchmark::Scheduler => scheduler::run(output),
        Benchmark::Crowd(balance) => crowd::run(&balance, output),
        Benchmark::Realtime(arguments) => realtime::run(&arguments, output),
        Benchmark::Ablation => ablation::run(output),
        Benchmark::Sensors(arguments) => sensors::run(&arguments, output),
        Benchmark::Snapshot => snapshot::run(output),
        Benchmark::Typed => typed::run(output),
        Benchmark::Loading => loading::run(output),
        #[cfg(feature = "peers")]
        Benchmark::Peers(arguments) => peers::run(&arguments, output),
        #[cfg(feature = "peers")]
        Benchmark::Sweep(arguments) => peers::sweep::run(&arguments, output),
    }
}

fn main() -> ExitCode {
    let arguments = Arguments::parse();
    if cfg!(debug_assertions) {
        eprintln!("warning: this is a debug build, whose figures mean nothing; use --release");
    }
    match run(arguments) {
        Ok(()) => ExitCode::SUCCESS,
        Err(error) => {
            eprintln!("error: {error}");
            ExitCode::FAILURE
        }
    }
}
