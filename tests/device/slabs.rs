//! Reductions and top-k of a pairwise fold, against the same on the stored matrix.

use kernelsmith::Result;
use kernelsmith::prelude::*;

use crate::support::*;

/// So large a value makes a small matrix take several slabs.
#[reduction(identity = [0.0; 16])]
fn sums(a: [f64; 16], b: [f64; 16]) -> [f64; 16] {
    let mut sum = a;
    sum[0] += b[0];
    sum[15] += b[15];
    sum
}

#[elementwise]
fn spread(distance: f64, column: usize) -> [f64; 16] {
    let mut values = [0.0; 16];
    (values[0], values[15]) = (distance, distance * column as f64);
    values
}

#[elementwise]
fn near(distance: f64, limit: f64) -> f64 {
    assert!(distance < limit);
    distance
}

#[reduction(identity = 0.0)]
fn small_sum(a: f64, b: f64) -> f64 {
    assert!(a + b < 100.0);
    a + b
}

fn points(device: &Device, count: usize, seed: u64) -> Result<Array<f64>> {
    device.array([count, 2], &noise(2 * count, seed))
}

#[test]
fn a_reduction_of_slabs_has_the_order_of_the_whole() -> Result<()> {
    let (device, cpu) = (device(), Device::cpu());
    for (m, n, axis) in [(14, 17_000, Some(1)), (17_000, 14, Some(0)), (800, 300, Some(1)), (9, 30_011, None)] {
        let (x, y) = (points(&device, m, 1)?, points(&device, n, 2)?);
        let reduce = |distances: Expr<f64>, device: &Device| {
            let sums = sums::on(spread::on(distances, device.positions([n], 0)));
            let reduced = axis.map_or(sums.clone().all(), |axis| sums.axis(axis));
            Result::Ok((reduced.explain()?, read(reduced)?))
        };
        let stored = squared_distance::on(&x.to_device(&cpu)?, &y.to_device(&cpu)?).run()?;
        let (text, found) = reduce(squared_distance::on(&x, &y), &device)?;
        assert!(text.contains("slabs") && !text.contains("in 1 slabs") && text.contains("arrays: 0"), "{text}");
        assert_same(&found, &reduce(Expr::new(&stored), &cpu)?.1, (m, n, axis));
    }
    Ok(())
}

#[test]
fn top_k_of_slabs_is_that_of_the_whole() -> Result<()> {
    let (device, cpu) = (device(), Device::cpu());

    for (m, n, axis) in [(130, 20_501, 1), (20_501, 130, 0), (5, 40, 1)] {
        let (x, y) = (points(&device, m, 3)?, points(&device, n, 4)?);
        let stored = squared_distance::on(&x.to_device(&cpu)?, &y.to_device(&cpu)?).run()?;
        let (found, expected) =
            (squared_distance::on(&x, &y).bottom_k(3, axis).run()?, Expr::new(&stored).bottom_k(3, axis).run()?);
        assert_same(&found.1.to_vec()?, &expected.1.to_vec()?, (m, n));
        assert_same(&found.0.to_vec()?, &expected.0.to_vec()?, (m, n));
    }
    Ok(())
}

#[elementwise]
fn rounded(distance: f64) -> u64 {
    (distance / 4096.0) as u64
}

/// The distances have many ties, which must go to the lowest index across the slabs too.
#[test]
fn top_k_of_slabs_takes_any_k() -> Result<()> {
    let (device, cpu) = (device(), Device::cpu());
    // The first has two slabs for each row. So many take long in the simulator.
    let on_the_cpu = [(20_501, 130, 0, 1100), (130, 20_501, 1, 40)].into_iter().filter(|_| !device.is_cuda());
    for (m, n, axis, k) in [(3, 880_000, 1, 1100), (2000, 3, 0, 1500)].into_iter().chain(on_the_cpu) {
        let (x, y) = (points(&device, m, 3)?, points(&device, n, 4)?);
        let stored = rounded::on(squared_distance::on(&x.to_device(&cpu)?, &y.to_device(&cpu)?)).run()?;
        let order = cpu.positions([m, n], axis).sort_by_key(&stored, axis).slice_axis(axis, ..k);
        let found = rounded::on(squared_distance::on(&x, &y)).bottom_k(k, axis).unzip().1;
        assert_same(&read(found)?, &read(order)?, (m, n, k));
    }
    Ok(())
}

#[test]
fn a_fault_in_a_later_slab_has_its_place_in_the_whole() -> Result<()> {
    let device = device();
    let (mut rows, y) = (vec![0.0; 800], device.zeros([300, 1])?);
    rows[790] = 9.0;
    let x = device.array([800, 1], &rows)?;
    let values = spread::on(near::on(squared_distance::on(&x, &y), 1.0), 0);
    assert_eq!(fault_of(sums::on(values).axis(1)).position, [790, 0]);
    assert_eq!(fault_of(small_sum::on(squared_distance::on(&x, &y)).axis(1)).position, [790]);
    Ok(())
}
