//! Transfers through two pinned buffers: the host copies to or from one while the card works on the other.
//!
//! Every method needs the driver's context to be current. After an error, the caller must wait for the
//! stream before the next transfer, since a buffer may then be in use with no event to say so.

use std::mem::MaybeUninit;

use cudarc::driver::result::{self, DriverError};
use cudarc::driver::sys::{self, CUresult};

use super::copiers::{Bytes, copy};

const CHUNK: usize = 8 << 20;

pub struct Staging {
    stream: sys::CUstream,
    /// Both buffers, from the first transfer on.
    pub pinned: Option<*mut MaybeUninit<u8>>,
    /// For each buffer, the end of the card's last use of it.
    pub events: Vec<sys::CUevent>,
    next: usize,
}

impl Staging {
    pub fn new(stream: sys::CUstream) -> Self {
        Self { stream, pinned: None, events: Vec::new(), next: 0 }
    }

    /// Allocates the buffers and events that are still missing. It returns `false` if the system has no memory
    /// to pin.
    pub fn prepare(&mut self) -> Result<bool, DriverError> {
        while self.events.len() < 2 {
            self.events.push(result::event::create(sys::CUevent_flags::CU_EVENT_DISABLE_TIMING)?);
        }
        if self.pinned.is_none() {
            // SAFETY: it is used only as `Bytes`. With no flags it is not write-combined, which would be slow to read.
            match unsafe { result::malloc_host(2 * CHUNK, 0) } {
                Err(DriverError(CUresult::CUDA_ERROR_OUT_OF_MEMORY)) => return Ok(false),
                pinned => self.pinned = Some(pinned?.cast()),
            }
        }
        Ok(true)
    }

    /// The buffer that was used longer ago, and its event.
    fn take_turn(&mut self) -> (*mut MaybeUninit<u8>, sys::CUevent) {
        self.next ^= 1;
        (self.pinned.expect("it was prepared").wrapping_add(self.next * CHUNK), self.events[self.next])
    }

    /// Returns once the last chunk is queued.
    ///
    /// # Safety
    /// The card has room for the bytes at `to`, and that may be overwritten.
    pub unsafe fn upload(&mut self, to: u64, from: &Bytes) -> Result<(), DriverError> {
        for (to, chunk) in (to..).step_by(CHUNK).zip(from.chunks(CHUNK)) {
            let (buffer, event) = self.take_turn();
            // SAFETY: the buffer holds a chunk, and is the host's from its event until the next copy is queued.
            unsafe {
                result::event::synchronize(event)?;
                copy(std::slice::from_raw_parts_mut(buffer, chunk.len()), chunk);
                sys::cuMemcpyHtoDAsync_v2(to, buffer.cast(), chunk.len(), self.stream).result()?;
                result::event::record(event, self.stream)?;
            }
        }
        Ok(())
    }

    /// # Safety
    /// The card has this many bytes allocated at `from`.
    pub unsafe fn download(&mut self, to: &mut Bytes, from: u64) -> Result<(), DriverError> {
        let mut chunks = (from..).step_by(CHUNK).zip(to.chunks_mut(CHUNK));
        let mut arriving = None;
        loop {
            let requested = chunks.next().map(|(from, chunk)| {
                let (buffer, event) = self.take_turn();
                // SAFETY: the buffer holds a chunk. The host is done with it, and the stream orders the card's uses.
                unsafe {
                    sys::cuMemcpyDtoHAsync_v2(buffer.cast(), from, chunk.len(), self.stream).result()?;
                    result::event::record(event, self.stream).map(|()| (chunk, buffer, event))
                }
            });
            match std::mem::replace(&mut arriving, requested.transpose()?) {
                // SAFETY: after its event, the buffer is the host's.
                Some((chunk, buffer, event)) => unsafe {
                    result::event::synchronize(event)?;
                    copy(chunk, std::slice::from_raw_parts(buffer, chunk.len()));
                },
                None if arriving.is_none() => return Ok(()),
                None => {}
            }
        }
    }
}
