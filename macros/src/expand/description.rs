//! The function that describes a kernel or helper at run time.
//!
//! It holds a copy of the body that is never called. Literals and constants are hoisted out of that
//! copy, and probes are put into it, so rustc infers their types just as it does in the original.

use proc_macro2::{Span, TokenStream};
use quote::{ToTokens, quote, quote_spanned};
use syn::ext::IdentExt;
use syn::spanned::Spanned;
use syn::{Ident, Item};

use super::{Checked, with_lifetime};
use crate::body::{Body, Callee};

/// Each function's constant of this name reads those of its callees, so recursion is a cycle that
/// rustc refuses. The name is all that we can add to that message.
const ACYCLIC: &str = "KERNELS_CANNOT_RECURSE_SO_WRITE_A_LOOP";

/// Code in which `PlainFunction` names a callee's hidden struct. A function with no attribute has no
/// such struct, which leaves the type from the glob import in view, and so lets us word the refusal.
fn with_callee(callee: &Callee, code: impl FnOnce(Span) -> TokenStream) -> TokenStream {
    let path = &callee.path;
    let span = path.segments.last().expect("a path has a segment").ident.span();
    let code = code(span);
    quote_spanned!(span=> {
        use ::kernelsmith::rules::fallback::*;
        use #path as PlainFunction;
        #code
    })
}

fn callee_check(callee: &Callee) -> TokenStream {
    with_callee(callee, |span| {
        let acyclic = Ident::new(ACYCLIC, span);
        quote_spanned!(span=> ::kernelsmith::rules::helper::<PlainFunction>(); PlainFunction::#acyclic)
    })
}

fn callee_description(callee: &Callee) -> TokenStream {
    let instance = &callee.instance;
    with_callee(callee, |span| quote_spanned!(span=> PlainFunction::__helper #instance))
}

impl Checked<'_> {
    pub(super) fn description(&self) -> TokenStream {
        let Body { items, hoisted, copy, constants, types, callees, variables, parameters, tree, calls_operators } =
            &self.body;
        let (name, visibility, generics) = (&self.function.sig.ident, &self.function.vis, &self.generics);
        let (bounds, instance, turbofish) = (&generics.where_clause, self.instance(), self.turbofish());
        let text = name.unraw().to_string();
        let (file, line) =
            (quote_spanned!(name.span()=> ::core::file!()), quote_spanned!(name.span()=> ::core::line!()));

        let inputs = &self.signature.parameters;
        let (patterns, written): (Vec<_>, Vec<_>) =
            inputs.iter().map(|input| (&input.pattern, with_lifetime(&input.ty, "'_"))).unzip();
        let result = &with_lifetime(&self.signature.result, "'_");
        // A type is described at its first mention, so that rustc refuses it once.
        let mentions: Vec<_> = written.iter().chain([result]).map(|ty| with_lifetime(ty, "'static")).collect();
        let mut parameter_types: Vec<_> = mentions
            .iter()
            .map(|ty| {
                let text = ty.to_token_stream().to_string();
                let ty = mentions.iter().find(|first| first.to_token_stream().to_string() == text).unwrap_or(ty);
                quote_spanned!(ty.span()=> <#ty as ::kernelsmith::rules::KernelType>::ty())
            })
            .collect();
        let result_type = parameter_types.pop();

        let acyclic = Ident::new(ACYCLIC, name.span());
        let imports = items.iter().filter(|item| matches!(item, Item::Use(_)));
        let (calls, callees) = (callees.iter().map(callee_check), callees.iter().map(callee_description));

        quote! {
            #[diagnostic::do_not_recommend]
            impl ::kernelsmith::rules::Helper for #name {}

            const _: () = #name::#acyclic;

            impl #name {
                #[doc(hidden)]
                #visibility const #acyclic: () = { #(#imports)* #(#calls;)* };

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
                            calls_operators: #calls_operators,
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
                    _: (#(::kernelsmith::__private::Probe<#written>,)* ::kernelsmith::__private::Probe<#result>,),
                ) -> fn() -> ::kernelsmith::__private::Description #bounds {
                    Self::__describe #turbofish
                }
            }
        }
    }
}
