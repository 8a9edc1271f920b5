//! Timing ticks, and the worlds that several benchmarks time.

use crate::ALLOCATOR;
use std::path::PathBuf;
use std::time::{Duration, Instant};
use throng::{Engine, TickStats};
use throng_benches::Result;
use throng_benches::herd::Herd;
use throng_scenes::{Catalog, Options, PolicyChoice, Simulation};

/// The length of a tick at 50 Hz.
pub(crate) const FRAME: Duration = Duration::from_millis(20);

pub(crate) fn micros(time: Duration) -> f64 {
    time.as_nanos() as f64 / 1000.0
}

/// The microseconds that `work` takes.
pub(crate) fn time<T>(work: impl FnOnce() -> T) -> f64 {
    let start = Instant::now();
    let result = std::hint::black_box(work());
    let elapsed = start.elapsed();
    drop(result);
    micros(elapsed)
}

/// The smallest value that this share of the values do not exceed.
pub(crate) fn quantile(values: impl IntoIterator<Item = f64>, share: f64) -> f64 {
    let mut values = Vec::from_iter(values);
    values.sort_by(f64::total_cmp);
    let rank = (share * values.len() as f64).ceil() as usize;
    values.get(rank.saturating_sub(1)).copied().unwrap_or(f64::NAN)
}

pub(crate) fn median(values: impl IntoIterator<Item = f64>) -> f64 {
    quantile(values, 0.5)
}

/// The workers that fill the cores, beside the calling thread.
pub(crate) fn spare_cores() -> usize {
    std::thread::available_parallelism().map_or(0, |cores| cores.get() - 1)
}

#[derive(Clone, Copy)]
pub(crate) struct Tick {
    /// The whole tick, in microseconds.
    pub(crate) whole: f64,
    pub(crate) stats: TickStats,
    pub(crate) allocations: usize,
}

impl Tick {
    pub(crate) fn engine(&self) -> f64 {
        micros(self.stats.engine())
    }
}

pub(crate) fn decisions_per_second(ticks: &[Tick]) -> f64 {
    let decisions: usize = ticks.iter().map(|tick| tick.stats.decisions).sum();
    1e6 * decisions as f64 / ticks.iter().map(|tick| tick.whole).sum::<f64>()
}

pub(crate) trait Ticking {
    fn step(&mut self);
    fn engine(&self) -> &Engine;

    fn timed_tick(&mut self) -> Tick {
        let mut whole = 0.0;
        let allocations = ALLOCATOR.allocations_in(|| whole = time(|| self.step()));
        Tick { whole, stats: self.engine().stats().last_tick, allocations }
    }

    fn ticks(&mut self, count: usize) -> Vec<Tick> {
        (0..count).map(|_| self.timed_tick()).collect()
    }

    /// Ticks at 50 Hz. A tick that overruns delays the next, and is not made up for.
    fn paced_ticks(&mut self, count: usize) -> Vec<Tick> {
        let paced = |_| {
            let (start, tick) = (Instant::now(), self.timed_tick());
            std::thread::sleep(FRAME.saturating_sub(start.elapsed()));
            tick
        };
        (0..count).map(paced).collect()
    }

    /// The p99 of this many paced ticks, in microseconds. It stops as soon as that must be over a
    /// frame, and then gives the least of the ticks that ran over.
    fn paced_p99(&mut self, count: usize) -> f64 {
        let (mut times, mut overruns) = (Vec::new(), Vec::new());
        while times.len() < count {
            let time = self.paced_ticks(1)[0].whole;
            times.push(time);
            if time > micros(FRAME) {
                overruns.push(time);
            }
            if overruns.len() > count / 100 {
                return quantile(overruns, 0.0);
            }
        }
        quantile(times, 0.99)
    }
}

impl Ticking for Herd {
    fn step(&mut self) {
        self.tick();
    }

    fn engine(&self) -> &Engine {
        self.engine()
    }
}

impl Ticking for Simulation {
    fn step(&mut self) {
        self.tick();
    }

    fn engine(&self) -> &Engine {
        self.engine()
    }
}

/// A built-in scene with these options, past its first ticks.
pub(crate) fn scene(name: &str, options: impl FnOnce(&mut Options)) -> Result<Simulation> {
    let mut scene = Catalog::builtin().open(name)?;
    options(&mut scene.options);
    let mut simulation = Simulation::new(&scene)?;
    simulation.ticks(12);
    Ok(simulation)
}

/// The arguments of a benchmark on the `balance` scene.
#[derive(clap::Args)]
pub(crate) struct Balance {
    /// An ONNX policy, in place of the scene's own
    #[arg(long, value_name = "FILE")]
    pub(crate) policy: Option<PathBuf>,
}

impl Balance {
    /// The scene at period 5 and latency 0, unless `options` changes that.
    pub(crate) fn start(
        &self,
        agents: usize,
        workers: usize,
        options: impl FnOnce(&mut Options),
    ) -> Result<Simulation> {
        scene("balance", |chosen| {
            (chosen.agents, chosen.threads) = (agents, Some(workers));
            (chosen.period, chosen.latency) = (Some(5), 0.into());
            chosen.policy = self.policy.clone().map_or(PolicyChoice::Default, PolicyChoice::File);
            options(chosen);
        })
    }
}

/// The largest count that was seen to fit in a frame, within `tolerance` of one that did not.
/// `p99` gives a count's tick in microseconds. A count that fails gets a second try, since one
/// interruption by the system is enough to fail it.
pub(crate) fn most_agents(
    first: usize,
    tolerance: f64,
    mut p99: impl FnMut(usize) -> Result<f64>,
) -> Result<usize> {
    let (mut agents, mut fitted, mut failed) = (first.max(1), 0, usize::MAX);
    loop {
        let mut time = p99(agents)?;
        if time > micros(FRAME) {
            time = time.min(p99(agents)?);
        }
        let room = micros(FRAME) / time;
        if room >= 1.0 {
            fitted = agents;
        } else {
            failed = agents;
        }
        if failed - fitted <= ((fitted as f64 * tolerance) as usize).max(1) {
            return Ok(fitted);
        }
        // Time is nearly in proportion to agents, so aim just past the frame's edge until it is found.
        agents = match (fitted, failed) {
            (_, usize::MAX) => (agents as f64 * room.min(30.0) * (1.0 + tolerance)) as usize,
            (0, _) => (agents as f64 * room * (1.0 - tolerance)) as usize,
            _ => fitted.midpoint(failed),
        };
        agents = agents.clamp(fitted + 1, failed - 1);
    }
}

/// What the allocator gets back when the behaviour is removed.
pub(crate) fn engine_bytes(mut herd: Herd) -> Result<usize> {
    let before = ALLOCATOR.live_bytes();
    throng::ThrongWorldExt::remove_behavior(&mut herd.world, herd.behavior)?;
    // A tile that is still running keeps its batch until the workers are joined.
    herd.world.remove_resource::<throng::Engine>();
    Ok(before - ALLOCATOR.live_bytes())
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn quantiles_are_by_rank() {
        let values = || (1..=200).rev().map(f64::from);
        assert_eq!([0.5, 0.99, 1.0].map(|share| quantile(values(), share)), [100.0, 198.0, 200.0]);
    }

    #[test]
    fn the_search_comes_near_the_limit_and_never_past_it() {
        for first in [100, 50_000, 5_000_000] {
            let found =
                most_agents(first, 0.02, |agents| Ok(2000.0 + 0.1 * agents as f64)).unwrap();
            assert!((176_400..=180_000).contains(&found), "{found}");
        }
        assert_eq!(most_agents(1000, 0.02, |_| Ok(30_000.0)).unwrap(), 0);
    }

    #[test]
    fn one_interruption_does_not_end_the_search() {
        let mut calls = 0;
        let p99 = |agents| {
            calls += 1;
            Ok(if calls == 1 { 90_000.0 } else { agents as f64 })
        };
        assert!(most_agents(1000, 0.02, p99).unwrap() > 19_600);
    }
}
