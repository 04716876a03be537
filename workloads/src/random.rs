//! Test data, made on the device from each element's position.

use kernelsmith::Result;
use kernelsmith::prelude::*;

/// Well-mixed bits for each pair of a position and a seed.
#[helper]
pub fn scramble(position: usize, seed: u32) -> u32 {
    let mut bits = (position as u32 ^ (position >> 32) as u32).wrapping_add(seed.wrapping_mul(0x9e37_79b9));
    bits = (bits ^ bits >> 16).wrapping_mul(0x85eb_ca6b);
    bits = (bits ^ bits >> 13).wrapping_mul(0xc2b2_ae35);
    bits ^ bits >> 16
}

#[elementwise]
pub fn unit<T: Float>(position: usize, seed: u32) -> T {
    T::of((scramble(position, seed) >> 8) as f64 / 16_777_216.0)
}

#[elementwise]
pub fn byte(position: usize, seed: u32) -> u8 {
    scramble(position, seed) as u8
}

/// True once in `odds` times.
#[elementwise]
pub fn rarely(position: usize, seed: u32, odds: u32) -> bool {
    scramble(position, seed) < u32::MAX / odds
}

#[elementwise]
pub fn below(position: usize, seed: u32, limit: u32) -> i64 {
    ((scramble(position, seed) as u64 * limit as u64) >> 32) as i64
}

/// An array with a kernel's value for each row-major position.
pub fn array<T: Element>(
    device: &Device,
    shape: &[usize],
    kernel: impl FnOnce(Expr<'static, usize>) -> Expr<'static, T>,
) -> Result<Array<T>> {
    kernel(device.positions([shape.iter().product()], 0)).run()?.into_shape(shape)
}

/// Floats from 0 up to 1.
pub fn uniform<T: Float>(device: &Device, shape: &[usize], seed: u32) -> Result<Array<T>> {
    array(device, shape, |position| unit::on(position, seed))
}
