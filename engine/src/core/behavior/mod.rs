//! One behaviour at run time: one of each of the core's parts, and what concerns them all.
//!
//! This file makes it, grows it and changes its settings. `tick.rs` has its phases of a tick.

mod agent;
mod restore;
mod tick;

pub(crate) use agent::{AgentMut, NewAgent};
pub(crate) use restore::{Restorer, SavedAgentState};

use super::capacity::MAX_AGENTS;
use super::policy_set::MAX_POLICIES;
use super::stacking::{Stacking, awaited_row};
use super::{
    BatchRing, Capacity, Clock, Context, Episode, EpisodeStart, Episodes, Identity, Layout,
    PolicySet, RecurrentState, Roster, Scheduler, SensorTimes,
};
use crate::batch::{Difficulty, LoadedPolicy};
use crate::behavior_id::BehaviorId;
use crate::error::{Error, Result, check_range, require};
use crate::held::HeldTable;
use crate::memory::{MemoryAccount, MemoryUse};
use crate::pool::Pool;
use crate::schedule::{Latency, Timing};
use crate::stats::Digest;
use crate::warnings::warn;
use std::sync::Arc;
use throng_policies::{Policy, RandomPolicy, Spec};

/// A behaviour that has been checked, apart from its policies.
pub(crate) struct NewBehavior<'a> {
    pub(crate) name: &'a str,
    pub(crate) layout: Layout,
    /// `None` is one whose agents wait until it is set.
    pub(crate) policies: &'a [(String, Option<Arc<dyn Policy>>)],
    pub(crate) difficulties: &'a [(String, Difficulty)],
    pub(crate) timing: Timing,
    pub(crate) greedy: bool,
    pub(crate) episode_limit: Option<u32>,
}

pub(crate) struct BehaviorState {
    identity: Identity,
    layout: Layout,
    greedy: bool,
    /// What has been allocated.
    capacity: Capacity,
    roster: Roster,
    scheduler: Scheduler,
    episodes: Episodes,
    recurrent: RecurrentState,
    policies: PolicySet,
    batches: BatchRing,
    sensor_times: SensorTimes,
}

/// Reading it.
impl BehaviorState {
    #[inline]
    pub(crate) fn id(&self) -> BehaviorId {
        self.identity.id()
    }

    pub(crate) fn name(&self) -> &str {
        self.identity.name()
    }

    pub(crate) fn identity(&self) -> &Identity {
        &self.identity
    }

    #[inline]
    pub(crate) fn layout(&self) -> &Layout {
        &self.layout
    }

    #[inline]
    pub(crate) fn spec(&self) -> &Spec {
        self.layout.spec()
    }

    pub(crate) fn timing(&self) -> Timing {
        *self.scheduler.timing()
    }

    pub(crate) fn is_greedy(&self) -> bool {
        self.greedy
    }

    pub(crate) fn capacity(&self) -> Capacity {
        self.capacity
    }

    #[inline]
    pub(crate) fn roster(&self) -> &Roster {
        &self.roster
    }

    #[inline]
    pub(crate) fn episodes(&self) -> &Episodes {
        &self.episodes
    }

    pub(crate) fn recurrent(&self) -> &RecurrentState {
        &self.recurrent
    }

    pub(crate) fn policies(&self) -> &PolicySet {
        &self.policies
    }

    pub(crate) fn batches(&self) -> &BatchRing {
        &self.batches
    }

    pub(crate) fn starting_episodes(&self) -> impl Iterator<Item = EpisodeStart> + '_ {
        self.episodes.starting(&self.roster)
    }

    pub(crate) fn finished_episodes(&self) -> impl Iterator<Item = Episode> + '_ {
        self.episodes.finished(&self.roster)
    }

    /// What a snapshot holds of an agent, beside its rows of floats. [`Restorer`] puts it back.
    pub(crate) fn save_agent(&self, slot: usize, clock: Clock) -> SavedAgentState {
        SavedAgentState {
            record: self.roster.save(slot),
            due: self.scheduler.save(&self.roster[slot], slot, clock.next_select()),
            episode: self.episodes.save(slot, clock.tick()),
        }
    }

    /// Completes the batches in flight, so that they can be saved.
    pub(crate) fn finish_batches(&mut self) {
        self.batches.finish_all();
        self.take_in_all_frames();
    }

    /// Brings every agent's stacked frames up to date, computing deferred fields if it has to.
    pub(crate) fn take_in_all_frames(&mut self) {
        if let Some(mut stacking) = Stacking::new(&self.layout, &mut self.recurrent) {
            self.batches.in_flight().for_each(|batch| stacking.take_in_batch(batch));
        }
    }

    /// Adds an agent's stacked frames to a hash, as they will be once they are up to date.
    pub(crate) fn hash_frames(&self, slot: usize, digest: Digest) -> Digest {
        let hash_row = |row: &[f32]| self.layout.next_history(row).fold(digest, Digest::floats);
        let awaited = awaited_row(&self.recurrent, &self.batches, slot);
        let newest = awaited.and_then(|(batch, row)| batch.read_row(row, self.spec(), hash_row));
        newest.unwrap_or_else(|| digest.floats(self.recurrent.frames(slot)))
    }

    pub(crate) fn sensor_times(&self) -> &SensorTimes {
        &self.sensor_times
    }

    pub(crate) fn sensor_times_mut(&mut self) -> &mut SensorTimes {
        &mut self.sensor_times
    }
}

/// Memory. All growth goes through [`Self::request_memory`] and then [`Self::grow`].
impl BehaviorState {
    /// On an error, what it has requested is still in `context.memory`.
    pub(super) fn new(id: BehaviorId, new: NewBehavior, context: &mut Context) -> Result<Self> {
        let mut behavior = Self {
            identity: Identity::new(id, new.name),
            greedy: new.greedy,
            capacity: Capacity::default(),
            roster: Roster::default(),
            scheduler: Scheduler::new(new.timing),
            episodes: Episodes::new(new.episode_limit),
            recurrent: RecurrentState::new(new.layout.history_width()),
            policies: PolicySet::default(),
            batches: BatchRing::new(new.layout.spec().clone()),
            sensor_times: SensorTimes::new(&new.layout),
            layout: new.layout,
        };
        context.memory.replace(MemoryUse::default(), behavior.memory_use());
        for (name, policy) in new.policies {
            // A policy that is awaited is never run, but needs something in its place.
            let placeholder = || Arc::new(RandomPolicy) as Arc<dyn Policy>;
            behavior.set_policy(name, policy.clone().unwrap_or_else(placeholder), context)?;
            if policy.is_none() {
                behavior.policies.mark_last_as_awaited();
            }
        }
        for (name, difficulty) in new.difficulties {
            behavior.set_difficulty(name, *difficulty)?;
        }
        Ok(behavior)
    }

    pub(super) fn memory_use(&self) -> MemoryUse {
        self.memory_without_policies(&self.capacity).plus(self.policies.memory_use(&self.capacity))
    }

    fn memory_without_policies(&self, capacity: &Capacity) -> MemoryUse {
        let agents = [
            Roster::bytes(capacity.slots),
            Scheduler::bytes(capacity),
            Episodes::bytes(capacity),
            self.recurrent.bytes(capacity),
            HeldTable::bytes(self.spec(), capacity.slots),
        ];
        MemoryUse {
            agents: agents.into_iter().fold(0, usize::saturating_add),
            batches: self.batches.bytes(capacity),
            records: capacity.record_bytes.saturating_mul(capacity.slots),
            ..MemoryUse::default()
        }
    }

    /// Asks `account` for what growing to `capacity` would take.
    pub(crate) fn request_memory(
        &self,
        capacity: &Capacity,
        account: &mut MemoryAccount,
    ) -> Result {
        let needed =
            self.memory_without_policies(capacity).plus(self.policies.memory_use(capacity));
        account.request(self.name(), self.memory_use(), needed)
    }

    fn grow(&mut self, capacity: Capacity, pool: &Pool) {
        self.capacity = capacity;
        self.roster.grow(capacity.slots);
        self.scheduler.grow(&capacity);
        self.episodes.grow(&capacity);
        self.recurrent.grow(&capacity);
        self.policies.grow(&capacity);
        self.batches.grow(&capacity, pool);
    }

    /// Grows to hold `wanted` under the present timing, or changes nothing.
    pub(crate) fn reserve(&mut self, wanted: Capacity, context: &mut Context) -> Result {
        check_range("the number of agents in one behaviour", wanted.slots, 0..=MAX_AGENTS)?;
        let capacity = wanted.fitted(self.scheduler.timing(), context);
        if capacity != self.capacity {
            self.request_memory(&capacity, &mut context.memory)?;
            self.grow(capacity, context.pool());
        }
        Ok(())
    }

    /// Stops counting the records that a trainer or a recorder kept for each slot.
    pub(crate) fn release_records(&mut self, account: &mut MemoryAccount) {
        let before = self.memory_use();
        self.capacity.record_bytes = 0;
        account.replace(before, self.memory_use());
    }

    /// Frees what its batches hold for sensors. Those in flight are completed first.
    pub(super) fn release_sensing(&mut self) {
        self.batches.release_sensing();
        self.take_in_all_frames();
        self.recurrent.release_awaited();
    }

    /// Makes room for one more agent: by an eighth, or by less as the limit comes near.
    fn reserve_one_more(&mut self, wanted: Capacity, context: &mut Context) -> Result {
        let is_full = self.roster.len() >= wanted.slots;
        let mut extra = if is_full { (wanted.slots / 8).max(8) } else { 0 };
        loop {
            match self.reserve(Capacity { slots: wanted.slots + extra, ..wanted }, context) {
                Err(_) if extra > 1 => extra /= 2,
                outcome => return outcome,
            }
        }
    }
}

/// Its settings and policies.
impl BehaviorState {
    pub(crate) fn set_greedy(&mut self, greedy: bool) {
        self.greedy = greedy;
    }

    pub(crate) fn set_difficulty(&mut self, name: &str, difficulty: Difficulty) -> Result {
        let index = self.policies.index_of(name)?;
        difficulty.check(self.policies.get(index).policy(), self.spec())?;
        if self.greedy
            && difficulty.has_temperature()
            && !self.policies.difficulty(index).has_temperature()
        {
            warn(format_args!(
                "the behaviour `{}` is greedy, so the temperature of its policy `{name}` has no effect",
                self.name()
            ));
        }
        self.policies.set_difficulty(index, difficulty);
        Ok(())
    }

    /// Whether a trainer decides in place of the default policy.
    pub(crate) fn set_trained(&mut self, is_trained: bool) {
        self.policies.set_default_trained(is_trained);
    }

    pub(crate) fn set_timing(&mut self, timing: Timing, context: &mut Context) -> Result {
        context.check_timing(&timing)?;
        self.check_own_periods(timing.latency)?;
        let capacity = self.capacity.fitted(&timing, context);
        self.request_memory(&capacity, &mut context.memory)?;
        self.grow(capacity, context.pool());

        let old = self.timing();
        self.scheduler.set_timing(&mut self.roster, timing, context.clock.next_select());
        if old.period != timing.period || old.latency != timing.latency {
            self.policies.iter().for_each(|loaded| self.warn_of_other_timing(loaded.policy()));
        }
        Ok(())
    }

    fn check_own_periods(&self, latency: Latency) -> Result {
        let Latency::Ticks(latency) = latency else { return Ok(()) };
        for record in self.roster.slots().map(|slot| &self.roster[slot]) {
            if record.has_own_period()
                && let Some(period) = record.period()
            {
                require!(
                    latency <= period.into(),
                    Conflict,
                    "the latency of {latency} ticks is above the period of agent {}, which is {period}",
                    record.id()
                );
            }
        }
        Ok(())
    }

    /// Adds a policy, or replaces the one of that name for every batch from now on.
    pub(crate) fn set_policy(
        &mut self,
        name: &str,
        policy: Arc<dyn Policy>,
        context: &mut Context,
    ) -> Result {
        self.set_policy_with_spare(name, policy, None, context)
    }

    /// The same, where the default policy may come with a spare of its own size.
    pub(crate) fn set_policy_with_spare(
        &mut self,
        name: &str,
        policy: Arc<dyn Policy>,
        spare: Option<Arc<dyn Policy>>,
        context: &mut Context,
    ) -> Result {
        let mismatch = |cause| Error::Mismatch { behavior: self.name().to_owned(), cause };
        let load = |policy| {
            LoadedPolicy::new(policy, self.spec(), context.is_lockstep()).map_err(mismatch)
        };
        let (loaded, spare) = (load(policy)?, spare.map(load).transpose()?);
        let replaced = self.policies.find(name);
        if let Some(index) = replaced {
            self.policies.difficulty(index).check(loaded.policy(), self.spec())?;
        }
        let policies = self.policies.len() + usize::from(replaced.is_none());
        check_range("the number of policies in one behaviour", policies, 1..=MAX_POLICIES)?;

        let recurrent_size = self.capacity.recurrent_size.max(loaded.recurrent_size());
        let wanted = Capacity { policies, recurrent_size, ..self.capacity };
        let capacity = wanted.fitted(self.scheduler.timing(), context);
        let for_policies = self.policies.memory_use_with(name, &loaded, spare.as_ref(), &capacity);
        let needed = self.memory_without_policies(&capacity).plus(for_policies);
        context.memory.request(self.name(), self.memory_use(), needed)?;
        self.grow(capacity, context.pool());

        self.warn_about(loaded.policy());
        if let Some(changed) = self.policies.insert(name, loaded, spare)
            && recurrent_size > 0
        {
            for slot in self.roster.used_slots() {
                if self.roster[slot].policy() == changed {
                    self.clear_recurrent_state(slot);
                }
            }
        }
        Ok(())
    }

    /// Makes sure that no batch will run the spare policy, so that its weights can be written.
    #[cfg(feature = "play_learning")]
    pub(crate) fn free_spare_policy(&mut self) {
        if self.policies.is_spare_in_use() {
            self.finish_batches();
        }
    }

    /// Makes the spare the default policy. Its agents keep their recurrent state.
    #[cfg(feature = "play_learning")]
    pub(crate) fn swap_in_spare_policy(&mut self) {
        self.policies.swap_in_spare();
    }

    /// Clears an agent's recurrent state, and ignores any that is on its way back.
    fn clear_recurrent_state(&mut self, slot: usize) {
        self.recurrent.clear_state(slot);
        self.roster.ignore_incoming_state(slot);
    }

    /// Says what may make a policy play badly here, although it fits.
    pub(crate) fn warn_about(&self, policy: &dyn Policy) {
        self.warn_of_other_timing(policy);
        for warning in policy.warnings(self.spec()) {
            warn(format_args!("`{}`: {warning}", policy.name()));
        }
    }

    fn warn_of_other_timing(&self, policy: &dyn Policy) {
        let Timing { period, latency, .. } = self.timing();
        let warn_of = |setting: &str, trained: u32, now: &dyn std::fmt::Display| {
            warn(format_args!(
                "`{}` was trained with a {setting} of {trained}, but the behaviour `{}` has {now}; it may play worse",
                policy.name(),
                self.name()
            ));
        };
        match (policy.trained_period(), period) {
            (Some(trained), Some(period)) if trained != period => {
                warn_of("period", trained, &period)
            }
            (Some(trained), None) => warn_of("period", trained, &"none"),
            _ => {}
        }
        match (policy.trained_latency(), latency) {
            (Some(trained), Latency::Ticks(ticks)) if trained != ticks => {
                warn_of("latency", trained, &ticks);
            }
            (Some(trained), Latency::WhenReady) => warn_of("latency", trained, &"\"when ready\""),
            _ => {}
        }
    }
}
