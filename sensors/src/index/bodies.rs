//! Bodies as they were captured: flat lists, in the order in which the world gave them.

use super::Solid;
use super::room::{bytes_of, make_room};
use crate::{Arena, Body, Pose, Tag, TieBreak};
use bevy_ecs::entity::Entity;
use bevy_math::{Quat, Vec3, Vec4};
use std::collections::TryReserveError;
use wide::bytemuck::cast;
use wide::i32x4;

/// The middle and the radius of a body's bounding sphere.
pub(super) type Sphere = [f32; 4];

/// Ends each list of ancestors.
const END: Entity = Entity::PLACEHOLDER;

/// Whose a body is, and who can see it.
#[derive(Clone, Copy)]
pub(super) struct Identity {
    pub(super) entity: Entity,
    pub(super) tag: Tag,
    pub(super) layers: u32,
    pub(super) arena: Arena,
}

/// What most questions need to know of a body, beside its sphere.
#[derive(Clone, Copy)]
pub(super) struct Label {
    pub(super) entity: Entity,
    pub(super) tag: Tag,
    pub(super) layers: u32,
    /// The index of its details, doubled, plus one if it is round.
    details: u32,
}

impl Label {
    /// It is on no layer, so nobody sees it.
    pub(super) const UNUSED: Self = Self { entity: END, tag: Tag::NONE, layers: 0, details: 1 };

    #[inline]
    pub(super) fn is_round(&self) -> bool {
        self.details & 1 == 1
    }
}

/// The rest. Unturned round bodies with no parent or tie-break share the first.
#[derive(Clone, Copy)]
struct Details {
    rotation: [f32; 4],
    tie_break: TieBreak,
    solid: Solid,
    /// Where its list starts in `ancestors`.
    first_ancestor: u32,
}

const PLAIN: Details = Details {
    rotation: [0.0, 0.0, 0.0, 1.0],
    tie_break: TieBreak(0),
    solid: Solid::round(0.0),
    first_ancestor: 0,
};

/// One of 64 bits for each tag, so that a search can skip lists that hold none of its tags.
#[inline]
pub(super) fn tag_bit(tag: Tag) -> u64 {
    1 << (tag.hash_bits().wrapping_mul(0x9e37_79b9_7f4a_7c15) >> 58)
}

#[derive(Default)]
pub(super) struct Bodies {
    spheres: Vec<Sphere>,
    labels: Vec<Label>,
    arenas: Vec<Arena>,
    details: Vec<Details>,
    ancestors: Vec<Entity>,
    tag_bits: u64,
}

impl Bodies {
    /// Makes room for this many bodies, whatever they are like.
    pub(super) fn reserve(&mut self, bodies: usize) -> Result<(), TryReserveError> {
        make_room(&mut self.spheres, bodies)?;
        make_room(&mut self.labels, bodies)?;
        make_room(&mut self.arenas, bodies)?;
        make_room(&mut self.details, bodies + 1)
    }

    pub(super) fn capacity(&self) -> usize {
        self.spheres.capacity()
    }

    pub(super) fn bytes(&self) -> usize {
        bytes_of(&self.spheres)
            + bytes_of(&self.labels)
            + bytes_of(&self.arenas)
            + bytes_of(&self.details)
            + bytes_of(&self.ancestors)
    }

    pub(super) fn clear(&mut self) {
        self.spheres.clear();
        self.labels.clear();
        self.arenas.clear();
        self.details.clear();
        self.details.push(PLAIN);
        self.ancestors.clear();
        self.ancestors.push(END);
        self.tag_bits = 0;
    }

    /// Adds a body, unless it is not finite.
    pub(super) fn push(
        &mut self,
        identity: Identity,
        pose: Pose,
        solid: Solid,
        tie_break: TieBreak,
        ancestors: impl Iterator<Item = Entity>,
    ) {
        let sphere = pose.position.extend(solid.bounding_radius());
        if sphere.is_finite() && pose.rotation.is_finite() {
            let first_ancestor = self.push_ancestors(ancestors);
            let rotation = pose.rotation.to_array();
            let index = self.push_details(Details { rotation, tie_break, solid, first_ancestor });
            self.push_entry(identity, sphere, 2 * index + u32::from(solid.is_round()));
        }
    }

    /// The same for a round body with no parent and no tie-break.
    #[inline(always)]
    pub(super) fn push_round(&mut self, identity: Identity, pose: Pose, radius: f32) {
        let sphere = pose.position.extend(radius);
        if !sphere.is_finite() {
            return;
        }
        let rotation = pose.rotation.to_array();
        let bits = cast::<[f32; 4], i32x4>;
        if bits(rotation) == bits(PLAIN.rotation) {
            self.push_entry(identity, sphere, 1);
        } else if pose.rotation.is_finite() {
            let index = self.push_details(Details { rotation, ..PLAIN });
            self.push_entry(identity, sphere, 2 * index + 1);
        }
    }

    #[inline(always)]
    fn push_entry(&mut self, identity: Identity, sphere: Vec4, details: u32) {
        let Identity { entity, tag, layers, arena } = identity;
        self.spheres.push(sphere.to_array());
        self.labels.push(Label { entity, tag, layers, details });
        self.arenas.push(arena);
        self.tag_bits |= tag_bit(tag);
    }

    #[inline(always)]
    fn push_details(&mut self, details: Details) -> u32 {
        self.details.push(details);
        self.details.len() as u32 - 1
    }

    /// Returns where the list starts. All empty lists share the first place.
    fn push_ancestors(&mut self, ancestors: impl Iterator<Item = Entity>) -> u32 {
        let first = self.ancestors.len();
        self.ancestors.extend(ancestors);
        if self.ancestors.len() == first {
            return 0;
        }
        self.ancestors.push(END);
        first as u32
    }

    pub(super) fn len(&self) -> usize {
        self.spheres.len()
    }

    pub(super) fn spheres(&self) -> &[Sphere] {
        &self.spheres
    }

    pub(super) fn labels(&self) -> &[Label] {
        &self.labels
    }

    pub(super) fn arenas(&self) -> &[Arena] {
        &self.arenas
    }

    pub(super) fn tag_bits(&self) -> u64 {
        self.tag_bits
    }

    #[inline(always)]
    pub(super) fn body(&self, label: &Label, position: Vec3, radius: f32) -> Body<Solid> {
        let details = &self.details[label.details as usize / 2];
        let pose = Pose { position, rotation: Quat::from_array(details.rotation) };
        let solid = if label.is_round() { Solid::round(radius) } else { details.solid };
        Body::new(label.entity, pose, label.tag, details.tie_break, solid)
    }

    /// Whether a body was below `ancestor`.
    #[inline]
    pub(super) fn descends(&self, label: &Label, ancestor: Entity) -> bool {
        let first = self.details[label.details as usize / 2].first_ancestor as usize;
        self.ancestors[first..].iter().take_while(|&&above| above != END).any(|&it| it == ancestor)
    }
}
