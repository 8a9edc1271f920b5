//! What a trainer is shown in one exchange, and what it can set.

use super::session::Channels;
use super::{Ledger, Parameters, Row};
use crate::Timing;
use crate::crowd::{Crowd, FieldInfo};
use crate::error::{Error, Result, require};
use throng_policies::Spec;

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
    pub(super) crowds: &'a mut [Option<Crowd>],
    pub(super) channels: &'a mut Channels,
    pub(super) seed: &'a mut u64,
}

impl Exchange<'_> {
    /// Each behaviour that has a `"default"` policy, also those with no rows on this tick.
    pub fn behaviors(&mut self) -> impl Iterator<Item = Rows<'_>> {
        self.crowds.iter_mut().flatten().filter_map(Rows::of)
    }

    /// What the game has reported since the last exchange.
    pub fn statistics(&self) -> &[Statistic] {
        &self.channels.statistics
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
        *self.seed = seed;
    }
}

/// One behaviour's part of an exchange. A row with a fault is reported as in play, and left out.
pub struct Rows<'a> {
    name: &'a str,
    spec: &'a Spec,
    fields: &'a [FieldInfo],
    timing: Timing,
    ledger: &'a mut Ledger,
}

impl<'a> Rows<'a> {
    pub(super) fn of(crowd: &'a mut Crowd) -> Option<Self> {
        let Crowd { name, spec, fields, timing, ledger, .. } = crowd;
        Some(Self { name, spec, fields, timing: *timing, ledger: ledger.as_mut()? })
    }

    /// The behaviour's name.
    pub fn name(&self) -> &'a str {
        self.name
    }

    /// Its fields and actions.
    pub fn spec(&self) -> &'a Spec {
        self.spec
    }

    /// Whether a field was marked with [`Behavior::goal`](crate::Behavior::goal).
    pub fn is_goal(&self, field: &str) -> bool {
        self.fields.iter().any(|info| info.is_goal && *info.name == *field)
    }

    /// When its agents decide.
    pub fn timing(&self) -> Timing {
        self.timing
    }

    /// The episodes that have finished since the last exchange, in that order.
    pub fn terminal(&self) -> impl ExactSizeIterator<Item = Row<'_>> + Clone {
        self.ledger.terminal.rows()
    }

    /// The agents that decide on this tick.
    #[inline]
    pub fn deciding(&self) -> impl ExactSizeIterator<Item = Row<'_>> + Clone {
        self.ledger.deciding.rows()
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
        let (name, actions, rows) =
            (self.name, self.spec.actions(), self.ledger.deciding.entries.len());
        require!(index < rows, "there is no row {index}; `{name}` has {rows} on this tick");
        require!(
            (continuous.len(), discrete.len()) == (actions.continuous(), actions.branches().len()),
            "an action has {} continuous values and {} choices, but `{name}` has {actions}",
            continuous.len(),
            discrete.len()
        );
        self.ledger.deciding.set_action(index, continuous, discrete);
        Ok(())
    }
}
