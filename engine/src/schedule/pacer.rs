//! Spends a time budget: how much of each tick goes to decisions, and when it cannot be met.
//!
//! A tick with decisions has a fixed cost. While that leaves a useful share of the budget, every
//! tick spends the rest. Otherwise the fixed cost is paid less often, for more agents at once: one
//! tick is a *burst* that runs over, and the next few *rest*, so that the mean keeps to the budget.

use super::usable;
use std::time::Duration;

#[cfg(test)]
mod tests;

/// The most of a budget that the fixed cost may take, if every tick is to have decisions.
const MAX_FIXED_SHARE: f64 = 0.8;
/// As the fixed cost nears that, a tick may be planned this close to the budget.
const MAX_PLANNED_SHARE: f64 = 0.95;
/// What decisions should get of a budget, if there is room.
const USEFUL_SHARE: f64 = 0.25;
/// The ticks from one burst to the next. Most ticks rest, and no agent waits very long.
const BURST_INTERVALS: (f64, f64) = (3.0, 10.0);
/// Not even an empty tick fits in a smaller budget. It is taken to ask for one decision a tick.
const MIN_BUDGET_TO_PACE: Duration = Duration::from_micros(10);
/// After this many ticks, an estimate of the fixed cost may no longer hold.
const MAX_FIT_TICKS: usize = 128;
/// A budget is reported after it has been too small for this many ticks with decisions in a row.
const TICKS_BEFORE_REPORT: u32 = 24;

/// What a tick with decisions is expected to take from the calling thread, in nanoseconds.
#[derive(Clone, Copy, Default)]
pub(crate) struct TickCost {
    pub(crate) fixed: f64,
    pub(crate) per_decision: f64,
    /// The slowest tick of a single decision, with its batch spread over its latency.
    pub(crate) least: f64,
    /// The ticks with decisions since the first two were told apart, by ticks of different sizes.
    pub(crate) fit_age: usize,
}

impl TickCost {
    /// The cost of two behaviours that decide on one tick.
    pub(crate) fn beside(self, other: Self) -> Self {
        Self {
            fixed: self.fixed + other.fixed,
            per_decision: self.per_decision.max(other.per_decision),
            least: self.least.max(other.least),
            // A behaviour of one agent never has ticks of different sizes.
            fit_age: self.fit_age.min(other.fit_age),
        }
    }
}

#[derive(Default)]
pub(crate) struct Pacer {
    last_busy_tick: u64,
    /// If that was a burst, the ticks from it to the next.
    interval: u64,
    ticks_planned: u32,
    ticks_over_budget: u32,
    least_nanos: f64,
    /// The budget that was reported as too small.
    reported: Option<Duration>,
}

impl Pacer {
    /// The nanoseconds that a tick may spend on decisions, beside its fixed cost. With `None`, it rests.
    ///
    /// `wanted` is how many agents would decide if there were no budget.
    pub(crate) fn plan(
        &mut self,
        tick: u64,
        budget: Duration,
        cost: TickCost,
        wanted: usize,
    ) -> Option<f64> {
        if (1..self.interval).contains(&tick.wrapping_sub(self.last_busy_tick)) {
            return None;
        }
        let whole = budget.as_nanos() as f64;
        let is_paced = budget >= MIN_BUDGET_TO_PACE;
        let needs_bursts = is_paced && cost.fixed > MAX_FIXED_SHARE * whole;
        let nanos = if needs_bursts {
            self.burst(budget, cost, wanted)
        } else {
            self.interval = 0;
            let useful = (USEFUL_SHARE * whole).min(MAX_PLANNED_SHARE * whole - cost.fixed);
            (usable(budget) - cost.fixed).max(useful).max(1.0)
        };

        // A burst spends as long again as `least` on its decisions.
        let slowest_tick = if self.interval > 1 { 2.0 * cost.least } else { cost.least };
        self.ticks_over_budget =
            if slowest_tick > whole { self.ticks_over_budget.saturating_add(1) } else { 0 };
        self.least_nanos = cost.least;
        self.ticks_planned = self.ticks_planned.wrapping_add(1);
        let is_starved = nanos < 4.0 * cost.per_decision;
        let ticks_since_fit = cost.fit_age.saturating_mul(self.interval.max(1) as usize);
        let is_probe = is_paced
            && (needs_bursts || is_starved)
            && ticks_since_fit > MAX_FIT_TICKS
            && self.ticks_planned.is_multiple_of(2);
        Some(if is_probe { probe(nanos, cost.per_decision) } else { nanos })
    }

    /// Begins the rest that follows a burst. A planned tick that another limit left empty has none.
    pub(crate) fn note_decisions(&mut self, tick: u64) {
        self.last_busy_tick = tick;
    }

    /// Gives decisions as much time as the fixed cost takes.
    fn burst(&mut self, budget: Duration, cost: TickCost, wanted: usize) -> f64 {
        let (shortest, longest) = BURST_INTERVALS;
        let interval = (2.0 * cost.fixed / usable(budget)).ceil().clamp(shortest, longest);
        // Resting must not leave fewer decisions than one on every tick would be.
        let decisions = (cost.fixed / cost.per_decision).floor().min(wanted as f64);
        self.interval = interval.min(decisions) as u64;
        cost.fixed
    }

    /// Says why `budget` cannot be met, if that is so. It does so once for each budget.
    pub(crate) fn take_report(&mut self, budget: Duration) -> Option<String> {
        if self.ticks_over_budget < TICKS_BEFORE_REPORT || self.reported == Some(budget) {
            return None;
        }
        self.reported = Some(budget);
        let least = Duration::from_nanos(self.least_nanos as u64);
        let outcome = match self.interval {
            0 | 1 => "Agents still decide on every tick, which runs over".to_owned(),
            ticks => {
                format!("Many agents now decide together on one tick in {ticks}, which runs over")
            }
        };
        Some(format!(
            "it is {budget:.1?}, and a tick with a single decision takes {least:.1?}. {outcome}"
        ))
    }
}

/// The time for a tick of a clearly different size, which shows how much of the cost is fixed.
fn probe(nanos: f64, per_decision: f64) -> f64 {
    if nanos < 2.0 * per_decision { 4.0 * per_decision } else { nanos / 4.0 }
}
