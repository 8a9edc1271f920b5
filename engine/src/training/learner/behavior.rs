//! Learns one behaviour: puts its rows into a rollout, answers them, and updates its networks.

use super::demonstrations::Demonstration;
use super::episodes::{EpisodeMeans, EpisodeScores};
use super::league::League;
use super::opponents::{Opponents, Version};
use super::saved::{History, SavedBehavior};
use crate::behavior_id::BehaviorId;
use crate::core::{Context, Outcome};
use crate::error::{Error, Result, require};
use crate::learning::{Config, Contract, Diverged, Plan, Ppo, Rollout, UpdateStats, imitation};
use crate::schedule::Timing;
use crate::training::trainer_memory::request_memory;
use crate::training::{Row, Rows, warn};
use throng_policies::learning::Export;
use throng_policies::{Draws, Kernel, LayoutRecord, Spec};

/// Keeps the learner's random streams apart from the agents'.
pub(super) const LEARNER_STREAM: u64 = u64::MAX - 1;
/// Keeps cloning's apart from PPO's.
const CLONING_STREAM: u64 = 3;
/// With fewer decisions from each agent in a batch, a reward reaches back only through the critic.
const MIN_DECISIONS_PER_AGENT: usize = 4;

pub(in crate::training) struct BehaviorLearner {
    id: BehaviorId,
    name: String,
    plan: Plan,
    timing: Timing,
    ppo: Ppo,
    rollout: Rollout,
    episodes: EpisodeScores,
    /// In self-play, they answer the rows of the teams that are not learning.
    opponents: Option<Opponents>,
    /// Without self-play, those of a checkpoint are kept for a later run.
    idle_versions: Vec<Version>,
    draws: Draws,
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

/// Starting and growing.
impl BehaviorLearner {
    pub(super) fn new(
        rows: &mut Rows,
        config: &Config,
        run_steps: u64,
        kernel: Kernel,
        league: Option<&League>,
        context: &mut Context,
    ) -> Result<Self> {
        let name = rows.name();
        let plan = Plan::new(name, rows.spec(), config)?;
        request_room(rows, &plan, league.is_some(), context)?;
        warn_of_flattened_fields(name, &plan);
        let draws = Draws::new(context.seed).fork(LEARNER_STREAM).fork(rows.name_digest());
        let ppo = Ppo::new(&plan, draws, kernel, context.pool());
        let mut learner = Self {
            id: rows.id(),
            name: name.to_owned(),
            timing: rows.timing(),
            opponents: league.map(|league| Opponents::new(&plan, ppo.actor(), league, kernel)),
            idle_versions: Vec::new(),
            ppo,
            rollout: Rollout::new(&plan, config.batch),
            episodes: EpisodeScores::new(),
            draws,
            slots: 0,
            steps: 0,
            rollout_start: run_steps,
            clipped: vec![0.0; plan.spec().actions().continuous()],
            plan,
        };
        learner.grow(rows.slots());
        Ok(learner)
    }

    pub(super) fn is_for(&self, rows: &Rows) -> bool {
        self.id == rows.id()
    }

    /// Keeps up with the behaviour's timing, and with its number of agents.
    pub(super) fn follow(&mut self, rows: &mut Rows, context: &mut Context) -> Result {
        self.timing = rows.timing();
        if rows.slots() > self.slots {
            request_room(rows, &self.plan, self.opponents.is_some(), context)?;
            self.grow(rows.slots());
        }
        Ok(())
    }

    fn grow(&mut self, slots: usize) {
        self.slots = slots;
        self.rollout.grow(slots);
        self.ppo.grow(Rollout::capacity(self.plan.config().batch, slots));
        self.episodes.grow(slots);
        self.opponents.iter_mut().for_each(|opponents| opponents.grow(slots));
    }

    /// Has the actor start as a clone of whoever played these.
    pub(super) fn clone_behavior(&mut self, demonstrations: &[Demonstration]) -> Result {
        let examples = Demonstration::to_examples(demonstrations, &self.plan)?;
        let draws = self.draws.fork(CLONING_STREAM);
        imitation::clone_behavior(&mut self.ppo, &self.plan, examples, draws).map_err(
            |Diverged| {
                let name = &self.name;
                Error::training(format!(
                    "in cloning `{name}`, the loss turned NaN or infinite; lower `learning_rate`"
                ))
            },
        )?;
        self.opponents.iter_mut().for_each(|opponents| opponents.start_from(self.ppo.actor()));
        Ok(())
    }
}

fn warn_of_flattened_fields(name: &str, plan: &Plan) {
    for field in plan.flattened_fields() {
        let advice = match field.shape().dims() {
            [_, _] => "if its rows are entities, name it in `entity_lists`",
            _ => "this trainer has no convolutions",
        };
        let (field, shape) = (field.name(), field.shape());
        warn(format_args!("the field `{field}` {shape} of `{name}` is flattened; {advice}"));
    }
}

/// Has the engine count all that is needed for the behaviour's present number of slots.
fn request_room(rows: &mut Rows, plan: &Plan, is_self_play: bool, context: &mut Context) -> Result {
    let (batch, slots) = (plan.config().batch, rows.slots());
    let parts = [
        Rollout::bytes(plan, batch, slots),
        Ppo::bytes(plan, Rollout::capacity(batch, slots), context.pool()),
        EpisodeScores::bytes(slots),
        if is_self_play { Opponents::bytes(plan, slots) } else { 0 },
    ];
    request_memory(rows, parts.into_iter().fold(0, usize::saturating_add), batch, context)
}

/// Whether a row is the actor's to answer, and not an opponent's.
#[inline]
fn is_learning(row: &Row, league: Option<&League>) -> bool {
    league.is_none_or(|league| league.is_learning(row.team))
}

/// An exchange.
impl BehaviorLearner {
    /// Puts the rows into the rollout. Returns how many of them the actor will answer.
    pub(super) fn take_rows(
        &mut self,
        rows: &Rows,
        steps_left: u64,
        league: Option<&League>,
    ) -> usize {
        let earned = |row: &Row| row.reward + row.group_reward;
        for (slot, row) in rows.terminal_slots().zip(rows.terminal()) {
            self.begin_if_first(slot, &row);
            if is_learning(&row, league) {
                self.episodes.finish(slot, &row);
            }
            match row.outcome {
                Some(Outcome::Interrupted) => {
                    self.rollout.interrupt_episode(slot, earned(&row), row.observation)
                }
                _ => self.rollout.end_episode(slot, earned(&row)),
            }
        }
        let deciding = rows.deciding_slots().zip(rows.deciding());
        let mut decisions = 0;
        // A row that the actor does not answer still completes an earlier decision.
        for ((slot, _), row) in deciding.clone() {
            self.begin_if_first(slot, &row);
            self.episodes.add_decision(slot, &row);
            if is_learning(&row, league) && (decisions as u64) < steps_left {
                decisions += 1;
            } else {
                self.rollout.interrupt_episode(slot, earned(&row), row.observation);
            }
        }
        for ((slot, draws), row) in
            deciding.filter(|(_, row)| is_learning(row, league)).take(decisions)
        {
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

    pub(super) fn update(&mut self, index: usize, run_steps: u64) -> Result<Progress, Diverged> {
        let config = self.plan.config();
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
    pub(super) fn act(&mut self, rows: &mut Rows, league: Option<&League>) -> Result<(), Diverged> {
        let mut undecided = self.rollout.undecided_rows();
        self.ppo.act(&mut self.rollout)?;
        let count = rows.deciding().len();
        for index in 0..count {
            if league.is_some_and(|league| !league.is_learning(rows.deciding_team(index))) {
                continue;
            }
            let Some(row) = undecided.next() else { break };
            rows.set_drawn_action(index, self.rollout.action(row), &mut self.clipped);
        }
        Ok(())
    }

    /// Answers the other rows.
    pub(super) fn play_opponents(&mut self, rows: &mut Rows, league: &mut League) {
        if let Some(opponents) = &mut self.opponents {
            opponents.play(rows, league, self.ppo.actor());
        }
    }
}

/// What it has learnt.
impl BehaviorLearner {
    pub(in crate::training) fn name(&self) -> &str {
        &self.name
    }

    pub(super) fn spec(&self) -> &Spec {
        self.plan.spec()
    }

    pub(in crate::training) fn steps(&self) -> u64 {
        self.steps
    }

    pub(in crate::training) fn has_learnt(&self) -> bool {
        self.ppo.updates() > 0 || self.ppo.is_pretrained()
    }

    pub(in crate::training) fn episodes(&self) -> Option<EpisodeMeans> {
        self.episodes.means()
    }

    pub(in crate::training) fn export(&self) -> Export {
        if self.ppo.is_only_pretrained() {
            self.ppo.actor().export_imitator(self.plan.spec(), self.timing)
        } else {
            self.ppo.actor().export(self.plan.spec(), self.timing)
        }
    }

    pub(super) fn save(&self) -> SavedBehavior {
        let versions =
            self.opponents.as_ref().map_or_else(|| self.idle_versions.clone(), Opponents::save);
        SavedBehavior {
            name: self.name.clone(),
            contract: Contract::of(self.plan.spec()),
            period: self.timing.period,
            latency: self.timing.latency.ticks(),
            steps: self.steps,
            episodes: self.episodes.recent().clone(),
            ppo: self.ppo.save(),
            layout: LayoutRecord::if_described(self.plan.spec()).map(|layout| layout.to_ron()),
            history: History { was_cloned: self.ppo.is_pretrained(), versions },
        }
    }

    pub(super) fn restore(&mut self, saved: &SavedBehavior) -> Result {
        saved.check_game(self.plan.spec(), self.timing)?;
        let width = self.plan.spec().observations().width();
        let fits = |version: &Version| version.fits(self.plan.actor());
        require!(
            saved.ppo.has_sizes_of(&self.ppo.save(), width)
                && saved.history.versions.iter().all(fits),
            DoesNotFit,
            "cannot resume: the checkpoint's networks for `{}` are not of the size that it states",
            self.name
        );
        self.ppo.restore(&saved.ppo);
        if saved.history.was_cloned {
            self.ppo.mark_as_pretrained();
        }
        if let Some(opponents) = &mut self.opponents {
            opponents.start_from(self.ppo.actor());
            opponents.restore(&saved.history.versions);
        } else {
            self.idle_versions.clone_from(&saved.history.versions);
        }
        self.steps = saved.steps;
        self.episodes.restore(&saved.episodes);
        Ok(())
    }
}
