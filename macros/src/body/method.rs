//! Calls of methods and associated functions. Only rustc knows whether one is the language's own or a helper, so the
//! tree provides for both.

use kernelsmith_codegen::operations::Operation;
use proc_macro2::{Span, TokenStream};
use quote::{quote, quote_spanned};
use syn::ext::IdentExt;
use syn::punctuated::Punctuated;
use syn::{Expr, ExprMethodCall, Ident, Lit, Token};

use super::call::{NO_ALLOCATION, built_in};
use super::{Describer, as_postfix, extent, line, optional, peeled, variant, wrap_place};

const ALLOCATING: [&str; 4] = ["collect", "to_vec", "to_string", "to_owned"];

/// A call's arguments, without any receiver.
#[derive(Default)]
struct Arguments {
    trees: Vec<TokenStream>,
    /// One for each argument that is a value.
    probes: Vec<Ident>,
}

/// The panic of an `unwrap` or an `expect`, which a fault quotes as it does an assertion.
fn panic_of(call: &ExprMethodCall) -> TokenStream {
    let (name, arguments, span) = (&call.method, &call.args, call.method.span());
    let (text, line) = (format!("{name}({})", quote!(#arguments)), line(span));
    let column = quote_spanned!(span=> ::core::column!());
    quote!(E::Panic(#text, #line, #column))
}

fn is_text(argument: &mut Expr) -> bool {
    matches!(peeled(argument), Expr::Lit(syn::ExprLit { lit: Lit::Str(_), .. }))
}

impl Describer {
    pub(super) fn method_call(&mut self, expr: &mut Expr) -> TokenStream {
        if let Some(tree) = self.consumer(expr) {
            return tree;
        }
        let Expr::MethodCall(call) = expr else { unreachable!() };
        let (name, span) = (call.method.unraw().to_string(), call.method.span());
        let (receiver, operation) = (self.referent(&mut call.receiver), Operation::method(&name));
        if ALLOCATING.contains(&name.as_str()) {
            return self.refuse(&call.method, NO_ALLOCATION);
        }
        if name == "iter_mut" {
            return self.refuse(&call.method, "kernels have no `iter_mut`; loop over the indices, or use `map`");
        }
        if operation == Some(Operation::Into) {
            let from = self.watch(&mut call.receiver, "see");
            self.prove_into(&from, span);
            let pair = self.watch(&mut call.receiver, "left");
            return built_in(Operation::Into, &quote!(&[#receiver]), self.conversion(&pair, expr), &line(span));
        }
        // The closure of an option's `filter` is given a reference.
        self.borrows |= operation == Some(Operation::Filter);
        let panic = matches!(operation, Some(Operation::Unwrap | Operation::Expect)).then(|| panic_of(call));
        let mut arguments = match operation {
            Some(Operation::Expect) if call.args.first_mut().is_some_and(is_text) => Arguments::default(),
            _ => self.arguments(&mut call.args, operation),
        };
        arguments.trees.insert(0, receiver);
        arguments.trees.extend(panic);
        let found = self.new_probe(extent(&*expr).0);
        self.prove_method(expr, operation, &found);
        self.either(expr, operation, arguments, &found, Some(quote!(::kernelsmith::rules::Received)), span)
    }

    /// Describes a call such as `f32::sqrt(x)` or `Vector::new(x, y)`. A receiver is the first argument.
    pub(super) fn call_by_path(&mut self, expr: &mut Expr, owner: &TokenStream, name: &Ident) -> TokenStream {
        let Expr::Call(call) = expr else { unreachable!() };
        let (operation, span) = (Operation::method(&name.unraw().to_string()), extent(&call.func).0);
        let (arguments, found) = (self.arguments(&mut call.args, operation), self.new_probe(span));
        self.prove_owner(expr, owner, name, operation, &found);
        self.either(expr, operation, arguments, &found, None, span)
    }

    fn arguments(&mut self, list: &mut Punctuated<Expr, Token![,]>, operation: Option<Operation>) -> Arguments {
        let (closures, count) = (operation.map_or(&[][..], Operation::closures), list.len());
        let mut arguments = Arguments::default();
        for (index, argument) in list.iter_mut().enumerate() {
            let arity = (index + closures.len()).checked_sub(count).map(|index| closures[index]);
            if let Some(arity) = arity.filter(|_| self.is_function(argument)) {
                let closure = self.closure(argument, arity);
                arguments.trees.push(quote!(E::Closure(&#closure)));
                continue;
            }
            arguments.trees.push(self.referent(argument));
            let probe = self.new_probe(extent(&*argument).0);
            wrap_place(argument, "see_result", Some(&probe));
            as_postfix(argument);
            arguments.probes.push(probe);
        }
        arguments
    }

    /// The tree of a call that has been proved. The probe `found` tells its result type, and whether it is a helper.
    fn either(
        &mut self,
        call: &mut Expr,
        operation: Option<Operation>,
        Arguments { trees, probes }: Arguments,
        found: &Ident,
        receiver: Option<TokenStream>,
        span: Span,
    ) -> TokenStream {
        as_postfix(call);
        let given = receiver.into_iter().chain(probes.iter().map(|probe| quote!(#probe)));
        let given = given.rev().fold(quote!(()), |rest, first| quote!((#first, #rest)));
        self.types.push(quote_spanned!(found.span()=> ::kernelsmith::rules::result_of(&#found)));
        self.overloads.push(quote_spanned!(found.span()=> ::kernelsmith::rules::method_helper(&#found, #given)));
        let (operation, overload) = (optional(operation.map(variant)), optional(Some(self.overloads.len() - 1)));
        let (result, line) = (self.types.len() - 1, line(span));
        quote!(E::Method(#operation, &[#(#trees),*], #overload, #result, #line))
    }
}
