//! A student plays, and the teacher says what it would have done in each state (DAgger).

use crate::error::{Error, Result};
use crate::learning::imitation::{self, Example, Examples, target_width, write_target};
use crate::learning::{Config, Diverged, Plan, Rollout, TrainableActor};
use crate::pool::Pool;
use crate::training::Rows;
use crate::training::player::Player;
use throng_policies::learning::{Activation, Export};
use throng_policies::{Draws, Kernel, Spec};

/// The hidden layers that are tried.
const SIZES: [&[usize]; 8] =
    [&[4], &[8], &[16], &[16, 16], &[32, 32], &[64, 64], &[128, 128], &[256, 256]];
/// A student learns this often or more, in batches of at most `MAX_BATCH`.
const MIN_BATCHES: u64 = 20;
const MAX_BATCH: u64 = 8192;
const MINIBATCH: usize = 256;
const EPOCHS: usize = 4;
const MAX_MEMORY: usize = 64;

/// The students to try, cheapest first. With `memory`, each size comes with it and without.
pub(super) fn plans(behavior: &str, spec: &Spec, steps: u64, memory: bool) -> Result<Vec<Plan>> {
    let mut config = Config {
        steps,
        batch: (steps / MIN_BATCHES).min(MAX_BATCH) as usize,
        minibatch: MINIBATCH,
        epochs: EPOCHS,
        activation: Activation::Relu,
        ..Config::default()
    };
    let mut plans = Vec::new();
    for hidden in SIZES {
        config.hidden = hidden.to_vec();
        for memory in [Some(0), memory.then_some(hidden[0].min(MAX_MEMORY))].into_iter().flatten() {
            config.extra_layers.memory = memory;
            plans.push(Plan::new(behavior, spec, &config)?);
        }
    }
    plans.sort_by_key(|plan| plan.actor().row_cost());
    Ok(plans)
}

pub(super) struct Student {
    plan: Plan,
    actor: TrainableActor,
    examples: Examples,
    draws: Draws,
    steps: u64,
    /// One row's target, and then its action as the game gets it.
    target: Vec<f32>,
    clipped: Vec<f32>,
    /// The deciding rows for which the teacher had an action.
    taught: Vec<usize>,
}

impl Student {
    pub(super) fn bytes(plan: &Plan, slots: usize, pool: &Pool) -> usize {
        let batch = plan.config().batch;
        let actor = TrainableActor::bytes(plan, Rollout::capacity(batch, slots), pool);
        actor.saturating_add(Examples::bytes(plan, batch, slots))
    }

    pub(super) fn new(plan: Plan, draws: Draws, kernel: Kernel, pool: &Pool) -> Self {
        let actions = plan.spec().actions();
        Self {
            actor: TrainableActor::new(&plan, draws.fork(0), kernel, pool),
            examples: Examples::new(&plan, plan.config().batch),
            draws: draws.fork(1),
            steps: 0,
            target: vec![0.0; target_width(actions)],
            clipped: vec![0.0; actions.continuous()],
            taught: Vec::new(),
            plan,
        }
    }

    pub(super) fn plan(&self) -> &Plan {
        &self.plan
    }

    pub(super) fn has_finished(&self) -> bool {
        self.steps >= self.plan.config().steps
    }

    pub(super) fn export(&self, rows: &Rows) -> Export {
        self.actor.export_imitator(self.plan.spec(), rows.timing())
    }

    /// Learns from rows that the teacher has played, and answers them itself.
    pub(super) fn take_rows(&mut self, rows: &mut Rows, teacher: &Player) -> Result {
        self.examples.grow(rows.slots());
        self.actor.grow(Rollout::capacity(self.plan.config().batch, rows.slots()));
        self.add_examples(rows, teacher);
        let outcome = self.learn_if_due().and_then(|()| self.act(rows, teacher));
        outcome.map_err(|Diverged| {
            Error::training(format!(
                "a student's loss turned NaN or infinite; look for huge observations in `{}`",
                rows.name()
            ))
        })
    }

    fn add_examples(&mut self, rows: &Rows, teacher: &Player) {
        let actions = self.plan.spec().actions();
        rows.terminal_slots().for_each(|slot| self.examples.end_sequence(slot));
        self.taught.clear();
        for (index, ((slot, draws), row)) in rows.deciding_slots().zip(rows.deciding()).enumerate()
        {
            if row.is_first {
                self.examples.end_sequence(slot);
            }
            if !write_target(actions, teacher.action(index), row.mask, &mut self.target) {
                continue;
            }
            let chances = teacher.probabilities(index);
            if chances.iter().all(|chance| chance.is_finite()) {
                self.target[actions.continuous()..].copy_from_slice(chances);
            }
            let example =
                Example { observation: row.observation, mask: row.mask, target: &self.target };
            self.examples.push(slot, example, draws);
            self.taught.push(index);
        }
    }

    fn learn_if_due(&mut self) -> Result<(), Diverged> {
        if !self.examples.rollout().is_full() {
            return Ok(());
        }
        let config = self.plan.config();
        let share_left = 1.0 - self.steps as f64 / config.steps as f64;
        let learning_rate = config.learning_rate * share_left as f32;
        imitation::observe(&mut self.actor, &self.examples);
        imitation::learn(
            &mut self.actor,
            &self.examples,
            config.epochs,
            learning_rate,
            self.draws.fork(self.steps),
        )?;
        self.steps += self.examples.rollout().complete_count() as u64;
        self.examples.keep_open_rows();
        Ok(())
    }

    fn act(&mut self, rows: &mut Rows, teacher: &Player) -> Result<(), Diverged> {
        // Where the teacher had no good action, the engine reports the one that it gave.
        teacher.answer(rows);
        let undecided = self.examples.rollout().undecided_rows();
        self.examples.act(&self.actor)?;
        for (&index, row) in self.taught.iter().zip(undecided) {
            rows.set_drawn_action(index, self.examples.rollout().action(row), &mut self.clipped);
        }
        Ok(())
    }
}
