//! Reaches a scene's agents without knowing its marker types.

use bevy_ecs::prelude::*;
use bevy_math::Vec2;
use throng::{Actions, Agent, Agents, BehaviorId};

/// What the engine knows of one agent.
#[derive(Clone, Copy, Debug)]
pub(crate) struct Member {
    pub(crate) entity: Entity,
    pub(crate) behavior: BehaviorId,
    pub(crate) id: u64,
    pub(crate) team: u16,
    pub(crate) episode_reward: f32,
    pub(crate) episode_ticks: u64,
    /// Its first two continuous actions, or zeros.
    pub(crate) stick: Vec2,
}

/// A way to list the agents of each marker type.
#[derive(Resource)]
struct Cast(Vec<fn(&mut World, Option<Entity>) -> Vec<Member>>);

pub(crate) fn enrol<B: 'static>(world: &mut World) {
    if std::any::TypeId::of::<B>() != std::any::TypeId::of::<()>() {
        world.get_resource_or_insert_with(|| Cast(Vec::new())).0.push(members_of::<B>);
    }
}

/// Every agent, or only the one that is asked for.
pub(crate) fn members(world: &mut World, only: Option<Entity>) -> Vec<Member> {
    let marked = world.get_resource::<Cast>().map_or(Vec::new(), |cast| cast.0.clone());
    let mut members = members_of::<()>(world, only);
    members.extend(marked.into_iter().flat_map(|list| list(world, only)));
    members
}

fn members_of<B: 'static>(world: &mut World, only: Option<Entity>) -> Vec<Member> {
    world.run_system_cached_with(list::<B>, only).unwrap_or_default()
}

fn list<B: 'static>(
    In(only): In<Option<Entity>>,
    agents: Agents,
    actions: Actions,
    query: Query<(Entity, &Agent<B>)>,
) -> Vec<Member> {
    let member = |(entity, agent): (Entity, &Agent<B>)| {
        let values = actions.get(agent).map_or(&[][..], |action| action.continuous());
        Some(Member {
            entity,
            behavior: agent.behavior()?,
            id: agents.id(agent)?,
            team: agents.team(agent)?,
            episode_reward: agents.episode_reward(agent)?,
            episode_ticks: agents.episode_ticks(agent)?,
            stick: [0, 1].map(|index| values.get(index).copied().unwrap_or(0.0)).into(),
        })
    };
    match only {
        Some(entity) => query.get(entity).ok().and_then(member).into_iter().collect(),
        None => query.iter().filter_map(member).collect(),
    }
}
