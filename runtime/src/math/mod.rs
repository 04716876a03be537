//! A generic cast, and transcendental functions that give the same bits on every device.
//!
//! std's own, such as [`f32::exp`], come from a different library on each. These are ordinary
//! helpers, built from operations that IEEE 754 fixes exactly, and none can fault. Errors are in
//! units in the last place (ulp), over the whole range of either type. In a `fast_math` kernel
//! they lose both guarantees.
//!
//! ```
//! use kernelsmith::{math, prelude::*};
//!
//! #[elementwise]
//! fn sigmoid(x: f32) -> f32 {
//!     1.0 / (1.0 + math::exp(-x))
//! }
//!
//! let x = Device::auto()?.array([2], &[-3.0, 0.7])?;
//! assert_eq!(sigmoid::on(&x).run()?.to_vec()?, [sigmoid(-3.0), sigmoid(0.7)]);
//! # Ok::<(), kernelsmith::Error>(())
//! ```

mod circular;
mod exponential;

pub use circular::{cos, sin};
pub use exponential::{exp, ln, tanh};

use crate::{Float, Scalar, elementwise, helper};

/// `value as To`, where either type may be a type parameter. For arrays, write `cast::on::<To, _>(x)`.
///
/// It also has the casts that `as` lacks. `bool` counts as 0 or 1, and is `value != 0`. `f16` and `bf16` go through `f32`.
///
/// ```
/// # use kernelsmith::math::cast;
/// assert_eq!(cast::<u8, _>(300.0), 255);
/// assert_eq!(cast::<f32, _>(true), 1.0);
/// ```
#[elementwise]
pub fn cast<To: Scalar, From: Scalar>(value: From) -> To {
    To::__cast(value)
}

/// A constant, so each compiler keeps only one side of a branch on it.
#[helper]
fn is_f32<T: Float>() -> bool {
    T::EPSILON.to_f64() > f64::EPSILON
}

#[helper]
fn by_type<T: Float>(single: f64, double: f64) -> T {
    T::of(if is_f32::<T>() { single } else { double })
}

/// A polynomial, highest power first. Only `f64` needs the `high` terms.
#[helper]
fn polynomial<T: Float, const HIGH: usize, const LOW: usize>(x: T, high: [f64; HIGH], low: [f64; LOW]) -> T {
    let mut sum = T::ZERO;
    if !is_f32::<T>() {
        for coefficient in high {
            sum = sum.mul_add(x, T::of(coefficient));
        }
    }
    for coefficient in low {
        sum = sum.mul_add(x, T::of(coefficient));
    }
    sum
}
