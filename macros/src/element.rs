//! `#[derive(Element)]`.

use proc_macro2::TokenStream;
use quote::{ToTokens, quote, quote_spanned};
use syn::ext::IdentExt;
use syn::spanned::Spanned;
use syn::{Data, DeriveInput, Error, Member, parse_quote};

use crate::errors::Errors;
use crate::signature::check_type;

pub fn derive(mut input: DeriveInput) -> syn::Result<TokenStream> {
    let name = &input.ident;
    let fields = match &input.data {
        Data::Struct(data) if !data.fields.is_empty() => &data.fields,
        Data::Struct(_) => return Err(Error::new_spanned(name, "an element needs at least one field")),
        _ => return Err(Error::new_spanned(name, "only structs can be elements; store an enum as an integer")),
    };
    let mut errors = Errors::default();
    for attribute in input.attrs.iter().filter(|attribute| attribute.path().is_ident("repr")) {
        if attribute.meta.to_token_stream().to_string().contains("packed") {
            errors.at(attribute, "a GPU cannot read misaligned fields; remove `packed`");
        }
    }
    fields.iter().for_each(|field| check_type(&field.ty, false, &mut errors));
    errors.finish()?;

    for parameter in input.generics.type_params_mut() {
        parameter.bounds.push(parse_quote!(::kernelsmith::Element));
    }
    let (generics, arguments, bounds) = input.generics.split_for_impl();
    let members: Vec<_> = fields.members().collect();
    let descriptions = fields.iter().zip(&members).map(|(field, member)| {
        let text = member_name(member);
        let ty = &field.ty;
        quote_spanned!(ty.span()=> ::kernelsmith::rules::field::<#ty>(#text, ::core::mem::offset_of!(Self, #member)))
    });
    let text = name.unraw().to_string();
    let no_deref = quote_spanned! {name.span()=>
        impl #generics ::kernelsmith::rules::ElementsCannotImplementDerefSoReadTheField for #name #arguments #bounds {}
    };
    Ok(quote! {
        // SAFETY: `structure` is given each field's own type, and rustc's own offsets.
        #[doc(hidden)]
        #[automatically_derived]
        unsafe impl #generics ::kernelsmith::rules::KernelType for #name #arguments #bounds {
            fn ty() -> ::kernelsmith::__private::Type {
                ::kernelsmith::__private::structure::<Self>(#text, [#(#descriptions),*])
            }

            fn push_bits(&self, bits: &mut ::std::vec::Vec<u64>) {
                ::kernelsmith::__private::push_fields(self, bits);
            }
        }

        #[doc(hidden)]
        #no_deref

        // SAFETY: `field` only accepts elements, and `structure` is given rustc's own offsets.
        #[automatically_derived]
        unsafe impl #generics ::kernelsmith::Element for #name #arguments #bounds {}
    })
}

pub fn member_name(member: &Member) -> String {
    match member {
        Member::Named(name) => name.unraw().to_string(),
        Member::Unnamed(index) => index.index.to_string(),
    }
}
