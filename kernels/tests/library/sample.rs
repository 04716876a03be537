use kernelsmith::prelude::*;
use kernelsmith_kernels::random::{Key, integer};
use kernelsmith_kernels::sample::bilinear;

use crate::{array, assert_same, error, row, values};

#[test]
fn bilinear_sampling_is_scipys_in_each_mode() {
    let image = array([3, 4], &Vec::from_iter((0..12u8).map(|cell| f32::from(cell * cell % 11))));
    let (y, x) = (row(&[0.5, -0.25, 2.5, 1.0, -3.75, 7.5]), row(&[1.25, 0.5, 3.75, 2.0, 9.5, -5.25]));
    for (boundary, scipy) in [
        (Boundary::Constant(2.0), [2.375, 0.875, 1.75, 3.0, 2.0, 2.0]),
        (Boundary::Clamp, [2.375, 0.5, 0.0, 3.0, 9.0, 9.0]),
        (Boundary::Wrap, [2.375, 2.0, 4.5, 3.0, 2.5, 2.375]),
        (Boundary::ReflectHalf, [2.375, 0.5, 0.0, 3.0, 2.5, 2.375]),
        (Boundary::ReflectWhole, [2.375, 1.375, 2.125, 3.0, 5.875, 2.125]),
    ] {
        assert_eq!(values(bilinear(&image, &y, &x, boundary)), scipy, "{boundary:?}");
    }
}

#[test]
fn odd_coordinates_and_cells_do_no_harm() {
    let (line, x) = (array([1, 3], &[-0.0, f64::NAN, 5.0]), row(&[0.0, 2.0, 1e300, -1e300, f64::INFINITY, f64::NAN]));
    assert_same(&values(bilinear(&line, 0.0, &x, Boundary::Clamp)), &[-0.0, 5.0, 5.0, -0.0, f64::NAN, f64::NAN]);
    assert_eq!(values(bilinear(&array([1, 1], &[3.0]), -7.5, &row(&[1e300]), Boundary::ReflectWhole)), [3.0]);
    assert!(error(bilinear(&array([0, 3], &[]), 0.0, 0.0, Boundary::Clamp)).contains("shape [0, 3]"));
    assert!(error(bilinear(&line, 0.0, 0.0, Boundary::Valid)).contains("Valid"));
}

#[test]
fn random_images_give_the_weighted_sum_of_four_cells() {
    for seed in 0..6 {
        let key = Key::new(seed);
        let [height, width] = [0, 1].map(|axis| integer(key, axis, 1i64, 9));
        // Whole cells and coordinates in eighths leave nothing to round.
        let cells = Vec::from_iter((0..height * width).map(|cell| f64::from(integer(key, 2 + cell as usize, -99, 99))));
        let eighths = |first: usize| (first..first + 200).map(|index| f64::from(integer(key, index, -40, 100)) / 8.0);
        let (y, x) = (Vec::from_iter(eighths(100).chain([0.0, -0.0])), Vec::from_iter(eighths(300).chain([-0.0, 0.0])));
        let image = array([height as usize, width as usize], &cells);
        let clamp = |index: i64, length: i64| index.clamp(0, length - 1);
        for (boundary, inside) in [(Boundary::Clamp, clamp as fn(_, _) -> _), (Boundary::Wrap, i64::rem_euclid)] {
            let sample = |(y, x): (&f64, &f64)| {
                let term = |(i, j): (f64, f64)| {
                    let cell = cells[(inside(i as i64, height) * width + inside(j as i64, width)) as usize];
                    (1.0 - (y - i).abs()) * (1.0 - (x - j).abs()) * cell
                };
                let (top, left) = (y.floor(), x.floor());
                [(top, left), (top, left + 1.0), (top + 1.0, left), (top + 1.0, left + 1.0)].map(term).iter().sum()
            };
            let expected = Vec::<f64>::from_iter(y.iter().zip(&x).map(sample));
            assert_eq!(values(bilinear(&image, &row(&y), &row(&x), boundary)), expected, "{boundary:?}");
        }
        assert_eq!(values(bilinear(&image, &row(&[]), 0.0, Boundary::Clamp)), []);
    }
}
