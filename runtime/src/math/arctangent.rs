//! `atan2`.

use std::f64::consts::FRAC_PI_4;

use super::{by_type, is_f32, polynomial};
use crate::{Float, helper};

/// This interpolates (atan(t) - t) / t³ as a polynomial in t², at the Chebyshev nodes for t² from 0 to 1/4.
const SERIES_F32: [f64; 6] = [0.042256858, -0.08235506, 0.110068806, -0.142798007, 0.199998751, -0.333333343];

/// This does the same with more nodes.
#[rustfmt::skip]
const SERIES_F64: [f64; 13] = [
    -0.009215792047089858, 0.025006503566489507, -0.03806653672057366, 0.04628024868570153, -0.05240099507994713,
    0.05879578429582425, -0.06666435677235948, 0.07692294712540285, -0.09090908620322523, 0.11111111100917376,
    -0.14285714285599188, 0.19999999999999488, -0.3333333333333333,
];

/// The angle in radians from the positive x axis to the point `(x, y)`, within 2 ulp.
///
/// It lies between -π and π. Zeros, infinities and NaN give what [`y.atan2(x)`](f64::atan2) gives.
///
/// ```
/// # use kernelsmith::math::atan2;
/// assert_eq!(atan2(1.0, -1.0), 3.0 * std::f64::consts::FRAC_PI_4);
/// assert_eq!(atan2(-0.0, -2.0), -std::f32::consts::PI);
/// ```
#[helper]
pub fn atan2<T: Float>(y: T, x: T) -> T {
    let steep = y.abs() > x.abs();
    let (eighths, slope) = split_octant(if steep { x.abs() } else { y.abs() }, if steep { y.abs() } else { x.abs() });
    let (eighths, slope) = if steep { (T::of(2.0) - eighths, -slope) } else { (eighths, slope) };
    let (eighths, slope) = if x.is_sign_negative() { (T::of(4.0) - eighths, -slope) } else { (eighths, slope) };
    let frac_pi_4_tail = by_type(-2.1855695031547384e-08, 3.061616997868383e-17);
    let square = slope * slope;
    let series = if is_f32::<T>() { polynomial(square, 0, SERIES_F32) } else { polynomial(square, 0, SERIES_F64) };
    let correction = series.mul_add(square * slope, eighths * frac_pi_4_tail);
    eighths.mul_add(T::of(FRAC_PI_4), slope + correction).copysign(y)
}

/// Gives `(k, t)` such that atan(short / long) = k π/4 + atan(t), where k is 0 or 1 and t is within 1/2 of zero.
#[helper]
fn split_octant<T: Float>(short: T, long: T) -> (T, T) {
    // A point near the diagonal is turned back by π/4. Its sides are within a factor of 2, so they subtract exactly.
    let diagonal = short + short > long || short == T::INFINITY;
    // Large sides are halved, so that their sum cannot overflow.
    let scale = if long > T::ONE { T::of(0.5) } else { T::ONE };
    let (rise, run) =
        if diagonal { ((short - long) * scale, short.mul_add(scale, long * scale)) } else { (short, long) };
    // Two zeros or two infinities have no quotient.
    let slope = if short == long { T::ZERO } else { rise / run };
    (if diagonal { T::ONE } else { T::ZERO }, slope)
}
