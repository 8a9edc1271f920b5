//! The phases of a tick. Each runs the core's step, and lets the layers above it look on.

use super::Engine;
use crate::behavior_id::BehaviorId;
use crate::core::{BehaviorState, Core, Identity, Layout};
use crate::fault::FaultKind;
use crate::held::HeldActions;
use crate::inspect::LastDecisions;
use crate::observe::{FieldRows, Row, RowsMut};
use crate::pool::Pool;
use crate::stats::TickStats;
use crate::training::{ExtraPass, Session};
use bevy_platform::time::Instant;
use std::time::Duration;

/// Collect and Select.
impl Engine {
    pub(crate) fn collect(&mut self, held: &mut HeldActions) {
        let start = Instant::now();
        let already_sliced = self.sliced_between_ticks;
        self.run_slices(1.0);
        let slice_left_over = self.sliced_between_ticks - already_sliced;
        self.sliced_between_ticks = Duration::ZERO;

        // Only a panic in the game's own systems leaves a pass or a batch open.
        self.close_extra_pass(held);
        let has_open_batch =
            self.core.behaviors.values().any(|state| state.batches().open_batch().is_some());
        self.core.context.clock.begin_tick();
        self.core.context.faults.start_tick();
        held.set_tick(self.tick());
        if has_open_batch {
            self.start_batches(held);
        }

        let Core { behaviors, context, .. } = &mut self.core;
        for state in behaviors.values_mut() {
            state.begin_tick();
            while let Some(batch) = state.collect(context) {
                self.inspector.record_decisions(state, &batch, context.clock.tick());
                state.land(batch, context, held.of_mut(state.id()));
            }
        }
        context.stats.last_tick =
            TickStats { collect: start.elapsed(), policy: slice_left_over, ..TickStats::default() };
    }

    pub(crate) fn select(&mut self) {
        let start = Instant::now();
        self.core.select();
        self.inspector.ask_for_explanations(&mut self.core.behaviors);
        self.core.context.stats.last_tick.select = start.elapsed();
    }
}

/// Observe. The rows to write are those of the open batches, or of an extra pass if one is open.
impl Engine {
    pub(crate) fn begin_observing(&mut self) {
        self.observe_passes += 1;
    }

    pub(crate) fn set_observe_time(&mut self, time: Duration) {
        self.core.context.stats.last_tick.observe = time;
    }

    pub(crate) fn rows(&self, behavior: BehaviorId) -> Option<&[Row]> {
        if self.session.has_extra_pass() {
            self.session.extra_rows(behavior)
        } else {
            Some(self.state(behavior)?.batches().open_batch()?.rows())
        }
    }

    pub(crate) fn rows_mut(&mut self, behavior: BehaviorId) -> Option<(RowsMut<'_>, &Pool)> {
        let state = self.core.behaviors.get_mut(behavior)?;
        let (rows, ..) = rows_to_write(state, &mut self.session)?;
        Some((rows, self.core.context.pool()))
    }

    /// One field of those rows. An unknown name is reported.
    pub(crate) fn field_rows(&mut self, behavior: BehaviorId, name: &str) -> Option<FieldRows<'_>> {
        let state = self.core.behaviors.get_mut(behavior)?;
        let (rows, layout, identity) = rows_to_write(state, &mut self.session)?;
        match layout.target(name) {
            Ok(field) => {
                Some(rows.into_field(field, self.observe_passes, self.core.context.pool()))
            }
            Err(unknown) => {
                let fault = identity.fault(FaultKind::UnknownField).with_detail(unknown);
                self.core.context.faults.report(fault);
                None
            }
        }
    }

    pub(crate) fn wants_extra_pass(&self, pass: ExtraPass) -> bool {
        match pass {
            ExtraPass::Overridden => self.session.is_recording(),
            ExtraPass::Terminal => self.session.is_attached(),
        }
    }

    /// Returns whether the pass has rows, in which case it must be closed.
    pub(crate) fn open_extra_pass(&mut self, pass: ExtraPass, held: &HeldActions) -> bool {
        self.session.open_extra_pass(pass, &mut self.core, held)
    }

    pub(crate) fn close_extra_pass(&mut self, held: &HeldActions) {
        self.session.close_extra_pass(&mut self.core, held);
    }
}

fn rows_to_write<'a>(
    state: &'a mut BehaviorState,
    session: &'a mut Session,
) -> Option<(RowsMut<'a>, &'a Layout, &'a Identity)> {
    if session.has_extra_pass() {
        Some((session.extra_rows_mut(state)?, state.layout(), state.identity()))
    } else {
        state.open_rows()
    }
}

/// Dispatch and Reset.
impl Engine {
    pub(crate) fn dispatch(&mut self, held: &mut HeldActions, marked: &mut LastDecisions) {
        let start = Instant::now();
        self.start_batches(held);
        let so_far = self.core.context.stats.last_tick;
        let in_policies = so_far.policy + self.core.policy_time();
        let overhead = (so_far.engine() + start.elapsed()).saturating_sub(in_policies);
        if !self.slices_between_ticks {
            self.core.run_slices(1.0, overhead);
        }
        self.core.note_overhead(overhead);
        self.core.context.stats.last_tick.policy += self.core.policy_time();
        self.core.context.stats.last_tick.dispatch = start.elapsed();
        self.core.context.clock.end_dispatch();
        self.inspector.publish(marked);
    }

    fn start_batches(&mut self, held: &mut HeldActions) {
        for state in self.core.behaviors.values_mut() {
            state.check_rows(&mut self.core.context);
        }
        if self.session.is_attached() {
            self.session.exchange(&mut self.core);
        }
        let Core { behaviors, context, .. } = &mut self.core;
        for state in behaviors.values_mut() {
            if let Some(batch) = state.dispatch(context) {
                self.inspector.record_decisions(state, &batch, context.clock.tick());
                state.land(batch, context, held.of_mut(state.id()));
            }
        }
    }

    /// Runs part of the last tick's slices, up to `fraction` of the way to the next tick.
    ///
    /// It does nothing unless [`Settings::slices_between_ticks`](crate::Settings::slices_between_ticks)
    /// is on and there are no workers. `ThrongPlugin::slice_in` calls it on every frame.
    pub fn run_slices(&mut self, fraction: f32) {
        if !self.slices_between_ticks || !self.core.context.clock.is_between_ticks() {
            return;
        }
        let fraction = if fraction.is_nan() { 0.0 } else { fraction.clamp(0.0, 1.0) };
        let last_tick = self.core.context.stats.last_tick;
        let overhead = last_tick.engine().saturating_sub(last_tick.policy);
        let before = self.core.policy_time();
        self.core.run_slices(fraction.into(), overhead);
        self.sliced_between_ticks += self.core.policy_time() - before;
    }

    pub(crate) fn reset(&mut self, held: &mut HeldActions) {
        let Core { behaviors, context, .. } = &mut self.core;
        for state in behaviors.values_mut() {
            state.prepare_reset(context.clock.tick());
            self.session.before_reset(state, context);
            state.reset(context, held.of_mut(state.id()));
        }
        context.clock.end_tick();
    }
}
