//! The order of evaluation, which decides both values and which fault comes first.

use kernelsmith::prelude::*;
use kernelsmith_language::half::f16;
use kernelsmith_language::num_complex::Complex;
use kernelsmith_language::{choose, digest};

#[helper]
fn boxed(x: usize) -> ([usize; 2], bool) {
    ([x, x + 1], true)
}

/// On a type parameter `+=` is a call, so the index is checked first.
#[helper]
fn add_at<T: Scalar + std::ops::AddAssign>(mut x: [T; 2], i: usize, j: usize) -> T {
    let step = x[1];
    x[i] += choose(6 / j > 0, step, step);
    x[0]
}

over_edges! { assignments_inside_expressions, usize, vec![0, 1, 2, 5], |a, b, c|
    { let mut x = a; x + { x = b; x } * x },
    { let mut x = a; choose(x > 0, x, { x += 7; x }) },
    { let mut x = a; x += { x = b; c }; x },
    { let mut x = [a, c]; x[{ x[0] = 9; b }] },
    { let mut x = a; boxed(x).0[{ x = 3; b }] + x },
    { let mut x = a; ([x, x], 0).0[{ x = 3; b }] + x },
    { let mut x = [a, c]; ({ x })[{ x[0] = 9; b }] },
    { let mut x = [a, c]; (if a > 0 { x } else { [1, 2] })[{ x[0] = 9; b }] },
    { let mut x = [a, c]; [x, x][a][{ x[0] = 9; b }] },
    { let (mut x, mut i) = ([0; 3], a); x[i] = { i = b; 4 }; digest(x) },
    { let (mut x, mut i) = ([0; 6], a); (i, x[i]) = (b, 4); digest(x) },
    { let (mut x, mut y) = (a, c); [x, y] = [y, x + b]; x * 10 + y },
    { let (mut x, mut y) = (a, c); (x, .., y) = (b, 7, 8, x); x * 10 + y },
    { let (mut n, mut sum) = (a, 0); for i in 0..n { n += b; sum += i + n; } sum },
    { let (mut x, mut sum) = ([a, b, c], 0); for item in x { x[2] = 9; sum += item; } sum },
    { let mut x = (a, b); match x { (0, _) if { x.1 = 7; c > 1 } => 1, (_, y) => y } },
    { let mut tries = 0; match (a, b) { (x, _) | (_, x) if { tries += 1; x > 1 } => x + 10 * tries, _ => tries } },
    { let mut calls = 0; (0..6).map(|i| { calls += 1; i * calls }).filter(|i| *i > b).sum::<usize>() + calls },
}

over_edges! { the_first_of_two_faults, usize, vec![0, 1, 2, 5], |a, b, c|
    [1, 2][a] + 6 / b,
    { let mut x = [1, 2]; x[a] = 6 / b; x[0] },
    { let mut x = [1, 2]; x[a] += 6 / b; x[0] },
    { let mut x = [1, 2]; x[a] += &(6 / b); x[0] },
    add_at([c, 2], a, b),
    { let mut x = [Complex::new(1.0f32, 2.0); 2]; x[a] += (6 / b) as f32; x[0].re },
    { let mut x = [f16::ONE; 2]; x[a] *= f16::from((6 / b) as u8); x[0].to_f32() },
    { let _ = 6 / a; [1, 2][b] },
    { let _ = [[1, 2]; 2][a][b]; 3 },
    { [6 / a; 0].len() + [1, 2][b] },
    { let empty = [a; 0]; if b > 1 { empty[a] } else { 1 } },
    [1, 2, 3][a % 3] + [1, 2][b & 1] + [1, 2][c.min(1)] + [1, 2][a % 3] + [1, 2][b & 2] + [1, 2][c.min(2)],
}
