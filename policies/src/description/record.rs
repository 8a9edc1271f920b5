//! A game's fields and actions with their descriptions, as files store them.

use super::Description;
use super::changes::{Change, Comparison};
use crate::{ActionSpec, Spec, text};
use serde::{Deserialize, Serialize};
use std::collections::BTreeMap;

/// The name under which changes to the actions are accepted.
const ACTIONS: &str = "actions";

/// The `layout` of a manifest. Checkpoints, demonstrations and the link to Python hold its text too.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct LayoutRecord {
    fields: Vec<FieldRecord>,
    #[serde(default)]
    continuous: usize,
    #[serde(default)]
    branches: Vec<usize>,
    /// Of the continuous actions.
    #[serde(default)]
    values: Option<Description>,
    /// Of all choices, branch after branch.
    #[serde(default)]
    choices: Option<Description>,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
struct FieldRecord {
    name: String,
    width: usize,
    #[serde(default)]
    description: Option<Description>,
}

/// Making and reading it.
impl LayoutRecord {
    /// The layout of a game.
    pub fn of(spec: &Spec) -> Self {
        let fields = spec.observations().fields().iter().map(|field| FieldRecord {
            name: field.name().to_owned(),
            width: field.shape().width(),
            description: field.description().cloned(),
        });
        let actions = spec.actions();
        Self {
            fields: fields.collect(),
            continuous: actions.continuous(),
            branches: actions.branches().to_vec(),
            values: actions.values_description().cloned(),
            choices: actions.choices_description().cloned(),
        }
    }

    /// The same, or `None` if the game describes nothing, so that its widths say all there is.
    pub fn if_described(spec: &Spec) -> Option<Self> {
        let record = Self::of(spec);
        let is_described = record.descriptions().next().is_some();
        is_described.then_some(record)
    }

    /// Reads what [`Self::to_ron`] wrote.
    ///
    /// # Errors
    /// If the text is not a layout.
    pub fn parse(ron: &str) -> Result<Self, String> {
        let record: Self = text::parse_ron(ron)?;
        record.check()?;
        Ok(record)
    }

    pub(crate) fn check(&self) -> Result<(), String> {
        let limit = crate::limits::ROLES;
        if self.fields.len() > limit {
            return Err(format!("it has more than the limit of {limit} fields"));
        }
        self.descriptions().try_for_each(Description::check)
    }

    fn descriptions(&self) -> impl Iterator<Item = &Description> {
        let of_fields = self.fields.iter().map(|field| &field.description);
        of_fields.chain([&self.values, &self.choices]).flatten()
    }

    /// Each field's name and width.
    pub(crate) fn fields(&self) -> impl Iterator<Item = (&str, usize)> {
        self.fields.iter().map(|field| (&*field.name, field.width))
    }

    /// Gives a spec these actions.
    pub(crate) fn set_actions(&self, spec: Spec) -> Spec {
        spec.continuous_actions(self.continuous).discrete_actions(&*self.branches)
    }

    /// Adds the descriptions to a spec that has these fields and actions.
    pub fn describe(&self, mut spec: Spec) -> Spec {
        for field in &self.fields {
            if let Some(description) = &field.description {
                spec = spec.describe_field(&field.name, description.clone());
            }
        }
        if let (Some(values), Some(choices)) = (&self.values, &self.choices) {
            spec = spec.describe_actions(values.clone(), choices.clone());
        }
        spec
    }
}

/// Comparing it with a game.
impl LayoutRecord {
    /// The differences in the descriptions, apart from those that the game accepts.
    pub fn changes(&self, game: &Spec) -> Vec<Change> {
        let mut changes = Vec::new();
        for FieldRecord { name, description, .. } in &self.fields {
            let (Some(before), Some(field)) = (description, game.observations().field(name)) else {
                continue;
            };
            let comparison = Comparison { owner: name, title: format!("the field `{name}`") };
            match field.description() {
                Some(after) => changes.extend(comparison.changes(before, after)),
                None => changes.push(comparison.lost_description()),
            }
        }
        changes.extend(self.action_changes(game.actions()));
        changes.retain(|change| !game.accepted_changes().any(|name| change.is_named(name)));
        changes
    }

    fn action_changes(&self, game: &ActionSpec) -> Vec<Change> {
        let (Some(values), Some(choices)) = (&self.values, &self.choices) else {
            return Vec::new();
        };
        let comparison = |title: &str| Comparison { owner: ACTIONS, title: title.to_owned() };
        let (Some(game_values), Some(game_choices)) =
            (game.values_description(), game.choices_description())
        else {
            return vec![comparison("the actions").lost_description()];
        };
        let mut changes = comparison("the continuous actions").changes(values, game_values);
        changes.extend(comparison("the discrete actions").changes(choices, game_choices));
        changes
    }

    /// Checks the fields' names, order and widths, and the number of actions.
    pub(crate) fn check_sizes(&self, game: &Spec) -> Result<(), String> {
        let fields = game.observations().fields().iter();
        if !self.fields().eq(fields.map(|field| (field.name(), field.shape().width()))) {
            let trained =
                self.fields().fold(Spec::new(), |spec, (name, width)| spec.field(name, width));
            return Err(format!(
                "it was trained on the fields {}, but the game has {}; change the game's fields, or `layout` in the manifest",
                trained.observations(),
                game.observations()
            ));
        }
        let trained = self.set_actions(Spec::new());
        if trained.actions() != game.actions() {
            return Err(format!(
                "it was trained with {}, but the game declares {}",
                trained.actions(),
                game.actions()
            ));
        }
        Ok(())
    }
}

/// Writing it.
impl LayoutRecord {
    /// As RON, indented to be the value of a key in a manifest.
    pub fn to_ron(&self) -> String {
        let mut lines = vec!["    fields: [".to_owned()];
        for FieldRecord { name, width, description } in &self.fields {
            let start = format!("        (name: {}, width: {width}", quoted(name));
            match description {
                None => lines.push(format!("{start}),")),
                Some(description) => {
                    lines.push(format!("{start}, description: ("));
                    lines.extend(description_lines(description, "            "));
                    lines.push("        )),".into());
                }
            }
        }
        lines.push("    ],".into());
        lines.push(format!("    continuous: {},", self.continuous));
        lines.push(format!("    branches: {:?},", self.branches));
        for (key, description) in [("values", &self.values), ("choices", &self.choices)] {
            if let Some(description) = description {
                lines.push(format!("    {key}: ("));
                lines.extend(description_lines(description, "        "));
                lines.push("    ),".into());
            }
        }
        format!("(\n    {}\n    )", lines.join("\n    "))
    }

    /// A line for each description, for people.
    pub(crate) fn summary(&self) -> Vec<String> {
        let of_fields = self.fields.iter().map(|field| (&*field.name, &field.description));
        let of_actions = [("action", &self.values), ("action", &self.choices)];
        let mut lines = Vec::new();
        for (name, description) in of_fields.chain(of_actions) {
            let Some(Description { columns, settings, scales }) = description else { continue };
            if !columns.is_empty() {
                let paths = Vec::from_iter(columns.iter().map(|path| super::join(name, path)));
                lines.push(paths.join(", "));
            }
            let settings = settings.iter().chain(scales);
            let settings = Vec::from_iter(settings.map(|(key, value)| format!("{key} = {value}")));
            if !settings.is_empty() {
                lines.push(format!("  with {}", settings.join(", ")));
            }
        }
        lines.iter().map(|line| text::one_line(line)).collect()
    }
}

/// A RON string. One that holds quotes, as a list of names does, is easier to read raw.
fn quoted(text: &str) -> String {
    let config = ron::ser::PrettyConfig::new().escape_strings(text.contains(char::is_control));
    ron::ser::to_string_pretty(text, config).unwrap_or_default()
}

fn description_lines(description: &Description, indent: &str) -> Vec<String> {
    let map = |entries: &BTreeMap<String, String>| {
        let entry =
            |(key, value): (&String, &String)| format!("{}: {}", quoted(key), quoted(value));
        Vec::from_iter(entries.iter().map(entry)).join(", ")
    };
    let columns = Vec::from_iter(description.columns.iter().map(|path| quoted(path)));
    let mut lines = vec![format!("{indent}columns: [{}],", columns.join(", "))];
    for (key, entries) in [("settings", &description.settings), ("scales", &description.scales)] {
        if !entries.is_empty() {
            lines.push(format!("{indent}{key}: {{{}}},", map(entries)));
        }
    }
    lines
}
