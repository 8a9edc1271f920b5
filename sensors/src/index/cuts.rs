//! Planes that part a crowd from the heaps of bodies that are parked away from it.
//!
//! A lattice wraps around, so a heap that shared one with the crowd would land among its cells.

use super::spread::MAX_SAMPLES;
use arrayvec::ArrayVec;
use bevy_math::Vec3;

pub(super) const MAX_CUTS: usize = 3;
/// A cut needs a gap of this share of the samples' range. Among 128 that are spread evenly, the
/// chance of one is 5 in a million.
const MIN_GAP_SHARE: f32 = 1.0 / 8.0;
/// With fewer samples, wide gaps come by chance.
const MIN_SAMPLES: usize = 64;

/// All cuts are across one axis. They divide the world into *slabs*.
#[derive(Default)]
pub(super) struct Cuts {
    axis: usize,
    /// In rising order.
    places: ArrayVec<f32, MAX_CUTS>,
}

impl Cuts {
    /// Cuts the gaps that are wider than `min_gap`, along the axis that has the widest.
    pub(super) fn find(samples: &[Vec3], min_gap: f32) -> Self {
        let mut best = Self::default();
        if samples.len() < MIN_SAMPLES {
            return best;
        }
        let mut widest = 0.0;
        for axis in 0..3 {
            let mut points: ArrayVec<f32, MAX_SAMPLES> =
                samples.iter().map(|sample| sample[axis]).collect();
            points.sort_unstable_by(f32::total_cmp);
            let range = points[points.len() - 1] - points[0];
            let min_gap = min_gap.max(MIN_GAP_SHARE * range);
            let gaps = points.windows(2).filter(|pair| pair[1] - pair[0] > min_gap).take(MAX_CUTS);
            let width = gaps.clone().map(|pair| pair[1] - pair[0]).fold(0.0, f32::max);
            if width > widest {
                widest = width;
                best = Self { axis, places: gaps.map(|pair| pair[0].midpoint(pair[1])).collect() };
            }
        }
        best
    }

    pub(super) fn axis(&self) -> usize {
        self.axis
    }

    pub(super) fn places(&self) -> &[f32] {
        &self.places
    }
}
