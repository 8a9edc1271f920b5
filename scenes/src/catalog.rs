//! The scenes that a program knows, and opening one by name or by file.

use crate::balance::Balance;
use crate::corridor::Corridor;
use crate::file::{SceneFile, Tree};
use crate::forage::Forage;
use crate::pendulum::Pendulum;
use crate::recall::Recall;
use crate::scene::AnyScene;
use crate::skirmish::Skirmish;
use crate::tuning::Tuning;
use crate::{Error, Options, Scene};
use std::path::Path;
use std::sync::Arc;
use throng::policies::text;

/// A scene with its parameters, ready to be run any number of times.
#[derive(Clone)]
pub struct LoadedScene {
    /// The options from its file. Change them before starting a run.
    pub options: Options,
    pub(crate) entry: Entry,
    pub(crate) scene: Arc<dyn AnyScene>,
    pub(crate) parameters: Tree,
    pub(crate) tuning: Tuning,
    /// How many agents to train with, if that is not `options.agents`.
    #[cfg_attr(not(feature = "cli"), expect(dead_code, reason = "only the command trains"))]
    pub(crate) training_agents: Option<usize>,
}

impl LoadedScene {
    /// Changes one parameter, as `--set KEY=VALUE` does. Dots in the key lead into nested
    /// parameters. The value is RON, but a string needs no quotes.
    ///
    /// # Errors
    /// If the scene has no such parameter, or refuses the value. Nothing changes then.
    pub fn set(&mut self, key: &str, value: &str) -> Result<(), Error> {
        let changed = |value: &str| {
            let parameters = self.parameters.clone().under(Tree::of_setting(key, value)?);
            Ok::<_, Error>(((self.entry.read)(&parameters)?, parameters))
        };
        (self.scene, self.parameters) =
            changed(value).or_else(|error| changed(&format!("{value:?}")).map_err(|_| error))?;
        Ok(())
    }
}

/// The constants of a [`Scene`], and the way to make one.
#[derive(Clone, Copy)]
pub(crate) struct Entry {
    pub(crate) name: &'static str,
    pub(crate) summary: &'static str,
    pub(crate) ron: &'static str,
    pub(crate) training: &'static str,
    training_agents: Option<usize>,
    pub(crate) ticks_per_second: u32,
    pub(crate) max_agents: usize,
    pub(crate) has_opponent: bool,
    pub(crate) fixed: &'static [&'static str],
    read: fn(&Tree) -> Result<Arc<dyn AnyScene>, Error>,
}

impl Entry {
    fn load(self, file: Option<&SceneFile>) -> Result<LoadedScene, Error> {
        let own = SceneFile::parse(
            format!("the built-in {}.ron", self.name),
            self.ron.into(),
            Path::new(""),
        )?;
        let (mut options, mut parameters) =
            (Options::default().with(own.changes()?), own.parameters());
        let mut training_agents = self.training_agents;
        if let Some(file) = file {
            let changes = file.changes()?;
            if changes.agents.is_some() {
                training_agents = None;
            }
            options = options.with(changes);
            parameters = parameters.under(file.parameters());
            self.check(&options).map_err(|(key, cause)| file.error_at(key, cause))?;
        }
        let (scene, tuning) = ((self.read)(&parameters)?, Tuning::default());
        Ok(LoadedScene { options, entry: self, scene, parameters, tuning, training_agents })
    }

    /// Checks the options against this scene's own limits. An error has the option's key.
    pub(crate) fn check(&self, options: &Options) -> Result<(), (&'static str, String)> {
        let (name, agents, most) = (self.name, options.agents, self.max_agents);
        if agents > most {
            Err(("agents", format!("{agents} agents are past the limit of {most} for `{name}`")))
        } else if options.opponent.is_some() && !self.has_opponent {
            Err(("opponent", format!("`{name}` has no second team for an opponent to play")))
        } else {
            Ok(())
        }
    }
}

/// A set of scenes. The default is empty.
#[derive(Default)]
pub struct Catalog {
    pub(crate) entries: Vec<Entry>,
}

impl Catalog {
    /// Throng's own scenes.
    pub fn builtin() -> Self {
        Self::default()
            .with::<Balance>()
            .with::<Corridor>()
            .with::<Forage>()
            .with::<Skirmish>()
            .with::<Recall>()
            .with::<Pendulum>()
    }

    /// Adds a scene, in place of any other of its name.
    #[must_use]
    pub fn with<S: Scene>(mut self) -> Self {
        self.entries.retain(|entry| entry.name != S::NAME);
        self.entries.push(Entry {
            name: S::NAME,
            summary: S::SUMMARY,
            ron: S::RON,
            training: S::TRAINING,
            training_agents: S::TRAINING_AGENTS,
            ticks_per_second: S::TICKS_PER_SECOND.max(1),
            max_agents: S::MAX_AGENTS,
            has_opponent: S::HAS_OPPONENT,
            fixed: S::FIXED_PARAMETERS,
            read: |parameters| Ok(Arc::new(parameters.read::<S>()?)),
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
            Ok(entry) => entry.load(None),
            Err(cause) if is_bare_word(path) && !path.is_file() => Err(Error::Input(cause)),
            Err(_) => {
                let file = SceneFile::read(path)?;
                let entry = self.find(file.scene());
                entry.map_err(|cause| file.error_at("scene", cause))?.load(Some(&file))
            }
        }
    }

    pub(crate) fn find(&self, name: &str) -> Result<&Entry, String> {
        let unknown = || text::unknown("scene", name, self.entries.iter().map(|entry| entry.name));
        self.entries.iter().find(|entry| entry.name == name).ok_or_else(unknown)
    }
}

/// Whether it is more likely a misspelt name than the path of a missing file.
pub(crate) fn is_bare_word(path: &Path) -> bool {
    path.extension().is_none() && path.components().count() <= 1
}
