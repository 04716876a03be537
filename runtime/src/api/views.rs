//! The view methods of an expression.

use std::ops::RangeBounds;

use smallvec::smallvec;

use super::operand::Operands;
use super::slice::as_probe;
use crate::graph::lens::Change;
use crate::graph::place::pasted;
use crate::graph::view::viewed;
use crate::{Element, Error, Expr, Operand};

/// These are the view methods of an [`Array`](crate::Array), and each gives an expression. None of them copies.
///
/// A view of an elementwise kernel becomes that kernel on views of its inputs, so only what the view shows is computed.
/// Anything else is stored whole, and is read through the view. So is a kernel that can fail, or that is used twice.
///
/// ```
/// # use kernelsmith::prelude::*;
/// let x = Device::auto()?.array([2, 3], &[1f32, 2.0, 3.0, 4.0, 5.0, 6.0])?;
/// assert_eq!((2.0 * &x).t().slice_axis(0, 1..).run()?.to_vec()?, [4.0, 10.0, 6.0, 12.0]);
/// # Ok::<(), kernelsmith::Error>(())
/// ```
///
/// # Errors
/// The expression fails where the array's method would give an error.
impl<'a, T: Element> Expr<'a, T> {
    fn viewed(&self, change: Change) -> Self {
        let components = self.components.as_ref().map_err(Error::clone);
        Self::of_components(components.and_then(|components| Ok(smallvec![viewed(&components[0], change)?])))
    }

    /// The same, for a view that leaves elements out.
    fn narrowed(&self, change: Change) -> Self {
        as_probe(self, change).unwrap_or_else(|| self.viewed(change))
    }

    /// The transpose: all axes in reverse order.
    pub fn t(&self) -> Self {
        self.viewed(&|view| Ok(view.transposed()))
    }

    /// A range along one axis.
    pub fn slice_axis(&self, axis: usize, range: impl RangeBounds<usize>) -> Self {
        self.narrowed(&|view| view.slice_axis(axis, (range.start_bound(), range.end_bound())))
    }

    /// Every `step`-th element along one axis, from the first.
    pub fn step_axis(&self, axis: usize, step: usize) -> Self {
        self.narrowed(&|view| view.step_axis(axis, step))
    }

    /// The elements at one index of an axis, without that axis.
    pub fn index_axis(&self, axis: usize, index: usize) -> Self {
        self.narrowed(&|view| view.index_axis(axis, index))
    }

    /// A view with one axis in reverse order.
    pub fn invert_axis(&self, axis: usize) -> Self {
        self.viewed(&|view| view.invert_axis(axis))
    }

    /// A view with two axes exchanged.
    pub fn swap_axes(&self, a: usize, b: usize) -> Self {
        self.viewed(&|view| view.swap_axes(a, b))
    }

    /// A view with a new axis of length 1.
    pub fn insert_axis(&self, axis: usize) -> Self {
        self.viewed(&|view| view.insert_axis(axis))
    }

    /// A view whose axis `i` is this one's axis `axes[i]`.
    pub fn permuted_axes(&self, axes: impl AsRef<[usize]>) -> Self {
        self.viewed(&|view| view.permuted_axes(axes.as_ref()))
    }

    /// A view that repeats the elements to fill a shape, by NumPy's rules of broadcasting.
    pub fn broadcast(&self, shape: impl AsRef<[usize]>) -> Self {
        self.viewed(&|view| view.broadcast(shape.as_ref()))
    }

    /// All the elements. This is the same as a clone.
    pub fn view(&self) -> Self {
        self.clone()
    }
}

impl<'a, T: Element> Expr<'a, T> {
    /// A copy of the target in which these elements replace a block, whose first element is at `corner`.
    ///
    /// This does inside [`iterate`](crate::iterate) what a [writable slice](crate::ArrayViewMut) does outside it. The
    /// block is computed straight into its place, and only what lies around it is copied.
    ///
    /// ```
    /// # use kernelsmith::prelude::*;
    /// #[stencil]
    /// fn relax(u: Window<f32, 1>) -> f32 {
    ///     (u[[-1]] + u[[1]]) / 2.0
    /// }
    ///
    /// let rod = Device::auto()?.array([4], &[8.0, 0.0, 0.0, 4.0])?;
    /// let later = iterate(2, &rod, |u, _| relax::on(u.window(Boundary::Valid)).onto(u, [1])).run()?;
    /// assert_eq!(later.to_vec()?, [8.0, 5.0, 4.0, 4.0]);
    /// # Ok::<(), kernelsmith::Error>(())
    /// ```
    ///
    /// # Errors
    /// The expression fails if the ranks differ, or the block does not lie within the target.
    pub fn onto(self, target: impl Operand<T> + 'a, corner: impl AsRef<[usize]>) -> Self {
        Self::of_components(
            self.components.and_then(|mut block| {
                Ok(smallvec![pasted(block.remove(0), &Operands::of(target)?[0], corner.as_ref())?])
            }),
        )
    }
}
