//! Reloading a model when one of its files, or a folder that holds one, is renamed into place.
//!
//! Careful tools write a file under another name and then rename it. Bevy's asset server ignores
//! that event, and takes every event from its watcher. So a source gets a second watcher here.

use super::ModelAsset;
use crate::pool::lock;
use async_channel::Receiver;
use bevy_asset::io::{AssetSourceBuilders, AssetSourceEvent, AssetSourceId, AssetWatcher};
use bevy_asset::{AssetLoadFailedEvent, AssetPath, AssetServer, AssetServerMode};
use bevy_ecs::prelude::*;
use bevy_platform::collections::{HashMap, HashSet};
use std::path::{Path, PathBuf};
use std::sync::{Arc, Mutex};

/// The files that each model's loads have looked for, its own among them.
#[derive(Resource, Clone, Default)]
pub(super) struct ModelFiles(Arc<Mutex<HashMap<AssetPath<'static>, HashSet<PathBuf>>>>);

impl ModelFiles {
    pub(super) fn note(&self, model: &AssetPath<'static>, file: &Path) {
        lock(&self.0).entry(model.clone()).or_default().insert(file.to_owned());
    }
}

/// Whether an event puts something new at `file`, without Bevy loading it again.
fn replaces_unnoticed(event: &AssetSourceEvent, file: &Path) -> bool {
    match event {
        AssetSourceEvent::RenamedAsset { new: path, .. }
        | AssetSourceEvent::RenamedFolder { new: path, .. }
        | AssetSourceEvent::RenamedMeta { new: path, .. }
        | AssetSourceEvent::AddedFolder(path)
        | AssetSourceEvent::AddedMeta(path) => file.starts_with(path),
        // Bevy sees to the file itself, but takes a new link to its folder for another file.
        AssetSourceEvent::AddedAsset(path) => file.starts_with(path) && file != path,
        _ => false,
    }
}

struct Watcher {
    /// It is dropped first, since it expects a receiver for as long as it runs.
    _running: Box<dyn AssetWatcher>,
    events: Receiver<AssetSourceEvent>,
}

impl Watcher {
    /// Another of the watcher that the server has for this source, if it has one.
    fn start(
        source: &AssetSourceId<'static>,
        server: &AssetServer,
        builders: &mut AssetSourceBuilders,
    ) -> Option<Self> {
        let built = server.get_source(source).ok()?;
        let builder = builders.get_mut(source)?;
        let (servers_events, make_watcher) = match server.mode() {
            AssetServerMode::Unprocessed => (built.event_receiver(), &mut builder.watcher),
            AssetServerMode::Processed => {
                (built.processed_event_receiver(), &mut builder.processed_watcher)
            }
        };
        servers_events?;
        let (sender, events) = async_channel::unbounded();
        Some(Self { _running: make_watcher.as_mut()?(sender)?, events })
    }
}

/// The default source, and each other that a model has come from. Not all of them can be watched.
#[derive(Resource, Default)]
pub(super) struct Watchers(HashMap<AssetSourceId<'static>, Option<Watcher>>);

impl Watchers {
    /// Starts on the default source at once, so that no rename before the first frame is missed.
    pub(super) fn new(world: &mut World) -> Self {
        let mut watchers = Self::default();
        let server = world.resource::<AssetServer>().clone();
        if let Some(mut builders) = world.get_resource_mut::<AssetSourceBuilders>() {
            watchers.watch(&AssetSourceId::Default, &server, &mut builders);
        }
        watchers
    }

    fn watch(
        &mut self,
        source: &AssetSourceId<'_>,
        server: &AssetServer,
        builders: &mut AssetSourceBuilders,
    ) {
        if !self.0.keys().any(|known| known == source) {
            let source = source.clone_owned();
            let watcher = Watcher::start(&source, server, builders);
            self.0.insert(source, watcher);
        }
    }
}

pub(super) fn watch_new_sources(
    files: Res<ModelFiles>,
    server: Res<AssetServer>,
    mut builders: If<ResMut<AssetSourceBuilders>>,
    mut watchers: ResMut<Watchers>,
    mut failures: MessageReader<AssetLoadFailedEvent<ModelAsset>>,
) {
    // The loader never hears of a model whose file is missing.
    for failure in failures.read() {
        files.note(&failure.path, failure.path.path());
    }
    for model in lock(&files.0).keys() {
        watchers.watch(model.source(), &server, builders.bypass_change_detection());
    }
}

pub(super) fn reload_renamed_models(
    files: Res<ModelFiles>,
    server: Res<AssetServer>,
    watchers: Res<Watchers>,
) {
    let mut to_reload = HashSet::new();
    for (source, watcher) in &watchers.0 {
        let Some(watcher) = watcher else { continue };
        while let Ok(event) = watcher.events.try_recv() {
            for (model, files) in lock(&files.0).iter() {
                let is_replaced = files.iter().any(|file| replaces_unnoticed(&event, file));
                if is_replaced && model.source() == source {
                    to_reload.insert(model.clone());
                }
            }
        }
    }
    // With no threads, a load runs at once, and needs the lock.
    for model in to_reload {
        server.reload(model);
    }
}
