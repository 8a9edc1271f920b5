//! The hooks and observers that keep the engine in step with each entity's [`Agent`].

use crate::core::IdleReason;
use crate::held::HeldActions;
use crate::{Agent, AgentSetup, BehaviorId, Engine, Fault, FaultKind, LastDecision};
use bevy_ecs::entity_disabling::Disabled;
use bevy_ecs::lifecycle::HookContext;
use bevy_ecs::prelude::*;
use bevy_ecs::query::Allow;
use bevy_ecs::world::DeferredWorld;
use std::any::TypeId;
use std::marker::PhantomData;

pub(super) fn join<B: 'static>(world: DeferredWorld, context: HookContext) {
    join_entity::<B>(world, context.entity);
}

pub(super) fn leave<B: 'static>(world: DeferredWorld, context: HookContext) {
    leave_entity::<B>(world, context.entity);
}

/// The behaviour that an entity's agent has yet to join. One whose marker has no behaviour joins
/// when that is added.
fn behavior_to_join<B: 'static>(world: &World, entity: Entity) -> Option<BehaviorId> {
    let agent = world.get::<Agent<B>>(entity)?;
    let engine = world.get_resource::<Engine>()?;
    if agent.has_tried_to_join() && engine.state(agent.behavior_id()).is_some() {
        None
    } else if TypeId::of::<B>() == TypeId::of::<()>() {
        Some(agent.behavior_id())
    } else {
        engine.behavior::<B>()
    }
}

pub(super) fn join_entity<B: 'static>(mut world: DeferredWorld, entity: Entity) {
    let Some(behavior) = behavior_to_join::<B>(&world, entity) else { return };
    let setup = world.get::<AgentSetup>(entity).cloned();
    let has_setup = setup.is_some();
    let setup = setup.unwrap_or_default();
    let is_disabled = world.get::<Disabled>(entity).is_some();
    let is_marked = world.get::<LastDecision>(entity).is_some();

    let mut engine = world.resource_mut::<Engine>();
    let slot = match engine.join(behavior, setup.new_agent(entity, has_setup)) {
        Ok(slot) => {
            set_disabled(&mut engine, behavior, slot, is_disabled);
            engine.set_marked(behavior, slot, is_marked);
            let slots = engine.state(behavior).map_or(0, |state| state.capacity().slots);
            world.resource_mut::<HeldActions>().of_mut(behavior).grow(slots);
            Some(slot)
        }
        Err(error) => {
            let detail = format!("the agent did not join, because {error}");
            report_refusal(&mut engine, behavior, entity, &detail);
            None
        }
    };
    if let Some(agent) = world.get::<Agent<B>>(entity) {
        agent.set_place(behavior, slot);
    }
}

fn leave_entity<B: 'static>(mut world: DeferredWorld, entity: Entity) {
    let Some(agent) = world.get::<Agent<B>>(entity) else { return };
    let place = agent.place();
    agent.clear_slot();
    if let Some((behavior, slot)) = place
        && let Some(mut engine) = world.get_resource_mut::<Engine>()
        && engine.leave(behavior, slot)
    {
        world.resource_mut::<HeldActions>().of_mut(behavior).clear(slot);
    }
}

fn report_refusal(engine: &mut Engine, behavior: BehaviorId, entity: Entity, detail: &str) {
    let fault = match engine.state(behavior) {
        Some(state) => state.identity().refusal(detail),
        None => Fault::new(FaultKind::Refused).with_detail(detail),
    };
    engine.report(Fault { entity: Some(entity), ..fault });
}

fn set_disabled(engine: &mut Engine, behavior: BehaviorId, slot: usize, is_disabled: bool) {
    if let Some(mut agent) = engine.agent_mut(behavior, slot) {
        agent.set_idle(IdleReason::Disabled, is_disabled);
    }
}

/// Serves `spawn(Agent::default()).insert(setup)`, where the agent has joined without its setup.
fn apply_late_setup<B: 'static>(on: On<Add, AgentSetup>, mut world: DeferredWorld) {
    let Some((behavior, slot)) = world.get::<Agent<B>>(on.entity).and_then(Agent::place) else {
        return;
    };
    let Some(state) = world.get_resource::<Engine>().and_then(|engine| engine.state(behavior))
    else {
        return;
    };
    let record = &state.roster()[slot];
    if record.has_setup() {
        return;
    }
    if record.is_new() && state.episodes().number(slot) == 0 {
        leave_entity::<B>(world.reborrow(), on.entity);
        join_entity::<B>(world, on.entity);
    } else {
        let detail = "its `AgentSetup` came after its first tick, and was ignored";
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
        follow::<B, Disabled>(world, set_disabled);
        follow::<B, LastDecision>(world, Engine::set_marked);
    }
}

/// Tells `set` whenever an agent gains or loses the component `C`.
fn follow<B: 'static, C: Component>(
    world: &mut World,
    set: fn(&mut Engine, BehaviorId, usize, bool),
) {
    type AllAgents<'w, 's, B> = Query<'w, 's, &'static Agent<B>, Allow<Disabled>>;
    let tell = move |entity, agents: AllAgents<B>, engine: Option<ResMut<Engine>>, has_it| {
        if let Some((behavior, slot)) = agents.get(entity).ok().and_then(Agent::place)
            && let Some(mut engine) = engine
        {
            set(&mut engine, behavior, slot, has_it);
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
