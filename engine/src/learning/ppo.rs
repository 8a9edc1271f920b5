//! One behaviour's actor and critic: how they act, and how they learn from a rollout.

use super::critic::Critic;
use super::loss::{PolicyLoss, ValueLoss};
use super::optimizer::{Optimizer, UpdateInputs};
use super::rollout::Undecided;
use super::workspaces::Workspaces;
use super::{Config, Rollout, advantages};
use crate::pool::{Pool, Reservation};
use crate::table::grow;
use serde::{Deserialize, Serialize};
use throng_policies::learning::{Actor, Adam, Architecture, Export, Moments, Network, Normalizer};
use throng_policies::{Draws, Kernel, Spec};

/// A loss, a gradient or an action was not finite. The actor is back at its last good state.
#[derive(Debug)]
pub(crate) struct Diverged;

/// Means over the rows of one update.
#[derive(Clone, Copy, Debug, Default)]
pub(crate) struct UpdateStats {
    pub(crate) policy_loss: f32,
    pub(crate) value_loss: f32,
    pub(crate) entropy: f32,
    pub(crate) divergence: f32,
}

pub(crate) struct Ppo {
    config: Config,
    actor: Actor,
    critic: Critic,
    /// Of every observation that has been learnt from.
    observed: Moments,
    normalizer: Normalizer,
    actor_optimizer: Optimizer,
    critic_optimizer: Optimizer,
    actor_workspaces: Workspaces,
    critic_workspaces: Workspaces,
    /// For each row of the rollout: its value, to which its advantage is then added.
    returns: Vec<f32>,
    advantages: Vec<f32>,
    /// The actor and its normaliser as they were before the latest update.
    last_good_parameters: Vec<f32>,
    last_good_normalizer: Normalizer,
    updates: u64,
    draws: Draws,
    pool: Pool,
    _jobs: Reservation,
}

/// All that has been learnt. Checkpoints store this type, so its fields are part of their format.
#[derive(Clone, Serialize, Deserialize)]
pub(crate) struct SavedPpo {
    updates: u64,
    actor: Vec<f32>,
    critic: Vec<f32>,
    actor_adam: Adam,
    critic_adam: Adam,
    observed: Moments,
    returns: Moments,
}

/// Its size.
impl Ppo {
    pub(crate) fn actor_architecture(spec: &Spec, config: &Config) -> Architecture {
        Actor::architecture(spec, &config.hidden, config.activation)
    }

    /// Whether the kernels' 32-bit offsets reach across a chunk of rows.
    pub(crate) fn can_address(spec: &Spec, config: &Config) -> bool {
        let widths = Self::actor_architecture(spec, config).widths;
        let widest = widths.into_iter().max().unwrap_or(0).next_multiple_of(16);
        u32::try_from(widest.saturating_mul(Workspaces::chunk_rows_for(config))).is_ok()
    }

    /// At least its memory, with room for a rollout of this many rows.
    pub(crate) fn bytes(spec: &Spec, config: &Config, rows: usize, pool: &Pool) -> usize {
        let actor = Self::actor_architecture(spec, config);
        let for_network = |architecture: &Architecture| {
            let learning = Optimizer::bytes(architecture, config, rows);
            let scratch = Workspaces::bytes(architecture, config, pool);
            architecture.network_bytes().saturating_add(learning).saturating_add(scratch)
        };
        let floats = actor.parameters() + 2 * rows + 8 * spec.observations().width();
        let networks =
            for_network(&actor).saturating_add(for_network(&Critic::architecture(&actor)));
        networks.saturating_add(floats.saturating_mul(4))
    }

    /// It has no room for a rollout until [`Self::grow`].
    pub(crate) fn new(
        spec: &Spec,
        config: &Config,
        draws: Draws,
        kernel: Kernel,
        pool: &Pool,
    ) -> Self {
        let architecture = Self::actor_architecture(spec, config);
        let critic = Critic::new(Critic::architecture(&architecture), draws.fork(0), kernel);
        let actor = Actor::new(spec, architecture, draws.fork(1), kernel);
        let optimizer = |network: &Network| Optimizer::new(network.parameters().len(), config);
        let workspaces = |network| Workspaces::new(network, spec.actions(), config, pool);
        let width = spec.observations().width();
        Self {
            config: config.clone(),
            observed: Moments::new(width),
            normalizer: Normalizer::new(width),
            actor_optimizer: optimizer(actor.network()),
            critic_optimizer: optimizer(critic.network()),
            actor_workspaces: workspaces(actor.network()),
            critic_workspaces: workspaces(critic.network()),
            returns: Vec::new(),
            advantages: Vec::new(),
            last_good_parameters: actor.network().parameters().to_vec(),
            last_good_normalizer: Normalizer::new(width),
            actor,
            critic,
            updates: 0,
            draws: draws.fork(2),
            pool: pool.clone(),
            // One for the two networks, and one for the chunks of each.
            _jobs: pool.reserve(3),
        }
    }

    pub(crate) fn grow(&mut self, rows: usize) {
        grow(&mut self.returns, rows, 0.0);
        grow(&mut self.advantages, rows, 0.0);
        self.actor_optimizer.grow(rows);
        self.critic_optimizer.grow(rows);
    }
}

/// Acting and learning.
impl Ppo {
    /// Draws an action for each of the rollout's undecided rows.
    pub(crate) fn act(&mut self, rollout: &mut Rollout) -> Result<(), Diverged> {
        let rows = rollout.undecided_rows();
        let (network, workspaces) = (self.actor.network(), &self.actor_workspaces);
        let width = network.architecture().widths[0];
        workspaces.for_each(rollout.undecided(workspaces.chunk_rows()), |chunk, scratch| {
            let Undecided { observations, masks, draws, samples } = chunk;
            scratch.set_inputs(network, &self.normalizer, observations.chunks_exact(width));
            self.actor.act(&mut scratch.workspace, &mut scratch.slopes, masks, draws, samples);
        });
        rollout.mark_decided();
        if rows.into_iter().all(|row| rollout.log_probability(row).is_finite()) {
            return Ok(());
        }
        self.updates = self.updates.saturating_sub(1);
        Err(self.go_back())
    }

    /// Learns from the rollout's complete decisions, of which there must be some.
    pub(crate) fn update(
        &mut self,
        rollout: &Rollout,
        learning_rate: f32,
    ) -> Result<UpdateStats, Diverged> {
        self.last_good_parameters.copy_from_slice(self.actor.network().parameters());
        self.last_good_normalizer.copy_from(&self.normalizer);
        self.estimate_advantages(rollout);
        rollout.complete_rows().for_each(|row| self.observed.add(rollout.observation(row)));
        self.normalizer.fit(&self.observed);
        match self.minimize_losses(rollout, learning_rate) {
            Ok(stats) if self.has_finite_outputs(rollout) => {
                self.updates += 1;
                Ok(stats)
            }
            _ => Err(self.go_back()),
        }
    }

    /// Fills `advantages` and `returns`, and adapts the critic to the scale of those.
    fn estimate_advantages(&mut self, rollout: &Rollout) {
        let next = rollout.next();
        let values = &mut self.returns[..next.len()];
        let network = self.critic.network();
        let workspaces = &self.critic_workspaces;
        let chunks = values.chunks_mut(workspaces.chunk_rows()).enumerate();
        workspaces.for_each(chunks, |(index, values), scratch| {
            let start = index * workspaces.chunk_rows();
            let observations = (start..start + values.len()).map(|row| rollout.observation(row));
            scratch.set_inputs(network, &self.normalizer, observations);
            for (value, &output) in values.iter_mut().zip(network.forward(&mut scratch.workspace)) {
                *value = self.critic.value(output);
            }
        });
        let Config { discount, lambda, .. } = self.config;
        advantages::estimate(next, values, discount, lambda, &mut self.advantages);
        values.iter_mut().zip(&self.advantages).for_each(|(value, advantage)| *value += advantage);
        advantages::normalize(&mut self.advantages, rollout.complete_rows());
        self.critic.rescale(rollout.complete_rows().map(|row| self.returns[row]));
    }

    /// The two networks share no parameters, so they learn side by side.
    fn minimize_losses(
        &mut self,
        rollout: &Rollout,
        learning_rate: f32,
    ) -> Result<UpdateStats, Diverged> {
        let (config, pool) = (&self.config, &self.pool);
        let draws = self.draws.fork(self.updates);
        let inputs =
            UpdateInputs { rollout, normalizer: &self.normalizer, config, learning_rate, draws };
        let mut policy_loss =
            PolicyLoss { actor: &mut self.actor, rollout, advantages: &self.advantages, config };
        let mut value_loss = ValueLoss { critic: &mut self.critic, returns: &self.returns };
        let (mut policy, mut value) = (Err(Diverged), Err(Diverged));
        let tasks: [&mut (dyn FnMut() + Send); 2] = [
            &mut || {
                policy =
                    self.actor_optimizer.minimize(&mut policy_loss, &inputs, &self.actor_workspaces)
            },
            &mut || {
                value = self.critic_optimizer.minimize(
                    &mut value_loss,
                    &inputs,
                    &self.critic_workspaces,
                )
            },
        ];
        pool.for_each(tasks.into_iter(), |task| task());
        let (policy, value) = (policy?, value?);
        let mean = |sum: f64| (sum / (config.epochs * rollout.complete_count()) as f64) as f32;
        Ok(UpdateStats {
            policy_loss: mean(policy.loss),
            value_loss: mean(value.loss),
            entropy: mean(policy.entropy),
            divergence: mean(policy.divergence),
        })
    }

    /// Tries the actor on some rows, since no loss has been computed after its last step.
    fn has_finite_outputs(&self, rollout: &Rollout) -> bool {
        let network = self.actor.network();
        let rows = rollout.next().len().min(self.actor_workspaces.chunk_rows());
        self.actor_workspaces.with(|scratch| {
            let observations = (0..rows).map(|row| rollout.observation(row));
            scratch.set_inputs(network, &self.normalizer, observations);
            let outputs = network.forward(&mut scratch.workspace);
            outputs.iter().chain(network.parameters()).all(|value| value.is_finite())
        })
    }

    fn go_back(&mut self) -> Diverged {
        self.actor.update(|parameters| parameters.copy_from_slice(&self.last_good_parameters));
        self.normalizer.copy_from(&self.last_good_normalizer);
        Diverged
    }
}

/// What it has learnt.
impl Ppo {
    /// How many updates the actor has had.
    pub(crate) fn updates(&self) -> u64 {
        self.updates
    }

    pub(crate) fn export(&self, spec: &Spec, period: Option<u32>, latency: Option<u32>) -> Export {
        Export::new(&self.actor, &self.normalizer, spec, period, latency)
    }

    pub(crate) fn save(&self) -> SavedPpo {
        SavedPpo {
            updates: self.updates,
            actor: self.actor.network().parameters().to_vec(),
            critic: self.critic.network().parameters().to_vec(),
            actor_adam: self.actor_optimizer.adam().clone(),
            critic_adam: self.critic_optimizer.adam().clone(),
            observed: self.observed.clone(),
            returns: self.critic.returns().clone(),
        }
    }

    /// Goes on from a saved state. If its sizes differ, this returns false and changes nothing.
    #[must_use]
    pub(crate) fn restore(&mut self, saved: SavedPpo) -> bool {
        let fits = |network: &Network, parameters: &[f32], adam: &Adam| {
            parameters.len() == network.parameters().len() && adam.fits(parameters.len())
        };
        let is_same_size = fits(self.actor.network(), &saved.actor, &saved.actor_adam)
            && fits(self.critic.network(), &saved.critic, &saved.critic_adam)
            && saved.observed.fits(self.actor.network().architecture().widths[0])
            && saved.returns.fits(1);
        if !is_same_size {
            return false;
        }
        self.updates = saved.updates;
        self.actor.update(|parameters| parameters.copy_from_slice(&saved.actor));
        self.critic.restore(&saved.critic, saved.returns);
        self.actor_optimizer.restore(saved.actor_adam);
        self.critic_optimizer.restore(saved.critic_adam);
        self.observed = saved.observed;
        self.normalizer.fit(&self.observed);
        self.last_good_parameters = saved.actor;
        self.last_good_normalizer.copy_from(&self.normalizer);
        true
    }
}
