//! Views that results can be written to.

use std::fmt;
use std::marker::PhantomData;
use std::ops::RangeBounds;

use crate::backend::layout::Layout;
use crate::backend::status::Status;
use crate::ground::arrangement::Arrangement;
use crate::runner::Destination;
use crate::{Array, ArrayView, Element, Result};

/// Elements that results can be written to, with any strides. It is a [`Target`](crate::Target) of `run_into`, `update`
/// and scatters.
///
/// [`Array::view_mut`] and its kin make one of an array. [`ArrayViewMut::from_slice`] and
/// [`Device::view_mut_of_cuda`](crate::Device::view_mut_of_cuda) make one of your own memory, whose contents are
/// unspecified after an error.
///
/// ```
/// # use kernelsmith::prelude::*;
/// let device = Device::auto()?;
/// let (tile, mut atlas) = (device.array([1, 2], &[7, 8])?, device.zeros([2, 3])?);
/// Expr::new(&tile).run_into(atlas.slice_axis_mut(0, 1..)?.slice_axis_mut(1, ..2)?)?;
/// assert_eq!(atlas.to_vec()?, [0, 0, 0, 7, 8, 0]);
/// # Ok::<(), kernelsmith::Error>(())
/// ```
///
/// It borrows the whole array, so no kernel can read one part of an array while it writes another.
///
/// ```compile_fail,E0502
/// # use kernelsmith::prelude::*;
/// let mut a = Device::auto()?.array([3], &[1, 2, 3])?;
/// Expr::new(a.slice_axis(0, ..2)?).run_into(a.slice_axis_mut(0, 1..)?)?;
/// # Ok::<(), kernelsmith::Error>(())
/// ```
///
/// After a fault in writing any part of an array, all of it reports that fault until all of it is overwritten.
#[must_use]
pub struct ArrayViewMut<'a, T> {
    layout: Layout,
    /// As in a [`Destination`].
    owner: Option<&'a mut Status>,
    is_part: bool,
    memory: PhantomData<&'a mut [T]>,
}

impl<T: Element> ArrayViewMut<'_, T> {
    pub(crate) fn new(layout: Layout) -> Self {
        Self { layout, owner: None, is_part: false, memory: PhantomData }
    }

    pub(crate) fn destination(&mut self) -> Destination<'_> {
        Destination { layout: &mut self.layout, owner: self.owner.as_deref_mut(), is_part: self.is_part }
    }

    /// `change` shows no element twice.
    fn rearranged(self, change: impl FnOnce(Arrangement) -> Result<Arrangement>) -> Result<Self> {
        let layout = self.layout.rearranged(change)?;
        Ok(Self { is_part: self.is_part || layout.count() < self.layout.count(), layout, ..self })
    }

    /// The length of each axis.
    pub fn shape(&self) -> &[usize] {
        &self.layout.shape
    }

    /// A view through which its elements can be read.
    pub fn view(&self) -> ArrayView<'_, T> {
        let status = self.owner.as_deref().unwrap_or(&self.layout.status).clone();
        ArrayView::new(Layout { status, ..self.layout.clone() })
    }

    /// The same elements, for a shorter time. The other methods use a view up, so call this first to keep it.
    pub fn view_mut(&mut self) -> ArrayViewMut<'_, T> {
        let layout = self.layout.clone();
        let owner = Some(self.owner.as_deref_mut().unwrap_or(&mut self.layout.status));
        ArrayViewMut { layout, owner, is_part: self.is_part, memory: PhantomData }
    }

    /// The transpose: all axes in reverse order.
    pub fn t_mut(self) -> Self {
        self.rearranged(|view| Ok(view.transposed())).expect("any shape has a transpose")
    }
}

impl<T: Element> Array<T> {
    /// All the elements, as a view that results can be written to.
    pub fn view_mut(&mut self) -> ArrayViewMut<'_, T> {
        let layout = self.layout.clone();
        ArrayViewMut { layout, owner: Some(&mut self.layout.status), is_part: false, memory: PhantomData }
    }

    /// As [`Array::t`], for writing.
    pub fn t_mut(&mut self) -> ArrayViewMut<'_, T> {
        self.view_mut().t_mut()
    }
}

macro_rules! fallible_methods {
    ($($name:ident = $shared:ident($($parameter:ident: $ty:ty => $argument:expr),*);)*) => {
        impl<T: Element> Array<T> {$(
            #[doc = concat!("As [`Array::", stringify!($shared), "`], for writing.\n\n# Errors\nAs that method.")]
            pub fn $name(&mut self, $($parameter: $ty),*) -> Result<ArrayViewMut<'_, T>> {
                self.view_mut().$name($($parameter),*)
            }
        )*}

        impl<T: Element> ArrayViewMut<'_, T> {$(
            #[doc = concat!("As [`Array::", stringify!($shared), "`], for writing.\n\n# Errors\nAs that method.")]
            pub fn $name(self, $($parameter: $ty),*) -> Result<Self> {
                self.rearranged(|view| view.$shared($($argument),*))
            }
        )*}
    };
}

fallible_methods! {
    slice_axis_mut = slice_axis(axis: usize => axis, range: impl RangeBounds<usize> => range);
    step_axis_mut = step_axis(axis: usize => axis, step: usize => step);
    invert_axis_mut = invert_axis(axis: usize => axis);
    swap_axes_mut = swap_axes(a: usize => a, b: usize => b);
    index_axis_mut = index_axis(axis: usize => axis, index: usize => index);
    insert_axis_mut = insert_axis(axis: usize => axis);
    permuted_axes_mut = permuted_axes(axes: impl AsRef<[usize]> => axes.as_ref());
    reshape_mut = reshape(shape: impl AsRef<[usize]> => shape.as_ref());
}

impl<T: Element> fmt::Debug for ArrayViewMut<'_, T> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        fmt::Debug::fmt(&self.view(), f)
    }
}
