//! Recognises a reduction's function that combines each scalar of its value by one simple operation.
//!
//! The order of such a function's operands may not matter, and a GPU can apply it with atomic instructions.

use std::collections::HashMap;

use crate::Kernel;
use crate::ir::{Expr, ExprKind, Function, Stmt};
use crate::operations::Operation;
use crate::types::{Scalar, Type};

/// A value with more scalars than this is not looked into.
const MAX_SCALARS: usize = 16;

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Operator {
    Add,
    Min,
    Max,
    And,
    Or,
    Xor,
}

/// How one scalar of a value is combined with the same scalar of another.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct Rule {
    pub scalar: Scalar,
    pub operator: Operator,
}

impl Rule {
    /// The bits of the scalar that leaves any other unchanged. The function's stated identity cannot stand in for it,
    /// because a scatter in order never uses that, and so it may be wrong.
    pub fn identity(self) -> u64 {
        let (all, sign) = (u64::MAX >> (64 - 8 * self.scalar.size()), 1 << (8 * self.scalar.size() - 1));
        match self.operator {
            // Adding a positive zero would change a negative one. `min` and `max` pass over a NaN.
            Operator::Add if self.scalar.is_float() => sign,
            _ if self.scalar.is_float() => all ^ sign,
            Operator::Add | Operator::Or | Operator::Xor => 0,
            Operator::And | Operator::Min if self.scalar == Scalar::Bool => 1,
            Operator::Max if self.scalar == Scalar::Bool => 0,
            Operator::And => all,
            Operator::Min => self.scalar.range().1 as u64 & all,
            Operator::Max => self.scalar.range().0 as u64 & all,
        }
    }

    /// Whether every order gives the same bits.
    pub fn is_exact(self) -> bool {
        !self.scalar.is_float()
    }
}

/// What is known about one scalar that the function computes. Each names the scalar of the operands that it is from.
#[derive(Clone, Copy, PartialEq)]
enum Term {
    Operand { side: usize, scalar: usize },
    Combined { operator: Operator, scalar: usize },
}

/// A rule for each scalar of the value, in declaration order. It gives `None` for a function that does anything else,
/// or that can fail.
pub fn rules(function: &Kernel) -> Option<Vec<Rule>> {
    if function.results.iter().map(Type::size).sum::<usize>() > MAX_SCALARS * size_of::<u64>() {
        return None;
    }
    let (scalars, holds_enum) = (function.function.result.scalars(), function.function.result.holds_enum());
    if holds_enum || !(1..=MAX_SCALARS).contains(&scalars.len()) || scalars.iter().any(|scalar| scalar.is_half()) {
        return None;
    }
    let operand = |side| (0..scalars.len()).map(|scalar| Term::Operand { side, scalar }).collect();
    let terms = call(&function.function, vec![operand(0), operand(1)])?;
    let rule = |(index, term): (usize, Term)| match term {
        Term::Combined { operator, scalar } if scalar == index => Some(Rule { scalar: scalars[index], operator }),
        _ => None,
    };
    terms.into_iter().enumerate().map(rule).collect()
}

fn call(function: &Function, arguments: Vec<Vec<Term>>) -> Option<Vec<Term>> {
    let mut locals: HashMap<_, _> = arguments.into_iter().enumerate().collect();
    for statement in &function.body {
        match statement {
            Stmt::Let(local, Some(value)) => _ = locals.insert(local.0, evaluate(value, &locals)?),
            Stmt::Return(Some(value)) => return evaluate(value, &locals),
            _ => return None,
        }
    }
    None
}

fn evaluate(expr: &Expr, locals: &HashMap<usize, Vec<Term>>) -> Option<Vec<Term>> {
    let each = |exprs: &[Expr]| exprs.iter().map(|expr| evaluate(expr, locals)).collect::<Option<Vec<_>>>();
    let member = |whole: &Expr, index: usize| {
        let count = |index| whole.ty.member(index).map(|ty| ty.scalars().len());
        let first: usize = (0..index).map(count).sum::<Option<_>>()?;
        Some(evaluate(whole, locals)?.get(first..first + count(index)?)?.to_vec())
    };
    match &expr.kind {
        ExprKind::Local(local) => locals.get(&local.0).cloned(),
        ExprKind::Aggregate(members) => Some(each(members)?.concat()),
        ExprKind::Member(whole, index) => member(whole, *index),
        ExprKind::Element(parts) => member(&parts[0], parts[1].integer()?.try_into().ok()?),
        ExprKind::Call(function, arguments) => call(function, each(arguments)?),
        ExprKind::Operation(operation, operands) => combined(operator(*operation)?, &each(operands)?),
        // A comparison that chooses between floats treats a NaN differently on each side.
        ExprKind::Select(parts) if expr.ty.scalar().is_some_and(Scalar::is_integer) => {
            let ExprKind::Operation(comparison, compared) = &parts[0].kind else { return None };
            let is_less = match comparison {
                Operation::Lt | Operation::Le => true,
                Operation::Gt | Operation::Ge => false,
                _ => return None,
            };
            let (compared, chosen) = (each(compared)?, each(&parts[1..])?);
            let takes_left = compared == chosen;
            let is_choice = takes_left || compared.iter().eq(chosen.iter().rev());
            combined(if is_less == takes_left { Operator::Min } else { Operator::Max }, &chosen).filter(|_| is_choice)
        }
        _ => None,
    }
}

fn operator(operation: Operation) -> Option<Operator> {
    Some(match operation {
        Operation::Add | Operation::WrappingAdd => Operator::Add,
        Operation::Min => Operator::Min,
        Operation::Max => Operator::Max,
        Operation::BitAnd | Operation::And => Operator::And,
        Operation::BitOr | Operation::Or => Operator::Or,
        Operation::BitXor => Operator::Xor,
        _ => return None,
    })
}

/// An operation on complex numbers has two scalars in each operand.
fn combined(operator: Operator, operands: &[Vec<Term>]) -> Option<Vec<Term>> {
    let [left, right] = operands else { return None };
    let pair = |terms: (&Term, &Term)| match terms {
        (&Term::Operand { side, scalar }, other) if *other == (Term::Operand { side: 1 - side, scalar }) => {
            Some(Term::Combined { operator, scalar })
        }
        _ => None,
    };
    left.iter().zip(right).map(pair).collect::<Option<Vec<_>>>().filter(|_| left.len() == right.len())
}
