//! Notices the set-ups with which a behaviour would train for hours and learn nothing.

use super::row_table::RowTable;
use super::warnings::Warnings;
use crate::core::{BehaviorState, Context};
use crate::error::{Error, Result};
use bevy_platform::time::Instant;
use std::time::Duration;

/// What has not happened by this many ticks is reported.
const REVIEW_TICKS: u64 = 5000;
/// A large crowd has shown as much sooner.
const REVIEW_ROWS: u64 = 200_000;
/// A shorter session says too little about the game to be reviewed, even as it ends.
const MIN_ROWS: u64 = 1000;
const MIN_TICKS: u64 = 100;

/// One for each behaviour that is being trained or recorded. Sets of fields have a bit for each.
pub(super) struct SetupChecks {
    ticks: u64,
    rows: u64,
    /// When the first row came, for as long as every row has had a fault.
    faulty_since: Option<Instant>,
    ticks_with_faulty_rows: u64,
    has_reward: bool,
    has_ended_episode: bool,
    first_observation: Vec<f32>,
    /// The fields that have been as in that observation in every row.
    constant_fields: u64,
    written_in_schedule: u64,
    written_outside_schedule: u64,
    /// The fields of which that has been reported.
    reported_outside: u64,
    is_reviewed: bool,
}

impl SetupChecks {
    pub(super) fn new(behavior: &BehaviorState) -> Self {
        let fields = behavior.layout().field_names().len();
        Self {
            ticks: 0,
            rows: 0,
            faulty_since: None,
            ticks_with_faulty_rows: 0,
            has_reward: false,
            has_ended_episode: false,
            first_observation: vec![0.0; behavior.layout().row_width()],
            constant_fields: u64::MAX >> (64 - fields),
            written_in_schedule: 0,
            written_outside_schedule: 0,
            reported_outside: 0,
            is_reviewed: false,
        }
    }

    pub(super) fn note_write(&mut self, field: usize, is_in_schedule: bool) {
        if is_in_schedule {
            self.written_in_schedule |= 1 << field;
        } else {
            self.written_outside_schedule |= 1 << field;
        }
    }

    /// Only the `Observe` schedule runs again when an episode ends. So any other writer is missing
    /// from the terminal rows, which a trainer learns from.
    pub(super) fn check_writers(
        &mut self,
        behavior: &BehaviorState,
        warnings: &Warnings,
    ) -> Result {
        let unreported = self.written_outside_schedule & !self.reported_outside;
        self.reported_outside |= unreported;
        for (index, field) in fields_in(unreported, behavior) {
            let message = format!(
                "the field `{field}` of `{}` is written by a system outside the `Observe` schedule, \
                 which does not run for the last observation of an episode; add the system with \
                 `app.add_systems(Observe, ..)`, and not to the set `ThrongSystems::Observe`",
                behavior.name()
            );
            let has_other_writer = self.written_in_schedule & (1 << index) != 0;
            if behavior.policies().is_trained(0) && !has_other_writer {
                return Err(Error::training(message));
            }
            warnings.warn(message);
        }
        Ok(())
    }

    /// Looks at the rows that a trainer is about to be shown, on every tick.
    pub(super) fn check_rows(
        &mut self,
        behavior: &BehaviorState,
        [deciding, terminal]: [&RowTable; 2],
        context: &Context,
        warnings: &Warnings,
    ) {
        if self.is_reviewed && self.has_had_rows() {
            return;
        }
        self.ticks += 1;
        self.has_ended_episode |= !terminal.is_empty();
        let mut entries = deciding.entries().iter().chain(terminal.entries());
        self.has_reward =
            self.has_reward || entries.any(|it| it.reward != 0.0 || it.group_reward != 0.0);
        self.note_observations(behavior, deciding);
        let has_batch =
            behavior.batches().open_batch().is_some_and(|it| it.first_policy_rows() > 0);
        if self.rows == 0 && has_batch {
            self.note_faulty_rows(behavior, context, warnings);
        }
        if self.ticks >= REVIEW_TICKS
            || (self.rows >= REVIEW_ROWS && self.ticks >= REVIEW_TICKS / 5)
        {
            self.review(behavior, warnings);
        }
    }

    pub(super) fn has_had_rows(&self) -> bool {
        self.rows > 0
    }

    fn note_observations(&mut self, behavior: &BehaviorState, deciding: &RowTable) {
        let count = deciding.entries().len();
        if self.rows == 0 && count > 0 {
            self.first_observation.copy_from_slice(deciding.observation(0));
        }
        self.rows += count as u64;
        for (index, _) in fields_in(self.constant_fields, behavior) {
            // The older frames of a stacked field change from zeros, whatever the game writes.
            let columns = behavior.layout().newest_columns(index);
            let first = &self.first_observation[columns.clone()];
            if (0..count).any(|row| deciding.observation(row)[columns.clone()] != *first) {
                self.constant_fields &= !(1 << index);
            }
        }
    }

    fn note_faulty_rows(
        &mut self,
        behavior: &BehaviorState,
        context: &Context,
        warnings: &Warnings,
    ) {
        self.faulty_since.get_or_insert_with(Instant::now);
        self.ticks_with_faulty_rows += 1;
        if self.ticks_with_faulty_rows == MIN_TICKS {
            warnings.warn(describe_faulty_rows(behavior, context));
        }
    }

    /// Fails if its first faulty row came longer ago than `patience`.
    pub(super) fn check_wait(
        &self,
        behavior: &BehaviorState,
        context: &Context,
        patience: Duration,
    ) -> Result {
        if self.faulty_since.is_some_and(|start| start.elapsed() > patience) {
            return Err(Error::training(describe_faulty_rows(behavior, context)));
        }
        Ok(())
    }

    /// Reviews a session that is ending, unless it was too short to judge.
    pub(super) fn finish(&mut self, behavior: &BehaviorState, warnings: &Warnings) {
        if self.rows >= MIN_ROWS && self.ticks >= MIN_TICKS {
            self.review(behavior, warnings);
        }
    }

    fn review(&mut self, behavior: &BehaviorState, warnings: &Warnings) {
        if std::mem::replace(&mut self.is_reviewed, true) {
            return;
        }
        let (name, rows, ticks) = (behavior.name(), self.rows, self.ticks);
        if rows == 0 {
            if self.faulty_since.is_none() {
                warnings.warn(format_args!(
                    "`{name}` has {} agents, and none has decided for the trainer in {ticks} ticks. \
                     An agent must be on the policy \"default\", not paused or overridden, and, if \
                     it decides on request, asked to",
                    behavior.roster().len()
                ));
            }
            return;
        }
        if !self.has_reward {
            warnings.warn(format_args!(
                "`{name}` has had no reward in {rows} decisions, so there is nothing to learn \
                 from; call `Agents::reward`, or make a reward easier to come by"
            ));
        }
        if !self.has_ended_episode && !behavior.episodes().has_limit() {
            warnings.warn(format_args!(
                "no episode of `{name}` has ended in {ticks} ticks, so there is no score and no \
                 agent starts afresh; call `Agents::end_episode`, or set `Behavior::episode_limit`"
            ));
        }
        for (_, field) in fields_in(self.constant_fields, behavior) {
            warnings.warn(format_args!(
                "the field `{field}` of `{name}` has never changed in {rows} decisions, so it \
                 tells the policy nothing; check what writes it"
            ));
        }
    }
}

fn describe_faulty_rows(behavior: &BehaviorState, context: &Context) -> String {
    let fault = context.faults.first_lost_row(behavior.id());
    format!(
        "the trainer has had no rows from `{}`, because every one has had a fault{}",
        behavior.name(),
        fault.map_or(String::new(), |fault| format!(". The first was: {fault}"))
    )
}

/// The index and the name of each field in a set.
fn fields_in(set: u64, behavior: &BehaviorState) -> impl Iterator<Item = (usize, &str)> {
    behavior.layout().field_names().enumerate().filter(move |(index, _)| set & (1 << index) != 0)
}
