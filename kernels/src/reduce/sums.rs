//! Sums and products, and the type in which each is accumulated.

use kernelsmith::prelude::*;

use super::Over;
use crate::ops::cast;
use crate::precision::{is_f32, is_half};

#[reduction(identity = T::ZERO)]
pub(crate) fn total<T: Number>(a: T, b: T) -> T {
    a + b
}

#[reduction(identity = T::ONE)]
fn times<T: Number>(a: T, b: T) -> T {
    a * b
}

/// The sum, which has the elements' own type. The sum of no elements is 0.
///
/// `f16` and `bf16` are added in `f32`, and only the result is rounded to their type. Integers are added in their own
/// type, so use [`sum_as`] where that could overflow.
pub fn sum<'a, T: Number>(x: impl Operand<T> + 'a, over: Over) -> Expr<'a, T> {
    if is_half::<T>() {
        return cast::on(over.apply(total::on(cast::on::<f32, T>(x))));
    }
    over.apply(total::on(x))
}

/// The sum in a wider type, like NumPy's `sum(x, dtype=Wide)`. The wider elements are never stored.
///
/// `Wide` must hold every value of `T`. A `bool` counts as 0 or 1.
///
/// ```
/// # use kernelsmith::prelude::*;
/// # use kernelsmith_kernels::reduce::{Over, sum_as};
/// let pixels = Device::auto()?.array([3], &[200u8, 250, 50])?;
/// assert_eq!(sum_as::<u64, _>(&pixels, Over::All).value()?, 500);
/// # Ok::<(), kernelsmith::Error>(())
/// ```
///
/// # Errors
/// The expression fails if `x` has no such axis. Overflow of `Wide` is a fault where `overflow-checks` is on.
pub fn sum_as<'a, Wide: Number + From<T>, T: Scalar>(x: impl Operand<T> + 'a, over: Over) -> Expr<'a, Wide> {
    sum(cast::on::<Wide, T>(x), over)
}

/// The product, which has the elements' own type. The product of no elements is 1.
///
/// `f16` and `bf16` are multiplied in `f32`, and only the result is rounded to their type.
pub fn product<'a, T: Number>(x: impl Operand<T> + 'a, over: Over) -> Expr<'a, T> {
    if is_half::<T>() {
        return cast::on(over.apply(times::on(cast::on::<f32, T>(x))));
    }
    over.apply(times::on(x))
}

/// The running sum along an axis, in the [order of a scan](kernelsmith::Reduction::scan).
///
/// Every float is added in `f64`, and each result is rounded to the elements' type. A scan groups its terms differently
/// at each position, so the `f64` sum can move in its last bits even at an element that is 0. That rarely survives
/// rounding to a narrower type. To draw by weight, use [`choice`](crate::random::choice), which allows for it.
pub fn cumulative_sum<'a, T: Number>(x: impl Operand<T> + 'a, axis: usize) -> Expr<'a, T> {
    if is_half::<T>() || is_f32::<T>() {
        return cast::on(total::on(cast::on::<f64, T>(x)).scan(axis));
    }
    total::on(x).scan(axis)
}

/// The running sum in a wider type. It is to [`cumulative_sum`] what [`sum_as`] is to [`sum`].
///
/// ```
/// # use kernelsmith::prelude::*;
/// # use kernelsmith_kernels::reduce::cumulative_sum_as;
/// let lengths = Device::auto()?.array([3], &[200u8, 250, 50])?;
/// assert_eq!(cumulative_sum_as::<usize, _>(&lengths, 0).run()?.to_vec()?, [200, 450, 500]);
/// # Ok::<(), kernelsmith::Error>(())
/// ```
///
/// # Errors
/// As [`sum_as`].
pub fn cumulative_sum_as<'a, Wide: Number + From<T>, T: Scalar>(
    x: impl Operand<T> + 'a,
    axis: usize,
) -> Expr<'a, Wide> {
    cumulative_sum(cast::on::<Wide, T>(x), axis)
}
