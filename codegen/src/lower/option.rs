//! The methods that give an `Option` or take one apart, and the operator `?`.

use super::variant::{self, NONE, SOME};
use super::{Lowered, Lowerer, unsupported};
use crate::ir::{Expr, needed_checks};
use crate::operations::Operation;
use crate::syntax::{self, Label, TypeIndex};
use crate::types::{Constant, Type};

pub(super) fn none(ty: &Type) -> Expr {
    variant::build(ty, NONE, Vec::new())
}

pub(super) fn some(ty: &Type, payload: Expr) -> Expr {
    variant::build(ty, SOME, vec![payload])
}

fn is_some(option: &Expr) -> Expr {
    variant::test(option, SOME).expect("an option has two variants")
}

fn payload(option: &Expr) -> Expr {
    variant::fields(option, SOME).remove(0)
}

impl Lowerer<'_> {
    pub(super) fn question_mark(&mut self, option: &syntax::Expr, closure: Option<(Label, TypeIndex)>) -> Lowered {
        let option = self.expr(option)?;
        let option = self.snapshot("option", option);
        self.when(is_some(&option).negated(), |this| match closure {
            Some((label, ty)) => this.break_to(label, none(&this.description.types[ty])),
            None => this.return_value(none(&this.description.result)),
        })?;
        Ok(payload(&option))
    }

    /// Lowers a method such as `checked_add`, from the checks of the operation that would panic.
    pub(super) fn checked_or_none(&mut self, operation: Operation, operands: &[syntax::Expr], ty: &Type) -> Lowered {
        let mut operands: Vec<_> =
            self.operands(operands)?.into_iter().map(|operand| self.share("operand", operand)).collect();
        let number = variant::field_types(ty, SOME).remove(0);
        // An unsigned integer has no `-`, but it does have `checked_neg`.
        let operation = if operation == Operation::Neg {
            operands.insert(0, Expr::scalar(number.scalar().expect("an integer"), 0));
            Operation::Sub
        } else {
            operation
        };
        let checks = needed_checks(operation, &operands, &number);
        let failures: Vec<_> = checks.map(|check| Expr::predicate(check.predicate, operands.clone())).collect();
        self.spend(operation.cost());
        self.unless_any(&failures, some(ty, Expr::operation(operation, operands, number)))
    }

    fn unless_any(&mut self, failures: &[Expr], value: Expr) -> Lowered {
        let [failure, rest @ ..] = failures else { return Ok(self.snapshot("checked", value)) };
        let none = none(&value.ty);
        self.branch(failure.clone(), |_| Ok(none), |this| this.unless_any(rest, value))
    }

    pub(super) fn option_method(&mut self, method: Operation, operands: &[syntax::Expr], ty: &Type) -> Lowered {
        let is_eager = |operand: &&syntax::Expr| !matches!(operand, syntax::Expr::Closure(_));
        let count = match method {
            Operation::Unwrap | Operation::Expect => 1,
            _ => operands.iter().take_while(is_eager).count(),
        };
        let (eager, lazy) = operands.split_at(count);
        let values = self.arguments(eager, if method.changes_receiver() { &[0] } else { &[] })?;
        // A closure may assign to the variables that the values were read from.
        let kept: Vec<_> = values.iter().map(|value| self.snapshot("operand", value.clone())).collect();
        let (receiver, other) = (&kept[0], || kept[1].clone());
        let invoke = |this: &mut Self, index: usize, arguments: Vec<Expr>| match lazy.get(index) {
            Some(syntax::Expr::Closure(closure)) => this.apply(closure, arguments),
            _ => unsupported(format!("`{}` needs a closure", method.name())),
        };
        let mapped = |this: &mut Self| invoke(this, lazy.len().wrapping_sub(1), vec![payload(receiver)]);
        let (fallback, nothing) = (|this: &mut Self| invoke(this, 0, Vec::new()), |_: &mut Self| Ok(none(ty)));
        match (method, &receiver.ty) {
            (Operation::Map, Type::Array(..)) => {
                return self.fill(ty, |this, index| invoke(this, 0, vec![receiver.element(index)]));
            }
            (Operation::Then, _) => {
                return self.branch(receiver.clone(), |this| Ok(some(ty, fallback(this)?)), nothing);
            }
            (Operation::ThenSome, _) => return Ok(Expr::select(receiver.clone(), some(ty, other()), none(ty))),
            _ => {}
        }
        let (holds, both) = (is_some(receiver), |a, b| Expr::predicate(Operation::And, vec![a, b]));
        self.spend(1);
        match method {
            Operation::IsSome => Ok(holds),
            Operation::IsNone => Ok(holds.negated()),
            Operation::IsSomeAnd => self.branch(holds, mapped, |_| Ok(Expr::boolean(false))),
            Operation::IsNoneOr => self.branch(holds, mapped, |_| Ok(Expr::boolean(true))),
            Operation::Unwrap | Operation::Expect => {
                self.when(holds.negated(), |this| this.expr(lazy.last().expect("the macros add the panic")))?;
                Ok(payload(receiver))
            }
            Operation::UnwrapOr => Ok(Expr::select(holds, payload(receiver), other())),
            Operation::UnwrapOrDefault => {
                Ok(Expr::select(holds, payload(receiver), Expr::constant(Constant::zero(ty.clone()))))
            }
            Operation::UnwrapOrElse => self.branch(holds, |_| Ok(payload(receiver)), fallback),
            Operation::Map => self.branch(holds, |this| Ok(some(ty, mapped(this)?)), nothing),
            Operation::MapOr => self.branch(holds, mapped, |_| Ok(other())),
            Operation::MapOrElse => self.branch(holds, mapped, fallback),
            Operation::AndOption => Ok(Expr::select(holds, other(), none(ty))),
            Operation::AndThen => self.branch(holds, mapped, nothing),
            Operation::OrOption => Ok(Expr::select(holds, receiver.clone(), other())),
            Operation::OrElse => self.branch(holds, |_| Ok(receiver.clone()), fallback),
            Operation::XorOption => {
                Ok(Expr::select(holds, Expr::select(is_some(&other()), none(ty), receiver.clone()), other()))
            }
            Operation::Filter => {
                self.branch(holds, |this| Ok(Expr::select(mapped(this)?, receiver.clone(), none(ty))), nothing)
            }
            Operation::Zip => {
                let pair = Expr::tuple(vec![payload(receiver), payload(&other())]);
                Ok(Expr::select(both(holds, is_some(&other())), some(ty, pair), none(ty)))
            }
            Operation::Copied => Ok(receiver.clone()),
            Operation::Flatten => Ok(Expr::select(holds, payload(receiver), none(ty))),
            Operation::Take | Operation::Replace => {
                self.store(values[0].clone(), if method == Operation::Take { none(ty) } else { some(ty, other()) });
                Ok(receiver.clone())
            }
            _ => unreachable!("`{}` is not a method of `Option`", method.name()),
        }
    }
}
