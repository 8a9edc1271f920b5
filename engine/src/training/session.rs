//! A trainer or recorders that are attached to an engine, and their part in each tick.

use super::record::TrainingRecord;
use super::warnings::Warnings;
use super::{
    Aggregation, Exchange, Parameters, Presentation, Recorder, Reply, Rows, Statistic, Status,
    Trainer,
};
use crate::behavior_id::{BehaviorId, ByBehavior};
use crate::core::{BehaviorState, Context, Core};
use crate::error::{Error, Result, require};
use crate::held::HeldActions;
use crate::memory::{MemoryAccount, MemoryUse};
use crate::observe::{Row, RowsMut};
use crate::schedule::Timing;
use std::time::Duration;

/// Statistics that are kept for one exchange. A game that reports more has no deciding agents.
const MAX_STATISTICS: usize = 1 << 16;
/// A game may have nothing to observe while it loads. Trainers give up after a minute.
const DEFAULT_PATIENCE: Duration = Duration::from_secs(50);

/// What passes between the game and its trainer beside the rows.
#[derive(Default)]
pub(super) struct Channels {
    pub(super) parameters: Parameters,
    pub(super) statistics: ReportedStatistics,
    pub(super) presentation: Presentation,
}

/// What the game has reported since the last exchange. Entries are reused, names and all.
#[derive(Default)]
pub(super) struct ReportedStatistics {
    entries: Vec<Statistic>,
    count: usize,
}

impl ReportedStatistics {
    pub(super) fn reported(&self) -> &[Statistic] {
        &self.entries[..self.count]
    }

    fn push(&mut self, name: &str, value: f32, aggregation: Aggregation) {
        if self.count == MAX_STATISTICS {
            return;
        }
        if let Some(entry) = self.entries.get_mut(self.count) {
            name.clone_into(&mut entry.name);
            entry.value = value;
            entry.aggregation = aggregation;
        } else {
            self.entries.push(Statistic { name: name.to_owned(), value, aggregation });
        }
        self.count += 1;
    }

    fn clear(&mut self) {
        self.count = 0;
    }
}

/// A run of the game's observing systems for agents that are not deciding.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) enum ExtraPass {
    /// Before Select, for a recorder: those that a player has taken over.
    Overridden,
    /// Before Reset: those whose episode is about to finish.
    Terminal,
}

struct AttachedRecorder {
    recorder: Box<dyn Recorder>,
    /// What the engine's memory includes for it.
    counted_bytes: usize,
}

#[derive(Default)]
pub(crate) struct Session {
    status: Status,
    trainer: Option<Box<dyn Trainer>>,
    recorders: Vec<AttachedRecorder>,
    channels: Channels,
    /// While anybody is attached, one for each behaviour that has a default policy.
    records: ByBehavior<TrainingRecord>,
    /// The pass whose rows the game's systems are writing.
    extra_pass: Option<ExtraPass>,
    /// Why a row could not be kept. It ends the session at the next exchange.
    failure: Option<Error>,
    warnings: Warnings,
    /// For how long a trainer may get only faulty rows, if not for the default time.
    patience: Option<Duration>,
}

/// Attaching and detaching.
impl Session {
    pub(crate) fn status(&self) -> &Status {
        &self.status
    }

    pub(crate) fn is_attached(&self) -> bool {
        self.trainer.is_some() || self.is_recording()
    }

    pub(crate) fn is_recording(&self) -> bool {
        !self.recorders.is_empty()
    }

    pub(crate) fn follows(&self, behavior: BehaviorId) -> bool {
        self.records.get(behavior).is_some()
    }

    pub(crate) fn attach_trainer(
        &mut self,
        mut trainer: Box<dyn Trainer>,
        core: &mut Core,
    ) -> Result {
        require!(!self.is_attached(), InUse, "a trainer or a recorder is already attached");
        check_not_deciding(core)?;
        Timing::check_for_training(None, core.context.limits().time_budget)?;
        for timing in core.behaviors.values().map(BehaviorState::timing) {
            Timing::check_for_training(Some(timing.latency), timing.time_budget)?;
        }
        self.open_records(core, true)
            .and_then(|()| {
                trainer.attached(&mut exchange(&mut self.records, &mut self.channels, core))
            })
            .inspect_err(|_| self.close_records(core))?;
        self.trainer = Some(trainer);
        self.status = Status::Training;
        core.context.set_training(true);
        Ok(())
    }

    pub(crate) fn attach_recorder(
        &mut self,
        mut recorder: Box<dyn Recorder>,
        core: &mut Core,
    ) -> Result {
        require!(self.trainer.is_none(), InUse, "cannot record while a trainer is attached");
        check_not_deciding(core)?;
        let outcome = self.open_records(core, false).and_then(|()| {
            recorder.attached(&Vec::from_iter(Rows::of_all(&core.behaviors, &mut self.records)))
        });
        if outcome.is_ok() {
            self.recorders.push(AttachedRecorder { recorder, counted_bytes: 0 });
            self.status = Status::Recording;
        } else if !self.is_recording() {
            self.close_records(core);
        }
        outcome
    }

    pub(crate) fn detach(&mut self, core: &mut Core) -> Result {
        check_not_deciding(core)?;
        if self.is_attached() { self.finish(core) } else { Ok(()) }
    }

    /// Shows the recorders the rows that are still waiting, and ends the session.
    pub(crate) fn finish(&mut self, core: &mut Core) -> Result {
        let recorded = self.record(core);
        let outcome = self.failure.take().map_or(recorded, Err);
        self.end(outcome, core)
    }

    fn end(&mut self, mut outcome: Result, core: &mut Core) -> Result {
        for mut attached in self.recorders.drain(..) {
            // Every recorder is finished, even after one has failed.
            outcome = outcome.and(attached.recorder.finish());
            core.context.memory.release(MemoryUse::of_records(attached.counted_bytes));
        }
        if self.trainer.is_some() {
            for behavior in core.behaviors.values() {
                if let Some(record) = self.records.get_mut(behavior.id()) {
                    record.checks().finish(behavior, &self.warnings);
                }
            }
        }
        self.trainer = None;
        self.status = match &outcome {
            Ok(()) => Status::Finished,
            Err(error) => Status::Failed(error.clone()),
        };
        if let Err(error @ (Error::MemoryLimit { .. } | Error::OutOfMemory { .. })) = &outcome {
            log::error!("training or recording has stopped, because {error}");
        }
        core.context.set_training(false);
        self.close_records(core);
        outcome
    }

    fn open_records(&mut self, core: &mut Core, is_trained: bool) -> Result {
        let Core { behaviors, context, .. } = core;
        behaviors
            .values_mut()
            .try_for_each(|behavior| self.open_record(behavior, context, is_trained))
    }

    fn open_record(
        &mut self,
        behavior: &mut BehaviorState,
        context: &mut Context,
        is_trained: bool,
    ) -> Result {
        if behavior.policies().has_default() && !self.follows(behavior.id()) {
            self.records.insert(behavior.id(), TrainingRecord::open(behavior, context)?);
            behavior.set_trained(is_trained);
            // Terminal rows are stacked on the frames of decisions that may still be in flight.
            behavior.take_in_all_frames();
        }
        Ok(())
    }

    fn close_records(&mut self, core: &mut Core) {
        for behavior in core.behaviors.values_mut() {
            if let Some(record) = self.records.remove(behavior.id()) {
                record.close(behavior, &mut core.context.memory);
                behavior.set_trained(false);
            }
        }
        self.extra_pass = None;
        self.failure = None;
    }

    fn note_failure(&mut self, outcome: Result) {
        if let Err(error) = outcome {
            self.failure.get_or_insert(error);
        }
    }
}

/// What passes beside the rows.
impl Session {
    pub(crate) fn parameters(&mut self) -> &mut Parameters {
        &mut self.channels.parameters
    }

    pub(crate) fn presentation(&self) -> Presentation {
        self.channels.presentation
    }

    pub(crate) fn report_statistic(&mut self, name: &str, value: f32, aggregation: Aggregation) {
        if self.trainer.is_some() && value.is_finite() {
            self.channels.statistics.push(name, value, aggregation);
        }
    }

    #[cfg(all(feature = "app", any(feature = "learning", feature = "mlagents")))]
    pub(crate) fn copy_warnings_to(&mut self, log_file: &std::path::Path) {
        self.warnings.copy_to(log_file);
    }

    #[cfg(feature = "learning")]
    pub(crate) fn set_patience(&mut self, patience: Duration) {
        self.patience = Some(patience);
    }
}

/// Keeping up with the core. Each does nothing for a behaviour that is not being followed.
impl Session {
    pub(crate) fn behavior_added(&mut self, behavior: &mut BehaviorState, context: &mut Context) {
        if self.is_attached() {
            let outcome = self.open_record(behavior, context, self.trainer.is_some());
            self.note_failure(outcome);
        }
    }

    pub(crate) fn behavior_grew(&mut self, behavior: &BehaviorState) {
        if let Some(record) = self.records.get_mut(behavior.id()) {
            record.grow(behavior);
        }
    }

    pub(crate) fn agent_joined(&mut self, behavior: &BehaviorState, slot: usize) {
        if let Some(record) = self.records.get_mut(behavior.id()) {
            record.grow(behavior);
            record.begin_episode(slot);
        }
    }

    /// Notes that a system has asked for a field's rows.
    pub(crate) fn field_written(
        &mut self,
        behavior: BehaviorId,
        field: usize,
        is_in_schedule: bool,
    ) {
        if let Some(record) = self.records.get_mut(behavior) {
            record.checks().note_write(field, is_in_schedule);
        }
    }

    /// Call it before an agent leaves, starts over or begins an episode.
    pub(crate) fn close_episode(
        &mut self,
        behavior: &BehaviorState,
        slot: usize,
        tick: u64,
        memory: &mut MemoryAccount,
    ) {
        if let Some(record) = self.records.get_mut(behavior.id()) {
            let outcome = record.end_unobserved(behavior, slot, tick, memory);
            record.begin_episode(slot);
            self.note_failure(outcome);
        }
    }

    /// A system outside the phases may have ended an episode since the terminal pass.
    pub(crate) fn before_reset(&mut self, behavior: &BehaviorState, context: &mut Context) {
        if !self.follows(behavior.id()) {
            return;
        }
        let roster = behavior.roster();
        for slot in roster.pending().iter().map(|&slot| slot as usize) {
            if roster[slot].awaits_reset() {
                self.close_episode(behavior, slot, context.clock.tick(), &mut context.memory);
            }
        }
    }

    pub(crate) fn snapshot_restored(&mut self, core: &Core) {
        for behavior in core.behaviors.values() {
            if let Some(record) = self.records.get_mut(behavior.id()) {
                record.catch_up(behavior);
            }
        }
    }
}

/// The exchange.
impl Session {
    /// Shows the open batches, whose rows have been checked, to whoever is attached.
    pub(crate) fn exchange(&mut self, core: &mut Core) {
        if self.trainer.is_some() {
            core.context.faults.take_new_kinds().for_each(|fault| self.warnings.pass_on(fault));
        }
        if let Err(error) = self.copy_deciding_rows(core) {
            core.behaviors.values_mut().for_each(decline_trained_rows);
            self.failure = Some(error);
            // The status holds the outcome.
            drop(self.finish(core));
            return;
        }
        if !self.has_rows_to_send(core) {
            return;
        }
        let reply = match &mut self.trainer {
            Some(trainer) => {
                trainer.exchange(&mut exchange(&mut self.records, &mut self.channels, core))
            }
            None => self.record(core).map(|()| Reply::Step),
        };
        self.channels.statistics.clear();
        for behavior in core.behaviors.values_mut() {
            let Some(record) = self.records.get_mut(behavior.id()) else { continue };
            record.finish_exchange(behavior, matches!(reply, Ok(Reply::Step)));
            if matches!(reply, Ok(Reply::Reset)) {
                record.restart_episodes(behavior);
            }
        }
        if matches!(reply, Ok(Reply::Stop) | Err(_)) {
            drop(self.end(reply.map(drop), core));
        }
    }

    fn copy_deciding_rows(&mut self, core: &mut Core) -> Result {
        if let Some(error) = self.failure.take() {
            return Err(error);
        }
        for behavior in core.behaviors.values_mut() {
            let Some(record) = self.records.get_mut(behavior.id()) else { continue };
            if self.trainer.is_none() {
                behavior.run_open_batch(core.context.pool());
            }
            record.copy_deciding_rows(behavior, &mut core.context.memory)?;
            record.check_setup(behavior, &core.context, &self.warnings)?;
        }
        self.check_wait_for_first_row(core)
    }

    fn check_wait_for_first_row(&mut self, core: &Core) -> Result {
        if self.records.values_mut().any(|record| record.checks().has_had_rows()) {
            return Ok(());
        }
        let patience = self.patience.unwrap_or(DEFAULT_PATIENCE);
        for behavior in core.behaviors.values() {
            if let Some(record) = self.records.get_mut(behavior.id()) {
                record.checks().check_wait(behavior, &core.context, patience)?;
            }
        }
        Ok(())
    }

    fn has_rows_to_send(&self, core: &Core) -> bool {
        core.behaviors.values().any(|behavior| {
            let record = self.records.get(behavior.id());
            record
                .is_some_and(|record| record.has_rows_to_send(behavior, core.context.clock.tick()))
        })
    }

    fn record(&mut self, core: &mut Core) -> Result {
        let memory = &mut core.context.memory;
        for mut rows in Rows::of_all(&core.behaviors, &mut self.records) {
            for AttachedRecorder { recorder, counted_bytes } in &mut self.recorders {
                rows.set_spare_bytes(memory.spare_bytes());
                recorder.record(&rows)?;
                let held_bytes = recorder.held_bytes();
                memory.admit_records(rows.name(), *counted_bytes, held_bytes)?;
                *counted_bytes = held_bytes;
            }
        }
        Ok(())
    }
}

/// Extra passes.
impl Session {
    /// Opens a pass, unless it would have no rows. Returns whether it did.
    pub(crate) fn open_extra_pass(
        &mut self,
        pass: ExtraPass,
        core: &mut Core,
        held: &HeldActions,
    ) -> bool {
        for behavior in core.behaviors.values_mut() {
            if pass == ExtraPass::Terminal {
                behavior.prepare_reset(core.context.clock.tick());
            }
            let Some(record) = self.records.get_mut(behavior.id()) else { continue };
            let outcome =
                record.open_extra_rows(pass, behavior, held.of(behavior.id()), &mut core.context);
            if !record.extra_rows().is_empty() {
                self.extra_pass = Some(pass);
            }
            self.note_failure(outcome);
        }
        self.extra_pass.is_some()
    }

    /// A behaviour's rows in the pass that is open, if there are any.
    pub(crate) fn extra_rows(&self, behavior: BehaviorId) -> Option<&[Row]> {
        let rows = self.records.get(behavior)?.extra_rows();
        (!rows.is_empty()).then_some(rows)
    }

    /// The same, to be written.
    pub(crate) fn extra_rows_mut<'a>(
        &'a mut self,
        behavior: &'a BehaviorState,
    ) -> Option<RowsMut<'a>> {
        let rows = self.records.get_mut(behavior.id())?.extra_rows_mut(behavior.spec());
        (!rows.rows.is_empty()).then_some(rows)
    }

    pub(crate) fn has_extra_pass(&self) -> bool {
        self.extra_pass.is_some()
    }

    /// Takes in what was written during the pass, if one is open.
    pub(crate) fn close_extra_pass(&mut self, core: &mut Core, held: &HeldActions) {
        let Some(pass) = self.extra_pass.take() else { return };
        for behavior in core.behaviors.values() {
            let Some(record) = self.records.get_mut(behavior.id()) else { continue };
            let outcome =
                record.close_extra_rows(pass, behavior, held.of(behavior.id()), &mut core.context);
            self.note_failure(outcome);
        }
    }
}

fn exchange<'a>(
    records: &'a mut ByBehavior<TrainingRecord>,
    channels: &'a mut Channels,
    core: &'a mut Core,
) -> Exchange<'a> {
    Exchange { behaviors: &core.behaviors, records, channels, context: &mut core.context }
}

fn check_not_deciding(core: &Core) -> Result {
    require!(
        !core.context.clock.is_deciding(),
        WrongPhase,
        "cannot do this between Collect and Dispatch"
    );
    Ok(())
}

/// Makes the rows that were left for a trainer land nothing.
fn decline_trained_rows(behavior: &mut BehaviorState) {
    if let Some(batch) = behavior.batches().open_batch()
        && behavior.policies().is_trained(0)
    {
        (0..batch.first_policy_rows()).for_each(|row| behavior.decline_row(row));
    }
}
