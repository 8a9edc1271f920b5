//! A map of the tags around an agent, laid out as ML-Agents' grid sensor.

mod painter;

use crate::describe;
use crate::error::{LONGEST, SHORTEST, each_within, fits_in_a_row, within};
use crate::labels::tag_names;
use crate::missing_tags::MissingTags;
use crate::perception::Recorder;
use crate::readings::SpareReadings;
use crate::settings::settings;
use crate::space::SpaceOf;
use crate::{Mount, SensorError, Space, Space2d, Space3d, SpaceParam};
use bevy_ecs::prelude::*;
use bevy_ecs::system::SystemParamItem;
use painter::Painter;
use serde::{Deserialize, Serialize};
use std::marker::PhantomData;
use std::sync::Arc;
use throng::{Description, FieldRows, Sensor, Shape};

/// What a cell of a grid says about the bodies that touch it.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[cfg_attr(feature = "reflect", derive(bevy_reflect::Reflect))]
#[non_exhaustive]
pub enum GridEncoding {
    /// A 1 in the channel of one body: the one whose bounds, at their point nearest to the middle
    /// of the cell, are nearest to the agent. In a tie, the tag that is listed first wins.
    #[default]
    OneHot,
    /// In each channel, the number of bodies with that tag.
    Counting,
}

settings! {
    /// The settings of a [`GridSensor`]. The defaults are ML-Agents'.
    pub struct GridSettings {
        /// The tag of each channel; there must be at least one. Other bodies are not seen.
        tags: Vec<String> = Vec::new() => tag_names(),
        /// The number of cells across and along the agent, up to 1,024. The default is 16 by 16.
        cells: [usize; 2] = [16, 16] => each_within(1..=1024),
        /// The size of a cell, across and along the agent. The default is 1 by 1.
        cell_size: [f32; 2] = [1.0, 1.0] => each_within(SHORTEST..=LONGEST),
        /// In 3-D, how far the cells reach above and below the agent. The default is 0.01.
        half_height: f32 = 0.01 => within(0.0..=LONGEST),
        /// Whether it turns with the agent, as it does by default, or keeps to the world's axes.
        turns: bool = true,
        /// One-hot, which is the default, or counting.
        encoding: GridEncoding = GridEncoding::OneHot,
        /// The layers that it sees, one bit each. The default is all.
        layers: u32 = u32::MAX,
    }
    where check_channels
}

impl GridSettings {
    fn check_channels(&self) -> Result<(), SensorError> {
        if self.tags.is_empty() {
            return Err(SensorError("a grid needs at least one name in `tags`".into()));
        }
        fits_in_a_row(&[self.tags.len(), self.cells[0], self.cells[1]])
    }

    fn describe(&self, is_planar: bool) -> Description {
        let Self { ref tags, cells, cell_size, half_height, turns, encoding, layers } = *self;
        let description =
            describe::spatial_sensor("grid", is_planar, describe::planes(tags, cells))
                .setting("tags", tags)
                .setting("cells", cells)
                .setting("turns", turns)
                .setting("encoding", encoding)
                .scale("cell_size", cell_size)
                .scale("layers", layers);
        if is_planar { description } else { description.scale("half_height", half_height) }
    }

    /// How far the middle of a cell is to the right of the agent, and how far ahead of it.
    #[inline]
    pub fn cell_offset(&self, row: usize, column: usize) -> [f32; 2] {
        let from_middle = |index: usize, axis: usize| {
            (index as i32 as f32 - 0.5 * (self.cells[axis] as i32 - 1) as f32)
                * self.cell_size[axis]
        };
        [0.0 - from_middle(row, 0), from_middle(column, 1)]
    }
}

/// A grid of the [`Detectable`](crate::Detectable)s in the XY plane. Ahead is +Y.
pub type GridSensor2d = GridSensor<Space2d<'static, 'static>>;
/// A grid of the [`Detectable`](crate::Detectable)s in 3-D, level with the agent. Ahead is -Z.
pub type GridSensor3d = GridSensor<Space3d<'static, 'static>>;

/// Writes `[tag, row, column]` for a grid of cells about the agent. Row 0 is the right edge, and
/// columns run from behind the agent to ahead of it.
///
/// A body is in every cell that its shape touches. The agent and its descendants are left out, and
/// its scale does not change the grid.
///
/// ```
/// # use {throng::prelude::*, throng_sensors::*};
/// let map = GridSensor2d::new(GridSettings::default().tags(["food", "wall"]).cells([8, 8]))?;
/// assert_eq!(map.shape().dims(), [2, 8, 8]);
/// # Ok::<(), SensorError>(())
/// ```
#[derive(Debug)]
pub struct GridSensor<S> {
    painter: Arc<Painter>,
    mount: Mount,
    missing_tags: MissingTags,
    space: PhantomData<fn() -> S>,
}

impl<S: SpaceParam> GridSensor<S> {
    /// # Errors
    /// If a setting is past its limit, or there is no tag.
    pub fn new(settings: GridSettings) -> Result<Self, SensorError> {
        settings.check()?;
        let missing_tags = MissingTags::new(&settings.tags, settings.layers);
        let painter = Arc::new(Painter::new(settings));
        Ok(Self { painter, mount: Mount::default(), missing_tags, space: PhantomData })
    }

    /// Puts the sensor somewhere else on the agent.
    #[must_use]
    pub fn mounted(self, mount: Mount) -> Self {
        Self { mount, ..self }
    }
}

impl<S: SpaceParam> Sensor for GridSensor<S> {
    type Param = (S, Recorder<'static, 'static>);

    fn shape(&self) -> Shape {
        let settings = self.painter.settings();
        [settings.tags.len(), settings.cells[0], settings.cells[1]].into()
    }

    fn describe(&self) -> Option<Description> {
        Some(self.mount.describe(self.painter.settings().describe(SpaceOf::<S>::PLANAR)))
    }

    fn install(&mut self, world: &mut World) {
        SpaceOf::<S>::install(world);
        world.init_resource::<SpareReadings>();
    }

    fn sense(&mut self, (mut space, mut recorder): SystemParamItem<Self::Param>, rows: FieldRows) {
        recorder.sense(&mut space, &self.mount, rows, |space, viewer, cursor, reading| {
            self.painter.paint(space, viewer, cursor, reading);
        });
    }

    fn capture(
        &mut self,
        (mut space, mut recorder): SystemParamItem<Self::Param>,
        rows: FieldRows,
    ) {
        self.missing_tags.watch(&space, &rows);
        recorder.capture(
            &mut space,
            &self.mount,
            rows,
            &self.painter,
            |space, viewer, cursor, reading| {
                self.painter.paint(space, viewer, cursor, reading);
            },
        );
    }
}
