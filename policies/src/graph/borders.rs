//! Sorts a convolution's windows by which of their taps fall on padding, so that those are skipped.
//!
//! On a board of five by five, that is a quarter of the work.

use crate::kernels::matrix::Taps;
use crate::ops::{Region, Windows};
use std::ops::Range;

/// With more regions, each has too few windows to fill the register tiles.
const MAX_REGIONS: usize = 25;
/// Below this saving, copying the pixels to their places costs as much.
const MIN_SAVING: f32 = 0.03;

/// One spatial axis of a convolution.
pub(crate) struct AxisReach {
    /// The size of the window.
    pub(crate) kernel: usize,
    /// For each position, the indices of the window that fall inside the image.
    pub(crate) inside: Vec<Range<usize>>,
}

impl AxisReach {
    /// The runs of positions that reach the same indices.
    fn stretches(&self) -> Vec<Stretch> {
        let mut start = 0;
        let runs = self.inside.chunk_by(|first, second| first == second).map(|run| {
            start += run.len();
            Stretch { positions: start - run.len()..start, inside: run[0].clone() }
        });
        runs.collect()
    }

    /// The share of the taps that fall inside.
    fn share_inside(&self) -> f32 {
        let taps: usize = self.inside.iter().map(Range::len).sum();
        taps as f32 / (self.kernel as f32 * self.inside.len() as f32)
    }
}

struct Stretch {
    positions: Range<usize>,
    inside: Range<usize>,
}

/// The rectangles of an image in which the windows reach the same taps.
pub(super) struct Borders {
    rows: Vec<Stretch>,
    columns: Vec<Stretch>,
    image_width: usize,
    kernel_width: usize,
}

impl Borders {
    /// `None` unless the image has two axes, and there is enough to gain.
    pub(super) fn new(axes: &[AxisReach]) -> Option<Self> {
        let [vertical, horizontal] = axes else { return None };
        let borders = Self {
            rows: vertical.stretches(),
            columns: horizontal.stretches(),
            image_width: horizontal.inside.len(),
            kernel_width: horizontal.kernel,
        };
        let saving = 1.0 - vertical.share_inside() * horizontal.share_inside();
        let regions = borders.rows.len() * borders.columns.len();
        (saving >= MIN_SAVING && regions <= MAX_REGIONS).then_some(borders)
    }

    /// How many regions [`Self::bands`] and [`Self::rectangles`] give together.
    pub(super) fn region_count(&self) -> usize {
        self.rows.len() * (1 + self.columns.len())
    }

    /// Puts the windows of each rectangle together.
    pub(super) fn sort(&self, windows: &mut Windows) {
        for rows in &self.rows {
            for columns in &self.columns {
                for row in rows.positions.clone() {
                    let pixels =
                        columns.positions.clone().map(|column| row * self.image_width + column);
                    windows.pixels.extend(pixels.map(|pixel| pixel as u32));
                }
            }
        }
        let starts = windows.pixels.iter().map(|&pixel| windows.starts[pixel as usize]);
        windows.starts = starts.collect();
    }

    /// Regions as wide as the image. `taps_for` keeps the taps of the window's pixels that pass a test.
    pub(super) fn bands(&self, taps_for: impl Fn(&dyn Fn(usize) -> bool) -> Taps) -> Vec<Region> {
        let whole = Stretch { positions: 0..self.image_width, inside: 0..self.kernel_width };
        self.regions(&[whole], taps_for)
    }

    /// The same, cut at the left and right borders too.
    pub(super) fn rectangles(
        &self,
        taps_for: impl Fn(&dyn Fn(usize) -> bool) -> Taps,
    ) -> Vec<Region> {
        self.regions(&self.columns, taps_for)
    }

    fn regions(
        &self,
        columns: &[Stretch],
        taps_for: impl Fn(&dyn Fn(usize) -> bool) -> Taps,
    ) -> Vec<Region> {
        let mut regions = Vec::new();
        let mut start = 0;
        for rows in &self.rows {
            for columns in columns {
                let end = start + rows.positions.len() * columns.positions.len();
                let taps = taps_for(&|pixel| {
                    rows.inside.contains(&(pixel / self.kernel_width))
                        && columns.inside.contains(&(pixel % self.kernel_width))
                });
                regions.push(Region { windows: start..end, taps });
                start = end;
            }
        }
        regions
    }
}
