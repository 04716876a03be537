//! `ln`, `ln_1p`, `log2` and `log10`.

use std::f64::consts::{LOG2_E, LOG10_2, LOG10_E};

use super::{by_type, is_f32, polynomial, power_of_two};
use crate::{Float, helper};

/// This is the Taylor series of (2 atanh(s) - 2s) / s³, in s².
#[rustfmt::skip]
const LOGARITHM_SERIES: [f64; 10] = [
    2.0 / 21.0, 2.0 / 19.0, 2.0 / 17.0, 2.0 / 15.0, 2.0 / 13.0, 2.0 / 11.0, 2.0 / 9.0, 2.0 / 7.0, 2.0 / 5.0, 2.0 / 3.0,
];

/// The natural logarithm, within 1.1 ulp.
#[helper]
pub fn ln<T: Float>(x: T) -> T {
    let (power, f) = split_logarithm(x);
    or_special(x, power.mul_add(T::LN_2, f + correction(f, power * ln_2_tail())))
}

/// `ln(1 + x)`, within 1.6 ulp. It keeps its digits where `x` is near zero.
#[helper]
pub fn ln_1p<T: Float>(x: T) -> T {
    let sum = T::ONE + x;
    let ((power, f), lost) = (split_logarithm(sum), (x - (sum - T::ONE)) / sum);
    let value = or_special(sum, power.mul_add(T::LN_2, f + correction(f, power.mul_add(ln_2_tail(), lost))));
    if x == T::ZERO { x } else { value }
}

/// The logarithm to base 2, within 1.6 ulp. It is exact for a power of two.
#[helper]
pub fn log2<T: Float>(x: T) -> T {
    let (power, f) = split_logarithm(x);
    or_special(x, power + scaled_ln_1p(f, T::of(LOG2_E), by_type(1.9259629911266175e-08, 2.0355273740931033e-17)))
}

/// The logarithm to base 10, within 2 ulp.
#[helper]
pub fn log10<T: Float>(x: T) -> T {
    let (power, f) = split_logarithm(x);
    let of_mantissa = scaled_ln_1p(f, T::of(LOG10_E), by_type(-1.0103050052231683e-08, 1.098319650216765e-17));
    let rest = power.mul_add(by_type(-1.4320988897559699e-08, -2.8037281277851704e-18), of_mantissa);
    or_special(x, power.mul_add(T::of(LOG10_2), rest))
}

/// Gives `(k, f)` such that x = 2^k (1 + f), with 1 + f between the square roots of a half and of two.
#[helper]
pub(super) fn split_logarithm<T: Float>(x: T) -> (T, T) {
    let (normal, scaled_by) = if x < T::MIN_POSITIVE { (x * power_of_two(64), T::of(64.0)) } else { (x, T::ZERO) };
    let (power, mantissa) = split_near_one(normal);
    (power - scaled_by, mantissa - T::ONE)
}

/// Gives ln(1 + f) - f + `addend`.
#[helper]
fn correction<T: Float>(f: T, addend: T) -> T {
    // ln(1 + f) = 2 atanh(s), and 2s = f - sf keeps the leading term exact.
    let s = f / (f + T::of(2.0));
    let series = polynomial(s * s, 6, LOGARITHM_SERIES);
    s.mul_add(series.mul_add(s * s, -f), addend)
}

/// Gives ln(1 + f) (`factor` + `tail`).
#[helper]
fn scaled_ln_1p<T: Float>(f: T, factor: T, tail: T) -> T {
    f.mul_add(factor, correction(f, T::ZERO).mul_add(factor, f * tail))
}

/// Gives a logarithm of x: `usual` if x is positive and finite, and otherwise what every base gives.
#[helper]
pub(super) fn or_special<T: Float>(x: T, usual: T) -> T {
    if x > T::ZERO && x < T::INFINITY {
        usual
    } else if x == T::ZERO {
        T::NEG_INFINITY
    } else if x < T::ZERO {
        T::NAN
    } else {
        x
    }
}

/// What `LN_2` lacks.
#[helper]
pub(super) fn ln_2_tail<T: Float>() -> T {
    by_type(-1.9046542121259336e-09, 2.3190468138462996e-17)
}

/// `(k, m)` such that x = 2^k m, with m between the square roots of a half and of two.
#[helper]
fn split_near_one<T: Float>(x: T) -> (T, T) {
    let least = T::SQRT_2 * T::of(0.5);
    if is_f32::<T>() {
        let bits = x.to_f32().to_bits() as i32;
        let power = bits.wrapping_sub(least.to_f32().to_bits() as i32) >> 23;
        (T::of(power as f32 as f64), T::of(f32::from_bits(bits.wrapping_sub(power << 23) as u32) as f64))
    } else {
        let bits = x.to_f64().to_bits() as i64;
        let power = bits.wrapping_sub(least.to_f64().to_bits() as i64) >> 52;
        (T::of(power as i32 as f64), T::of(f64::from_bits(bits.wrapping_sub(power << 52) as u64)))
    }
}
