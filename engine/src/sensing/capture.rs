//! What a sensor captured for the rows of one batch, and how it computes a row from that.

use super::View;
use crate::observe::Cursor;
use std::any::Any;
use std::sync::Arc;

/// A [`Capture`] of any type.
pub(super) trait AnyCapture: Any + Send + Sync {
    fn view(&self) -> Option<&dyn View>;

    fn write(&self, row: usize, cursor: &mut Cursor);

    /// Lets go of the view and of the sensor, and keeps the room for rows.
    fn clear(&mut self);
}

pub(super) struct Capture<V, T, Write> {
    /// By row. A row with `None` is not this sensor's to write.
    pub(super) inputs: Vec<Option<T>>,
    pub(super) source: Option<(Arc<V>, Write)>,
}

impl<V, T, Write> AnyCapture for Capture<V, T, Write>
where
    V: View,
    T: Copy + Send + Sync + 'static,
    Write: Fn(&V, &T, &mut Cursor) + Send + Sync + 'static,
{
    fn view(&self) -> Option<&dyn View> {
        let (view, _) = self.source.as_ref()?;
        Some(&**view)
    }

    fn write(&self, row: usize, cursor: &mut Cursor) {
        if let (Some((view, write)), Some(input)) = (&self.source, &self.inputs[row]) {
            write(view, input, cursor);
        }
    }

    fn clear(&mut self) {
        self.source = None;
    }
}
