//! Supervised learning: an actor learns to give each row the action that someone else chose.

use super::loss::{LossSums, Objective, RowGradient};
use super::{Diverged, Plan, Ppo, Rollout, TrainableActor};
use crate::table::Table;
use throng_policies::learning::{Actor, Distribution};
use throng_policies::{ActionSpec, Draws};

/// Cloning goes through its examples at least this often, and takes at least this many steps.
const MIN_CLONING_EPOCHS: usize = 20;
const MIN_CLONING_STEPS: usize = 2000;
/// In PPO's normaliser, the examples count for this many batches, so that it moves slowly.
const BATCHES_OF_WEIGHT: usize = 100;

/// Rows, and for each its target: the continuous actions, and then the chance of each choice.
pub(crate) struct Examples {
    rollout: Rollout,
    targets: Table<f32>,
    batch: usize,
}

impl Examples {
    /// They are full at `batch` complete rows, and have no room until [`Self::grow`].
    pub(crate) fn new(plan: &Plan, batch: usize) -> Self {
        let targets = Table::new(0, target_width(plan.spec().actions()));
        Self { rollout: Rollout::new(plan, batch), targets, batch }
    }

    pub(crate) fn bytes(plan: &Plan, batch: usize, slots: usize) -> usize {
        let target_bytes = size_of::<f32>() * target_width(plan.spec().actions());
        let of_targets = Rollout::capacity(batch, slots).saturating_mul(target_bytes);
        Rollout::bytes(plan, batch, slots).saturating_add(of_targets)
    }

    pub(crate) fn grow(&mut self, slots: usize) {
        self.rollout.grow(slots);
        self.targets.grow(Rollout::capacity(self.batch, slots));
    }

    pub(crate) fn rollout(&self) -> &Rollout {
        &self.rollout
    }

    pub(crate) fn push(&mut self, slot: usize, example: Example, draws: Draws) {
        let row = self.rollout.push_decision(slot, 0.0, example.observation, example.mask, draws);
        self.targets.set(row, example.target);
    }

    /// The slot's next row does not follow from its last.
    pub(crate) fn end_sequence(&mut self, slot: usize) {
        self.rollout.end_episode(slot, 0.0);
    }

    /// Draws an action for each row that has none yet.
    pub(crate) fn act(&mut self, actor: &TrainableActor) -> Result<(), Diverged> {
        actor.act(&mut self.rollout)
    }

    /// Starts again, with each slot's latest row.
    pub(crate) fn keep_open_rows(&mut self) {
        for (kept, row) in self.rollout.open_rows().enumerate() {
            self.targets.copy_row(row, kept);
        }
        self.rollout.keep_open_rows();
    }
}

pub(crate) struct Example<'a> {
    pub(crate) observation: &'a [f32],
    pub(crate) mask: &'a [bool],
    pub(crate) target: &'a [f32],
}

pub(crate) fn target_width(actions: &ActionSpec) -> usize {
    actions.continuous() + actions.choices()
}

/// Writes the target for an action that was certain. Returns whether a policy could have given it.
pub(crate) fn write_target(
    actions: &ActionSpec,
    (continuous, discrete): (&[f32], &[u32]),
    mask: &[bool],
    target: &mut [f32],
) -> bool {
    let is_whole =
        continuous.len() == actions.continuous() && discrete.len() == actions.branches().len();
    if !is_whole || crate::batch::blocked_branch(actions, mask, discrete).is_some() {
        return false;
    }
    let (values, chances) = target.split_at_mut(continuous.len());
    for (value, action) in values.iter_mut().zip(continuous) {
        *value = action.clamp(-Actor::ACTION_LIMIT, Actor::ACTION_LIMIT);
    }
    chances.fill(0.0);
    for (columns, &choice) in actions.branch_columns().zip(discrete) {
        chances[columns.start + choice as usize] = 1.0;
    }
    continuous.iter().all(|value| value.is_finite())
}

/// The cross-entropy from each row's target.
impl Objective for Examples {
    #[inline]
    fn of_row(
        &self,
        distribution: &Distribution,
        row: usize,
        outputs: &[f32],
        gradient: RowGradient,
    ) -> LossSums {
        let RowGradient { weight, of_outputs, of_free_parameters, scratch } = gradient;
        let slopes = &mut scratch.log_probability;
        let mask = self.rollout.action(row).mask;
        let loss = distribution.cross_entropy(outputs, self.targets.row(row), mask, slopes);
        for (slot, slope) in of_outputs.iter_mut().zip(&*slopes) {
            *slot = weight * slope;
        }
        for (sum, slope) in of_free_parameters.iter_mut().zip(&slopes[outputs.len()..]) {
            *sum += weight * slope;
        }
        LossSums { loss: loss.into(), ..LossSums::default() }
    }
}

/// Makes the actor's normaliser follow the examples too.
pub(crate) fn observe(actor: &mut TrainableActor, examples: &Examples) {
    actor.observe(&examples.rollout, 0..examples.rollout.next().len());
    actor.fit_normalizer();
}

/// Goes through the complete examples once for each epoch.
pub(crate) fn learn(
    actor: &mut TrainableActor,
    examples: &Examples,
    epochs: usize,
    learning_rate: f32,
    draws: Draws,
) -> Result<(), Diverged> {
    actor.begin_learning(&examples.rollout, epochs, draws);
    let (mut optimizer, _) = actor.split();
    optimizer.advance(examples, &examples.rollout, learning_rate, usize::MAX)?;
    actor.check_outputs(&examples.rollout)
}

/// Returns the actor's mean loss on examples that lie episode by episode. Each row is given the
/// memory that the actor now has there.
fn replay(actor: &TrainableActor, examples: &mut Examples) -> f64 {
    let rows = examples.rollout.next().len();
    let mut total = 0.0;
    for start in (0..rows).step_by(actor.chunk_rows()) {
        let chunk = start..rows.min(start + actor.chunk_rows());
        let memories = actor.read_outputs(&examples.rollout, chunk.clone(), |actor, scratch| {
            let outputs = actor.network().outputs(&scratch.workspace);
            for (row, outputs) in chunk.clone().zip(outputs.chunks_exact(examples.targets.width()))
            {
                let (target, mask) = (examples.targets.row(row), examples.rollout.action(row).mask);
                let slopes = &mut scratch.slopes.log_probability;
                total +=
                    f64::from(actor.distribution().cross_entropy(outputs, target, mask, slopes));
            }
            actor.network().new_memory(&scratch.workspace).to_vec()
        });
        let width = memories.len() / chunk.len();
        for (index, row) in chunk.enumerate() {
            if let Some(next) = examples.rollout.successor(row) {
                examples.rollout.set_memory(next, &memories[index * width..][..width]);
            }
        }
    }
    total / rows as f64
}

/// Behavioural cloning. The actor learns from `taught`, and is left as it was after the epoch at
/// which it did best on `held_out`. Both lie episode by episode, and neither is empty.
pub(crate) fn clone_behavior(
    ppo: &mut Ppo,
    plan: &Plan,
    [mut taught, mut held_out]: [Examples; 2],
    draws: Draws,
) -> Result<(), Diverged> {
    let config = plan.config();
    let minibatches = taught.rollout.complete_count().div_ceil(config.minibatch);
    let epochs = MIN_CLONING_EPOCHS.max(MIN_CLONING_STEPS / minibatches);
    let actor = ppo.actor_mut();
    actor.grow(taught.rollout.next().len());
    observe(actor, &taught);
    let mut best_loss = f64::INFINITY;
    for epoch in 0..epochs {
        if plan.actor().is_recurrent {
            replay(actor, &mut taught);
        }
        let learning_rate = config.learning_rate * (1.0 - epoch as f32 / epochs as f32);
        let outcome = learn(actor, &taught, 1, learning_rate, draws.fork(epoch as u64));
        outcome.inspect_err(|_| actor.go_back_to_good())?;
        let loss = replay(actor, &mut held_out);
        if loss < best_loss {
            best_loss = loss;
            actor.mark_as_good();
        }
    }
    actor.go_back_to_good();
    let (parameters, mut observed) = (actor.parameters().to_vec(), actor.observed().clone());
    observed.weigh_as((BATCHES_OF_WEIGHT * config.batch) as f64);
    ppo.start_from(&parameters, &observed);
    Ok(())
}
