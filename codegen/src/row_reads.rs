//! Proves that one of a kernel's parameters does nothing but choose the row of some views.
//!
//! The kernel then gives the same result for a part of those views' rows, if the parameter counts from that part's start.
//! The proof errs towards refusing.

use crate::Kernel;
use crate::ir::{Expr, ExprKind, Function, Local, Stmt, Stride};
use crate::types::{Scalar, Type};

/// Helpers are followed at every call, so the time that the proof takes grows with the cost.
const MAX_COST: usize = 100_000;

#[derive(Clone, Copy, PartialEq)]
enum Term {
    /// It would be the same for a part of the rows.
    Plain,
    Row,
    /// An array of indices that starts with the row.
    Index,
    Table,
}

/// The integer parameter that is the first index of every read of these views, and has no other use. The views have no
/// other use either. Parameters are numbered by their components.
pub fn row_parameter(kernel: &Kernel, views: &[usize]) -> Option<usize> {
    let holds_for = |row: usize| {
        let term = |component: usize| match () {
            () if component == row => Term::Row,
            () if views.contains(&component) => Term::Table,
            () => Term::Plain,
        };
        let mut components = (0..).map(term);
        let argument = |ty: &Type| {
            let members = Vec::from_iter(components.by_ref().take(ty.components().len()));
            match (ty, &members[..]) {
                (Type::Tuple(_), _) => members.iter().all(|term| *term == Term::Plain).then_some(Term::Plain),
                (_, members) => members.first().copied(),
            }
        };
        call(&kernel.function, kernel.function.parameter_types().map(argument).collect::<Option<_>>()?)
    };
    let is_integer = |parameter: &usize| kernel.parameters[*parameter].ty.scalar().is_some_and(Scalar::is_integer);
    let mut candidates = (0..kernel.parameters.len()).filter(is_integer);
    candidates.find(|row| kernel.cost() <= MAX_COST && holds_for(*row).is_some())
}

fn call(function: &Function, mut locals: Vec<Term>) -> Option<Term> {
    let is_fixed = |(term, local): (&Term, &Local)| *term == Term::Plain || !local.assigned;
    locals.iter().zip(&function.locals).all(is_fixed).then_some(())?;
    locals.resize(function.locals.len(), Term::Plain);
    Frame { function, locals }.block(&function.body).map(|()| Term::Plain)
}

struct Frame<'a> {
    function: &'a Function,
    locals: Vec<Term>,
}

impl Frame<'_> {
    fn block(&mut self, statements: &[Stmt]) -> Option<()> {
        statements.iter().try_for_each(|statement| self.statement(statement))
    }

    fn statement(&mut self, statement: &Stmt) -> Option<()> {
        match statement {
            Stmt::Let(local, Some(value)) if !self.function.locals[local.0].assigned => {
                self.locals[local.0] = self.term(value)?;
                Some(())
            }
            Stmt::Let(_, value) | Stmt::Return(value) => self.plain(value),
            Stmt::Assign(place, value) => self.plain([place, value]),
            Stmt::Require(condition, _, index) => self.plain([condition].into_iter().chain(index)),
            Stmt::If(condition, yes, no) => self.plain([condition]).and(self.block(yes)).and(self.block(no)),
            Stmt::Block(_, body) | Stmt::Loop(_, body) => self.block(body),
            Stmt::For(_, _, range, body) => {
                let steps = range.strides.iter().filter_map(|stride| match stride {
                    Stride::StepBy(step) => Some(step),
                    Stride::Reverse => None,
                });
                self.plain([&range.start, &range.end].into_iter().chain(steps)).and(self.block(body))
            }
            Stmt::Break(_) | Stmt::Continue(_) => Some(()),
        }
    }

    fn plain<'e>(&self, exprs: impl IntoIterator<Item = &'e Expr>) -> Option<()> {
        exprs.into_iter().all(|expr| self.term(expr) == Some(Term::Plain)).then_some(())
    }

    /// It is `None` if the row or a view is used in any other way.
    fn term(&self, expr: &Expr) -> Option<Term> {
        match &expr.kind {
            ExprKind::Constant(..) => Some(()),
            ExprKind::Local(local) => return Some(self.locals[local.0]),
            ExprKind::Cast(value) if expr.ty == Type::USIZE => return self.term(value),
            ExprKind::Aggregate(members) if matches!(expr.ty, Type::Array(..)) && !members.is_empty() => {
                self.plain(&members[1..])?;
                return match self.term(&members[0])? {
                    Term::Plain => Some(Term::Plain),
                    Term::Row => Some(Term::Index),
                    Term::Index | Term::Table => None,
                };
            }
            ExprKind::Access(parts, _) => {
                let terms = (self.term(&parts[0])?, self.term(&parts[1])?);
                matches!(terms, (Term::Table, Term::Index) | (Term::Plain, Term::Plain)).then_some(())
            }
            ExprKind::Call(function, arguments) => {
                return call(function, arguments.iter().map(|argument| self.term(argument)).collect::<Option<_>>()?);
            }
            ExprKind::Operation(_, parts) | ExprKind::Aggregate(parts) => self.plain(parts),
            ExprKind::Cast(value) | ExprKind::Repeat(value) | ExprKind::Member(value, _) => self.plain([&**value]),
            ExprKind::Tag(value) | ExprKind::Payload(value, _) => self.plain([&**value]),
            ExprKind::Select(parts) => self.plain(&parts[..]),
            ExprKind::Element(parts) | ExprKind::WithPayload(parts, _) => self.plain(&parts[..]),
        }
        .map(|()| Term::Plain)
    }
}
