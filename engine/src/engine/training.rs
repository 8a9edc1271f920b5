//! The engine's front for trainers and recorders. The `training` module does the work.

use super::Engine;
use crate::error::Error;
use crate::training::{Aggregation, Parameters, Presentation, Recorder, Status, Trainer};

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
