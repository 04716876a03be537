//! Mutable references.
//!
//! The tree has none. A `&mut` may stand only where the place that it refers to can be seen: it may be dereferenced,
//! matched, bound by `let` or passed to a helper. `expr` refuses one anywhere else, so none can be chosen at run time or
//! kept in a tuple.

use proc_macro2::TokenStream;
use quote::quote;
use syn::{Expr, Ident};

use super::{Describer, Role, peeled, wrap_place};

pub(super) const MISPLACED: &str =
    "a `&mut` can only be dereferenced, matched, named by `let` or passed to a helper; write `*` to use its value";

impl Describer {
    /// Whether an expression is a `&mut`, as far as its form tells.
    pub(super) fn is_mutable_reference(&self, expr: &mut Expr) -> bool {
        matches!(peeled(expr), Expr::Reference(reference) if reference.mutability.is_some())
            || matches!(self.variable_in(expr), Some((_, Role::Mutable)))
    }

    /// Describes an expression in a place where it may be a `&mut`.
    pub(super) fn referent(&mut self, expr: &mut Expr) -> TokenStream {
        if !self.is_mutable_reference(expr) {
            return self.expr(expr);
        }
        self.borrows = true;
        match peeled(expr) {
            Expr::Reference(reference) => {
                let place = self.expr(&mut reference.expr);
                quote!(E::Borrow(&#place))
            }
            variable => {
                let number = self.read(variable);
                // A pattern can bind a copy where it seems to bind a `&mut`, so rustc confirms which it is.
                wrap_place(variable, "mutable", None::<Ident>);
                quote!(E::Variable(#number))
            }
        }
    }

    pub(super) fn referents<'e>(&mut self, exprs: impl IntoIterator<Item = &'e mut Expr>) -> TokenStream {
        let trees: Vec<_> = exprs.into_iter().map(|expr| self.referent(expr)).collect();
        quote!(&[#(#trees),*])
    }
}
