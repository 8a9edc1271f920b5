//! Computes one agent's grid: finds the bodies in it, and enters each in the cells that it touches.
//!
//! For a one-hot, the field is its own scratch space. Until all bodies are in, each channel of a
//! cell holds the *claim* of its nearest body: an integer that is higher for a nearer one, or 0.

use super::{GridEncoding, GridSettings};
use crate::index::is_near_box;
use crate::labels::TagList;
use crate::pose::{combine, project, unsigned};
use crate::readings::{GridCells, Reading};
use crate::space::{Tagged, TaggedSearch};
use crate::{Body, Bounds, Perception, Pose, Region, Space, Viewer};
use bevy_math::{Quat, Vec2, Vec3};
use throng::Cursor;
use wide::{f32x4, i32x4};

/// The one-hots of this many cells are settled together.
const CELLS_AT_ONCE: usize = 64;

#[derive(Debug)]
pub(super) struct Painter {
    settings: GridSettings,
    tags: TagList,
}

/// A grid where it stands in the world.
struct Placed {
    whole: Region,
    /// Right, ahead and up.
    axes: [Vec3; 3],
    cell_half_size: Vec3,
}

/// The cells that a body may touch.
struct Patch {
    rows: std::ops::Range<i32>,
    columns: std::ops::Range<i32>,
}

impl Perception for Painter {
    #[inline]
    fn write(&self, space: &impl Space, viewer: &Viewer, cursor: &mut Cursor) {
        self.paint(space, viewer, cursor, None);
    }
}

impl Painter {
    pub(super) fn new(settings: GridSettings) -> Self {
        Self { tags: TagList::new(&settings.tags), settings }
    }

    pub(super) fn settings(&self) -> &GridSettings {
        &self.settings
    }

    #[inline(always)]
    pub(super) fn paint<S: Space>(
        &self,
        space: &S,
        viewer: &Viewer,
        cursor: &mut Cursor,
        reading: Option<&mut Reading>,
    ) {
        let GridSettings { cells: [height, width], layers, encoding, .. } = self.settings;
        let plane = height * width;
        let grid = self.place(viewer, S::PLANAR);
        let field = cursor.rest();
        let search = TaggedSearch { viewer, layers, tags: &self.tags, region: &grid.whole };
        space.for_each_tagged(
            search,
            #[inline(always)]
            |channel, body| {
                let cells = &mut field[channel * plane..][..plane];
                match body {
                    Tagged::Round { middle, radius } => {
                        self.mark_round::<S>(&grid, middle, radius, cells);
                    }
                    Tagged::Any(body) => self.mark(space, &grid, body, cells),
                }
            },
        );
        if encoding == GridEncoding::OneHot {
            settle_claims(field, plane);
        }
        if let Some(reading) = reading {
            self.record(&grid, field, reading);
        }
    }

    #[inline(always)]
    fn place(&self, viewer: &Viewer, is_planar: bool) -> Placed {
        let GridSettings { cells, cell_size, half_height, turns, .. } = self.settings;
        let pose =
            if turns { viewer.pose } else { Pose { rotation: Quat::IDENTITY, ..viewer.pose } };
        let half_size = |cells: [usize; 2]| {
            let [across, along] =
                [0, 1].map(|axis| 0.5 * cells[axis] as i32 as f32 * cell_size[axis]);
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
        let eye = grid.whole.pose.position;
        let plane = height * width;
        let edges = [0, 1].map(|axis| grid.axes[axis] * cell_size[axis]);
        reading.grid = Some(grid.whole);
        reading.cells = Some(GridCells { counts, edges });
        reading.eye = eye;
        let is_occupied = |cell: &usize| field[*cell..].iter().step_by(plane).any(|&it| it != 0.0);
        reading.places.reserve(plane);
        reading.places.extend((0..plane).filter(is_occupied).map(|cell| {
            let offset = Vec2::from(self.settings.cell_offset(cell / width, cell % width));
            eye + combine(&grid.axes, offset.extend(0.0))
        }));
    }

    /// The cells that may be within `reach` of a point to the right of the grid's middle and ahead of it.
    #[inline(always)]
    fn patch_near(&self, middle: Vec3, reach: Vec3) -> Patch {
        let GridSettings { cells, cell_size: [across, along], .. } = self.settings;
        let [height, width] = cells.map(|count| count as i32 as f32);
        let counts = f32x4::from_array([height, height, width, width]);
        let middles = f32x4::from_array([-middle.x, -middle.x, middle.y, middle.y]);
        let edges = middles + f32x4::from_array([-reach.x, reach.x, -reach.y, reach.y]);
        let edges = edges / f32x4::from_array([across, across, along, along]) + counts * 0.5;
        let edges = edges + f32x4::from_array([-0.01, 1.01, -0.01, 1.01]);
        // A NaN fails the first test, and becomes 0.
        let edges = edges.simd_gt(f32x4::ZERO).select(edges, f32x4::ZERO).fast_min(counts);
        let [first_row, end_row, first_column, end_column] = edges.fast_trunc_int().to_array();
        Patch { rows: first_row..end_row, columns: first_column..end_column }
    }

    /// Enters any body in its channel's `cells`.
    #[inline(never)]
    fn mark<S: Space>(&self, space: &S, grid: &Placed, body: &Body<S::Handle>, cells: &mut [f32]) {
        let GridSettings { cells: [_, width], cell_size, half_height, .. } = self.settings;
        let pose = grid.whole.pose;
        let radius = space.radius(body);
        let bounds = space.bounds(body);
        // To the right, ahead and up.
        let (middle, reach) = match radius {
            Some(radius) => {
                (project(&grid.axes, body.pose.position - pose.position), Vec3::splat(radius))
            }
            None => {
                // A half-space's bounds are near the largest float, and any sum of them overflows.
                let limit = Vec3::splat(f32::MAX / 16.0);
                let Bounds { min, max } =
                    Bounds { min: bounds.min.max(-limit), max: bounds.max.min(limit) }.padded(0.0);
                let middle = project(&grid.axes, 0.5 * (min + max) - pose.position);
                (middle, project(&unsigned(&grid.axes), 0.5 * (max - min)))
            }
        };
        let half_size = Vec3::new(0.5 * cell_size[0], 0.5 * cell_size[1], half_height);
        let patch = self.patch_near(middle, reach);
        for row in patch.rows.map(|row| row as usize) {
            for column in patch.columns.clone().map(|column| column as usize) {
                let offset = Vec2::from(self.settings.cell_offset(row, column)).extend(0.0);
                let position = pose.position + combine(&grid.axes, offset);
                let cell =
                    Region { pose: Pose { position, ..pose }, half_size: grid.cell_half_size };
                let touches = match radius {
                    Some(radius) => is_near_box(middle - offset, half_size, radius),
                    None => space.touches(body, &cell),
                };
                if touches {
                    let nearest = position.max(bounds.min).min(bounds.max);
                    let squared = nearest.distance_squared(pose.position);
                    self.enter(
                        &mut cells[row * width + column],
                        i32::MAX.wrapping_sub(squared.to_bits() as i32),
                    );
                }
            }
        }
    }

    /// [`Self::mark`] for a round body, with the same arithmetic on two by two cells at a time.
    #[inline(always)]
    fn mark_round<S: Space>(&self, grid: &Placed, position: Vec3, radius: f32, cells: &mut [f32]) {
        let GridSettings { cells: counts, cell_size, half_height, .. } = self.settings;
        let [height, width] = counts.map(|count| count as i32);
        let eye = grid.whole.pose.position;
        let middle = project(&grid.axes, position - eye);
        let Patch { rows, columns } = self.patch_near(middle, Vec3::splat(radius));
        let above = if S::PLANAR { 0.0 } else { (middle.z.abs() - half_height).max(0.0) };

        let mut first_row = rows.start;
        while first_row < rows.end {
            let mut first_column = columns.start;
            while first_column < columns.end {
                let row = i32x4::from_array([0, 0, 1, 1]) + first_row;
                let column = i32x4::from_array([0, 1, 0, 1]) + first_column;
                let from_middle = |index: i32x4, count: i32, size: f32| {
                    (f32x4::from_i32x4(index) - 0.5 * (count - 1) as f32) * size
                };
                let right = f32x4::ZERO - from_middle(row, height, cell_size[0]);
                let ahead = from_middle(column, width, cell_size[1]);

                let gap =
                    |along: f32x4, size: f32| (along.abs() - 0.5 * size).fast_max(f32x4::ZERO);
                let beside = gap(middle.x - right, cell_size[0]);
                let before = gap(middle.y - ahead, cell_size[1]);
                let squared_gap = beside * beside + before * before + above * above;
                let touches = squared_gap.simd_le(f32x4::splat(radius * radius));
                let is_in_patch =
                    row.simd_lt(i32x4::splat(rows.end)) & column.simd_lt(i32x4::splat(columns.end));

                let squared_along = |axis: usize| {
                    let cell =
                        eye[axis] + (right * grid.axes[0][axis] + ahead * grid.axes[1][axis]);
                    let lowest = f32x4::splat(position[axis] - radius);
                    let highest = f32x4::splat(position[axis] + radius);
                    let way = cell.fast_max(lowest).fast_min(highest) - eye[axis];
                    way * way
                };
                let mut squared = squared_along(0) + squared_along(1);
                if !S::PLANAR {
                    squared += squared_along(2);
                }
                let bits = |lanes: f32x4| wide::bytemuck::cast::<f32x4, i32x4>(lanes);
                let claims = (i32x4::splat(i32::MAX) - bits(squared)) & bits(touches) & is_in_patch;

                // A lane that is outside the patch enters nothing, in some cell that exists.
                let first = (first_row * width + first_column) as usize;
                let steps = [0, 1, width as usize, width as usize + 1];
                for (step, claim) in steps.into_iter().zip(claims.to_array()) {
                    let last = cells.len() - 1;
                    self.enter(&mut cells[(first + step).min(last)], claim);
                }
                first_column += 2;
            }
            first_row += 2;
        }
    }

    /// A claim of 0 changes nothing.
    #[inline(always)]
    fn enter(&self, cell: &mut f32, claim: i32) {
        *cell = match self.settings.encoding {
            GridEncoding::Counting => *cell + f32::from(claim != 0),
            GridEncoding::OneHot => f32::from_bits((cell.to_bits() as i32).max(claim) as u32),
        };
    }
}

/// Gives each cell to the first channel with the highest claim. The channels are `plane` apart.
#[inline(always)]
fn settle_claims(field: &mut [f32], plane: usize) {
    for first in (0..plane).step_by(CELLS_AT_ONCE) {
        let count = CELLS_AT_ONCE.min(plane - first);
        // An empty cell's highest is 1, which no channel has.
        let mut highest = [1; CELLS_AT_ONCE];
        for channel in field.chunks_exact(plane) {
            for (highest, claim) in highest.iter_mut().zip(&channel[first..][..count]) {
                *highest = (*highest).max(claim.to_bits() as i32);
            }
        }
        for channel in field.chunks_exact_mut(plane) {
            for (highest, value) in highest.iter_mut().zip(&mut channel[first..][..count]) {
                let wins = value.to_bits() as i32 == *highest;
                *value = f32::from(wins);
                *highest |= -i32::from(wins);
            }
        }
    }
}
