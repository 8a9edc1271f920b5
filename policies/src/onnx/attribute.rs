//! A node's attributes, decoded when they are asked for.

use super::Tensor;
use super::wire::{Payload, each_field, field, malformed};
use crate::error::{Result, ensure};
use bytes::Bytes;

/// Far above the longest list that an operator takes, and small enough to allocate.
const MOST_ITEMS: usize = 1 << 20;

/// An attribute's message. A value that is absent from it is zero or empty.
#[derive(Clone)]
pub(crate) struct Attribute(Bytes);

fn push<T>(list: &mut Vec<T>, item: T) -> Result<()> {
    ensure!(
        list.len() < MOST_ITEMS,
        TooLarge,
        "an attribute is past the limit of {MOST_ITEMS} values"
    );
    list.push(item);
    Ok(())
}

impl Attribute {
    pub(super) fn parse(message: Bytes) -> Result<(String, Self)> {
        Ok((field(&message, 1)?.ok_or_else(malformed)?.text()?, Self(message)))
    }

    fn list<T>(
        &self,
        wanted: u64,
        read: impl Fn(Payload, &mut Vec<T>) -> Result<()>,
    ) -> Result<Vec<T>> {
        let mut list = Vec::new();
        each_field(
            &self.0,
            |number, payload| if number == wanted { read(payload, &mut list) } else { Ok(()) },
        )?;
        Ok(list)
    }

    fn floats_in(&self, number: u64) -> Result<Vec<f32>> {
        self.list(number, |payload, list| {
            payload
                .bytes()?
                .as_chunks()
                .0
                .iter()
                .try_for_each(|&bytes| push(list, f32::from_le_bytes(bytes)))
        })
    }

    pub(crate) fn float(&self) -> Result<f32> {
        Ok(self.floats_in(2)?.pop().unwrap_or(self.int()? as f32))
    }

    pub(crate) fn int(&self) -> Result<i64> {
        field(&self.0, 3)?.map_or(Ok(0), Payload::int)
    }

    pub(crate) fn text(&self) -> Result<String> {
        field(&self.0, 4)?.map_or(Ok(String::new()), Payload::text)
    }

    pub(crate) fn tensor(&self) -> Result<Tensor> {
        Tensor::parse(field(&self.0, 5)?.ok_or_else(malformed)?.bytes()?)
    }

    pub(super) fn graph(&self) -> Result<Bytes> {
        field(&self.0, 6)?.ok_or_else(malformed)?.bytes()
    }

    /// Inside a function, the attribute of the call that this one stands for.
    pub(super) fn reference(&self) -> Result<Option<String>> {
        Ok(field(&self.0, 21)?.map(Payload::text).transpose()?.filter(|name| !name.is_empty()))
    }

    /// The size of its message.
    pub(super) fn bytes(&self) -> usize {
        self.0.len()
    }

    pub(crate) fn floats(&self) -> Result<Vec<f32>> {
        self.floats_in(7)
    }

    pub(crate) fn ints(&self) -> Result<Vec<i64>> {
        self.list(8, |payload, list| payload.each_int(|value| push(list, value)))
    }

    pub(crate) fn texts(&self) -> Result<Vec<String>> {
        self.list(9, |payload, list| push(list, payload.text()?))
    }
}
