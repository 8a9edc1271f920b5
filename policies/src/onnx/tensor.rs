//! Stored tensors, in each of the ways that ONNX can hold their values.

use super::ExternalFiles;
use super::element_types::{INT4, UINT4, unpack_nibbles};
use super::wire::{Payload, each_field, field, malformed};
use crate::error::{Result, ensure, error};
use crate::graph::{Constant, Encoding, Kind};
use crate::limits;
use bytes::Bytes;

/// A tensor whose values have not been read yet.
#[derive(Clone, Default)]
pub(crate) struct Tensor {
    pub(crate) name: String,
    pub(crate) shape: Vec<usize>,
    pub(crate) element_type: i64,
    pub(crate) external: Option<ExternalPart>,
    message: Bytes,
}

/// A stretch of a file beside the model.
#[derive(Clone, Default)]
pub(crate) struct ExternalPart {
    pub(crate) file: String,
    offset: usize,
    length: Option<usize>,
}

fn element(element_type: i64) -> Result<(Encoding, Kind)> {
    Ok(match element_type {
        1 => (Encoding::F32, Kind::Float),
        2 | UINT4 => (Encoding::U8, Kind::Integer),
        3 | INT4 => (Encoding::I8, Kind::Integer),
        4 => (Encoding::U16, Kind::Integer),
        5 => (Encoding::I16, Kind::Integer),
        6 => (Encoding::I32, Kind::Integer),
        7 => (Encoding::I64, Kind::Integer),
        9 => (Encoding::U8, Kind::Bool),
        10 => (Encoding::F16, Kind::Float),
        11 => (Encoding::F64, Kind::Float),
        12 => (Encoding::U32, Kind::Integer),
        13 => (Encoding::U64, Kind::Integer),
        16 => (Encoding::BF16, Kind::Float),
        other => {
            return Err(error!(
                Unsupported,
                "tensors of element type {other} are not supported; use floats of 16 bits or more, integers of 4 bits or more, or booleans"
            ));
        }
    })
}

/// What the values of an ONNX element type stand for.
pub(crate) fn element_kind(element_type: i64) -> Result<Kind> {
    Ok(element(element_type)?.1)
}

impl Tensor {
    pub(super) fn parse(message: Bytes) -> Result<Self> {
        let (mut tensor, mut part, mut is_external) =
            (Self::default(), ExternalPart::default(), false);
        each_field(&message, |number, payload| {
            match number {
                1 => payload.each_int(|size| {
                    tensor.shape.push(usize::try_from(size).map_err(|_| malformed())?);
                    limits::element_count(&tensor.shape, limits::WEIGHT_VALUES).map(drop)
                })?,
                2 => tensor.element_type = payload.int()?,
                8 => tensor.name = payload.text()?,
                13 => part.read_entry(&payload.bytes()?)?,
                14 => is_external = payload.int()? == 1,
                _ => {}
            }
            Ok(())
        })?;
        Ok(Self { external: is_external.then_some(part), message, ..tensor })
    }

    pub(crate) fn len(&self) -> usize {
        self.shape.iter().product()
    }

    pub(crate) fn load(&self, external: &ExternalFiles) -> Result<(Constant, Kind)> {
        let (encoding, kind) = element(self.element_type)?;
        let is_packed = matches!(self.element_type, UINT4 | INT4);
        let needed = match is_packed {
            true => self.len().div_ceil(2),
            false => self.len().saturating_mul(encoding.size),
        };
        let mut bytes = match (&self.external, field(&self.message, 9)?) {
            (Some(part), _) => {
                external.part(&part.file, part.offset, part.length.unwrap_or(needed))?
            }
            (None, Some(Payload::Bytes(raw))) if !raw.is_empty() => raw,
            (None, _) => self.typed_values(encoding.size)?,
        };
        let (name, shape, found) = (&self.name, &self.shape, bytes.len());
        ensure!(
            found == needed,
            Invalid,
            "the tensor `{name}` of shape {shape:?} needs {needed} bytes and has {found}"
        );
        if is_packed {
            bytes = unpack_nibbles(&bytes, self.len(), self.element_type == INT4).into();
        }
        Ok((Constant::Stored(bytes, encoding), kind))
    }

    /// The typed arrays, as the bytes that `raw_data` would hold.
    fn typed_values(&self, size: usize) -> Result<Bytes> {
        let (mut only, mut joined) = (None, Vec::new());
        each_field(&self.message, |number, payload| {
            match number {
                // One packed array of floats or doubles is already in that form.
                4 | 10 if only.is_none() && joined.is_empty() => only = Some(payload.bytes()?),
                4 | 10 => {
                    joined.extend(only.take().unwrap_or_default());
                    joined.extend_from_slice(&payload.bytes()?);
                }
                // Narrow integers, and the bits of half floats, are stored as wider integers.
                5 | 7 | 11 => payload.each_int(|value| {
                    joined.extend_from_slice(&value.to_le_bytes()[..size]);
                    ensure!(
                        joined.len() / size <= self.len(),
                        Invalid,
                        "the tensor `{}` has more values than its shape",
                        self.name
                    );
                    Ok(())
                })?,
                _ => {}
            }
            Ok(())
        })?;
        joined.shrink_to_fit();
        Ok(only.unwrap_or_else(|| joined.into()))
    }
}

impl ExternalPart {
    fn read_entry(&mut self, entry: &Bytes) -> Result<()> {
        let text = |number| field(entry, number)?.map_or(Ok(String::new()), Payload::text);
        let number = || text(2)?.parse().map_err(|_| malformed());
        match text(1)?.as_str() {
            "location" => self.file = text(2)?,
            "offset" => self.offset = number()?,
            "length" => self.length = Some(number()?),
            _ => {}
        }
        Ok(())
    }
}
