//! How each operation and cast is spelled. C's own operator is used only where it means what Rust's does.

use crate::ir::Expr;
use crate::operations::{Class, IntegerOperator, Operation};
use crate::types::{Scalar, Type};

pub enum Spelling {
    Infix(&'static str),
    Prefix(&'static str),
    Function(String),
    Member(&'static str),
}

/// `owner` is the type that the operation belongs to. `is_constant` tells whether the CUDA compiler can work out
/// every operand.
pub fn spell(operation: Operation, owner: &Type, operands: &[Expr], fast_math: bool, is_constant: bool) -> Spelling {
    let scalar = || owner.scalar().expect("this class has only scalars");
    match Class::of(owner).expect("the validator found a type that has the operation") {
        Class::Bool => match operation.cuda().bool_symbol {
            Some(symbol) => with_symbol(symbol, operands),
            None => support("int", operation),
        },
        Class::Integer => integer(operation, scalar(), operands, is_constant),
        Class::Float => float(operation, scalar(), operands, fast_math),
        // Its operand does not tell C++ which half type is meant.
        Class::Half if operation == Operation::FromBits => {
            Spelling::Function(format!("ks::half_from_bits<ks::{}>", scalar().name()))
        }
        Class::Half => support("half", operation),
        Class::Complex => support("complex", operation),
        Class::View => support("view", operation),
        Class::Window => Spelling::Member(operation.name()),
    }
}

fn with_symbol(symbol: &'static str, operands: &[Expr]) -> Spelling {
    if operands.len() == 1 { Spelling::Prefix(symbol) } else { Spelling::Infix(symbol) }
}

/// A call of a function in the `support` folder.
fn support(prefix: &str, operation: Operation) -> Spelling {
    Spelling::Function(format!("ks::{prefix}_{}", operation.name()))
}

fn integer(operation: Operation, scalar: Scalar, operands: &[Expr], is_constant: bool) -> Spelling {
    let (cuda, full_width) = (operation.cuda(), scalar.size() >= 4);
    let symbol_serves = match cuda.integer_operator {
        IntegerOperator::Never => false,
        IntegerOperator::Always => true,
        IntegerOperator::FullWidth => full_width,
        IntegerOperator::FullWidthUnsigned => full_width && !scalar.is_signed(),
        IntegerOperator::PositiveDivisor => full_width && operands[1].integer().is_some_and(|divisor| divisor > 0),
    };
    match cuda.symbol {
        Some(symbol) if symbol_serves => with_symbol(symbol, operands),
        // The support functions for these two hide their operands from the compiler, which must see constants.
        _ if is_constant && full_width && matches!(operation, Operation::Min | Operation::Max) => {
            Spelling::Function(format!("::{}", operation.name()))
        }
        _ if cuda.wraps => support("int_wrapping", operation),
        _ => support("int", operation),
    }
}

fn float(operation: Operation, scalar: Scalar, operands: &[Expr], fast_math: bool) -> Spelling {
    let (cuda, is_single) = (operation.cuda(), scalar == Scalar::F32);
    match (cuda.fast, cuda.library, cuda.symbol) {
        _ if is_a_formula_in_std(operation) => support("float", operation),
        (Some(function), ..) if fast_math && is_single => Spelling::Function(function.into()),
        (_, Some(function), _) => Spelling::Function(format!("::{function}{}", if is_single { "f" } else { "" })),
        (.., Some(symbol)) => with_symbol(symbol, operands),
        _ => support("float", operation),
    }
}

/// Whether this build's std computes a function by a short formula that overflows or cancels. A kernel must
/// then use the same formula, and not CUDA's more accurate function.
fn is_a_formula_in_std(operation: Operation) -> bool {
    let nearly_one = 1f64.next_down();
    match operation {
        Operation::Asinh => f64::MAX.asinh().is_infinite(),
        Operation::Acosh => f64::MAX.acosh().is_infinite(),
        Operation::Atanh => (nearly_one.atanh() + (-nearly_one).atanh()).abs() > 1e-6,
        _ => false,
    }
}

/// What an operation on floats may be replaced by, when its result is an operand of `consumer`.
///
/// C's `-` and `fabs` are free inside another instruction, but may turn a NaN into any other. They serve wherever
/// the consumer cannot tell one NaN from another.
pub fn as_operand_of(consumer: Operation, operation: Operation) -> Operation {
    match operation {
        Operation::Neg if !consumer.sees_nan_bits() => Operation::NumericNeg,
        Operation::Abs if !consumer.sees_nan_bits() => Operation::NumericAbs,
        _ => operation,
    }
}

/// Whether the optimiser could turn this comparison, and a choice that depends on it, into a signed `min` or `max`.
/// ptxas miscompiles some of those, as `support/integer.cuh` explains.
pub fn orders_signed_integers(operation: Operation, operands: &[Expr]) -> bool {
    operation.orders() && operands[0].ty.scalar().is_some_and(Scalar::is_signed)
}

/// Whether the optimiser could move a negation across this cast and into 16 bits, where ptxas miscompiles it.
pub fn crosses_16_bits(from: Scalar, to: Scalar) -> bool {
    from.is_integer() && to.is_integer() && (from.size() == 2 || to.size() == 2)
}

/// Converts `value` as `as` does. `target` is the C name of `to`.
pub fn cast(from: Scalar, to: Scalar, target: &str, value: &str) -> String {
    match (from, to) {
        _ if from.is_half() => cast(Scalar::F32, to, target, &format!("ks::half_to_f32({value})")),
        _ if to.is_half() && from != Scalar::F32 => cast(Scalar::F32, to, target, &format!("float({value})")),
        _ if to.is_half() => format!("ks::half_from_f32<{target}>({value})"),
        _ if from.is_float() && to.is_integer() => format!("ks::float_to_int<{target}>({value})"),
        _ => format!("{target}({value})"),
    }
}
