//! What the columns of a field, or of a behaviour's actions, mean.
//!
//! A game describes its fields, training writes the descriptions into the model's manifest as a
//! [`LayoutRecord`], and loading compares that with the game as it then is.

mod changes;
mod paths;
mod record;

pub use changes::Change;
pub(crate) use paths::join;
pub use record::LayoutRecord;

use serde::{Deserialize, Serialize};
use std::collections::BTreeMap;

/// The names of a field's columns, and the settings that they depend on.
///
/// The built-in sensors and `#[derive(Observation)]` make their own. A model that was trained with
/// one description is refused by a game that has another.
///
/// ```
/// # use throng_policies::Description;
/// let echo = Description::default().column("strength").column("delay");
/// let sonar = echo.repeated(8).setting("clockwise", true).scale("range", 30.0);
/// assert_eq!(sonar.column_name(5).unwrap(), "[2].delay");
/// ```
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(default, deny_unknown_fields)]
#[must_use]
pub struct Description {
    columns: Vec<String>,
    /// Each value is RON, as in `scales`.
    settings: BTreeMap<String, String>,
    scales: BTreeMap<String, String>,
}

fn to_ron(value: impl Serialize) -> String {
    ron::to_string(&value).unwrap_or_else(|cause| cause.to_string())
}

impl Description {
    /// Appends one column. With an empty name, the column takes the name of what holds it.
    pub fn column(mut self, name: &str) -> Self {
        self.columns.push(paths::escape(name));
        self
    }

    /// Appends the columns of a part under its name, along with its settings.
    pub fn member(mut self, name: &str, part: Self) -> Self {
        let name = paths::escape(name);
        let inside = |(key, value): (String, String)| (join(&name, &key), value);
        self.columns.extend(part.columns.iter().map(|path| join(&name, path)));
        self.settings.extend(part.settings.into_iter().map(inside));
        self.scales.extend(part.scales.into_iter().map(inside));
        self
    }

    /// Makes the columns so far the element of an array.
    pub fn repeated(mut self, count: usize) -> Self {
        let length = format!("[{count}]");
        for path in &mut self.columns {
            *path = join(&length, path);
        }
        self
    }

    /// Records a setting that changes what the columns mean. A difference in it is an error.
    pub fn setting(mut self, key: &str, value: impl Serialize) -> Self {
        self.settings.insert(key.to_owned(), to_ron(value));
        self
    }

    /// Records a setting that changes only the range of the values. A difference in it is a warning.
    pub fn scale(mut self, key: &str, value: impl Serialize) -> Self {
        self.scales.insert(key.to_owned(), to_ron(value));
        self
    }

    /// How many columns it names. That is 0 if it has only settings.
    pub fn width(&self) -> usize {
        paths::total_width(&self.columns)
    }

    /// The name of a column, such as `velocity.x` or `[3].food`.
    pub fn column_name(&self, column: usize) -> Option<String> {
        self.check().ok()?;
        paths::column_name(&Vec::from_iter(self.columns.iter().map(String::as_str)), column)
    }

    #[cfg(feature = "learning")]
    pub(crate) fn has_setting(&self, key: &str, value: impl Serialize) -> bool {
        self.settings.get(key) == Some(&to_ron(value))
    }

    fn check(&self) -> Result<(), String> {
        match self.columns.iter().find(|path| !paths::is_valid(path)) {
            None => Ok(()),
            Some(path) => Err(format!(
                "the column {path:?} is not a path such as \"others[4].x\", of up to {} steps",
                paths::MAX_STEPS
            )),
        }
    }
}

#[cfg(test)]
mod tests {
    use super::Description;

    fn names(description: &Description) -> Vec<String> {
        (0..description.width()).map(|column| description.column_name(column).unwrap()).collect()
    }

    #[test]
    fn the_members_of_an_array_of_structs_alternate() {
        let number = Description::default().column("");
        let other = Description::default().column("x").member("ammo", number.clone().repeated(2));
        let state =
            Description::default().member("speed", number).member("others", other.repeated(2));
        let expected = "speed others[0].x others[0].ammo[0] others[0].ammo[1] \
                        others[1].x others[1].ammo[0] others[1].ammo[1]";
        assert_eq!(names(&state).join(" "), expected);
        assert_eq!(state.column_name(7), None);
    }

    #[test]
    fn a_name_cannot_change_the_structure() {
        let tags = Description::default().column("a[9]").column("b.c").column("d\n").column("");
        assert_eq!(names(&tags.repeated(1)), ["[0].a_9_", "[0].b_c", "[0].d_", "[0]"]);
    }

    #[test]
    fn an_empty_array_has_no_columns() {
        let none = Description::default().column("x").repeated(0);
        assert_eq!(names(&Description::default().member("none", none).column("y")), ["y"]);
    }
}
