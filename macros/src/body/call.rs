//! Calls of helpers, methods and associated functions.

use kernelsmith_codegen::operations::Operation;
use proc_macro2::{Span, TokenStream};
use quote::{ToTokens, quote, quote_spanned};
use syn::{Expr, ExprCall, ExprPath, Ident, PathArguments, parse_quote};

use super::proof::{prove_from, watch_right};
use super::{Callee, Describer, extent, line, peeled, variant, wrap_place};
use crate::signature::is_scalar;

fn is_capitalised(name: &Ident) -> bool {
    name.to_string().starts_with(char::is_uppercase)
}

fn unknown_method(name: &Ident) -> String {
    let advice = match name.to_string().as_str() {
        "push" | "collect" | "to_vec" | "to_string" | "to_owned" | "with_capacity" => {
            return "kernels cannot allocate; use a fixed array `[T; N]`".into();
        }
        "from_f64" => "its rounding differs between CPUs, so write `from_f32(x as f32)`",
        "map" | "zip" | "swap" | "fill" => "loop over the indices with `for`",
        "get" | "get_unchecked" => "index with `[..]`, which is checked",
        "cmp" | "partial_cmp" | "total_cmp" => "compare with `<` and `==`",
        "try_into" | "try_from" => "convert with `as`, after an `assert!` on the range",
        checked if checked.starts_with("checked_") => "use the `overflowing_`, `wrapping_` or `saturating_` form",
        _ => "write it as a `#[helper]` function",
    };
    format!("kernels have no method `{name}`; {advice}")
}

impl Describer {
    pub(super) fn call(&mut self, expr: &mut Expr) -> TokenStream {
        let Expr::Call(call) = expr else { unreachable!() };
        let path = match peeled(&mut call.func) {
            Expr::Path(path) if path.path.get_ident().is_none_or(|name| self.scopes.latest(name).is_none()) => {
                path.clone()
            }
            // A closure bound to a name was refused where it was written.
            Expr::Path(_) if !self.errors.is_empty() => return super::unit(),
            other => return self.refuse(other, "kernels call functions by name; make this a `#[helper]` function"),
        };
        let mut names = path.path.segments.iter().rev().map(|segment| &segment.ident);
        let (name, owner) = (names.next().expect("a path has a segment"), names.next());
        let owner_text = owner.map(Ident::to_string).unwrap_or_default();
        match (owner_text.as_str(), name.to_string().as_str()) {
            ("Vec" | "Box" | "String", _) => self.refuse(&path, "kernels cannot allocate; use a fixed array `[T; N]`"),
            (_, "Some" | "Ok" | "Err") => self.refuse(&path, "kernels have no enums; use a tuple with a `bool`"),
            ("mem", "swap") => self.refuse(&path, "kernels cannot borrow mutably; swap with `(a, b) = (b, a)`"),
            ("", own) if own == self.function => self.refuse(&path, "kernels cannot recurse; write this as a loop"),
            ("cmp", function @ ("min" | "max")) if matches!(names.next(), Some(root) if root == "std" || root == "core") =>
            {
                let function = if function == "min" { Operation::Min } else { Operation::Max };
                self.built_in_call(expr, name, function, quote!())
            }
            ("array", "from_fn") => self.refuse(&path, "kernels have no `from_fn`; fill the array in a `for` loop"),
            _ if is_capitalised(name) => self.constructor(expr, &path),
            _ if path.qself.is_some() || owner.is_some_and(is_capitalised) || is_scalar(&owner_text) => {
                self.associated(expr, &path, name)
            }
            _ => self.helper(expr, path),
        }
    }

    /// Rewrites `Name(a, b)` as `Name { 0: a, 1: b }`, which compiles only if the path really names a struct.
    fn constructor(&mut self, expr: &mut Expr, path: &ExprPath) -> TokenStream {
        let Expr::Call(ExprCall { args, .. }) = expr else { unreachable!() };
        let (members, values) = ((0..args.len()).map(syn::Index::from), args.iter());
        *expr = parse_quote!(#path { #(#members: #values),* });
        self.structure(expr)
    }

    fn associated(&mut self, expr: &mut Expr, path: &ExprPath, name: &Ident) -> TokenStream {
        let function = Operation::method(&name.to_string());
        let Some(function) = function.filter(|function| !matches!(function, Operation::At | Operation::Into)) else {
            return self.refuse(name, unknown_method(name));
        };
        let owner = match &path.qself {
            Some(qself) if qself.position > 0 => {
                return self.refuse(path, "call this as a method, or as `Type::function`");
            }
            Some(qself) => qself.ty.to_token_stream(),
            None => {
                let (colons, mut segments) = (&path.path.leading_colon, Vec::from_iter(&path.path.segments));
                segments.pop();
                let infer = segments
                    .last()
                    .filter(|last| last.ident == "Complex" && last.arguments.is_none())
                    .map(|_| quote!(<f32>));
                quote!(#colons #(#segments)::* #infer)
            }
        };
        self.built_in_call(expr, name, function, owner)
    }

    /// Describes a call by path of one of the language's own functions. A receiver is the first argument. If the path
    /// names a type, that is `owner`, and it must be a type of the language's own.
    fn built_in_call(&mut self, expr: &mut Expr, name: &Ident, function: Operation, owner: TokenStream) -> TokenStream {
        let Expr::Call(call) = expr else { unreachable!() };
        let (line, arguments) = (line(extent(&call.func).0), self.exprs(&mut call.args));
        let result = match call.args.first_mut() {
            Some(first) if function == Operation::From => {
                let pair = self.watch(first, "left");
                // On a named type, another trait's `from` is ambiguous with std's, so rustc refuses it. On a type
                // parameter, a bound's `from` silently hides std's, so that case needs a proof.
                if !is_scalar(&owner.to_string()) {
                    prove_from(&mut call.func);
                }
                self.conversion(&pair, expr)
            }
            Some(first) if owner.is_empty() => {
                let operands = self.watch(first, "left");
                watch_right(first, &operands);
                wrap_place(expr, "order", Some(&operands));
                self.type_of(expr)
            }
            None if function == Operation::From => return self.refuse(name, "`from` takes one argument"),
            _ => {
                self.prove_owner(expr, &owner, name, function);
                self.type_of(expr)
            }
        };
        let function = variant(function);
        quote!(E::Method(#function, #arguments, #result, #line))
    }

    /// Does what `type_of` does, for a call of `from` or `into`, and checks the conversion. The probe `pair` already
    /// holds the argument's type.
    fn conversion(&mut self, pair: &Ident, call: &mut Expr) -> usize {
        watch_right(call, pair);
        self.checks.push(quote_spanned!(pair.span()=> ::kernelsmith::rules::conversion(#pair);));
        self.type_of(call)
    }

    fn helper(&mut self, expr: &mut Expr, mut path: ExprPath) -> TokenStream {
        let Expr::Call(call) = expr else { unreachable!() };
        let arguments = self.exprs(&mut call.args);
        let mut probes: Vec<_> = call.args.iter_mut().map(|argument| self.probe(argument)).collect();
        probes.push(self.probe_result(expr));
        let last = path.path.segments.last_mut().expect("a path has a segment");
        let (span, turbofish): (Span, _) =
            (last.ident.span(), std::mem::replace(&mut last.arguments, PathArguments::None));
        self.callees.push(Callee { path: path.path, instance: quote_spanned!(span=> #turbofish ((#(#probes,)*))) });
        let callee = self.callees.len() - 1;
        quote!(E::Call(#callee, #arguments))
    }

    pub(super) fn method_call(&mut self, expr: &mut Expr) -> TokenStream {
        if let Some(tree) = self.consumer(expr) {
            return tree;
        }
        let Expr::MethodCall(call) = expr else { unreachable!() };
        let method = Operation::method(&call.method.to_string());
        let receiver_was_fine = self.errors.is_empty();
        let receiver = self.expr(&mut call.receiver);
        let Some(method) = method.filter(|method| *method != Operation::From) else {
            // One mistake early in a chain makes the rest of it unknown too.
            let already_refused =
                !self.errors.is_empty() && (receiver_was_fine || matches!(*call.receiver, Expr::Path(_)));
            return if already_refused {
                super::unit()
            } else {
                self.refuse(&call.method, unknown_method(&call.method))
            };
        };
        let arguments: Vec<_> = call.args.iter_mut().map(|argument| self.expr(argument)).collect();
        let line = line(call.method.span());
        let result = if method == Operation::Into {
            let from = self.watch(&mut call.receiver, "see");
            self.prove_into(&from, call.method.span());
            let pair = self.watch(&mut call.receiver, "left");
            self.conversion(&pair, expr)
        } else {
            self.prove_method(expr, method);
            self.type_of(expr)
        };
        let method = variant(method);
        quote!(E::Method(#method, &[#receiver, #(#arguments),*], #result, #line))
    }
}
