//! Observations and actions as Rust types: the traits that the derives implement.

mod action;
#[doc(hidden)]
pub mod derive_support;
mod observation;
mod scaling;
mod script;

pub(crate) use action::ActionType;
pub use action::{Choice, TypedAction};
pub use observation::Observation;
pub use script::TypedScript;

/// A type's name for a message, without its modules.
pub(crate) fn short_name(type_name: &str) -> impl std::fmt::Display {
    disqualified::ShortName(type_name)
}
