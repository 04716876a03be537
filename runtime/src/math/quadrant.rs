//! Splits an angle into whole quarter turns and a rest.
//!
//! A vector loop computes both sides of every branch, so each angle pays for the code that serves huge ones. That code
//! is therefore short, and it chooses its constants by comparisons: a conditional load would keep the loop scalar.

use std::f64::consts::{FRAC_2_PI, FRAC_PI_2};

use super::{by_type, is_f32, nearest_integer};
use crate::{Float, helper};

/// These are the bits of 2/π, starting from the place that is worth 2^29.
const TWO_OVER_PI: [u64; 19] = [
    0x0000_0002_8be6_0db9,
    0x3910_54a7_f09d_5f47,
    0xd4d3_7703_6d8a_5664,
    0xf10e_4107_f945_8eaf,
    0x7aef_1586_dc91_b8e9,
    0x0937_4b80_1924_bba8,
    0x2746_4873_f877_ac72,
    0xc4a6_9cfb_a208_d7d4,
    0xbaed_1213_a671_c09a,
    0xd17d_f904_e647_58e6,
    0x0d4c_e7d2_7211_7e2e,
    0xf7e4_a0ec_7fe2_5fff,
    0x7816_603f_bcbc_462d,
    0x6829_b47d_b4d9_fb3c,
    0x9f2c_26dd_3d18_fd9a,
    0x797f_a8b5_d49e_eb1f,
    0xaf97_c5ec_f41c_e7de,
    0x294a_4ba9_afed_7ec4,
    0x7e35_7421_580c_c11b,
];

/// This is what `FRAC_PI_2` lacks.
const FRAC_PI_2_TAIL: f64 = 6.123233995736766e-17;

/// Gives `(k, r)` such that x = k π/2 + r, with r within about π/4. Only the low two bits of k count, and x must not
/// be negative.
#[helper]
pub(super) fn split_angle<T: Float>(x: T) -> (u32, T) {
    if x > by_type(65_536.0, 16_777_216.0) && x < T::INFINITY {
        let (quadrant, rest) = if is_f32::<T>() { split_huge_f32(x.to_f64()) } else { split_huge_f64(x.to_f64()) };
        return (quadrant, T::of(rest));
    }
    let (quadrant, turns) = nearest_integer(x * T::of(FRAC_2_PI));
    let rest = (-turns).mul_add(T::of(FRAC_PI_2), x);
    let rest = (-turns).mul_add(by_type(-4.371138828673793e-08, FRAC_PI_2_TAIL), rest);
    (quadrant as u32, (-turns).mul_add(by_type(-1.7151245100058819e-15, -1.4973849048591698e-33), rest))
}

/// An `f32` above 2^(u + 23) is a multiple of 2^u, so multiples of 2^(2 - u) in 2/π add only whole turns. Each range
/// has 2/π without those, in three parts. The first part is so short that its product's fraction is exact.
#[helper]
fn split_huge_f32(x: f64) -> (u32, f64) {
    const STEP: f64 = (1 << 26) as f64;
    const FIRST_END: f64 = (1u64 << 51) as f64;
    let (high, middle, low) = if x < FIRST_END {
        (0.6366197723675668, 1.4504564269239186e-14, -5.321602079519459e-31)
    } else if x < FIRST_END * STEP {
        (-4.119769120791652e-09, -5.434184107743751e-25, 3.8858987075186823e-41)
    } else if x < FIRST_END * STEP * STEP {
        (7.166494911215067e-17, 1.018166438749971e-32, -5.231564872517199e-49)
    } else {
        (-5.43418410774375e-25, -5.297650908280439e-41, 3.175716256999157e-58)
    };
    let (most, turns) = nearest_integer(x * high);
    let fraction = x.mul_add(high, -turns);
    let (more, turns) = nearest_integer(x.mul_add(middle, fraction));
    let fraction = x.mul_add(low, x.mul_add(middle, fraction - turns));
    (most.wrapping_add(more) as u32, fraction.mul_add(FRAC_PI_2, fraction * FRAC_PI_2_TAIL))
}

/// This is Payne and Hanek's method, which multiplies by just those 192 bits of 2/π that can affect the result.
#[helper]
fn split_huge_f64(x: f64) -> (u32, f64) {
    const LOW_48: u64 = (1 << 48) - 1;
    let mantissa = x.to_bits() << 12 >> 12 | 1 << 52;
    let (top, middle, bottom) = two_over_pi((x.to_bits() >> 52).wrapping_sub(1023 + 24));
    let (low, carry) = mantissa.wrapping_mul(middle).overflowing_add(high_product(mantissa, bottom));
    let high = mantissa.wrapping_mul(top).wrapping_add(high_product(mantissa, middle)).wrapping_add(carry as u64);

    // The fraction of a quarter turn lies between -1/2 and 1/2, and is taken in three exact parts.
    let rounded = high.wrapping_add(1 << 61);
    let leading = scaled(rounded >> 14 & LOW_48, 48, 0.5);
    let next = scaled((high << 34 | low >> 30) & LOW_48, 96, 0.0);
    let last = scaled(low << 18 & LOW_48, 144, 0.0);
    let fraction = leading + next;
    let tail = (leading - fraction) + next + last;
    let rest = fraction.mul_add(FRAC_PI_2, fraction.mul_add(FRAC_PI_2_TAIL, tail * FRAC_PI_2));
    ((rounded >> 62) as u32, rest)
}

/// Gives `digits / 2^places - offset`. The digits go straight into a mantissa, since AVX2 cannot convert a `u64`.
#[helper]
fn scaled(digits: u64, places: u64, offset: f64) -> f64 {
    let exponent = 1075u64.wrapping_sub(places) << 52;
    f64::from_bits(exponent | digits) - (f64::from_bits(exponent) + offset)
}

/// Gives 192 bits of the table, from the bit `first` on. Each of the high bits of `first` narrows the choice of words.
#[helper]
fn two_over_pi(first: u64) -> (u64, u64, u64) {
    let w = TWO_OVER_PI;
    let w = if first & 512 == 0 {
        (w[0], w[1], w[2], w[3], w[4], w[5], w[6], w[7], w[8], w[9], w[10])
    } else {
        (w[8], w[9], w[10], w[11], w[12], w[13], w[14], w[15], w[16], w[17], w[18])
    };
    let w = if first & 256 == 0 { (w.0, w.1, w.2, w.3, w.4, w.5, w.6) } else { (w.4, w.5, w.6, w.7, w.8, w.9, w.10) };
    let w = if first & 128 == 0 { (w.0, w.1, w.2, w.3, w.4) } else { (w.2, w.3, w.4, w.5, w.6) };
    let w = if first & 64 == 0 { (w.0, w.1, w.2, w.3) } else { (w.1, w.2, w.3, w.4) };
    let shift = first as u32;
    (straddling(w.0, w.1, shift), straddling(w.1, w.2, shift), straddling(w.2, w.3, shift))
}

/// Gives the 64 bits that start `shift % 64` bits into a pair of words.
#[helper]
fn straddling(high: u64, low: u64, shift: u32) -> u64 {
    high.wrapping_shl(shift) | (low >> 1).wrapping_shr(!shift)
}

/// Gives the upper half of the full product.
#[helper]
fn high_product(a: u64, b: u64) -> u64 {
    let (a_high, a_low, b_high, b_low) = (a >> 32, a as u32 as u64, b >> 32, b as u32 as u64);
    let cross = a_high.wrapping_mul(b_low).wrapping_add(a_low.wrapping_mul(b_low) >> 32);
    let other = a_low.wrapping_mul(b_high).wrapping_add(cross as u32 as u64);
    a_high.wrapping_mul(b_high).wrapping_add(cross >> 32).wrapping_add(other >> 32)
}
