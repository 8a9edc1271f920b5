//! A behaviour's part in each phase of a tick, in the order that one decision meets them.

use super::BehaviorState;
use crate::batch::{Batch, BatchTime, PolicyStamp, ResultStatus, Results, blocked_branch};
use crate::core::capacity::BATCHES_WHEN_READY;
use crate::core::decisions::{Beginning, Landing};
use crate::core::policy_set::MAX_POLICIES;
use crate::core::recurrent::AwaitedRow;
use crate::core::stacking::Stacking;
use crate::core::{Capacity, Context, Identity, IdleReason, Layout, OpenRows, Outcome, Record};
use crate::fault::{Fault, FaultKind, Subject};
use crate::held::{ActionRow, HeldTable};
use crate::observe::{AgentLookup, RowError, RowsMut};
use crate::pool::Pool;
use crate::schedule::{Latency, PhaseClock, Sample, TickCost, Turn};
use std::time::Duration;
use throng_policies::Draws;

/// Select.
impl BehaviorState {
    /// Picks the agents that have become due. Returns whether any is picked or waiting.
    pub(in crate::core) fn pick_due(&mut self, tick: u64) -> bool {
        self.scheduler.pick_due(&mut self.roster, tick);
        // Before any limit is applied, so that they use up none of it.
        self.postpone_agents_without_policy(tick);
        self.scheduler.due_count() > 0
    }

    fn postpone_agents_without_policy(&mut self, tick: u64) {
        if self.policies.has_awaited() {
            let has_policy = |record: &Record| self.policies.is_ready(record.policy());
            self.scheduler.postpone_unless(&self.roster, tick, has_policy);
        }
    }

    /// How many rows a policy takes in one call.
    fn rows_at_once(&self, pool: &Pool) -> usize {
        if pool.workers() > 0 {
            return self.policies.get(0).tile_rows();
        }
        // A small policy that no agent uses has never been timed, and stays at one.
        self.policies.iter().map(|policy| policy.timed_rows()).max().unwrap_or(1)
    }

    /// What a tick with decisions is expected to take from `budget`.
    pub(in crate::core) fn tick_cost(&mut self, budget: Duration, pool: &Pool) -> TickCost {
        self.scheduler.tick_cost(budget, self.rows_at_once(pool))
    }

    /// Settles how many agents its own limits and its batches let decide on this tick.
    pub(in crate::core) fn set_allowance(&mut self, context: &mut Context) {
        let mut own_limit = self.scheduler.wanted_rows();
        if let Some(budget) = self.scheduler.timing().time_budget
            && own_limit > 0
        {
            let cost = self.tick_cost(budget, context.pool());
            let plan = self.scheduler.pacer().plan(context.clock.tick(), budget, cost, own_limit);
            let by_time = plan.map_or(0.0, |nanos| (nanos / cost.per_decision).round().max(1.0));
            own_limit = own_limit.min(by_time as usize);
            if let Some(cause) = self.scheduler.pacer().take_report(budget) {
                context
                    .faults
                    .report(self.identity.fault(FaultKind::OverBudget).with_detail(cause));
            }
        }
        let wanted = own_limit.min(context.limits().max_decisions.unwrap_or(usize::MAX));
        let available = self.rows_available(wanted, context);
        self.scheduler.set_allowance(wanted.min(available));
    }

    /// The rows that can be filled on this tick. If that is fewer than `wanted`, as after a change
    /// of schedule or a burst of requests, the behaviour grows if it may.
    fn rows_available(&mut self, wanted: usize, context: &mut Context) -> usize {
        let in_flight = self.batches.in_flight().len();
        if self.scheduler.timing().latency == Latency::WhenReady && in_flight >= BATCHES_WHEN_READY
        {
            return 0;
        }
        let needs_rows = wanted > self.capacity.rows;
        let needs_batch = wanted > 0 && !self.batches.has_spare();
        if needs_rows || needs_batch {
            let batches = self.capacity.batches.max(in_flight + 1);
            let mut larger = Capacity { batches, ..self.capacity };
            if needs_rows {
                larger.rows = (wanted + wanted / 4).min(larger.slots);
            }
            if let Err(error) = self.reserve(larger, context) {
                context.faults.report(self.identity.refusal(error));
            }
        }
        if self.batches.has_spare() { self.capacity.rows } else { 0 }
    }

    pub(in crate::core) fn allowance(&self) -> usize {
        self.scheduler.allowance()
    }

    pub(in crate::core) fn apply_allowance(&mut self) {
        self.scheduler.apply_allowance(&mut self.roster);
    }

    /// Has all agents that are due wait for a shared limit, and returns the first one's turn.
    pub(in crate::core) fn queue_due(&mut self) -> Option<Turn> {
        self.scheduler.queue_picked(&mut self.roster);
        self.scheduler.next_turn(&self.roster)
    }

    /// Picks the agent whose turn was returned last, and returns the next one's.
    #[inline]
    pub(in crate::core) fn serve_next(&mut self) -> Option<Turn> {
        self.scheduler.serve_next(&mut self.roster);
        self.scheduler.next_turn(&self.roster)
    }

    /// Gives each picked agent a row, with the rows of one policy together.
    pub(in crate::core) fn open_batch(&mut self, context: &mut Context) {
        let tick = context.clock.tick();
        // An agent may have lost its policy while it waited.
        self.postpone_agents_without_policy(tick);
        let Self { identity, roster, scheduler, recurrent, policies, batches, .. } = self;
        let picked = scheduler.picked();
        context.stats.last_tick.decisions += picked.len();
        context.stats.last_tick.backlog += scheduler.waiting();
        if picked.is_empty() {
            return;
        }
        let Some(batch) = batches.open() else { return };

        // Each policy's count of rows, which then becomes its next row.
        let mut next_rows = [0_u32; MAX_POLICIES];
        if policies.len() == 1 {
            next_rows[0] = picked.len() as u32;
        } else {
            for &slot in picked {
                next_rows[usize::from(roster[slot as usize].policy())] += 1;
            }
        }
        let mut first_row = 0;
        for (index, policy) in policies.iter().enumerate() {
            let count = next_rows[index];
            if count > 0 {
                let runs = !policies.is_trained(index as u8);
                batch.assign(index, policy, policies.difficulty(index as u8), count as usize, runs);
            }
            next_rows[index] = first_row;
            first_row += count;
        }

        let is_in_order = batch.has_one_policy() && picked.is_sorted();
        let rows = batch.open(tick, picked.len(), self.greedy, recurrent.awaited_bytes());
        let draws = Draws::new(context.seed).fork(identity.digest().finish());
        let beginning = Beginning { scheduler, recurrent, draws };
        let earliest_due = if is_in_order {
            let earliest_due = beginning.in_order(roster, rows, context.pool());
            batch.mark_in_slot_order();
            earliest_due
        } else {
            beginning.by_policy(roster, rows, &mut next_rows)
        };
        context.stats.max_wait_ticks =
            context.stats.max_wait_ticks.max(tick.saturating_sub(earliest_due));
        scheduler.pacer().note_decisions(tick);
        scheduler.rebalance(roster, tick);
    }

    /// Has the policies explain the open batch's rows of the slots that `is_marked` accepts, of
    /// which there are `max_rows` at most.
    pub(crate) fn ask_for_explanations(
        &mut self,
        max_rows: usize,
        is_marked: impl Fn(usize) -> bool,
    ) {
        // A spare batch may first be needed many ticks from now, when nothing should allocate.
        self.batches.make_room_to_explain(max_rows.min(self.capacity.rows));
        let Some(batch) = self.batches.open_batch_mut() else { return };
        batch.ask_for_explanations(|row| -> Option<PolicyStamp> {
            let slot = row.slot as usize;
            is_marked(slot).then(|| self.policies.stamp(self.roster[slot].policy()))
        });
    }
}

/// Observe and Dispatch.
impl BehaviorState {
    /// The open batch's rows, for the game to write, and what describes them.
    pub(crate) fn open_rows(&mut self, tick: u64) -> Option<OpenRows<'_>> {
        let Self { identity, layout, roster, episodes, batches, .. } = self;
        let rows = batches.open_batch_mut()?.rows_mut(layout.spec());
        Some(OpenRows { rows, layout, identity, agents: AgentLookup::new(roster, episodes, tick) })
    }

    /// The same for rows that are kept elsewhere.
    pub(crate) fn describe_rows<'a>(&'a self, rows: RowsMut<'a>, tick: u64) -> OpenRows<'a> {
        let Self { identity, layout, roster, episodes, .. } = self;
        OpenRows { rows, layout, identity, agents: AgentLookup::new(roster, episodes, tick) }
    }

    /// Settles which rows of the open batch keep their agent's last action.
    pub(crate) fn choose_repeats(&mut self, held: &HeldTable) {
        if let Some(batch) = self.batches.open_batch_mut() {
            batch.choose_repeats(held);
        }
    }

    /// Stacks the good rows. A bad one is reported and replaced, so that it cannot upset its tile.
    pub(crate) fn check_rows(&mut self, context: &mut Context) {
        let Self { identity, layout, roster, recurrent, batches, .. } = self;
        let mut stacking = Stacking::new(layout, recurrent);
        if let Some(stacking) = &mut stacking {
            stacking.take_in_for_open_batch(batches);
        }
        let Some(batch) = batches.open_batch_mut() else { return };
        batch.close_rows();
        let deferred_on = batch.has_deferred_fields().then_some(batch.observed());
        let RowsMut { observations, masks, rows, states, spec, .. } = batch.rows_mut(layout.spec());
        let choices = spec.actions().choices();
        if stacking.is_none() && layout.are_rows_good(states, masks, context.pool()) {
            return;
        }
        let mut has_bad_rows = false;
        let observations = observations.chunks_exact_mut(layout.row_width());
        for (index, ((row, state), values)) in rows.iter().zip(states).zip(observations).enumerate()
        {
            let slot = row.slot as usize;
            let mask = &mut masks[index * choices..][..choices];
            if layout.is_complete(state) && layout.empty_branch(mask).is_none() {
                if let Some(stacking) = &mut stacking
                    && roster.is_current(row)
                {
                    let awaited = deferred_on.map(|tick| AwaitedRow::new(tick, index));
                    stacking.stack(slot, values, awaited);
                }
                continue;
            }
            if roster.is_current(row) {
                context.faults.report(identity.blame(layout.diagnose(state, mask), &roster[slot]));
            }
            state.error = Some(RowError::Reported);
            has_bad_rows = true;
            values.fill(0.0);
            mask.fill(true);
        }
        if has_bad_rows {
            batch.replace_bad_rows();
        }
    }

    /// Computes the open batch's results ahead of its dispatch. They still land when they are due.
    pub(crate) fn run_open_batch(&mut self, pool: &Pool) {
        self.batches.run_open_batch(pool);
    }

    /// Gives rows of the open batch the actions that a trainer chose.
    pub(crate) fn answer_rows<'a>(
        &mut self,
        answers: impl Iterator<Item = (usize, ActionRow<'a>)>,
    ) {
        if let Some(batch) = self.batches.open_batch_mut() {
            batch.answer_rows(self.layout.spec().actions(), answers);
        }
    }

    /// Makes a row of the open batch land nothing, because a trainer has not answered it.
    pub(crate) fn decline_row(&mut self, index: usize) {
        let Some(batch) = self.batches.open_batch_mut() else { return };
        batch.discard_row(index);
        // Landing would ask too, but a trainer's reset drops the row before it lands.
        let row = batch.rows()[index];
        if self.roster.is_current(&row) {
            self.roster.request_again(row.slot as usize);
        }
    }

    /// Makes an agent's next row look like the first of its episode.
    pub(crate) fn clear_frames(&mut self, slot: usize) {
        self.recurrent.clear_frames(slot);
    }

    /// Starts the open batch. With no latency it is returned, to be given to [`Self::land`].
    pub(crate) fn dispatch(&mut self, context: &Context) -> Option<Batch> {
        let latency = self.scheduler.timing().latency;
        self.batches.open_batch()?;
        let costs = self.sensor_times.costs_for_batch(&context.stats.last_tick);
        self.batches.dispatch(latency, context.clock.tick(), costs, context.pool())
    }

    /// The calling thread's time in its batches since this tick's Collect began.
    pub(in crate::core) fn batch_time(&self) -> BatchTime {
        self.batches.time()
    }

    pub(in crate::core) fn run_fixed_slices(&mut self, tick: u64, fraction: f64) {
        self.batches.run_fixed_slices(tick, fraction);
    }

    pub(in crate::core) fn run_timed_slices(&mut self, allowed: Duration, budget: Duration) {
        self.batches.run_timed_slices(allowed, budget);
    }

    pub(in crate::core) fn views_in_observe(&self) -> Duration {
        self.sensor_times.views_in_observe()
    }

    /// Notes the nanoseconds that each decision of this tick took outside batches and views.
    pub(in crate::core) fn note_overhead(&mut self, per_decision: f64) {
        let rows = self.scheduler.picked().len();
        if rows > 0 {
            let other = Duration::from_nanos((per_decision * rows as f64) as u64);
            self.scheduler.note_overhead(Sample { rows, in_views: self.views_in_observe(), other });
        }
    }
}

/// Collect.
impl BehaviorState {
    pub(crate) fn begin_tick(&mut self) {
        self.batches.begin_tick();
        self.sensor_times.begin_tick();
        self.episodes.clear_reports();
    }

    /// Finishes a batch that is due, and returns it to be given to [`Self::land`].
    pub(crate) fn collect(&mut self, context: &mut Context) -> Option<Batch> {
        let (batch, is_late) = self.batches.collect(context.clock.tick())?;
        context.stats.late_batches += u64::from(is_late);
        Some(batch)
    }

    /// Applies a finished batch, and schedules its agents' next decisions.
    pub(crate) fn land(&mut self, mut batch: Batch, context: &mut Context, held: &mut HeldTable) {
        let Self { identity, layout, roster, scheduler, recurrent, .. } = self;
        if let Some(mut stacking) = Stacking::new(layout, recurrent) {
            stacking.take_in_batch(&batch);
        }
        let results = batch.results();
        let landing = Landing {
            batch: &batch,
            results: &results,
            tick: context.clock.tick(),
            next_select: context.clock.next_select(),
            digest: identity.digest().word(context.clock.tick()),
        };
        let landed = landing.land((roster, scheduler, recurrent), held, context.pool());
        context.stats.action_checksum = context.stats.action_checksum.wrapping_add(landed.checksum);
        if landed.has_failures {
            self.fail_decisions(&batch, &results, context);
        }
        drop(results);
        let time = batch.time();
        let other = time.fields + time.policy;
        self.scheduler.note_landed_batch(Sample {
            rows: batch.rows().len(),
            in_views: time.views,
            other,
        });
        self.sensor_times.add_batch(&mut batch, &mut context.stats);
        self.batches.recycle(batch);
    }

    /// Ends each current decision of a batch that gave no action, and reports why.
    #[cold]
    fn fail_decisions(&mut self, batch: &Batch, results: &Results, context: &mut Context) {
        let Self { identity, layout, roster, scheduler, .. } = self;
        let mut clock = PhaseClock::starting_at(context.clock.next_select());
        for (index, row) in batch.rows().iter().enumerate() {
            let has_failed = batch.has_error(index) || !results.is_good(index);
            if !has_failed || !roster.is_current(row) {
                continue;
            }
            let slot = row.slot as usize;
            let agent = &roster[slot];
            if !batch.has_error(index) {
                context
                    .faults
                    .report(identity.blame(result_fault(layout, batch, results, index), agent));
            } else if batch.state(index).error != Some(RowError::Reported) {
                context.faults.report(sensing_fault(identity, layout, agent, batch, index));
            }
            scheduler.fail(roster, slot, &mut clock);
        }
    }
}

/// The fault that a row met in a deferred field.
#[cold]
fn sensing_fault(
    identity: &Identity,
    layout: &Layout,
    agent: &Record,
    batch: &Batch,
    row: usize,
) -> Fault {
    let mut fault = layout.diagnose(batch.state(row), batch.mask(row));
    if fault.kind == FaultKind::SensorPanicked {
        fault.detail = batch.sensor_panic();
    }
    identity.blame(fault, agent)
}

#[cold]
fn result_fault(layout: &Layout, batch: &Batch, results: &Results, row: usize) -> Fault {
    let (values, choices) = results.values_and_choices(row);
    match results.status(row) {
        ResultStatus::Panicked => {
            Fault { detail: results.panic_message(), ..Fault::new(FaultKind::PolicyPanicked) }
        }
        ResultStatus::InvalidChoice => {
            let branch = blocked_branch(layout.spec().actions(), batch.mask(row), choices);
            layout.fault(FaultKind::InvalidChoice, branch.map(Subject::Branch))
        }
        _ => {
            let index = values.iter().position(|value| !value.is_finite());
            layout.fault(FaultKind::NonFiniteAction, index.map(Subject::Continuous))
        }
    }
}

/// Reset.
impl BehaviorState {
    /// Interrupts the episodes that have reached the limit, and puts the roster's pending slots in
    /// the order in which [`Self::reset`] will take them.
    pub(crate) fn prepare_reset(&mut self, tick: u64) {
        self.episodes.interrupt_overdue(&mut self.roster, tick);
        self.roster.sort_pending_by_id();
    }

    pub(crate) fn interrupt_all_episodes(&mut self) {
        for slot in self.roster.used_slots() {
            if self.roster.is_live(slot) {
                self.roster.end_episode(slot, Outcome::Interrupted);
            }
        }
    }

    /// Finishes the episodes that are ending, and begins the next. It follows [`Self::prepare_reset`].
    pub(crate) fn reset(&mut self, context: &mut Context, held: &mut HeldTable) {
        let Self { roster, scheduler, episodes, recurrent, .. } = self;
        let mut clock = PhaseClock::starting_at(context.clock.next_select());
        episodes.begin_reset();
        for position in 0..roster.pending().len() {
            let slot = roster.pending()[position] as usize;
            let record = &roster[slot];
            if !record.awaits_reset() {
                continue;
            }
            if !record.is_new() {
                context.stats.episodes += 1;
            }
            if !record.is_idle_for(IdleReason::Overridden) {
                held.clear(slot);
            }
            episodes.begin_next(roster, slot, context.clock.tick());
            recurrent.clear(slot);
            scheduler.begin_episode(roster, slot, &mut clock);
        }
        roster.prune_pending();
    }
}
