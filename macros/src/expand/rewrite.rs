//! The few changes that an attribute makes to the function itself. None changes what a plain call does.

use proc_macro2::{Delimiter, Group, Span, TokenStream, TokenTree};
use quote::{ToTokens, quote, quote_spanned};
use syn::parse::{ParseStream, Parser};
use syn::visit_mut::VisitMut;
use syn::{Expr, ItemFn, Lifetime, LitStr, Token, parse_quote};

use super::positions;
use crate::signature::{self, Kind};

/// `item` is the function as it was written. Whatever needs no change keeps its own tokens, because rustc
/// would misread a macro's arguments in a reprint.
pub fn function(function: &mut ItemFn, item: TokenStream) -> TokenStream {
    let Some(TokenTree::Group(body)) = item.clone().into_iter().last() else { return item };
    // A `const fn` cannot format a message, and could not call the runtime before one.
    let changed = || {
        let compared = positions::compared_by_axis(function).and_then(|body| syn::parse2::<Group>(body).ok());
        guard_messages(compared.as_ref().unwrap_or(&body)).or(compared)
    };
    let changed = function.sig.constness.is_none().then(changed).flatten();
    if !(loosen_lifetimes(&mut function.sig) | add_lifetime(&mut function.sig)) && changed.is_none() {
        return item;
    }
    let (ItemFn { attrs, vis, sig, .. }, body) = (&function, changed.unwrap_or(body));
    let attributes = attrs.iter().filter(|attribute| matches!(attribute.style, syn::AttrStyle::Outer));
    quote!(#(#attributes)* #vis #sig #body)
}

/// A view lives only as long as its launch. So one that is written as `'static` is given any lifetime in
/// its place, and rustc then refuses only a body that keeps it.
fn loosen_lifetimes(function: &mut syn::Signature) -> bool {
    struct Loosener(bool);
    impl VisitMut for Loosener {
        fn visit_type_mut(&mut self, ty: &mut syn::Type) {
            let is_static = |token: &TokenTree| matches!(token, TokenTree::Ident(name) if name == "static");
            if signature::borrowed(ty).is_some() && ty.to_token_stream().into_iter().any(|token| is_static(&token)) {
                signature::set_lifetime(ty, &Lifetime::new("'_", Span::call_site()), true);
                self.0 = true;
            }
            syn::visit_mut::visit_type_mut(self, ty);
        }
    }
    let mut loosener = Loosener(false);
    loosener.visit_signature_mut(function);
    loosener.0
}

/// Ties a returned view to the views passed in, since elision cannot choose between several.
fn add_lifetime(function: &mut syn::Signature) -> bool {
    let syn::ReturnType::Type(_, result) = &mut function.output else { return false };
    if !signature::contains(result, Kind::View) || function.generics.lifetimes().next().is_some() {
        return false;
    }
    let lifetime = Lifetime::new("'view", Span::call_site());
    signature::set_lifetime(result, &lifetime, false);
    for input in &mut function.inputs {
        if let syn::FnArg::Typed(input) = input {
            signature::set_lifetime(&mut input.ty, &lifetime, false);
        }
    }
    function.generics.params.insert(0, parse_quote!(#lifetime));
    true
}

/// Some code of the function's, with the same guards as the function itself gets.
pub fn guarded(code: TokenStream) -> TokenStream {
    guard_messages(&Group::new(Delimiter::Brace, code.clone())).map_or(code, |group| group.stream())
}

/// Puts a call of `before_message` at the start of each message that has something to evaluate. It gives
/// `None` if the group holds no such message.
fn guard_messages(group: &Group) -> Option<Group> {
    let (mut tokens, mut is_changed) = (group.stream().into_iter().collect::<Vec<_>>(), false);
    for index in 0..tokens.len() {
        let (before, TokenTree::Group(inner)) = (&tokens[..index], &tokens[index]) else { continue };
        if is_in_constant(before) {
            continue;
        }
        let nested = guard_messages(inner);
        if let Some(changed) = guard_own_message(before, nested.as_ref().unwrap_or(inner)).or(nested) {
            (tokens[index], is_changed) = (changed.into(), true);
        }
    }
    is_changed.then(|| regrouped(group, tokens))
}

/// Whether what follows these tokens is a part of a constant, which rustc evaluates itself.
fn is_in_constant(before: &[TokenTree]) -> bool {
    let statement = before.rsplit(|token| is_punct(Some(token), ';')).next().unwrap_or_default();
    let is_keyword = |at: usize| {
        matches!(&statement[at], TokenTree::Ident(word) if word == "const" || word == "static")
            && !is_punct(statement[..at].last(), '\'')
    };
    let Some(keyword) = (0..statement.len()).rfind(|at| is_keyword(*at)) else { return false };
    // An item with `=` runs to its semicolon. A block or a function ends with its braces.
    let is_block =
        |token: &TokenTree| matches!(token, TokenTree::Group(group) if group.delimiter() == Delimiter::Brace);
    let turning_point = statement[keyword..].iter().find(|token| is_block(token) || is_punct(Some(token), '='));
    !turning_point.is_some_and(is_block)
}

fn is_punct(token: Option<&TokenTree>, mark: char) -> bool {
    matches!(token, Some(TokenTree::Punct(punct)) if punct.as_char() == mark)
}

/// `arguments` follow the tokens `before`, which may end in the path of an assertion and its `!`.
fn guard_own_message(before: &[TokenTree], arguments: &Group) -> Option<Group> {
    let [path @ .., TokenTree::Ident(name), _] = before else { return None };
    let conditions = match name.to_string().trim_start_matches("debug_") {
        _ if !is_punct(before.last(), '!') => return None,
        "panic" | "unreachable" | "todo" | "unimplemented" => 0,
        "assert" => 1,
        "assert_eq" | "assert_ne" => 2,
        _ => return None,
    };
    let message_length = |input: ParseStream| {
        (0..conditions).try_for_each(|_| input.parse::<Expr>().and_then(|_| input.parse::<Token![,]>().map(drop)))?;
        let is_plain =
            input.fork().parse::<TokenStream>().and_then(|message| plain_text.parse2(message)).unwrap_or(false);
        input.parse::<TokenStream>().map(|message| if is_plain { 0 } else { message.into_iter().count() })
    };
    let length = message_length.parse2(arguments.stream()).ok().filter(|length| *length > 0)?;
    let mut tokens: Vec<_> = arguments.stream().into_iter().collect();
    let message =
        regrouped(&Group::new(Delimiter::Parenthesis, TokenStream::new()), tokens.split_off(tokens.len() - length));

    // A panic is placed at the first token of its macro's path.
    let is_in_path = |(index, token): &(usize, &TokenTree)| {
        is_punct(Some(token), ':') && is_joined(path, *index)
            || matches!(token, TokenTree::Ident(word) if ["std", "core"].iter().any(|root| word == root))
    };
    let start =
        path.iter().enumerate().rev().take_while(is_in_path).last().map_or(name.span(), |(_, token)| token.span());
    let place = quote_spanned!(start=> ::core::file!(), ::core::line!(), ::core::column!());
    let guard = crate::crate_name::localised(quote!(::kernelsmith::__private::before_message(#place)));
    tokens.extend(quote!("{}{}", #guard, ::core::format_args! #message));
    Some(regrouped(arguments, tokens))
}

/// Whether the colon at this index is one of a pair.
fn is_joined(tokens: &[TokenTree], index: usize) -> bool {
    is_punct(tokens.get(index + 1), ':') || is_punct(index.checked_sub(1).map(|index| &tokens[index]), ':')
}

/// Whether a message is one literal with nothing to fill in.
fn plain_text(input: ParseStream) -> syn::Result<bool> {
    let (text, _) = (input.parse::<LitStr>()?, input.parse::<Option<Token![,]>>()?);
    Ok(!text.value().contains('{'))
}

/// A group like this one, of other tokens. rustc ignores the invisible brackets around a macro's argument
/// once we have handled them, so those around an operation become real ones.
fn regrouped(like: &Group, tokens: Vec<TokenTree>) -> Group {
    let in_range_pattern = |index: usize| {
        let is_dots = |at: Option<usize>| at.is_some_and(|at| (at..at + 2).all(|at| is_punct(tokens.get(at), '.')));
        is_dots(Some(index + 1)) || is_dots(index.checked_sub(2)) || is_dots(index.checked_sub(3))
    };
    let bracketed = |(index, token): (usize, &TokenTree)| match token {
        TokenTree::Group(group) if group.delimiter() == Delimiter::None => match syn::parse2(group.stream()) {
            // A negative bound of a range pattern may not have brackets, and needs none anywhere.
            Ok(Expr::Unary(_)) if in_range_pattern(index) => token.clone(),
            Ok(
                Expr::Binary(_)
                | Expr::Unary(_)
                | Expr::Cast(_)
                | Expr::Range(_)
                | Expr::Reference(_)
                | Expr::If(_)
                | Expr::Match(_),
            ) => {
                let mut real = Group::new(Delimiter::Parenthesis, group.stream());
                real.set_span(Span::call_site().located_at(group.span()));
                real.into()
            }
            _ => token.clone(),
        },
        other => other.clone(),
    };
    let mut group = Group::new(like.delimiter(), tokens.iter().enumerate().map(bracketed).collect());
    group.set_span(like.span());
    group
}
