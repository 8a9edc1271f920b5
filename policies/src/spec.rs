//! What an agent observes and how it acts.

use std::fmt;
use std::ops::Range;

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
        self.fields.push(Field { name: name.into(), shape, columns });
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
        self
    }

    /// Sets the size of each discrete branch.
    #[must_use]
    pub fn discrete_actions(mut self, branches: impl Into<Vec<usize>>) -> Self {
        self.actions.branches = branches.into();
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
