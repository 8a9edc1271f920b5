//! Computes one agent's list: finds the nearest bodies, and writes their features.

use super::nearest::Nearest;
use super::{EntityFeature, EntityListSettings, Neighbor};
use crate::labels::TagList;
use crate::readings::Reading;
use crate::{Bounds, Perception, Pose, Space, Viewer};
use bevy_ecs::entity::Entity;
use bevy_math::{Quat, Vec3};
use throng::Cursor;

/// The game's own features, bound to what they read.
pub(super) struct Extension<Lists, Write> {
    pub(super) width: usize,
    pub(super) lists: Lists,
    pub(super) write: Write,
}

#[derive(Debug)]
pub(super) struct Lister {
    settings: EntityListSettings,
    tags: TagList,
    /// The floats in an entity's ready-made features.
    width: usize,
}

impl Perception for Lister {
    #[inline]
    fn write(&self, space: &impl Space, viewer: &Viewer, cursor: &mut Cursor) {
        let none =
            Extension { width: 0, lists: |_| true, write: |_: &Neighbor, _: &mut Cursor| {} };
        self.list(space, viewer, none, cursor, None);
    }
}

impl Lister {
    pub(super) fn new(settings: EntityListSettings, is_planar: bool) -> Self {
        let width_of = |feature: &EntityFeature| match feature {
            EntityFeature::Present | EntityFeature::Distance => 1,
            EntityFeature::Position | EntityFeature::Heading => 3 - usize::from(is_planar),
            EntityFeature::Tag => settings.tags.len(),
        };
        let width = settings.features.iter().map(width_of).sum();
        Self { tags: TagList::new(&settings.tags), settings, width }
    }

    pub(super) fn settings(&self) -> &EntityListSettings {
        &self.settings
    }

    pub(super) fn max_entities(&self) -> usize {
        self.settings.max_entities
    }

    pub(super) fn width(&self) -> usize {
        self.width
    }

    #[inline]
    pub(super) fn list<S: Space>(
        &self,
        space: &S,
        viewer: &Viewer,
        extension: Extension<impl Fn(Entity) -> bool, impl Fn(&Neighbor, &mut Cursor)>,
        cursor: &mut Cursor,
        reading: Option<&mut Reading>,
    ) {
        let wanted = self.settings.max_entities;
        let mut nearest = Nearest::new(wanted);
        self.find(space, viewer, &extension.lists, &mut nearest);
        let rotation = if self.settings.turns { viewer.pose.rotation } else { Quat::IDENTITY };
        let frame = &Pose { rotation, ..viewer.pose };
        for (squared, body) in nearest.iter() {
            let pose = frame.relative(&body.pose);
            let distance = squared.sqrt();
            let neighbor =
                Neighbor { viewer, entity: body.entity, tag: body.tag, pose, distance, frame };
            self.write_features(&neighbor, S::PLANAR, cursor);
            (extension.write)(&neighbor, cursor);
        }
        // Not all that remains: features of the wrong width must leave the field the wrong length.
        cursor.zeros((wanted - nearest.iter().len()) * (self.width + extension.width));
        if let Some(reading) = reading {
            reading.entities.reserve(wanted);
            reading.entities.extend(nearest.iter().map(|(_, body)| body.entity));
            reading.eye = viewer.pose.position;
            reading.places.reserve(wanted);
            reading.places.extend(nearest.iter().map(|(_, body)| body.pose.position));
        }
    }

    /// Searches a small radius first, so that a long range in a dense crowd costs little.
    fn find<S: Space>(
        &self,
        space: &S,
        viewer: &Viewer,
        lists: impl Fn(Entity) -> bool,
        nearest: &mut Nearest<S::Handle>,
    ) {
        let EntityListSettings { max_entities, range, layers, .. } = self.settings;
        let mut radius = space.radius_holding(viewer, max_entities + max_entities / 2 + 4);
        loop {
            radius = if radius > 0.0 && 1.25 * radius < range { radius } else { range };
            let bounds = Bounds::around(viewer.pose.position, Vec3::splat(radius)).padded(0.0);
            space.for_each_near(viewer, layers, bounds, |body| {
                let squared = body.pose.position.distance_squared(viewer.pose.position);
                if squared <= radius * radius
                    && (self.settings.tags.is_empty() || self.tags.slot(body.tag).is_some())
                {
                    nearest.offer(squared, body, || lists(body.entity));
                }
            });
            if nearest.is_full() || radius == range {
                return;
            }
            nearest.clear();
            radius *= 2.0;
        }
    }

    #[inline]
    fn write_features(&self, neighbor: &Neighbor, is_planar: bool, cursor: &mut Cursor) {
        let range = self.settings.range;
        for feature in &self.settings.features {
            match feature {
                EntityFeature::Present => cursor.push(1.0),
                EntityFeature::Position if is_planar => {
                    cursor.push(neighbor.pose.position.truncate() / range)
                }
                EntityFeature::Position => cursor.push(neighbor.pose.position / range),
                EntityFeature::Distance => cursor.push(neighbor.distance / range),
                EntityFeature::Heading if is_planar => {
                    cursor.push(neighbor.pose.rotate(Vec3::Y).truncate())
                }
                EntityFeature::Heading => cursor.push(neighbor.pose.rotate(Vec3::NEG_Z)),
                EntityFeature::Tag => {
                    cursor.one_hot(self.tags.slot(neighbor.tag), self.settings.tags.len())
                }
            };
        }
    }
}
