//! The options of a run, which a scene file sets and the command line overrides.

use crate::Error;
use crate::catalog::is_bare_word;
use std::ops::RangeInclusive;
use std::path::{Path, PathBuf};
pub(crate) use throng::policies::text::parse_count;
use throng::policies::{Kernel, Precision, text};
use throng::{Behavior, Latency, Pool, Timing};

pub(crate) const AGENTS: RangeInclusive<u64> = 1..=20_000_000;
pub(crate) const TICKS: RangeInclusive<u64> = 1..=1_000_000_000_000;
pub(crate) const THREADS: RangeInclusive<u64> = 0..=Pool::MAX_WORKERS as u64;
pub(crate) const PERIOD: RangeInclusive<u64> = 1..=Timing::MAX_PERIOD as u64;
pub(crate) const BUDGET_US: RangeInclusive<u64> = 1..=60_000_000;

/// Which policy drives a scene's agents.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
#[non_exhaustive]
pub enum PolicyChoice {
    /// The one that comes with the scene.
    #[default]
    Default,
    /// The scene's hand-written controller.
    Scripted,
    /// Uniformly random actions.
    Random,
    /// For an opponent: whatever plays the first team, a trainer included.
    SelfPlay,
    /// An ONNX file.
    File(PathBuf),
    /// The one that the scene has from `throng train`. See [`Scene::trained_model`](crate::Scene::trained_model).
    Trained,
}

impl PolicyChoice {
    /// Reads `default`, `scripted`, `random`, `self`, `trained`, or a path relative to `folder`.
    pub(crate) fn parse(text: &Path, folder: &Path) -> Result<Self, String> {
        let path = folder.join(text);
        match &*text.to_string_lossy() {
            "default" => Ok(Self::Default),
            "scripted" => Ok(Self::Scripted),
            "random" => Ok(Self::Random),
            "self" => Ok(Self::SelfPlay),
            "trained" if !path.is_file() => Ok(Self::Trained),
            word if is_bare_word(text) && !path.is_file() => {
                let unknown =
                    text::unknown("policy", word, ["default", "scripted", "random", "trained"]);
                Err(format!("{unknown} (nor is there a file of that name)"))
            }
            _ => Ok(Self::File(path)),
        }
    }
}

/// How a scene is run. `docs/command-line.md` gives each option's limits.
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct Options {
    /// How many agents there are.
    pub agents: usize,
    /// How many ticks to run.
    pub ticks: u64,
    /// Seeds the policy's noise and the scene's own randomness.
    pub seed: u64,
    /// Which policy decides.
    pub policy: PolicyChoice,
    /// The second team's policy, in a scene that has one. `None` means the scripted one.
    pub opponent: Option<PolicyChoice>,
    /// Background workers. `None` means one fewer than the cores.
    pub threads: Option<usize>,
    /// Ticks between an agent's decisions. `None` leaves that to the scene.
    pub period: Option<u32>,
    /// When actions land. A latency of 0 that no flag or file gave leaves that to the scene.
    pub latency: Latency,
    /// Whether the sampling noise is off.
    pub greedy: bool,
    /// The arithmetic of the models' dense layers.
    pub precision: Precision,
    /// The instruction set that models run on. It belongs to a CPU, so no scene file sets it.
    pub kernel: Kernel,
    /// Whether all agents decide on the same ticks.
    pub aligned: bool,
    /// The most decisions on one tick.
    pub max_decisions: Option<usize>,
    /// The microseconds that the engine may take from each tick.
    pub budget_us: Option<u64>,
    /// Whether results have the same bits on every CPU.
    pub lockstep: bool,
    /// Whether ticks are paced to the clock.
    pub realtime: bool,
    /// What to give to [`Behavior::accept_change`](throng::Behavior::accept_change).
    pub accepted_changes: Vec<String>,
    given: Given,
}

/// The options that a flag or a file gave, among those whose default cannot show that.
#[derive(Clone, Copy, Debug, Default)]
struct Given {
    latency: bool,
    greedy: bool,
}

/// Options are equal if their values are, wherever those came from.
impl PartialEq for Given {
    fn eq(&self, _: &Self) -> bool {
        true
    }
}

impl Eq for Given {}

impl Default for Options {
    fn default() -> Self {
        Self {
            agents: 1,
            ticks: 1000,
            seed: 0,
            policy: PolicyChoice::Default,
            opponent: None,
            threads: None,
            period: None,
            latency: Latency::Ticks(0),
            greedy: false,
            precision: Precision::F32,
            kernel: Kernel::best(),
            aligned: false,
            max_decisions: None,
            budget_us: None,
            lockstep: false,
            realtime: false,
            accepted_changes: Vec::new(),
            given: Given::default(),
        }
    }
}

/// The options that one file or command line gives. The others keep their values.
#[derive(Default)]
pub(crate) struct Changes {
    pub(crate) agents: Option<u64>,
    pub(crate) ticks: Option<u64>,
    pub(crate) seed: Option<u64>,
    pub(crate) policy: Option<PolicyChoice>,
    pub(crate) opponent: Option<PolicyChoice>,
    pub(crate) threads: Option<u64>,
    pub(crate) period: Option<u64>,
    pub(crate) latency: Option<Latency>,
    pub(crate) greedy: Option<bool>,
    pub(crate) precision: Option<Precision>,
    pub(crate) kernel: Option<Kernel>,
    pub(crate) aligned: Option<bool>,
    pub(crate) max_decisions: Option<u64>,
    pub(crate) budget_us: Option<u64>,
    pub(crate) lockstep: Option<bool>,
    pub(crate) realtime: Option<bool>,
}

impl Options {
    /// The numbers in `changes` are within their limits.
    pub(crate) fn with(self, changes: Changes) -> Self {
        Self {
            agents: changes.agents.map_or(self.agents, |agents| agents as usize),
            ticks: changes.ticks.unwrap_or(self.ticks),
            seed: changes.seed.unwrap_or(self.seed),
            policy: changes.policy.unwrap_or(self.policy),
            opponent: changes.opponent.or(self.opponent),
            threads: changes.threads.map(|threads| threads as usize).or(self.threads),
            period: changes.period.map(|period| period as u32).or(self.period),
            latency: changes.latency.unwrap_or(self.latency),
            greedy: changes.greedy.unwrap_or(self.greedy),
            precision: changes.precision.unwrap_or(self.precision),
            kernel: changes.kernel.unwrap_or(self.kernel),
            aligned: changes.aligned.unwrap_or(self.aligned),
            max_decisions: changes.max_decisions.map(|cap| cap as usize).or(self.max_decisions),
            budget_us: changes.budget_us.or(self.budget_us),
            lockstep: changes.lockstep.unwrap_or(self.lockstep),
            realtime: changes.realtime.unwrap_or(self.realtime),
            accepted_changes: self.accepted_changes,
            given: Given {
                latency: self.given.latency || changes.latency.is_some(),
                greedy: self.given.greedy || changes.greedy.is_some(),
            },
        }
    }

    /// Replaces the settings of a behaviour for which there is an option. The others stay.
    pub(crate) fn apply_to(&self, mut behavior: Behavior) -> Behavior {
        if self.given.latency || self.latency != Latency::Ticks(0) {
            behavior = behavior.latency(self.latency);
        }
        if self.given.greedy || self.greedy {
            behavior = behavior.greedy(self.greedy);
        }
        if let Some(period) = self.period {
            behavior = behavior.every(period);
        }
        if self.aligned {
            behavior = behavior.aligned(0);
        }
        self.accepted_changes.iter().fold(behavior, Behavior::accept_change)
    }

    /// Checks what the engine does not.
    pub(crate) fn check(&self) -> Result<(), Error> {
        let named = |name: &str, value, range| {
            text::within(value, range).map_err(|cause| Error::Input(format!("`{name}`: {cause}")))
        };
        named("agents", self.agents as u64, AGENTS).and(named("ticks", self.ticks, TICKS)).map(drop)
    }
}

pub(crate) fn parse_precision(name: &str) -> Result<Precision, String> {
    let known = || Precision::ALL.iter().copied();
    let unknown =
        || throng::policies::text::unknown("precision", name, known().map(Precision::name));
    known().find(|known| known.name().eq_ignore_ascii_case(name.trim())).ok_or_else(unknown)
}

#[cfg(feature = "cli")]
pub(crate) fn parse_kernel(name: &str) -> Result<Kernel, String> {
    let kernels = Kernel::available();
    let unknown =
        || text::unknown("kernel for this CPU", name, kernels.iter().map(|kernel| kernel.name()));
    kernels.iter().copied().find(|kernel| kernel.name() == name).ok_or_else(unknown)
}

/// Reads a number of ticks, or `ready`.
pub(crate) fn parse_latency(text: &str) -> Result<Latency, String> {
    if text.trim().trim_matches('"').eq_ignore_ascii_case("ready") {
        return Ok(Latency::WhenReady);
    }
    let ticks = parse_count(text, 0..=Timing::MAX_LATENCY.into())
        .map_err(|cause| format!("{cause}, nor `ready`"))?;
    Ok(Latency::Ticks(ticks as u32))
}
