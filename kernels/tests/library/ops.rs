use half::{bf16, f16};
use kernelsmith::prelude::*;
use kernelsmith_kernels::ops::*;

use crate::{array, assert_same, error, row};

const NAN: f64 = f64::NAN;

/// Runs a tuple of results as one kernel, and compares each with its expected values.
macro_rules! expect {
    ($($name:ident: $expr:expr => $expected:expr,)*) => {{
        let all = Expr::new(($($expr,)*));
        all.check().unwrap();
        let ($($name,)*) = all.run().unwrap();
        $(assert_same(&$name.to_vec().unwrap(), &$expected);)*
    }};
}

#[test]
fn integers_divide_as_in_numpy() {
    let (a, b) = (row(&[-7, 7, -7, 6, 0]), row(&[2, -2, -2, -3, 5]));
    expect! {
        sums: add::on(&a, &b) => [-5, 5, -9, 3, 5],
        differences: subtract::on(&a, &b) => [-9, 9, -5, 9, -5],
        products: multiply::on(&a, &b) => [-14, -14, 14, -18, 0],
        quotients: floor_divide::on(&a, &b) => [-4, -4, 3, -2, 0],
        remainders: remainder::on(&a, &b) => [1, -1, -1, 0, 0],
        negatives: negative::on(&a) => [7, -7, 7, -6, 0],
        magnitudes: absolute::on(&a) => [7, 7, 7, 6, 0],
    }
    assert!(error(floor_divide::on(&b, &a)).contains("zero"));
}

#[test]
fn floats_keep_nans_and_the_signs_of_zeros() {
    let (a, b) = (row(&[-5.5, 4.0, NAN, 1.0, -0.0]), row(&[2.0, -2.0, 1.0, NAN, 3.0]));
    expect! {
        quotients: divide::on(&a, &b) => [-2.75, -2.0, NAN, NAN, -0.0],
        remainders: remainder::on(&a, &b) => [0.5, -0.0, NAN, NAN, 0.0],
        negatives: negative::on(&a) => [5.5, -4.0, NAN, -1.0, 0.0],
        magnitudes: absolute::on(&a) => [5.5, 4.0, NAN, 1.0, 0.0],
        least: minimum::on(&a, &b) => [-5.5, -2.0, NAN, NAN, -0.0],
        greatest: maximum::on(&a, &b) => [2.0, 4.0, NAN, NAN, 3.0],
    }
}

#[test]
fn comparisons_broadcast_and_select() {
    let (a, b) = (row(&[1.0, 2.0, 3.0, NAN]), array([], &[2.0]));
    let (low, high) = (less_equal::on(&a, &b), greater_equal::on(&a, &b));
    expect! {
        same: equal::on(&a, &b) => [false, true, false, false],
        different: not_equal::on(&a, &b) => [true, false, true, true],
        below: less::on(&a, &b) => [true, false, false, false],
        above: greater::on(&a, &b) => [false, false, true, false],
        both: logical_and::on(&low, &high) => [false, true, false, false],
        neither: logical_not::on(logical_or::on(&low, &high)) => [false, false, false, true],
        numbers: select::on(is_nan::on(&a), 0.0, &a) => [1.0, 2.0, 3.0, 0.0],
    }
}

#[test]
fn casts_are_those_of_as() {
    const FLOATS: [f64; 6] = [NAN, -1.5, 300.7, -0.0, 1e-300, 1e19];
    const INTEGERS: [i64; 6] = [0, -1, 256, i64::MIN, (1 << 60) + (1 << 36) + 1, 2049];
    let (floats, integers) = (row(&FLOATS), row(&INTEGERS));
    let (halves, flags) = (cast::on::<f16, _>(&floats), cast::on::<bool, i64>(&integers));
    expect! {
        bytes: cast::on::<u8, f64>(&floats) => FLOATS.map(|x| x as u8),
        longs: cast::on::<i64, f64>(&floats) => FLOATS.map(|x| x as i64),
        singles: cast::on::<f32, f64>(&floats) => FLOATS.map(|x| x as f32),
        truths: cast::on::<bool, f64>(&floats) => [true, true, true, false, true, true],
        wrapped: cast::on::<u8, i64>(&integers) => INTEGERS.map(|x| x as u8),
        rounded_once: cast::on::<f32, i64>(&integers) => INTEGERS.map(|x| x as f32),
        ones: cast::on::<f32, bool>(&flags) => [0.0, 1.0, 1.0, 1.0, 1.0, 1.0],
        half_ones: cast::on::<bf16, bool>(&flags) => [0.0, 1.0, 1.0, 1.0, 1.0, 1.0].map(bf16::from_f32),
        to_half: cast::on::<f16, i64>(&integers) => INTEGERS.map(|x| f16::from_f32(x as f32)),
        from_half: cast::on::<i16, f16>(&halves) => [0, -1, 300, 0, 0, i16::MAX],
        half_truths: cast::on::<bool, f16>(&halves) => [true, true, true, false, false, true],
        other_half: cast::on::<bf16, f16>(&halves) => FLOATS.map(|x| bf16::from_f32(f16::from_f32(x as f32).to_f32())),
    }
}
