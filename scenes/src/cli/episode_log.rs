//! `throng run --episode-log`: a CSV row for each finished episode.

use crate::{Error, ScoredEpisode, Simulation};
use std::fs::File;
use std::path::{Path, PathBuf};
use throng::{Episode, Outcome};

const COLUMNS: [&str; 9] =
    ["tick", "agent", "episode", "team", "reward", "group_reward", "length", "outcome", "won"];

pub(super) struct EpisodeLog {
    path: PathBuf,
    writer: csv::Writer<File>,
}

fn error(path: &Path, cause: impl std::fmt::Display) -> Error {
    Error::Input(format!("cannot write the episode log {}: {cause}", path.display()))
}

impl EpisodeLog {
    /// Replaces any file at `path`, unless it is one of the run's `inputs` or may belong to one.
    pub(super) fn create<'a>(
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
        let opened = csv::Writer::from_path(&path).and_then(|mut writer| {
            writer.write_record(COLUMNS)?;
            writer.flush()?;
            Ok(writer)
        });
        Ok(Self { writer: opened.map_err(|cause| error(&path, cause))?, path })
    }

    /// Adds the last tick's episodes. They are flushed, so a run that is killed keeps them.
    pub(super) fn write(&mut self, simulation: &Simulation) -> Result<(), Error> {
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
