use half::bf16;
use kernelsmith::prelude::*;
use kernelsmith_kernels::linalg::matmul;
use kernelsmith_kernels::random::{Key, integer, uniform};

use crate::{array, assert_same, error, positions, row, values};

fn noise(shape: &[usize], seed: u64) -> Vec<f32> {
    Vec::from_iter((0..shape.iter().product()).map(|index| uniform::<f32>(Key::new(seed), index) - 0.5))
}

/// The element at the last coordinates of `at`, where an axis of length 1 repeats.
fn element(data: &[f32], shape: &[usize], at: &[usize]) -> f32 {
    data[shape
        .iter()
        .zip(&at[at.len() - shape.len()..])
        .fold(0, |place, (length, index)| place * length + index % length)]
}

#[test]
fn each_layout_gives_the_bits_of_the_plain_loop() {
    let cases: [(&[usize], &[usize], &[usize]); 4] = [
        (&[37, 50], &[50, 70], &[37, 70]),
        (&[2, 1, 5, 33], &[3, 33, 9], &[2, 3, 5, 9]),
        (&[3, 0], &[2, 0, 4], &[2, 3, 4]),
        (&[0, 3], &[3, 4], &[0, 4]),
    ];
    for (a_shape, b_shape, shape) in cases {
        let (a, b) = (noise(a_shape, 1), noise(b_shape, 2));
        let expected = Vec::from_iter(positions(shape).iter().map(|at| {
            let [batch @ .., i, j] = &at[..] else { unreachable!("it is a matrix") };
            let term = |k| {
                (element(&a, a_shape, &[batch, &[*i, k]].concat()), element(&b, b_shape, &[batch, &[k, *j]].concat()))
            };
            (0..a_shape[a_shape.len() - 1]).map(term).fold(0.0, |sum, (a, b)| a.mul_add(b, sum))
        }));
        let (a, b) = (array(a_shape, &a), array(b_shape, &b));
        let [turned_a, turned_b] = [&a, &b].map(|matrices| {
            let last = matrices.ndim() - 1;
            Expr::from(matrices.swap_axes(last - 1, last).unwrap().to_array().unwrap()).swap_axes(last - 1, last)
        });
        assert_eq!(matmul(&a, &b).shape().unwrap(), shape);
        assert_eq!(values(matmul(&a, &b)), expected);
        assert_eq!(values(matmul(turned_a, turned_b)), expected);
    }
}

/// The widths fall on both sides of every tile's, and some fill their tiles exactly.
#[test]
fn random_shapes_with_nans_and_zeros_give_the_bits_of_the_plain_loop() {
    for (case, width) in (0..).zip([1, 8, 16, 23, 32, 33, 64, 96, 130, 160]) {
        let length = |axis, most| integer(Key::new(case), axis, 1usize, most);
        let (items, height, depth) = (length(0, 3), length(1, 20), length(2, 12));
        let spiked = |count: usize, seed| {
            let odd = |(index, plain): (usize, f32)| match integer(Key::new(seed + 50), index, 0, 90) {
                0 => f32::NAN,
                1 => f32::INFINITY,
                2..20 => 0.0,
                20..40 => -0.0,
                _ => plain,
            };
            Vec::from_iter(noise(&[count], seed).into_iter().enumerate().map(odd))
        };
        let (a, b) = (spiked(items * height * depth, case), spiked(items * depth * width, case + 20));
        let expected = Vec::from_iter(positions(&[items, height, width]).iter().map(|at| {
            let (row, column) = ((at[0] * height + at[1]) * depth, at[0] * depth * width + at[2]);
            (0..depth).fold(0.0, |sum, k| a[row + k].mul_add(b[column + k * width], sum))
        }));
        let product =
            matmul(Expr::from(array([items, height, depth], &a)), Expr::from(array([items, depth, width], &b)));
        assert_same(&product.run().unwrap().to_vec().unwrap(), &expected);
    }
}

/// So deep a product is taken in several strips of columns, and each strip is written between the others.
#[test]
fn strips_of_a_deep_product_go_to_their_own_columns() {
    let (height, depth, width) = (7, 2600, 70);
    let whole = |count, seed| Vec::from_iter((0..count).map(|index| f64::from(integer(Key::new(seed), index, -9, 9))));
    let (a, b) = (whole(height * depth, 1), whole(depth * width, 2));
    let element = |at: usize| (0..depth).map(|k| a[at / width * depth + k] * b[k * width + at % width]).sum();
    let product = matmul(Expr::from(array([height, depth], &a)), Expr::from(array([depth, width], &b)));
    assert_eq!(product.run().unwrap().to_vec().unwrap(), Vec::<f64>::from_iter((0..height * width).map(element)));
}

#[test]
fn a_vector_is_a_row_on_the_left_and_a_column_on_the_right() {
    let (stack, vector) = (array([2, 2, 2], &[1, 2, 3, 4, 5, 6, 7, 8]), row(&[1, 10]));
    assert_eq!(values(matmul(&stack, &vector)), [21, 43, 65, 87]);
    assert_eq!(values(matmul(&vector, &stack)), [31, 42, 75, 86]);
    assert_eq!(matmul(&vector, &vector).value().unwrap(), 101);
}

#[test]
fn a_bias_and_a_scale_join_the_products_own_pass() {
    let (a, bias) = (array([3, 40, 1100], &noise(&[3, 40, 1100], 3)), row(&noise(&[40], 4)));
    let text = (0.5 * matmul(&a, a.swap_axes(1, 2).unwrap()) + &bias).explain().unwrap();
    assert!(text.contains("temporary arrays: 0") && !text.contains("\n2. "), "{text}");
}

#[test]
fn long_sums_of_narrow_floats_do_not_stall() {
    // In `f32` alone, a sum that starts at 2²⁴ would not move for ones.
    let mut terms = vec![0f32; 3 * 8192];
    (terms[0], terms[8192], terms[2 * 8192]) = (16_777_216.0, 1.0, 1.0);
    assert_eq!(
        values(matmul(&array([1, 1, 3 * 8192], &terms), &array([3 * 8192, 1], &[1.0; 3 * 8192]))),
        [16_777_218.0]
    );
    let ones = array([1, 512], &[bf16::ONE; 512]);
    assert_eq!(values(matmul(&ones, ones.t())), [bf16::from_f32(512.0)]);
}

#[test]
fn bad_shapes_are_named() {
    let zeros = |shape: &[usize]| Expr::from(array(shape, &vec![0; shape.iter().product()]));
    assert!(error(matmul(zeros(&[2, 3]), 1)).contains("vectors or matrices, and was given shapes [2, 3] and []"));
    assert!(error(matmul(zeros(&[2, 3]), zeros(&[2, 3]))).contains("as long as the columns"));
    assert!(error(matmul(zeros(&[2, 1, 3]), zeros(&[3, 3, 1]))).contains("leading axes that broadcast"));
}
