//! Results that lose their digits if they are accumulated in the elements' own type.

use half::{bf16, f16};
use kernelsmith::AnyFloat;
use kernelsmith::prelude::*;
use kernelsmith_kernels::filter::convolve;
use kernelsmith_kernels::ops::cast;
use kernelsmith_kernels::random::{Key, normal, uniform};
use kernelsmith_kernels::reduce::*;

use crate::{array, assert_close, assert_same, device, row, values};

/// Repeats a pattern until it fills a shape.
fn tiled<T: Number>(shape: &[usize], pattern: &[f64]) -> Array<T> {
    array(shape, &Vec::from_iter(pattern.iter().cycle().take(shape.iter().product()).map(|x| cast::<T, f64>(*x))))
}

fn widened<T: Number>(expr: Expr<T>) -> Vec<f64> {
    values(expr).into_iter().map(cast).collect()
}

/// Each expected value is exact in both types, and each would be missed by 16-bit partial results.
fn assert_accumulated_in_f32<T: AnyFloat>() {
    // The order of a reduction adds all the 20s together before any -20, which overflows an `f16`.
    let alternating = tiled::<T>(&[8192], &[20.0, -20.0]);
    assert_eq!(widened(sum(&alternating, Over::All)), [0.0]);
    assert_eq!(widened(variance(&alternating, Over::All, 0)), [400.0]);
    assert_eq!(widened(mean(&tiled::<T>(&[8192], &[20.0]), Over::All)), [20.0]);

    let cancelling = tiled::<T>(&[4], &[4096.0, -4096.0, 1.0, 1.0]);
    assert_eq!(widened(sum(&cancelling, Over::All)), [2.0]);
    assert_eq!(widened(mean(&cancelling, Over::All)), [0.5]);
    assert_eq!(widened(cumulative_sum(&tiled::<T>(&[3], &[4096.0, 1.0, -4096.0]), 0)), [4096.0, 4096.0, 1.0]);
    assert_eq!(widened(product(&tiled::<T>(&[4], &[1024.0, 1.0 / 1024.0]), Over::All)), [1.0]);

    assert_eq!(widened(dot(&cancelling, &tiled::<T>(&[4], &[256.0]))), [512.0]);
    assert_eq!(widened(dot(&cancelling, &tiled::<T>(&[4, 2], &[256.0]))), [512.0; 2]);
    assert_eq!(widened(dot(&tiled::<T>(&[2, 4096], &[1.0]), &tiled::<T>(&[4096, 2], &[1.0]))), [4096.0; 4]);

    // The total of these weights is over the greatest `f16`.
    let shares = softmax(&tiled::<T>(&[1 << 16], &[3.0]), 0).run().unwrap().to_vec().unwrap();
    assert!(shares.into_iter().all(|share| cast::<f64, T>(share) == 1.0 / 65_536.0));
}

#[test]
fn f16_accumulates_in_f32() {
    assert_accumulated_in_f32::<f16>();
}

#[test]
fn bf16_accumulates_in_f32() {
    assert_accumulated_in_f32::<bf16>();
}

#[test]
fn a_caller_that_is_generic_over_float_can_take_moments() {
    fn moments<T: Float>(x: &Array<T>) -> [Vec<T>; 3] {
        [mean(x, Over::All), variance(x, Over::All, 0), softmax(x, 0)].map(values)
    }
    assert_eq!(moments(&row(&[2.0, 2.0])), [vec![2.0], vec![0.0], vec![0.5; 2]]);
}

#[test]
fn integer_sums_can_widen() {
    let bytes = array([2, 2], &[200u8, 250, 255, 1]);
    assert_eq!(values(sum_as::<u32, _>(&bytes, Over::Axis(1))), [450, 256]);
    assert_eq!(values(cumulative_sum_as::<u32, _>(&bytes, 0)), [200, 250, 455, 251]);
    assert_eq!(values(sum_as::<i64, _>(&row(&[i32::MIN; 3]), Over::All)), [-3 << 31]);
    assert_eq!(values(sum_as::<usize, _>(&row(&[true, false, true]), Over::All)), [2]);
}

#[test]
fn variance_corrects_for_the_rounding_of_the_mean() {
    assert_eq!(values(variance(&tiled::<f32>(&[1000], &[1e7, 1e7 + 1.0, 1e7 + 2.0, 1e7 + 3.0]), Over::All, 0)), [1.25]);
    assert_eq!(values(variance(&tiled::<f64>(&[1000], &[8e15, 8e15 + 1.0]), Over::All, 0)), [0.25]);
    assert_eq!(values(variance(&tiled::<f32>(&[999], &[0.1]), Over::All, 0)), [0.0]);

    // One element in n differs by 1, so the sample variance is 1 / n.
    let mut nearly_constant = vec![12_345_678f32; 5000];
    nearly_constant[17] += 1.0;
    assert_close(&values(variance(&row(&nearly_constant), Over::All, 1)), &[1.0 / 5000.0], 1e-6);

    // The variance fits an `f32`, and the sum of squares does not.
    assert_close(&values(variance(&tiled::<f32>(&[1000], &[1e19, -1e19]), Over::All, 0)), &[1e38], 1e-6);
    assert_same(&values(variance(&row(&[1e200, -1e200]), Over::All, 0)), &[f64::INFINITY]);
    assert_same(&values(variance(&row(&[1.0, f64::NAN]), Over::All, 0)), &[f64::NAN]);
}

#[test]
fn a_running_sum_of_f32_is_the_exact_sum_rounded_once() {
    // These are multiples of 2⁻²⁴, so their sums in `f64` are exact in any order. Half of them are 0.
    let weights = Vec::from_iter((0..20_000).map(|index| uniform::<f32>(Key::new(1), index) * (index % 2) as f32));
    let exact = weights.iter().scan(0.0, |total, weight| {
        *total += f64::from(*weight);
        Some(*total as f32)
    });
    assert_eq!(values(cumulative_sum(&row(&weights), 0)), Vec::from_iter(exact));
}

fn assert_documented_order<T: Float>(depth: usize) {
    let (rows, matrices, columns) = (3, 2, 2);
    let draws = |count, seed| Vec::from_iter((0..count).map(|index| normal::<T>(Key::new(seed), index)));
    let (a, b) = (draws(rows * depth, 1), draws(matrices * depth * columns, 2));
    let expected = crate::positions(&[rows, matrices, columns]).into_iter().map(|at| {
        let terms =
            Vec::from_iter((0..depth).map(|k| (a[at[0] * depth + k], b[(at[1] * depth + k) * columns + at[2]])));
        let blocks = terms.chunks(1024).map(|block| block.iter().fold(T::ZERO, |sum, (x, y)| x.mul_add(*y, sum)));
        T::of(blocks.map(T::to_f64).sum())
    });
    let found = values(dot(&array([rows, depth], &a), &array([matrices, depth, columns], &b)));
    assert_eq!(found, Vec::from_iter(expected), "with a depth of {depth}");
}

#[test]
fn a_matrix_product_adds_in_the_documented_order() {
    [1024, 1025, 5200].into_iter().for_each(assert_documented_order::<f32>);
    assert_documented_order::<f64>(2100);
}

#[test]
fn a_long_matrix_product_does_not_drift() {
    let (a, b) = (tiled::<f32>(&[1, 30_000], &[0.1]), tiled::<f32>(&[30_000, 1], &[1.0]));
    assert_close(&[dot(&a, &b).value().unwrap()], &[3000.0], 2e-5);
}

#[test]
fn a_matrix_product_of_several_blocks_runs_in_a_loop() {
    let (start, halving) = (tiled::<f32>(&[1, 1], &[8.0]), tiled::<f32>(&[2048, 1], &[1.0 / 4096.0]));
    let spread = tiled::<f32>(&[1, 2048], &[1.0]);
    assert_eq!(values(iterate(3, &start, |x, _| dot(dot(x, &spread), &halving))), [1.0]);
}

#[test]
fn a_long_convolution_does_not_drift() {
    let (x, weights) = (device().full([2], 1f32).unwrap(), tiled::<f32>(&[30_000], &[0.1]));
    assert_close(&values(convolve(&x, &weights, Boundary::Clamp)), &[3000.0; 2], 2e-5);
}
