//! Host memory whose allocation can fail.

use std::alloc::{self, Layout};
use std::ptr::NonNull;

use crate::{Error, Result};

pub const CACHE_LINE: usize = 64;

pub struct HostMemory {
    start: NonNull<u8>,
    layout: Layout,
}

// SAFETY: it owns its bytes, and only hands out a raw pointer to them.
unsafe impl Send for HostMemory {}
// SAFETY: as above.
unsafe impl Sync for HostMemory {}

pub fn out_of_memory(bytes: usize) -> Error {
    Error::OutOfMemory { device: "cpu".into(), bytes }
}

impl HostMemory {
    pub fn new(bytes: usize) -> Result<Self> {
        Self::from_allocator(bytes, alloc::alloc)
    }

    /// Large blocks come from the system as zeros, and cost nothing until they are touched.
    pub fn zeroed(bytes: usize) -> Result<Self> {
        Self::from_allocator(bytes, alloc::alloc_zeroed)
    }

    fn from_allocator(bytes: usize, allocate: unsafe fn(Layout) -> *mut u8) -> Result<Self> {
        // Aligned by hand, because allocators serve stricter alignments from a slow path.
        let layout = Layout::from_size_align(bytes.saturating_add(CACHE_LINE), 1).map_err(|_| out_of_memory(bytes))?;
        // SAFETY: the size is not zero.
        let start = NonNull::new(unsafe { allocate(layout) }).ok_or_else(|| out_of_memory(bytes))?;
        prefer_huge_pages(start.as_ptr(), bytes);
        Ok(Self { start, layout })
    }

    pub fn pointer(&self) -> *mut u8 {
        self.start.as_ptr().map_addr(|address| address.next_multiple_of(CACHE_LINE))
    }
}

impl Drop for HostMemory {
    fn drop(&mut self) {
        // SAFETY: allocated with this layout.
        unsafe { alloc::dealloc(self.start.as_ptr(), self.layout) }
    }
}

/// With small pages, a large array costs a page fault for each 4 KiB, and a gather misses the TLB on every row.
#[cfg(target_os = "linux")]
fn prefer_huge_pages(start: *mut u8, bytes: usize) {
    const HUGE_PAGE: usize = 2 << 20;
    let skipped = start.align_offset(HUGE_PAGE);
    if bytes >= skipped + HUGE_PAGE {
        // SAFETY: the range lies inside the allocation, and the advice changes no contents.
        unsafe {
            libc::madvise(start.add(skipped).cast(), (bytes - skipped) / HUGE_PAGE * HUGE_PAGE, libc::MADV_HUGEPAGE)
        };
    }
}

#[cfg(not(target_os = "linux"))]
fn prefer_huge_pages(_: *mut u8, _: usize) {}
