use std::cmp::Ordering;

use kernelsmith::prelude::*;
use kernelsmith_kernels::filter::{batched_laplacian, convolve, gaussian_blur, laplacian, median_filter};
use kernelsmith_kernels::random::{Key, integer};

use crate::{array, assert_close, assert_same, error, positions, row, values};

fn squares() -> Array<f32> {
    array([3, 4], &Vec::from_iter((0..12u8).map(|cell| f32::from(cell * cell % 11))))
}

#[test]
fn convolution_is_scipys_in_each_mode() {
    let (x, weights) = (squares(), array([2, 3], &[1.0, 2.0, 3.0, -4.0, 0.0, 5.0]));
    for (boundary, scipy) in [
        (Boundary::Constant(2.0), [25, 8, -11, 33, 26, 49, 9, 12, 6, 53, 32, 9]),
        (Boundary::Clamp, [24, 8, -11, 8, 62, 49, 9, -2, 78, 77, 34, 8]),
        (Boundary::Wrap, [69, 8, -11, 44, 35, 49, 9, 7, 12, 47, 40, -1]),
        (Boundary::ReflectHalf, [24, 8, -11, 8, 62, 49, 9, -2, 78, 77, 34, 8]),
        (Boundary::ReflectWhole, [23, 8, -11, 26, 37, 49, 9, 7, 26, 65, 40, 23]),
    ] {
        assert_eq!(values(convolve(&x, &weights, boundary)), scipy.map(|value| value as f32), "{boundary:?}");
    }
}

/// One size for each unrolled loop, and for the general one at each rank. Small whole numbers add exactly.
#[test]
fn every_size_of_weights_gives_the_plain_sum() {
    let sizes: [&[usize]; 20] = [
        &[8],
        &[25],
        &[26],
        &[67],
        &[1, 66],
        &[3, 3],
        &[1, 9],
        &[4, 1],
        &[1, 12],
        &[25, 1],
        &[4, 5],
        &[8, 2],
        &[1, 1, 9],
        &[1, 6, 1],
        &[9, 1, 1],
        &[1, 1, 10],
        &[1, 25, 1],
        &[24, 1, 1],
        &[3, 2, 3],
        &[2, 4, 3],
    ];
    for size in sizes {
        let shape = [&[40][..], &[9, 10], &[3, 4, 5]][size.len() - 1];
        let numbers = |shape: &[usize], seed| {
            Vec::from_iter((0..shape.iter().product()).map(|index| integer(Key::new(seed), index, -9, 10) as f32))
        };
        let (x, weights, taps) = (numbers(shape, 1), numbers(size, 2), positions(size));
        let sum = |cell: Vec<usize>| {
            let wrapped =
                |tap: &[usize], axis: usize| (cell[axis] + size[axis] / 2 + 30 * shape[axis] - tap[axis]) % shape[axis];
            let place = |tap| (0..shape.len()).fold(0, |place, axis| place * shape[axis] + wrapped(tap, axis));
            taps.iter().zip(&weights).map(|(tap, weight)| weight * x[place(tap)]).sum::<f32>()
        };
        let found = values(convolve(&array(shape, &x), &array(size, &weights), Boundary::Wrap));
        assert_eq!(found, Vec::from_iter(positions(shape).into_iter().map(sum)), "{size:?}");
    }
}

#[test]
fn a_zero_weight_spreads_no_nan() {
    let found = values(convolve(&row(&[1.0, 2.0, f32::NAN, 4.0, 5.0]), &row(&[1.0, 0.0, 0.0]), Boundary::Wrap));
    assert_same(&found, &[2.0, f32::NAN, 4.0, 5.0, 1.0]);
}

#[test]
fn the_laplacian_is_scipys() {
    let scipy = [6.0, 4.0, 1.0, -9.0, -3.0, 1.0, 1.0, -3.0, -9.0, 1.0, 4.0, 6.0];
    assert_eq!(values(laplacian(&squares(), Boundary::ReflectHalf)), scipy);
    assert_eq!(values(laplacian(&row(&[1f32, 4.0, 9.0]), Boundary::Clamp)), [3.0, 2.0, -5.0]);
    let bowl =
        Vec::from_iter(positions(&[3; 3]).iter().map(|p| (p[0] * p[0] + 3 * p[1] * p[1] + 9 * p[2] * p[2]) as f32));
    assert_eq!(values(laplacian(&array([3; 3], &bowl), Boundary::Clamp))[13], 2.0 + 6.0 + 18.0);
}

#[test]
fn the_blur_is_scipys() {
    let (x, half) = (squares(), [2.7358902, 3.246617, 3.989217, 4.5287178, 3.7569725, 3.7425855]);
    let scipy = Vec::from_iter(half.into_iter().chain(half.into_iter().rev()));
    assert_close(&values(gaussian_blur(&x, [0.8, 2.0], Boundary::ReflectHalf)), &scipy, 1e-6);
    assert_eq!(values(gaussian_blur(&x, [0.0, 0.1], Boundary::ReflectHalf)), x.to_vec().unwrap());
}

#[test]
fn a_batch_is_filtered_one_item_at_a_time() {
    let numbers = Vec::from_iter((0..120).map(|index| integer(Key::new(3), index, -9, 10) as f32));
    let (x, weights, edges) =
        (array([2, 3, 4, 5], &numbers), array([2, 3], &numbers[..6]), [Boundary::Wrap, Boundary::Clamp]);
    let filters = |x: &Array<f32>| {
        [convolve(x, &weights, edges), gaussian_blur(x, [0.5, 0.7], edges), batched_laplacian(x, 2, edges)].map(values)
    };
    let items: Vec<_> = numbers.chunks(20).map(|item| filters(&array([4, 5], item))).collect();
    for (filter, found) in filters(&x).into_iter().enumerate() {
        assert_eq!(found, Vec::from_iter(items.iter().flat_map(|item| item[filter].clone())));
    }
}

#[test]
fn a_valid_convolution_keeps_the_sums_whose_terms_are_all_inside() {
    let x = row(&[1.0, 2.0, 4.0, 8.0]);
    assert_eq!(values(convolve(&x, &row(&[1.0, 10.0, 100.0]), Boundary::Valid)), [124.0, 248.0]);
    assert_eq!(values(convolve(&x, &row(&[1.0, 10.0]), Boundary::Valid)), [12.0, 24.0, 48.0]);
    assert_eq!(values(convolve(&x, &row(&[1.0; 4]), Boundary::Valid)), [15.0]);
    // These are the first two rows of the wrapped convolution above.
    let weights = array([2, 3], &[1.0, 2.0, 3.0, -4.0, 0.0, 5.0]);
    let found = values(convolve(&squares(), &weights, [Boundary::Valid, Boundary::Wrap]));
    assert_eq!(found, [69.0, 8.0, -11.0, 44.0, 35.0, 49.0, 9.0, 7.0]);
}

#[test]
fn bad_filters_are_errors() {
    let (x, edge) = (squares(), Boundary::Clamp);
    assert!(error(laplacian(&array([1; 4], &[0.0]), edge)).contains("the last 1 to 3 axes"));
    assert!(error(convolve(&x, &array([1; 3], &[1.0]), edge)).contains("given 3 of shape [3, 4]"));
    assert!(error(convolve(&x, &array([1, 0], &[]), edge)).contains("given shape [1, 0]"));
    assert!(error(gaussian_blur(&x, [1.0; 3], edge)).contains("given 3 of shape [3, 4]"));
    assert!(error(gaussian_blur(&x, [1.0, -2.0], edge)).contains("-2"));
    assert!(error(gaussian_blur(&x, [f64::NAN, 1.0], edge)).contains("NaN"));
}

#[test]
fn the_median_is_the_middle_of_the_sorted_box() {
    let cases: [(&[usize], &[usize]); 5] =
        [(&[70], &[1]), (&[2, 45], &[15]), (&[9, 40], &[3, 3]), (&[2, 4, 7], &[7, 5]), (&[3, 4, 5], &[3, 1, 3])];
    for (shape, size) in cases {
        let number = |index| integer(Key::new(4), index, 0usize, 24);
        let x =
            Vec::from_iter((0..shape.iter().product()).map(number).map(|n| if n < 5 { f32::NAN } else { n as f32 }));
        let whole = [&vec![1; shape.len() - size.len()], size].concat();
        let median = |cell: Vec<usize>| {
            let wrapped =
                |tap: &[usize], axis: usize| (cell[axis] + tap[axis] + 9 * shape[axis] - whole[axis] / 2) % shape[axis];
            let place =
                |tap: &Vec<usize>| (0..shape.len()).fold(0, |place, axis| place * shape[axis] + wrapped(tap, axis));
            let mut around = Vec::from_iter(positions(&whole).iter().map(|tap| x[place(tap)]));
            around.sort_by(f32::total_cmp);
            around[around.len() / 2]
        };
        let found = values(median_filter(&array(shape, &x), size, Boundary::Wrap));
        assert_same(&found, &Vec::from_iter(positions(shape).into_iter().map(median)));
    }
    assert_eq!(values(median_filter(&row(&[5, -1, 4, 4, 9]), [3], Boundary::Valid)), [4, 4, 4]);
    assert!(error(median_filter(&squares(), [3, 2], Boundary::Clamp)).contains("odd lengths"));
}

/// Some of these values have no value of their type between them, or no finite one.
#[test]
fn the_median_of_extreme_values_is_one_of_them() {
    fn check<T: Scalar>(choices: &[T], order: fn(&T, &T) -> Ordering) {
        for (seed, size) in (0..).zip([[3, 3], [1, 5], [5, 3]]) {
            let key = Key::new(seed);
            let (height, width) = (integer(key, 0, 5usize, 9), integer(key, 1, 20usize, 90));
            let x = Vec::from_iter((0..height * width).map(|index| choices[integer(key, index + 2, 0, choices.len())]));
            let found = values(median_filter(&array([height, width], &x), size, Boundary::Valid));
            let corners = positions(&[height + 1 - size[0], width + 1 - size[1]]);
            assert_eq!(found.len(), corners.len());
            for (found, at) in found.iter().zip(corners) {
                let cell = |tap: Vec<usize>| x[(at[0] + tap[0]) * width + at[1] + tap[1]];
                let mut around = Vec::from_iter(positions(&size).into_iter().map(cell));
                around.sort_by(order);
                let median = around[around.len() / 2];
                assert!(*found == median || order(found, &median).is_eq(), "{found} among {around:?}");
                assert!(around.iter().any(|cell| order(cell, found).is_eq()), "{found} among {around:?}");
            }
        }
    }
    check(&[f32::NEG_INFINITY, f32::MIN, -0.0, 0.0, 1e-45, 1.0, f32::INFINITY, f32::NAN, f32::NAN], f32::total_cmp);
    check(&[i64::MIN, -1, 0, i64::MAX - 2, i64::MAX - 1, i64::MAX], i64::cmp);
    assert_eq!(values(median_filter(&array::<f32>([0, 4], &[]), [3, 3], Boundary::Clamp)), []);
    assert!(error(median_filter(&array([1; 3], &[0f32]), [2001; 3], Boundary::Clamp)).contains("fewer than 2³² cells"));
}
