//! The uniform cells that one group of bodies is sorted into.
//!
//! A body is in the one cell that holds its middle, so a query is widened by the largest radius.
//! Cells that are neighbours along X are neighbours in memory. The lattice wraps around, so a stray
//! body or a second town far away costs no memory, and does not make the cells coarse.

use crate::Bounds;
use bevy_math::Vec3;
use std::ops::Range;

/// Fewer than a block's four lanes: a query reads whole rows of cells, and finer rows fit it better.
const BODIES_IN_A_CELL: f32 = 3.0;
/// Up to this many bodies share one cell, since 8 blocks are read faster than cells are found.
const FEW: usize = 32;
/// Rounding each side up to a power of two takes room.
pub(super) const MOST_CELLS_FOR_A_BODY: usize = 3;

#[derive(Clone, Copy, Debug)]
pub(super) struct Lattice {
    cells_in_a_unit: f32,
    /// The first and last cell that can hold a body, before wrapping.
    lowest: [i32; 3],
    highest: [i32; 3],
    /// Powers of two.
    sides: [u32; 3],
}

impl Lattice {
    /// The cell size that suits bodies that are spread evenly over these bounds.
    pub(super) fn even_cell_size(middles: Bounds, bodies: usize) -> f32 {
        let mut spans = (middles.max - middles.min).to_array();
        spans.sort_unstable_by(f32::total_cmp);
        let (cells, [thin, middle, long]) = (bodies as f32 / BODIES_IN_A_CELL, spans);
        // A crowd on a floor or along a road fills fewer dimensions than it has.
        (long / cells)
            .max((long * middle / cells).sqrt())
            .max(libm::cbrtf(long * middle * thin / cells))
    }

    pub(super) fn new(middles: Bounds, bodies: usize, cell_size: f32) -> Self {
        let cells_in_a_unit = if bodies <= FEW { 0.0 } else { 1.0 / cell_size.max(1e-6) };
        let cell = |point: Vec3| (point * cells_in_a_unit).to_array().map(|along| along as i32);
        let (lowest, highest) = (cell(middles.min), cell(middles.max));
        let mut sides = [0, 1, 2].map(|axis| {
            (highest[axis].abs_diff(lowest[axis]).min(1 << 20) + 1).next_power_of_two()
        });
        let most = (MOST_CELLS_FOR_A_BODY * bodies).max(1) as u64;
        while sides.iter().map(|&side| u64::from(side)).product::<u64>() > most {
            sides.iter_mut().max().into_iter().for_each(|side| *side /= 2);
        }
        Self { cells_in_a_unit, lowest, highest, sides }
    }

    pub(super) fn cells(&self) -> usize {
        self.sides.iter().map(|&side| side as usize).product()
    }

    /// Truncating makes cell 0 twice as wide, but keeps the order, and is one instruction on SSE2.
    #[inline]
    fn unwrapped(&self, along: f32) -> i32 {
        (along * self.cells_in_a_unit) as i32
    }

    #[inline]
    pub(super) fn cell_of(&self, point: Vec3) -> u32 {
        let wrapped = |along, axis: usize| {
            self.unwrapped(along).abs_diff(self.lowest[axis]) & (self.sides[axis] - 1)
        };
        let (x, y, z) = (wrapped(point.x, 0), wrapped(point.y, 1), wrapped(point.z, 2));
        x + self.sides[0] * (y + self.sides[1] * z)
    }

    /// The first cell along an axis, not yet wrapped, and how many follow, each at most once.
    #[inline]
    fn span(&self, bounds: &Bounds, axis: usize) -> Option<Range<u32>> {
        let first = self.unwrapped(bounds.min[axis]).max(self.lowest[axis]);
        let last = self.unwrapped(bounds.max[axis]).min(self.highest[axis]);
        let start = first.abs_diff(self.lowest[axis]) & (self.sides[axis] - 1);
        (first <= last).then(|| start..start + last.abs_diff(first).min(self.sides[axis] - 1) + 1)
    }

    /// Visits runs of cells that together cover `bounds`, each cell at most once.
    #[inline(always)]
    pub(super) fn for_each_run<const PLANAR: bool>(
        &self,
        bounds: &Bounds,
        mut visit: impl FnMut(Range<usize>),
    ) {
        let layers = if PLANAR { Some(0..1) } else { self.span(bounds, 2) };
        let (Some(columns), Some(rows), Some(layers)) =
            (self.span(bounds, 0), self.span(bounds, 1), layers)
        else {
            return;
        };
        let [width, height, depth] = self.sides;
        let wrapped = (columns.end > width).then(|| 0..columns.end - width);
        for columns in std::iter::once(columns.start..columns.end.min(width)).chain(wrapped) {
            for z in layers.clone() {
                for y in rows.clone() {
                    let row = width * ((y & (height - 1)) + height * (z & (depth - 1)));
                    visit((row + columns.start) as usize..(row + columns.end) as usize);
                }
            }
        }
    }

    /// About how far from a body the nearest `bodies` others reach.
    pub(super) fn radius_holding(&self, bodies: f32) -> f32 {
        let cells = bodies / BODIES_IN_A_CELL;
        let radius_in_cells = match self.sides.iter().filter(|&&side| side > 2).count() {
            0 => return f32::INFINITY,
            1 => cells / 2.0,
            2 => (cells / 3.1).sqrt(),
            _ => libm::cbrtf(cells / 4.2),
        };
        radius_in_cells / self.cells_in_a_unit
    }

    /// A smaller cell size, if bodies have this many others in their cell on average.
    pub(super) fn finer(&self, crowding: f32) -> Option<f32> {
        (crowding > 4.0 * BODIES_IN_A_CELL && self.cells_in_a_unit > 0.0)
            .then(|| (BODIES_IN_A_CELL / crowding).sqrt() / self.cells_in_a_unit)
    }
}
