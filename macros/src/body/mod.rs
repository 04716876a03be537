//! One walk over a function's body. It refuses what kernels cannot do, and builds the *tree* that describes the rest.
//!
//! A macro sees no types, so the walk also rewrites a *copy* of the body, which rustc checks and never runs. Wherever
//! the tree needs a type, the copy passes the expression through a function together with a *probe*. A probe is a
//! variable of no size, whose type rustc infers from that expression. Literals and constants are *hoisted*: each moves
//! to a `let` before the copy, where its value and its type can be read.
//!
//! Each method takes a part of the copy, rewrites it in place, and returns its part of the tree.

mod call;
mod control;
mod expression;
mod macros;
mod pattern;
mod proof;
mod scope;
mod sequence;
mod wrapping;

use std::fmt::Display;

use kernelsmith_codegen::operations::Operation;
use proc_macro2::{Span, TokenStream};
use quote::{ToTokens, format_ident, quote, quote_spanned};
use syn::ext::IdentExt;
use syn::visit_mut::{self, VisitMut};
use syn::{Block, Expr, Ident, Item, ItemFn, Stmt};

use crate::errors::Errors;
use crate::signature::{Kind, Signature};
pub use proof::scope_witness;
use scope::Scopes;
pub use scope::context;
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
    pub variables: Vec<String>,
    pub parameters: Vec<TokenStream>,
    pub tree: TokenStream,
    /// Whether an operand may be a reference.
    pub borrows: bool,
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
    function: String,
    errors: Errors,
    scopes: Scopes,
    jumps: control::Jumps,
    hoisted: Vec<TokenStream>,
    probes: Vec<Ident>,
    scratch: Vec<Ident>,
    checks: Vec<TokenStream>,
    /// The calls that must find a decoy, sorted by their number of arguments.
    rivals: [Vec<TokenStream>; 3],
    constants: Vec<TokenStream>,
    types: Vec<TokenStream>,
    callees: Vec<Callee>,
    depth: usize,
    too_deep: bool,
    borrows: bool,
    /// Where the parentheses around the next expression open. rustc reports its panics there.
    opening: Option<Span>,
    /// The variables that are windows with no stated radius, whose offsets must therefore not depend on data.
    bounded_windows: Vec<usize>,
}

pub fn describe(function: &ItemFn, signature: &Signature, infer_radius: bool) -> syn::Result<Body> {
    let mut describer = Describer { function: function.sig.ident.to_string(), ..Describer::default() };
    let mut parameters = Vec::new();
    for parameter in &signature.parameters {
        if infer_radius && parameter.kind == Kind::Window {
            describer.bounded_windows.push(describer.scopes.names.len());
        }
        let (name, pattern) =
            (parameter.name.unraw().to_string(), describer.binding(&mut parameter.pattern.clone(), true));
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
    let Describer { errors, scopes, hoisted, probes, scratch, constants, types, callees, borrows, .. } = describer;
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
        variables: scopes.names,
        parameters,
        tree,
        borrows: borrows || takes_reference,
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
fn peeled(expr: &mut Expr) -> &mut Expr {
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
        self.types.push(quote_spanned!(probe.span()=> ::kernelsmith::rules::type_of(#probe)));
        self.types.len() - 1
    }
}
