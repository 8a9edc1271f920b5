//! Sorts captured bodies into their cells: a counting sort, in passes that can pause anywhere.
//!
//! Only indices are scattered, which fit in a cache. The last pass fetches the bodies in their new order.

use super::bodies::{Bodies, Label};
use super::groups::Groups;
use super::room::{bytes_of, make_room};
use super::store::{Block, Group, LANES, Store};
use std::collections::TryReserveError;
use std::ops::Range;
use throng::Pool;

/// How often lattices are made finer. Each time shrinks the cells of 10,000 bodies up to 57-fold.
const MAX_REFINEMENTS: usize = 6;
/// The rays of a fan start together against about this many bodies, and go on alone from there.
const BODIES_NEAR_A_FAN: f32 = 48.0;
/// What a worker takes of a pass: some tens of microseconds.
const CHUNK: usize = 8192;
/// The effort of a pass over bodies is 1 for each. These are the efforts of other things.
const EFFORT_OF_A_SAMPLE: usize = 16;
const EFFORT_OF_A_GROUP: usize = 8;
const CELLS_FOR_AN_EFFORT: usize = 8;
/// In `order`, a slot that only fills up a block.
const UNUSED: u32 = u32::MAX;

#[derive(Clone, Copy, Default, PartialEq, Eq)]
enum Pass {
    /// Once: how bodies are told into groups.
    Survey,
    /// Over bodies: which group each is in.
    Group,
    /// Over bodies: a sample of each group.
    Sample,
    /// Over groups: the size of their cells.
    Measure,
    /// Over groups: their lattices, and room for their cells.
    Plan,
    /// Over bodies: which cell each is in, and how many each cell has.
    Count,
    /// Over groups: whether the bodies bunch up. If so, it goes back to `Plan`.
    Check,
    /// Over cells: where each ends.
    Sum,
    /// Over bodies: a slot for each.
    Place,
    /// Over blocks: the spheres and labels of their slots.
    Fetch,
    #[default]
    Done,
}

#[derive(Default)]
pub(super) struct Sorter {
    pass: Pass,
    /// The next item of the pass.
    next: usize,
    effort_left: usize,
    refinements: usize,
    is_too_coarse: bool,
    /// The slots of the cells that have been summed.
    slots: u32,
    groups: Groups,
    /// By body, its place in the store's `starts`.
    cells: Vec<u32>,
    /// By slot, its body.
    order: Vec<u32>,
}

impl Sorter {
    pub(super) fn reserve(&mut self, bodies: usize, groups: usize) -> Result<(), TryReserveError> {
        self.groups.reserve(bodies, groups)?;
        make_room(&mut self.cells, bodies)?;
        make_room(&mut self.order, bodies + LANES * groups)
    }

    pub(super) fn bytes(&self) -> usize {
        self.groups.bytes() + bytes_of(&self.cells) + bytes_of(&self.order)
    }

    pub(super) fn begin(&mut self, bodies: &Bodies) {
        self.refinements = 0;
        self.effort_left = 5 * bodies.len();
        self.go_to(Pass::Survey);
    }

    pub(super) fn is_done(&self) -> bool {
        self.pass == Pass::Done
    }

    /// An estimate, in the units of [`Self::run`].
    pub(super) fn effort_left(&self) -> usize {
        self.effort_left
    }

    /// Goes on for about `effort`, which is the number of bodies that one pass could cover.
    pub(super) fn run(&mut self, store: &mut Store, mut effort: usize, pool: Option<&Pool>) {
        while effort > 0 && !self.is_done() {
            let spent = self.run_pass(store, effort, pool);
            effort = effort.saturating_sub(spent);
            self.effort_left = self.effort_left.saturating_sub(spent);
        }
    }

    fn go_to(&mut self, pass: Pass) {
        self.pass = pass;
        self.next = 0;
    }

    /// The next items of a pass over `len` of them, or `None` at its end.
    fn take(&mut self, len: usize, max_items: usize) -> Option<Range<usize>> {
        let items = self.next..len.min(self.next.saturating_add(max_items));
        self.next = items.end;
        (!items.is_empty()).then_some(items)
    }

    /// Does some of the present pass, or moves on to the next. Returns the effort that it spent.
    fn run_pass(&mut self, store: &mut Store, effort: usize, pool: Option<&Pool>) -> usize {
        let bodies = store.bodies.len();
        let groups = self.groups.members().len();
        let items = match self.pass {
            Pass::Survey => self.take(1, 1),
            Pass::Group | Pass::Sample | Pass::Count | Pass::Place => self.take(bodies, effort),
            Pass::Measure | Pass::Plan | Pass::Check => self.take(groups, 1),
            Pass::Sum => self.take(store.starts.len(), effort.saturating_mul(CELLS_FOR_AN_EFFORT)),
            Pass::Fetch => self.take(store.blocks.len(), effort.div_ceil(2 * LANES)),
            Pass::Done => None,
        };
        let Some(items) = items else {
            self.end_pass(store);
            return 0;
        };
        let count = items.len();
        match self.pass {
            Pass::Survey => self.groups.survey(&store.bodies),
            Pass::Group => self.groups.add(&store.bodies, items),
            Pass::Sample => {
                self.groups.sample(items);
                return count.div_ceil(CELLS_FOR_AN_EFFORT);
            }
            Pass::Measure => {
                return 1 + EFFORT_OF_A_SAMPLE * self.groups.measure(&store.bodies, items.start);
            }
            Pass::Plan => return self.plan(store, items.start),
            Pass::Count => self.count(store, items, pool),
            Pass::Check => return self.check(store, items.start),
            Pass::Sum => {
                self.sum(&mut store.starts[items]);
                return count.div_ceil(CELLS_FOR_AN_EFFORT);
            }
            Pass::Place => self.place(store, items),
            Pass::Fetch => {
                self.fetch(store, items, pool);
                return 2 * LANES * count;
            }
            Pass::Done => {}
        }
        count
    }

    fn end_pass(&mut self, store: &mut Store) {
        let next_pass = match self.pass {
            Pass::Survey => Pass::Group,
            Pass::Group => Pass::Sample,
            Pass::Sample => Pass::Measure,
            Pass::Measure => Pass::Plan,
            Pass::Plan => Pass::Count,
            Pass::Count => Pass::Check,
            Pass::Check if self.is_too_coarse => {
                self.refinements += 1;
                Pass::Plan
            }
            Pass::Check => Pass::Sum,
            Pass::Sum => Pass::Place,
            Pass::Place => Pass::Fetch,
            Pass::Fetch | Pass::Done => Pass::Done,
        };
        match next_pass {
            Pass::Plan => {
                self.is_too_coarse = false;
                self.slots = 0;
                self.cells.resize(store.bodies.len(), 0);
                store.groups.clear();
                store.starts.clear();
            }
            Pass::Place => self.size_slots(store),
            Pass::Done => store.groups.sort_unstable_by_key(|it| (it.arena, it.first_cell)),
            _ => {}
        }
        self.go_to(next_pass);
    }

    fn plan(&mut self, store: &mut Store, group: usize) -> usize {
        let members = &self.groups.members()[group];
        let lattice = members.lattice();
        let first_cell = store.starts.len();
        store.starts.resize(first_cell + lattice.cells() + 1, 0);
        let padding = members.count().next_multiple_of(LANES) - members.count();
        store.starts.push(padding as u32);
        store.groups.push(Group {
            arena: members.arena(),
            lattice,
            first_cell,
            largest_radius: members.largest_radius(),
            middles: members.middles(),
            neighborhood: lattice.radius_holding(BODIES_NEAR_A_FAN),
        });
        EFFORT_OF_A_GROUP + lattice.cells() / CELLS_FOR_AN_EFFORT
    }

    fn count(&mut self, store: &mut Store, bodies: Range<usize>, pool: Option<&Pool>) {
        let cells = &mut self.cells[bodies.clone()];
        let chunks = cells.chunks_mut(CHUNK).zip(bodies.step_by(CHUNK));
        share(pool, chunks, |(cells, first)| {
            for (run, group) in self.groups.runs(first..first + cells.len()) {
                let Group { lattice, first_cell, .. } = &store.groups[group];
                let spheres = &store.bodies.spheres()[run.clone()];
                lattice.locate(spheres, *first_cell as u32, &mut cells[run.start - first..]);
            }
        });
        let counts = &mut store.starts[..];
        for &cell in &*cells {
            counts[cell as usize] += 1;
        }
    }

    fn check(&mut self, store: &Store, group: usize) -> usize {
        let Group { lattice, first_cell, .. } = &store.groups[group];
        let counts = &store.starts[*first_cell..][..lattice.cells()];
        let occupied: u32 = counts.iter().map(|&count| u32::from(count > 0)).sum();
        if self.refinements < MAX_REFINEMENTS {
            self.is_too_coarse |= self.groups.members_mut(group).refine(occupied as usize);
        }
        1 + counts.len() / CELLS_FOR_AN_EFFORT
    }

    /// Turns each cell's count into its end.
    fn sum(&mut self, counts: &mut [u32]) {
        let mut end = self.slots;
        for count in counts {
            end += *count;
            *count = end;
        }
        self.slots = end;
    }

    /// What the lists held before is left there, since every slot is written again.
    fn size_slots(&mut self, store: &mut Store) {
        let slots = self.slots as usize;
        self.order.resize(slots, UNUSED);
        store.labels.resize(slots, Label::UNUSED);
        store.blocks.resize(slots / LANES, Block::default());
        for group in &store.groups {
            let ends = &store.starts[group.first_cell + group.lattice.cells()..];
            self.order[ends[0] as usize..ends[1] as usize].fill(UNUSED);
        }
    }

    /// Fills each cell from the back, which turns its end into its start.
    fn place(&mut self, store: &mut Store, bodies: Range<usize>) {
        let (ends, order) = (&mut store.starts[..], &mut self.order[..]);
        for (&cell, body) in self.cells[bodies.clone()].iter().zip(bodies) {
            let slot = &mut ends[cell as usize];
            *slot -= 1;
            order[*slot as usize] = body as u32;
        }
    }

    fn fetch(&self, store: &mut Store, blocks: Range<usize>, pool: Option<&Pool>) {
        let (spheres, labels) = (store.bodies.spheres(), store.bodies.labels());
        let order = self.order.as_chunks::<LANES>().0[blocks.clone()].chunks(CHUNK / LANES);
        let sorted_labels = &mut store.labels.as_chunks_mut::<LANES>().0[blocks.clone()];
        let sorted_blocks = store.blocks[blocks].chunks_mut(CHUNK / LANES);
        let chunks = order.zip(sorted_blocks).zip(sorted_labels.chunks_mut(CHUNK / LANES));
        share(pool, chunks, |((order, blocks), sorted_labels)| {
            for ((bodies, block), sorted_labels) in order.iter().zip(blocks).zip(sorted_labels) {
                for (lane, &body) in bodies.iter().enumerate() {
                    let sphere = spheres.get(body as usize).unwrap_or(&[f32::NAN; 4]);
                    for (lanes, &value) in block.lanes.iter_mut().zip(sphere) {
                        lanes[lane] = value;
                    }
                    sorted_labels[lane] = *labels.get(body as usize).unwrap_or(&Label::UNUSED);
                }
            }
        });
    }
}

fn share<I>(pool: Option<&Pool>, chunks: I, work: impl Fn(I::Item) + Sync)
where
    I: ExactSizeIterator + Send,
{
    match pool {
        Some(pool) => pool.for_each(chunks, work),
        None => chunks.for_each(work),
    }
}
