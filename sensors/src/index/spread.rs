//! How much room a group of bodies fills, judged from a sample.
//!
//! The bounds of a group say little. Games park pooled objects in a heap far away, and a body that
//! fell through the floor falls for ever. So a heap counts as one body, and empty stretches as nothing.

use crate::Bounds;
use arrayvec::ArrayVec;
use bevy_math::Vec3;

/// The most bodies in a sample.
pub(super) const MAX_SAMPLES: usize = 128;
/// A gap is an empty stretch if it is this many times the median. Among bodies that are spread
/// evenly, one gap in a thousand is.
const EMPTY_STRETCH: f32 = 10.0;

#[derive(Clone, Copy)]
pub(super) struct Spread {
    /// Along each axis, the length that has bodies in it.
    pub(super) extents: Vec3,
    /// The number of bodies, where a heap counts as few.
    pub(super) bodies: f32,
}

impl Spread {
    /// `samples` are the middles of some of `bodies`, of which none is larger than `radius`.
    pub(super) fn estimate(
        samples: impl Iterator<Item = Vec3>,
        bodies: usize,
        middles: Bounds,
        radius: f32,
    ) -> Self {
        let mut samples: ArrayVec<Vec3, MAX_SAMPLES> = samples.collect();
        let drawn = samples.len();
        samples.sort_unstable_by(|one, other| one.x.total_cmp(&other.x));
        let mut previous = Vec3::NAN;
        samples.retain(|sample| {
            let is_in_heap = (*sample - previous).abs().cmple(Vec3::splat(0.5 * radius)).all();
            if !is_in_heap {
                previous = *sample;
            }
            !is_in_heap
        });
        let extents = [0, 1, 2].map(|axis| {
            let coordinates = samples.iter().map(|sample| sample[axis]);
            filled_length(coordinates, middles.min[axis], middles.max[axis])
        });
        let share = if drawn == 0 { 1.0 } else { samples.len() as f32 / drawn as f32 };
        Self { extents: extents.into(), bodies: bodies as f32 * share }
    }
}

/// The length from `lowest` to `highest`, without its empty stretches.
fn filled_length(samples: impl Iterator<Item = f32>, lowest: f32, highest: f32) -> f32 {
    if lowest == highest {
        return 0.0;
    }
    let mut points: ArrayVec<f32, { MAX_SAMPLES + 2 }> = samples.chain([lowest, highest]).collect();
    points.sort_unstable_by(f32::total_cmp);
    let gaps = points.windows(2).map(|pair| pair[1] - pair[0]).filter(|&gap| gap > 0.0);
    let mut gaps: ArrayVec<f32, { MAX_SAMPLES + 1 }> = gaps.collect();
    // Most bodies may be level along this axis, on a floor or two, and the rest are then strays.
    let eighth = points.len() / 8;
    let is_level = gaps.len() <= 2 || points[eighth] == points[points.len() - 1 - eighth];
    if is_level && points.len() > 16 {
        return 0.0;
    }
    let middle = (gaps.len() - 1) / 2;
    let (_, &mut median, _) = gaps.select_nth_unstable_by(middle, f32::total_cmp);
    let filled = gaps.iter().map(|&gap| if gap > EMPTY_STRETCH * median { median } else { gap });
    filled.sum::<f32>().min(f32::MAX)
}
