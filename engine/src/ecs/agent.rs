//! The component that makes an entity an agent, and the one that says how it starts out.

use super::membership::{join, leave};
use crate::core::{AgentMut, NewAgent};
use crate::{BehaviorId, Engine};
use bevy_ecs::entity::{ComponentCloneCtx, SourceComponent};
use bevy_ecs::prelude::*;
#[cfg(feature = "reflect")]
use bevy_reflect::std_traits::ReflectDefault;
use std::borrow::Cow;
use std::marker::PhantomData;
use std::sync::atomic::{AtomicU32, Ordering::Relaxed};

const NO_SLOT: u32 = u32::MAX;
const REFUSED: u32 = u32::MAX - 1;

/// Makes an entity an agent of the behaviour that was added with the marker `B`.
///
/// It only holds a slot; the agent's state lives in the engine, until the component is removed.
/// For a behaviour that was made from data, use [`Agent::of`].
///
/// In observers, it has joined by `On<Add>`. It is still there in `On<Discard>`, but not in
/// `On<Remove>`. A clone of the entity is a new agent of the same behaviour.
#[derive(Component)]
#[cfg_attr(feature = "reflect", derive(bevy_reflect::Reflect), reflect(Component, Default))]
#[component(immutable, on_add = join::<B>, on_insert = join::<B>, on_discard = leave::<B>)]
#[component(clone_behavior = Custom(clone_agent::<B>))]
pub struct Agent<B: 'static = ()> {
    // Overwriting the component would skip the hooks, so only they can change these.
    behavior: AtomicU32,
    #[cfg_attr(feature = "reflect", reflect(ignore, default = "no_slot"))]
    slot: AtomicU32,
    #[cfg_attr(feature = "reflect", reflect(ignore))]
    marker: PhantomData<fn() -> B>,
}

/// A copy that is made by reflection gets this too, and joins as an agent of its own.
fn no_slot() -> AtomicU32 {
    NO_SLOT.into()
}

fn clone_agent<B: 'static>(source: &SourceComponent, context: &mut ComponentCloneCtx) {
    if let Some(agent) = source.read::<Agent<B>>() {
        let behavior = agent.behavior_id().to_bits().into();
        context.write_target_component(Agent::<B> { behavior, ..Agent::default() });
    }
}

impl<B> Default for Agent<B> {
    fn default() -> Self {
        Self { behavior: BehaviorId::NONE.to_bits().into(), slot: no_slot(), marker: PhantomData }
    }
}

impl Agent {
    /// An agent of a behaviour that has no marker type.
    pub fn of(behavior: BehaviorId) -> Self {
        Self { behavior: behavior.to_bits().into(), ..Self::default() }
    }
}

impl<B> Agent<B> {
    /// The behaviour that it has joined.
    pub fn behavior(&self) -> Option<BehaviorId> {
        self.slot().map(|_| self.behavior_id())
    }

    /// The behaviour that it has joined, or that it names.
    #[inline]
    pub(super) fn behavior_id(&self) -> BehaviorId {
        BehaviorId::from_bits(self.behavior.load(Relaxed))
    }

    #[inline]
    pub(super) fn slot(&self) -> Option<usize> {
        let slot = self.slot.load(Relaxed);
        (slot < REFUSED).then_some(slot as usize)
    }

    /// Its behaviour and slot, if it has joined.
    #[inline]
    pub(super) fn place(&self) -> Option<(BehaviorId, usize)> {
        Some((self.behavior_id(), self.slot()?))
    }

    /// Whether it has this place.
    #[inline]
    pub(super) fn is_at(&self, behavior: BehaviorId, slot: usize) -> bool {
        self.slot.load(Relaxed) as usize == slot
            && self.behavior.load(Relaxed) == behavior.to_bits()
    }

    #[inline]
    pub(super) fn in_engine<'a>(&self, engine: &'a mut Engine) -> Option<AgentMut<'a>> {
        let (behavior, slot) = self.place()?;
        engine.agent_mut(behavior, slot)
    }

    /// Whether it has joined a behaviour, or been refused by one.
    pub(super) fn has_tried_to_join(&self) -> bool {
        self.slot.load(Relaxed) != NO_SLOT
    }

    /// Notes the slot that it was given, or with `None` that it was refused.
    pub(super) fn set_place(&self, behavior: BehaviorId, slot: Option<usize>) {
        self.behavior.store(behavior.to_bits(), Relaxed);
        self.slot.store(slot.map_or(REFUSED, |slot| slot as u32), Relaxed);
    }

    pub(super) fn clear_slot(&self) {
        self.slot.store(NO_SLOT, Relaxed);
    }
}

impl<B> std::fmt::Debug for Agent<B> {
    fn fmt(&self, formatter: &mut std::fmt::Formatter) -> std::fmt::Result {
        formatter
            .debug_struct("Agent")
            .field("behavior", &self.behavior())
            .field("slot", &self.slot())
            .finish()
    }
}

/// How an agent starts out. Add it with the [`Agent`], or at least before its first tick.
///
/// It is read once. Later changes go through [`Agents`](crate::Agents). A clone of the entity
/// starts out the same way, but with an id of its own.
#[derive(Component, Clone, Debug, Default)]
#[cfg_attr(feature = "reflect", derive(bevy_reflect::Reflect), reflect(Component, Default))]
#[must_use]
#[component(clone_behavior = Custom(clone_setup))]
pub struct AgentSetup {
    id: Option<u64>,
    policy: Option<Cow<'static, str>>,
    /// `Some(None)` means on request.
    period: Option<Option<u32>>,
    priority: u8,
    team: u16,
    group: u32,
}

/// The original still has its id, so a clone of its entity takes the next free one.
fn clone_setup(source: &SourceComponent, context: &mut ComponentCloneCtx) {
    if let Some(setup) = source.read::<AgentSetup>() {
        let id = if context.moving() { setup.id } else { None };
        context.write_target_component(AgentSetup { id, ..setup.clone() });
    }
}

impl AgentSetup {
    /// The agent's id, which keys its random stream and its place in a snapshot. It must be unique
    /// within the behaviour. By default, agents are numbered from 0 as they join.
    pub fn id(self, id: u64) -> Self {
        Self { id: Some(id), ..self }
    }

    /// Which of the behaviour's policies it uses. The default is the first.
    pub fn policy(self, name: impl Into<Cow<'static, str>>) -> Self {
        Self { policy: Some(name.into()), ..self }
    }

    /// A period of its own, or `None` to decide only on request.
    pub fn period(self, period: impl Into<Option<u32>>) -> Self {
        Self { period: Some(period.into()), ..self }
    }

    /// Under a cap or a budget, it is served as if it had been due this many ticks earlier.
    pub fn priority(self, priority: u8) -> Self {
        Self { priority, ..self }
    }

    /// Its team. The default is 0.
    pub fn team(self, team: u16) -> Self {
        Self { team, ..self }
    }

    /// The group that it is rewarded with. The default, 0, is none.
    pub fn group(self, group: u32) -> Self {
        Self { group, ..self }
    }

    pub(super) fn new_agent(&self, entity: Entity, has_setup: bool) -> NewAgent<'_> {
        let Self { id, period, priority, team, group, .. } = *self;
        let policy = self.policy.as_deref();
        NewAgent { entity, id, policy, own_period: period, priority, team, group, has_setup }
    }
}
