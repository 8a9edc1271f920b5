//! What is done to a whole world: adding and removing behaviours, and snapshots.

use super::agent::{join_entity, watch_agents};
use super::sensor::Sensors;
use crate::crowd::{Crowd, Plan};
use crate::error::{Error, Result, require};
use crate::held::{Held, HeldActions};
use crate::{Agent, Behavior, BehaviorId, ChangedPolicy, Engine, Snapshot};
use bevy_ecs::entity_disabling::Disabled;
use bevy_ecs::prelude::*;
use bevy_ecs::query::Allow;
use std::any::TypeId;

mod sealed {
    pub trait Sealed {}
    impl Sealed for bevy_ecs::world::World {}
}

/// Throng's methods on a [`World`]. Each returns [`Error::NotInstalled`] if it has no engine.
pub trait ThrongWorldExt: sealed::Sealed {
    /// Adds a behaviour for the entities with an [`Agent<B>`], including those that exist already.
    ///
    /// With `()` as the marker, any number of behaviours can be added; see [`Agent::of`].
    ///
    /// # Errors
    /// If the behaviour is invalid, a policy does not fit it, or the name or marker is taken.
    fn add_behavior<B: 'static>(&mut self, behavior: Behavior) -> Result<BehaviorId, Error>;

    /// Frees a behaviour's memory, at once or as its running tiles end. Its agents stop acting.
    ///
    /// # Errors
    /// If there is no such behaviour, or a trainer or a recorder is following it.
    fn remove_behavior(&mut self, behavior: BehaviorId) -> Result<(), Error>;

    /// Allocates now for this many agents in all, so that spawning them does not.
    ///
    /// # Errors
    /// If that is past the memory limit, or past 33,554,432 agents.
    fn reserve_agents(&mut self, behavior: BehaviorId, agents: usize) -> Result<(), Error>;

    /// Saves all decision state. Work in flight is finished first, and still lands when it is due.
    ///
    /// # Errors
    /// If it is called inside a tick, between Collect and Reset.
    fn save_decisions(&mut self) -> Result<Snapshot, Error>;

    /// Restores all decision state, onto the agents that have the saved ids.
    ///
    /// Returns the agents that the snapshot does not have. They start afresh; despawn them before
    /// the next tick for an exact replay.
    ///
    /// # Errors
    /// If a saved behaviour or agent is missing or differs, or the data is damaged.
    fn restore_decisions(
        &mut self,
        snapshot: &Snapshot,
        on_change: ChangedPolicy,
    ) -> Result<Vec<Entity>, Error>;

    /// A hash of the decision state, which peers can compare to detect a desync. It neither
    /// allocates nor waits; a result in flight counts once it has landed.
    ///
    /// # Errors
    /// Only if there is no engine.
    fn decision_hash(&self) -> Result<u64, Error>;
}

pub(super) fn with_engine<T>(
    world: &mut World,
    work: impl FnOnce(&mut Engine, &mut HeldActions) -> Result<T>,
) -> Result<T> {
    let mut held =
        std::mem::take(&mut *world.get_resource_mut::<HeldActions>().ok_or(Error::NotInstalled)?);
    let outcome = world
        .get_resource_mut::<Engine>()
        .ok_or(Error::NotInstalled)
        .and_then(|mut engine| work(&mut engine, &mut held));
    *world.resource_mut::<HeldActions>() = held;
    outcome
}

impl ThrongWorldExt for World {
    fn add_behavior<B: 'static>(&mut self, behavior: Behavior) -> Result<BehaviorId> {
        let has_marker = TypeId::of::<B>() != TypeId::of::<()>();
        let engine = self.get_resource::<Engine>().ok_or(Error::NotInstalled)?;
        require!(
            engine.behavior::<B>().is_none(),
            "the marker `{}` already has a behaviour",
            std::any::type_name::<B>()
        );
        let crowd = behavior.build(engine)?;
        let id = crowd.id;
        with_engine(self, |engine, held| {
            held.behaviors.resize_with(held.behaviors.len().max(id.index() + 1), Default::default);
            held.behaviors[id.index()] = (Some(id), Held::new(crowd.spec.clone()));
            engine.insert(crowd);
            engine.markers.extend(has_marker.then_some((TypeId::of::<B>(), id)));
            Ok(())
        })?;
        for install in behavior.sensors {
            let system = install(self, id);
            self.resource_mut::<Sensors>().0.push((id, system));
        }
        watch_agents::<B>(self);
        #[cfg(feature = "asset")]
        crate::asset::swap_policies_now(self, id);
        if has_marker {
            let mut waiting: Vec<Entity> = self
                .query_filtered::<Entity, (With<Agent<B>>, Allow<Disabled>)>()
                .iter(self)
                .collect();
            waiting.sort_by_key(|entity| entity.index_u32());
            waiting.into_iter().for_each(|entity| join_entity::<B>(self.into(), entity));
        }
        Ok(id)
    }

    fn remove_behavior(&mut self, behavior: BehaviorId) -> Result {
        with_engine(self, |engine, held| {
            engine.remove(behavior)?;
            held.behaviors[behavior.index()] = Default::default();
            Ok(())
        })?;
        self.resource_mut::<Sensors>().0.retain(|(owner, _)| *owner != behavior);
        Ok(())
    }

    fn reserve_agents(&mut self, behavior: BehaviorId, agents: usize) -> Result {
        with_engine(self, |engine, held| {
            let (crowd, shared, headroom) = engine.growing(behavior)?;
            crowd.provision(
                Plan { slots: crowd.plan.slots.max(agents), ..crowd.plan },
                shared,
                headroom,
            )?;
            held.of(behavior).grow(crowd.plan.slots);
            Ok(())
        })
    }

    fn save_decisions(&mut self) -> Result<Snapshot> {
        with_engine(self, Engine::save)
    }

    fn restore_decisions(
        &mut self,
        snapshot: &Snapshot,
        on_change: ChangedPolicy,
    ) -> Result<Vec<Entity>> {
        with_engine(self, |engine, held| {
            let unsaved = engine.restore(held, snapshot, on_change)?;
            engine.crowds.iter_mut().flatten().for_each(Crowd::forgive_rewards);
            Ok(unsaved)
        })
    }

    fn decision_hash(&self) -> Result<u64> {
        let (engine, held) =
            self.get_resource::<Engine>().zip(self.get_resource()).ok_or(Error::NotInstalled)?;
        Ok(engine.state_hash(held))
    }
}
