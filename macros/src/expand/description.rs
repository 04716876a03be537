//! The function that describes a kernel or helper at run time.
//!
//! That function holds the copy of the body that the `body` module made, with its hoisted constants and its probes.
//! rustc infers their types in the copy just as it does in the original. The copy is unreachable, so rustc checks its
//! types, but not its borrows or moves.

use kernelsmith_codegen::MAX_RADIUS;
use proc_macro2::{Span, TokenStream};
use quote::{ToTokens, quote, quote_spanned};
use syn::ext::IdentExt;
use syn::spanned::Spanned;
use syn::{Attribute, GenericParam, Ident, Item};

use super::{Checked, with_lifetime};
use crate::attribute::Pattern;
use crate::body::{Body, Callee, scope_witness};
use crate::signature::mutable_referent;

/// Each function has a constant of this name, which reads the constants of its callees. Recursion then makes a cycle,
/// which rustc refuses. The constant's name is the only part of that message that we can choose.
const ACYCLIC: &str = "KERNELS_CANNOT_RECURSE_SO_WRITE_A_LOOP";

/// Wraps code in a block where `PlainFunction` names a callee's hidden struct. A function with no attribute has no such
/// struct. The name then means the fallback type from the glob import, which lets us word the refusal.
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

fn is_never_inline(attribute: &Attribute) -> bool {
    attribute.path().is_ident("inline") && attribute.parse_args::<Ident>().is_ok_and(|how| how == "never")
}

/// Declares probes so that their types are open, and rustc has nothing to prove about them yet.
///
/// rustc retries every unproved obligation at every statement, so one obligation for each probe would make its time
/// quadratic. A call of a constructor would leave obligations. So would the coercion in a plain `let`, which a `ref` in
/// the pattern turns off.
fn declare(probes: &[Ident]) -> TokenStream {
    let statements = probes.chunks(16).map(|names| {
        let values = names.iter().map(|_| quote!([]));
        quote!(let (#(#names,)* ref __exact) = (#(#values,)* ());)
    });
    statements.collect()
}

impl Checked<'_> {
    /// Checks a stated radius against the limit. A trait bound gives the better message, but a type cannot hold an
    /// expression of generic parameters. Such a radius is therefore asserted in each instance.
    fn radius_check(&self) -> Option<TokenStream> {
        let radius = self.options.radius.as_ref()?;
        let text = radius.to_token_stream().to_string();
        let mentions = |name: &Ident| text.split(|c: char| !c.is_alphanumeric() && c != '_').any(|word| name == word);
        let types = self.generics.type_params().map(|parameter| &parameter.ident);
        let mut names = types.chain(self.generics.const_params().map(|parameter| &parameter.ident));
        let within = quote_spanned!(radius.span()=> (#radius) <= ::kernelsmith::__private::MAX_RADIUS);
        Some(if names.any(mentions) {
            let message = format!("a stencil's radius is at most {MAX_RADIUS}; use a `#[gather]`");
            quote_spanned!(radius.span()=> const { ::core::assert!(#within, #message) };)
        } else {
            quote_spanned!(radius.span()=> ::kernelsmith::rules::radius::<::kernelsmith::rules::Radius<{ #within }>>();)
        })
    }

    /// The items that `describing_block` needs beside it.
    pub(super) fn shared_items(&self) -> TokenStream {
        let types: Vec<_> = self.generics.type_params().map(|parameter| &parameter.ident).collect();
        let parameters = self.generics.params.iter().map(|parameter| match parameter {
            GenericParam::Const(syn::ConstParam { ident, ty, .. }) => quote!(const #ident: #ty),
            GenericParam::Type(parameter) => parameter.ident.to_token_stream(),
            GenericParam::Lifetime(_) => unreachable!("an instance has no lifetimes"),
        });
        // A method's instance is named wherever the method is called. A kernel's has private types in its traits.
        let visibility = (self.pattern == Pattern::Helper).then(|| quote!(pub));
        quote! {
            #visibility struct __Instance<#(#parameters),*>(::core::marker::PhantomData<fn() -> (#(#types,)*)>);

            // This is neither inline nor generic, so it is compiled with the `overflow-checks` of the user's crate.
            #[inline(never)]
            fn __overflow_checks() -> bool {
                ::kernelsmith::__private::panics(|| ::core::hint::black_box(255u8) + 1, ::core::cfg!(debug_assertions))
            }
        }
    }

    /// A constant expression that compiles only if every function that the body calls is a helper.
    pub(super) fn callee_checks(&self) -> TokenStream {
        let imports = self.body.items.iter().filter(|item| matches!(item, Item::Use(_)));
        let calls = self.body.callees.iter().map(callee_check);
        quote!({ #(#imports)* #(#calls;)* })
    }

    /// The hidden items of a free function.
    pub(super) fn description(&self) -> TokenStream {
        let (name, visibility, generics) = (&self.function.sig.ident, &self.function.vis, &self.generics);
        let (bounds, turbofish, acyclic) = (&generics.where_clause, self.turbofish(), Ident::new(ACYCLIC, name.span()));
        let types = self.signature.parameters.iter().map(|input| &input.ty).chain([&self.signature.result]);
        let types = types.map(|ty| with_lifetime(ty, "'_"));
        let (callee_checks, block) = (self.callee_checks(), self.describing_block());
        quote! {
            // SAFETY: `__helper`, below, describes the function.
            #[diagnostic::do_not_recommend]
            unsafe impl ::kernelsmith::rules::Helper for #name {}

            const _: () = #name::#acyclic;

            impl #name {
                #[doc(hidden)]
                #visibility const #acyclic: () = #callee_checks;

                fn __describe #generics () -> ::kernelsmith::__private::Description #bounds #block

                #[doc(hidden)]
                #visibility fn __helper #generics (
                    _: (#(::kernelsmith::__private::Probe<#types>,)*),
                ) -> fn() -> ::kernelsmith::__private::Description #bounds {
                    Self::__describe #turbofish
                }
            }
        }
    }

    /// The body of the function that gives the description.
    pub(super) fn describing_block(&self) -> TokenStream {
        let (inputs, instance, copy) = (&self.signature.parameters, self.instance(), &self.body.copy);
        let (patterns, written): (Vec<_>, Vec<_>) =
            inputs.iter().map(|input| (&input.pattern, with_lifetime(&input.ty, "'_"))).unzip();
        let result = &with_lifetime(&self.signature.result, "'_");
        // A type is described at its first mention, so that rustc refuses it once.
        let described = written.iter().map(|ty| mutable_referent(ty).unwrap_or(ty)).chain([result]);
        let mentions: Vec<_> = described.map(|ty| with_lifetime(ty, "'static")).collect();
        let mut parameter_types: Vec<_> = mentions
            .iter()
            .map(|ty| {
                let text = ty.to_token_stream().to_string();
                let ty = mentions.iter().find(|first| first.to_token_stream().to_string() == text).unwrap_or(ty);
                quote_spanned!(ty.span()=> <#ty as ::kernelsmith::rules::KernelType>::ty())
            })
            .collect();
        let result_type = parameter_types.pop();
        let checked_copy = quote! {
            let _ = || -> #result {
                loop {}
                #(let #patterns: #written = ::kernelsmith::__private::never();)*
                #copy
            };
        };
        let outline = quote! {
            identity: ::core::any::TypeId::of::<#instance>(),
            parameters: ::std::vec![#(#parameter_types),*],
            result: #result_type,
        };
        self.block_around(&checked_copy, &outline)
    }

    /// A block that gives the description. `checked_copy` is a statement that holds the copy of the body, and `outline`
    /// is the description's fields that tell which function it is and what its signature is.
    pub(super) fn block_around(&self, checked_copy: &TokenStream, outline: &TokenStream) -> TokenStream {
        let Body {
            items,
            hoisted,
            probes,
            scratch,
            checks,
            constants,
            types,
            callees,
            overloads,
            variables,
            parameters,
            tree,
            borrows,
            ..
        } = &self.body;
        let (name, generics, inputs) = (&self.function.sig.ident, &self.generics, &self.signature.parameters);
        let text = name.unraw().to_string();
        let (file, line) =
            (quote_spanned!(name.span()=> ::core::file!()), quote_spanned!(name.span()=> ::core::line!()));

        let type_parameters = generics.type_params().map(|parameter| &parameter.ident);
        let compiled_by_caller = !generics.params.is_empty() || !self.function.attrs.iter().any(is_never_inline);
        let (probes, scratch) = (declare(probes), declare(scratch));
        let (scope, radius_check) = (scope_witness(), self.radius_check());
        let callees = callees.iter().map(callee_description);
        let mutable = (0..inputs.len()).filter(|index| inputs[*index].is_mutable);

        quote!({
            const __SYNTAX: &::kernelsmith::__private::syntax::Function = {
                use ::kernelsmith::__private::syntax::{self as s, Expr as E, Pattern as P};
                &s::Function {
                    name: #text,
                    file: #file,
                    line: #line,
                    variables: &[#(#variables),*],
                    parameters: &[#(#parameters),*],
                    mutable_parameters: &[#(#mutable),*],
                    body: #tree,
                    borrows: #borrows,
                    compiled_by_caller: #compiled_by_caller,
                }
            };
            #(#items)*
            #(#hoisted)*
            #probes
            #radius_check
            if false {
                loop {}
                #scratch
                let #scope = {
                    use ::kernelsmith::rules::WithoutFloat as _;
                    0f32.is_in_scope()
                };
                #checked_copy
                #checks
            }
            ::kernelsmith::__private::Description {
                #outline
                syntax: __SYNTAX,
                constants: ::std::vec![#(#constants),*],
                types: ::std::vec![#(#types),*],
                callees: ::std::vec![#(#callees),*],
                overloads: <[_]>::to_vec(&[#(#overloads),*]),
                type_arguments: ::std::vec![#(<#type_parameters as ::kernelsmith::rules::KernelType>::ty()),*],
                overflow_checks: __overflow_checks,
            }
        })
    }
}
