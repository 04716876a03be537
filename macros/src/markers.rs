//! The types that stand for the names of methods and operators in the runtime's checks.

use kernelsmith_codegen::operations::Operation;
use proc_macro2::{Ident, Span, TokenStream};
use quote::{format_ident, quote, quote_spanned};
use syn::ext::IdentExt;

/// The traits of the binary operators. Each has an assigning form too.
const BINARY: [&str; 10] = ["Add", "Sub", "Mul", "Div", "Rem", "BitAnd", "BitOr", "BitXor", "Shl", "Shr"];
const UNARY: [&str; 2] = ["Neg", "Not"];

/// The most arguments that any of the language's own methods takes, after its receiver.
const MAX_ARITY: usize = 2;

/// A trait of `core::ops` that a helper can implement.
pub struct Operator {
    pub trait_name: String,
    pub method: String,
    pub is_binary: bool,
}

pub fn operators() -> impl Iterator<Item = Operator> {
    let form = |(trait_suffix, method_suffix, is_binary): (&'static str, &'static str, bool)| {
        move |name: &str| Operator {
            trait_name: format!("{name}{trait_suffix}"),
            method: name.to_lowercase() + method_suffix,
            is_binary,
        }
    };
    let binary = BINARY.map(form(("", "", true))).into_iter().chain(BINARY.map(form(("Assign", "_assign", true))));
    binary.chain(UNARY.map(form(("", "", false))))
}

pub fn operator_table() -> TokenStream {
    let names = operators().map(|operator| format_ident!("{}", operator.method));
    quote! {
        #[allow(non_camel_case_types)]
        pub mod operator { #(pub struct #names;)* }
    }
}

pub fn method_table() -> TokenStream {
    let markers = Operation::provable().map(|method| {
        let name = format_ident!("{}", method.name());
        let kinds = method.kinds().iter().map(|kind| Ident::new(&format!("{kind:?}"), Span::call_site()));
        quote!(pub struct #name; #(impl super::Of<super::kind::#kinds> for #name {})*)
    });
    let decoys = Operation::provable().map(|method| {
        let name = format_ident!("{}", method.name());
        let traits = (0..=MAX_ARITY).map(|arity| decoy(&shared_decoy_name(arity), &name, arity));
        quote!(pub mod #name { #(#traits)* })
    });
    quote! {
        #[allow(clippy::wrong_self_convention, clippy::new_ret_no_self)]
        pub mod decoy { #(#decoys)* }

        #[allow(non_camel_case_types)]
        pub mod method {
            #(#markers)*
            /// Any other name, by its hash.
            pub struct Other<const HASH: u64>;
        }
    }
}

fn is_in_table(name: &Ident) -> bool {
    let name = name.unraw().to_string();
    Operation::provable().any(|method| method.name() == name)
}

fn shared_decoy_name(arity: usize) -> Ident {
    format_ident!("KernelLanguage{arity}")
}

/// A decoy trait, which `body/proof.rs` explains.
fn decoy(name: &Ident, offered: &Ident, arity: usize) -> TokenStream {
    let (marker, parameters) = (method(offered), vec![quote!(_: ()); arity]);
    quote! {
        pub trait #name<Route>: ::core::marker::Sized {
            fn #offered(self, #(#parameters),*) -> ::kernelsmith::rules::Clear {
                ::kernelsmith::rules::Clear
            }
        }
        impl<Route, T: ::kernelsmith::rules::Precedes<#marker, Route>> #name<Route> for T {}
    }
}

/// The items that bring a method's decoy into scope. The runtime has one for each of the language's own names.
pub fn decoy_in_scope(offered: &Ident, arity: usize) -> TokenStream {
    let mut offered = offered.clone();
    offered.set_span(Span::call_site());
    if is_in_table(&offered) && arity <= MAX_ARITY {
        let name = shared_decoy_name(arity);
        return quote!(use ::kernelsmith::rules::decoy::#offered::#name as _;);
    }
    // If the method does not exist, rustc says that this trait defines it, and that the user may need to implement it.
    decoy(&format_ident!("AHelperBlock"), &offered, arity)
}

/// The unit struct that stands for a method's name, as a type or as a value.
pub fn method(name: &Ident) -> TokenStream {
    let (text, span) = (name.unraw().to_string(), name.span());
    if is_in_table(name) {
        let name = name.unraw();
        return quote_spanned!(span=> ::kernelsmith::rules::method::#name);
    }
    // This is FNV-1a.
    let hash = text
        .bytes()
        .fold(0xcbf2_9ce4_8422_2325u64, |hash, byte| (hash ^ u64::from(byte)).wrapping_mul(0x100_0000_01b3));
    quote_spanned!(span=> ::kernelsmith::rules::method::Other::<#hash>)
}
