//! The figures of a run, as JSON and for people.

use crate::{PartTime, Score, breakdown};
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
    /// Whether fewer ticks were run than were asked for, as after Ctrl-C.
    pub stopped_early: bool,
    /// The seed.
    pub seed: u64,
    /// Background workers.
    pub threads: usize,
    /// The kernel that models run on.
    pub kernel: &'static str,
    /// 16 hexadecimal digits that identify the policy.
    pub model_hash: String,
    /// Wall-clock time of the ticks.
    pub seconds: f64,
    /// Rows that were given to a policy.
    pub decisions: u64,
    /// Decisions over wall-clock time, the scene's own systems included.
    pub decisions_per_second: f64,
    /// Episodes that finished, the opponent's included.
    pub episodes: u64,
    /// Episodes that were still running at the end.
    pub unfinished_episodes: usize,
    /// The mean reward of the policy's finished episodes, if there are any.
    pub mean_episode_reward: Option<f64>,
    /// More about the policy's finished episodes.
    pub score: Score,
    /// The same for the opponent, in a scene that has one.
    pub opponent_score: Option<Score>,
    /// The time of a whole tick.
    pub tick_us: Percentiles,
    /// The calling thread's time in Collect, Select, Observe and Dispatch.
    pub engine_us: Percentiles,
    /// The time of the sensors' index, of each sensor and of the policies, in a mean tick.
    pub parts_us: Vec<PartTime>,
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

fn describe(score: &Score) -> String {
    let (Some(reward), Some(length)) = (score.mean_reward, score.mean_length) else {
        return "no episode finished; run more ticks".into();
    };
    let error = score.standard_error.map_or(String::new(), |error| format!(" ± {error:.2}"));
    let group = score.mean_group_reward.filter(|&group| group != 0.0);
    let group = group.map_or(String::new(), |group| format!(" and {group:.2} for the group"));
    let won = 100.0 * score.wins as f64 / score.episodes as f64;
    format!("{reward:.2}{error}{group}, over {length:.0} ticks; {won:.1}% won")
}

impl fmt::Display for Report {
    fn fmt(&self, formatter: &mut fmt::Formatter) -> fmt::Result {
        let (agents, ticks) = (counted(self.agents as u64, "agent"), counted(self.ticks, "tick"));
        let workers = counted(self.threads as u64, "worker");
        let Self { scene, seconds, kernel, .. } = self;
        let stopped = if self.stopped_early { ", stopped early" } else { "" };
        writeln!(
            formatter,
            "{scene}: {agents}, {ticks} in {seconds:.2} s{stopped} ({workers}, {kernel} kernel)"
        )?;
        let mut line = |label: &str, value: String| writeln!(formatter, "  {label:<13}{value}");
        line("mean reward", describe(&self.score))?;
        if let Some(score) = &self.opponent_score {
            line("opponent", describe(score))?;
        }
        let [finished, unfinished] = [self.episodes, self.unfinished_episodes as u64].map(grouped);
        line("episodes", format!("{finished} finished, {unfinished} unfinished"))?;
        let [decisions, rate] = [self.decisions, self.decisions_per_second as u64].map(grouped);
        line("decisions", format!("{decisions}, or {rate} a second"))?;
        line("whole tick", self.tick_us.to_string())?;
        line("engine", self.engine_us.to_string())?;
        for (index, part) in breakdown::describe(&self.parts_us).enumerate() {
            line(if index == 0 { "a mean tick" } else { "" }, part)?;
        }
        let most = counted(self.max_decisions_in_a_tick as u64, "decision");
        let (wait, late) = (counted(self.max_wait_ticks, "tick"), grouped(self.late_batches));
        line(
            "schedule",
            format!("at most {most} a tick, longest wait {wait}, {late} late batches"),
        )?;
        line("faults", grouped(self.faults))?;
        line("memory", format!("{:.2} MB", self.memory_bytes as f64 / 1e6))?;
        line("checksum", self.action_checksum.clone())
    }
}
