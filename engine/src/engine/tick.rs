//! The engine's phases of a tick, across all behaviours.

use super::{Engine, Stage, headroom};
use crate::TickStats;
use crate::crowd::Crowd;
use crate::held::HeldActions;
use crate::schedule::{DEFAULT_SLICE_BUDGET, usable};
use bevy_platform::time::Instant;
use std::time::Duration;

impl Engine {
    fn policy_time(&self) -> Duration {
        self.crowds().map(|crowd| crowd.policy_time).sum()
    }

    pub(crate) fn collect(&mut self, held: &mut HeldActions) {
        let start = Instant::now();
        let already_sliced = self.sliced_between_ticks;
        self.run_slices(1.0);
        let slice_left_over = std::mem::take(&mut self.sliced_between_ticks) - already_sliced;
        self.stage = Stage::Deciding;
        // Only a panic in the game's own systems leaves a batch open.
        self.close_aside(held);
        let has_open_batch = self.crowds().any(|crowd| crowd.open.is_some());
        let shared = &mut self.shared;
        shared.tick += 1;
        shared.next_select = shared.tick;
        held.tick = shared.tick;
        shared.faults.start_tick();
        if has_open_batch {
            self.start_batches(held);
        }
        let shared = &mut self.shared;
        for crowd in self.crowds.iter_mut().flatten() {
            crowd.policy_time = Duration::ZERO;
            crowd.clear_turnovers();
            crowd.collect(shared, held.of(crowd.id));
        }
        self.shared.stats.last_tick =
            TickStats { collect: start.elapsed(), policy: slice_left_over, ..TickStats::default() };
    }

    pub(crate) fn select(&mut self) {
        let start = Instant::now();
        let tick = self.shared.tick;
        self.crowds.iter_mut().flatten().for_each(|crowd| crowd.gather_due(tick));
        // Between frames the caches go cold, so a tick with nobody due should touch little code.
        if self.crowds().any(|crowd| crowd.picked.len() + crowd.waiting > 0) {
            self.open_batches();
        }
        self.shared.next_select = tick + 1;
        self.shared.stats.last_tick.select = start.elapsed();
    }

    fn open_batches(&mut self) {
        for index in 0..self.crowds.len() {
            let (before, rest) = self.crowds.split_at_mut(index);
            let [Some(crowd), after @ ..] = rest else { continue };
            let wanted = crowd.wanted_rows().min(self.shared.max_decisions.unwrap_or(usize::MAX));
            let headroom = || headroom(self.memory_limit, before.iter().chain(&*after).flatten());
            crowd.allowance = wanted.min(crowd.rows_available(wanted, &mut self.shared, headroom));
        }
        self.apply_limits();
        let shared = &mut self.shared;
        for crowd in self.crowds.iter_mut().flatten() {
            #[cfg(feature = "asset")]
            crowd.pass_over_awaiting(shared.tick);
            shared.stats.last_tick.decisions += crowd.picked.len();
            shared.stats.last_tick.backlog += crowd.waiting;
            crowd.open_batch(shared);
        }
        let stats = &mut shared.stats;
        stats.decisions += stats.last_tick.decisions as u64;
        stats.max_decisions_in_a_tick =
            stats.max_decisions_in_a_tick.max(stats.last_tick.decisions);
    }

    /// Leaves in each behaviour's `picked` only those that the caps and budgets allow. Behaviours
    /// that share a limit are served as one queue.
    fn apply_limits(&mut self) {
        let budget = self.shared.time_budget;
        let cost = |crowd: &Crowd| budget.map_or(0.0, |budget| crowd.decision_cost(budget));
        let mut decisions_left = self.shared.max_decisions.unwrap_or(usize::MAX);
        let mut nanos_left = budget.map_or(f64::INFINITY, usable);
        let all_fit = self.crowds().map(|crowd| crowd.allowance).sum::<usize>() <= decisions_left
            && self.crowds().map(|crowd| crowd.allowance as f64 * cost(crowd)).sum::<f64>()
                <= nanos_left;
        for crowd in self.crowds.iter_mut().flatten() {
            if !all_fit || crowd.waiting > 0 || crowd.picked.len() > crowd.allowance {
                crowd.queue_picked();
            }
        }
        // The last decision may run over by its own cost, so at least one is always made.
        while all_fit || (decisions_left > 0 && nanos_left > 0.0) {
            let heads = self
                .crowds
                .iter_mut()
                .flatten()
                .filter_map(|crowd| Some((crowd.next_turn()?, crowd)));
            let Some((turn, crowd)) =
                heads.min_by_key(|(turn, crowd)| (turn.rank, turn.id, crowd.name_digest.finish()))
            else {
                break;
            };
            crowd.serve(turn);
            decisions_left -= 1;
            nanos_left -= cost(crowd);
        }
    }

    fn start_batches(&mut self, held: &mut HeldActions) {
        self.crowds.iter_mut().flatten().for_each(|crowd| crowd.check_rows(&mut self.shared));
        if self.session.is_attached() {
            self.run_exchange();
        }
        for crowd in self.crowds.iter_mut().flatten() {
            crowd.dispatch(&mut self.shared, held.of(crowd.id));
        }
    }

    pub(crate) fn dispatch(&mut self, held: &mut HeldActions) {
        let start = Instant::now();
        self.start_batches(held);
        let so_far = self.shared.stats.last_tick;
        let overhead =
            (so_far.engine() + start.elapsed()).saturating_sub(self.policy_time() + so_far.policy);
        if !self.slices_between_ticks {
            self.slice(1.0, overhead);
        }
        for crowd in self.crowds.iter_mut().flatten().filter(|crowd| !crowd.picked.is_empty()) {
            crowd.cost.tick_ended(overhead.as_nanos() as f64 / so_far.decisions as f64);
        }
        self.shared.stats.last_tick.policy += self.policy_time();
        self.shared.stats.last_tick.dispatch = start.elapsed();
        self.stage = Stage::Acting;
    }

    /// Runs part of the last tick's slices, up to `fraction` of the way to the next tick.
    ///
    /// It does nothing unless [`Settings::slices_between_ticks`](crate::Settings::slices_between_ticks)
    /// is on and there are no workers. `ThrongPlugin::slice_in` calls it on every frame.
    pub fn run_slices(&mut self, fraction: f32) {
        if self.slices_between_ticks && self.stage == Stage::BetweenTicks {
            let (before, last_tick) = (self.policy_time(), self.shared.stats.last_tick);
            let fraction = if fraction.is_nan() { 0.0 } else { fraction.clamp(0.0, 1.0) };
            self.slice(fraction.into(), last_tick.engine().saturating_sub(last_tick.policy));
            self.sliced_between_ticks += self.policy_time() - before;
        }
    }

    /// Does `fraction` of one tick's share of the work in flight. `overhead` is the time that the
    /// tick has taken outside policies, which counts against every budget.
    fn slice(&mut self, fraction: f64, overhead: Duration) {
        if self.shared.pool.workers() > 0 {
            return;
        }
        let tick = self.shared.tick;
        self.crowds.iter_mut().flatten().for_each(|crowd| crowd.run_fixed_slices(tick, fraction));
        let left = |budget, spent| {
            Duration::from_nanos((usable(budget) * fraction) as u64)
                .saturating_sub(overhead + spent)
        };
        // Behaviours take turns at being the first to draw on a shared budget.
        let count = self.crowds.len();
        for index in (0..count).map(|offset| (tick as usize).wrapping_add(offset) % count) {
            let shared_left =
                self.shared.time_budget.map(|budget| left(budget, self.policy_time()));
            let Some(crowd) = &mut self.crowds[index] else { continue };
            let own_left = crowd.timing.time_budget.map(|budget| left(budget, crowd.policy_time));
            let allowed = own_left.into_iter().chain(shared_left).min();
            crowd.run_timed_slices(
                allowed.unwrap_or_else(|| left(DEFAULT_SLICE_BUDGET, crowd.policy_time)),
            );
        }
    }

    pub(crate) fn reset(&mut self, held: &mut HeldActions) {
        for crowd in self.crowds.iter_mut().flatten() {
            crowd.reset(&mut self.shared, held.of(crowd.id));
        }
        self.stage = Stage::BetweenTicks;
    }
}
