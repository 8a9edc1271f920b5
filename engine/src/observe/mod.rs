//! Writing into a batch's tensor: values, cursors and masks, and the record of what was written.

mod agents;
mod cursor;
mod field;
mod floats;
mod mask;
mod rows;

pub use agents::AgentInfo;
pub(crate) use agents::{AgentEpisodes, AgentIds, AgentLookup};
pub use cursor::Cursor;
pub(crate) use cursor::accept_field;
pub(crate) use field::FieldContext;
pub use field::FieldRows;
pub use floats::Floats;
pub use mask::Mask;
pub(crate) use mask::MaskContext;
pub(crate) use rows::{FieldTarget, Row, RowsMut};

use crate::fault::FaultKind;

/// One bit of [`RowState::written`] for each.
pub(crate) const MAX_FIELDS: usize = 64;

/// Whether no value is NaN or infinite. It has no early exit, so that it vectorises.
#[inline]
pub(crate) fn all_finite(values: &[f32]) -> bool {
    values.iter().fold(true, |finite, value| finite & (value.abs() < f32::INFINITY))
}

/// What is wrong with a row, in the few bytes that each row can spare.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum RowError {
    WrongLength {
        field: u8,
        written: u32,
    },
    NonFinite {
        field: u8,
        index: u32,
    },
    OneHot {
        field: u8,
        index: u32,
        count: u32,
    },
    MaskIndex {
        index: u32,
        count: u32,
    },
    /// A mask was given a choice that not exactly one branch has.
    MaskChoice,
    /// Whoever wrote the field gave up. The reason is behind a thin pointer, to fit here.
    Failed {
        field: u8,
        reason: &'static &'static str,
    },
    /// A deferred field's cursor was not used.
    Unwritten {
        field: u8,
    },
    /// A deferred field's sensor panicked, or with no field, its view.
    Panicked {
        field: Option<u8>,
    },
    /// It has been reported, and the row's result is to be ignored.
    Reported,
}

/// A count for a [`RowError`].
fn narrow(count: usize) -> u32 {
    u32::try_from(count).unwrap_or(u32::MAX)
}

impl RowError {
    /// The fault, and the field that it is in. `widths` gives what a field takes.
    pub(crate) fn explain(
        self,
        widths: impl Fn(usize) -> usize,
    ) -> Option<(FaultKind, Option<usize>)> {
        let out_of_range = |index, count| FaultKind::IndexOutOfRange {
            index: index as usize,
            count: count as usize,
        };
        Some(match self {
            Self::WrongLength { field, written } => (
                FaultKind::WrongLength {
                    written: written as usize,
                    expected: widths(field.into()),
                },
                Some(field.into()),
            ),
            Self::NonFinite { field, index } => {
                (FaultKind::NonFiniteObservation { index: index as usize }, Some(field.into()))
            }
            Self::OneHot { field, index, count } => {
                (out_of_range(index, count), Some(field.into()))
            }
            Self::MaskIndex { index, count } => (out_of_range(index, count), None),
            Self::MaskChoice => (FaultKind::WrongType, None),
            Self::Failed { field, .. } => (FaultKind::SensorFailed, Some(field.into())),
            Self::Unwritten { field } => (FaultKind::Unwritten, Some(field.into())),
            Self::Panicked { field } => (FaultKind::SensorPanicked, field.map(usize::from)),
            Self::Reported => return None,
        })
    }

    /// What there is to add to the kind of fault.
    pub(crate) fn detail(self) -> Option<&'static str> {
        match self {
            Self::Failed { reason, .. } => Some(reason),
            Self::MaskChoice => Some(
                "a mask was given a choice that fits no branch of the action, or several; `Mask::block_choice_of` takes the name of one",
            ),
            _ => None,
        }
    }
}

/// What has happened to a row on this tick. Rows are reused, so nothing else can tell.
#[derive(Clone, Copy, Default)]
pub(crate) struct RowState {
    pub(crate) written: u64,
    pub(crate) error: Option<RowError>,
}
