//! Kernels with loops of their own, which the CPU runs for several positions together. The random kernels of the
//! language's tests cover control flow, and these cover views, plain values and faults.

use kernelsmith::Result;
use kernelsmith::prelude::*;

use crate::arrays::*;

#[gather]
fn ragged_sum(key: u32, values: View<f32, 1>, scale: f32) -> f32 {
    let (start, mut sum) = (key as usize % 1000, 0.0);
    for index in start..start + (key >> 29) as usize {
        sum += scale * values[[index]];
    }
    sum
}

#[gather]
fn first_above(threshold: f32, values: View<f32, 1>) -> (usize, f32) {
    for index in 0..values.len() {
        if values[[index]] > threshold {
            return (index, values[[index]]);
        }
    }
    (usize::MAX, threshold)
}

#[elementwise]
fn steps_to_one(start: u32, limit: u32) -> u32 {
    let (mut n, mut steps) = (1 + start % 200_000, 0);
    while n != 1 && steps < limit {
        n = if n % 2 == 0 { n / 2 } else { 3 * n + 1 };
        steps += 1;
    }
    steps
}

#[test]
fn members_that_take_different_paths_get_their_own_results() -> Result<()> {
    for seed in seeds(8) {
        let mut cases = Cases::new(seed);
        let shape = cases.shape(2, 20_000);
        let (keys, thresholds) = (cases.stored(&shape)?, cases.stored(&shape)?);
        let values = cases.dense::<f32>(&[1008])?;
        agrees(ragged_sum::on(keys.view()?, &values, 0.3), (seed, &keys));
        first_above::on(thresholds.view()?, values.slice_axis(0, ..40)?).check()?;
        agrees(steps_to_one::on(keys.view()?, 20), (seed, &keys));
    }
    Ok(())
}

#[test]
fn the_first_fault_is_that_of_the_lowest_position_and_not_of_the_earliest_turn() -> Result<()> {
    let (device, mut keys) = (Device::cpu(), vec![7 << 29; 600]);
    let at = |start: u32| (7 << 29) + (start + 1000 - (7 << 29) % 1000);
    // The first of these reads past the end in its last turn, and the second in its first.
    (keys[300], keys[301]) = (at(894), at(950));
    let (keys, values) = (device.array([600], &keys)?, device.zeros::<f32>([900])?);
    let Err(kernelsmith::Error::Fault(fault)) = ragged_sum::on(&keys, &values, 1.0).run() else { panic!("no fault") };
    assert_eq!(fault.position, [300]);
    Ok(())
}
