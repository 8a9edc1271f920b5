//! The RON scene file. `docs/command-line.md` is its reference.

use crate::options::{self, Changes, parse_count, parse_latency};
use crate::{Error, PolicyChoice};
use ron::value::RawValue;
use serde::Deserialize;
use serde::de::{self, DeserializeOwned, Deserializer};
use std::path::{Path, PathBuf};
use throng::Latency;
use throng::policies::text;

const VERSION: u32 = 1;

/// A scene file's text, and where it came from.
pub(crate) struct SceneText {
    pub(crate) name: String,
    pub(crate) folder: PathBuf,
    pub(crate) text: String,
}

/// Read first, so that a newer file is reported as newer, and the scene's own keys are known.
#[derive(Deserialize)]
#[serde(rename = "Scene")]
struct Header {
    version: Option<u32>,
    scene: Option<String>,
}

#[derive(Deserialize)]
#[serde(rename = "Scene", deny_unknown_fields)]
struct Contents<P> {
    #[serde(rename = "version")]
    _version: u32,
    #[serde(rename = "scene")]
    _scene: String,
    agents: Option<Count<{ *options::AGENTS.start() }, { *options::AGENTS.end() }>>,
    ticks: Option<Count<{ *options::TICKS.start() }, { *options::TICKS.end() }>>,
    seed: Option<Count<0, { u64::MAX }>>,
    policy: Option<String>,
    threads: Option<Count<0, { *options::THREADS.end() }>>,
    period: Option<Count<{ *options::PERIOD.start() }, { *options::PERIOD.end() }>>,
    latency: Option<LatencyText>,
    greedy: Option<bool>,
    aligned: Option<bool>,
    max_decisions: Option<Count<{ *options::AGENTS.start() }, { *options::AGENTS.end() }>>,
    budget_us: Option<Count<{ *options::BUDGET_US.start() }, { *options::BUDGET_US.end() }>>,
    lockstep: Option<bool>,
    realtime: Option<bool>,
    parameters: Option<P>,
}

/// Reads a value from its own text, so that the file and the command line accept the same forms.
fn from_text<'de, D: Deserializer<'de>, T>(
    deserializer: D,
    parse: impl Fn(&str) -> Result<T, String>,
) -> Result<T, D::Error> {
    parse(Box::<RawValue>::deserialize(deserializer)?.trim().get_ron()).map_err(de::Error::custom)
}

/// Checked as it is read, so that an error has a line and a column.
struct Count<const LOWEST: u64, const HIGHEST: u64>(u64);

impl<'de, const LOWEST: u64, const HIGHEST: u64> Deserialize<'de> for Count<LOWEST, HIGHEST> {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        from_text(deserializer, |text| parse_count(text, LOWEST..=HIGHEST)).map(Self)
    }
}

struct LatencyText(Latency);

impl<'de> Deserialize<'de> for LatencyText {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        from_text(deserializer, parse_latency).map(Self)
    }
}

impl SceneText {
    pub(crate) fn read(path: &Path) -> Result<Self, Error> {
        let name = path.display().to_string();
        let bytes = text::read_limited(path, text::MAX_BYTES)
            .map_err(|cause| format!("cannot read it: {cause}"));
        let text = bytes
            .and_then(|bytes| text::decode(&bytes))
            .map_err(|cause| Error::Input(format!("{name}: {cause}")))?;
        Ok(Self { name, folder: path.parent().unwrap_or(Path::new("")).to_owned(), text })
    }

    fn parse<T: DeserializeOwned>(&self) -> Result<T, Error> {
        text::parse_ron(&self.text).map_err(|cause| Error::Input(format!("{}:{cause}", self.name)))
    }

    /// An error at the last place where `word` is written, since comments tend to come first.
    pub(crate) fn error_at(&self, word: &str, cause: &str) -> Error {
        let before = &self.text[..self.text.rfind(word).unwrap_or(0)];
        let (line, column) = (
            before.split('\n').count(),
            before.chars().rev().take_while(|&letter| letter != '\n').count() + 1,
        );
        Error::Input(format!("{}:{line}:{column}: {cause}", self.name))
    }

    /// The name of the scene that this file is for.
    pub(crate) fn scene(&self) -> Result<String, Error> {
        match self.parse::<Header>() {
            Ok(Header { version: Some(VERSION), scene: Some(scene) }) => Ok(scene),
            Ok(Header { version: Some(version), .. }) if version != VERSION => Err(self.error_at(
                "version",
                &format!("the file has version {version}; this Throng reads version {VERSION}"),
            )),
            // Reading it strictly names the key that is missing or misspelt.
            header => Err(self
                .parse::<Contents<de::IgnoredAny>>()
                .err()
                .or(header.err())
                .unwrap_or_else(|| self.error_at("", "it names no scene"))),
        }
    }

    pub(crate) fn contents<P: DeserializeOwned>(&self) -> Result<(Changes, Option<P>), Error> {
        let file: Contents<P> = self.parse()?;
        let changes = Changes {
            agents: file.agents.map(|count| count.0),
            ticks: file.ticks.map(|count| count.0),
            seed: file.seed.map(|count| count.0),
            // Forward slashes work everywhere, so a file from Windows runs elsewhere too.
            policy: file.policy.map(|policy| {
                PolicyChoice::parse(Path::new(&policy.replace('\\', "/")), &self.folder)
            }),
            threads: file.threads.map(|count| count.0),
            period: file.period.map(|count| count.0),
            latency: file.latency.map(|latency| latency.0),
            greedy: file.greedy,
            aligned: file.aligned,
            max_decisions: file.max_decisions.map(|count| count.0),
            budget_us: file.budget_us.map(|count| count.0),
            lockstep: file.lockstep,
            realtime: file.realtime,
        };
        Ok((changes, file.parameters))
    }
}
