//! `throng run --episode-log`: a CSV row for each finished episode.

use crate::{Error, ScoredEpisode, Simulation};
use std::fs::File;
use std::io;
use std::path::{Path, PathBuf};
use throng::{Episode, Outcome};

const COLUMNS: [&str; 9] =
    ["tick", "agent", "episode", "team", "reward", "group_reward", "length", "outcome", "won"];

/// A log that is dropped before it has begun leaves things as they were.
pub(super) struct EpisodeLog {
    path: PathBuf,
    writer: csv::Writer<File>,
    /// Whether there was no file before this run.
    is_new: bool,
    has_begun: bool,
}

fn error(path: &Path, cause: impl std::fmt::Display) -> Error {
    Error::Input(format!("cannot write the episode log {}: {cause}", path.display()))
}

impl EpisodeLog {
    /// Opens `path` and keeps its contents. It refuses one of the run's `inputs`, or a file that
    /// may belong to one.
    pub(super) fn open<'a>(
        path: PathBuf,
        mut inputs: impl Iterator<Item = &'a Path>,
    ) -> Result<Self, Error> {
        if let Ok(target) = path.canonicalize()
            && inputs.any(|input| input.canonicalize().is_ok_and(|input| input == target))
        {
            return Err(error(&path, "this run reads that file"));
        }
        let is_model_part = |end: &std::ffi::OsStr| {
            ["onnx", "data", "ron", "demo"].iter().any(|known| end.eq_ignore_ascii_case(known))
        };
        if path.exists() && path.extension().is_some_and(is_model_part) {
            return Err(error(
                &path,
                "it would replace a model, its weights, a RON file or a demonstration",
            ));
        }
        let is_new = !path.exists();
        let opened = File::options().write(true).create(true).truncate(false).open(&path);
        let file = opened.map_err(|cause| error(&path, cause))?;
        Ok(Self { path, writer: csv::Writer::from_writer(file), is_new, has_begun: false })
    }

    /// Replaces the file's contents by the header, unless it has done so already.
    pub(super) fn begin(&mut self) -> Result<(), Error> {
        if !self.has_begun {
            self.write_header().map_err(|cause| error(&self.path, cause))?;
            self.has_begun = true;
        }
        Ok(())
    }

    fn write_header(&mut self) -> io::Result<()> {
        let file = self.writer.get_ref();
        // A pipe or a terminal has no length.
        if file.metadata()?.is_file() {
            file.set_len(0)?;
        }
        self.writer.write_record(COLUMNS)?;
        self.writer.flush()
    }

    /// Adds the last tick's episodes. They are flushed, so a run that is killed keeps them.
    pub(super) fn write(&mut self, simulation: &Simulation) -> Result<(), Error> {
        if simulation.episodes().next().is_none() {
            return Ok(());
        }
        self.begin()?;
        let tick = simulation.ticks_run();
        let mut write_all = || {
            for ScoredEpisode { episode, agent, number, is_win, .. } in simulation.episodes() {
                let Episode { team, reward, group_reward, ticks, outcome, .. } = episode;
                let outcome = if outcome == Outcome::Ended { "ended" } else { "interrupted" };
                let won = u8::from(is_win);
                let row = (tick, agent, number, team, reward, group_reward, ticks, outcome, won);
                self.writer.serialize(row)?;
            }
            Ok::<_, csv::Error>(self.writer.flush()?)
        };
        write_all().map_err(|cause| error(&self.path, cause))
    }
}

impl Drop for EpisodeLog {
    fn drop(&mut self) {
        if self.is_new && !self.has_begun {
            // If the path is a link, the new file is its target.
            drop(self.path.canonicalize().and_then(std::fs::remove_file));
        }
    }
}
