//! Parses cases straight into tensors. A tree of JSON values would take 18 times their memory.
//!
//! A value of the wrong kind does not stop the parser. Its mistake is kept, so that bad syntax
//! further on is reported first, and so that a repeated key replaces it.

use super::{Tensor, Tensors};
use serde::Deserialize;
use serde::de::value::MapAccessDeserializer;
use serde::de::{self, DeserializeSeed, Deserializer, MapAccess, SeqAccess, Visitor};
use serde_json::Value;
use std::collections::HashMap;
use std::fmt;
use std::io::Read;

const OUT_OF_MEMORY: &str = "the system refused the memory for its values";

/// What was read, or the mistake in it.
type Checked<T> = Result<T, String>;

/// The inputs and the outputs. The outer error is one of reading or of syntax.
pub(super) fn parse(json: impl Read) -> serde_json::Result<Checked<(Tensors, Tensors)>> {
    let mut parser = serde_json::Deserializer::from_reader(json);
    let cases = Any(Document).deserialize(&mut parser)?;
    parser.end()?;
    Ok(cases)
}

/// A place in the file, and what it makes of each kind of value.
trait Place: Sized {
    type Output;

    /// Takes a value that is neither a list nor an object. One of those that the place does not
    /// expect is skipped, and comes here as null.
    fn scalar(self, value: Value) -> Self::Output;

    fn list<'de, A: SeqAccess<'de>>(self, mut items: A) -> Result<Self::Output, A::Error> {
        while items.next_element_seed(Any(Skipped))?.is_some() {}
        Ok(self.scalar(Value::Null))
    }

    fn object<'de, A: MapAccess<'de>>(self, mut entries: A) -> Result<Self::Output, A::Error> {
        while entries.next_entry_seed(Any(Skipped), Any(Skipped))?.is_some() {}
        Ok(self.scalar(Value::Null))
    }
}

/// A value that is only checked for its syntax.
struct Skipped;

impl Place for Skipped {
    type Output = ();

    fn scalar(self, _: Value) {}
}

/// The whole file.
struct Document;

impl Place for Document {
    type Output = Checked<(Tensors, Tensors)>;

    fn scalar(self, _: Value) -> Self::Output {
        Err("it has no `inputs`".into())
    }

    fn object<'de, A: MapAccess<'de>>(self, mut entries: A) -> Result<Self::Output, A::Error> {
        let mut inputs = Err("it has no `inputs`".into());
        let mut outputs = Ok(Tensors::new());
        while let Some(key) = entries.next_key::<String>()? {
            match key.as_str() {
                "inputs" => inputs = entries.next_value_seed(Any(Section { key: &key }))?,
                "outputs" => outputs = entries.next_value_seed(Any(Section { key: &key }))?,
                _ => entries.next_value_seed(Any(Skipped))?,
            }
        }
        Ok(inputs.and_then(|inputs| Ok((inputs, outputs?))))
    }
}

/// The value of `inputs` or `outputs`.
struct Section<'a> {
    key: &'a str,
}

impl Place for Section<'_> {
    type Output = Checked<Tensors>;

    fn scalar(self, _: Value) -> Self::Output {
        Err(format!("`{}` must map tensor names to lists of rows", self.key))
    }

    fn object<'de, A: MapAccess<'de>>(self, mut entries: A) -> Result<Self::Output, A::Error> {
        let mut tensors = Vec::new();
        let mut positions = HashMap::new();
        while let Some(name) = entries.next_key::<String>()? {
            let tensor = entries.next_value_seed(Any(Rows { name: &name }))?;
            let position = *positions.entry(name.clone()).or_insert(tensors.len());
            let named = tensor.map(|tensor| (name, tensor));
            match tensors.get_mut(position) {
                Some(earlier) => *earlier = named,
                None => tensors.push(named),
            }
        }
        Ok(tensors.into_iter().collect())
    }
}

/// One tensor's list of rows.
struct Rows<'a> {
    name: &'a str,
}

impl Place for Rows<'_> {
    type Output = Checked<Tensor>;

    fn scalar(self, _: Value) -> Self::Output {
        Err(format!("`{}` must be a list of rows", self.name))
    }

    fn list<'de, A: SeqAccess<'de>>(self, mut rows: A) -> Result<Self::Output, A::Error> {
        let mut tensor = Tensor::default();
        while let Some(row) = rows.next_element_seed(Any(Numbers(&mut tensor)))? {
            let ended = row.and_then(|()| tensor.end_row().map_err(|_| OUT_OF_MEMORY.into()));
            if let Err(cause) = ended {
                let index = tensor.rows().len();
                Skipped.list(rows)?;
                return Ok(Err(format!("in row {index} of `{}`, {cause}", self.name)));
            }
        }
        tensor.shrink_to_fit();
        Ok(Ok(tensor))
    }
}

/// A row or a part of one, which may be nested as its tensor is.
struct Numbers<'a>(&'a mut Tensor);

impl Place for Numbers<'_> {
    type Output = Checked<()>;

    fn scalar(self, value: Value) -> Self::Output {
        let number = match &value {
            Value::Number(number) => number.as_f64().map(|number| number as f32),
            Value::Bool(truth) => Some(f32::from(*truth)),
            // JSON has no numbers for these.
            Value::String(text) => text.parse().ok().filter(|number: &f32| !number.is_finite()),
            _ => None,
        };
        let number = number.ok_or_else(|| format!("{value} is not a number"))?;
        self.0.push(number).map_err(|_| OUT_OF_MEMORY.into())
    }

    fn list<'de, A: SeqAccess<'de>>(self, mut items: A) -> Result<Self::Output, A::Error> {
        while let Some(item) = items.next_element_seed(Any(Numbers(self.0)))? {
            if item.is_err() {
                Skipped.list(items)?;
                return Ok(item);
            }
        }
        Ok(Ok(()))
    }

    fn object<'de, A: MapAccess<'de>>(self, entries: A) -> Result<Self::Output, A::Error> {
        let object = Value::deserialize(MapAccessDeserializer::new(entries))?;
        Ok(self.scalar(object))
    }
}

/// Hands any JSON value to a [`Place`].
struct Any<P>(P);

impl<'de, P: Place> DeserializeSeed<'de> for Any<P> {
    type Value = P::Output;

    fn deserialize<D: Deserializer<'de>>(self, parser: D) -> Result<P::Output, D::Error> {
        parser.deserialize_any(self)
    }
}

impl<'de, P: Place> Visitor<'de> for Any<P> {
    type Value = P::Output;

    fn expecting(&self, formatter: &mut fmt::Formatter) -> fmt::Result {
        formatter.write_str("any JSON value")
    }

    fn visit_unit<E: de::Error>(self) -> Result<P::Output, E> {
        Ok(self.0.scalar(Value::Null))
    }

    fn visit_bool<E: de::Error>(self, value: bool) -> Result<P::Output, E> {
        Ok(self.0.scalar(value.into()))
    }

    fn visit_i64<E: de::Error>(self, value: i64) -> Result<P::Output, E> {
        Ok(self.0.scalar(value.into()))
    }

    fn visit_u64<E: de::Error>(self, value: u64) -> Result<P::Output, E> {
        Ok(self.0.scalar(value.into()))
    }

    fn visit_f64<E: de::Error>(self, value: f64) -> Result<P::Output, E> {
        Ok(self.0.scalar(value.into()))
    }

    fn visit_str<E: de::Error>(self, value: &str) -> Result<P::Output, E> {
        Ok(self.0.scalar(value.into()))
    }

    fn visit_seq<A: SeqAccess<'de>>(self, items: A) -> Result<P::Output, A::Error> {
        self.0.list(items)
    }

    fn visit_map<A: MapAccess<'de>>(self, entries: A) -> Result<P::Output, A::Error> {
        self.0.object(entries)
    }
}
