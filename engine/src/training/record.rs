//! What one behaviour has reported to its trainer or recorders, and the rows that are still to go.

use super::ExtraPass;
use super::accounts::Accounts;
use super::checks::SetupChecks;
use super::extra_rows::ExtraRows;
use super::row_table::{Entry, RowTable};
use super::warnings::Warnings;
use crate::core::{BehaviorState, Capacity, Context, IdleReason, Outcome};
use crate::error::Result;
use crate::held::HeldTable;
use crate::memory::{MemoryAccount, MemoryUse};
use crate::observe::{Row, RowsMut};
use throng_policies::Spec;

pub(super) struct TrainingRecord {
    accounts: Accounts,
    deciding: RowTable,
    terminal: RowTable,
    /// The tick on which the oldest terminal row was made.
    terminal_since: u64,
    extra: ExtraRows,
    checks: SetupChecks,
    /// What the engine's memory includes for the trainer.
    trainer_bytes: usize,
}

/// Its life, and its agents'.
impl TrainingRecord {
    /// Starts to follow a behaviour, which from now on counts the accounts with its slots.
    pub(super) fn open(behavior: &mut BehaviorState, context: &mut Context) -> Result<Self> {
        let record_bytes = Accounts::bytes_per_slot(behavior.spec());
        behavior.reserve(Capacity { record_bytes, ..behavior.capacity() }, context)?;
        let spec = behavior.spec();
        let mut accounts = Accounts::new(spec);
        accounts.grow(behavior.capacity().slots);
        accounts.catch_up(behavior);
        Ok(Self {
            accounts,
            deciding: RowTable::for_deciding(spec),
            terminal: RowTable::for_terminal(spec),
            terminal_since: 0,
            extra: ExtraRows::new(spec),
            checks: SetupChecks::new(behavior),
            trainer_bytes: 0,
        })
    }

    pub(super) fn close(self, behavior: &mut BehaviorState, memory: &mut MemoryAccount) {
        let bytes = self.deciding.bytes() + self.terminal.bytes() + self.extra.bytes();
        memory.release(MemoryUse::of_records(bytes + self.trainer_bytes));
        behavior.release_records(memory);
    }

    #[cfg(feature = "learning")]
    pub(super) fn trainer_bytes(&self) -> usize {
        self.trainer_bytes
    }

    #[cfg(feature = "learning")]
    pub(super) fn request_trainer_bytes(
        &mut self,
        behavior: &str,
        bytes: usize,
        memory: &mut MemoryAccount,
    ) -> Result {
        memory.request_records(behavior, self.trainer_bytes, bytes)?;
        self.trainer_bytes = bytes;
        Ok(())
    }

    pub(super) fn checks(&mut self) -> &mut SetupChecks {
        &mut self.checks
    }

    /// Follows the behaviour's growth.
    pub(super) fn grow(&mut self, behavior: &BehaviorState) {
        self.accounts.grow(behavior.capacity().slots);
    }

    pub(super) fn begin_episode(&mut self, slot: usize) {
        self.accounts.begin_episode(slot);
    }

    pub(super) fn catch_up(&mut self, behavior: &BehaviorState) {
        self.accounts.catch_up(behavior);
    }

    /// Interrupts every episode, with no terminal rows.
    pub(super) fn restart_episodes(&mut self, behavior: &mut BehaviorState) {
        behavior.interrupt_all_episodes();
        behavior.roster().slots().for_each(|slot| self.accounts.close(slot));
    }

    /// Makes any terminal row that an agent owes and cannot be observed for, as when it despawns.
    pub(super) fn end_unobserved(
        &mut self,
        behavior: &BehaviorState,
        slot: usize,
        tick: u64,
        memory: &mut MemoryAccount,
    ) -> Result {
        // An agent that is despawned in Reset leaves the episode that it has just been given.
        let has_lived =
            self.accounts.has_decided(slot) || !behavior.episodes().has_just_begun(slot, tick);
        if has_lived && self.accounts.owes_terminal_row(behavior, slot) {
            self.terminal.reserve(1, behavior.name(), memory)?;
            self.push_terminal_row(behavior, slot, tick);
        }
        Ok(())
    }

    fn push_terminal_row(&mut self, behavior: &BehaviorState, slot: usize, tick: u64) {
        if self.terminal.is_empty() {
            self.terminal_since = tick;
        }
        let outcome = behavior.roster()[slot].ending().unwrap_or(Outcome::Ended);
        let entry = self.accounts.entry(behavior, slot, Some(outcome));
        self.terminal.push(entry, self.accounts.last_observation(slot), &[]);
        self.accounts.close(slot);
    }
}

/// An exchange.
impl TrainingRecord {
    /// Copies the default policy's good rows out of the open batch, which has been checked. Unless
    /// a trainer is to answer them, it has also been run.
    pub(super) fn copy_deciding_rows(
        &mut self,
        behavior: &BehaviorState,
        memory: &mut MemoryAccount,
    ) -> Result {
        let Some(batch) = behavior.batches().open_batch() else { return Ok(()) };
        let rows = &batch.rows()[..batch.first_policy_rows()];
        self.deciding.reserve(rows.len(), behavior.name(), memory)?;
        let has_results = !behavior.policies().is_trained(0);
        let results = batch.results();
        for (index, row) in rows.iter().enumerate() {
            let has_failed = batch.has_error(index) || (has_results && !results.is_good(index));
            if has_failed || !behavior.roster().is_current(row) {
                continue;
            }
            let slot = row.slot as usize;
            self.accounts.set_overridden(slot, false);
            let entry =
                Entry { batch_row: index as u32, ..self.accounts.entry(behavior, slot, None) };
            let observation = batch.observation(index, behavior.spec());
            let position = self.deciding.push(entry, observation, batch.mask(index));
            if has_results {
                let action = results.action(index);
                self.deciding.set_action(position, action.continuous, action.discrete);
            }
        }
        Ok(())
    }

    /// Looks for mistakes in the game's set-up, once this tick's rows have been copied.
    pub(super) fn check_setup(
        &mut self,
        behavior: &BehaviorState,
        context: &Context,
        warnings: &Warnings,
    ) -> Result {
        self.checks.check_writers(behavior, warnings)?;
        if behavior.policies().is_trained(0) {
            self.checks.check_rows(behavior, [&self.deciding, &self.terminal], context, warnings);
        }
        Ok(())
    }

    /// Whether there are deciding rows, or terminal ones that have waited long enough for any.
    pub(super) fn has_rows_to_send(&self, behavior: &BehaviorState, tick: u64) -> bool {
        let max_wait = u64::from(behavior.timing().period.unwrap_or(1));
        let are_terminal_rows_due =
            !self.terminal.is_empty() && tick.saturating_sub(self.terminal_since) >= max_wait;
        !self.deciding.is_empty() || are_terminal_rows_due
    }

    pub(super) fn deciding(&self) -> &RowTable {
        &self.deciding
    }

    pub(super) fn terminal(&self) -> &RowTable {
        &self.terminal
    }

    #[inline]
    pub(super) fn set_action(&mut self, index: usize, continuous: &[f32], discrete: &[u32]) {
        self.deciding.set_action(index, continuous, discrete);
    }

    /// Books the rows that have an action, and puts a trainer's answers into the open batch.
    pub(super) fn finish_exchange(&mut self, behavior: &mut BehaviorState, keeps_actions: bool) {
        let is_trained = behavior.policies().is_trained(0);
        let is_answered = |entry: &Entry| keeps_actions && entry.has_action;
        let entries = self.deciding.entries().iter().enumerate();
        for (index, entry) in entries.clone() {
            if is_answered(entry) {
                self.accounts.book_decision(behavior, entry, self.deciding.observation(index));
            } else if is_trained {
                behavior.decline_row(entry.batch_row as usize);
                if entry.is_first {
                    behavior.clear_frames(entry.slot as usize);
                }
            }
        }
        if is_trained {
            let answered = entries.filter(|(_, entry)| is_answered(entry));
            behavior.answer_rows(
                answered
                    .map(|(index, entry)| (entry.batch_row as usize, self.deciding.action(index))),
            );
        }
        self.deciding.clear();
        self.terminal.clear();
    }
}

/// An extra pass.
impl TrainingRecord {
    /// Gives a row to each agent that the pass is for.
    pub(super) fn open_extra_rows(
        &mut self,
        pass: ExtraPass,
        behavior: &BehaviorState,
        held: &HeldTable,
        context: &mut Context,
    ) -> Result {
        let roster = behavior.roster();
        let tick = context.clock.tick();
        match pass {
            ExtraPass::Terminal => {
                let pending = roster.pending().iter().map(|&slot| slot as usize);
                let ending = pending.filter(|&slot| {
                    roster[slot].ending().is_some()
                        && self.accounts.owes_terminal_row(behavior, slot)
                });
                self.extra.open(behavior, ending, &mut context.memory)
            }
            ExtraPass::Overridden => {
                let is_due = |slot: usize| match roster[slot].period() {
                    Some(period) => tick.is_multiple_of(period.into()),
                    None => held.landed(slot) == tick,
                };
                let driven = roster.used_slots().filter(|&slot| {
                    let record = &roster[slot];
                    record.is_idle_for(IdleReason::Overridden)
                        && record.is_clock_running()
                        && is_due(slot)
                });
                self.extra.open(behavior, driven, &mut context.memory)
            }
        }
    }

    pub(super) fn extra_rows(&self) -> &[Row] {
        self.extra.rows()
    }

    pub(super) fn extra_rows_mut<'a>(&'a mut self, spec: &'a Spec) -> RowsMut<'a> {
        self.extra.rows_mut(spec)
    }

    /// Takes in what the game has written.
    pub(super) fn close_extra_rows(
        &mut self,
        pass: ExtraPass,
        behavior: &BehaviorState,
        held: &HeldTable,
        context: &mut Context,
    ) -> Result {
        let count = self.extra.rows().len();
        let table = match pass {
            ExtraPass::Terminal => &mut self.terminal,
            ExtraPass::Overridden => &mut self.deciding,
        };
        let outcome = table.reserve(count, behavior.name(), &mut context.memory);
        if outcome.is_ok() {
            for index in 0..count {
                self.take_extra_row(pass, index, behavior, held, context.clock.tick());
            }
        }
        self.extra.clear();
        outcome
    }

    fn take_extra_row(
        &mut self,
        pass: ExtraPass,
        index: usize,
        behavior: &BehaviorState,
        held: &HeldTable,
        tick: u64,
    ) {
        let layout = behavior.layout();
        let RowsMut { observations, masks, rows, states, spec, .. } =
            self.extra.rows_mut(layout.spec());
        if !behavior.roster().is_current(&rows[index]) {
            return;
        }
        let slot = rows[index].slot as usize;
        let observation = &mut observations[index * layout.row_width()..][..layout.row_width()];
        let is_complete = layout.is_complete(&states[index]);
        if is_complete {
            self.accounts.complete_extra_row(behavior, slot, observation);
        }
        match pass {
            ExtraPass::Terminal => self.push_terminal_row(behavior, slot, tick),
            ExtraPass::Overridden if is_complete => {
                let choices = spec.actions().choices();
                let mask = &masks[index * choices..][..choices];
                let entry = self.accounts.entry(behavior, slot, None);
                let position = self.deciding.push(entry, observation, mask);
                let action = held.actions().row(slot);
                self.deciding.set_action(position, action.continuous, action.discrete);
                self.accounts.set_overridden(slot, true);
            }
            ExtraPass::Overridden => {}
        }
    }
}
