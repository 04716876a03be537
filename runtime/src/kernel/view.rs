//! A kernel's checked access to a whole array.

use std::fmt;
use std::marker::PhantomData;
use std::ops::{Index, Range};
use std::ptr::NonNull;

use kernelsmith_codegen::encoding::AxisCode;
use kernelsmith_codegen::site::Failure;

use super::tap::Tap;
use super::unwind::raise;

/// A kernel parameter that takes a whole array of rank `N`. Every index is checked.
///
/// ```
/// # use kernelsmith::prelude::*;
/// #[gather]
/// fn row_and_first(i: usize, table: View<i32, 2>) -> (View<i32, 1>, i32) {
///     (table.at([i]), table[[i, 0]])
/// }
///
/// let device = Device::auto()?;
/// let (indices, table) = (device.array([1], &[1])?, device.array([2, 2], &[1, 2, 3, 4])?);
/// let (rows, firsts) = row_and_first::on(&indices, &table).run()?;
/// assert_eq!((rows.to_vec()?, firsts.to_vec()?), (vec![3, 4], vec![3]));
/// # Ok::<(), kernelsmith::Error>(())
/// ```
#[derive(Clone, Copy)]
pub struct View<'a, T, const N: usize> {
    pub(crate) data: *const T,
    pub(crate) shape: [usize; N],
    pub(crate) strides: [isize; N],
    /// The input that this is a part of, and the axis there that is this view's first.
    pub(crate) first_axis: AxisCode,
    /// Where its reads are diverted to. This is a literal `None` in every fast loop, which so has no trace of it.
    pub(crate) tap: Option<NonNull<Tap>>,
    pub(crate) array: PhantomData<&'a T>,
}

/// Stable Rust cannot write `N - K` in a type, so each case has an implementation.
#[diagnostic::on_unimplemented(
    message = "there are more indices here than `{Self}` has axes",
    label = "give at most one index for each axis"
)]
pub trait Indexed<const K: usize> {
    type Rest;

    /// # Safety
    /// `offset` is that of `K` indices that are within the shape.
    unsafe fn rest(self, offset: isize) -> Self::Rest;
}

macro_rules! ranks {
    ($($rank:literal: $($indices:literal)*;)*) => {$($(
        #[diagnostic::do_not_recommend]
        impl<'a, T> Indexed<$indices> for View<'a, T, $rank> {
            type Rest = View<'a, T, { $rank - $indices }>;

            #[inline(always)]
            unsafe fn rest(self, offset: isize) -> Self::Rest {
                View {
                    data: self.data.wrapping_offset(offset),
                    shape: std::array::from_fn(|axis| self.shape[$indices..][axis]),
                    strides: std::array::from_fn(|axis| self.strides[$indices..][axis]),
                    first_axis: self.first_axis.advanced($indices),
                    tap: self.tap,
                    array: PhantomData,
                }
            }
        }
    )*)*};
}

ranks! {
    1: 1;
    2: 1 2;
    3: 1 2 3;
    4: 1 2 3 4;
    5: 1 2 3 4 5;
    6: 1 2 3 4 5 6;
}

impl<'a, T, const N: usize> View<'a, T, N> {
    /// The part at these indices of the first `K` axes, as a view of rank `N - K`.
    ///
    /// # Panics
    /// If an index is out of range, which in a kernel is a fault.
    #[inline(always)]
    #[track_caller]
    pub fn at<const K: usize>(self, index: [usize; K]) -> <Self as Indexed<K>>::Rest
    where
        Self: Indexed<K>,
    {
        let offset = self.offset(index);
        // SAFETY: `offset` has checked the indices.
        unsafe { self.rest(offset) }
    }

    /// The length of each axis.
    #[inline(always)]
    pub fn shape(&self) -> [usize; N] {
        self.shape
    }

    /// The number of elements.
    #[inline(always)]
    pub fn len(&self) -> usize {
        self.shape.iter().product()
    }

    /// Whether there are no elements.
    #[inline(always)]
    pub fn is_empty(&self) -> bool {
        self.len() == 0
    }

    #[inline(always)]
    #[track_caller]
    fn offset<const K: usize>(&self, index: [usize; K]) -> isize {
        let mut offset = 0;
        for (axis, index) in index.into_iter().enumerate() {
            if index >= self.shape[axis] {
                raise(Failure::ViewIndex, self.first_axis.advanced(axis), index as u64);
            }
            offset += index as isize * self.strides[axis];
        }
        offset
    }

    #[inline(always)]
    #[track_caller]
    fn element(&self, index: [usize; N]) -> &'a T {
        let offset = self.offset(index);
        if let Some(tap) = self.tap {
            // SAFETY: a tap outlives the call of the kernel, and gives a value of the view's element type.
            return unsafe { &*tap.as_ref().read(self.data.wrapping_offset(offset).addr()).cast() };
        }
        // SAFETY: the index is within the shape, and the runtime makes views only of live arrays.
        unsafe { &*self.data.offset(offset) }
    }
}

impl<'a, T> View<'a, T, 1> {
    /// The elements of a view of one axis, in order. Such a view also takes a plain index, as in `row[i]`.
    ///
    /// ```
    /// # use kernelsmith::prelude::*;
    /// #[gather]
    /// fn row_sum(row: usize, table: View<i32, 2>) -> i32 {
    ///     table.at([row]).iter().sum()
    /// }
    ///
    /// let table = Device::auto()?.array([2, 2], &[1, 2, 3, 4])?;
    /// assert_eq!(row_sum::on(1, &table).value()?, 7);
    /// # Ok::<(), kernelsmith::Error>(())
    /// ```
    #[inline(always)]
    pub fn iter(self) -> impl DoubleEndedIterator<Item = &'a T> + ExactSizeIterator {
        Elements { indices: 0..self.shape[0], view: self }
    }
}

/// Unlike a `map` over the indices, this passes over elements in constant time.
struct Elements<'a, T> {
    view: View<'a, T, 1>,
    indices: Range<usize>,
}

impl<'a, T> Iterator for Elements<'a, T> {
    type Item = &'a T;

    #[inline(always)]
    fn next(&mut self) -> Option<&'a T> {
        self.indices.next().map(|index| self.view.element([index]))
    }

    #[inline(always)]
    fn nth(&mut self, skipped: usize) -> Option<&'a T> {
        self.indices.nth(skipped).map(|index| self.view.element([index]))
    }

    #[inline(always)]
    fn size_hint(&self) -> (usize, Option<usize>) {
        self.indices.size_hint()
    }
}

impl<'a, T> DoubleEndedIterator for Elements<'a, T> {
    #[inline(always)]
    fn next_back(&mut self) -> Option<&'a T> {
        self.nth_back(0)
    }

    #[inline(always)]
    fn nth_back(&mut self, skipped: usize) -> Option<&'a T> {
        self.indices.nth_back(skipped).map(|index| self.view.element([index]))
    }
}

impl<T> ExactSizeIterator for Elements<'_, T> {}

impl<T, const N: usize> fmt::Debug for View<'_, T, N> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("View").field("shape", &self.shape).finish_non_exhaustive()
    }
}

impl<T, const N: usize> Index<[usize; N]> for View<'_, T, N> {
    type Output = T;

    #[inline(always)]
    #[track_caller]
    fn index(&self, index: [usize; N]) -> &T {
        self.element(index)
    }
}

impl<T> Index<usize> for View<'_, T, 1> {
    type Output = T;

    #[inline(always)]
    #[track_caller]
    fn index(&self, index: usize) -> &T {
        self.element([index])
    }
}
