//! The [`Trainer`] that learns with PPO, in this process and on the engine's pool.

mod behavior;
mod demonstrations;
mod episodes;
mod league;
mod opponents;
mod saved;
mod statistics;

pub(super) use behavior::{BehaviorLearner, Progress};
pub(super) use demonstrations::Demonstration;
pub(super) use league::League;
pub(super) use saved::{History, SavedBehavior};
pub(super) use statistics::Statistics;

use super::{Exchange, Reply, Trainer};
use crate::error::{Error, Result, require};
use crate::learning::{Config, Plan};
use crate::pool::lock;
use std::sync::{Arc, Mutex, MutexGuard};
use throng_policies::{Draws, Kernel};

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
        learner.follow_behaviors(exchange)?;
        learner.assign_demonstrations()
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
    /// The same with those of opponents, in this run alone.
    decisions: u64,
    behaviors: Vec<BehaviorLearner>,
    /// Those of a checkpoint that the game has not added yet.
    saved: Vec<SavedBehavior>,
    /// In self-play, it says whose turn it is to learn.
    league: Option<League>,
    /// Those that are still to be cloned: at first all together, and then by behaviour.
    demonstrations: Vec<Demonstration>,
    assigned_demonstrations: Vec<Vec<Demonstration>>,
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
            decisions: 0,
            behaviors: Vec::new(),
            saved,
            league: None,
            demonstrations: Vec::new(),
            assigned_demonstrations: Vec::new(),
            progress: Vec::new(),
            statistics: Statistics::default(),
            has_diverged: false,
        }
    }

    /// Has it train against its own earlier versions.
    pub(super) fn with_league(self, league: Option<League>) -> Self {
        Self { league, ..self }
    }

    /// Has it clone these before it makes a step.
    pub(super) fn with_demonstrations(self, demonstrations: Vec<Demonstration>) -> Self {
        Self { demonstrations, ..self }
    }

    pub(super) fn league(&self) -> Option<&League> {
        self.league.as_ref()
    }

    pub(super) fn rating(&self) -> Option<f64> {
        self.league.as_ref()?.rating()
    }

    pub(super) fn config(&self) -> &Config {
        &self.config
    }

    pub(super) fn steps(&self) -> u64 {
        self.steps
    }

    pub(super) fn decisions(&self) -> u64 {
        self.decisions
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
        let names = Vec::from_iter(self.saved.iter().map(|saved| saved.name.as_str()));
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
        if self.behaviors.is_empty() && exchange.behaviors().next().is_some() {
            let specs = Vec::from_iter(exchange.behaviors().map(|rows| rows.spec()));
            Plan::check_list_names(&self.config, &specs)?;
        }
        let (behaviors, context) = exchange.behaviors_and_context();
        for mut rows in behaviors {
            if let Some(known) = self.behaviors.iter_mut().find(|it| it.is_for(&rows)) {
                known.follow(&mut rows, context)?;
                continue;
            }
            let kernel = if context.is_lockstep() { self.kernel.lockstep() } else { self.kernel };
            let mut new = BehaviorLearner::new(
                &mut rows,
                &self.config,
                self.steps,
                kernel,
                self.league.as_ref(),
                context,
            )?;
            if let Some(index) = self.saved.iter().position(|it| it.name == rows.name()) {
                new.restore(&self.saved[index])?;
                self.saved.remove(index);
            }
            self.behaviors.push(new);
        }
        Ok(())
    }

    /// Finds each demonstration's behaviour, as soon as the game has any.
    fn assign_demonstrations(&mut self) -> Result {
        if self.demonstrations.is_empty() || self.behaviors.is_empty() {
            return Ok(());
        }
        let behaviors = Vec::from_iter(self.behaviors.iter().map(|it| (it.name(), it.spec())));
        self.assigned_demonstrations.resize_with(behaviors.len(), Vec::new);
        let all = std::mem::take(&mut self.demonstrations);
        let indices = all.iter().map(|it| it.find_behavior(&behaviors, &all));
        let indices = indices.collect::<Result<Vec<_>>>()?;
        for (demonstration, index) in all.into_iter().zip(indices) {
            self.assigned_demonstrations[index].push(demonstration);
        }
        Ok(())
    }

    fn clone_demonstrations(&mut self) -> Result {
        let assigned = std::mem::take(&mut self.assigned_demonstrations);
        for (behavior, demonstrations) in self.behaviors.iter_mut().zip(assigned) {
            if !demonstrations.is_empty() {
                behavior.clone_behavior(&demonstrations)?;
            }
        }
        Ok(())
    }

    fn advance_league(&mut self, exchange: &mut Exchange) -> Result {
        let Some(league) = &mut self.league else { return Ok(()) };
        let (behaviors, context) = exchange.behaviors_and_context();
        league
            .advance(self.config.batch, Draws::new(context.seed).fork(behavior::LEARNER_STREAM))?;
        for rows in behaviors {
            rows.deciding().for_each(|row| league.note_decision(row.team));
        }
        Ok(())
    }

    /// The exchange after the last step only completes the decisions that it can, and learns from them.
    fn exchange(&mut self, exchange: &mut Exchange) -> Result<Reply> {
        self.follow_behaviors(exchange)?;
        self.assign_demonstrations()?;
        self.clone_demonstrations()?;
        self.advance_league(exchange)?;
        self.statistics.add(exchange.statistics());
        let is_last = self.steps >= self.config.steps;
        for mut rows in exchange.behaviors() {
            let index = self.behaviors.iter().position(|it| it.is_for(&rows));
            let index = index.expect("every behaviour is being followed");
            let behavior = &mut self.behaviors[index];
            let steps_left = self.config.steps.saturating_sub(self.steps);
            let decisions = behavior.take_rows(&rows, steps_left, self.league.as_ref());
            let mut outcome = Ok(());
            if behavior.is_ready_to_update(is_last) {
                let progress = behavior.update(index, self.steps);
                outcome = progress.map(|progress| self.progress.push(progress));
            }
            if outcome.and_then(|()| behavior.act(&mut rows, self.league.as_ref())).is_err() {
                self.has_diverged = true;
                return Err(Error::training(format!(
                    "the loss of `{}` turned NaN or infinite at step {}; lower `learning_rate`, \
                     and look for huge rewards or observations",
                    rows.name(),
                    self.steps
                )));
            }
            if let Some(league) = &mut self.league {
                behavior.play_opponents(&mut rows, league);
            }
            self.steps += decisions as u64;
            self.decisions += rows.deciding().len() as u64;
        }
        if is_last
            && self.steps > 0
            && let Some(league) = &self.league
        {
            league.check_teams()?;
        }
        Ok(if is_last { Reply::Stop } else { Reply::Step })
    }
}
