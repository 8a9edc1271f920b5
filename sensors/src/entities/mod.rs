//! A list of the nearest entities, laid out as ML-Agents' buffer sensor.

mod features;
mod lister;
mod nearest;

pub use features::{CustomFeatures, EntityFeature, Neighbor};

use crate::describe;
use crate::error::{LONGEST, SHORTEST, within};
use crate::labels::tag_names;
use crate::missing_tags::MissingTags;
use crate::perception::Recorder;
use crate::readings::{Reading, SpareReadings};
use crate::settings::settings;
use crate::space::SpaceOf;
use crate::{Mount, SensorError, Space, Space2d, Space3d, SpaceParam, Viewer};
use bevy_ecs::prelude::*;
use bevy_ecs::system::SystemParamItem;
use features::FromComponent;
use lister::{Extension, Lister};
use nearest::MAX_ENTITIES;
use std::any::TypeId;
use std::marker::PhantomData;
use std::sync::Arc;
use throng::{Cursor, Description, FieldRows, Sensor, Shape};

settings! {
    /// The settings of an [`EntityListSensor`].
    pub struct EntityListSettings {
        /// The rows of the list, up to 256. The default is 8.
        max_entities: usize = 8 => within(1..=MAX_ENTITIES),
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

    fn describe(&self, is_planar: bool, custom: Description) -> Description {
        let Self { max_entities, range, ref tags, ref features, turns, layers } = *self;
        let vector = || describe::vector(if is_planar { 2 } else { 3 });
        let row = features.iter().fold(Description::default(), |row, feature| match feature {
            EntityFeature::Present => row.column("present"),
            EntityFeature::Position => row.member("position", vector()),
            EntityFeature::Distance => row.column("distance"),
            EntityFeature::Heading => row.member("heading", vector()),
            EntityFeature::Tag => row.member("tag", describe::columns(tags)),
        });
        // Without a one-hot, the tags only choose who is listed, and their order means nothing.
        let mut tags = tags.clone();
        if !features.contains(&EntityFeature::Tag) {
            tags.sort();
        }
        // As a setting, the game's own columns are compared even if another setting is accepted.
        let own_columns =
            Vec::from_iter((0..custom.width()).filter_map(|at| custom.column_name(at)));
        let rows = row.member("custom", custom).repeated(max_entities);
        describe::spatial_sensor("entity list", is_planar, rows)
            .setting("custom", own_columns)
            .setting("max_entities", max_entities)
            .setting("tags", tags)
            .setting("features", features)
            .setting("turns", turns)
            .scale("range", range)
            .scale("layers", layers)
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
    lister: Arc<Lister>,
    mount: Mount,
    missing_tags: MissingTags,
    custom: Custom,
    space: PhantomData<fn() -> S>,
}

impl<S: SpaceParam> EntityListSensor<S> {
    /// # Errors
    /// If a setting is past its limit.
    pub fn new(settings: EntityListSettings) -> Result<Self, SensorError> {
        settings.check()?;
        let missing_tags = MissingTags::new(&settings.tags, settings.layers);
        let lister = Arc::new(Lister::new(settings, SpaceOf::<S>::PLANAR));
        Ok(Self { lister, mount: Mount::default(), missing_tags, custom: (), space: PhantomData })
    }

    /// Ends each row with the game's own features. They read the `World`, so the list is then
    /// written in Observe and not by the batch.
    pub fn with<Custom: CustomFeatures>(self, custom: Custom) -> EntityListSensor<S, Custom> {
        let Self { lister, mount, missing_tags, .. } = self;
        EntityListSensor { lister, mount, missing_tags, custom, space: PhantomData }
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
    /// Puts the sensor somewhere else on the agent.
    #[must_use]
    pub fn mounted(self, mount: Mount) -> Self {
        Self { mount, ..self }
    }

    fn write(
        &self,
        (space, query): (&impl Space, &Query<Custom::Data>),
        viewer: &Viewer,
        cursor: &mut Cursor,
        reading: Option<&mut Reading>,
    ) {
        let extension = Extension {
            width: self.custom.width(),
            lists: |other| self.custom.lists(query, viewer.entity, other),
            write: |neighbor: &Neighbor, cursor: &mut Cursor| {
                self.custom.write(query, neighbor, cursor)
            },
        };
        self.lister.list(space, viewer, extension, cursor, reading);
    }
}

impl<S: SpaceParam, Custom: CustomFeatures> Sensor for EntityListSensor<S, Custom> {
    type Param = (S, Query<'static, 'static, Custom::Data>, Recorder<'static, 'static>);

    fn shape(&self) -> Shape {
        [self.lister.max_entities(), self.lister.width().saturating_add(self.custom.width())].into()
    }

    fn describe(&self) -> Option<Description> {
        let mut custom = self.custom.describe().unwrap_or_default();
        if custom.width() == 0 && self.custom.width() > 0 {
            custom = custom.member("", describe::array(&[self.custom.width()]));
        }
        Some(self.mount.describe(self.lister.settings().describe(SpaceOf::<S>::PLANAR, custom)))
    }

    fn install(&mut self, world: &mut World) {
        SpaceOf::<S>::install(world);
        world.init_resource::<SpareReadings>();
    }

    fn sense(
        &mut self,
        (mut space, query, mut recorder): SystemParamItem<Self::Param>,
        rows: FieldRows,
    ) {
        recorder.sense(&mut space, &self.mount, rows, |space, viewer, cursor, reading| {
            self.write((space, &query), viewer, cursor, reading);
        });
    }

    fn capture(&mut self, param: SystemParamItem<Self::Param>, rows: FieldRows) {
        self.missing_tags.watch(&param.0, &rows);
        if TypeId::of::<Custom>() != TypeId::of::<()>() {
            return self.sense(param, rows);
        }
        let (mut space, query, mut recorder) = param;
        recorder.capture(
            &mut space,
            &self.mount,
            rows,
            &self.lister,
            |space, viewer, cursor, reading| {
                self.write((space, &query), viewer, cursor, reading);
            },
        );
    }
}
