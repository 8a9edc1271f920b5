//! What one behaviour has told its trainer or recorder so far, and what it has yet to tell.

use super::sheet::{Entry, Sheet};
use crate::Outcome;
use crate::batch::{self, Batch};
use crate::crowd::roster::Flags;
use crate::crowd::{Crowd, DEFAULT_POLICY};
use crate::held::Held;
use crate::memory::{Table, grow};
use crate::observe::{Flaw, RowState};

/// How much of an agent's episode has been told.
#[derive(Clone, Copy, Default)]
struct Account {
    reward: f64,
    group_reward: f64,
    has_decided: bool,
    /// Its team at its first decision. A trainer cannot follow an episode from one to another.
    team: u16,
    /// Its terminal row has been made, or is not wanted.
    is_closed: bool,
}

/// Agents that are observed outside their decisions, while the tick has no batch open.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) enum Aside {
    /// Those that a player has taken over, for a recorder.
    Overridden,
    /// Those whose episode is about to finish.
    Ending,
}

pub(crate) struct Ledger {
    /// Whether a trainer, and not the default policy, decides.
    pub(crate) is_trained: bool,
    /// How many of the open batch's rows, from the first, belong to the default policy.
    pub(crate) default_rows: usize,
    accounts: Vec<Account>,
    last_observations: Table<f32>,
    pub(super) deciding: Sheet,
    pub(super) terminal: Sheet,
    /// The tick on which the oldest terminal row was made.
    terminal_since: u64,
    /// Kept for the next aside.
    aside: Option<Batch>,
    aside_slots: Vec<u32>,
}

impl Ledger {
    pub(crate) fn grow(&mut self, slots: usize) {
        grow(&mut self.accounts, slots, Account::default());
        self.last_observations.grow(slots);
    }

    pub(crate) fn begin_episode(&mut self, slot: usize) {
        self.accounts[slot] = Account::default();
        self.last_observations.clear(slot);
    }
}

impl Crowd {
    /// Starts to keep a ledger, unless there is no default policy to stand in for.
    pub(super) fn open_ledger(&mut self, is_trained: bool) {
        if self.ledger.is_some() || self.policies[0].0 != DEFAULT_POLICY {
            return;
        }
        let mut ledger = Ledger {
            is_trained,
            default_rows: 0,
            accounts: Vec::new(),
            last_observations: Table::new(0, self.spec.observations().width()),
            deciding: Sheet::new(&self.spec, true),
            terminal: Sheet::new(&self.spec, false),
            terminal_since: 0,
            aside: None,
            aside_slots: Vec::new(),
        };
        ledger.grow(self.plan.slots);
        self.ledger = Some(Box::new(ledger));
        self.forgive_rewards();
    }

    /// Counts all rewards so far as told, since they were not earned under the trainer's eyes.
    pub(crate) fn forgive_rewards(&mut self) {
        let Some(ledger) = &mut self.ledger else { return };
        for (slot, account) in ledger.accounts.iter_mut().enumerate() {
            (account.reward, account.group_reward) =
                (self.rewards[slot], self.groups.get(slot).reward);
        }
    }

    #[inline]
    fn entry(&self, ledger: &Ledger, slot: usize, outcome: Option<Outcome>) -> Entry {
        let (account, member) = (ledger.accounts[slot], self.groups.get(slot));
        let is_owed = account.has_decided || outcome.is_some();
        let owed = |earned: f64, told| {
            if is_owed { ((earned - told) as f32).clamp(f32::MIN, f32::MAX) } else { 0.0 }
        };
        Entry {
            slot: slot as u32,
            batch_row: 0,
            has_action: false,
            agent_id: self.roster[slot].id,
            team: if account.has_decided { account.team } else { self.teams[slot] },
            group: member.group,
            reward: owed(self.rewards[slot], account.reward),
            group_reward: owed(member.reward, account.group_reward),
            is_first: !account.has_decided,
            outcome,
        }
    }

    /// Runs `work` with the ledger beside the crowd, if there is one.
    fn with_ledger(&mut self, work: impl FnOnce(&mut Self, &mut Ledger)) {
        if let Some(mut ledger) = self.ledger.take() {
            work(self, &mut ledger);
            self.ledger = Some(ledger);
        }
    }

    /// Copies the default policy's good rows out of the open batch, which has been checked. For a
    /// recorder it has also been solved.
    pub(super) fn list_deciding(&mut self) {
        self.with_ledger(|crowd, ledger| {
            let Some(mut batch) = crowd.open.take() else { return };
            let (work, rows, states) = batch.parts();
            let width = crowd.spec.observations().width();
            for index in 0..ledger.default_rows {
                let is_good = ledger.is_trained || work.results().is_good(index);
                if !is_good || states[index].flaw.is_some() || !crowd.is_wanted(&rows[index]) {
                    continue;
                }
                let entry = crowd.entry(ledger, rows[index].slot as usize, None);
                let entry = Entry { batch_row: index as u32, ..entry };
                let observation = &work.observations[index * width..][..width];
                ledger.deciding.push(entry, observation, work.masks.row(index));
                if !ledger.is_trained {
                    ledger.deciding.copy_last_action(&work.results().actions, index);
                }
            }
            crowd.open = Some(batch);
        });
    }

    /// Whether there are deciding rows, or terminal ones that should not wait for any.
    pub(super) fn has_news(&self, tick: u64) -> bool {
        self.ledger.as_ref().is_some_and(|ledger| {
            let patience = self.timing.period.unwrap_or(1).into();
            !ledger.deciding.entries.is_empty()
                || (!ledger.terminal.entries.is_empty()
                    && tick.saturating_sub(ledger.terminal_since) >= patience)
        })
    }

    /// After an exchange: books the answered rows, and puts a trainer's answers into the batch.
    pub(super) fn settle_exchange(&mut self, takes_actions: bool) {
        self.with_ledger(|crowd, ledger| {
            let mut batch = crowd.open.take();
            let mut answers = batch.as_mut().filter(|_| ledger.is_trained).map(Batch::parts);
            let Sheet { entries, observations, actions, .. } = &ledger.deciding;
            for (index, entry) in entries.iter().enumerate() {
                let (slot, is_answered) = (entry.slot as usize, takes_actions && entry.has_action);
                if is_answered {
                    let account = &mut ledger.accounts[slot];
                    account.team = entry.team;
                    if std::mem::replace(&mut account.has_decided, true) {
                        account.reward = crowd.rewards[slot];
                        account.group_reward = crowd.groups.get(slot).reward;
                    }
                    ledger.last_observations.set(slot, observations.row(index));
                }
                let Some((work, _, states)) = &mut answers else { continue };
                let row = entry.batch_row as usize;
                if is_answered {
                    let (continuous, discrete) = (&actions.continuous, &actions.discrete);
                    work.answer(
                        row,
                        crowd.spec.actions(),
                        continuous.row(index),
                        discrete.row(index),
                    );
                } else {
                    states[row].flaw = Some(Flaw::Reported);
                    crowd.decline(slot, entry.is_first);
                }
            }
            crowd.open = batch;
            ledger.deciding.entries.clear();
            ledger.terminal.entries.clear();
        });
    }

    fn decline(&mut self, slot: usize, is_first: bool) {
        if is_first {
            self.frames.clear(slot);
        }
        // With no period, nothing else would make up for the decision.
        if self.roster[slot].period == 0 {
            self.roster[slot].flags |= Flags::REQUESTED;
        }
    }

    /// Interrupts every episode, with no terminal rows.
    pub(super) fn restart_episodes(&mut self) {
        for slot in self.roster.span() {
            if self.roster.is_live(slot) {
                self.end_episode(slot, Flags::INTERRUPTED);
                if let Some(ledger) = &mut self.ledger {
                    ledger.accounts[slot].is_closed = true;
                }
            }
        }
    }

    fn owes_terminal_row(&self, ledger: &Ledger, slot: usize) -> bool {
        let (record, account) = (&self.roster[slot], ledger.accounts[slot]);
        let is_shown = account.has_decided || record.policy == 0;
        is_shown && !account.is_closed && !record.flags.contains(Flags::NEW)
    }

    fn close_account(&self, ledger: &mut Ledger, slot: usize, tick: u64) {
        let is_interrupted = self.roster[slot].flags & Flags::ENDING == Flags::INTERRUPTED;
        let outcome = if is_interrupted { Outcome::Interrupted } else { Outcome::Ended };
        if ledger.terminal.entries.is_empty() {
            ledger.terminal_since = tick;
        }
        let entry = self.entry(ledger, slot, Some(outcome));
        ledger.terminal.push(entry, ledger.last_observations.row(slot), &[]);
        ledger.accounts[slot].is_closed = true;
    }

    /// Makes the terminal row of an agent that cannot be observed for it, as when it despawns.
    pub(crate) fn close_account_early(&mut self, slot: usize, tick: u64) {
        self.with_ledger(|crowd, ledger| {
            // An agent that is despawned in Reset leaves the episode that it has just been given.
            let has_lived =
                ledger.accounts[slot].has_decided || crowd.began.armed(slot) != Some(tick);
            if has_lived && crowd.owes_terminal_row(ledger, slot) {
                crowd.close_account(ledger, slot, tick);
            }
        });
    }

    /// Puts a batch of these agents where the game's systems write, until [`Self::close_aside`].
    pub(super) fn open_aside(&mut self, aside: Aside, held: &Held, tick: u64) {
        self.with_ledger(|crowd, ledger| {
            let mut slots = std::mem::take(&mut ledger.aside_slots);
            slots.clear();
            let flags = |slot: u32| crowd.roster[slot as usize].flags;
            if aside == Aside::Ending {
                slots.extend(crowd.unsettled.iter().filter(|&&slot| {
                    flags(slot).intersects(Flags::ENDING)
                        && crowd.owes_terminal_row(ledger, slot as usize)
                }));
            } else {
                let is_due = |&slot: &usize| match crowd.roster[slot].period {
                    0 => held.landed[slot] == tick,
                    period => tick.is_multiple_of(period.into()),
                };
                let all = crowd.roster.slots().filter(is_due).map(|slot| slot as u32);
                slots.extend(all.filter(|&slot| flags(slot) & Flags::IDLE == Flags::OVERRIDDEN));
            }
            slots.sort_unstable_by_key(|&slot| crowd.roster[slot as usize].id);
            if !slots.is_empty() {
                let spare =
                    ledger.aside.take().filter(|batch| batch.work().holds(slots.len(), 0, 0));
                let capacity = slots.len().next_power_of_two();
                let mut batch = spare.unwrap_or_else(|| Batch::new(&crowd.spec, capacity, 0, 0));
                let (work, rows, states) = batch.parts();
                rows.extend(slots.iter().map(|&slot| {
                    let record = &crowd.roster[slot as usize];
                    batch::Row { entity: record.entity, slot, epoch: record.epoch }
                }));
                states.resize(slots.len(), RowState::default());
                work.masks.rows_mut(0..slots.len()).fill(true);
                crowd.open = Some(batch);
            }
            ledger.aside_slots = slots;
        });
    }

    pub(super) fn has_aside(&self) -> bool {
        self.ledger.as_ref().is_some_and(|ledger| !ledger.aside_slots.is_empty())
    }

    pub(super) fn close_aside(&mut self, aside: Aside, held: &Held, tick: u64) {
        if !self.has_aside() {
            return;
        }
        self.with_ledger(|crowd, ledger| {
            ledger.aside_slots.clear();
            let Some(mut batch) = crowd.open.take() else { return };
            let (work, rows, states) = batch.parts();
            let tensor = work.observations.chunks_exact_mut(crowd.spec.observations().width());
            for (index, (row, values)) in rows.iter().zip(tensor).enumerate() {
                let (slot, state) = (row.slot as usize, states[index]);
                if !crowd.is_wanted(row) {
                    continue;
                }
                let is_good = state.written == crowd.all_fields() && state.flaw.is_none();
                if is_good {
                    crowd.stack(values, slot);
                    ledger.last_observations.set(slot, values);
                }
                if aside == Aside::Ending {
                    crowd.close_account(ledger, slot, tick);
                } else if is_good {
                    let entry = crowd.entry(ledger, slot, None);
                    ledger.deciding.push(entry, values, work.masks.row(index));
                    ledger.deciding.copy_last_action(&held.actions, slot);
                }
            }
            batch.recycle();
            ledger.aside = Some(batch);
        });
    }
}
