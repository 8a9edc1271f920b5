//! Has the engine count the memory that one of Throng's own trainers needs for a behaviour.

use super::Rows;
use crate::core::Context;
use crate::error::{Error, Result};

/// Asking the system for its free memory is not worth it for less.
const LARGE_BYTES: usize = 256 << 20;

/// `bytes` is all that is needed from now on, for batches of `batch` decisions.
pub(super) fn request_memory(
    rows: &mut Rows,
    bytes: usize,
    batch: usize,
    context: &mut Context,
) -> Result {
    let name = rows.name();
    let refusal = |cause: &str| {
        Error::training(format!(
            "a rollout of {} decisions of `{name}`, with its networks, needs {} MiB, {cause}; lower \
             `batch`, `minibatch` or `hidden`, or use fewer agents",
            batch,
            bytes.div_ceil(1 << 20)
        ))
    };
    // The system may promise memory that it does not have, and kill the process once it is used.
    let growth = bytes.saturating_sub(rows.trainer_bytes());
    if growth >= LARGE_BYTES
        && let Some(free) = free_memory().filter(|&free| free < growth as u64)
    {
        return Err(refusal(&format!("but only {} MiB of memory are free", free >> 20)));
    }
    rows.request_trainer_bytes(bytes, &mut context.memory).map_err(|error| match error {
        Error::MemoryLimit { limit, .. } => {
            refusal(&format!("which does not fit under the memory limit of {limit} bytes"))
        }
        _ => refusal("which is more memory than the system gives"),
    })
}

fn free_memory() -> Option<u64> {
    let mut system = sysinfo::System::new();
    system.refresh_memory();
    let in_container = system.cgroup_limits().map(|it| it.total_memory.saturating_sub(it.rss));
    let free = system.available_memory().min(in_container.unwrap_or(u64::MAX));
    // An unknown system reports none.
    (system.total_memory() > 0).then_some(free)
}
