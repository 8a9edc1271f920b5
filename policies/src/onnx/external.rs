//! Weights that are kept in files beside the model.

use super::Document;
use super::other_formats::explain_stand_in;
use crate::error::{Result, ensure, error};
use crate::{limits, text};
use bytes::Bytes;
use std::collections::{BTreeMap, BTreeSet};
use std::path::{Component, Path};

/// The contents of external files, by the name that the model gives them.
#[derive(Clone, Default)]
pub(crate) struct ExternalFiles(pub(crate) BTreeMap<String, Bytes>);

impl Document {
    /// The names of the external files that the model refers to.
    pub(crate) fn external_files(&self) -> BTreeSet<String> {
        let inline =
            self.nodes.iter().filter_map(|node| node.attributes.get("value")?.tensor().ok());
        self.weights
            .values()
            .cloned()
            .chain(inline)
            .filter_map(|tensor| Some(tensor.external?.file))
            .collect()
    }
}

impl ExternalFiles {
    /// Reads the files that `document` names. They must lie inside `folder`.
    pub(crate) fn read(document: &Document, folder: &Path) -> Result<Self> {
        let mut files = Self::default();
        for name in document.external_files() {
            let outside =
                || error!(Invalid, "the external weights `{name}` lie outside the model's folder");
            let unreadable = |cause| {
                error!(
                    Io,
                    "cannot read the external weights `{name}`, which must be kept beside the model: {cause}"
                )
            };
            let relative = name.replace('\\', "/");
            if !Path::new(&relative)
                .components()
                .all(|part| matches!(part, Component::Normal(_) | Component::CurDir))
            {
                return Err(outside());
            }
            let path = folder.join(relative).canonicalize().map_err(unreadable)?;
            if !path.starts_with(folder.canonicalize().map_err(unreadable)?) {
                return Err(outside());
            }
            ensure!(path.is_file(), Io, "the external weights `{name}` are not a regular file");
            let bytes = text::read_limited(&path, limits::FILE_BYTES - files.bytes() as u64)
                .map_err(unreadable)?;
            files.0.insert(name, bytes.into());
        }
        Ok(files)
    }

    pub(crate) fn bytes(&self) -> usize {
        self.0.values().map(Bytes::len).sum()
    }

    pub(super) fn part(&self, name: &str, offset: usize, length: usize) -> Result<Bytes> {
        let missing = || {
            error!(
                Io,
                "its weights are in the external file `{name}`; give that to `ModelSource::external_file`"
            )
        };
        let file = self.0.get(name).ok_or_else(missing)?;
        let end = offset.saturating_add(length);
        if let Some(advice) = explain_stand_in(file) {
            return Err(error!(Format, "the external weights `{name}`: {advice}"));
        }
        ensure!(
            end <= file.len(),
            Format,
            "the external weights `{name}` are truncated: they have {} bytes and need at least {end}",
            file.len()
        );
        Ok(file.slice(offset..end))
    }
}
