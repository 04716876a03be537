//! Branches, loops and jumps.

use super::{Exit, Lowered, Lowerer, Stop};
use crate::ir::{Expr, LabelId, Stmt};
use crate::operations::Operation;
use crate::site::{Failure, Site};
use crate::syntax::{self, Label, Line};

/// What a loop adds to a function's cost, since its trip count is unknown.
pub(super) const LOOP_COST: usize = 60;

impl Lowerer<'_> {
    pub(super) fn conditional(&mut self, condition: &syntax::Expr, yes: &syntax::Expr, no: &syntax::Expr) -> Lowered {
        let condition = self.expr(condition)?;
        self.branch(condition, |this| this.expr(yes), |this| this.expr(no))
    }

    pub(super) fn branch(
        &mut self,
        condition: Expr,
        yes: impl FnOnce(&mut Self) -> Lowered,
        no: impl FnOnce(&mut Self) -> Lowered,
    ) -> Lowered {
        let (yes, no) = (self.nested(yes)?, self.nested(no)?);
        self.join(condition, yes, no)
    }

    pub(super) fn short_circuit(&mut self, left: &syntax::Expr, right: &syntax::Expr, both: bool) -> Lowered {
        let left = self.expr(left)?;
        let right = match self.nested(|this| this.expr(right))? {
            (statements, Some(right)) if statements.is_empty() => {
                return Ok(Expr::predicate(if both { Operation::And } else { Operation::Or }, vec![left, right]));
            }
            right => right,
        };
        let skipped = (Vec::new(), Some(Expr::boolean(!both)));
        if both { self.join(left, right, skipped) } else { self.join(left, skipped, right) }
    }

    /// Gives the value of whichever branch the condition picks. Each branch is its statements, and its value unless it
    /// diverges.
    fn join(&mut self, condition: Expr, yes: (Vec<Stmt>, Option<Expr>), no: (Vec<Stmt>, Option<Expr>)) -> Lowered {
        self.spend(1);
        let branches = match (yes, no) {
            ((a, Some(yes)), (b, Some(no))) if a.is_empty() && b.is_empty() => {
                return Ok(Expr::select(condition, yes, no));
            }
            (yes, no) => [yes, no],
        };
        let result = self.pending_local("chosen");
        let [yes, no] = branches.map(|(statements, value)| {
            let outer = std::mem::replace(&mut self.statements, statements);
            value.into_iter().for_each(|value| self.write(result, value));
            std::mem::replace(&mut self.statements, outer)
        });
        self.statements.push(Stmt::If(condition, yes, no));
        self.read(result)
    }

    pub(super) fn labelled(&mut self, source: Label, body: &syntax::Expr) -> Lowered {
        let mut only_value = None;
        let (exit, body) = self.breakable(source, |this, _| {
            let value = this.expr(body)?;
            match *this.exit(source) {
                Exit { taken: false, .. } if !value.ty.is_unit() => only_value = Some(value),
                Exit { result, .. } => this.write(result, value),
            }
            Ok(())
        })?;
        if exit.taken {
            self.statements.push(Stmt::Block(exit.label, body));
        } else {
            self.statements.extend(body);
        }
        // A local that is never assigned keeps its range, so a closure can compute an offset into a window.
        match only_value {
            Some(value) => Ok(self.copy_of("value", value)),
            None => self.read(exit.result),
        }
    }

    pub(super) fn endless_loop(&mut self, source: Label, body: &syntax::Expr) -> Lowered {
        let (exit, body) = self.breakable(source, |this, _| this.expr(body).map(drop))?;
        self.effects.open_loop = true;
        self.spend(LOOP_COST);
        self.statements.push(Stmt::Loop(exit.label, body));
        self.read(exit.result)
    }

    /// Builds a block that `break` can leave.
    pub(super) fn breakable(
        &mut self,
        source: Label,
        build: impl FnOnce(&mut Self, LabelId) -> Lowered<()>,
    ) -> Lowered<(Exit, Vec<Stmt>)> {
        let (label, result) = (self.new_label(), self.pending_local("result"));
        self.exits.push(Exit { source, label, result, taken: false });
        let (body, _) = self.nested(|this| build(this, label))?;
        Ok((self.exits.pop().expect("pushed above"), body))
    }

    pub(super) fn exit(&mut self, source: Label) -> &mut Exit {
        self.exits.iter_mut().rfind(|exit| exit.source == source).expect("the macro resolved every label")
    }

    pub(super) fn break_to(&mut self, source: Label, value: Expr) -> Lowered {
        let exit = self.exit(source);
        exit.taken = true;
        let (label, result) = (exit.label, exit.result);
        self.write(result, value);
        self.diverge(Stmt::Break(label))
    }

    pub(super) fn continue_at(&mut self, source: Label) -> Lowered {
        let label = self.exit(source).label;
        self.diverge(Stmt::Continue(label))
    }

    /// Runs some statements only if a condition holds.
    pub(super) fn when<T>(&mut self, condition: Expr, build: impl FnOnce(&mut Self) -> Lowered<T>) -> Lowered<()> {
        let (body, _) = self.nested(build)?;
        self.statements.push(Stmt::If(condition, body, Vec::new()));
        Ok(())
    }

    pub(super) fn panic(&mut self, text: &'static str, line: Line, column: u32) -> Lowered {
        let file = self.description.syntax.file;
        let site = self.record(Site { failure: Failure::Assertion(text), file, line, column, tracked: true });
        self.statements.extend([Stmt::Require(Expr::boolean(false), site, None), Stmt::Return(None)]);
        Err(Stop::Diverged)
    }
}
