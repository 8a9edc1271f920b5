//! A policy bound to one behaviour, with its preallocated runners.

use crate::pool::lock;
use bevy_platform::cell::SyncCell;
use std::sync::{Arc, Mutex};
use throng_policies::{Mismatch, Policy, Runner, RunnerSetup, Spec, TileBuffers};

/// What a thread needs to run one tile. A paused tile keeps its seat.
pub(super) struct Seat {
    pub(super) runner: SyncCell<Box<dyn Runner>>,
    pub(super) buffers: TileBuffers,
}

pub(crate) struct Mounted {
    pub(crate) policy: Arc<dyn Policy>,
    pub(super) spec: Spec,
    lockstep: bool,
    pub(crate) tile_rows: usize,
    pub(crate) memory_size: usize,
    /// The cost of one row up to the start of each step, and then in all.
    pub(super) costs_before: Vec<u64>,
    pub(crate) seat_bytes: usize,
    free_seats: Mutex<Vec<Seat>>,
}

impl Mounted {
    /// Checks that the policy fits, by making its first seat.
    pub(crate) fn new(
        policy: Arc<dyn Policy>,
        spec: &Spec,
        lockstep: bool,
    ) -> Result<Self, Mismatch> {
        // Every step costs something, so that a finished total means that all steps have run.
        let mut costs_before = vec![0];
        for &cost in policy.step_costs() {
            costs_before.push(costs_before[costs_before.len() - 1] + cost.clamp(1, 1 << 34));
        }
        if costs_before.len() == 1 {
            return Err(Mismatch::new(format!("`{}` has no steps", policy.name())));
        }
        let (tile_rows, memory_size) = (policy.tile_rows().max(1), policy.memory_size());
        let (spec, free_seats) = (spec.clone(), Mutex::default());
        let mut mounted = Self {
            policy,
            spec,
            lockstep,
            tile_rows,
            memory_size,
            costs_before,
            seat_bytes: 0,
            free_seats,
        };
        let mut seat = mounted.new_seat()?;
        mounted.seat_bytes = seat.runner.get().scratch_bytes() + seat.buffers.bytes();
        mounted.give_back(seat);
        Ok(mounted)
    }

    fn new_seat(&self) -> Result<Seat, Mismatch> {
        let mut setup = RunnerSetup::new(&self.spec);
        setup.lockstep = self.lockstep;
        Ok(Seat {
            runner: SyncCell::new(self.policy.runner(&setup)?),
            buffers: TileBuffers::new(&self.spec, &*self.policy),
        })
    }

    /// Goes from `had` seats to `wanted`. A seat that cannot be made now is tried again when needed.
    pub(crate) fn add_seats(&self, had: usize, wanted: usize) {
        let seats: Vec<_> = (had..wanted).filter_map(|_| self.new_seat().ok()).collect();
        let mut free = lock(&self.free_seats);
        crate::memory::make_room(&mut free, wanted);
        free.extend(seats);
    }

    /// A free seat, or a new one in place of one that was lost to a panic.
    pub(super) fn take_seat(&self) -> Result<Seat, Mismatch> {
        let free = lock(&self.free_seats).pop();
        free.map_or_else(|| self.new_seat(), Ok)
    }

    pub(super) fn give_back(&self, seat: Seat) {
        lock(&self.free_seats).push(seat);
    }

    pub(super) fn step_count(&self) -> usize {
        self.costs_before.len() - 1
    }

    pub(super) fn row_cost(&self) -> u64 {
        self.costs_before[self.step_count()]
    }
}
