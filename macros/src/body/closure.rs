//! Closures, and the operator `?`, which may leave one.

use proc_macro2::TokenStream;
use quote::{format_ident, quote};
use syn::{Expr, ExprCall, ExprTry, Ident, parse_quote};

use super::control::Target;
use super::{Describer, Role, extent, is_upper_case, optional, peeled};

/// A closure may also be given by reference.
fn unreferenced(function: &mut Expr) -> &mut Expr {
    match peeled(function) {
        Expr::Reference(reference) => peeled(&mut reference.expr),
        other => other,
    }
}

impl Describer {
    /// Whether an argument is a closure or names a function. A helper may have the name of a method that takes one.
    pub(super) fn is_function(&self, argument: &mut Expr) -> bool {
        let argument = unreferenced(argument);
        match (self.variable_in(argument), argument) {
            (Some((_, role)), _) => role == Role::Closure,
            (_, Expr::Path(path)) => path.path.segments.last().is_some_and(|last| !is_upper_case(&last.ident)),
            (_, other) => matches!(other, Expr::Closure(_)),
        }
    }

    /// Describes an argument that must be a function of this many parameters.
    pub(super) fn closure(&mut self, function: &mut Expr, arity: usize) -> TokenStream {
        if let Expr::Path(path) = unreferenced(function) {
            let names: Vec<_> =
                ["__folded", "__item"][2 - arity..].iter().map(|name| format_ident!("{name}")).collect();
            *function = parse_quote!(|#(#names),*| #path(#(#names),*));
        }
        match peeled(function) {
            Expr::Closure(syn::ExprClosure { capture: Some(token), .. }) => self.refuse(token, "remove `move`"),
            Expr::Closure(closure) => self.jump_target(Target::Closure, None, |this, label| {
                let parameters: Vec<_> = closure.inputs.iter_mut().map(|input| this.binding(input, false)).collect();
                let body = this.expr(&mut closure.body);
                let result = this.closure_results.iter().find(|(own, ..)| *own == label).map(|(_, probe, _)| {
                    quote!(if false { return ::kernelsmith::rules::see(#probe, ::kernelsmith::__private::never()); })
                });
                // The closure's body moves the probes, so it is made unreachable, as the rest of the copy is.
                let copy = &closure.body;
                *closure.body = Expr::Verbatim(quote!({ loop {}; #result; (#copy) }));
                quote!(s::Closure { parameters: &[#(#parameters),*], body: E::Labelled(#label, &#body) })
            }),
            other => self.refuse(other, "write a closure here, or the name of a `#[helper]` function"),
        }
    }

    /// Describes `let name = |..| ..`.
    pub(super) fn named_closure(&mut self, name: &Ident, closure: &mut Expr) -> TokenStream {
        let reads = self.scopes.dynamic_reads;
        let closure = self.closure(closure, 0);
        let variable = self.scopes.declare(name, self.scopes.dynamic_reads != reads, Role::Closure);
        quote!(E::Define(#variable, &#closure))
    }

    pub(super) fn closure_call(&mut self, call: &mut ExprCall) -> TokenStream {
        let (variable, arguments) = (self.read(peeled(&mut call.func)), self.exprs(&mut call.args));
        quote!(E::Apply(#variable, #arguments))
    }

    /// Only an `Option` can have `?` here, because no other type that has it can be described.
    pub(super) fn question_mark(&mut self, operation: &mut ExprTry) -> TokenStream {
        let value = self.expr(&mut operation.expr);
        let closure = self.enclosing_closure().map(|label| {
            let known = self.closure_results.iter().find(|(own, ..)| *own == label).map(|(.., ty)| *ty);
            let ty = known.unwrap_or_else(|| {
                let probe = self.new_probe(extent(operation.question_token).0);
                let ty = self.type_in(&probe);
                self.closure_results.push((label, probe, ty));
                ty
            });
            quote!((#label, #ty))
        });
        let closure = optional(closure);
        quote!(E::Try(&#value, #closure))
    }
}
