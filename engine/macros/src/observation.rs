//! Implements `Observation` and `Floats`.

use crate::input::{Body, Input, Member, label, variant_at, variant_index};
use proc_macro2::TokenStream;
use quote::{quote, quote_spanned};
use syn::spanned::Spanned;
use syn::{Ident, WherePredicate, parse_quote};

/// The bodies of the trait's items.
struct Items {
    width: TokenStream,
    describe: TokenStream,
    write: TokenStream,
    read: TokenStream,
}

pub(crate) fn expand(input: &Input) -> TokenStream {
    let Items { width, describe, write, read } = match &input.body {
        Body::Struct(members) => of_struct(members),
        Body::Enum(variants) => of_enum(variants),
    };
    let observation = input.header(quote!(::throng::Observation), bound);
    let floats = input.header(quote!(::throng::Floats), bound);
    quote! {
        #observation {
            const WIDTH: usize = #width;

            fn describe() -> ::throng::Description {
                #describe
            }

            #[inline]
            fn write_floats(&self, floats: &mut [f32]) {
                let floats = &mut floats[..<Self as ::throng::Observation>::WIDTH];
                #write
            }

            #[inline]
            fn from_floats(floats: &[f32]) -> Self {
                let floats = &floats[..<Self as ::throng::Observation>::WIDTH];
                #read
            }
        }

        #floats {
            #[inline]
            fn width(&self) -> usize {
                <Self as ::throng::Observation>::WIDTH
            }

            #[inline]
            fn write_to(&self, out: &mut [f32]) {
                ::throng::Observation::write_floats(self, out);
            }
        }
    }
}

fn bound(member: &Member) -> WherePredicate {
    let ty = &member.ty;
    if member.has_range() {
        parse_quote!(#ty: ::throng::derive_support::Scalable)
    } else {
        parse_quote!(#ty: ::throng::Observation)
    }
}

/// A member's items. They carry the span of its type, so that an error points there.
fn of_member(member: &Member) -> Items {
    let Member { access, ty, .. } = member;
    let Some(interval) = member.interval() else {
        let observation = quote_spanned!(ty.span()=> <#ty as ::throng::Observation>);
        return Items {
            width: quote!(#observation::WIDTH),
            describe: quote!(#observation::describe()),
            write: quote!(#observation::write_floats(&self.#access, own)),
            read: quote!(#observation::from_floats(own)),
        };
    };
    let scalable = quote_spanned!(ty.span()=> <#ty as ::throng::derive_support::Scalable>);
    Items {
        width: quote!(#scalable::WIDTH),
        describe: quote!(#scalable::describe_scaled(#interval)),
        write: quote!(#scalable::write_scaled(&self.#access, #interval, own)),
        read: quote!(#scalable::from_scaled(own, #interval)),
    }
}

fn of_struct(members: &[Member]) -> Items {
    let mut start = quote!(0);
    let mut describe = quote!(::throng::Description::default());
    let mut writes = Vec::new();
    let mut reads = Vec::new();
    for member in members {
        let Items { width, describe: part, write, read } = of_member(member);
        let (access, label) = (&member.access, member.label());
        describe.extend(quote!(.member(#label, #part)));
        writes.push(quote!({ let own = &mut floats[#start..][..#width]; #write; }));
        reads.push(quote!(#access: { let own = &floats[#start..][..#width]; #read }));
        start.extend(quote!(+ #width));
    }
    Items { width: start, describe, write: quote!(#(#writes)*), read: quote!(Self { #(#reads),* }) }
}

fn of_enum(variants: &[Ident]) -> Items {
    let count = variants.len();
    let labels = variants.iter().map(label);
    let index = variant_index(variants);
    Items {
        width: quote!(#count),
        describe: quote!(::throng::Description::default()#(.column(#labels))*),
        write: quote!(::throng::derive_support::write_one_hot(#index, floats);),
        read: variant_at(variants, quote!(::throng::derive_support::read_one_hot(floats))),
    }
}
