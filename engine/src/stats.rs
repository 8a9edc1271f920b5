//! What the engine counts and times.

use std::time::Duration;

/// Counters since the engine was installed, and the figures of the latest tick.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
#[cfg_attr(feature = "reflect", derive(bevy_reflect::Reflect))]
#[non_exhaustive]
pub struct Stats {
    /// Rows that were given to a policy.
    pub decisions: u64,
    /// Episodes that ended or were interrupted.
    pub episodes: u64,
    /// Faults, including those that were not sent as messages.
    pub faults: u64,
    /// Background batches that were unfinished on the tick they were due, so the caller helped.
    pub late_batches: u64,
    /// The longest that a due agent has waited under a cap or a budget.
    pub max_wait_ticks: u64,
    /// The most rows on any tick.
    pub max_decisions_in_a_tick: usize,
    /// A sum over every action that landed, of a hash of its agent's id, its tick and its bits.
    pub action_checksum: u64,
    /// The time in the sensors' index, and in any other [`View`](crate::View): capturing it, and
    /// preparing it. [`Engine::sensor_times`](crate::Engine::sensor_times) gives each sensor's own.
    #[cfg_attr(feature = "reflect", reflect(default))]
    pub index_time: TimeSpent,
    /// The time in policies. The calling thread's includes its waiting for the workers.
    #[cfg_attr(feature = "reflect", reflect(default))]
    pub policy_time: TimeSpent,
    /// The latest tick.
    pub last_tick: TickStats,
}

/// One tick's figures. Times are those of the thread that ran the tick.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
#[cfg_attr(feature = "reflect", derive(bevy_reflect::Reflect))]
#[non_exhaustive]
pub struct TickStats {
    /// Rows that were given to a policy.
    pub decisions: usize,
    /// Agents that were due and were left waiting.
    pub backlog: usize,
    /// Time in Collect.
    pub collect: Duration,
    /// Time in Select.
    pub select: Duration,
    /// Time in the `Observe` schedule and the sensors.
    pub observe: Duration,
    /// Time in Dispatch.
    pub dispatch: Duration,
    /// The part of Collect and Dispatch spent running a policy or waiting for one.
    pub policy: Duration,
    /// The part of all four spent in sensors and in their index.
    #[cfg_attr(feature = "reflect", reflect(default))]
    pub sensing: Duration,
}

/// The time that some work has taken since the engine was installed.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
#[cfg_attr(feature = "reflect", derive(bevy_reflect::Reflect))]
#[non_exhaustive]
pub struct TimeSpent {
    /// On the thread that runs the ticks, and so in the game's frames.
    pub on_caller: Duration,
    /// On the workers, added up.
    pub on_workers: Duration,
}

impl TimeSpent {
    /// On all threads.
    pub fn total(self) -> Duration {
        self.on_caller + self.on_workers
    }

    pub(crate) fn plus(self, other: Self) -> Self {
        Self {
            on_caller: self.on_caller + other.on_caller,
            on_workers: self.on_workers + other.on_workers,
        }
    }
}

impl TickStats {
    /// Time in Collect, Select, Observe and Dispatch together.
    pub fn engine(&self) -> Duration {
        self.collect + self.select + self.observe + self.dispatch
    }
}

/// A fast hash that is the same on every platform. It detects accidents, not attacks.
#[derive(Clone, Copy)]
pub(crate) struct Digest(u64);

impl Digest {
    pub(crate) fn of_name(name: &str) -> Self {
        Self(0).words(name.bytes())
    }

    #[inline]
    pub(crate) fn word(self, word: impl Into<u64>) -> Self {
        let mixed = (self.0 ^ word.into())
            .wrapping_add(0x632b_e59b_d9b4_e019)
            .wrapping_mul(0x9e37_79b9_7f4a_7c15);
        Self(mixed ^ (mixed >> 29))
    }

    #[inline]
    pub(crate) fn words(self, words: impl IntoIterator<Item: Into<u64>>) -> Self {
        words.into_iter().fold(self, Self::word)
    }

    #[inline]
    pub(crate) fn floats(self, values: &[f32]) -> Self {
        self.words(values.iter().map(|value| value.to_bits()))
    }

    #[inline]
    pub(crate) fn finish(self) -> u64 {
        self.word(0_u64).0
    }
}
