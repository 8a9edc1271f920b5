//! The component that makes an entity an agent, and the hooks that keep the engine in step with it.

use crate::crowd::roster::Flags;
use crate::crowd::{Crowd, Shared};
use crate::held::HeldActions;
use crate::{BehaviorId, Engine, Fault, FaultKind, LastDecision};
use bevy_ecs::entity_disabling::Disabled;
use bevy_ecs::lifecycle::HookContext;
use bevy_ecs::prelude::*;
use bevy_ecs::query::Allow;
use bevy_ecs::world::DeferredWorld;
#[cfg(feature = "reflect")]
use bevy_reflect::std_traits::ReflectDefault;
use std::any::TypeId;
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
/// `On<Remove>`.
#[derive(Component)]
#[cfg_attr(feature = "reflect", derive(bevy_reflect::Reflect), reflect(Component, Default))]
#[component(immutable, on_add = join::<B>, on_insert = join::<B>, on_discard = leave::<B>)]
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

    #[inline]
    pub(crate) fn behavior_id(&self) -> BehaviorId {
        BehaviorId::from_bits(self.behavior.load(Relaxed))
    }

    fn seat(&self, behavior: BehaviorId, slot: u32) {
        self.behavior.store(behavior.to_bits(), Relaxed);
        self.slot.store(slot, Relaxed);
    }

    #[inline]
    pub(crate) fn slot(&self) -> Option<usize> {
        Some(self.slot.load(Relaxed)).filter(|&slot| slot < REFUSED).map(|slot| slot as usize)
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
/// It is read once. Later changes go through [`Agents`](crate::Agents).
#[derive(Component, Clone, Debug, Default)]
#[cfg_attr(feature = "reflect", derive(bevy_reflect::Reflect), reflect(Component, Default))]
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
    let Some((agent, engine)) = world.get::<Agent<B>>(entity).zip(world.get_resource::<Engine>())
    else {
        return;
    };
    let given = agent.behavior_id();
    let has_tried = agent.slot.load(Relaxed) != NO_SLOT && engine.crowd(given).is_some();
    let behavior =
        if TypeId::of::<B>() == TypeId::of::<()>() { Some(given) } else { engine.behavior::<B>() };
    let Some(behavior) = behavior.filter(|_| !has_tried) else { return };
    let setup = world.get::<AgentSetup>(entity).cloned();
    let is_disabled = world.get::<Disabled>(entity).is_some();
    let is_marked = world.get::<LastDecision>(entity).is_some();
    let mut engine = world.resource_mut::<Engine>();
    let joined = engine.growing(behavior).and_then(|(crowd, shared, headroom)| {
        let slot = crowd.join(
            entity,
            setup.as_ref().unwrap_or(&AgentSetup::default()),
            shared,
            headroom,
        )?;
        crowd.roster[slot].flags.set(Flags::SET_UP, setup.is_some());
        crowd.set_idle(slot, Flags::DISABLED, is_disabled, shared);
        crowd.set_marked(slot, is_marked);
        Ok((slot, crowd.plan.slots))
    });
    let slot = match joined {
        Ok((slot, slots)) => {
            world.resource_mut::<HeldActions>().of(behavior).grow(slots);
            slot as u32
        }
        Err(error) => {
            report_refusal(
                &mut engine,
                behavior,
                entity,
                format!("the agent did not join, because {error}"),
            );
            REFUSED
        }
    };
    world.get::<Agent<B>>(entity).inspect(|agent| agent.seat(behavior, slot));
}

fn report_refusal(engine: &mut Engine, behavior: BehaviorId, entity: Entity, detail: String) {
    let fault = engine
        .crowd(behavior)
        .map_or(Fault::new(FaultKind::Refused), |crowd| crowd.fault(FaultKind::Refused, None));
    engine.shared.faults.report(Fault {
        entity: Some(entity),
        detail: Some(detail.into()),
        ..fault
    });
}

fn leave<B: 'static>(world: DeferredWorld, context: HookContext) {
    leave_entity::<B>(world, context.entity);
}

fn leave_entity<B: 'static>(mut world: DeferredWorld, entity: Entity) {
    let Some(agent) = world.get::<Agent<B>>(entity) else { return };
    let (behavior, slot) = (agent.behavior_id(), agent.slot.swap(NO_SLOT, Relaxed) as usize);
    let Some(mut engine) = world.get_resource_mut::<Engine>() else { return };
    if let Some((crowd, shared)) =
        engine.crowd_mut(behavior).filter(|(crowd, _)| crowd.roster.is_live(slot))
    {
        crowd.set_marked(slot, false);
        crowd.leave(slot, shared);
        world.resource_mut::<HeldActions>().of(behavior).clear(slot);
    }
}

/// Serves `spawn(Agent::default()).insert(setup)`, where the agent has joined without its setup.
fn apply_late_setup<B: 'static>(on: On<Add, AgentSetup>, mut world: DeferredWorld) {
    let joined = world.get::<Agent<B>>(on.entity).zip(world.get_resource::<Engine>());
    let Some((crowd, slot)) = joined.and_then(|(agent, engine)| engine.agent(agent)) else {
        return;
    };
    let (behavior, flags) = (crowd.id, crowd.roster[slot].flags);
    if flags.contains(Flags::SET_UP) {
        return;
    }
    if flags.contains(Flags::NEW) && crowd.episodes[slot] == 0 {
        leave_entity::<B>(world.reborrow(), on.entity);
        join_entity::<B>(world, on.entity);
    } else {
        let detail = "its `AgentSetup` came after its first tick, and was ignored".into();
        report_refusal(&mut world.resource_mut::<Engine>(), behavior, on.entity, detail);
    }
}

/// Marks that the agents of this marker have their observers.
#[derive(Resource)]
struct Watched<B: 'static>(PhantomData<fn() -> B>);

pub(super) fn watch_agents<B: 'static>(world: &mut World) {
    if !world.contains_resource::<Watched<B>>() {
        world.insert_resource(Watched::<B>(PhantomData));
        world.add_observer(apply_late_setup::<B>);
        follow::<B, Disabled>(world, |crowd, shared, slot, is_disabled| {
            crowd.set_idle(slot, Flags::DISABLED, is_disabled, shared)
        });
        follow::<B, LastDecision>(world, |crowd, _, slot, is_marked| {
            crowd.set_marked(slot, is_marked)
        });
    }
}

/// Tells `set` whenever an agent gains or loses the component `C`.
fn follow<B: 'static, C: Component>(world: &mut World, set: fn(&mut Crowd, &Shared, usize, bool)) {
    type AllAgents<'w, 's, B> = Query<'w, 's, &'static Agent<B>, Allow<Disabled>>;
    let tell = move |entity, agents: AllAgents<B>, engine: Option<ResMut<Engine>>, has_it| {
        if let (Ok(agent), Some(mut engine)) = (agents.get(entity), engine)
            && let Some((crowd, shared, slot)) = engine.agent_mut(agent)
        {
            set(crowd, shared, slot, has_it);
        }
    };
    world.add_observer(
        move |on: On<Add, C>, agents: AllAgents<B>, engine: Option<ResMut<Engine>>| {
            tell(on.entity, agents, engine, true)
        },
    );
    world.add_observer(
        move |on: On<Remove, C>, agents: AllAgents<B>, engine: Option<ResMut<Engine>>| {
            tell(on.entity, agents, engine, false)
        },
    );
}
