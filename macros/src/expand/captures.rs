//! Finds the fields and dereferences that a closure reads from the variables around it.
//!
//! Rust captures `self.step` and not the whole of `self`. So does `map!`, since the whole is seldom an element.

use proc_macro2::Ident;
use quote::{ToTokens, format_ident};
use syn::spanned::Spanned;
use syn::visit_mut::{self, VisitMut};
use syn::{Expr, ExprClosure, UnOp, parse_quote};

use crate::body::{assigned_place, context, is_capitalised};
use crate::errors::Errors;
use crate::lockstep::declared_in;

/// A value that the kernel is given as one more parameter.
pub struct Capture {
    pub parameter: Ident,
    pub value: Expr,
}

/// Replaces each such place with the name of a new parameter. This knows nothing of scopes, so it leaves alone any name
/// that the closure declares anywhere.
pub fn take_places(closure: &mut ExprClosure) -> syn::Result<Vec<Capture>> {
    let declared = declared_in(&parse_quote!({ #closure })).into_iter().map(|binding| binding.name).collect();
    let mut finder = Finder { declared, captures: Vec::new(), errors: Errors::default() };
    finder.visit_expr_mut(&mut closure.body);
    finder.errors.finish().map(|()| finder.captures)
}

struct Finder {
    declared: Vec<Ident>,
    captures: Vec<Capture>,
    errors: Errors,
}

impl Finder {
    /// The variable that a place is a part of, if it is from outside the closure.
    fn outside_root<'e>(&self, place: &'e Expr) -> Option<&'e Ident> {
        match place {
            Expr::Field(syn::ExprField { base: expr, .. })
            | Expr::Unary(syn::ExprUnary { op: UnOp::Deref(_), expr, .. })
            | Expr::Paren(syn::ExprParen { expr, .. })
            | Expr::Group(syn::ExprGroup { expr, .. }) => self.outside_root(expr),
            Expr::Path(path) => {
                path.path.get_ident().filter(|name| !is_capitalised(name) && !self.declared.contains(name))
            }
            _ => None,
        }
    }

    fn parameter_for(&mut self, place: &Expr) -> Ident {
        // Two macros can each have a variable of the same name.
        let key = |place: &Expr| {
            (place.to_token_stream().to_string(), self.outside_root(place).map(|root| context(root.span())))
        };
        let known = self.captures.iter().position(|capture| key(&capture.value) == key(place));
        let parameter = format_ident!("__captured{}", known.unwrap_or(self.captures.len()), span = place.span());
        if known.is_none() {
            self.captures.push(Capture { parameter: parameter.clone(), value: place.clone() });
        }
        parameter
    }
}

impl VisitMut for Finder {
    fn visit_expr_mut(&mut self, expr: &mut Expr) {
        if let Some(place) = assigned_place(expr).filter(|place| self.outside_root(place).is_some()) {
            self.errors.at(place, "a kernel cannot change what it captures; return the new value");
        }
        let is_part = match &*expr {
            Expr::Path(path) => path.path.is_ident("self"),
            other => matches!(other, Expr::Field(_) | Expr::Unary(_)),
        };
        if is_part && self.outside_root(expr).is_some() {
            let parameter = self.parameter_for(expr);
            *expr = parse_quote!(#parameter);
        } else {
            visit_mut::visit_expr_mut(self, expr);
        }
    }

    fn visit_item_mut(&mut self, _: &mut syn::Item) {}
}
