//! The file from which a run goes on.
//!
//! It is the 16 bytes of `MAGIC`, the version as four little-endian bytes, a [`Checkpoint`] in
//! postcard's encoding, and the CRC-32C of all that as four more. In version 2, a list with each
//! behaviour's layout follows the [`Checkpoint`].

use super::files::{PREVIOUS, cannot_write, write_atomically};
use super::logs::SavedLogs;
use crate::error::{Error, Result};
use crate::learning::Config;
use crate::training::learner::SavedBehavior;
use serde::{Deserialize, Serialize};
use std::io::ErrorKind;
use std::path::Path;
use throng_policies::text;

const MAGIC: &[u8; 16] = b"throng training\0";
const VERSION: u32 = 2;
const MAX_BYTES: u64 = 16 << 30;

#[derive(Serialize, Deserialize)]
pub(super) struct Checkpoint {
    pub(super) config: Config,
    pub(super) steps: u64,
    pub(super) behaviors: Vec<SavedBehavior>,
    pub(super) logs: SavedLogs,
}

impl Checkpoint {
    pub(super) fn write(&self, path: &Path) -> Result {
        let header = [&MAGIC[..], &VERSION.to_le_bytes()].concat();
        let layouts = Vec::from_iter(self.behaviors.iter().map(|behavior| &behavior.layout));
        let mut bytes =
            postcard::to_extend(&(self, layouts), header).map_err(cannot_write(path))?;
        bytes.extend(crc32c::crc32c(&bytes).to_le_bytes());
        write_atomically(path, &bytes)
    }

    pub(super) fn read(path: &Path) -> Result<Self> {
        let bytes = text::read_limited(path, MAX_BYTES).map_err(|cause| match cause.kind() {
            ErrorKind::NotFound => explain_missing(path),
            _ => cause.to_string(),
        });
        bytes.and_then(|bytes| Self::decode(&bytes)).map_err(|cause| {
            Error::training(format!("cannot resume from {}: {cause}", path.display()))
        })
    }

    fn decode(bytes: &[u8]) -> Result<Self, String> {
        const DAMAGED: &str = "it is damaged";
        let rest = bytes.strip_prefix(MAGIC).ok_or("it is not a checkpoint of Throng's trainer")?;
        let (version, rest) = rest.split_first_chunk().ok_or(DAMAGED)?;
        let version = u32::from_le_bytes(*version);
        if !(1..=VERSION).contains(&version) {
            return Err(format!(
                "it has version {version}; this Throng reads versions 1 to {VERSION}"
            ));
        }
        let (body, checksum) = rest.split_last_chunk().ok_or(DAMAGED)?;
        if crc32c::crc32c(&bytes[..bytes.len() - checksum.len()]) != u32::from_le_bytes(*checksum) {
            return Err(DAMAGED.into());
        }
        let (mut checkpoint, rest) =
            postcard::take_from_bytes::<Self>(body).map_err(|_| DAMAGED)?;
        if version >= 2 {
            let layouts: Vec<Option<String>> = postcard::from_bytes(rest).map_err(|_| DAMAGED)?;
            for (behavior, layout) in checkpoint.behaviors.iter_mut().zip(layouts) {
                behavior.layout = layout;
            }
        }
        if checkpoint.config.has_valid_sizes() { Ok(checkpoint) } else { Err(DAMAGED.into()) }
    }
}

fn explain_missing(path: &Path) -> String {
    let previous = path.with_file_name(PREVIOUS);
    let advice = if previous.join(path.file_name().unwrap_or_default()).exists() {
        format!(
            "to go on from the run before the last, move its files out of {}",
            previous.display()
        )
    } else {
        "give the same `--out` as before, or leave out `--resume`".into()
    };
    format!("there is no such checkpoint; {advice}")
}
