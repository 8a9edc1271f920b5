//! One behaviour that learns in play. It gathers a rollout, updates from it, lands the new weights,
//! and gathers again.

use super::lanes::Lanes;
use super::options::PlayLearning;
use super::saved::Origin;
use super::update::{Update, Work};
use crate::batch::Batch;
use crate::core::{BehaviorState, Context, DEFAULT_POLICY};
use crate::error::{Error, Result};
use crate::learning::{Diverged, Plan, Ppo, Rollout, SavedPpo, UpdateSteps};
use crate::memory::MemoryUse;
use crate::pool::Pool;
use crate::warnings::{report_error, warn};
use std::sync::Arc;
use throng_policies::learning::ActorPolicy;
use throng_policies::{Draws, Kernel};

/// Keeps the learner's random streams apart from the agents'.
const LEARNER_STREAM: u64 = u64::MAX - 3;
/// What learning began with, what is playing, and what the latest update has learnt.
const SAVED_STATES: usize = 3;

/// How far a behaviour has come with learning in play.
#[derive(Clone, Copy, Debug, PartialEq)]
#[non_exhaustive]
pub struct LearningProgress {
    /// How many updates lie behind the weights that are playing, those of a loaded save included.
    pub updates: u64,
    /// The mean reward of one decision, among those that the latest update learnt from.
    pub mean_reward: Option<f32>,
    /// Whether the game has frozen learning, or an update has failed.
    pub is_frozen: bool,
}

pub(super) struct Learner {
    plan: Plan,
    origin: Origin,
    update: Update,
    lanes: Lanes,
    /// The policy that is playing, and all that lies behind its weights.
    policy: ActorPolicy,
    learnt: SavedPpo,
    /// The same when learning began.
    first: SavedPpo,
    /// Rows from earlier ticks were not drawn from the present weights.
    first_tick: u64,
    mean_reward: Option<f32>,
    is_frozen: bool,
    has_warned_of_noise: bool,
}

/// Its life.
impl Learner {
    /// Replaces the behaviour's default policy. On an error, nothing has changed.
    pub(super) fn start(
        learning: &PlayLearning,
        state: &mut BehaviorState,
        context: &mut Context,
    ) -> Result<Self> {
        let (plan, model) = learning.plan(state)?;
        let pace = learning.pace(&plan, context)?;
        let bytes = Self::bytes(&plan);
        context.memory.request_records(state.name(), 0, bytes)?;

        let draws =
            Draws::new(context.seed).fork(LEARNER_STREAM).fork(state.identity().digest().finish());
        let kernel = if context.is_lockstep() { Kernel::best().lockstep() } else { Kernel::best() };
        let (batch, lanes) = (plan.config().batch, Lanes::count(&plan));
        let mut ppo = Ppo::new(&plan, draws.fork(0), kernel, &Pool::without_workers());
        ppo.grow(Rollout::capacity(batch, lanes));
        if let Some(model) = &model {
            ppo.start_from(&model.parameters, &model.observed);
        }
        let mut rollout = Rollout::new(&plan, batch);
        rollout.grow(lanes);

        let name = format!("{}, learning", state.name());
        let [policy, spare] =
            [(); 2].map(|()| ActorPolicy::new(&name, plan.spec(), plan.actor(), kernel));
        policy.set_weights(ppo.actor().parameters(), ppo.actor().normalizer());
        state
            .set_policy_with_spare(
                DEFAULT_POLICY,
                Arc::new(policy.clone()),
                Some(Arc::new(spare.clone())),
                context,
            )
            .inspect_err(|_| context.memory.release(MemoryUse::of_records(bytes)))?;
        Ok(Self {
            origin: Origin::new(&plan, model.as_ref()),
            learnt: ppo.save(),
            first: ppo.save(),
            update: Update::new(Work::new(ppo, rollout, spare), pace, context.pool()),
            lanes: Lanes::new(&plan, draws.fork(1)),
            policy,
            first_tick: context.clock.next_select(),
            mean_reward: None,
            is_frozen: false,
            has_warned_of_noise: false,
            plan,
        })
    }

    /// What the engine's memory includes for it, apart from its two policies.
    fn bytes(plan: &Plan) -> usize {
        let (batch, lanes) = (plan.config().batch, Lanes::count(plan));
        let parts = [
            Ppo::bytes(plan, Rollout::capacity(batch, lanes), &Pool::without_workers()),
            Rollout::bytes(plan, batch, lanes),
            SavedPpo::bytes(plan).saturating_mul(SAVED_STATES),
            Lanes::bytes(plan),
        ];
        parts.into_iter().fold(0, usize::saturating_add)
    }

    pub(super) fn close(mut self, context: &mut Context) {
        self.update.cancel();
        context.memory.release(MemoryUse::of_records(Self::bytes(&self.plan)));
    }

    pub(super) fn progress(&self) -> LearningProgress {
        LearningProgress {
            updates: self.learnt.updates(),
            mean_reward: self.mean_reward,
            is_frozen: self.is_frozen,
        }
    }
}

/// Whether the default policy's actions are drawn as an update will draw them again.
fn samples_as_trained(state: &BehaviorState) -> bool {
    !state.is_greedy() && !state.policies().difficulty(0).has_temperature()
}

/// Whether the rows that the default policy gets now are ones to learn from.
fn plays_own_actions(state: &BehaviorState) -> bool {
    samples_as_trained(state) && !state.policies().is_trained(0)
}

/// A tick.
impl Learner {
    /// It falls to 0 at the config's `steps`.
    fn learning_rate(&self) -> f32 {
        let config = self.plan.config();
        let share_done = self.learnt.updates() as f64 * config.batch as f64 / config.steps as f64;
        config.learning_rate * (1.0 - share_done).max(0.0) as f32
    }

    fn is_gathering(&self) -> bool {
        !self.is_frozen && !self.update.is_running() && self.learning_rate() > 0.0
    }

    pub(super) fn take_rows(&mut self, state: &BehaviorState, batch: &Batch) {
        if self.is_gathering() && plays_own_actions(state) && batch.observed() >= self.first_tick {
            self.lanes.take_rows(state, batch, &mut self.update.work().rollout);
        }
    }

    pub(super) fn end_episode(&mut self, state: &BehaviorState, slot: usize) {
        if self.is_gathering() {
            self.lanes.end_episode(state, slot, &mut self.update.work().rollout);
        }
    }

    /// Starts an update if the rollout is full, and gives one that is under way its slice.
    pub(super) fn advance(&mut self, state: &mut BehaviorState, context: &Context) {
        let tick = context.clock.tick();
        if !plays_own_actions(state) {
            self.first_tick = tick + 1;
            self.warn_of_noise(state);
        }
        if self.is_gathering() {
            self.lanes.drop_overridden(state, &mut self.update.work().rollout);
        }
        if self.is_gathering() && self.update.work().rollout.is_full() {
            self.start_update(state, context);
        }
        self.update.run_slice(tick);
    }

    fn warn_of_noise(&mut self, state: &BehaviorState) {
        if !self.is_frozen
            && !samples_as_trained(state)
            && !std::mem::replace(&mut self.has_warned_of_noise, true)
        {
            warn(format_args!(
                "`{}` learns nothing while it is greedy or has a temperature, since it learns from its own noise",
                state.name()
            ));
        }
    }

    fn start_update(&mut self, state: &mut BehaviorState, context: &Context) {
        if self.update.work().rollout.complete_count() < 2 {
            return self.start_afresh(context);
        }
        state.free_spare_policy();
        let steps = UpdateSteps::new(self.learning_rate());
        self.update.start(steps, &self.plan, context.clock.tick(), context.pool());
    }

    pub(super) fn land_weights(&mut self, state: &mut BehaviorState, context: &Context) {
        match self.update.collect(context.clock.tick()) {
            None => {}
            Some(Ok(())) => {
                let mut work = self.update.work();
                std::mem::swap(&mut self.learnt, &mut work.learnt);
                self.mean_reward = Some(work.mean_reward);
                drop(work);
                self.swap_policies(state, context);
            }
            Some(Err(Diverged)) => {
                self.update.work().ppo.restore(&self.learnt);
                self.set_frozen(true, context);
                report_error(format_args!(
                    "the loss of `{}` turned NaN or infinite, so learning is frozen at the last good weights; \
                     lower `learning_rate`, and look for huge rewards or observations",
                    state.name()
                ));
            }
        }
    }

    fn swap_policies(&mut self, state: &mut BehaviorState, context: &Context) {
        std::mem::swap(&mut self.policy, &mut self.update.work().spare);
        state.swap_in_spare_policy();
        self.start_afresh(context);
    }

    /// Drops the rollout, and any update from it.
    pub(super) fn start_afresh(&mut self, context: &Context) {
        if self.update.cancel() {
            self.update.work().ppo.restore(&self.learnt);
        }
        self.update.work().rollout.clear();
        self.lanes.clear();
        self.first_tick = context.clock.next_select();
    }
}

/// What a game can ask for.
impl Learner {
    pub(super) fn set_frozen(&mut self, is_frozen: bool, context: &Context) {
        if std::mem::replace(&mut self.is_frozen, is_frozen) != is_frozen {
            self.start_afresh(context);
        }
    }

    pub(super) fn save(&self) -> Vec<u8> {
        self.origin.write(&self.learnt)
    }

    pub(super) fn load(
        &mut self,
        bytes: &[u8],
        state: &mut BehaviorState,
        context: &Context,
    ) -> Result {
        let name = state.name();
        let learnt = self.origin.read(bytes, &self.learnt, name, state.spec());
        let learnt = learnt.map_err(|cause| {
            Error::training(format!("cannot load what `{name}` has learnt: {cause}"))
        })?;
        self.play_with(learnt, state, context);
        Ok(())
    }

    pub(super) fn revert(&mut self, state: &mut BehaviorState, context: &Context) {
        self.play_with(self.first.clone(), state, context);
    }

    fn play_with(&mut self, learnt: SavedPpo, state: &mut BehaviorState, context: &Context) {
        self.update.cancel();
        state.free_spare_policy();
        let mut work = self.update.work();
        work.ppo.restore(&learnt);
        work.write_spare();
        drop(work);
        self.learnt = learnt;
        self.mean_reward = None;
        self.swap_policies(state, context);
    }
}
