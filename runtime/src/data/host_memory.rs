//! Host memory whose allocation can fail.

use std::alloc::{self, Layout};
use std::ptr::NonNull;
use std::sync::atomic::{AtomicUsize, Ordering};

use crate::{Error, Result};

pub const CACHE_LINE: usize = 64;
const PAGE: usize = 4096;
const HUGE_PAGE: usize = 2 << 20;

pub struct HostMemory {
    start: NonNull<u8>,
    layout: Layout,
    /// The bytes before the first that is used.
    lead: usize,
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
        let (alignment, stagger) = if bytes >= HUGE_PAGE { (HUGE_PAGE, next_stagger()) } else { (CACHE_LINE, 0) };
        // Aligned by hand, because allocators serve stricter alignments from a slow path.
        let layout =
            Layout::from_size_align(bytes.saturating_add(alignment + stagger), 1).map_err(|_| out_of_memory(bytes))?;
        // SAFETY: the size is not zero.
        let start = NonNull::new(unsafe { allocate(layout) }).ok_or_else(|| out_of_memory(bytes))?;
        let skipped = start.addr().get().next_multiple_of(alignment) - start.addr().get();
        if alignment == HUGE_PAGE {
            // A last huge page is worth its waste only if most of it is used.
            let whole = ((bytes + HUGE_PAGE / 4) / HUGE_PAGE * HUGE_PAGE).min((layout.size() - skipped) / PAGE * PAGE);
            prefer_huge_pages(start.as_ptr().wrapping_add(skipped), whole);
        }
        Ok(Self { start, layout, lead: skipped + stagger })
    }

    pub fn pointer(&self) -> *mut u8 {
        self.start.as_ptr().wrapping_add(self.lead)
    }
}

impl Drop for HostMemory {
    fn drop(&mut self) {
        // SAFETY: allocated with this layout.
        unsafe { alloc::dealloc(self.start.as_ptr(), self.layout) }
    }
}

/// Large arrays start at different places in a page. A load waits for any earlier store whose address
/// has the same low 12 bits, which arrays walked in step would otherwise meet at every element.
fn next_stagger() -> usize {
    static COUNT: AtomicUsize = AtomicUsize::new(0);
    COUNT.fetch_add(25 * CACHE_LINE, Ordering::Relaxed) % PAGE
}

/// With small pages, a large array costs a page fault for each 4 KiB, and a gather misses the TLB on every row.
#[cfg(target_os = "linux")]
fn prefer_huge_pages(start: *mut u8, bytes: usize) {
    // SAFETY: the range lies inside the allocation, and the advice changes no contents.
    unsafe { libc::madvise(start.cast(), bytes, libc::MADV_HUGEPAGE) };
}

#[cfg(not(target_os = "linux"))]
fn prefer_huge_pages(_: *mut u8, _: usize) {}
