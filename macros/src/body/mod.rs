//! One walk over a function's body. It refuses what kernels cannot do, and builds the *tree* that describes the rest.
//!
//! A macro sees no types, so the walk also rewrites a *copy* of the body, which rustc checks and never runs. Wherever
//! the tree needs a type, the copy passes the expression through a function together with a *probe*. A probe is a
//! variable of no size, whose type rustc infers from that expression. Literals and constants are *hoisted*: each moves
//! to a `let` before the copy, where its value and its type can be read.
//!
//! Each method takes a part of the copy, rewrites it in place, and returns its part of the tree.

mod borrow;
mod call;
mod closure;
mod control;
mod expression;
mod macros;
mod method;
mod pattern;
mod proof;
mod scope;
mod sequence;
mod wrapping;

use std::collections::BTreeMap;
use std::fmt::Display;

use kernelsmith_codegen::operations::Operation;
use proc_macro2::{Span, TokenStream};
use quote::{ToTokens, format_ident, quote, quote_spanned};
use syn::visit_mut::{self, VisitMut};
use syn::{Block, Expr, Ident, Item, ItemFn, Stmt};

use crate::errors::Errors;
use crate::signature::{Kind, Signature};
pub use expression::assigned_place;
use pattern::Subject;
pub use proof::scope_witness;
use scope::{Role, Scopes};
pub use scope::{context, receiver_name};
use wrapping::{as_postfix, wrap, wrap_place};

pub struct Body {
    /// The `const` and `use` items at the top level of the body.
    pub items: Vec<Item>,
    /// The `let` statements of the hoisted constants, which come before the copy.
    pub hoisted: Vec<TokenStream>,
    /// The probes whose types the description reads.
    pub probes: Vec<Ident>,
    /// The probes that only the copy and its checks use.
    pub scratch: Vec<Ident>,
    pub copy: Block,
    /// The statements that come after the copy.
    pub checks: TokenStream,
    pub constants: Vec<TokenStream>,
    pub types: Vec<TokenStream>,
    pub callees: Vec<Callee>,
    /// For each operator and method call, the code that gives its helper, if it has one.
    pub overloads: Vec<TokenStream>,
    pub variables: Vec<String>,
    pub parameters: Vec<TokenStream>,
    pub tree: TokenStream,
    /// Whether an operand may be a reference.
    pub borrows: bool,
    /// The names that are written as a variable's are, but that the body does not declare.
    pub undeclared: Vec<Ident>,
}

/// One call of a helper.
pub struct Callee {
    pub path: syn::Path,
    /// The generic arguments as they were written, and then a probe for each argument and for the result. From these
    /// rustc picks the same instance of the helper as it does in the user's own call.
    pub instance: TokenStream,
}

#[derive(Default)]
struct Describer {
    /// The function's name, unless it is a method.
    function: String,
    errors: Errors,
    scopes: Scopes,
    jumps: control::Jumps,
    hoisted: Vec<TokenStream>,
    probes: Vec<Ident>,
    scratch: Vec<Ident>,
    checks: Vec<TokenStream>,
    /// Each decoy, by its text, with the calls that must find it.
    rivals: BTreeMap<String, (TokenStream, TokenStream)>,
    constants: Vec<TokenStream>,
    types: Vec<TokenStream>,
    callees: Vec<Callee>,
    overloads: Vec<TokenStream>,
    /// The closures that hold a `?`, by their labels, with the probe and the index of each one's result type.
    closure_results: Vec<(usize, Ident, usize)>,
    depth: usize,
    too_deep: bool,
    borrows: bool,
    undeclared: Vec<Ident>,
    /// Where the parentheses around the next expression open. rustc reports its panics there.
    opening: Option<Span>,
    /// The variables that are windows with no stated radius, whose offsets must therefore not depend on data.
    bounded_windows: Vec<usize>,
}

pub fn describe(function: &ItemFn, signature: &Signature, is_free: bool, infer_radius: bool) -> syn::Result<Body> {
    let name = if is_free { function.sig.ident.to_string() } else { String::new() };
    let mut describer = Describer { function: name, ..Describer::default() };
    let mut parameters = Vec::new();
    for parameter in &signature.parameters {
        if infer_radius && parameter.kind == Kind::Window {
            describer.bounded_windows.push(describer.scopes.names.len());
        }
        let pattern = match &parameter.pattern {
            syn::Pat::Ident(binding) if parameter.is_mutable => {
                let number = describer.scopes.declare(&binding.ident, true, Role::Mutable);
                quote!(P::Bind(#number, &P::Any))
            }
            pattern => describer.binding(&mut pattern.clone(), true),
        };
        let name = scope::written(&parameter.name);
        parameters.push(quote!((#name, #pattern)));
    }
    // Items are visible throughout their block, so those at the top can move out of it unchanged.
    let mut copy = (*function.block).clone();
    let movable = |statement: &mut Stmt| {
        matches!(statement, Stmt::Item(Item::Const(_) | Item::Use(_) | Item::Type(_) | Item::Static(_)))
    };
    let items = copy
        .stmts
        .extract_if(.., movable)
        .filter_map(|item| if let Stmt::Item(item) = item { Some(item) } else { None })
        .collect();
    Regroup.visit_block_mut(&mut copy);
    let tree = describer.block(&mut copy);
    let checks = describer.finish_checks();
    let Describer {
        errors,
        scopes,
        hoisted,
        probes,
        scratch,
        constants,
        types,
        callees,
        overloads,
        borrows,
        undeclared,
        ..
    } = describer;
    let takes_reference = signature.parameters.iter().any(|input| input.ty.to_token_stream().to_string().contains('&'));
    errors.finish()?;
    Ok(Body {
        items,
        hoisted,
        probes,
        scratch,
        copy,
        checks,
        constants,
        types,
        callees,
        overloads,
        variables: scopes.names,
        parameters,
        tree,
        borrows: borrows || takes_reference,
        undeclared,
    })
}

/// Puts real parentheses inside the invisible ones that surround the arguments of a `macro_rules!` macro. rustc ignores
/// invisible ones in a procedural macro's output, which would change how operators group.
pub struct Regroup;

impl VisitMut for Regroup {
    fn visit_expr_mut(&mut self, expr: &mut Expr) {
        visit_mut::visit_expr_mut(self, expr);
        if let Expr::Group(syn::ExprGroup { expr: inner, .. }) = expr
            && !matches!(**inner, Expr::Path(_) | Expr::Group(_) | Expr::Paren(_))
        {
            let paren_token = syn::token::Paren(extent(&*inner).0);
            let expr = Box::new(std::mem::replace(&mut **inner, Expr::PLACEHOLDER));
            **inner = Expr::Paren(syn::ExprParen { attrs: Vec::new(), paren_token, expr });
        }
    }
}

/// An `Option`, as the tree writes it.
fn optional(value: Option<impl ToTokens>) -> TokenStream {
    value.map_or(quote!(::core::option::Option::None), |value| quote!(::core::option::Option::Some(#value)))
}

/// Whether a name is written as those of constants are.
fn is_upper_case(name: &Ident) -> bool {
    !name.to_string().contains(char::is_lowercase)
}

pub fn is_capitalised(name: &Ident) -> bool {
    name.to_string().starts_with(char::is_uppercase)
}

fn unit() -> TokenStream {
    quote!(E::Tuple(&[]))
}

/// The path of an operation's variant, as the tree writes it.
fn variant(operation: Operation) -> TokenStream {
    let name = Ident::new(&format!("{operation:?}"), Span::call_site());
    quote!(s::Operation::#name)
}

/// The line that rustc gives a panic at this span, inside other macros too.
fn line(span: Span) -> TokenStream {
    quote_spanned!(span=> ::core::line!())
}

/// The spans of an expression's first and last tokens.
fn extent(tokens: impl ToTokens) -> (Span, Span) {
    let mut spans = tokens.into_token_stream().into_iter().map(|token| token.span());
    let first = spans.next().unwrap_or_else(Span::call_site);
    (first, spans.last().unwrap_or(first))
}

/// Looks through parentheses, and the invisible ones around a macro's arguments.
pub fn peeled(expr: &mut Expr) -> &mut Expr {
    match expr {
        Expr::Paren(paren) => peeled(&mut paren.expr),
        Expr::Group(group) => peeled(&mut group.expr),
        other => other,
    }
}

impl Describer {
    fn refuse(&mut self, tokens: impl ToTokens, message: impl Display) -> TokenStream {
        self.errors.at(tokens, message);
        unit()
    }

    /// Computes a constant before the copy, and returns its index and the variable that holds it.
    fn hoist(&mut self, value: impl ToTokens) -> (usize, Ident) {
        let span = extent(&value).1;
        let name = format_ident!("__constant{}", self.constants.len(), span = span);
        self.hoisted.push(quote!(let #name = #value;));
        self.constants.push(quote_spanned!(span=> ::kernelsmith::rules::constant(&#name)));
        (self.constants.len() - 1, name)
    }

    /// Wraps an expression in a probe, which takes on its type.
    fn probe(&mut self, expr: &mut Expr) -> Ident {
        let name = self.new_probe(extent(&*expr).0);
        wrap(expr, "see", Some(&name));
        name
    }

    /// Does what `probe` does, for an expression whose type must not be coerced.
    fn probe_result(&mut self, expr: &mut Expr) -> Ident {
        let (name, is_cast) = (self.new_probe(extent(&*expr).0), matches!(expr, Expr::Cast(_)));
        wrap_place(expr, "see_result", Some(&name));
        if !is_cast {
            as_postfix(expr);
        }
        name
    }

    fn new_probe(&mut self, span: Span) -> Ident {
        let name = format_ident!("__probe{}", self.probes.len(), span = span);
        self.probes.push(name.clone());
        name
    }

    /// The index at which the description will hold an expression's type.
    fn type_of(&mut self, expr: &mut Expr) -> usize {
        let probe = self.probe_result(expr);
        self.type_in(&probe)
    }

    fn type_in(&mut self, probe: &Ident) -> usize {
        self.types.push(quote_spanned!(probe.span()=> ::kernelsmith::rules::type_of(#probe)));
        self.types.len() - 1
    }

    /// The index of a constant that tells which struct or variant a path names. The probe has its type.
    fn blank_of(&mut self, probe: &Ident, path: impl ToTokens) -> usize {
        let test = quote!(|__value| ::core::matches!(__value, #path { .. }));
        self.constants.push(quote_spanned!(probe.span()=> ::kernelsmith::rules::blank_of(&#probe, #test)));
        self.constants.len() - 1
    }

    /// Notes the name of a value from outside the body, which a closure would capture.
    fn note_undeclared(&mut self, expr: &mut Expr) {
        if let Expr::Path(path) = peeled(expr)
            && let Some(name) = path.path.get_ident().filter(|name| !is_capitalised(name))
            && !self.undeclared.contains(name)
        {
            self.undeclared.push(name.clone());
        }
    }

    /// The variable that an expression consists of, if it does, with its role.
    fn variable_in(&self, expr: &mut Expr) -> Option<(Ident, Role)> {
        let Expr::Path(path) = peeled(expr) else { return None };
        let name = path.path.get_ident()?;
        Some((name.clone(), self.scopes.role(name)?))
    }
}
