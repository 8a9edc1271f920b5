//! The fields of one batch that sensors have captured, and that are still to be computed.

use super::capture::{AnyCapture, Capture};
use super::{Timer, View};
use crate::fault::panic_text;
use crate::memory::MemoryAccount;
use crate::observe::{Cursor, RowError, RowState, accept_field};
use crate::stats::TimeSpent;
use crate::table::grow;
use std::any::Any;
use std::ops::Range;
use std::panic::{AssertUnwindSafe, catch_unwind};
use std::sync::atomic::{AtomicBool, Ordering};
use std::sync::{Arc, OnceLock};

struct Field {
    index: u8,
    columns: Range<usize>,
    capture: Box<dyn AnyCapture>,
    bytes: usize,
    timer: Timer,
}

impl Field {
    fn is_captured(&self) -> bool {
        self.capture.view().is_some()
    }
}

/// It allocates when a field is first deferred, and is then reused with its batch.
#[derive(Default)]
pub(crate) struct DeferredFields {
    /// How many rows the batch has room for.
    capacity: usize,
    /// What the batch needs beside this, if any field is deferred.
    other_bytes: usize,
    /// The part of [`Self::bytes`] that is not a field's.
    common_bytes: usize,
    fields: Vec<Field>,
    /// For each row, a bit for each field that is to be computed.
    pending: Vec<u64>,
    /// For each row, why it has lost its decision.
    errors: Vec<OnceLock<RowError>>,
    has_errors: AtomicBool,
    /// What the first panic said.
    panic_message: OnceLock<Arc<str>>,
}

/// Capturing.
impl DeferredFields {
    pub(crate) fn open(&mut self, capacity: usize, other_bytes: usize) {
        self.capacity = capacity;
        self.other_bytes = other_bytes;
    }

    pub(crate) fn bytes(&self) -> usize {
        self.common_bytes + self.fields.iter().map(|field| field.bytes).sum::<usize>()
    }

    pub(crate) fn is_empty(&self) -> bool {
        !self.fields.iter().any(Field::is_captured)
    }

    fn field(&self, index: u8) -> Option<&Field> {
        self.fields.iter().find(|field| field.index == index)
    }

    /// Counts the memory for deferring a field with a `T` for each row. Returns whether it may be
    /// deferred, which it may only once in a batch.
    pub(crate) fn admit<T>(&mut self, index: u8, memory: &mut MemoryAccount) -> bool {
        let field = self.field(index);
        let row_bytes = size_of::<u64>() + size_of::<OnceLock<RowError>>();
        let common_bytes = self.common_bytes.max(self.capacity * row_bytes + self.other_bytes);
        let old = self.common_bytes + field.map_or(0, |field| field.bytes);
        let new = common_bytes + self.capacity * size_of::<Option<T>>();
        if field.is_some_and(Field::is_captured) || !memory.request_sensing(old, new) {
            return false;
        }
        self.common_bytes = common_bytes;
        grow(&mut self.pending, self.capacity, 0);
        grow(&mut self.errors, self.capacity, OnceLock::new());
        true
    }

    /// Defers a field that was admitted. `capture` sets the input of each row that has one.
    pub(crate) fn defer<V, T, Write>(
        &mut self,
        (index, columns): (u8, Range<usize>),
        states: &mut [RowState],
        capture: impl FnOnce(&mut [Option<T>]),
        source: (Arc<V>, Write),
    ) where
        V: View,
        T: Copy + Send + Sync + 'static,
        Write: Fn(&V, &T, &mut Cursor) + Send + Sync + 'static,
    {
        let position = self.fields.partition_point(|field| field.index < index);
        let is_reusable = |field: &Field| <dyn Any>::is::<Capture<V, T, Write>>(&*field.capture);
        if !self.field(index).is_some_and(is_reusable) {
            let empty = Capture::<V, T, Write> { inputs: vec![None; self.capacity], source: None };
            let bytes = size_of_val(&empty.inputs[..]);
            let field =
                Field { index, columns, capture: Box::new(empty), bytes, timer: Timer::default() };
            self.fields.retain(|field| field.index != index);
            self.fields.insert(position, field);
        }
        let stored: &mut dyn Any = &mut *self.fields[position].capture;
        let Some(stored) = stored.downcast_mut::<Capture<V, T, Write>>() else { return };

        capture(&mut stored.inputs[..states.len()]);
        stored.source = Some(source);
        for ((input, state), pending) in stored.inputs.iter().zip(states).zip(&mut self.pending) {
            let bit = u64::from(input.is_some()) << index;
            *pending |= bit;
            // If it is set again, something has written over this sensor.
            state.written &= !bit;
        }
    }

    /// A bit for each field of a row that is to be computed.
    #[inline]
    pub(crate) fn pending(&self, row: usize) -> u64 {
        self.pending.get(row).copied().unwrap_or(0)
    }

    /// Ends the writing: a deferred field counts as written, and is dropped where it was written over.
    pub(crate) fn close(&mut self, states: &mut [RowState]) {
        for (state, pending) in states.iter_mut().zip(&mut self.pending) {
            *pending &= !state.written;
            state.written |= *pending;
        }
    }
}

/// Computing, on any thread.
impl DeferredFields {
    /// Each view once.
    pub(crate) fn views(&self) -> impl Iterator<Item = &dyn View> {
        let all = self.fields.iter().filter_map(|field| field.capture.view());
        let firsts = all.clone().enumerate().filter(move |&(position, view)| {
            !all.clone().take(position).any(|earlier| std::ptr::addr_eq(earlier, view))
        });
        firsts.map(|(_, view)| view)
    }

    /// Makes a row lose its decision.
    pub(crate) fn fail(&self, row: usize, error: RowError) {
        self.errors[row].get_or_init(|| error);
        self.has_errors.store(true, Ordering::Relaxed);
    }

    /// Makes every row lose its decision, after a panic that concerns them all.
    pub(crate) fn fail_all(&self, rows: usize, panic: &(dyn Any + Send)) {
        self.panic_message.get_or_init(|| panic_text(panic).into());
        (0..rows).for_each(|row| self.fail(row, RowError::Panicked { field: None }));
    }

    #[inline]
    pub(crate) fn has_errors(&self) -> bool {
        self.has_errors.load(Ordering::Relaxed)
    }

    #[inline]
    pub(crate) fn error(&self, row: usize) -> Option<RowError> {
        if self.has_errors() { self.errors[row].get().copied() } else { None }
    }

    /// Computes some rows, whose whole observations are `values`. The views must be ready.
    pub(crate) fn compute(&self, rows: Range<usize>, values: &mut [f32]) {
        let width = values.len() / rows.len();
        for field in self.fields.iter().filter(|field| field.is_captured()) {
            field.timer.time(|| {
                for (row, values) in rows.clone().zip(values.chunks_exact_mut(width)) {
                    if self.pending[row] >> field.index & 1 == 1 && self.error(row).is_none() {
                        self.compute_row(field, row, &mut values[field.columns.clone()]);
                    }
                }
            });
        }
    }

    #[inline]
    fn compute_row(&self, field: &Field, row: usize, values: &mut [f32]) {
        let mut cursor = Cursor::new(values);
        let outcome = catch_unwind(AssertUnwindSafe(|| field.capture.write(row, &mut cursor)));
        if let Err(panic) = outcome {
            self.panic_message.get_or_init(|| panic_text(&*panic).into());
            return self.fail(row, RowError::Panicked { field: Some(field.index) });
        }
        let mut state = RowState::default();
        if cursor.finish(field.index, &mut state) {
            accept_field(values, field.index, &mut state);
        }
        if state.written == 0 {
            self.fail(row, state.error.unwrap_or(RowError::Unwritten { field: field.index }));
        }
    }

    pub(crate) fn time(&self) -> TimeSpent {
        self.fields.iter().fold(TimeSpent::default(), |sum, field| sum.plus(field.timer.spent()))
    }
}

/// Afterwards.
impl DeferredFields {
    /// Lets go of the views, and gives each row the error that it met.
    pub(crate) fn finish(&mut self, states: &mut [RowState]) {
        self.fields.iter_mut().for_each(|field| field.capture.clear());
        self.pending.iter_mut().take(states.len()).for_each(|pending| *pending = 0);
        if std::mem::take(self.has_errors.get_mut()) {
            for (state, error) in states.iter_mut().zip(&mut self.errors) {
                state.error = state.error.or(error.take());
            }
        }
    }

    pub(crate) fn take_panic_message(&mut self) -> Option<Arc<str>> {
        self.panic_message.take()
    }

    /// Each field's index, and the time that it has taken since this was last called.
    pub(crate) fn take_times(&mut self) -> impl Iterator<Item = (usize, TimeSpent)> {
        self.fields.iter_mut().map(|field| (field.index.into(), field.timer.take()))
    }
}
