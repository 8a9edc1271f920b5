//! A behaviour's fields as the engine uses them, stacking included.

use crate::error::{Result, check_range, require};
use crate::observe::MAX_FIELDS;
use std::ops::Range;
use std::sync::Arc;
use throng_policies::{Shape, Spec};

/// The most floats in an observation row.
pub(crate) const MAX_ROW_WIDTH: usize = 1 << 24;
/// The most continuous actions, discrete choices or extra outputs.
pub(crate) const MAX_ACTION_WIDTH: usize = 1 << 20;

pub(crate) struct FieldInfo {
    pub(crate) name: Arc<str>,
    /// The whole field: the older frames, oldest first, and then the newest.
    pub(crate) columns: Range<usize>,
    /// Where the older frames are kept between decisions. Empty if it is not stacked.
    pub(crate) history: Range<usize>,
    pub(crate) is_goal: bool,
}

impl FieldInfo {
    /// The part that the game writes.
    pub(crate) fn newest(&self) -> Range<usize> {
        self.columns.start + self.history.len()..self.columns.end
    }

    /// Completes a row from an agent's history, and moves the history on by one frame.
    pub(crate) fn stack(&self, row: &mut [f32], history: &mut [f32]) {
        let (field, history) = (&mut row[self.columns.clone()], &mut history[self.history.clone()]);
        field[..history.len()].copy_from_slice(history);
        history.copy_from_slice(&field[field.len() - history.len()..]);
    }
}

/// Adds fields, each with the shape of one frame and a number of frames, to a spec with none.
pub(crate) fn declare_fields(
    mut spec: Spec,
    declared: &[(String, Shape, usize)],
) -> Result<(Spec, Vec<FieldInfo>)> {
    check_range("the number of fields", declared.len(), 1..=MAX_FIELDS)?;
    let (mut fields, mut kept) = (Vec::<FieldInfo>::new(), 0);
    for (name, frame, frames) in declared {
        require!(
            fields.iter().all(|field| *field.name != **name),
            "there are two fields named `{name}`"
        );
        check_range(&format!("the width of the field `{name}`"), frame.width(), 1..=MAX_ROW_WIDTH)?;
        check_range(&format!("the number of frames of the field `{name}`"), *frames, 1..=1024)?;
        // Frames are joined along the first axis, which for an image is its channels.
        let mut dims = if frame.dims().is_empty() { vec![1] } else { frame.dims().to_vec() };
        dims[0] = dims[0].saturating_mul(*frames);
        let start = spec.observations().width();
        spec = spec.field(name, dims);
        check_range("the width of the row", spec.observations().width(), 1..=MAX_ROW_WIDTH)?;
        let history = kept..kept + (frames - 1) * frame.width();
        kept = history.end;
        fields.push(FieldInfo {
            name: name.as_str().into(),
            columns: start..spec.observations().width(),
            history,
            is_goal: false,
        });
    }
    let actions = spec.actions();
    require!(
        actions.continuous() > 0 || !actions.branches().is_empty(),
        "it has no actions; declare continuous or discrete ones"
    );
    require!(!actions.branches().contains(&0), "a discrete branch has no choices");
    check_range("the number of continuous actions", actions.continuous(), 0..=MAX_ACTION_WIDTH)?;
    check_range("the number of discrete choices", actions.choices(), 0..=MAX_ACTION_WIDTH)?;
    check_range("the width of the extra outputs", spec.extras().width(), 0..=MAX_ACTION_WIDTH)?;
    Ok((spec, fields))
}
