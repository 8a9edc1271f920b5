//! Recording a demonstration, so that the file is whole after every tick.
//!
//! The format has room for one agent at a time. One agent's episode goes straight to the file,
//! and the others' wait for their turn.

use super::file::DemoFile;
use super::run::{Run, SpillFile};
use super::{MAX_BYTES, Record};
use crate::error::{Error, Result, require};
use crate::training::proto::{
    self, AgentAction, AgentInfo, BrainParameters, Observation, brain_name,
};
use crate::training::{Recorder, Row, Rows};
use prost::Message;
use std::collections::BTreeMap;
use std::io;
use std::path::{Path, PathBuf};
use throng_policies::{LayoutRecord, text};

/// With more than this in memory, the waiting records go to disk.
const MAX_BUFFER_BYTES: usize = 32 << 20;

struct Episode {
    run: Run,
    /// It is held back, since it becomes the terminal record if the episode is cut short.
    latest: Record,
    has_earlier: bool,
    /// Whether the run has its terminal record.
    is_whole: bool,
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
    behavior: String,
    file: DemoFile,
    spill: SpillFile,
    under_way: BTreeMap<u64, Episode>,
    /// The agent whose episode is at the end of the file.
    lead: Option<u64>,
    /// Whole episodes that wait for the lead's to end.
    finished: Run,
    held_bytes: usize,
}

fn cannot_write(path: &Path, cause: impl std::fmt::Display) -> Error {
    Error::training(format!("cannot write the demonstration {}: {cause}", path.display()))
}

fn record_of(rows: &Rows, row: &Row) -> Record {
    let info = AgentInfo::new(rows, row, (row.agent_id % (1 << 31)) as i32);
    let discrete: Vec<i32> = row.discrete.iter().map(|&choice| choice as i32).collect();
    let legacy = row.continuous.iter().copied().chain(discrete.iter().map(|&choice| choice as f32));
    let action =
        AgentAction { legacy: legacy.collect(), continuous: row.continuous.to_vec(), discrete };
    Record { info, action }
}

/// At least the bytes of one of a behaviour's records, whether it is encoded or not.
fn record_bytes(rows: &Rows) -> usize {
    /// A field's shape and axes, or a record's rewards, ids and lengths.
    const SMALL_PARTS: usize = 64;
    let spec = rows.spec();
    let fields = spec.observations().fields().iter();
    let descriptions =
        fields.map(|field| size_of::<Observation>() + field.name().len() + SMALL_PARTS);
    let actions = spec.actions().continuous() + spec.actions().branches().len();
    let values = 4 * (spec.observations().width() + 2 * actions) + spec.actions().choices();
    values + descriptions.sum::<usize>() + SMALL_PARTS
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
            Unsupported,
            "the name of the demonstration {} must end in `.demo`",
            path.display()
        );
        let mut folder = std::path::absolute(&path).map_err(|cause| cannot_write(&path, cause))?;
        folder.pop();
        let file = DemoFile::create(path.clone()).map_err(|cause| match cause.kind() {
            io::ErrorKind::AlreadyExists => cannot_write(&path, "it exists, and is never replaced"),
            _ => cannot_write(&path, cause),
        })?;
        Ok(Self {
            behavior: behavior.into(),
            file,
            spill: SpillFile::new(folder),
            under_way: BTreeMap::new(),
            lead: None,
            finished: Run::default(),
            held_bytes: 0,
        })
    }

    fn waiting_runs(&self) -> impl Iterator<Item = &Run> {
        self.under_way.values().map(|episode| &episode.run).chain([&self.finished])
    }

    /// Whether these rows, and the records that are held back, might not fit in the file.
    fn is_full(&self, rows: &Rows) -> bool {
        let waiting: u64 = self.waiting_runs().map(Run::length).sum();
        let records = self.under_way.len() + rows.terminal().len() + 2 * rows.deciding().len();
        self.file.length() + waiting + (records * record_bytes(rows)) as u64 > MAX_BYTES
    }

    fn write_rows(&mut self, rows: &Rows) -> io::Result<()> {
        if self.file.length() == 0
            && let Some(first) = rows.deciding().next()
        {
            let name = brain_name(rows.name(), first.team);
            let mut brain = BrainParameters::new(name, rows.spec().actions(), false);
            brain.layout = LayoutRecord::if_described(rows.spec()).map(|layout| layout.to_ron());
            self.file.begin(&brain.encode_length_delimited_to_vec())?;
        }
        // The buffers leave most of the engine's spare memory to the game's agents.
        let mut buffered: usize = self.waiting_runs().map(Run::buffer_bytes).sum();
        let max_buffered = MAX_BUFFER_BYTES.min(rows.spare_bytes().saturating_add(buffered) / 4);
        for row in rows.terminal().chain(rows.deciding()) {
            self.add(row.agent_id, record_of(rows, &row))?;
        }
        self.write_what_is_next()?;
        buffered = self.waiting_runs().map(Run::buffer_bytes).sum();
        if buffered > max_buffered {
            let under_way = self.under_way.values_mut().map(|episode| &mut episode.run);
            for run in under_way.chain([&mut self.finished]) {
                run.spill(&mut self.spill)?;
            }
        }
        Ok(())
    }

    fn add(&mut self, agent_id: u64, record: Record) -> io::Result<()> {
        let is_terminal = record.info.done;
        let Some(episode) = self.under_way.get_mut(&agent_id) else {
            if !is_terminal {
                let episode = Episode {
                    run: Run::default(),
                    latest: record,
                    has_earlier: false,
                    is_whole: false,
                };
                self.under_way.insert(agent_id, episode);
            }
            return Ok(());
        };
        episode.run.push(&episode.latest);
        episode.has_earlier = true;
        if !is_terminal {
            episode.latest = record;
            return Ok(());
        }
        // The trainer wants an action in every record, so the last one is repeated.
        episode.latest.info = record.info;
        self.end_episode(agent_id)
    }

    /// Ends an episode with its latest record. On an error it stays, so that none is cut in two.
    fn end_episode(&mut self, agent_id: u64) -> io::Result<()> {
        let Some(episode) = self.under_way.get_mut(&agent_id) else { return Ok(()) };
        if !episode.is_whole {
            episode.run.push(&episode.latest);
            episode.is_whole = true;
        }
        if self.lead == Some(agent_id) {
            self.file.append(&mut episode.run, &mut self.spill)?;
            self.lead = None;
        } else {
            self.finished.append(&mut episode.run, &mut self.spill)?;
        }
        self.under_way.remove(&agent_id);
        Ok(())
    }

    /// Ends each episode under way as interrupted. One of a single record is left out.
    fn interrupt_episodes(&mut self) -> io::Result<()> {
        self.under_way.retain(|_, episode| episode.has_earlier);
        while let Some(mut first) = self.under_way.first_entry() {
            let info = &mut first.get_mut().latest.info;
            info.done = true;
            info.max_step_reached = true;
            let agent_id = *first.key();
            self.end_episode(agent_id)?;
        }
        self.lead = None;
        Ok(())
    }

    /// Writes all that can follow what is in the file.
    fn write_what_is_next(&mut self) -> io::Result<()> {
        if self.lead.is_none() {
            self.file.append(&mut self.finished, &mut self.spill)?;
            self.lead = self.under_way.keys().next().copied();
        }
        if let Some(episode) = self.lead.and_then(|lead| self.under_way.get_mut(&lead)) {
            self.file.append(&mut episode.run, &mut self.spill)?;
        }
        self.file.commit()
    }

    fn count_memory(&self, rows: &Rows) -> usize {
        // A tree's nodes may be half empty.
        let episode_bytes = 2 * size_of::<(u64, Episode)>() + record_bytes(rows);
        let runs: usize = self.waiting_runs().map(Run::heap_bytes).sum();
        runs + self.under_way.len() * episode_bytes
    }
}

impl Recorder for DemoRecorder {
    fn attached(&mut self, behaviors: &[Rows]) -> Result<(), Error> {
        let names = behaviors.iter().map(Rows::name);
        let unknown = || text::unknown("behaviour with a default policy", &self.behavior, names);
        let rows = behaviors.iter().find(|rows| rows.name() == self.behavior);
        proto::check(rows.ok_or_else(|| cannot_write(self.file.path(), unknown()))?)
    }

    fn record(&mut self, rows: &Rows) -> Result<(), Error> {
        if rows.name() != self.behavior {
            return Ok(());
        }
        if self.is_full(rows) {
            let cause = "it is full, at 1 GiB; what came before is saved";
            return Err(cannot_write(self.file.path(), cause));
        }
        self.write_rows(rows).map_err(|cause| cannot_write(self.file.path(), cause))?;
        self.held_bytes = self.count_memory(rows);
        Ok(())
    }

    fn finish(&mut self) -> Result<(), Error> {
        self.interrupt_episodes()
            .and_then(|()| self.write_what_is_next())
            .and_then(|()| self.file.sync())
            .map_err(|cause| cannot_write(self.file.path(), cause))?;
        if !self.file.has_steps() {
            let cause = format!("no agent of `{}` took a step", self.behavior);
            return Err(cannot_write(self.file.path(), cause));
        }
        Ok(())
    }

    fn held_bytes(&self) -> usize {
        self.held_bytes
    }
}

impl Drop for DemoRecorder {
    /// A file that holds nothing would only stand in the way of the next try.
    fn drop(&mut self) {
        if !self.file.has_steps() {
            drop(std::fs::remove_file(self.file.path()));
        }
    }
}
