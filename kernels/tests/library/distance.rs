use kernelsmith::prelude::*;
use kernelsmith_kernels::distance::*;
use kernelsmith_kernels::random::{Key, normal};
use kernelsmith_kernels::reduce::{Over, argmin};

use crate::{array, assert_close, assert_same, error, row, values};

pub fn queries_and_points() -> (Array<f64>, Array<f64>) {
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

#[test]
fn nearest_takes_any_k() {
    let points = array([3000, 1], &Vec::from_iter((0..3000u16).map(|point| f32::from(3000 - point))));
    let (distances, indices) = nearest(&array([1, 1], &[0.0]), &points, 2500).run().unwrap();
    assert_eq!(distances.to_vec().unwrap(), Vec::from_iter((1..=2500u16).map(f32::from)));
    assert_eq!(indices.to_vec().unwrap(), Vec::from_iter((500..3000).rev()));
}

#[test]
fn long_rows_of_f32_do_not_drift() {
    let length = 30_000;
    let (x, y) = (array([1, length], &vec![0f32; length]), array([1, length], &vec![0.1f32; length]));
    assert_close(&values(manhattan(&x, &y)), &[3000.0], 1e-6);
    assert_close(&values(squared_euclidean(&x, &y)), &[300.0], 1e-6);
    assert_close(&values(cosine(&y, &array([1, length], &vec![-1.0; length]))), &[2.0], 1e-6);
}

/// The sides of each triangle are 3, 4 and 5 times a power of two, so its distance is exact.
#[test]
fn full_range_distances_are_right_at_every_scale() {
    fn assert_exact<T: Float>(scales: &[f64]) {
        let points = Vec::from_iter(scales.iter().flat_map(|scale| [3.0 * scale, -4.0 * scale].map(T::of)));
        let found = values(full_range_euclidean(&array([1, 2], &[T::ZERO; 2]), &array([scales.len(), 2], &points)));
        assert_same(&found, &Vec::from_iter(scales.iter().map(|scale| T::of(5.0 * scale))));
    }
    let scales = |least: f64, count| {
        let powers = std::iter::successors(Some(least), |scale| Some(2.0 * scale)).take(count);
        Vec::from_iter(powers.chain([0.0, f64::INFINITY, f64::NAN]))
    };
    assert_exact::<f32>(&scales(f32::from_bits(1).into(), 275));
    assert_exact::<f64>(&scales(f64::from_bits(1), 2096));
}

#[test]
fn nearest_refuses_neighbours_whose_squares_are_out_of_range() {
    let search = |query: [f32; 2], points: [f32; 4], k| {
        let (distances, indices) = nearest(&array([1, 2], &query), &array([2, 2], &points), k).run()?;
        Ok::<_, kernelsmith::Error>((distances.to_vec()?, indices.to_vec()?))
    };
    let refusal = |scale: f32| search([0.0; 2], [6.0, 8.0, 3.0, 4.0].map(|x| x * scale), 1).unwrap_err().to_string();
    assert!(refusal(1e19).contains("overflows") && refusal(1e-25).contains("underflows"));

    // None of these is in doubt: a far point that is not chosen, an equal and an infinite point, and a negligible gap.
    assert_eq!(search([0.0; 2], [1e30, 0.0, 3.0, 4.0], 1).unwrap(), (vec![5.0], vec![1]));
    assert_eq!(search([0.0; 2], [f32::INFINITY, 0.0, 0.0, 0.0], 2).unwrap(), (vec![0.0, f32::INFINITY], vec![1, 0]));
    assert_eq!(search([1.0, 0.0], [0.0, 1.0, 1.0, 1e-30], 1).unwrap(), (vec![0.0], vec![1]));
}
