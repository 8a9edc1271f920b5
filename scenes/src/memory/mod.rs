//! Asks the system for memory before it is needed, so that a lack of it is an error.
//!
//! Bevy's storage and most of `Vec` abort when the allocator refuses, as under `ulimit -v`. So each
//! large step first allocates what it will take, and gives that back untouched. The engine and the
//! sensors' index check their own growth.

pub(crate) mod threads;

use crate::Error;
use bevy_ecs::bundle::NoBundleEffect;
use bevy_ecs::component::ComponentId;
use bevy_ecs::prelude::*;
use std::fmt::Display;
use std::hint::black_box;
use std::path::Path;
use std::sync::atomic::{AtomicUsize, Ordering::Relaxed};
use throng::Engine;
use throng::policies::ModelSource;

const MIB: usize = 1 << 20;
/// What each check leaves free for the small allocations that nobody checks.
const SPARE_BYTES: usize = 4 * MIB;
/// Linux refuses one allocation that is larger than its memory, even if little of it is ever used.
const MAX_PIECE_BYTES: usize = 256 * MIB;
/// An entity's entries in its table and its archetype.
const ROW_BYTES: usize = 24;
/// When a component was added, and when it last changed.
const CHANGE_TICK_BYTES: usize = 8;
/// An entity's entry in the world's list of all entities.
const LOCATION_BYTES: usize = 24;

/// The bytes of all [`Claim`]s. It is global because the limit is on the whole process.
static CLAIMED: AtomicUsize = AtomicUsize::new(0);

/// Memory that will be needed later. Other checks leave it free until this is dropped.
#[derive(Resource)]
pub(crate) struct Claim(usize);

impl Claim {
    pub(crate) fn new(bytes: usize, purpose: impl Display) -> Result<Self, Error> {
        check(bytes, purpose)?;
        CLAIMED.fetch_add(bytes, Relaxed);
        Ok(Self(bytes))
    }
}

impl Drop for Claim {
    fn drop(&mut self) {
        CLAIMED.fetch_sub(self.0, Relaxed);
    }
}

/// The bytes that a step must find free, in order to take `bytes` of them.
fn with_reserves(bytes: usize) -> usize {
    bytes.saturating_add(CLAIMED.load(Relaxed)).saturating_add(SPARE_BYTES)
}

/// Whether this many more bytes can be allocated.
pub(crate) fn has_room(bytes: usize) -> bool {
    let total = with_reserves(bytes);
    let mut pieces = Vec::new();
    for start in (0..total).step_by(MAX_PIECE_BYTES) {
        let mut piece = Vec::<u8>::new();
        let size = MAX_PIECE_BYTES.min(total - start);
        if pieces.try_reserve(1).is_err() || piece.try_reserve_exact(size).is_err() {
            return false;
        }
        // The optimiser would remove an allocation that is never used.
        pieces.push(black_box(piece));
    }
    true
}

fn refusal(bytes: usize, purpose: impl Display) -> Error {
    let size = bytes.saturating_add(SPARE_BYTES).div_ceil(MIB);
    Error::Input(format!("the system refused the memory for {purpose}, about {size} MiB more"))
}

/// Checks that this many more bytes can be allocated.
pub(crate) fn check(bytes: usize, purpose: impl Display) -> Result<(), Error> {
    if has_room(bytes) { Ok(()) } else { Err(refusal(bytes, purpose)) }
}

/// Collects a list that may be too large for the system.
pub(crate) fn collect<T>(
    items: impl ExactSizeIterator<Item = T>,
    purpose: impl Display,
) -> Result<Vec<T>, Error> {
    check(items.len().saturating_mul(size_of::<T>()), purpose)?;
    Ok(items.collect())
}

/// What the world's list of entities takes to grow by `count`. It doubles, and may move as it does.
pub(crate) fn entity_list_growth(world: &World, count: usize) -> usize {
    let entities = world.entities();
    let needed = entities.count_spawned() as usize + count;
    if needed <= entities.len() as usize {
        return 0;
    }
    needed.next_power_of_two().saturating_mul(2 * LOCATION_BYTES)
}

/// Checks that `count` entities can be spawned in one batch, with the components that `B` requires.
pub(crate) fn check_entities<B: Bundle>(
    world: &mut World,
    count: usize,
    purpose: impl Display,
) -> Result<(), Error> {
    let components = world.register_bundle::<B>().contributed_components().to_vec();
    let component_bytes = |id: ComponentId| {
        let size = world.components().get_info(id).map_or(0, |info| info.layout().size());
        size + CHANGE_TICK_BYTES
    };
    let each = ROW_BYTES + components.into_iter().map(component_bytes).sum::<usize>();
    check(count.saturating_mul(each).saturating_add(entity_list_growth(world, count)), purpose)
}

/// Spawns an entity for each bundle. `plural` says what they are, as in "agents".
pub(crate) fn spawn<B: Bundle<Effect: NoBundleEffect>>(
    world: &mut World,
    bundles: impl ExactSizeIterator<Item = B>,
    plural: &str,
) -> Result<(), Error> {
    let count = bundles.len();
    check_entities::<B>(world, count, format_args!("the entities of {count} {plural}"))?;
    let faults_before = fault_count(world);
    world.spawn_batch(bundles);
    // An agent that the engine has no room for gets a fault, and the run must not go on without it.
    if fault_count(world) > faults_before {
        return Err(Error::Input(format!(
            "the system refused the memory for the engine's state of {count} {plural}"
        )));
    }
    Ok(())
}

fn fault_count(world: &World) -> u64 {
    world.get_resource::<Engine>().map_or(0, |engine| engine.stats().faults)
}

/// As [`spawn`] for what are not agents, and returns the entities.
pub(crate) fn spawn_and_list<B: Bundle<Effect: NoBundleEffect>>(
    world: &mut World,
    bundles: impl ExactSizeIterator<Item = B>,
    plural: &str,
) -> Result<Vec<Entity>, Error> {
    let count = bundles.len();
    let purpose = format!("the entities of {count} {plural}");
    let _list = Claim::new(count * size_of::<Entity>(), &purpose)?;
    check_entities::<B>(world, count, &purpose)?;
    Ok(world.spawn_batch(bundles).collect())
}

/// Reads a model, and checks that there is room to compile it.
pub(crate) fn open_model(path: &Path) -> Result<ModelSource, Error> {
    let source = ModelSource::open(path)?;
    let external = source.external_file_names().into_iter().map(|name| path.with_file_name(name));
    let file_bytes: usize = external.map(|path| file_size(&path)).sum::<usize>() + file_size(path);
    // Packed weights take as much as the files, or twice that if those hold half floats.
    check(file_bytes.saturating_mul(2), format_args!("the weights of {}", path.display()))?;
    Ok(source)
}

/// It is 0 for what is not a file.
pub(crate) fn file_size(path: &Path) -> usize {
    path.metadata().map_or(0, |metadata| metadata.len() as usize)
}
