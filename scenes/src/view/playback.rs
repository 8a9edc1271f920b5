//! Runs the ticks at the chosen speed, and remembers what the last ones cost.

use super::learning::LearningCurve;
use crate::{Error, LoadedScene, Simulation};
use std::collections::VecDeque;
use std::time::{Duration, Instant};

pub(super) const REMEMBERED_TICKS: usize = 100;
/// A frame starts no tick after this long, so that a heavy scene slows down and the window does not.
const LONGEST_FRAME: Duration = Duration::from_millis(40);
/// Learning takes minutes of a game's time.
const LEARNING_SPEED: f64 = 8.0;
/// Rates are counted over this long.
const RATE_SPAN: Duration = Duration::from_millis(500);

/// One tick, as its own thread spent it.
#[derive(Clone, Copy)]
pub(super) struct TickCost {
    /// Milliseconds in the policy, in observing, in the rest of the engine and in the scene.
    pub(super) parts: [f32; 4],
    pub(super) decisions: usize,
    /// Whether it was the first in a new mode.
    pub(super) is_switch: bool,
}

impl TickCost {
    pub(super) fn total(&self) -> f32 {
        self.parts.iter().sum()
    }
}

/// Counts, or the same for each second of the clock.
#[derive(Clone, Copy, Default)]
pub(super) struct Rates {
    pub(super) frames: f64,
    pub(super) ticks: f64,
    pub(super) decisions: f64,
}

pub(super) struct Playback {
    pub(super) simulation: Simulation,
    pub(super) ticks_per_second: f64,
    pub(super) speed: f64,
    pub(super) is_paused: bool,
    pub(super) costs: VecDeque<TickCost>,
    pub(super) has_switched: bool,
    pub(super) curve: Option<LearningCurve>,
    /// Unknown until it has run for a while.
    pub(super) rates: Option<Rates>,
    counts: Rates,
    counted_for: Duration,
    ticks_owed: f64,
}

impl Playback {
    pub(super) fn new(scene: &LoadedScene) -> Result<Self, Error> {
        Ok(Self {
            simulation: Simulation::new(scene)?,
            ticks_per_second: scene.entry.ticks_per_second.into(),
            speed: 1.0,
            is_paused: false,
            costs: VecDeque::new(),
            has_switched: false,
            curve: None,
            rates: None,
            counts: Rates::default(),
            counted_for: Duration::ZERO,
            ticks_owed: 0.0,
        })
    }

    pub(super) fn start_learning(&mut self, scene: &LoadedScene) -> Result<(), Error> {
        self.simulation.start_learning(&scene.play_learning()?)?;
        self.curve = Some(LearningCurve::default());
        self.speed = LEARNING_SPEED;
        Ok(())
    }

    pub(super) fn scale_speed(&mut self, factor: f64) {
        self.speed = (self.speed * factor).clamp(1.0 / 32.0, 64.0);
    }

    /// Pauses, one tick on.
    pub(super) fn step(&mut self) {
        self.is_paused = true;
        self.tick();
    }

    /// Runs the ticks that are due after a frame of this length.
    pub(super) fn advance(&mut self, frame: Duration) {
        if self.is_paused {
            (self.rates, self.counts, self.counted_for) = Default::default();
            return;
        }
        let start = Instant::now();
        self.ticks_owed += frame.as_secs_f64() * self.speed * self.ticks_per_second;
        while self.ticks_owed >= 1.0 && start.elapsed() < LONGEST_FRAME {
            self.tick();
            self.ticks_owed -= 1.0;
        }
        self.ticks_owed = self.ticks_owed.fract();

        self.counts.frames += 1.0;
        self.counted_for += frame;
        if self.counted_for >= RATE_SPAN {
            let Rates { frames, ticks, decisions } = std::mem::take(&mut self.counts);
            let seconds = std::mem::take(&mut self.counted_for).as_secs_f64();
            let [frames, ticks, decisions] =
                [frames, ticks, decisions].map(|count| count / seconds);
            self.rates = Some(Rates { frames, ticks, decisions });
        }
    }

    pub(super) fn tick(&mut self) {
        let start = Instant::now();
        self.simulation.tick();
        let (whole, tick) = (start.elapsed(), self.simulation.engine().stats().last_tick);
        let engine = tick.engine().saturating_sub(tick.policy + tick.observe);
        let parts = [tick.policy, tick.observe, engine, whole.saturating_sub(tick.engine())];
        if self.costs.len() == REMEMBERED_TICKS {
            self.costs.pop_front();
        }
        self.costs.push_back(TickCost {
            parts: parts.map(|part| 1e3 * part.as_secs_f32()),
            decisions: tick.decisions,
            is_switch: std::mem::take(&mut self.has_switched),
        });
        self.curve.iter_mut().for_each(|curve| curve.follow(self.simulation.engine()));
        self.counts.ticks += 1.0;
        self.counts.decisions += tick.decisions as f64;
    }

    /// By the clock while it runs. While it is paused, for each second of the game's time.
    pub(super) fn decisions_per_second(&self) -> f64 {
        let decisions: usize = self.costs.iter().map(|cost| cost.decisions).sum();
        let per_tick = decisions as f64 / self.costs.len().max(1) as f64;
        self.rates.map_or(per_tick * self.ticks_per_second, |rates| rates.decisions)
    }
}
