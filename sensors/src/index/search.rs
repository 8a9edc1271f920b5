//! Finds the bodies near a box, in a way that waits for memory as seldom as it can.
//!
//! Agents come in no spatial order, so in a large crowd each query starts with cold caches. Reading
//! a word from every line that it will need, before any branch depends on them, overlaps the waits.

use super::Solid;
use super::store::{Group, LANES, Store};
use crate::{Arena, Body, Bounds};
use std::hint::black_box;
use std::ops::Range;
use wide::f32x4;

/// A slot takes 40 bytes, so this many fill a 512 KiB L2 cache. With fewer, reading ahead only costs.
const CACHED_SLOTS: usize = (512 << 10) / 40;
/// More would only push out of the cache what was read first.
const MOST_SLOTS_AHEAD: usize = 64;
/// Bodies are found, read ahead and visited this many at a time.
const BATCH: usize = 64;

impl Store {
    /// Visits runs of slots that hold every body of the group that can touch `bounds`.
    #[inline(always)]
    pub(super) fn for_each_run<const PLANAR: bool>(
        &self,
        group: &Group,
        bounds: Bounds,
        mut visit: impl FnMut(Range<usize>),
    ) {
        let bounds = bounds.padded(group.largest_radius);
        if !bounds.overlaps(&group.middles) {
            return;
        }
        if self.labels.len() > CACHED_SLOTS {
            group
                .lattice
                .for_each_run::<PLANAR>(&bounds, |cells| self.read_ahead(self.slots(group, cells)));
        }
        group.lattice.for_each_run::<PLANAR>(
            &bounds,
            #[inline(always)]
            |cells| visit(self.slots(group, cells)),
        );
    }

    #[inline(always)]
    fn read_ahead(&self, slots: Range<usize>) {
        let blocks =
            slots.start / LANES..slots.end.min(slots.start + MOST_SLOTS_AHEAD).div_ceil(LANES);
        let labels = &self.labels.as_chunks::<LANES>().0[blocks.clone()];
        black_box(self.blocks[blocks].iter().zip(labels).fold(0, |bits, (block, labels)| {
            bits ^ block.sphere(0).1.to_bits() ^ labels[0].layers ^ labels[LANES / 2].layers
        }));
    }

    /// Visits the bodies on `layers` whose bounding spheres touch `bounds`.
    #[inline]
    pub(super) fn for_each_near<const PLANAR: bool>(
        &self,
        arena: Arena,
        layers: u32,
        bounds: Bounds,
        mut visit: impl FnMut(&Body<Solid>),
    ) {
        let (mut found, mut count) = ([0; BATCH + LANES], 0);
        for group in self.groups_of(arena) {
            let Bounds { min, max } = bounds.padded(group.largest_radius * 2e-6);
            self.for_each_run::<PLANAR>(
                group,
                bounds,
                #[inline(always)]
                |slots| {
                    for block in slots.start / LANES..slots.end.div_ceil(LANES) {
                        let [x, y, z, radius] = self.blocks[block].load();
                        let reaches = |along: f32x4, min, max| {
                            (along + radius).simd_ge(f32x4::splat(min))
                                & (along - radius).simd_le(f32x4::splat(max))
                        };
                        let mut near = reaches(x, min.x, max.x) & reaches(y, min.y, max.y);
                        if !PLANAR {
                            near &= reaches(z, min.z, max.z);
                        }
                        // With no branch, since which lanes pass cannot be predicted.
                        let near = near.to_bitmask();
                        for lane in 0..LANES {
                            let slot = block * LANES + lane;
                            let is_in_run =
                                slot.wrapping_sub(slots.start) < slots.end - slots.start;
                            let is_seen = self.labels[slot].layers & layers != 0;
                            found[count] = slot as u32;
                            count += usize::from((near >> lane & 1 == 1) & is_in_run & is_seen);
                        }
                        if count >= BATCH {
                            self.visit_all(&found[..std::mem::take(&mut count)], &mut visit);
                        }
                    }
                },
            );
        }
        self.visit_all(&found[..count], &mut visit);
    }

    #[inline(never)]
    fn visit_all(&self, slots: &[u32], visit: &mut impl FnMut(&Body<Solid>)) {
        let bodies = slots.iter().map(|&slot| self.body(&self.labels[slot as usize]));
        black_box(bodies.clone().fold(0, |bits, body| {
            bits ^ body.pose.rotation.x.to_bits()
                ^ body.tie_break.0 as u32
                ^ body.entity.index_u32()
        }));
        for body in bodies {
            visit(body);
        }
    }
}
