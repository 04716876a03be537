//! Every ready kernel, on the device that `KERNELSMITH_DEVICE` names.
//! Literal results that name NumPy or SciPy came from NumPy 2.4.6 and SciPy 1.17.1.

mod distance;
mod filter;
mod histogram;
mod index;
mod linalg;
#[cfg(feature = "mahalanobis")]
mod mahalanobis;
mod mask;
mod neighbours;
mod ops;
mod precision;
mod random;
mod reduce;
mod replay;
mod sample;
mod segment;
mod small;
mod sort;
mod sparse;

use std::fmt::Debug;

use kernelsmith::prelude::*;

/// One for each test, since a fault is reported to whoever waits on its device.
fn device() -> Device {
    thread_local!(static DEVICE: Device = Device::auto().unwrap());
    DEVICE.with(Device::clone)
}

fn array<T: Element>(shape: impl AsRef<[usize]>, data: &[T]) -> Array<T> {
    device().array(shape, data).unwrap()
}

fn row<T: Element>(data: &[T]) -> Array<T> {
    array([data.len()], data)
}

/// The elements, once the device and the host reference are seen to agree.
#[track_caller]
fn values<T: Element>(expr: Expr<T>) -> Vec<T> {
    expr.check().unwrap();
    expr.run().unwrap().to_vec().unwrap()
}

#[track_caller]
fn error<T: Element>(expr: Expr<T>) -> String {
    expr.run().and_then(|array| array.to_vec()).map(drop).unwrap_err().to_string()
}

/// As `assert_eq!`, but NaN equals NaN, and the two zeros differ.
#[track_caller]
fn assert_same<T: Debug>(found: &[T], expected: &[T]) {
    assert_eq!(format!("{found:?}"), format!("{expected:?}"));
}

#[track_caller]
fn assert_close<T: Float>(found: &[T], expected: &[f64], tolerance: f64) {
    let is_close = |(found, expected): (&T, &f64)| (found.to_f64() - expected).abs() <= tolerance * expected.abs();
    assert!(found.len() == expected.len() && found.iter().zip(expected).all(is_close), "{found:?} is not {expected:?}");
}

/// Every position of a shape, in row-major order.
fn positions(shape: &[usize]) -> Vec<Vec<usize>> {
    let extend = |outer: Vec<Vec<usize>>, length: &usize| {
        outer.iter().flat_map(|start| (0..*length).map(move |last| [&start[..], &[last]].concat())).collect()
    };
    shape.iter().fold(vec![Vec::new()], extend)
}
