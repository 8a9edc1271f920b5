//! A policy bound to one behaviour, with its preallocated runners.

use super::call_size::CallSize;
use crate::pool::lock;
use crate::table::make_room;
use bevy_platform::cell::SyncCell;
use std::sync::{Arc, Mutex};
use std::time::Duration;
use throng_policies::{Mismatch, Policy, Runner, RunnerSetup, Spec, TileBuffers};

/// About one step of a compiled model.
const MAX_SMALL_ROW_COST: u64 = 32_768;

/// Tells apart the policies that have had one name in a behaviour.
#[derive(Clone, Debug, Default)]
#[cfg_attr(
    feature = "reflect",
    derive(bevy_reflect::Reflect),
    type_path = "throng::crowd::policies"
)]
pub(crate) struct PolicyStamp {
    /// The policy's own name.
    #[cfg_attr(feature = "reflect", reflect(ignore))]
    pub(crate) name: Arc<str>,
    /// It is 0 while the agents wait for an asset.
    pub(crate) version: u32,
}

/// What a thread needs to run one tile. A paused tile keeps its runner.
pub(super) struct TileRunner {
    pub(super) runner: SyncCell<Box<dyn Runner>>,
    pub(super) buffers: TileBuffers,
}

pub(crate) struct LoadedPolicy {
    policy: Arc<dyn Policy>,
    spec: Spec,
    lockstep: bool,
    tile_rows: usize,
    call_size: Mutex<CallSize>,
    recurrent_size: usize,
    /// The cost of one row up to the start of each step, and then in all.
    costs_before: Vec<u64>,
    /// As it was at first, so that the memory account gets back what it was given.
    weight_bytes: usize,
    runner_bytes: usize,
    free_runners: Mutex<Vec<TileRunner>>,
}

impl LoadedPolicy {
    /// Checks that the policy fits, by making its first runner.
    pub(crate) fn new(
        policy: Arc<dyn Policy>,
        spec: &Spec,
        lockstep: bool,
    ) -> Result<Self, Mismatch> {
        if policy.step_costs().is_empty() {
            return Err(Mismatch::new(format!("`{}` has no steps", policy.name())));
        }
        let mut costs_before = vec![0];
        let mut total = 0;
        for &cost in policy.step_costs() {
            // Every step costs something, so that a finished total means that all steps have run.
            total += cost.clamp(1, 1 << 34);
            costs_before.push(total);
        }
        let tile_rows = policy.tile_rows().max(1);
        let mut loaded = Self {
            spec: spec.clone(),
            lockstep,
            tile_rows,
            call_size: Mutex::new(CallSize::new(tile_rows)),
            recurrent_size: policy.memory_size(),
            costs_before,
            weight_bytes: policy.weight_bytes(),
            runner_bytes: 0,
            free_runners: Mutex::default(),
            policy,
        };
        let mut first = loaded.new_runner()?;
        loaded.runner_bytes = first.runner.get().scratch_bytes() + first.buffers.bytes();
        loaded.give_back(first);
        Ok(loaded)
    }

    pub(crate) fn policy(&self) -> &dyn Policy {
        &*self.policy
    }

    #[cfg(feature = "learning")]
    pub(crate) fn share_policy(&self) -> Arc<dyn Policy> {
        self.policy.clone()
    }

    pub(super) fn spec(&self) -> &Spec {
        &self.spec
    }

    pub(crate) fn tile_rows(&self) -> usize {
        self.tile_rows
    }

    /// The floats of recurrent state that each agent keeps.
    pub(crate) fn recurrent_size(&self) -> usize {
        self.recurrent_size
    }

    pub(crate) fn weight_bytes(&self) -> usize {
        self.weight_bytes
    }

    pub(crate) fn runner_bytes(&self) -> usize {
        self.runner_bytes
    }

    fn new_runner(&self) -> Result<TileRunner, Mismatch> {
        let mut setup = RunnerSetup::new(&self.spec);
        setup.lockstep = self.lockstep;
        Ok(TileRunner {
            runner: SyncCell::new(self.policy.runner(&setup)?),
            buffers: TileBuffers::new(&self.spec, &*self.policy),
        })
    }

    /// Goes from `old` runners to `new`. One that cannot be made now is tried again when needed.
    pub(crate) fn add_runners(&self, old: usize, new: usize) {
        let runners: Vec<_> = (old..new).filter_map(|_| self.new_runner().ok()).collect();
        let mut free = lock(&self.free_runners);
        make_room(&mut free, new);
        free.extend(runners);
    }

    /// A free runner, or a new one in place of one that was lost to a panic.
    pub(super) fn take_runner(&self) -> Result<TileRunner, Mismatch> {
        let free = lock(&self.free_runners).pop();
        free.map_or_else(|| self.new_runner(), Ok)
    }

    pub(super) fn give_back(&self, runner: TileRunner) {
        lock(&self.free_runners).push(runner);
    }

    pub(super) fn step_count(&self) -> usize {
        self.costs_before.len() - 1
    }

    /// The cost of one row up to the start of a step.
    pub(super) fn cost_before(&self, step: usize) -> u64 {
        self.costs_before[step]
    }

    pub(super) fn row_cost(&self) -> u64 {
        self.cost_before(self.step_count())
    }

    /// The fewest steps that cost one row at least this much, or all of them.
    pub(super) fn steps_to_reach(&self, cost: u64) -> usize {
        self.costs_before.partition_point(|&before| before < cost).min(self.step_count())
    }

    /// How many rows to run at once against the clock. A large policy pauses between its steps, and
    /// needs whole tiles to be fast. For any other, such as a script, this starts at one and follows
    /// what is measured, since its declared cost may say nothing about its time.
    pub(crate) fn timed_rows(&self) -> usize {
        let is_large = self.step_count() > 1 && self.row_cost() > MAX_SMALL_ROW_COST;
        if is_large { self.tile_rows } else { lock(&self.call_size).rows() }
    }

    /// Notes the longest call that `rows` rows took, where a call should take `limit` at most.
    pub(super) fn adapt_timed_rows(&self, rows: usize, longest_call: Duration, limit: Duration) {
        lock(&self.call_size).adapt(rows, longest_call, limit);
    }
}
