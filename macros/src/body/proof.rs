//! Rewrites the copy so that it compiles only if each method and operator is the language's own, or a helper.
//!
//! A user's trait can offer a method of the same name as one of std's. The host would then run the trait's method and
//! the GPU std's. To rule that out, each method is called a second time, on a *rival* receiver. A *decoy* trait offers
//! the method's name for the last type that rustc tries before it finds std's method. The second call finds the decoy
//! only if no other trait offers the name there or earlier. A helper that is a method is proved in the same way.
//!
//! `runtime/src/kernel/rules` has the traits and functions that these checks use.

use kernelsmith_codegen::operations::{Kind, Operation};
use proc_macro2::{Span, TokenStream};
use quote::{ToTokens, format_ident, quote, quote_spanned};
use syn::{Expr, Ident};

use super::{Describer, extent, wrap, wrap_place};
use crate::markers;

/// The variable whose type tells whether `Float` is in scope.
pub fn scope_witness() -> Ident {
    Ident::new("__scope", Span::call_site())
}

/// On a number whose type is not yet inferred, rustc looks only at traits. This gives two markers, which tell whether a
/// trait of the language has the method for such an integer, and for such a float.
fn literal_guard(method: Option<Operation>) -> TokenStream {
    let has = |kind| method.is_some_and(|method| method.kinds().contains(&kind));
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

    /// `operation` is the language's method of that name, if it has one. The probe `found` learns what the call is of.
    pub(super) fn prove_method(&mut self, expr: &mut Expr, operation: Option<Operation>, found: &Ident) {
        let Expr::MethodCall(call) = expr else { unreachable!() };
        let (marker, span) = (markers::method(&call.method), call.method.span());
        let receiver = self.watch(&mut call.receiver, "see");
        wrap(&mut call.receiver, "settled", [literal_guard(operation)]);
        let (rivals, arity) = (quote_spanned!(span=> ::kernelsmith::rules::value(#found).0), call.args.len());
        let decoy = markers::decoy_in_scope(&call.method, arity);
        self.prove_unrivalled(&quote_spanned!(span=> #rivals.0), decoy, &call.method, arity);
        if operation.is_some_and(|known| matches!(known.kinds(), [Kind::Array | Kind::SearchableArray, ..])) {
            let decoy = quote!(
                use ::kernelsmith::rules::KernelLanguageOfMutable as _;
            );
            let arity = usize::from(operation == Some(Operation::Contains));
            self.prove_unrivalled(&quote_spanned!(span=> #rivals.1), decoy, &call.method, arity);
        }
        self.prove_float_in_scope(found, operation, span);
        wrap_place(expr, "call", [quote_spanned!(span=> #marker, #receiver, #found)]);
    }

    /// `f32` and `f64` have `of`, `to_f32` and `to_f64` only where `Float` is in scope. Anywhere else, such a call is
    /// of some other trait.
    fn prove_float_in_scope(&mut self, found: &Ident, method: Option<Operation>, span: Span) {
        if matches!(method, Some(Operation::Of | Operation::ToF32 | Operation::ToF64)) {
            self.checks.push(quote_spanned!(span=> {
                use ::kernelsmith::rules::WithoutFloat as _;
                ::kernelsmith::rules::unrivalled(::kernelsmith::rules::value(#found).1.is_in_scope());
            }));
        }
    }

    /// Calls the method again, on a rival receiver, where it must find the decoy.
    /// `decoy` is the items that bring the decoy into scope, and `arity` is the number of arguments that it takes.
    pub(super) fn prove_unrivalled(&mut self, rival: &TokenStream, decoy: TokenStream, method: &Ident, arity: usize) {
        let span = method.span();
        let arguments = (0..arity).map(|_| quote_spanned!(span=> ::kernelsmith::__private::never()));
        let (_, calls) = self.rivals.entry(decoy.to_string()).or_insert((decoy, TokenStream::new()));
        calls.extend(quote_spanned!(span=> ::kernelsmith::rules::unrivalled(#rival.#method(#(#arguments),*));));
    }

    /// Proves a call such as `f32::sqrt(x)`, for which it is enough that the type has the function. In a path, a type's
    /// own function comes before any trait's, and two traits that both have it make the call ambiguous.
    pub(super) fn prove_owner(
        &mut self,
        call: &mut Expr,
        owner: &TokenStream,
        function: &Ident,
        operation: Option<Operation>,
        found: &Ident,
    ) {
        let (span, marker) = (function.span(), markers::method(function));
        self.prove_float_in_scope(found, operation, span);
        let owner = quote_spanned!(span=> { use ::kernelsmith::rules::Owner as _; #owner::kernels_need_the_name_of_a_type_here() });
        wrap_place(call, "call_by_path", [quote_spanned!(span=> #marker, #owner, #found)]);
    }

    /// Proves that each struct and enum on the two sides of an `==` has derived it.
    pub(super) fn prove_derived(&mut self, witness: &Ident) {
        self.checks.push(quote_spanned!(witness.span()=>
            if let <_ as ::kernelsmith::rules::Witness>::VALUE = ::kernelsmith::rules::value(#witness) {}
        ));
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
        let rivals = self.rivals.values().map(|(decoy, calls)| quote!({ #decoy #calls }));
        self.checks.iter().cloned().chain(rivals).collect()
    }
}

pub(super) fn prove_from(function: &mut Expr) {
    let span = extent(&*function).1;
    *function = Expr::Verbatim(
        quote_spanned!(span=> ::kernelsmith::rules::kernels_need_stds_from(#function, ::core::convert::From::from)),
    );
}

/// Proves that a path names this function of std.
pub(super) fn prove_function(function: &mut Expr, of_std: &TokenStream) {
    let span = extent(&*function).1;
    *function = Expr::Verbatim(
        quote_spanned!(span=> ::kernelsmith::rules::kernels_need_stds_function(#function, ::core::#of_std)),
    );
}

pub(super) fn watch_right(operand: &mut Expr, pair: &Ident) {
    wrap_place(operand, "right", Some(pair));
}
