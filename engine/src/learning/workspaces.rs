//! The scratch memory of the threads that work on one network, and how rows are cut up for them.

use super::{Plan, Rollout};
use crate::pool::{Pool, lock};
use std::sync::Mutex;
use throng_policies::learning::{Architecture, Network, Normalizer, Slopes, Workspace};

/// The most threads that work on one network at once, and the most chunks in a minibatch.
pub(super) const MAX_THREADS: usize = 16;
/// A forward pass of this many multiply-adds takes about as long as waking a worker.
const MIN_WORK_TO_SHARE: usize = 4_000_000;

pub(super) struct Scratch {
    pub(super) workspace: Workspace,
    pub(super) slopes: Slopes,
}

impl Scratch {
    /// Begins a pass of the network over these observations, normalised.
    #[inline]
    pub(super) fn set_inputs<'a>(
        &mut self,
        network: &Network,
        normalizer: &Normalizer,
        observations: impl ExactSizeIterator<Item = &'a [f32]>,
    ) {
        let inputs = network.inputs(&mut self.workspace, observations.len());
        normalizer.apply(network.kernel(), observations, inputs);
    }

    /// Begins a pass over some rows of a rollout, with their memory. A row that is followed by its
    /// agent's next one passes its new memory on.
    #[inline]
    pub(super) fn set_rows(
        &mut self,
        network: &Network,
        normalizer: &Normalizer,
        rollout: &Rollout,
        rows: impl ExactSizeIterator<Item = usize> + Clone,
    ) {
        self.set_inputs(network, normalizer, rows.clone().map(|row| rollout.observation(row)));
        let Architecture { memory: width, is_recurrent, .. } = *network.architecture();
        if width == 0 {
            return;
        }
        let mut successor = None;
        for (index, row) in rows.enumerate() {
            if is_recurrent && successor == Some(row) {
                self.workspace.continue_sequence(index);
            } else {
                let memory = &mut network.memory(&mut self.workspace)[index * width..][..width];
                memory.copy_from_slice(rollout.memory(row));
            }
            successor = rollout.successor(row);
        }
    }
}

pub(super) struct Workspaces {
    chunk_rows: usize,
    min_chunks_to_share: usize,
    pool: Pool,
    spare: Mutex<Vec<Scratch>>,
}

impl Workspaces {
    fn count(pool: &Pool) -> usize {
        (pool.workers() + 1).min(MAX_THREADS)
    }

    pub(super) fn bytes(architecture: &Architecture, plan: &Plan, pool: &Pool) -> usize {
        // A row more covers the slopes.
        let each = architecture.workspace_bytes(plan.chunk_rows() + 1);
        each.saturating_mul(Self::count(pool))
    }

    pub(super) fn new(network: &Network, plan: &Plan, pool: &Pool) -> Self {
        let (chunk_rows, actions) = (plan.chunk_rows(), plan.spec().actions());
        let scratch =
            |_| Scratch { workspace: network.workspace(chunk_rows), slopes: Slopes::new(actions) };
        Self {
            chunk_rows,
            min_chunks_to_share: MIN_WORK_TO_SHARE
                .div_ceil(chunk_rows * network.parameters().len()),
            pool: pool.clone(),
            spare: Mutex::new((0..Self::count(pool)).map(scratch).collect()),
        }
    }

    pub(super) fn chunk_rows(&self) -> usize {
        self.chunk_rows
    }

    /// Runs `work` on each chunk of rows, with a scratch. Workers help if that is worth their waking.
    pub(super) fn for_each<I>(&self, mut chunks: I, work: impl Fn(I::Item, &mut Scratch) + Sync)
    where
        I: ExactSizeIterator + Send,
    {
        let run = |chunk| self.with(|scratch| work(chunk, scratch));
        if chunks.len() < self.min_chunks_to_share {
            return chunks.for_each(run);
        }
        // A pool may have more threads than there are scratches.
        let at_once = if self.pool.workers() < MAX_THREADS { usize::MAX } else { MAX_THREADS };
        while chunks.len() > 0 {
            self.pool.for_each(chunks.by_ref().take(at_once), run);
        }
    }

    /// Lends the calling thread a scratch of its own.
    pub(super) fn with<T>(&self, work: impl FnOnce(&mut Scratch) -> T) -> T {
        let mut scratch = lock(&self.spare).pop().expect("there is one for each thread");
        let result = work(&mut scratch);
        lock(&self.spare).push(scratch);
        result
    }
}
