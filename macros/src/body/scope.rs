//! Gives each of the user's variables a number of its own.

use std::collections::HashMap;

use proc_macro2::{Span, TokenStream};
use quote::quote;
use syn::Ident;
use syn::ext::IdentExt;

/// What a variable holds.
#[derive(Clone, Copy, PartialEq)]
pub enum Role {
    Value,
    /// A `&mut`. The tree has no references, so such a variable stands for the place that it refers to.
    Mutable,
    Closure,
}

#[derive(Default)]
pub struct Scopes {
    /// Each variable's name, by its number.
    pub names: Vec<String>,
    /// Whether each variable's value may depend on data, by its number.
    dynamic: Vec<bool>,
    roles: Vec<Role>,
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

const RECEIVER: &str = "__self";

/// The copy of a method is no method itself, so its receiver needs another name.
pub fn receiver_name(span: Span) -> Ident {
    Ident::new(RECEIVER, span)
}

/// A variable's name as the user writes it.
pub fn written(name: &Ident) -> String {
    if name == RECEIVER { "self".into() } else { name.unraw().to_string() }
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
        self.roles.push(Role::Value);
        self.names.len() - 1
    }

    pub fn declare(&mut self, name: &Ident, dynamic: bool, role: Role) -> usize {
        let text = written(name);
        let number = self.temporary(&text, dynamic);
        self.roles[number] = role;
        let bindings = self.visible.entry(text.clone()).or_default();
        self.shadowed.push((text, bindings.clone()));
        bindings.retain(|(other, _)| context(other.span()) != context(name.span()));
        bindings.push((name.clone(), number));
        number
    }

    pub fn latest(&self, name: &Ident) -> Option<usize> {
        Some(self.visible.get(&written(name))?.last()?.1)
    }

    /// The role of the variable that a name reads. If it may be one of several, a `&mut` among them decides, since the
    /// copy then checks each use of it.
    pub fn role(&self, name: &Ident) -> Option<Role> {
        let candidates = self.visible.get(&written(name))?;
        let is_mutable = candidates.iter().any(|(_, number)| self.roles[*number] == Role::Mutable);
        Some(if is_mutable { Role::Mutable } else { self.roles[candidates.last()?.1] })
    }

    /// The number of the variable that a name reads, as a constant expression.
    pub fn read(&mut self, name: &Ident) -> Option<TokenStream> {
        let latest = self.latest(name)?;
        self.dynamic_reads += usize::from(self.dynamic[latest]);
        let (names, numbers): (Vec<_>, Vec<_>) = self.visible[&written(name)].iter().cloned().unzip();
        // If the bindings come from different macros, hygiene decides which one is meant, and only rustc knows that.
        Some(if names.len() == 1 { quote!(#latest) } else { quote!(const { #(let #names = #numbers;)* #name }) })
    }
}
