//! Encoded records that wait for their turn in the file: in memory, or on disk once they are many.

use super::Record;
use prost::Message;
use std::fs::File;
use std::io::{self, Read, Seek, SeekFrom, Write};
use std::ops::Range;
use std::path::PathBuf;

/// What the header says of some records.
#[derive(Clone, Copy, Default)]
pub(super) struct Totals {
    pub(super) steps: i32,
    pub(super) episodes: i32,
    pub(super) reward: f64,
}

impl Totals {
    pub(super) fn add(&mut self, other: Self) {
        self.steps += other.steps;
        self.episodes += other.episodes;
        self.reward += other.reward;
    }
}

/// Records that follow one another in the file.
#[derive(Default)]
pub(super) struct Run {
    /// Where the earlier ones are in the [`SpillFile`].
    spilled: Vec<Range<u64>>,
    bytes: Vec<u8>,
    /// The length of all of them.
    length: u64,
    totals: Totals,
}

impl Run {
    pub(super) fn push(&mut self, record: &Record) {
        let encoded = record.encode_length_delimited_to_vec();
        self.length += encoded.len() as u64;
        self.bytes.extend(encoded);
        let episodes = record.info.done.into();
        self.totals.add(Totals { steps: 1, episodes, reward: record.info.reward.into() });
    }

    /// Moves the records of `later` to the end of these. On an error, both keep their records.
    pub(super) fn append(&mut self, later: &mut Self, spill: &mut SpillFile) -> io::Result<()> {
        if !later.spilled.is_empty() {
            self.spill(spill)?;
        }
        let later = std::mem::take(later);
        self.spilled.extend(later.spilled);
        self.bytes.extend(later.bytes);
        self.length += later.length;
        self.totals.add(later.totals);
        Ok(())
    }

    pub(super) fn length(&self) -> u64 {
        self.length
    }

    pub(super) fn totals(&self) -> Totals {
        self.totals
    }

    /// The memory that spilling would free.
    pub(super) fn buffer_bytes(&self) -> usize {
        self.bytes.capacity()
    }

    pub(super) fn heap_bytes(&self) -> usize {
        self.bytes.capacity() + self.spilled.capacity() * size_of::<Range<u64>>()
    }

    pub(super) fn spill(&mut self, spill: &mut SpillFile) -> io::Result<()> {
        if !self.bytes.is_empty() {
            self.spilled.push(spill.append(&self.bytes)?);
            self.bytes = Vec::new();
        }
        Ok(())
    }

    pub(super) fn write_to(
        &self,
        output: &mut impl Write,
        spill: &mut SpillFile,
    ) -> io::Result<()> {
        for range in &self.spilled {
            spill.copy(range.clone(), output)?;
        }
        output.write_all(&self.bytes)
    }
}

/// A nameless file, made when it is first needed, which the system removes when it is closed.
pub(super) struct SpillFile {
    /// The demonstration's own folder. The system's temporary one may be in memory.
    folder: PathBuf,
    file: Option<File>,
    length: u64,
}

impl SpillFile {
    pub(super) fn new(folder: PathBuf) -> Self {
        Self { folder, file: None, length: 0 }
    }

    fn file_at(&mut self, position: u64) -> io::Result<&mut File> {
        let file = match self.file.take() {
            Some(file) => file,
            None => tempfile::tempfile_in(&self.folder)?,
        };
        let file = self.file.insert(file);
        file.seek(SeekFrom::Start(position))?;
        Ok(file)
    }

    fn append(&mut self, bytes: &[u8]) -> io::Result<Range<u64>> {
        let start = self.length;
        self.file_at(start)?.write_all(bytes)?;
        self.length += bytes.len() as u64;
        Ok(start..self.length)
    }

    fn copy(&mut self, range: Range<u64>, output: &mut impl Write) -> io::Result<()> {
        let mut part = self.file_at(range.start)?.take(range.end - range.start);
        io::copy(&mut part, output)?;
        Ok(())
    }
}
