//! Lists that are sized ahead, so that their memory can be counted.

use std::collections::TryReserveError;

/// Gives a list room for `len` entries in all.
pub(super) fn make_room<T>(list: &mut Vec<T>, len: usize) -> Result<(), TryReserveError> {
    list.try_reserve_exact(len.saturating_sub(list.len()))
}

pub(super) fn bytes_of<T>(list: &Vec<T>) -> usize {
    list.capacity() * size_of::<T>()
}
