//! The worlds that the scaling benchmark times.

use crate::measure::{self, Tick, Ticking};
use clap::ValueEnum;
use std::time::{Duration, Instant};
use throng::{Behavior, Latency, Settings};
use throng_benches::herd::Herd;
use throng_benches::{Result, synthetic};

pub(super) const PERIOD: u32 = 5;
const BUDGET: Duration = Duration::from_millis(5);
/// About as many multiply-adds as would take the time of one `forage` decision.
const FORAGE_WORK: u64 = 150_000;

#[derive(Clone, Copy, PartialEq, ValueEnum)]
pub(super) enum Size {
    Small,
    Medium,
    Wide,
    /// The `forage` scene, with its rays, its grid and its own policy
    Forage,
}

impl Size {
    /// The layers of a generated policy.
    fn layers(self) -> Option<&'static [usize]> {
        match self {
            Self::Small => Some(synthetic::SMALL),
            Self::Medium => Some(synthetic::MEDIUM),
            Self::Wide => Some(synthetic::WIDE),
            Self::Forage => None,
        }
    }

    /// The multiply-adds of one decision.
    pub(super) fn work(self) -> u64 {
        let Some(layers) = self.layers() else { return FORAGE_WORK };
        layers.windows(2).map(|pair| (pair[0] * pair[1]) as u64).sum()
    }

    pub(super) fn title(self) -> String {
        let Some(layers) = self.layers() else { return "forage: rays and a grid".to_owned() };
        format!("{}: {}", name(self), Vec::from_iter(layers.iter().map(usize::to_string)).join("-"))
    }
}

#[derive(Clone, Copy, PartialEq, ValueEnum)]
pub(super) enum Mode {
    /// Staggered, at latency 0
    Now,
    /// Staggered, at latency 1
    NextTick,
    /// Aligned, at latency 0
    Aligned,
    /// Aligned, at latency 5: sliced, or in the background
    Spread,
    /// Staggered, landing when ready
    Ready,
    /// Staggered, at latency 0, within 5 ms a tick
    Budget,
}

impl Mode {
    fn latency(self) -> Latency {
        match self {
            Self::Now | Self::Aligned | Self::Budget => Latency::Ticks(0),
            Self::NextTick => Latency::Ticks(1),
            Self::Spread => Latency::Ticks(PERIOD),
            Self::Ready => Latency::WhenReady,
        }
    }

    fn is_aligned(self) -> bool {
        matches!(self, Self::Aligned | Self::Spread)
    }

    /// Whether it keeps any frame rate, by deciding less often.
    pub(super) fn adapts(self) -> bool {
        matches!(self, Self::Ready | Self::Budget)
    }

    fn apply(self, behavior: Behavior) -> Behavior {
        let behavior = behavior.every(PERIOD).latency(self.latency());
        match self {
            Self::Budget => behavior.time_budget(BUDGET),
            _ if self.is_aligned() => behavior.aligned(2),
            _ => behavior,
        }
    }
}

pub(super) fn name(value: impl ValueEnum) -> String {
    value.to_possible_value().map_or_else(String::new, |value| value.get_name().to_owned())
}

#[derive(Clone, Copy)]
pub(super) struct Setup {
    pub(super) size: Size,
    pub(super) mode: Mode,
    pub(super) workers: usize,
}

impl Setup {
    /// The world, past its first period.
    pub(super) fn start(self, agents: usize) -> Result<Box<dyn Ticking>> {
        let Self { size, mode, workers } = self;
        let Some(layers) = size.layers() else {
            return Ok(Box::new(measure::scene("forage", |options| {
                options.agents = agents;
                options.threads = Some(workers);
                options.period = Some(PERIOD);
                options.latency = mode.latency();
                options.aligned = mode.is_aligned();
                options.budget_us = (mode == Mode::Budget).then_some(BUDGET.as_micros() as u64);
            })?));
        };
        let settings = Settings::default().workers(workers);
        let model = synthetic::model(layers, 0)?;
        let mut herd = Herd::new(settings, &model, agents, |behavior| mode.apply(behavior))?;
        herd.ticks(1 + PERIOD as usize);
        Ok(Box::new(herd))
    }
}

/// Times whole periods for at least `length`. While others had their turns, the world's caches
/// went cold and its batches finished, so the first ticks are left out.
pub(super) fn take_turn(world: &mut dyn Ticking, length: Duration) -> Vec<Tick> {
    let mut for_at_least = |length| {
        let (mut ticks, start) = (Vec::new(), Instant::now());
        while ticks.is_empty() || start.elapsed() < length {
            ticks.extend(world.ticks(PERIOD as usize));
        }
        ticks
    };
    for_at_least(length / 4);
    for_at_least(length)
}
