//! The ways of scheduling that the number keys switch between.

use std::time::Duration;
use throng::{BehaviorId, Engine, Latency, Timing};

const FIRST_BUDGET: Duration = Duration::from_millis(1);

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum Mode {
    AsLaunched,
    AllAtOnce,
    Staggered,
    NextTick,
    OneLongBatch,
    WhenReady,
    Budget,
}

impl Mode {
    /// In the order of their keys, from 0.
    pub(super) const ALL: [Self; 7] = [
        Self::AsLaunched,
        Self::AllAtOnce,
        Self::Staggered,
        Self::NextTick,
        Self::OneLongBatch,
        Self::WhenReady,
        Self::Budget,
    ];

    pub(super) fn of_key(key: char) -> Option<Self> {
        Self::ALL.get(key.to_digit(10)? as usize).copied()
    }

    /// The period stays the scene's own.
    fn timing(self, launched: Timing, budget: Duration) -> Timing {
        let whole_period = launched.period.unwrap_or(1).min(Timing::MAX_LATENCY);
        let (is_aligned, latency) = match self {
            Self::AsLaunched => return launched,
            Self::AllAtOnce => (true, Latency::Ticks(0)),
            Self::Staggered | Self::Budget => (false, Latency::Ticks(0)),
            Self::NextTick => (false, Latency::Ticks(1)),
            Self::OneLongBatch => (true, Latency::Ticks(whole_period)),
            Self::WhenReady => (false, Latency::WhenReady),
        };
        let mut timing = launched;
        (timing.aligned, timing.latency) = (is_aligned.then_some(0), latency);
        timing.time_budget = (self == Self::Budget).then_some(budget);
        timing
    }
}

pub(super) struct Modes {
    pub(super) current: Mode,
    launched: Vec<(BehaviorId, Timing)>,
    budget: Duration,
}

impl Modes {
    pub(super) fn new(engine: &Engine) -> Self {
        let launched = engine.behaviors().filter_map(|id| Some((id, engine.timing(id)?))).collect();
        Self { current: Mode::AsLaunched, launched, budget: FIRST_BUDGET }
    }

    /// If any behaviour refuses the mode, all stay as they were.
    pub(super) fn switch_to(
        &mut self,
        mode: Mode,
        engine: &mut Engine,
    ) -> Result<(), throng::Error> {
        let mut apply = |mode: Mode| {
            let mut launched = self.launched.iter();
            launched.try_for_each(|&(id, timing)| {
                engine.set_timing(id, mode.timing(timing, self.budget))
            })
        };
        apply(mode).inspect_err(|_| drop(apply(self.current)))?;
        self.current = mode;
        Ok(())
    }

    /// It takes effect with the next switch.
    pub(super) fn scale_budget(&mut self, factor: f32) {
        self.budget = self.budget.mul_f32(factor).clamp(FIRST_BUDGET / 64, FIRST_BUDGET * 64);
    }

    pub(super) fn name(&self, mode: Mode, has_workers: bool) -> String {
        match mode {
            Mode::AsLaunched => "as launched".into(),
            Mode::AllAtOnce => "all at once".into(),
            Mode::Staggered => "staggered".into(),
            Mode::NextTick if has_workers => "staggered, in the background".into(),
            Mode::NextTick => "staggered, a tick late".into(),
            Mode::OneLongBatch if has_workers => "one batch, in the background".into(),
            Mode::OneLongBatch => "one batch, time-sliced".into(),
            Mode::WhenReady => "staggered, lands when ready".into(),
            Mode::Budget => {
                format!("within {:.2} ms   [ ] to change", 1e3 * self.budget.as_secs_f32())
            }
        }
    }
}
