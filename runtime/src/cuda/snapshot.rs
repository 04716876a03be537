//! A copy of a few words of device memory that the host asks for now, and reads much later.

use std::sync::Arc;

use cudarc::driver::result::{self, DriverError};
use cudarc::driver::sys::{self, CUresult};

use super::driver::Driver;
use crate::Result;

pub struct Snapshot {
    driver: Arc<Driver>,
    bytes: usize,
    /// The end of the last copy. Both of these are null until they are first needed.
    event: sys::CUevent,
    pinned: *mut u64,
}

// SAFETY: the driver's handles may be used from any thread on which their context is current.
unsafe impl Send for Snapshot {}

impl Snapshot {
    pub fn new(driver: &Arc<Driver>, bytes: usize) -> Self {
        Self { driver: driver.clone(), bytes, event: std::ptr::null_mut(), pinned: std::ptr::null_mut() }
    }

    /// Queues a copy of the words at this address. It gives `false` if the system has no memory to pin.
    pub fn request(&mut self, address: u64) -> Result<bool> {
        let bytes = self.bytes;
        self.driver.call("ask how its work is going", || {
            if self.event.is_null() {
                self.event = result::event::create(sys::CUevent_flags::CU_EVENT_DISABLE_TIMING)?;
            }
            if self.pinned.is_null() {
                // SAFETY: it is read only after a copy has filled it.
                match unsafe { result::malloc_host(bytes, 0) } {
                    Err(DriverError(CUresult::CUDA_ERROR_OUT_OF_MEMORY)) => return Ok(false),
                    pinned => self.pinned = pinned?.cast(),
                }
            }
            // SAFETY: both sides have these bytes, and the pinned ones are freed only after a wait for the stream.
            unsafe {
                sys::cuMemcpyDtoHAsync_v2(self.pinned.cast(), address, bytes, self.driver.stream).result()?;
                result::event::record(self.event, self.driver.stream).map(|()| true)
            }
        })
    }

    /// Gives the copy that was last requested. It waits only if the card has not got that far.
    pub fn read(&self, words: &mut [u64]) -> Result<()> {
        assert!(!self.pinned.is_null() && size_of_val(words) == self.bytes);
        // SAFETY: the event is live. Once it has passed, the pinned memory holds the words and is the host's.
        self.driver.call("learn how its work is going", || unsafe {
            match sys::cuEventQuery(self.event) {
                CUresult::CUDA_ERROR_NOT_READY => result::event::synchronize(self.event)?,
                answer => answer.result()?,
            }
            words.copy_from_slice(std::slice::from_raw_parts(self.pinned, words.len()));
            Ok(())
        })
    }
}

impl Drop for Snapshot {
    fn drop(&mut self) {
        if !self.event.is_null() {
            // SAFETY: it is destroyed once, and the driver keeps it until the stream has passed it.
            self.driver.release(|| unsafe { result::event::destroy(self.event) });
        }
        if !self.pinned.is_null() {
            // SAFETY: after the wait, no copy uses it.
            self.driver.release_after_wait(|| unsafe { result::free_host(self.pinned.cast()) });
        }
    }
}
