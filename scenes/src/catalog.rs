//! The scenes that a program knows, and opening one by name or by file.

use crate::balance::Balance;
use crate::file::SceneText;
use crate::{Error, Launch, Options, PolicyChoice, Scene};
use bevy_app::App;
use std::path::{Path, PathBuf};
use std::sync::Arc;
use throng::policies::text;
use throng::{Model, RandomPolicy};

/// A scene with its parameters, ready to be run any number of times.
#[derive(Clone)]
pub struct LoadedScene {
    /// The options from its file. Change them before starting a run.
    pub options: Options,
    pub(crate) name: &'static str,
    pub(crate) ticks_per_second: u32,
    pub(crate) build: Arc<dyn Fn(&mut App, &Options) -> Result<(), Error> + Send + Sync>,
}

pub(crate) struct Entry {
    pub(crate) name: &'static str,
    pub(crate) summary: &'static str,
    pub(crate) ron: &'static str,
    load: fn(Option<&SceneText>) -> Result<LoadedScene, Error>,
}

/// A set of scenes. The default is empty.
#[derive(Default)]
pub struct Catalog {
    pub(crate) entries: Vec<Entry>,
}

impl Catalog {
    /// Throng's own scenes.
    pub fn builtin() -> Self {
        Self::default().with::<Balance>()
    }

    /// Adds a scene, in place of any other of its name.
    #[must_use]
    pub fn with<S: Scene>(mut self) -> Self {
        self.entries.retain(|entry| entry.name != S::NAME);
        self.entries.push(Entry {
            name: S::NAME,
            summary: S::SUMMARY,
            ron: S::RON,
            load: load::<S>,
        });
        self
    }

    /// Opens a scene by its name, or by the path of a RON file.
    ///
    /// # Errors
    /// If there is no such scene or file, or the file has a mistake.
    pub fn open(&self, scene: impl AsRef<Path>) -> Result<LoadedScene, Error> {
        let path = scene.as_ref();
        match self.find(&path.to_string_lossy()) {
            Ok(entry) => (entry.load)(None),
            Err(_)
                if path.extension().is_some()
                    || path.components().count() > 1
                    || path.is_file() =>
            {
                let file = SceneText::read(path)?;
                let name = file.scene()?;
                (self
                    .find(&name)
                    .map_err(|cause| file.error_at(&format!("\"{name}\""), &cause))?
                    .load)(Some(&file))
            }
            Err(cause) => Err(Error::Input(cause)),
        }
    }

    pub(crate) fn find(&self, name: &str) -> Result<&Entry, String> {
        let unknown = || text::unknown("scene", name, self.entries.iter().map(|entry| entry.name));
        self.entries.iter().find(|entry| entry.name == name).ok_or_else(unknown)
    }
}

fn load<S: Scene>(file: Option<&SceneText>) -> Result<LoadedScene, Error> {
    let own = SceneText {
        name: format!("{}.ron", S::NAME),
        folder: PathBuf::new(),
        text: S::RON.to_owned(),
    };
    let (mut options, mut scene) = (Options::default(), S::default());
    for file in [&own].into_iter().chain(file) {
        let (changes, parameters) = file.contents()?;
        (options, scene) = (options.with(changes), parameters.unwrap_or(scene));
    }
    let build = move |app: &mut App, options: &Options| {
        let policy = match &options.policy {
            PolicyChoice::Default => scene.default_policy()?,
            PolicyChoice::Scripted => scene.scripted_policy(),
            PolicyChoice::Random => Arc::new(RandomPolicy),
            PolicyChoice::File(path) => Arc::new(Model::load(path)?),
        };
        scene.build(app, &Launch { options, policy })
    };
    Ok(LoadedScene {
        options,
        name: S::NAME,
        ticks_per_second: S::TICKS_PER_SECOND.max(1),
        build: Arc::new(build),
    })
}
