//! Puts calls of the runtime's probes and checks around expressions of the copy.

use proc_macro2::{Span, TokenTree};
use quote::{ToTokens, quote_spanned};
use syn::{Expr, Ident};

use super::extent;

/// Passes an expression through one of the runtime's identity functions. The call covers the same
/// source as the expression did, so that rustc merges an error in the copy with the original's.
pub fn wrap(expr: &mut Expr, function: &str, arguments: impl IntoIterator<Item = impl ToTokens>) {
    let tokens = expr.to_token_stream();
    let (first, last) = source_extent(expr);
    let (function, arguments) = (Ident::new(function, first), arguments.into_iter());
    let mut call = quote_spanned!(first=> ::kernelsmith::rules::#function);
    call.extend(quote_spanned!(last=> (#(#arguments,)* #tokens)));
    *expr = Expr::Verbatim(call);
}

/// Does what `wrap` does, but passes the expression by reference. A place then stays a place, and no expected type
/// reaches the call. Such a type would make rustc word a mismatch differently than it does for the original, and would
/// hide that the expression is already in error.
pub fn wrap_place(expr: &mut Expr, function: &str, arguments: impl IntoIterator<Item = impl ToTokens>) {
    let (first, last) = source_extent(expr);
    let mut borrowed = quote_spanned!(first=> &);
    borrowed.extend(quote_spanned!(last=> (#expr)));
    let mut call = Expr::Verbatim(borrowed);
    wrap(&mut call, function, arguments);
    let mut place = quote_spanned!(first=> *);
    call.to_tokens(&mut place);
    *expr = Expr::Verbatim(quote_spanned!(last=> (#place)));
}

/// Makes a wrapped expression bind as tightly as a call or an index again, by writing it as `(expr,).0`. rustc's
/// suggestions depend on that precedence.
pub fn as_postfix(expr: &mut Expr) {
    let (first, last) = source_extent(expr);
    let mut member = quote_spanned!(first=> (#expr,));
    let only = syn::Index { index: 0, span: last };
    member.extend(quote_spanned!(last=> .#only));
    *expr = Expr::Verbatim(member);
}

/// Does what `extent` does, but looks inside the `(*::..)` that `wrap_place` makes. Those parentheses can only have the
/// span of the last token, so the first token's span is on the `*`.
fn source_extent(expr: &Expr) -> (Span, Span) {
    let (first, last) = extent(expr);
    let Some(TokenTree::Group(group)) = expr.to_token_stream().into_iter().next() else { return (first, last) };
    match &group.stream().into_iter().take(2).collect::<Vec<_>>()[..] {
        [TokenTree::Punct(star), TokenTree::Punct(colon)] if (star.as_char(), colon.as_char()) == ('*', ':') => {
            (star.span(), last)
        }
        _ => (first, last),
    }
}
