//! Arrays and their strided views.

use std::borrow::Cow;
use std::fmt;
use std::marker::PhantomData;
use std::ops::RangeBounds;
use std::sync::{Arc, OnceLock};

use super::boundary::windows;
use super::print::print;
use crate::backend::layout::Layout;
use crate::backend::status::Status;
use crate::backend::storage::Storage;
use crate::graph::node::Node;
use crate::ground::host_memory::{make_room, out_of_memory};
use crate::runner::{distributor, read_whole};
use crate::{Boundaries, Device, Element, Expr, Result, Windows};

/// Elements in row-major order, with a rank from 0 to 6, that stay on their device.
///
/// Make one with [`Device::array`], or by running an [`Expr`]. A copy can fail, so it has [`Array::to_array`] in
/// place of `Clone`.
///
/// ```
/// # use kernelsmith::prelude::*;
/// let a = Device::auto()?.array([2, 3], &[1, 2, 3, 4, 5, 6])?;
/// assert_eq!((a.shape(), a.len()), (&[2, 3][..], 6));
/// assert_eq!(a.index_axis(0, 1)?.to_string(), "[4, 5, 6]");
/// # Ok::<(), kernelsmith::Error>(())
/// ```
pub struct Array<T> {
    pub(crate) layout: Layout,
    /// The node that stands for it in graphs while it is known to be good. Making a new one for each use
    /// would be a large part of a small call's time.
    node: OnceLock<Arc<Node>>,
    element: PhantomData<T>,
}

/// A view of an [`Array`]'s elements, with any strides. Making one copies nothing.
///
/// ```
/// # use kernelsmith::prelude::*;
/// let a = Device::auto()?.array([2, 3], &[1, 2, 3, 4, 5, 6])?;
/// assert_eq!(a.t().slice_axis(0, 1..)?.to_vec()?, [2, 5, 3, 6]);
/// # Ok::<(), kernelsmith::Error>(())
/// ```
#[derive(Clone)]
#[must_use = "a view is a new value, and what it was made from is unchanged"]
pub struct ArrayView<'a, T> {
    pub(crate) layout: Layout,
    array: PhantomData<&'a Array<T>>,
}

impl<T: Element> Array<T> {
    pub(crate) fn new(layout: Layout) -> Self {
        const { assert!(size_of::<T>() > 0, "an array's elements cannot be empty") };
        Self { layout, node: OnceLock::new(), element: PhantomData }
    }

    #[inline]
    pub(crate) fn as_node(&self) -> Arc<Node> {
        match self.layout.status {
            Status::Good => self.node.get_or_init(|| Node::array(&self.layout)).clone(),
            Status::Failed(_) | Status::Pending(_) => Node::array(&self.layout),
        }
    }

    /// The storage, with no share of it left to the array's own node.
    pub(crate) fn unshared_storage(&mut self) -> &mut Arc<Storage> {
        self.node.take();
        &mut self.layout.storage
    }

    /// The same elements under another shape, with no copy.
    ///
    /// # Errors
    /// If the number of elements differs.
    pub fn into_shape(self, shape: impl AsRef<[usize]>) -> Result<Self> {
        let view = self.layout.rearranged(|view| view.reshape(shape.as_ref()))?;
        match distributor(self.device()) {
            Some(cluster) => cluster.reshaped(&view).map(Self::new),
            None => Ok(Self::new(view)),
        }
    }
}

impl<T> ArrayView<'_, T> {
    pub(crate) fn new(layout: Layout) -> Self {
        Self { layout, array: PhantomData }
    }
}

/// The methods that arrays and views share. A view that is made from a view lasts as long as the array does.
macro_rules! shared_methods {
    ($owner:ty, [$($declared:lifetime)?], $borrow:lifetime) => {
        impl<$($declared,)? T: Element> $owner {
            /// The length of each axis.
            pub fn shape(&self) -> &[usize] {
                &self.layout.shape
            }

            /// The number of axes.
            pub fn ndim(&self) -> usize {
                self.layout.shape.len()
            }

            /// The number of elements.
            pub fn len(&self) -> usize {
                self.layout.count()
            }

            /// Whether there are no elements.
            pub fn is_empty(&self) -> bool {
                self.len() == 0
            }

            /// The device that holds the elements.
            pub fn device(&self) -> &Device {
                &self.layout.storage.device
            }

            /// Copies the elements to the host, in row-major order.
            ///
            /// # Errors
            /// Any fault in the work that they came from.
            pub fn to_vec(&self) -> Result<Vec<T>> {
                // SAFETY: the layout is that of an array of `T`.
                unsafe { to_vec(&self.layout) }
            }

            /// As [`Self::to_vec`], but contiguous elements on the CPU are borrowed and not copied.
            ///
            /// # Errors
            /// Any fault in the work that they came from.
            pub fn host_slice(&self) -> Result<Cow<'_, [T]>> {
                // SAFETY: the layout is that of an array of `T`.
                unsafe { host_slice(&self.layout) }
            }

            /// Copies the elements to a new array on the same device.
            ///
            /// # Errors
            /// If memory runs out.
            pub fn to_array(&self) -> Result<Array<T>> {
                Expr::<T>::new(self).run()
            }

            /// Copies the elements to a new array on a device.
            ///
            /// # Errors
            /// Any fault in the work that they came from, or if memory runs out.
            pub fn to_device(&self, device: &Device) -> Result<Array<T>> {
                if device == self.device() {
                    return self.to_array();
                }
                match self.host_slice()? {
                    Cow::Borrowed(elements) => device.array(self.shape(), elements),
                    Cow::Owned(elements) => device.array_from_vec(self.shape(), elements),
                }
            }

            /// The neighbourhood of each cell, for a stencil's [`Window`](crate::Window) parameter.
            pub fn window(&self, boundaries: impl Boundaries<T>) -> Windows<$borrow, T> {
                windows(Expr::new(self.view()), &boundaries)
            }

            /// A view of all the elements.
            pub fn view(&self) -> ArrayView<$borrow, T> {
                ArrayView::new(self.layout.clone())
            }

            /// The transpose: all axes in reverse order.
            pub fn t(&self) -> ArrayView<$borrow, T> {
                ArrayView::new(self.layout.rearranged(|view| Ok(view.transposed())).expect("any shape has a transpose"))
            }

            /// A range along one axis.
            ///
            /// # Errors
            /// If the axis or the range is out of bounds.
            pub fn slice_axis(&self, axis: usize, range: impl RangeBounds<usize>) -> Result<ArrayView<$borrow, T>> {
                self.layout.rearranged(|view| view.slice_axis(axis, range)).map(ArrayView::new)
            }

            /// Every `step`-th element along one axis, from the first.
            ///
            /// # Errors
            /// If there is no such axis, or the step is 0.
            pub fn step_axis(&self, axis: usize, step: usize) -> Result<ArrayView<$borrow, T>> {
                self.layout.rearranged(|view| view.step_axis(axis, step)).map(ArrayView::new)
            }

            /// A view with one axis in reverse order.
            ///
            /// # Errors
            /// If there is no such axis.
            pub fn invert_axis(&self, axis: usize) -> Result<ArrayView<$borrow, T>> {
                self.layout.rearranged(|view| view.invert_axis(axis)).map(ArrayView::new)
            }

            /// A view with two axes exchanged.
            ///
            /// # Errors
            /// If there is no such axis.
            pub fn swap_axes(&self, a: usize, b: usize) -> Result<ArrayView<$borrow, T>> {
                self.layout.rearranged(|view| view.swap_axes(a, b)).map(ArrayView::new)
            }

            /// The elements at one index of an axis, without that axis.
            ///
            /// # Errors
            /// If the axis or the index is out of bounds.
            pub fn index_axis(&self, axis: usize, index: usize) -> Result<ArrayView<$borrow, T>> {
                self.layout.rearranged(|view| view.index_axis(axis, index)).map(ArrayView::new)
            }

            /// A view with a new axis of length 1.
            ///
            /// # Errors
            /// If `axis` is over the rank, or the rank would pass 6.
            pub fn insert_axis(&self, axis: usize) -> Result<ArrayView<$borrow, T>> {
                self.layout.rearranged(|view| view.insert_axis(axis)).map(ArrayView::new)
            }

            /// A view whose axis `i` is this one's axis `axes[i]`.
            ///
            /// # Errors
            /// Unless `axes` names each axis once.
            pub fn permuted_axes(&self, axes: impl AsRef<[usize]>) -> Result<ArrayView<$borrow, T>> {
                self.layout.rearranged(|view| view.permuted_axes(axes.as_ref())).map(ArrayView::new)
            }

            /// A view that repeats the elements to fill a shape, by NumPy's rules of broadcasting.
            ///
            /// # Errors
            /// If the shapes do not agree.
            pub fn broadcast(&self, shape: impl AsRef<[usize]>) -> Result<ArrayView<$borrow, T>> {
                self.layout.rearranged(|view| view.broadcast(shape.as_ref())).map(ArrayView::new)
            }

            /// The same elements under another shape.
            ///
            /// # Errors
            /// If the number of elements differs, or they are not contiguous in row-major order.
            pub fn reshape(&self, shape: impl AsRef<[usize]>) -> Result<ArrayView<$borrow, T>> {
                self.layout.rearranged(|view| view.reshape(shape.as_ref())).map(ArrayView::new)
            }
        }

        /// Reads the elements from the device, and leaves out the middle of long axes unless `{:#}` is used.
        /// Other options, such as a precision, apply to each element.
        impl<$($declared,)? T: Element + fmt::Display> fmt::Display for $owner {
            fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
                print(&self.view(), f)
            }
        }

        impl<$($declared,)? T: Element> fmt::Debug for $owner {
            fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
                write!(f, "{}{:?} on {}", self.layout.storage.ty, self.shape(), self.device())
            }
        }
    };
}

shared_methods!(Array<T>, [], '_);
shared_methods!(ArrayView<'a, T>, ['a], 'a);

/// # Safety
/// The layout's elements are of type `T`.
unsafe fn to_vec<T: Element>(layout: &Layout) -> Result<Vec<T>> {
    if !layout.is_dense() {
        return ArrayView::<T>::new(layout.clone()).to_array()?.to_vec();
    }
    let (mut values, count) = (Vec::<T>::new(), layout.count());
    make_room(count.saturating_mul(size_of::<T>()));
    let room = values.try_reserve_exact(count).map_err(|_| out_of_memory(count.saturating_mul(size_of::<T>())));
    let to = room.map(|()| values.as_mut_ptr().cast());
    // SAFETY: there is room for `count` elements, and a successful read writes them all.
    unsafe {
        read_whole(layout, to)?;
        values.set_len(count);
    }
    Ok(values)
}

/// # Safety
/// The layout's elements are of type `T`.
unsafe fn host_slice<T: Element>(layout: &Layout) -> Result<Cow<'_, [T]>> {
    if !layout.storage.device.is_host() || !layout.is_dense() || layout.count() == 0 {
        // SAFETY: the caller's promise.
        return unsafe { to_vec(layout) }.map(Cow::Owned);
    }
    Status::all_good([&layout.status])?;
    // SAFETY: they are contiguous and were all written. Nothing writes to them while the layout is borrowed.
    Ok(Cow::Borrowed(unsafe { std::slice::from_raw_parts(layout.address() as *const T, layout.count()) }))
}
