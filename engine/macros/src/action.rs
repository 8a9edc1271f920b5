//! Implements `TypedAction` and, for an enum, `Choice`.

use crate::input::{Body, Input, Member, label, variant_at, variant_index};
use proc_macro2::TokenStream;
use quote::{quote, quote_spanned};
use syn::spanned::Spanned;
use syn::{Ident, WherePredicate, parse_quote};

/// The bodies of the trait's items.
struct Items {
    continuous: TokenStream,
    branches: TokenStream,
    layout: TokenStream,
    write: TokenStream,
    read: TokenStream,
}

pub(crate) fn expand(input: &Input) -> TokenStream {
    if let Body::Struct(members) = &input.body
        && let Some(range) = members.iter().find_map(Member::half_open_range)
    {
        let cause = "an action can reach both ends of its range, so write it with `..=`";
        return syn::Error::new_spanned(range, cause).into_compile_error();
    }
    let (items, choice) = match &input.body {
        Body::Struct(members) => (of_struct(members), None),
        Body::Enum(variants) => (of_enum(variants), Some(implement_choice(input, variants))),
    };
    let Items { continuous, branches, layout, write, read } = items;
    let header = input.header(quote!(::throng::TypedAction), bound);
    quote! {
        #header {
            const CONTINUOUS: usize = #continuous;
            const BRANCHES: usize = #branches;

            fn layout() -> ::throng::derive_support::ActionLayout {
                #layout
            }

            #[inline]
            fn write_parts(&self, continuous: &mut [f32], discrete: &mut [u32]) {
                #write
            }

            #[inline]
            fn from_parts(continuous: &[f32], discrete: &[u32]) -> Self {
                #read
            }
        }

        #choice
    }
}

fn bound(member: &Member) -> WherePredicate {
    let ty = &member.ty;
    if member.has_range() {
        parse_quote!(#ty: ::throng::derive_support::Continuous)
    } else {
        parse_quote!(#ty: ::throng::TypedAction)
    }
}

/// A member's items. They carry the span of its type, so that an error points there.
fn of_member(member: &Member) -> Items {
    let Member { access, ty, .. } = member;
    let Some(interval) = member.interval() else {
        let action = quote_spanned!(ty.span()=> <#ty as ::throng::TypedAction>);
        return Items {
            continuous: quote!(#action::CONTINUOUS),
            branches: quote!(#action::BRANCHES),
            layout: quote!(#action::layout()),
            write: quote!(#action::write_parts(&self.#access, values, choices)),
            read: quote!(#action::from_parts(values, choices)),
        };
    };
    let floats = quote_spanned!(ty.span()=> <#ty as ::throng::derive_support::Continuous>);
    Items {
        continuous: quote!(#floats::COUNT),
        branches: quote!(0),
        layout: quote!(#floats::scaled_layout(#interval)),
        write: quote!(#floats::write_action(&self.#access, #interval, values)),
        read: quote!(#floats::from_action(values, #interval)),
    }
}

fn of_struct(members: &[Member]) -> Items {
    let mut first_value = quote!(0);
    let mut first_branch = quote!(0);
    let mut layout = quote!(::throng::derive_support::ActionLayout::default());
    let mut writes = Vec::new();
    let mut reads = Vec::new();
    for member in members {
        let Items { continuous, branches, layout: part, write, read } = of_member(member);
        let (access, label) = (&member.access, member.label());
        let values = quote!(continuous[#first_value..][..#continuous]);
        let choices = quote!(discrete[#first_branch..][..#branches]);
        layout.extend(quote!(.member(#label, #part)));
        writes.push(quote!({ let (values, choices) = (&mut #values, &mut #choices); #write; }));
        reads.push(quote!(#access: { let (values, choices) = (&#values, &#choices); #read }));
        first_value.extend(quote!(+ #continuous));
        first_branch.extend(quote!(+ #branches));
    }
    Items {
        continuous: first_value,
        branches: first_branch,
        layout,
        write: quote!(#(#writes)*),
        read: quote!(Self { #(#reads),* }),
    }
}

fn of_enum(variants: &[Ident]) -> Items {
    let labels = variants.iter().map(label);
    Items {
        continuous: quote!(0),
        branches: quote!(1),
        layout: quote!(::throng::derive_support::ActionLayout::branch::<Self>(&[#(#labels),*])),
        write: quote!(discrete[0] = ::throng::Choice::index(self) as u32;),
        read: variant_at(variants, quote!(discrete[0] as usize)),
    }
}

fn implement_choice(input: &Input, variants: &[Ident]) -> TokenStream {
    let header = input.header(quote!(::throng::Choice), bound);
    let index = variant_index(variants);
    quote! {
        #header {
            #[inline]
            fn index(&self) -> usize {
                #index
            }
        }
    }
}
