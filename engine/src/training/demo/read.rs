//! Reading a demonstration, whether Unity or Throng recorded it.

use super::channels::{Order, Stored};
use super::{HEADER_BYTES, Header, MAX_BYTES, Record, VERSION, pixels};
use crate::Outcome;
use crate::core::{MAX_ACTION_WIDTH, MAX_ROW_WIDTH};
use crate::error::{Error, Result};
use crate::training::proto::{AgentAction, BrainParameters, Observation, PNG};
use prost::Message;
use std::path::Path;
use throng_policies::{LayoutRecord, Spec, text};

/// One record of a [`Demo`].
#[derive(Clone, Debug, PartialEq)]
#[non_exhaustive]
pub struct DemoStep {
    /// All fields, with images decoded and their channels first.
    pub observation: Vec<f32>,
    /// Whether each choice was allowed.
    pub mask: Vec<bool>,
    /// The continuous actions. Throng records those chosen for this observation, and Unity may
    /// record those for the one before. The last record of a Unity file may have none.
    pub continuous: Vec<f32>,
    /// The choice in each branch, likewise.
    pub discrete: Vec<u32>,
    /// The reward since the record before.
    pub reward: f32,
    /// How the episode finished, if this is its last record.
    pub outcome: Option<Outcome>,
}

/// A `.demo` file in memory.
#[derive(Clone, Debug)]
pub struct Demo {
    behavior: String,
    spec: Spec,
    steps: Vec<DemoStep>,
    missing_steps: usize,
    is_from_unity: bool,
    /// How the file holds each field.
    stored: Vec<Stored>,
    warnings: Vec<String>,
}

impl Demo {
    /// Reads a file of up to 1 GiB.
    ///
    /// # Errors
    /// If it cannot be read, or is not a demonstration.
    pub fn open(path: impl AsRef<Path>) -> Result<Self, Error> {
        let path = path.as_ref();
        let bytes = text::read_limited(path, MAX_BYTES).map_err(|cause| cause.to_string());
        bytes.and_then(|bytes| Self::parse(&bytes)).map_err(|cause| {
            Error::training(format!("cannot read the demonstration {}: {cause}", path.display()))
        })
    }

    /// Reads a file's bytes.
    ///
    /// # Errors
    /// If they are not a demonstration.
    pub fn from_bytes(bytes: &[u8]) -> Result<Self, Error> {
        Self::parse(bytes)
            .map_err(|cause| Error::training(format!("cannot read the demonstration: {cause}")))
    }

    /// The behaviour's name, without its team.
    pub fn behavior(&self) -> &str {
        &self.behavior
    }

    /// Its fields and actions. A field with no name is called `obs_0` and so on. An image is
    /// `[channels, height, width]`, also in a file from before ML-Agents 3, which has its channels last.
    pub fn spec(&self) -> &Spec {
        &self.spec
    }

    /// Its records, episode by episode.
    pub fn steps(&self) -> &[DemoStep] {
        &self.steps
    }

    /// How many records the header counts that a file which was cut short does not have.
    pub fn missing_steps(&self) -> usize {
        self.missing_steps
    }

    /// What had to be guessed, such as where the channels are in an image that does not say.
    pub fn warnings(&self) -> &[String] {
        &self.warnings
    }

    /// Whether each record holds the action for the record before it.
    #[cfg_attr(not(feature = "learning"), expect(dead_code, reason = "only cloning asks"))]
    pub(crate) fn is_from_unity(&self) -> bool {
        self.is_from_unity
    }

    fn parse(bytes: &[u8]) -> Result<Self, String> {
        if bytes.starts_with(b"version https://git-lfs") {
            return Err("it is a Git LFS pointer; run `git lfs pull`".into());
        }
        let not_one = || "it does not start as a `.demo` file does".to_owned();
        let (header, mut rest) = bytes.split_at_checked(HEADER_BYTES).ok_or_else(not_one)?;
        let header = Header::decode_length_delimited(header).map_err(|_| not_one())?;
        let brain = BrainParameters::decode_length_delimited(&mut rest).map_err(|_| not_one())?;
        if !(0..=VERSION).contains(&header.version) {
            return Err(format!("it has version {}, and only 0 and 1 are known", header.version));
        }
        let behavior = brain.name.split('?').next().unwrap_or_default().to_owned();
        let mut demo = Self {
            behavior,
            spec: actions_of(&brain)?,
            steps: Vec::new(),
            missing_steps: 0,
            is_from_unity: false,
            stored: Vec::new(),
            warnings: Vec::new(),
        };
        // Unity fills the count in at the end, so a recording that crashed has none.
        let expected = usize::try_from(header.steps).ok().filter(|&steps| steps > 0);
        while expected.is_none_or(|steps| demo.steps.len() < steps) {
            let number = demo.steps.len() + 1;
            let Some(record) = next_message(&mut rest) else { break };
            let record = Record::decode(record).map_err(|cause| cause.to_string());
            record
                .and_then(|record| demo.push(record))
                .map_err(|cause| format!("in record {number}: {cause}"))?;
        }
        demo.missing_steps = expected.map_or(0, |steps| steps - demo.steps.len());
        // Throng keeps the count up to date, and does not repeat the header at the end as Unity does.
        demo.is_from_unity |=
            expected.is_none() || Header::decode(rest).is_ok_and(|last| last == header);
        if let Some(layout) = &brain.layout {
            demo.describe(layout);
        }
        if demo.steps.is_empty() { Err("it has no steps".into()) } else { Ok(demo) }
    }

    /// Names the columns. The steps are good without that.
    fn describe(&mut self, layout: &str) {
        match LayoutRecord::parse(layout) {
            Ok(layout) => self.spec = layout.describe(std::mem::take(&mut self.spec)),
            Err(cause) => {
                self.warnings.push(format!("the names of its columns cannot be read: {cause}"))
            }
        }
    }

    /// Takes the fields from the first record.
    fn add_fields(&mut self, observations: &[Observation]) -> Result<(), String> {
        let shapes = observations.iter().map(|observation| sizes(&observation.shape));
        self.stored = Stored::of_record(observations, shapes.collect::<Result<_, _>>()?);
        for (index, (observation, stored)) in observations.iter().zip(&self.stored).enumerate() {
            self.is_from_unity |= observation.name.is_empty();
            let name = match observation.name.as_str() {
                "" => format!("obs_{index}"),
                name => name.to_owned(),
            };
            if stored.is_guessed {
                let axes = match stored.order {
                    Order::ChannelsFirst => "channels, height and width",
                    Order::ChannelsLast => "height, width and channels",
                };
                self.warnings.push(format!(
                    "the file does not say where the channels of `{name}` are; its shape {:?} is \
                     taken to be {axes}",
                    stored.shape
                ));
            }
            self.spec = std::mem::take(&mut self.spec).field(name, stored.field_shape());
        }
        Ok(())
    }

    fn push(&mut self, Record { info, action }: Record) -> Result<(), String> {
        if self.steps.is_empty() {
            self.add_fields(&info.observations)?;
        }
        let (layout, actions) = (self.spec.observations(), self.spec.actions());
        if !(1..=MAX_ROW_WIDTH).contains(&layout.width()) {
            return Err(format!(
                "a row has {} values; it must have from 1 to {MAX_ROW_WIDTH}",
                layout.width()
            ));
        }
        let step_bytes = size_of::<DemoStep>() + 4 * layout.width() + actions.choices();
        if (self.steps.len() as u64 + 1) * step_bytes as u64 > 4 * MAX_BYTES {
            return Err("it is past the limit of 4 GiB once decoded".into());
        }
        let shapes = info.observations.iter().map(|observation| sizes(&observation.shape).ok());
        if !shapes.eq(self.stored.iter().map(|stored| Some(stored.shape.clone()))) {
            return Err(format!(
                "its observations differ in shape from the first record's, {layout}"
            ));
        }
        let mut observation = Vec::with_capacity(layout.width());
        let fields = layout.fields().iter().zip(&self.stored);
        for (given, (field, stored)) in info.observations.into_iter().zip(fields) {
            observation.extend(values(given, stored)?);
            if observation.len() != field.columns().end {
                return Err(format!(
                    "`{}` does not fill its shape {}",
                    field.name(),
                    field.shape()
                ));
            }
        }
        let (continuous, discrete) = split_action(action, actions.continuous());
        let sizes = [(actions.continuous(), actions.branches().len()), (0, 0)];
        if !sizes.contains(&(continuous.len(), discrete.len())) {
            return Err(format!("its action does not fit the header's, {actions}"));
        }
        let has_mask = info.blocked.len() == actions.choices();
        let mask =
            (0..actions.choices()).map(|choice| !(has_mask && info.blocked[choice])).collect();
        let outcome = if info.max_step_reached { Outcome::Interrupted } else { Outcome::Ended };
        let (reward, outcome) = (info.reward, info.done.then_some(outcome));
        self.steps.push(DemoStep { observation, mask, continuous, discrete, reward, outcome });
        Ok(())
    }
}

/// The next length-prefixed message, unless the file ends first.
fn next_message<'a>(bytes: &mut &'a [u8]) -> Option<&'a [u8]> {
    let length = prost::decode_length_delimiter(&mut *bytes).ok()?;
    bytes.split_off(..length)
}

fn sizes(numbers: &[i32]) -> Result<Vec<usize>, String> {
    let size = |&number: &i32| usize::try_from(number).ok().filter(|&size| size > 0);
    numbers
        .iter()
        .map(size)
        .collect::<Option<_>>()
        .ok_or_else(|| format!("{numbers:?} are not sizes"))
}

fn actions_of(brain: &BrainParameters) -> Result<Spec, String> {
    let (continuous, branches) = match &brain.actions {
        Some(actions) if actions.continuous != 0 || actions.branch_count != 0 => {
            (actions.continuous, &actions.branches[..])
        }
        _ if brain.legacy_is_continuous => {
            (brain.legacy_sizes.first().copied().unwrap_or(0), &[][..])
        }
        _ => (0, &brain.legacy_sizes[..]),
    };
    let spec = Spec::new()
        .continuous_actions(continuous as u32 as usize)
        .discrete_actions(sizes(branches)?);
    if spec.actions().continuous().max(spec.actions().choices()) > MAX_ACTION_WIDTH {
        return Err(format!("it has more than {MAX_ACTION_WIDTH} actions"));
    }
    Ok(spec)
}

fn values(observation: Observation, stored: &Stored) -> Result<Vec<f32>, String> {
    if observation.compression == PNG {
        pixels::decode(&observation.compressed, &stored.field_shape(), &observation.channel_mapping)
    } else {
        Ok(stored.reorder(observation.floats.unwrap_or_default().values))
    }
}

fn split_action(action: AgentAction, continuous: usize) -> (Vec<f32>, Vec<u32>) {
    if action.continuous.is_empty() && action.discrete.is_empty() {
        let (values, choices) = action.legacy.split_at(continuous.min(action.legacy.len()));
        (values.to_vec(), choices.iter().map(|&choice| choice as u32).collect())
    } else {
        (action.continuous, action.discrete.iter().map(|&choice| choice as u32).collect())
    }
}
