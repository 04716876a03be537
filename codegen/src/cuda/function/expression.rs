//! Prints expressions, with only the parentheses that a reader needs.

use super::Printer;
use crate::cuda::operator::{self, Spelling};
use crate::cuda::{Namespace, member_suffix};
use crate::ir::{Expr, ExprKind, VariantField};
use crate::operations::{Class, Operation};
use crate::site::Site;
use crate::types::Type;

impl Printer<'_> {
    fn list(&mut self, exprs: &[Expr]) -> Vec<String> {
        exprs.iter().map(|expr| self.expr(expr)).collect()
    }

    pub(super) fn expr(&mut self, expr: &Expr) -> String {
        self.term(expr).0
    }

    /// Prints an expression so that it can stand beside any operator.
    pub(super) fn operand(&mut self, expr: &Expr) -> String {
        tightly_bound(&self.term(expr))
    }

    fn term(&mut self, expr: &Expr) -> Term {
        let text = match &expr.kind {
            // An array of no bytes has no members in C, and a value of no bytes needs no computing.
            kind if expr.ty.size() == 0 && !matches!(kind, ExprKind::Call(..) | ExprKind::Access(..)) => {
                self.module.user_type(&expr.ty) + "{}"
            }
            ExprKind::Constant(constant, name) => {
                let text = self.module.constant(constant, name);
                let sign = text.starts_with('-').then_some("sign");
                return (text, sign);
            }
            ExprKind::Local(local) => self.name(*local),
            ExprKind::Operation(operation, operands) => return self.operation(*operation, operands, &expr.ty),
            ExprKind::Cast(value) => {
                let (from, to) = value.ty.scalar().zip(expr.ty.scalar()).expect("casts are between scalars");
                let hides = operator::crosses_16_bits(from, to) && !self.constancy.is_constant(value);
                let value = if hides { self.opaque(value) } else { self.expr(value) };
                operator::cast(from, to, &self.module.user_type(&expr.ty), &value)
            }
            ExprKind::Select(parts) => {
                let [condition, yes, no] = [0, 1, 2].map(|part| self.operand(&parts[part]));
                if expr.ty.scalar().is_some_and(|scalar| !scalar.is_half()) {
                    return (format!("{condition} ? {yes} : {no}"), Some("?"));
                }
                format!("ks::copy_of({condition} ? {yes} : {no})")
            }
            ExprKind::Call(function, arguments) => {
                let mut arguments = self.list(arguments);
                arguments.extend(function.effects.guarded().then(|| "fault".into()));
                format!("{}({})", self.module.function(function), arguments.join(", "))
            }
            ExprKind::Aggregate(members) => {
                let members = self.list(members);
                self.module.aggregate(Namespace::User, &expr.ty, &members)
            }
            ExprKind::Repeat(element) => format!("ks::array_of<{}>({})", expr.ty.members().len(), self.expr(element)),
            ExprKind::Member(base, index) => self.operand(base) + &member_suffix(&base.ty, *index),
            ExprKind::Element(parts) => format!("{}.at[{}]", self.operand(&parts[0]), self.expr(&parts[1])),
            ExprKind::Tag(base) => {
                let Type::Enum(definition) = &base.ty else { unreachable!("only an enum has a tag") };
                self.part(base, definition.tag.expect("the validator found the tag").offset, &expr.ty)
            }
            ExprKind::Payload(base, field) => self.part(base, offset_of(*field, &base.ty), &expr.ty),
            ExprKind::WithPayload(parts, field) => {
                format!("ks::with_part<{}>({})", offset_of(*field, &expr.ty), self.list(&parts[..]).join(", "))
            }
            ExprKind::Access(parts, site) => self.access(&parts[0], &parts[1], &expr.ty, site.as_ref()),
        };
        (text, None)
    }

    fn part(&mut self, whole: &Expr, offset: usize, ty: &Type) -> String {
        format!("ks::part_of<{}, {offset}>({})", self.module.user_type(ty), self.expr(whole))
    }

    fn access(&mut self, base: &Expr, index: &Expr, result: &Type, site: Option<&Site>) -> String {
        let index = match &index.kind {
            ExprKind::Aggregate(parts) if !matches!(result, Type::View(..)) => {
                format!("{{{}}}", self.list(parts).join(", "))
            }
            _ => self.expr(index),
        };
        let function = match (&base.ty, result) {
            (Type::View(..), Type::View(..)) => "view_at",
            (Type::View(..), _) => "view_get",
            _ if site.is_some() => "window_get",
            _ => return format!("{}[{index}]", self.operand(base)),
        };
        format!("ks::{function}({}, {index}, fault, {})", self.expr(base), self.site(site.expect("a checked access")))
    }

    fn operation(&mut self, operation: Operation, operands: &[Expr], ty: &Type) -> Term {
        // Naming the type declares it. Support code may return a tuple that nothing else names.
        self.module.user_type(ty);
        let fast_math = self.function.identity.1.fast_math;
        let owner = operation.owner(operands.iter().map(|operand| &operand.ty), ty);
        let is_float = Class::of(owner) == Some(Class::Float);
        if let Some(fused) = (fast_math && is_float).then(|| contract(operation, operands)).flatten() {
            return self.operation(Operation::MulAdd, &fused, ty);
        }
        let first_variable = operands.iter().position(|operand| !self.constancy.is_constant(operand));
        let hidden = first_variable.filter(|_| operator::orders_signed_integers(operation, operands));
        let term = |(index, operand): (usize, &Expr)| match &operand.kind {
            _ if hidden == Some(index) => (self.opaque(operand), None),
            ExprKind::Operation(inner, parts) if operand.ty.scalar().is_some() => {
                let inner =
                    if is_float && operand.ty == *owner { operator::as_operand_of(operation, *inner) } else { *inner };
                self.operation(inner, parts, &operand.ty)
            }
            _ => self.term(operand),
        };
        let terms: Vec<Term> = operands.iter().enumerate().map(term).collect();
        match operator::spell(operation, owner, operands, fast_math, first_variable.is_none()) {
            Spelling::Function(name) => {
                let arguments: Vec<_> = terms.into_iter().map(|(text, _)| text).collect();
                (format!("{name}({})", arguments.join(", ")), None)
            }
            Spelling::Member(name) => (format!("{}.{name}", tightly_bound(&terms[0])), None),
            Spelling::Prefix(symbol) => (format!("{symbol}{}", tightly_bound(&terms[0])), Some("sign")),
            Spelling::Infix(symbol) => {
                let [left, right] = [0, 1].map(|side| match &terms[side] {
                    (text, Some(inner)) if !binds_first(inner, symbol, side == 0) => format!("({text})"),
                    (text, _) => text.clone(),
                });
                (format!("{left} {symbol} {right}"), Some(symbol))
            }
        }
    }

    /// Hides how a value was made from the optimiser. `support/integer.cuh` gives the reason.
    fn opaque(&mut self, expr: &Expr) -> String {
        format!("ks::opaque({})", self.expr(expr))
    }
}

fn offset_of(field: VariantField, ty: &Type) -> usize {
    field.find(ty).expect("the validator found the field").1.offset
}

/// An expression's text, and its outermost operator if it has one.
type Term = (String, Option<&'static str>);

/// A term's text, in parentheses unless it binds as tightly as a call does.
fn tightly_bound((text, operator): &Term) -> String {
    if operator.is_some() { format!("({text})") } else { text.clone() }
}

/// Whether a reader and the compiler both group `inner` before `outer` without parentheses.
fn binds_first(inner: &str, outer: &str, on_left: bool) -> bool {
    let level = |symbol| match symbol {
        "sign" => Some(4),
        "*" | "/" | "%" => Some(3),
        "+" | "-" => Some(2),
        "==" | "!=" | "<" | "<=" | ">" | ">=" => Some(1),
        "&&" | "||" => Some(0),
        _ => None,
    };
    match level(inner).zip(level(outer)) {
        Some((a, b)) if a != b => a > b,
        Some((a, _)) if a >= 2 => on_left,
        _ => on_left && inner == outer && level(inner) != Some(1),
    }
}

/// If a sum or difference of floats has a product on one side, gives the operands of the `mul_add` that replaces it
/// under fast math.
fn contract(operation: Operation, operands: &[Expr]) -> Option<[Expr; 3]> {
    let (Operation::Add | Operation::Sub, [left, right]) = (operation, operands) else {
        return None;
    };
    let factors = |expr: &Expr| match &expr.kind {
        ExprKind::Operation(Operation::Mul, factors) => Some([factors[0].clone(), factors[1].clone()]),
        _ => None,
    };
    let signed = |value: Expr| match operation {
        Operation::Sub => Expr::operation(Operation::Neg, vec![value], left.ty.clone()),
        _ => value,
    };
    let product_first = factors(left).map(|[a, b]| [a, b, signed(right.clone())]);
    product_first.or_else(|| factors(right).map(|[a, b]| [signed(a), b, left.clone()]))
}
