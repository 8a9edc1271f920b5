//! What a batch's policies gave for each row, and whether it can be used.

use crate::held::{ActionRow, ActionTable};
use crate::observe::all_finite;
use crate::table::Table;
use std::ops::Range;
use std::sync::Arc;
use throng_policies::{ActionSpec, Spec, Tile, TileOutputs};

/// How a row's decision turned out.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum ResultStatus {
    Good,
    NonFinite,
    InvalidChoice,
    Panicked,
    /// The policy has yet to run, and the action that the row holds will replace the one it gives.
    Repeating,
}

pub(crate) struct Results {
    actions: ActionTable,
    recurrent: Table<f32>,
    statuses: Vec<ResultStatus>,
    /// What the first panic said.
    panic_message: Option<Arc<str>>,
}

impl Results {
    pub(super) fn new(spec: &Spec, rows: usize, recurrent_size: usize) -> Self {
        Self {
            actions: ActionTable::new(rows, spec),
            recurrent: Table::new(rows, recurrent_size),
            statuses: vec![ResultStatus::Good; rows],
            panic_message: None,
        }
    }

    pub(super) fn row_bytes(spec: &Spec, recurrent_size: usize) -> usize {
        ActionTable::row_bytes(spec) + size_of::<f32>() * recurrent_size + size_of::<ResultStatus>()
    }

    #[inline]
    pub(crate) fn action(&self, row: usize) -> ActionRow<'_> {
        self.actions.row(row)
    }

    /// Several rows' actions, end to end.
    #[inline]
    pub(crate) fn actions(&self, rows: Range<usize>) -> ActionRow<'_> {
        self.actions.rows(rows)
    }

    #[inline]
    pub(crate) fn values_and_choices(&self, row: usize) -> (&[f32], &[u32]) {
        (self.actions.continuous.row(row), self.actions.discrete.row(row))
    }

    /// The recurrent state that a row's agent is to have next.
    #[inline]
    pub(crate) fn recurrent(&self, row: usize) -> &[f32] {
        self.recurrent.row(row)
    }

    #[inline]
    pub(crate) fn status(&self, row: usize) -> ResultStatus {
        self.statuses[row]
    }

    #[inline]
    pub(crate) fn is_good(&self, row: usize) -> bool {
        self.status(row) == ResultStatus::Good
    }

    pub(crate) fn panic_message(&self) -> Option<Arc<str>> {
        self.panic_message.clone()
    }

    pub(super) fn clear(&mut self) {
        self.panic_message = None;
    }

    /// Before the policy runs, makes a row keep an action if its mask allows that, or else not.
    pub(super) fn set_repeat(
        &mut self,
        row: usize,
        action: Option<ActionRow>,
        actions: &ActionSpec,
        mask: &[bool],
    ) {
        self.statuses[row] = ResultStatus::Good;
        if let Some(action) = action
            && blocked_branch(actions, mask, action.discrete).is_none()
        {
            self.actions.set(row, action);
            self.statuses[row] = ResultStatus::Repeating;
        }
    }

    /// Puts the actions that rows keep in place of those that their policy has just given.
    pub(super) fn copy_repeats(&self, rows: Range<usize>, outputs: &mut TileOutputs) {
        for (index, row) in rows.enumerate() {
            if self.statuses[row] == ResultStatus::Repeating {
                let (values, choices) = self.values_and_choices(row);
                outputs.continuous[index * values.len()..][..values.len()].copy_from_slice(values);
                outputs.discrete[index * choices.len()..][..choices.len()].copy_from_slice(choices);
            }
        }
    }

    /// Copies in a finished tile, whose policy keeps `recurrent_size` floats for each agent.
    pub(super) fn set_tile(
        &mut self,
        rows: Range<usize>,
        tile: &Tile,
        actions: &ActionSpec,
        recurrent_size: usize,
    ) {
        let TileOutputs { continuous, discrete, memory, extras, .. } = &tile.outputs;
        self.actions.continuous.rows_mut(rows.clone()).copy_from_slice(continuous);
        self.actions.discrete.rows_mut(rows.clone()).copy_from_slice(discrete);
        self.actions.extras.rows_mut(rows.clone()).copy_from_slice(extras);

        let count = rows.len();
        let floats = [&**continuous, memory, extras];
        let is_tile_finite = floats.iter().all(|values| all_finite(values));
        if is_tile_finite && discrete.is_empty() && self.recurrent.width() == 0 {
            return self.statuses[rows].fill(ResultStatus::Good);
        }
        let is_row_finite = |index: usize| {
            floats.iter().all(|values| {
                let width = values.len() / count;
                all_finite(&values[index * width..][..width])
            })
        };
        for (index, row) in rows.enumerate() {
            if self.recurrent.width() > 0 {
                let (used, unused) = self.recurrent.row_mut(row).split_at_mut(recurrent_size);
                used.copy_from_slice(&memory[index * recurrent_size..][..recurrent_size]);
                unused.fill(0.0);
            }
            self.statuses[row] = status_of(
                is_tile_finite || is_row_finite(index),
                actions,
                &tile.inputs.masks[index * actions.choices()..],
                &discrete[index * actions.branches().len()..],
            );
        }
    }

    pub(super) fn set_panicked(&mut self, rows: Range<usize>, message: &str) {
        self.statuses[rows].fill(ResultStatus::Panicked);
        self.panic_message.get_or_insert_with(|| message.into());
    }

    /// Sets an action that came from outside, and checks it as a policy's.
    #[inline]
    pub(super) fn set_answer(
        &mut self,
        row: usize,
        action: ActionRow,
        actions: &ActionSpec,
        mask: &[bool],
    ) {
        self.actions.continuous.set(row, action.continuous);
        self.actions.discrete.set(row, action.discrete);
        // Clearing even an empty row is a call, and most behaviours have neither.
        if self.actions.extras.width() + self.recurrent.width() > 0 {
            self.actions.extras.clear(row);
            self.recurrent.clear(row);
        }
        let is_finite = all_finite(action.continuous);
        self.statuses[row] = status_of(is_finite, actions, mask, action.discrete);
    }

    /// Sets a good result that a snapshot held.
    pub(super) fn restore(&mut self, row: usize, action: ActionRow, recurrent: &[f32]) {
        self.actions.set(row, action);
        self.recurrent.clear(row);
        self.recurrent.set(row, recurrent);
        self.statuses[row] = ResultStatus::Good;
    }
}

/// `mask` and `choices` start at the row's own.
#[inline]
fn status_of(
    is_finite: bool,
    actions: &ActionSpec,
    mask: &[bool],
    choices: &[u32],
) -> ResultStatus {
    if !is_finite {
        ResultStatus::NonFinite
    } else if blocked_branch(actions, mask, choices).is_none() {
        ResultStatus::Good
    } else {
        ResultStatus::InvalidChoice
    }
}

/// The first branch whose choice is blocked, or does not exist.
#[inline]
pub(crate) fn blocked_branch(
    actions: &ActionSpec,
    mask: &[bool],
    choices: &[u32],
) -> Option<usize> {
    let mut branches = actions.branch_columns().zip(choices);
    branches.position(|(branch, &choice)| mask[branch].get(choice as usize) != Some(&true))
}
