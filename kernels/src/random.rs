//! Counter-based random numbers, with the same bits on every device.
//!
//! There is no state. A number is a function of a [`Key`] and an index, so kernels draw in any order, and a run
//! can be repeated. Use each pair of key and index once: two draws from one pair are related, even if one is
//! [`uniform`] and the other [`normal`]. For more, [`split`] the key: by the step in a loop, and by purpose.
//!
//! ```
//! use kernelsmith::prelude::*;
//! use kernelsmith_kernels::random::{self, Key};
//!
//! #[elementwise]
//! fn wander(x: f32, key: Key, walker: usize) -> f32 {
//!     x + random::normal::<f32>(key, walker)
//! }
//!
//! let (device, key) = (Device::auto()?, Key::new(7));
//! let start = random::uniforms::<f32>(&device, [100], random::split(key, 0));
//! let moves = random::split(key, 1);
//! let end = iterate(10, start, |x, step| wander::on(x, random::split::on(moves, step), device.positions([100], 0)));
//! end.check()?;
//! # Ok::<(), kernelsmith::Error>(())
//! ```
//!
//! The generator is Philox4x32-10 (Salmon, Moraes, Dror and Shaw, 2011). It is not for cryptography.

mod choice;

pub use choice::choice;
use kernelsmith::math::{self, cast};
use kernelsmith::prelude::*;

use crate::positions::row_major;
use crate::precision::is_f32;

/// Names one sequence of random numbers. Pass it to a kernel as a plain value, or keep an array of them.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, Element)]
pub struct Key {
    seed: u64,
    stream: u64,
}

#[helper]
impl Key {
    /// The key for a seed. Any two seeds give independent sequences.
    #[must_use]
    pub const fn new(seed: u64) -> Self {
        Self { seed, stream: 0 }
    }
}

/// Philox4x32-10 itself, for matching another implementation.
#[helper]
pub fn philox(counter: [u32; 4], key: [u32; 2]) -> [u32; 4] {
    let ([mut a, mut b, mut c, mut d], [mut low_key, mut high_key]) = (counter, key);
    for _ in 0..10 {
        let (first, second) = ((a as u64).wrapping_mul(0xd251_1f53), (c as u64).wrapping_mul(0xcd9e_8d57));
        (a, b, c, d) =
            ((second >> 32) as u32 ^ b ^ low_key, second as u32, (first >> 32) as u32 ^ d ^ high_key, first as u32);
        (low_key, high_key) = (low_key.wrapping_add(0x9e37_79b9), high_key.wrapping_add(0xbb67_ae85));
    }
    [a, b, c, d]
}

/// 128 random bits. For `Key::new(seed)`, this is [`philox`] with `index` as the counter and `seed` as the key,
/// low words first.
#[helper]
pub fn bits(key: Key, index: usize) -> [u32; 4] {
    let counter = [index as u32, (index >> 32) as u32, key.stream as u32, (key.stream >> 32) as u32];
    philox(counter, [key.seed as u32, (key.seed >> 32) as u32])
}

#[helper]
fn two_words(key: Key, index: usize) -> (u64, u64) {
    let [a, b, c, d] = bits(key, index);
    ((a as u64) << 32 | b as u64, (c as u64) << 32 | d as u64)
}

/// A new key for each `branch`, independent of the others and of the numbers that `key` itself gives.
///
/// Call it on the host or in a kernel. In a loop, `split::on(key, step)` computes each step's key on the device.
#[elementwise]
pub fn split(key: Key, branch: usize) -> Key {
    // The seed is altered because a child key would otherwise equal one of the numbers that the parent gives.
    let (seed, stream) = two_words(Key { seed: key.seed ^ 0x243f_6a88_85a3_08d3, stream: key.stream }, branch);
    Key { seed, stream }
}

/// As many of the leading bits as `T` can hold, as a fraction.
#[helper]
fn fraction<T: Float>(word: u64) -> T {
    let whole: T = if is_f32::<T>() { cast((word >> 40) as i32) } else { cast((word >> 11) as i64) };
    whole * (T::EPSILON / T::of(2.0))
}

/// A number in `[0, 1)`: a multiple of 2⁻²⁴ for `f32`, or of 2⁻⁵³ for `f64`, each equally likely.
#[helper]
pub fn uniform<T: Float>(key: Key, index: usize) -> T {
    fraction(two_words(key, index).0)
}

/// A number with mean 0 and variance 1, by Box and Muller's method. The tails reach 9.3 in either type.
#[helper]
pub fn normal<T: Float>(key: Key, index: usize) -> T {
    let (first, second) = two_words(key, index);
    // This fraction is never 0. It has finer steps near 0 than `uniform` has, because the tails come from there.
    let survival = cast::<T, i64>((first >> 1 | 1) as i64) * T::of(1.0 / 9_223_372_036_854_775_808.0);
    (T::of(-2.0) * math::ln(survival)).sqrt() * sine(T::PI * (fraction::<T>(second) - T::of(0.5)))
}

/// The sine of an angle within a quarter turn of 0, by Taylor's series. `math::sin` branches on the quadrant, which is
/// slow for random angles.
#[helper]
fn sine<T: Float>(angle: T) -> T {
    let (square, mut factor) = (angle * angle, T::ONE);
    for divisor in [420.0, 342.0, 272.0, 210.0, 156.0, 110.0, 72.0, 42.0, 20.0, 6.0] {
        if divisor < 200.0 || !is_f32::<T>() {
            factor = (square * T::of(-1.0 / divisor)).mul_add(factor, T::ONE);
        }
    }
    angle * factor
}

/// An integer in `low..high`. No value is more likely than another by over one part in 2⁶⁴.
///
/// # Panics
/// If the range is empty, which in a kernel is a fault.
#[helper]
pub fn integer<T: Integer>(key: Key, index: usize, low: T, high: T) -> T {
    assert!(low < high, "the range of a random integer is empty");
    let (start, (first, second)) = (cast::<u64, T>(low), two_words(key, index));
    let span = cast::<u64, T>(high).wrapping_sub(start);
    // The two words make a 128-bit fraction, and the offset is the whole part of that fraction times the span.
    let (_, carry) = first.wrapping_mul(span).overflowing_add(high_product(second, span));
    cast(start.wrapping_add(high_product(first, span)).wrapping_add(carry as u64))
}

/// The upper half of the full product.
#[helper]
fn high_product(a: u64, b: u64) -> u64 {
    let (a_high, a_low, b_high, b_low) = (a >> 32, a as u32 as u64, b >> 32, b as u32 as u64);
    let cross = a_high.wrapping_mul(b_low).wrapping_add(a_low.wrapping_mul(b_low) >> 32);
    let other = a_low.wrapping_mul(b_high).wrapping_add(cross as u32 as u64);
    a_high.wrapping_mul(b_high).wrapping_add(cross >> 32).wrapping_add(other >> 32)
}

/// [`uniform`] at each position of a shape, with its place in row-major order as the index.
pub fn uniforms<'a, T: Float>(device: &Device, shape: impl AsRef<[usize]>, key: impl Operand<Key> + 'a) -> Expr<'a, T> {
    #[elementwise]
    fn draw_uniform<T: Float>(key: Key, index: usize) -> T {
        uniform(key, index)
    }
    draw_uniform::on(key, row_major(device, shape.as_ref()))
}

/// [`normal`] at each position of a shape, with its place in row-major order as the index.
pub fn normals<'a, T: Float>(device: &Device, shape: impl AsRef<[usize]>, key: impl Operand<Key> + 'a) -> Expr<'a, T> {
    #[elementwise]
    fn draw_normal<T: Float>(key: Key, index: usize) -> T {
        normal(key, index)
    }
    draw_normal::on(key, row_major(device, shape.as_ref()))
}

/// [`integer`] at each position of a shape, with its place in row-major order as the index. The bounds broadcast.
pub fn integers<'a, T: Integer>(
    device: &Device,
    shape: impl AsRef<[usize]>,
    key: impl Operand<Key> + 'a,
    low: impl Operand<T> + 'a,
    high: impl Operand<T> + 'a,
) -> Expr<'a, T> {
    #[elementwise]
    fn draw_integer<T: Integer>(key: Key, index: usize, low: T, high: T) -> T {
        integer(key, index, low, high)
    }
    draw_integer::on(key, row_major(device, shape.as_ref()), low, high)
}
