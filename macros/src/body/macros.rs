//! `assert!` and its kin, `matches!` and `cfg!`.

use proc_macro2::TokenStream;
use quote::{ToTokens, quote, quote_spanned};
use syn::parse::ParseStream;
use syn::visit_mut::VisitMut;
use syn::{Expr, ExprBinary, Macro, Pat, Token, parse_quote};

use super::control::match_or;
use super::{Describer, Regroup, extent, line, unit};

impl Describer {
    /// Returns the tree, and plain Rust that stands for the macro in the copy.
    pub(super) fn invocation(&mut self, invocation: &Macro) -> (TokenStream, Expr) {
        let name = invocation.path.segments.last().map(|last| last.ident.to_string()).unwrap_or_default();
        let described = match name.trim_start_matches("debug_") {
            "panic" | "unreachable" | "todo" | "unimplemented" => Ok((panic(invocation), parse_quote!((loop {})))),
            kind @ ("assert" | "assert_eq" | "assert_ne") => {
                self.assertion(invocation, kind, name.starts_with("debug_"))
            }
            "matches" => self.matches(invocation),
            "cfg" => {
                let (index, _) = self.hoist(invocation);
                Ok((quote!(E::Constant(#index, "constant")), parse_quote!(true)))
            }
            "vec" | "format" => {
                Err(syn::Error::new_spanned(&invocation.path, "kernels cannot allocate; use a fixed array `[T; N]`"))
            }
            "print" | "println" | "eprint" | "eprintln" | "dbg" => Err(syn::Error::new_spanned(
                &invocation.path,
                "kernels cannot print; return the value, or test it with `assert!`",
            )),
            _ => Err(syn::Error::new_spanned(
                &invocation.path,
                "kernels cannot see inside this macro; write it as a `#[helper]` function",
            )),
        };
        described.unwrap_or_else(|error| {
            self.errors.add(error);
            (unit(), parse_quote!(()))
        })
    }

    fn assertion(&mut self, invocation: &Macro, kind: &str, debug_only: bool) -> syn::Result<(TokenStream, Expr)> {
        let mut condition = invocation.parse_body_with(|input: ParseStream| {
            let mut condition: Expr = input.parse()?;
            if kind != "assert" {
                let (_, right) = (input.parse::<Token![,]>()?, input.parse()?);
                let op = if kind == "assert_eq" { parse_quote!(==) } else { parse_quote!(!=) };
                // Parentheses would move the line of a fault in either side.
                condition = Expr::Binary(ExprBinary { attrs: Vec::new(), left: Box::new(condition), op, right });
            }
            // The message is not formatted: a fault quotes the source instead.
            input.parse::<TokenStream>().map(|_| condition)
        })?;
        Regroup.visit_expr_mut(&mut condition);
        let (holds, unit, panic) = (self.expr(&mut condition), unit(), panic(invocation));
        let mut tree = quote!(E::If(&#holds, &#unit, &#panic));
        if debug_only {
            tree = quote!(const { if ::core::cfg!(debug_assertions) { #tree } else { #unit } });
        }
        Ok((tree, Expr::Verbatim(quote!((if !(#condition) { loop {} })))))
    }

    fn matches(&mut self, invocation: &Macro) -> syn::Result<(TokenStream, Expr)> {
        let (mut value, mut pattern) = invocation.parse_body_with(|input: ParseStream| {
            let (value, _, rest) = (input.parse::<Expr>()?, input.parse::<Token![,]>()?, input.parse::<TokenStream>()?);
            let mut rest: Vec<_> = rest.into_iter().collect();
            rest.pop_if(|last| last.to_string() == ",");
            let pattern: Pat = syn::parse2::<syn::Arm>(quote!(#(#rest)* => true))?.pat;
            Ok((value, pattern))
        })?;
        Regroup.visit_expr_mut(&mut value);
        Regroup.visit_pat_mut(&mut pattern);
        let (tree, mut subject) = self.subject(&mut value);
        let arm = self.arm(&mut pattern, &mut subject, |this| this.expr(&mut parse_quote!(true)));
        subject.finish(&mut value);
        let tree = match_or(&tree, &arm, &self.expr(&mut parse_quote!(false)));
        Ok((tree, Expr::Verbatim(quote!((match (#value) { #pattern => true, _ => false })))))
    }
}

fn panic(invocation: &Macro) -> TokenStream {
    let span = extent(&invocation.path).0;
    let text = format!("{}!({})", invocation.path.to_token_stream().to_string().replace(' ', ""), invocation.tokens);
    let (line, column) = (line(span), quote_spanned!(span=> ::core::column!()));
    quote!(E::Panic(#text, #line, #column))
}
