//! Runs a policy on an exchange's rows, for a trainer that needs an opponent or a teacher.

use super::{Row, Rows};
use crate::table::{Table, make_room};
use std::sync::Arc;
use throng_policies::{
    Draws, Explanation, Mismatch, Policy, Runner, RunnerSetup, Spec, TileBuffers, TileInputs,
};

/// How the policy is asked to decide.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Manner {
    AsInPlay,
    /// With no noise, and giving the chance of each choice if it can.
    AsTeacher,
}

pub(super) struct Player {
    policy: Arc<dyn Policy>,
    runner: Box<dyn Runner>,
    buffers: TileBuffers,
    tile: TileRows,
    /// By slot.
    memories: Table<f32>,
    /// The deciding rows that were played. The tables after it have a row for every deciding row.
    played: Vec<usize>,
    continuous: Table<f32>,
    discrete: Table<u32>,
    probabilities: Table<f32>,
}

/// The rows that are waiting to be run together.
struct TileRows {
    observations: Table<f32>,
    masks: Table<bool>,
    draws: Vec<Draws>,
    slots: Vec<usize>,
}

impl Player {
    /// Its memory apart from the policy's own.
    pub(super) fn bytes(spec: &Spec, memory_size: usize, tile_rows: usize, slots: usize) -> usize {
        let actions = spec.actions();
        let words =
            memory_size + actions.continuous() + actions.branches().len() + actions.choices() + 6;
        4 * (words * (slots + tile_rows) + spec.observations().width() * tile_rows)
    }

    /// It has no room for agents until [`Self::grow`].
    pub(super) fn new(
        policy: Arc<dyn Policy>,
        spec: &Spec,
        lockstep: bool,
    ) -> Result<Self, Mismatch> {
        let mut setup = RunnerSetup::new(spec);
        setup.lockstep = lockstep;
        let (actions, tile_rows) = (spec.actions(), policy.tile_rows().max(1));
        Ok(Self {
            runner: policy.runner(&setup)?,
            buffers: TileBuffers::new(spec, &*policy),
            tile: TileRows {
                observations: Table::new(tile_rows, spec.observations().width()),
                masks: Table::new(tile_rows, actions.choices()),
                draws: Vec::with_capacity(tile_rows),
                slots: Vec::with_capacity(tile_rows),
            },
            memories: Table::new(0, policy.memory_size()),
            played: Vec::new(),
            continuous: Table::new(0, actions.continuous()),
            discrete: Table::new(0, actions.branches().len()),
            probabilities: Table::new(0, actions.choices()),
            policy,
        })
    }

    pub(super) fn policy(&self) -> &dyn Policy {
        &*self.policy
    }

    pub(super) fn grow(&mut self, slots: usize) {
        self.memories.grow(slots);
        make_room(&mut self.played, slots);
        self.continuous.grow(slots);
        self.discrete.grow(slots);
        self.probabilities.grow(slots);
    }

    /// Decides for the rows that `is_wanted` accepts. Any other agent's memory is cleared.
    pub(super) fn play(&mut self, rows: &Rows, manner: Manner, is_wanted: impl Fn(&Row) -> bool) {
        self.played.clear();
        for (index, ((slot, draws), row)) in rows.deciding_slots().zip(rows.deciding()).enumerate()
        {
            if row.is_first || !is_wanted(&row) {
                self.memories.clear(slot);
            }
            if !is_wanted(&row) {
                continue;
            }
            let place = self.tile.slots.len();
            self.tile.observations.set(place, row.observation);
            self.tile.masks.set(place, row.mask);
            self.tile.draws.push(draws);
            self.tile.slots.push(slot);
            self.played.push(index);
            if self.tile.slots.len() >= self.policy.tile_rows() {
                self.run_tile(manner);
            }
        }
        if !self.tile.slots.is_empty() {
            self.run_tile(manner);
        }
    }

    fn run_tile(&mut self, manner: Manner) {
        let TileRows { observations, masks, draws, slots } = &mut self.tile;
        let count = slots.len();
        let mut inputs = TileInputs::new(observations.rows(0..count), masks.rows(0..count), draws);
        inputs.greedy = manner == Manner::AsTeacher;
        let mut tile = self.buffers.tile(inputs);
        let memory_size = self.memories.width();
        for (place, &slot) in slots.iter().enumerate() {
            tile.outputs.memory[place * memory_size..][..memory_size]
                .copy_from_slice(self.memories.row(slot));
        }
        self.runner.run(&mut tile, 0..self.policy.step_costs().len());

        let indices = &self.played[self.played.len() - count..];
        for (place, (&slot, &index)) in slots.iter().zip(indices).enumerate() {
            let outputs = &tile.outputs;
            self.memories.set(slot, &outputs.memory[place * memory_size..]);
            self.continuous.set(index, &outputs.continuous[place * self.continuous.width()..]);
            self.discrete.set(index, &outputs.discrete[place * self.discrete.width()..]);
            if manner == Manner::AsTeacher {
                self.runner.explain(
                    &tile,
                    place,
                    &mut Explanation::new(self.probabilities.row_mut(index)),
                );
            }
        }
        draws.clear();
        slots.clear();
    }

    /// The continuous actions and the choices for a deciding row that was played.
    pub(super) fn action(&self, index: usize) -> (&[f32], &[u32]) {
        (self.continuous.row(index), self.discrete.row(index))
    }

    /// A teacher's chance of each choice there, or NaN.
    pub(super) fn probabilities(&self, index: usize) -> &[f32] {
        self.probabilities.row(index)
    }

    /// Gives the rows that were played their actions.
    pub(super) fn answer(&self, rows: &mut Rows) {
        for &index in &self.played {
            let (continuous, discrete) = self.action(index);
            let answer = rows.set_action(index, continuous, discrete);
            answer.expect("the row exists, and the player was made for its spec");
        }
    }
}
