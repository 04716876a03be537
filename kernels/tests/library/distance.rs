use kernelsmith::prelude::*;
use kernelsmith_kernels::distance::*;
use kernelsmith_kernels::random::{Key, normal};
use kernelsmith_kernels::reduce::{Over, argmin};

use crate::{array, assert_close, error, row, values};

fn queries_and_points() -> (Array<f64>, Array<f64>) {
    (array([2, 3], &[1.0, 2.0, 3.0, -1.0, 0.5, 4.0]), array([3, 3], &[1.0, 2.0, 3.0, 2.0, -1.0, 0.0, -2.0, -4.0, -6.0]))
}

/// The tolerance is relative, so each 0 must be exact.
#[test]
fn distances_are_scipys() {
    let (x, y) = queries_and_points();
    let straight =
        [0.0, 4.358898943540674, 11.224972160321824, 2.692582403567252, 5.220153254455275, 11.01135777277262];
    assert_close(&values(euclidean(&x, &y)), &straight, 1e-15);
    assert_eq!(values(manhattan(&x, &y)), [0.0, 7.0, 18.0, 4.5, 8.5, 15.5]);
    assert_close(
        &values(cosine(&x, &y)),
        &[0.0, 1.0, 2.0, 0.22781265749465573, 1.2691909510290826, 1.7721873425053443],
        1e-14,
    );
    assert!(error(cosine(&x, &row(&[1.0; 3]))).contains("[2, 3] and [3]"));
    assert!(error(manhattan(&x, x.t())).contains("[2, 3] and [3, 2]"));
}

#[test]
fn close_points_keep_their_digits() {
    let (x, y) = (array([1, 1], &[4096f32]), array([2, 1], &[4097.0, 4096.0]));
    assert_eq!(values(squared_euclidean(&x, &y)), [1.0, 0.0]);

    let (x, y) = (
        array([2, 3], &[1.0, 0.0, 0.0, 1e200, 0.0, 0.0]),
        array([3, 3], &[1.0, 1e-10, 0.0, 0.0, 1e-200, 0.0, 0.0, 0.0, 0.0]),
    );
    for distances in values(cosine(&x, &y)).chunks(3) {
        assert_close(&distances[..2], &[5e-21, 1.0], 1e-15);
        assert!(distances[2].is_nan());
    }
}

#[test]
fn neighbours_are_those_of_a_stable_sort() {
    // Whole numbers, so that many distances tie.
    let table =
        |count: usize, seed| Vec::from_iter((0..3 * count).map(|index| normal::<f64>(Key::new(seed), index).round()));
    let (queries, points, k) = (table(4, 1), table(150, 2), 9);
    let (x, y) = (array([4, 3], &queries), array([150, 3], &points));
    let (distances, indices) = nearest(&x, &y, k).run().unwrap();
    let (distances, indices) = (distances.to_vec().unwrap(), indices.to_vec().unwrap());
    for (number, query) in queries.chunks(3).enumerate() {
        let distance = |point: &[f64]| query.iter().zip(point).map(|(a, b)| (a - b) * (a - b)).sum::<f64>().sqrt();
        let mut sorted = Vec::from_iter(points.chunks(3).map(distance).zip(0..));
        sorted.sort_by(|a, b| a.0.total_cmp(&b.0));
        let found = distances.iter().copied().zip(indices.iter().copied()).skip(number * k).take(k);
        assert_eq!(Vec::from_iter(found), sorted[..k]);
    }
    assert_eq!(values(argmin(euclidean(&x, &y), Over::Axis(1))), Vec::from_iter(indices.into_iter().step_by(k)));
    assert!(error(nearest(&x, &y, 151).unzip().1).contains("only 150 points"));
}

#[cfg(feature = "mahalanobis")]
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
