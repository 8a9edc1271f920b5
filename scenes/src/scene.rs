//! What a scene gives the runner, and what the runner gives it.

use crate::{Error, Options};
use bevy_app::App;
use serde::de::DeserializeOwned;
use std::sync::Arc;
use throng::{Behavior, BehaviorId, Policy, ThrongWorldExt};

/// A game that the runner can run. The type holds the `parameters` of its RON file.
pub trait Scene: DeserializeOwned + Default + Send + Sync + 'static {
    /// The name on the command line, and after `scene:` in a file.
    const NAME: &'static str;
    /// One line for `throng scenes`.
    const SUMMARY: &'static str;
    /// The scene's own file, which gives the options that other files leave out.
    const RON: &'static str;
    /// Ticks in a second of game time.
    const TICKS_PER_SECOND: u32 = 50;

    /// A hand-written controller.
    fn scripted_policy(&self) -> Arc<dyn Policy>;

    /// The policy that is used unless another is asked for.
    ///
    /// # Errors
    /// If its model cannot be loaded.
    fn default_policy(&self) -> Result<Arc<dyn Policy>, Error> {
        Ok(self.scripted_policy())
    }

    /// Adds the behaviour, the systems and the agents. Throng ticks in `FixedUpdate`.
    ///
    /// # Errors
    /// If the engine refuses the behaviour.
    fn build(&self, app: &mut App, launch: &Launch) -> Result<(), Error>;
}

/// The choices of one run.
pub struct Launch<'a> {
    pub(crate) options: &'a Options,
    pub(crate) policy: Arc<dyn Policy>,
}

impl Launch<'_> {
    /// The run's options.
    pub fn options(&self) -> &Options {
        self.options
    }

    /// Adds a behaviour with the run's policy and timing, and reserves room for its agents.
    ///
    /// # Errors
    /// If the policy does not fit, or the timing is invalid.
    pub fn add_behavior<B: 'static>(
        &self,
        app: &mut App,
        behavior: Behavior,
    ) -> Result<BehaviorId, Error> {
        let options = self.options;
        let mut behavior =
            behavior.policy(self.policy.clone()).latency(options.latency).greedy(options.greedy);
        if let Some(period) = options.period {
            behavior = behavior.every(period);
        }
        if options.aligned {
            behavior = behavior.aligned(0);
        }
        let id = app.world_mut().add_behavior::<B>(behavior)?;
        app.world_mut().reserve_agents(id, options.agents)?;
        Ok(id)
    }
}
