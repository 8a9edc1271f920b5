//! Constant tensors. Stored ones stay in the file's bytes until they are packed or needed.

use bytes::Bytes;
use half::{bf16, f16};
use std::ops::Range;
use std::sync::Arc;

/// How one element is stored.
#[derive(Clone, Copy)]
pub(crate) struct Encoding {
    pub(crate) size: usize,
    read: fn(&[u8]) -> f32,
}

macro_rules! encodings {
    ($($name:ident: $type:ty => $convert:expr),* $(,)?) => {$(
        pub(crate) const $name: Self = Self {
            size: size_of::<$type>(),
            read: |bytes| $convert(<$type>::from_le_bytes(std::array::from_fn(|index| bytes[index]))),
        };
    )*};
}

impl Encoding {
    encodings! {
        F32: f32 => |value| value,
        F64: f64 => |value| value as f32,
        F16: f16 => f16::to_f32,
        BF16: bf16 => bf16::to_f32,
        I8: i8 => f32::from,
        U8: u8 => f32::from,
        I16: i16 => f32::from,
        U16: u16 => f32::from,
        I32: i32 => |value| value as f32,
        U32: u32 => |value| value as f32,
        I64: i64 => |value| value as f32,
        U64: u64 => |value| value as f32,
    }
}

#[derive(Clone)]
pub(crate) enum Constant {
    Floats(Arc<Vec<f32>>),
    Stored(Bytes, Encoding),
}

impl From<Vec<f32>> for Constant {
    fn from(values: Vec<f32>) -> Self {
        Self::Floats(Arc::new(values))
    }
}

impl Constant {
    pub(crate) fn len(&self) -> usize {
        match self {
            Self::Floats(values) => values.len(),
            Self::Stored(bytes, encoding) => bytes.len() / encoding.size,
        }
    }

    pub(crate) fn values(&self) -> impl Iterator<Item = f32> + '_ {
        self.values_in(0..self.len())
    }

    pub(crate) fn values_in(&self, range: Range<usize>) -> impl Iterator<Item = f32> + '_ {
        range.map(move |index| match self {
            Self::Floats(values) => values[index],
            Self::Stored(bytes, encoding) => (encoding.read)(&bytes[index * encoding.size..]),
        })
    }

    /// How many values [`Self::decoded`] allocates.
    pub(crate) fn decoding_len(&self) -> usize {
        if matches!(self, Self::Floats(_)) { 0 } else { self.len() }
    }

    pub(crate) fn decoded(&self) -> Arc<Vec<f32>> {
        match self {
            Self::Floats(values) => values.clone(),
            Self::Stored(..) => Arc::new(self.values().collect()),
        }
    }

    pub(crate) fn part(&self, range: Range<usize>) -> Self {
        match self {
            Self::Floats(values) => values[range].to_vec().into(),
            Self::Stored(bytes, encoding) => Self::Stored(
                bytes.slice(range.start * encoding.size..range.end * encoding.size),
                *encoding,
            ),
        }
    }
}
