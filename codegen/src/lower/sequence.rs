//! `for` loops and iterator chains, which both become one counted loop.

use super::control::LOOP_COST;
use super::operation::cast;
use super::{Lowered, Lowerer, unsupported};
use crate::ir::{Expr, ExprKind, LabelId, LocalId, Range, Stmt, Stride};
use crate::operations::Operation;
use crate::site::Failure;
use crate::syntax::{self, Adaptor, Closure, Label, Line, Pattern, Sequence, Source, TypeIndex};
use crate::types::{Scalar, Type};

/// The label of a loop that comes from an iterator chain, to which the user cannot jump.
const NO_LABEL: Label = usize::MAX;

/// An iterator whose source has been evaluated.
struct Started {
    range: Range,
    /// The array that the range indexes, if any.
    array: Option<Expr>,
}

impl Lowerer<'_> {
    pub(super) fn for_loop(
        &mut self,
        label: Label,
        pattern: &Pattern,
        sequence: &Sequence,
        body: &syntax::Expr,
    ) -> Lowered {
        let started = self.start(sequence)?;
        self.consume(label, sequence, started, |this, item| {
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
        self.consume(NO_LABEL, sequence, started, |this, item| {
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
        self.consume(NO_LABEL, sequence, started, |this, item| {
            let value = this.apply(closure, vec![this.read(folded)?, item])?;
            this.write(folded, value);
            Ok(())
        })?;
        self.read(folded)
    }

    fn apply(&mut self, closure: &Closure, arguments: Vec<Expr>) -> Lowered {
        for (pattern, argument) in closure.parameters.iter().zip(arguments) {
            self.bind(pattern, argument)?;
        }
        self.expr(&closure.body)
    }

    fn start(&mut self, sequence: &Sequence) -> Lowered<Started> {
        let (start, end, inclusive, array) = match &sequence.source {
            Source::Range { bounds, inclusive } => {
                let [start, end] = self.operands(*bounds)?.try_into().expect("a range has two bounds");
                (self.snapshot("start", start), self.snapshot("end", end), *inclusive, None)
            }
            Source::Array(array) => {
                let array = self.expr(array)?;
                let Type::Array(_, length) = array.ty else {
                    return unsupported(format!("kernels cannot loop over `{}`; loop over a range", array.ty));
                };
                (Expr::usize(0), Expr::usize(length), false, Some(self.snapshot("items", array)))
            }
        };
        let mut strides = Vec::new();
        for stride in sequence.strides {
            strides.push(match stride {
                syntax::Stride::Reverse => Stride::Reverse,
                syntax::Stride::StepBy(step, line) => Stride::StepBy(self.step(step, *line)?),
            });
        }
        let open = start.integer().is_none() || end.integer().is_none();
        Ok(Started { range: Range { start, end, inclusive, strides, open }, array })
    }

    fn step(&mut self, step: &syntax::Expr, line: Line) -> Lowered {
        let step = self.expr(step)?;
        let step = self.snapshot("step", step);
        if step.integer().is_none_or(|step| step == 0) {
            let site = self.site(Failure::Argument, line, false);
            let positive = Expr::predicate(Operation::Ne, vec![step.clone(), Expr::usize(0)]);
            self.statements.push(Stmt::Require(positive, site, None));
        }
        Ok(step)
    }

    /// Builds the loop, which passes each item through the adaptors and then to `each`.
    fn consume(
        &mut self,
        source: Label,
        sequence: &Sequence,
        Started { range, array }: Started,
        each: impl FnOnce(&mut Self, Expr) -> Lowered<()>,
    ) -> Lowered<()> {
        if let Some(Expr { ty: Type::Array(_, 0), .. }) = array {
            return Ok(());
        }
        let counter = self.new_local("counter", Some(range.start.ty.clone()));
        let numbering =
            |adaptor: &Adaptor| matches!(adaptor, Adaptor::Enumerate).then(|| self.define("count", Expr::usize(0)));
        let counts: Vec<_> = sequence.adaptors.iter().map(numbering).collect();
        let (exit, body) = self.breakable(source, |this, label| {
            let mut item = this.read(counter)?;
            if let Some(array) = array {
                let Type::Array(element, _) = &array.ty else { unreachable!("checked when it started") };
                item = Expr { ty: (**element).clone(), kind: ExprKind::Element(Box::new([array, item])) };
            }
            for (adaptor, count) in sequence.adaptors.iter().zip(counts) {
                item = this.adapt(adaptor, item, count, label)?;
            }
            each(this, item)
        })?;
        self.effects.open_loop |= range.open;
        self.spend(LOOP_COST);
        self.statements.push(Stmt::For(exit.label, counter, Box::new(range), body));
        Ok(())
    }

    fn adapt(&mut self, adaptor: &Adaptor, item: Expr, count: Option<LocalId>, label: LabelId) -> Lowered {
        let item = self.share("next", item);
        match adaptor {
            Adaptor::Map(closure) => self.apply(closure, vec![item]),
            Adaptor::Filter(closure) => {
                let item = self.snapshot("candidate", item);
                let keep = self.apply(closure, vec![item.clone()])?;
                self.statements.push(Stmt::If(keep.negated(), vec![Stmt::Continue(label)], Vec::new()));
                Ok(item)
            }
            Adaptor::Enumerate => {
                let count = count.expect("declared before the loop");
                let number = self.snapshot("number", self.read(count)?);
                let next = Expr::operation(Operation::Add, vec![number.clone(), Expr::usize(1)], Type::USIZE);
                self.write(count, next);
                Ok(Expr::tuple(vec![number, item]))
            }
        }
    }
}
