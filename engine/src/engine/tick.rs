//! The phases of a tick. Each runs the core's step, and lets the layers above it look on.

use super::Engine;
use crate::batch::BatchTime;
use crate::behavior_id::BehaviorId;
use crate::core::{BehaviorState, Core, OpenRows};
use crate::fault::FaultKind;
use crate::held::HeldActions;
use crate::inspect::LastDecisions;
use crate::observe::{FieldRows, MaskContext, Row, RowsMut};
use crate::pool::Pool;
use crate::stats::{TickStats, TimeSpent};
use crate::training::{ExtraPass, Session};
use crate::typed::{ActionType, short_name};
use bevy_platform::time::Instant;
use std::time::Duration;

/// Collect and Select.
impl Engine {
    pub(crate) fn collect(&mut self, held: &mut HeldActions) {
        let start = Instant::now();
        self.slice_left_over = self.slice_between_ticks(1.0);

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
            #[cfg(feature = "play_learning")]
            self.learners.collect(state, context);
            while let Some(batch) = state.collect(context) {
                self.inspector.record_decisions(state, &batch, context.clock.tick());
                #[cfg(feature = "play_learning")]
                self.learners.take_rows(state, &batch);
                state.land(batch, context, held.of_mut(state.id()));
            }
        }
        self.core.count_sensing();
        self.core.keep_to_memory_limit();
        self.core.context.stats.last_tick =
            TickStats { collect: start.elapsed(), ..TickStats::default() };
    }

    pub(crate) fn select(&mut self) {
        let start = Instant::now();
        self.core.select();
        self.core.keep_to_memory_limit();
        self.inspector.ask_for_explanations(&mut self.core.behaviors);
        self.core.context.stats.last_tick.select = start.elapsed();
    }
}

/// Observe. The rows to write are those of the open batches, or of an extra pass if one is open.
impl Engine {
    pub(crate) fn begin_observing(&mut self) {
        self.observe_passes += 1;
        self.is_observing = true;
        self.core.context.faults.omissions().clear();
    }

    pub(crate) fn end_observing(&mut self) {
        self.is_observing = false;
    }

    /// Takes the time in views since the last call, for the statistics.
    fn take_view_time(&mut self) -> Duration {
        let context = &mut self.core.context;
        let in_views = context.sensors.take_view_time();
        context.stats.index_time = context.stats.index_time.plus(in_views);
        in_views.on_caller
    }

    /// Keeps what the game's own systems have done from being put down to the first sensor.
    pub(crate) fn begin_sensors(&mut self) {
        self.take_view_time();
        self.core.context.sensors.take_worker_time();
    }

    /// Notes that a sensor has just taken this long, its views included.
    pub(crate) fn add_sensor_time(&mut self, behavior: BehaviorId, field: &str, time: Duration) {
        let in_views = self.take_view_time();
        let Ok((state, context)) = self.core.behavior_mut(behavior) else { return };
        let Some(field) = state.layout().field_names().position(|name| name == field) else {
            return;
        };
        let on_workers = context.sensors.take_worker_time().on_workers;
        let own = TimeSpent { on_caller: time.saturating_sub(in_views), on_workers };
        if self.session.has_extra_pass() {
            state.sensor_times_mut().add_observing(field, own, Duration::ZERO);
        } else {
            state.sensor_times_mut().add_observing(field, own, in_views);
            context.stats.last_tick.sensing += time;
        }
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

    /// Those rows, for writing their masks.
    pub(crate) fn mask_rows(
        &mut self,
        behavior: BehaviorId,
    ) -> Option<(RowsMut<'_>, MaskContext<'_>, &Pool)> {
        let tick = self.tick();
        let state = self.core.behaviors.get_mut(behavior)?;
        let OpenRows { rows, layout, agents, .. } = rows_to_write(state, &mut self.session, tick)?;
        let context = MaskContext { action_type: layout.action_type(), agents };
        Some((rows, context, self.core.context.pool()))
    }

    /// One field of those rows, to be filled with values of a type if that is known. An unknown name
    /// is reported, and so is another type than the field was declared with.
    pub(crate) fn field_rows(
        &mut self,
        behavior: BehaviorId,
        name: &str,
        value_type: Option<&str>,
    ) -> Option<FieldRows<'_>> {
        let tick = self.tick();
        let state = self.core.behaviors.get_mut(behavior)?;
        let batches = state.capacity().batches;
        let is_needed_at_once = self.session.follows(behavior);
        if is_needed_at_once
            && state.batches().open_batch().is_some()
            && let Some(field) = state.layout().field_names().position(|known| known == name)
        {
            self.session.field_written(behavior, field, self.is_observing);
        }
        let OpenRows { mut rows, layout, identity, agents } =
            rows_to_write(state, &mut self.session, tick)?;
        if is_needed_at_once {
            rows.deferred = None;
        }
        let context = &mut self.core.context;
        let field = match layout.target(name) {
            Ok(field) => field,
            Err(unknown) => {
                context.faults.report(identity.fault(FaultKind::UnknownField).with_detail(unknown));
                return None;
            }
        };
        if let Some((declared, given)) = field.type_name.zip(value_type)
            && declared != given.trim_start_matches('&')
        {
            let (declared, given) = (short_name(declared), short_name(given));
            let cause = format!("the field `{name}` is a `{declared}`, and was given a `{given}`");
            context.faults.report(identity.fault(FaultKind::WrongType).with_detail(cause));
            return None;
        }
        let context = context.for_field(self.observe_passes, batches);
        Some(rows.into_field(identity.name(), field, agents, context))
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
    tick: u64,
) -> Option<OpenRows<'a>> {
    if session.has_extra_pass() {
        Some(state.describe_rows(session.extra_rows_mut(state)?, tick))
    } else {
        state.open_rows(tick)
    }
}

/// Dispatch and Reset.
impl Engine {
    pub(crate) fn dispatch(&mut self, held: &mut HeldActions, marked: &mut LastDecisions) {
        let start = Instant::now();
        self.start_batches(held);
        let so_far = self.core.context.stats.last_tick;
        let in_batches = self.slice_left_over.total() + self.core.batch_time().total();
        self.overhead = (so_far.engine() + start.elapsed()).saturating_sub(in_batches);
        if !self.slices_between_ticks {
            self.core.run_slices(1.0, self.overhead);
        }
        self.core.note_overhead(self.overhead);
        #[cfg(feature = "play_learning")]
        self.learners.dispatch(&mut self.core);

        let mut in_batches = self.core.batch_time();
        in_batches += self.slice_left_over;
        let last_tick = &mut self.core.context.stats.last_tick;
        last_tick.policy = in_batches.policy;
        last_tick.sensing += in_batches.views + in_batches.fields;
        last_tick.dispatch = start.elapsed();
        self.core.context.clock.end_dispatch();
        self.inspector.publish(marked);
    }

    fn start_batches(&mut self, held: &mut HeldActions) {
        for state in self.core.behaviors.values_mut() {
            state.check_rows(&mut self.core.context);
            state.choose_repeats(held.of(state.id()));
        }
        if self.session.is_attached() {
            self.session.exchange(&mut self.core);
        }
        let Core { behaviors, context, .. } = &mut self.core;
        for state in behaviors.values_mut() {
            if let Some(batch) = state.dispatch(context) {
                self.inspector.record_decisions(state, &batch, context.clock.tick());
                #[cfg(feature = "play_learning")]
                self.learners.take_rows(state, &batch);
                state.land(batch, context, held.of_mut(state.id()));
            }
        }
    }

    /// Runs part of the last tick's slices, up to `fraction` of the way to the next tick.
    ///
    /// It does nothing unless [`Settings::slices_between_ticks`](crate::Settings::slices_between_ticks)
    /// is on and there are no workers. `ThrongPlugin::slice_in` calls it on every frame.
    pub fn run_slices(&mut self, fraction: f32) {
        self.slice_between_ticks(fraction);
    }

    /// Returns the time that it took.
    fn slice_between_ticks(&mut self, fraction: f32) -> BatchTime {
        if !self.slices_between_ticks || !self.core.context.clock.is_between_ticks() {
            return BatchTime::default();
        }
        let fraction = if fraction.is_nan() { 0.0 } else { fraction.clamp(0.0, 1.0) };
        let before = self.core.batch_time();
        self.core.run_slices(fraction.into(), self.overhead);
        self.core.batch_time().since(before)
    }

    pub(crate) fn reset(&mut self, held: &mut HeldActions) {
        let Core { behaviors, context, .. } = &mut self.core;
        for state in behaviors.values_mut() {
            if let Some(given) = held.of_mut(state.id()).take_wrong_type() {
                let cause = ActionType::explain_mismatch(state.layout().action_type(), given);
                context
                    .faults
                    .report(state.identity().fault(FaultKind::WrongType).with_detail(cause));
            }
            state.prepare_reset(context.clock.tick());
            #[cfg(feature = "play_learning")]
            self.learners.end_episodes(state);
            self.session.before_reset(state, context);
            state.reset(context, held.of_mut(state.id()));
        }
        context.clock.end_tick();
        self.core.keep_to_memory_limit();
    }
}
