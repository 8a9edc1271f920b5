//! The uniform cells that one group of bodies is sorted into.
//!
//! A body is in the one cell that holds its middle, so a query is widened by the largest radius.
//! Cells that are neighbours along X are neighbours in memory. The lattice wraps around, so a stray
//! body or a second town far away costs no memory, and does not make the cells coarse.

use super::bodies::Sphere;
use super::spread::Spread;
use crate::Bounds;
use bevy_math::Vec3;
use std::ops::Range;
use wide::{f32x4, i32x4};

/// Fewer than a block's four lanes: a query reads whole rows of cells, and finer rows fit it better.
pub(super) const BODIES_IN_A_CELL: f32 = 3.0;
/// Up to this many bodies share one cell, since 8 blocks are read faster than cells are found.
pub(super) const MAX_BODIES_UNSORTED: usize = 32;
/// Rounding each side up to a power of two takes room.
pub(super) const MAX_CELLS_FOR_A_BODY: usize = 3;
/// Cells are numbered up to here, so that no difference of two overflows.
const MAX_CELL: f32 = (1 << 29) as f32;

/// The first three lanes of each vector are X, Y and Z.
#[derive(Clone, Copy, Debug, Default)]
pub(super) struct Lattice {
    /// The first and last cell that can hold a body, before wrapping.
    lowest: i32x4,
    highest: i32x4,
    /// One less than each side, which is a power of two.
    masks: i32x4,
    cells_in_a_unit: f32,
}

#[inline(always)]
fn lanes(point: Vec3) -> f32x4 {
    f32x4::from_array([point.x, point.y, point.z, 0.0])
}

impl Lattice {
    /// The cell size that suits bodies that are spread evenly.
    pub(super) fn even_cell_size(spread: Spread) -> f32 {
        let mut extents = spread.extents.to_array().map(f64::from);
        extents.sort_unstable_by(f64::total_cmp);
        let [thin, middle, long] = extents;
        let cells = f64::from(spread.bodies / BODIES_IN_A_CELL);
        // A crowd on a floor or along a road fills fewer dimensions than it has.
        let on_a_road = long / cells;
        let on_a_floor = (long * middle / cells).sqrt();
        let in_the_air = libm::cbrt(long * middle * thin / cells);
        on_a_road.max(on_a_floor).max(in_the_air) as f32
    }

    pub(super) fn new(middles: Bounds, extents: Vec3, bodies: usize, cell_size: f32) -> Self {
        let mut lattice = Self { cells_in_a_unit: 1.0 / cell_size.max(1e-6), ..Self::default() };
        lattice.lowest = lattice.unwrapped(lanes(middles.min));
        lattice.highest = lattice.unwrapped(lanes(middles.max));
        let spanned = (lattice.highest - lattice.lowest).to_array();
        let mut sides = [0, 1, 2].map(|axis| {
            let filled = (extents[axis] * lattice.cells_in_a_unit).ceil() as i32;
            (spanned[axis].min(filled).min(1 << 20) as u32 + 1).next_power_of_two()
        });
        let max_cells = (MAX_CELLS_FOR_A_BODY * bodies).max(1) as u64;
        while sides.iter().map(|&side| u64::from(side)).product::<u64>() > max_cells {
            if let Some(longest) = sides.iter_mut().max() {
                *longest /= 2;
            }
        }
        let [x, y, z] = sides.map(|side| side as i32 - 1);
        Self { masks: i32x4::from_array([x, y, z, 0]), ..lattice }
    }

    fn sides(&self) -> [u32; 3] {
        let [x, y, z, _] = self.masks.to_array();
        [x, y, z].map(|mask| mask as u32 + 1)
    }

    pub(super) fn cells(&self) -> usize {
        self.sides().iter().map(|&side| side as usize).product()
    }

    /// Truncating makes cell 0 twice as wide, but keeps the order, and is one instruction on SSE2.
    #[inline(always)]
    fn unwrapped(&self, point: f32x4) -> i32x4 {
        let cells = point * self.cells_in_a_unit;
        cells.fast_max(f32x4::splat(-MAX_CELL)).fast_min(f32x4::splat(MAX_CELL)).fast_trunc_int()
    }

    /// Sets each of `cells` to `first_cell` plus the cell that holds a sphere's middle.
    #[inline]
    pub(super) fn locate(&self, spheres: &[Sphere], first_cell: u32, cells: &mut [u32]) {
        let [width, height, _] = self.sides();
        let layer = width * height;
        for (sphere, cell) in spheres.iter().zip(cells) {
            let wrapped = (self.unwrapped(f32x4::from_array(*sphere)) - self.lowest) & self.masks;
            let [x, y, z, _] = wrapped.to_array();
            *cell = first_cell + x as u32 + width * y as u32 + layer * z as u32;
        }
    }

    /// Visits runs of cells that together cover `bounds`, each cell at most once.
    #[inline(always)]
    pub(super) fn for_each_run<const PLANAR: bool>(
        &self,
        bounds: &Bounds,
        mut visit: impl FnMut(Range<usize>),
    ) {
        let first = self.unwrapped(lanes(bounds.min)).max(self.lowest);
        let last = self.unwrapped(lanes(bounds.max)).min(self.highest);
        let starts = (first - self.lowest) & self.masks;
        let ends = starts + (last - first).min(self.masks) + 1;
        let [start_x, start_y, start_z, _] = starts.to_array();
        let [end_x, end_y, end_z, _] = ends.to_array();
        let [mask_x, mask_y, mask_z, _] = self.masks.to_array();
        let (width, height) = (mask_x + 1, mask_y + 1);
        let layers = if PLANAR { 0..1 } else { start_z..end_z };

        let mut columns = start_x..end_x.min(width);
        let mut wrapped_columns = 0..end_x - width;
        while !columns.is_empty() {
            for z in layers.clone() {
                for y in start_y..end_y {
                    let row = width * ((y & mask_y) + height * (z & mask_z));
                    visit((row + columns.start) as usize..(row + columns.end) as usize);
                }
            }
            columns = std::mem::take(&mut wrapped_columns);
        }
    }

    /// The length of its diagonal. A longer ray comes to cells that it has passed already.
    pub(super) fn period(&self) -> f32 {
        Vec3::from(self.sides().map(|side| side as f32)).length() / self.cells_in_a_unit
    }

    /// About how far from a body the nearest `bodies` others reach.
    pub(super) fn radius_holding(&self, bodies: f32) -> f32 {
        let cells = bodies / BODIES_IN_A_CELL;
        let radius_in_cells = match self.sides().iter().filter(|&&side| side > 2).count() {
            0 => return f32::INFINITY,
            1 => cells / 2.0,
            2 => (cells / 3.1).sqrt(),
            _ => libm::cbrtf(cells / 4.2),
        };
        radius_in_cells / self.cells_in_a_unit
    }
}
