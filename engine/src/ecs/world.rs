//! What is done to a whole world: adding and removing behaviours, and snapshots.

use super::membership::{join_entity, watch_agents};
use super::sensor::Sensors;
use crate::error::{Error, Result, require};
use crate::held::HeldActions;
use crate::{Agent, Behavior, BehaviorId, ChangedPolicy, Engine, Snapshot};
use bevy_ecs::entity_disabling::Disabled;
use bevy_ecs::prelude::*;
use bevy_ecs::query::Allow;
use bevy_ecs::system::SystemState;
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
    /// If the behaviour is invalid, a policy does not fit it, a sensor cannot run, or the name or marker is taken.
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
    /// allocates nor waits for a policy; a result in flight counts once it has landed. In a
    /// behaviour with stacked fields, it first computes what sensors have left to the batches.
    ///
    /// # Errors
    /// Only if there is no engine.
    fn decision_hash(&self) -> Result<u64, Error>;
}

fn with_engine<T>(
    world: &mut World,
    work: impl FnOnce(&mut Engine, &mut HeldActions) -> Result<T>,
) -> Result<T> {
    let mut access = SystemState::<(ResMut<Engine>, ResMut<HeldActions>)>::new(world);
    let (mut engine, mut held) = access.get_mut(world).map_err(|_| Error::NotInstalled)?;
    work(&mut engine, &mut held)
}

/// Lets the agents that were spawned before their marker had a behaviour join it.
fn join_waiting_agents<B: 'static>(world: &mut World) {
    let mut agents = world.query_filtered::<Entity, (With<Agent<B>>, Allow<Disabled>)>();
    let mut waiting: Vec<Entity> = agents.iter(world).collect();
    waiting.sort_by_key(|entity| entity.index_u32());
    for entity in waiting {
        join_entity::<B>(world.into(), entity);
    }
}

impl ThrongWorldExt for World {
    fn add_behavior<B: 'static>(&mut self, behavior: Behavior) -> Result<BehaviorId> {
        let has_marker = TypeId::of::<B>() != TypeId::of::<()>();
        behavior.check_sensors(self)?;
        let id = with_engine(self, |engine, held| {
            require!(
                engine.behavior::<B>().is_none(),
                Duplicate,
                "the marker `{}` already has a behaviour",
                std::any::type_name::<B>()
            );
            behavior.add_to(engine, has_marker.then_some(TypeId::of::<B>()), held)
        })?;
        for sensor in behavior.sensors {
            let system = sensor.install(self, id);
            self.resource_mut::<Sensors>().0.push((id, system));
        }
        watch_agents::<B>(self);
        #[cfg(feature = "asset")]
        super::assets::link_policies(self, id, behavior.assets)?;
        if has_marker {
            join_waiting_agents::<B>(self);
        }
        Ok(id)
    }

    fn remove_behavior(&mut self, behavior: BehaviorId) -> Result {
        with_engine(self, |engine, held| engine.remove_behavior(behavior, held))?;
        self.resource_mut::<Sensors>().0.retain(|(owner, _)| *owner != behavior);
        Ok(())
    }

    fn reserve_agents(&mut self, behavior: BehaviorId, agents: usize) -> Result {
        with_engine(self, |engine, held| engine.reserve_agents(behavior, agents, held))
    }

    fn save_decisions(&mut self) -> Result<Snapshot> {
        with_engine(self, |engine, held| engine.save(held))
    }

    fn restore_decisions(
        &mut self,
        snapshot: &Snapshot,
        on_change: ChangedPolicy,
    ) -> Result<Vec<Entity>> {
        with_engine(self, |engine, held| engine.restore(snapshot, on_change, held))
    }

    fn decision_hash(&self) -> Result<u64> {
        let engine = self.get_resource::<Engine>().ok_or(Error::NotInstalled)?;
        let held = self.get_resource::<HeldActions>().ok_or(Error::NotInstalled)?;
        Ok(engine.state_hash(held))
    }
}
