//! What surrounds the contents of a saved file: 16 bytes that say what it is, the version as four
//! little-endian bytes, the contents in postcard's encoding, and the CRC-32C of all that as four more.

use serde::Serialize;
use serde::de::DeserializeOwned;

pub(crate) const DAMAGED: &str = "it is damaged";

pub(crate) struct Format {
    pub(crate) magic: &'static [u8; 16],
    /// The one that is written. All from 1 on are read.
    pub(crate) version: u32,
    /// What to call such a file.
    pub(crate) name: &'static str,
}

impl Format {
    pub(crate) fn write(&self, contents: &impl Serialize) -> Vec<u8> {
        let header = [&self.magic[..], &self.version.to_le_bytes()].concat();
        let mut bytes = postcard::to_extend(contents, header).expect("the contents are plain data");
        bytes.extend(crc32c::crc32c(&bytes).to_le_bytes());
        bytes
    }

    /// Returns a file's version and its contents, for [`take`].
    pub(crate) fn open<'a>(&self, bytes: &'a [u8]) -> Result<(u32, &'a [u8]), String> {
        let rest =
            bytes.strip_prefix(self.magic).ok_or_else(|| format!("it is not {}", self.name))?;
        let (version, rest) = rest.split_first_chunk().ok_or(DAMAGED)?;
        let version = u32::from_le_bytes(*version);
        if !(1..=self.version).contains(&version) {
            let known = match self.version {
                1 => "version 1".into(),
                latest => format!("versions 1 to {latest}"),
            };
            return Err(format!("it has version {version}; this Throng reads {known}"));
        }
        let (contents, checksum) = rest.split_last_chunk().ok_or(DAMAGED)?;
        if crc32c::crc32c(&bytes[..bytes.len() - checksum.len()]) != u32::from_le_bytes(*checksum) {
            return Err(DAMAGED.into());
        }
        Ok((version, contents))
    }
}

/// Reads the next value of a file's contents.
pub(crate) fn take<T: DeserializeOwned>(contents: &mut &[u8]) -> Result<T, String> {
    let (value, rest) = postcard::take_from_bytes(contents).map_err(|_| DAMAGED)?;
    *contents = rest;
    Ok(value)
}
