//! Ranges and arrays as iterators: `for`, `sum`, `product` and `fold`.

use kernelsmith_codegen::operations::Operation;
use proc_macro2::TokenStream;
use quote::quote;
use syn::{Expr, ExprForLoop, ExprMethodCall, RangeLimits, parse_quote};

use super::control::Target;
use super::{Describer, line, peeled, variant, wrap_place};

const ADAPTORS: [&str; 9] = ["rev", "step_by", "map", "filter", "enumerate", "iter", "into_iter", "copied", "cloned"];

/// Methods that end a chain, whether kernels have them or not.
const CONSUMERS: &str = "all any collect contains count find fold last max min next position product reduce sum";

#[derive(Default)]
struct Chain {
    source: TokenStream,
    strides: Vec<TokenStream>,
    adaptors: Vec<TokenStream>,
}

/// Whether a chain of calls starts from a range, or passes through `iter`.
fn is_iterator(expr: &mut Expr) -> bool {
    match peeled(expr) {
        Expr::Range(_) => true,
        Expr::MethodCall(call) if CONSUMERS.split(' ').any(|name| call.method == name) => false,
        Expr::MethodCall(call) => {
            call.method == "iter" || call.method == "into_iter" || is_iterator(&mut call.receiver)
        }
        _ => false,
    }
}

impl Describer {
    pub(super) fn for_loop(&mut self, repeat: &mut ExprForLoop) -> TokenStream {
        let reads = self.scopes.dynamic_reads;
        let sequence = self.sequence(&mut repeat.expr);
        let dynamic = self.scopes.dynamic_reads != reads;
        self.jump_target(Target::Loop, repeat.label.as_ref(), |this, label| {
            let (pattern, body) = (this.binding(&mut repeat.pat, dynamic), this.block(&mut repeat.body));
            quote!(E::For(#label, &#pattern, &#sequence, &#body))
        })
    }

    /// Describes a method call if its receiver is an iterator.
    pub(super) fn consumer(&mut self, expr: &mut Expr) -> Option<TokenStream> {
        let Expr::MethodCall(call) = expr else { unreachable!() };
        if !is_iterator(&mut call.receiver) && call.method != "iter" && call.method != "into_iter" {
            return None;
        }
        let line = line(call.method.span());
        Some(match (call.method.to_string().as_str(), call.args.len()) {
            (name @ ("sum" | "product"), 0) => {
                let operator = variant(if name == "sum" { Operation::Add } else { Operation::Mul });
                let (sequence, iterator) = (self.sequence(&mut call.receiver), self.watch(&mut call.receiver, "see"));
                wrap_place(expr, "accumulation", Some(&iterator));
                let ty = self.type_of(expr);
                quote!(E::Accumulate(#operator, &#sequence, #ty, #line))
            }
            ("fold", 2) => {
                let (sequence, initial) = (self.sequence(&mut call.receiver), self.expr(&mut call.args[0]));
                let closure = self.closure(&mut call.args[1], 2);
                self.prove_iterator(expr);
                quote!(E::Fold(&#sequence, &#initial, &#closure))
            }
            ("contains", 1) => self.contains(expr),
            ("collect", _) => {
                self.refuse(&call.method, "kernels cannot allocate; fill a fixed array `[T; N]` in a `for` loop")
            }
            (name, _) if ADAPTORS.contains(&name) => self.refuse(
                &call.method,
                "an iterator must be used where it is written; end it with `sum`, `product` or `fold`",
            ),
            (name, _) => {
                self.refuse(&call.method, format!("iterators in kernels have no `{name}`; use `fold` or a `for` loop"))
            }
        })
    }

    fn contains(&mut self, expr: &mut Expr) -> TokenStream {
        let Expr::MethodCall(call) = expr else { unreachable!() };
        let Expr::Range(syn::ExprRange { start: Some(start), end: Some(end), limits, .. }) = peeled(&mut call.receiver)
        else {
            return self.refuse(&call.method, "compare with `<` and `>=` here");
        };
        let below = variant(if matches!(limits, RangeLimits::Closed(_)) { Operation::Le } else { Operation::Lt });
        let values = self.exprs([&mut **start, &mut **end, &mut call.args[0]]);
        let operands = self.watch_pair(start, &mut call.args[0]);
        let range = self.watch(&mut call.receiver, "see");
        self.prove_unrivalled(&quote!(::kernelsmith::rules::value(#range)), call);
        wrap_place(expr, "order", Some(&operands));
        let [low, high, item] = ["low", "high", "tested"].map(|name| self.scopes.temporary(name, true));
        quote!(E::Block(&[
            E::Let(
                &P::Members(&[P::Bind(#low, &P::Any), P::Bind(#high, &P::Any), P::Bind(#item, &P::Any)], &[]),
                ::core::option::Option::Some(&E::Tuple(#values)),
            ),
            E::And(
                &E::Operator(s::Operation::Le, &[E::Variable(#low), E::Variable(#item)], 0),
                &E::Operator(#below, &[E::Variable(#item), E::Variable(#high)], 0),
            ),
        ]))
    }

    fn sequence(&mut self, expr: &mut Expr) -> TokenStream {
        let Chain { source, strides, adaptors } = self.chain(expr);
        quote!(s::Sequence { source: #source, strides: &[#(#strides),*], adaptors: &[#(#adaptors),*] })
    }

    fn chain(&mut self, expr: &mut Expr) -> Chain {
        let iterator = is_iterator(expr);
        let source = match peeled(expr) {
            Expr::MethodCall(call) if call.method == "iter" && call.args.is_empty() => {
                self.borrows = true;
                let tree = match is_iterator(&mut call.receiver) {
                    true => self.refuse(&call.method, "only an array has `iter`; remove it"),
                    false => self.expr(&mut call.receiver),
                };
                self.prove_method(peeled(expr), Operation::Iter);
                quote!(s::Source::Array(#tree))
            }
            Expr::MethodCall(call) if iterator => {
                let is_array = !is_iterator(&mut call.receiver);
                let mut chain = self.chain(&mut call.receiver);
                self.adapt(call, &mut chain);
                if !is_array {
                    self.prove_iterator(peeled(expr));
                }
                return chain;
            }
            Expr::Range(syn::ExprRange { start: Some(start), end: Some(end), limits, .. }) => {
                let (bounds, inclusive) =
                    (self.exprs([&mut **start, &mut **end]), matches!(limits, RangeLimits::Closed(_)));
                quote!(s::Source::Range { bounds: #bounds, inclusive: #inclusive })
            }
            range @ Expr::Range(_) => self.refuse(range, "give this range both bounds, or use `loop`"),
            array => {
                let tree = self.expr(array);
                wrap_place(array, "items", None::<syn::Ident>);
                quote!(s::Source::Array(#tree))
            }
        };
        Chain { source, ..Chain::default() }
    }

    /// Proves that the receiver is an iterator. That is enough, because `Iterator`'s methods take `self`, so no other
    /// trait's method can be found before them.
    fn prove_iterator(&mut self, expr: &mut Expr) {
        let Expr::MethodCall(call) = expr else { unreachable!() };
        let receiver = self.watch(&mut call.receiver, "see");
        wrap_place(expr, "iteration", Some(&receiver));
    }

    fn adapt(&mut self, call: &mut ExprMethodCall, chain: &mut Chain) {
        self.borrows |= call.method == "filter";
        match (call.method.to_string().as_str(), call.args.first_mut()) {
            ("into_iter" | "copied" | "cloned", None) => {}
            ("rev" | "step_by", _) if !chain.adaptors.is_empty() => {
                self.refuse(&call.method, "move this before `map`, `filter` and `enumerate`");
            }
            ("rev", None) => chain.strides.push(quote!(s::Stride::Reverse)),
            ("step_by", Some(step)) => {
                let (step, line) = (self.expr(step), line(call.method.span()));
                chain.strides.push(quote!(s::Stride::StepBy(#step, #line)));
            }
            ("enumerate", None) => chain.adaptors.push(quote!(s::Adaptor::Enumerate)),
            (name @ ("map" | "filter"), Some(function)) => {
                let closure = self.closure(function, 1);
                chain.adaptors.push(if name == "map" {
                    quote!(s::Adaptor::Map(#closure))
                } else {
                    quote!(s::Adaptor::Filter(#closure))
                });
            }
            (name, _) => {
                drop(self.refuse(
                    &call.method,
                    format!("iterators in kernels have no `{name}`; loop over a range of indices"),
                ))
            }
        }
    }

    fn closure(&mut self, function: &mut Expr, arity: usize) -> TokenStream {
        if let Expr::Path(path) = peeled(function) {
            *function = if arity == 1 {
                parse_quote!(|__item| #path(__item))
            } else {
                parse_quote!(|__folded, __item| #path(__folded, __item))
            };
        }
        match peeled(function) {
            Expr::Closure(syn::ExprClosure { capture: Some(token), .. }) => self.refuse(token, "remove `move`"),
            Expr::Closure(closure) => self.jump_target(Target::Closure, None, |this, label| {
                let parameters: Vec<_> = closure.inputs.iter_mut().map(|input| this.binding(input, false)).collect();
                let body = this.expr(&mut closure.body);
                // The closure's body moves the probes, so it is made unreachable, as the rest of the copy is.
                let copy = &closure.body;
                *closure.body = Expr::Verbatim(quote!({ loop {}; (#copy) }));
                quote!(s::Closure { parameters: &[#(#parameters),*], body: E::Labelled(#label, &#body) })
            }),
            other => self.refuse(other, "write a closure here, or the name of a `#[helper]` function"),
        }
    }
}
