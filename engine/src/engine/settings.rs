//! Options that hold for all behaviours of a world.

use crate::core::{Context, SharedLimits};
use crate::pool::Pool;
use std::time::Duration;

/// The default leaves most cores of a large machine to Bevy's own pools.
const MAX_DEFAULT_WORKERS: usize = 4;

/// Options for the whole engine.
///
/// ```
/// let settings = throng::Settings::default().workers(2).seed(7).memory_limit(256 << 20);
/// ```
#[derive(Clone, Debug, Default)]
#[cfg_attr(feature = "reflect", derive(bevy_reflect::Reflect))]
#[must_use]
pub struct Settings {
    workers: Option<usize>,
    #[cfg_attr(feature = "reflect", reflect(ignore))]
    pool: Option<Pool>,
    seed: u64,
    lockstep: bool,
    max_decisions: Option<usize>,
    time_budget: Option<Duration>,
    memory_limit: Option<usize>,
    slices_between_ticks: bool,
}

impl Settings {
    /// The number of background threads. With 0, a latency above zero slices the work over ticks.
    ///
    /// The default is one fewer than the cores, and at most 4. If the threads cannot be started,
    /// that is logged and the engine runs with none.
    pub fn workers(self, workers: usize) -> Self {
        Self { workers: Some(workers), pool: None, ..self }
    }

    /// Uses these threads, which other worlds may use too.
    pub fn pool(self, pool: Pool) -> Self {
        Self { pool: Some(pool), ..self }
    }

    /// The seed of every agent's random stream. The default is 0.
    pub fn seed(self, seed: u64) -> Self {
        Self { seed, ..self }
    }

    /// Gives the same bits on every CPU. Time budgets and "when ready" are then refused.
    pub fn lockstep(self, lockstep: bool) -> Self {
        Self { lockstep, ..self }
    }

    /// Caps the decisions of all behaviours together on one tick.
    pub fn max_decisions(self, decisions: usize) -> Self {
        Self { max_decisions: Some(decisions), ..self }
    }

    /// The time that all behaviours together may take from each tick.
    pub fn time_budget(self, budget: Duration) -> Self {
        Self { time_budget: Some(budget), ..self }
    }

    /// The most bytes that [`Engine::memory`](crate::Engine::memory) may reach.
    pub fn memory_limit(self, bytes: usize) -> Self {
        Self { memory_limit: Some(bytes), ..self }
    }

    /// With no workers, leaves each tick's slice to [`Engine::run_slices`](crate::Engine::run_slices)
    /// in the frames that follow it. The next tick does whatever those did not.
    pub fn slices_between_ticks(self, between: bool) -> Self {
        Self { slices_between_ticks: between, ..self }
    }

    pub(super) fn has_slices_between_ticks(&self) -> bool {
        self.slices_between_ticks
    }

    pub(super) fn into_context(self) -> Context {
        let limits = SharedLimits {
            max_decisions: self.max_decisions,
            time_budget: self.time_budget,
            memory: self.memory_limit,
        };
        let pool = self.pool.unwrap_or_else(|| start_pool(self.workers));
        Context::new(pool, self.seed, self.lockstep, limits)
    }
}

fn start_pool(workers: Option<usize>) -> Pool {
    let cores = || std::thread::available_parallelism().map_or(1, usize::from);
    let workers = workers.unwrap_or_else(|| (cores() - 1).min(MAX_DEFAULT_WORKERS));
    Pool::new(workers).unwrap_or_else(|error| {
        log::error!("{error}; running with no workers");
        Pool::without_workers()
    })
}
