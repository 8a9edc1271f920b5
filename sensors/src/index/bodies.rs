//! Bodies as they were captured: flat lists, in the order in which the world gave them.

use super::Solid;
use super::room::{bytes_of, make_room};
use crate::{Arena, Body, Tag, TieBreak};
use bevy_ecs::entity::Entity;
use bevy_math::{Quat, Vec3};
use std::collections::TryReserveError;

/// The middle and the radius of a body's bounding sphere.
pub(super) type Sphere = [f32; 4];

/// Ends each list of ancestors.
const END: Entity = Entity::PLACEHOLDER;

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

/// The rest. All round bodies that are unturned and have no parent or tie-break share the first.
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
    #[inline(always)]
    pub(super) fn push(
        &mut self,
        body: &Body<Solid>,
        arena: Arena,
        layers: u32,
        ancestors: Option<impl Iterator<Item = Entity>>,
    ) {
        let sphere = body.pose.position.extend(body.handle.bounding_radius());
        if !(sphere.is_finite() && body.pose.rotation.is_finite()) {
            return;
        }
        let rotation = body.pose.rotation.to_array();
        let is_plain = body.handle.is_round()
            && rotation.map(f32::to_bits) == PLAIN.rotation.map(f32::to_bits)
            && body.tie_break == PLAIN.tie_break
            && ancestors.is_none();
        let mut details = u32::from(body.handle.is_round());
        if !is_plain {
            details += 2 * self.details.len() as u32;
            let first_ancestor = ancestors.map_or(0, |ancestors| self.push_ancestors(ancestors));
            let Body { tie_break, handle: solid, .. } = *body;
            self.details.push(Details { rotation, tie_break, solid, first_ancestor });
        }
        self.spheres.push(sphere.to_array());
        self.labels.push(Label { entity: body.entity, tag: body.tag, layers, details });
        self.arenas.push(arena);
        self.tag_bits |= tag_bit(body.tag);
    }

    fn push_ancestors(&mut self, ancestors: impl Iterator<Item = Entity>) -> u32 {
        let first = self.ancestors.len() as u32;
        self.ancestors.extend(ancestors);
        self.ancestors.push(END);
        first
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
        let pose = crate::Pose { position, rotation: Quat::from_array(details.rotation) };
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
