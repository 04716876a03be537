//! What `#[derive(Element)]` writes for an enum: a sample of each variant, from which the runtime finds the layout.

use proc_macro2::TokenStream;
use quote::{format_ident, quote};
use syn::ext::IdentExt;
use syn::{DataEnum, DeriveInput, Error, Variant};

use super::{member_name, representation, type_of, zero};

const INTEGERS: [&str; 10] = ["i8", "i16", "i32", "i64", "isize", "u8", "u16", "u32", "u64", "usize"];

/// Gives the enum's zero, and the functions that describe it.
pub fn describe(input: &DeriveInput, data: &DataEnum) -> syn::Result<(TokenStream, TokenStream)> {
    if data.variants.len() < 2 && data.variants.iter().all(|variant| variant.fields.is_empty()) {
        return Err(Error::new_spanned(
            &input.ident,
            "an element needs at least two variants, or one that has a field",
        ));
    }
    if let Some(wide) = representation(input, &["i128", "u128"]) {
        return Err(Error::new_spanned(wide, "kernels do not have this type; use an integer of up to 64 bits"));
    }
    let integer = representation(input, &INTEGERS).unwrap_or_else(|| format_ident!("isize"));
    let value = |Variant { ident, fields, .. }: &Variant| zero(&quote!(Self::#ident), fields);
    let (mut stated, mut since) = (quote!(0), 0i128);
    let samples = data.variants.iter().map(|variant| {
        if let Some((_, discriminant)) = &variant.discriminant {
            (stated, since) = (quote!(const { ::core::convert::identity::<#integer>(#discriminant) as i128 }), 0);
        }
        let discriminant = quote!(#stated + #since);
        since += 1;
        sample(variant, &discriminant, &value(variant))
    });
    let (text, values) = (input.ident.unraw().to_string(), data.variants.iter().map(value));
    let description = quote! {
        fn ty() -> ::kernelsmith::__private::Type {
            ::kernelsmith::__private::enumeration::<Self>(#text, || ::std::vec![#(#samples),*])
        }

        fn __variant_where(__test: fn(&Self) -> bool) -> usize {
            ::core::iter::Iterator::position(&mut [#(#values),*].iter(), __test).expect("a path names a variant")
        }
    };
    Ok((value(&data.variants[0]), description))
}

fn sample(Variant { ident, fields, .. }: &Variant, discriminant: &TokenStream, value: &TokenStream) -> TokenStream {
    let descriptions = fields.iter().zip(fields.members()).map(|(field, member)| {
        let (text, ty) = (member_name(&member), type_of(&field.ty));
        quote! {
            match &__value {
                Self::#ident { #member: __field, .. } => {
                    ::kernelsmith::rules::field(#text, ::kernelsmith::__private::offset_within(&__value, __field), #ty)
                }
                #[allow(unreachable_patterns)]
                _ => ::core::unreachable!(),
            }
        }
    });
    let text = ident.unraw().to_string();
    quote!({
        let __value = #value;
        ::kernelsmith::__private::sample(#text, #discriminant, __value, ::std::vec![#(#descriptions),*])
    })
}
