//! What a scene gives the runner, and what the runner gives it.

use crate::drawing::{cast, draw_any};
use crate::file::Tree;
use crate::options::AGENTS;
use crate::{Canvas, Error, Options, PolicyChoice, memory};
use bevy_app::App;
use bevy_ecs::prelude::*;
use serde::de::DeserializeOwned;
use std::sync::Arc;
use throng::policies::{Draws, ModelSource};
use throng::{
    AgentSetup, Behavior, BehaviorId, Episode, EpisodeStart, Outcome, Policy, RandomPolicy,
    ThrongWorldExt,
};

const OPPONENT_POLICY: &str = "opponent";

/// A game that the runner can run. `examples/own_scene.rs` is a whole one.
///
/// The type holds the `parameters` of its RON file, and the runner adds it to the world as a
/// resource. Give it `#[serde(deny_unknown_fields)]`, so that a misspelt key is an error.
pub trait Scene: Resource + Clone + DeserializeOwned {
    /// The name on the command line, and after `scene:` in a file.
    const NAME: &'static str;
    /// One line for `throng scenes`.
    const SUMMARY: &'static str;
    /// The scene's own file, which gives the options and parameters that other files leave out.
    const RON: &'static str;
    /// Ticks in a second of game time.
    const TICKS_PER_SECOND: u32 = 50;
    /// The most agents that a run may ask for.
    const MAX_AGENTS: usize = *AGENTS.end() as usize;
    /// Whether a second policy plays the teams other than 0. See [`Launch::team`].
    const HAS_OPPONENT: bool = false;
    /// The parameters that only [`Scene::build`] reads. A trainer may change any other during a
    /// run, which replaces the scene's resource. A name such as `rays` covers those inside it.
    const FIXED_PARAMETERS: &'static [&'static str] = &[];
    /// The settings with which `throng train` starts, as in a `--config` file.
    const TRAINING: &'static str = "()";
    /// How many agents `throng train` uses, unless a flag or a user's file says. By default it is
    /// the number in [`Self::RON`].
    const TRAINING_AGENTS: Option<usize> = None;

    /// A hand-written controller.
    fn scripted_policy(&self) -> Arc<dyn Policy>;

    /// The model that is used unless another policy is asked for. With none, that is the script.
    ///
    /// # Errors
    /// If it cannot be read.
    fn default_model(&self) -> Result<Option<ModelSource>, Error> {
        Ok(None)
    }

    /// The model that `--policy trained` names, if the scene has one.
    ///
    /// # Errors
    /// If it cannot be read.
    fn trained_model(&self) -> Result<Option<ModelSource>, Error> {
        Ok(None)
    }

    /// Adds the behaviour, the systems and the agents. Throng ticks in `FixedUpdate`.
    ///
    /// # Errors
    /// If the parameters do not fit together, or the engine refuses the behaviour.
    fn build(&self, app: &mut App, launch: &Launch) -> Result<(), Error>;

    /// Whether an episode counts as won, given the world at the end of the tick that finished it.
    /// By default it must have ended, rather than been interrupted, with a positive reward.
    fn is_win(episode: &Episode, _world: &World) -> bool {
        episode.outcome == Outcome::Ended && episode.reward + episode.group_reward > 0.0
    }

    /// The agent and the episode number under which an episode is scored. A scene that replaces
    /// its dead agents by new ones counts each as the next episode of the one that it replaced.
    fn scored_as(episode: &Episode) -> (u64, u32) {
        (episode.agent_id, episode.number)
    }

    /// Paints the world for `throng view`. It is mutable only so that queries can be made.
    ///
    /// By default, agents and `Detectable`s are shown from above, at their `Transform`s. Agents
    /// that have none are tiles, which show their rewards and actions.
    fn draw(&self, world: &mut World, canvas: &mut Canvas) {
        draw_any(world, canvas);
    }
}

/// The random stream for the start of an episode. It depends only on the seed, the agent and the
/// episode's number, so every policy meets the same starts.
pub fn start_draws(seed: u64, start: &EpisodeStart) -> Draws {
    Draws::new(seed).fork(start.agent_id).fork(start.number.into())
}

/// A [`Scene`] of any type.
pub(crate) trait AnyScene: Send + Sync {
    fn policy(&self, choice: &PolicyChoice, options: &Options) -> Result<Arc<dyn Policy>, Error>;
    /// `None` for a policy that is no model.
    fn model(&self, choice: &PolicyChoice) -> Result<Option<ModelSource>, Error>;
    fn install(&self, app: &mut App, launch: &Launch) -> Result<(), Error>;
    fn replace_resource(&self, world: &mut World);
    fn judge(&self, episode: Episode, world: &World) -> ScoredEpisode;
    fn paint(&self, world: &mut World, canvas: &mut Canvas);
}

impl<S: Scene> AnyScene for S {
    fn policy(&self, choice: &PolicyChoice, options: &Options) -> Result<Arc<dyn Policy>, Error> {
        Ok(match self.model(choice)? {
            Some(source) => {
                Arc::new(source.precision(options.precision).kernel(options.kernel).compile()?)
            }
            None if *choice == PolicyChoice::Random => Arc::new(RandomPolicy),
            None => self.scripted_policy(),
        })
    }

    fn model(&self, choice: &PolicyChoice) -> Result<Option<ModelSource>, Error> {
        Ok(match choice {
            PolicyChoice::Default => self.default_model()?,
            PolicyChoice::Trained => {
                let name = S::NAME;
                let missing = format!(
                    "`{name}` comes with no `trained` policy; make one with `throng train {name} --out FILE.onnx`"
                );
                Some(self.trained_model()?.ok_or(Error::Input(missing))?)
            }
            PolicyChoice::Scripted | PolicyChoice::Random => None,
            PolicyChoice::SelfPlay => {
                return Err(Error::Input("only the opponent can be `self`".into()));
            }
            PolicyChoice::File(path) => Some(memory::open_model(path)?),
        })
    }

    fn install(&self, app: &mut App, launch: &Launch) -> Result<(), Error> {
        self.build(app.insert_resource(self.clone()), launch)
    }

    fn replace_resource(&self, world: &mut World) {
        world.insert_resource(self.clone());
    }

    fn paint(&self, world: &mut World, canvas: &mut Canvas) {
        self.draw(world, canvas);
        canvas.leave_panel();
    }

    fn judge(&self, episode: Episode, world: &World) -> ScoredEpisode {
        let (agent, number) = S::scored_as(&episode);
        let is_opponent = S::HAS_OPPONENT && episode.team != 0;
        ScoredEpisode { agent, number, is_opponent, is_win: S::is_win(&episode, world), episode }
    }
}

/// A finished episode, and what its scene makes of it.
#[derive(Clone, Copy, Debug, PartialEq)]
#[non_exhaustive]
pub struct ScoredEpisode {
    /// The engine's record.
    pub episode: Episode,
    /// The agent that it counts for. See [`Scene::scored_as`].
    pub agent: u64,
    /// Which of that agent's episodes it counts as, from 0.
    pub number: u32,
    /// Whether the opponent's policy played it.
    pub is_opponent: bool,
    /// See [`Scene::is_win`].
    pub is_win: bool,
}

/// The choices of one run.
pub struct Launch<'a> {
    pub(crate) options: &'a Options,
    pub(crate) parameters: &'a Tree,
    pub(crate) policy: Arc<dyn Policy>,
    pub(crate) opponent: Option<Arc<dyn Policy>>,
}

impl Launch<'_> {
    /// The run's options.
    pub fn options(&self) -> &Options {
        self.options
    }

    /// An error that points at where a parameter, such as `rays.length`, was given. It is for a
    /// value that only turns out to be wrong beside others.
    pub fn mistake(&self, key: &str, cause: impl std::fmt::Display) -> Error {
        let value = key.split('.').fold(self.parameters, |tree, key| tree.get(key).unwrap_or(tree));
        value.error(format_args!("in `{key}`: {cause}"))
    }

    /// Adds a behaviour with the run's policies, and reserves room for its agents. It keeps its own
    /// timing wherever no flag or file gives another.
    ///
    /// # Errors
    /// If a policy does not fit, or the timing is invalid.
    pub fn add_behavior<B: 'static>(
        &self,
        app: &mut App,
        behavior: Behavior,
    ) -> Result<BehaviorId, Error> {
        let options = self.options;
        let mut behavior = options.apply_to(behavior.policy(self.policy.clone()));
        if let Some(opponent) = &self.opponent {
            behavior = behavior.named_policy(OPPONENT_POLICY, opponent.clone());
        }
        let id = app.world_mut().add_behavior::<B>(behavior)?;
        app.world_mut().reserve_agents(id, options.agents)?;
        memory::check(0, "the scene's systems")?;
        cast::enrol::<B>(app.world_mut());
        Ok(id)
    }

    /// The setup of an agent on a team. In a scene with [`Scene::HAS_OPPONENT`], the opponent's
    /// policy plays every team but 0.
    pub fn team(&self, team: u16) -> AgentSetup {
        let setup = AgentSetup::default().team(team);
        if team != 0 && self.opponent.is_some() { setup.policy(OPPONENT_POLICY) } else { setup }
    }
}
