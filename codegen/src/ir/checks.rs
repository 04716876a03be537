//! Works out which of an operation's checks must be made at run time.

use super::{Expr, ExprKind};
use crate::operations::{Check, Class, Operation};
use crate::types::{Scalar, Type};

/// The checks of one use of an operation, without those that the form of its operands already settles.
pub fn needed_checks<'a>(operation: Operation, operands: &'a [Expr], result: &'a Type) -> impl Iterator<Item = Check> {
    let owner = operation.owner(operands.iter().map(|operand| &operand.ty), result);
    operation.checks(owner).filter(|check| !is_ruled_out(check.predicate, operands))
}

fn is_ruled_out(predicate: Operation, operands: &[Expr]) -> bool {
    let number = |operand: &Expr| match (&operand.kind, operand.ty.scalar()) {
        (ExprKind::Constant(constant, _), Some(Scalar::F32)) => Some(f32::from_bits(constant.bits[0] as u32).into()),
        (ExprKind::Constant(constant, _), Some(Scalar::F64)) => Some(f64::from_bits(constant.bits[0])),
        _ => operand.integer().map(|integer| integer as f64),
    };
    let second = operands.get(1).and_then(number);
    match predicate {
        Operation::DividesByZero => second.is_some_and(|divisor| divisor != 0.0),
        Operation::DivOverflows => second.is_some_and(|divisor| divisor != -1.0),
        Operation::ShiftOverflows => operands[1].is_below(8 * operands[0].ty.size()),
        Operation::BoundsCross => second.zip(number(&operands[2])).is_some_and(|(low, high)| low < high),
        _ => false,
    }
}

impl Expr {
    /// Whether this integer's own form keeps it in `0..limit`, as the form of `i & 7` or `i % N` does.
    pub fn is_below(&self, limit: usize) -> bool {
        let (limit, signed) = (limit as i128, self.ty.scalar().is_some_and(Scalar::is_signed));
        let (ExprKind::Operation(operation, operands), Some(Class::Integer)) = (&self.kind, Class::of(&self.ty)) else {
            return self.integer().is_some_and(|value| (0..limit).contains(&value));
        };
        match (operation, operands.get(1).and_then(Expr::integer)) {
            (Operation::BitAnd, Some(mask)) => (0..limit).contains(&mask),
            (Operation::Min, Some(greatest)) => !signed && greatest < limit,
            (Operation::Rem, Some(divisor)) => !signed && (1..=limit).contains(&divisor),
            _ => false,
        }
    }
}
