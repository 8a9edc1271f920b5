//! What the spatial sensors ask of a world of shapes, whether it is our index or a physics engine.

use crate::hierarchy::Standpoint;
use crate::labels::TagList;
use crate::missing_tags::Census;
use crate::perception::MIN_CHUNK_ROWS;
use crate::pose::{combine, unsigned};
use crate::{Arena, Hierarchy, Perception, Pose, Tag, TieBreak};
use bevy_ecs::prelude::*;
use bevy_ecs::system::SystemParam;
use bevy_math::Vec3;
use std::cmp::Ordering;
use std::sync::Arc;
use throng::FieldRows;

/// A system parameter that answers spatial questions, such as [`Space2d`](crate::Space2d).
///
/// Everything is in world space, and in 2-D every Z is 0. Shapes are closed: touching counts. No
/// answer includes the viewer, its descendants, or a body in another arena. A game's own sensor or
/// system can ask the same questions as the built-in sensors do.
pub trait Space: Sync {
    /// Whether it is the XY plane, where forward is +Y. In 3-D, forward is -Z and up is +Y.
    const PLANAR: bool;

    /// What it needs to find a body's shape again.
    type Handle: Copy;

    /// Adds what the parameter needs to the world. Calling it again changes nothing.
    fn install(_world: &mut World) {}

    /// Catches up with the world, unless another sensor has done so for the same rows.
    fn prepare(&mut self, _rows: &FieldRows) {}

    /// Writes a field from each deciding agent's point of view, which is usually [`Self::viewer`].
    ///
    /// Throng's own index only captures here, and leaves the rest to the batch. Any other space
    /// prepares itself and writes at once. An agent with no point of view is skipped.
    fn perceive(
        &mut self,
        rows: &mut FieldRows,
        perception: &Arc<impl Perception>,
        viewer_of: impl Fn(&Self, Entity) -> Option<Viewer> + Sync,
    ) where
        Self: Sized,
    {
        self.prepare(rows);
        rows.par_for_each_by(MIN_CHUNK_ROWS, |entity, cursor| {
            if let Some(viewer) = viewer_of(self, entity) {
                perception.write(self, &viewer, cursor);
            }
        });
    }

    /// An entity as a point of view. It is `None` if it has no finite pose.
    fn viewer(&self, entity: Entity) -> Option<Viewer>;

    /// Sets each of `hits` to the first body that the ray of the same index meets.
    fn cast(&self, viewer: &Viewer, fan: &Fan, hits: &mut [Option<RayHit>]);

    /// Visits, once each and in no fixed order, the bodies on `layers` whose shape touches `bounds`,
    /// and perhaps others on those layers that are close to them.
    fn for_each_near(
        &self,
        viewer: &Viewer,
        layers: u32,
        bounds: Bounds,
        visit: impl FnMut(&Body<Self::Handle>),
    );

    /// [`Self::for_each_near`] for a grid, with each body's place in a list of tags. Its types cannot
    /// be named outside this crate, so only Throng's own index has a faster one.
    #[doc(hidden)]
    #[inline]
    fn for_each_tagged(
        &self,
        search: TaggedSearch,
        mut visit: impl FnMut(usize, Tagged<Self::Handle>),
    ) {
        let TaggedSearch { viewer, layers, tags, region } = search;
        self.for_each_near(viewer, layers, region.bounds().padded(0.0), |body| {
            if let Some(position) = tags.slot(body.tag) {
                visit(position, Tagged::Any(body));
            }
        });
    }

    /// Tells a sensor which tags there are, and returns the name of the component that makes a body.
    /// Only Throng's own spaces do.
    #[doc(hidden)]
    fn count_bodies(&self, _census: &mut Census) -> Option<&'static str> {
        None
    }

    /// The smallest bounds of a body's shape.
    fn bounds(&self, body: &Body<Self::Handle>) -> Bounds;

    /// A body's radius, if it is known to be a sphere or a circle about its position. It lets a grid
    /// do without [`Self::touches`].
    fn radius(&self, _body: &Body<Self::Handle>) -> Option<f32> {
        None
    }

    /// Whether a body's shape overlaps a box.
    fn touches(&self, body: &Body<Self::Handle>, region: &Region) -> bool;

    /// A guess at the radius around the viewer that holds this many bodies. It only affects speed.
    fn radius_holding(&self, _viewer: &Viewer, _bodies: usize) -> f32 {
        f32::INFINITY
    }
}

/// What [`Space::for_each_tagged`] looks for.
pub struct TaggedSearch<'a> {
    pub(crate) viewer: &'a Viewer,
    pub(crate) layers: u32,
    pub(crate) tags: &'a TagList,
    pub(crate) region: &'a Region,
}

/// What it finds.
pub enum Tagged<'a, Handle> {
    /// A sphere or a circle.
    Round {
        /// Its position.
        middle: Vec3,
        /// Its radius.
        radius: f32,
    },
    /// A body of any shape.
    Any(&'a Body<Handle>),
}

/// A [`Space`] as a sensor's type parameter, with `'static` lifetimes. It needs no implementing.
pub trait SpaceParam: for<'w, 's> SystemParam<Item<'w, 's>: Space> + 'static {}

impl<S: for<'w, 's> SystemParam<Item<'w, 's>: Space> + 'static> SpaceParam for S {}

/// The space behind a type parameter, for its constants.
pub(crate) type SpaceOf<S> = <S as SystemParam>::Item<'static, 'static>;

/// Who is looking, and from where.
#[derive(Clone, Copy, Debug, PartialEq)]
#[non_exhaustive]
pub struct Viewer {
    /// The entity, which never sees itself.
    pub entity: Entity,
    /// Its pose in the world.
    pub pose: Pose,
    /// Its scale in the world.
    pub scale: Vec3,
    /// The only arena that it sees.
    pub arena: Arena,
    /// The top of what it counts as itself: the entity, or a [`SelfRoot`](crate::SelfRoot) above it.
    root: Entity,
    has_children: bool,
}

impl Viewer {
    #[inline]
    pub(crate) fn root(&self) -> Entity {
        self.root
    }

    /// Whether anything is below its root.
    #[inline]
    pub(crate) fn has_children(&self) -> bool {
        self.has_children
    }
}

impl Hierarchy<'_, '_> {
    /// An entity as a point of view, by its `Transform`. It is `None` if it has no finite one.
    #[inline]
    pub fn viewer(&self, entity: Entity, is_planar: bool) -> Option<Viewer> {
        let Standpoint { transform, arena, root, has_children } = self.standpoint(entity)?;
        let pose = Pose::from(transform);
        let pose = if is_planar { pose.flattened() } else { pose };
        let scale = transform.scale;
        let viewer = Viewer { entity, pose, scale, arena, root, has_children };
        (pose.is_finite() && scale.is_finite()).then_some(viewer)
    }

    /// Whether an entity is the viewer or one of its descendants, or is otherwise part of the
    /// viewer's [`SelfRoot`](crate::SelfRoot).
    #[inline]
    pub fn is_part_of(&self, entity: Entity, viewer: &Viewer) -> bool {
        entity == viewer.root
            || viewer.has_children && self.ancestors(entity).any(|above| above == viewer.root)
    }
}

/// Something that can be sensed.
#[derive(Clone, Copy, Debug, PartialEq)]
#[non_exhaustive]
pub struct Body<Handle> {
    /// Its entity.
    pub entity: Entity,
    /// Its pose in the world. A segment's position is its middle.
    pub pose: Pose,
    /// Its tag, own or inherited.
    pub tag: Tag,
    /// Its place among bodies at the same distance.
    pub tie_break: TieBreak,
    /// What its space needs to find its shape again.
    pub handle: Handle,
}

impl<Handle> Body<Handle> {
    /// Describes a body, for a game that implements [`Space`].
    pub fn new(entity: Entity, pose: Pose, tag: Tag, tie_break: TieBreak, handle: Handle) -> Self {
        Self { entity, pose, tag, tie_break, handle }
    }

    /// Orders bodies at the same distance: by [`TieBreak`], then by X, Y and Z, then by tag, and
    /// only then by entity.
    pub fn break_tie(&self, other: &Self) -> Ordering {
        let key = |body: &Self| {
            (body.tie_break, body.pose.position.to_array(), body.tag, body.entity.index_u32())
        };
        key(self).partial_cmp(&key(other)).unwrap_or(Ordering::Equal)
    }
}

/// A box along the world's axes.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Bounds {
    /// The lowest corner.
    pub min: Vec3,
    /// The highest corner.
    pub max: Vec3,
}

impl Bounds {
    /// The box that reaches `half_size` to each side of `center`.
    #[inline]
    pub fn around(center: Vec3, half_size: Vec3) -> Self {
        Self { min: center - half_size, max: center + half_size }
    }

    /// Grown by `margin`, and by more than rounding can have taken from it.
    #[inline]
    pub(crate) fn padded(self, margin: f32) -> Self {
        let largest = self.min.abs().max(self.max.abs()).max_element() + margin;
        let margin = Vec3::splat(margin + largest * 2e-6);
        Self { min: self.min - margin, max: self.max + margin }
    }

    #[inline]
    pub(crate) fn overlaps(&self, other: &Self) -> bool {
        self.min.cmple(other.max).all() && other.min.cmple(self.max).all()
    }
}

/// A box that may be turned.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Region {
    /// Its middle and its rotation.
    pub pose: Pose,
    /// Half of its size along each of its own axes.
    pub half_size: Vec3,
}

impl Region {
    /// The smallest bounds that hold it.
    #[inline]
    pub fn bounds(&self) -> Bounds {
        let reach = combine(&unsigned(&self.pose.axes()), self.half_size);
        Bounds::around(self.pose.position, reach)
    }
}

/// One ray of a [`Fan`].
#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub struct Ray {
    /// Its direction, of unit length.
    pub direction: Vec3,
    /// How far it goes. A hit at exactly this distance counts.
    pub length: f32,
    /// The radius of the sphere or circle that is cast, or 0 for a thin ray.
    pub radius: f32,
}

/// Rays from one point.
#[derive(Clone, Copy, Debug)]
#[non_exhaustive]
pub struct Fan<'a> {
    /// Where they all start.
    pub origin: Vec3,
    /// The rays.
    pub rays: &'a [Ray],
    /// The layers that they hit.
    pub layers: u32,
    /// Whether a body that a ray overlaps at its start is hit at distance 0, or passed through.
    pub hit_from_inside: bool,
    /// Of two bodies at the same distance, the one whose tag is earlier here is hit.
    pub tags: &'a [Tag],
}

impl<'a> Fan<'a> {
    /// Rays that hit every layer, and pass through what they start in.
    pub fn new(origin: Vec3, rays: &'a [Ray]) -> Self {
        Self { origin, rays, layers: u32::MAX, hit_from_inside: false, tags: &[] }
    }

    /// Whether `body` is hit in place of `other`, at the same distance.
    pub fn prefers<Handle>(&self, body: &Body<Handle>, other: &Body<Handle>) -> bool {
        let slot = |tag| self.tags.iter().take_while(|listed| **listed != tag).count();
        slot(body.tag).cmp(&slot(other.tag)).then_with(|| body.break_tie(other)).is_lt()
    }
}

/// What a ray met.
#[derive(Clone, Copy, Debug, PartialEq)]
#[non_exhaustive]
pub struct RayHit {
    /// The body's entity.
    pub entity: Entity,
    /// Its tag.
    pub tag: Tag,
    /// How far the ray, or the middle of its sphere, had travelled.
    pub distance: f32,
}

impl RayHit {
    /// Describes a hit, for a game that implements [`Space`].
    pub fn new(entity: Entity, tag: Tag, distance: f32) -> Self {
        Self { entity, tag, distance }
    }
}
