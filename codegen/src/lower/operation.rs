//! Operators, methods, casts and calls, with the checks that Rust makes before them.

use super::{Lowered, Lowerer, unsupported};
use crate::ir::{Expr, ExprKind, Section, Stmt, needed_checks};
use crate::operations::{Class, Form, Operation};
use crate::site::Failure;
use crate::syntax::{self, Line, TypeIndex};
use crate::types::Type;

pub(super) fn cast(value: Expr, ty: &Type) -> Lowered {
    match (&value.ty, ty) {
        (from, to) if from.agrees_with(to) => Ok(value),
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

/// Works out arithmetic on integer constants if the result fits its type, so that a loop bound such as `N - 1` is a
/// constant. It also turns the negation of a float constant into a constant.
fn fold_constants(operator: Operation, operands: &[Expr]) -> Option<Expr> {
    let scalar = operands[0].ty.scalar()?;
    if let (Operation::Neg, ExprKind::Constant(constant, _), true) = (operator, &operands[0].kind, scalar.is_float()) {
        return Some(Expr::scalar(scalar, constant.bits[0] ^ 1 << (8 * scalar.size() - 1)));
    }
    let value = match (operator, operands[0].integer()?, operands.last()?.integer()?) {
        (Operation::Neg, a, _) => -a,
        (Operation::Add, a, b) => a + b,
        (Operation::Sub, a, b) => a - b,
        (Operation::Mul, a, b) => a.checked_mul(b)?,
        (Operation::Div, a, b) => a.checked_div(b)?,
        _ => return None,
    };
    let (least, greatest) = scalar.range();
    (least..=greatest).contains(&value).then(|| Expr::scalar(scalar, value as u64))
}

impl Lowerer<'_> {
    pub(super) fn operator(&mut self, operator: Operation, operands: Vec<Expr>, line: Line) -> Lowered {
        self.located_operator(operator, operands, line, true)
    }

    /// `tracked` is false if the operator is called inside std, as by `sum`, so that its panic cannot name the user's
    /// line.
    pub(super) fn located_operator(
        &mut self,
        operator: Operation,
        operands: Vec<Expr>,
        line: Line,
        tracked: bool,
    ) -> Lowered {
        if let Some(constant) = fold_constants(operator, &operands) {
            return Ok(constant);
        }
        let ty = operator.owner(operands.iter().map(|operand| &operand.ty), &operands[0].ty).clone();
        let has_members =
            matches!(ty, Type::Tuple(_) | Type::Array(..) | Type::Complex(_) | Type::Struct(_) | Type::Enum(_));
        if has_members && matches!(operator, Operation::Eq | Operation::Ne) {
            let equal = self.members_equal(operands, line)?;
            return Ok(if operator == Operation::Eq { equal } else { equal.negated() });
        }
        if !operator.is_defined_for(&ty) || operands.iter().any(|operand| Class::of(&operand.ty).is_none()) {
            let name = operator.name();
            return unsupported(format!(
                "kernels cannot use the `{name}` operator of `{ty}`; call a `#[helper]` instead"
            ));
        }
        let result = if operator.is_comparison() { Type::BOOL } else { ty };
        self.checked(operator, operands, result, line, tracked)
    }

    fn members_equal(&mut self, operands: Vec<Expr>, line: Line) -> Lowered {
        let sides: Vec<_> = operands.into_iter().map(|side| self.share("side", side)).collect();
        if let Type::Enum(definition) = &sides[0].ty {
            return self.enums_equal(definition, [&sides[0], &sides[1]], line);
        }
        self.all_equal([sides[0].members(), sides[1].members()], line)
    }

    pub(super) fn all_equal(&mut self, [left, right]: [Vec<Expr>; 2], line: Line) -> Lowered {
        let mut all = None;
        for (left, right) in left.into_iter().zip(right) {
            let equal = self.operator(Operation::Eq, vec![left, right], line)?;
            all = Some(match all {
                Some(earlier) => Expr::predicate(Operation::And, vec![earlier, equal]),
                None => equal,
            });
        }
        Ok(all.unwrap_or(Expr::boolean(true)))
    }

    pub(super) fn method(
        &mut self,
        method: Operation,
        operands: &[syntax::Expr],
        result: TypeIndex,
        line: Line,
    ) -> Lowered {
        let result = self.description.types[result].clone();
        match method.form() {
            Form::Checked(operation) => return self.checked_or_none(operation, operands, &result),
            Form::Optional => return self.option_method(method, operands, &result),
            Form::OverElements => return self.array_method(method, operands, line),
            _ => {}
        }
        let mut operands = self.operands(operands)?;
        match (method, &operands[..]) {
            (_, [_]) if method.form() == Form::Conversion => return cast(operands.remove(0), &result),
            (Operation::New, _) if matches!(result, Type::Complex(_)) => {
                return Ok(Expr { ty: result, kind: ExprKind::Aggregate(operands) });
            }
            (Operation::Len, [Expr { ty: Type::Array(_, length), .. }]) => return Ok(Expr::usize(*length)),
            (Operation::IsEmpty, [Expr { ty: Type::Array(_, length), .. }]) => return Ok(Expr::boolean(*length == 0)),
            (Operation::At, [view, index]) if matches!(view.ty, Type::View(..)) => {
                return Ok(self.access(view.clone(), index.clone(), result, line));
            }
            (Operation::Radius, [Expr { ty: Type::Window(_, rank), .. }]) if self.mode.check_radius => {
                let distances = self.mode.radius[3 - rank..].iter().copied().map(Expr::usize).collect();
                return Ok(Expr { ty: result, kind: ExprKind::Aggregate(distances) });
            }
            (Operation::Radius, _) => {
                return unsupported("it asks for a radius, and states none; write `#[stencil(radius = R)]`".into());
            }
            (Operation::Position, _) => self.effects.reads_position = true,
            (Operation::Shape, [Expr { ty: Type::Window(..), .. }]) => self.effects.reads_window_shape = true,
            _ => {}
        }
        let owner = method.owner(operands.iter().take(1).map(|receiver| &receiver.ty), &result);
        // If the type has no such method of its own, the call is of some trait's.
        if method.form() != Form::Method || !method.is_defined_for(owner) {
            let name = method.name();
            return unsupported(format!(
                "kernels cannot call `{name}` of `{owner}`; write it as a `#[helper]` function"
            ));
        }
        let is_of_window = matches!(operands[..], [Expr { ty: Type::Window(..), .. }]);
        let value = self.checked(method, operands, result, line, true)?;
        Ok(match self.mode.section {
            Some(section) if is_of_window => self.in_whole_array(method, value, section),
            _ => value,
        })
    }

    /// Turns a window's position or shape in a section into that in the whole array.
    fn in_whole_array(&mut self, method: Operation, coordinates: Expr, section: Section) -> Expr {
        let coordinates = self.share("coordinates", coordinates);
        let mut members = coordinates.members();
        members[0] = match method {
            Operation::Position => {
                let operands = vec![members[0].clone(), Expr::usize(section.start)];
                Expr::operation(Operation::WrappingAdd, operands, Type::USIZE)
            }
            _ => Expr::usize(section.length),
        };
        Expr { ty: coordinates.ty, kind: ExprKind::Aggregate(members) }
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
        let mut checks: Vec<_> = needed_checks(operation, &operands, &ty).collect();
        if checks.iter().any(|check| check.is_optional) && !self.checks_overflow(operation, !tracked)? {
            checks.retain(|check| !check.is_optional);
        }
        let through_trait = self.description.syntax.borrows || !self.description.type_arguments.is_empty();
        if !checks.is_empty() {
            operands = operands.into_iter().map(|operand| self.share("operand", operand)).collect();
        }
        for check in checks {
            let site = self.site(check.failure, line, tracked && operation.tracks_caller(through_trait));
            let fails = Expr::predicate(check.predicate, operands.clone());
            self.statements.push(Stmt::Require(fails.negated(), site, None));
            self.spend(2);
        }
        self.spend(operation.cost());
        self.effects.approximate |= self.mode.fast_math || operation.is_approximate();
        Ok(Expr::operation(operation, operands, ty))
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
}
