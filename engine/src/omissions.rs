//! Why sensors have skipped agents in the latest observation pass, for the faults that may follow.
//!
//! A later system may still write the field, on every tick, so noting a cause must not allocate.

use bevy_ecs::entity::Entity;
use std::fmt::{Display, Write};
use std::ops::Range;

/// Its ranges are of [`Omissions::text`].
struct Omission {
    entity: Entity,
    field: Range<usize>,
    cause: Range<usize>,
}

#[derive(Default)]
pub(crate) struct Omissions {
    entries: Vec<Omission>,
    text: String,
}

impl Omissions {
    pub(crate) fn clear(&mut self) {
        self.entries.clear();
        self.text.clear();
    }

    #[cold]
    pub(crate) fn add(&mut self, entity: Entity, field: &str, cause: impl Display) {
        let field = self.append(field);
        let cause = self.append(cause);
        self.entries.push(Omission { entity, field, cause });
    }

    fn append(&mut self, text: impl Display) -> Range<usize> {
        let start = self.text.len();
        // If a sensor's formatting fails, what it has written so far is the cause.
        write!(self.text, "{text}").ok();
        start..self.text.len()
    }

    pub(crate) fn cause(&self, entity: Entity, field: &str) -> Option<&str> {
        let mut of_entity = self.entries.iter().filter(|entry| entry.entity == entity);
        let entry = of_entity.find(|entry| self.text[entry.field.clone()] == *field)?;
        Some(&self.text[entry.cause.clone()]).filter(|cause| !cause.is_empty())
    }
}
