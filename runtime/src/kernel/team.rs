//! What a kernel's lockstep form is built from. `macros/src/lockstep` describes that form.
//!
//! A team is a run of neighbouring positions, its members, which go through the kernel's loops together.

use std::mem::MaybeUninit;

use super::entry::Pointwise;
use super::strands::{Argument, Cell, Output, Parameters};

pub struct Team<'a, K: Pointwise> {
    pub(super) arguments: &'a [*mut u8],
    pub(super) reader: <K::Arguments as Argument>::Reader,
    pub(super) writer: <K::Output as Output>::Writer,
    pub(super) fixed: u64,
    /// The first member's index in the strands.
    pub(super) first: usize,
    pub(super) count: usize,
    pub(super) corner: [usize; 3],
}

impl<K: Pointwise<Arguments: Parameters>> Team<'_, K> {
    #[inline(always)]
    pub fn count(&self) -> usize {
        self.count
    }

    /// # Safety
    /// The team has this member.
    #[inline(always)]
    pub unsafe fn arguments(&self, member: usize) -> K::Arguments {
        let [z, y, x] = self.corner;
        let cell = Cell::interior([z, y, x + member], K::TESTS_POSITION);
        // SAFETY: the caller's promise.
        unsafe { K::Arguments::read_each(self.reader, self.first + member, cell, self.fixed) }
    }

    /// An argument where it stands, so that indexing a large array does not copy it.
    ///
    /// # Safety
    /// The team has this member, and the parameter has the type `T`, which is an element.
    #[inline(always)]
    pub unsafe fn argument<T>(&self, parameter: usize, member: usize) -> &T {
        let is_fixed = parameter < 64 && self.fixed >> parameter & 1 == 1;
        // SAFETY: the caller's promise, and a block has a strand for each component.
        unsafe {
            let strand = *self.arguments.get_unchecked(K::Arguments::components_before(parameter));
            &*strand.cast::<T>().add(if is_fixed { 0 } else { self.first + member })
        }
    }

    /// # Safety
    /// The team has this member.
    #[inline(always)]
    pub unsafe fn finish(&self, member: usize, result: K::Output) {
        // SAFETY: the caller's promise.
        unsafe { result.write(self.writer, self.first + member) }
    }
}

/// One variable's value for each member.
#[repr(align(32))]
pub struct Each<T, const N: usize>([MaybeUninit<T>; N]);

impl<T: Copy, const N: usize> Each<T, N> {
    #[inline(always)]
    pub fn empty() -> Self {
        Self([MaybeUninit::uninit(); N])
    }

    /// # Safety
    /// The member is below `N`.
    #[inline(always)]
    pub unsafe fn slot(&mut self, member: usize) -> &mut MaybeUninit<T> {
        // SAFETY: the caller's promise.
        unsafe { &mut *self.0.as_mut_ptr().add(member) }
    }

    /// # Safety
    /// The member is below `N`.
    #[inline(always)]
    pub unsafe fn set(&mut self, member: usize, value: T) {
        // SAFETY: the caller's promise.
        unsafe { self.slot(member).write(value) };
    }

    /// # Safety
    /// The member's value has been set.
    #[inline(always)]
    pub unsafe fn get(&self, member: usize) -> T {
        // SAFETY: the caller's promise.
        unsafe { (*self.0.as_ptr().add(member)).assume_init() }
    }
}

/// How many members are dropped from a loop at a time, once they have all left it. Fewer would not fill a vector.
const GROUP: usize = 8;

/// How each member has left some code. The number 0 means that it has not, or that it has run to the end.
impl<const N: usize> Each<u32, N> {
    /// How many of the first members have the same number as the first one.
    ///
    /// # Safety
    /// The first `count` numbers have been set, and `count` is not 0.
    #[inline(always)]
    pub unsafe fn agreeing(&self, count: usize) -> usize {
        // SAFETY: the caller's promise.
        let numbers = unsafe { std::slice::from_raw_parts(self.0.as_ptr().cast::<u32>(), count) };
        let mut differences = 0;
        for number in numbers {
            differences |= number ^ numbers[0];
        }
        if differences == 0 { count } else { leading_alike(numbers) }
    }

    /// The numbers of `count` members that are all about to enter a loop.
    #[inline(always)]
    pub fn entering(count: usize) -> Self {
        let mut numbers = Self::empty();
        for (member, slot) in numbers.0.iter_mut().enumerate() {
            slot.write(u32::from(member as u32 >= count as u32));
        }
        numbers
    }

    /// Narrows a range of members to those groups in which some are still in the loop.
    ///
    /// # Safety
    /// The numbers were made by [`Self::entering`]. The range lies below `N`, and starts on a whole group.
    #[inline(always)]
    pub unsafe fn narrow(&self, (mut low, mut high): (usize, usize)) -> (usize, usize) {
        while low < high && self.have_left(low) {
            low += GROUP;
        }
        while low < high && self.have_left((high - 1) / GROUP * GROUP) {
            high = (high - 1) / GROUP * GROUP;
        }
        (low, high)
    }

    #[inline(always)]
    fn have_left(&self, first: usize) -> bool {
        const { assert!(N.is_multiple_of(GROUP)) };
        let mut is_running = false;
        for member in 0..GROUP {
            // SAFETY: only `narrow` calls this, on a whole group.
            is_running |= unsafe { self.get(first + member) } == 0;
        }
        !is_running
    }
}

#[cold]
fn leading_alike(numbers: &[u32]) -> usize {
    numbers.iter().take_while(|number| **number == numbers[0]).count()
}

/// Compares two members' ranges. Being a function, it gives both the same type.
#[inline(always)]
pub fn differ<T: PartialEq>(first: &T, other: &T) -> u32 {
    u32::from(first != other)
}
