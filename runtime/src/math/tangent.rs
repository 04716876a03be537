//! `tan`.

use super::quadrant::split_angle;
use super::{is_f32, polynomial};
use crate::{Float, helper};

/// This interpolates (tan(r) - r) / r³ as a polynomial in r², at the Chebyshev nodes for r² from 0 to 0.64.
#[rustfmt::skip]
const SERIES_F32: [f64; 7] = [
    0.00400329288, 0.000910353963, 0.0101375142, 0.0215701722, 0.0540010594, 0.133331999, 0.333333343,
];

/// This does the same with more nodes.
#[rustfmt::skip]
const SERIES_F64: [f64; 15] = [
    9.258969650463482e-06, -2.1597462419282905e-05, 4.2707394799576484e-05, -1.7879131068724094e-05,
    6.0557293868944075e-05, 8.752013311317409e-05, 0.00024208240630739262, 0.0005893667191668537,
    0.0014559381602147316, 0.0035921169161664333, 0.008863236304596815, 0.0218694885037618, 0.0539682539689613,
    0.13333333333332725, 0.3333333333333333,
];

/// The tangent of an angle in radians, within 3.5 ulp.
#[helper]
pub fn tan<T: Float>(x: T) -> T {
    let (quadrant, rest) = split_angle(x.abs());
    let square = rest * rest;
    let series = if is_f32::<T>() { polynomial(square, 0, SERIES_F32) } else { polynomial(square, 0, SERIES_F64) };
    let near = series.mul_add(square * rest, rest);
    let value = if quadrant & 1 == 0 { near } else { -T::ONE / near };
    if x.is_sign_negative() { -value } else { value }
}
