//! Every operator and exact method of `Complex`.

use kernelsmith::prelude::*;
use kernelsmith_language::digest;
use kernelsmith_language::num_complex::Complex;

use crate::floats::word;

fn edges<T: Float>() -> Vec<Complex<T>> {
    let parts = [T::ZERO, -T::ZERO, T::of(0.1), T::of(-7.3), T::MAX, T::NEG_INFINITY, T::NAN];
    parts.into_iter().flat_map(|re| parts.map(|im| Complex::new(re, im * T::of(0.9)))).collect()
}

#[helper]
fn both<T: Float>(z: Complex<T>) -> u64 {
    digest([word(z.re), word(z.im)])
}

macro_rules! complex {
    ($($ty:ident)*) => {$(
        over_edges! { $ty, Complex<$ty>, edges(), |a, b, c|
            both(a + b), both(a - b), both(a * b), both(a / b), both(a % b), both(-a), a == b, a != b,
            both(a + b.re), both(a - b.re), both(a * b.re), both(a / b.re), both(a % b.re),
            both(a.im + b), both(a.im - b), both(a.im * b), both(a.im / b), both(a.im % b),
            { let mut z = a; z += b; z -= c; both(z) }, { let mut z = a; z *= b; both(z) },
            { let mut z = a; z /= b; both(z) }, { let mut z = a; z %= b; both(z) },
            { let mut z = a; z += b.re; z *= b.im; z -= c.re; z /= c.im; z.im = -z.re; both(z) },
            both(a.conj()), both(a.inv()), both(a.scale(b.re)), both(a.unscale(b.re)),
            word(a.norm_sqr()), word(a.l1_norm()), a.is_nan(), a.is_finite(),
            both(Complex::new(a.im, 2.0)), both(Complex { im: a.re, re: 0.3 }), both(Complex::from(a.re)), both(a * Complex::I),
            both([a, b, c].iter().sum::<Complex<$ty>>()), both([a, b].into_iter().product::<Complex<$ty>>()),
        }
    )*};
}

complex!(f32 f64);
