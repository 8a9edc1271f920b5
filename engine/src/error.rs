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
    Invalid { cause: String },

    #[error("the policy does not fit the behaviour `{behavior}`: {cause}")]
    #[non_exhaustive]
    Mismatch { behavior: String, cause: Mismatch },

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

impl Error {
    /// The error of a trainer or a recorder that cannot go on.
    pub fn training(cause: impl std::fmt::Display) -> Self {
        Self::Training { cause: cause.to_string() }
    }
}

pub(crate) type Result<T = (), E = Error> = std::result::Result<T, E>;

/// Returns [`Error::Invalid`], with a formatted cause, unless the condition holds.
macro_rules! require {
    ($condition:expr, $($cause:tt)+) => {
        let holds: bool = $condition;
        if !holds {
            return Err($crate::error::Error::Invalid { cause: format!($($cause)+) });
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
        "{what} is {value}; it must be from {} to {}",
        range.start(),
        range.end()
    );
    Ok(())
}
