//! The engine's front for trainers, recorders and learning during play. The modules `training` and
//! `play` do the work.

use super::Engine;
use crate::error::Error;
use crate::training::{Aggregation, Parameters, Presentation, Recorder, Status, Trainer};
#[cfg(feature = "play_learning")]
use crate::{BehaviorId, LearningProgress, PlayLearner, PlayLearning};

/// Training and recording.
impl Engine {
    /// Lets a trainer decide in place of each behaviour's `"default"` policy, until it stops.
    ///
    /// # Errors
    /// If a trainer or a recorder is attached, if there is a time budget or a latency of "when
    /// ready", if it is called between Collect and Dispatch, if its records would pass the memory
    /// limit, or if the trainer refuses the game.
    pub fn attach_trainer(&mut self, trainer: impl Trainer) -> Result<(), Error> {
        self.session.attach_trainer(Box::new(trainer), &mut self.core)
    }

    /// Shows a recorder the agents on each `"default"` policy, and those that a player has taken
    /// over. Actions still land when they are due, but the tick waits for the policy at once.
    ///
    /// # Errors
    /// If a trainer is attached, if it is called between Collect and Dispatch, if its records
    /// would pass the memory limit, or if the recorder refuses the game.
    pub fn attach_recorder(&mut self, recorder: impl Recorder) -> Result<(), Error> {
        self.session.attach_recorder(Box::new(recorder), &mut self.core)
    }

    /// Drops the trainer, or finishes all recorders. With neither, it does nothing.
    ///
    /// # Errors
    /// If a recorder cannot finish, or it is called between Collect and Dispatch.
    pub fn detach(&mut self) -> Result<(), Error> {
        self.session.detach(&mut self.core)
    }

    /// Who is attached, or how the last one left.
    pub fn training(&self) -> &Status {
        self.session.status()
    }

    /// The numbers that a trainer has set.
    pub fn parameters(&mut self) -> &mut Parameters {
        self.session.parameters()
    }

    /// How the trainer would like the game to be shown.
    pub fn presentation(&self) -> Presentation {
        self.session.presentation()
    }

    /// Sends a value to the trainer's graphs. With no trainer it does nothing, and a value that is
    /// not finite is ignored.
    pub fn report_statistic(&mut self, name: &str, value: f32, aggregation: Aggregation) {
        self.session.report_statistic(name, value, aggregation);
    }

    #[cfg(feature = "learning")]
    pub(crate) fn set_seed(&mut self, seed: u64) {
        self.core.context.seed = seed;
    }

    /// Also appends what may spoil training, and the first fault of each kind, to this file.
    #[cfg(all(feature = "app", any(feature = "learning", feature = "mlagents")))]
    pub(crate) fn copy_warnings_to(&mut self, log_file: &std::path::Path) {
        self.session.copy_warnings_to(log_file);
    }

    /// Sets for how long a trainer may get only faulty rows.
    #[cfg(feature = "learning")]
    pub(crate) fn set_trainer_patience(&mut self, patience: std::time::Duration) {
        self.session.set_patience(patience);
    }
}

/// Learning during play.
#[cfg(feature = "play_learning")]
impl Engine {
    /// Replaces a behaviour's `"default"` policy by one that learns from its rewards as the game runs.
    ///
    /// Learning ends, and what was not saved is lost, when that policy is replaced in turn.
    ///
    /// # Errors
    /// If the model does not fit or is not from Throng's own trainer, if a setting is wrong, if a
    /// time budget meets lockstep, or if it would pass the memory limit. The old policy then stays.
    pub fn start_learning(
        &mut self,
        behavior: BehaviorId,
        learning: &PlayLearning,
    ) -> Result<(), Error> {
        self.learners.start(behavior, learning, &mut self.core)?;
        #[cfg(feature = "asset")]
        self.assets.unlink(behavior, crate::core::DEFAULT_POLICY);
        self.core.keep_to_memory_limit();
        Ok(())
    }

    /// Freezes, saves, loads or reverts what a behaviour learns. It is `None` if it is not learning.
    pub fn learner(&mut self, behavior: BehaviorId) -> Option<PlayLearner<'_>> {
        self.learners.controls(behavior, &mut self.core)
    }

    /// How far a behaviour has come. It is `None` if it is not learning.
    pub fn learning_progress(&self, behavior: BehaviorId) -> Option<LearningProgress> {
        self.learners.progress(self.state(behavior)?)
    }
}

impl Drop for Engine {
    /// A game that quits on a win has not yet shown its recorders that episode's end.
    fn drop(&mut self) {
        if self.session.is_recording()
            && let Err(error) = self.session.finish(&mut self.core)
        {
            log::error!("{error}");
        }
    }
}
