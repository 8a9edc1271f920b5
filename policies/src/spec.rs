//! What an agent observes and how it acts.

use crate::Description;
use crate::description::join;
use std::fmt;
use std::ops::Range;
use std::sync::Arc;

/// A part of a spec that `==` ignores, since two specs are equal if their names and shapes are.
#[derive(Clone, Debug, Default)]
struct Uncompared<T>(T);

impl<T> PartialEq for Uncompared<T> {
    fn eq(&self, _: &Self) -> bool {
        true
    }
}

impl<T> Eq for Uncompared<T> {}

/// The dimensions of one agent's tensor, outermost first. Made from a width or an array.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Shape(Vec<usize>);

impl Shape {
    /// The dimensions.
    pub fn dims(&self) -> &[usize] {
        &self.0
    }

    /// The number of values.
    pub fn width(&self) -> usize {
        self.0.iter().fold(1, |width, &dim| width.saturating_mul(dim))
    }
}

impl From<usize> for Shape {
    fn from(width: usize) -> Self {
        Self(vec![width])
    }
}

impl<const RANK: usize> From<[usize; RANK]> for Shape {
    fn from(dims: [usize; RANK]) -> Self {
        Self(dims.to_vec())
    }
}

impl From<Vec<usize>> for Shape {
    fn from(dims: Vec<usize>) -> Self {
        Self(dims)
    }
}

impl fmt::Display for Shape {
    fn fmt(&self, formatter: &mut fmt::Formatter) -> fmt::Result {
        write!(formatter, "{:?}", self.0)
    }
}

/// A named range of columns in a row.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Field {
    name: String,
    shape: Shape,
    columns: Range<usize>,
    description: Uncompared<Option<Arc<Description>>>,
}

impl Field {
    /// The field's name.
    pub fn name(&self) -> &str {
        &self.name
    }

    /// The field's shape.
    pub fn shape(&self) -> &Shape {
        &self.shape
    }

    /// Where the field lies in the row.
    pub fn columns(&self) -> Range<usize> {
        self.columns.clone()
    }

    /// What its columns mean, if that is known. For a stacked field, it describes one frame.
    pub fn description(&self) -> Option<&Description> {
        self.description.0.as_deref()
    }

    /// The name of one of its values, such as `rays[3].food`, or `rays[14]` with no description.
    ///
    /// In a stacked field, a value of an older frame has a name such as `state.x (2 back)`.
    pub fn column_name(&self, index: usize) -> String {
        let described = self.description().and_then(|description| {
            let frame_width = description.width();
            let name = join(&self.name, &description.column_name(index.checked_rem(frame_width)?)?);
            let age = self.columns.len().checked_sub(index.checked_add(1)?)? / frame_width;
            Some(if age == 0 { name } else { format!("{name} ({age} back)") })
        });
        described.unwrap_or_else(|| format!("{}[{index}]", self.name))
    }
}

/// Fields laid end to end in one row of floats.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Layout {
    fields: Vec<Field>,
    width: usize,
}

impl Layout {
    /// The fields, in row order.
    pub fn fields(&self) -> &[Field] {
        &self.fields
    }

    /// The field of this name.
    pub fn field(&self, name: &str) -> Option<&Field> {
        self.fields.iter().find(|field| field.name == name)
    }

    /// The floats in a row.
    #[inline]
    pub fn width(&self) -> usize {
        self.width
    }

    pub(crate) fn push(&mut self, name: impl Into<String>, shape: Shape) {
        let columns = self.width..self.width.saturating_add(shape.width());
        self.width = columns.end;
        self.fields.push(Field {
            name: name.into(),
            shape,
            columns,
            description: Uncompared(None),
        });
    }
}

impl fmt::Display for Layout {
    fn fmt(&self, formatter: &mut fmt::Formatter) -> fmt::Result {
        let fields: Vec<_> =
            self.fields.iter().map(|field| format!("`{}` {}", field.name, field.shape)).collect();
        formatter.write_str(&if fields.is_empty() { "none".into() } else { fields.join(", ") })
    }
}

/// Continuous values, discrete branches, or both.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct ActionSpec {
    continuous: usize,
    branches: Vec<usize>,
    choices: usize,
    descriptions: Uncompared<Option<Arc<ActionDescriptions>>>,
}

#[derive(Debug)]
struct ActionDescriptions {
    values: Description,
    /// It is laid out like a mask. Each name is that of a branch, and then that of a choice.
    choices: Description,
}

impl ActionSpec {
    /// The number of continuous values.
    #[inline]
    pub fn continuous(&self) -> usize {
        self.continuous
    }

    /// The number of choices in each discrete branch.
    #[inline]
    pub fn branches(&self) -> &[usize] {
        &self.branches
    }

    /// The choices in all branches together, which is the width of an action mask.
    #[inline]
    pub fn choices(&self) -> usize {
        self.choices
    }

    /// Where each branch lies in an action mask.
    #[inline]
    pub fn branch_columns(&self) -> impl Iterator<Item = Range<usize>> + '_ {
        self.branches.iter().scan(0, |end, size| {
            *end += size;
            Some(*end - size..*end)
        })
    }

    /// The name of a continuous value, such as `aim.x`, if the actions are typed.
    pub fn continuous_name(&self, index: usize) -> Option<String> {
        self.values_description()?.column_name(index).filter(|name| !name.is_empty())
    }

    /// The name of a branch, such as `weapon`, if it is a member of a typed action.
    pub fn branch_name(&self, branch: usize) -> Option<String> {
        Some(self.choice_path(branch, 0)?.rsplit_once('.')?.0.to_owned())
    }

    /// The name of a choice, such as `Bow`, if the actions are typed.
    pub fn choice_name(&self, branch: usize, choice: usize) -> Option<String> {
        Some(self.choice_path(branch, choice)?.rsplit('.').next()?.to_owned())
    }

    fn choice_path(&self, branch: usize, choice: usize) -> Option<String> {
        let column = self.branch_columns().nth(branch)?.nth(choice)?;
        self.choices_description()?.column_name(column)
    }

    pub(crate) fn values_description(&self) -> Option<&Description> {
        Some(&self.descriptions.0.as_ref()?.values)
    }

    pub(crate) fn choices_description(&self) -> Option<&Description> {
        Some(&self.descriptions.0.as_ref()?.choices)
    }
}

impl fmt::Display for ActionSpec {
    fn fmt(&self, formatter: &mut fmt::Formatter) -> fmt::Result {
        match (self.continuous, &self.branches[..]) {
            (count, []) => write!(formatter, "{count} continuous"),
            (0, branches) => write!(formatter, "discrete branches {branches:?}"),
            (count, branches) => {
                write!(formatter, "{count} continuous and discrete branches {branches:?}")
            }
        }
    }
}

/// The contract between a game and a policy: observations in, actions and extra outputs back.
///
/// Two specs are equal if their names and shapes are, whatever their descriptions say.
///
/// ```
/// # use throng_policies::Spec;
/// let spec = Spec::new().field("state", 8).field("map", [3, 16, 16]).discrete_actions([3, 2]);
/// assert_eq!(spec.observations().width(), 776);
/// ```
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Spec {
    observations: Layout,
    actions: ActionSpec,
    extras: Layout,
    accepted_changes: Uncompared<Vec<String>>,
}

impl Spec {
    /// A spec with no fields and no actions.
    pub fn new() -> Self {
        Self::default()
    }

    /// Appends an observation field.
    #[must_use]
    pub fn field(mut self, name: impl Into<String>, shape: impl Into<Shape>) -> Self {
        self.observations.push(name, shape.into());
        self
    }

    /// Sets the number of continuous actions.
    #[must_use]
    pub fn continuous_actions(mut self, count: usize) -> Self {
        self.actions.continuous = count;
        self.actions.descriptions.0 = None;
        self
    }

    /// Sets the size of each discrete branch.
    #[must_use]
    pub fn discrete_actions(mut self, branches: impl Into<Vec<usize>>) -> Self {
        self.actions.branches = branches.into();
        self.actions.descriptions.0 = None;
        self.actions.choices =
            self.actions.branches.iter().fold(0, |sum, &size| sum.saturating_add(size));
        self
    }

    /// Appends an output that is not an action, such as a value estimate.
    #[must_use]
    pub fn extra(mut self, name: impl Into<String>, shape: impl Into<Shape>) -> Self {
        self.extras.push(name, shape.into());
        self
    }

    /// Says what the columns of the observation field of this name mean, if there is one.
    #[must_use]
    pub fn describe_field(mut self, name: &str, description: Description) -> Self {
        if let Some(field) = self.observations.fields.iter_mut().find(|field| field.name == name) {
            field.description.0 = Some(Arc::new(description));
        }
        self
    }

    /// Names the continuous values and the choices. Setting the actions again drops the names.
    #[doc(hidden)]
    #[must_use]
    pub fn describe_actions(mut self, values: Description, choices: Description) -> Self {
        self.actions.descriptions.0 = Some(Arc::new(ActionDescriptions { values, choices }));
        self
    }

    /// The same spec without its observation fields.
    #[doc(hidden)]
    #[must_use]
    pub fn without_fields(self) -> Self {
        Self { observations: Layout::default(), ..self }
    }

    /// Lets a model run although it was trained with another description. The name is that of a
    /// field, of one of its settings as in `rays.length`, or `actions`.
    #[must_use]
    pub fn accept_change(mut self, name: impl Into<String>) -> Self {
        self.accepted_changes.0.push(name.into());
        self
    }

    pub(crate) fn accepted_changes(&self) -> impl Iterator<Item = &str> {
        self.accepted_changes.0.iter().map(String::as_str)
    }

    /// The observation row.
    #[inline]
    pub fn observations(&self) -> &Layout {
        &self.observations
    }

    /// The actions.
    #[inline]
    pub fn actions(&self) -> &ActionSpec {
        &self.actions
    }

    /// The extra outputs.
    #[inline]
    pub fn extras(&self) -> &Layout {
        &self.extras
    }
}
