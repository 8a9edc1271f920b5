//! One behaviour's actor and critic, and how they learn from a rollout.

use super::actor::TrainableActor;
use super::critic::Critic;
use super::loss::{Surrogate, ValueLoss};
use super::optimizer::{Optimizer, UpdateInputs};
use super::workspaces::Workspaces;
use super::{Config, Diverged, Plan, Rollout, advantages};
use crate::pool::{Pool, Reservation};
use crate::table::grow;
use serde::{Deserialize, Serialize};
use std::ops::Range;
use throng_policies::learning::{Adam, Moments};
use throng_policies::{Draws, Kernel};

/// A new critic's advantages are mostly noise, which would spoil an actor that already plays well.
const WARM_UP_UPDATES: u64 = 2;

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
    actor: TrainableActor,
    critic: Critic,
    critic_optimizer: Optimizer,
    critic_workspaces: Workspaces,
    /// For each row of the rollout: its value, to which its advantage is then added.
    returns: Vec<f32>,
    advantages: Vec<f32>,
    updates: u64,
    /// Whether the actor had learnt something before the first update.
    is_pretrained: bool,
    draws: Draws,
    pool: Pool,
    _jobs: Reservation,
}

/// All that has been learnt. Saved files store this type, so its fields are part of their format.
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

impl SavedPpo {
    pub(crate) fn bytes(plan: &Plan) -> usize {
        let parameters = plan.actor().parameters() + plan.critic().parameters();
        4 * (3 * parameters + 4 * plan.actor().widths[0])
    }

    pub(crate) fn updates(&self) -> u64 {
        self.updates
    }

    pub(crate) fn has_sizes_of(&self, other: &Self, observation_width: usize) -> bool {
        let fits = |ours: &[f32], adam: &Adam, theirs: &[f32]| {
            ours.len() == theirs.len() && adam.fits(theirs.len())
        };
        fits(&self.actor, &self.actor_adam, &other.actor)
            && fits(&self.critic, &self.critic_adam, &other.critic)
            && self.observed.fits(observation_width)
            && self.returns.fits(1)
    }
}

/// Its size.
impl Ppo {
    /// At least its memory, with room for a rollout of this many rows.
    pub(crate) fn bytes(plan: &Plan, rows: usize, pool: &Pool) -> usize {
        let critic = plan.critic();
        let parts = [
            TrainableActor::bytes(plan, rows, pool),
            critic.network_bytes(),
            Optimizer::bytes(&critic, plan, rows),
            Workspaces::bytes(&critic, plan, pool),
            2 * rows * size_of::<f32>(),
        ];
        parts.into_iter().fold(0, usize::saturating_add)
    }

    /// It has no room for a rollout until [`Self::grow`].
    pub(crate) fn new(plan: &Plan, draws: Draws, kernel: Kernel, pool: &Pool) -> Self {
        let critic = Critic::new(plan.critic(), draws.fork(0), kernel);
        Self {
            config: plan.config().clone(),
            actor: TrainableActor::new(plan, draws.fork(1), kernel, pool),
            critic_optimizer: Optimizer::new(critic.network(), plan),
            critic_workspaces: Workspaces::new(critic.network(), plan, pool),
            critic,
            returns: Vec::new(),
            advantages: Vec::new(),
            updates: 0,
            is_pretrained: false,
            draws: draws.fork(2),
            pool: pool.clone(),
            // One for the two networks, and one for the critic's chunks.
            _jobs: pool.reserve(2),
        }
    }

    pub(crate) fn grow(&mut self, rows: usize) {
        grow(&mut self.returns, rows, 0.0);
        grow(&mut self.advantages, rows, 0.0);
        self.actor.grow(rows);
        self.critic_optimizer.grow(rows);
    }
}

/// Acting and learning. After an error, the actor is as it was before the latest update.
impl Ppo {
    /// Draws an action for each of the rollout's undecided rows.
    pub(crate) fn act(&mut self, rollout: &mut Rollout) -> Result<(), Diverged> {
        self.actor.act(rollout).inspect_err(|_| {
            self.updates = self.updates.saturating_sub(1);
            self.actor.go_back_to_good();
        })
    }

    /// Learns from the rollout's complete decisions, of which there must be some.
    pub(crate) fn update(
        &mut self,
        rollout: &Rollout,
        learning_rate: f32,
    ) -> Result<UpdateStats, Diverged> {
        let rows = 0..rollout.next().len();
        self.actor.mark_as_good();
        self.value_rows(rollout, rows.clone());
        self.estimate_advantages(rollout);
        self.normalize_advantages(rollout);
        self.rescale_critic(rollout);
        if !self.is_warming_up() {
            self.actor.observe(rollout, rows);
            self.actor.fit_normalizer();
        }
        self.begin_minimizing(rollout);
        let stats = self.minimize_losses(rollout, learning_rate, usize::MAX);
        let outcome = stats.and_then(|stats| self.end_update(rollout).map(|()| stats));
        outcome.map(Option::unwrap_or_default).inspect_err(|_| self.actor.go_back_to_good())
    }

    /// Whether the next update is to leave the actor as it is.
    fn is_warming_up(&self) -> bool {
        self.is_pretrained && self.updates < WARM_UP_UPDATES
    }

    /// Puts the critic's value of each of these rows into `returns`.
    pub(super) fn value_rows(&mut self, rollout: &Rollout, rows: Range<usize>) {
        let (network, workspaces) = (self.critic.network(), &self.critic_workspaces);
        let starts = rows.clone().step_by(workspaces.chunk_rows());
        let chunks = self.returns[rows].chunks_mut(workspaces.chunk_rows());
        workspaces.for_each(starts.zip(chunks), |(start, values), scratch| {
            scratch.set_rows(
                network,
                self.actor.normalizer(),
                rollout,
                start..start + values.len(),
            );
            for (value, &output) in values.iter_mut().zip(network.forward(&mut scratch.workspace)) {
                *value = self.critic.value(output);
            }
        });
    }

    /// Fills `advantages`, and adds them to `returns`.
    pub(super) fn estimate_advantages(&mut self, rollout: &Rollout) {
        let values = &mut self.returns[..rollout.next().len()];
        let Config { discount, lambda, .. } = self.config;
        advantages::estimate(rollout.next(), values, discount, lambda, &mut self.advantages);
        values.iter_mut().zip(&self.advantages).for_each(|(value, advantage)| *value += advantage);
    }

    pub(super) fn normalize_advantages(&mut self, rollout: &Rollout) {
        advantages::normalize(&mut self.advantages, rollout.complete_rows());
    }

    pub(super) fn rescale_critic(&mut self, rollout: &Rollout) {
        self.critic.rescale(rollout.complete_rows().map(|row| self.returns[row]));
    }

    pub(super) fn begin_minimizing(&mut self, rollout: &Rollout) {
        let draws = self.draws.fork(self.updates);
        let actor_epochs = if self.is_warming_up() { 0 } else { self.config.epochs };
        self.actor.begin_learning(rollout, actor_epochs, draws);
        self.critic_optimizer.begin(rollout, self.config.epochs, draws);
    }

    /// Takes each network up to `max_chunks` further, and returns the figures once both are done.
    /// The two share no parameters, so they learn side by side.
    pub(super) fn minimize_losses(
        &mut self,
        rollout: &Rollout,
        learning_rate: f32,
        max_chunks: usize,
    ) -> Result<Option<UpdateStats>, Diverged> {
        let (mut actor, normalizer) = self.actor.split();
        let surrogate = Surrogate { rollout, advantages: &self.advantages, config: &self.config };
        let mut value_loss = ValueLoss { critic: &mut self.critic, returns: &self.returns };
        let inputs = UpdateInputs {
            rollout,
            normalizer,
            workspaces: &self.critic_workspaces,
            learning_rate,
        };
        let (mut policy, mut value) = (Err(Diverged), Err(Diverged));
        let tasks: [&mut (dyn FnMut() + Send); 2] = [
            &mut || policy = actor.advance(&surrogate, rollout, learning_rate, max_chunks),
            &mut || value = self.critic_optimizer.advance(&mut value_loss, inputs, max_chunks),
        ];
        self.pool.for_each(tasks.into_iter(), |task| task());
        let mean = |sum: f64| (sum / (self.config.epochs * rollout.complete_count()) as f64) as f32;
        Ok(policy?.zip(value?).map(|(policy, value)| UpdateStats {
            policy_loss: mean(policy.loss),
            value_loss: mean(value.loss),
            entropy: mean(policy.entropy),
            divergence: mean(policy.divergence),
        }))
    }

    pub(super) fn end_update(&mut self, rollout: &Rollout) -> Result<(), Diverged> {
        self.actor.check_outputs(rollout)?;
        self.updates += 1;
        Ok(())
    }
}

/// What it has learnt.
impl Ppo {
    /// How many updates it has had.
    pub(crate) fn updates(&self) -> u64 {
        self.updates
    }

    pub(crate) fn actor(&self) -> &TrainableActor {
        &self.actor
    }

    pub(super) fn actor_mut(&mut self) -> &mut TrainableActor {
        &mut self.actor
    }

    pub(crate) fn is_pretrained(&self) -> bool {
        self.is_pretrained
    }

    /// Whether the actor has learnt from nothing but its pretraining.
    pub(crate) fn is_only_pretrained(&self) -> bool {
        self.is_pretrained && self.updates <= WARM_UP_UPDATES
    }

    /// Has the actor sit the first updates out, while the critic learns what it is worth.
    pub(crate) fn mark_as_pretrained(&mut self) {
        self.is_pretrained = true;
    }

    /// Starts from an actor of its size that has been trained elsewhere.
    pub(crate) fn start_from(&mut self, parameters: &[f32], observed: &Moments) {
        self.actor.restore(parameters, observed, &Adam::new(parameters.len()));
        self.mark_as_pretrained();
    }

    pub(crate) fn save(&self) -> SavedPpo {
        SavedPpo {
            updates: self.updates,
            actor: self.actor.parameters().to_vec(),
            critic: self.critic.network().parameters().to_vec(),
            actor_adam: self.actor.adam().clone(),
            critic_adam: self.critic_optimizer.adam().clone(),
            observed: self.actor.observed().clone(),
            returns: self.critic.returns().clone(),
        }
    }

    /// [`Self::save`] over an earlier state of its own, without allocating.
    pub(crate) fn save_into(&self, saved: &mut SavedPpo) {
        saved.updates = self.updates;
        saved.actor.copy_from_slice(self.actor.parameters());
        saved.critic.copy_from_slice(self.critic.network().parameters());
        saved.actor_adam.copy_from(self.actor.adam());
        saved.critic_adam.copy_from(self.critic_optimizer.adam());
        saved.observed.copy_from(self.actor.observed());
        saved.returns.copy_from(self.critic.returns());
    }

    /// Goes on from a state that [has its sizes](SavedPpo::has_sizes_of), without allocating.
    pub(crate) fn restore(&mut self, saved: &SavedPpo) {
        self.updates = saved.updates;
        self.actor.restore(&saved.actor, &saved.observed, &saved.actor_adam);
        self.critic.restore(&saved.critic, &saved.returns);
        self.critic_optimizer.restore(&saved.critic_adam);
    }
}
