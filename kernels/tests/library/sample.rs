use kernelsmith::prelude::*;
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
