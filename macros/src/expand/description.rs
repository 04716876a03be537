//! The function that describes a kernel or helper at run time.
//!
//! It holds a copy of the body that is never called. Literals and constants are hoisted out of that
//! copy, and probes are put into it, so rustc infers their types just as it does in the original.

use proc_macro2::TokenStream;
use quote::{quote, quote_spanned};
use syn::ext::IdentExt;
use syn::spanned::Spanned;

use super::{Checked, with_lifetime};
use crate::body::Body;

impl Checked<'_> {
    pub(super) fn description(&self) -> TokenStream {
        let Body { items, hoisted, copy, constants, types, callees, variables, parameters, tree } = &self.body;
        let (name, visibility, generics) = (&self.function.sig.ident, &self.function.vis, &self.generics);
        let (bounds, instance, turbofish) = (&generics.where_clause, self.instance(), self.turbofish());
        let text = name.unraw().to_string();
        let (file, line) =
            (quote_spanned!(name.span()=> ::core::file!()), quote_spanned!(name.span()=> ::core::line!()));

        let inputs = &self.signature.parameters;
        let (patterns, written): (Vec<_>, Vec<_>) =
            inputs.iter().map(|input| (&input.pattern, with_lifetime(&input.ty, "'_"))).unzip();
        let result = &with_lifetime(&self.signature.result, "'_");
        let type_of = |ty: &syn::Type| {
            let ty = with_lifetime(ty, "'static");
            quote_spanned!(ty.span()=> <#ty as ::kernelsmith::__private::Describe>::ty())
        };
        let (parameter_types, result_type) = (written.iter().map(type_of), type_of(result));

        quote! {
            impl #name {
                fn __describe #generics () -> ::kernelsmith::__private::Description #bounds {
                    const __SYNTAX: &::kernelsmith::__private::syntax::Function = {
                        use ::kernelsmith::__private::syntax::{self as s, Expr as E, Pattern as P};
                        &s::Function {
                            name: #text,
                            file: #file,
                            line: #line,
                            variables: &[#(#variables),*],
                            parameters: &[#(#parameters),*],
                            body: #tree,
                        }
                    };
                    #(#items)*
                    #(#hoisted)*
                    let _ = || -> #result {
                        #(let #patterns: #written = ::kernelsmith::__private::never();)*
                        #copy
                    };
                    ::kernelsmith::__private::Description {
                        identity: ::core::any::TypeId::of::<#instance>(),
                        syntax: __SYNTAX,
                        parameters: ::std::vec![#(#parameter_types),*],
                        result: #result_type,
                        constants: ::std::vec![#(#constants),*],
                        types: ::std::vec![#(#types),*],
                        callees: ::std::vec![#(#callees),*],
                        overflow_checks: || ::kernelsmith::__private::panics(
                            || ::core::hint::black_box(255u8) + 1,
                            ::core::cfg!(debug_assertions),
                        ),
                    }
                }

                #[doc(hidden)]
                #visibility fn __helper #generics (
                    #(_: ::kernelsmith::__private::Probe<#written>,)*
                    _: ::kernelsmith::__private::Probe<#result>,
                ) -> fn() -> ::kernelsmith::__private::Description #bounds {
                    Self::__describe #turbofish
                }
            }
        }
    }
}
