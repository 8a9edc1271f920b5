//! A behaviour's two scheduling choices: who decides, and when the result lands.

use crate::error::{Result, check_range, require};
use std::time::Duration;

/// When a decision's action arrives.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[cfg_attr(feature = "reflect", derive(bevy_reflect::Reflect))]
#[non_exhaustive]
pub enum Latency {
    /// Exactly this many ticks after the observation. Zero means on the same tick.
    Ticks(u32),
    /// On the first later tick on which it is finished. The tick never waits, and runs differ.
    WhenReady,
}

impl Latency {
    /// The number of ticks, if it is fixed.
    pub(crate) fn ticks(self) -> Option<u32> {
        match self {
            Self::Ticks(ticks) => Some(ticks),
            Self::WhenReady => None,
        }
    }
}

impl From<u32> for Latency {
    fn from(ticks: u32) -> Self {
        Self::Ticks(ticks)
    }
}

/// When a behaviour's agents decide. [`Behavior`](crate::Behavior) has a method for each field.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[cfg_attr(feature = "reflect", derive(bevy_reflect::Reflect))]
#[non_exhaustive]
pub struct Timing {
    /// Ticks between an agent's decisions, or `None` to decide only on request. The default is 1.
    pub period: Option<u32>,
    /// If set, all agents decide on the ticks that leave this remainder, and are not staggered.
    pub aligned: Option<u32>,
    /// How many agents staggering keeps together. The default is 8.
    pub stagger_group: u32,
    /// When actions land. The default is zero ticks.
    pub latency: Latency,
    /// The most decisions on one tick.
    pub max_decisions: Option<usize>,
    /// The time that this behaviour may take from each tick.
    pub time_budget: Option<Duration>,
}

impl Default for Timing {
    fn default() -> Self {
        Self {
            period: Some(1),
            aligned: None,
            stagger_group: 8,
            latency: Latency::Ticks(0),
            max_decisions: None,
            time_budget: None,
        }
    }
}

impl Timing {
    /// The longest period, in ticks.
    pub const MAX_PERIOD: u32 = 3600;
    /// The longest fixed latency, in ticks.
    pub const MAX_LATENCY: u32 = 255;

    /// The period, which is at most [`Self::MAX_PERIOD`] once it has been checked.
    pub(crate) fn short_period(&self) -> Option<u16> {
        self.period.map(|period| period as u16)
    }

    pub(crate) fn check(&self, lockstep: bool) -> Result {
        if let Latency::Ticks(ticks) = self.latency {
            check_range("the latency", ticks, 0..=Self::MAX_LATENCY)?;
        }
        self.check_period(self.period)?;
        check_range("the stagger group", self.stagger_group, 1..=1 << 20)?;
        if let (Some(period), Some(offset)) = (self.period, self.aligned) {
            check_range("the aligned offset", offset, 0..=period - 1)?;
        }
        require!(
            !lockstep || self.latency != Latency::WhenReady,
            Conflict,
            "lockstep needs a fixed latency, because \"when ready\" depends on the clock"
        );
        Self::check_caps(self.max_decisions, self.time_budget, lockstep)
    }

    pub(crate) fn check_caps(
        max_decisions: Option<usize>,
        time_budget: Option<Duration>,
        lockstep: bool,
    ) -> Result {
        require!(max_decisions != Some(0), OutOfRange, "the cap on decisions must be at least 1");
        require!(
            time_budget != Some(Duration::ZERO),
            OutOfRange,
            "the time budget must be above zero"
        );
        require!(
            !lockstep || time_budget.is_none(),
            Conflict,
            "lockstep cannot use a time budget, which depends on the clock; cap the decisions instead"
        );
        Ok(())
    }

    /// A policy must meet in play the timing that it was trained with, which the clock would blur.
    pub(crate) fn check_for_training(
        latency: Option<Latency>,
        time_budget: Option<Duration>,
    ) -> Result {
        require!(
            latency != Some(Latency::WhenReady),
            Conflict,
            "training needs a fixed latency, because \"when ready\" depends on the clock"
        );
        require!(
            time_budget.is_none(),
            Conflict,
            "training cannot use a time budget, which depends on the clock; cap the decisions instead"
        );
        Ok(())
    }

    /// Checks a period, the behaviour's or one agent's, against the latency.
    pub(crate) fn check_period(&self, period: Option<u32>) -> Result {
        let Some(period) = period else { return Ok(()) };
        check_range("the period", period, 1..=Self::MAX_PERIOD)?;
        if let Latency::Ticks(ticks) = self.latency {
            require!(
                ticks <= period,
                Conflict,
                "the latency of {ticks} ticks is above the period of {period}, but an agent has one decision in flight at most"
            );
        }
        Ok(())
    }
}
