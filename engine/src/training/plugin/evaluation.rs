//! `--eval`: scores a model in a game.
//!
//! It scores the first episodes to *begin*. The first to finish would favour short ones.

use super::arguments::EvalOptions;
use crate::core::{DEFAULT_POLICY, Record};
use crate::error::{Error, Result, require};
use crate::training::run::{model_paths, named_model_paths};
use crate::training::warn;
use crate::{
    BehaviorId, Engine, Episode, EpisodeFinished, EpisodeStart, EpisodeStarted, Model, RandomPolicy,
};
use bevy_ecs::message::{MessageCursor, Messages};
use bevy_ecs::world::World;
use serde::Serialize;
use std::collections::BTreeMap;
use std::fmt;
use std::path::{Path, PathBuf};

/// With no scored episode finishing for this long, the user is told why nothing is printed.
const WARNING_TICKS: u64 = 20_000;
const MAX_WAIT_TICKS: u64 = 1_000_000;
/// The last episode of an agent that has despawned is reported within this many ticks, or never.
const REPORT_TICKS: u64 = 2;

pub(super) struct Evaluation {
    options: EvalOptions,
    behaviors: Vec<Scored>,
    started: MessageCursor<EpisodeStarted>,
    finished: MessageCursor<EpisodeFinished>,
    /// The tick on which a scored episode last finished.
    last_finish: u64,
    has_warned: bool,
}

struct Scored {
    id: BehaviorId,
    name: String,
    /// A file, `random` or `default`.
    model: PathBuf,
    /// Why it did not load. Training writes no model for a behaviour that never plays, so this is
    /// an error only once it does.
    failure: Option<Error>,
    /// The episodes that have begun and are to be scored, by their agent and their number.
    running: BTreeMap<(u64, u32), Running>,
    episodes: Vec<Episode>,
    has_warned_of_despawn: bool,
}

struct Running {
    first_tick: u64,
    /// The last tick after which its agent was there.
    last_seen: u64,
}

/// One behaviour's result. Its fields are the keys of `--json`.
#[derive(Serialize)]
pub(super) struct Score {
    behavior: String,
    model: String,
    episodes: usize,
    mean_reward: f64,
    standard_error: Option<f64>,
    mean_group_reward: f64,
    mean_length: f64,
}

impl Evaluation {
    pub(super) fn new(options: EvalOptions, world: &mut World) -> Result<Self> {
        let mut evaluation = Self {
            options,
            behaviors: Vec::new(),
            started: MessageCursor::default(),
            finished: MessageCursor::default(),
            last_finish: 0,
            has_warned: false,
        };
        evaluation.follow_behaviors(&mut world.resource_mut())?;
        if let [Scored { failure: Some(error), .. }] = &evaluation.behaviors[..] {
            return Err(error.clone());
        }
        Ok(evaluation)
    }

    /// Gives the model to each behaviour that is new.
    fn follow_behaviors(&mut self, engine: &mut Engine) -> Result {
        let has_default = |&id: &BehaviorId| engine.policy_version(id, DEFAULT_POLICY).is_some();
        let is_new = |id: BehaviorId| self.behaviors.iter().all(|known| known.id != id);
        if !engine.behaviors().filter(has_default).any(is_new) {
            return Ok(());
        }
        let ids = Vec::from_iter(engine.behaviors().filter(has_default));
        let names =
            Vec::from_iter(ids.iter().map(|&id| engine.name(id).unwrap_or_default().to_owned()));
        let models = model_of_each(&self.options.model, &names);
        for ((id, name), model) in ids.into_iter().zip(names).zip(models) {
            let Some(known) = self.behaviors.iter().find(|known| known.id == id) else {
                self.behaviors.push(Scored::new(id, name, model, engine));
                continue;
            };
            require!(
                known.model == model,
                Conflict,
                "`{name}` began with {}, but a run with several behaviours writes {}; remove the \
                 first of those",
                known.model.display(),
                model.display()
            );
        }
        Ok(())
    }

    /// Takes in a frame's episodes. Returns whether all that are wanted have finished.
    pub(super) fn after_frame(&mut self, world: &mut World) -> Result<bool> {
        self.follow_behaviors(&mut world.resource_mut())?;
        let engine = world.resource::<Engine>();
        let wanted = self.options.episodes as usize;
        for EpisodeStarted { behavior, episode } in
            self.started.read(world.resource::<Messages<_>>())
        {
            if let Some(scored) = self.behaviors.iter_mut().find(|it| it.id == *behavior)
                && scored.running.len() + scored.episodes.len() < wanted
                && let Some(agent) = find_agent(engine, *behavior, episode.agent_id)
                && agent.policy() == 0
            {
                scored.begin(episode, engine.tick())?;
            }
        }
        for EpisodeFinished { behavior, episode } in
            self.finished.read(world.resource::<Messages<_>>())
        {
            if let Some(scored) = self.behaviors.iter_mut().find(|it| it.id == *behavior)
                && scored.running.remove(&(episode.agent_id, episode.number)).is_some()
            {
                scored.episodes.push(*episode);
                self.last_finish = engine.tick();
            }
        }
        self.behaviors.iter_mut().for_each(|scored| scored.drop_abandoned(engine));
        self.check_wait(engine.tick())?;
        let is_playing = |it: &&Scored| !it.running.is_empty() || !it.episodes.is_empty();
        let mut playing = self.behaviors.iter().filter(is_playing).peekable();
        Ok(playing.peek().is_some() && playing.all(|it| it.episodes.len() == wanted))
    }

    fn check_wait(&mut self, tick: u64) -> Result {
        let waited = tick.saturating_sub(self.last_finish);
        let message = || {
            format!(
                "no episode that is being scored has ended in {waited} ticks; call \
                 `Agents::end_episode`, set `Behavior::episode_limit`, or ask for fewer `--episodes`"
            )
        };
        require!(waited < MAX_WAIT_TICKS, Incomplete, "{}", message());
        if waited >= WARNING_TICKS && !std::mem::replace(&mut self.has_warned, true) {
            warn(message());
        }
        Ok(())
    }

    /// Those of the behaviours that have played.
    pub(super) fn scores(&self) -> impl Iterator<Item = Score> {
        self.behaviors.iter().filter(|it| !it.episodes.is_empty()).map(Scored::score)
    }
}

/// Where training would have put each behaviour's model, had `model` been the `--out`.
fn model_of_each(model: &Path, names: &[String]) -> Vec<PathBuf> {
    if model == "default" || model == "random" {
        return vec![model.to_owned(); names.len()];
    }
    let names = names.iter().map(String::as_str);
    // A game that has one behaviour so far may have had more by the end of its training.
    let named = named_model_paths(model, names.clone());
    if !model.exists() && named.iter().any(|path| path.exists()) {
        return named;
    }
    model_paths(model, names)
}

fn set_policy(engine: &mut Engine, behavior: BehaviorId, model: &Path) -> Result {
    match model.to_str() {
        Some("default") => Ok(()),
        Some("random") => engine.set_policy(behavior, DEFAULT_POLICY, RandomPolicy),
        _ => engine.set_policy(
            behavior,
            DEFAULT_POLICY,
            Model::load(model).map_err(Error::training)?,
        ),
    }
}

/// `None` once the agent has despawned.
fn find_agent(engine: &Engine, behavior: BehaviorId, agent_id: u64) -> Option<&Record> {
    let roster = engine.state(behavior)?.roster();
    roster.find(agent_id).map(|slot| &roster[slot])
}

impl Scored {
    fn new(id: BehaviorId, name: String, model: PathBuf, engine: &mut Engine) -> Self {
        Self {
            id,
            name,
            failure: set_policy(engine, id, &model).err(),
            model,
            running: BTreeMap::new(),
            episodes: Vec::new(),
            has_warned_of_despawn: false,
        }
    }

    fn begin(&mut self, episode: &EpisodeStart, tick: u64) -> Result {
        if let Some(error) = self.failure.take() {
            return Err(error);
        }
        let running = Running { first_tick: tick, last_seen: tick };
        self.running.insert((episode.agent_id, episode.number), running);
        Ok(())
    }

    /// An agent that despawns with no ending leaves no score, so a later episode takes its place.
    fn drop_abandoned(&mut self, engine: &Engine) {
        let tick = engine.tick();
        // A game that despawns in Reset leaves behind an episode that has only just begun.
        let mut has_lost_play = false;
        self.running.retain(|&(agent_id, _), running| {
            if find_agent(engine, self.id, agent_id).is_some() {
                running.last_seen = tick;
            }
            let is_abandoned = tick > running.last_seen + REPORT_TICKS;
            has_lost_play |= is_abandoned && running.last_seen > running.first_tick;
            !is_abandoned
        });
        if has_lost_play && !std::mem::replace(&mut self.has_warned_of_despawn, true) {
            warn(format_args!(
                "an agent of `{}` despawned in the middle of an episode. Such episodes are left out \
                 of the score; to count them, call `Agents::end_episode` before despawning",
                self.name
            ));
        }
    }

    fn score(&self) -> Score {
        let count = self.episodes.len() as f64;
        let sum = |part: &dyn Fn(&Episode) -> f64| self.episodes.iter().map(part).sum::<f64>();
        let mean_reward = sum(&|episode| episode.reward.into()) / count;
        let squares = sum(&|episode| (f64::from(episode.reward) - mean_reward).powi(2));
        Score {
            behavior: self.name.clone(),
            model: self.model.display().to_string(),
            episodes: self.episodes.len(),
            mean_reward,
            standard_error: (count > 1.0).then(|| (squares / (count - 1.0) / count).sqrt()),
            mean_group_reward: sum(&|episode| episode.group_reward.into()) / count,
            mean_length: sum(&|episode| episode.ticks.into()) / count,
        }
    }
}

impl fmt::Display for Score {
    fn fmt(&self, formatter: &mut fmt::Formatter) -> fmt::Result {
        let Self { behavior, model, episodes, mean_reward, mean_length, .. } = self;
        write!(formatter, "`{behavior}` with {model}: a mean reward of {mean_reward:.3}")?;
        if let Some(error) = self.standard_error {
            write!(formatter, " ± {error:.3}")?;
        }
        if self.mean_group_reward != 0.0 {
            write!(formatter, ", and {:.3} for its group,", self.mean_group_reward)?;
        }
        writeln!(formatter, " over {episodes} episodes of {mean_length:.0} ticks on average")
    }
}
