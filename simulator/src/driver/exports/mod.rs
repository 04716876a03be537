//! The C entry points, with the names and signatures of NVIDIA's driver API.
//!
//! Their callers promise what that API asks of them: each pointer is null or valid for its use.

#![allow(non_snake_case)]

mod contexts;
mod copies;
mod devices;
mod functions;
mod graphs;
mod libraries;
mod lookup;
mod memory;
mod per_thread;
mod pointers;
mod pools;
mod streams;
mod unsupported;
mod versions;

use std::ffi::{CStr, c_char};
use std::mem::MaybeUninit;

use crate::error::{Error, Result, Status};

/// A pointer through which a call returns a value.
#[repr(transparent)]
pub struct Out<'a, T>(Option<&'a mut MaybeUninit<T>>);

impl<T> Out<'_, T> {
    fn set(self, value: T) -> Result {
        self.0.ok_or_else(null_pointer)?.write(value);
        Ok(())
    }

    fn set_if_wanted(self, value: T) {
        self.0.map(|target| target.write(value));
    }
}

/// A pointer to a string that ends in a NUL.
#[repr(transparent)]
pub struct Text(*const c_char);

impl Text {
    fn bytes(&self) -> Result<&[u8]> {
        // SAFETY: only C callers make a `Text`, and they promise a terminated string.
        let text = (!self.0.is_null()).then(|| unsafe { CStr::from_ptr(self.0) });
        text.map(CStr::to_bytes).ok_or_else(null_pointer)
    }

    fn string(&self) -> Result<String> {
        Ok(String::from_utf8_lossy(self.bytes()?).into_owned())
    }
}

fn null_pointer() -> Error {
    Status::INVALID_VALUE.because("an argument is a null pointer")
}
