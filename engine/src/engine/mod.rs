//! The engine: every behaviour of one world, and what a game can ask of them.

mod settings;
mod tick;

pub use settings::Settings;

use crate::crowd::{Crowd, Shared};
use crate::error::{Error, Result};
use crate::fault::Faults;
use crate::memory::Headroom;
use crate::training::Session;
use crate::{MemoryUse, Pool, Stats, Timing};
use bevy_ecs::prelude::*;
use bevy_platform::collections::HashMap;
use std::any::TypeId;
use std::sync::Arc;
use std::time::Duration;
use throng_policies::{Policy, Spec};

/// Names a behaviour in one world. The id of a removed behaviour names nothing.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
#[cfg_attr(feature = "reflect", derive(bevy_reflect::Reflect))]
pub struct BehaviorId {
    index: u16,
    /// Tells apart the behaviours that have had this index.
    generation: u16,
}

impl BehaviorId {
    pub(crate) const NONE: Self = Self { index: u16::MAX, generation: 0 };

    pub(crate) fn to_bits(self) -> u32 {
        u32::from(self.generation) << 16 | u32::from(self.index)
    }

    #[inline]
    pub(crate) fn from_bits(bits: u32) -> Self {
        Self { index: bits as u16, generation: (bits >> 16) as u16 }
    }

    #[inline]
    pub(crate) fn index(self) -> usize {
        self.index.into()
    }
}

/// Where the tick has come to.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) enum Stage {
    BetweenTicks,
    /// From Collect to Dispatch.
    Deciding,
    /// From Dispatch to Reset.
    Acting,
}

/// The resource that holds every behaviour. [`Agents`](crate::Agents) adds what concerns one agent.
#[derive(Resource)]
pub struct Engine {
    pub(crate) shared: Shared,
    pub(crate) crowds: Vec<Option<Crowd>>,
    generations: Vec<u16>,
    pub(crate) markers: HashMap<TypeId, BehaviorId>,
    pub(crate) session: Session,
    memory_limit: Option<usize>,
    slices_between_ticks: bool,
    pub(crate) stage: Stage,
    /// How often the world has been observed. Unlike the tick, a restore does not turn it back.
    pub(crate) observe_passes: u64,
    /// The time in slices that were run since the last tick.
    sliced_between_ticks: Duration,
}

impl Engine {
    pub(crate) fn new(settings: Settings) -> Self {
        let Settings {
            seed,
            lockstep,
            max_decisions,
            time_budget,
            memory_limit,
            slices_between_ticks,
            ..
        } = settings;
        let (pool, stats, faults) = (settings.into_pool(), Stats::default(), Faults::new());
        Self {
            shared: Shared {
                pool,
                seed,
                lockstep,
                is_training: false,
                max_decisions,
                time_budget,
                tick: 0,
                next_select: 1,
                stats,
                faults,
            },
            crowds: Vec::new(),
            generations: Vec::new(),
            markers: HashMap::default(),
            session: Session::default(),
            memory_limit,
            slices_between_ticks,
            stage: Stage::BetweenTicks,
            observe_passes: 0,
            sliced_between_ticks: Duration::ZERO,
        }
    }

    /// The tick that is running, or that ran last. The first is 1.
    pub fn tick(&self) -> u64 {
        self.shared.tick
    }

    /// The seed of every agent's random stream.
    pub fn seed(&self) -> u64 {
        self.shared.seed
    }

    /// Counters, and the latest tick's times.
    pub fn stats(&self) -> Stats {
        Stats { faults: self.shared.faults.total, ..self.shared.stats }
    }

    /// The background threads, which a game's own systems can borrow.
    pub fn pool(&self) -> &Pool {
        &self.shared.pool
    }

    /// The memory that all behaviours hold.
    pub fn memory(&self) -> MemoryUse {
        self.crowds().map(Crowd::memory_use).fold(MemoryUse::default(), MemoryUse::plus)
    }

    /// Every behaviour.
    pub fn behaviors(&self) -> impl Iterator<Item = BehaviorId> + '_ {
        self.crowds().map(|crowd| crowd.id)
    }

    /// The behaviour that was added with the marker `B`.
    pub fn behavior<B: 'static>(&self) -> Option<BehaviorId> {
        self.markers.get(&TypeId::of::<B>()).copied()
    }

    /// The behaviour of this name.
    pub fn behavior_named(&self, name: &str) -> Option<BehaviorId> {
        self.crowds().find(|crowd| *crowd.name == *name).map(|crowd| crowd.id)
    }

    /// A behaviour's name.
    pub fn name(&self, behavior: BehaviorId) -> Option<&str> {
        Some(&self.crowd(behavior)?.name)
    }

    /// A behaviour's fields and actions, as its policies see them.
    pub fn spec(&self, behavior: BehaviorId) -> Option<&Spec> {
        Some(&self.crowd(behavior)?.spec)
    }

    /// How many agents a behaviour has.
    pub fn agent_count(&self, behavior: BehaviorId) -> usize {
        self.crowd(behavior).map_or(0, |crowd| crowd.roster.len())
    }

    /// The entity of the agent that has this id.
    pub fn entity(&self, behavior: BehaviorId, agent_id: u64) -> Option<Entity> {
        let roster = &self.crowd(behavior)?.roster;
        Some(roster[roster.find(agent_id)?].entity)
    }

    /// When a behaviour's agents decide.
    pub fn timing(&self, behavior: BehaviorId) -> Option<Timing> {
        Some(self.crowd(behavior)?.timing)
    }

    /// Changes when a behaviour's agents decide. Decisions in flight land as they were due to.
    ///
    /// # Errors
    /// If the timing is invalid, or needs more memory than the limit allows.
    pub fn set_timing(&mut self, behavior: BehaviorId, timing: Timing) -> Result<(), Error> {
        let (crowd, shared, headroom) = self.growing(behavior)?;
        crowd.set_timing(timing, shared, headroom)
    }

    /// Turns a behaviour's sampling noise off or on.
    ///
    /// # Errors
    /// If there is no such behaviour.
    pub fn set_greedy(&mut self, behavior: BehaviorId, greedy: bool) -> Result<(), Error> {
        self.crowd_mut(behavior).ok_or(Error::UnknownBehavior)?.0.greedy = greedy;
        Ok(())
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
        let (crowd, shared, headroom) = self.growing(behavior)?;
        crate::error::require!(
            crowd.policy_index(name).is_err(),
            "there is already a policy named `{name}`"
        );
        crowd.set_policy(name, Arc::new(policy), shared, headroom)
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
        let (crowd, shared, headroom) = self.growing(behavior)?;
        crowd.policy_index(name)?;
        crowd.set_policy(name, Arc::new(policy), shared, headroom)?;
        #[cfg(feature = "asset")]
        crowd.assets.retain(|link| link.name != name);
        Ok(())
    }

    /// Counts the policies that have had this name: 1 for the first, and one more for each swap.
    /// It is 0 while its agents wait for an asset.
    pub fn policy_version(&self, behavior: BehaviorId, name: &str) -> Option<u32> {
        self.crowd(behavior)?.policy_version(name)
    }

    pub(crate) fn crowds(&self) -> impl Iterator<Item = &Crowd> {
        self.crowds.iter().flatten()
    }

    #[inline]
    pub(crate) fn crowd(&self, behavior: BehaviorId) -> Option<&Crowd> {
        self.crowds.get(behavior.index())?.as_ref().filter(|crowd| crowd.id == behavior)
    }

    #[inline]
    pub(crate) fn crowd_mut(&mut self, behavior: BehaviorId) -> Option<(&mut Crowd, &mut Shared)> {
        let crowd =
            self.crowds.get_mut(behavior.index())?.as_mut().filter(|crowd| crowd.id == behavior)?;
        Some((crowd, &mut self.shared))
    }

    /// A behaviour that may have to grow.
    pub(crate) fn growing(
        &mut self,
        behavior: BehaviorId,
    ) -> Result<(&mut Crowd, &mut Shared, Headroom)> {
        let headroom = self.headroom(behavior);
        let (crowd, shared) = self.crowd_mut(behavior).ok_or(Error::UnknownBehavior)?;
        Ok((crowd, shared, headroom))
    }

    pub(crate) fn headroom(&self, behavior: BehaviorId) -> Headroom {
        headroom(self.memory_limit, self.crowds().filter(|crowd| crowd.id != behavior))
    }

    /// The id that the next behaviour will have.
    pub(crate) fn next_behavior_id(&self) -> Result<BehaviorId> {
        const MAX_BEHAVIORS: usize = 4096;
        // An index whose generations have run out is retired.
        let is_free =
            |index: &usize| self.crowds[*index].is_none() && self.generations[*index] < u16::MAX;
        let index = (0..self.crowds.len()).find(is_free).unwrap_or(self.crowds.len());
        crate::error::check_range("the number of behaviours", index + 1, 1..=MAX_BEHAVIORS)?;
        Ok(BehaviorId {
            index: index as u16,
            generation: self.generations.get(index).copied().unwrap_or(0),
        })
    }

    pub(crate) fn insert(&mut self, mut crowd: Crowd) {
        self.session.admit(&mut crowd);
        let index = crowd.id.index();
        if index == self.crowds.len() {
            self.crowds.push(None);
            self.generations.push(0);
        }
        self.crowds[index] = Some(crowd);
    }

    pub(crate) fn remove(&mut self, behavior: BehaviorId) -> Result {
        let crowd = self.crowd(behavior).ok_or(Error::UnknownBehavior)?;
        crate::error::require!(
            crowd.ledger.is_none(),
            "`{}` is being trained or recorded; despawn its agents instead, or detach first",
            crowd.name
        );
        self.crowds[behavior.index()] = None;
        self.generations[behavior.index()] += 1;
        self.markers.retain(|_, id| *id != behavior);
        self.shared.faults.forget(behavior);
        Ok(())
    }
}

fn headroom<'a>(limit: Option<usize>, others: impl Iterator<Item = &'a Crowd>) -> Headroom {
    let counted = others.filter(|_| limit.is_some()).map(Crowd::memory_use);
    Headroom { limit, others: counted.fold(MemoryUse::default(), MemoryUse::plus) }
}
