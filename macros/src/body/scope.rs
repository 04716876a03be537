//! Gives each of the user's variables a number of its own.

use std::collections::HashMap;

use proc_macro2::{Span, TokenStream};
use quote::quote;
use syn::Ident;
use syn::ext::IdentExt;

#[derive(Default)]
pub struct Scopes {
    /// Each variable's name, by its number.
    pub names: Vec<String>,
    /// Whether each variable's value may depend on data, by its number.
    dynamic: Vec<bool>,
    /// This counts the reads of such variables. An expression that leaves it unchanged does not depend on data.
    pub dynamic_reads: usize,
    /// For each name, the latest binding from each macro context, oldest first.
    visible: HashMap<String, Vec<(Ident, usize)>>,
    /// What to put back in `visible` when a scope ends.
    shadowed: Vec<(String, Vec<(Ident, usize)>)>,
}

/// Tells apart the expansions of `macro_rules!` that tokens come from. Stable Rust shows this only in debug output.
pub fn context(span: Span) -> String {
    format!("{span:?}").split(' ').next().unwrap_or_default().into()
}

impl Scopes {
    pub fn mark(&self) -> usize {
        self.shadowed.len()
    }

    pub fn leave(&mut self, mark: usize) {
        self.visible.extend(self.shadowed.drain(mark..).rev());
    }

    /// A variable that the user cannot name.
    pub fn temporary(&mut self, name: &str, dynamic: bool) -> usize {
        self.names.push(name.into());
        self.dynamic.push(dynamic);
        self.names.len() - 1
    }

    pub fn declare(&mut self, name: &Ident, dynamic: bool) -> usize {
        let text = name.unraw().to_string();
        let number = self.temporary(&text, dynamic);
        let bindings = self.visible.entry(text.clone()).or_default();
        self.shadowed.push((text, bindings.clone()));
        bindings.retain(|(other, _)| context(other.span()) != context(name.span()));
        bindings.push((name.clone(), number));
        number
    }

    pub fn latest(&self, name: &Ident) -> Option<usize> {
        Some(self.visible.get(&name.unraw().to_string())?.last()?.1)
    }

    /// The number of the variable that a name reads, as a constant expression.
    pub fn read(&mut self, name: &Ident) -> Option<TokenStream> {
        let latest = self.latest(name)?;
        self.dynamic_reads += usize::from(self.dynamic[latest]);
        let (names, numbers): (Vec<_>, Vec<_>) = self.visible[&name.unraw().to_string()].iter().cloned().unzip();
        // If the bindings come from different macros, hygiene decides which one is meant, and only rustc knows that.
        Some(if names.len() == 1 { quote!(#latest) } else { quote!(const { #(let #names = #numbers;)* #name }) })
    }
}
