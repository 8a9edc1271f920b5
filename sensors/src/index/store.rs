//! Bodies, sorted by arena, size and cell into flat arrays that every rebuild reuses.

use super::Solid;
use super::lattice::{Lattice, MOST_CELLS_FOR_A_BODY};
use crate::{Arena, Body, Bounds, Tag};
use bevy_ecs::entity::Entity;
use bevy_math::Vec3;
use std::collections::TryReserveError;
use std::ops::Range;
use wide::f32x4;

/// The lanes of SSE2, NEON and wasm.
pub(super) const LANES: usize = 4;
/// How often a lattice is made finer. Each time shrinks the cells of 10,000 bodies up to 57-fold.
const MOST_REFINEMENTS: usize = 6;
/// The rays of a fan start together against about this many bodies, and go on alone from there.
const BODIES_NEAR_A_FAN: f32 = 48.0;

/// The bounding spheres of four bodies: one cache line.
#[derive(Clone, Copy)]
#[repr(align(64))]
pub(super) struct Block {
    /// X, Y, Z and radius. An unused lane is NaN, which fails every test.
    lanes: [[f32; LANES]; 4],
}

impl Block {
    #[inline(always)]
    pub(super) fn load(&self) -> [f32x4; 4] {
        let [x, y, z, radius] = self.lanes;
        [x.into(), y.into(), z.into(), radius.into()]
    }

    #[inline(always)]
    pub(super) fn sphere(&self, lane: usize) -> (Vec3, f32) {
        let [x, y, z, radius] = &self.lanes;
        (Vec3::new(x[lane], y[lane], z[lane]), radius[lane])
    }
}

/// What a ray needs to know of a body. For a round one, this and its sphere are all.
#[derive(Clone, Copy)]
pub(super) struct Label {
    pub(super) entity: Entity,
    pub(super) tag: Tag,
    pub(super) layers: u32,
    /// The index in `bodies`, doubled, plus one if it is round.
    source: u32,
}

impl Label {
    const UNUSED: Self = Self { entity: Entity::PLACEHOLDER, tag: Tag::NONE, layers: 0, source: 0 };

    #[inline]
    pub(super) fn is_round(&self) -> bool {
        self.source & 1 == 1
    }
}

/// A body on its way into the sorted arrays.
#[derive(Clone, Copy)]
struct Unsorted {
    middle: Vec3,
    radius: f32,
    label: Label,
    arena: Arena,
    cell: u32,
}

/// The bodies of one arena that have about the same size.
pub(super) struct Group {
    arena: Arena,
    pub(super) lattice: Lattice,
    /// Where its cells are in `starts`.
    first_cell: usize,
    pub(super) largest_radius: f32,
    /// Of the bodies' middles.
    pub(super) middles: Bounds,
    /// The radius that holds about [`BODIES_NEAR_A_FAN`].
    pub(super) neighborhood: f32,
}

#[derive(Default)]
pub(super) struct Store {
    /// In the order in which they were added.
    bodies: Vec<Body<Solid>>,
    unsorted: Vec<Unsorted>,
    /// Size class (2 bits), arena (32) and index in `unsorted` (30).
    order: Vec<u64>,
    /// Sorted by arena.
    groups: Vec<Group>,
    /// For each group, the slot at which each cell starts, and then the one at which the last ends.
    starts: Vec<u32>,
    /// By slot. Each group starts a new block.
    pub(super) blocks: Vec<Block>,
    pub(super) labels: Vec<Label>,
}

const INDEX_BITS: u32 = 30;

fn index_of(key: u64) -> usize {
    (key & ((1 << INDEX_BITS) - 1)) as usize
}

fn reserve_in_all<T>(items: &mut Vec<T>, count: usize) -> Result<(), TryReserveError> {
    items.try_reserve(count.saturating_sub(items.len()))
}

impl Store {
    pub(super) fn clear(&mut self) {
        self.bodies.clear();
        self.unsorted.clear();
    }

    /// Makes room for this many bodies, wherever they stand.
    pub(super) fn reserve(&mut self, bodies: usize, arenas: usize) -> Result<(), TryReserveError> {
        let groups = (4 * arenas).min(bodies);
        reserve_in_all(&mut self.bodies, bodies)?;
        reserve_in_all(&mut self.unsorted, bodies)?;
        reserve_in_all(&mut self.order, bodies)?;
        reserve_in_all(&mut self.groups, groups)?;
        reserve_in_all(&mut self.starts, MOST_CELLS_FOR_A_BODY * bodies + 2 * groups)?;
        reserve_in_all(&mut self.blocks, bodies / LANES + groups)?;
        reserve_in_all(&mut self.labels, bodies + LANES * groups)
    }

    #[inline]
    pub(super) fn push(&mut self, body: Body<Solid>, arena: Arena, layers: u32) {
        let (middle, radius) = (body.pose.position, body.handle.bounding_radius());
        if body.pose.is_finite() && radius.is_finite() {
            let source = 2 * self.bodies.len() as u32 + u32::from(body.handle.is_round());
            let label = Label { entity: body.entity, tag: body.tag, layers, source };
            self.unsorted.push(Unsorted { middle, radius, label, arena, cell: 0 });
            self.bodies.push(body);
        }
    }

    /// Sorts what was pushed since the last `clear`.
    pub(super) fn build(&mut self) {
        self.sort_into_groups();
        self.groups.clear();
        self.starts.clear();
        self.blocks.clear();
        self.labels.clear();
        let order = std::mem::take(&mut self.order);
        for keys in order.chunk_by(|a, b| a >> INDEX_BITS == b >> INDEX_BITS) {
            self.add_group(keys);
        }
        self.order = order;
        self.groups.sort_unstable_by_key(|group| (group.arena, group.first_cell));
        // Room for the worst that these bodies can need, so that merely moving never allocates.
        let arenas = self.groups.chunk_by(|a, b| a.arena == b.arena).count();
        // The index is whole without it, so a refusal does no harm.
        self.reserve(self.bodies.capacity(), arenas).ok();
    }

    /// Large bodies get lattices of their own, or one long wall would widen every query.
    fn sort_into_groups(&mut self) {
        // The bits of a positive float are close to its logarithm, so this is a geometric mean.
        let (sum, count) = self.unsorted.iter().fold((0, 0), |(sum, count), body| {
            (sum + u64::from(body.radius.abs().to_bits()), count + u64::from(body.radius > 0.0))
        });
        let typical = f32::from_bits((sum / count.max(1)) as u32);
        let key = |(index, body): (usize, &Unsorted)| {
            let exceeded = [4.0, 32.0, 256.0].map(|times| u64::from(body.radius > times * typical));
            exceeded.iter().sum::<u64>() << 62
                | u64::from(body.arena.0) << INDEX_BITS
                | index as u64
        };
        let keys = self.unsorted.iter().enumerate().map(key);
        self.order.clear();
        // With one arena the small bodies are then in order already, which the sort notices.
        self.order.extend(keys.clone().filter(|key| key >> 62 == 0));
        let small = self.order.len();
        self.order.sort_unstable();
        if small < self.unsorted.len() {
            self.order.extend(keys.filter(|key| key >> 62 > 0));
            self.order[small..].sort_unstable();
        }
    }

    fn add_group(&mut self, keys: &[u64]) {
        let first = self.unsorted[index_of(keys[0])];
        let (mut middles, mut largest_radius) = (Bounds::around(first.middle, Vec3::ZERO), 0.0_f32);
        for body in keys.iter().map(|&key| &self.unsorted[index_of(key)]) {
            middles =
                Bounds { min: middles.min.min(body.middle), max: middles.max.max(body.middle) };
            largest_radius =
                if body.radius > largest_radius { body.radius } else { largest_radius };
        }
        let (first_cell, first_slot) = (self.starts.len(), self.labels.len());
        let lattice = self.count_cells(keys, middles, largest_radius);

        // Each cell's count becomes its end, and then its start as it is filled from the back.
        let starts = &mut self.starts[first_cell..];
        let mut end = first_slot as u32;
        for count in starts.iter_mut() {
            end += *count;
            *count = end;
        }
        let slots = (end as usize).next_multiple_of(LANES);
        self.labels.resize(slots, Label::UNUSED);
        self.blocks.resize(slots / LANES, Block { lanes: [[f32::NAN; LANES]; 4] });
        for body in keys.iter().map(|&key| &self.unsorted[index_of(key)]) {
            starts[body.cell as usize] -= 1;
            let slot = starts[body.cell as usize] as usize;
            let values = [body.middle.x, body.middle.y, body.middle.z, body.radius];
            for (lanes, value) in self.blocks[slot / LANES].lanes.iter_mut().zip(values) {
                lanes[slot % LANES] = value;
            }
            self.labels[slot] = body.label;
        }
        let (arena, neighborhood) = (first.arena, lattice.radius_holding(BODIES_NEAR_A_FAN));
        self.groups.push(Group {
            arena,
            lattice,
            first_cell,
            largest_radius,
            middles,
            neighborhood,
        });
    }

    /// Picks a lattice, finer while the bodies bunch up, and appends each cell's count to `starts`.
    fn count_cells(&mut self, keys: &[u64], middles: Bounds, largest_radius: f32) -> Lattice {
        let first_cell = self.starts.len();
        let mut cell_size = Lattice::even_cell_size(middles, keys.len());
        let mut refinements = 0..MOST_REFINEMENTS;
        loop {
            // Every query spans a body's width, so much finer cells would only add rows.
            let lattice = Lattice::new(middles, keys.len(), cell_size.max(0.5 * largest_radius));
            self.starts.truncate(first_cell);
            self.starts.resize(first_cell + lattice.cells() + 1, 0);
            let (counts, mut pairs) = (&mut self.starts[first_cell..], 0);
            for &key in keys {
                let body = &mut self.unsorted[index_of(key)];
                body.cell = lattice.cell_of(body.middle);
                pairs += u64::from(counts[body.cell as usize]);
                counts[body.cell as usize] += 1;
            }
            match (lattice.finer(2.0 * pairs as f32 / keys.len() as f32), refinements.next()) {
                (Some(finer), Some(_)) if cell_size > 0.5 * largest_radius => cell_size = finer,
                _ => return lattice,
            }
        }
    }

    #[inline]
    pub(super) fn groups_of(&self, arena: Arena) -> impl Iterator<Item = &Group> {
        let first = self.groups.partition_point(|group| group.arena < arena);
        self.groups[first..].iter().take_while(move |group| group.arena == arena)
    }

    #[inline]
    pub(super) fn body(&self, label: &Label) -> &Body<Solid> {
        &self.bodies[label.source as usize / 2]
    }

    /// The slots of a run of a group's cells.
    #[inline(always)]
    pub(super) fn slots(&self, group: &Group, cells: Range<usize>) -> Range<usize> {
        let start = |cell| self.starts[group.first_cell + cell] as usize;
        start(cells.start)..start(cells.end)
    }
}
