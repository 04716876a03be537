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

mod arcsine;
mod arctangent;
mod circular;
mod error_function;
mod exponential;
mod logarithm;
mod power;
mod quadrant;
mod tangent;

pub use arcsine::{acos, asin};
pub use arctangent::atan2;
pub use circular::{cos, sin};
pub use error_function::{erf, erfc};
pub use exponential::{exp, exp_m1, tanh};
pub use logarithm::{ln, ln_1p, log2, log10};
pub use power::powf;
pub use tangent::tan;

pub use crate::api::cast::cast;
use crate::{Float, helper};

/// A constant, so each compiler keeps only one side of a branch on it.
#[helper]
fn is_f32<T: Float>() -> bool {
    const { size_of::<T>() == 4 }
}

#[helper]
fn by_type<T: Float>(single: f64, double: f64) -> T {
    T::of(if is_f32::<T>() { single } else { double })
}

/// The result must be a normal number.
#[helper]
fn power_of_two<T: Float>(power: i32) -> T {
    if is_f32::<T>() {
        T::of(f32::from_bits((power.wrapping_add(127) as u32) << 23) as f64)
    } else {
        T::of(f64::from_bits((power.wrapping_add(1023) as u64) << 52))
    }
}

/// Rounds to the nearest integer, with ties to even, and gives its low 32 bits and its value. The magnitude of `x` must
/// be below 2^22 in `f32` and 2^51 in `f64`.
///
/// Adding a large number leaves the integer in the sum's last bits. A cast would saturate, which does not vectorise.
#[helper]
fn nearest_integer<T: Float>(x: T) -> (i32, T) {
    let shifter = by_type::<T>((3u32 << 22) as f64, (3u64 << 51) as f64);
    let sum = x + shifter;
    let low_bits = if is_f32::<T>() {
        sum.to_f32().to_bits().wrapping_sub(shifter.to_f32().to_bits())
    } else {
        sum.to_f64().to_bits() as u32
    };
    (low_bits as i32, sum - shifter)
}

/// Evaluates a polynomial, highest power first. `f32` leaves out the first `only_in_f64` terms, which it does not need.
#[helper]
fn polynomial<T: Float, const N: usize>(x: T, only_in_f64: usize, coefficients: [f64; N]) -> T {
    let (first, mut sum) = (if is_f32::<T>() { only_in_f64 } else { 0 }, T::ZERO);
    for (index, coefficient) in coefficients.into_iter().enumerate() {
        sum = if index <= first { T::of(coefficient) } else { sum.mul_add(x, T::of(coefficient)) };
    }
    sum
}
