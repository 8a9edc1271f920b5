//! Appends values to one agent's field.

use super::{Floats, RowError, RowState, all_finite, narrow};

/// A position in one agent's field. It must end exactly at the field's end.
///
/// Writing too much or too little is a [`Fault`](crate::Fault) for that agent, and never a panic.
#[derive(Debug)]
pub struct Cursor<'a> {
    values: &'a mut [f32],
    /// How many floats were given, which may be past the end.
    position: usize,
    mistake: Option<Mistake>,
}

#[derive(Clone, Copy, Debug)]
enum Mistake {
    /// A one-hot's index was too large for its length.
    OneHot {
        index: usize,
        count: usize,
    },
    Failed(&'static &'static str),
}

impl<'a> Cursor<'a> {
    #[inline]
    pub(crate) fn new(values: &'a mut [f32]) -> Self {
        Self { values, position: 0, mistake: None }
    }

    /// Moves on by `count` floats, and returns them if they exist.
    #[inline]
    fn advance(&mut self, count: usize) -> Option<&mut [f32]> {
        let start = self.position;
        self.position = start.saturating_add(count);
        self.values.get_mut(start..self.position)
    }

    /// Appends a value, a tuple of values, or a whole slice in one copy.
    #[inline]
    pub fn push(&mut self, value: impl Floats) -> &mut Self {
        if let Some(out) = self.advance(value.width()) {
            value.write_to(out);
        }
        self
    }

    /// Appends `count` floats, of which the one at `index` is 1. With `None`, all are zero.
    #[inline]
    pub fn one_hot(&mut self, index: impl Into<Option<usize>>, count: usize) -> &mut Self {
        let index = index.into();
        if let Some(out) = self.advance(count) {
            out.fill(0.0);
            match index {
                Some(index) if index < count => out[index] = 1.0,
                Some(index) => self.mistake = Some(Mistake::OneHot { index, count }),
                None => {}
            }
        }
        self
    }

    /// Appends `count` zeros.
    #[inline]
    pub fn zeros(&mut self, count: usize) -> &mut Self {
        self.one_hot(None, count)
    }

    /// Zeroes the rest of the field and returns it, to be written in any order.
    #[inline]
    pub fn rest(&mut self) -> &mut [f32] {
        let rest = self.advance(self.remaining()).unwrap_or_default();
        rest.fill(0.0);
        rest
    }

    /// Gives up on this agent, which loses the decision. The reason is the message of its
    /// [`Fault`](crate::Fault), and is given as in `cursor.fail(&"it is off the map")`.
    ///
    /// For a reason that has to be formatted, leave the cursor unused and call
    /// [`FieldRows::explain_unwritten`](crate::FieldRows::explain_unwritten).
    #[inline]
    pub fn fail(&mut self, reason: &'static &'static str) {
        self.rest();
        self.mistake = Some(Mistake::Failed(reason));
    }

    /// The floats that are still to be written.
    #[inline]
    pub fn remaining(&self) -> usize {
        self.values.len().saturating_sub(self.position)
    }

    /// Whether the field was written in full. If so, [`accept_field`] must follow. A cursor that
    /// was not used leaves the field to another system.
    #[inline]
    pub(crate) fn finish(self, field: u8, state: &mut RowState) -> bool {
        let is_full = self.position == self.values.len() && self.mistake.is_none();
        if !is_full && self.position > 0 {
            state.error.get_or_insert_with(|| self.error(field));
        }
        is_full
    }

    #[inline]
    fn error(&self, field: u8) -> RowError {
        match self.mistake {
            Some(Mistake::Failed(reason)) => RowError::Failed { field, reason },
            Some(Mistake::OneHot { index, count }) if self.position == self.values.len() => {
                RowError::OneHot { field, index: narrow(index), count: narrow(count) }
            }
            _ => RowError::WrongLength { field, written: narrow(self.position) },
        }
    }
}

/// Marks a full field as written, if its values are finite.
#[inline]
pub(crate) fn accept_field(values: &[f32], field: u8, state: &mut RowState) {
    if all_finite(values) {
        state.written |= 1 << field;
    } else {
        let index = narrow(values.iter().take_while(|value| value.is_finite()).count());
        state.error.get_or_insert(RowError::NonFinite { field, index });
    }
}
