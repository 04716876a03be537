//! Kernels and arrays that the tests share. Their float results depend on the order of operations.

use kernelsmith::prelude::*;

#[reduction(identity = 0.0)]
pub fn total(a: f32, b: f32) -> f32 {
    a + b
}

#[stencil]
pub fn wave(u: Window<f32, 2>, previous: f32) -> f32 {
    (u[[1, 0]] + u[[-1, 0]] + u[[0, 1]] + u[[0, -1]]) / 2.0 - previous
}

#[gather]
pub fn pick(index: usize, table: View<f32, 1>) -> f32 {
    table[index]
}

#[gather]
pub fn probe(y: usize, x: usize, u: View<f32, 2>) -> f32 {
    u[[y, x]]
}

#[elementwise]
pub fn below(x: f32, limit: f32) -> f32 {
    assert!(x < limit);
    x
}

/// Numbers from -1 to 1 with many digits.
pub fn noise(count: usize, seed: u32) -> Vec<f32> {
    let number = |position| kernelsmith_workloads::random::scramble(position, seed) as i32 as f32 / 2f32.powi(31);
    (0..count).map(number).collect()
}

pub fn split(device: &Device, shape: &[usize], seed: u32) -> Array<f32> {
    device.array(shape, &noise(shape.iter().product(), seed)).unwrap().to_split().unwrap()
}

/// An array's shape, and the bits of its elements.
pub type Bits = (Vec<usize>, Vec<u32>);

pub fn bits(array: &Array<f32>) -> Bits {
    (array.shape().into(), array.to_vec().unwrap().into_iter().map(f32::to_bits).collect())
}

/// The work gives the same on this device as in one process on the CPU.
#[track_caller]
pub fn expect_as_alone<T: PartialEq + std::fmt::Debug>(
    device: &Device,
    work: impl Fn(&Device) -> kernelsmith::Result<T>,
) {
    assert_eq!(work(device).unwrap(), work(&Device::cpu()).unwrap());
}

pub fn waves<'a>(u: &'a Array<f32>, previous: &'a Array<f32>, steps: usize) -> Expr<'a, (f32, f32)> {
    iterate(steps, (u, previous), |(u, previous), _| (wave::on(u.window(Boundary::Constant(0.0)), previous), u))
}

/// The messages that this rank sends for some work, and their bytes.
pub fn sent<T>(device: &Device, work: impl FnOnce() -> kernelsmith::Result<T>) -> (u64, u64) {
    let before = device.statistics();
    work().unwrap();
    let after = device.statistics();
    (after.messages - before.messages, after.message_bytes - before.message_bytes)
}
