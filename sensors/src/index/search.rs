//! Finds the bodies near a box.
//!
//! Which bodies pass a test cannot be predicted, so each test lists its survivors with no branch,
//! and the next one takes them from there.

use super::store::{Group, LANES, Store};
use crate::{Bounds, Region, Viewer};
use bevy_math::Vec3;
use wide::{f32x4, i32x4};

/// Bodies are found and visited this many at a time.
const BATCH: usize = 64;

/// For each mask of four lanes, those that are set, in front.
const SET_LANES: [[i32; LANES]; 16] = {
    let mut table = [[0; LANES]; 16];
    let mut mask = 0;
    while mask < 16 {
        let (mut lane, mut count) = (0, 0);
        while lane < LANES {
            table[mask][count] = lane as i32;
            count += mask >> lane & 1;
            lane += 1;
        }
        mask += 1;
    }
    table
};
/// For each mask, how many lanes are set. The baseline of x86 has no instruction for that.
const SET_COUNTS: [u8; 16] = [0, 1, 1, 2, 1, 2, 2, 3, 1, 2, 2, 3, 2, 3, 3, 4];

/// A box, as a test on four bounding spheres at a time. It passes a few that only come close.
pub(super) trait Filter {
    fn bounds(&self) -> Bounds;

    fn passes<const PLANAR: bool>(&self, spheres: [f32x4; 4]) -> f32x4;
}

impl Filter for Bounds {
    #[inline(always)]
    fn bounds(&self) -> Bounds {
        *self
    }

    #[inline(always)]
    fn passes<const PLANAR: bool>(&self, [x, y, z, radius]: [f32x4; 4]) -> f32x4 {
        let radius = radius * (1.0 + 2e-6);
        let reaches = |along: f32x4, axis: usize| {
            (along + radius).simd_ge(f32x4::splat(self.min[axis]))
                & (along - radius).simd_le(f32x4::splat(self.max[axis]))
        };
        let in_the_plane = reaches(x, 0) & reaches(y, 1);
        if PLANAR { in_the_plane } else { in_the_plane & reaches(z, 2) }
    }
}

/// A box that may be turned.
pub(super) struct TurnedBox {
    bounds: Bounds,
    middle: Vec3,
    axes: [Vec3; 3],
    half_size: Vec3,
}

impl TurnedBox {
    /// Far more than rounding, since a game's rotations may not be of quite unit length.
    const SLACK: f32 = 1.001;

    #[inline(always)]
    pub(super) fn new(region: &Region) -> Self {
        let middle = region.pose.position;
        let rounding = 4e-6 * middle.abs().max_element() + 1e-3 * region.half_size.max_element();
        Self {
            bounds: region.bounds().padded(0.0),
            middle,
            axes: region.pose.axes(),
            half_size: region.half_size + rounding,
        }
    }
}

impl Filter for TurnedBox {
    #[inline(always)]
    fn bounds(&self) -> Bounds {
        self.bounds
    }

    #[inline(always)]
    fn passes<const PLANAR: bool>(&self, [x, y, z, radius]: [f32x4; 4]) -> f32x4 {
        let (x, y, z) = (x - self.middle.x, y - self.middle.y, z - self.middle.z);
        let radius = radius * Self::SLACK;
        let reaches = |index: usize| {
            let axis = self.axes[index];
            let in_the_plane = x * axis.x + y * axis.y;
            let along = if PLANAR { in_the_plane } else { in_the_plane + z * axis.z };
            along.abs().simd_le(radius + self.half_size[index])
        };
        let in_the_plane = reaches(0) & reaches(1);
        if PLANAR { in_the_plane } else { in_the_plane & reaches(2) }
    }
}

/// Visits, some at a time, the slots of the bodies that pass a filter and that the viewer sees.
#[inline(always)]
pub(super) fn for_each_batch<const PLANAR: bool>(
    store: &Store,
    viewer: &Viewer,
    layers: u32,
    filter: &impl Filter,
    mut visit: impl FnMut(&mut [i32]),
) {
    for group in store.groups_of(viewer.arena) {
        for_each_batch_in::<PLANAR>(store, group, viewer, layers, filter, &mut visit);
    }
}

/// The same for one group.
#[inline(always)]
pub(super) fn for_each_batch_in<const PLANAR: bool>(
    store: &Store,
    group: &Group,
    viewer: &Viewer,
    layers: u32,
    filter: &impl Filter,
    mut visit: impl FnMut(&mut [i32]),
) {
    let mut found = [0; BATCH + LANES];
    let mut count = 0;
    store.for_each_run::<PLANAR>(
        group,
        filter.bounds(),
        #[inline(always)]
        |slots| {
            let first = slots.start / LANES;
            let blocks = &store.blocks[first..slots.end.div_ceil(LANES)];
            // A block may reach into the runs before and after this one.
            let mut in_run = 0b1111 << (slots.start % LANES);
            for (block, index) in blocks.iter().zip(first..) {
                let first_slot = index * LANES;
                in_run &= (1 << (slots.end - first_slot).min(LANES)) - 1;
                let passed = filter.passes::<PLANAR>(block.load()).to_bitmask();
                let mask = (passed & in_run) as usize % 16;
                let passed_slots = i32x4::from_array(SET_LANES[mask]) + first_slot as i32;
                found[count..count + LANES].copy_from_slice(&passed_slots.to_array());
                count += usize::from(SET_COUNTS[mask]);
                in_run = 0b1111;
                if count >= BATCH {
                    visit_seen(store, viewer, layers, &mut found[..count], &mut visit);
                    count = 0;
                }
            }
        },
    );
    if count > 0 {
        visit_seen(store, viewer, layers, &mut found[..count], &mut visit);
    }
}

#[inline(never)]
fn visit_seen(
    store: &Store,
    viewer: &Viewer,
    layers: u32,
    slots: &mut [i32],
    visit: &mut impl FnMut(&mut [i32]),
) {
    visit(keep(slots, |slot| store.is_seen(&store.labels[slot], viewer, layers)));
}

/// Moves the slots that pass a test to the front, and returns them.
#[inline(always)]
pub(super) fn keep(slots: &mut [i32], passes: impl Fn(usize) -> bool) -> &mut [i32] {
    let mut kept = 0;
    for index in 0..slots.len() {
        let slot = slots[index];
        slots[kept] = slot;
        kept += usize::from(passes(slot as usize));
    }
    &mut slots[..kept]
}
