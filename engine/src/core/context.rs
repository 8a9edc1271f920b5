//! What all behaviours of one engine share.

use crate::error::Result;
use crate::fault::Faults;
use crate::memory::MemoryAccount;
use crate::observe::FieldContext;
use crate::pool::Pool;
use crate::schedule::Timing;
use crate::sensing::SensorContext;
use crate::stats::Stats;
use std::time::Duration;

/// The limits that hold for all behaviours together.
#[derive(Clone, Copy, Default)]
pub(crate) struct SharedLimits {
    pub(crate) max_decisions: Option<usize>,
    pub(crate) time_budget: Option<Duration>,
    pub(crate) memory: Option<usize>,
}

/// How far the tick has come.
#[derive(Clone, Copy, PartialEq, Eq)]
enum Stage {
    BetweenTicks,
    /// From Collect to Select.
    Collected,
    /// From Select to Dispatch.
    Selected,
    /// From Dispatch to Reset.
    Acting,
}

/// Counts ticks, and knows where in one the engine is.
#[derive(Clone, Copy)]
pub(crate) struct Clock {
    tick: u64,
    stage: Stage,
}

impl Clock {
    /// A clock between `tick` and the next.
    pub(crate) fn after(tick: u64) -> Self {
        Self { tick, stage: Stage::BetweenTicks }
    }

    /// The tick that is running, or that ran last. The first is 1.
    #[inline]
    pub(crate) fn tick(self) -> u64 {
        self.tick
    }

    /// The first tick whose Select is still to come.
    #[inline]
    pub(crate) fn next_select(self) -> u64 {
        if self.stage == Stage::Collected { self.tick } else { self.tick + 1 }
    }

    pub(crate) fn is_between_ticks(self) -> bool {
        self.stage == Stage::BetweenTicks
    }

    /// Whether Collect has run and Dispatch has not.
    pub(crate) fn is_deciding(self) -> bool {
        matches!(self.stage, Stage::Collected | Stage::Selected)
    }

    pub(crate) fn begin_tick(&mut self) {
        self.tick += 1;
        self.stage = Stage::Collected;
    }

    pub(crate) fn end_select(&mut self) {
        self.stage = Stage::Selected;
    }

    pub(crate) fn end_dispatch(&mut self) {
        self.stage = Stage::Acting;
    }

    pub(crate) fn end_tick(&mut self) {
        self.stage = Stage::BetweenTicks;
    }
}

pub(crate) struct Context {
    pub(crate) clock: Clock,
    pub(crate) seed: u64,
    pub(crate) stats: Stats,
    pub(crate) faults: Faults,
    pub(crate) memory: MemoryAccount,
    pub(crate) sensors: SensorContext,
    /// How many views of one type all behaviours together may need.
    pub(super) views_in_flight: usize,
    pool: Pool,
    limits: SharedLimits,
    lockstep: bool,
    is_training: bool,
}

impl Context {
    pub(crate) fn new(pool: Pool, seed: u64, lockstep: bool, limits: SharedLimits) -> Self {
        Self {
            clock: Clock::after(0),
            seed,
            stats: Stats::default(),
            faults: Faults::new(),
            memory: MemoryAccount::new(limits.memory),
            sensors: SensorContext::default(),
            pool,
            limits,
            lockstep,
            is_training: false,
            views_in_flight: 0,
        }
    }

    pub(crate) fn pool(&self) -> &Pool {
        &self.pool
    }

    /// For writing a field of a behaviour that can have this many `batches` in flight.
    pub(crate) fn for_field(&mut self, pass: u64, batches: usize) -> FieldContext<'_> {
        let views = batches.max(self.views_in_flight);
        let Self { pool, sensors, memory, faults, .. } = self;
        FieldContext { pass, pool, sensors, memory, faults, views }
    }

    pub(crate) fn limits(&self) -> SharedLimits {
        self.limits
    }

    pub(crate) fn is_lockstep(&self) -> bool {
        self.lockstep
    }

    /// While a trainer is attached, timings that depend on the clock are refused.
    pub(crate) fn set_training(&mut self, is_training: bool) {
        self.is_training = is_training;
    }

    pub(crate) fn check_limits(&self) -> Result {
        Timing::check_caps(self.limits.max_decisions, self.limits.time_budget, self.lockstep)
    }

    /// Checks a behaviour's timing against what the whole engine is doing.
    pub(crate) fn check_timing(&self, timing: &Timing) -> Result {
        if self.is_training {
            Timing::check_for_training(Some(timing.latency), timing.time_budget)?;
        }
        timing.check(self.lockstep)
    }
}
