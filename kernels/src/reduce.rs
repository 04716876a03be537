//! Sums, extremes and moments, and what is built from them.
//!
//! Each function combines its elements in a fixed order, so every device gives the same bits. That is the order of a
//! [`Reduction`](kernelsmith::Reduction), unless the function names another. The trait [`Reduce`] offers them as methods.
//!
//! ```
//! use kernelsmith::prelude::*;
//! use kernelsmith_kernels::reduce::{Over, argmax, sum, variance};
//!
//! let x = Device::auto()?.array([2, 2], &[1.0, 3.0, 8.0, 4.0])?;
//! assert_eq!(sum(&x, Over::All).value()?, 16.0);
//! assert_eq!(argmax(&x, Over::Axis(1)).run()?.to_vec()?, [1, 0]);
//! assert_eq!(variance(&x, Over::Axis(1), 1).run()?.to_vec()?, [2.0, 8.0]);
//! # Ok::<(), kernelsmith::Error>(())
//! ```

mod matrix;
mod methods;
mod moments;
mod over;
mod softmax;
mod sums;

use kernelsmith::math::cast;
use kernelsmith::prelude::*;
pub use matrix::dot;
pub use methods::Reduce;
pub use moments::{mean, variance};
pub use over::Over;
pub use softmax::softmax;
pub(crate) use sums::total;
pub use sums::{cumulative_sum, cumulative_sum_as, product, sum, sum_as};

use crate::ops::{is_nan, maximum, minimum};

/// The greatest value of a type. A cast saturates, and gives `true` for a `bool`.
fn top<T: Scalar>() -> T {
    cast(f64::INFINITY)
}

/// The least value of a type. For a `bool` that is its default.
fn bottom<T: Scalar>() -> T {
    minimum(cast(f64::NEG_INFINITY), T::default())
}

#[reduction(identity = top())]
pub(crate) fn least<T: Scalar>(a: T, b: T) -> T {
    minimum(a, b)
}

#[reduction(identity = bottom())]
pub(crate) fn greatest<T: Scalar>(a: T, b: T) -> T {
    maximum(a, b)
}

#[reduction(identity = (top(), usize::MAX))]
fn first_least<T: Scalar>(a: (T, usize), b: (T, usize)) -> (T, usize) {
    if wins(a, b, a.0 < b.0) { a } else { b }
}

#[reduction(identity = (bottom(), usize::MAX))]
fn first_greatest<T: Scalar>(a: (T, usize), b: (T, usize)) -> (T, usize) {
    if wins(a, b, a.0 > b.0) { a } else { b }
}

/// NaN beats any number, and a tie goes to the lower index.
#[helper]
fn wins<T: Scalar>(a: (T, usize), b: (T, usize), is_better: bool) -> bool {
    let is_earlier = a.1 < b.1;
    is_better | (a.0 == b.0) & is_earlier | is_nan(a.0) & (is_earlier | !is_nan(b.0))
}

/// The least element, or NaN if there is one. It is an error if there are no elements.
pub fn min<'a, T: Scalar>(x: impl Operand<T> + 'a, over: Over) -> Expr<'a, T> {
    over.apply(least::on(over.nonempty("min", x)))
}

/// The greatest element, or NaN if there is one. It is an error if there are no elements.
pub fn max<'a, T: Scalar>(x: impl Operand<T> + 'a, over: Over) -> Expr<'a, T> {
    over.apply(greatest::on(over.nonempty("max", x)))
}

/// The index of the first NaN, or else of the first least element. Several axes are counted in row-major order.
/// It is an error if there are no elements.
pub fn argmin<'a, T: Scalar>(x: impl Operand<T> + 'a, over: Over) -> Expr<'a, usize> {
    over.apply(first_least::on(over.numbered(over.nonempty("argmin", x)))).unzip().1
}

/// The index of the first NaN, or else of the first greatest element. Several axes are counted in row-major order.
/// It is an error if there are no elements.
pub fn argmax<'a, T: Scalar>(x: impl Operand<T> + 'a, over: Over) -> Expr<'a, usize> {
    over.apply(first_greatest::on(over.numbered(over.nonempty("argmax", x)))).unzip().1
}
