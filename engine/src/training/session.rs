//! Attaching a trainer or recorders to the engine, and their part in each tick.

use super::{
    Aggregation, Aside, Exchange, Parameters, Presentation, Recorder, Reply, Rows, Statistic,
    Status, Trainer,
};
use crate::crowd::Crowd;
use crate::engine::Stage;
use crate::error::{Error, Result, require};
use crate::held::HeldActions;
use crate::{Engine, Timing};

/// Statistics that are kept for one exchange. A game that reports more has no deciding agents.
const MOST_STATISTICS: usize = 1 << 16;

/// What passes between the game and its trainer beside the rows.
#[derive(Default)]
pub(super) struct Channels {
    pub(super) parameters: Parameters,
    pub(super) statistics: Vec<Statistic>,
    pub(super) presentation: Presentation,
}

#[derive(Default)]
pub(crate) struct Session {
    status: Status,
    trainer: Option<Box<dyn Trainer>>,
    recorders: Vec<Box<dyn Recorder>>,
    channels: Channels,
    /// The aside that the game's systems are writing.
    aside: Option<Aside>,
}

impl Session {
    pub(crate) fn is_attached(&self) -> bool {
        self.trainer.is_some() || self.is_recording()
    }

    pub(crate) fn is_recording(&self) -> bool {
        !self.recorders.is_empty()
    }

    /// Gives a behaviour its ledger, if anybody is attached.
    pub(crate) fn admit(&self, crowd: &mut Crowd) {
        if self.is_attached() {
            crowd.open_ledger(self.trainer.is_some());
        }
    }

    fn finish_recorders(&mut self) -> Result {
        let finished = self.recorders.drain(..).map(|mut recorder| recorder.finish());
        // Every recorder is finished, even after one has failed.
        finished.reduce(Result::and).unwrap_or(Ok(()))
    }
}

impl Drop for Engine {
    /// A game that quits on a win has not yet shown its recorders that episode's end.
    fn drop(&mut self) {
        if self.session.is_recording() {
            let last_rows = self.record();
            self.end_session(last_rows).unwrap_or_else(|error| log::error!("{error}"));
        }
    }
}

/// Training and recording.
impl Engine {
    /// Lets a trainer decide in place of each behaviour's `"default"` policy, until it stops.
    ///
    /// # Errors
    /// If a trainer or a recorder is attached, if there is a time budget or a latency of "when
    /// ready", if it is called between Collect and Dispatch, or if the trainer refuses the game.
    pub fn attach_trainer(&mut self, mut trainer: impl Trainer) -> Result<(), Error> {
        require!(!self.session.is_attached(), "a trainer or a recorder is already attached");
        self.check_can_attach()?;
        Timing::check_for_training(None, self.shared.time_budget)?;
        self.crowds().try_for_each(|crowd| {
            Timing::check_for_training(Some(crowd.timing.latency), crowd.timing.time_budget)
        })?;
        self.crowds.iter_mut().flatten().for_each(|crowd| crowd.open_ledger(true));
        trainer.attached(&mut self.exchange()).inspect_err(|_| self.drop_idle_ledgers())?;
        self.session.trainer = Some(Box::new(trainer));
        self.session.status = Status::Training;
        self.shared.is_training = true;
        Ok(())
    }

    /// Shows a recorder the agents on each `"default"` policy, and those that a player has taken
    /// over. Actions still land when they are due, but the tick waits for the policy at once.
    ///
    /// # Errors
    /// If a trainer is attached, if it is called between Collect and Dispatch, or if the recorder
    /// refuses the game.
    pub fn attach_recorder(&mut self, mut recorder: impl Recorder) -> Result<(), Error> {
        require!(self.session.trainer.is_none(), "cannot record while a trainer is attached");
        self.check_can_attach()?;
        self.crowds.iter_mut().flatten().for_each(|crowd| crowd.open_ledger(false));
        let behaviors = Vec::from_iter(self.crowds.iter_mut().flatten().filter_map(Rows::of));
        recorder.attached(&behaviors).inspect_err(|_| self.drop_idle_ledgers())?;
        self.session.recorders.push(Box::new(recorder));
        self.session.status = Status::Recording;
        Ok(())
    }

    fn check_can_attach(&self) -> Result {
        require!(self.stage != Stage::Deciding, "cannot do this between Collect and Dispatch");
        Ok(())
    }

    /// Drops the trainer, or finishes all recorders. With neither, it does nothing.
    ///
    /// # Errors
    /// If a recorder cannot finish, or it is called between Collect and Dispatch.
    pub fn detach(&mut self) -> Result<(), Error> {
        self.check_can_attach()?;
        if !self.session.is_attached() {
            return Ok(());
        }
        let last_rows = self.record();
        self.end_session(last_rows)
    }

    fn end_session(&mut self, outcome: Result) -> Result {
        let outcome = outcome.and(self.session.finish_recorders());
        self.session.trainer = None;
        self.session.status = outcome.clone().map_or_else(Status::Failed, |()| Status::Finished);
        self.shared.is_training = false;
        self.drop_idle_ledgers();
        outcome
    }

    fn drop_idle_ledgers(&mut self) {
        if !self.session.is_attached() {
            self.crowds.iter_mut().flatten().for_each(|crowd| crowd.ledger = None);
        }
    }

    /// Who is attached, or how the last one left.
    pub fn training(&self) -> &Status {
        &self.session.status
    }

    /// The numbers that a trainer has set.
    pub fn parameters(&mut self) -> &mut Parameters {
        &mut self.session.channels.parameters
    }

    /// How the trainer would like the game to be shown.
    pub fn presentation(&self) -> Presentation {
        self.session.channels.presentation
    }

    /// Sends a value to the trainer's graphs. With no trainer it does nothing, and a value that is
    /// not finite is ignored.
    pub fn report_statistic(&mut self, name: &str, value: f32, aggregation: Aggregation) {
        let statistics = &mut self.session.channels.statistics;
        if self.shared.is_training && value.is_finite() && statistics.len() < MOST_STATISTICS {
            statistics.push(Statistic { name: name.to_owned(), value, aggregation });
        }
    }

    fn exchange(&mut self) -> Exchange<'_> {
        let (channels, seed) = (&mut self.session.channels, &mut self.shared.seed);
        Exchange { crowds: &mut self.crowds, channels, seed }
    }

    fn record(&mut self) -> Result {
        self.crowds.iter_mut().flatten().filter_map(Rows::of).try_for_each(|rows| {
            self.session.recorders.iter_mut().try_for_each(|recorder| recorder.record(&rows))
        })
    }

    /// Shows the open batches, whose rows have been checked, to whoever is attached.
    pub(crate) fn run_exchange(&mut self) {
        for crowd in self.crowds.iter_mut().flatten() {
            if let Some(batch) = crowd.open.as_mut().filter(|_| self.session.is_recording()) {
                batch.solve(&self.shared.pool);
            }
            crowd.list_deciding();
        }
        if !self.crowds().any(|crowd| crowd.has_news(self.shared.tick)) {
            return;
        }
        let Engine { crowds, shared, session, .. } = self;
        let reply = match &mut session.trainer {
            Some(trainer) => {
                let (channels, seed) = (&mut session.channels, &mut shared.seed);
                trainer.exchange(&mut Exchange { crowds, channels, seed })
            }
            None => self.record().map(|()| Reply::Step),
        };
        self.session.channels.statistics.clear();
        for crowd in self.crowds.iter_mut().flatten() {
            crowd.settle_exchange(matches!(reply, Ok(Reply::Step)));
            if matches!(reply, Ok(Reply::Reset)) {
                crowd.restart_episodes();
            }
        }
        if matches!(reply, Ok(Reply::Stop) | Err(_)) {
            // The status holds the outcome.
            drop(self.end_session(reply.map(drop)));
        }
    }

    /// Opens the batches of an aside, and returns whether any has rows.
    pub(crate) fn open_aside(&mut self, aside: Aside, held: &mut HeldActions) -> bool {
        let tick = self.shared.tick;
        for crowd in self.crowds.iter_mut().flatten() {
            if aside == Aside::Ending {
                crowd.interrupt_overdue(tick);
            }
            crowd.open_aside(aside, held.of(crowd.id), tick);
        }
        let has_rows = self.crowds().any(Crowd::has_aside);
        self.session.aside = has_rows.then_some(aside);
        has_rows
    }

    /// Takes in what was written during an aside, if one is open.
    pub(crate) fn close_aside(&mut self, held: &mut HeldActions) {
        let Some(aside) = self.session.aside.take() else { return };
        for crowd in self.crowds.iter_mut().flatten() {
            crowd.close_aside(aside, held.of(crowd.id), self.shared.tick);
        }
    }
}
