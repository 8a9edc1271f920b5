//! The arguments that `throng run`, `throng train`, `throng view` and `throng eval` share.

use crate::options::{self, Changes, parse_count, parse_latency};
use crate::{Catalog, Error, LoadedScene, PolicyChoice};
use clap::Arg;
use std::ops::RangeInclusive;
use std::path::{Path, PathBuf};
use throng::Latency;
use throng::policies::{Kernel, Precision};

pub(super) fn count(range: RangeInclusive<u64>) -> impl Fn(&str) -> Result<u64, String> + Clone {
    move |text| parse_count(text, range.clone())
}

/// Makes `--flag` mean true, and lets `--flag=false` undo what a file says.
pub(super) trait Switch {
    fn switch(self, _: bool) -> Self;
}

impl Switch for Arg {
    fn switch(self, _: bool) -> Self {
        let optional = self.num_args(0..=1).require_equals(true).default_missing_value("true");
        optional.value_name("BOOL").hide_possible_values(true)
    }
}

pub(super) fn policy(text: &Path) -> Result<PolicyChoice, Error> {
    PolicyChoice::parse(text, Path::new("")).map_err(Error::Input)
}

fn setting(text: &str) -> Result<(String, String), &'static str> {
    let (key, value) = text.split_once('=').ok_or("it must have the form KEY=VALUE")?;
    Ok((key.trim().to_owned(), value.trim().to_owned()))
}

#[derive(clap::Args)]
pub(super) struct SceneArguments {
    /// A scene's name, or a RON file. It gives the options that are left out here
    pub(super) scene: PathBuf,
    /// How many agents
    #[arg(long, value_name = "N", value_parser = count(options::AGENTS))]
    agents: Option<u64>,
    /// Change one of the scene's parameters. May be repeated
    #[arg(long, value_name = "KEY=VALUE", value_parser = setting)]
    set: Vec<(String, String)>,
    /// The second team's policy: an ONNX file, or scripted, random, default, trained or self
    #[arg(long, value_name = "FILE")]
    opponent: Option<PathBuf>,
    /// Ticks between an agent's decisions
    #[arg(long, value_name = "N", value_parser = count(options::PERIOD))]
    period: Option<u64>,
    /// Ticks until an action lands, or `ready`
    #[arg(long, value_name = "K", value_parser = parse_latency)]
    latency: Option<Latency>,
    /// Turn the sampling noise off
    #[arg(long, switch = true)]
    greedy: Option<bool>,
    /// The arithmetic of a model's layers: f32, int16 for the dense ones, or int16-conv for convolutions too
    #[arg(long, value_name = "NAME", value_parser = options::parse_precision)]
    precision: Option<Precision>,
    /// The instruction set, such as avx512, avx2, portable or exact [default: the CPU's best]
    #[arg(long, value_name = "NAME", value_parser = options::parse_kernel)]
    kernel: Option<Kernel>,
    /// Let all agents decide on the same ticks, and not staggered
    #[arg(long, switch = true)]
    aligned: Option<bool>,
    /// Cap the decisions on one tick
    #[arg(long, value_name = "N", value_parser = count(options::AGENTS))]
    max_decisions: Option<u64>,
    /// Give the same bits on every CPU
    #[arg(long, switch = true)]
    lockstep: Option<bool>,
    /// Run a model although this field or setting, such as rays.length, has changed since its training. May be repeated
    #[arg(long, value_name = "NAME")]
    accept_change: Vec<String>,
}

impl SceneArguments {
    pub(super) fn gives_agents(&self) -> bool {
        self.agents.is_some()
    }

    /// A flag that was given, and only changes how a finished model plays.
    pub(super) fn flag_for_play(&self) -> Option<&'static str> {
        match (self.greedy, self.precision) {
            (Some(true), _) => Some("--greedy"),
            (_, Some(_)) => Some("--precision"),
            _ => None,
        }
    }

    /// Opens the scene with these options, and with `others` from the command's own flags.
    pub(super) fn open(&self, catalog: &Catalog, others: Changes) -> Result<LoadedScene, Error> {
        let Self { agents, period, latency, greedy, aligned, max_decisions, lockstep, .. } = *self;
        let mut scene = catalog.open(&self.scene)?;
        self.set.iter().try_for_each(|(key, value)| scene.set(key, value))?;
        let opponent = self.opponent.as_deref().map(policy).transpose()?;
        scene.options = scene.options.with(Changes {
            agents,
            opponent,
            period,
            latency,
            greedy,
            precision: self.precision,
            kernel: self.kernel,
            aligned,
            max_decisions,
            lockstep,
            ..others
        });
        scene.options.accepted_changes.extend_from_slice(&self.accept_change);
        Ok(scene)
    }
}

/// A scene, with one policy and one seed.
#[derive(clap::Args)]
pub(super) struct SingleRunArguments {
    /// An ONNX file, or scripted, random, default or trained
    #[arg(long, value_name = "FILE")]
    policy: Option<PathBuf>,
    /// Seeds the policy's noise and the scene
    #[arg(long, value_name = "S", value_parser = count(0..=u64::MAX))]
    seed: Option<u64>,
    #[command(flatten)]
    pub(super) scene: SceneArguments,
    /// Background workers; 0 means none [default: one fewer than the cores]
    #[arg(long, value_name = "N", value_parser = count(options::THREADS))]
    threads: Option<u64>,
    /// Keep the engine within this many microseconds a tick
    #[arg(long, value_name = "N", value_parser = count(options::BUDGET_US))]
    budget_us: Option<u64>,
}

impl SingleRunArguments {
    /// As [`SceneArguments::open`].
    pub(super) fn open(&self, catalog: &Catalog, others: Changes) -> Result<LoadedScene, Error> {
        let Self { seed, threads, budget_us, .. } = *self;
        let policy = self.policy.as_deref().map(policy).transpose()?;
        self.scene.open(catalog, Changes { seed, policy, threads, budget_us, ..others })
    }
}
