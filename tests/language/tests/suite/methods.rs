//! Methods and operators of a user's own types.

use std::ops::{Add, Mul, MulAssign, Neg, Not, Shl, Sub, SubAssign};

use kernelsmith::Error;
use kernelsmith::prelude::*;
use kernelsmith_language::device;
use kernelsmith_language::pair::Pair;

#[derive(Clone, Copy, Debug, PartialEq, Element)]
struct Vec3 {
    x: f32,
    y: f32,
    z: f32,
}

#[helper]
impl Vec3 {
    const UP: Self = Self { x: 0.0, y: 0.0, z: 1.0 };

    fn new(x: f32, y: f32, z: f32) -> Self {
        Self { x, y, z }
    }

    fn dot(self, other: Self) -> f32 {
        self.x * other.x + self.y * other.y + self.z * other.z
    }

    fn length(&self) -> f32 {
        self.dot(*self).sqrt()
    }

    fn flip(&mut self) {
        self.x = -self.x;
    }

    fn raised(mut self) -> Self {
        self -= Self::UP;
        self.flip();
        self
    }

    #[cfg(any())]
    fn absent(self) -> String {
        String::new()
    }
}

/// Each of these has the name of one of std's methods, and takes its receiver in another way.
#[helper]
impl Vec3 {
    fn abs(&self) -> Self {
        Self::new(self.x.abs(), self.y.abs(), self.z.abs())
    }

    fn max(&mut self, least: f32) {
        self.y = self.y.max(least);
    }

    fn len(self) -> usize {
        self.z as usize
    }

    fn filter(self, gain: f32) -> f32 {
        self.x * gain
    }

    fn unwrap(self) -> f32 {
        self.y
    }

    fn to_f64(self) -> f64 {
        self.z.into()
    }
}

macro_rules! componentwise {
    ($($name:ident $method:ident $operator:tt),*) => {$(
        #[helper]
        impl $name for Vec3 {
            type Output = Self;

            fn $method(self, other: Self) -> Self {
                Self::new(self.x $operator other.x, self.y $operator other.y, self.z $operator other.z)
            }
        }
    )*};
}
componentwise!(Add add +, Sub sub -, Mul mul *);

#[helper]
impl Mul<f32> for Vec3 {
    type Output = Self;

    fn mul(self, factor: f32) -> Self {
        self * Self::new(factor, factor, factor)
    }
}

#[helper]
impl Mul<Vec3> for f32 {
    type Output = Vec3;

    fn mul(self, vector: Vec3) -> Vec3 {
        vector * self + Vec3::UP
    }
}

/// It differs from the operator on values, so that a mix-up shows.
#[helper]
impl<'a> Add<&'a Vec3> for &Vec3 {
    type Output = f32;

    fn add(self, other: &'a Vec3) -> f32 {
        self.x + other.y
    }
}

#[helper]
impl Neg for Vec3 {
    type Output = Self;

    fn neg(self) -> Self {
        self * -1.0
    }
}

#[helper]
impl SubAssign for Vec3 {
    fn sub_assign(&mut self, other: Self) {
        *self = *self - other;
    }
}

#[helper]
impl MulAssign<f32> for Vec3 {
    fn mul_assign(&mut self, factor: f32) {
        self.z *= factor;
    }
}

fn vectors() -> impl Iterator<Item = Vec3> {
    (-3..4).map(|n| n as f32).map(|n| Vec3::new(0.1 * n, 1.0 - n, n * n))
}

#[test]
fn methods_take_self_in_each_way() {
    #[elementwise]
    fn each(mut v: Vec3) -> [f32; 6] {
        let (before, mut list) = (v, [v, v.raised()]);
        v.flip();
        list[usize::from(v.x > 0.0)].flip();
        // These change only a copy.
        { v }.flip();
        Vec3::new(1.0, 2.0, 3.0).flip();
        Vec3::flip(&mut list[0]);
        [v.x, v.dot(before), Vec3::length(&list[1]), list[0].x, list[1].x, list.iter().map(Vec3::length).sum()]
    }
    assert_eq!(agree!(each, vectors()), 0);
}

#[test]
fn a_method_may_have_a_name_of_stds() {
    #[elementwise]
    fn each(mut v: Vec3) -> [f64; 4] {
        let gain = v.x.abs().max(0.2);
        v.max(0.5);
        [v.abs().x.into(), v.len() as f64, (v.filter(gain) + v.unwrap()).into(), v.to_f64() + gain.to_f64()]
    }
    assert_eq!(agree!(each, vectors()), 0);
}

#[test]
#[expect(clippy::op_ref)]
fn operators_mix_types() {
    #[elementwise]
    fn each(v: Vec3) -> [Vec3; 3] {
        let mut list = [v + v * 0.5, 2.0 * v - -v, v * v * (&v + &Vec3::UP)];
        list[v.z as usize % 3] -= v;
        list[1] *= 3.0;
        list
    }
    assert_eq!(agree!(each, vectors()), 0);
}

#[derive(Clone, Copy, Debug, PartialEq, Element)]
struct Bits(u8);

#[helper]
impl Not for Bits {
    type Output = bool;

    fn not(self) -> bool {
        self.0 == 0
    }
}

#[helper]
impl Shl<u8> for Bits {
    type Output = Self;

    fn shl(self, count: u8) -> Self {
        assert!(count < 5, "{} is shifted too far", self.0);
        Self(self.0 / count)
    }
}

#[helper]
impl SubAssign<u8> for Bits {
    fn sub_assign(&mut self, amount: u8) {
        self.0 = self.0.wrapping_sub(amount);
    }
}

#[test]
fn a_fault_inside_an_operator_is_reported_in_rusts_order() {
    #[elementwise]
    fn each(n: u8) -> bool {
        let mut list = [Bits(n); 6];
        // For a type that is not a number, Rust finds the place before the value.
        list[n as usize] -= (Bits(9) << n).0;
        !list[2]
    }
    assert_eq!(agree!(each, 0..8), 4);
}

#[helper]
fn doubled<T: Number>(pair: Pair<T>) -> T {
    let mut total = Pair::ZERO;
    total += pair * (T::ONE + T::ONE);
    total.sum()
}

#[test]
fn generic_types_work_across_crates() {
    #[elementwise]
    fn each(mut pair: Pair<i32>) -> [f64; 4] {
        pair.swap();
        pair += Pair::twice(1);
        let real = pair.cast::<f64>() * 0.3 + Pair::<f64>::twice(0.25);
        [real.0, doubled(real), f64::from(doubled(pair) + Pair::sum(&pair)), real.weigh([2.0, 0.1, 7.0])]
    }
    assert_eq!(agree!(each, [Pair(1, 2), Pair(-7, 40)]), 0);
}

#[derive(Clone, Copy, Debug, PartialEq, Element)]
struct Complex(f32, f32);

#[helper]
impl Complex {
    fn new(real: f32) -> Self {
        Self(real, -real)
    }

    fn endless(self) -> Self {
        if self.0 > 1.0 { Self::new(self.0 / 2.0).endless() } else { self }
    }
}

#[test]
fn a_type_may_have_the_name_of_num_complexs() {
    #[elementwise]
    fn make(x: f32) -> Complex {
        Complex::new(x)
    }
    assert_eq!(agree!(make, [1.5]), 0);
}

#[test]
fn recursion_through_a_method_is_refused_when_first_run() {
    #[elementwise]
    fn shrink(z: Complex) -> Complex {
        z.endless()
    }
    let outcome = shrink::on(&device().array([1], &[Complex::new(3.0)]).unwrap()).run();
    assert!(matches!(outcome, Err(Error::Unsupported { reason, .. }) if reason.contains("`endless` is recursive")));
}

#[derive(Clone, Copy, Debug, PartialEq, Element)]
struct Counter(u32);

#[helper]
impl Counter {
    fn advance(&mut self) -> u32 {
        self.0 += 1;
        self.0
    }
}

#[test]
fn a_condition_that_changes_its_receiver_is_evaluated_once() {
    #[elementwise]
    fn each(n: u32) -> u32 {
        let (mut counter, mut total) = (Counter(n), 0);
        if counter.advance() > 3 {
            for _ in 0..n {
                total += counter.advance();
            }
        }
        total + counter.0
    }
    assert_eq!(agree!(each, 0..300), 0);
}
