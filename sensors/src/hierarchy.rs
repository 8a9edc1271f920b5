//! Where an entity is in the world, and what it inherits, read up its chain of parents.

use crate::pose::nest;
use crate::{Arena, SelfRoot, Tag};
use bevy_ecs::entity_disabling::Disabled;
use bevy_ecs::prelude::*;
use bevy_ecs::query::{Allow, QueryData};
use bevy_ecs::system::SystemParam;
use bevy_transform::components::Transform;

/// A longer chain of parents is taken to be a loop.
pub(crate) const MAX_DEPTH: usize = 256;

/// What an entity says about its own place.
#[derive(QueryData)]
struct Link {
    transform: Option<&'static Transform>,
    arena: Option<&'static Arena>,
    tag: Option<&'static Tag>,
    parent: Option<&'static ChildOf>,
}

/// An entity's place, with what it inherits.
pub(crate) struct Placement {
    pub(crate) transform: Transform,
    pub(crate) arena: Arena,
    pub(crate) tag: Tag,
}

/// A viewer's place, and what counts as itself.
pub(crate) struct Standpoint {
    pub(crate) transform: Transform,
    pub(crate) arena: Arena,
    /// The entity, or the [`SelfRoot`] above it.
    pub(crate) root: Entity,
    /// Whether anything is below that.
    pub(crate) has_children: bool,
}

/// Reads `Transform`s up the hierarchy, since `GlobalTransform` lags in a fixed schedule.
#[derive(SystemParam)]
pub struct Hierarchy<'w, 's> {
    links: Query<'w, 's, (Link, Has<Children>, Has<SelfRoot>)>,
    /// Most agents have no parent, and a look-up costs less for each component that it leaves out.
    roots: Query<
        'w,
        's,
        (&'static Transform, Option<&'static Arena>, Has<Children>),
        Without<ChildOf>,
    >,
    /// A disabled parent still places the children that are not disabled.
    ancestors: Query<'w, 's, (Link, Has<SelfRoot>), Allow<Disabled>>,
}

impl Hierarchy<'_, '_> {
    /// An entity's transform in the world, if it has a `Transform`.
    pub fn world_transform(&self, entity: Entity) -> Option<Transform> {
        let link = self.link(entity)?;
        link.transform?;
        self.place(&link).map(|placement| placement.transform)
    }

    /// An entity's transform in its parent.
    pub fn local_transform(&self, entity: Entity) -> Option<Transform> {
        self.link(entity)?.transform.copied()
    }

    /// An entity's arena and tag, own or inherited.
    pub fn labels(&self, entity: Entity) -> Option<(Arena, Tag)> {
        self.placement(entity).map(|placement| (placement.arena, placement.tag))
    }

    #[inline]
    pub(crate) fn placement(&self, entity: Entity) -> Option<Placement> {
        self.place(&self.link(entity)?)
    }

    #[inline]
    fn link(&self, entity: Entity) -> Option<LinkItem<'_, '_>> {
        self.links.get(entity).ok().map(|(link, ..)| link)
    }

    /// Where an entity stands as a viewer. It is `None` if it has no `Transform`.
    #[inline(always)]
    pub(crate) fn standpoint(&self, entity: Entity) -> Option<Standpoint> {
        let Ok((&transform, arena, has_children)) = self.roots.get(entity) else {
            return self.standpoint_of_child(entity);
        };
        let arena = arena.copied().unwrap_or_default();
        Some(Standpoint { transform, arena, root: entity, has_children })
    }

    #[inline(never)]
    fn standpoint_of_child(&self, entity: Entity) -> Option<Standpoint> {
        let (link, has_children, is_root) = self.links.get(entity).ok()?;
        link.transform?;
        let Placement { transform, arena, .. } = self.place(&link)?;
        let marked = if is_root { None } else { self.marked_root(entity) };
        let has_children = has_children || marked.is_some();
        Some(Standpoint { transform, arena, root: marked.unwrap_or(entity), has_children })
    }

    fn marked_root(&self, entity: Entity) -> Option<Entity> {
        let is_root = |above: &Entity| self.ancestors.get(*above).is_ok_and(|(_, is_root)| is_root);
        self.ancestors(entity).find(is_root)
    }

    /// It is `None` if the parents form a loop.
    #[inline(always)]
    fn place(&self, link: &LinkItem) -> Option<Placement> {
        if link.parent.is_some() {
            return self.place_child(link);
        }
        Some(Placement {
            transform: link.transform.copied().unwrap_or_default(),
            arena: link.arena.copied().unwrap_or_default(),
            tag: link.tag.copied().unwrap_or_default(),
        })
    }

    #[inline(never)]
    fn place_child(&self, link: &LinkItem) -> Option<Placement> {
        let mut transform = link.transform.copied().unwrap_or_default();
        let mut arena = link.arena.copied();
        let mut tag = link.tag.copied();
        let mut parent = link.parent;
        for _ in 0..MAX_DEPTH {
            let above = parent.and_then(|child_of| self.ancestors.get(child_of.parent()).ok());
            let Some((above, _)) = above else {
                let arena = arena.unwrap_or_default();
                return Some(Placement { transform, arena, tag: tag.unwrap_or_default() });
            };
            if let Some(outer) = above.transform {
                transform = nest(outer, &transform);
            }
            arena = arena.or(above.arena.copied());
            tag = tag.or(above.tag.copied());
            parent = above.parent;
        }
        None
    }

    /// An entity's parent, that one's parent, and so on.
    pub(crate) fn ancestors(&self, entity: Entity) -> impl Iterator<Item = Entity> {
        let parent = |child: &Entity| Some(self.ancestors.get(*child).ok()?.0.parent?.parent());
        std::iter::successors(parent(&entity), parent).take(MAX_DEPTH)
    }

    /// Why an entity has no usable pose, for a fault.
    pub(crate) fn why_unplaced(&self, entity: Entity) -> &'static str {
        match self.link(entity) {
            None => "is disabled or gone",
            Some(link) if link.transform.is_none() => "has no `Transform`",
            Some(link) if self.place(&link).is_none() => "has parents that form a loop",
            Some(_) => "has a pose that is NaN or infinite",
        }
    }
}
