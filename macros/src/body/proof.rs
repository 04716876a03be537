//! Rewrites the copy so that it compiles only if each method and operator is the language's own.
//!
//! A user's trait can offer a method of the same name as one of std's. The host would then run the trait's method and
//! the GPU std's. To rule that out, each method is called a second time, on a *rival* receiver: the last type that
//! rustc tries before it finds std's method. A *decoy* trait offers every method's name for that type. The second call
//! finds the decoy only if no other trait offers the name there or earlier.
//!
//! `runtime/src/kernel/rules` has the traits and functions that these checks use.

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

/// On a number whose type is not yet inferred, rustc looks only at traits. This gives two markers, which tell whether a
/// trait of the language has the method for such an integer, and for such a float.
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
    /// Makes a probe that only the copy and its checks use.
    pub(super) fn scratch(&mut self, span: Span) -> Ident {
        let name = format_ident!("__scratch{}", self.scratch.len(), span = span);
        self.scratch.push(name.clone());
        name
    }

    /// Passes an expression through one of the runtime's identity functions, such as `see`, with a new scratch probe.
    pub(super) fn watch(&mut self, expr: &mut Expr, function: &str) -> Ident {
        let probe = self.scratch(extent(&*expr).0);
        wrap(expr, function, Some(&probe));
        probe
    }

    /// Records the types of two operands in one probe. The caller gives that probe to a check around the result, which
    /// rustc skips if the operation is in error anyway.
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

    /// `f32` and `f64` have `of`, `to_f32` and `to_f64` only where `Float` is in scope. Anywhere else, such a call is
    /// of some other trait.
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

    /// Proves a call such as `f32::sqrt(x)`, for which it is enough that the type has the function. In a path, a type's
    /// own function comes before any trait's, and two traits that both have it make the call ambiguous.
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
