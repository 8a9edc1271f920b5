//! Where each field is in a behaviour's rows, stacking included.

use crate::error::{Result, check_range, require};
use crate::fault::{Fault, FaultKind, Subject};
use crate::observe::{FieldTarget, MAX_FIELDS, RowState};
use crate::pool::Pool;
use crate::typed::ActionType;
use std::ops::Range;
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering::Relaxed};
use throng_policies::{Description, Shape, Spec, text};

/// The most floats in an observation row.
pub(crate) const MAX_ROW_WIDTH: usize = 1 << 24;
/// The most continuous actions, discrete choices or extra outputs.
pub(crate) const MAX_ACTION_WIDTH: usize = 1 << 20;
const MAX_FRAMES: usize = 1024;

/// A field as a game declares it.
#[derive(Clone)]
pub(crate) struct FieldDeclaration {
    pub(crate) name: String,
    /// The shape of one frame.
    pub(crate) shape: Shape,
    pub(crate) frames: usize,
    pub(crate) is_goal: bool,
    pub(crate) description: Option<Description>,
    /// The type that it must be filled with, if any.
    pub(crate) type_name: Option<&'static str>,
}

impl FieldDeclaration {
    pub(crate) fn new(name: String, shape: Shape) -> Self {
        Self { name, shape, frames: 1, is_goal: false, description: None, type_name: None }
    }
}

struct Field {
    name: Arc<str>,
    /// The whole field: the older frames, oldest first, and then the newest.
    columns: Range<usize>,
    /// Where the older frames are kept between decisions. Empty if it is not stacked.
    history: Range<usize>,
    is_goal: bool,
    type_name: Option<&'static str>,
}

impl Field {
    /// The part that the game writes.
    fn newest(&self) -> Range<usize> {
        self.columns.start + self.history.len()..self.columns.end
    }

    /// The frames that the next row will start with.
    fn next_history(&self) -> Range<usize> {
        self.columns.end - self.history.len()..self.columns.end
    }

    fn set_older_frames(&self, row: &mut [f32], frames: &[f32]) {
        row[self.columns.start..][..frames.len()].copy_from_slice(frames);
    }
}

pub(crate) struct Layout {
    spec: Arc<Spec>,
    action_type: Option<ActionType>,
    fields: Vec<Field>,
    history_width: usize,
}

impl Layout {
    /// Adds fields to a spec that has only actions and extra outputs.
    pub(crate) fn new(
        outputs: Spec,
        action_type: Option<ActionType>,
        declared: &[FieldDeclaration],
    ) -> Result<Self> {
        check_range("the number of fields", declared.len(), 1..=MAX_FIELDS)?;
        let mut layout =
            Self { spec: outputs.into(), action_type, fields: Vec::new(), history_width: 0 };
        for field in declared {
            layout = layout.with_field(field)?;
        }
        check_outputs(&layout.spec)?;
        Ok(layout)
    }

    fn with_field(mut self, declared: &FieldDeclaration) -> Result<Self> {
        let FieldDeclaration { ref name, ref shape, frames, is_goal, type_name, .. } = *declared;
        require!(
            self.fields.iter().all(|field| *field.name != **name),
            Duplicate,
            "there are two fields named `{name}`"
        );
        check_range(&format!("the width of the field `{name}`"), shape.width(), 1..=MAX_ROW_WIDTH)?;
        check_range(
            &format!("the number of frames of the field `{name}`"),
            frames,
            1..=MAX_FRAMES,
        )?;
        // Frames are joined along the first axis, which for an image is its channels.
        let mut dims = if shape.dims().is_empty() { vec![1] } else { shape.dims().to_vec() };
        dims[0] = dims[0].saturating_mul(frames);
        let start = self.row_width();
        let mut spec = Arc::unwrap_or_clone(self.spec).field(name, dims);
        if let Some(description) = &declared.description {
            spec = spec.describe_field(name, description.clone());
        }
        self.spec = spec.into();
        check_range("the width of the row", self.row_width(), 1..=MAX_ROW_WIDTH)?;
        let history = self.history_width..self.history_width + (frames - 1) * shape.width();
        self.history_width = history.end;
        let columns = start..self.row_width();
        self.fields.push(Field {
            name: name.as_str().into(),
            columns,
            history,
            is_goal,
            type_name,
        });
        Ok(self)
    }

    #[inline]
    pub(crate) fn spec(&self) -> &Spec {
        &self.spec
    }

    pub(crate) fn action_type(&self) -> Option<&ActionType> {
        self.action_type.as_ref()
    }

    #[inline]
    pub(crate) fn row_width(&self) -> usize {
        self.spec.observations().width()
    }

    /// The floats in the older frames of all stacked fields.
    #[inline]
    pub(crate) fn history_width(&self) -> usize {
        self.history_width
    }

    /// Where the game writes the field of this name, or a message that there is none.
    pub(crate) fn target(&self, name: &str) -> Result<FieldTarget<'_>, String> {
        let names = self.fields.iter().map(|field| &*field.name);
        let Some(index) = names.clone().position(|known| known == name) else {
            return Err(text::unknown("field", name, names));
        };
        let field = &self.fields[index];
        Ok(FieldTarget {
            index,
            name: &field.name,
            columns: field.newest(),
            type_name: field.type_name,
        })
    }

    /// Where the game writes the field at this index.
    pub(crate) fn newest_columns(&self, field: usize) -> Range<usize> {
        self.fields[field].newest()
    }

    pub(crate) fn field_names(&self) -> impl ExactSizeIterator<Item = &str> {
        self.fields.iter().map(|field| &*field.name)
    }

    pub(crate) fn is_goal(&self, name: &str) -> bool {
        self.fields.iter().any(|field| field.is_goal && *field.name == *name)
    }

    fn stacked(&self) -> impl Iterator<Item = &Field> {
        self.fields.iter().filter(|field| !field.history.is_empty())
    }

    /// Each stacked field's name, and the floats in its older frames.
    pub(crate) fn stacked_fields(&self) -> impl Iterator<Item = (&str, usize)> {
        self.stacked().map(|field| (&*field.name, field.history.len()))
    }

    /// Completes a row's stacked fields from an agent's history.
    pub(crate) fn stack(&self, row: &mut [f32], history: &[f32]) {
        for field in self.stacked() {
            field.set_older_frames(row, &history[field.history.clone()]);
        }
    }

    /// Completes them from the row that came before.
    pub(crate) fn stack_after(&self, row: &mut [f32], previous_row: &[f32]) {
        for field in self.stacked() {
            field.set_older_frames(row, &previous_row[field.next_history()]);
        }
    }

    /// Moves an agent's history on to the frames of a completed row.
    pub(crate) fn advance_history(&self, history: &mut [f32], row: &[f32]) {
        for field in self.stacked() {
            history[field.history.clone()].copy_from_slice(&row[field.next_history()]);
        }
    }

    /// Those same frames, field by field.
    pub(crate) fn next_history<'a>(&self, row: &'a [f32]) -> impl Iterator<Item = &'a [f32]> {
        self.stacked().map(|field| &row[field.next_history()])
    }

    /// Whether every field of a row was written, and written well.
    #[inline]
    pub(crate) fn is_complete(&self, state: &RowState) -> bool {
        let all_fields = u64::MAX >> (MAX_FIELDS - self.fields.len());
        state.written == all_fields && state.error.is_none()
    }

    /// Whether all rows are complete and have no empty branch. The workers help with a large batch.
    pub(crate) fn are_rows_good(&self, states: &[RowState], masks: &[bool], pool: &Pool) -> bool {
        const CHUNK_ROWS: usize = 32_768;
        let choices = self.spec.actions().choices();
        let are_good = AtomicBool::new(true);
        pool.for_each(states.chunks(CHUNK_ROWS).enumerate(), |(index, states)| {
            let masks = &masks[index * CHUNK_ROWS * choices..][..states.len() * choices];
            let is_good = states.iter().all(|state| self.is_complete(state))
                && masks.chunks(choices.max(1)).all(|mask| self.empty_branch(mask).is_none());
            are_good.fetch_and(is_good, Relaxed);
        });
        are_good.into_inner()
    }

    /// The first branch of which a mask allows no choice.
    #[inline]
    pub(crate) fn empty_branch(&self, mask: &[bool]) -> Option<usize> {
        self.spec.actions().branch_columns().position(|branch| !mask[branch].contains(&true))
    }

    /// A fault that can name the value or the branch that it is in.
    pub(crate) fn fault(&self, kind: FaultKind, subject: Option<Subject>) -> Fault {
        Fault { subject: subject.map(|subject| (subject, self.spec.clone())), ..Fault::new(kind) }
    }

    fn field_fault(&self, kind: FaultKind, field: Option<usize>) -> Fault {
        let Some(field) = field else { return Fault::new(kind) };
        let subject = match kind {
            FaultKind::NonFiniteObservation { index } => {
                Some(Subject::Observed { field, index: self.fields[field].history.len() + index })
            }
            _ => None,
        };
        Fault { field: Some(self.fields[field].name.clone()), ..self.fault(kind, subject) }
    }

    /// What is wrong with a row that is incomplete or has an empty branch.
    #[cold]
    pub(crate) fn diagnose(&self, state: &RowState, mask: &[bool]) -> Fault {
        let width_of = |field: usize| self.fields[field].newest().len();
        if let Some(error) = state.error
            && let Some((kind, field)) = error.explain(width_of)
        {
            return Fault {
                detail: error.detail().map(Arc::from),
                ..self.field_fault(kind, field)
            };
        }
        let first_unwritten = state.written.trailing_ones() as usize;
        if first_unwritten < self.fields.len() {
            return self.field_fault(FaultKind::Unwritten, Some(first_unwritten));
        }
        match self.empty_branch(mask) {
            Some(branch) => {
                self.fault(FaultKind::EmptyMask { branch }, Some(Subject::Branch(branch)))
            }
            None => Fault::new(FaultKind::Unwritten),
        }
    }
}

fn check_outputs(spec: &Spec) -> Result {
    let actions = spec.actions();
    require!(
        actions.continuous() > 0 || !actions.branches().is_empty(),
        Incomplete,
        "it has no actions; declare continuous or discrete ones"
    );
    require!(!actions.branches().contains(&0), Incomplete, "a discrete branch has no choices");
    check_range("the number of continuous actions", actions.continuous(), 0..=MAX_ACTION_WIDTH)?;
    check_range("the number of discrete choices", actions.choices(), 0..=MAX_ACTION_WIDTH)?;
    check_range("the width of the extra outputs", spec.extras().width(), 0..=MAX_ACTION_WIDTH)
}
