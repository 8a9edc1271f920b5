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
    /// What is kept for a trainer, for recorders and for [`LastDecision`](crate::LastDecision).
    #[cfg_attr(feature = "reflect", reflect(default))]
    pub records: usize,
    /// The views of the world, and the rest of what sensors capture for batches. It gives way to
    /// every other purpose: where it does not fit under the limit, sensors write at once.
    #[cfg_attr(feature = "reflect", reflect(default))]
    pub sensing: usize,
}

impl MemoryUse {
    /// All purposes together.
    pub fn total(self) -> usize {
        self.weights
            .saturating_add(self.batches)
            .saturating_add(self.scratch)
            .saturating_add(self.agents)
            .saturating_add(self.records)
            .saturating_add(self.sensing)
    }

    /// What the engine cannot do without.
    fn required(self) -> Self {
        Self { sensing: 0, ..self }
    }

    pub(crate) fn of_records(records: usize) -> Self {
        Self { records, ..Self::default() }
    }

    fn combine(self, other: Self, operation: fn(usize, usize) -> usize) -> Self {
        Self {
            weights: operation(self.weights, other.weights),
            batches: operation(self.batches, other.batches),
            scratch: operation(self.scratch, other.scratch),
            agents: operation(self.agents, other.agents),
            records: operation(self.records, other.records),
            sensing: operation(self.sensing, other.sensing),
        }
    }

    pub(crate) fn plus(self, other: Self) -> Self {
        self.combine(other, usize::saturating_add)
    }

    fn minus(self, other: Self) -> Self {
        self.combine(other, usize::saturating_sub)
    }

    /// The purpose that takes the most, and how a game can make it take less.
    fn largest_purpose(self) -> (&'static str, &'static str) {
        let purposes = [
            (self.weights, "weights", "use a smaller model"),
            (self.batches, "batches", "lower `max_decisions` or the latency"),
            (self.scratch, "scratch", "use fewer workers or a lower latency"),
            (self.agents, "agent state", "use fewer agents"),
            (self.records, "records", "train, record or inspect fewer agents"),
        ];
        let (_, purpose, advice) = purposes.into_iter().max().unwrap_or_default();
        (purpose, advice)
    }
}

impl fmt::Display for MemoryUse {
    fn fmt(&self, formatter: &mut fmt::Formatter) -> fmt::Result {
        let Self { weights, batches, scratch, agents, records, sensing } = self;
        write!(
            formatter,
            "{} bytes (weights {weights}, batches {batches}, scratch {scratch}, agent state {agents}",
            self.total()
        )?;
        if *records > 0 {
            write!(formatter, ", records {records}")?;
        }
        if *sensing > 0 {
            write!(formatter, ", sensing {sensing}")?;
        }
        formatter.write_str(")")
    }
}

/// The running total of what the engine holds. Whatever grows or shrinks tells it first.
#[derive(Clone)]
pub(crate) struct MemoryAccount {
    limit: Option<usize>,
    held: MemoryUse,
}

impl MemoryAccount {
    pub(crate) fn new(limit: Option<usize>) -> Self {
        Self { limit, held: MemoryUse::default() }
    }

    pub(crate) fn held(&self) -> MemoryUse {
        self.held
    }

    /// The bytes that are left under the limit.
    pub(crate) fn spare_bytes(&self) -> usize {
        self.limit.map_or(usize::MAX, |limit| limit.saturating_sub(self.held.required().total()))
    }

    /// Whether something has taken the room of what sensors hold, which must then be freed.
    #[inline]
    pub(crate) fn must_release_sensing(&self) -> bool {
        self.held.sensing > 0 && self.limit.is_some_and(|limit| self.held.total() > limit)
    }

    /// Lets something of the sensors' go from `old` bytes to `new`, if there is room.
    pub(crate) fn request_sensing(&mut self, old: usize, new: usize) -> bool {
        let growth = new.saturating_sub(old);
        let is_within_limit =
            self.limit.is_none_or(|limit| self.held.total().saturating_add(growth) <= limit);
        // While a batch keeps a view, the next tick makes another of its size.
        let fits = growth == 0 || is_within_limit && self.system_has_room(4 * old, growth);
        if fits {
            self.held.sensing = self.held.sensing.saturating_sub(old) + new;
        }
        fits
    }

    /// Notes all that sensors hold, after some of it may have been freed.
    pub(crate) fn set_sensing(&mut self, bytes: usize) {
        self.held.sensing = bytes;
    }

    /// Lets something of a behaviour's go from holding `old` to holding `new`, unless that passes
    /// the limit or is more than the system will give.
    pub(crate) fn request(&mut self, behavior: &str, old: MemoryUse, new: MemoryUse) -> Result {
        let needed = self.check_limit(behavior, old, new)?;
        if !self.system_has_room(old.total(), new.total().saturating_sub(old.total())) {
            let (purpose, advice) = new.minus(old).largest_purpose();
            let behavior = behavior.to_owned();
            return Err(Error::OutOfMemory { behavior, purpose, needed, advice });
        }
        self.held = needed;
        Ok(())
    }

    /// [`Self::request`] for records alone.
    pub(crate) fn request_records(&mut self, behavior: &str, old: usize, new: usize) -> Result {
        self.request(behavior, MemoryUse::of_records(old), MemoryUse::of_records(new))
    }

    /// The same for records that a recorder has allocated already.
    pub(crate) fn admit_records(&mut self, behavior: &str, old: usize, new: usize) -> Result {
        self.held =
            self.check_limit(behavior, MemoryUse::of_records(old), MemoryUse::of_records(new))?;
        Ok(())
    }

    /// Returns what would be held after the change.
    fn check_limit(&self, behavior: &str, old: MemoryUse, new: MemoryUse) -> Result<MemoryUse> {
        let needed = self.held.minus(old).plus(new);
        match self.limit {
            Some(limit) if new.total() > old.total() && needed.required().total() > limit => {
                let needed = needed.required();
                let (purpose, advice) = new.minus(old).largest_purpose();
                let behavior = behavior.to_owned();
                Err(Error::MemoryLimit { behavior, purpose, needed, limit, advice })
            }
            _ => Ok(needed),
        }
    }

    /// Notes a change that needs no permission.
    pub(crate) fn replace(&mut self, old: MemoryUse, new: MemoryUse) {
        self.held = self.held.minus(old).plus(new);
    }

    pub(crate) fn release(&mut self, freed: MemoryUse) {
        self.held = self.held.minus(freed);
    }

    /// Tries the growth on the allocator, whose refusal would otherwise abort the process.
    fn system_has_room(&self, old_bytes: usize, growth: usize) -> bool {
        /// The allocator is asked each time the total passes a multiple of this.
        const STEP: usize = 64 << 10;
        /// Covers growth until the next step, and the tables that are too small to count. The
        /// system's allocator may take a megabyte at a time for those.
        const MARGIN: usize = 16 * STEP;
        let held = self.held.total();
        if held.saturating_add(growth) / STEP == held / STEP {
            return true;
        }
        // An array may have to move as it grows, and then exists twice for a moment.
        let moved = old_bytes / 4;
        let mut trial = Vec::<u8>::new();
        let outcome = trial.try_reserve_exact(growth.saturating_add(moved).saturating_add(MARGIN));
        // The compiler may otherwise leave out an allocation that nothing uses.
        std::hint::black_box(&trial);
        outcome.is_ok()
    }
}
