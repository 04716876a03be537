//! The validator's rules for expressions.

use std::sync::Arc;

use super::{Checked, Flaw, Validator, agree, ensure};
use crate::ir::{Expr, ExprKind, Function, needed_checks};
use crate::operations::Operation;
use crate::site::Site;
use crate::types::{Scalar, Type};

impl Validator<'_> {
    pub(super) fn typed(&self, expr: &Expr, expected: &Type) -> Checked {
        self.expr(expr)?;
        agree(expected, &expr.ty)
    }

    /// Checks an expression in a place where it must not be able to fail.
    pub(super) fn expr(&self, expr: &Expr) -> Checked {
        let can_fail = match &expr.kind {
            ExprKind::Call(function, _) => function.effects.guarded(),
            ExprKind::Access(_, site) => site.is_some(),
            _ => false,
        };
        ensure(!can_fail, Flaw::NestedFault)?;
        self.fallible(expr)
    }

    /// Checks the whole value of a `let`.
    pub(super) fn fallible(&self, expr: &Expr) -> Checked {
        let ty = &expr.ty;
        match &expr.kind {
            ExprKind::Constant(constant, _) => agree(&constant.ty, ty),
            ExprKind::Local(local) => agree(self.type_of(*local)?, ty),
            ExprKind::Operation(operation, operands) => self.operation(*operation, operands, ty),
            ExprKind::Cast(value) => {
                self.expr(value)?;
                ensure(value.ty.scalar().is_some() && ty.scalar().is_some(), Flaw::Malformed("a cast"))
            }
            ExprKind::Select(parts) => self.list(&parts[..], [&Type::BOOL, ty, ty].into_iter(), "a selection"),
            ExprKind::Call(callee, arguments) => self.call(callee, arguments, ty),
            ExprKind::Aggregate(members) => {
                let has_members = !matches!(ty, Type::Scalar(_) | Type::Enum(_) | Type::View(..) | Type::Window(..));
                ensure(has_members, Flaw::Malformed("an aggregate"))?;
                self.list(members, ty.members().iter(), "an aggregate")
            }
            ExprKind::Repeat(element) => match ty {
                Type::Array(expected, _) => self.typed(element, expected),
                _ => Err(Flaw::Malformed("a repetition")),
            },
            ExprKind::Member(base, index) => {
                self.expr(base)?;
                agree(&base.ty.member(*index).ok_or(Flaw::Malformed("a read of a member"))?, ty)
            }
            ExprKind::Element(parts) => {
                self.expr(&parts[0])?;
                self.typed(&parts[1], &Type::USIZE)?;
                match &parts[0].ty {
                    Type::Array(element, 1..) => agree(element, ty),
                    _ => Err(Flaw::Malformed("a read of an element")),
                }
            }
            ExprKind::Tag(base) => {
                self.expr(base)?;
                let tag = if let Type::Enum(definition) = &base.ty { definition.tag } else { None };
                agree(&Type::Scalar(tag.ok_or(Flaw::Malformed("a read of a tag"))?.read), ty)
            }
            ExprKind::Payload(base, field) => {
                self.expr(base)?;
                agree(&field.find(&base.ty).ok_or(Flaw::Malformed("a read of a variant's field"))?.1.ty, ty)
            }
            ExprKind::WithPayload(parts, field) => {
                self.typed(&parts[0], ty)?;
                self.typed(&parts[1], &field.find(ty).ok_or(Flaw::Malformed("a change of a variant's field"))?.1.ty)
            }
            ExprKind::Access(parts, site) => self.access(&parts[0], &parts[1], site.as_ref(), ty),
        }
    }

    fn list<'t>(&self, exprs: &[Expr], types: impl Iterator<Item = &'t Type> + Clone, what: &'static str) -> Checked {
        ensure(exprs.len() == types.clone().count(), Flaw::Malformed(what))?;
        exprs.iter().zip(types).try_for_each(|(expr, ty)| self.typed(expr, ty))
    }

    fn operation(&self, operation: Operation, operands: &[Expr], result: &Type) -> Checked {
        operands.iter().try_for_each(|operand| self.expr(operand))?;
        let owner = operation.owner(operands.iter().map(|operand| &operand.ty), result);
        let fits = operation.signature().is_some_and(|signature| {
            signature.operands.len() == operands.len()
                && signature.operands.iter().zip(operands).all(|(slot, operand)| slot.admits(&operand.ty, owner))
                && signature.result.admits(result, owner)
        });
        // An array's own methods are constants, so none of them is left in the IR.
        let is_defined = operation.is_defined_for(owner) && !matches!(owner, Type::Array(..));
        ensure(fits && is_defined, Flaw::BadSignature(operation))?;
        for check in needed_checks(operation, operands, result).filter(|check| !check.is_optional) {
            let is_refuted = self.refuted.iter().rev().any(|(predicate, tested)| {
                *predicate == check.predicate && tested.iter().zip(operands).all(|(a, b)| is_same_leaf(a, b))
            });
            ensure(is_refuted, Flaw::Unchecked { operation, predicate: check.predicate })?;
        }
        Ok(())
    }

    fn call(&self, callee: &Function, arguments: &[Expr], result: &Type) -> Checked {
        self.list(arguments, callee.parameter_types(), "a call")?;
        agree(&callee.result, result)?;
        callee.effects.sites.iter().try_for_each(|site| self.site(site))?;
        if callee.effects.open_loop { self.open_loop() } else { Ok(()) }
    }

    fn access(&self, base: &Expr, index: &Expr, site: Option<&Site>, result: &Type) -> Checked {
        self.expr(base)?;
        let malformed = Flaw::Malformed("an access");
        let (element, index_type, axes, needs_check) = match (&base.ty, result) {
            (Type::View(element, rank), Type::View(kept, remaining)) => {
                agree(element, kept)?;
                (result, Scalar::Usize, rank.checked_sub(*remaining).ok_or(malformed)?, true)
            }
            (Type::View(element, rank), _) => (&**element, Scalar::Usize, *rank, true),
            (Type::Window(element, rank), _) => {
                (&**element, Scalar::Isize, *rank, self.function.identity.1.check_radius)
            }
            _ => return Err(malformed),
        };
        agree(element, result)?;
        self.typed(index, &Type::Array(Arc::new(Type::Scalar(index_type)), axes))?;
        ensure(site.is_some() == needs_check, Flaw::WrongAccessCheck)?;
        site.map_or(Ok(()), |site| self.site(site))
    }
}

/// Lowering puts each operand of a checked operation in a local, unless it is a constant.
fn is_same_leaf(a: &Expr, b: &Expr) -> bool {
    match (&a.kind, &b.kind) {
        (ExprKind::Local(a), ExprKind::Local(b)) => a == b,
        (ExprKind::Constant(a, _), ExprKind::Constant(b, _)) => a == b,
        _ => false,
    }
}
