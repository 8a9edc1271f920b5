//! The columns of a row that are a list of entities, whose order means nothing.

use crate::Field;
use serde::{Deserialize, Serialize};
use std::ops::Range;

/// Entities that lie end to end in a row. One that is all zeros is padding.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct EntityList {
    /// Its first column.
    pub start: usize,
    /// How many it has room for.
    pub entities: usize,
    /// The values of one.
    pub entity_width: usize,
}

impl EntityList {
    /// Whether the entity list sensor writes this field.
    pub fn is_from_sensor(field: &Field) -> bool {
        field.description().is_some_and(|it| it.has_setting("sensor", "entity list"))
    }

    /// A list for each frame of a field, or `None` if its shape is not `[entities, values]`.
    pub fn of_field(field: &Field) -> Option<Vec<Self>> {
        let &[_, entity_width] = field.shape().dims() else { return None };
        let columns = field.columns();
        let described = field.description().map_or(0, |description| description.width());
        let is_whole_frames =
            described.is_multiple_of(entity_width) && columns.len().is_multiple_of(described);
        let frame_width = if is_whole_frames { described } else { columns.len() };
        let entities = frame_width / entity_width;
        Some(
            columns
                .step_by(frame_width)
                .map(|start| Self { start, entities, entity_width })
                .collect(),
        )
    }

    pub(super) fn columns(&self) -> Range<usize> {
        self.start..self.start + self.entities * self.entity_width
    }
}
