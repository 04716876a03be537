//! Kernels and devices that several tests use.

use std::sync::Arc;

use kernelsmith::prelude::*;
use kernelsmith::{Error, Fault, Result};

#[elementwise]
pub fn add(a: i32, b: i32) -> i32 {
    a.wrapping_add(b)
}

#[elementwise]
pub fn divide(a: i32, b: i32) -> i32 {
    a / b
}

#[reduction(identity = 0)]
pub fn total(a: i32, b: i32) -> i32 {
    a.wrapping_add(b)
}

#[stencil]
pub fn neighbours(u: Window<i32, 1>) -> i32 {
    u[[-1]].wrapping_add(u[[1]])
}

pub fn gpu() -> Device {
    Device::cuda(0).expect("run under scripts/simulate")
}

pub fn both_devices() -> [Device; 2] {
    [Device::cpu(), gpu()]
}

pub fn read<T: Element>(expr: Expr<T>) -> Result<Vec<T>> {
    expr.run()?.to_vec()
}

/// Bytes that take this many turns of a staging buffer, the last of them short. Their period is prime, so no two are alike.
pub fn chunks(count: usize) -> Vec<u8> {
    Vec::from_iter(0..251).repeat((count - 1) * (8 << 20) / 251 + 10)
}

/// Runs one small kernel, and checks its result.
pub fn smoke_test(device: &Device) -> Result<()> {
    assert_eq!(read(add::on(&device.array([3], &[1, 2, 3])?, 10))?, [11, 12, 13]);
    Ok(())
}

#[track_caller]
pub fn fault_in<T>(outcome: Result<T>) -> Arc<Fault> {
    match outcome.map(drop) {
        Err(Error::Fault(fault)) => fault,
        other => panic!("expected a fault, and got {other:?}"),
    }
}
