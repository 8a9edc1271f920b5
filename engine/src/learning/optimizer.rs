//! Minimises a loss by minibatch gradient descent, on the pool.
//!
//! A minibatch is cut into chunks of a fixed size. Any thread may find a chunk's gradient, and the
//! gradients are then added in order. So the result is the same with any number of threads.

use super::loss::{Loss, LossSums, RowGradient};
use super::workspaces::{Scratch, Workspaces};
use super::{Config, Diverged, Rollout};
use crate::table::make_room;
use throng_policies::Draws;
use throng_policies::learning::{Adam, Architecture, Normalizer};

/// What the two networks of one update learn from.
pub(super) struct UpdateInputs<'a> {
    pub(super) rollout: &'a Rollout,
    pub(super) normalizer: &'a Normalizer,
    pub(super) config: &'a Config,
    pub(super) learning_rate: f32,
    /// Shuffles the rows.
    pub(super) draws: Draws,
}

pub(super) struct Optimizer {
    adam: Adam,
    /// The rollout's complete rows, in this epoch's order.
    order: Vec<u32>,
    chunks: Vec<Chunk>,
}

struct Chunk {
    gradient: Vec<f32>,
    sums: LossSums,
}

impl Optimizer {
    fn chunk_count(config: &Config) -> usize {
        config.minibatch.div_ceil(Workspaces::chunk_rows_for(config))
    }

    /// Its memory, with room for a rollout of this many rows.
    pub(super) fn bytes(architecture: &Architecture, config: &Config, rows: usize) -> usize {
        let floats = architecture.parameters().saturating_mul(Self::chunk_count(config) + 2);
        floats.saturating_add(rows).saturating_mul(4)
    }

    pub(super) fn new(parameters: usize, config: &Config) -> Self {
        let chunk = |_| Chunk { gradient: vec![0.0; parameters], sums: LossSums::default() };
        let chunks = (0..Self::chunk_count(config)).map(chunk).collect();
        Self { adam: Adam::new(parameters), order: Vec::new(), chunks }
    }

    pub(super) fn grow(&mut self, rows: usize) {
        make_room(&mut self.order, rows);
    }

    pub(super) fn adam(&self) -> &Adam {
        &self.adam
    }

    pub(super) fn restore(&mut self, adam: Adam) {
        self.adam = adam;
    }

    /// Goes through the complete rows once for each epoch. Returns the sums over all of those.
    pub(super) fn minimize(
        &mut self,
        loss: &mut impl Loss,
        inputs: &UpdateInputs,
        workspaces: &Workspaces,
    ) -> Result<LossSums, Diverged> {
        let Self { adam, order, chunks } = self;
        order.clear();
        order.extend(inputs.rollout.complete_rows().map(|row| row as u32));
        let kernel = loss.network().kernel();
        let mut draws = inputs.draws;
        let mut total = LossSums::default();
        for _ in 0..inputs.config.epochs {
            shuffle(order, &mut draws);
            for minibatch in split_evenly(order, inputs.config.minibatch) {
                let Chunk { gradient, sums } =
                    sum_gradients(loss, minibatch, chunks, inputs, workspaces);
                let step = |parameters: &mut [f32]| {
                    adam.step(kernel, parameters, gradient, inputs.learning_rate)
                };
                if !sums.loss.is_finite() || !loss.update(step) {
                    return Err(Diverged);
                }
                total += *sums;
            }
        }
        Ok(total)
    }
}

/// The Fisher-Yates shuffle.
fn shuffle(rows: &mut [u32], draws: &mut Draws) {
    for last in (1..rows.len()).rev() {
        rows.swap(last, draws.index(last + 1));
    }
}

/// As few parts as have at most `max_len` rows each. A last part of a few rows would be all noise.
fn split_evenly(rows: &[u32], max_len: usize) -> impl Iterator<Item = &[u32]> {
    let parts = rows.len().div_ceil(max_len) as u64;
    let start = move |part: u64| (part * rows.len() as u64 / parts) as usize;
    (0..parts).map(move |part| &rows[start(part)..start(part + 1)])
}

/// The gradient of the mean loss of a minibatch, which is left in the first chunk.
fn sum_gradients<'a>(
    loss: &impl Loss,
    minibatch: &[u32],
    chunks: &'a mut [Chunk],
    inputs: &UpdateInputs,
    workspaces: &Workspaces,
) -> &'a Chunk {
    let weight = 1.0 / minibatch.len() as f32;
    let parts = minibatch.chunks(workspaces.chunk_rows());
    let chunks = &mut chunks[..parts.len()];
    workspaces.for_each(parts.zip(chunks.iter_mut()), |(rows, chunk), scratch| {
        chunk.compute(loss, rows, weight, inputs, scratch);
    });
    let (total, others) = chunks.split_first_mut().expect("a minibatch has rows");
    for chunk in others {
        total.gradient.iter_mut().zip(&chunk.gradient).for_each(|(sum, slope)| *sum += slope);
        total.sums += chunk.sums;
    }
    total
}

impl Chunk {
    fn compute(
        &mut self,
        loss: &impl Loss,
        rows: &[u32],
        weight: f32,
        inputs: &UpdateInputs,
        scratch: &mut Scratch,
    ) {
        let network = loss.network();
        let observations = rows.iter().map(|&row| inputs.rollout.observation(row as usize));
        scratch.set_inputs(network, inputs.normalizer, observations);
        let Scratch { workspace, slopes } = scratch;
        let (outputs, of_outputs) = network.forward_to_learn(workspace);
        let width = outputs.len() / rows.len();
        let of_free_parameters = &mut self.gradient[network.free_start()..];
        of_free_parameters.fill(0.0);
        let mut sums = LossSums::default();
        let row_outputs = outputs.chunks_exact(width).zip(of_outputs.chunks_exact_mut(width));
        for (&row, (outputs, of_outputs)) in rows.iter().zip(row_outputs) {
            let gradient = RowGradient { weight, of_outputs, of_free_parameters, scratch: slopes };
            sums += loss.of_row(row as usize, outputs, gradient);
        }
        self.sums = sums;
        network.backward(workspace, &mut self.gradient);
    }
}
