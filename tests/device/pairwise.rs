//! Pairwise folds.

use kernelsmith::Result;
use kernelsmith::prelude::*;

use crate::support::*;

fn all_pairs<A: Copy, X: Copy, Y: Copy>(
    x: &[X],
    y: &[Y],
    [m, n, d]: [usize; 3],
    initial: A,
    fold: fn(A, X, Y) -> A,
) -> Vec<A> {
    (0..m * n).map(|pair| (0..d).fold(initial, |acc, k| fold(acc, x[pair / n * d + k], y[pair % n * d + k]))).collect()
}

fn assert_distances<T: Float>(sizes: &[[usize; 3]]) -> Result<()> {
    let device = device();
    for &[m, n, d] in sizes {
        let (x, y) = (noise::<T>(m * d, 1), noise(n * d, 2));
        let found = squared_distance::on(&device.array([m, d], &x)?, &device.array([n, d], &y)?).run()?;
        assert_eq!(found.shape(), [m, n]);
        assert_same(&found.to_vec()?, &all_pairs(&x, &y, [m, n, d], T::ZERO, squared_distance), [m, n, d]);
    }
    Ok(())
}

#[test]
fn every_pair_is_folded_in_order() -> Result<()> {
    assert_distances::<f64>(&[
        [1, 1, 1],
        [0, 3, 2],
        [3, 0, 2],
        [2, 3, 0],
        [100, 300, 19],
        [7, 1100, 8],
        [400, 5, 3],
        [30, 40, 129],
    ])?;
    assert_distances::<f32>(&[[61, 131, 37]])
}

#[elementwise]
fn root(x: f32) -> f32 {
    x.sqrt()
}

#[test]
fn close_points_keep_their_digits() -> Result<()> {
    let points = device().array([2, 1], &[4096.0, 4097.0])?;
    assert_eq!(read(root::on(squared_distance::on(&points, &points)))?, [0.0, 1.0, 1.0, 0.0]);
    Ok(())
}

#[test]
fn what_follows_a_fold_is_fused_into_it() -> Result<()> {
    let (device, x, y, bias) = (device(), noise(20 * 6, 1), noise(50 * 6, 2), noise::<f32>(50, 3));
    let distances = all_pairs(&x, &y, [20, 50, 6], 0.0, squared_distance);
    let (x, y, by_column) = (device.array([20, 6], &x)?, device.array([50, 6], &y)?, device.array([50], &bias)?);
    let mut sum = device.array([20, 50], &[1.0; 1000])?;
    add::update(&mut sum, add::on(root::on(squared_distance::on(&x, &y)), &by_column))?;
    assert!(device.statistics().launches <= 1);
    assert_same(
        &sum.to_vec()?,
        &(0..1000).map(|pair| 1.0 + (distances[pair].sqrt() + bias[pair % 50])).collect::<Vec<_>>(),
        "sum",
    );
    Ok(())
}

#[pairwise(init = (0, 1))]
fn matches_and_hash(acc: (u16, u64), x: u8, y: i32) -> (u16, u64) {
    (acc.0.wrapping_add((x as i32 == y) as u16), acc.1.wrapping_mul(3).wrapping_add((y as u64) << 8 | x as u64))
}

#[test]
fn rows_may_be_strided_and_of_different_types() -> Result<()> {
    let device = device();
    let x = device.array([70, 9], &integers(630, 0..4, 1).iter().map(|x| *x as u8).collect::<Vec<_>>())?;
    let y = device.array([45, 70], &integers(3150, 0..4, 2))?;
    let (x, y) = (x.t(), y.invert_axis(1)?);
    let expected: (Vec<_>, Vec<_>) =
        all_pairs(&x.to_vec()?, &y.to_vec()?, [9, 45, 70], (0, 1), matches_and_hash).into_iter().unzip();
    let (matches, hashes) = matches_and_hash::on(&x, &y).run()?;
    assert_eq!((matches.to_vec()?, hashes.to_vec()?), expected);
    matches_and_hash::on(&x, &y).check()?;
    assert!(matches_and_hash::on(&x, y.t()).run().unwrap_err().to_string().contains("[9, 70] and [70, 45]"));
    Ok(())
}
