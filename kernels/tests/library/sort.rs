use kernelsmith::prelude::*;
use kernelsmith_kernels::sort::{argsort, sort};

use crate::{array, assert_same, error, row, values};

#[test]
fn each_axis_is_sorted_as_in_numpy() {
    let x = array([2, 3], &[4, -1, 4, 0, 7, -3]);
    assert_eq!((values(sort(&x, 0)), values(argsort(&x, 0))), (vec![0, -1, -3, 4, 7, 4], vec![1, 0, 1, 0, 1, 0]));
    assert_eq!((values(sort(&x, 1)), values(argsort(&x, 1))), (vec![-1, 4, 4, -3, 0, 7], vec![1, 0, 2, 2, 0, 1]));
    assert_eq!(values(sort(&row::<u8>(&[]), 0)), []);
    assert_eq!(error(argsort(&x, 2)), "`argsort` was given axis 2, and shape [2, 3] has no such axis");
}

#[test]
fn nans_come_last_and_the_zeros_keep_their_order() {
    let x = row(&[f64::NAN, 0.0, f64::INFINITY, -0.0, -f64::NAN, -2.0, 0.0]);
    assert_same(&values(sort(&x, 0)), &[-2.0, 0.0, -0.0, 0.0, f64::INFINITY, f64::NAN, f64::NAN]);
    assert_eq!(values(argsort(&x, 0)), [5, 1, 3, 6, 2, 0, 4]);
}

#[test]
fn a_sort_fuses_with_its_input_and_runs_in_a_loop() {
    let x = row(&[3, -4, 1]);
    let sorted = sort(&x * &x, 0);
    assert!(!sorted.explain().unwrap().contains("\n2. "));
    assert_eq!(values(sorted), [1, 9, 16]);
    // The steps give [-8, -3, 1], then [-6, 1, 8], and then this.
    let weights = row(&[-1, 2, 1]);
    assert_eq!(values(iterate(3, &x, |x, _| sort(x * &weights, 0))), [2, 6, 8]);
}
