//! Limits on nesting. They are first checked on tokens, because the parser and its trees recurse.

use proc_macro2::{Delimiter, Spacing, Span, TokenStream, TokenTree};

const MAX_BRACKETS: usize = 64;

/// How deeply expressions may nest. A chain of operators, or of `else if`, nests as well.
pub const MAX_DEPTH: usize = 256;

/// The most operators, calls and `else`s that may lie on the way to any one token. The limit is generous, since only
/// some of them add a level of nesting.
const MAX_LINKS: usize = 8 * MAX_DEPTH;

pub fn too_deep(span: Span) -> syn::Error {
    syn::Error::new(
        span,
        format!("expressions nest more than {MAX_DEPTH} deep; move parts into `let` bindings or a loop"),
    )
}

pub fn check(tokens: TokenStream) -> syn::Result<()> {
    walk(tokens, 0, 0)
}

fn walk(tokens: TokenStream, brackets: usize, outer_links: usize) -> syn::Result<()> {
    let (mut links, mut after_block) = (outer_links, false);
    for token in tokens {
        match &token {
            TokenTree::Punct(mark) if matches!(mark.as_char(), ';' | ',' | '#') => links = outer_links,
            TokenTree::Punct(mark) => links += usize::from(mark.spacing() == Spacing::Alone),
            TokenTree::Ident(word) if ["else", "as", "return", "break"].iter().any(|keyword| word == keyword) => {
                links += 1
            }
            TokenTree::Ident(_) | TokenTree::Literal(_) if after_block => links = outer_links,
            TokenTree::Ident(_) | TokenTree::Literal(_) => {}
            TokenTree::Group(group) if brackets == MAX_BRACKETS => {
                let message =
                    format!("brackets nest more than {MAX_BRACKETS} deep; move parts into `let` bindings or helpers");
                return Err(syn::Error::new(group.span_open(), message));
            }
            TokenTree::Group(group) => {
                walk(group.stream(), brackets + 1, links)?;
                links += usize::from(group.delimiter() != Delimiter::Brace);
            }
        }
        if links > MAX_LINKS {
            return Err(too_deep(token.span()));
        }
        after_block = matches!(token, TokenTree::Group(group) if group.delimiter() == Delimiter::Brace);
    }
    Ok(())
}
