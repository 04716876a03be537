//! `#[derive(Element)]`.

mod enumeration;

use proc_macro2::{Span, TokenStream};
use quote::{ToTokens, format_ident, quote, quote_spanned};
use syn::ext::IdentExt;
use syn::spanned::Spanned;
use syn::{Data, DeriveInput, Error, Fields, Ident, Member, Type, parse_quote};

use crate::errors::Errors;
use crate::signature::{check_type, is_scalar};

pub fn derive(mut input: DeriveInput) -> syn::Result<TokenStream> {
    for parameter in input.generics.type_params_mut() {
        parameter.bounds.push(parse_quote!(::kernelsmith::Element));
    }
    let (name, mut errors) = (&input.ident, Errors::default());
    let (types, zero, description): (Vec<_>, _, _) = match &input.data {
        Data::Struct(data) if data.fields.is_empty() => {
            return Err(Error::new_spanned(name, "an element needs at least one field"));
        }
        Data::Struct(data) => (
            data.fields.iter().map(|field| &field.ty).collect(),
            zero(&quote!(Self), &data.fields),
            structure(name, &data.fields),
        ),
        Data::Enum(data) => {
            let (zero, description) = enumeration::describe(&input, data)?;
            (
                data.variants.iter().flat_map(|variant| &variant.fields).map(|field| &field.ty).collect(),
                zero,
                description,
            )
        }
        Data::Union(_) => return Err(Error::new_spanned(name, "a union cannot be an element; use an enum")),
    };
    if let Some(packed) = representation(&input, &["packed"]) {
        errors.at(packed, "a GPU cannot read misaligned fields; remove `packed`");
    }
    types.iter().for_each(|ty| check_type(ty, false, &mut errors));
    errors.finish()?;

    let (generics, arguments, bounds) = input.generics.split_for_impl();
    let no_deref = quote_spanned! {name.span()=>
        impl #generics ::kernelsmith::rules::ElementsCannotImplementDerefSoReadTheField for #name #arguments #bounds {}
    };
    let (equatable, open) = (equatable(&input, &types), open(&input));
    Ok(quote! {
        // SAFETY: the description is given each field's own type, and rustc's own offsets.
        #[doc(hidden)]
        #[automatically_derived]
        unsafe impl #generics ::kernelsmith::rules::KernelType for #name #arguments #bounds {
            type __Referent = Self;
            type __Stored = Self;

            #description

            fn push_bits(&self, bits: &mut ::std::vec::Vec<u64>) {
                ::kernelsmith::__private::push_fields(self, bits);
            }
        }

        #[doc(hidden)]
        #no_deref

        #[doc(hidden)]
        impl #generics ::kernelsmith::rules::Derived for #name #arguments #bounds {}

        #equatable
        #open

        // SAFETY: every field is an element, and the description has rustc's own offsets.
        #[automatically_derived]
        unsafe impl #generics ::kernelsmith::Element for #name #arguments #bounds {
            const __ZERO: Self = #zero;
        }
    })
}

/// Whichever of these words the type's `repr` has.
fn representation(input: &DeriveInput, words: &[&str]) -> Option<Ident> {
    let lists = input.attrs.iter().filter(|attribute| attribute.path().is_ident("repr"));
    let mut tokens =
        lists.filter_map(|attribute| attribute.meta.require_list().ok()).flat_map(|list| list.tokens.clone());
    tokens
        .find_map(|token| syn::parse2(token.into()).ok().filter(|word: &Ident| words.iter().any(|known| word == known)))
}

/// Every mention of a field's type names an item of `Element`, as this does. So if the type is no element, rustc's
/// errors are all the same, and it shows one.
fn zero_of(ty: &Type) -> TokenStream {
    quote_spanned!(ty.span()=> <#ty as ::kernelsmith::Element>::__ZERO)
}

fn type_of(ty: &Type) -> TokenStream {
    quote_spanned!(ty.span()=> <#ty as ::kernelsmith::Element>::__FIELD_TYPE())
}

/// A literal of a struct or a variant, whose fields are zero.
fn zero(path: &TokenStream, fields: &Fields) -> TokenStream {
    let members = fields.members();
    let zeros = fields.iter().map(|field| zero_of(&field.ty));
    quote!(#path { #(#members: #zeros),* })
}

fn structure(name: &Ident, fields: &Fields) -> TokenStream {
    let descriptions = fields.iter().zip(fields.members()).map(|(field, member)| {
        let (text, ty) = (member_name(&member), type_of(&field.ty));
        quote!(::kernelsmith::rules::field(#text, ::core::mem::offset_of!(Self, #member), #ty))
    });
    let text = name.unraw().to_string();
    quote! {
        fn ty() -> ::kernelsmith::__private::Type {
            ::kernelsmith::__private::structure::<Self>(#text, [#(#descriptions),*])
        }
    }
}

/// Gives the type its witness for `==`, which holds the type itself and the witness of each field.
fn equatable(input: &DeriveInput, fields: &[&Type]) -> TokenStream {
    let (mut generics, mut witness, mut seen) = (input.generics.clone(), quote!(()), Vec::new());
    for ty in fields {
        let text = ty.to_token_stream().to_string();
        if is_scalar(&text) || seen.contains(&text) {
            continue;
        }
        let part = format_ident!("__Witness{}", seen.len(), span = Span::call_site());
        generics.params.push(parse_quote!(#part));
        generics.make_where_clause().predicates.push(parse_quote!(#ty: ::kernelsmith::rules::Equatable<#part>));
        witness = quote!((#part, #witness));
        seen.push(text);
    }
    let (name, arguments, (generics, _, bounds)) =
        (&input.ident, input.generics.split_for_impl().1, generics.split_for_impl());
    quote! {
        #[doc(hidden)]
        #[automatically_derived]
        impl #generics ::kernelsmith::rules::Equatable<(::kernelsmith::rules::ComparedInKernel<Self>, #witness)>
            for #name #arguments #bounds {}
    }
}

/// Lets the proof of an operator see a literal whose type is still open, among the type's arguments.
fn open(input: &DeriveInput) -> TokenStream {
    let (name, arguments) = (&input.ident, input.generics.split_for_impl().1);
    let through = |(index, syn::TypeParam { ident, .. }): (usize, &syn::TypeParam)| {
        let mut generics = input.generics.clone();
        generics.params.push(parse_quote!(__Route));
        generics.make_where_clause().predicates.push(parse_quote!(#ident: ::kernelsmith::rules::Open<__Route>));
        let (generics, _, bounds) = generics.split_for_impl();
        quote! {
            #[doc(hidden)]
            impl #generics ::kernelsmith::rules::Open<::kernelsmith::rules::Inside<#index, __Route>> for #name #arguments #bounds {}
        }
    };
    input.generics.type_params().enumerate().map(through).collect()
}

pub fn member_name(member: &Member) -> String {
    match member {
        Member::Named(name) => name.unraw().to_string(),
        Member::Unnamed(index) => index.index.to_string(),
    }
}
