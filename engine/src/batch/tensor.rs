//! A batch's observations, in one allocation that can be lent to threads piece by piece.

use bytes::BytesMut;
use std::ops::{Deref, DerefMut};

/// A cache line, and the widest vector.
const ALIGNMENT: usize = 64;

/// Floats that can be cut into pieces with owners of their own, and joined again, with no copy.
pub(super) struct Tensor(BytesMut);

impl Tensor {
    pub(super) fn zeros(len: usize) -> Self {
        let byte_len = len * size_of::<f32>();
        let mut bytes = BytesMut::zeroed(byte_len + ALIGNMENT);
        // The first split allocates the count of owners, so that no later one does.
        drop(bytes.split_to(bytes.as_ptr().align_offset(ALIGNMENT)));
        bytes.truncate(byte_len);
        Self(bytes)
    }

    /// Takes the first `len` floats away.
    pub(super) fn split_front(&mut self, len: usize) -> Self {
        Self(self.0.split_to(len * size_of::<f32>()))
    }

    /// Puts back the piece that was taken away last.
    pub(super) fn join_front(&mut self, front: Self) {
        let back = std::mem::replace(self, front);
        self.0.unsplit(back.0);
    }
}

impl Deref for Tensor {
    type Target = [f32];

    #[inline]
    fn deref(&self) -> &[f32] {
        bytemuck::cast_slice(&self.0)
    }
}

impl DerefMut for Tensor {
    #[inline]
    fn deref_mut(&mut self) -> &mut [f32] {
        bytemuck::cast_slice_mut(&mut self.0)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn pieces_are_written_in_place_and_join_again() {
        let mut tensor = Tensor::zeros(7);
        let address = tensor.as_ptr();
        assert_eq!(address.addr() % ALIGNMENT, 0);
        let mut pieces = [3, 4].map(|len| tensor.split_front(len));
        pieces[0].fill(1.0);
        pieces[1].fill(2.0);
        assert!(tensor.is_empty());
        pieces.into_iter().rev().for_each(|piece| tensor.join_front(piece));
        assert_eq!(*tensor, [1.0, 1.0, 1.0, 2.0, 2.0, 2.0, 2.0]);
        assert_eq!(tensor.as_ptr(), address);
    }
}
