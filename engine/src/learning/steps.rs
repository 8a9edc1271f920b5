//! [`Ppo::update`], cut into short steps that can be spread over many ticks.
//!
//! Its rollout has only undecided rows, which the actor's own policy has played. The first stage
//! draws their actions again from the same random streams, since a game gets them clipped.

use super::{Diverged, Plan, Ppo, Rollout};

/// What the next step does. A number is the first row of a chunk.
#[derive(Clone, Copy)]
enum Stage {
    Act(usize),
    Value(usize),
    EstimateAdvantages,
    NormalizeAdvantages,
    RescaleCritic,
    Observe(usize),
    BeginMinimizing,
    Minimize,
    End,
    Done,
}

pub(crate) struct UpdateSteps {
    stage: Stage,
    learning_rate: f32,
}

impl UpdateSteps {
    pub(crate) fn new(learning_rate: f32) -> Self {
        Self { stage: Stage::Act(0), learning_rate }
    }

    /// The most steps that an update from this rollout takes.
    pub(crate) fn max_count(plan: &Plan, rollout: &Rollout) -> usize {
        const STAGES_BY_CHUNK: usize = 3;
        const SINGLE_STEPS: usize = 5;
        let chunks = rollout.next().len().div_ceil(plan.chunk_rows());
        let minibatches = rollout.complete_count().div_ceil(plan.config().minibatch);
        let minimizing = plan.config().epochs * minibatches * plan.chunk_count();
        STAGES_BY_CHUNK * chunks + minimizing + SINGLE_STEPS
    }

    /// About how many multiply-adds an update from a full batch takes.
    pub(crate) fn cost(plan: &Plan) -> u64 {
        // A backward pass costs two forward ones.
        let passes = 1 + 3 * plan.config().epochs as u64;
        let row_cost = (plan.actor().row_cost() + plan.critic().row_cost()) as u64;
        (passes * row_cost).saturating_mul(plan.config().batch as u64)
    }

    pub(crate) fn is_done(&self) -> bool {
        matches!(self.stage, Stage::Done)
    }

    /// Takes one step. After an error, `ppo` must be restored.
    pub(crate) fn step(&mut self, ppo: &mut Ppo, rollout: &mut Rollout) -> Result<(), Diverged> {
        let (rows, chunk_rows) = (rollout.next().len(), ppo.actor().chunk_rows());
        let chunk = |start: usize| start..rows.min(start + chunk_rows);
        let next_chunk = |start: usize| Some(start + chunk_rows).filter(|&next| next < rows);
        self.stage = match self.stage {
            Stage::Act(start) => {
                ppo.actor().act_on(rollout, chunk(start))?;
                next_chunk(start).map_or(Stage::Value(0), Stage::Act)
            }
            Stage::Value(start) => {
                ppo.value_rows(rollout, chunk(start));
                next_chunk(start).map_or(Stage::EstimateAdvantages, Stage::Value)
            }
            Stage::EstimateAdvantages => {
                ppo.estimate_advantages(rollout);
                Stage::NormalizeAdvantages
            }
            Stage::NormalizeAdvantages => {
                ppo.normalize_advantages(rollout);
                Stage::RescaleCritic
            }
            Stage::RescaleCritic => {
                ppo.rescale_critic(rollout);
                // A model keeps the scales of its observations, since its weights mean nothing under others.
                if ppo.is_pretrained() { Stage::BeginMinimizing } else { Stage::Observe(0) }
            }
            Stage::Observe(start) => {
                ppo.actor_mut().observe(rollout, chunk(start));
                next_chunk(start).map_or(Stage::BeginMinimizing, Stage::Observe)
            }
            Stage::BeginMinimizing => {
                ppo.actor_mut().fit_normalizer();
                ppo.begin_minimizing(rollout);
                Stage::Minimize
            }
            Stage::Minimize => {
                let stats = ppo.minimize_losses(rollout, self.learning_rate, 1)?;
                if stats.is_some() { Stage::End } else { Stage::Minimize }
            }
            Stage::End => {
                ppo.end_update(rollout)?;
                Stage::Done
            }
            Stage::Done => Stage::Done,
        };
        Ok(())
    }
}
