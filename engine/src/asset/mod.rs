//! Policies as Bevy assets: loading a model with its other files, and keeping behaviours on the
//! latest one that works.

mod links;
mod loader;
mod renames;
mod sidecar;

pub(crate) use links::{AssetLinks, Swapper};
pub use links::{PolicyAssetSystems, PolicyLoaded};
pub use loader::ModelLoaderSettings;

use bevy_app::{App, PreUpdate};
use bevy_asset::{Asset, AssetApp, AssetServer};
use bevy_ecs::prelude::*;
use bevy_reflect::TypePath;
use std::sync::Arc;
use throng_policies::Model;

/// A compiled [`Model`], as `asset_server.load("ball.onnx")` gives it.
///
/// Give its handle to [`Behavior::policy_asset`](crate::Behavior::policy_asset).
#[derive(Asset, TypePath, Clone, Debug)]
pub struct ModelAsset(
    /// Each load has an allocation of its own, which tells it from the one before.
    Arc<Model>,
);

impl ModelAsset {
    /// The model.
    pub fn model(&self) -> &Model {
        &self.0
    }
}

impl From<Model> for ModelAsset {
    fn from(model: Model) -> Self {
        Self(Arc::new(model))
    }
}

/// Registers the asset type and its loaders. Returns whether it did, which it does not in an app
/// that has no asset server, or that has been set up already.
pub(crate) fn register(app: &mut App) -> bool {
    let world = app.world();
    if !world.contains_resource::<AssetServer>()
        || world.contains_resource::<sidecar::FailedLoads>()
    {
        return false;
    }
    let failed_loads = sidecar::FailedLoads::default();
    let files = renames::ModelFiles::default();
    let watchers = renames::Watchers::new(app.world_mut());
    let reloads =
        (sidecar::retry_failed_loads, renames::watch_new_sources, renames::reload_renamed_models);
    app.init_asset::<ModelAsset>()
        .init_asset::<sidecar::Sidecar>()
        .register_asset_loader(loader::ModelLoader::new(failed_loads.clone(), files.clone()))
        .register_asset_loader(sidecar::SidecarLoader)
        .insert_resource(failed_loads)
        .insert_resource(files)
        .insert_resource(watchers)
        .add_message::<PolicyLoaded>()
        .add_systems(PreUpdate, reloads.chain().in_set(PolicyAssetSystems));
    true
}
