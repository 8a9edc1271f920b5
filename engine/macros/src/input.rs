//! Reads the item under a derive, and refuses what neither derive can take.

use proc_macro2::TokenStream;
use quote::{ToTokens, quote, quote_spanned};
use syn::ext::IdentExt;
use syn::spanned::Spanned;
use syn::{Attribute, Data, DeriveInput, Error, Expr, ExprRange, Generics, Ident, Result, Type};

const ATTRIBUTE: &str = "throng";

pub(crate) struct Input {
    pub(crate) name: Ident,
    pub(crate) body: Body,
    generics: Generics,
}

pub(crate) enum Body {
    Struct(Vec<Member>),
    Enum(Vec<Ident>),
}

pub(crate) struct Member {
    pub(crate) access: syn::Member,
    pub(crate) ty: Type,
    range: Option<ExprRange>,
}

impl Input {
    pub(crate) fn new(item: DeriveInput, derive: &str) -> Result<Self> {
        refuse_attribute(&item.attrs)?;
        let (body, count) = match item.data {
            Data::Struct(data) => {
                let members = data.fields.members().zip(&data.fields).map(Member::new);
                (Body::Struct(members.collect::<Result<_>>()?), data.fields.len())
            }
            Data::Enum(data) => {
                let variants = data.variants.iter().map(variant_name);
                (Body::Enum(variants.collect::<Result<_>>()?), data.variants.len())
            }
            Data::Union(data) => {
                let cause = format!("`{derive}` can be derived only for a struct or an enum");
                return Err(Error::new_spanned(data.union_token, cause));
            }
        };
        if count == 0 {
            let cause = format!("`{derive}` needs at least one member or variant");
            return Err(Error::new_spanned(item.ident, cause));
        }
        Ok(Self { name: item.ident, body, generics: item.generics })
    }

    /// The start of an implementation. For a generic type, it holds if each member's `bound` does.
    pub(crate) fn header(
        &self,
        implemented: TokenStream,
        bound: fn(&Member) -> syn::WherePredicate,
    ) -> TokenStream {
        let mut generics = self.generics.clone();
        if let Body::Struct(members) = &self.body
            && generics.type_params().next().is_some()
        {
            generics.make_where_clause().predicates.extend(members.iter().map(bound));
        }
        let name = &self.name;
        let (parameters, arguments, bounds) = generics.split_for_impl();
        quote! {
            #[automatically_derived]
            impl #parameters #implemented for #name #arguments #bounds
        }
    }
}

impl Member {
    fn new((access, field): (syn::Member, &syn::Field)) -> Result<Self> {
        let mut range = None;
        for attribute in field.attrs.iter().filter(|it| it.path().is_ident(ATTRIBUTE)) {
            attribute.parse_nested_meta(|option| {
                if !option.path.is_ident("range") {
                    return Err(
                        option.error("the only option is `range`, as in `range = 0.0..=1.0`")
                    );
                }
                if range.is_some() {
                    return Err(option.error("this member already has a range"));
                }
                range = Some(bounded_range(option.value()?.parse()?)?);
                Ok(())
            })?;
        }
        Ok(Self { access, ty: field.ty.clone(), range })
    }

    /// Its name in a description.
    pub(crate) fn label(&self) -> String {
        match &self.access {
            syn::Member::Named(name) => label(name),
            syn::Member::Unnamed(index) => index.index.to_string(),
        }
    }

    pub(crate) fn has_range(&self) -> bool {
        self.range.is_some()
    }

    pub(crate) fn half_open_range(&self) -> Option<&ExprRange> {
        self.range.as_ref().filter(|range| matches!(range.limits, syn::RangeLimits::HalfOpen(_)))
    }

    /// Its `Interval`. That is a constant item, so that `cargo check` finds a bad one.
    pub(crate) fn interval(&self) -> Option<TokenStream> {
        let range @ ExprRange { start, end, .. } = self.range.as_ref()?;
        let interval = quote_spanned! {range.span()=>
            ::throng::derive_support::Interval::new((#start) as f32, (#end) as f32)
        };
        Some(quote! {{
            #[allow(clippy::unnecessary_cast, unused_parens)]
            const THRONG_RANGE: ::throng::derive_support::Interval = #interval;
            THRONG_RANGE
        }})
    }
}

pub(crate) fn label(name: &Ident) -> String {
    name.unraw().to_string()
}

/// An expression for the position of `self` among the variants.
pub(crate) fn variant_index(variants: &[Ident]) -> TokenStream {
    let indices = 0..variants.len();
    quote!(match self { #(Self::#variants { .. } => #indices,)* })
}

/// An expression for the variant at a position. One past the end gives the last.
pub(crate) fn variant_at(variants: &[Ident], index: impl ToTokens) -> TokenStream {
    let (last, others) = variants.split_last().expect("an enum with no variants is refused");
    let indices = 0..others.len();
    quote!(match #index { #(#indices => Self::#others {},)* _ => Self::#last {} })
}

fn bounded_range(range: Expr) -> Result<ExprRange> {
    match range {
        Expr::Range(range) if range.start.is_some() && range.end.is_some() => Ok(range),
        other => Err(Error::new_spanned(other, "a range needs both ends, as in `0.0..=1.0`")),
    }
}

fn variant_name(variant: &syn::Variant) -> Result<Ident> {
    refuse_attribute(&variant.attrs)?;
    if !variant.fields.is_empty() {
        let cause = "a variant cannot hold data; keep that in a member beside the enum";
        return Err(Error::new_spanned(variant, cause));
    }
    Ok(variant.ident.clone())
}

fn refuse_attribute(attributes: &[Attribute]) -> Result<()> {
    match attributes.iter().find(|attribute| attribute.path().is_ident(ATTRIBUTE)) {
        Some(misplaced) => Err(Error::new_spanned(misplaced, "this belongs on a struct's member")),
        None => Ok(()),
    }
}
