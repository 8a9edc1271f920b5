//! Works out from a game's command line what it has been started for.

use crate::error::{Error, Result};
use crate::schedule::{Latency, Timing};
use crate::training::distill::DistillationRequest;
use crate::training::launch::LaunchArguments;
use crate::training::run::TrainingRequest;
use std::ffi::OsString;
use std::ops::RangeInclusive;
use std::path::{Path, PathBuf};
use std::sync::Arc;
use throng_policies::Model;
use throng_policies::text::parse_count;

const DEFAULT_EPISODES: u64 = 100;
const EPISODES: RangeInclusive<u64> = 1..=1_000_000;

#[derive(Clone, Debug)]
pub(super) enum Mode {
    Play,
    Train(TrainOptions),
    Evaluate(EvalOptions),
    Distill(DistillOptions),
    /// For this model.
    WriteManifest(PathBuf),
    Python(PythonOptions),
    MlAgents {
        port: u16,
    },
    /// The arguments have this mistake.
    Invalid(Error),
}

#[derive(Clone, Debug, Default)]
pub(super) struct TrainOptions {
    pub(super) out: Option<PathBuf>,
    pub(super) config: Option<PathBuf>,
    pub(super) steps: Option<u64>,
    pub(super) resume: bool,
    pub(super) demos: Vec<PathBuf>,
    pub(super) self_play: bool,
}

#[derive(Clone, Debug, Default)]
pub(super) struct DistillOptions {
    /// A file, or `default`.
    pub(super) teacher: PathBuf,
    pub(super) out: Option<PathBuf>,
    pub(super) behavior: Option<String>,
    pub(super) margin: Option<f64>,
    pub(super) steps: Option<u64>,
    pub(super) episodes: Option<u64>,
}

#[derive(Clone, Debug)]
pub(super) struct EvalOptions {
    pub(super) model: PathBuf,
    pub(super) episodes: u64,
}

/// The flags of `throng run` that mean something in any game.
#[derive(Clone, Debug, Default)]
pub(super) struct PythonOptions {
    pub(super) aligned: Option<bool>,
    pub(super) period: Option<u32>,
    pub(super) latency: Option<Latency>,
    pub(super) parameters: Vec<(String, f32)>,
    /// Only the game can spawn them, so this flag is also left to it.
    pub(super) agents: Option<u64>,
}

#[derive(Clone, Debug)]
pub(super) struct Arguments {
    pub(super) mode: Mode,
    pub(super) seed: Option<u64>,
    pub(super) json: bool,
    pub(super) launch: LaunchArguments,
    /// All that are not Throng's, in order, after the program's name.
    pub(super) for_game: Vec<OsString>,
    /// The flags among those that came after Throng's own, and so may be misspelt ones of them.
    pub(super) unknown_flags: Vec<String>,
}

type Words = std::vec::IntoIter<OsString>;

impl Arguments {
    pub(super) fn parse(words: Vec<OsString>) -> Self {
        let mut arguments = Self {
            mode: Mode::Play,
            seed: None,
            json: false,
            launch: LaunchArguments::default(),
            for_game: Vec::new(),
            unknown_flags: Vec::new(),
        };
        if let Err(error) = arguments.read(words) {
            arguments.mode = Mode::Invalid(error);
        }
        arguments
    }

    fn read(&mut self, words: Vec<OsString>) -> Result {
        if words.iter().any(|word| Flag::new(word).name == "--mlagents-port") {
            self.launch = LaunchArguments::parse(words)?;
            self.for_game = self.launch.rest().to_vec();
            self.mode = self.launch.port().map_or(Mode::Play, |port| Mode::MlAgents { port });
            return Ok(());
        }
        let mut words = words.into_iter();
        while let Some(word) = words.next() {
            if word == "--" {
                // Python's last argument is a scene's name, which means nothing to a game.
                if !matches!(self.mode, Mode::Python(_)) {
                    self.for_game.push(word);
                    self.for_game.extend(words);
                }
                break;
            }
            if !self.read_flag(&Flag::new(&word), &mut words)? {
                self.leave_to_game(word);
            }
        }
        Ok(())
    }

    fn leave_to_game(&mut self, word: OsString) {
        let name = Flag::new(&word).name;
        if !matches!(self.mode, Mode::Play) && name.starts_with("--") && name != "--agents" {
            self.unknown_flags.push(name);
        }
        self.for_game.push(word);
    }

    /// Returns whether it was one of Throng's. Until a mode has been named, no other flag is.
    fn read_flag(&mut self, flag: &Flag, rest: &mut Words) -> Result<bool> {
        match (&mut self.mode, &*flag.name) {
            (Mode::Play, "--train") if flag.value.is_none() => {
                self.mode = Mode::Train(TrainOptions::default())
            }
            (Mode::Play, "--eval") => {
                let model = flag.value(rest)?.into();
                self.mode = Mode::Evaluate(EvalOptions { model, episodes: DEFAULT_EPISODES });
            }
            (Mode::Play, "--distill") => {
                let teacher = flag.value(rest)?.into();
                self.mode = Mode::Distill(DistillOptions { teacher, ..DistillOptions::default() });
            }
            (Mode::Play, "--write-manifest") => {
                self.mode = Mode::WriteManifest(flag.value(rest)?.into())
            }
            (Mode::Play, "run") if rest.as_slice().first().is_some_and(|next| next == "--pipe") => {
                rest.next();
                self.mode = Mode::Python(PythonOptions::default());
            }
            (Mode::Play, _) => return Ok(false),
            (_, "--train" | "--eval" | "--distill" | "--write-manifest") => {
                return Err(Error::training(
                    "give only one of `--train`, `--eval`, `--distill` and `--write-manifest`, once",
                ));
            }
            (_, "--seed") => self.seed = Some(flag.count(rest, 0..=u64::MAX)?),
            (Mode::Train(_) | Mode::Evaluate(_) | Mode::Distill(_), "--json") => {
                self.json = flag.switch()?
            }
            (Mode::Train(train), _) => return train.read_flag(flag, rest),
            (Mode::Distill(distill), _) => return distill.read_flag(flag, rest),
            (Mode::Evaluate(eval), "--episodes") => eval.episodes = flag.count(rest, EPISODES)?,
            (Mode::Python(python), _) => return python.read_flag(flag, rest),
            _ => return Ok(false),
        }
        Ok(true)
    }
}

impl TrainOptions {
    fn read_flag(&mut self, flag: &Flag, rest: &mut Words) -> Result<bool> {
        match &*flag.name {
            "--out" => self.out = Some(flag.value(rest)?.into()),
            "--config" => self.config = Some(flag.value(rest)?.into()),
            "--steps" => self.steps = Some(flag.count(rest, TrainingRequest::STEPS)?),
            "--resume" => self.resume = flag.switch()?,
            "--demos" => {
                self.demos.push(flag.value(rest)?.into());
                while rest
                    .as_slice()
                    .first()
                    .is_some_and(|next| !next.to_string_lossy().starts_with('-'))
                {
                    self.demos.extend(rest.next().map(PathBuf::from));
                }
            }
            "--opponent" if flag.value(rest)? == "self" => self.self_play = true,
            "--opponent" => {
                return Err(
                    flag.mistake("it can only be `self`; the game chooses any other opponent")
                );
            }
            _ => return Ok(false),
        }
        Ok(true)
    }
}

impl DistillOptions {
    fn read_flag(&mut self, flag: &Flag, rest: &mut Words) -> Result<bool> {
        match &*flag.name {
            "--out" => self.out = Some(flag.value(rest)?.into()),
            "--behavior" => self.behavior = Some(flag.value(rest)?.to_string_lossy().into_owned()),
            "--margin" => {
                let margin =
                    DistillationRequest::parse_margin(&flag.value(rest)?.to_string_lossy());
                self.margin = Some(margin.map_err(|cause| flag.mistake(cause))?);
            }
            "--steps" => self.steps = Some(flag.count(rest, DistillationRequest::STEPS)?),
            "--episodes" => self.episodes = Some(flag.count(rest, DistillationRequest::EPISODES)?),
            _ => return Ok(false),
        }
        Ok(true)
    }

    /// Loads the teacher. There is no default `--out`, since that is often the teacher's own file.
    pub(super) fn request(&self) -> Result<DistillationRequest> {
        let out = self
            .out
            .as_ref()
            .ok_or_else(|| Error::training("`--distill` needs `--out FILE.onnx`"))?;
        let mut request = DistillationRequest::new(&self.teacher, out);
        if self.teacher != Path::new("default") {
            request.teacher = Some(Arc::new(Model::load(&self.teacher).map_err(Error::training)?));
        }
        request.behavior = self.behavior.clone();
        request.margin = self.margin.unwrap_or(request.margin);
        request.steps = self.steps.unwrap_or(request.steps);
        request.episodes = self.episodes;
        Ok(request)
    }
}

impl PythonOptions {
    fn read_flag(&mut self, flag: &Flag, rest: &mut Words) -> Result<bool> {
        match &*flag.name {
            "--aligned" => self.aligned = Some(flag.switch()?),
            "--period" => {
                self.period = Some(flag.count(rest, 1..=Timing::MAX_PERIOD.into())? as u32)
            }
            "--latency" => {
                let ticks = flag.count(rest, 0..=Timing::MAX_LATENCY.into())?;
                self.latency = Some(Latency::Ticks(ticks as u32));
            }
            "--set" => self.parameters.push(parse_parameter(&flag.value(rest)?.to_string_lossy())?),
            "--agents" => {
                self.agents = flag.value.as_ref().and_then(|count| count.parse().ok());
                return Ok(false);
            }
            _ => return Ok(false),
        }
        Ok(true)
    }

    /// A behaviour's timing, with these changes.
    pub(super) fn applied_to(&self, mut timing: Timing) -> Timing {
        timing.period = self.period.or(timing.period);
        timing.latency = self.latency.unwrap_or(timing.latency);
        let offset = timing.aligned.unwrap_or(0) % timing.period.unwrap_or(1);
        let is_aligned = self.aligned.unwrap_or(timing.aligned.is_some());
        timing.aligned = is_aligned.then_some(offset);
        timing
    }
}

fn parse_parameter(setting: &str) -> Result<(String, f32)> {
    let (name, text) = setting.split_once('=').unwrap_or((setting, ""));
    let value = text.parse().ok().or_else(|| text.parse::<bool>().ok().map(f32::from));
    let refusal = || {
        Error::training(format!(
            "the parameter `{name}` is `{text}`, but a game's parameters are numbers"
        ))
    };
    Ok((name.to_owned(), value.ok_or_else(refusal)?))
}

/// A word, taken as `--name` or `--name=value`.
struct Flag {
    name: String,
    value: Option<String>,
}

impl Flag {
    fn new(word: &OsString) -> Self {
        let text = word.to_string_lossy();
        match text.split_once('=') {
            Some((name, value)) => Self { name: name.to_owned(), value: Some(value.to_owned()) },
            None => Self { name: text.into_owned(), value: None },
        }
    }

    fn mistake(&self, cause: impl std::fmt::Display) -> Error {
        Error::training(format!("in `{}`: {cause}", self.name))
    }

    fn value(&self, rest: &mut Words) -> Result<OsString> {
        let next = || rest.next().filter(|word| !word.to_string_lossy().starts_with("--"));
        let value = self.value.clone().map(OsString::from).or_else(next);
        value.ok_or_else(|| Error::training(format!("`{}` needs a value", self.name)))
    }

    fn count(&self, rest: &mut Words, range: RangeInclusive<u64>) -> Result<u64> {
        parse_count(&self.value(rest)?.to_string_lossy(), range)
            .map_err(|cause| self.mistake(cause))
    }

    fn switch(&self) -> Result<bool> {
        self.value
            .as_deref()
            .unwrap_or("true")
            .parse()
            .map_err(|_| self.mistake("it takes no value but `true` or `false`"))
    }
}
