//! `#[derive(Observation)]` and `#[derive(Action)]`. Use them through the `throng` crate.

mod action;
mod input;
mod observation;

use input::Input;
use proc_macro::TokenStream;

/// Makes a struct or an enum a field of observations. See the trait `throng::Observation`.
#[proc_macro_derive(Observation, attributes(throng))]
pub fn derive_observation(item: TokenStream) -> TokenStream {
    derive(item, "Observation", observation::expand)
}

/// Makes a struct or an enum a behaviour's actions. See the trait `throng::TypedAction`.
#[proc_macro_derive(Action, attributes(throng))]
pub fn derive_action(item: TokenStream) -> TokenStream {
    derive(item, "Action", action::expand)
}

fn derive(
    item: TokenStream,
    name: &str,
    expand: fn(&Input) -> proc_macro2::TokenStream,
) -> TokenStream {
    match syn::parse(item).and_then(|item| Input::new(item, name)) {
        Ok(input) => expand(&input).into(),
        Err(error) => error.into_compile_error().into(),
    }
}
