//! The differences between what a model was trained on and what a game gives it.

use super::{Description, join};
use crate::text::one_line;
use std::collections::{BTreeMap, BTreeSet};

/// The name under which a difference in the columns' names is accepted.
const COLUMNS: &str = "columns";
/// A longer list of columns is shown from its first difference on.
const MAX_LISTED_COLUMNS: usize = 12;

/// One difference between two layouts.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Change {
    /// The field's name, or `actions`.
    pub(super) owner: String,
    /// The setting, or nothing if the change is to the whole field.
    pub(super) key: String,
    /// What has changed, such as "the setting `tags` of the field `rays`".
    pub(super) subject: String,
    pub(super) before: String,
    pub(super) after: String,
    pub(super) changes_meaning: bool,
}

impl Change {
    /// Whether a column means something else. If not, it may only hold other values.
    pub fn changes_meaning(&self) -> bool {
        self.changes_meaning
    }

    /// The name by which a game accepts it, such as `rays.tags`.
    pub fn name(&self) -> String {
        one_line(&join(&self.owner, &self.key))
    }

    pub(crate) fn is_named(&self, name: &str) -> bool {
        name == self.owner || name == self.name()
    }

    /// A sentence with both values, which were found in these two places.
    pub fn sentence(&self, earlier: &str, later: &str) -> String {
        let Self { subject, before, after, .. } = self;
        one_line(&format!("{subject} was {before} in {earlier}, but is {after} in {later}"))
    }
}

/// Finds the changes in one field, or in the actions.
pub(super) struct Comparison<'a> {
    pub(super) owner: &'a str,
    /// How a sentence refers to the owner.
    pub(super) title: String,
}

impl Comparison<'_> {
    pub(super) fn changes(&self, before: &Description, after: &Description) -> Vec<Change> {
        let mut changes = self.settings(&before.settings, &after.settings, true);
        // A setting that changes the meaning also renames the columns, and says more than they do.
        if changes.is_empty() && before.columns != after.columns {
            let shared = before.columns.iter().zip(&after.columns);
            let first_difference = shared.take_while(|(one, other)| one == other).count();
            changes.push(Change {
                owner: self.owner.to_owned(),
                key: COLUMNS.to_owned(),
                subject: format!("the list of columns of {}", self.title),
                before: list(&before.columns, first_difference),
                after: list(&after.columns, first_difference),
                changes_meaning: true,
            });
        }
        changes.extend(self.settings(&before.scales, &after.scales, false));
        changes
    }

    /// The change to a game that does not describe what the model has a description of.
    pub(super) fn lost_description(&self) -> Change {
        Change {
            owner: self.owner.to_owned(),
            key: String::new(),
            subject: format!("the meaning of {}", self.title),
            before: "described".into(),
            after: "unknown".into(),
            changes_meaning: false,
        }
    }

    fn settings(
        &self,
        before: &BTreeMap<String, String>,
        after: &BTreeMap<String, String>,
        changes_meaning: bool,
    ) -> Vec<Change> {
        let shown = |value: Option<&String>| value.map_or("not set", String::as_str).to_owned();
        let keys = BTreeSet::from_iter(before.keys().chain(after.keys()));
        let changed = keys.into_iter().filter(|key| before.get(*key) != after.get(*key));
        let change = |key: &String| Change {
            owner: self.owner.to_owned(),
            key: key.clone(),
            subject: format!("the setting `{key}` of {}", self.title),
            before: shown(before.get(key)),
            after: shown(after.get(key)),
            changes_meaning,
        };
        changed.map(change).collect()
    }
}

fn list(columns: &[String], first_difference: usize) -> String {
    let start = if first_difference < MAX_LISTED_COLUMNS / 2 { 0 } else { first_difference - 1 };
    let end = columns.len().min(start + MAX_LISTED_COLUMNS);
    let before = if start > 0 { ".., " } else { "" };
    let after = if end < columns.len() { ", .." } else { "" };
    format!("({before}{}{after})", columns[start..end].join(", "))
}
