//! Divides bodies into groups by arena, size and slab, and picks a lattice for each.
//!
//! Large bodies get lattices of their own, or one long wall would widen every query.

use super::bodies::{Bodies, Sphere};
use super::cuts::{Cuts, MAX_CUTS};
use super::lattice::{BODIES_IN_A_CELL, Lattice, MAX_BODIES_UNSORTED};
use super::room::{bytes_of, make_room};
use super::spread::{MAX_SAMPLES, Spread};
use crate::{Arena, Bounds};
use arrayvec::ArrayVec;
use bevy_math::Vec3;
use bevy_platform::hash::FixedHasher;
use std::collections::{HashMap, TryReserveError};
use std::ops::Range;
use wide::f32x4;

/// A body is in the next class of size for each of these multiples of the typical radius that it passes.
const CLASS_LIMITS: [f32; 3] = [4.0, 32.0, 256.0];
const SIZE_CLASSES: usize = CLASS_LIMITS.len() + 1;
/// A gap of fewer typical radii than this is within the reach of most sensors, and not worth a cut.
const MIN_RADII_TO_CUT: f32 = 64.0;
/// A group has one sample for this many bodies, up to [`MAX_SAMPLES`].
const BODIES_FOR_A_SAMPLE: usize = 4;

/// The most groups that there can be. Only one arena is cut into slabs.
pub(super) fn max_groups(bodies: usize, arenas: usize) -> usize {
    bodies.min(SIZE_CLASSES.saturating_mul(arenas.max(1) + MAX_CUTS))
}

/// What the bodies of a group have in common.
#[derive(Clone, Copy, PartialEq, Eq, Hash)]
struct Key {
    arena: Arena,
    size_class: u8,
    slab: u8,
}

/// The bodies of one arena and slab that have about the same size.
pub(super) struct Members {
    arena: Arena,
    count: u32,
    /// Of their spheres, lane by lane.
    min: f32x4,
    max: f32x4,
    /// How many of them sampling has passed.
    passed: u32,
    /// Its part of the list of samples, so far.
    samples: Range<u32>,
    spread: Spread,
    cell_size: f32,
}

impl Members {
    pub(super) fn arena(&self) -> Arena {
        self.arena
    }

    pub(super) fn count(&self) -> usize {
        self.count as usize
    }

    pub(super) fn middles(&self) -> Bounds {
        let corner = |lanes: f32x4| Vec3::from_slice(&lanes.to_array());
        Bounds { min: corner(self.min), max: corner(self.max) }
    }

    pub(super) fn largest_radius(&self) -> f32 {
        self.max.to_array()[3]
    }

    fn samples_wanted(&self) -> u32 {
        if self.count() <= MAX_BODIES_UNSORTED {
            return 0;
        }
        (self.count() / BODIES_FOR_A_SAMPLE).min(MAX_SAMPLES) as u32
    }

    /// Every query spans a body's width, so much finer cells would only add rows.
    fn finest_cell(&self) -> f32 {
        0.5 * self.largest_radius()
    }

    pub(super) fn lattice(&self) -> Lattice {
        if self.count() <= MAX_BODIES_UNSORTED {
            return Lattice::default();
        }
        let cell_size = self.cell_size.max(self.finest_cell());
        Lattice::new(self.middles(), self.spread.extents, self.count(), cell_size)
    }

    /// Makes its cells smaller if its bodies turned out to bunch up in few. Returns whether it did.
    pub(super) fn refine(&mut self, occupied_cells: usize) -> bool {
        let crowding = self.spread.bodies / occupied_cells as f32;
        let is_too_coarse = self.count() > MAX_BODIES_UNSORTED
            && crowding > 4.0 * BODIES_IN_A_CELL
            && self.cell_size > self.finest_cell();
        if is_too_coarse {
            self.cell_size *= (BODIES_IN_A_CELL / crowding).sqrt();
        }
        is_too_coarse
    }
}

/// Consecutive bodies of one group.
#[derive(Clone, Copy)]
struct Run {
    end: u32,
    group: u32,
}

#[derive(Default)]
pub(super) struct Groups {
    class_limits: [f32; 3],
    cut_arena: Arena,
    cuts: Cuts,
    /// Each group's place in `members`.
    numbers: HashMap<Key, u32, FixedHasher>,
    members: Vec<Members>,
    runs: Vec<Run>,
    /// Indices of bodies.
    samples: Vec<u32>,
}

/// A number from 0 to `count` that looks random, so that no pattern of spawning can bias a sample.
fn scatter(index: u32, count: u32) -> u64 {
    let mixed = (index + 1).wrapping_mul(0x9e37_79b9);
    (u64::from(mixed ^ mixed << 13) * u64::from(count)) >> 32
}

/// Which of `count` things is sample number `index` of `samples`. Later samples are no earlier.
fn sampled(index: u32, samples: u32, count: u32) -> u32 {
    let position = u64::from(index) * u64::from(count) + scatter(index, count);
    (position / u64::from(samples)) as u32
}

/// About the geometric mean of the radii above zero, since a float's bits are close to its logarithm.
fn typical_radius(radii: impl Iterator<Item = f32> + Clone) -> f32 {
    let bits = radii.filter(|&radius| radius > 0.0).map(|radius| u64::from(radius.to_bits()));
    let mean = bits.clone().sum::<u64>() / bits.count().max(1) as u64;
    f32::from_bits(mean as u32)
}

/// How many of some rising limits a value is above, with the last of those and the next.
fn interval(limits: &[f32], value: f32) -> (u8, f32, f32) {
    let passed = limits.iter().filter(|&&limit| value > limit).count();
    let above = limits[..passed].last().copied().unwrap_or(f32::NEG_INFINITY);
    let up_to = limits.get(passed).copied().unwrap_or(f32::INFINITY);
    (passed as u8, above, up_to)
}

fn runs_in(runs: &[Run], bodies: Range<usize>) -> impl Iterator<Item = (Range<usize>, usize)> {
    let first = runs.partition_point(|run| run.end as usize <= bodies.start);
    let mut start = bodies.start;
    runs[first..].iter().map_while(move |run| {
        let part = start..bodies.end.min(run.end as usize);
        start = part.end;
        (!part.is_empty()).then_some((part, run.group as usize))
    })
}

impl Groups {
    pub(super) fn reserve(&mut self, bodies: usize, groups: usize) -> Result<(), TryReserveError> {
        make_room(&mut self.members, groups)?;
        make_room(&mut self.runs, bodies)?;
        make_room(&mut self.samples, bodies / BODIES_FOR_A_SAMPLE)?;
        self.numbers.try_reserve(groups.saturating_sub(self.numbers.len()))
    }

    pub(super) fn bytes(&self) -> usize {
        // The map has a byte of its own for each entry, and keeps an eighth free.
        let numbers = self.numbers.capacity() * (size_of::<(Key, u32)>() + 1) * 8 / 7;
        numbers + bytes_of(&self.members) + bytes_of(&self.runs) + bytes_of(&self.samples)
    }

    /// Starts afresh, and picks the classes of size and the cuts from a sample of all bodies.
    pub(super) fn survey(&mut self, bodies: &Bodies) {
        let count = bodies.len() as u32;
        let wanted = count.min(MAX_SAMPLES as u32);
        let samples = (0..wanted).map(|index| sampled(index, wanted, count) as usize);
        let typical = typical_radius(samples.clone().map(|body| bodies.spheres()[body][3]));
        self.class_limits = CLASS_LIMITS.map(|times| times * typical);

        self.cut_arena = bodies.arenas().get(bodies.len() / 2).copied().unwrap_or_default();
        let in_arena = samples.filter(|&body| bodies.arenas()[body] == self.cut_arena);
        let middles: ArrayVec<Vec3, MAX_SAMPLES> =
            in_arena.map(|body| Vec3::from_slice(&bodies.spheres()[body])).collect();
        self.cuts = Cuts::find(&middles, MIN_RADII_TO_CUT * typical);

        self.numbers.clear();
        self.members.clear();
        self.runs.clear();
        self.samples.clear();
    }

    /// Finds the groups of the next bodies.
    pub(super) fn add(&mut self, bodies: &Bodies, range: Range<usize>) {
        let (spheres, arenas) = (&bodies.spheres()[..range.end], &bodies.arenas()[..range.end]);
        let mut start = range.start;
        while start < range.end {
            let (key, above, up_to) = self.classify(arenas[start], &spheres[start]);
            let mut min = f32x4::from_array(spheres[start]);
            let mut max = min;
            let mut count = 1;
            for (&sphere, &arena) in spheres[start + 1..].iter().zip(&arenas[start + 1..]) {
                let sphere = f32x4::from_array(sphere);
                if arena != key.arena || (sphere.simd_le(above) | sphere.simd_gt(up_to)).any() {
                    break;
                }
                min = min.fast_min(sphere);
                max = max.fast_max(sphere);
                count += 1;
            }
            start += count;

            let group = self.number_of(key);
            let members = &mut self.members[group as usize];
            members.count += count as u32;
            members.min = members.min.fast_min(min);
            members.max = members.max.fast_max(max);
            self.runs.push(Run { end: start as u32, group });
        }
    }

    /// A body's group, and what each lane of a sphere in that group is above and goes up to.
    fn classify(&self, arena: Arena, sphere: &Sphere) -> (Key, f32x4, f32x4) {
        let axis = self.cuts.axis();
        let cuts = if arena == self.cut_arena { self.cuts.places() } else { &[] };
        let (slab, start, end) = interval(cuts, sphere[axis]);
        let (size_class, smallest, largest) = interval(&self.class_limits, sphere[3]);
        let mut above = [f32::NEG_INFINITY, f32::NEG_INFINITY, f32::NEG_INFINITY, smallest];
        let mut up_to = [f32::INFINITY, f32::INFINITY, f32::INFINITY, largest];
        above[axis] = start;
        up_to[axis] = end;
        (Key { arena, size_class, slab }, above.into(), up_to.into())
    }

    fn number_of(&mut self, key: Key) -> u32 {
        *self.numbers.entry(key).or_insert_with(|| {
            self.members.push(Members {
                arena: key.arena,
                count: 0,
                min: f32x4::INFINITY,
                max: f32x4::NEG_INFINITY,
                passed: 0,
                samples: 0..0,
                spread: Spread { extents: Vec3::ZERO, bodies: 0.0 },
                cell_size: 0.0,
            });
            self.members.len() as u32 - 1
        })
    }

    /// Draws the samples that are among the next bodies, once all bodies have been added.
    pub(super) fn sample(&mut self, range: Range<usize>) {
        for (bodies, group) in runs_in(&self.runs, range) {
            let members = &mut self.members[group];
            let wanted = members.samples_wanted();
            if members.passed == 0 {
                let first = self.samples.len();
                self.samples.resize(first + wanted as usize, 0);
                members.samples = first as u32..first as u32;
            }
            let passed = members.passed;
            members.passed += bodies.len() as u32;
            for index in members.samples.len() as u32..wanted {
                let member = sampled(index, wanted, members.count);
                if member >= members.passed {
                    break;
                }
                self.samples[members.samples.end as usize] = bodies.start as u32 + member - passed;
                members.samples.end += 1;
            }
        }
    }

    /// Picks a group's cell size from its samples. Returns how many there were.
    pub(super) fn measure(&mut self, bodies: &Bodies, group: usize) -> usize {
        let members = &mut self.members[group];
        let samples = &self.samples[members.samples.start as usize..members.samples.end as usize];
        if !samples.is_empty() {
            let middle = |&index: &u32| Vec3::from_slice(&bodies.spheres()[index as usize]);
            let (middles, radius) = (members.middles(), members.largest_radius());
            members.spread =
                Spread::estimate(samples.iter().map(middle), members.count(), middles, radius);
            members.cell_size = Lattice::even_cell_size(members.spread);
        }
        samples.len()
    }

    pub(super) fn members(&self) -> &[Members] {
        &self.members
    }

    pub(super) fn members_mut(&mut self, group: usize) -> &mut Members {
        &mut self.members[group]
    }

    /// These bodies in runs, each with the number of its group.
    pub(super) fn runs(&self, bodies: Range<usize>) -> impl Iterator<Item = (Range<usize>, usize)> {
        runs_in(&self.runs, bodies)
    }
}
