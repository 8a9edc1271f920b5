//! The component that makes an entity an agent, and the hooks that keep the engine in step with it.

use crate::crowd::roster::Flags;
use crate::held::HeldActions;
use crate::{BehaviorId, Engine, Error, Fault, FaultKind};
use bevy_ecs::entity_disabling::Disabled;
use bevy_ecs::lifecycle::HookContext;
use bevy_ecs::prelude::*;
use bevy_ecs::query::Allow;
use bevy_ecs::world::DeferredWorld;
use std::any::TypeId;
use std::borrow::Cow;
use std::marker::PhantomData;

const NO_SLOT: u32 = u32::MAX;

/// Makes an entity an agent of the behaviour that was added with the marker `B`.
///
/// It only holds a slot; the agent's state lives in the engine, until the component is removed.
/// For a behaviour that was made from data, use [`Agent::of`].
#[derive(Component)]
#[component(on_insert = join::<B>, on_discard = leave::<B>)]
pub struct Agent<B: 'static = ()> {
    pub(crate) behavior: BehaviorId,
    slot: u32,
    marker: PhantomData<fn() -> B>,
}

impl<B> Default for Agent<B> {
    fn default() -> Self {
        Self { behavior: BehaviorId::NONE, slot: NO_SLOT, marker: PhantomData }
    }
}

impl Agent {
    /// An agent of a behaviour that has no marker type.
    pub fn of(behavior: BehaviorId) -> Self {
        Self { behavior, ..Self::default() }
    }
}

impl<B> Agent<B> {
    /// The behaviour that it has joined.
    pub fn behavior(&self) -> Option<BehaviorId> {
        self.slot().map(|_| self.behavior)
    }

    #[inline]
    pub(crate) fn slot(&self) -> Option<usize> {
        (self.slot != NO_SLOT).then_some(self.slot as usize)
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

/// How an agent starts out. Spawn it beside [`Agent`]; it is read once, as the agent joins.
///
/// Later changes go through [`Agents`](crate::Agents).
#[derive(Component, Clone, Debug, Default)]
#[must_use]
pub struct AgentSetup {
    pub(crate) id: Option<u64>,
    pub(crate) policy: Option<Cow<'static, str>>,
    /// `Some(None)` means on request.
    pub(crate) period: Option<Option<u32>>,
    pub(crate) priority: u8,
    pub(crate) team: u16,
    pub(crate) group: u32,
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
}

fn join<B: 'static>(world: DeferredWorld, context: HookContext) {
    join_entity::<B>(world, context.entity);
}

/// An agent whose marker has no behaviour yet joins when that is added.
pub(super) fn join_entity<B: 'static>(mut world: DeferredWorld, entity: Entity) {
    let Some(given) = world.get::<Agent<B>>(entity).map(|agent| agent.behavior) else { return };
    let setup = world.get::<AgentSetup>(entity).cloned().unwrap_or_default();
    let is_disabled = world.get::<Disabled>(entity).is_some();
    let Some(mut engine) = world.get_resource_mut::<Engine>() else { return };
    let behavior =
        if TypeId::of::<B>() == TypeId::of::<()>() { Some(given) } else { engine.behavior::<B>() };
    let Some(behavior) = behavior else { return };
    let joined = engine.growing(behavior).and_then(|(crowd, shared, headroom)| {
        let slot = crowd.join(entity, &setup, shared, headroom)?;
        crowd.set_idle(slot, Flags::DISABLED, is_disabled, shared);
        Ok((slot, crowd.plan.slots))
    });
    match joined {
        Ok((slot, slots)) => {
            world.resource_mut::<HeldActions>().of(behavior).grow(slots);
            if let Some(mut agent) = world.get_mut::<Agent<B>>(entity) {
                (agent.behavior, agent.slot) = (behavior, slot as u32);
            }
        }
        Err(error) => report_refusal(&mut engine, behavior, entity, &error),
    }
}

fn report_refusal(engine: &mut Engine, behavior: BehaviorId, entity: Entity, error: &Error) {
    let fault = engine
        .crowd(behavior)
        .map_or(Fault::new(FaultKind::Refused), |crowd| crowd.fault(FaultKind::Refused, None));
    let detail = Some(format!("the agent did not join, because {error}").into());
    engine.shared.faults.report(Fault { entity: Some(entity), detail, ..fault });
}

fn leave<B: 'static>(mut world: DeferredWorld, context: HookContext) {
    let Some(mut agent) = world.get_mut::<Agent<B>>(context.entity) else { return };
    let (behavior, slot) = (agent.behavior, std::mem::replace(&mut agent.slot, NO_SLOT) as usize);
    let Some(mut engine) = world.get_resource_mut::<Engine>() else { return };
    if let Some((crowd, shared)) =
        engine.crowd_mut(behavior).filter(|(crowd, _)| crowd.roster.is_live(slot))
    {
        crowd.leave(slot, shared);
        world.resource_mut::<HeldActions>().of(behavior).clear(slot);
    }
}

/// Marks that agents of this marker follow Bevy's `Disabled`.
#[derive(Resource)]
struct WatchesDisabled<B: 'static>(PhantomData<fn() -> B>);

pub(super) fn watch_disabled<B: 'static>(world: &mut World) {
    type AllAgents<'w, 's, B> = Query<'w, 's, &'static Agent<B>, Allow<Disabled>>;
    fn set<B>(
        entity: Entity,
        agents: AllAgents<B>,
        engine: Option<ResMut<Engine>>,
        is_disabled: bool,
    ) {
        if let (Ok(agent), Some(mut engine)) = (agents.get(entity), engine)
            && let Some((crowd, shared, slot)) = engine.agent_mut(agent)
        {
            crowd.set_idle(slot, Flags::DISABLED, is_disabled, shared);
        }
    }
    if !world.contains_resource::<WatchesDisabled<B>>() {
        world.insert_resource(WatchesDisabled::<B>(PhantomData));
        world.add_observer(
            |on: On<Add, Disabled>, agents: AllAgents<B>, engine: Option<ResMut<Engine>>| {
                set(on.entity, agents, engine, true)
            },
        );
        world.add_observer(
            |on: On<Remove, Disabled>, agents: AllAgents<B>, engine: Option<ResMut<Engine>>| {
                set(on.entity, agents, engine, false)
            },
        );
    }
}
