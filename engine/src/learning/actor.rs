//! An actor with all that it needs to act on a rollout and to learn from one, by any loss.

use super::loss::{ActorLoss, LossSums, Objective};
use super::optimizer::{Optimizer, UpdateInputs};
use super::rollout::Undecided;
use super::workspaces::{Scratch, Workspaces};
use super::{Diverged, Plan, Rollout};
use crate::pool::{Pool, Reservation};
use crate::schedule::Timing;
use std::ops::Range;
use throng_policies::learning::{Actor, Adam, Export, Moments, Normalizer};
use throng_policies::{Draws, Kernel, Spec};

/// The share of its deviations that an imitator plays with.
const IMITATOR_NOISE: f32 = 0.2;

pub(crate) struct TrainableActor {
    actor: Actor,
    /// Of every observation that has been learnt from.
    observed: Moments,
    normalizer: Normalizer,
    optimizer: Optimizer,
    workspaces: Workspaces,
    /// The actor and its normaliser as [`Self::mark_as_good`] found them.
    good_parameters: Vec<f32>,
    good_normalizer: Normalizer,
    _job: Reservation,
}

/// Its size.
impl TrainableActor {
    /// At least its memory, with room for a rollout of this many rows.
    pub(crate) fn bytes(plan: &Plan, rows: usize, pool: &Pool) -> usize {
        let actor = plan.actor();
        let floats = actor.parameters() + 8 * actor.widths[0];
        let parts = [
            actor.network_bytes(),
            Optimizer::bytes(actor, plan, rows),
            Workspaces::bytes(actor, plan, pool),
            floats.saturating_mul(4),
        ];
        parts.into_iter().fold(0, usize::saturating_add)
    }

    /// It has no room for a rollout until [`Self::grow`].
    pub(crate) fn new(plan: &Plan, draws: Draws, kernel: Kernel, pool: &Pool) -> Self {
        let actor = Actor::new(plan.spec(), plan.actor().clone(), draws, kernel);
        Self {
            observed: Moments::new(plan.spec().observations().width()),
            normalizer: Normalizer::new(plan.actor()),
            optimizer: Optimizer::new(actor.network(), plan),
            workspaces: Workspaces::new(actor.network(), plan, pool),
            good_parameters: actor.network().parameters().to_vec(),
            good_normalizer: Normalizer::new(plan.actor()),
            actor,
            _job: pool.reserve(1),
        }
    }

    pub(crate) fn grow(&mut self, rows: usize) {
        self.optimizer.grow(rows);
    }

    pub(super) fn chunk_rows(&self) -> usize {
        self.workspaces.chunk_rows()
    }
}

/// Acting.
impl TrainableActor {
    /// Draws an action for each of the rollout's undecided rows.
    pub(crate) fn act(&self, rollout: &mut Rollout) -> Result<(), Diverged> {
        let outcome = self.act_on(rollout, rollout.undecided_rows());
        rollout.mark_decided();
        outcome
    }

    /// The same for some of those rows, which stay undecided.
    pub(super) fn act_on(
        &self,
        rollout: &mut Rollout,
        mut rows: Range<usize>,
    ) -> Result<(), Diverged> {
        let network = self.actor.network();
        let width = network.architecture().widths[0];
        self.workspaces.for_each(
            rollout.undecided(rows.clone(), self.chunk_rows()),
            |chunk, scratch| {
                let Undecided { observations, masks, draws, memories, samples, new_memories } =
                    chunk;
                scratch.set_inputs(network, &self.normalizer, observations.chunks_exact(width));
                let Scratch { workspace, slopes } = scratch;
                network.memory(workspace).copy_from_slice(memories);
                self.actor.act(workspace, slopes, masks, draws, samples);
                new_memories.copy_from_slice(network.new_memory(workspace));
            },
        );
        if rows.all(|row| rollout.log_probability(row).is_finite()) {
            Ok(())
        } else {
            Err(Diverged)
        }
    }

    /// Passes a chunk of rows through the network, and lends out the result.
    pub(super) fn read_outputs<T>(
        &self,
        rollout: &Rollout,
        rows: Range<usize>,
        read: impl FnOnce(&Actor, &mut Scratch) -> T,
    ) -> T {
        self.workspaces.with(|scratch| {
            scratch.set_rows(self.actor.network(), &self.normalizer, rollout, rows);
            self.actor.network().forward(&mut scratch.workspace);
            read(&self.actor, scratch)
        })
    }
}

/// Learning.
impl TrainableActor {
    /// Takes in the observations of the complete decisions among these rows.
    pub(super) fn observe(&mut self, rollout: &Rollout, rows: Range<usize>) {
        for row in rows.filter(|&row| rollout.is_complete(row)) {
            self.observed.add(rollout.observation(row));
        }
    }

    /// Makes the normaliser follow what has been observed.
    pub(super) fn fit_normalizer(&mut self) {
        self.normalizer.fit(&self.observed);
    }

    /// As [`Optimizer::begin`].
    pub(super) fn begin_learning(&mut self, rollout: &Rollout, epochs: usize, draws: Draws) {
        self.optimizer.begin(rollout, epochs, draws);
    }

    /// The parts that learning changes, and the normaliser, which a critic can read meanwhile.
    pub(super) fn split(&mut self) -> (ActorOptimizer<'_>, &Normalizer) {
        let Self { actor, normalizer, optimizer, workspaces, .. } = self;
        (ActorOptimizer { actor, normalizer, optimizer, workspaces }, normalizer)
    }

    /// Tries the actor on some rows, since no loss has been computed after its last step.
    pub(super) fn check_outputs(&self, rollout: &Rollout) -> Result<(), Diverged> {
        let rows = 0..rollout.next().len().min(self.chunk_rows());
        let are_finite = self.read_outputs(rollout, rows, |actor, scratch| {
            let outputs = actor.network().outputs(&scratch.workspace);
            outputs.iter().chain(self.parameters()).all(|value| value.is_finite())
        });
        if are_finite { Ok(()) } else { Err(Diverged) }
    }

    pub(super) fn mark_as_good(&mut self) {
        self.good_parameters.copy_from_slice(self.actor.network().parameters());
        self.good_normalizer.copy_from(&self.normalizer);
    }

    pub(super) fn go_back_to_good(&mut self) {
        self.actor.update(|parameters| parameters.copy_from_slice(&self.good_parameters));
        self.normalizer.copy_from(&self.good_normalizer);
    }
}

/// What it has learnt.
impl TrainableActor {
    pub(crate) fn parameters(&self) -> &[f32] {
        self.actor.network().parameters()
    }

    pub(crate) fn observed(&self) -> &Moments {
        &self.observed
    }

    pub(crate) fn normalizer(&self) -> &Normalizer {
        &self.normalizer
    }

    pub(super) fn adam(&self) -> &Adam {
        self.optimizer.adam()
    }

    pub(crate) fn export(&self, spec: &Spec, timing: Timing) -> Export {
        Export::new(&self.actor, &self.normalizer, spec, timing.period, timing.latency.ticks())
    }

    /// The same for an actor that has only imitated. Its deviations are the size of its own errors,
    /// which it would double if it played with as much noise.
    pub(crate) fn export_imitator(&self, spec: &Spec, timing: Timing) -> Export {
        let network = self.actor.network();
        let mut quiet = Actor::zeros(spec, network.architecture().clone(), network.kernel());
        quiet.update(|parameters| {
            parameters.copy_from_slice(network.parameters());
            for log_deviation in &mut parameters[network.free_start()..] {
                *log_deviation += libm::logf(IMITATOR_NOISE);
            }
        });
        Export::new(&quiet, &self.normalizer, spec, timing.period, timing.latency.ticks())
    }

    /// Takes the place of another of its size.
    pub(super) fn restore(&mut self, parameters: &[f32], observed: &Moments, adam: &Adam) {
        self.actor.update(|own| own.copy_from_slice(parameters));
        self.optimizer.restore(adam);
        self.observed.copy_from(observed);
        self.fit_normalizer();
        self.mark_as_good();
    }
}

/// The parts of a [`TrainableActor`] that learning changes.
pub(super) struct ActorOptimizer<'a> {
    actor: &'a mut Actor,
    normalizer: &'a Normalizer,
    optimizer: &'a mut Optimizer,
    workspaces: &'a Workspaces,
}

impl ActorOptimizer<'_> {
    /// As [`Optimizer::advance`].
    pub(super) fn advance(
        &mut self,
        objective: &impl Objective,
        rollout: &Rollout,
        learning_rate: f32,
        max_chunks: usize,
    ) -> Result<Option<LossSums>, Diverged> {
        let Self { normalizer, workspaces, .. } = *self;
        let inputs = UpdateInputs { rollout, normalizer, workspaces, learning_rate };
        self.optimizer.advance(&mut ActorLoss { actor: self.actor, objective }, inputs, max_chunks)
    }
}
