//! Kernels and data that several tests use.

use kernelsmith::prelude::*;
use kernelsmith::{Error, Fault, Result};
use rand::rngs::StdRng;
use rand::{RngExt, SeedableRng};

#[elementwise]
pub fn add_one(x: f64) -> f64 {
    x + 1.0
}

#[elementwise]
pub fn add<T: Scalar + std::ops::Add<Output = T>>(a: T, b: T) -> T {
    a + b
}

#[elementwise]
pub fn squared_error(a: f32, b: f32) -> f32 {
    square(a - b)
}

#[helper]
pub fn square<T: Float>(x: T) -> T {
    x * x
}

#[reduction(identity = 0.0)]
pub fn total(a: f32, b: f32) -> f32 {
    a + b
}

#[gather]
pub fn take(i: i64, values: View<i32, 1>) -> i32 {
    values[[i as usize]]
}

#[stencil]
pub fn wave<T: Float>(u: Window<T, 2>, previous: T) -> T {
    (u[[1, 0]] + u[[-1, 0]] + u[[0, 1]] + u[[0, -1]]) / T::of(2.0) - previous
}

#[pairwise(init = 0.0)]
pub fn squared_distance<T: Float>(acc: T, x: T, y: T) -> T {
    (x - y).mul_add(x - y, acc)
}

pub fn device() -> Device {
    Device::auto().expect("the device under test")
}

/// Values of mixed sign and size, so that a sum in any other order has other bits.
pub fn noise<T: Float>(count: usize, seed: u64) -> Vec<T> {
    let mut random = StdRng::seed_from_u64(seed);
    (0..count).map(|_| T::of(random.random_range(-1.0..1.0) * f64::from(random.random_range(1..1000)))).collect()
}

pub fn integers(count: usize, range: std::ops::Range<i32>, seed: u64) -> Vec<i32> {
    let mut random = StdRng::seed_from_u64(seed);
    (0..count).map(|_| random.random_range(range.clone())).collect()
}

/// Every position of a shape, in row-major order.
pub fn coordinates(shape: &[usize]) -> Vec<Vec<usize>> {
    let extend = |prefixes: Vec<Vec<usize>>, length: &usize| {
        prefixes.iter().flat_map(|prefix| (0..*length).map(move |index| [&prefix[..], &[index]].concat())).collect()
    };
    shape.iter().fold(vec![Vec::new()], extend)
}

pub fn flat(at: &[usize], shape: &[usize]) -> usize {
    at.iter().zip(shape).fold(0, |position, (index, length)| position * length + index)
}

pub fn read<T: Element>(expr: Expr<T>) -> Result<Vec<T>> {
    expr.run()?.to_vec()
}

/// Names the first difference, where `assert_eq!` would print both lists.
#[track_caller]
pub fn assert_same<T: PartialEq + std::fmt::Debug>(found: &[T], expected: &[T], case: impl std::fmt::Debug) {
    assert_eq!(found.len(), expected.len(), "lengths for {case:?}");
    if let Some(index) = (0..found.len()).find(|index| found[*index] != expected[*index]) {
        panic!("for {case:?}, element {index} is {:?} and should be {:?}", found[index], expected[index]);
    }
}

/// The fault that reading an expression gives. The host reference must give the same one.
#[track_caller]
pub fn fault_of<T: Element + std::fmt::Debug>(expr: Expr<T>) -> Fault {
    let expected = expr.reference().expect_err("the reference should fail");
    let found = read(expr).expect_err("the device should fail");
    assert_eq!(found, expected);
    let Error::Fault(fault) = found else { panic!("not a fault: {found}") };
    (*fault).clone()
}
