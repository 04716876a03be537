//! What an attribute expands to: the function as written, and beside it a hidden struct of the
//! same name. Functions and types have separate namespaces, so one `use` imports both.

mod captures;
mod description;
pub mod inline;
mod interface;
mod methods;
mod positions;
mod rewrite;

use proc_macro2::{Span, TokenStream, TokenTree};
use quote::{ToTokens, quote};
use syn::{GenericParam, Generics, Ident, ItemFn, Lifetime, parse_quote};

use crate::attribute::{self, Options, Pattern};
use crate::body::{self, Body};
use crate::crate_name::localised;
use crate::errors::Errors;
use crate::nesting;
use crate::signature::{self, Signature};

/// A function that passed every check.
struct Checked<'a> {
    pattern: Pattern,
    options: Options,
    function: &'a ItemFn,
    signature: Signature,
    body: Body,
    /// Its type and const parameters, with the bounds that a description needs.
    generics: Generics,
}

pub fn attribute(pattern: Pattern, options: TokenStream, item: TokenStream) -> TokenStream {
    if let Err(error) = nesting::check(item.clone()) {
        return failure(&item, error);
    }
    let mut function = match syn::parse2::<syn::Item>(item.clone()) {
        Ok(syn::Item::Fn(function)) if !is_associated(&function.sig) => function,
        Ok(syn::Item::Impl(block)) if pattern == Pattern::Helper => return methods::expand(options, &block, item),
        Ok(other) => {
            let message = match (other, pattern) {
                (syn::Item::Fn(_), Pattern::Helper) => "move `#[helper]` from this method to its `impl` block".into(),
                (syn::Item::Fn(_), _) => "a kernel cannot be a method; write a free function that calls one".into(),
                (_, Pattern::Helper) => "`#[helper]` goes on a function or an `impl` block".into(),
                _ => format!("`#[{}]` goes on a function", pattern.name()),
            };
            let error = syn::Error::new(Span::call_site(), message).into_compile_error();
            return quote!(#item #error);
        }
        // rustc reports the syntax error itself.
        Err(_) => return item,
    };
    let extras = check_name(&function.sig.ident).and_then(|()| attribute::parse(pattern, options));
    let extras = extras.and_then(|options| check(pattern, options, &function, true));
    let extras = extras.map(|checked| localised(checked.expand()));
    // A function that returns a view needs its lifetime even when something else is wrong.
    let item = rewrite::function(&mut function, item);
    let inline = inline(&function);
    match extras {
        Ok(extras) => quote!(#inline #item #extras),
        Err(error) => failure(&item, error),
    }
}

/// Whether a function can only be inside an `impl` block.
fn is_associated(function: &syn::Signature) -> bool {
    function.receiver().is_some() || crate::lockstep::mentions(function, &["Self"])
}

fn inline(function: &ItemFn) -> Option<TokenStream> {
    let is_stated = function.attrs.iter().any(|attribute| attribute.path().is_ident("inline"));
    (!is_stated).then(|| quote!(#[allow(clippy::inline_always)] #[inline(always)]))
}

/// The user's own function has already been linted, so the expansion must raise no lint again.
fn quiet() -> TokenStream {
    quote! {
        #[allow(warnings, unused, nonstandard_style, missing_docs, missing_debug_implementations, unreachable_pub)]
        #[allow(overflowing_literals, arithmetic_overflow, unconditional_panic, unused_qualifications)]
        #[allow(clippy::all, clippy::pedantic, clippy::nursery, clippy::restriction)]
    }
}

fn check_name(name: &Ident) -> syn::Result<()> {
    if signature::is_scalar(&name.to_string()) {
        return Err(syn::Error::new_spanned(name, "this name would hide the type; rename the function"));
    }
    Ok(())
}

/// A function that `is_free` is one that a call of its bare name would reach.
fn check(pattern: Pattern, options: Options, function: &ItemFn, is_free: bool) -> syn::Result<Checked<'_>> {
    let mut errors = Errors::default();
    let signature = signature::parse(pattern, &options, &function.sig, &mut errors);
    // What is wrong in a signature would be reported again at each use in the body.
    errors.finish()?;
    let infer_radius = pattern == Pattern::Stencil && options.radius.is_none();
    let body = body::describe(function, &signature, is_free, infer_radius)?;

    let mut generics = function.sig.generics.clone();
    generics.params =
        generics.params.into_iter().filter(|parameter| !matches!(parameter, GenericParam::Lifetime(_))).collect();
    let bound = if pattern == Pattern::Helper {
        quote!(::kernelsmith::rules::KernelType + 'static)
    } else {
        quote!(::kernelsmith::Element)
    };
    for name in function.sig.generics.type_params().map(|parameter| &parameter.ident) {
        generics.make_where_clause().predicates.push(parse_quote!(#name: #bound));
    }
    Ok(Checked { pattern, options, function, signature, body, generics })
}

impl Checked<'_> {
    fn expand(&self) -> TokenStream {
        let (name, visibility, quiet) = (&self.function.sig.ident, &self.function.vis, quiet());
        let (shared, description, interface) = (self.shared_items(), self.description(), self.interface());
        quote! {
            #[doc(hidden)]
            #quiet
            #visibility struct #name {}

            #quiet
            const _: () = {
                #shared
                #description
                #interface
            };
        }
    }

    /// The type that stands for one instance of the function.
    fn instance(&self) -> TokenStream {
        let arguments = self.turbofish();
        quote!(__Instance #arguments)
    }

    fn turbofish(&self) -> TokenStream {
        self.generics.split_for_impl().1.as_turbofish().into_token_stream()
    }
}

/// A type as it can be written where the function's own lifetimes are not in scope.
fn with_lifetime(ty: &syn::Type, lifetime: &str) -> syn::Type {
    let mut ty = ty.clone();
    signature::set_lifetime(&mut ty, &Lifetime::new(lifetime, Span::call_site()), true);
    ty
}

/// What a refused function expands to. The function itself is kept, so that the editor can still analyse it. Its hidden
/// struct becomes a type that is in error, so rustc says nothing more about the calls that use it.
fn failure(item: &TokenStream, error: syn::Error) -> TokenStream {
    let tokens: Vec<_> = item.clone().into_iter().collect();
    let name = tokens.windows(2).find_map(|pair| match pair {
        [TokenTree::Ident(keyword), TokenTree::Ident(name)] if keyword == "fn" => Some(name.clone()),
        _ => None,
    });
    let name = name.unwrap_or_else(|| Ident::new("__unnamed", Span::call_site()));
    let mut errors = error.into_iter().map(syn::Error::into_compile_error);
    let first = errors.next();
    quote!(#item #[allow(warnings)] pub type #name = [(); #first]; #(#errors)*)
}
