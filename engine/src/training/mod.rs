//! The seam between a game and whatever trains it or records it.
//!
//! A [`Trainer`] takes the place of each behaviour's `"default"` policy. Agents on any other
//! policy play on, and it does not see them. The game's systems and timing stay as they are in
//! play: an action that the trainer gives on tick t lands on tick t + latency.
//!
//! ```
//! use throng::training::{Exchange, Reply, Trainer};
//!
//! /// Always takes the first choice, and adds up what that earns.
//! struct Stubborn { earned: f32 }
//!
//! impl Trainer for Stubborn {
//!     fn exchange(&mut self, exchange: &mut Exchange) -> Result<Reply, throng::Error> {
//!         for mut rows in exchange.behaviors() {
//!             self.earned += rows.terminal().chain(rows.deciding()).map(|row| row.reward).sum::<f32>();
//!             let count = rows.deciding().len();
//!             for index in 0..count {
//!                 rows.set_action(index, &[], &[0])?;
//!             }
//!         }
//!         Ok(if self.earned < 100.0 { Reply::Step } else { Reply::Stop })
//!     }
//! }
//! ```

mod accounts;
#[cfg(all(feature = "app", any(feature = "learning", feature = "mlagents")))]
mod asset_root;
mod checks;
#[cfg(feature = "demos")]
mod demo;
#[cfg(feature = "learning")]
mod distill;
mod exchange;
mod extra_rows;
#[cfg(any(feature = "learning", feature = "mlagents"))]
#[cfg_attr(
    not(feature = "mlagents"),
    expect(unreachable_pub, dead_code, reason = "that feature exports it")
)]
mod launch;
#[cfg(feature = "learning")]
mod learner;
#[cfg(feature = "mlagents")]
mod mlagents;
mod parameters;
#[cfg(feature = "python")]
mod pipe;
#[cfg(feature = "learning")]
mod player;
#[cfg(feature = "learning")]
mod plugin;
#[cfg(feature = "demos")]
mod proto;
mod record;
mod row_table;
#[cfg(feature = "learning")]
mod run;
mod session;
#[cfg(feature = "learning")]
mod trainer_memory;
mod warnings;

#[cfg(feature = "demos")]
pub use demo::{Demo, DemoRecorder, DemoStep};
#[cfg(feature = "learning")]
#[doc(hidden)]
pub use distill::{DistillationRequest, DistillationRun, DistillationSummary};
pub use exchange::{Aggregation, Exchange, Presentation, Rows, Statistic};
#[cfg(all(feature = "mlagents", feature = "app"))]
pub use mlagents::MlAgentsPlugin;
pub use parameters::{Parameter, Parameters};
#[cfg(feature = "python")]
pub use pipe::PipeTrainer;
#[cfg(feature = "learning")]
pub use plugin::TrainingPlugin;
pub use row_table::Row;
#[cfg(feature = "learning")]
#[doc(hidden)]
pub use run::{TrainingRequest, TrainingRun, TrainingSummary, write_manifests};
pub(crate) use session::{ExtraPass, Session};
#[cfg(feature = "mlagents")]
pub use {launch::LaunchArguments, mlagents::MlAgents};

use crate::Error;
#[cfg(all(feature = "app", any(feature = "learning", feature = "mlagents")))]
use crate::warnings::warn;

/// Decides for agents in place of their policy. See [`Engine::attach_trainer`](crate::Engine::attach_trainer).
pub trait Trainer: Send + Sync + 'static {
    /// Called once, with no rows, so that it can set the seed and the first parameters.
    ///
    /// # Errors
    /// If it cannot train this game. It is then not attached.
    fn attached(&mut self, _exchange: &mut Exchange) -> Result<(), Error> {
        Ok(())
    }

    /// Called in Dispatch, on each tick on which its agents decide. The tick waits for it.
    ///
    /// Terminal rows come with the next deciding rows, or alone once they have waited a period.
    ///
    /// # Errors
    /// If it cannot go on. It is then dropped, and [`Status::Failed`] holds the error.
    fn exchange(&mut self, exchange: &mut Exchange) -> Result<Reply, Error>;
}

/// What the game is to do after an exchange.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum Reply {
    /// Go on, with the actions that were set.
    Step,
    /// Drop those actions, and begin a new episode for every agent. No terminal rows follow.
    Reset,
    /// Drop those actions and the trainer. Agents go back to their policies.
    Stop,
}

/// Watches agents play. See [`Engine::attach_recorder`](crate::Engine::attach_recorder).
pub trait Recorder: Send + Sync + 'static {
    /// Called once, with the behaviours that it can be shown.
    ///
    /// # Errors
    /// If it cannot record this game. It is then not attached.
    fn attached(&mut self, _behaviors: &[Rows]) -> Result<(), Error> {
        Ok(())
    }

    /// Called as [`Trainer::exchange`] is, for each behaviour. Deciding rows hold the action that
    /// the policy chose, or that [`Overrides`](crate::Overrides) set.
    ///
    /// # Errors
    /// If it cannot go on. All recording then stops, and [`Status::Failed`] holds the error.
    fn record(&mut self, rows: &Rows) -> Result<(), Error>;

    /// Called once, when recording stops.
    ///
    /// # Errors
    /// If what was recorded cannot be saved.
    fn finish(&mut self) -> Result<(), Error>;

    /// The memory that it holds. It counts towards [`Settings::memory_limit`](crate::Settings::memory_limit),
    /// and recording stops with an error if it passes that.
    fn held_bytes(&self) -> usize {
        0
    }
}

/// Who is attached to an engine, or how the last one left.
#[derive(Clone, Debug, Default)]
#[non_exhaustive]
pub enum Status {
    /// Nobody has been attached.
    #[default]
    Playing,
    /// A trainer is attached.
    Training,
    /// One or more recorders are attached.
    Recording,
    /// It stopped in good order.
    Finished,
    /// It stopped with this error.
    Failed(Error),
}
