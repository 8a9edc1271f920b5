//! Types that are a behaviour's actions, or a member of them.

use super::Observation;
use std::any::{TypeId, type_name};
use throng_policies::{Description, Spec};

/// A behaviour's actions as one value. `#[derive(Action)]` implements it. Declare it with
/// [`Behavior::action`](crate::Behavior::action), and read it with
/// [`Actions::read`](crate::Actions::read).
///
/// | A member of this type | Is |
/// | --- | --- |
/// | `f32`, or one of Bevy's vectors | a continuous action for each float |
/// | An enum that derives `Action` | a discrete branch, with a choice for each variant |
/// | `bool` | a branch of two choices |
/// | A struct that derives it, or an array | its members or elements in order |
///
/// `#[throng(range = LOW..=HIGH)]` scales a policy's -1 to 1 to that range, and keeps it there.
/// With no range, the member is the policy's own number.
///
/// ```
/// use throng::{Action, TypedAction};
///
/// #[derive(Action, Debug, PartialEq)]
/// enum Weapon { Sword, Bow }
///
/// #[derive(Action)]
/// struct Fight {
///     #[throng(range = 0.0..=10.0)]
///     speed: f32,
///     weapon: Weapon,
///     jump: bool,
/// }
///
/// let fight = Fight::from_parts(&[0.5], &[1, 0]);
/// assert_eq!((fight.speed, fight.weapon, fight.jump), (7.5, Weapon::Bow, false));
/// ```
#[diagnostic::on_unimplemented(
    message = "`{Self}` cannot be an action",
    label = "this needs `#[derive(Action)]`, or another type",
    note = "use `f32` or a vector for an amount, and `bool` or an enum for a choice"
)]
pub trait TypedAction: Sized + 'static {
    /// The number of continuous values.
    const CONTINUOUS: usize;
    /// The number of discrete branches.
    const BRANCHES: usize;

    #[doc(hidden)]
    fn layout() -> ActionLayout;

    /// Writes it as a policy would, into slices of [`Self::CONTINUOUS`] and [`Self::BRANCHES`] items.
    fn write_parts(&self, continuous: &mut [f32], discrete: &mut [u32]);

    /// Reads it from slices of those lengths.
    fn from_parts(continuous: &[f32], discrete: &[u32]) -> Self;
}

/// One choice of a branch: a `bool`, or a variant of an enum that derives `Action`.
#[diagnostic::on_unimplemented(
    message = "`{Self}` is not a choice",
    label = "this must be a `bool`, or a variant of an enum with `#[derive(Action)]`"
)]
pub trait Choice: 'static {
    /// Its position in the branch.
    fn index(&self) -> usize;
}

/// The names and the branches of an action type.
#[derive(Default)]
pub struct ActionLayout {
    values: Description,
    choices: Description,
    /// The type of each branch, and its number of choices.
    branches: Vec<(TypeId, usize)>,
}

impl ActionLayout {
    pub(super) fn continuous(values: Description) -> Self {
        Self { values, ..Self::default() }
    }

    /// One branch, with the names of its choices.
    pub fn branch<C: Choice>(names: &[&str]) -> Self {
        let choices = names.iter().fold(Description::default(), |all, name| all.column(name));
        Self { choices, branches: vec![(TypeId::of::<C>(), names.len())], ..Self::default() }
    }

    /// Appends a member of a struct.
    pub fn member(self, name: &str, part: Self) -> Self {
        Self {
            values: self.values.member(name, part.values),
            choices: self.choices.member(name, part.choices),
            branches: [self.branches, part.branches].concat(),
        }
    }

    fn repeated(self, count: usize) -> Self {
        Self {
            values: self.values.repeated(count),
            choices: self.choices.repeated(count),
            branches: self.branches.repeat(count),
        }
    }

    /// Gives a spec these actions.
    pub(crate) fn declare(self, spec: Spec) -> Spec {
        let sizes = Vec::from_iter(self.branches.iter().map(|&(_, size)| size));
        spec.continuous_actions(self.values.width())
            .discrete_actions(sizes)
            .describe_actions(self.values, self.choices)
    }
}

/// What the engine keeps of the type that a behaviour's actions were declared with.
#[derive(Clone, Debug)]
pub(crate) struct ActionType {
    id: TypeId,
    name: &'static str,
    /// The type and the name of each branch.
    branches: Vec<(TypeId, String)>,
}

impl ActionType {
    pub(crate) fn of<A: TypedAction>() -> Self {
        let layout = A::layout();
        let types = Vec::from_iter(layout.branches.iter().map(|&(id, _)| id));
        let spec = layout.declare(Spec::new());
        let names = (0..types.len()).map(|at| spec.actions().branch_name(at).unwrap_or_default());
        let branches = types.iter().copied().zip(names).collect();
        Self { id: TypeId::of::<A>(), name: type_name::<A>(), branches }
    }

    #[inline]
    pub(crate) fn id(&self) -> TypeId {
        self.id
    }

    /// Says why `given` is not the type of a behaviour's actions.
    pub(crate) fn explain_mismatch(declared: Option<&Self>, given: &str) -> String {
        let given = super::short_name(given);
        match declared {
            Some(declared) => {
                format!(
                    "its actions are a `{}`, and not a `{given}`",
                    super::short_name(declared.name)
                )
            }
            None => format!("its actions have no type; declare them with `.action::<{given}>()`"),
        }
    }

    /// The only branch of type `C`, or the one of that type with this name.
    #[inline]
    pub(crate) fn find_branch<C: Choice>(&self, name: Option<&str>) -> Option<usize> {
        let is_match = |&index: &usize| {
            let (id, own_name) = &self.branches[index];
            *id == TypeId::of::<C>() && name.is_none_or(|name| name == own_name)
        };
        let mut matches = (0..self.branches.len()).filter(is_match);
        let first = matches.next();
        if matches.next().is_some() { None } else { first }
    }
}

impl Choice for bool {
    #[inline]
    fn index(&self) -> usize {
        usize::from(*self)
    }
}

impl TypedAction for bool {
    const CONTINUOUS: usize = 0;
    const BRANCHES: usize = 1;

    fn layout() -> ActionLayout {
        ActionLayout::branch::<Self>(&["false", "true"])
    }

    #[inline]
    fn write_parts(&self, _: &mut [f32], discrete: &mut [u32]) {
        discrete[0] = u32::from(*self);
    }

    #[inline]
    fn from_parts(_: &[f32], discrete: &[u32]) -> Self {
        discrete[0] != 0
    }
}

macro_rules! continuous_actions {
    ($($type:ty),+) => {$(
        impl TypedAction for $type {
            const CONTINUOUS: usize = <Self as Observation>::WIDTH;
            const BRANCHES: usize = 0;

            fn layout() -> ActionLayout {
                ActionLayout::continuous(Self::describe())
            }

            #[inline]
            fn write_parts(&self, continuous: &mut [f32], _: &mut [u32]) {
                self.write_floats(continuous);
            }

            #[inline]
            fn from_parts(continuous: &[f32], _: &[u32]) -> Self {
                Self::from_floats(continuous)
            }
        }
    )+};
}

continuous_actions!(f32);
#[cfg(feature = "math")]
continuous_actions!(bevy_math::Vec2, bevy_math::Vec3, bevy_math::Vec3A, bevy_math::Vec4);

impl<T: TypedAction, const N: usize> TypedAction for [T; N] {
    const CONTINUOUS: usize = N * T::CONTINUOUS;
    const BRANCHES: usize = N * T::BRANCHES;

    fn layout() -> ActionLayout {
        T::layout().repeated(N)
    }

    #[inline]
    fn write_parts(&self, continuous: &mut [f32], discrete: &mut [u32]) {
        for (index, element) in self.iter().enumerate() {
            element.write_parts(
                &mut continuous[index * T::CONTINUOUS..][..T::CONTINUOUS],
                &mut discrete[index * T::BRANCHES..][..T::BRANCHES],
            );
        }
    }

    #[inline]
    fn from_parts(continuous: &[f32], discrete: &[u32]) -> Self {
        std::array::from_fn(|index| {
            T::from_parts(
                &continuous[index * T::CONTINUOUS..][..T::CONTINUOUS],
                &discrete[index * T::BRANCHES..][..T::BRANCHES],
            )
        })
    }
}
