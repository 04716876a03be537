//! Scans, top-k and scatters of random shapes and strides, with and without faults, against the host reference.

use kernelsmith::prelude::*;
use kernelsmith::{Error, Result};
use rand::rngs::StdRng;
use rand::{RngExt, SeedableRng};

use super::seeds;
use crate::kernels::{divide, fault_in, gpu, read, total};

#[elementwise]
fn uneven(x: i32) -> f32 {
    x as f32 / 7.0
}

#[reduction(identity = 0.0)]
fn limited_sum(a: f32, b: f32) -> f32 {
    assert!(a + b < 400_000.0);
    a + b
}

/// It would never end on the negative value that a failed call leaves.
#[reduction(identity = 0)]
fn sum_by_counting(a: i32, b: i32) -> i32 {
    let (mut sum, mut left) = (a, b);
    while left != 0 {
        (sum, left) = (sum.wrapping_add(1), left.wrapping_sub(1));
    }
    assert!(sum < 10);
    if sum < 10 { sum } else { -1 }
}

fn agrees(outcome: Result<()>, reference: Result<()>, seed: u64) {
    assert!(matches!(outcome, Ok(()) | Err(Error::Fault(_))), "seed {seed}: {outcome:?}");
    assert_eq!(outcome, reference, "seed {seed}");
}

fn run(device: &Device, seed: u64) -> Result<()> {
    let mut random = StdRng::seed_from_u64(seed);
    let mut shape = [12, 12, 40].map(|most| random.random_range(1..most));
    let axis = random.random_range(0..3);
    shape[axis] = 1;
    // Lengths near powers of two meet the ends of tiles.
    let room = (60_000 / shape.iter().product::<usize>()).ilog2();
    shape[axis] = ((1 << random.random_range(0..=room)) + random.random_range(0..5usize)).saturating_sub(2).max(1);
    let lowest = if random.random_bool(0.2) { 0 } else { 1 };
    let values: Vec<_> = (0..shape.iter().product()).map(|_| random.random_range(lowest..3000)).collect();
    let whole = device.array(shape, &values)?;
    let view = if random.random() { whole.view() } else { whole.invert_axis(random.random_range(0..3))? };
    let floats = || uneven::on(divide::on(100_000, &view));

    let scan = limited_sum::on(floats());
    let most = if random.random() { 8 } else { 200 };
    let k = random.random_range(1..=shape[axis].min(most));
    let rows = random.random_range(2990..3010);
    let (bins, target) = (view.index_axis(2, 0)?, device.zeros([rows, shape[2]])?);
    for expr in [
        if random.random() { scan.scan(axis) } else { scan.exclusive_scan(axis) },
        limited_sum::on(floats()).scatter(divide::on(&bins, 1 << random.random_range(0..13))).onto(&target),
        scatter(&bins, floats()).onto(&target),
    ] {
        agrees(expr.check(), expr.reference().map(drop), seed);
    }
    let best = floats().top_k(k, axis);
    agrees(best.check(), best.reference().map(drop), seed);
    let none = device.zeros(target.shape())?;
    let counts = total::on(&view).scatter(&bins).onto(&none);
    agrees(counts.check(), counts.reference().map(drop), seed);
    Ok(())
}

#[test]
fn the_cpu_agrees_with_the_reference() -> Result<()> {
    seeds(0..3).try_for_each(|seed| run(&Device::cpu(), seed))
}

#[test]
fn a_gpu_agrees_with_the_reference() -> Result<()> {
    let device = gpu();
    seeds(3..4).try_for_each(|seed| run(&device, seed))
}

#[test]
fn a_scan_never_spins_on_what_a_fault_left() -> Result<()> {
    let mut values = vec![0; 3000];
    (values[600], values[2500], values[2501]) = (1, 6, 6);
    let array = gpu().array([3000], &values)?;
    assert_eq!(fault_in(read(sum_by_counting::on(&array).scan(0))).position, [2501]);
    Ok(())
}
