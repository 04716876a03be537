//! `exp`, `exp_m1` and `tanh`.

use std::f64::consts::LOG2_E;

use super::logarithm::ln_2_tail;
use super::{by_type, nearest_integer, polynomial, power_of_two};
use crate::{Float, helper};

/// This is the Taylor series of (e^r - 1 - r) / r².
#[rustfmt::skip]
const EXPONENTIAL_SERIES: [f64; 12] = [
    1.0 / 6_227_020_800.0, 1.0 / 479_001_600.0, 1.0 / 39_916_800.0, 1.0 / 3_628_800.0, 1.0 / 362_880.0, 1.0 / 40_320.0,
    1.0 / 5_040.0, 1.0 / 720.0, 1.0 / 120.0, 1.0 / 24.0, 1.0 / 6.0, 1.0 / 2.0,
];

/// e to the power `x`, within 1.1 ulp.
#[helper]
pub fn exp<T: Float>(x: T) -> T {
    let (power, excess) = split_exponential(within_range(x));
    scaled(T::ONE + excess, power)
}

/// e to the power `x + tail`, where `tail` is far below 1 unless the result is zero or infinite.
#[helper]
pub(super) fn exp_of_sum<T: Float>(x: T, tail: T) -> T {
    let (power, excess) = split_exponential(within_range(x));
    let tail = if within_range(x) == x { tail } else { T::ZERO };
    scaled(T::ONE + tail.mul_add(T::ONE + excess, excess), power)
}

/// `exp(x) - 1`, within 2 ulp. It keeps its digits where `x` is near zero.
#[helper]
pub fn exp_m1<T: Float>(x: T) -> T {
    // Past these the result is -1 or infinite anyway.
    let (least, greatest) = (T::of(-40.0), by_type::<T>(89.0, 710.0));
    let capped = if x > greatest { greatest } else { x };
    let (power, excess) = split_exponential(if capped < least { least } else { capped });
    // Half of the result is found first, since the whole power may not fit when the result does.
    let scale = power_of_two::<T>(power.wrapping_sub(1));
    let value = if power == 0 { excess } else { T::of(2.0) * excess.mul_add(scale, scale - T::of(0.5)) };
    value.copysign(x)
}

/// Past these limits, e^x is zero or infinite anyway.
#[helper]
fn within_range<T: Float>(x: T) -> T {
    let limit = by_type::<T>(110.0, 750.0);
    let x = if x > limit { limit } else { x };
    if x < -limit { -limit } else { x }
}

/// Multiplies by 2^`power` in two steps, since the whole power may not fit when the result does.
#[helper]
fn scaled<T: Float>(x: T, power: i32) -> T {
    let half = power >> 1;
    x * power_of_two(half) * power_of_two(power.wrapping_sub(half))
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

/// `(k, q)` such that e^x = 2^k (1 + q).
#[helper]
fn split_exponential<T: Float>(x: T) -> (i32, T) {
    let (whole_power, power) = nearest_integer(x * T::of(LOG2_E));
    let rest = (-power).mul_add(ln_2_tail(), (-power).mul_add(T::LN_2, x));
    let series = polynomial(rest, 5, EXPONENTIAL_SERIES);
    (whole_power, series.mul_add(rest * rest, rest))
}
