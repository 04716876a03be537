//! Turns a chain of iterators into one counted loop.
//!
//! The start of the chain decides what the loop counts. The adaptors after that see each item inside the loop.

use super::control::LOOP_COST;
use super::indexed::Items;
use super::{Lowered, Lowerer, unsupported};
use crate::ir::{Expr, LabelId, LocalId, Range, Stmt, Stride};
use crate::operations::Operation;
use crate::site::Failure;
use crate::syntax::{self, Adaptor, Closure, Label, Line, Sequence, Source};
use crate::types::Type;

/// An iterator whose source and arguments have been evaluated.
pub(super) struct Started<'s> {
    range: Range,
    /// How the loop's counter becomes an item. With none, the counter is the item.
    items: Option<Items>,
    stages: Vec<Stage<'s>>,
}

/// An adaptor that works inside the loop.
enum Stage<'s> {
    Map(&'s Closure),
    Filter(&'s Closure),
    Enumerate,
    Skip(Expr),
    Take(Expr),
}

fn range(start: Expr, end: Expr, inclusive: bool) -> Range {
    let open = start.integer().is_none() || end.integer().is_none();
    Range { start, end, inclusive, strides: Vec::new(), open }
}

impl Lowerer<'_> {
    pub(super) fn start<'s>(&mut self, sequence: &'s Sequence) -> Lowered<Started<'s>> {
        let leading = |test: fn(&&Adaptor) -> bool| sequence.adaptors.iter().take_while(test).count();
        let strides = leading(|adaptor| matches!(adaptor, Adaptor::Reverse | Adaptor::StepBy(..)));
        let plain = leading(|adaptor| !matches!(adaptor, Adaptor::Map(_) | Adaptor::Filter(_)));
        let (mut range, mut items) = self.source(&sequence.source)?;
        // A range of the IR takes strides itself. Other adaptors need each item as a function of its index.
        let taken = if sequence.adaptors[strides..plain].iter().all(|adaptor| matches!(adaptor, Adaptor::Enumerate)) {
            for adaptor in &sequence.adaptors[..strides] {
                range.strides.push(match adaptor {
                    Adaptor::StepBy(step, line) => Stride::StepBy(self.step(step, *line)?),
                    _ => Stride::Reverse,
                });
            }
            strides
        } else {
            let indexed = self.indexed(range, items, &sequence.adaptors[..plain])?;
            range = self::range(Expr::usize(0), self.length(&indexed), false);
            items = Some(indexed.items);
            plain
        };
        let mut stages = Vec::new();
        for adaptor in &sequence.adaptors[taken..] {
            stages.push(match adaptor {
                Adaptor::Map(closure) => Stage::Map(closure),
                Adaptor::Filter(closure) => Stage::Filter(closure),
                Adaptor::Enumerate => Stage::Enumerate,
                Adaptor::Skip(count) => Stage::Skip(self.evaluated("skipped", count)?),
                Adaptor::Take(count) => Stage::Take(self.evaluated("taken", count)?),
                Adaptor::Reverse | Adaptor::StepBy(..) | Adaptor::Zip(_) => unreachable!("it follows no closure"),
            });
        }
        Ok(Started { range, items, stages })
    }

    pub(super) fn evaluated(&mut self, name: &'static str, expr: &syntax::Expr) -> Lowered {
        let value = self.expr(expr)?;
        Ok(self.snapshot(name, value))
    }

    pub(super) fn source(&mut self, source: &Source) -> Lowered<(Range, Option<Items>)> {
        let (elements, line) = match source {
            Source::Range { bounds, inclusive } => {
                let [start, end] = self.operands(*bounds)?.try_into().expect("a range has two bounds");
                return Ok((range(self.snapshot("start", start), self.snapshot("end", end), *inclusive), None));
            }
            Source::Elements(elements, line) => (self.evaluated("items", elements)?, *line),
        };
        let length = match &elements.ty {
            Type::Array(_, length) => Expr::usize(*length),
            Type::View(_, 1) => {
                self.snapshot("end", Expr::operation(Operation::Len, vec![elements.clone()], Type::USIZE))
            }
            ty => return unsupported(format!("kernels cannot loop over `{ty}`; loop over a range")),
        };
        Ok((range(Expr::usize(0), length, false), Some(Items::Elements(elements, line))))
    }

    pub(super) fn step(&mut self, step: &syntax::Expr, line: Line) -> Lowered {
        let step = self.evaluated("step", step)?;
        if step.integer().is_none_or(|step| step == 0) {
            let site = self.site(Failure::Argument, line, false);
            let positive = Expr::predicate(Operation::Ne, vec![step.clone(), Expr::usize(0)]);
            self.statements.push(Stmt::Require(positive, site, None));
        }
        Ok(step)
    }

    /// Builds the loop, which passes each item through the stages and then to `each`.
    pub(super) fn consume(
        &mut self,
        source: Label,
        Started { range, items, stages }: Started,
        each: impl FnOnce(&mut Self, Expr) -> Lowered<()>,
    ) -> Lowered<()> {
        if items.as_ref().is_some_and(Items::reads_empty_array) {
            return Ok(());
        }
        let counter = self.new_local("counter", Some(range.start.ty.clone()));
        let counts_items = |stage: &Stage| !matches!(stage, Stage::Map(_) | Stage::Filter(_));
        let counts: Vec<_> =
            stages.iter().map(|stage| counts_items(stage).then(|| self.define("count", Expr::usize(0)))).collect();
        let (exit, body) = self.breakable(source, |this, label| {
            // Once `take` has had its items, it asks the closures before it for no more.
            for (stage, count) in stages.iter().zip(&counts) {
                if let (Stage::Take(limit), Some(count)) = (stage, count) {
                    let is_full = Expr::predicate(Operation::Eq, vec![this.read(*count)?, limit.clone()]);
                    this.when(is_full, |this| this.diverge(Stmt::Break(label)))?;
                }
            }
            let mut item = this.read(counter)?;
            if let Some(items) = &items {
                item = this.item(items, item)?;
            }
            for (stage, count) in stages.iter().zip(counts) {
                item = this.adapt(stage, item, count, label)?;
            }
            each(this, item)
        })?;
        self.effects.open_loop |= range.open;
        self.spend(LOOP_COST);
        self.statements.push(Stmt::For(exit.label, counter, Box::new(range), body));
        Ok(())
    }

    /// Adds one to a count, and gives what it was before.
    pub(super) fn next_number(&mut self, count: LocalId) -> Lowered {
        let number = self.snapshot("number", self.read(count)?);
        self.write(count, Expr::operation(Operation::Add, vec![number.clone(), Expr::usize(1)], Type::USIZE));
        Ok(number)
    }

    fn adapt(&mut self, stage: &Stage, item: Expr, count: Option<LocalId>, label: LabelId) -> Lowered {
        let item = self.share("next", item);
        let number = |this: &mut Self| this.next_number(count.expect("declared before the loop"));
        let (item, is_dropped) = match stage {
            Stage::Map(closure) => return self.apply(closure, vec![item]),
            Stage::Enumerate => return Ok(Expr::tuple(vec![number(self)?, item])),
            Stage::Take(_) => return number(self).map(|_| item),
            Stage::Skip(skipped) => (item, Expr::predicate(Operation::Lt, vec![number(self)?, skipped.clone()])),
            Stage::Filter(closure) => {
                let item = self.snapshot("candidate", item);
                (item.clone(), self.apply(closure, vec![item])?.negated())
            }
        };
        self.statements.push(Stmt::If(is_dropped, vec![Stmt::Continue(label)], Vec::new()));
        Ok(item)
    }
}
