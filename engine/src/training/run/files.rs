//! Where a run's files go, and how they are replaced.

use crate::error::{Error, Result, require};
use crate::warnings::warn;
use std::fs::{self, File};
use std::io::{self, Write};
use std::path::{Path, PathBuf};
use throng_policies::learning::Export;
use throng_policies::{Model, ModelSource};

const CHECKPOINT: &str = "checkpoint";
const LOG: &str = "log.csv";
const CURVE: &str = "curve.svg";
/// TensorBoard looks for files whose names begin with this.
const EVENTS: &str = "events.out.tfevents.";
pub(super) const PREVIOUS: &str = "previous";
const LOCK: &str = "lock";

/// For `ball.onnx`, everything but the model and its manifest is in the folder `ball.training`.
pub(in crate::training) struct RunFiles {
    out: PathBuf,
    folder: PathBuf,
}

impl RunFiles {
    pub(in crate::training) fn new(out: &Path) -> Result<Self> {
        require!(
            !out.is_dir(),
            Unsupported,
            "{} is a folder; the model needs the name of a file",
            out.display()
        );
        require!(
            out.extension().is_some_and(|extension| extension.eq_ignore_ascii_case("onnx")),
            Unsupported,
            "the model's name must end in `.onnx`, and `{}` does not",
            out.display()
        );
        Ok(Self { out: out.to_owned(), folder: out.with_extension("training") })
    }

    pub(in crate::training) fn out(&self) -> &Path {
        &self.out
    }

    pub(super) fn folder(&self) -> &Path {
        &self.folder
    }

    pub(super) fn checkpoint(&self) -> PathBuf {
        self.folder.join(CHECKPOINT)
    }

    pub(super) fn log(&self) -> PathBuf {
        self.folder.join(LOG)
    }

    pub(super) fn curve(&self) -> PathBuf {
        self.folder.join(CURVE)
    }

    /// A name that no earlier run has used. TensorBoard reads the files in the order of their names.
    pub(super) fn new_events(&self, unix_micros: u128) -> PathBuf {
        let (seconds, micros) = (unix_micros / 1_000_000, unix_micros % 1_000_000);
        self.folder.join(format!("{EVENTS}{seconds}.{micros:06}.throng"))
    }

    /// Makes the folder, and keeps other runs out of it for as long as the result is open.
    pub(in crate::training) fn claim(&self) -> Result<File> {
        fs::create_dir_all(&self.folder).map_err(cannot_write(&self.folder))?;
        let path = self.folder.join(LOCK);
        let lock = File::create(&path).map_err(cannot_write(&path))?;
        // A file system that has no locks gives some other error, and is no reason to stop.
        require!(
            !matches!(lock.try_lock(), Err(fs::TryLockError::WouldBlock)),
            InUse,
            "another run is training {}; wait for it, or give another `--out`",
            self.out.display()
        );
        // It is better to learn now than at the end that the model's own folder is read-only.
        let trial = temporary_path(&self.out);
        File::create(&trial)
            .and_then(|_| fs::remove_file(&trial))
            .map_err(cannot_write(&self.out))?;
        Ok(lock)
    }

    /// Writes a model and its manifest, if they load.
    pub(in crate::training) fn write_model(&self, export: &Export, path: &Path) -> Result<Model> {
        let model = export.load(&path.display().to_string()).map_err(Error::training)?;
        let manifest_path = ModelSource::manifest_path(path);
        if let Err(error) = self.keep_copy(path).and_then(|()| self.keep_copy(&manifest_path)) {
            warn(format_args!("there is no copy of the model that is being replaced: {error}"));
        }
        // The manifest goes first, so that a game which is watching the model finds both when it reloads.
        write_atomically(&manifest_path, export.manifest.as_bytes())?;
        write_atomically(path, &export.onnx)?;
        Ok(model)
    }

    /// Copies a model or a manifest that is about to be replaced, if there is one, to `previous`.
    fn keep_copy(&self, path: &Path) -> Result {
        if !path.is_file() {
            return Ok(());
        }
        let previous = self.folder.join(PREVIOUS);
        let copy = previous.join(path.file_name().unwrap_or_default());
        fs::create_dir_all(&previous).map_err(cannot_write(&previous))?;
        fs::copy(path, &copy).map(drop).map_err(cannot_write(&copy))
    }

    /// Empties the folder for a fresh run. A run that has a checkpoint is kept, in `previous`.
    pub(super) fn set_aside_last_run(&self) -> Result {
        let previous = self.folder.join(PREVIOUS);
        let set_aside = || {
            if !self.checkpoint().exists() {
                return run_files(&self.folder)?.iter().try_for_each(fs::remove_file);
            }
            fs::create_dir_all(&previous)?;
            run_files(&previous)?.iter().try_for_each(fs::remove_file)?;
            for path in run_files(&self.folder)? {
                fs::rename(&path, previous.join(path.file_name().unwrap_or_default()))?;
            }
            Ok(())
        };
        set_aside().map_err(cannot_write(&self.folder))
    }
}

/// The files in a folder that a run has written.
fn run_files(folder: &Path) -> io::Result<Vec<PathBuf>> {
    let mut paths = Vec::new();
    for entry in folder.read_dir()? {
        let entry = entry?;
        let name = entry.file_name().to_string_lossy().into_owned();
        let is_events = name.starts_with(EVENTS) && name.ends_with(".throng");
        if is_events || [CHECKPOINT, LOG, CURVE].contains(&&*name) {
            paths.push(entry.path());
        }
    }
    Ok(paths)
}

/// The file of each behaviour's model. With several, `ball.onnx` becomes `ball.NAME.onnx`.
pub(in crate::training) fn model_paths<'a>(
    out: &Path,
    names: impl ExactSizeIterator<Item = &'a str>,
) -> Vec<PathBuf> {
    if names.len() == 1 { vec![out.to_owned()] } else { named_model_paths(out, names) }
}

pub(in crate::training) fn named_model_paths<'a>(
    out: &Path,
    names: impl Iterator<Item = &'a str>,
) -> Vec<PathBuf> {
    let mut taken = Vec::new();
    let path_for = |name: &str| {
        let mut plain = name.replace(|letter: char| !letter.is_alphanumeric(), "_");
        // Some file systems ignore case.
        while taken.contains(&plain.to_lowercase()) {
            plain.push('_');
        }
        taken.push(plain.to_lowercase());
        out.with_extension(format!("{plain}.onnx"))
    };
    names.map(path_for).collect()
}

fn temporary_path(path: &Path) -> PathBuf {
    path.with_added_extension("tmp")
}

/// Whatever happens to the process, the file is either as it was or whole.
pub(super) fn write_atomically(path: &Path, bytes: &[u8]) -> Result {
    let temporary = temporary_path(path);
    let write = || {
        let mut file = File::create(&temporary)?;
        file.write_all(bytes)?;
        file.sync_all()?;
        drop(file);
        fs::rename(&temporary, path)
    };
    write().inspect_err(|_| drop(fs::remove_file(&temporary))).map_err(cannot_write(path))
}

pub(super) fn cannot_write<E: std::fmt::Display>(path: &Path) -> impl Fn(E) -> Error {
    move |cause| Error::training(format!("cannot write {}: {cause}", path.display()))
}
