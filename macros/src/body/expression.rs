//! Leaves, operators, aggregates and assignments.

use kernelsmith_codegen::operations::Operation;
use proc_macro2::{Span, TokenStream};
use quote::{ToTokens, format_ident, quote, quote_spanned};
use syn::{BinOp, Expr, ExprPath, Lit, Stmt, UnOp, parse_quote};

use super::borrow::MISPLACED;
use super::proof::watch_right;
use super::scope::{context, receiver_name};
use super::{Describer, Role, as_postfix, extent, line, optional, peeled, unit, variant, wrap, wrap_place};
use crate::element::member_name;
use crate::lockstep::flattened;
use crate::nesting::{MAX_DEPTH, too_deep};
use crate::signature::check_type;

/// Whether this is a literal, perhaps inside signs and brackets that pass an expected type down to it.
fn is_literal(expr: &Expr) -> bool {
    match expr {
        Expr::Lit(literal) => !matches!(literal.lit, Lit::Str(_) | Lit::ByteStr(_) | Lit::CStr(_)),
        Expr::Unary(unary) => !matches!(unary.op, UnOp::Deref(_)) && is_literal(&unary.expr),
        Expr::Paren(paren) => is_literal(&paren.expr),
        Expr::Group(group) => is_literal(&group.expr),
        Expr::Block(block) => matches!(&block.block.stmts[..], [Stmt::Expr(value, None)] if is_literal(value)),
        _ => false,
    }
}

fn is_variable_or_field(expr: &mut Expr) -> bool {
    match peeled(expr) {
        Expr::Field(field) => is_variable_or_field(&mut field.base),
        other => matches!(other, Expr::Path(_)),
    }
}

/// The place where rustc says that an expression starts. If its operator comes from a macro, that is the macro's call.
fn first_span(expr: &Expr) -> Span {
    match expr {
        Expr::Binary(binary) => start(&binary.left, extent(binary.op).0),
        Expr::Index(index) => start(&index.expr, index.bracket_token.span.open()),
        other => extent(other).0,
    }
}

fn start(left: &Expr, operator: Span) -> Span {
    if context(operator) == "#0" { first_span(left) } else { operator }
}

/// The operation that an operator stands for, and whether the operator also assigns its result.
fn operator(op: &BinOp) -> (Operation, bool) {
    match op {
        BinOp::Add(_) => (Operation::Add, false),
        BinOp::AddAssign(_) => (Operation::Add, true),
        BinOp::Sub(_) => (Operation::Sub, false),
        BinOp::SubAssign(_) => (Operation::Sub, true),
        BinOp::Mul(_) => (Operation::Mul, false),
        BinOp::MulAssign(_) => (Operation::Mul, true),
        BinOp::Div(_) => (Operation::Div, false),
        BinOp::DivAssign(_) => (Operation::Div, true),
        BinOp::Rem(_) => (Operation::Rem, false),
        BinOp::RemAssign(_) => (Operation::Rem, true),
        BinOp::BitAnd(_) => (Operation::BitAnd, false),
        BinOp::BitAndAssign(_) => (Operation::BitAnd, true),
        BinOp::BitOr(_) => (Operation::BitOr, false),
        BinOp::BitOrAssign(_) => (Operation::BitOr, true),
        BinOp::BitXor(_) => (Operation::BitXor, false),
        BinOp::BitXorAssign(_) => (Operation::BitXor, true),
        BinOp::Shl(_) => (Operation::Shl, false),
        BinOp::ShlAssign(_) => (Operation::Shl, true),
        BinOp::Shr(_) => (Operation::Shr, false),
        BinOp::ShrAssign(_) => (Operation::Shr, true),
        BinOp::And(_) => (Operation::And, false),
        BinOp::Or(_) => (Operation::Or, false),
        BinOp::Eq(_) => (Operation::Eq, false),
        BinOp::Ne(_) => (Operation::Ne, false),
        BinOp::Lt(_) => (Operation::Lt, false),
        BinOp::Le(_) => (Operation::Le, false),
        BinOp::Gt(_) => (Operation::Gt, false),
        BinOp::Ge(_) => (Operation::Ge, false),
        _ => unreachable!("Rust has no other operator"),
    }
}

/// The left side of an assignment, whether it is plain or compound.
pub fn assigned_place(expr: &Expr) -> Option<&Expr> {
    match expr {
        Expr::Assign(assign) => Some(&assign.left),
        Expr::Binary(binary) if operator(&binary.op).1 => Some(&binary.left),
        _ => None,
    }
}

impl Describer {
    pub(super) fn expr(&mut self, expr: &mut Expr) -> TokenStream {
        if self.depth == MAX_DEPTH {
            if !std::mem::replace(&mut self.too_deep, true) {
                self.errors.add(too_deep(first_span(expr)));
            }
            return unit();
        }
        self.depth += 1;
        let tree = self.dispatch(expr);
        self.depth -= 1;
        tree
    }

    pub(super) fn exprs<'e>(&mut self, exprs: impl IntoIterator<Item = &'e mut Expr>) -> TokenStream {
        let trees: Vec<_> = exprs.into_iter().map(|expr| self.expr(expr)).collect();
        quote!(&[#(#trees),*])
    }

    fn dispatch(&mut self, expr: &mut Expr) -> TokenStream {
        let opening = self.opening.take();
        match expr {
            _ if is_literal(expr) => self.constant(expr, "constant"),
            Expr::Const(_) => self.constant(expr, "constant"),
            Expr::Paren(paren) => {
                self.opening = opening.or(Some(paren.paren_token.span.open()));
                self.expr(&mut paren.expr)
            }
            Expr::Group(group) => self.expr(&mut group.expr),
            Expr::Path(_) => self.path(expr),
            Expr::Unary(_) | Expr::Binary(_) => self.operation(expr, opening),
            Expr::Cast(_) => self.cast(expr),
            Expr::Tuple(tuple) => {
                let members = self.exprs(&mut tuple.elems);
                quote!(E::Tuple(#members))
            }
            Expr::Array(array) => {
                let elements = self.exprs(&mut array.elems);
                quote!(E::Array(#elements))
            }
            Expr::Repeat(repeat) if matches!(*repeat.len, Expr::Infer(_)) => {
                self.refuse(&repeat.len, "write the array's length here")
            }
            Expr::Repeat(repeat) => {
                let (element, length) = (self.expr(&mut repeat.expr), &repeat.len);
                let (length, _) = self.hoist(quote!(::core::convert::identity::<usize>(#length)));
                quote!(E::Repeat(&#element, #length))
            }
            Expr::Struct(_) => self.structure(expr),
            Expr::Field(field) => {
                let (base, name) = (self.referent(&mut field.base), member_name(&field.member));
                quote!(E::Field(&#base, #name))
            }
            Expr::Index(_) => self.index(expr, opening),
            Expr::Assign(assign) => {
                let (place, value) = (self.place(&mut assign.left), self.expr(&mut assign.right));
                quote!(E::Assign(&#place, &#value))
            }
            // Nothing can change behind a shared reference, so it is as good as its value.
            Expr::Reference(reference) if reference.mutability.is_none() => {
                self.borrows = true;
                self.expr(&mut reference.expr)
            }
            Expr::Reference(_) => self.refuse(&*expr, MISPLACED),
            Expr::Try(operation) => self.question_mark(operation),
            Expr::Call(_) => self.call(expr),
            Expr::MethodCall(_) => self.method_call(expr),
            Expr::Macro(invocation) => {
                let (tree, replacement) = self.invocation(&invocation.mac);
                *expr = replacement;
                tree
            }
            _ => self.control(expr),
        }
    }

    fn constant(&mut self, expr: &mut Expr, name: &str) -> TokenStream {
        let (index, variable) = self.hoist(&*expr);
        *expr = Expr::Verbatim(variable.into_token_stream());
        quote!(E::Constant(#index, #name))
    }

    fn path(&mut self, expr: &mut Expr) -> TokenStream {
        match self.variable_in(expr) {
            Some((name, Role::Mutable)) => self.refuse(name, MISPLACED),
            Some((name, Role::Closure)) => {
                self.refuse(name, "a closure can only be called, or given to a method such as `map`")
            }
            Some((_, Role::Value)) => {
                let variable = self.read(expr);
                quote!(E::Variable(#variable))
            }
            None => {
                let Expr::Path(path) = &*expr else { unreachable!() };
                let name = path.path.segments.last().map(|last| last.ident.to_string()).unwrap_or_default();
                self.note_undeclared(expr);
                self.constant(expr, &name)
            }
        }
    }

    /// The number of the variable that this path names.
    pub(super) fn read(&mut self, variable: &mut Expr) -> TokenStream {
        let Expr::Path(path) = variable else { unreachable!() };
        let name = &mut path.path.segments[0].ident;
        if name == "self" {
            *name = receiver_name(name.span());
        }
        self.scopes.read(name).expect("it is a variable")
    }

    fn cast(&mut self, expr: &mut Expr) -> TokenStream {
        let Expr::Cast(cast) = expr else { unreachable!() };
        check_type(&cast.ty, false, &mut self.errors);
        let is_constant = matches!(peeled(&mut cast.expr), Expr::Path(path)
            if path.path.get_ident().is_none_or(|name| self.scopes.latest(name).is_none()));
        // A literal takes its type from the cast, so the two are hoisted together.
        if is_constant || is_literal(&cast.expr) {
            self.note_undeclared(&mut cast.expr);
            return self.constant(expr, "constant");
        }
        // A literal at the end of a block also takes its type from the cast, so the cast is repeated on it.
        if let Expr::Block(syn::ExprBlock { label: None, block, .. }) = peeled(&mut cast.expr)
            && let Some(Stmt::Expr(last, None)) = block.stmts.last_mut()
            && (is_literal(last) || matches!(peeled(last), Expr::Block(_)))
        {
            let ty = &cast.ty;
            *last = parse_quote!((#last) as #ty);
        }
        let (value, ty) = (self.expr(&mut cast.expr), self.type_of(expr));
        quote!(E::Cast(&#value, #ty))
    }

    fn operation(&mut self, expr: &mut Expr, opening: Option<Span>) -> TokenStream {
        let line = line(opening.unwrap_or_else(|| first_span(expr)));
        let has_literal = matches!(expr, Expr::Binary(binary) if is_literal(&binary.left) || is_literal(&binary.right));
        let (operation, operands, probe) = match expr {
            Expr::Unary(unary) if matches!(unary.op, UnOp::Deref(_)) => return self.referent(&mut unary.expr),
            Expr::Unary(unary) => {
                let operation = if matches!(unary.op, UnOp::Not(_)) { Operation::Not } else { Operation::Neg };
                let (operands, probe) = (self.exprs([&mut *unary.expr]), self.watch(&mut unary.expr, "left"));
                watch_right(&mut unary.expr, &probe);
                (operation, operands, probe)
            }
            Expr::Binary(binary) => {
                let can_fault = !is_variable_or_field(&mut binary.left);
                let (left, right) = (self.expr(&mut binary.left), self.expr(&mut binary.right));
                match operator(&binary.op) {
                    (Operation::And, _) => return quote!(E::And(&#left, &#right)),
                    (Operation::Or, _) => return quote!(E::Or(&#left, &#right)),
                    (operation, true) => {
                        let (order, overload) = self.compound_assignment(expr, operation, can_fault);
                        let operation = variant(operation);
                        return quote!(E::CompoundAssign(#operation, &#left, &#right, #order, #overload, #line));
                    }
                    (operation, _) => {
                        (operation, quote!(&[#left, #right]), self.watch_pair(&mut binary.left, &mut binary.right))
                    }
                }
            }
            _ => unreachable!(),
        };
        let (rule, arguments, overload) = match operation {
            // Only a number has the same witness as a literal, and a number's needs no check.
            Operation::Eq | Operation::Ne if has_literal => ("equality", quote!(#probe, []), None),
            Operation::Eq | Operation::Ne => {
                let witness = self.scratch(probe.span());
                self.prove_derived(&witness);
                ("equality", quote!(#probe, #witness), None)
            }
            Operation::Lt | Operation::Le | Operation::Gt | Operation::Ge => ("order", quote!(#probe), None),
            _ => {
                let (arguments, overload) = self.overload(operation.name(), &probe);
                ("arithmetic", arguments, Some(overload))
            }
        };
        wrap_place(expr, rule, Some(arguments));
        let (operation, overload) = (variant(operation), optional(overload));
        quote!(E::Operator(#operation, #operands, #overload, #line))
    }

    /// Gives the arguments of the check of an operator that may be a helper, and the index of that helper. `method` is
    /// the name of the operator's method.
    fn overload(&mut self, method: &str, operands: &syn::Ident) -> (TokenStream, usize) {
        let (span, method) = (operands.span(), format_ident!("{method}"));
        let origin = self.new_probe(span);
        self.overloads.push(quote_spanned!(span=> ::kernelsmith::rules::operator_helper(&#origin)));
        (quote_spanned!(span=> ::kernelsmith::rules::operator::#method, #operands, #origin), self.overloads.len() - 1)
    }

    /// Checks the operands' types. If evaluating the place can fault, the order of the two sides matters. The first result
    /// is then the index of a constant, through which rustc tells which side it evaluates first. The second is the index
    /// of the operator's helper.
    fn compound_assignment(&mut self, expr: &mut Expr, operation: Operation, can_fault: bool) -> (TokenStream, usize) {
        let Expr::Binary(binary) = expr else { unreachable!() };
        let span = extent(binary.op).0;
        // The place is written twice below. Two copies of a closure would have two types, and would share their probes.
        let may_hold_closure = flattened(binary.left.to_token_stream()).iter().any(|token| token.to_string() == "|");
        let named = may_hold_closure.then(|| {
            let name = format_ident!("__place", span = span);
            let place = std::mem::replace(&mut *binary.left, parse_quote!(#name));
            quote!(let mut #name = #place;)
        });
        let mut place = (*binary.left).clone();
        let probe = if can_fault { self.new_probe(span) } else { self.scratch(span) };
        watch_right(&mut binary.right, &probe);
        wrap(&mut place, "left", Some(&probe));
        let (arguments, overload) = self.overload(&format!("{}_assign", operation.name()), &probe);
        wrap(&mut place, "arithmetic", Some(arguments));
        *expr = Expr::Verbatim(quote!(({ #named #binary; #place; })));
        if !can_fault {
            return (quote!(::core::option::Option::None), overload);
        }
        let index = self.constants.len();
        self.constants.push(quote!({
            use ::kernelsmith::rules::assignment::*;
            ::kernelsmith::rules::constant(&#probe.is_built_in())
        }));
        (optional(Some(index)), overload)
    }

    pub(super) fn structure(&mut self, expr: &mut Expr) -> TokenStream {
        let Expr::Struct(structure) = expr else { unreachable!() };
        let names: Vec<_> = structure.fields.iter().map(|field| member_name(&field.member)).collect();
        for field in &mut structure.fields {
            // A shorthand field may be a constant, which hoisting renames.
            field.colon_token.get_or_insert_default();
            self.refuse_conditional(&field.attrs);
        }
        let values = self.exprs(structure.fields.iter_mut().map(|field| &mut field.expr));
        let base = match structure.rest.as_mut().map(|base| self.expr(base)) {
            Some(base) => quote!(::core::option::Option::Some(&#base)),
            None => quote!(::core::option::Option::None),
        };
        let path = ExprPath { attrs: Vec::new(), qself: structure.qself.clone(), path: structure.path.clone() };
        let probe = self.probe_result(expr);
        let blank = self.blank_of(&probe, path);
        quote!(E::Struct(#blank, &[#(#names),*], #values, #base))
    }

    fn index(&mut self, expr: &mut Expr, opening: Option<Span>) -> TokenStream {
        let Expr::Index(index) = expr else { unreachable!() };
        let line = line(opening.unwrap_or_else(|| start(&index.expr, index.bracket_token.span.open())));
        let written = extent(&index.index);
        let window = match peeled(&mut index.expr) {
            Expr::Path(path) => path.path.get_ident().and_then(|name| self.scopes.latest(name)),
            _ => None,
        };
        let base = self.referent(&mut index.expr);
        let reads = self.scopes.dynamic_reads;
        let subscript = self.expr(&mut index.index);
        if self.scopes.dynamic_reads != reads && window.is_some_and(|window| self.bounded_windows.contains(&window)) {
            self.bounded_windows.clear();
            let message = "this offset depends on data; state how far it can go with `#[stencil(radius = R)]`";
            self.errors.add(syn::Error::new(written.0, message));
        }
        let probe = self.watch(&mut index.index, "right");
        wrap_place(&mut index.expr, "left", Some(&probe));
        wrap_place(expr, "indexing", Some(&probe));
        as_postfix(expr);
        quote!(E::Index(&#base, &#subscript, #line))
    }

    fn place(&mut self, place: &mut Expr) -> TokenStream {
        let parts = match peeled(place) {
            Expr::Infer(_) => return quote!(E::Discard),
            Expr::Range(syn::ExprRange { start: None, end: None, .. }) => return quote!(E::Rest),
            Expr::Tuple(tuple) => &mut tuple.elems,
            Expr::Array(array) => &mut array.elems,
            other @ (Expr::Struct(_) | Expr::Call(_)) => return self.refuse(other, "assign each field on its own"),
            other => return self.expr(other),
        };
        let parts: Vec<_> = parts.iter_mut().map(|part| self.place(part)).collect();
        quote!(E::Tuple(&[#(#parts),*]))
    }
}
