//! Arithmetic, comparisons, casts and selection, one element at a time.
//!
//! Each is an [`elementwise`](macro@kernelsmith::elementwise) kernel: `add::on(a, b)` broadcasts by NumPy's rules,
//! `add::update(&mut a, b)` works in place, and `add(1, 2)` is the plain function.
//!
//! ```
//! use kernelsmith::prelude::*;
//! use kernelsmith_kernels::ops::{cast, divide, greater, select};
//!
//! let bytes = Device::auto()?.array([3], &[10u8, 51, 255])?;
//! let scaled = divide::on(cast::on::<f32, u8>(&bytes), 255.0);
//! assert_eq!(select::on(greater::on(&bytes, 50), scaled, 0.0).run()?.to_vec()?, [0.0, 0.2, 1.0]);
//! # Ok::<(), kernelsmith::Error>(())
//! ```

use std::ops::Neg;

pub use kernelsmith::math::cast;
use kernelsmith::prelude::*;

/// `a + b`.
#[elementwise]
pub fn add<T: Number>(a: T, b: T) -> T {
    a + b
}

/// `a - b`.
#[elementwise]
pub fn subtract<T: Number>(a: T, b: T) -> T {
    a - b
}

/// `a * b`.
#[elementwise]
pub fn multiply<T: Number>(a: T, b: T) -> T {
    a * b
}

/// `a / b`. For integers, [`cast`] them or use [`floor_divide`].
#[elementwise]
pub fn divide<T: Float>(a: T, b: T) -> T {
    a / b
}

/// The quotient rounded down, where Rust's `/` rounds toward zero. Division by zero is a fault.
#[elementwise]
pub fn floor_divide<T: Integer>(a: T, b: T) -> T {
    if a % b != T::ZERO && (a < T::ZERO) != (b < T::ZERO) { a / b - T::ONE } else { a / b }
}

/// The remainder with the sign of `b`, where Rust's `%` has that of `a`. Integer division by zero is a fault.
#[elementwise]
pub fn remainder<T: Number>(a: T, b: T) -> T {
    let rest = a % b;
    if rest == T::ZERO {
        // A float's zero has a sign too.
        T::ZERO / b
    } else if (rest < T::ZERO) != (b < T::ZERO) {
        rest + b
    } else {
        rest
    }
}

/// `-x`.
#[elementwise]
pub fn negative<T: Number + Neg<Output = T>>(x: T) -> T {
    -x
}

/// The magnitude.
#[elementwise]
pub fn absolute<T: Number>(x: T) -> T {
    if x > T::ZERO { x } else { T::ZERO - x }
}

/// Whether it is NaN, which only a float can be.
#[elementwise]
#[allow(clippy::eq_op)]
pub fn is_nan<T: Scalar>(x: T) -> bool {
    x != x
}

/// The lesser, or NaN if either is NaN. Rust's `min` ignores a NaN.
#[elementwise]
pub fn minimum<T: Scalar>(a: T, b: T) -> T {
    if a <= b || is_nan(a) { a } else { b }
}

/// The greater, or NaN if either is NaN. Rust's `max` ignores a NaN.
#[elementwise]
pub fn maximum<T: Scalar>(a: T, b: T) -> T {
    if a >= b || is_nan(a) { a } else { b }
}

/// `a == b`.
#[elementwise]
pub fn equal<T: Scalar>(a: T, b: T) -> bool {
    a == b
}

/// `a != b`.
#[elementwise]
pub fn not_equal<T: Scalar>(a: T, b: T) -> bool {
    a != b
}

/// `a < b`.
#[elementwise]
pub fn less<T: Scalar>(a: T, b: T) -> bool {
    a < b
}

/// `a <= b`.
#[elementwise]
pub fn less_equal<T: Scalar>(a: T, b: T) -> bool {
    a <= b
}

/// `a > b`.
#[elementwise]
pub fn greater<T: Scalar>(a: T, b: T) -> bool {
    a > b
}

/// `a >= b`.
#[elementwise]
pub fn greater_equal<T: Scalar>(a: T, b: T) -> bool {
    a >= b
}

/// `a & b`.
#[elementwise]
pub fn logical_and(a: bool, b: bool) -> bool {
    a & b
}

/// `a | b`.
#[elementwise]
pub fn logical_or(a: bool, b: bool) -> bool {
    a | b
}

/// `!x`.
#[elementwise]
pub fn logical_not(x: bool) -> bool {
    !x
}

/// NumPy's `where`. Both choices are computed, so a fault in either is an error.
#[elementwise(update = otherwise)]
pub fn select<T: Element>(condition: bool, then: T, otherwise: T) -> T {
    if condition { then } else { otherwise }
}
