//! `exp`, `ln` and `tanh`.

use std::f64::consts::LOG2_E;

use super::{by_type, is_f32, nearest_integer, polynomial};
use crate::{Float, helper};

/// This is the Taylor series of (2 atanh(s) - 2s) / s³, in s².
#[rustfmt::skip]
const LOGARITHM_SERIES: [f64; 10] = [
    2.0 / 21.0, 2.0 / 19.0, 2.0 / 17.0, 2.0 / 15.0, 2.0 / 13.0, 2.0 / 11.0, 2.0 / 9.0, 2.0 / 7.0, 2.0 / 5.0, 2.0 / 3.0,
];

/// This is the Taylor series of (e^r - 1 - r) / r².
#[rustfmt::skip]
const EXPONENTIAL_SERIES: [f64; 12] = [
    1.0 / 6_227_020_800.0, 1.0 / 479_001_600.0, 1.0 / 39_916_800.0, 1.0 / 3_628_800.0, 1.0 / 362_880.0, 1.0 / 40_320.0,
    1.0 / 5_040.0, 1.0 / 720.0, 1.0 / 120.0, 1.0 / 24.0, 1.0 / 6.0, 1.0 / 2.0,
];

/// e to the power `x`, within 1.1 ulp.
#[helper]
pub fn exp<T: Float>(x: T) -> T {
    // Past these the result is zero or infinite anyway.
    let limit = by_type::<T>(110.0, 750.0);
    let x = if x > limit { limit } else { x };
    let (power, excess) = split_exponential(if x < -limit { -limit } else { x });
    // In two steps, since the whole power may not fit when the result does.
    let half = power >> 1;
    (T::ONE + excess) * power_of_two(half) * power_of_two(power.wrapping_sub(half))
}

/// The hyperbolic tangent, within 2.6 ulp.
#[helper]
pub fn tanh<T: Float>(x: T) -> T {
    let (two, saturated) = (T::of(2.0), T::of(20.0));
    let (power, excess) = split_exponential(two * if x.abs() > saturated { saturated } else { x.abs() });
    let scale = power_of_two::<T>(power);
    let grown = excess.mul_add(scale, scale - T::ONE);
    (grown / (grown + two)).copysign(x)
}

/// The natural logarithm, within 1.1 ulp.
#[helper]
pub fn ln<T: Float>(x: T) -> T {
    let (normal, scaled_by) = if x < T::MIN_POSITIVE { (x * power_of_two(64), T::of(64.0)) } else { (x, T::ZERO) };
    let (power, mantissa) = split_near_one(normal);
    let (power, f) = (power - scaled_by, mantissa - T::ONE);
    // ln(1 + f) = 2 atanh(s), and 2s = f - sf keeps the leading term exact.
    let s = f / (f + T::of(2.0));
    let series = polynomial(s * s, 6, LOGARITHM_SERIES);
    let correction = s.mul_add(series.mul_add(s * s, -f), power * ln_2_tail());
    if x > T::ZERO && x < T::INFINITY {
        power.mul_add(T::LN_2, f + correction)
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
fn ln_2_tail<T: Float>() -> T {
    by_type(-1.9046542121259336e-09, 2.3190468138462996e-17)
}

/// `(k, q)` such that e^x = 2^k (1 + q).
#[helper]
fn split_exponential<T: Float>(x: T) -> (i32, T) {
    let (whole_power, power) = nearest_integer(x * T::of(LOG2_E));
    let rest = (-power).mul_add(ln_2_tail(), (-power).mul_add(T::LN_2, x));
    let series = polynomial(rest, 5, EXPONENTIAL_SERIES);
    (whole_power, series.mul_add(rest * rest, rest))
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
