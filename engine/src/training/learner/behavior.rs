//! Learns one behaviour: puts its rows into a rollout, answers them, and updates its networks.

use super::episodes::{EpisodeMeans, EpisodeScores, RecentEpisodes};
use crate::behavior_id::BehaviorId;
use crate::core::{Context, Outcome};
use crate::error::{Error, Result, require};
use crate::learning::{Config, Diverged, Ppo, Rollout, SavedPpo, UpdateStats};
use crate::schedule::Timing;
use crate::training::{Row, Rows, warn};
use serde::{Deserialize, Serialize};
use throng_policies::learning::{Actor, Export};
use throng_policies::{Draws, Kernel, LayoutRecord, Spec};

/// Keeps the learner's random streams apart from the agents'.
const LEARNER_STREAM: u64 = u64::MAX - 1;
/// With fewer decisions from each agent in a batch, a reward reaches back only through the critic.
const MIN_DECISIONS_PER_AGENT: usize = 4;
/// Asking the system for its free memory is not worth it for less.
const LARGE_BYTES: usize = 256 << 20;

pub(in crate::training) struct BehaviorLearner {
    id: BehaviorId,
    name: String,
    spec: Spec,
    timing: Timing,
    ppo: Ppo,
    rollout: Rollout,
    episodes: EpisodeScores,
    /// How many agents there is room for.
    slots: usize,
    /// Its own decisions so far.
    steps: u64,
    /// The whole run's steps when its rollout began, which sets the learning rate.
    rollout_start: u64,
    /// One action as the game gets it.
    clipped: Vec<f32>,
}

/// How things stood at one update.
#[derive(Clone, Copy, Debug)]
pub(in crate::training) struct Progress {
    /// Which of the learner's behaviours it was.
    pub(in crate::training) behavior: usize,
    /// Those of the whole run.
    pub(in crate::training) steps: u64,
    pub(in crate::training) episodes: Option<EpisodeMeans>,
    pub(in crate::training) stats: UpdateStats,
    pub(in crate::training) learning_rate: f32,
}

/// Checkpoints store this type, so its fields are part of their format.
#[derive(Clone, Serialize, Deserialize)]
pub(in crate::training) struct SavedBehavior {
    name: String,
    contract: Contract,
    period: Option<u32>,
    latency: Option<u32>,
    steps: u64,
    episodes: RecentEpisodes,
    ppo: SavedPpo,
    /// As RON. A checkpoint stores it apart, since its first version has none.
    #[serde(skip)]
    pub(in crate::training) layout: Option<String>,
}

impl SavedBehavior {
    pub(super) fn name(&self) -> &str {
        &self.name
    }
}

/// What must be the same for training to go on.
#[derive(Clone, PartialEq, Serialize, Deserialize)]
struct Contract {
    fields: Vec<(String, Vec<usize>)>,
    continuous: usize,
    branches: Vec<usize>,
}

impl Contract {
    fn of(spec: &Spec) -> Self {
        let fields = spec.observations().fields().iter();
        Self {
            fields: fields.map(|it| (it.name().to_owned(), it.shape().dims().to_vec())).collect(),
            continuous: spec.actions().continuous(),
            branches: spec.actions().branches().to_vec(),
        }
    }

    fn describe(&self) -> String {
        let spec =
            Spec::new().continuous_actions(self.continuous).discrete_actions(&*self.branches);
        let spec =
            self.fields.iter().fold(spec, |spec, (name, dims)| spec.field(name, dims.clone()));
        format!("the fields {} and the actions {}", spec.observations(), spec.actions())
    }
}

/// Starting and growing.
impl BehaviorLearner {
    pub(super) fn new(
        rows: &mut Rows,
        config: &Config,
        run_steps: u64,
        kernel: Kernel,
        context: &mut Context,
    ) -> Result<Self> {
        let (name, spec) = (rows.name(), rows.spec());
        check_trainable(name, spec, config)?;
        request_memory(rows, config, context)?;
        warn_of_flattened_fields(name, spec);
        let draws = Draws::new(context.seed).fork(LEARNER_STREAM).fork(rows.name_digest());
        let mut learner = Self {
            id: rows.id(),
            name: name.to_owned(),
            spec: spec.clone(),
            timing: rows.timing(),
            ppo: Ppo::new(spec, config, draws, kernel, context.pool()),
            rollout: Rollout::new(spec, config.batch),
            episodes: EpisodeScores::new(),
            slots: 0,
            steps: 0,
            rollout_start: run_steps,
            clipped: vec![0.0; spec.actions().continuous()],
        };
        learner.grow(rows.slots(), config);
        Ok(learner)
    }

    pub(super) fn is_for(&self, rows: &Rows) -> bool {
        self.id == rows.id()
    }

    /// Keeps up with the behaviour's timing, and with its number of agents.
    pub(super) fn follow(
        &mut self,
        rows: &mut Rows,
        config: &Config,
        context: &mut Context,
    ) -> Result {
        self.timing = rows.timing();
        if rows.slots() > self.slots {
            request_memory(rows, config, context)?;
            self.grow(rows.slots(), config);
        }
        Ok(())
    }

    fn grow(&mut self, slots: usize, config: &Config) {
        self.slots = slots;
        self.rollout.grow(slots);
        self.ppo.grow(Rollout::capacity(config.batch, slots));
        self.episodes.grow(slots);
    }
}

fn check_trainable(name: &str, spec: &Spec, config: &Config) -> Result {
    require!(
        spec.extras().fields().is_empty(),
        Unsupported,
        "`{name}` asks its policy for the extra outputs {}, which a trained model would not have; \
         leave them out of the behaviour",
        spec.extras()
    );
    let parameters = Ppo::actor_architecture(spec, config).parameters();
    require!(
        parameters <= Actor::MAX_PARAMETERS,
        Unsupported,
        "the network of `{name}` would have {parameters} parameters, and the limit is {}; use \
         smaller `hidden` layers, or fewer observations",
        Actor::MAX_PARAMETERS
    );
    require!(
        Ppo::can_address(spec, config),
        Unsupported,
        "a minibatch of {} rows of `{name}` is past the limit of the kernels; lower `minibatch`",
        config.minibatch
    );
    Ok(())
}

fn warn_of_flattened_fields(name: &str, spec: &Spec) {
    for field in spec.observations().fields().iter().filter(|field| field.shape().dims().len() > 1)
    {
        warn(format_args!(
            "the field `{}` {} of `{name}` is flattened, since this trainer has only dense layers",
            field.name(),
            field.shape()
        ));
    }
}

/// Has the engine count all that is needed for the behaviour's present number of slots.
fn request_memory(rows: &mut Rows, config: &Config, context: &mut Context) -> Result {
    let (spec, slots) = (rows.spec(), rows.slots());
    let capacity = Rollout::capacity(config.batch, slots);
    let bytes = Rollout::bytes(spec, config.batch, slots)
        .saturating_add(Ppo::bytes(spec, config, capacity, context.pool()))
        .saturating_add(EpisodeScores::bytes(slots));
    let name = rows.name();
    let refusal = |cause: &str| {
        Error::training(format!(
            "a rollout of {} decisions of `{name}`, with its networks, needs {} MiB, {cause}; lower \
             `batch`, `minibatch` or `hidden`, or use fewer agents",
            config.batch,
            bytes.div_ceil(1 << 20)
        ))
    };
    // The system may promise memory that it does not have, and kill the process once it is used.
    let growth = bytes.saturating_sub(rows.trainer_bytes());
    if growth >= LARGE_BYTES
        && let Some(free) = free_memory().filter(|&free| free < growth as u64)
    {
        return Err(refusal(&format!("but only {} MiB of memory are free", free >> 20)));
    }
    rows.request_trainer_bytes(bytes, &mut context.memory).map_err(|error| match error {
        Error::MemoryLimit { limit, .. } => {
            refusal(&format!("which does not fit under the memory limit of {limit} bytes"))
        }
        _ => refusal("which is more memory than the system gives"),
    })
}

fn free_memory() -> Option<u64> {
    let mut system = sysinfo::System::new();
    system.refresh_memory();
    let in_container = system.cgroup_limits().map(|it| it.total_memory.saturating_sub(it.rss));
    let free = system.available_memory().min(in_container.unwrap_or(u64::MAX));
    // An unknown system reports none.
    (system.total_memory() > 0).then_some(free)
}

/// An exchange.
impl BehaviorLearner {
    /// Puts the rows into the rollout. Returns how many of them will be answered.
    pub(super) fn take_rows(&mut self, rows: &Rows, steps_left: u64) -> usize {
        let earned = |row: &Row| row.reward + row.group_reward;
        for (slot, row) in rows.terminal_slots().zip(rows.terminal()) {
            self.begin_if_first(slot, &row);
            self.episodes.finish(slot, &row);
            match row.outcome {
                Some(Outcome::Interrupted) => {
                    self.rollout.interrupt_episode(slot, earned(&row), row.observation)
                }
                _ => self.rollout.end_episode(slot, earned(&row)),
            }
        }
        let decisions = (rows.deciding().len() as u64).min(steps_left) as usize;
        let deciding = rows.deciding_slots().zip(rows.deciding());
        // At the end of the run, the rows that get no answer still complete earlier decisions.
        for ((slot, _), row) in deciding.clone().skip(decisions) {
            self.begin_if_first(slot, &row);
            self.rollout.interrupt_episode(slot, earned(&row), row.observation);
        }
        for ((slot, draws), row) in deciding.take(decisions) {
            self.begin_if_first(slot, &row);
            self.episodes.add_decision(slot, &row);
            self.rollout.push_decision(slot, earned(&row), row.observation, row.mask, draws);
        }
        if self.ppo.updates() == 0 && self.rollout.is_full() {
            self.warn_of_crowding(rows);
        }
        self.steps += decisions as u64;
        decisions
    }

    /// The slot's last episode may have had no terminal row, as when a snapshot is restored.
    #[inline]
    fn begin_if_first(&mut self, slot: usize, row: &Row) {
        if row.is_first {
            self.rollout.abandon_decision(slot);
            self.episodes.begin(slot);
        }
    }

    fn warn_of_crowding(&self, rows: &Rows) {
        let agents = self.rollout.open_count();
        if agents * MIN_DECISIONS_PER_AGENT > self.rollout.complete_count() {
            warn(format_args!(
                "`{}` has {agents} agents, so each makes few decisions between updates, which \
                 slows learning; use fewer agents, or raise `batch` to {}",
                rows.name(),
                agents * 4 * MIN_DECISIONS_PER_AGENT
            ));
        }
    }

    /// At the end of the run, a part of a rollout will do.
    pub(super) fn is_ready_to_update(&self, is_last: bool) -> bool {
        self.rollout.is_full() || (is_last && self.rollout.complete_count() >= 2)
    }

    pub(super) fn update(
        &mut self,
        index: usize,
        config: &Config,
        run_steps: u64,
    ) -> Result<Progress, Diverged> {
        let share_left = 1.0 - self.rollout_start as f64 / config.steps as f64;
        let learning_rate = config.learning_rate * share_left.max(0.0) as f32;
        let stats = match self.rollout.complete_count() {
            0 => UpdateStats::default(),
            _ => self.ppo.update(&self.rollout, learning_rate)?,
        };
        self.rollout.keep_open_rows();
        self.rollout_start = run_steps;
        let episodes = self.episodes.means();
        Ok(Progress { behavior: index, steps: run_steps, episodes, stats, learning_rate })
    }

    /// Answers the rows that [`Self::take_rows`] counted.
    pub(super) fn act(&mut self, rows: &mut Rows) -> Result<(), Diverged> {
        let undecided = self.rollout.undecided_rows();
        self.ppo.act(&mut self.rollout)?;
        for (index, row) in undecided.enumerate() {
            let action = self.rollout.action(row);
            for (clipped, value) in self.clipped.iter_mut().zip(action.continuous) {
                *clipped = value.clamp(-Actor::ACTION_LIMIT, Actor::ACTION_LIMIT);
            }
            let answer = rows.set_action(index, &self.clipped, action.discrete);
            answer.expect("the row exists, and the actor was made for its spec");
        }
        Ok(())
    }
}

/// What it has learnt.
impl BehaviorLearner {
    pub(in crate::training) fn name(&self) -> &str {
        &self.name
    }

    pub(in crate::training) fn steps(&self) -> u64 {
        self.steps
    }

    pub(in crate::training) fn has_learnt(&self) -> bool {
        self.ppo.updates() > 0
    }

    pub(in crate::training) fn episodes(&self) -> Option<EpisodeMeans> {
        self.episodes.means()
    }

    pub(in crate::training) fn export(&self) -> Export {
        self.ppo.export(&self.spec, self.timing.period, self.timing.latency.ticks())
    }

    pub(super) fn save(&self) -> SavedBehavior {
        SavedBehavior {
            name: self.name.clone(),
            contract: Contract::of(&self.spec),
            period: self.timing.period,
            latency: self.timing.latency.ticks(),
            steps: self.steps,
            episodes: self.episodes.recent().clone(),
            ppo: self.ppo.save(),
            layout: LayoutRecord::if_described(&self.spec).map(|layout| layout.to_ron()),
        }
    }

    /// Refuses a game whose columns mean something else than they did for the checkpoint.
    fn check_layout(&self, saved: &str) -> Result {
        let name = &self.name;
        let saved = LayoutRecord::parse(saved).map_err(|cause| {
            Error::training(format!("cannot resume: the layout of `{name}`: {cause}"))
        })?;
        for change in saved.changes(&self.spec) {
            let sentence = change.sentence("the checkpoint", "the game");
            require!(
                !change.changes_meaning(),
                DoesNotFit,
                "cannot resume: in `{name}`, {sentence}. To train on anyway, accept the change `{}`",
                change.name()
            );
            warn(format_args!("in `{name}`, {sentence}"));
        }
        Ok(())
    }

    pub(super) fn restore(&mut self, saved: SavedBehavior) -> Result {
        if let Some(layout) = &saved.layout {
            self.check_layout(layout)?;
        }
        let (name, contract) = (&self.name, Contract::of(&self.spec));
        require!(
            saved.contract == contract,
            DoesNotFit,
            "cannot resume: in the checkpoint `{name}` has {}, but in the game it has {}",
            saved.contract.describe(),
            contract.describe()
        );
        require!(
            self.ppo.restore(saved.ppo),
            DoesNotFit,
            "cannot resume: the checkpoint's networks for `{name}` are not of the size that it states"
        );
        let timing = |period: Option<u32>, latency: Option<u32>| {
            let period =
                period.map_or("decisions on request".into(), |ticks| format!("period {ticks}"));
            format!("{period} and latency {}", latency.unwrap_or(0))
        };
        let (before, now) = (
            timing(saved.period, saved.latency),
            timing(self.timing.period, self.timing.latency.ticks()),
        );
        if before != now {
            warn(format_args!("`{name}` was trained with {before}, and goes on with {now}"));
        }
        self.steps = saved.steps;
        self.episodes.restore(&saved.episodes);
        Ok(())
    }
}
