//! `map!`, which makes an elementwise kernel of a closure.
//!
//! The closure is checked as a function whose types are left open, and which has a further parameter for each value that
//! it captures. The expansion holds closures and no function, so rustc infers those types from the operands.

use proc_macro2::{Span, TokenStream};
use quote::{quote, quote_spanned};
use syn::parse::Parser;
use syn::punctuated::Punctuated;
use syn::spanned::Spanned;
use syn::visit_mut::VisitMut;
use syn::{Block, Error, Expr, ExprClosure, Ident, ItemFn, Pat, ReturnType, Token, parse_quote};

use super::captures::{self, Capture};
use super::{Checked, check, quiet, rewrite};
use crate::attribute::{Options, Pattern};
use crate::body::{Regroup, peeled};
use crate::crate_name::localised;
use crate::nesting;
use crate::signature::borrowed;

pub fn map(input: TokenStream) -> TokenStream {
    expand(input).map(localised).unwrap_or_else(|error| {
        let errors = error.into_iter().map(Error::into_compile_error);
        quote!({ #(#errors);* })
    })
}

fn expand(input: TokenStream) -> syn::Result<TokenStream> {
    nesting::check(input.clone())?;
    let (operands, mut closure) = parse(input)?;
    let mut captures = captures::take_places(&mut closure)?;
    // Only the walk over the body knows its scopes, so a first walk finds the whole variables that are captured.
    let function = as_function(&closure, &captures);
    for name in check(Pattern::Elementwise, Options::default(), &function, false)?.body.undeclared {
        if name == "self" {
            return Err(Error::new_spanned(name, "a kernel cannot capture this here; copy it to a variable first"));
        }
        captures.push(Capture { value: parse_quote!(#name), parameter: name });
    }
    let function = as_function(&closure, &captures);
    let mut checked = check(Pattern::Elementwise, Options::default(), &function, false)?;
    // An operand may have the type of a generic parameter, whose operators are called as a reference's are.
    checked.body.borrows = true;
    Ok(checked.call(&operands, &captures))
}

fn parse(input: TokenStream) -> syn::Result<(Vec<Expr>, ExprClosure)> {
    let mut operands = Vec::from_iter(Punctuated::<Expr, Token![,]>::parse_terminated.parse2(input)?);
    operands.iter_mut().for_each(|operand| Regroup.visit_expr_mut(operand));
    let closure = match operands.pop().as_mut().map(peeled) {
        Some(Expr::Closure(closure)) if !operands.is_empty() => closure.clone(),
        _ => {
            let message = "`map!` takes operands and then a closure, as in `map!(&x, &y, |x, y| x * y)`";
            return Err(Error::new(Span::call_site(), message));
        }
    };
    if closure.inputs.len() != operands.len() {
        let message = format!("this closure needs one parameter for each operand, which makes {}", operands.len());
        return Err(Error::new_spanned(&closure, message));
    }
    if let Some(token) = &closure.asyncness {
        return Err(Error::new_spanned(token, "a kernel cannot be `async`; remove it"));
    }
    match closure.inputs.iter().find(|input| matches!(input, Pat::Type(typed) if borrowed(&typed.ty).is_some())) {
        Some(input) => {
            Err(Error::new_spanned(input, "a closure takes only values; write a `#[gather]` or `#[stencil]` function"))
        }
        None => Ok((operands, closure)),
    }
}

fn as_function(closure: &ExprClosure, captures: &[Capture]) -> ItemFn {
    let typed = |input: &Pat| if matches!(input, Pat::Type(_)) { quote!(#input) } else { quote!(#input: _) };
    let (inputs, captured) = (closure.inputs.iter().map(typed), captures.iter().map(|capture| &capture.parameter));
    let output = match &closure.output {
        ReturnType::Default => quote!(-> _),
        written => quote!(#written),
    };
    let body: Block = match &*closure.body {
        Expr::Block(syn::ExprBlock { label: None, block, .. }) => block.clone(),
        other => parse_quote!({ #other }),
    };
    // The name's span gives the kernel its line.
    let name = Ident::new("closure", closure.span());
    parse_quote!(fn #name(#(#inputs,)* #(#captured: _),*) #output #body)
}

fn nested(parts: impl DoubleEndedIterator<Item = TokenStream>, last: TokenStream) -> TokenStream {
    parts.rev().fold(last, |rest, part| quote!((#part, #rest)))
}

impl Checked<'_> {
    fn call(&self, operands: &[Expr], captures: &[Capture]) -> TokenStream {
        let captured = captures.iter().rev().fold(
            quote!(()),
            |rest, Capture { value, .. }| quote_spanned!(value.span()=> ::kernelsmith::rules::Captured(#value, #rest)),
        );
        let arguments = nested(operands.iter().map(|operand| quote!(#operand)), captured);
        let (parameters, result, copy) = (&self.signature.parameters, &self.signature.result, &self.body.copy);
        let patterns =
            nested(parameters.iter().map(|input| &input.pattern).map(|pattern| quote!(#pattern)), quote!(()));
        let types = nested(parameters.iter().map(|input| &input.ty).map(|ty| quote!(#ty)), quote!(()));

        let checked_copy = quote! {
            ::kernelsmith::rules::returning(__result, || -> #result {
                loop {}
                let #patterns: #types = ::kernelsmith::rules::value(__parameters);
                #copy
            });
        };
        let outline = quote!(identity: __outline.identity, parameters: __outline.parameters, result: __outline.result,);
        let (items, description, quiet) = (self.items_within(), self.block_around(&checked_copy, &outline), quiet());
        let body = &self.function.block;
        let body = rewrite::guarded(quote!(#body));
        // The user's code stays outside the `unsafe` block, and its temporaries live as they would in a call.
        quote! {
            (match ::kernelsmith::rules::closure::<{ ::core::cfg!(debug_assertions) }, #types, _, _, _, _>(
                #arguments,
                #quiet |__parameters, __result, __outline| { #items #description },
                #[allow(clippy::inline_always, clippy::type_complexity, clippy::ignored_unit_patterns)]
                #[inline(always)]
                |#patterns: #types| -> #result #body,
            ) {
                __closure => unsafe { __closure.apply() },
            })
        }
    }
}
