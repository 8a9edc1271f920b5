//! Why the engine refused a request. A refused request changes nothing.

use crate::memory::MemoryUse;
use std::ops::RangeInclusive;
use throng_policies::Mismatch;

/// Why the engine refused a request.
#[derive(Clone, Debug, thiserror::Error)]
#[non_exhaustive]
#[expect(missing_docs, reason = "each variant's message describes it and its fields")]
pub enum Error {
    #[error(
        "Throng is not installed in this world; add `ThrongPlugin`, or call `throng::install`, first"
    )]
    NotInstalled,

    #[error("there is no such behaviour; it was removed, or never added")]
    UnknownBehavior,

    #[error("the agent has not joined a behaviour")]
    UnknownAgent,

    #[error("{cause}")]
    #[non_exhaustive]
    Invalid { cause: String, reason: Refusal },

    #[error("the policy does not fit the behaviour `{behavior}`: {cause}")]
    #[non_exhaustive]
    Mismatch { behavior: String, cause: Mismatch },

    #[error("the sensor of the field `{field}` of the behaviour `{behavior}` cannot run: {cause}")]
    #[non_exhaustive]
    Sensor { behavior: String, field: String, cause: String },

    #[error(
        "the behaviour `{behavior}` needs more memory for {purpose}, which would bring Throng to {needed}; \
         the limit is {limit} bytes. Raise `Settings::memory_limit`, or {advice}"
    )]
    #[non_exhaustive]
    MemoryLimit {
        behavior: String,
        purpose: &'static str,
        needed: MemoryUse,
        limit: usize,
        advice: &'static str,
    },

    #[error(
        "the system refused the memory that the behaviour `{behavior}` needs for {purpose}, {needed} in all; {advice}"
    )]
    #[non_exhaustive]
    OutOfMemory { behavior: String, purpose: &'static str, needed: MemoryUse, advice: &'static str },

    #[error("cannot start the worker threads: {cause}")]
    #[non_exhaustive]
    Threads { cause: String },

    #[error("{cause}")]
    #[non_exhaustive]
    Training { cause: String },

    #[error("cannot restore the snapshot: {cause}")]
    #[non_exhaustive]
    Snapshot { cause: String },

    #[error(
        "the policy `{policy}` of the behaviour `{behavior}` has changed since the snapshot was saved; \
         restore with `ChangedPolicy::ClearMemory` to go on with it"
    )]
    #[non_exhaustive]
    PolicyChanged { behavior: String, policy: String },
}

/// Why a request was [`Error::Invalid`].
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum Refusal {
    /// A name, a marker or an agent's id is taken.
    Duplicate,
    /// There is no field or policy of that name.
    UnknownName,
    /// A number is outside its limits.
    OutOfRange,
    /// A behaviour lacks a policy or actions.
    Incomplete,
    /// An action, a description or a checkpoint does not fit the behaviour.
    DoesNotFit,
    /// Two settings rule each other out, as lockstep and a time budget do.
    Conflict,
    /// It cannot be done in this phase of a tick.
    WrongPhase,
    /// A trainer, a recorder or another run is using it.
    InUse,
    /// The policy cannot take a temperature.
    Temperature,
    /// A trainer or a recorder cannot take this behaviour or this file.
    Unsupported,
}

impl Error {
    pub(crate) fn invalid(reason: Refusal, cause: String) -> Self {
        Self::Invalid { cause, reason }
    }

    /// The error of a trainer or a recorder that cannot go on.
    pub fn training(cause: impl std::fmt::Display) -> Self {
        Self::Training { cause: cause.to_string() }
    }
}

pub(crate) type Result<T = (), E = Error> = std::result::Result<T, E>;

/// Returns [`Error::Invalid`], with a [`Refusal`] and a formatted cause, unless the condition holds.
macro_rules! require {
    ($condition:expr, $reason:ident, $($cause:tt)+) => {
        let holds: bool = $condition;
        if !holds {
            let reason = $crate::error::Refusal::$reason;
            return Err($crate::error::Error::invalid(reason, format!($($cause)+)));
        }
    };
}
pub(crate) use require;

pub(crate) fn check_range<T: PartialOrd + std::fmt::Display>(
    what: &str,
    value: T,
    range: RangeInclusive<T>,
) -> Result {
    require!(
        range.contains(&value),
        OutOfRange,
        "{what} is {value}; it must be from {} to {}",
        range.start(),
        range.end()
    );
    Ok(())
}
