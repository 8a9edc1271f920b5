//! The RON scene file. `docs/scenes.md` is its reference.

pub(crate) mod numbers;
mod tree;

pub(crate) use tree::Tree;

use crate::options::{self, Changes};
use crate::{Error, PolicyChoice};
use numbers::{Count, LatencyText};
use serde::Deserialize;
use serde::de::IgnoredAny;
use std::path::{Path, PathBuf};
use throng::policies::text;

const VERSION: u64 = 1;

#[derive(Deserialize)]
#[serde(rename = "Scene", deny_unknown_fields)]
struct Contents {
    #[serde(rename = "version")]
    _version: IgnoredAny,
    scene: String,
    agents: Option<Count<{ *options::AGENTS.start() }, { *options::AGENTS.end() }>>,
    ticks: Option<Count<{ *options::TICKS.start() }, { *options::TICKS.end() }>>,
    seed: Option<Count<0, { u64::MAX }>>,
    policy: Option<String>,
    opponent: Option<String>,
    threads: Option<Count<0, { *options::THREADS.end() }>>,
    period: Option<Count<{ *options::PERIOD.start() }, { *options::PERIOD.end() }>>,
    latency: Option<LatencyText>,
    greedy: Option<bool>,
    precision: Option<String>,
    aligned: Option<bool>,
    max_decisions: Option<Count<{ *options::AGENTS.start() }, { *options::AGENTS.end() }>>,
    budget_us: Option<Count<{ *options::BUDGET_US.start() }, { *options::BUDGET_US.end() }>>,
    lockstep: Option<bool>,
    realtime: Option<bool>,
    #[serde(rename = "parameters")]
    _parameters: Option<IgnoredAny>,
}

/// A scene file that has been checked, but for its parameters.
pub(crate) struct SceneFile {
    tree: Tree,
    folder: PathBuf,
    contents: Contents,
}

impl SceneFile {
    pub(crate) fn read(path: &Path) -> Result<Self, Error> {
        let name = path.display().to_string();
        let text = text::read_limited(path, text::MAX_BYTES)
            .map_err(|cause| format!("cannot read it: {cause}"))
            .and_then(|bytes| text::decode(&bytes))
            .map_err(|cause| Error::Input(format!("{name}: {cause}")))?;
        Self::parse(name, text, path.parent().unwrap_or(Path::new("")))
    }

    pub(crate) fn parse(name: String, text: String, folder: &Path) -> Result<Self, Error> {
        let tree = Tree::of_file(name, text)?;
        // The version comes first, so that a newer file is reported as newer, whatever its keys.
        if let Some(version) = tree.get("version") {
            let Count::<0, { u32::MAX as u64 }>(number) = version.read()?;
            if number != VERSION {
                return Err(version.error(format_args!(
                    "the file has version {number}; this Throng reads version {VERSION}"
                )));
            }
        }
        Ok(Self { contents: tree.read()?, tree, folder: folder.to_owned() })
    }

    /// The name of the scene that this file is for.
    pub(crate) fn scene(&self) -> &str {
        &self.contents.scene
    }

    /// An error at the value of a key.
    pub(crate) fn error_at(&self, key: &str, cause: String) -> Error {
        self.tree.get(key).unwrap_or(&self.tree).error(cause)
    }

    pub(crate) fn parameters(&self) -> Tree {
        self.tree.get("parameters").cloned().unwrap_or_else(|| self.tree.emptied())
    }

    pub(crate) fn changes(&self) -> Result<Changes, Error> {
        let policy = |key, text: &Option<String>| {
            if text.as_ref().is_some_and(|text| text.contains(char::is_control)) {
                let cause = "the path holds an escape such as `\\n`; use `/`, or write `\\` twice";
                return Err(self.error_at(key, cause.to_owned()));
            }
            // Forward slashes work everywhere, so a file from Windows runs elsewhere too.
            let path = text.as_ref().map(|text| PathBuf::from(text.replace('\\', "/")));
            let choice = path.map(|path| PolicyChoice::parse(&path, &self.folder));
            choice.transpose().map_err(|cause| self.error_at(key, cause))
        };
        let file = &self.contents;
        let precision = file.precision.as_deref().map(options::parse_precision).transpose();
        Ok(Changes {
            agents: file.agents.map(|count| count.0),
            ticks: file.ticks.map(|count| count.0),
            seed: file.seed.map(|count| count.0),
            policy: policy("policy", &file.policy)?,
            opponent: policy("opponent", &file.opponent)?,
            threads: file.threads.map(|count| count.0),
            period: file.period.map(|count| count.0),
            latency: file.latency.as_ref().map(|latency| latency.0),
            greedy: file.greedy,
            precision: precision.map_err(|cause| self.error_at("precision", cause))?,
            kernel: None,
            aligned: file.aligned,
            max_decisions: file.max_decisions.map(|count| count.0),
            budget_us: file.budget_us.map(|count| count.0),
            lockstep: file.lockstep,
            realtime: file.realtime,
        })
    }
}
