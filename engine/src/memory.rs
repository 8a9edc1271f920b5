//! The engine's memory, by purpose, and the limit on it.

use crate::error::{Error, Result};
use std::fmt;

/// Bytes that the engine holds, by purpose.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
#[cfg_attr(feature = "reflect", derive(bevy_reflect::Reflect))]
#[non_exhaustive]
pub struct MemoryUse {
    /// Policies' weights. A model counts once for each place that it is used in.
    pub weights: usize,
    /// The observation tensors, with their masks and results.
    pub batches: usize,
    /// Runners' working memory.
    pub scratch: usize,
    /// Per-agent state: schedule, actions, rewards, recurrent memory and stacked frames.
    pub agents: usize,
}

impl MemoryUse {
    /// All purposes together.
    pub fn total(self) -> usize {
        self.weights
            .saturating_add(self.batches)
            .saturating_add(self.scratch)
            .saturating_add(self.agents)
    }

    pub(crate) fn plus(self, other: Self) -> Self {
        Self {
            weights: self.weights.saturating_add(other.weights),
            batches: self.batches.saturating_add(other.batches),
            scratch: self.scratch.saturating_add(other.scratch),
            agents: self.agents.saturating_add(other.agents),
        }
    }
}

impl fmt::Display for MemoryUse {
    fn fmt(&self, formatter: &mut fmt::Formatter) -> fmt::Result {
        let Self { weights, batches, scratch, agents } = self;
        write!(
            formatter,
            "{} bytes (weights {weights}, batches {batches}, scratch {scratch}, agent state {agents})",
            self.total()
        )
    }
}

/// What one behaviour may grow into.
#[derive(Clone, Copy)]
pub(crate) struct Headroom {
    pub(crate) limit: Option<usize>,
    /// What the other behaviours hold.
    pub(crate) others: MemoryUse,
}

impl Headroom {
    /// Checks that a behaviour can go from `now` to `then`.
    pub(crate) fn check(self, behavior: &str, now: MemoryUse, then: MemoryUse) -> Result {
        /// Growth this large is first tried on the allocator, whose refusal would otherwise abort.
        const WORTH_ASKING: usize = 1 << 30;
        let growth = then.total().saturating_sub(now.total());
        let needed = self.others.plus(then);
        let over_limit = self.limit.filter(|&limit| growth > 0 && needed.total() > limit);
        if over_limit.is_none()
            && (growth < WORTH_ASKING || Vec::<u8>::new().try_reserve_exact(growth).is_ok())
        {
            return Ok(());
        }
        let purposes = [
            (then.weights.saturating_sub(now.weights), "weights", "use a smaller model"),
            (
                then.batches.saturating_sub(now.batches),
                "batches",
                "lower `max_decisions` or the latency",
            ),
            (
                then.scratch.saturating_sub(now.scratch),
                "scratch",
                "use fewer workers or a lower latency",
            ),
            (then.agents.saturating_sub(now.agents), "agent state", "use fewer agents"),
        ];
        let ((_, purpose, advice), behavior) =
            (purposes.into_iter().max().unwrap_or_default(), behavior.to_owned());
        Err(match over_limit {
            Some(limit) => Error::MemoryLimit { behavior, purpose, needed, limit, advice },
            None => Error::OutOfMemory { behavior, purpose, needed, advice },
        })
    }
}

/// Lengthens a column to exactly `len`, where `resize` would double its capacity.
pub(crate) fn grow<T: Clone>(column: &mut Vec<T>, len: usize, fill: T) {
    if len > column.len() {
        column.reserve_exact(len - column.len());
        column.resize(len, fill);
    }
}

/// Gives a list room for exactly `len` entries in all.
pub(crate) fn make_room<T>(list: &mut Vec<T>, len: usize) {
    list.reserve_exact(len.saturating_sub(list.len()));
}

/// Fixed-width rows in one allocation.
#[derive(Clone, Debug, Default)]
pub(crate) struct Table<T> {
    values: Vec<T>,
    width: usize,
}

impl<T: Copy + Default> Table<T> {
    pub(crate) fn new(rows: usize, width: usize) -> Self {
        Self { values: vec![T::default(); rows * width], width }
    }

    #[inline]
    pub(crate) fn width(&self) -> usize {
        self.width
    }

    pub(crate) fn grow(&mut self, rows: usize) {
        grow(&mut self.values, rows * self.width, T::default());
    }

    #[inline]
    pub(crate) fn row(&self, row: usize) -> &[T] {
        self.rows(row..row + 1)
    }

    #[inline]
    pub(crate) fn row_mut(&mut self, row: usize) -> &mut [T] {
        self.rows_mut(row..row + 1)
    }

    #[inline]
    pub(crate) fn rows(&self, rows: std::ops::Range<usize>) -> &[T] {
        &self.values[rows.start * self.width..rows.end * self.width]
    }

    #[inline]
    pub(crate) fn rows_mut(&mut self, rows: std::ops::Range<usize>) -> &mut [T] {
        &mut self.values[rows.start * self.width..rows.end * self.width]
    }

    /// Copies as much of `source` as fits into a row, and leaves the rest.
    #[inline]
    pub(crate) fn set(&mut self, row: usize, source: &[T]) {
        // Most rows hold a few values or none, for which a call to `memcpy` costs more than the copy.
        match (self.row_mut(row), source) {
            ([], _) => {}
            ([only], [value]) => *only = *value,
            ([first, second], &[one, two]) => (*first, *second) = (one, two),
            (target, _) => {
                let len = target.len().min(source.len());
                target[..len].copy_from_slice(&source[..len]);
            }
        }
    }

    pub(crate) fn copy_row(&mut self, from: usize, to: usize) {
        self.values.copy_within(from * self.width..(from + 1) * self.width, to * self.width);
    }

    pub(crate) fn clear(&mut self, row: usize) {
        self.row_mut(row).fill(T::default());
    }
}
