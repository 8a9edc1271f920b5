//! A fixed-length float buffer that starts on a cache line.

use std::ops::{Deref, DerefMut};

const LINE_BYTES: usize = 64;
const LINE_FLOATS: usize = LINE_BYTES / size_of::<f32>();

/// Zero-initialised floats whose first element is 64-byte aligned.
#[derive(Debug, Default)]
pub struct AlignedFloats {
    storage: Vec<f32>,
    start: usize,
    len: usize,
}

impl AlignedFloats {
    /// Allocates `len` zeros.
    pub fn zeros(len: usize) -> Self {
        let storage = vec![0.0; len + LINE_FLOATS - 1];
        let start = storage.as_ptr().addr().wrapping_neg() % LINE_BYTES / size_of::<f32>();
        Self { storage, start, len }
    }

    /// The heap memory held.
    pub fn bytes(&self) -> usize {
        size_of_val(self.storage.as_slice())
    }
}

impl Deref for AlignedFloats {
    type Target = [f32];

    #[inline]
    fn deref(&self) -> &[f32] {
        &self.storage[self.start..self.start + self.len]
    }
}

impl DerefMut for AlignedFloats {
    #[inline]
    fn deref_mut(&mut self) -> &mut [f32] {
        &mut self.storage[self.start..self.start + self.len]
    }
}

#[cfg(test)]
mod tests {
    #[test]
    fn starts_on_a_cache_line() {
        let buffers: Vec<_> = (0..40).map(super::AlignedFloats::zeros).collect();
        for (len, buffer) in buffers.iter().enumerate() {
            assert_eq!((buffer.as_ptr().addr() % 64, buffer.len()), (0, len));
        }
    }
}
