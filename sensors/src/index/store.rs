//! Bodies, sorted by group and cell into flat arrays that every capture reuses.

use super::Solid;
use super::bodies::{Bodies, Label};
use super::lattice::{Lattice, MAX_CELLS_FOR_A_BODY};
use super::room::{bytes_of, make_room};
use crate::{Arena, Body, Bounds, Viewer};
use bevy_math::Vec3;
use std::collections::TryReserveError;
use std::hint::black_box;
use std::ops::Range;
use wide::f32x4;

/// The lanes of SSE2, NEON and wasm.
pub(super) const LANES: usize = 4;
/// A slot takes 40 bytes, so this many fill a 512 KiB L2 cache. With fewer, reading ahead only costs.
const CACHED_SLOTS: usize = (512 << 10) / 40;
/// More would only push out of the cache what was read first.
const MAX_SLOTS_AHEAD: usize = 64;

/// The bounding spheres of four bodies: one cache line.
#[derive(Clone, Copy, Default)]
#[repr(align(64))]
pub(super) struct Block {
    /// X, Y, Z and radius. An unused lane is NaN, which fails every test.
    pub(super) lanes: [[f32; LANES]; 4],
}

impl Block {
    #[inline(always)]
    pub(super) fn load(&self) -> [f32x4; 4] {
        let [x, y, z, radius] = self.lanes;
        [x.into(), y.into(), z.into(), radius.into()]
    }
}

/// The bodies of one arena and slab that have about the same size.
pub(super) struct Group {
    pub(super) arena: Arena,
    pub(super) lattice: Lattice,
    /// Where its cells are in `starts`.
    pub(super) first_cell: usize,
    pub(super) largest_radius: f32,
    /// Of the bodies' middles.
    pub(super) middles: Bounds,
    /// The radius within which the rays of a fan are cast together.
    pub(super) neighborhood: f32,
}

/// The [`Sorter`](super::sorter::Sorter) writes all but the bodies.
#[derive(Default)]
pub(super) struct Store {
    pub(super) bodies: Bodies,
    /// Sorted by arena.
    pub(super) groups: Vec<Group>,
    /// For each group, the slot at which each cell starts, the one at which the last ends, and the
    /// first of the next group.
    pub(super) starts: Vec<u32>,
    /// By slot. Each group starts a new block.
    pub(super) blocks: Vec<Block>,
    pub(super) labels: Vec<Label>,
}

impl Store {
    /// Makes room for this many bodies, wherever they stand.
    pub(super) fn reserve(&mut self, bodies: usize, groups: usize) -> Result<(), TryReserveError> {
        self.bodies.reserve(bodies)?;
        make_room(&mut self.groups, groups)?;
        make_room(&mut self.starts, MAX_CELLS_FOR_A_BODY * bodies + 2 * groups)?;
        make_room(&mut self.blocks, bodies / LANES + groups)?;
        make_room(&mut self.labels, bodies + LANES * groups)
    }

    pub(super) fn bytes(&self) -> usize {
        self.bodies.bytes()
            + bytes_of(&self.groups)
            + bytes_of(&self.starts)
            + bytes_of(&self.blocks)
            + bytes_of(&self.labels)
    }

    #[inline]
    pub(super) fn groups_of(&self, arena: Arena) -> impl Iterator<Item = &Group> {
        let first = self.groups.partition_point(|group| group.arena < arena);
        self.groups[first..].iter().take_while(move |group| group.arena == arena)
    }

    /// The middle and the radius of the sphere in a slot.
    #[inline(always)]
    pub(super) fn sphere(&self, slot: usize) -> (Vec3, f32) {
        let [x, y, z, radius] = &self.blocks[slot / LANES].lanes;
        let lane = slot % LANES;
        (Vec3::new(x[lane], y[lane], z[lane]), radius[lane])
    }

    #[inline(always)]
    pub(super) fn body(&self, slot: usize) -> Body<Solid> {
        let (position, radius) = self.sphere(slot);
        self.bodies.body(&self.labels[slot], position, radius)
    }

    /// Whether a body is on one of `layers`, and is no part of the viewer.
    #[inline(always)]
    pub(super) fn is_seen(&self, label: &Label, viewer: &Viewer, layers: u32) -> bool {
        let is_below = viewer.has_children() && self.bodies.descends(label, viewer.root());
        (label.layers & layers != 0) & (label.entity != viewer.root()) & !is_below
    }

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
        let starts = &self.starts[group.first_cell..];
        let slots = |cells: Range<usize>| starts[cells.start] as usize..starts[cells.end] as usize;
        if self.labels.len() > CACHED_SLOTS {
            group.lattice.for_each_run::<PLANAR>(&bounds, |cells| self.read_ahead(slots(cells)));
        }
        group.lattice.for_each_run::<PLANAR>(
            &bounds,
            #[inline(always)]
            |cells| visit(slots(cells)),
        );
    }

    /// Agents come in no spatial order, so in a large crowd each query starts with cold caches. Reading
    /// a word from every line that it will need, before any branch depends on them, overlaps the waits.
    #[inline(always)]
    fn read_ahead(&self, slots: Range<usize>) {
        let blocks =
            slots.start / LANES..slots.end.min(slots.start + MAX_SLOTS_AHEAD).div_ceil(LANES);
        let labels = &self.labels.as_chunks::<LANES>().0[blocks.clone()];
        black_box(self.blocks[blocks].iter().zip(labels).fold(0, |bits, (block, labels)| {
            bits ^ block.lanes[0][0].to_bits() ^ labels[0].layers ^ labels[LANES / 2].layers
        }));
    }
}
