//! Ranges, arrays and views as iterators: `for`, and the methods that end a chain.

use kernelsmith_codegen::operations::Operation;
use proc_macro2::TokenStream;
use quote::{quote, quote_spanned};
use syn::{Expr, ExprForLoop, ExprMethodCall, RangeLimits};

use super::control::Target;
use super::{Describer, extent, line, peeled, variant, wrap_place};

const ADAPTORS: &str = "cloned copied enumerate filter into_iter iter map rev skip step_by take zip";

/// Methods that end a chain, whether kernels have them or not.
const CONSUMERS: &str = "all any collect contains count find find_map fold last max max_by max_by_key min min_by min_by_key next nth position \
     product reduce sum";

#[derive(Default)]
struct Chain {
    source: TokenStream,
    adaptors: Vec<TokenStream>,
    has_map: bool,
    has_filter: bool,
}

impl Chain {
    fn has_closure(&self) -> bool {
        self.has_map || self.has_filter
    }

    fn tree(&self) -> TokenStream {
        let Self { source, adaptors, .. } = self;
        quote!(s::Sequence { source: #source, adaptors: &[#(#adaptors),*] })
    }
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
            ("count", 0) => {
                let sequence = self.sequence(&mut call.receiver);
                self.prove_iterator(expr);
                quote!(E::Count(&#sequence))
            }
            (name @ ("min" | "max"), 0) => {
                let operation = variant(if name == "min" { Operation::Min } else { Operation::Max });
                let (sequence, iterator) = (self.sequence(&mut call.receiver), self.watch(&mut call.receiver, "see"));
                wrap_place(expr, "extremum", Some(&iterator));
                let ty = self.type_of(expr);
                quote!(E::Extreme(#operation, &#sequence, #ty))
            }
            ("any", 1) => self.search(expr, &quote!(Any)),
            ("all", 1) => self.search(expr, &quote!(All)),
            ("position", 1) => self.search(expr, &quote!(Position)),
            ("find", 1) => self.search(expr, &quote!(Find)),
            ("contains", 1) => self.contains(expr),
            ("collect", _) => {
                self.refuse(&call.method, "kernels cannot allocate; fill a fixed array `[T; N]` in a `for` loop")
            }
            (name, _) if ADAPTORS.split(' ').any(|adaptor| adaptor == name) => self.refuse(
                &call.method,
                "an iterator must be used where it is written; end it with a method such as `sum` or `fold`",
            ),
            (name, _) => {
                self.refuse(&call.method, format!("iterators in kernels have no `{name}`; use `fold` or a `for` loop"))
            }
        })
    }

    /// These methods take `&mut self`, so another trait's could come before them.
    fn search(&mut self, expr: &mut Expr, search: &TokenStream) -> TokenStream {
        let Expr::MethodCall(call) = expr else { unreachable!() };
        let (sequence, closure) = (self.sequence(&mut call.receiver), self.closure(&mut call.args[0], 1));
        let (iterator, span) = (self.watch(&mut call.receiver, "see"), call.method.span());
        self.borrows |= call.method == "find";
        let rival = quote_spanned!(span=> ::kernelsmith::rules::value(#iterator));
        self.prove_unrivalled(
            &rival,
            quote!(
                use ::kernelsmith::rules::KernelLanguageOfIterator as _;
            ),
            &call.method,
            1,
        );
        wrap_place(expr, "iteration", Some(&iterator));
        let ty = self.type_of(expr);
        quote!(E::Search(s::Search::#search, &#sequence, &#closure, #ty))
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
        let decoy = quote!(
            use ::kernelsmith::rules::KernelLanguageOfRange as _;
        );
        self.prove_unrivalled(&quote!(::kernelsmith::rules::value(#range)), decoy, &call.method, 1);
        wrap_place(expr, "order", Some(&operands));
        let [low, high, item] = ["low", "high", "tested"].map(|name| self.scopes.temporary(name, true));
        quote!(E::Block(&[
            E::Let(
                &P::Members(&[P::Bind(#low, &P::Any), P::Bind(#high, &P::Any), P::Bind(#item, &P::Any)], &[]),
                ::core::option::Option::Some(&E::Tuple(#values)),
            ),
            E::And(
                &E::Operator(s::Operation::Le, &[E::Variable(#low), E::Variable(#item)], ::core::option::Option::None, 0),
                &E::Operator(#below, &[E::Variable(#item), E::Variable(#high)], ::core::option::Option::None, 0),
            ),
        ]))
    }

    fn sequence(&mut self, expr: &mut Expr) -> TokenStream {
        self.chain(expr).tree()
    }

    fn chain(&mut self, expr: &mut Expr) -> Chain {
        let (iterator, is_mutable) = (is_iterator(expr), self.is_mutable_reference(expr));
        let source = match peeled(expr) {
            Expr::MethodCall(call) if call.method == "iter" && call.args.is_empty() => {
                self.borrows = true;
                let tree = match is_iterator(&mut call.receiver) {
                    true => self.refuse(&call.method, "only an array or a view has `iter`; remove it"),
                    false => self.referent(&mut call.receiver),
                };
                let (line, found) = (line(call.method.span()), self.scratch(call.method.span()));
                self.prove_method(peeled(expr), Some(Operation::Iter), &found);
                quote!(s::Source::Elements(#tree, #line))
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
            array if is_mutable => {
                self.refuse(array, "kernels cannot loop over a `&mut`; loop over the indices, or use `iter`")
            }
            array => {
                let (line, tree) = (line(extent(&*array).0), self.expr(array));
                wrap_place(array, "items", None::<syn::Ident>);
                quote!(s::Source::Elements(#tree, #line))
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

    /// std leaves it open how often it calls a closure that comes before `zip`, or a `map` whose items are skipped. Such
    /// a closure could fault or assign, so those chains are refused.
    fn adapt(&mut self, call: &mut ExprMethodCall, chain: &mut Chain) {
        let (name, line) = (call.method.to_string(), line(call.method.span()));
        let adaptor = match (name.as_str(), call.args.first_mut()) {
            ("into_iter" | "copied" | "cloned", None) => return,
            ("rev" | "step_by" | "zip", _) if chain.has_closure() => {
                self.refuse(&call.method, "move this before `map` and `filter`")
            }
            ("skip", _) if chain.has_map && !chain.has_filter => self.refuse(&call.method, "move this before `map`"),
            ("rev", None) => quote!(Reverse),
            ("enumerate", None) => quote!(Enumerate),
            ("step_by" | "skip" | "take", Some(count)) => match (name.as_str(), self.expr(count)) {
                ("step_by", step) => quote!(StepBy(#step, #line)),
                ("skip", count) => quote!(Skip(#count)),
                (_, count) => quote!(Take(#count)),
            },
            ("zip", Some(other)) => {
                let other = self.chain(other);
                if other.has_closure() {
                    self.refuse(
                        &call.method,
                        "the other side of `zip` cannot have `map` or `filter`; move that after `zip`",
                    );
                }
                let other = other.tree();
                quote!(Zip(#other))
            }
            ("map", Some(function)) => {
                let closure = self.closure(function, 1);
                chain.has_map = true;
                quote!(Map(#closure))
            }
            ("filter", Some(function)) => {
                let closure = self.closure(function, 1);
                (chain.has_filter, self.borrows) = (true, true);
                quote!(Filter(#closure))
            }
            _ => self
                .refuse(&call.method, format!("iterators in kernels have no `{name}`; loop over a range of indices")),
        };
        chain.adaptors.push(quote!(s::Adaptor::#adaptor));
    }
}
