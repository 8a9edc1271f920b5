//! Tells whether the stationary bodies have changed, at far less cost than copying them.

use crate::hierarchy::MAX_DEPTH;
use crate::{Arena, Detectable, Layers, Stationary, Tag, TieBreak};
use bevy_ecs::change_detection::{ContiguousRef, Tick};
use bevy_ecs::entity_disabling::Disabled;
use bevy_ecs::prelude::*;
use bevy_ecs::query::{Allow, QueryItem};
use bevy_ecs::system::SystemParam;
use bevy_transform::components::Transform;

type MaybeRef<T> = Option<Ref<'static, T>>;
type Own = (MaybeRef<Detectable>, MaybeRef<Layers>, MaybeRef<TieBreak>);
type Inherited = (MaybeRef<Transform>, MaybeRef<Arena>, MaybeRef<Tag>, MaybeRef<ChildOf>);

#[derive(SystemParam)]
pub(super) struct StationaryChanges<'w, 's> {
    bodies: Query<'w, 's, (Entity, Own, Inherited), (With<Stationary>, With<Detectable>)>,
    ancestors: Query<'w, 's, Inherited, Allow<Disabled>>,
}

impl StationaryChanges<'_, '_> {
    /// A hash of which bodies are stationary, and of when all that places them last changed.
    ///
    /// Unlike `Changed`, it is the same for every system, and notices what was removed or disabled.
    pub(super) fn fingerprint(&self) -> u64 {
        // A game may disable entities by a sparse component of its own, and then has no whole tables.
        let Ok(tables) = self.bodies.contiguous_iter() else {
            return sum(self.bodies.iter().map(|body| self.of_body(body)));
        };
        sum(tables.map(|(entities, own, inherited)| {
            let (shape, layers, tie_break) = own;
            let (transform, arena, tag, parents) = inherited;
            let members = sum(entities.iter().map(|entity| mix(0, [entity.to_bits()])));
            let hash = mix(members, [column(&shape), column(&layers), column(&tie_break)]);
            let hash =
                mix(hash, [column(&transform), column(&arena), column(&tag), column(&parents)]);
            // Siblings are mostly neighbours in a table, and then share one look at their ancestors.
            let families = parents.as_deref().unwrap_or_default().chunk_by(PartialEq::eq);
            mix(hash, [sum(families.map(|family| self.of_ancestors(Some(family[0].parent()))))])
        }))
    }

    fn of_body(&self, (entity, own, inherited): QueryItem<(Entity, Own, Inherited)>) -> u64 {
        let (shape, layers, tie_break) = own;
        let hash = mix(0, [entity.to_bits(), tick(&shape), tick(&layers), tick(&tie_break)]);
        let (hash, parent) = mix_inherited(hash, inherited);
        mix(hash, [self.of_ancestors(parent)])
    }

    fn of_ancestors(&self, mut parent: Option<Entity>) -> u64 {
        let mut hash = 0;
        for _ in 0..MAX_DEPTH {
            let Some(ancestor) = parent.and_then(|it| self.ancestors.get(it).ok()) else { break };
            (hash, parent) = mix_inherited(hash, ancestor);
        }
        hash
    }
}

/// Returns the new hash, and the entity's parent.
fn mix_inherited(hash: u64, inherited: QueryItem<Inherited>) -> (u64, Option<Entity>) {
    let (transform, arena, tag, parent) = inherited;
    let hash = mix(hash, [tick(&transform), tick(&arena), tick(&tag), tick(&parent)]);
    (hash, parent.map(|child_of| child_of.parent()))
}

fn tick<T>(component: &Option<Ref<T>>) -> u64 {
    component.as_ref().map_or(u64::MAX, |it| it.last_changed().get().into())
}

/// A change only ever raises a tick, so it shows in their sum.
fn column<T>(components: &Option<ContiguousRef<T>>) -> u64 {
    let total = |ticks: &[Tick]| sum(ticks.iter().map(|tick| tick.get().into()));
    components.as_ref().map_or(u64::MAX, |it| total(it.changed_ticks_slice()))
}

fn sum(words: impl Iterator<Item = u64>) -> u64 {
    words.fold(0, u64::wrapping_add)
}

fn mix<const N: usize>(hash: u64, words: [u64; N]) -> u64 {
    words.into_iter().fold(hash, |hash, word| {
        let product = (hash ^ word).wrapping_mul(0x9e37_79b9_7f4a_7c15);
        product ^ product >> 32
    })
}
