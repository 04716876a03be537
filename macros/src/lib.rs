//! The macros of `kernelsmith`, which re-exports and documents them.
//!
//! Each macro parses its options, validates the function's signature, describes its body, and then expands.

#![forbid(unsafe_code)]

mod attribute;
mod body;
mod crate_name;
mod element;
mod errors;
mod expand;
mod export;
mod lockstep;
mod markers;
mod nesting;
mod signature;

use attribute::Pattern;
use proc_macro::TokenStream;

#[proc_macro_attribute]
pub fn elementwise(options: TokenStream, item: TokenStream) -> TokenStream {
    expand::attribute(Pattern::Elementwise, options.into(), item.into()).into()
}

#[proc_macro_attribute]
pub fn stencil(options: TokenStream, item: TokenStream) -> TokenStream {
    expand::attribute(Pattern::Stencil, options.into(), item.into()).into()
}

#[proc_macro_attribute]
pub fn gather(options: TokenStream, item: TokenStream) -> TokenStream {
    expand::attribute(Pattern::Gather, options.into(), item.into()).into()
}

#[proc_macro_attribute]
pub fn reduction(options: TokenStream, item: TokenStream) -> TokenStream {
    expand::attribute(Pattern::Reduction, options.into(), item.into()).into()
}

#[proc_macro_attribute]
pub fn pairwise(options: TokenStream, item: TokenStream) -> TokenStream {
    expand::attribute(Pattern::Pairwise, options.into(), item.into()).into()
}

#[proc_macro_attribute]
pub fn helper(options: TokenStream, item: TokenStream) -> TokenStream {
    expand::attribute(Pattern::Helper, options.into(), item.into()).into()
}

#[proc_macro]
pub fn map(input: TokenStream) -> TokenStream {
    expand::inline::map(input.into()).into()
}

#[proc_macro_derive(Element)]
pub fn element(item: TokenStream) -> TokenStream {
    syn::parse(item)
        .and_then(element::derive)
        .map(crate_name::localised)
        .unwrap_or_else(syn::Error::into_compile_error)
        .into()
}

#[doc(hidden)]
#[proc_macro]
pub fn export_file(input: TokenStream) -> TokenStream {
    export::file(input.into()).unwrap_or_else(syn::Error::into_compile_error).into()
}

#[doc(hidden)]
#[proc_macro]
pub fn method_table(_: TokenStream) -> TokenStream {
    markers::method_table().into()
}

#[doc(hidden)]
#[proc_macro]
pub fn operator_table(_: TokenStream) -> TokenStream {
    markers::operator_table().into()
}
