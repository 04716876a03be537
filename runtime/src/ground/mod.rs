//! The lowest layer: errors, faults, elements, shapes and host memory. It knows of no device.

pub mod arrangement;
pub mod bytes;
pub mod convert;
pub mod describe;
pub mod element;
pub mod enumeration;
pub mod error;
pub mod fault;
pub mod host_memory;
pub mod interruption;
pub mod markers;
pub mod shape;

use std::io::Write;
use std::sync::atomic::{AtomicU64, Ordering};

/// A number that is higher than any that this process was given before. It is never zero.
pub fn next_serial() -> u64 {
    static NEXT: AtomicU64 = AtomicU64::new(1);
    NEXT.fetch_add(1, Ordering::Relaxed)
}

/// Most programs have no subscriber for `tracing`, so a warning of wrong results goes to stderr too.
pub fn warn(message: &str) {
    tracing::warn!(target: "kernelsmith", "{message}");
    let _ = writeln!(std::io::stderr(), "kernelsmith: warning: {message}");
}
