//! A list of the nearest entities, laid out as ML-Agents' buffer sensor.

mod features;
mod nearest;

pub use features::{CustomFeatures, EntityFeature, Neighbor};

use crate::error::{LONGEST, SHORTEST, within};
use crate::labels::{TagList, tag_names};
use crate::readings::{Recorder, SpareReadings};
use crate::settings::settings;
use crate::space::SpaceOf;
use crate::{Bounds, Pose, SensorError, Space, Space2d, Space3d, SpaceParam, Viewer};
use bevy_ecs::prelude::*;
use bevy_ecs::system::SystemParamItem;
use bevy_math::{Quat, Vec3};
use features::FromComponent;
use nearest::{MOST_ENTITIES, Nearest};
use std::marker::PhantomData;
use throng::{Cursor, FieldRows, Sensor, Shape};

/// A short list takes about half a microsecond, and waking a worker some tens.
const FEWEST_ROWS_IN_A_CHUNK: usize = 64;

settings! {
    /// The settings of an [`EntityListSensor`].
    pub struct EntityListSettings {
        /// The rows of the list, up to 256. The default is 8.
        max_entities: usize = 8 => within(1..=MOST_ENTITIES),
        /// How far an entity's position can be from the agent's. The default is 20.
        range: f32 = 20.0 => within(SHORTEST..=LONGEST),
        /// The tags that are listed. With none, which is the default, every body is.
        tags: Vec<String> = Vec::new() => tag_names(),
        /// What each row starts with, in order. The default is `Present` and `Position`.
        features: Vec<EntityFeature> = vec![EntityFeature::Present, EntityFeature::Position],
        /// Whether positions and headings are along the agent's axes, as by default, or the world's.
        turns: bool = true,
        /// The layers that it sees, one bit each. The default is all.
        layers: u32 = u32::MAX,
    }
    where check_features
}

impl EntityListSettings {
    fn check_features(&self) -> Result<(), SensorError> {
        let features = &self.features;
        if let Some(index) = (0..features.len()).find(|&at| features[..at].contains(&features[at]))
        {
            return Err(SensorError(format!("`features` lists `{:?}` twice", features[index])));
        }
        if features.contains(&EntityFeature::Tag) && self.tags.is_empty() {
            return Err(SensorError("the feature `Tag` needs at least one name in `tags`".into()));
        }
        Ok(())
    }
}

/// A list of the nearest [`Detectable`](crate::Detectable)s in the XY plane.
pub type EntityListSensor2d<Custom = ()> = EntityListSensor<Space2d<'static, 'static>, Custom>;
/// A list of the nearest [`Detectable`](crate::Detectable)s in 3-D.
pub type EntityListSensor3d<Custom = ()> = EntityListSensor<Space3d<'static, 'static>, Custom>;

/// Writes `[max_entities, features]`: a row for each of the nearest entities, nearest first, and
/// then rows of zeros.
///
/// Distance is between positions, whatever the shapes are; [`Body::break_tie`](crate::Body::break_tie)
/// orders equal ones. The agent and its descendants are left out.
///
/// ```
/// # use {bevy_ecs::prelude::*, throng::prelude::*, throng_sensors::*};
/// #[derive(Component)]
/// struct Health(f32);
///
/// let others = EntityListSensor2d::new(EntityListSettings::default().max_entities(5))?
///     .with_component(1, |health: &Health, _, cursor| {
///         cursor.push(health.0);
///     });
/// assert_eq!(others.shape().dims(), [5, 1 + 2 + 1]);
/// # Ok::<(), SensorError>(())
/// ```
#[derive(Debug)]
pub struct EntityListSensor<S, Custom = ()> {
    settings: EntityListSettings,
    tags: TagList,
    custom: Custom,
    space: PhantomData<fn() -> S>,
}

impl<S: SpaceParam> EntityListSensor<S> {
    /// # Errors
    /// If a setting is past its limit.
    pub fn new(settings: EntityListSettings) -> Result<Self, SensorError> {
        settings.check()?;
        Ok(Self { tags: TagList::new(&settings.tags), settings, custom: (), space: PhantomData })
    }

    /// Ends each row with the game's own features.
    pub fn with<Custom: CustomFeatures>(self, custom: Custom) -> EntityListSensor<S, Custom> {
        EntityListSensor { settings: self.settings, tags: self.tags, custom, space: PhantomData }
    }

    /// Lists only the entities with a `C`, and ends each row with `width` floats that `write` appends.
    pub fn with_component<C: Component>(
        self,
        width: usize,
        write: impl Fn(&C, &Neighbor, &mut Cursor) + Send + Sync + 'static,
    ) -> EntityListSensor<S, impl CustomFeatures> {
        self.with(FromComponent { width, write, component: PhantomData })
    }
}

impl<S: SpaceParam, Custom: CustomFeatures> EntityListSensor<S, Custom> {
    fn floats_per_entity(&self) -> usize {
        let width = |feature: &EntityFeature| match feature {
            EntityFeature::Present | EntityFeature::Distance => 1,
            EntityFeature::Position | EntityFeature::Heading => {
                3 - usize::from(SpaceOf::<S>::PLANAR)
            }
            EntityFeature::Tag => self.settings.tags.len(),
        };
        self.settings.features.iter().map(width).sum::<usize>().saturating_add(self.custom.width())
    }

    /// Searches a small radius first, so that a long range in a dense crowd costs little.
    fn find<Of: Space>(
        &self,
        space: &Of,
        query: &Query<Custom::Data>,
        viewer: &Viewer,
        nearest: &mut Nearest<Of::Handle>,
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
                    nearest.offer(squared, body, || {
                        self.custom.lists(query, viewer.entity, body.entity)
                    });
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
    fn write_features(&self, neighbor: &Neighbor, cursor: &mut Cursor) {
        let (is_planar, range) = (SpaceOf::<S>::PLANAR, self.settings.range);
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

impl<S: SpaceParam, Custom: CustomFeatures> Sensor for EntityListSensor<S, Custom> {
    type Param = (S, Query<'static, 'static, Custom::Data>, Recorder<'static, 'static>);

    fn shape(&self) -> Shape {
        [self.settings.max_entities, self.floats_per_entity()].into()
    }

    fn install(&mut self, world: &mut World) {
        SpaceOf::<S>::install(world);
        world.init_resource::<SpareReadings>();
    }

    fn sense(
        &mut self,
        (mut space, query, mut recorder): SystemParamItem<Self::Param>,
        mut rows: FieldRows,
    ) {
        space.prepare(&rows);
        let readings_of = recorder.of_field(rows.name());
        let (wanted, width) = (self.settings.max_entities, self.floats_per_entity());
        rows.par_for_each_by(FEWEST_ROWS_IN_A_CHUNK, |entity, cursor| {
            let Some(viewer) = &space.viewer(entity) else { return };
            let mut nearest = Nearest::new(wanted);
            self.find(&space, &query, viewer, &mut nearest);
            let rotation = if self.settings.turns { viewer.pose.rotation } else { Quat::IDENTITY };
            let frame = &Pose { rotation, ..viewer.pose };
            for (squared, body) in nearest.iter() {
                let (pose, distance) = (frame.relative(&body.pose), squared.sqrt());
                let neighbor =
                    Neighbor { viewer, entity: body.entity, tag: body.tag, pose, distance, frame };
                self.write_features(&neighbor, cursor);
                self.custom.write(&query, &neighbor, cursor);
            }
            // Not all that remains: features of the wrong width must leave the field the wrong length.
            cursor.zeros((wanted - nearest.iter().len()) * width);
            if let Some((readings, field)) = readings_of(entity) {
                readings.keep(field, |reading| {
                    reading.entities.reserve(wanted);
                    reading.entities.extend(nearest.iter().map(|(_, body)| body.entity));
                    reading.eye = viewer.pose.position;
                    reading.places.reserve(wanted);
                    reading.places.extend(nearest.iter().map(|(_, body)| body.pose.position));
                });
            }
        });
    }
}
