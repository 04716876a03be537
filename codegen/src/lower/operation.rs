//! Operators, methods, casts and calls, with the checks that Rust makes before them.

use super::{Lowered, Lowerer, Stop, unsupported};
use crate::ir::{Expr, ExprKind, Stmt};
use crate::operations::{CONVERSIONS, Class, Operation};
use crate::site::Failure;
use crate::syntax::{self, Line, TypeIndex};
use crate::types::{Scalar, Type};

pub(super) fn predicate(class: Class, name: &'static str, operands: Vec<Expr>) -> Expr {
    Expr { ty: Type::BOOL, kind: ExprKind::Operation(Operation { class, name }, operands) }
}

pub(super) fn logical(name: &'static str, operands: Vec<Expr>) -> Expr {
    predicate(Class::Bool, name, operands)
}

/// The literal `[]` has no element to take a type from, so it matches every empty array.
fn is_same_type(a: &Type, b: &Type) -> bool {
    match (a, b) {
        (Type::Array(a, length), Type::Array(b, other)) => length == other && (*length == 0 || is_same_type(a, b)),
        _ => a == b,
    }
}

pub(super) fn cast(value: Expr, ty: &Type) -> Lowered {
    match (&value.ty, ty) {
        (from, to) if is_same_type(from, to) => Ok(value),
        (Type::Scalar(_), Type::Scalar(to)) => match value.integer() {
            Some(integer) if to.is_integer() => Ok(Expr::scalar(*to, integer as u64)),
            _ => Ok(Expr { ty: ty.clone(), kind: ExprKind::Cast(Box::new(value)) }),
        },
        (Type::Scalar(from), Type::Complex(part)) if from == part => {
            Ok(Expr { ty: ty.clone(), kind: ExprKind::Aggregate(vec![value, Expr::scalar(*part, 0)]) })
        }
        (from, to) => unsupported(format!("kernels cannot convert `{from}` to `{to}`")),
    }
}

/// Arithmetic on integer constants whose result fits, so that `N - 1` is a constant loop bound, and negative float literals.
fn fold_constants(name: &str, operands: &[Expr]) -> Option<Expr> {
    let scalar = operands[0].ty.scalar()?;
    if let ("neg", ExprKind::Constant(constant, _), true) = (name, &operands[0].kind, scalar.is_float()) {
        return Some(Expr::scalar(scalar, constant.bits[0] ^ 1 << (8 * scalar.size() - 1)));
    }
    let value = match (name, operands[0].integer()?, operands.last()?.integer()?) {
        ("neg", a, _) => -a,
        ("add", a, b) => a + b,
        ("sub", a, b) => a - b,
        ("mul", a, b) => a.checked_mul(b)?,
        ("div", a, b) => a.checked_div(b)?,
        _ => return None,
    };
    let (least, greatest) = scalar.range();
    (least..=greatest).contains(&value).then(|| Expr::scalar(scalar, value as u64))
}

impl Lowerer<'_> {
    pub(super) fn operator(&mut self, name: &'static str, operands: Vec<Expr>, line: Line) -> Lowered {
        self.located_operator(name, operands, line, true)
    }

    pub(super) fn located_operator(
        &mut self,
        name: &'static str,
        operands: Vec<Expr>,
        line: Line,
        tracked: bool,
    ) -> Lowered {
        if let Some(constant) = fold_constants(name, &operands) {
            return Ok(constant);
        }
        let complex = operands.iter().find(|operand| matches!(operand.ty, Type::Complex(_)));
        let ty = complex.unwrap_or(&operands[0]).ty.clone();
        if matches!(name, "eq" | "ne") && matches!(ty, Type::Tuple(_) | Type::Array(..) | Type::Complex(_)) {
            let equal = self.members_equal(operands, line)?;
            return Ok(if name == "eq" { equal } else { logical("not", vec![equal]) });
        }
        let class = Class::of(&ty).filter(|_| operands.iter().all(|operand| Class::of(&operand.ty).is_some()));
        let Some(class) = class else {
            return unsupported(format!(
                "kernels cannot use the `{name}` operator of `{ty}`; call a `#[helper]` instead"
            ));
        };
        let operation = Operation { class, name };
        let result = if operation.is_comparison() { Type::BOOL } else { ty };
        self.checked(operation, operands, result, line, tracked)
    }

    fn members_equal(&mut self, operands: Vec<Expr>, line: Line) -> Lowered {
        let sides: Vec<_> = operands.into_iter().map(|side| self.share("side", side)).collect();
        let mut all = None;
        for index in 0..sides[0].ty.members().len() {
            let equal = self.operator("eq", sides.iter().map(|side| side.member(index)).collect(), line)?;
            all = Some(match all {
                Some(earlier) => logical("and", vec![earlier, equal]),
                None => equal,
            });
        }
        Ok(all.unwrap_or(Expr::boolean(true)))
    }

    pub(super) fn method(
        &mut self,
        name: &'static str,
        operands: &[syntax::Expr],
        result: TypeIndex,
        line: Line,
    ) -> Lowered {
        let mut operands = self.operands(operands)?;
        let result = self.description.types[result].clone();
        match (name, &operands[..]) {
            (_, [_]) if CONVERSIONS.contains(&name) => return cast(operands.remove(0), &result),
            ("new", _) if matches!(result, Type::Complex(_)) => {
                return Ok(Expr { ty: result, kind: ExprKind::Aggregate(operands) });
            }
            ("len", [Expr { ty: Type::Array(_, length), .. }]) => return Ok(Expr::usize(*length)),
            ("is_empty", [Expr { ty: Type::Array(_, length), .. }]) => return Ok(Expr::boolean(*length == 0)),
            ("at", [view, index]) if matches!(view.ty, Type::View(..)) => {
                return Ok(self.access(view.clone(), index.clone(), result, line));
            }
            _ => {}
        }
        let owner = operands.first().filter(|_| name != "from_bits").map_or(&result, |receiver| &receiver.ty);
        match Class::with_method(owner, name) {
            Some(class) => self.checked(Operation { class, name }, operands, result, line, true),
            None => {
                unsupported(format!("kernels cannot call `{name}` of `{owner}`; write it as a `#[helper]` function"))
            }
        }
    }

    /// Applies an operation, after the checks that constants cannot settle.
    fn checked(
        &mut self,
        operation: Operation,
        mut operands: Vec<Expr>,
        ty: Type,
        line: Line,
        tracked: bool,
    ) -> Lowered {
        let signed = operands[0].ty.scalar().is_some_and(Scalar::is_signed);
        let needed = |overflow_checks| {
            let mut checks = operation.checks(signed, overflow_checks);
            checks.retain(|check| !is_ruled_out(check.predicate, &operands));
            checks
        };
        let (with, without) = (needed(true), needed(false));
        let is_optional = with.len() != without.len();
        let checks = if is_optional && self.checks_overflow(operation, !tracked)? { with } else { without };
        let through_trait = self.description.syntax.borrows || !self.description.type_arguments.is_empty();
        if !checks.is_empty() {
            operands = operands.into_iter().map(|operand| self.share("operand", operand)).collect();
        }
        for check in checks {
            let site = self.site(check.failure, line, tracked && operation.tracks_caller(through_trait));
            let fails = predicate(operation.class, check.predicate, operands.clone());
            self.statements.push(Stmt::Require(logical("not", vec![fails]), site, None));
            self.spend(2);
        }
        self.spend(operation.cost());
        self.effects.approximate |= self.mode.fast_math || operation.is_approximate();
        Ok(Expr { ty, kind: ExprKind::Operation(operation, operands) })
    }

    /// Reads through a view or window.
    pub(super) fn access(&mut self, base: Expr, index: Expr, ty: Type, line: Line) -> Expr {
        let site = match base.ty {
            Type::View(..) => Some(self.site(Failure::ViewIndex, line, true)),
            _ => self.mode.check_radius.then(|| self.site(Failure::Radius, line, true)),
        };
        self.spend(if site.is_some() { 20 } else { 1 });
        let value = Expr { ty, kind: ExprKind::Access(Box::new([base, index]), site) };
        if site.is_some() { self.snapshot("item", value) } else { value }
    }

    pub(super) fn call(&mut self, callee: usize, arguments: &[syntax::Expr]) -> Lowered {
        let arguments = self.operands(arguments)?;
        let function =
            self.program.function(&self.description.callees[callee](), self.mode).map_err(Stop::Unsupported)?;
        if function.result.lanes().iter().any(|lane| matches!(lane, Type::Window(..))) {
            return unsupported(format!("`{}` returns a window; return the values read from it", function.name));
        }
        for site in &function.effects.sites {
            self.record(*site);
        }
        self.effects.open_loop |= function.effects.open_loop;
        self.spend(function.effects.cost);
        self.effects.approximate |= function.effects.approximate;
        let guarded = function.effects.guarded();
        let value = Expr { ty: function.result.clone(), kind: ExprKind::Call(function, arguments) };
        Ok(if guarded { self.snapshot("returned", value) } else { value })
    }
}

/// Whether constant operands show that a check's predicate is false.
fn is_ruled_out(predicate: &str, operands: &[Expr]) -> bool {
    let number = |operand: &Expr| match (&operand.kind, operand.ty.scalar()) {
        (ExprKind::Constant(constant, _), Some(Scalar::F32)) => Some(f32::from_bits(constant.bits[0] as u32).into()),
        (ExprKind::Constant(constant, _), Some(Scalar::F64)) => Some(f64::from_bits(constant.bits[0])),
        _ => operand.integer().map(|integer| integer as f64),
    };
    let second = operands.get(1).and_then(number);
    match predicate {
        "divides_by_zero" => second.is_some_and(|divisor| divisor != 0.0),
        "div_overflows" => second.is_some_and(|divisor| divisor != -1.0),
        "shift_overflows" => is_below(&operands[1], 8 * operands[0].ty.size()),
        "bounds_cross" => second.zip(number(&operands[2])).is_some_and(|(low, high)| low < high),
        _ => false,
    }
}

/// Whether an integer's own form keeps it in `0..limit`, as that of `i & 7` or `i % N` does.
pub(super) fn is_below(value: &Expr, limit: usize) -> bool {
    let (limit, signed) = (limit as i128, value.ty.scalar().is_some_and(Scalar::is_signed));
    let ExprKind::Operation(Operation { class: Class::Integer, name }, operands) = &value.kind else {
        return value.integer().is_some_and(|value| (0..limit).contains(&value));
    };
    match (*name, operands.get(1).and_then(Expr::integer)) {
        ("bitand", Some(mask)) => (0..limit).contains(&mask),
        ("min", Some(greatest)) => !signed && greatest < limit,
        ("rem", Some(divisor)) => !signed && (1..=limit).contains(&divisor),
        _ => false,
    }
}
