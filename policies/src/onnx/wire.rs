//! Walks the fields of a protocol buffer message without copying or allocating.
//!
//! A generated decoder would build the whole message before any limit could be checked, and
//! would copy weights that are stored as typed arrays.

use crate::error::{LoadError, Result, error};
use bytes::{Buf, Bytes};

/// One field's payload.
pub(super) enum Payload {
    Varint(u64),
    /// A fixed-width number, a string, a message or a packed array.
    Bytes(Bytes),
}

pub(super) fn malformed() -> LoadError {
    error!(Format, "it is not an ONNX model, or it is damaged")
}

fn truncated() -> LoadError {
    error!(Format, "the file is truncated, or is not an ONNX model; copy or export it again")
}

pub(super) fn varint(bytes: &mut Bytes) -> Result<u64> {
    let mut value = 0;
    for shift in (0..64).step_by(7) {
        let byte = bytes.try_get_u8().map_err(|_| truncated())?;
        value |= u64::from(byte & 0x7f) << shift;
        if byte < 0x80 {
            return Ok(value);
        }
    }
    Err(malformed())
}

/// Calls `visit` with the number and payload of each field.
pub(super) fn each_field(
    message: &Bytes,
    mut visit: impl FnMut(u64, Payload) -> Result<()>,
) -> Result<()> {
    let mut rest = message.clone();
    while !rest.is_empty() {
        let key = varint(&mut rest)?;
        let len = match (key >> 3, key & 7) {
            (0, _) => return Err(malformed()),
            (number, 0) => {
                visit(number, Payload::Varint(varint(&mut rest)?))?;
                continue;
            }
            (_, 1) => 8,
            (_, 2) => varint(&mut rest)?,
            (_, 5) => 4,
            _ => return Err(malformed()),
        };
        if len > rest.len() as u64 {
            return Err(truncated());
        }
        visit(key >> 3, Payload::Bytes(rest.split_to(len as usize)))?;
    }
    Ok(())
}

/// The last field with this number.
pub(super) fn field(message: &Bytes, wanted: u64) -> Result<Option<Payload>> {
    let mut found = None;
    each_field(message, |number, payload| {
        if number == wanted {
            found = Some(payload);
        }
        Ok(())
    })?;
    Ok(found)
}

impl Payload {
    pub(super) fn int(self) -> Result<i64> {
        match self {
            Self::Varint(value) => Ok(value as i64),
            Self::Bytes(_) => Err(malformed()),
        }
    }

    pub(super) fn bytes(self) -> Result<Bytes> {
        match self {
            Self::Varint(_) => Err(malformed()),
            Self::Bytes(bytes) => Ok(bytes),
        }
    }

    pub(super) fn text(self) -> Result<String> {
        Ok(String::from_utf8_lossy(&self.bytes()?).into_owned())
    }

    /// Visits the integers of a repeated field, packed or not.
    pub(super) fn each_int(self, mut visit: impl FnMut(i64) -> Result<()>) -> Result<()> {
        match self {
            Self::Varint(value) => visit(value as i64)?,
            Self::Bytes(mut packed) => {
                while !packed.is_empty() {
                    visit(varint(&mut packed)? as i64)?;
                }
            }
        }
        Ok(())
    }
}
