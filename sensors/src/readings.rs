//! Keeps what an agent's spatial sensors last found, for the game and for gizmos.

use crate::{Ray, RayHit, Region};
use bevy_ecs::entity::{ComponentCloneCtx, SourceComponent};
use bevy_ecs::lifecycle::HookContext;
use bevy_ecs::prelude::*;
use bevy_ecs::system::SystemParam;
use bevy_ecs::world::DeferredWorld;
use bevy_math::Vec3;
#[cfg(feature = "reflect")]
use bevy_reflect::std_traits::ReflectDefault;
use std::sync::{Arc, PoisonError, RwLock, RwLockReadGuard};

/// Add it to an agent to keep what its rays, grids and entity lists found for its last decision.
///
/// Each is looked up by the name of its field, and is empty until the agent has decided. The
/// entities may have been despawned since.
///
/// ```
/// # use {bevy_ecs::prelude::*, throng_sensors::*};
/// fn warn(agents: Query<&Readings>) {
///     for readings in &agents {
///         let nearest_enemy = readings.entities("enemies").next();
///         let is_blocked = readings.rays("rays").any(|ray| ray.hit.is_some());
///     }
/// }
/// ```
#[derive(Component, Debug, Default)]
#[cfg_attr(feature = "reflect", derive(bevy_reflect::Reflect), reflect(Component, Default))]
#[component(on_insert = take_spare, on_discard = return_spare)]
#[component(clone_behavior = Custom(clone_empty))]
pub struct Readings {
    /// Sensors write from the pool's threads, each agent's from one thread at a time.
    #[cfg_attr(feature = "reflect", reflect(ignore))]
    fields: RwLock<Vec<Reading>>,
}

/// A clone of an agent is a new agent, which has sensed nothing yet.
fn clone_empty(_source: &SourceComponent, context: &mut ComponentCloneCtx) {
    context.write_target_component(Readings::default());
}

/// A ray as it was cast, in world space.
#[derive(Clone, Copy, Debug, PartialEq)]
#[non_exhaustive]
pub struct CastRay {
    /// Where it started.
    pub origin: Vec3,
    /// Its direction, length and radius.
    pub ray: Ray,
    /// What it met.
    pub hit: Option<RayHit>,
}

#[derive(Debug, Default)]
pub(crate) struct Reading {
    field: Arc<str>,
    pub(crate) rays: Vec<CastRay>,
    pub(crate) entities: Vec<Entity>,
    pub(crate) grid: Option<Region>,
    pub(crate) cells: Option<GridCells>,
    /// Where the agent was.
    pub(crate) eye: Vec3,
    /// Where the listed entities were, or the middles of the occupied cells.
    pub(crate) places: Vec<Vec3>,
}

/// How a grid is divided, across and then along.
#[derive(Clone, Copy, Debug)]
pub(crate) struct GridCells {
    pub(crate) counts: [usize; 2],
    /// One cell's edges, in world space.
    pub(crate) edges: [Vec3; 2],
}

impl Reading {
    fn clear(&mut self) {
        self.rays.clear();
        self.entities.clear();
        self.places.clear();
        (self.grid, self.cells) = (None, None);
    }
}

impl Readings {
    /// A ray sensor's rays, in the order of the field.
    pub fn rays(&self, field: &str) -> impl ExactSizeIterator<Item = CastRay> + use<'_> {
        self.items(field, |reading| &reading.rays)
    }

    /// An entity list's entities, nearest first.
    pub fn entities(&self, field: &str) -> impl ExactSizeIterator<Item = Entity> + use<'_> {
        self.items(field, |reading| &reading.entities)
    }

    /// The box that a grid covered.
    pub fn grid(&self, field: &str) -> Option<Region> {
        self.read().iter().find(|reading| *reading.field == *field)?.grid
    }

    pub(crate) fn read(&self) -> RwLockReadGuard<'_, Vec<Reading>> {
        self.fields.read().unwrap_or_else(PoisonError::into_inner)
    }

    fn items<T: Copy>(
        &self,
        field: &str,
        list: fn(&Reading) -> &Vec<T>,
    ) -> impl ExactSizeIterator<Item = T> + use<'_, T> {
        let fields = self.read();
        let index = fields.iter().take_while(|reading| *reading.field != *field).count();
        let count = fields.get(index).map_or(0, |reading| list(reading).len());
        (0..count).map(move |item| list(&fields[index])[item])
    }

    /// Replaces a field's reading.
    pub(crate) fn keep(&self, field: &Arc<str>, write: impl FnOnce(&mut Reading)) {
        let mut fields = self.fields.write().unwrap_or_else(PoisonError::into_inner);
        let index = fields.iter().take_while(|reading| reading.field != *field).count();
        if index == fields.len() {
            fields.push(Reading { field: field.clone(), ..Reading::default() });
        }
        fields[index].clear();
        write(&mut fields[index]);
    }
}

/// The buffers of agents that are gone, so that being born does not allocate.
#[derive(Resource, Default)]
pub(crate) struct SpareReadings(Vec<Vec<Reading>>);

fn take_spare(mut world: DeferredWorld, context: HookContext) {
    let spare = world.get_resource_mut::<SpareReadings>().and_then(|mut spares| spares.0.pop());
    if let (Some(spare), Some(mut readings)) = (spare, world.get_mut::<Readings>(context.entity)) {
        readings.fields = spare.into();
    }
}

fn return_spare(mut world: DeferredWorld, context: HookContext) {
    let Some(mut readings) = world.get_mut::<Readings>(context.entity) else { return };
    let fields = std::mem::take(&mut readings.fields);
    let mut fields = fields.into_inner().unwrap_or_else(PoisonError::into_inner);
    if let Some(mut spares) = world.get_resource_mut::<SpareReadings>()
        && !fields.is_empty()
    {
        fields.iter_mut().for_each(Reading::clear);
        spares.0.push(fields);
    }
}

/// How the spatial sensors reach [`Readings`]. Its access is exclusive, so no reader can race it.
#[derive(SystemParam)]
pub(crate) struct KeptReadings<'w, 's> {
    readings: Query<'w, 's, &'static mut Readings>,
    field: Local<'s, Option<Arc<str>>>,
}

impl KeptReadings<'_, '_> {
    /// Finds an agent's readings and the name to keep them under. It is free if no agent has any.
    pub(crate) fn of_field<'a>(
        &'a mut self,
        name: &str,
    ) -> impl Fn(Entity) -> Option<(&'a Readings, &'a Arc<str>)> + Sync + use<'a> {
        let field = &*self.field.get_or_insert_with(|| name.into());
        let readings = Some(self.readings.as_readonly()).filter(|query| !query.is_empty());
        move |entity| Some((readings?.get_inner(entity).ok()?, field))
    }
}
