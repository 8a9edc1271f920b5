//! Whether threads fit in the address space. One that gets its stack and then nothing more aborts.
//!
//! The allocator cannot tell, because what it keeps for reuse is of no use to a new thread.

use super::{MIB, refusal, with_reserves};
use crate::Error;
use std::fmt::Display;

/// Rust's default stack, with its guard pages and its stack for signals.
const STACK_BYTES: usize = 2 * MIB + MIB / 8;
/// The address space that glibc takes for a thread's own heap, if there is that much.
const HEAP_BYTES: usize = 64 * MIB;
/// Threads beyond this many for each core share those heaps.
const HEAPS_PER_CORE: usize = 8;

/// The number after a label in one of Linux's files about this process.
fn process_figure(file: &str, label: &str) -> Option<usize> {
    let text = std::fs::read_to_string(file).ok()?;
    let (_, rest) = text.split_once(label)?;
    rest.split_whitespace().next()?.parse().ok()
}

/// The bytes that `ulimit -v` still allows, or `None` if no limit is known.
fn free_address_space() -> Option<usize> {
    if !cfg!(target_os = "linux") {
        return None;
    }
    let limit = process_figure("/proc/self/limits", "Max address space")?;
    let used_kibibytes = process_figure("/proc/self/status", "VmSize:")?;
    Some(limit.saturating_sub(used_kibibytes << 10))
}

pub(crate) fn cores() -> usize {
    std::thread::available_parallelism().map_or(1, usize::from)
}

/// The most threads that leave half of the free address space to the run.
pub(crate) fn affordable() -> usize {
    free_address_space().map_or(usize::MAX, |free| free / 2 / (STACK_BYTES + HEAP_BYTES))
}

/// Checks that this many threads can start.
pub(crate) fn check(threads: usize, purpose: impl Display) -> Result<(), Error> {
    if threads == 0 {
        return Ok(());
    }
    let Some(free) = free_address_space() else { return Ok(()) };
    // The first threads take their heaps while the last ones are still starting.
    let heaps = threads.min(HEAPS_PER_CORE * cores()).min(free / HEAP_BYTES);
    let bytes = threads * STACK_BYTES + heaps * HEAP_BYTES;
    if with_reserves(bytes) <= free { Ok(()) } else { Err(refusal(bytes, purpose)) }
}
