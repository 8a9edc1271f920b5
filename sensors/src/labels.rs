//! The components that say what a body is, and who may see it.

use crate::error::{Result, SensorError};
use crate::tag_names::announce;
use bevy_ecs::prelude::*;
#[cfg(feature = "reflect")]
use bevy_reflect::std_traits::ReflectDefault;
use std::sync::Arc;

const MAX_TAGS: usize = 256;

/// What kind of thing an entity is, such as `"food"`. Sensors list the tags that they tell apart.
///
/// An entity without one takes that of its nearest ancestor. It is a hash of the name, so it needs
/// no registry and can be a constant. It prints as its name if any sensor lists that.
#[derive(Component, Clone, Copy, Default, PartialEq, Eq, PartialOrd, Ord, Hash)]
#[cfg_attr(feature = "reflect", derive(bevy_reflect::Reflect), reflect(Component, Debug, Default))]
pub struct Tag(u64);

impl Tag {
    /// The tag of an entity that has none. No sensor can list it.
    pub const NONE: Self = Self(0);

    /// The tag of this name. Case matters.
    pub const fn new(name: &str) -> Self {
        Self::of_parts(&[name])
    }

    /// The tag of the name that these make when they are joined.
    pub(crate) const fn of_parts(mut parts: &[&str]) -> Self {
        // FNV-1a.
        let mut hash = 0xcbf2_9ce4_8422_2325_u64;
        while let [part, later_parts @ ..] = parts {
            let mut bytes = part.as_bytes();
            while let [byte, later_bytes @ ..] = bytes {
                hash = (hash ^ *byte as u64).wrapping_mul(0x100_0000_01b3);
                bytes = later_bytes;
            }
            parts = later_parts;
        }
        Self(hash | 1 << 63)
    }

    #[inline]
    pub(crate) fn hash_bits(self) -> u64 {
        self.0
    }
}

/// The layers that a body is on, one bit each. A sensor sees it if their bits overlap.
///
/// Without it, a body is on layer 1. Over avian, `CollisionLayers` takes its place.
#[derive(Component, Clone, Copy, Debug, PartialEq, Eq)]
#[cfg_attr(feature = "reflect", derive(bevy_reflect::Reflect), reflect(Component, Default))]
pub struct Layers(pub u32);

impl Default for Layers {
    fn default() -> Self {
        Self(1)
    }
}

/// Agents sense only the bodies in their own arena. Arenas may then share the same coordinates,
/// unless a physics engine would collide them.
///
/// An entity without one is in the arena of its nearest ancestor that has one, or else in arena 0.
#[derive(Component, Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Hash)]
#[cfg_attr(feature = "reflect", derive(bevy_reflect::Reflect), reflect(Component, Default))]
pub struct Arena(pub u32);

/// Of two bodies at exactly the same distance, the one with the lower number counts as nearer.
///
/// It is 0 by default. Give bodies a stable id here if two with the same tag can be at the very
/// same position, and a run must repeat whatever their `Entity` is.
#[derive(Component, Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord)]
#[cfg_attr(feature = "reflect", derive(bevy_reflect::Reflect), reflect(Component, Default))]
pub struct TieBreak(pub u64);

/// Marks the top of what an agent counts as itself, such as the hull that it is a child of.
///
/// An agent's sensors leave out its nearest ancestor with this marker, and all that is below it.
/// Without one, they leave out only the agent and its descendants.
#[derive(Component, Clone, Copy, Debug, Default)]
#[cfg_attr(feature = "reflect", derive(bevy_reflect::Reflect), reflect(Component, Default))]
pub struct SelfRoot;

/// A sensor's tags, in the order of their slots.
#[derive(Clone, Debug)]
pub(crate) struct TagList {
    tags: Vec<Tag>,
    /// Keeping them lets the tags print as names.
    names: Arc<[String]>,
}

impl TagList {
    pub(crate) fn new(names: &[String]) -> Self {
        Self { tags: names.iter().map(|name| Tag::new(name)).collect(), names: announce(names) }
    }

    pub(crate) fn names(&self) -> &[String] {
        &self.names
    }

    pub(crate) fn tags(&self) -> &[Tag] {
        &self.tags
    }

    #[inline]
    pub(crate) fn slot(&self, tag: Tag) -> Option<usize> {
        // Which tag it is cannot be predicted, so a short list is searched to its end with no branch.
        if self.tags.len() > 8 {
            return self.tags.iter().position(|listed| *listed == tag);
        }
        let matches = self
            .tags
            .iter()
            .rev()
            .fold(0_u32, |bits, listed| bits << 1 | u32::from(*listed == tag));
        (matches != 0).then(|| matches.trailing_zeros() as usize)
    }
}

/// Refuses too many tags, and a repeated one, whose second slot could never be set.
pub(crate) fn tag_names(key: &str, names: &impl AsRef<[String]>) -> Result {
    let names = names.as_ref();
    if names.len() > MAX_TAGS {
        let count = names.len();
        return Err(SensorError(format!("`{key}` has {count} names; the limit is {MAX_TAGS}")));
    }
    match names.iter().enumerate().find(|(index, name)| names[..*index].contains(name)) {
        Some((_, name)) => Err(SensorError(format!("`{key}` lists {name:?} twice"))),
        None => Ok(()),
    }
}
