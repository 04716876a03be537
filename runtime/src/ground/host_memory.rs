//! Host memory whose allocation can fail.

use std::alloc::{self, Layout};
use std::mem::ManuallyDrop;
use std::ptr::NonNull;
use std::sync::atomic::{AtomicUsize, Ordering};

use parking_lot::Mutex;

use crate::{Error, Result};

pub const CACHE_LINE: usize = 64;
const PAGE: usize = 4096;
const HUGE_PAGE: usize = 2 << 20;

/// The large blocks that were freed most recently, kept for reuse. The system clears each page of a new block,
/// which takes as long as filling it. If none of these suits a large allocation, they are all freed first.
static KEPT: Mutex<Vec<Block>> = Mutex::new(Vec::new());
const MAX_KEPT: usize = 4;

struct Block {
    start: NonNull<u8>,
    layout: Layout,
}

pub struct HostMemory {
    block: ManuallyDrop<Block>,
    /// How many bytes of the block come before the first one that is used.
    lead: usize,
}

// SAFETY: it owns its bytes, and only hands out a raw pointer to them.
unsafe impl Send for Block {}
// SAFETY: as above.
unsafe impl Sync for Block {}

pub fn out_of_memory(bytes: usize) -> Error {
    Error::OutOfMemory { device: "cpu".into(), bytes }
}

impl HostMemory {
    pub fn new(bytes: usize) -> Result<Self> {
        Self::allocate(bytes, false)
    }

    /// Large blocks come from the system as zeros, and cost nothing until they are touched.
    pub fn zeroed(bytes: usize) -> Result<Self> {
        Self::allocate(bytes, true)
    }

    fn allocate(bytes: usize, zeroed: bool) -> Result<Self> {
        let large = bytes >= HUGE_PAGE;
        let (alignment, slack) = if large { (HUGE_PAGE, PAGE) } else { (CACHE_LINE, 0) };
        // Aligned by hand, because allocators serve stricter alignments from a slow path.
        let layout =
            Layout::from_size_align(bytes.saturating_add(alignment + slack), 1).map_err(|_| out_of_memory(bytes))?;
        let suits = |block: &Block| !zeroed && (layout.size()..layout.size() / 4 * 5).contains(&block.layout.size());
        let block = match large.then(|| take_kept(suits)).flatten() {
            Some(block) => block,
            None => {
                // SAFETY: the size is not zero.
                let start = unsafe { if zeroed { alloc::alloc_zeroed(layout) } else { alloc::alloc(layout) } };
                Block { start: NonNull::new(start).ok_or_else(|| out_of_memory(bytes))?, layout }
            }
        };
        let mut lead = block.start.align_offset(alignment);
        if large {
            // The block's tail gets a huge page only if it would use most of that page.
            let whole = ((bytes + HUGE_PAGE / 4) / HUGE_PAGE * HUGE_PAGE).min((layout.size() - lead) / PAGE * PAGE);
            prefer_huge_pages(block.start.as_ptr().wrapping_add(lead), whole);
            lead += next_stagger();
        }
        Ok(Self { block: ManuallyDrop::new(block), lead })
    }

    pub fn pointer(&self) -> *mut u8 {
        self.block.start.as_ptr().wrapping_add(self.lead)
    }
}

fn take_kept(suits: impl Fn(&Block) -> bool) -> Option<Block> {
    let mut kept = KEPT.lock();
    let found = kept.iter().rposition(suits).map(|index| kept.remove(index));
    if found.is_none() {
        kept.clear();
    }
    found
}

/// Frees the kept blocks if need be. Call this before making a vector of this many bytes.
pub fn make_room(bytes: usize) {
    if bytes >= HUGE_PAGE {
        KEPT.lock().clear();
    }
}

impl Drop for HostMemory {
    fn drop(&mut self) {
        // SAFETY: it is not used again.
        let block = unsafe { ManuallyDrop::take(&mut self.block) };
        if block.layout.size() >= 2 * HUGE_PAGE {
            let lead = block.start.align_offset(HUGE_PAGE);
            offer_back(block.start.as_ptr().wrapping_add(lead), (block.layout.size() - lead) / HUGE_PAGE * HUGE_PAGE);
            let mut kept = KEPT.lock();
            if kept.len() == MAX_KEPT {
                kept.remove(0);
            }
            kept.push(block);
        }
    }
}

impl Drop for Block {
    fn drop(&mut self) {
        // SAFETY: allocated with this layout.
        unsafe { alloc::dealloc(self.start.as_ptr(), self.layout) }
    }
}

/// Gives each large array a different offset within its first page. A load waits for any earlier store whose
/// address has the same low 12 bits. If arrays began at the same offset, a loop over them would meet that at
/// every element.
fn next_stagger() -> usize {
    static COUNT: AtomicUsize = AtomicUsize::new(0);
    COUNT.fetch_add(25 * CACHE_LINE, Ordering::Relaxed) % PAGE
}

/// Asks for huge pages. With small ones, a large array costs a page fault for each 4 KiB, and a gather misses
/// the TLB on every row.
#[cfg(target_os = "linux")]
fn prefer_huge_pages(start: *mut u8, bytes: usize) {
    // SAFETY: the range lies inside the allocation, and the advice changes no contents.
    unsafe { libc::madvise(start.cast(), bytes, libc::MADV_HUGEPAGE) };
}

#[cfg(not(target_os = "linux"))]
fn prefer_huge_pages(_: *mut u8, _: usize) {}

/// Tells the system that it may take these pages if it runs short. Until it does, they can be written again at
/// no cost.
#[cfg(target_os = "linux")]
fn offer_back(start: *mut u8, bytes: usize) {
    // SAFETY: the range lies inside the allocation, whose contents are no longer needed.
    unsafe { libc::madvise(start.cast(), bytes, libc::MADV_FREE) };
}

#[cfg(not(target_os = "linux"))]
fn offer_back(_: *mut u8, _: usize) {}

/// Starts to bring a line into cache, on processors for which stable Rust can ask.
#[inline(always)]
pub fn prefetch(_line: *const u8) {
    #[cfg(target_arch = "x86_64")]
    // SAFETY: a prefetch reads nothing, and never faults.
    unsafe {
        std::arch::x86_64::_mm_prefetch::<{ std::arch::x86_64::_MM_HINT_T0 }>(_line.cast());
    }
}

/// The same, for a line that will not be needed at once. It stops at the second-level cache, which can have more
/// requests under way than the first.
#[inline(always)]
pub fn prefetch_far(_line: *const u8) {
    #[cfg(target_arch = "x86_64")]
    // SAFETY: as in `prefetch`.
    unsafe {
        std::arch::x86_64::_mm_prefetch::<{ std::arch::x86_64::_MM_HINT_T1 }>(_line.cast());
    }
}
