//! The figures of a run, as JSON and for people.

use hdrhistogram::Histogram;
use serde::Serialize;
use std::fmt;
use std::time::Duration;

/// The figures of a run. The field names are the keys of `throng run --json`.
#[derive(Clone, Debug, Serialize)]
#[non_exhaustive]
pub struct Report {
    /// The scene's name.
    pub scene: &'static str,
    /// Agents at the end.
    pub agents: usize,
    /// Ticks that were run.
    pub ticks: u64,
    /// The seed.
    pub seed: u64,
    /// Background workers.
    pub threads: usize,
    /// The kernel that models run on.
    pub kernel: &'static str,
    /// Wall-clock time of the ticks.
    pub seconds: f64,
    /// Rows that were given to a policy.
    pub decisions: u64,
    /// Decisions over wall-clock time, the scene's own systems included.
    pub decisions_per_second: f64,
    /// Episodes that finished.
    pub episodes: u64,
    /// Episodes that were still running at the end.
    pub unfinished_episodes: usize,
    /// The mean reward of the finished episodes, if there are any.
    pub mean_episode_reward: Option<f64>,
    /// The time of a whole tick.
    pub tick_us: Percentiles,
    /// The calling thread's time in Collect, Select, Observe and Dispatch.
    pub engine_us: Percentiles,
    /// The longest that a due agent waited under a cap or a budget.
    pub max_wait_ticks: u64,
    /// The most decisions on any tick.
    pub max_decisions_in_a_tick: usize,
    /// Background batches that the calling thread had to help with or wait for.
    pub late_batches: u64,
    /// Decisions that were lost to a fault, and other faults.
    pub faults: u64,
    /// The engine's memory at the end.
    pub memory_bytes: usize,
    /// 16 hexadecimal digits, over each action's agent id, tick and bits.
    pub action_checksum: String,
}

/// Microseconds, to three significant figures.
#[derive(Clone, Copy, Debug, Serialize)]
#[non_exhaustive]
pub struct Percentiles {
    /// The median.
    pub p50: f64,
    /// The 99th percentile.
    pub p99: f64,
    /// The worst.
    pub max: f64,
}

/// Durations, kept in constant memory.
pub(crate) struct Timings(Histogram<u64>);

impl Timings {
    pub(crate) fn new() -> Self {
        const AN_HOUR_IN_NANOS: u64 = 3_600_000_000_000;
        Self(Histogram::new_with_max(AN_HOUR_IN_NANOS, 3).expect("the bounds are valid constants"))
    }

    pub(crate) fn record(&mut self, duration: Duration) {
        self.0.saturating_record(duration.as_nanos() as u64);
    }

    pub(crate) fn len(&self) -> u64 {
        self.0.len()
    }

    pub(crate) fn percentiles(&self) -> Percentiles {
        let micros = |quantile| self.0.value_at_quantile(quantile) as f64 / 1000.0;
        Percentiles { p50: micros(0.5), p99: micros(0.99), max: micros(1.0) }
    }
}

/// A whole number with its thousands separated.
fn grouped(number: u64) -> String {
    match number {
        ..1000 => number.to_string(),
        _ => format!("{},{:03}", grouped(number / 1000), number % 1000),
    }
}

fn counted(count: u64, noun: &str) -> String {
    format!("{} {noun}{}", grouped(count), if count == 1 { "" } else { "s" })
}

impl fmt::Display for Percentiles {
    fn fmt(&self, formatter: &mut fmt::Formatter) -> fmt::Result {
        let (scale, unit) = if self.p50 >= 1000.0 { (1000.0, "ms") } else { (1.0, "µs") };
        let [p50, p99, max] = [self.p50, self.p99, self.max].map(|micros| micros / scale);
        write!(formatter, "median {p50:.1} {unit}, p99 {p99:.1} {unit}, worst {max:.1} {unit}")
    }
}

impl fmt::Display for Report {
    fn fmt(&self, formatter: &mut fmt::Formatter) -> fmt::Result {
        let (agents, ticks) = (counted(self.agents as u64, "agent"), counted(self.ticks, "tick"));
        let workers = counted(self.threads as u64, "worker");
        writeln!(
            formatter,
            "{}: {agents}, {ticks} in {:.2} s ({workers}, {} kernel)",
            self.scene, self.seconds, self.kernel
        )?;
        let reward = self
            .mean_episode_reward
            .map_or("no episode finished; run more ticks".into(), |reward| format!("{reward:.2}"));
        let (cap, wait) =
            (grouped(self.max_decisions_in_a_tick as u64), counted(self.max_wait_ticks, "tick"));
        let lines = [
            ("mean reward", reward),
            (
                "episodes",
                format!(
                    "{} finished, {} unfinished",
                    grouped(self.episodes),
                    grouped(self.unfinished_episodes as u64)
                ),
            ),
            (
                "decisions",
                format!(
                    "{}, or {} a second",
                    grouped(self.decisions),
                    grouped(self.decisions_per_second as u64)
                ),
            ),
            ("whole tick", self.tick_us.to_string()),
            ("engine", self.engine_us.to_string()),
            (
                "schedule",
                format!(
                    "at most {cap} decisions a tick, longest wait {wait}, {} late batches",
                    grouped(self.late_batches)
                ),
            ),
            ("faults", grouped(self.faults)),
            ("memory", format!("{:.2} MB", self.memory_bytes as f64 / 1e6)),
            ("checksum", self.action_checksum.clone()),
        ];
        lines.iter().try_for_each(|(label, value)| writeln!(formatter, "  {label:<13}{value}"))
    }
}
