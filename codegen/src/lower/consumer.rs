//! `for`, and the methods that end a chain of iterators.

use super::operation::cast;
use super::option::{none, some};
use super::variant::{self, SOME};
use super::{Lowered, Lowerer, unsupported};
use crate::ir::{Expr, Stmt};
use crate::operations::Operation;
use crate::syntax::{self, Closure, Label, Line, Pattern, Search, Sequence, TypeIndex};
use crate::types::{Constant, Scalar, Type};

/// The label of a loop that comes from an iterator chain, to which the user cannot jump.
const NO_LABEL: Label = usize::MAX;

impl Lowerer<'_> {
    pub(super) fn for_loop(
        &mut self,
        label: Label,
        pattern: &Pattern,
        sequence: &Sequence,
        body: &syntax::Expr,
    ) -> Lowered {
        let started = self.start(sequence)?;
        self.consume(label, started, |this, item| {
            this.bind(pattern, item)?;
            this.expr(body).map(drop)
        })?;
        Ok(Expr::unit())
    }

    pub(super) fn accumulate(
        &mut self,
        operator: Operation,
        sequence: &Sequence,
        ty: TypeIndex,
        line: Line,
    ) -> Lowered {
        let ty = &self.description.types[ty];
        let initial = match (operator, ty.scalar()) {
            // std starts a float sum at -0.0, the one value that changes no other.
            (Operation::Add, Some(scalar)) if scalar.is_float() => Expr::scalar(scalar, 1 << (8 * scalar.size() - 1)),
            (_, Some(scalar)) => {
                cast(Expr::scalar(Scalar::U8, u64::from(operator == Operation::Mul)), &Type::Scalar(scalar))?
            }
            (_, None) => match ty {
                Type::Complex(part) => cast(
                    cast(Expr::scalar(Scalar::U8, u64::from(operator == Operation::Mul)), &Type::Scalar(*part))?,
                    ty,
                )?,
                _ => return unsupported(format!("kernels cannot accumulate `{ty}`; use `fold`")),
            },
        };
        let started = self.start(sequence)?;
        // The half crate accumulates in f32, and rounds once.
        let wide = if ty.scalar().is_some_and(Scalar::is_half) { &Type::Scalar(Scalar::F32) } else { ty };
        let initial = if wide != ty && operator == Operation::Add {
            Expr::scalar(Scalar::F32, 1 << 31)
        } else {
            cast(initial, wide)?
        };
        let total = self.define("total", initial);
        self.consume(NO_LABEL, started, |this, item| {
            let value = this.located_operator(operator, vec![this.read(total)?, cast(item, wide)?], line, false)?;
            this.write(total, value);
            Ok(())
        })?;
        cast(self.read(total)?, ty)
    }

    pub(super) fn fold(&mut self, sequence: &Sequence, initial: &syntax::Expr, closure: &Closure) -> Lowered {
        let started = self.start(sequence)?;
        let initial = self.expr(initial)?;
        let folded = self.define("folded", initial);
        self.consume(NO_LABEL, started, |this, item| {
            let value = this.apply(closure, vec![this.read(folded)?, item])?;
            this.write(folded, value);
            Ok(())
        })?;
        self.read(folded)
    }

    pub(super) fn count(&mut self, sequence: &Sequence) -> Lowered {
        let started = self.start(sequence)?;
        let count = self.define("count", Expr::usize(0));
        self.consume(NO_LABEL, started, |this, _| this.next_number(count).map(drop))?;
        self.read(count)
    }

    /// Lowers `min` or `max`. The items are integers or `bool`, so it does not matter which of two equal ones is kept.
    pub(super) fn extreme(&mut self, operation: Operation, sequence: &Sequence, ty: TypeIndex) -> Lowered {
        let (ty, started) = (&self.description.types[ty], self.start(sequence)?);
        let item_type = variant::field_types(ty, SOME).remove(0);
        let seen = self.define("seen", Expr::boolean(false));
        let best = self.define("best", Expr::constant(Constant::zero(item_type.clone())));
        self.consume(NO_LABEL, started, |this, item| {
            let item = this.share("next", item);
            let better = Expr::operation(operation, vec![this.read(best)?, item.clone()], item_type);
            this.write(best, Expr::select(this.read(seen)?, better, item));
            this.write(seen, Expr::boolean(true));
            Ok(())
        })?;
        Ok(Expr::select(self.read(seen)?, some(ty, self.read(best)?), none(ty)))
    }

    pub(super) fn search(&mut self, search: Search, sequence: &Sequence, closure: &Closure, ty: TypeIndex) -> Lowered {
        let (ty, started) = (&self.description.types[ty], self.start(sequence)?);
        let is_all = search == Search::All;
        let found = self.define("found", if *ty == Type::BOOL { Expr::boolean(is_all) } else { none(ty) });
        let count = (search == Search::Position).then(|| self.define("count", Expr::usize(0)));
        self.consume(NO_LABEL, started, |this, item| {
            let item = this.snapshot("candidate", item);
            let answer = match (search, count) {
                (_, Some(count)) => some(ty, this.next_number(count)?),
                (Search::Find, _) => some(ty, item.clone()),
                _ => Expr::boolean(!is_all),
            };
            let (holds, end) = (this.apply(closure, vec![item])?, this.exit(NO_LABEL).label);
            this.when(if is_all { holds.negated() } else { holds }, |this| {
                this.write(found, answer);
                this.diverge(Stmt::Break(end))
            })
        })?;
        self.read(found)
    }
}
