//! Writes a game's manifests for models that were trained elsewhere.

use super::files::{RunFiles, cannot_write, model_paths, write_atomically};
use crate::Engine;
use crate::error::{Error, require};
use crate::warnings::warn;
use std::path::Path;
use throng_policies::ModelSource;

/// Writes the manifest of each behaviour beside where training would put its model, and returns a
/// line about each.
///
/// # Errors
/// If one exists already, or cannot be written.
pub fn write_manifests(engine: &Engine, model: &Path) -> Result<String, Error> {
    let files = RunFiles::new(model)?;
    let names = Vec::from_iter(engine.behaviors().filter_map(|id| engine.name(id)));
    require!(!names.is_empty(), Incomplete, "the game has no behaviour once it has started up");
    let models = model_paths(files.out(), names.iter().copied());
    let paths = Vec::from_iter(models.iter().map(|model| ModelSource::manifest_path(model)));
    for path in &paths {
        require!(
            !path.try_exists().map_err(cannot_write(path))?,
            Duplicate,
            "{} already exists; remove it, or write under another name and copy `layout` across",
            path.display()
        );
    }
    let mut report = String::new();
    for (path, text) in paths.iter().zip(engine.behaviors().filter_map(|id| engine.manifest(id))) {
        write_atomically(path, text.as_bytes())?;
        report += &format!("Wrote {}.\n", path.display());
    }
    for model in models.iter().filter(|model| !model.exists()) {
        warn(format_args!(
            "there is no {}; the manifest counts only beside a model of that name",
            model.display()
        ));
    }
    Ok(report)
}
