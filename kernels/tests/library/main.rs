//! Every ready kernel, on the device that `KERNELSMITH_DEVICE` names.

mod random;

use kernelsmith::prelude::*;

fn device() -> Device {
    Device::auto().unwrap()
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
