//! `sin` and `cos`.

use std::f64::consts::{FRAC_2_PI, FRAC_PI_2};

use super::{by_type, polynomial};
use crate::{Float, helper};

/// The bits of 2/π, after one word for the integer part.
const TWO_OVER_PI: [u64; 20] = [
    0x0000_0000_0000_0000,
    0xa2f9_836e_4e44_1529,
    0xfc27_57d1_f534_ddc0,
    0xdb62_9599_3c43_9041,
    0xfe51_63ab_debb_c561,
    0xb724_6e3a_424d_d2e0,
    0x0649_2eea_09d1_921c,
    0xfe1d_eb1c_b129_a73e,
    0xe882_35f5_2ebb_4484,
    0xe99c_7026_b45f_7e41,
    0x3991_d639_8353_39f4,
    0x9c84_5f8b_bdf9_283b,
    0x1ff8_97ff_de05_980f,
    0xef2f_118b_5a0a_6d1f,
    0x6d36_7ecf_27cb_09b7,
    0x4f46_3f66_9e5f_ea2d,
    0x7527_bac7_ebe5_f17b,
    0x3d07_39f7_8a52_92ea,
    0x6bfb_5fb1_1f8d_5d08,
    0x5603_3046_fc7b_6bab,
];

/// What `FRAC_PI_2` lacks.
const FRAC_PI_2_TAIL: f64 = 6.123233995736766e-17;

/// The sine of an angle in radians, within 1.6 ulp.
#[helper]
pub fn sin<T: Float>(x: T) -> T {
    shifted_sine(x.abs(), if x.is_sign_negative() { 2 } else { 0 })
}

/// The cosine of an angle in radians, within 1.6 ulp.
#[helper]
pub fn cos<T: Float>(x: T) -> T {
    shifted_sine(x.abs(), 1)
}

#[helper]
fn shifted_sine<T: Float>(x: T, quarter_turns: u32) -> T {
    let (quadrant, rest) = reduce(x);
    let (quadrant, square) = (quadrant.wrapping_add(quarter_turns), rest * rest);
    let value = if quadrant & 1 == 0 {
        let high =
            [1.0 / 355_687_428_096_000.0, -1.0 / 1_307_674_368_000.0, 1.0 / 6_227_020_800.0, -1.0 / 39_916_800.0];
        polynomial(square, high, [1.0 / 362_880.0, -1.0 / 5_040.0, 1.0 / 120.0, -1.0 / 6.0])
            .mul_add(square * rest, rest)
    } else {
        let high = [1.0 / 20_922_789_888_000.0, -1.0 / 87_178_291_200.0, 1.0 / 479_001_600.0];
        polynomial(square, high, [-1.0 / 3_628_800.0, 1.0 / 40_320.0, -1.0 / 720.0, 1.0 / 24.0, -1.0 / 2.0, 1.0])
    };
    if quadrant & 2 == 0 { value } else { -value }
}

/// `(k, r)` such that x = k π/2 + r, with r within about π/4. Only the low two bits of k count.
#[helper]
fn reduce<T: Float>(x: T) -> (u32, T) {
    if x > by_type(65_536.0, 16_777_216.0) && x < T::INFINITY {
        let (quadrant, rest) = reduce_large(x.to_f64());
        return (quadrant, T::of(rest));
    }
    let turns = (x * T::of(FRAC_2_PI)).round_ties_even();
    let rest = (-turns).mul_add(T::of(FRAC_PI_2), x);
    let rest = (-turns).mul_add(by_type(-4.371138828673793e-08, FRAC_PI_2_TAIL), rest);
    (turns.to_f32() as u32, (-turns).mul_add(by_type(-1.7151245100058819e-15, -1.4973849048591698e-33), rest))
}

/// Payne and Hanek's method: multiplies by just those 192 bits of 2/π that can affect the quadrant and the rest.
#[helper]
fn reduce_large(x: f64) -> (u32, f64) {
    const LOW_48: u64 = (1 << 48) - 1;
    const STEP: f64 = 1.0 / (1u64 << 48) as f64;
    let mantissa = x.to_bits() << 12 >> 12 | 1 << 52;
    let first = (x.to_bits() >> 52).wrapping_sub(1013) as u32;
    let (top, middle) = (two_over_pi(first), two_over_pi(first.wrapping_add(64)));
    let bottom = two_over_pi(first.wrapping_add(128));
    let (low, carry) = mantissa.wrapping_mul(middle).overflowing_add(high_product(mantissa, bottom));
    let high = mantissa.wrapping_mul(top).wrapping_add(high_product(mantissa, middle)).wrapping_add(carry as u64);

    // The fraction of a quarter turn, from -1/2 to 1/2, in three exact parts.
    let leading = ((high << 2) as i64 >> 16) as f64 * STEP;
    let next = ((high << 34 | low >> 30) & LOW_48) as f64 * (STEP * STEP);
    let last = (low << 18 & LOW_48) as f64 * (STEP * STEP * STEP);
    let fraction = leading + next;
    let tail = (leading - fraction) + next + last;
    let rest = fraction.mul_add(FRAC_PI_2, fraction.mul_add(FRAC_PI_2_TAIL, tail * FRAC_PI_2));
    ((high.wrapping_add(1 << 61) >> 62) as u32, rest)
}

/// The 64 bits of the table that start at this one.
#[helper]
fn two_over_pi(first: u32) -> u64 {
    let word = first as usize / 64;
    let (high, low) = (TWO_OVER_PI[word.min(19)], TWO_OVER_PI[word.wrapping_add(1).min(19)]);
    high.wrapping_shl(first) | (low >> 1).wrapping_shr(!first)
}

/// The upper half of the full product.
#[helper]
fn high_product(a: u64, b: u64) -> u64 {
    let (a_high, a_low, b_high, b_low) = (a >> 32, a as u32 as u64, b >> 32, b as u32 as u64);
    let cross = a_high.wrapping_mul(b_low).wrapping_add(a_low.wrapping_mul(b_low) >> 32);
    let other = a_low.wrapping_mul(b_high).wrapping_add(cross as u32 as u64);
    a_high.wrapping_mul(b_high).wrapping_add(cross >> 32).wrapping_add(other >> 32)
}
