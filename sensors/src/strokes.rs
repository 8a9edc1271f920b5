//! An agent's [`Readings`] as lines, for any renderer.

use crate::Readings;
use crate::readings::{GridCells, Reading};
use bevy_math::Vec3;

/// The mark in an occupied cell reaches this part of the way to its corners.
const MARK: f32 = 0.6;

/// What a line of [`Readings::trace`] stands for.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
#[non_exhaustive]
pub enum Stroke {
    /// A ray, as far as it went before it hit something.
    Hit,
    /// A ray that hit nothing.
    Miss,
    /// A line between a grid's cells, or round them.
    Grid,
    /// Half of the cross in a cell that holds something.
    Occupied,
    /// From the agent to an entity on its list.
    Neighbor,
}

impl Stroke {
    /// The colour that Throng gives it: red, green and blue in sRGB, and opacity.
    pub fn color(self) -> [u8; 4] {
        match self {
            Self::Hit => [255, 193, 84, 255],
            Self::Miss => [200, 210, 225, 70],
            Self::Grid => [86, 182, 255, 70],
            Self::Occupied => [86, 182, 255, 220],
            Self::Neighbor => [88, 214, 141, 200],
        }
    }
}

impl Readings {
    /// Calls `line` with the two ends, in world space, of each line that shows these readings.
    /// All is where it was when the agent last decided.
    pub fn trace(&self, mut line: impl FnMut(Vec3, Vec3, Stroke)) {
        for reading in self.read().iter() {
            for cast in &reading.rays {
                let (reach, stroke) = match cast.hit {
                    Some(hit) => (hit.distance, Stroke::Hit),
                    None => (cast.ray.length, Stroke::Miss),
                };
                line(cast.origin, cast.origin + cast.ray.direction * reach, stroke);
            }
            match reading.cells {
                Some(cells) => trace_grid(reading, cells, &mut line),
                None => {
                    reading.places.iter().for_each(|&to| line(reading.eye, to, Stroke::Neighbor))
                }
            }
        }
    }
}

fn trace_grid(reading: &Reading, cells: GridCells, line: &mut impl FnMut(Vec3, Vec3, Stroke)) {
    let GridCells { counts, edges } = cells;
    let sides = [0, 1].map(|axis| edges[axis] * counts[axis] as f32);
    let corner = reading.eye - 0.5 * (sides[0] + sides[1]);
    for axis in [0, 1] {
        for start in (0..=counts[axis]).map(|index| corner + edges[axis] * index as f32) {
            line(start, start + sides[1 - axis], Stroke::Grid);
        }
    }
    for &middle in &reading.places {
        for arm in [edges[0] + edges[1], edges[0] - edges[1]].map(|across| 0.5 * MARK * across) {
            line(middle - arm, middle + arm, Stroke::Occupied);
        }
    }
}
