//! Leaves a manifest with a run of `mlagents-learn`, whose own export cannot hold one.

use crate::training::{LaunchArguments, Rows};
use std::io::{self, Write};
use std::path::{Path, PathBuf};
use throng_policies::game_manifest;

/// The trainer's `run_logs`. A manifest beside the export would be one that the user may have edited.
pub(super) struct ManifestFolder {
    folder: PathBuf,
    launch: LaunchArguments,
}

impl ManifestFolder {
    pub(super) fn of(launch: &LaunchArguments) -> Option<Self> {
        let folder = std::path::absolute(launch.log_file()?).ok()?.parent()?.to_owned();
        Some(Self { folder, launch: launch.clone() })
    }

    /// A failure is no reason to stop training, so it only goes to the log file.
    pub(super) fn write(&self, rows: &Rows) {
        let path = self.folder.join(format!("{}.manifest.ron", rows.name()));
        let timing = rows.timing();
        let text = game_manifest(rows.spec(), timing.period, timing.latency.ticks());
        if let Err(cause) =
            self.keep_if_other(&path, &text).and_then(|()| self.replace(&path, &text))
        {
            self.launch.log(format_args!("warning: cannot write {}: {cause}", path.display()));
        }
    }

    /// A run that is resumed, or only played, may hold a model of the game as it was before.
    fn keep_if_other(&self, path: &Path, text: &str) -> io::Result<()> {
        let Ok(earlier) = std::fs::read_to_string(path) else { return Ok(()) };
        if earlier != text {
            let kept = path.with_added_extension("previous");
            self.replace(&kept, &earlier)?;
            self.launch.log(format_args!(
                "warning: the game has changed since this run last started, so a model from then needs {}",
                kept.display()
            ));
        }
        Ok(())
    }

    /// With `--num-envs`, several games write the same file at once.
    fn replace(&self, path: &Path, text: &str) -> io::Result<()> {
        let create = |path: &Path| std::fs::File::create_new(path);
        let mut file = tempfile::Builder::new().make_in(&self.folder, create)?;
        file.write_all(text.as_bytes())?;
        file.persist(path).map(drop).map_err(|failure| failure.error)
    }
}
