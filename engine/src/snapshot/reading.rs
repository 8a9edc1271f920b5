//! Reads a snapshot of either version. A format without names, such as postcard, cannot say that a
//! field is missing, so there the version decides whether the last one is read.

use super::{SavedBehavior, SavedDifficulty, Snapshot, VERSION};
use serde::de::value::MapAccessDeserializer;
use serde::de::{Error, MapAccess, SeqAccess, Visitor};
use serde::{Deserialize, Deserializer};
use std::fmt;

const FIELDS: &[&str] = &["version", "tick", "seed", "behaviors", "difficulties"];

#[derive(Deserialize)]
#[serde(remote = "Snapshot")]
struct ByName {
    version: u32,
    tick: u64,
    seed: u64,
    behaviors: Vec<SavedBehavior>,
    #[serde(default)]
    difficulties: Vec<SavedDifficulty>,
}

struct SnapshotVisitor;

impl<'de> Visitor<'de> for SnapshotVisitor {
    type Value = Snapshot;

    fn expecting(&self, formatter: &mut fmt::Formatter) -> fmt::Result {
        formatter.write_str("struct Snapshot")
    }

    fn visit_map<A: MapAccess<'de>>(self, map: A) -> Result<Snapshot, A::Error> {
        ByName::deserialize(MapAccessDeserializer::new(map))
    }

    fn visit_seq<A: SeqAccess<'de>>(self, mut values: A) -> Result<Snapshot, A::Error> {
        let version = next(&mut values, "version")?;
        Ok(Snapshot {
            version,
            tick: next(&mut values, "tick")?,
            seed: next(&mut values, "seed")?,
            behaviors: next(&mut values, "behaviors")?,
            difficulties: if version == VERSION {
                next(&mut values, "difficulties")?
            } else {
                Vec::new()
            },
        })
    }
}

fn next<'de, A: SeqAccess<'de>, T: Deserialize<'de>>(
    values: &mut A,
    field: &'static str,
) -> Result<T, A::Error> {
    values.next_element()?.ok_or_else(|| Error::missing_field(field))
}

impl<'de> Deserialize<'de> for Snapshot {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        deserializer.deserialize_struct("Snapshot", FIELDS, SnapshotVisitor)
    }
}
