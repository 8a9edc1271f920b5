//! A demonstration file that is being written, and is whole after every commit.

use super::run::{Run, SpillFile, Totals};
use super::{HEADER_BYTES, Header, VERSION};
use prost::Message;
use std::fs::File;
use std::io::{self, BufWriter, Seek, SeekFrom, Write};
use std::path::{Path, PathBuf};

pub(super) struct DemoFile {
    path: PathBuf,
    writer: BufWriter<File>,
    /// It is 0 until [`Self::begin`].
    length: u64,
    /// The length that the header accounts for.
    committed_length: u64,
    totals: Totals,
    /// Whether the writer stands at `length`. After an error it may not.
    is_at_end: bool,
}

impl DemoFile {
    pub(super) fn create(path: PathBuf) -> io::Result<Self> {
        let writer = BufWriter::new(File::create_new(&path)?);
        let totals = Totals::default();
        Ok(Self { path, writer, length: 0, committed_length: 0, totals, is_at_end: true })
    }

    pub(super) fn path(&self) -> &Path {
        &self.path
    }

    pub(super) fn length(&self) -> u64 {
        self.length
    }

    pub(super) fn has_steps(&self) -> bool {
        self.totals.steps > 0
    }

    /// Writes the encoded description of the behaviour, which comes before all records.
    pub(super) fn begin(&mut self, brain: &[u8]) -> io::Result<()> {
        self.writer.write_all(&self.header())?;
        self.writer.write_all(brain)?;
        self.length = (HEADER_BYTES + brain.len()) as u64;
        Ok(())
    }

    /// Moves a run's records into the file. On an error the run keeps them, for another try.
    pub(super) fn append(&mut self, run: &mut Run, spill: &mut SpillFile) -> io::Result<()> {
        if !self.is_at_end {
            self.writer.seek(SeekFrom::Start(self.length))?;
        }
        self.is_at_end = false;
        run.write_to(&mut self.writer, spill)?;
        self.is_at_end = true;
        self.length += run.length();
        self.totals.add(run.totals());
        *run = Run::default();
        Ok(())
    }

    /// The records go first and their count after, so a crash in between loses only the newest.
    pub(super) fn commit(&mut self) -> io::Result<()> {
        if self.committed_length < self.length {
            self.is_at_end = false;
            self.writer.seek(SeekFrom::Start(0))?;
            self.writer.write_all(&self.header())?;
            self.writer.flush()?;
            self.committed_length = self.length;
        }
        Ok(())
    }

    pub(super) fn sync(&self) -> io::Result<()> {
        self.writer.get_ref().sync_all()
    }

    fn header(&self) -> Vec<u8> {
        let Totals { steps, episodes, reward } = self.totals;
        let stem = self.path.file_stem().unwrap_or_default().to_string_lossy();
        // With the largest counts, this many letters still fit.
        let name = stem.chars().filter(char::is_ascii_alphanumeric).take(11).collect();
        let mean_reward = (reward / f64::from(episodes.max(1))) as f32;
        let header = Header { version: VERSION, name, steps, episodes, mean_reward };
        let mut bytes = header.encode_length_delimited_to_vec();
        bytes.resize(HEADER_BYTES, 0);
        bytes
    }
}
