//! `asin` and `acos`.

use std::f64::consts::FRAC_PI_2;

use super::{by_type, is_f32, polynomial};
use crate::{Float, helper};

/// This interpolates (asin(s) - s) / s³ as a polynomial in s², at the Chebyshev nodes for s² from 0 to 1/4.
#[rustfmt::skip]
const SERIES_F32: [f64; 6] = [
    0.0336908475, 0.0171492379, 0.0311006624, 0.0445994027, 0.0750009418, 0.166666657,
];

/// This does the same with more nodes.
#[rustfmt::skip]
const SERIES_F64: [f64; 13] = [
    0.028757851367421566, -0.014851887071247204, 0.01740087944269402, 0.005457506718640358, 0.01032281435018578,
    0.011479177415184906, 0.013971212973552933, 0.017352392720869973, 0.02237217294214989, 0.030381944138531247,
    0.04464285714635543, 0.07499999999998433, 0.16666666666666669,
];

/// The angle in radians whose sine is `x`, within 1.6 ulp. It is NaN unless `x` is from -1 to 1.
#[helper]
pub fn asin<T: Float>(x: T) -> T {
    let (is_steep, sine, excess) = split_arcsine(x.abs());
    if is_steep { from_quarter_turns(T::ONE, T::of(-2.0), sine, excess) } else { sine + excess }.copysign(x)
}

/// The angle in radians whose cosine is `x`, within 1.6 ulp. It is NaN unless `x` is from -1 to 1.
#[helper]
pub fn acos<T: Float>(x: T) -> T {
    let (is_steep, sine, excess) = split_arcsine(x.abs());
    let (two, sign) = (T::of(2.0), T::ONE.copysign(x));
    let (turns, factor) = if is_steep { (T::ONE - sign, two * sign) } else { (T::ONE, -sign) };
    from_quarter_turns(turns, factor, sine, excess)
}

/// Gives `(is_steep, s, e)`, where asin(s) = s + e. Up to 1/2, s is x. Above that, asin(x) = π/2 - 2 asin(s).
#[helper]
fn split_arcsine<T: Float>(x: T) -> (bool, T, T) {
    let is_steep = x > T::of(0.5);
    let square = if is_steep { (T::ONE - x) * T::of(0.5) } else { x * x };
    let sine = if is_steep { square.sqrt() } else { x };
    let series = if is_f32::<T>() { polynomial(square, 0, SERIES_F32) } else { polynomial(square, 0, SERIES_F64) };
    (is_steep, sine, series * square * sine)
}

/// Gives `turns` π/2 + `factor` (`sine` + `excess`). The large terms are added first, and what that
/// rounds away joins the small ones.
#[helper]
fn from_quarter_turns<T: Float>(turns: T, factor: T, sine: T, excess: T) -> T {
    let frac_pi_2_tail = by_type(-4.3711390001862426e-08, 6.123233995736766e-17);
    let whole = turns * T::of(FRAC_PI_2);
    let large = factor.mul_add(sine, whole);
    let lost = factor.mul_add(sine, whole - large);
    large + factor.mul_add(excess, turns.mul_add(frac_pi_2_tail, lost))
}
