//! `powf`.
//!
//! An error in the logarithm is multiplied by the exponent. So the logarithm is found as a pair of floats, the second
//! of which is what the first lacks.

use super::exponential::exp_of_sum;
use super::logarithm::{ln_2_tail, or_special, split_logarithm};
use super::{by_type, polynomial};
use crate::{Float, helper};

/// This is the Taylor series of (2 atanh(s) - 2s - 2s³/3) / s⁵, in s².
#[rustfmt::skip]
const SERIES: [f64; 11] = [
    2.0 / 25.0, 2.0 / 23.0, 2.0 / 21.0, 2.0 / 19.0, 2.0 / 17.0, 2.0 / 15.0, 2.0 / 13.0, 2.0 / 11.0, 2.0 / 9.0, 2.0 / 7.0,
    2.0 / 5.0,
];

/// `x` to the power `y`, within 1.6 ulp.
///
/// Zeros, infinities, NaN and a negative `x` give what [`x.powf(y)`](f64::powf) gives.
///
/// ```
/// # use kernelsmith::math::powf;
/// assert_eq!(powf(-2.0, 5.0), -32.0);
/// assert!(powf(-2.0f32, 0.5).is_nan());
/// ```
#[helper]
pub fn powf<T: Float>(x: T, y: T) -> T {
    let (logarithm, tail) = long_logarithm(x.abs());
    let (exponent, exponent_tail) = product((y, T::ZERO), (or_special(x.abs(), logarithm), tail));
    // The logarithm of 1 is zero, whose product with an infinity would be NaN.
    let magnitude = if x.abs() == T::ONE && y.is_infinite() { T::ONE } else { exp_of_sum(exponent, exponent_tail) };
    let (is_whole, half) = (y.trunc() == y, y * T::of(0.5));
    if y == T::ZERO || x == T::ONE {
        T::ONE
    } else if x < T::ZERO && x > T::NEG_INFINITY && !is_whole {
        T::NAN
    } else if is_whole && half.trunc() != half {
        magnitude.copysign(x)
    } else {
        magnitude
    }
}

/// The natural logarithm of a positive, finite number, as a pair.
#[helper]
fn long_logarithm<T: Float>(x: T) -> (T, T) {
    let ((power, f), two) = (split_logarithm(x), T::of(2.0));
    // ln(1 + f) = 2 atanh(s), where s = f / (2 + f).
    let (divisor, divisor_tail) = sum((two, T::ZERO), (f, T::ZERO));
    let quotient = f / divisor;
    let s = (quotient, (-quotient).mul_add(divisor_tail, (-quotient).mul_add(divisor, f)) / divisor);
    let square = product(s, s);
    let two_thirds = (T::of(2.0 / 3.0), by_type(-1.9868214925130207e-08, 3.700743415417188e-17));
    let factor = sum(two_thirds, (square.0 * polynomial(square.0, 6, SERIES), T::ZERO));
    let of_mantissa = sum((two * s.0, two * s.1), product(product(square, s), factor));
    sum(product((power, T::ZERO), (T::LN_2, ln_2_tail())), of_mantissa)
}

/// The first pair must be the larger, or zero.
#[helper]
fn sum<T: Float>((a, a_tail): (T, T), (b, b_tail): (T, T)) -> (T, T) {
    (a + b, (a - (a + b)) + b + (a_tail + b_tail))
}

#[helper]
fn product<T: Float>((a, a_tail): (T, T), (b, b_tail): (T, T)) -> (T, T) {
    (a * b, a.mul_add(b_tail, a_tail.mul_add(b, a.mul_add(b, -(a * b)))))
}
