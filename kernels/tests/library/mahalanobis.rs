use kernelsmith::prelude::*;
use kernelsmith_kernels::distance::Mahalanobis;
use kernelsmith_kernels::random::{Key, integer, normal};

use crate::distance::queries_and_points;
use crate::{array, assert_close, error, values};

#[test]
fn mahalanobis_is_scipys_for_each_later_query() {
    let (x, y) = queries_and_points();
    let metric = Mahalanobis::new(&y, &array([3, 3], &[2.0, 0.5, 0.0, 0.3, 1.0, 0.2, 0.0, 0.2, 3.0])).unwrap();
    let scipy = [0.0, 6.260990336999411, 18.24828759089466, 3.8794329482541645, 8.18840643837371, 18.543192821086667];
    assert_close(&values(metric.distances(&x)), &scipy, 1e-14);
    assert_close(&values(metric.distances(x.slice_axis(0, 1..).unwrap())), &scipy[3..], 1e-14);
    assert_eq!(values(metric.nearest(&y, 1).unzip().1), [0, 1, 2]);
    assert!(error(metric.distances(x.t())).contains("[3, 2] and [3, 3]"));

    let refusal = |matrix: &Array<f64>| Mahalanobis::new(&y, matrix).unwrap_err().to_string();
    assert!(refusal(&y).contains("not positive definite"));
    assert!(refusal(&array([3, 3], &[f64::NAN; 9])).contains("not positive definite"));
    assert!(refusal(&x).contains("[2, 3]"));
}

/// Compares the distances from the last point with the defining formula, evaluated in `f64`.
#[track_caller]
fn assert_formula<T: Float>(points: &[T], matrix: &[T], tolerance: f64) {
    let d = matrix.len().isqrt();
    let query = &points[points.len() - d..];
    let formula = |point: &[T]| {
        let gap = |axis: usize| point[axis].to_f64() - query[axis].to_f64();
        (0..d * d).map(|entry| gap(entry / d) * matrix[entry].to_f64() * gap(entry % d)).sum::<f64>().sqrt()
    };
    let metric = Mahalanobis::new(&array([points.len() / d, d], points), &array([d, d], matrix)).unwrap();
    let found = values(metric.distances(&array([1, d], query)));
    assert_close(&found, &Vec::from_iter(points.chunks(d).map(formula)), tolerance);
}

/// Points with whole coordinates, up to 20 from each centre in turn.
fn clusters<T: Float>(centres: &[[f64; 2]]) -> Vec<T> {
    let coordinate =
        |index: usize| centres[index / 2 % centres.len()][index % 2] + f64::from(integer(Key::new(1), index, 0, 20));
    (0..300).map(coordinate).map(T::of).collect()
}

#[test]
fn an_offset_costs_no_digits() {
    let matrix = [2.0, 0.6, 0.6, 1.0];
    let (town, far_town) = ([500_000.0, 4_649_776.0], [-200_000.0, 1_000_000.0]);
    assert_formula(&clusters::<f32>(&[town]), &matrix.map(f32::of), 2e-7);
    assert_formula(&clusters::<f32>(&[town, far_town]), &matrix.map(f32::of), 2e-7);

    let mut timestamps = clusters::<f64>(&[[1.7e15, -4e12]]);
    timestamps[0] = 1e100;
    assert_formula(&timestamps, &matrix, 1e-13);
}

#[test]
fn a_point_that_is_nan_spoils_only_its_own_distance() {
    let metric = Mahalanobis::new(&array([3, 1], &[f64::NAN, 1e15, 1e15 + 1.0]), &array([1, 1], &[9.0])).unwrap();
    crate::assert_same(&values(metric.distances(&array([1, 1], &[1e15 - 1.0]))), &[f64::NAN, 3.0, 6.0]);
    let nothing = Mahalanobis::new(&array::<f64>([0, 1], &[]), &array([1, 1], &[9.0])).unwrap();
    assert!(values(nothing.distances(&array([1, 1], &[0.0]))).is_empty());
}

#[test]
fn a_semidefinite_matrix_is_accepted() {
    let points = [0.0, 0.0, 7.0, 2.0, 0.0, 7.0, 0.0, 2.0, 9.0, 2.0, 3.0, 7.0];
    assert_formula(&points, &[0.75, 0.0, 0.0, 0.0, 0.75, 0.0, 0.0, 0.0, 0.0], 1e-15);
    assert_formula(&points, &[0.0; 9], 0.0);
    // A pseudo-inverse can have rounding errors where its zeros should be.
    assert_formula(&points, &[0.75, 0.1, 3e-17, 0.1, 0.75, -2e-17, 3e-17, -2e-17, 1e-40], 1e-14);

    // Each matrix is F Fᵀ for an F with too few columns. Its coordinates are in units that differ by up to 10⁷.
    for (seed, (d, rank)) in (0..).zip([(2, 1), (3, 1), (3, 2), (5, 3), (8, 7), (8, 2)]) {
        let unit = |axis: usize| 10f64.powi(axis as i32);
        let f = |row: usize, column: usize| normal::<f64>(Key::new(seed), row * rank + column) / unit(row);
        let matrix = Vec::from_iter((0..d * d).map(|at| (0..rank).map(|k| f(at / d, k) * f(at % d, k)).sum::<f64>()));
        let points = Vec::from_iter((0..4 * d).map(|at| normal::<f64>(Key::new(99), at) * unit(at % d)));
        assert_formula(&points, &matrix, 1e-10);
        let narrow = |wide: &[f64]| Vec::from_iter(wide.iter().map(|x| *x as f32));
        assert_formula(&narrow(&points), &narrow(&matrix), 1e-3);
    }
}

#[test]
fn a_small_negative_eigenvalue_is_refused() {
    let refusal = Mahalanobis::new(&array([1, 2], &[0.0; 2]), &array([2, 2], &[1.0, 0.0, 0.0, -1e-10])).unwrap_err();
    assert!(refusal.to_string().contains("negative eigenvalue"));
}
