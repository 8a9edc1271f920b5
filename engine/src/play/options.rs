//! What a game asks of learning during play.

use super::update::Pace;
use crate::core::{BehaviorState, Context};
use crate::error::{Error, Refusal, Result, check_range, require};
use crate::learning::{Config, Plan, UpdateSteps};
use crate::schedule::Timing;
use std::time::Duration;
use throng_policies::learning::Import;
use throng_policies::{ModelSource, Policy, RunnerSetup};

/// Lower than the trainer's, since it never falls.
const LEARNING_RATE: f32 = 1e-3;
/// By default an update gets a tick for this many multiply-adds, which take a millisecond or two.
const COST_OF_A_TICK: u64 = 24_000_000;
const MAX_UPDATE_TICKS: u32 = 1_000_000;

/// How a behaviour is to learn while the game runs. Give it to
/// [`Engine::start_learning`](crate::Engine::start_learning).
///
/// ```no_run
/// # use throng::{PlayLearning, policies::ModelSource};
/// # use std::time::Duration;
/// let model = ModelSource::open("assets/wolf.onnx")?;
/// let learning = PlayLearning::from_model(model).time_budget(Duration::from_millis(1));
/// # Ok::<(), throng::policies::LoadError>(())
/// ```
#[derive(Clone)]
#[must_use]
pub struct PlayLearning {
    model: Option<ModelSource>,
    configs: Vec<String>,
    /// `None` is a number of ticks that follows from the work.
    pace: Option<Pace>,
}

impl PlayLearning {
    /// Goes on from a model that Throng's own trainer, or its distillation, has written.
    pub fn from_model(model: ModelSource) -> Self {
        Self { model: Some(model), ..Self::untrained() }
    }

    /// Starts from a new network, which acts at random.
    pub fn untrained() -> Self {
        Self { model: None, configs: Vec::new(), pace: None }
    }

    /// Changes the trainer's settings, as in `"(batch: 4096)"`. Each call goes over those before.
    ///
    /// The learning rate is 0.001 and stays so, unless `steps` gives it an end. A model keeps its
    /// own layers, whatever the settings say of them.
    pub fn config(mut self, ron: impl Into<String>) -> Self {
        self.configs.push(ron.into());
        self
    }

    /// New weights land this many ticks after their update began, whatever the load. By default it
    /// is one tick for each 24 million multiply-adds. This replaces any time budget.
    pub fn update_ticks(self, ticks: u32) -> Self {
        Self { pace: Some(Pace::Ticks(ticks)), ..self }
    }

    /// New weights land when they are ready, so the tick never waits for them. With no workers, an
    /// update takes at most this long from each tick. This replaces [`Self::update_ticks`].
    pub fn time_budget(self, budget: Duration) -> Self {
        Self { pace: Some(Pace::Budget(budget)), ..self }
    }

    /// Checks it against the behaviour. Returns what is to learn, and any weights to start from.
    pub(super) fn plan(&self, state: &BehaviorState) -> Result<(Plan, Option<Import>)> {
        let (name, spec) = (state.name(), state.spec());
        require!(
            state.policies().has_default(),
            Incomplete,
            "`{name}` has no default policy that could learn"
        );
        let mut config = Config {
            steps: *Config::STEPS.end(),
            learning_rate: LEARNING_RATE,
            ..Config::default()
        };
        for ron in &self.configs {
            config = config
                .with_file("the config for learning in play", ron)
                .map_err(Error::training)?;
        }
        let Some(source) = &self.model else {
            Plan::check_list_names(&config, &[spec])?;
            return Ok((Plan::new(name, spec, &config)?.in_small_chunks(), None));
        };
        let import = import(source, state)?;
        let plan = Plan::for_network(name, spec, &config, import.architecture.clone())?;
        Ok((plan.in_small_chunks(), Some(import)))
    }

    pub(super) fn pace(&self, plan: &Plan, context: &Context) -> Result<Pace> {
        let by_work = UpdateSteps::cost(plan).div_ceil(COST_OF_A_TICK).min(MAX_UPDATE_TICKS.into());
        let pace = self.pace.unwrap_or(Pace::Ticks(by_work as u32));
        match pace {
            Pace::Ticks(ticks) => {
                check_range("the number of ticks for an update", ticks, 1..=MAX_UPDATE_TICKS)?
            }
            Pace::Budget(budget) => Timing::check_caps(None, Some(budget), context.is_lockstep())?,
        }
        Ok(pace)
    }
}

/// The model is held to all that it would be as the behaviour's policy.
fn import(source: &ModelSource, state: &BehaviorState) -> Result<Import> {
    let (behavior, spec) = (state.name(), state.spec());
    let model = source.compile().map_err(Error::training)?;
    let runner = model.runner(&RunnerSetup::new(spec));
    runner.map_err(|cause| Error::Mismatch { behavior: behavior.to_owned(), cause })?;
    let import = Import::new(source, spec).map_err(|cause| {
        let cause = format!(
            "`{behavior}` cannot learn on from `{}`, since {cause}; distillation makes a model that can",
            model.name()
        );
        Error::invalid(Refusal::Unsupported, cause)
    })?;
    state.warn_about(&model);
    Ok(import)
}
