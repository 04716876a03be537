//! The variables that are in scope between segments, and where each member's value of them is.
//!
//! A segment declares them again under their own names, in their own order. So rustc resolves each name as it does in
//! the user's function, whatever shadows it and whichever macro it comes from.

use proc_macro2::{Ident, TokenStream, TokenTree};
use quote::{ToTokens, quote};
use syn::{Expr, Pat};

use super::name;
use super::survey::{self, Binding};
use crate::signature::Kind;

pub enum Home {
    /// It is the same for every member, and this variable has it.
    Shared(Ident),
    /// This array has each member's value.
    Each(Ident),
    /// It is bound by this pattern, from the argument with this number.
    Parameter(Pat, usize, Kind),
    /// It is one of the form's own names, which means something only inside a segment.
    Hidden,
}

#[derive(Default)]
pub struct Scope {
    pub parameter_count: usize,
    variables: Vec<(Binding, Home)>,
}

pub fn argument(index: usize) -> Ident {
    name(&format!("argument{index}"))
}

impl Scope {
    pub fn mark(&self) -> usize {
        self.variables.len()
    }

    pub fn leave(&mut self, mark: usize) {
        self.variables.truncate(mark);
    }

    pub fn declare(&mut self, binding: Binding, home: Home) {
        self.variables.push((binding, home));
    }

    pub fn declare_hidden(&mut self, name: Ident) {
        self.declare(Binding { name, is_mutable: false }, Home::Hidden);
    }

    pub fn declare_parameter(&mut self, pattern: &Pat, index: usize, kind: Kind) {
        for binding in survey::bindings(pattern) {
            self.declare(binding, Home::Parameter(pattern.clone(), index, kind));
        }
    }

    pub fn mutable_names(&self) -> Vec<Ident> {
        self.variables
            .iter()
            .filter(|(binding, _)| binding.is_mutable)
            .map(|(binding, _)| binding.name.clone())
            .collect()
    }

    /// Declares one member's arguments.
    pub fn arguments(&self, member: &TokenStream) -> TokenStream {
        let nested = (0..self.parameter_count).map(argument).rev().fold(quote!(()), |rest, own| quote!((#own, #rest)));
        let team = name("team");
        quote!(let #nested = unsafe { #team.arguments(#member) };)
    }

    /// Whether an expression has the same value for every member, and can be evaluated outside any segment. A name
    /// that any varying variable has counts as varying.
    pub fn is_shared(&self, expr: &Expr) -> bool {
        let tokens = survey::flattened(expr.to_token_stream());
        let is_shared = |(index, token): (usize, &TokenTree)| {
            let TokenTree::Ident(word) = token else { return true };
            let asks_for_size = matches!(&tokens[index + 1..], [TokenTree::Punct(dot), TokenTree::Ident(method), ..]
                if dot.as_char() == '.' && (method == "shape" || method == "radius"));
            self.variables.iter().filter(|(binding, _)| survey::is_same(&binding.name, word)).all(
                |(_, home)| match home {
                    Home::Shared(_) | Home::Parameter(.., Kind::View) => true,
                    Home::Parameter(.., Kind::Window) => asks_for_size,
                    Home::Parameter(.., Kind::Value) | Home::Each(_) | Home::Hidden => false,
                },
            )
        };
        survey::has_no_jump(expr) && tokens.iter().enumerate().all(is_shared)
    }

    /// Surrounds one member's statements with the variables that `source` names, and stores those that can change.
    pub fn around(&self, code: TokenStream, source: &impl ToTokens) -> TokenStream {
        self.declaring(code, source, true)
    }

    /// The same for an expression that changes nothing, whose value the block then has.
    pub fn reading(&self, code: TokenStream, source: &impl ToTokens) -> TokenStream {
        self.declaring(code, source, false)
    }

    fn declaring(&self, mut code: TokenStream, source: &impl ToTokens, stores: bool) -> TokenStream {
        let (member, tokens) = (name("member"), survey::flattened(source.to_token_stream()));
        // The message of an assertion may name a variable inside its text.
        let is_named = |name: &Ident| {
            tokens.iter().any(|token| match token {
                TokenTree::Ident(word) => survey::is_same(name, word),
                TokenTree::Literal(text) => text.to_string().contains('{'),
                TokenTree::Group(_) | TokenTree::Punct(_) => false,
            })
        };
        for (Binding { name, is_mutable }, home) in
            self.variables.iter().rev().filter(|(binding, _)| is_named(&binding.name))
        {
            code = match home {
                Home::Each(array) if *is_mutable && stores => {
                    quote!(let mut #name = unsafe { #array.get(#member) }; { #code }; unsafe { #array.set(#member, #name) };)
                }
                Home::Each(array) => quote!(let #name = unsafe { #array.get(#member) }; #code),
                Home::Shared(alias) => quote!(let #name = #alias; #code),
                Home::Parameter(pattern, index, _) => {
                    let argument = argument(*index);
                    quote!(let #pattern = #argument; #code)
                }
                Home::Hidden => code,
            };
        }
        let arguments = self.arguments(&quote!(#member));
        quote!({ #arguments #code })
    }
}
