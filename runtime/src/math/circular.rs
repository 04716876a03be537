//! `sin` and `cos`.

use super::polynomial;
use super::quadrant::split_angle;
use crate::{Float, helper};

/// This is the Taylor series of (sin(r) - r) / r³, in r².
#[rustfmt::skip]
const SINE_SERIES: [f64; 8] = [
    1.0 / 355_687_428_096_000.0, -1.0 / 1_307_674_368_000.0, 1.0 / 6_227_020_800.0, -1.0 / 39_916_800.0,
    1.0 / 362_880.0, -1.0 / 5_040.0, 1.0 / 120.0, -1.0 / 6.0,
];

/// This is the Taylor series of cos(r), in r².
#[rustfmt::skip]
const COSINE_SERIES: [f64; 9] = [
    1.0 / 20_922_789_888_000.0, -1.0 / 87_178_291_200.0, 1.0 / 479_001_600.0, -1.0 / 3_628_800.0, 1.0 / 40_320.0,
    -1.0 / 720.0, 1.0 / 24.0, -1.0 / 2.0, 1.0,
];

/// The sine of an angle in radians, within 1.6 ulp.
#[helper]
pub fn sin<T: Float>(x: T) -> T {
    // Given a choice of two constant arguments, LLVM would copy the whole call for each, and not vectorise it.
    let value = shifted_sine(x.abs(), 0);
    if x.is_sign_negative() { -value } else { value }
}

/// The cosine of an angle in radians, within 1.6 ulp.
#[helper]
pub fn cos<T: Float>(x: T) -> T {
    shifted_sine(x.abs(), 1)
}

#[helper]
fn shifted_sine<T: Float>(x: T, quarter_turns: u32) -> T {
    let (quadrant, rest) = split_angle(x);
    let (quadrant, square) = (quadrant.wrapping_add(quarter_turns), rest * rest);
    let value = if quadrant & 1 == 0 {
        polynomial(square, 4, SINE_SERIES).mul_add(square * rest, rest)
    } else {
        polynomial(square, 3, COSINE_SERIES)
    };
    if quadrant & 2 == 0 { value } else { -value }
}
