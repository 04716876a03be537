//! Rewrites the copy so that it compiles only if each method and operator is the language's own.

use kernelsmith_codegen::operations::{Kind, Operation};
use proc_macro2::{Span, TokenStream};
use quote::{ToTokens, format_ident, quote, quote_spanned};
use syn::{Expr, ExprMethodCall, Ident};

use super::{Describer, extent, wrap, wrap_place};
use crate::method_tables::ARITIES;

/// The variable whose type tells whether `Float` is in scope.
pub fn scope_witness() -> Ident {
    Ident::new("__scope", Span::call_site())
}

/// Whether a trait of the language supplies a method to an `{integer}`, and to a `{float}`.
fn literal_guard(method: Operation) -> TokenStream {
    let has = |kind| method.kinds().contains(&kind);
    let (clear, unproven) = (quote!(::kernelsmith::rules::Clear), quote!(::kernelsmith::rules::Unproven));
    let scope = scope_witness().into_token_stream();
    let integers = if has(Kind::Clone) || has(Kind::Ord) { &clear } else { &unproven };
    let floats = match (has(Kind::Clone), has(Kind::Float)) {
        (true, _) => &clear,
        (_, true) => &scope,
        _ => &unproven,
    };
    quote!((#integers, #floats))
}

impl Describer {
    /// A probe that only the copy and its checks use.
    pub(super) fn scratch(&mut self, span: Span) -> Ident {
        let name = format_ident!("__scratch{}", self.scratch.len(), span = span);
        self.scratch.push(name.clone());
        name
    }

    /// Passes an expression through `see` or one of its kin, with a new scratch probe.
    pub(super) fn watch(&mut self, expr: &mut Expr, function: &str) -> Ident {
        let probe = self.scratch(extent(&*expr).0);
        wrap(expr, function, Some(&probe));
        probe
    }

    /// The probe to give to a check around the result, which rustc skips if the operation is in error anyway.
    pub(super) fn watch_pair(&mut self, left: &mut Expr, right: &mut Expr) -> Ident {
        let probe = self.watch(left, "left");
        watch_right(right, &probe);
        probe
    }

    pub(super) fn prove_method(&mut self, expr: &mut Expr, operation: Operation) {
        let Expr::MethodCall(call) = expr else { unreachable!() };
        let (method, span) = (call.method.clone(), call.method.span());
        let (receiver, found) = (self.watch(&mut call.receiver, "see"), self.scratch(span));
        wrap(&mut call.receiver, "settled", [literal_guard(operation)]);
        self.prove_unrivalled(&quote_spanned!(span=> ::kernelsmith::rules::value(#found).0), call);
        self.prove_float_in_scope(&found, operation, span);
        wrap_place(expr, "call", [quote_spanned!(span=> ::kernelsmith::rules::method::#method, #receiver, #found)]);
    }

    /// `f32` and `f64` have these methods only where `Float` is in scope.
    fn prove_float_in_scope(&mut self, found: &Ident, method: Operation, span: Span) {
        if matches!(method, Operation::Of | Operation::ToF32 | Operation::ToF64) {
            self.checks.push(quote_spanned!(span=> {
                use ::kernelsmith::rules::WithoutFloat as _;
                ::kernelsmith::rules::unrivalled(::kernelsmith::rules::value(#found).1.is_in_scope());
            }));
        }
    }

    /// Calls the method again, on a rival receiver, where it must find the decoy.
    pub(super) fn prove_unrivalled(&mut self, rival: &TokenStream, call: &ExprMethodCall) {
        let (method, span, arity) = (&call.method, call.method.span(), call.args.len().min(ARITIES.len() - 1));
        let arguments = (0..arity).map(|_| quote_spanned!(span=> ::kernelsmith::__private::never()));
        self.rivals[arity].push(quote_spanned!(span=>
            ::kernelsmith::rules::unrivalled(#rival.#method(#(#arguments),*));
        ));
    }

    /// In a path, a type's own function comes before any trait's, and two traits' are ambiguous.
    pub(super) fn prove_owner(&mut self, call: &mut Expr, owner: &TokenStream, function: &Ident, operation: Operation) {
        let (span, found) = (function.span(), self.scratch(function.span()));
        self.prove_float_in_scope(&found, operation, span);
        let owner = quote_spanned!(span=> ::kernelsmith::rules::named::<#owner>());
        wrap_place(
            call,
            "call_by_path",
            [quote_spanned!(span=> ::kernelsmith::rules::method::#function, #owner, #found)],
        );
    }

    pub(super) fn prove_into(&mut self, receiver: &Ident, span: Span) {
        self.checks.push(quote_spanned!(span=> {
            use ::kernelsmith::rules::into::{Bounded as _, Unbounded as _};
            let __target = ::kernelsmith::rules::into::bound(#receiver);
            __target.settle();
            ::kernelsmith::rules::into::by_std(__target, ::kernelsmith::rules::value(#receiver).into());
        }));
    }

    /// The statements that follow the copy.
    pub(super) fn finish_checks(&mut self) -> TokenStream {
        let rivals = ARITIES.iter().zip(&self.rivals).filter(|(_, calls)| !calls.is_empty()).map(|(module, calls)| {
            let module = format_ident!("{module}");
            quote!({ use ::kernelsmith::rules::rivals::#module::*; #(#calls)* })
        });
        self.checks.iter().cloned().chain(rivals).collect()
    }
}

pub(super) fn prove_from(function: &mut Expr) {
    let span = extent(&*function).1;
    *function = Expr::Verbatim(
        quote_spanned!(span=> ::kernelsmith::rules::kernels_need_stds_from(#function, ::core::convert::From::from)),
    );
}

pub(super) fn watch_right(operand: &mut Expr, pair: &Ident) {
    wrap_place(operand, "right", Some(pair));
}
