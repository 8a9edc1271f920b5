//! Minimises a loss by minibatch gradient descent, on the pool.
//!
//! A minibatch is cut into chunks of a fixed size. Any thread may find a chunk's gradient, and the
//! gradients are then added in order. So the result is the same with any number of threads.

use super::loss::{Loss, LossSums, RowGradient};
use super::row_order::RowOrder;
use super::workspaces::{Scratch, Workspaces};
use super::{Config, Diverged, Plan, Rollout};
use throng_policies::Draws;
use throng_policies::learning::{Adam, Architecture, Network, Normalizer};

/// What a network learns from.
#[derive(Clone, Copy)]
pub(super) struct UpdateInputs<'a> {
    pub(super) rollout: &'a Rollout,
    pub(super) normalizer: &'a Normalizer,
    pub(super) workspaces: &'a Workspaces,
    pub(super) learning_rate: f32,
}

pub(super) struct Optimizer {
    adam: Adam,
    max_minibatch_rows: usize,
    order: RowOrder,
    chunks: Vec<Chunk>,
    progress: Progress,
}

struct Chunk {
    gradient: Vec<f32>,
    sums: LossSums,
}

/// How far one minimisation has come.
#[derive(Default)]
struct Progress {
    epochs: usize,
    minibatches_done: usize,
    /// Of the minibatch that is under way.
    chunks_done: usize,
    /// Shuffles the rows.
    draws: Draws,
    sums: LossSums,
}

impl Optimizer {
    /// Its memory, with room for a rollout of this many rows.
    pub(super) fn bytes(architecture: &Architecture, plan: &Plan, rows: usize) -> usize {
        let floats = architecture.parameters().saturating_mul(plan.chunk_count() + 2);
        floats.saturating_mul(4).saturating_add(rows * RowOrder::ROW_BYTES)
    }

    pub(super) fn new(network: &Network, plan: &Plan) -> Self {
        let parameters = network.parameters().len();
        let Config { minibatch, extra_layers, .. } = plan.config();
        let is_recurrent = network.architecture().is_recurrent;
        let chunk = |_| Chunk { gradient: vec![0.0; parameters], sums: LossSums::default() };
        Self {
            adam: Adam::new(parameters),
            max_minibatch_rows: *minibatch,
            order: RowOrder::new(if is_recurrent { extra_layers.sequence } else { 1 }),
            chunks: (0..plan.chunk_count()).map(chunk).collect(),
            progress: Progress::default(),
        }
    }

    pub(super) fn grow(&mut self, rows: usize) {
        self.order.grow(rows);
    }

    pub(super) fn adam(&self) -> &Adam {
        &self.adam
    }

    pub(super) fn restore(&mut self, adam: &Adam) {
        self.adam.copy_from(adam);
    }

    /// Prepares to go through the complete rows once for each epoch.
    pub(super) fn begin(&mut self, rollout: &Rollout, epochs: usize, draws: Draws) {
        self.order.cut_into_sequences(rollout);
        self.progress = Progress { epochs, draws, ..Progress::default() };
    }

    /// Goes on for up to `max_chunks` chunks. Once it is done, it returns the sums over all rows of
    /// all epochs.
    pub(super) fn advance(
        &mut self,
        loss: &mut impl Loss,
        inputs: UpdateInputs,
        mut max_chunks: usize,
    ) -> Result<Option<LossSums>, Diverged> {
        let per_epoch = inputs.rollout.complete_count().div_ceil(self.max_minibatch_rows);
        while self.progress.minibatches_done < self.progress.epochs * per_epoch {
            if max_chunks == 0 {
                return Ok(None);
            }
            let Self { order, chunks, progress, .. } = self;
            let index = progress.minibatches_done % per_epoch;
            if index == 0 && progress.chunks_done == 0 {
                order.shuffle(inputs.rollout, &mut progress.draws);
            }
            let minibatch = order.part(index, per_epoch);
            let weight = 1.0 / minibatch.len() as f32;
            let parts = minibatch.chunks(inputs.workspaces.chunk_rows());
            let chunk_count = parts.len();
            // The first chunk holds the sum so far.
            let first_free = progress.chunks_done.min(1);
            let work =
                parts.skip(progress.chunks_done).take(max_chunks).zip(&mut chunks[first_free..]);
            let computed = work.len();
            inputs.workspaces.for_each(work, |(rows, chunk), scratch| {
                chunk.compute(loss, rows, weight, inputs, scratch);
            });
            add_to_first(&mut chunks[..first_free + computed]);
            max_chunks -= computed;
            progress.chunks_done += computed;
            if progress.chunks_done == chunk_count {
                self.descend(loss, inputs.learning_rate)?;
            }
        }
        Ok(Some(self.progress.sums))
    }

    /// Takes a step down the gradient of a whole minibatch.
    fn descend(&mut self, loss: &mut impl Loss, learning_rate: f32) -> Result<(), Diverged> {
        let total = &self.chunks[0];
        let kernel = loss.network().kernel();
        let step = |parameters: &mut [f32]| {
            self.adam.step(kernel, parameters, &total.gradient, learning_rate)
        };
        if !total.sums.loss.is_finite() || !loss.update(step) {
            return Err(Diverged);
        }
        self.progress.sums += total.sums;
        self.progress.minibatches_done += 1;
        self.progress.chunks_done = 0;
        Ok(())
    }
}

fn add_to_first(chunks: &mut [Chunk]) {
    let (total, others) = chunks.split_first_mut().expect("a minibatch has rows");
    for chunk in others {
        total.gradient.iter_mut().zip(&chunk.gradient).for_each(|(sum, slope)| *sum += slope);
        total.sums += chunk.sums;
    }
}

impl Chunk {
    fn compute(
        &mut self,
        loss: &impl Loss,
        rows: &[u32],
        weight: f32,
        inputs: UpdateInputs,
        scratch: &mut Scratch,
    ) {
        let network = loss.network();
        let indices = rows.iter().map(|&row| row as usize);
        scratch.set_rows(network, inputs.normalizer, inputs.rollout, indices);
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
