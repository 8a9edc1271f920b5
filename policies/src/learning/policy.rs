//! An actor as a [`Policy`] whose weights can be replaced without allocating.

use super::{Actor, Architecture, Normalizer, Workspace};
use crate::sampling::probabilities;
use crate::{Explanation, Kernel, Mismatch, Policy, Runner, RunnerSetup, Spec, Tile};
use std::ops::Range;
use std::sync::{Arc, PoisonError, RwLock, RwLockReadGuard};
use xxhash_rust::xxh3::Xxh3;

/// An index out of range reports a failed row.
const NO_CHOICE: u32 = u32::MAX;

/// It decides as the actor's export would. Clones share their weights.
#[derive(Clone)]
pub struct ActorPolicy {
    name: Arc<str>,
    memory_size: usize,
    step_costs: [u64; 1],
    weights: Arc<RwLock<Weights>>,
}

struct Weights {
    actor: Actor,
    normalizer: Normalizer,
    fingerprint: u64,
}

impl ActorPolicy {
    /// With two layers of 64, the values of this many rows stay in L2.
    pub const TILE_ROWS: usize = 128;

    /// One for the games of this spec, whose weights are 0 until [`Self::set_weights`].
    pub fn new(name: &str, spec: &Spec, architecture: &Architecture, kernel: Kernel) -> Self {
        let actor = Actor::zeros(spec, architecture.clone(), kernel);
        let weights = Weights { actor, normalizer: Normalizer::new(architecture), fingerprint: 0 };
        Self {
            name: name.into(),
            memory_size: architecture.memory,
            step_costs: [architecture.row_cost() as u64],
            weights: Arc::new(RwLock::new(weights)),
        }
    }

    /// At least the memory of one with its first runner.
    pub fn bytes(architecture: &Architecture) -> usize {
        architecture
            .network_bytes()
            .saturating_add(architecture.workspace_bytes(ActorPolicy::TILE_ROWS))
    }

    /// Replaces the weights. No batch may be using the policy, or its results would depend on timing.
    pub fn set_weights(&self, parameters: &[f32], normalizer: &Normalizer) {
        let mut hasher = Xxh3::new();
        for values in [parameters, normalizer.means(), normalizer.scales()] {
            hasher.update(bytemuck::cast_slice(values));
        }
        let mut weights = self.weights.write().unwrap_or_else(PoisonError::into_inner);
        weights.actor.update(|own| own.copy_from_slice(parameters));
        weights.normalizer.copy_from(normalizer);
        weights.fingerprint = hasher.digest();
    }

    fn weights(&self) -> RwLockReadGuard<'_, Weights> {
        self.weights.read().unwrap_or_else(PoisonError::into_inner)
    }
}

impl Policy for ActorPolicy {
    fn name(&self) -> &str {
        &self.name
    }

    fn runner(&self, _: &RunnerSetup) -> Result<Box<dyn Runner>, Mismatch> {
        let workspace = self.weights().actor.network().workspace(ActorPolicy::TILE_ROWS);
        Ok(Box::new(ActorRunner { policy: self.clone(), workspace }))
    }

    fn memory_size(&self) -> usize {
        self.memory_size
    }

    fn tile_rows(&self) -> usize {
        Self::TILE_ROWS
    }

    fn step_costs(&self) -> &[u64] {
        &self.step_costs
    }

    fn fingerprint(&self) -> u64 {
        self.weights().fingerprint
    }

    fn weight_bytes(&self) -> usize {
        self.weights().actor.network().architecture().network_bytes()
    }

    fn check_temperature(&self, _: &Spec) -> Result<(), Mismatch> {
        Ok(())
    }
}

struct ActorRunner {
    policy: ActorPolicy,
    workspace: Workspace,
}

impl Runner for ActorRunner {
    fn run(&mut self, Tile { inputs, outputs: out }: &mut Tile, _: Range<usize>) {
        if inputs.draws.is_empty() {
            return;
        }
        let Weights { actor, normalizer, .. } = &*self.policy.weights();
        let (network, workspace) = (actor.network(), &mut self.workspace);
        let rows = inputs.observations.chunks_exact(network.architecture().widths[0]);
        normalizer.apply(network.kernel(), rows, network.inputs(workspace, inputs.draws.len()));
        network.memory(workspace).copy_from_slice(out.memory);
        let outputs = network.forward(workspace);
        actor.draw_values(outputs, inputs, out.continuous);
        actor.draw_choices(outputs, inputs, NO_CHOICE, out.discrete);
        for value in out.continuous.iter_mut() {
            *value = value.clamp(-Actor::ACTION_LIMIT, Actor::ACTION_LIMIT);
        }
        out.memory.copy_from_slice(network.new_memory(workspace));
    }

    fn explain(&self, tile: &Tile, row: usize, explanation: &mut Explanation) {
        let actor = &self.policy.weights().actor;
        let actions = actor.distribution().actions();
        let (count, choices) = (actions.continuous(), actions.choices());
        let logits = &actor.network().outputs(&self.workspace)[row * (count + choices) + count..];
        let mask = &tile.inputs.masks[row * choices..];
        for columns in actions.branch_columns() {
            probabilities(
                logits[columns.clone()].iter().copied(),
                &mask[columns.clone()],
                tile.inputs.temperature,
                &mut explanation.probabilities[columns],
            );
        }
    }

    fn scratch_bytes(&self) -> usize {
        self.policy.weights().actor.network().architecture().workspace_bytes(ActorPolicy::TILE_ROWS)
    }
}
