//! NVIDIA's math library against Rust's. Its code leans on the exact bits of many instructions.

use crate::support::{Gpu, compile, shape};

type Reference = fn(f64, f64) -> f64;

const FUNCTIONS: [(&str, Reference); 33] = [
    ("exp(x)", |x, _| x.exp()),
    ("exp2(x)", |x, _| x.exp2()),
    ("expm1(x)", |x, _| x.exp_m1()),
    ("log(x)", |x, _| x.ln()),
    ("log2(x)", |x, _| x.log2()),
    ("log10(x)", |x, _| x.log10()),
    ("log1p(x)", |x, _| x.ln_1p()),
    ("sin(x)", |x, _| x.sin()),
    ("cos(x)", |x, _| x.cos()),
    ("tan(x)", |x, _| x.tan()),
    ("asin(x)", |x, _| x.asin()),
    ("acos(x)", |x, _| x.acos()),
    ("atan(x)", |x, _| x.atan()),
    ("sinh(x)", |x, _| x.sinh()),
    ("cosh(x)", |x, _| x.cosh()),
    ("tanh(x)", |x, _| x.tanh()),
    ("cbrt(x)", |x, _| x.cbrt()),
    ("rsqrt(x)", |x, _| x.sqrt().recip()),
    ("pow(x, y)", f64::powf),
    ("hypot(x, y)", f64::hypot),
    ("atan2(x, y)", f64::atan2),
    // The rest are exact.
    ("sqrt(x)", |x, _| x.sqrt()),
    ("x / y", |x, y| x / y),
    ("fmod(x, y)", |x, y| x % y),
    ("round(x)", |x, _| x.round()),
    ("rint(x)", |x, _| x.round_ties_even()),
    ("floor(x)", |x, _| x.floor()),
    ("ceil(x)", |x, _| x.ceil()),
    ("trunc(x)", |x, _| x.trunc()),
    ("fabs(x)", |x, _| x.abs()),
    ("copysign(x, y)", f64::copysign),
    ("fmin(x, y)", f64::min),
    ("fmax(x, y)", f64::max),
];
const FIRST_EXACT: usize = 21;

/// Each function with each pair of inputs, and the simulator's result.
fn evaluate(ty: &str, options: &[&str], values: &[f64]) -> Vec<(usize, [f64; 2], f64)> {
    let width = 2 + FUNCTIONS.len();
    let calls = FUNCTIONS.iter().enumerate().map(|(index, (call, _))| format!("p[2 + {index}] = {call};"));
    let source = format!(
        "KERNEL k(double* p) {{ p += (blockIdx.x * blockDim.x + threadIdx.x) * {width}; {ty} x = p[0], y = p[1]; {} }}",
        String::from_iter(calls)
    );
    let row = |x, y| [vec![x, y], vec![0.0; FUNCTIONS.len()]].concat();
    let data = Vec::from_iter(values.iter().flat_map(|&x| values.iter().flat_map(move |&y| row(x, y))));
    let gpu = Gpu::new();
    let kernel = gpu.load(&compile(&source, options)).unwrap().load_function("k").unwrap();
    let data = gpu.apply(&kernel, shape(values.len() as u32, values.len() as u32), &data).unwrap();
    let results =
        data.chunks(width).flat_map(|row| (0..FUNCTIONS.len()).map(|index| (index, [row[0], row[1]], row[2 + index])));
    results.collect()
}

fn awkward_values(round: fn(f64) -> f64) -> Vec<f64> {
    let magnitudes = [
        0.0,
        1e-310,
        1e-40,
        1e-9,
        0.3,
        0.5,
        0.99,
        1.0,
        1.5,
        2.5,
        3.0,
        17.25,
        87.0,
        700.1,
        123_456.7,
        3e9,
        1e22,
        3e38,
        1e300,
        f64::INFINITY,
    ];
    magnitudes.into_iter().flat_map(|value| [value, -value]).chain([f64::NAN]).map(round).collect()
}

fn check_precise(ty: &str, round: fn(f64) -> f64, epsilon: f64, smallest: f64) {
    for (index, [x, y], actual) in evaluate(ty, &["-arch=compute_90", "--fmad=false"], &awkward_values(round)) {
        let (call, reference) = FUNCTIONS[index];
        let expected = round(reference(x, y));
        let tolerance = if index < FIRST_EXACT && expected.is_finite() {
            4.0 * (expected.abs() * epsilon).max(smallest)
        } else {
            0.0
        };
        let agrees =
            actual == expected || (actual - expected).abs() <= tolerance || actual.is_nan() && expected.is_nan();
        assert!(agrees, "{call} of {x:e}, {y:e} gave {actual:e}, not {expected:e}");
    }
}

#[test]
fn single_precision_is_within_four_ulps() {
    check_precise("float", |value| (value as f32).into(), f32::EPSILON.into(), f32::from_bits(1).into());
}

#[test]
fn double_precision_is_within_four_ulps() {
    check_precise("double", |value| value, f64::EPSILON, f64::from_bits(1));
}

#[test]
fn fast_math_is_close() {
    for (index, [x, y], actual) in
        evaluate("float", &["-arch=compute_75", "--use_fast_math"], &[0.125, 0.3125, 0.75, 0.875])
    {
        let (call, reference) = FUNCTIONS[index];
        assert!((actual - reference(x, y)).abs() < 1e-5, "{call} of {x}, {y} gave {actual}");
    }
}
