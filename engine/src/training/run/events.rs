//! Writes scalars to a TensorBoard event file.

use prost::Message;
use std::fs::File;
use std::io::{self, Write};
use std::path::Path;
use std::time::{Duration, SystemTime};

#[derive(Message)]
struct Event {
    #[prost(double, tag = "1")]
    wall_time: f64,
    #[prost(uint64, tag = "2")]
    step: u64,
    #[prost(string, optional, tag = "3")]
    file_version: Option<String>,
    #[prost(message, optional, tag = "5")]
    summary: Option<Summary>,
}

#[derive(Message)]
struct Summary {
    #[prost(message, repeated, tag = "1")]
    values: Vec<Scalar>,
}

#[derive(Message)]
pub(super) struct Scalar {
    #[prost(string, tag = "1")]
    tag: String,
    #[prost(float, optional, tag = "2")]
    value: Option<f32>,
}

impl Scalar {
    pub(super) fn new(tag: String, value: f32) -> Self {
        Self { tag, value: Some(value) }
    }
}

pub(super) fn unix_time() -> Duration {
    SystemTime::UNIX_EPOCH.elapsed().unwrap_or_default()
}

pub(super) struct EventFile(File);

impl EventFile {
    pub(super) fn create(path: &Path) -> io::Result<Self> {
        let mut file = Self(File::create(path)?);
        file.append(Event { file_version: Some("brain.Event:2".into()), ..Event::default() })?;
        Ok(file)
    }

    pub(super) fn write(&mut self, step: u64, values: Vec<Scalar>) -> io::Result<()> {
        self.append(Event { step, summary: Some(Summary { values }), ..Event::default() })
    }

    /// A record is its length and its bytes, each followed by a checksum.
    fn append(&mut self, event: Event) -> io::Result<()> {
        let bytes = Event { wall_time: unix_time().as_secs_f64(), ..event }.encode_to_vec();
        let length = (bytes.len() as u64).to_le_bytes();
        self.0.write_all(&[&length[..], &checksum(&length), &bytes, &checksum(&bytes)].concat())
    }
}

/// TensorFlow's masked CRC-32C.
fn checksum(bytes: &[u8]) -> [u8; 4] {
    crc32c::crc32c(bytes).rotate_right(15).wrapping_add(0xa282_ead8).to_le_bytes()
}
