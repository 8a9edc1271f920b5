//! Writing a demonstration, so that the file is whole after every tick.
//!
//! The format has room for one agent at a time. One agent's episode goes straight to the file,
//! and the others' wait in memory for their turn.

use super::{HEADER_BYTES, Header, MOST_BYTES, Record, VERSION};
use crate::error::{Error, Result, require};
use crate::training::proto::{self, AgentAction, AgentInfo, BrainParameters, brain_name};
use crate::training::{Recorder, Row, Rows};
use prost::Message;
use std::collections::BTreeMap;
use std::fs::File;
use std::io::{Seek, SeekFrom, Write};
use std::path::{Path, PathBuf};
use throng_policies::text;

/// With more than this waiting, the episodes under way are cut into two.
const MOST_WAITING_BYTES: usize = 256 << 20;

/// Encoded records.
#[derive(Default)]
struct Run {
    bytes: Vec<u8>,
    steps: i32,
    episodes: i32,
    reward: f64,
}

impl Run {
    fn push(&mut self, record: &Record) {
        self.bytes.extend(record.encode_length_delimited_to_vec());
        self.steps += 1;
        self.episodes += i32::from(record.info.done);
        self.reward += f64::from(record.info.reward);
    }

    fn append(&mut self, other: &mut Self) {
        let other = std::mem::take(other);
        self.bytes.extend(other.bytes);
        self.steps += other.steps;
        self.episodes += other.episodes;
        self.reward += other.reward;
    }
}

struct Episode {
    run: Run,
    /// It is held back, since it becomes the terminal record if the episode is cut.
    latest: Record,
    has_earlier: bool,
}

/// Records one behaviour into a `.demo` file, for ML-Agents' imitation learning.
///
/// ```no_run
/// # use throng::{Engine, training::DemoRecorder};
/// # fn start(engine: &mut Engine) -> Result<(), throng::Error> {
/// engine.attach_recorder(DemoRecorder::create("expert.demo", "Ball")?)?;
/// // Play, and then:
/// engine.detach()
/// # }
/// ```
pub struct DemoRecorder {
    path: PathBuf,
    file: File,
    behavior: String,
    /// The file's length. It is 0 until the first rows have shown the behaviour's actions.
    length: u64,
    /// What goes to the file next, with the counts of all that has.
    output: Run,
    under_way: BTreeMap<u64, Episode>,
    /// The agent whose episode is at the end of the file.
    lead: Option<u64>,
    /// Whole episodes that wait for the lead's to end.
    finished: Run,
}

fn cannot_write(path: &Path, cause: impl std::fmt::Display) -> Error {
    Error::training(format!("cannot write the demonstration {}: {cause}", path.display()))
}

impl DemoRecorder {
    /// Starts a file for the behaviour of this name. Recording stops with an error at 1 GiB.
    ///
    /// # Errors
    /// If the file exists or cannot be made, or does not end in `.demo` as the trainer requires.
    pub fn create(path: impl Into<PathBuf>, behavior: impl Into<String>) -> Result<Self, Error> {
        let path = path.into();
        require!(
            path.extension().is_some_and(|extension| extension == "demo"),
            "the name of the demonstration {} must end in `.demo`",
            path.display()
        );
        let file = File::create_new(&path).map_err(|cause| match cause.kind() {
            std::io::ErrorKind::AlreadyExists => {
                cannot_write(&path, "it exists, and is never replaced")
            }
            _ => cannot_write(&path, cause),
        })?;
        let (output, under_way, finished) = Default::default();
        Ok(Self {
            path,
            file,
            behavior: behavior.into(),
            length: 0,
            output,
            under_way,
            lead: None,
            finished,
        })
    }

    fn add(&mut self, rows: &Rows, row: &Row) {
        let info = AgentInfo::new(rows, row, (row.agent_id % (1 << 31)) as i32);
        let discrete: Vec<i32> = row.discrete.iter().map(|&choice| choice as i32).collect();
        let legacy =
            row.continuous.iter().copied().chain(discrete.iter().map(|&choice| choice as f32));
        let action =
            AgentAction { legacy: legacy.collect(), continuous: row.continuous.to_vec(), discrete };
        let Some(episode) = self.under_way.get_mut(&row.agent_id) else {
            let episode = Episode {
                run: Run::default(),
                latest: Record { info, action },
                has_earlier: false,
            };
            self.under_way.extend(row.outcome.is_none().then_some((row.agent_id, episode)));
            return;
        };
        episode.run.push(&episode.latest);
        episode.has_earlier = true;
        episode.latest.info = info;
        if row.outcome.is_none() {
            episode.latest.action = action;
        } else if let Some(mut episode) = self.under_way.remove(&row.agent_id) {
            // The trainer wants an action in every record, so the last one is repeated.
            episode.run.push(&episode.latest);
            let was_lead = self.lead.take_if(|lead| *lead == row.agent_id).is_some();
            if was_lead { &mut self.output } else { &mut self.finished }.append(&mut episode.run);
        }
    }

    /// Ends each episode under way as interrupted, and begins another at the same observation.
    fn cut(&mut self) {
        for (id, episode) in self.under_way.iter_mut().filter(|(_, episode)| episode.has_earlier) {
            let info =
                AgentInfo { done: true, max_step_reached: true, ..episode.latest.info.clone() };
            episode.run.push(&Record { info, action: episode.latest.action.clone() });
            (episode.latest.info.reward, episode.latest.info.group_reward) = (0.0, 0.0);
            episode.has_earlier = false;
            let is_lead = self.lead == Some(*id);
            if is_lead { &mut self.output } else { &mut self.finished }.append(&mut episode.run);
        }
        self.lead = None;
    }

    fn header(&self) -> Vec<u8> {
        let Run { steps, episodes, reward, .. } = self.output;
        let stem = self.path.file_stem().unwrap_or_default().to_string_lossy();
        // With the largest counts, this many letters still fit.
        let name = stem.chars().filter(char::is_ascii_alphanumeric).take(11).collect();
        let mean_reward = (reward / f64::from(episodes.max(1))) as f32;
        let header = Header { version: VERSION, name, steps, episodes, mean_reward };
        let mut bytes = header.encode_length_delimited_to_vec();
        bytes.resize(HEADER_BYTES, 0);
        bytes
    }

    /// The records go first and their count after, so a crash in between loses only this tick's.
    fn flush(&mut self) -> Result {
        if self.lead.is_none() {
            self.output.append(&mut self.finished);
            self.lead = self.under_way.keys().next().copied();
        }
        if let Some(episode) = self.lead.and_then(|lead| self.under_way.get_mut(&lead)) {
            self.output.append(&mut episode.run);
        }
        if self.output.bytes.is_empty() {
            return Ok(());
        }
        let (header, start) = (self.header(), self.length.max(HEADER_BYTES as u64));
        let mut write_at = |offset, bytes: &[u8]| {
            self.file.seek(SeekFrom::Start(offset)).and_then(|_| self.file.write_all(bytes))
        };
        let written = write_at(start, &self.output.bytes).and_then(|()| write_at(0, &header));
        written.map_err(|cause| cannot_write(&self.path, cause))?;
        self.length = start + self.output.bytes.len() as u64;
        self.output.bytes.clear();
        Ok(())
    }
}

impl Drop for DemoRecorder {
    /// A file that holds nothing would only stand in the way of the next try.
    fn drop(&mut self) {
        if self.output.steps == 0 {
            drop(std::fs::remove_file(&self.path));
        }
    }
}

impl Recorder for DemoRecorder {
    fn attached(&mut self, behaviors: &[Rows]) -> Result<(), Error> {
        let names = behaviors.iter().map(Rows::name);
        let unknown = || text::unknown("behaviour with a default policy", &self.behavior, names);
        let rows = behaviors.iter().find(|rows| rows.name() == self.behavior);
        proto::check(rows.ok_or_else(|| cannot_write(&self.path, unknown()))?)
    }

    fn record(&mut self, rows: &Rows) -> Result<(), Error> {
        if rows.name() != self.behavior {
            return Ok(());
        }
        if let Some(first) = rows.deciding().next().filter(|_| self.length == 0) {
            let name = brain_name(rows.name(), first.team);
            let brain = BrainParameters::new(name, rows.spec().actions(), false);
            self.output.bytes = brain.encode_length_delimited_to_vec();
        }
        let waiting = self.under_way.values().map(|episode| episode.run.bytes.len());
        let waiting = waiting.sum::<usize>() + self.finished.bytes.len();
        let held_back = self.under_way.values().next().map_or(0, |it| it.latest.encoded_len() + 32);
        let to_come =
            held_back * (self.under_way.len() + rows.terminal().len() + 2 * rows.deciding().len());
        if self.length + (waiting + to_come) as u64 > MOST_BYTES {
            return Err(cannot_write(
                &self.path,
                "it is full, at 1 GiB; what came before is saved",
            ));
        }
        if waiting > MOST_WAITING_BYTES {
            self.cut();
        }
        rows.terminal().chain(rows.deciding()).for_each(|row| self.add(rows, &row));
        self.flush()
    }

    fn finish(&mut self) -> Result<(), Error> {
        self.cut();
        self.flush()?;
        if self.output.steps == 0 {
            let cause = format!("no agent of `{}` took a step", self.behavior);
            return Err(cannot_write(&self.path, cause));
        }
        self.file.sync_all().map_err(|cause| cannot_write(&self.path, cause))
    }
}
