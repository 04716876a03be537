//! Copies and memsets.
//!
//! As with NVIDIA's driver, a copy from ordinary host memory takes its bytes at once, and a copy
//! into it waits for the stream. Pinned memory is read and written only when the stream gets there.

use std::ptr;

use crate::driver::calls::call_in_context;
use crate::driver::queues::Work;
use crate::driver::{Driver, Handle};
use crate::error::{Result, Status, ensure};
use crate::memory::Sparse;

/// The stream of a copy, or none for one that waits on the default stream.
type Queue = Option<Handle>;

impl Driver {
    fn submit(&mut self, context: Handle, queue: Queue, work: Work) -> Result {
        self.enqueue(context, queue.unwrap_or(0), work)?;
        if queue.is_none() { self.synchronize_stream(context, 0) } else { Ok(()) }
    }

    fn copy(&mut self, context: Handle, queue: Queue, target: u64, source: u64, len: usize) -> Result {
        if len == 0 {
            return Ok(());
        }
        self.heap.span(source, len)?;
        self.heap.span(target, len)?;
        self.submit(context, queue, Work::Copy { target, source, len })
    }

    /// # Safety
    /// `source` must be null or point at `len` bytes.
    unsafe fn upload(&mut self, context: Handle, queue: Queue, target: u64, source: *const u8, len: usize) -> Result {
        if len == 0 || self.heap.is_mapped(source.addr() as u64) {
            return self.copy(context, queue, target, source.addr() as u64, len);
        }
        ensure!(!source.is_null(), INVALID_VALUE, "the source is a null pointer");
        self.heap.span(target, len)?;
        // SAFETY: the caller's promise.
        let bytes = Sparse::new(unsafe { std::slice::from_raw_parts(source, len) });
        self.submit(context, queue, Work::Upload { target, bytes })
    }

    /// # Safety
    /// `target` must be null or point at room for `len` bytes.
    unsafe fn download(&mut self, context: Handle, queue: Queue, target: *mut u8, source: u64, len: usize) -> Result {
        if len == 0 || self.heap.is_mapped(target.addr() as u64) {
            return self.copy(context, queue, target.addr() as u64, source, len);
        }
        ensure!(!target.is_null(), INVALID_VALUE, "the target is a null pointer");
        self.synchronize_stream(context, queue.unwrap_or(0))?;
        let is_freed = self.heap.near(source).is_ok_and(|allocation| allocation.is_free_queued);
        ensure!(!is_freed, INVALID_VALUE, "the source {source:#x} is in an allocation that was freed");
        let bytes = self.read(source, len)?;
        // SAFETY: the caller's promise, and the target is in none of the heap's buffers.
        unsafe { target.copy_from_nonoverlapping(bytes.as_ptr(), len) };
        Ok(())
    }
}

/// # Safety
/// `source` must be null or point at `len` bytes.
unsafe fn upload(name: &'static str, queue: Queue, target: u64, source: *const u8, len: usize) -> Status {
    // SAFETY: the caller's promise.
    call_in_context(name, |driver, context| unsafe { driver.upload(context, queue, target, source, len) })
}

/// # Safety
/// `target` must be null or point at room for `len` bytes.
unsafe fn download(name: &'static str, queue: Queue, target: *mut u8, source: u64, len: usize) -> Status {
    // SAFETY: the caller's promise.
    call_in_context(name, |driver, context| unsafe { driver.download(context, queue, target, source, len) })
}

fn fill(name: &'static str, stream: Handle, target: u64, pattern: &[u8], count: usize) -> Status {
    call_in_context(name, |driver, context| {
        let len = count.saturating_mul(pattern.len());
        if len == 0 {
            return Ok(());
        }
        ensure!(target.is_multiple_of(pattern.len() as u64), INVALID_VALUE, "{target:#x} is misaligned");
        driver.heap.span(target, len)?;
        driver.enqueue(context, stream, Work::Fill { target, len, pattern: pattern.to_vec() })
    })
}

/// # Safety
/// `source` points at `len` bytes.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn cuMemcpyHtoD_v2(target: u64, source: *const u8, len: usize) -> Status {
    // SAFETY: the driver API asks the same of its caller.
    unsafe { upload("cuMemcpyHtoD", None, target, source, len) }
}

/// # Safety
/// `source` points at `len` bytes, which stay there until the copy has run.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn cuMemcpyHtoDAsync_v2(target: u64, source: *const u8, len: usize, stream: Handle) -> Status {
    // SAFETY: the driver API asks the same of its caller.
    unsafe { upload("cuMemcpyHtoDAsync", Some(stream), target, source, len) }
}

/// # Safety
/// `target` has room for `len` bytes.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn cuMemcpyDtoH_v2(target: *mut u8, source: u64, len: usize) -> Status {
    // SAFETY: the driver API asks the same of its caller.
    unsafe { download("cuMemcpyDtoH", None, target, source, len) }
}

/// # Safety
/// `target` has room for `len` bytes until the copy has run.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn cuMemcpyDtoHAsync_v2(target: *mut u8, source: u64, len: usize, stream: Handle) -> Status {
    // SAFETY: the driver API asks the same of its caller.
    unsafe { download("cuMemcpyDtoHAsync", Some(stream), target, source, len) }
}

/// The direction of the copy follows from its addresses.
///
/// # Safety
/// An address in ordinary host memory points at `len` bytes.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn cuMemcpyAsync(target: u64, source: u64, len: usize, stream: Handle) -> Status {
    let host_source = ptr::with_exposed_provenance::<u8>(source as usize);
    let host_target = ptr::with_exposed_provenance_mut::<u8>(target as usize);
    // SAFETY: the driver API asks the same of its caller.
    call_in_context("cuMemcpyAsync", |driver, context| unsafe {
        if len == 0 || driver.heap.is_mapped(target) {
            return driver.upload(context, Some(stream), target, host_source, len);
        }
        if driver.heap.is_mapped(source) {
            return driver.download(context, Some(stream), host_target, source, len);
        }
        ensure!(target != 0 && source != 0, INVALID_VALUE, "the source or the target is a null pointer");
        driver.synchronize_stream(context, stream)?;
        host_target.copy_from(host_source, len);
        Ok(())
    })
}

/// Unlike the other plain copies, this one does not make the host wait.
#[unsafe(no_mangle)]
pub extern "C" fn cuMemcpyDtoD_v2(target: u64, source: u64, len: usize) -> Status {
    call_in_context("cuMemcpyDtoD", |driver, context| driver.copy(context, Some(0), target, source, len))
}

#[unsafe(no_mangle)]
pub extern "C" fn cuMemcpyDtoDAsync_v2(target: u64, source: u64, len: usize, stream: Handle) -> Status {
    call_in_context("cuMemcpyDtoDAsync", |driver, context| driver.copy(context, Some(stream), target, source, len))
}

#[unsafe(no_mangle)]
pub extern "C" fn cuMemcpyPeerAsync(
    target: u64,
    _target_context: Handle,
    source: u64,
    _source_context: Handle,
    len: usize,
    stream: Handle,
) -> Status {
    call_in_context("cuMemcpyPeerAsync", |driver, context| driver.copy(context, Some(stream), target, source, len))
}

macro_rules! memsets {
    ($($plain:ident, $queued:ident, $name:literal, $value:ty;)*) => {$(
        #[unsafe(no_mangle)]
        pub extern "C" fn $plain(target: u64, value: $value, count: usize) -> Status {
            fill($name, 0, target, &value.to_le_bytes(), count)
        }

        #[unsafe(no_mangle)]
        pub extern "C" fn $queued(target: u64, value: $value, count: usize, stream: Handle) -> Status {
            fill(stringify!($queued), stream, target, &value.to_le_bytes(), count)
        }
    )*};
}

memsets! {
    cuMemsetD8_v2, cuMemsetD8Async, "cuMemsetD8", u8;
    cuMemsetD16_v2, cuMemsetD16Async, "cuMemsetD16", u16;
    cuMemsetD32_v2, cuMemsetD32Async, "cuMemsetD32", u32;
}
