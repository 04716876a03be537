//! Lets a user depend on the runtime crate under another name.

use proc_macro_crate::{FoundCrate, crate_name};
use proc_macro2::{Group, Ident, TokenStream, TokenTree};

const OWN: &str = "kernelsmith";

/// Changes each `::kernelsmith` in an expansion to the name that the user's `Cargo.toml` gives.
pub fn localised(tokens: TokenStream) -> TokenStream {
    match crate_name(OWN) {
        Ok(FoundCrate::Name(name)) if name != OWN => renamed(tokens, &name),
        _ => tokens,
    }
}

fn renamed(tokens: TokenStream, name: &str) -> TokenStream {
    let mut colons = 0;
    let rename = |token: TokenTree| {
        let follows_colons = colons >= 2;
        colons = if matches!(&token, TokenTree::Punct(mark) if mark.as_char() == ':') { colons + 1 } else { 0 };
        match token {
            TokenTree::Ident(word) if follows_colons && word == OWN => Ident::new_raw(name, word.span()).into(),
            TokenTree::Group(group) => {
                let mut copy = Group::new(group.delimiter(), renamed(group.stream(), name));
                copy.set_span(group.span());
                copy.into()
            }
            other => other,
        }
    };
    tokens.into_iter().map(rename).collect()
}
