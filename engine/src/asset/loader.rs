//! Reads a model, its manifest and its external weights from an asset source, and compiles them.

use super::ModelAsset;
use super::renames::ModelFiles;
use super::sidecar::{FailedLoads, Sidecars};
use crate::trace::span;
use bevy_asset::io::Reader;
use bevy_asset::{AssetLoader, LoadContext};
use bevy_ecs::error::{BevyError, Result};
use bevy_reflect::TypePath;
use bevy_tasks::AsyncComputeTaskPool;
use serde::{Deserialize, Serialize};
use std::path::{Component, Path};
use throng_policies::{ModelSource, Precision, text};

/// How an `.onnx` asset is loaded. Set it in a `.meta` file, or with the asset server's
/// `load_builder().with_settings(..)`.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(default, deny_unknown_fields)]
#[non_exhaustive]
pub struct ModelLoaderSettings {
    /// The arithmetic of the large dense layers. The default is `F32`.
    pub precision: Precision,
    /// Whether to look for a manifest, as by default. Turn it off if the model has none and your
    /// web host answers for a missing file with anything but 403 or 404.
    pub read_manifest: bool,
}

impl Default for ModelLoaderSettings {
    fn default() -> Self {
        Self { precision: Precision::default(), read_manifest: true }
    }
}

#[derive(TypePath)]
#[type_path = "throng"]
pub(super) struct ModelLoader {
    /// One load runs at a time, so that a slow one cannot land on top of a later one.
    turn: async_lock::Mutex<()>,
    failed_loads: FailedLoads,
    files: ModelFiles,
}

impl ModelLoader {
    pub(super) fn new(failed_loads: FailedLoads, files: ModelFiles) -> Self {
        Self { turn: async_lock::Mutex::new(()), failed_loads, files }
    }
}

impl AssetLoader for ModelLoader {
    type Asset = ModelAsset;
    type Settings = ModelLoaderSettings;
    type Error = BevyError;

    async fn load(
        &self,
        reader: &mut dyn Reader,
        settings: &ModelLoaderSettings,
        context: &mut LoadContext<'_>,
    ) -> Result<ModelAsset> {
        self.files.note(context.path(), context.path().path());
        let _turn = self.turn.lock().await;
        let mut sidecars = Sidecars::default();
        let outcome = load(reader, settings, context, &mut sidecars, &self.files).await;
        self.failed_loads.note(context.path(), outcome.is_err().then_some(sidecars));
        outcome
    }

    fn extensions(&self) -> &[&str] {
        &["onnx"]
    }
}

async fn load(
    reader: &mut dyn Reader,
    settings: &ModelLoaderSettings,
    context: &mut LoadContext<'_>,
    sidecars: &mut Sidecars,
    files: &ModelFiles,
) -> Result<ModelAsset> {
    let (path, mut bytes) = (context.path().path().to_owned(), Vec::new());
    reader.read_to_end(&mut bytes).await?;
    let mut source = ModelSource::from_bytes(&context.path().to_string(), bytes)?;
    for name in source.external_file_names() {
        let relative = name.replace('\\', "/");
        let mut file = path.parent().unwrap_or(Path::new("")).to_owned();
        for part in Path::new(&relative).components() {
            match part {
                Component::Normal(part) => file.push(part),
                Component::CurDir => {}
                _ => Err(format!("the external weights `{name}` lie outside the model's folder"))?,
            }
        }
        let missing =
            || format!("the external weights `{name}` are missing; keep them beside the model");
        files.note(context.path(), &file);
        let bytes = sidecars.read(context, file).await?.ok_or_else(missing)?;
        source = source.external_file(name, bytes);
    }
    if settings.read_manifest {
        let file = ModelSource::manifest_path(&path);
        files.note(context.path(), &file);
        if let Some(ron) = sidecars.read(context, file).await? {
            if text::is_web_page(&ron) {
                Err("the host sent a web page in place of the manifest; if the model has no \
                     manifest, turn off `read_manifest` in its loader settings")?;
            }
            source = source.manifest(ron)?;
        }
    }
    let source = source.precision(settings.precision);
    let compile = async move {
        span!("throng::compile", model = %path.display());
        source.compile()
    };
    // Loaders run on the pool for input and output, which may be a single thread.
    let model = match AsyncComputeTaskPool::try_get() {
        Some(pool) => pool.spawn(compile).await,
        None => compile.await,
    };
    Ok(model?.into())
}
