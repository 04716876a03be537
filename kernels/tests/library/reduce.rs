use kernelsmith::prelude::*;
use kernelsmith_kernels::ops::multiply;
use kernelsmith_kernels::reduce::*;

use crate::{array, assert_close, assert_same, device, error, row, values};

const NAN: f64 = f64::NAN;
const INFINITY: f64 = f64::INFINITY;

#[test]
fn sums_and_products_take_an_axis_or_all() {
    let (x, empty) = (array([2, 3], &[1, 2, 3, 4, 5, 6]), array::<i32>([3, 0], &[]));
    assert_eq!(values(sum(&x, Over::All)), [21]);
    assert_eq!(values(sum(&x, Over::Axis(0))), [5, 7, 9]);
    assert_eq!(values(product(&x, Over::KeepAxis(1))), [6, 120]);
    assert_eq!(sum(&x, Over::KeepAxis(1)).shape().unwrap(), [2, 1]);
    assert_eq!(values(cumulative_sum(&x, 1)), [1, 3, 6, 4, 9, 15]);
    assert_eq!(values(sum(&empty, Over::Axis(1))), [0; 3]);
    assert_eq!(values(product(&empty, Over::Axis(1))), [1; 3]);
    assert!(error(sum(&x, Over::Axis(2))).contains("[2, 3]"));
}

#[test]
fn extremes_find_the_first_nan_or_the_first_of_a_tie() {
    let rows = [[-INFINITY; 3], [7.0, 2.0, 7.0], [1.0, NAN, NAN], [5.0, 3.0, 3.0], [NAN, INFINITY, 0.0]];
    let x = array([5, 3], rows.as_flattened());
    assert_same(&values(min(&x, Over::Axis(1))), &[-INFINITY, 2.0, NAN, 3.0, NAN]);
    assert_same(&values(max(&x, Over::Axis(1))), &[-INFINITY, 7.0, NAN, 5.0, NAN]);
    assert_eq!(values(argmin(&x, Over::Axis(1))), [0, 1, 1, 1, 0]);
    assert_eq!(values(argmax(&x, Over::Axis(1))), [0, 0, 1, 0, 0]);
    assert_eq!(values(argmax(x.t(), Over::All)), [4]);
}

#[test]
fn the_extreme_of_nothing_is_an_error() {
    let empty = array::<f64>([3, 0], &[]);
    assert!(error(min(&empty, Over::All)).contains("`min` of no elements"));
    assert!(error(max(&empty, Over::Axis(1))).contains("[3, 0]"));
    assert!(error(argmax(&empty, Over::Axis(1))).contains("`argmax` of no elements"));
    assert!(error(argmin(&empty, Over::Axis(2))).contains("axis 2"));
    assert!(values(argmin(&empty, Over::Axis(0))).is_empty());
}

#[test]
fn variance_survives_a_large_offset() {
    let x = array([2, 4], &[4.0, 7.0, 13.0, 16.0, 1e9 + 4.0, 1e9 + 7.0, 1e9 + 13.0, 1e9 + 16.0]);
    assert_eq!(values(mean(&x, Over::Axis(1))), [10.0, 1e9 + 10.0]);
    assert_eq!(values(variance(&x, Over::Axis(1), 0)), [22.5; 2]);
    assert_eq!(values(variance(&x, Over::Axis(1), 1)), [30.0; 2]);
    assert_eq!(values(variance(&x, Over::Axis(1), 5)), [INFINITY; 2]);
    assert_eq!(values(variance(x.index_axis(0, 1).unwrap(), Over::All, 0)), [22.5]);
    assert_same(&values(mean(&row::<f64>(&[]), Over::All)), &[NAN]);
    assert_same(&values(variance(&row::<f64>(&[]), Over::All, 0)), &[NAN]);
}

#[test]
fn softmax_is_scipys_and_does_not_overflow() {
    let x = array([2, 3], &[1000.0, 1001.0, 1003.0, -INFINITY, 0.0, 1.0]);
    let expected =
        [0.04201006613406605, 0.11419519938459449, 0.8437947344813395, 0.0, 0.2689414213699951, 0.7310585786300049];
    assert_close(&values(softmax(&x, 1)), &expected, 1e-15);
    assert!(values(softmax(&array::<f64>([2, 0], &[]), 1)).is_empty());
}

#[test]
fn dot_is_numpys_at_every_rank() {
    let counting =
        |shape: &[usize]| Expr::from(array(shape, &Vec::from_iter(0..shape.iter().product::<usize>() as i32)));
    let dots = |a: &[usize], b: &[usize]| {
        let product = dot(counting(a), counting(b));
        (product.shape().unwrap().to_vec(), values(product))
    };
    assert_eq!(dots(&[3], &[3]), (vec![], vec![5]));
    assert_eq!(dots(&[2, 3], &[3]), (vec![2], vec![5, 14]));
    assert_eq!(dots(&[3], &[3, 2]), (vec![2], vec![10, 13]));
    assert_eq!(dots(&[2, 3], &[3, 2]), (vec![2, 2], vec![10, 13, 28, 40]));
    assert_eq!(dots(&[1, 0], &[0, 2]), (vec![1, 2], vec![0, 0]));
    let numpy = vec![10, 13, 28, 31, 28, 40, 100, 112, 46, 67, 172, 193, 64, 94, 244, 274];
    assert_eq!(dots(&[2, 2, 3], &[2, 3, 2]), (vec![2; 4], numpy));
    assert_eq!(values(dot(3, counting(&[3]))), [0, 3, 6]);
    assert!(error(dot(counting(&[2, 3]), counting(&[1]))).contains("[2, 3]"));
}

#[test]
fn a_float_matrix_product_rounds_once_for_each_term() {
    let x = 1.0 + 2f32.powi(-12);
    let (a, b) = (array([1, 2], &[-1.0, x]), array([2, 1], &[1.0 + 2f32.powi(-11), x]));
    assert_eq!(values(dot(&a, &b)), [2f32.powi(-24)]);
}

#[test]
fn they_fuse_and_run_in_a_loop() {
    let x = row(&[1, 2]);
    assert_eq!(sum(multiply::on(&x, &x), Over::All).explain().unwrap().matches("multiply").count(), 1);
    let fibonacci = array([2, 2], &[1, 1, 1, 0]);
    assert_eq!(values(iterate(4, &fibonacci, |power, _| dot(power, &fibonacci))), [8, 5, 5, 3]);
    let turned =
        iterate(3, device().positions([2, 2], 1), |table, _| cumulative_sum(table.reshape([4]), 0).reshape([2, 2]));
    assert_eq!(values(turned), [0, 1, 3, 7]);
}

#[test]
fn several_axes_are_reduced_together() {
    let x = array([2, 2, 2], &[1.0, 7.0, 2.0, 2.0, 3.0, 5.0, 10.0, 2.0]);
    assert_eq!(values(sum(&x, Over::Axes(&[2, 0]))), [16.0, 16.0]);
    assert_eq!(values(variance(&x, Over::axes(vec![0, 2]).unwrap(), 0)), [5.0, 12.0]);
    assert_eq!(values(argmax(&x, Over::Axes(&[2, 0]))), [1, 2]);
    assert_eq!(values(argmin(&x, Over::Axes(&[]))), [0; 8]);
    assert_eq!(mean(&x, Over::keep_axes([1, 2]).unwrap()).shape().unwrap(), [2, 1, 1]);
    assert_eq!(Over::axes([5, 1, 3]), Ok(Over::Axes(&[1, 3, 5])));
    assert!(Over::axes([1, 1]).is_err() && Over::axes([6]).is_err());
    assert!(error(argmax(&x, Over::Axes(&[0, 3]))).contains("axis 3"));
}

#[test]
fn reductions_are_methods_of_arrays_views_and_expressions() {
    use kernelsmith_kernels::reduce::Reduce;
    let x = array([2, 2], &[1f32, 3.0, 8.0, 4.0]);
    assert_eq!(
        [x.sum(), x.product(), x.mean(), x.variance(0), x.min(), x.max()].map(values),
        [16.0, 96.0, 4.0, 6.5, 1.0, 8.0].map(|one| [one])
    );
    assert_eq!((values(x.t().argmax()), values((-&x).argmin_over(Over::Axis(1)))), (vec![1], vec![1, 0]));
    assert_eq!(values(x.cumulative_sum(1).max_over(Over::Axis(0))), [8.0, 12.0]);
    assert_eq!(values((0.0 * &x).softmax(0)), [0.5; 4]);
}
