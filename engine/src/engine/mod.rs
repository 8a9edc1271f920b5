//! The engine: a thin front over the core, and over the layers that follow what the core does.
//!
//! This file has behaviours, agents and snapshots. `tick.rs` has the phases of a tick, and
//! `training.rs` has trainers, recorders and learning during play.

mod settings;
mod tick;
mod training;

pub use settings::Settings;

#[cfg(feature = "asset")]
use crate::asset::{AssetLinks, ModelAsset, Swapper};
use crate::batch::{BatchTime, Difficulty};
use crate::behavior_id::BehaviorId;
use crate::core::{AgentMut, BehaviorState, Capacity, Context, Core, NewAgent, NewBehavior};
use crate::error::{Error, Result, require};
use crate::held::HeldActions;
use crate::inspect::Inspector;
#[cfg(feature = "play_learning")]
use crate::play::Learners;
use crate::snapshot::{self, ChangedPolicy, Restoration, Snapshot};
use crate::training::Session;
use crate::typed::ActionType;
use crate::{Episode, EpisodeStart, Fault, FaultKind, MemoryUse, Pool, Stats, TimeSpent, Timing};
use bevy_ecs::prelude::*;
use bevy_platform::collections::HashMap;
use std::any::TypeId;
use std::sync::Arc;
use std::time::Duration;
use throng_policies::{Policy, Spec, game_manifest};

/// The resource that holds every behaviour. [`Agents`](crate::Agents) adds what concerns one agent.
#[derive(Resource)]
pub struct Engine {
    core: Core,
    session: Session,
    inspector: Inspector,
    #[cfg(feature = "play_learning")]
    learners: Learners,
    #[cfg(feature = "asset")]
    assets: AssetLinks,
    markers: HashMap<TypeId, BehaviorId>,
    /// How often the world has been observed. Unlike the tick, a restore does not turn it back.
    observe_passes: u64,
    /// Whether the `Observe` schedule or the sensors are running.
    is_observing: bool,
    slices_between_ticks: bool,
    /// The time in the last tick's slices that were left to this tick's Collect.
    slice_left_over: BatchTime,
    /// The last tick's time outside batches.
    overhead: Duration,
}

impl Engine {
    pub(crate) fn new(settings: Settings) -> Self {
        Self {
            slices_between_ticks: settings.has_slices_between_ticks(),
            core: Core::new(settings.into_context()),
            session: Session::default(),
            inspector: Inspector::default(),
            #[cfg(feature = "play_learning")]
            learners: Learners::default(),
            #[cfg(feature = "asset")]
            assets: AssetLinks::default(),
            markers: HashMap::default(),
            observe_passes: 0,
            is_observing: false,
            slice_left_over: BatchTime::default(),
            overhead: Duration::ZERO,
        }
    }

    /// The tick that is running, or that ran last. The first is 1.
    pub fn tick(&self) -> u64 {
        self.core.context.clock.tick()
    }

    /// The seed of every agent's random stream.
    pub fn seed(&self) -> u64 {
        self.core.context.seed
    }

    /// Counters, and the latest tick's times.
    pub fn stats(&self) -> Stats {
        let context = &self.core.context;
        Stats { faults: context.faults.total(), ..context.stats }
    }

    /// The time that each of a behaviour's sensors has taken so far, by the name of its field.
    ///
    /// It leaves out the index that they share, which is in [`Stats::index_time`]. The part that a
    /// batch computes is added when the batch lands.
    pub fn sensor_times(&self, behavior: BehaviorId) -> impl Iterator<Item = (&str, TimeSpent)> {
        self.state(behavior).into_iter().flat_map(|state| {
            let fields = state.layout().field_names().zip(state.sensor_times().by_field());
            fields.filter_map(|(name, time)| Some((name, (*time)?)))
        })
    }

    /// The background threads, which a game's own systems can borrow.
    pub fn pool(&self) -> &Pool {
        self.core.context.pool()
    }

    /// The memory that all behaviours hold, with what is kept for those who watch them.
    pub fn memory(&self) -> MemoryUse {
        self.core.context.memory.held()
    }

    /// Every behaviour.
    pub fn behaviors(&self) -> impl Iterator<Item = BehaviorId> + '_ {
        self.core.behaviors.values().map(BehaviorState::id)
    }

    /// The behaviour that was added with the marker `B`.
    pub fn behavior<B: 'static>(&self) -> Option<BehaviorId> {
        self.markers.get(&TypeId::of::<B>()).copied()
    }

    /// The behaviour of this name.
    pub fn behavior_named(&self, name: &str) -> Option<BehaviorId> {
        self.core.behavior_named(name).map(BehaviorState::id)
    }

    /// A behaviour's name.
    pub fn name(&self, behavior: BehaviorId) -> Option<&str> {
        Some(self.state(behavior)?.name())
    }

    /// A behaviour's fields and actions, as its policies see them.
    pub fn spec(&self, behavior: BehaviorId) -> Option<&Spec> {
        Some(self.state(behavior)?.spec())
    }

    /// The text of a manifest that records a behaviour's fields, actions and timing as they are.
    ///
    /// Save it beside a model that another program has trained in this game, as `NAME.manifest.ron`.
    /// The model is then refused by a game whose fields have come to mean something else.
    pub fn manifest(&self, behavior: BehaviorId) -> Option<String> {
        let state = self.state(behavior)?;
        let timing = state.timing();
        Some(game_manifest(state.spec(), timing.period, timing.latency.ticks()))
    }

    /// How many agents a behaviour has.
    pub fn agent_count(&self, behavior: BehaviorId) -> usize {
        self.state(behavior).map_or(0, |state| state.roster().len())
    }

    /// The entity of the agent that has this id.
    pub fn entity(&self, behavior: BehaviorId, agent_id: u64) -> Option<Entity> {
        let roster = self.state(behavior)?.roster();
        Some(roster[roster.find(agent_id)?].entity())
    }

    /// When a behaviour's agents decide.
    pub fn timing(&self, behavior: BehaviorId) -> Option<Timing> {
        Some(self.state(behavior)?.timing())
    }

    /// Changes when a behaviour's agents decide. Decisions in flight land as they were due to.
    ///
    /// # Errors
    /// If the timing is invalid, or needs more memory than the limit allows.
    pub fn set_timing(&mut self, behavior: BehaviorId, timing: Timing) -> Result<(), Error> {
        let (state, context) = self.core.behavior_mut(behavior)?;
        state.set_timing(timing, context)?;
        self.core.keep_to_memory_limit();
        Ok(())
    }

    /// Turns a behaviour's sampling noise off or on.
    ///
    /// # Errors
    /// If there is no such behaviour.
    pub fn set_greedy(&mut self, behavior: BehaviorId, greedy: bool) -> Result<(), Error> {
        let (state, _) = self.core.behavior_mut(behavior)?;
        state.set_greedy(greedy);
        Ok(())
    }

    /// How well the policy of this name plays.
    pub fn difficulty(&self, behavior: BehaviorId, name: &str) -> Option<Difficulty> {
        let policies = self.state(behavior)?.policies();
        Some(policies.difficulty(policies.find(name)?))
    }

    /// Changes that, from the next Select on. It stays when the policy is swapped.
    ///
    /// # Errors
    /// If there is no policy of this name, a number is out of range, or the policy cannot take a
    /// temperature.
    pub fn set_difficulty(
        &mut self,
        behavior: BehaviorId,
        name: &str,
        difficulty: Difficulty,
    ) -> Result<(), Error> {
        let (state, _) = self.core.behavior_mut(behavior)?;
        state.set_difficulty(name, difficulty)
    }

    /// Adds a policy that agents can choose by `name`.
    ///
    /// # Errors
    /// If the name is taken, or the policy does not fit or is over the memory limit.
    pub fn add_policy(
        &mut self,
        behavior: BehaviorId,
        name: &str,
        policy: impl Policy,
    ) -> Result<(), Error> {
        let (state, context) = self.core.behavior_mut(behavior)?;
        require!(
            state.policies().find(name).is_none(),
            Duplicate,
            "there is already a policy named `{name}`"
        );
        state.set_policy(name, Arc::new(policy), context)?;
        self.core.keep_to_memory_limit();
        Ok(())
    }

    /// Swaps the policy of this name. [`Behavior::policy`](crate::Behavior::policy) sets `"default"`.
    ///
    /// Batches in flight finish on the old policy, and their actions land. If the new policy has
    /// another fingerprint, the recurrent memory of the agents that use it is cleared.
    ///
    /// # Errors
    /// If there is none of this name, or the new one does not fit or is over the memory limit.
    /// The old one then stays.
    pub fn set_policy(
        &mut self,
        behavior: BehaviorId,
        name: &str,
        policy: impl Policy,
    ) -> Result<(), Error> {
        let (state, context) = self.core.behavior_mut(behavior)?;
        state.policies().index_of(name)?;
        state.set_policy(name, Arc::new(policy), context)?;
        #[cfg(feature = "play_learning")]
        self.learners.remove_if_replaced(state, context);
        #[cfg(feature = "asset")]
        self.assets.unlink(behavior, name);
        self.core.keep_to_memory_limit();
        Ok(())
    }

    /// Counts the policies that have had this name: 1 for the first, and one more for each swap.
    /// It is 0 while its agents wait for an asset.
    pub fn policy_version(&self, behavior: BehaviorId, name: &str) -> Option<u32> {
        self.state(behavior)?.policies().version(name)
    }

    /// Makes the policy of this name follow an asset, as
    /// [`Behavior::policy_asset`](crate::Behavior::policy_asset) does. The present one stays until
    /// the asset has loaded. [`Self::set_policy`] lets go of the asset.
    ///
    /// # Errors
    /// If there is no policy of this name.
    #[cfg(feature = "asset")]
    pub fn set_policy_asset(
        &mut self,
        behavior: BehaviorId,
        name: &str,
        model: bevy_asset::Handle<ModelAsset>,
    ) -> Result<(), Error> {
        let state = self.state(behavior).ok_or(Error::UnknownBehavior)?;
        state.policies().index_of(name)?;
        self.assets.link(behavior, name, model);
        Ok(())
    }

    /// Reports a [`FaultKind::Refused`] about an entity, for a sensor that has had to leave it out.
    pub fn report_refusal(&mut self, entity: Entity, cause: impl std::fmt::Display) {
        self.report(Fault {
            entity: Some(entity),
            ..Fault::new(FaultKind::Refused).with_detail(cause)
        });
    }

    /// A behaviour's episodes that finished on this tick. Read it from Reset on.
    pub fn finished_episodes(&self, behavior: BehaviorId) -> impl Iterator<Item = Episode> + '_ {
        self.state(behavior).into_iter().flat_map(BehaviorState::finished_episodes)
    }

    /// A behaviour's agents that begin an episode on this tick, by id. Read it from Reset on.
    pub fn starting_episodes(
        &self,
        behavior: BehaviorId,
    ) -> impl Iterator<Item = EpisodeStart> + '_ {
        self.state(behavior).into_iter().flat_map(BehaviorState::starting_episodes)
    }
}

/// For the ECS layer: behaviours.
impl Engine {
    #[inline]
    pub(crate) fn state(&self, behavior: BehaviorId) -> Option<&BehaviorState> {
        self.core.behaviors.get(behavior)
    }

    pub(crate) fn context(&self) -> &Context {
        &self.core.context
    }

    pub(crate) fn report(&mut self, fault: Fault) {
        self.core.context.faults.report(fault);
    }

    /// Counts a fault that the caller logs and sends itself.
    pub(crate) fn count_fault(&mut self) {
        self.core.context.faults.count_only();
    }

    /// The faults that have yet to be sent as messages.
    pub(crate) fn take_faults(&mut self) -> impl Iterator<Item = Fault> + '_ {
        self.core.context.faults.take_messages()
    }

    pub(crate) fn add_behavior(
        &mut self,
        new: NewBehavior,
        marker: Option<TypeId>,
        held: &mut HeldActions,
    ) -> Result<BehaviorId> {
        let id = self.core.add_behavior(new)?;
        let (state, context) = self.core.behavior_mut(id)?;
        held.add_behavior(
            id,
            state.spec().clone(),
            state.layout().action_type().map(ActionType::id),
        );
        self.session.behavior_added(state, context);
        if let Some(marker) = marker {
            self.markers.insert(marker, id);
        }
        self.core.keep_to_memory_limit();
        Ok(id)
    }

    pub(crate) fn remove_behavior(&mut self, id: BehaviorId, held: &mut HeldActions) -> Result {
        let name = self.name(id).ok_or(Error::UnknownBehavior)?;
        require!(
            !self.session.follows(id),
            InUse,
            "`{name}` is being trained or recorded; despawn its agents instead, or detach first"
        );
        self.core.remove_behavior(id);
        #[cfg(feature = "play_learning")]
        self.learners.remove(id, &mut self.core.context);
        self.inspector.remove_behavior(id, &mut self.core.context.memory);
        #[cfg(feature = "asset")]
        self.assets.remove_behavior(id);
        self.markers.retain(|_, other| *other != id);
        held.remove_behavior(id);
        Ok(())
    }

    pub(crate) fn reserve_agents(
        &mut self,
        id: BehaviorId,
        agents: usize,
        held: &mut HeldActions,
    ) -> Result {
        let (state, context) = self.core.behavior_mut(id)?;
        let slots = state.capacity().slots.max(agents);
        state.reserve(Capacity { slots, ..state.capacity() }, context)?;
        self.session.behavior_grew(state);
        held.of_mut(id).grow(slots);
        self.core.keep_to_memory_limit();
        Ok(())
    }

    #[cfg(feature = "asset")]
    pub(crate) fn swap_policies(&mut self, swapper: &mut Swapper) {
        self.assets.swap_policies(&mut self.core, swapper);
    }
}

/// For the ECS layer: agents.
impl Engine {
    /// Returns the agent's slot. The caller then grows the behaviour's held actions to fit.
    pub(crate) fn join(&mut self, behavior: BehaviorId, agent: NewAgent) -> Result<usize> {
        let (state, context) = self.core.behavior_mut(behavior)?;
        let slot = AgentMut::join(state, context, agent)?.slot();
        self.session.agent_joined(state, slot);
        self.core.keep_to_memory_limit();
        Ok(slot)
    }

    /// Returns whether there was such an agent.
    pub(crate) fn leave(&mut self, behavior: BehaviorId, slot: usize) -> bool {
        let Ok((state, context)) = self.core.behavior_mut(behavior) else { return false };
        if !state.roster().is_live(slot) {
            return false;
        }
        self.inspector.unmark(behavior, slot, &mut context.memory);
        self.session.close_episode(state, slot, context.clock.tick(), &mut context.memory);
        #[cfg(feature = "play_learning")]
        self.learners.agent_leaves(state, slot);
        AgentMut::new(state, context, slot).leave();
        true
    }

    #[inline]
    pub(crate) fn agent_mut(&mut self, behavior: BehaviorId, slot: usize) -> Option<AgentMut<'_>> {
        self.core.agent_mut(behavior, slot)
    }

    pub(crate) fn for_each_member(&mut self, group: u32, visit: impl FnMut(AgentMut)) {
        self.core.for_each_member(group, visit);
    }

    /// Starts or stops keeping an agent's last decision.
    pub(crate) fn set_marked(&mut self, behavior: BehaviorId, slot: usize, is_marked: bool) {
        let Ok((state, context)) = self.core.behavior_mut(behavior) else { return };
        if is_marked {
            self.inspector.mark(state, slot, context);
        } else {
            self.inspector.unmark(behavior, slot, &mut context.memory);
        }
    }
}

/// For the ECS layer: snapshots.
impl Engine {
    pub(crate) fn save(&mut self, held: &HeldActions) -> Result<Snapshot> {
        snapshot::save(&mut self.core, held)
    }

    pub(crate) fn state_hash(&self, held: &HeldActions) -> u64 {
        snapshot::state_hash(&self.core, held)
    }

    /// Returns the agents that the snapshot does not have.
    pub(crate) fn restore(
        &mut self,
        snapshot: &Snapshot,
        on_change: ChangedPolicy,
        held: &mut HeldActions,
    ) -> Result<Vec<Entity>> {
        let restoration = Restoration::prepare(snapshot, &mut self.core, on_change)?;
        let Core { behaviors, context, .. } = &mut self.core;
        let mut unsaved = Vec::new();
        for state in behaviors.values() {
            for slot in restoration.unsaved_slots(state) {
                unsaved.push(state.roster()[slot].entity());
                self.session.close_episode(state, slot, snapshot.tick(), &mut context.memory);
            }
        }
        restoration.apply(&mut self.core, held);
        self.session.snapshot_restored(&self.core);
        #[cfg(feature = "play_learning")]
        self.learners.snapshot_restored(&self.core.context);
        Ok(unsaved)
    }
}
