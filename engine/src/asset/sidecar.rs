//! The files that go with a model, and reloading the model when only they change.
//!
//! Bevy watches the files that a load read, provided that both the reading and the load succeeded.
//! That leaves two cases: a manifest that is written later, and one that broke the first load.

use crate::pool::lock;
use crate::stats::Digest;
use bevy_asset::io::{AssetReaderError, Reader, VecReader};
use bevy_asset::{
    Asset, AssetLoader, AssetPath, AssetServer, Assets, Handle, LoadContext, ReadAssetBytesError,
};
use bevy_ecs::prelude::*;
use bevy_platform::collections::HashMap;
use bevy_reflect::TypePath;
use std::path::PathBuf;
use std::sync::{Arc, Mutex};

/// A digest of any file, as an asset that Bevy keeps up to date.
#[derive(Asset, TypePath, Clone, Copy, PartialEq)]
pub(super) struct Sidecar(u64);

impl Sidecar {
    fn of(bytes: &[u8]) -> Self {
        let (words, rest) = bytes.as_chunks();
        let digest = Digest::of_name("").words(words.iter().map(|&word| u64::from_le_bytes(word)));
        Self(digest.words(rest.iter().copied()).finish())
    }
}

#[derive(TypePath)]
pub(super) struct SidecarLoader;

impl AssetLoader for SidecarLoader {
    type Asset = Sidecar;
    type Settings = ();
    type Error = std::io::Error;

    async fn load(
        &self,
        reader: &mut dyn Reader,
        (): &(),
        _: &mut LoadContext<'_>,
    ) -> std::io::Result<Sidecar> {
        let mut bytes = Vec::new();
        reader.read_to_end(&mut bytes).await?;
        Ok(Sidecar::of(&bytes))
    }
}

struct Watched {
    path: AssetPath<'static>,
    /// What the load found in it.
    seen: Option<Sidecar>,
    handle: Option<Handle<Sidecar>>,
}

/// The files that one load looked for.
#[derive(Default)]
pub(super) struct Sidecars(Vec<Watched>);

impl Sidecars {
    /// A file in the model's own asset source, or `None` if it does not exist.
    pub(super) async fn read(
        &mut self,
        context: &mut LoadContext<'_>,
        file: PathBuf,
    ) -> Result<Option<Vec<u8>>> {
        let path =
            AssetPath::from_path_buf(file).with_source(context.path().source().clone_owned());
        let bytes = match context.read_asset_bytes(&path).await {
            Ok(bytes) => Some(bytes),
            Err(ReadAssetBytesError::AssetReaderError(AssetReaderError::NotFound(_))) => {
                // A nested load makes Bevy watch the path, and needs no file if it is given a reader.
                let mut nothing = VecReader::new(Vec::new());
                context
                    .load_builder()
                    .load_value_from_reader::<Sidecar>(&path, &mut nothing)
                    .await?;
                None
            }
            Err(cause) => Err(format!("cannot read {path}: {cause}"))?,
        };
        self.0.push(Watched { path, seen: bytes.as_deref().map(Sidecar::of), handle: None });
        Ok(bytes)
    }
}

/// The models whose latest load failed.
#[derive(Resource, Clone, Default)]
pub(super) struct FailedLoads(Arc<Mutex<HashMap<AssetPath<'static>, Sidecars>>>);

impl FailedLoads {
    pub(super) fn note(&self, model: &AssetPath<'static>, failed_with: Option<Sidecars>) {
        let mut failed = lock(&self.0);
        match failed_with {
            Some(sidecars) => failed.insert(model.clone(), sidecars),
            None => failed.remove(model),
        };
    }
}

/// Reloads a model that has never loaded, when one of its other files changes.
pub(super) fn retry_failed_loads(
    failed: Res<FailedLoads>,
    server: Res<AssetServer>,
    (models, sidecars): (Res<Assets<super::ModelAsset>>, Res<Assets<Sidecar>>),
) {
    let mut to_reload = Vec::new();
    lock(&failed.0).retain(|model, Sidecars(files)| {
        let has_never_loaded = |handle| !models.contains(&handle);
        if !server.watching_for_changes() || !server.get_handle(model).is_some_and(has_never_loaded)
        {
            return false;
        }
        let mut has_changed = false;
        for Watched { path, seen, handle } in files {
            let now = sidecars.get(&*handle.get_or_insert_with(|| server.load(&*path))).copied();
            has_changed |= now.is_some() && std::mem::replace(seen, now) != now;
        }
        to_reload.extend(has_changed.then(|| model.clone()));
        true
    });
    // With no threads, a load runs at once, and needs the lock.
    to_reload.into_iter().for_each(|model| server.reload(model));
}
