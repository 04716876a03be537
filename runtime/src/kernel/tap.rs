//! Diverts a kernel's reads of a view, to learn where it reads or to give it values that were recorded earlier.
//!
//! Only the reference's call of a kernel heeds a tap.

use std::cell::{Cell, RefCell};
use std::ptr::{self, NonNull};
use std::rc::Rc;

/// Stands between a kernel and the view that is one of its pass's inputs.
pub struct Tap {
    input: usize,
    /// What the next read is given.
    next: Cell<*const u8>,
    /// The bytes from one value that is given to the next.
    stride: usize,
    /// The address that each read would have gone to.
    addresses: RefCell<Vec<usize>>,
    /// If there is one, it answers in place of all that.
    lookup: Option<Lookup>,
}

/// Takes the address that a read would have gone to, and gives that of the value which it gets.
pub type Lookup = Rc<dyn Fn(usize) -> *const u8>;

thread_local! {
    static TAPS: Cell<*const [Tap]> = const { Cell::new(ptr::slice_from_raw_parts(ptr::dangling(), 0)) };
}

impl Tap {
    /// # Safety
    /// For each read that is made, there is a value of the view's element type at `first` or a further `stride` on.
    pub unsafe fn new(input: usize, first: *const u8, stride: usize) -> Self {
        Self { input, next: Cell::new(first), stride, addresses: RefCell::default(), lookup: None }
    }

    /// # Safety
    /// The lookup gives values of the view's element type, which last until the kernel returns.
    #[cfg(feature = "mpi")]
    pub unsafe fn looking_up(input: usize, lookup: Lookup) -> Self {
        Self { input, next: Cell::new(ptr::null()), stride: 0, addresses: RefCell::default(), lookup: Some(lookup) }
    }

    #[cold]
    pub fn read(&self, address: usize) -> *const u8 {
        if let Some(lookup) = &self.lookup {
            return lookup(address);
        }
        self.addresses.borrow_mut().push(address);
        self.next.replace(self.next.get().wrapping_add(self.stride))
    }

    pub fn into_addresses(self) -> Vec<usize> {
        self.addresses.into_inner()
    }
}

/// The taps hold for the kernels that this thread calls during `work`.
pub fn with_taps<T>(taps: &[Tap], work: impl FnOnce() -> T) -> T {
    struct Restore(*const [Tap]);

    impl Drop for Restore {
        fn drop(&mut self) {
            TAPS.set(self.0);
        }
    }
    let _restore = Restore(TAPS.replace(taps));
    work()
}

pub fn on_input(input: usize) -> Option<NonNull<Tap>> {
    // SAFETY: the list is empty, or is borrowed by a call of `with_taps` that has not returned.
    unsafe { &*TAPS.get() }.iter().find(|tap| tap.input == input).map(NonNull::from)
}
