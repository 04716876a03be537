//! Checks that several modules make.

use kernelsmith::prelude::*;
use kernelsmith::{Error, Result, Value};

/// Lets a function that returns an expression use `?`.
pub(crate) fn checked<'a, T: Value>(describe: impl FnOnce() -> Result<Expr<'a, T>>) -> Expr<'a, T> {
    describe().unwrap_or_else(Expr::failed)
}

/// An operand as an expression, with its shape.
pub(crate) fn shaped<'a, T: Element>(operand: impl Operand<T> + 'a) -> Result<(Expr<'a, T>, Vec<usize>)> {
    let expr = Expr::new(operand);
    let shape = expr.shape()?.to_vec();
    Ok((expr, shape))
}

pub(crate) fn axis_length(function: &str, shape: &[usize], axis: usize) -> Result<usize> {
    let missing =
        || Error::shape(format!("`{function}` was given axis {axis}, and shape {shape:?} has no such axis"), &[shape]);
    shape.get(axis).copied().ok_or_else(missing)
}
