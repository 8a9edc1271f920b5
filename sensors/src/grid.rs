//! A map of the tags around an agent, laid out as ML-Agents' grid sensor.

use crate::error::{LONGEST, SHORTEST, each_within, fits_in_a_row, within};
use crate::index::is_near_box;
use crate::labels::{TagList, tag_names};
use crate::pose::{combine, project, unsigned};
use crate::readings::{GridCells, Reading, Recorder, SpareReadings};
use crate::settings::settings;
use crate::space::SpaceOf;
use crate::{Body, Bounds, Pose, Region, SensorError, Space, Space2d, Space3d, SpaceParam, Viewer};
use bevy_ecs::prelude::*;
use bevy_ecs::system::SystemParamItem;
use bevy_math::{Quat, Vec2, Vec3};
use serde::{Deserialize, Serialize};
use std::marker::PhantomData;
use std::ops::Range;
use throng::{FieldRows, Sensor, Shape};

/// A small grid takes about a microsecond, and waking a worker some tens.
const FEWEST_ROWS_IN_A_CHUNK: usize = 32;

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
    settings: GridSettings,
    tags: TagList,
    space: PhantomData<fn() -> S>,
}

/// A grid where it stands in the world.
struct Placed {
    whole: Region,
    /// Right, ahead and up.
    axes: [Vec3; 3],
    cell_half_size: Vec3,
}

impl<S: SpaceParam> GridSensor<S> {
    /// # Errors
    /// If a setting is past its limit, or there is no tag.
    pub fn new(settings: GridSettings) -> Result<Self, SensorError> {
        settings.check()?;
        Ok(Self { tags: TagList::new(&settings.tags), settings, space: PhantomData })
    }

    fn place(&self, viewer: &Viewer) -> Placed {
        let GridSettings { cells, cell_size, half_height, turns, .. } = self.settings;
        let pose =
            if turns { viewer.pose } else { Pose { rotation: Quat::IDENTITY, ..viewer.pose } };
        let is_planar = SpaceOf::<S>::PLANAR;
        let half_size = |cells: [usize; 2]| {
            let [across, along] = [0, 1].map(|axis| 0.5 * cells[axis] as f32 * cell_size[axis]);
            if is_planar {
                Vec3::new(across, along, 0.0)
            } else {
                Vec3::new(across, half_height, along)
            }
        };
        let [x, y, z] = pose.axes();
        Placed {
            whole: Region { pose, half_size: half_size(cells) },
            axes: if is_planar { [x, y, z] } else { [x, -z, y] },
            cell_half_size: half_size([1, 1]),
        }
    }

    fn record(&self, grid: &Placed, field: &[f32], reading: &mut Reading) {
        let GridSettings { cells: counts @ [height, width], cell_size, .. } = self.settings;
        let (eye, plane) = (grid.whole.pose.position, height * width);
        let edges = [0, 1].map(|axis| grid.axes[axis] * cell_size[axis]);
        (reading.grid, reading.cells) = (Some(grid.whole), Some(GridCells { counts, edges }));
        reading.eye = eye;
        let is_occupied = |cell: &usize| field[*cell..].iter().step_by(plane).any(|&it| it != 0.0);
        reading.places.reserve(plane);
        reading.places.extend((0..plane).filter(is_occupied).map(|cell| {
            let offset = Vec2::from(self.settings.cell_offset(cell / width, cell % width));
            eye + combine(&grid.axes, offset.extend(0.0))
        }));
    }

    /// The cells along an axis that may be within `reach` of a point, measured from the grid's middle.
    #[inline(always)]
    fn cells_near(&self, axis: usize, middle: f32, reach: f32) -> Range<usize> {
        let (cells, size) = (self.settings.cells[axis] as i32, self.settings.cell_size[axis]);
        let cell = |along: f32| along / size + 0.5 * cells as f32;
        let (first, end) = (cell(middle - reach) - 0.01, cell(middle + reach) + 1.01);
        (first as i32).max(0) as usize..(end as i32).clamp(0, cells) as usize
    }

    /// Enters a body in the cells that it touches.
    #[inline]
    fn mark<Of: Space>(&self, space: &Of, grid: &Placed, body: &Body<Of::Handle>, out: &mut [f32]) {
        let Some(channel) = self.tags.slot(body.tag) else { return };
        let GridSettings { cells: [height, width], cell_size, half_height, encoding, .. } =
            self.settings;
        let (pose, bounds, radius) = (grid.whole.pose, space.bounds(body), space.radius(body));
        // To the right, ahead and up.
        let (middle, reach) = match radius {
            Some(radius) => {
                (project(&grid.axes, body.pose.position - pose.position), Vec3::splat(radius))
            }
            None => {
                let Bounds { min, max } = bounds.padded(0.0);
                let middle = project(&grid.axes, 0.5 * (min + max) - pose.position);
                (middle, project(&unsigned(&grid.axes), 0.5 * (max - min)))
            }
        };
        let half_size = Vec3::new(0.5 * cell_size[0], 0.5 * cell_size[1], half_height);
        let columns = self.cells_near(1, middle.y, reach.y);
        for row in self.cells_near(0, -middle.x, reach.x) {
            for column in columns.clone() {
                let offset = Vec2::from(self.settings.cell_offset(row, column)).extend(0.0);
                let position = pose.position + combine(&grid.axes, offset);
                let touches = match radius {
                    Some(radius) => is_near_box(middle - offset, half_size, radius),
                    None => space.touches(
                        body,
                        &Region { pose: Pose { position, ..pose }, half_size: grid.cell_half_size },
                    ),
                };
                let (cell, plane) = (row * width + column, height * width);
                match encoding {
                    _ if !touches => {}
                    GridEncoding::Counting => out[channel * plane + cell] += 1.0,
                    GridEncoding::OneHot => {
                        let nearest = position.max(bounds.min).min(bounds.max);
                        claim(
                            &mut out[cell..],
                            plane,
                            channel,
                            nearest.distance_squared(pose.position),
                        );
                    }
                }
            }
        }
    }
}

/// Gives a cell to `channel`, unless a nearer body has it. The cell's channels are `plane` apart.
///
/// Until all bodies are in, the winner's channel holds its negated distance, which even at 0 has a
/// bit set. So the field is its own scratch space.
#[inline]
fn claim(cell: &mut [f32], plane: usize, channel: usize, distance: f32) {
    let (mut holder, mut rest) = (0, &mut *cell);
    while let Some(value) = rest.first_mut() {
        if value.is_sign_negative() {
            if (-*value, holder) <= (distance, channel) {
                return;
            }
            *value = 0.0;
        }
        (holder, rest) = (holder + 1, rest.get_mut(plane..).unwrap_or_default());
    }
    cell[channel * plane] = -distance;
}

impl<S: SpaceParam> Sensor for GridSensor<S> {
    type Param = (S, Recorder<'static, 'static>);

    fn shape(&self) -> Shape {
        [self.settings.tags.len(), self.settings.cells[0], self.settings.cells[1]].into()
    }

    fn install(&mut self, world: &mut World) {
        SpaceOf::<S>::install(world);
        world.init_resource::<SpareReadings>();
    }

    fn sense(
        &mut self,
        (mut space, mut recorder): SystemParamItem<Self::Param>,
        mut rows: FieldRows,
    ) {
        space.prepare(&rows);
        let readings_of = recorder.of_field(rows.name());
        rows.par_for_each_by(FEWEST_ROWS_IN_A_CHUNK, |entity, cursor| {
            let Some(viewer) = space.viewer(entity) else { return };
            let (grid, out) = (self.place(&viewer), cursor.rest());
            let bounds = grid.whole.bounds().padded(0.0);
            space.for_each_near(&viewer, self.settings.layers, bounds, |body| {
                self.mark(&space, &grid, body, out);
            });
            if self.settings.encoding == GridEncoding::OneHot {
                out.iter_mut().for_each(|value| *value = f32::from(value.is_sign_negative()));
            }
            if let Some((readings, field)) = readings_of(entity) {
                readings.keep(field, |reading| self.record(&grid, out, reading));
            }
        });
    }
}
