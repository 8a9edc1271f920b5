//! The link to Unity's `mlagents-learn`, or to anything else built on `mlagents_envs`.

mod connection;
mod manifests;
mod messages;
#[cfg(feature = "app")]
mod plugin;
mod side_channels;

#[cfg(feature = "app")]
pub use plugin::MlAgentsPlugin;

use super::proto::{self, AgentInfo, BrainParameters, brain_name};
use super::{Exchange, LaunchArguments, Parameters, Presentation, Reply, Row, Rows, Trainer};
use crate::error::{Error, Result, require};
use connection::{Connection, PATIENCE};
use manifests::ManifestFolder;
use messages::{
    Capabilities, Envelope, GO_ON, Introduction, Output, RESET, STEP, StepInput, StepOutput,
};
use prost::Message;
use std::collections::{BTreeSet, HashMap};

const PROTOCOL_VERSION: &str = "1.5.0";
/// gRPC's default, which the trainer does not raise.
const LARGEST_MESSAGE: usize = 4 << 20;
/// The trainer's ids are 32-bit. Smaller agent ids are sent as they are, and the rest are lent one.
const FIRST_LENT_ID: i32 = 1 << 30;

/// A connection to an ML-Agents trainer. [`MlAgentsPlugin`] makes one and attaches it.
///
/// The protocol has no encryption or authentication, so use another host only on a network that
/// you trust.
pub struct MlAgents {
    connection: Connection,
    seed: u64,
    areas: usize,
    /// What came with the first reset, before there was an engine to give it to.
    first_frames: Vec<u8>,
    introduced: BTreeSet<String>,
    /// By behaviour and agent id, for as long as an episode lasts.
    lent_ids: HashMap<(String, u64), i32>,
    next_lent_id: i32,
    manifests: Option<ManifestFolder>,
}

impl MlAgents {
    /// The port on which a trainer waits if it was given no `--env`.
    pub const DEFAULT_PORT: u16 = 5004;

    /// Connects to a trainer on this machine.
    ///
    /// # Errors
    /// If none answers within five seconds, or it speaks another major version of the protocol.
    pub fn connect(port: u16) -> Result<Self, Error> {
        Self::connect_to("127.0.0.1", port)
    }

    /// Connects to a trainer on any host.
    ///
    /// # Errors
    /// As for [`Self::connect`].
    pub fn connect_to(host: &str, port: u16) -> Result<Self, Error> {
        let mut connection = Connection::open(host, port)?;
        let address = connection.address().to_owned();
        let refusal = |cause: &str| {
            Error::training(format!(
                "what listens at {address} is not a waiting ML-Agents trainer: {cause}"
            ))
        };
        let output = Output { step: None, introduction: Some(introduction()) };
        let greeting =
            connection.call(Some(output), Some(2 * PATIENCE)).map_err(|cause| refusal(&cause))?;
        let greeting = greeting
            .and_then(|input| input.greeting)
            .ok_or_else(|| refusal("it sent no greeting"))?;
        if greeting.protocol_version.split('.').next() != PROTOCOL_VERSION.split('.').next() {
            return Err(Error::training(format!(
                "the trainer (mlagents {}) speaks version {} of the protocol, and Throng speaks \
                 {PROTOCOL_VERSION}; install mlagents 1.1.0",
                greeting.package_version, greeting.protocol_version
            )));
        }
        let mut link = Self {
            connection,
            seed: u64::from(greeting.seed as u32),
            areas: usize::try_from(greeting.areas).unwrap_or(1).max(1),
            first_frames: Vec::new(),
            introduced: BTreeSet::new(),
            lent_ids: HashMap::new(),
            next_lent_id: FIRST_LENT_ID,
            manifests: None,
        };
        let first_reset = link.call(None)?.ok_or_else(|| {
            Error::training(format!("the trainer at {address} left before it began"))
        })?;
        link.first_frames = first_reset.side_channel;
        Ok(link)
    }

    /// Leaves each behaviour's [manifest](crate::Engine::manifest) in the folder of the log file
    /// that the trainer has asked for, as `NAME.manifest.ron`.
    #[must_use]
    pub fn launched_with(self, launch: &LaunchArguments) -> Self {
        Self { manifests: ManifestFolder::of(launch), ..self }
    }

    /// The trainer's seed for this game. Attaching makes it the engine's.
    pub fn seed(&self) -> u64 {
        self.seed
    }

    /// How many copies of its training area the game is asked for, with `--num-areas`.
    pub fn areas(&self) -> usize {
        self.areas
    }

    /// The parameters that training starts with, for a game that builds its world from them.
    ///
    /// # Errors
    /// If the trainer sent one that is invalid.
    pub fn first_parameters(&self) -> Result<Parameters, Error> {
        let mut parameters = Parameters::default();
        side_channels::read(&self.first_frames, &mut parameters, &mut Presentation::default())?;
        Ok(parameters)
    }

    fn call(&mut self, output: Option<Output>) -> Result<Option<StepInput>> {
        let input = self.connection.call(output, None).map_err(|cause| {
            Error::training(format!("lost the trainer at {}: {cause}", self.connection.address()))
        })?;
        let step = input.and_then(|input| input.step);
        Ok(step.filter(|step| [STEP, RESET].contains(&step.command)))
    }

    fn trainer_id(&mut self, behavior: &str, row: &Row) -> i32 {
        if row.agent_id < FIRST_LENT_ID as u64 {
            return row.agent_id as i32;
        }
        let key = (behavior.to_owned(), row.agent_id);
        let id = self.lent_ids.remove(&key).unwrap_or_else(|| {
            self.next_lent_id = self.next_lent_id.checked_add(1).unwrap_or(FIRST_LENT_ID);
            self.next_lent_id
        });
        self.lent_ids.extend(row.outcome.is_none().then_some((key, id)));
        id
    }

    fn describe(&mut self, exchange: &mut Exchange) -> Result<Output> {
        let side_channel = side_channels::write(exchange.statistics());
        let (mut step, mut brains) =
            (StepOutput { side_channel, ..Default::default() }, Vec::new());
        for rows in exchange.behaviors() {
            // The trainer has nothing to learn from an episode in which it never acted.
            for row in rows.terminal().filter(|row| !row.is_first).chain(rows.deciding()) {
                let name = brain_name(rows.name(), row.team);
                if !self.introduced.contains(&name) {
                    check_trainable(&rows)?;
                    if let Some(folder) = &self.manifests {
                        folder.write(&rows);
                    }
                    brains.push(BrainParameters::new(name.clone(), rows.spec().actions(), true));
                    self.introduced.insert(name.clone());
                }
                let mut info = AgentInfo::new(&rows, &row, self.trainer_id(rows.name(), &row));
                mark_goals(&mut info, &rows);
                step.agents.entry(name).or_default().list.push(info);
            }
        }
        let introduction =
            (!brains.is_empty()).then(|| Introduction { brains, ..Default::default() });
        Ok(Output { step: Some(step), introduction })
    }
}

fn introduction() -> Introduction {
    Introduction {
        name: "Throng".into(),
        protocol_version: PROTOCOL_VERSION.into(),
        brains: Vec::new(),
        package_version: format!("throng {}", env!("CARGO_PKG_VERSION")),
        capabilities: Some(Capabilities {
            base: true,
            hybrid_actions: true,
            variable_length_observations: true,
            groups: true,
        }),
    }
}

/// The trainer reads a behaviour's name back as a URL, and makes a folder of it.
fn check_trainable(rows: &Rows) -> Result {
    let name = rows.name();
    let is_in_scheme = |letter: char| letter.is_ascii_alphanumeric() || "+-.".contains(letter);
    let is_like_url = name
        .split_once(':')
        .is_some_and(|(scheme, _)| !scheme.is_empty() && scheme.chars().all(is_in_scheme));
    let breaks_name = |letter: char| "#;/".contains(letter) || letter.is_control();
    require!(
        !is_like_url && !name.contains(breaks_name),
        Unsupported,
        "ML-Agents cannot take the behaviour `{name}`; leave `:`, `#`, `;`, `/` and control \
         characters out of its name"
    );
    proto::check(rows)
}

fn check_size(output: Output) -> Result<Output> {
    let agents = output.step.iter().flat_map(|step| step.agents.values());
    let rows: usize = agents.map(|infos| infos.list.len()).sum();
    let envelope = Envelope::new(GO_ON, Some(output));
    let bytes = envelope.encoded_len();
    if bytes <= LARGEST_MESSAGE {
        return Ok(envelope.output.unwrap_or_default());
    }
    // Rewards and larger ids take up to this much more than the zeros that a first step has.
    const GROWTH: usize = 24;
    let fit = LARGEST_MESSAGE / (bytes.div_ceil(rows.max(1)) + GROWTH);
    Err(Error::training(format!(
        "a step of {rows} rows takes {bytes} bytes, but the trainer accepts at most 4 MiB. That is \
         {fit} rows, or {} agents if all can end an episode and decide again in one step. Use fewer \
         agents and more games (--num-envs), or a longer period with staggering",
        fit / 2
    )))
}

/// Actions carry no ids. They follow the order of their team's deciding rows.
fn set_actions(rows: &mut Rows, input: &StepInput) -> Result {
    let teams: Vec<u16> = rows.deciding().map(|row| row.team).collect();
    for team in BTreeSet::from_iter(teams.iter().copied()) {
        let name = brain_name(rows.name(), team);
        let actions = input.actions.get(&name).map_or(&[][..], |actions| &actions.list);
        let indices = (0..teams.len()).filter(|&index| teams[index] == team);
        let (given, wanted) = (actions.len(), indices.clone().count());
        if given != wanted {
            return Err(Error::training(format!(
                "the trainer sent {given} actions for the {wanted} deciding agents of `{name}`"
            )));
        }
        for (index, action) in indices.zip(actions) {
            let discrete: Vec<u32> = action.discrete.iter().map(|&choice| choice as u32).collect();
            rows.set_action(index, &action.continuous, &discrete)?;
        }
    }
    Ok(())
}

fn read_frames(frames: &[u8], exchange: &mut Exchange) -> Result {
    let mut presentation = *exchange.presentation();
    side_channels::read(frames, exchange.parameters(), &mut presentation)?;
    *exchange.presentation() = presentation;
    Ok(())
}

impl Trainer for MlAgents {
    fn attached(&mut self, exchange: &mut Exchange) -> Result<(), Error> {
        exchange.behaviors().try_for_each(|rows| check_trainable(&rows))?;
        exchange.set_seed(self.seed);
        read_frames(&self.first_frames, exchange)
    }

    fn exchange(&mut self, exchange: &mut Exchange) -> Result<Reply, Error> {
        let output = check_size(self.describe(exchange)?)?;
        let Some(input) = self.call(Some(output))? else { return Ok(Reply::Stop) };
        read_frames(&input.side_channel, exchange)?;
        if input.command == RESET {
            self.lent_ids.clear();
            return Ok(Reply::Reset);
        }
        exchange.behaviors().try_for_each(|mut rows| set_actions(&mut rows, &input))?;
        Ok(Reply::Step)
    }
}

fn mark_goals(info: &mut AgentInfo, rows: &Rows) {
    const GOAL_SIGNAL: i32 = 1;
    for observation in info.observations.iter_mut().filter(|it| rows.is_goal(&it.name)) {
        observation.kind = GOAL_SIGNAL;
    }
}
