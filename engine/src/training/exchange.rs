//! What a trainer is shown in one exchange, and what it can set.

use super::record::TrainingRecord;
use super::session::Channels;
use super::{Parameters, Row};
use crate::behavior_id::ByBehavior;
use crate::core::{BehaviorState, Context};
use crate::error::{Error, Result, require};
use crate::schedule::Timing;
use throng_policies::Spec;
#[cfg(feature = "learning")]
use throng_policies::learning::{Actor, ChosenAction};

/// How a trainer is to sum up a statistic's values over one of its reports.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
#[expect(missing_docs, reason = "the names say it all")]
pub enum Aggregation {
    Mean,
    Latest,
    Sum,
    Histogram,
}

/// A value that the game gave to [`Engine::report_statistic`](crate::Engine::report_statistic).
#[derive(Clone, Debug, PartialEq)]
#[non_exhaustive]
#[expect(missing_docs, reason = "they are that method's arguments")]
pub struct Statistic {
    pub name: String,
    pub value: f32,
    pub aggregation: Aggregation,
}

/// How the trainer would like the game to be shown. What it has not asked for is `None`.
#[derive(Clone, Copy, Debug, Default, PartialEq)]
#[non_exhaustive]
pub struct Presentation {
    /// How many times faster than real time to run.
    pub time_scale: Option<f32>,
    /// The window's width and height.
    pub window: Option<(u32, u32)>,
    /// The level of graphical quality, from 0.
    pub quality: Option<u32>,
    /// The most frames to draw in a second.
    pub target_frame_rate: Option<u32>,
    /// Frames in a second of game time, however long each takes to draw.
    pub capture_frame_rate: Option<u32>,
}

/// One meeting of the game and its trainer.
pub struct Exchange<'a> {
    pub(super) behaviors: &'a ByBehavior<BehaviorState>,
    pub(super) records: &'a mut ByBehavior<TrainingRecord>,
    pub(super) channels: &'a mut Channels,
    pub(super) context: &'a mut Context,
}

impl Exchange<'_> {
    /// Each behaviour that has a `"default"` policy, also those with no rows on this tick.
    pub fn behaviors(&mut self) -> impl Iterator<Item = Rows<'_>> {
        Rows::of_all(self.behaviors, self.records)
    }

    /// What the game has reported since the last exchange.
    pub fn statistics(&self) -> &[Statistic] {
        self.channels.statistics.reported()
    }

    /// The parameters that the game reads.
    pub fn parameters(&mut self) -> &mut Parameters {
        &mut self.channels.parameters
    }

    /// How the game is asked to show itself.
    pub fn presentation(&mut self) -> &mut Presentation {
        &mut self.channels.presentation
    }

    /// Changes [`Engine::seed`](crate::Engine::seed), so that parallel games differ.
    pub fn set_seed(&mut self, seed: u64) {
        self.context.seed = seed;
    }

    /// [`Self::behaviors`], with the engine's pool and its account of memory.
    #[cfg(feature = "learning")]
    pub(super) fn behaviors_and_context(
        &mut self,
    ) -> (impl Iterator<Item = Rows<'_>>, &mut Context) {
        (Rows::of_all(self.behaviors, self.records), self.context)
    }
}

/// One behaviour's part of an exchange. A row with a fault is reported as in play, and left out.
pub struct Rows<'a> {
    behavior: &'a BehaviorState,
    record: &'a mut TrainingRecord,
    spare_bytes: usize,
}

impl<'a> Rows<'a> {
    /// The rows of each behaviour that has a record.
    pub(super) fn of_all(
        behaviors: &'a ByBehavior<BehaviorState>,
        records: &'a mut ByBehavior<TrainingRecord>,
    ) -> impl Iterator<Item = Self> {
        records.iter_mut().filter_map(|(id, record)| {
            Some(Self { behavior: behaviors.get(id)?, record, spare_bytes: usize::MAX })
        })
    }

    pub(super) fn set_spare_bytes(&mut self, bytes: usize) {
        self.spare_bytes = bytes;
    }

    /// How much more a recorder may hold under the memory limit.
    #[cfg(feature = "demos")]
    pub(super) fn spare_bytes(&self) -> usize {
        self.spare_bytes
    }

    /// The behaviour's name.
    pub fn name(&self) -> &'a str {
        self.behavior.name()
    }

    /// Its fields and actions.
    pub fn spec(&self) -> &'a Spec {
        self.behavior.spec()
    }

    /// Whether a field was marked with [`Behavior::goal`](crate::Behavior::goal).
    pub fn is_goal(&self, field: &str) -> bool {
        self.behavior.layout().is_goal(field)
    }

    /// When its agents decide.
    pub fn timing(&self) -> Timing {
        self.behavior.timing()
    }

    /// The episodes that have finished since the last exchange, in that order.
    pub fn terminal(&self) -> impl ExactSizeIterator<Item = Row<'_>> + Clone {
        self.record.terminal().rows()
    }

    /// The agents that decide on this tick.
    #[inline]
    pub fn deciding(&self) -> impl ExactSizeIterator<Item = Row<'_>> + Clone {
        self.record.deciding().rows()
    }

    /// Answers one of the deciding rows. NaN or a blocked choice is a fault when it lands.
    ///
    /// A row that is left unanswered is declined: nothing lands, and the agent's next row is as if
    /// the trainer had not seen this one.
    ///
    /// # Errors
    /// If there is no such row, or the action has the wrong size.
    #[inline]
    pub fn set_action(
        &mut self,
        index: usize,
        continuous: &[f32],
        discrete: &[u32],
    ) -> Result<(), Error> {
        let name = self.name();
        let actions = self.spec().actions();
        let rows = self.record.deciding().entries().len();
        require!(
            index < rows,
            OutOfRange,
            "there is no row {index}; `{name}` has {rows} on this tick"
        );
        require!(
            (continuous.len(), discrete.len()) == (actions.continuous(), actions.branches().len()),
            DoesNotFit,
            "an action has {} continuous values and {} choices, but `{name}` has {actions}",
            continuous.len(),
            discrete.len()
        );
        self.record.set_action(index, continuous, discrete);
        Ok(())
    }
}

/// For Throng's own trainer.
#[cfg(feature = "learning")]
impl Rows<'_> {
    pub(super) fn id(&self) -> crate::BehaviorId {
        self.behavior.id()
    }

    /// A hash of the behaviour's name.
    pub(super) fn name_digest(&self) -> u64 {
        self.behavior.identity().digest().finish()
    }

    /// More than any agent's slot.
    pub(super) fn slots(&self) -> usize {
        self.behavior.capacity().slots
    }

    /// The slot that each terminal row's agent had.
    pub(super) fn terminal_slots(&self) -> impl Iterator<Item = usize> {
        self.record.terminal().entries().iter().map(|entry| entry.slot as usize)
    }

    /// Each deciding row's slot, and the random stream that a policy would draw from.
    pub(super) fn deciding_slots(
        &self,
    ) -> impl Iterator<Item = (usize, throng_policies::Draws)> + Clone {
        let draws = self.behavior.batches().open_batch().map_or(&[][..], |batch| batch.draws());
        let entries = self.record.deciding().entries().iter();
        entries.map(move |entry| (entry.slot as usize, draws[entry.batch_row as usize]))
    }

    /// Answers a row with what an actor of its spec has drawn. `clipped` is room for the values.
    #[inline]
    pub(super) fn set_drawn_action(
        &mut self,
        index: usize,
        action: ChosenAction,
        clipped: &mut [f32],
    ) {
        for (clipped, value) in clipped.iter_mut().zip(action.continuous) {
            *clipped = value.clamp(-Actor::ACTION_LIMIT, Actor::ACTION_LIMIT);
        }
        self.record.set_action(index, clipped, action.discrete);
    }

    pub(super) fn deciding_team(&self, index: usize) -> u16 {
        self.record.deciding().entries()[index].team
    }

    pub(super) fn agent_count(&self) -> usize {
        self.behavior.roster().len()
    }

    /// The policy whose place the trainer has taken, unless that is an asset which has not loaded.
    pub(super) fn own_policy(&self) -> Option<std::sync::Arc<dyn throng_policies::Policy>> {
        let policies = self.behavior.policies();
        let is_loaded = policies.version(crate::core::DEFAULT_POLICY) != Some(0);
        is_loaded.then(|| policies.get(0).share_policy())
    }

    /// What the engine counts for the trainer of this behaviour.
    pub(super) fn trainer_bytes(&self) -> usize {
        self.record.trainer_bytes()
    }

    /// Raises that, until the trainer leaves.
    pub(super) fn request_trainer_bytes(
        &mut self,
        bytes: usize,
        memory: &mut crate::memory::MemoryAccount,
    ) -> Result {
        self.record.request_trainer_bytes(self.behavior.name(), bytes, memory)
    }
}
