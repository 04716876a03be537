//! Estimates the instructions that a kernel takes once its constant loops are unrolled.
//!
//! [`Kernel::cost`] is the size of a kernel's code, and counts every loop alike. A schedule that weighs arithmetic
//! against memory traffic needs this finer estimate. It never changes a result.

use crate::Kernel;
use crate::ir::{Expr, ExprKind, Function, Stmt};
use crate::operations::Operation;

/// Helpers are followed at every call, so a kernel that costs more than this is not looked into.
const MAX_COST: usize = 20_000;
/// What a loop of unknown length is taken to make.
const USUAL_TURNS: f64 = 8.0;
/// How often two values are taken to be equal. Such a test picks out a source, an edge or a kind of cell.
const CHANCE_OF_EQUALITY: f64 = 1.0 / 32.0;

#[derive(Clone, Copy, Debug, Default)]
pub struct Effort {
    /// The instructions that a typical call executes.
    pub executed: f64,
    /// The instructions in its code.
    pub written: f64,
}

impl Effort {
    fn of(instructions: f64) -> Self {
        Self { executed: instructions, written: instructions }
    }

    fn scaled(self, executed: f64, written: f64) -> Self {
        Self { executed: self.executed * executed, written: self.written * written }
    }
}

impl std::iter::Sum for Effort {
    fn sum<I: Iterator<Item = Self>>(parts: I) -> Self {
        parts.fold(Self::default(), |a, b| Self { executed: a.executed + b.executed, written: a.written + b.written })
    }
}

impl Kernel {
    pub(crate) fn effort(&self) -> Effort {
        if self.cost() > MAX_COST { Effort::of(self.cost() as f64) } else { of_function(&self.function) }
    }
}

fn of_function(function: &Function) -> Effort {
    of_block(&function.body)
}

fn of_block(statements: &[Stmt]) -> Effort {
    statements.iter().map(of_statement).sum()
}

fn of_statement(statement: &Stmt) -> Effort {
    match statement {
        Stmt::Let(_, value) | Stmt::Return(value) => of_exprs(value),
        Stmt::Assign(place, value) => of_exprs([place, value]),
        Stmt::Require(condition, ..) => of_expr(condition),
        Stmt::If(condition, yes, no) => {
            let chance = chance(condition);
            [of_expr(condition), of_block(yes).scaled(chance, 1.0), of_block(no).scaled(1.0 - chance, 1.0)]
                .into_iter()
                .sum()
        }
        Stmt::Block(_, body) => of_block(body),
        Stmt::Loop(_, body) => of_block(body).scaled(USUAL_TURNS, 1.0),
        Stmt::For(_, _, range, body) => match range.most_turns() {
            Some(turns) => of_block(body).scaled(turns as f64, turns as f64),
            None => of_block(body).scaled(USUAL_TURNS, 1.0),
        },
        Stmt::Break(_) | Stmt::Continue(_) => Effort::default(),
    }
}

/// How often a condition is taken to hold.
fn chance(condition: &Expr) -> f64 {
    match &condition.kind {
        ExprKind::Operation(Operation::Eq, _) => CHANCE_OF_EQUALITY,
        ExprKind::Operation(Operation::Ne, _) => 1.0 - CHANCE_OF_EQUALITY,
        ExprKind::Operation(Operation::Not, parts) => 1.0 - chance(&parts[0]),
        ExprKind::Operation(Operation::And, parts) => parts.iter().map(chance).product(),
        ExprKind::Operation(Operation::Or, parts) => 1.0 - parts.iter().map(|part| 1.0 - chance(part)).product::<f64>(),
        _ => 0.5,
    }
}

fn of_exprs<'a>(exprs: impl IntoIterator<Item = &'a Expr>) -> Effort {
    exprs.into_iter().map(of_expr).sum()
}

fn of_expr(expr: &Expr) -> Effort {
    let (own, parts) = match &expr.kind {
        ExprKind::Constant(..) | ExprKind::Local(_) => return Effort::default(),
        // Dividing by a constant takes a multiplication or a few.
        ExprKind::Operation(Operation::Div | Operation::Rem, parts)
            if matches!(parts[1].kind, ExprKind::Constant(..)) =>
        {
            (Effort::of(3.0), of_exprs(parts))
        }
        ExprKind::Operation(operation, parts) => (Effort::of(operation.cost() as f64), of_exprs(parts)),
        ExprKind::Cast(value) => (Effort::of(1.0), of_expr(value)),
        ExprKind::Select(parts) => {
            let chance = chance(&parts[0]);
            let arms = [of_expr(&parts[1]).scaled(chance, 1.0), of_expr(&parts[2]).scaled(1.0 - chance, 1.0)];
            (Effort::of(1.0), arms.into_iter().chain([of_expr(&parts[0])]).sum())
        }
        ExprKind::Call(function, arguments) => (of_function(function), of_exprs(arguments)),
        ExprKind::Aggregate(members) => (Effort::default(), of_exprs(members)),
        ExprKind::Repeat(value) | ExprKind::Member(value, _) => (Effort::default(), of_expr(value)),
        ExprKind::Tag(value) | ExprKind::Payload(value, _) => (Effort::default(), of_expr(value)),
        ExprKind::Element(parts) | ExprKind::WithPayload(parts, _) => (Effort::default(), of_exprs(&parts[..])),
        // A checked access takes a test, an address and a load.
        ExprKind::Access(parts, site) => (Effort::of(if site.is_some() { 8.0 } else { 0.0 }), of_exprs(&parts[..])),
    };
    [own, parts].into_iter().sum()
}
