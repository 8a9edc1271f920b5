//! One run of Throng's own trainer, from its settings to its files.
//!
//! `throng train` and `TrainingPlugin` share it. It is not a stable API.

mod checkpoint;
mod curve;
mod events;
mod files;
mod logs;
mod manifests;
mod stall;
mod summary;

pub(super) use files::{RunFiles, model_paths, named_model_paths};
pub use manifests::write_manifests;
pub(super) use stall::Stall;
pub use summary::TrainingSummary;

use super::learner::{BehaviorLearner, Demonstration, League, Learner, Progress, SharedLearner};
use super::{Status, Trainer, warn};
use crate::error::{Error, Result, require};
use crate::learning::Config;
use checkpoint::Checkpoint;
use logs::{Logs, SavedLogs};
use std::path::{Path, PathBuf};
use std::time::{Duration, Instant};
use summary::TrainedModel;
use throng_policies::{Kernel, Policy, text};

const BETWEEN_CHECKPOINTS: Duration = Duration::from_secs(2);
/// With large networks or a slow disk, checkpoints take no more than one part in this many of a run.
const CHECKPOINT_SHARE: u32 = 50;
/// Little is learnt from fewer.
const MIN_BATCHES: u64 = 10;

/// What a user has asked for.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct TrainingRequest {
    /// The model's file.
    pub out: PathBuf,
    /// The game's own settings as RON, which come before all others.
    pub game_config: String,
    /// A file of settings.
    pub config: Option<PathBuf>,
    /// How many decisions to make in all.
    pub steps: Option<u64>,
    /// Whether to go on from the checkpoint.
    pub resume: bool,
    /// Demonstrations to clone before the first step.
    pub demos: Vec<PathBuf>,
    /// Whether the teams take turns to learn, against earlier versions.
    pub self_play: bool,
    /// The instruction set.
    pub kernel: Kernel,
}

impl TrainingRequest {
    /// The range of [`Self::steps`]. With 0, the run only clones its demonstrations.
    pub const STEPS: std::ops::RangeInclusive<u64> = 0..=*Config::STEPS.end();

    /// A fresh run with the default settings.
    pub fn new(out: impl Into<PathBuf>) -> Self {
        Self {
            out: out.into(),
            game_config: "()".into(),
            config: None,
            steps: None,
            resume: false,
            demos: Vec::new(),
            self_play: false,
            kernel: Kernel::best(),
        }
    }

    /// Later sources win: the defaults, the game's settings, the checkpoint's, the file, the flag.
    fn settings(&self, checkpoint: Option<&Checkpoint>) -> Result<Config> {
        let own = Config::default().with_file("the game's training config", &self.game_config);
        let own = own.map_err(Error::training)?;
        let mut config = checkpoint.map_or(own, |checkpoint| checkpoint.config.clone());
        if let Some(path) = &self.config {
            let name = path.display().to_string();
            let text = text::read_limited(path, text::MAX_BYTES)
                .map_err(|cause| format!("cannot read it: {cause}"))
                .and_then(|bytes| text::decode(&bytes))
                .map_err(|cause| Error::training(format!("{name}: {cause}")))?;
            config = config.with_file(&name, &text).map_err(Error::training)?;
        }
        config.steps = self.steps.unwrap_or(config.steps);
        require!(
            config.steps > 0 || !self.resume,
            OutOfRange,
            "the checkpoint is of a run that only cloned; to train on, give `--steps`"
        );
        require!(
            config.steps > 0 || !self.demos.is_empty(),
            OutOfRange,
            "`--steps 0` only clones, so it needs `--demos`"
        );
        if let Some(Checkpoint { config: saved, .. }) = checkpoint {
            let network = |it: &Config| format!("`{}`", it.describe_network());
            require!(
                network(saved) == network(&config),
                DoesNotFit,
                "cannot resume: the checkpoint has {}, but the config has {}",
                network(saved),
                network(&config)
            );
        }
        Ok(config)
    }

    /// A run that goes on has cloned them already.
    fn open_demonstrations(&self) -> Result<Vec<Demonstration>> {
        if self.resume && !self.demos.is_empty() {
            warn("the run goes on from its checkpoint, so `--demos` is not read");
            return Ok(Vec::new());
        }
        self.demos.iter().map(|path| Demonstration::open(path)).collect()
    }
}

/// Attach its [`Self::trainer`] and [`Self::start`]. Call [`Self::after_tick`] until the trainer has
/// left, and then [`Self::finish`].
pub struct TrainingRun {
    files: RunFiles,
    learner: SharedLearner,
    /// The steps and the logs that it goes on from.
    first_step: u64,
    saved_logs: Option<SavedLogs>,
    /// Without self-play, that of the checkpoint is kept for a later run.
    idle_league: Option<League>,
    /// `None` until it starts, so that a game which is refused leaves no files.
    logs: Option<Logs>,
    progress: Vec<Progress>,
    started: Instant,
    next_checkpoint: Instant,
    stall: Stall,
}

impl TrainingRun {
    /// Reads the settings and any checkpoint. It writes nothing.
    ///
    /// # Errors
    /// If either has a mistake, or the model could not be written where it is asked for.
    pub fn new(request: &TrainingRequest) -> Result<Self, Error> {
        let files = RunFiles::new(&request.out)?;
        let checkpoint =
            request.resume.then(|| Checkpoint::read(&files.checkpoint())).transpose()?;
        let config = request.settings(checkpoint.as_ref())?;
        let (first_step, behaviors, saved_logs, league) = match checkpoint {
            Some(Checkpoint { steps, behaviors, logs, league, .. }) => {
                (steps, behaviors, Some(logs), league)
            }
            None => (0, Vec::new(), None, None),
        };
        if league.is_some() && !request.self_play {
            warn("the checkpoint is of self-play, but the run goes on without `--opponent self`");
        }
        if request.resume && first_step >= config.steps {
            warn(format_args!(
                "the checkpoint has made {first_step} steps already; to train on, give a larger `--steps`"
            ));
        }
        let (league, idle_league) = match request.self_play {
            true => (Some(league.unwrap_or_else(League::new)), None),
            false => (None, league),
        };
        let learner = Learner::new(config, request.kernel, first_step, behaviors)
            .with_league(league)
            .with_demonstrations(request.open_demonstrations()?);
        Ok(Self {
            files,
            learner: SharedLearner::new(learner),
            first_step,
            saved_logs,
            idle_league,
            logs: None,
            progress: Vec::new(),
            started: Instant::now(),
            next_checkpoint: Instant::now(),
            stall: Stall::new(),
        })
    }

    /// The trainer to attach to the engine.
    pub fn trainer(&self) -> impl Trainer {
        self.learner.clone()
    }

    /// Opens the logs. Call it once the trainer is attached.
    ///
    /// # Errors
    /// If they cannot be written, or another run is writing them.
    pub fn start(&mut self) -> Result<(), Error> {
        let learner = self.learner.lock();
        let steps = self.first_step..learner.config().steps;
        let is_self_play = learner.league().is_some();
        self.logs = Some(Logs::open(&self.files, self.saved_logs.take(), steps, is_self_play)?);
        self.started = Instant::now();
        Ok(())
    }

    /// Logs any new updates, and now and then writes a checkpoint. `ticks` is the engine's count.
    ///
    /// # Errors
    /// If a file cannot be written, or no agent has decided for a long time.
    pub fn after_tick(&mut self, ticks: u64) -> Result<(), Error> {
        let has_updated = self.log_updates()?;
        if has_updated && Instant::now() >= self.next_checkpoint {
            let start = Instant::now();
            self.write_checkpoint()?;
            self.next_checkpoint =
                start + BETWEEN_CHECKPOINTS.max(CHECKPOINT_SHARE * start.elapsed());
        }
        let learner = self.learner.lock();
        if let Some(logs) = &mut self.logs {
            logs.show_steps(learner.steps());
        }
        self.stall.check(learner.decisions(), ticks)
    }

    /// Returns whether there were any.
    fn log_updates(&mut self) -> Result<bool> {
        let Some(logs) = &mut self.logs else { return Ok(false) };
        let mut learner = self.learner.lock();
        learner.take_progress(&mut self.progress);
        let has_updated = !self.progress.is_empty();
        for progress in self.progress.drain(..) {
            logs.write_update(&progress, &mut learner)?;
        }
        Ok(has_updated)
    }

    fn write_checkpoint(&mut self) -> Result {
        let learner = self.learner.lock();
        let Some(logs) = &mut self.logs else { return Ok(()) };
        if learner.has_diverged() || !learner.behaviors().iter().any(BehaviorLearner::has_learnt) {
            return Ok(());
        }
        let checkpoint = Checkpoint {
            config: learner.config().clone(),
            steps: learner.steps(),
            behaviors: learner.save(),
            logs: logs.save()?,
            league: learner.league().or(self.idle_league.as_ref()).cloned(),
        };
        checkpoint.write(&self.files.checkpoint())
    }

    /// Saves the models and a checkpoint, however the run ended. `status` is the engine's, or the
    /// error that stopped the run.
    ///
    /// # Errors
    /// If the run failed, or something could not be saved. The message says what was kept.
    pub fn finish(mut self, status: &Status) -> Result<TrainingSummary, Error> {
        let seconds = self.started.elapsed().as_secs_f64();
        let failure = match status {
            Status::Failed(error) => Some(error),
            _ => None,
        };
        // Each is tried, even if one before it has failed.
        let logged = self.log_updates().map(drop);
        let checkpointed = self.write_checkpoint();
        let closed = self.logs.as_mut().map_or(Ok(()), Logs::close);
        let models = self.write_models(failure.is_some());
        if let Some(error) = failure {
            return Err(self.explain_failure(error, models));
        }
        let models = models?;
        logged.and(checkpointed).and(closed)?;
        let learner = self.learner.lock();
        let steps = self.first_step..learner.steps();
        if learner.league().is_some() && learner.rating().is_none() {
            warn(
                "there is no rating, since no match has had whole episodes; raise `steps` or `batch`, or use fewer agents",
            );
        }
        let stopped_early = learner.steps() < learner.config().steps;
        Ok(TrainingSummary::new(
            steps,
            seconds,
            stopped_early,
            models,
            learner.rating(),
            self.files.folder(),
        ))
    }

    fn explain_failure(&self, error: &Error, models: Result<Vec<TrainedModel>>) -> Error {
        match models {
            Ok(models) if models.is_empty() => error.clone(),
            Ok(models) => {
                let paths = Vec::from_iter(models.iter().map(|model| model.model.as_str()));
                Error::training(format!(
                    "{error}. The last good model is in {}",
                    paths.join(" and ")
                ))
            }
            Err(unsaved) => Error::training(format!("{error}. Also, {unsaved}")),
        }
    }

    /// A model that has learnt nothing never replaces a file.
    fn write_models(&self, has_failed: bool) -> Result<Vec<TrainedModel>> {
        let learner = self.learner.lock();
        let behaviors = learner.behaviors();
        let paths = model_paths(self.files.out(), behaviors.iter().map(BehaviorLearner::name));
        let mut models = Vec::new();
        for (behavior, path) in behaviors.iter().zip(&paths) {
            let name = behavior.name();
            if behavior.has_learnt() {
                warn_of_small_share(behavior, &learner);
                models.push(write_model(behavior, path, &self.files)?);
            } else if has_failed && !learner.has_diverged() {
                continue;
            } else if path.exists() || behavior.steps() == 0 {
                warn(format_args!(
                    "`{name}` has learnt nothing, so {} was not written",
                    path.display()
                ));
            } else {
                warn(format_args!(
                    "`{name}` has learnt nothing, so {} acts at random",
                    path.display()
                ));
                models.push(write_model(behavior, path, &self.files)?);
            }
        }
        require!(
            has_failed || !models.is_empty(),
            Incomplete,
            "training stopped before its first update, so there is no model"
        );
        Ok(models)
    }
}

/// Behaviours share a run's steps, so one with few agents may hardly have learnt in a long run.
fn warn_of_small_share(behavior: &BehaviorLearner, learner: &Learner) {
    let batch = learner.config().batch as u64;
    let needed = MIN_BATCHES * batch;
    if behavior.steps() < needed && learner.steps().saturating_sub(behavior.steps()) >= needed {
        warn(format_args!(
            "`{}` made only {} of the {} decisions, in batches of {batch}, so it has hardly learnt; \
             give it more agents, raise `steps`, or lower `batch`",
            behavior.name(),
            behavior.steps(),
            learner.steps()
        ));
    }
}

fn write_model(behavior: &BehaviorLearner, path: &Path, files: &RunFiles) -> Result<TrainedModel> {
    let model = files.write_model(&behavior.export(), path)?;
    Ok(TrainedModel {
        behavior: behavior.name().to_owned(),
        model: path.display().to_string(),
        steps: behavior.steps(),
        mean_episode_reward: behavior.episodes().map(|means| means.reward),
        model_hash: format!("{:016x}", model.fingerprint()),
    })
}
