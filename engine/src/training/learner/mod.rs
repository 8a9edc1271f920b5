//! The [`Trainer`] that learns with PPO, in this process and on the engine's pool.

mod behavior;
mod episodes;
mod statistics;

pub(super) use behavior::{BehaviorLearner, Progress, SavedBehavior};
pub(super) use statistics::Statistics;

use super::{Exchange, Reply, Trainer};
use crate::error::{Error, Result, require};
use crate::learning::Config;
use crate::pool::lock;
use std::sync::{Arc, Mutex, MutexGuard};
use throng_policies::Kernel;

/// A handle to a learner. The engine holds one, and the run that writes the files holds another.
#[derive(Clone)]
pub(super) struct SharedLearner(Arc<Mutex<Learner>>);

impl SharedLearner {
    pub(super) fn new(learner: Learner) -> Self {
        Self(Arc::new(Mutex::new(learner)))
    }

    pub(super) fn lock(&self) -> MutexGuard<'_, Learner> {
        lock(&self.0)
    }
}

impl Trainer for SharedLearner {
    fn attached(&mut self, exchange: &mut Exchange) -> Result<(), Error> {
        let mut learner = self.lock();
        learner.check_saved_names(exchange)?;
        learner.follow_behaviors(exchange)
    }

    fn exchange(&mut self, exchange: &mut Exchange) -> Result<Reply, Error> {
        self.lock().exchange(exchange)
    }
}

pub(super) struct Learner {
    config: Config,
    kernel: Kernel,
    /// The decisions so far, of all behaviours together.
    steps: u64,
    behaviors: Vec<BehaviorLearner>,
    /// Those of a checkpoint that the game has not added yet.
    saved: Vec<SavedBehavior>,
    /// One for each update, until it is taken.
    progress: Vec<Progress>,
    statistics: Statistics,
    has_diverged: bool,
}

impl Learner {
    /// One that has made `steps` already, and learnt what is `saved`.
    pub(super) fn new(
        config: Config,
        kernel: Kernel,
        steps: u64,
        saved: Vec<SavedBehavior>,
    ) -> Self {
        Self {
            config,
            kernel,
            steps,
            behaviors: Vec::new(),
            saved,
            progress: Vec::new(),
            statistics: Statistics::default(),
            has_diverged: false,
        }
    }

    pub(super) fn config(&self) -> &Config {
        &self.config
    }

    pub(super) fn steps(&self) -> u64 {
        self.steps
    }

    pub(super) fn behaviors(&self) -> &[BehaviorLearner] {
        &self.behaviors
    }

    /// If so, the actors are good but the rest must not be saved.
    pub(super) fn has_diverged(&self) -> bool {
        self.has_diverged
    }

    /// The updates since the last call.
    pub(super) fn take_progress(&mut self, taken: &mut Vec<Progress>) {
        taken.append(&mut self.progress);
    }

    pub(super) fn statistics(&mut self) -> &mut Statistics {
        &mut self.statistics
    }

    pub(super) fn save(&self) -> Vec<SavedBehavior> {
        self.behaviors.iter().map(BehaviorLearner::save).chain(self.saved.iter().cloned()).collect()
    }

    fn check_saved_names(&self, exchange: &mut Exchange) -> Result {
        let names = Vec::from_iter(self.saved.iter().map(SavedBehavior::name));
        for rows in exchange.behaviors() {
            require!(
                names.is_empty() || names.contains(&rows.name()),
                DoesNotFit,
                "cannot resume: the checkpoint is of `{}`, and has no behaviour `{}`",
                names.join("`, `"),
                rows.name()
            );
        }
        Ok(())
    }

    /// Starts to learn each behaviour that is new, and makes room for each agent that is.
    fn follow_behaviors(&mut self, exchange: &mut Exchange) -> Result {
        let (behaviors, context) = exchange.behaviors_and_context();
        for mut rows in behaviors {
            if let Some(known) = self.behaviors.iter_mut().find(|it| it.is_for(&rows)) {
                known.follow(&mut rows, &self.config, context)?;
                continue;
            }
            let kernel = if context.is_lockstep() { self.kernel.lockstep() } else { self.kernel };
            let mut new =
                BehaviorLearner::new(&mut rows, &self.config, self.steps, kernel, context)?;
            if let Some(index) = self.saved.iter().position(|it| it.name() == rows.name()) {
                new.restore(self.saved[index].clone())?;
                self.saved.remove(index);
            }
            self.behaviors.push(new);
        }
        Ok(())
    }

    /// The exchange after the last step only completes the decisions that it can, and learns from them.
    fn exchange(&mut self, exchange: &mut Exchange) -> Result<Reply> {
        self.follow_behaviors(exchange)?;
        self.statistics.add(exchange.statistics());
        let is_last = self.steps >= self.config.steps;
        for mut rows in exchange.behaviors() {
            let index = self.behaviors.iter().position(|it| it.is_for(&rows));
            let index = index.expect("every behaviour is being followed");
            let behavior = &mut self.behaviors[index];
            let steps_left = self.config.steps.saturating_sub(self.steps);
            let decisions = behavior.take_rows(&rows, steps_left);
            let mut outcome = Ok(());
            if behavior.is_ready_to_update(is_last) {
                let progress = behavior.update(index, &self.config, self.steps);
                outcome = progress.map(|progress| self.progress.push(progress));
            }
            if outcome.and_then(|()| behavior.act(&mut rows)).is_err() {
                self.has_diverged = true;
                return Err(Error::training(format!(
                    "the loss of `{}` turned NaN or infinite at step {}; lower `learning_rate`, \
                     and look for huge rewards or observations",
                    rows.name(),
                    self.steps
                )));
            }
            self.steps += decisions as u64;
        }
        Ok(if is_last { Reply::Stop } else { Reply::Step })
    }
}
