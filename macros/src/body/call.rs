//! Calls by path: of helpers, constructors, associated functions and the few functions of std.

use kernelsmith_codegen::operations::Operation;
use proc_macro2::{Span, TokenStream};
use quote::{quote, quote_spanned};
use syn::{Expr, ExprCall, ExprPath, Ident, PathArguments, parse_quote};

use super::proof::{prove_from, prove_function, watch_right};
use super::{Callee, Describer, Role, extent, is_capitalised, line, peeled, variant, wrap_place};
use crate::lockstep::mentions;
use crate::signature::is_scalar;

pub(super) const NO_ALLOCATION: &str = "kernels cannot allocate; use a fixed array `[T; N]`";

/// The tree of a call that can only be of the language's own function.
pub(super) fn built_in(function: Operation, arguments: &TokenStream, result: usize, line: &TokenStream) -> TokenStream {
    let function = variant(function);
    quote!(E::Method(::core::option::Option::Some(#function), #arguments, ::core::option::Option::None, #result, #line))
}

impl Describer {
    pub(super) fn call(&mut self, expr: &mut Expr) -> TokenStream {
        let Expr::Call(call) = expr else { unreachable!() };
        let path = match (self.variable_in(&mut call.func), peeled(&mut call.func)) {
            (None, Expr::Path(path)) => path.clone(),
            (Some((_, Role::Closure)), _) => return self.closure_call(call),
            // Whatever gave the variable its function has been refused.
            (Some(_), _) if !self.errors.is_empty() => return super::unit(),
            (_, other) => {
                return self.refuse(other, "kernels call functions by name; make this a `#[helper]` function");
            }
        };
        let mut names = path.path.segments.iter().rev().map(|segment| &segment.ident);
        let (name, owner) = (names.next().expect("a path has a segment"), names.next());
        let owner_text = owner.map(Ident::to_string).unwrap_or_default();
        match (owner_text.as_str(), name.to_string().as_str()) {
            ("Vec" | "Box" | "String", _) => self.refuse(&path, NO_ALLOCATION),
            ("" | "Result", "Ok" | "Err") => {
                self.refuse(&path, "kernels have no `Result`; use an `Option`, or an enum of your own")
            }
            ("f16" | "bf16", "from_f64") => {
                self.refuse(name, "the rounding of `from_f64` differs between CPUs; write `from_f32(x as f32)`")
            }
            ("", own) if own == self.function => self.refuse(&path, "kernels cannot recurse; write this as a loop"),
            ("cmp", function @ ("min" | "max")) if matches!(names.next(), Some(root) if root == "std" || root == "core") => {
                self.least_or_greatest(expr, if function == "min" { Operation::Min } else { Operation::Max })
            }
            ("mem", "swap") if call.args.len() == 2 => {
                let places = self.referents(&mut call.args);
                prove_function(&mut call.func, &quote!(mem::swap));
                quote!(E::Swap(#places))
            }
            // No helper takes a closure, so a bare `from_fn` that is given one can only be std's.
            ("array" | "", "from_fn")
                if call.args.len() == 1
                    && (owner.is_some() || matches!(peeled(&mut call.args[0]), Expr::Closure(_))) =>
            {
                let is_fixed = matches!(peeled(&mut call.args[0]), Expr::Closure(closure)
                    if !mentions(&closure.inputs, &["mut"]));
                let closure = self.closure(&mut call.args[0], 1);
                prove_function(&mut call.func, &quote!(array::from_fn));
                let ty = self.type_of(expr);
                quote!(E::FromFunction(&#closure, #ty, #is_fixed))
            }
            _ if is_capitalised(name) => self.constructor(expr, &path),
            _ if path.qself.is_some() || owner.is_some_and(is_capitalised) || is_scalar(&owner_text) => {
                self.associated(expr, &path, name)
            }
            _ => self.helper(expr, path),
        }
    }

    /// Rewrites `Name(a, b)` as `Name { 0: a, 1: b }`, which compiles only if the path names a struct or a variant.
    fn constructor(&mut self, expr: &mut Expr, path: &ExprPath) -> TokenStream {
        let Expr::Call(ExprCall { args, .. }) = expr else { unreachable!() };
        let (members, values) = ((0..args.len()).map(syn::Index::from), args.iter());
        *expr = parse_quote!(#path { #(#members: #values),* });
        self.structure(expr)
    }

    fn associated(&mut self, expr: &mut Expr, path: &ExprPath, name: &Ident) -> TokenStream {
        let owner = match &path.qself {
            Some(qself) if qself.position > 0 => {
                return self.refuse(path, "call this as a method, or as `Type::function`");
            }
            Some(syn::QSelf { ty, .. }) => quote!(<#ty>),
            None => {
                let (colons, mut segments) = (&path.path.leading_colon, Vec::from_iter(&path.path.segments));
                segments.pop();
                quote!(#colons #(#segments)::*)
            }
        };
        match name.to_string().as_str() {
            "into" => self.refuse(name, "call `into` as a method, or use `from`"),
            "from" => self.call_of_from(expr, &owner, name),
            _ => self.call_by_path(expr, &owner, name),
        }
    }

    fn call_of_from(&mut self, expr: &mut Expr, owner: &TokenStream, name: &Ident) -> TokenStream {
        let Expr::Call(call) = expr else { unreachable!() };
        let (line, arguments) = (line(extent(&call.func).0), self.exprs(&mut call.args));
        let Some(first) = call.args.first_mut() else { return self.refuse(name, "`from` takes one argument") };
        let pair = self.watch(first, "left");
        // On a named type, another trait's `from` is ambiguous with std's, so rustc refuses it. On a type parameter, a
        // bound's `from` silently hides std's, so that case needs a proof.
        if !is_scalar(owner.to_string().trim_matches(['<', '>', ' '])) {
            prove_from(&mut call.func);
        }
        built_in(Operation::From, &arguments, self.conversion(&pair, expr), &line)
    }

    /// Describes a call of `std::cmp::min` or `max`.
    fn least_or_greatest(&mut self, expr: &mut Expr, function: Operation) -> TokenStream {
        let Expr::Call(call) = expr else { unreachable!() };
        let (line, arguments) = (line(extent(&call.func).0), self.exprs(&mut call.args));
        if let Some(first) = call.args.first_mut() {
            let operands = self.watch(first, "left");
            watch_right(first, &operands);
            wrap_place(expr, "order", Some(&operands));
        }
        built_in(function, &arguments, self.type_of(expr), &line)
    }

    /// Does what `type_of` does, for a call of `from` or `into`, and checks the conversion. The probe `pair` already
    /// holds the argument's type.
    pub(super) fn conversion(&mut self, pair: &Ident, call: &mut Expr) -> usize {
        watch_right(call, pair);
        self.checks.push(quote_spanned!(pair.span()=> ::kernelsmith::rules::conversion(#pair);));
        self.type_of(call)
    }

    fn helper(&mut self, expr: &mut Expr, mut path: ExprPath) -> TokenStream {
        let Expr::Call(call) = expr else { unreachable!() };
        let arguments = self.referents(&mut call.args);
        let mut probes: Vec<_> = call.args.iter_mut().map(|argument| self.probe(argument)).collect();
        probes.push(self.probe_result(expr));
        let last = path.path.segments.last_mut().expect("a path has a segment");
        let (span, turbofish): (Span, _) =
            (last.ident.span(), std::mem::replace(&mut last.arguments, PathArguments::None));
        self.callees.push(Callee { path: path.path, instance: quote_spanned!(span=> #turbofish ((#(#probes,)*))) });
        let callee = self.callees.len() - 1;
        quote!(E::Call(#callee, #arguments))
    }
}
