//! Traits whose methods have std's names are harmless wherever rustc picks std's. `refusals` has the rest.

use kernelsmith::prelude::*;
use kernelsmith_language::num_complex::Complex;

#[expect(dead_code)]
trait Namesakes {
    fn abs(&self) -> f32 {
        7.0
    }

    fn max(&self, _: Self) -> f32
    where
        Self: Sized,
    {
        7.0
    }

    fn to_f64(&self) -> f64 {
        7.0
    }
}

impl Namesakes for f32 {}

#[helper]
fn greater<T: Scalar + Ord>(a: T, b: T) -> T {
    a.max(b)
}

#[helper]
fn widened<T: Float + Namesakes + From<u8> + Into<f64>>(x: T) -> f64 {
    x.abs().to_f64() + x.max(T::from(2)).into()
}

#[test]
fn a_method_that_takes_self_comes_before_a_namesake_that_borrows() {
    #[elementwise]
    fn mixed(x: f32) -> [f64; 4] {
        [x.abs().to_f64(), f32::max(x, 1.0).into(), widened(x), greater(x as i8, 1).into()]
    }
    assert_eq!(agree!(mixed, [-3.0, 0.5, 4.0]), 0);
}

#[test]
fn float_supplies_the_methods_of_a_literal() {
    #[elementwise]
    fn diagonal(x: f64) -> f64 {
        x * 2.0.sqrt()
    }
    assert_eq!(agree!(diagonal, [3.0]), 0);
}

#[test]
#[expect(clippy::clone_on_copy)]
fn methods_are_found_through_references() {
    #[elementwise]
    fn mixed(x: [f64; 2]) -> [f64; 3] {
        let (z, whole, borrowed) = ([Complex::new(x[0], x[1]); 2], [x[0] as i32, 3], &&x);
        [
            x.iter().filter(|x| x.abs() > 1.0).map(|x| x.max(2.0).to_f64() + x.clone()).sum(),
            z.iter().filter(|z| z.norm_sqr() > 1.0 && z.is_finite()).map(|z| z.conj().im).sum(),
            (whole.iter().map(|n| n.pow(2) + n.min(&1)).sum::<i32>() as usize + borrowed.len() + x.clone().len())
                as f64,
        ]
    }
    assert_eq!(agree!(mixed, [[-3.0, 0.5], [0.25, 0.5], [4.0, -8.0]]), 0);
}
