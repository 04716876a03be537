//! What a stencil sees beyond the edges of an array.

use std::fmt;
use std::marker::PhantomData;

use kernelsmith_codegen::MAX_RADIUS;
use kernelsmith_codegen::fusion::Edge;
use kernelsmith_codegen::geometry::padded;
use smallvec::SmallVec;

use crate::graph::node::Component;
use crate::graph::windows::Edges;
use crate::ground::bytes::Bytes;
use crate::kernel::registry::Narrowed;
use crate::{Element, Error, Expr, Result};

/// How an axis continues past one of its ends. Each rule holds however far out a stencil reads.
///
/// Beyond two constant edges at once, the later axis gives the value, as in `numpy.pad`.
///
/// ```
/// # use kernelsmith::prelude::*;
/// #[stencil]
/// fn neighbours(u: Window<i32, 1>) -> (i32, i32) {
///     (u[[-1]], u[[1]])
/// }
///
/// let u = Device::auto()?.array([3], &[1, 2, 3])?;
/// let (left, right) = neighbours::on(u.window([(Boundary::Constant(9), Boundary::Wrap)])).run()?;
/// assert_eq!((left.to_vec()?, right.to_vec()?), (vec![9, 1, 2], vec![2, 3, 1]));
/// # Ok::<(), kernelsmith::Error>(())
/// ```
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
#[non_exhaustive]
pub enum Boundary<T> {
    /// `vv|abcd|vv`. NumPy's and SciPy's `constant`.
    Constant(T),
    /// `aa|abcd|dd`. NumPy's `edge`, SciPy's `nearest`.
    Clamp,
    /// `cd|abcd|ab`. NumPy's and SciPy's `wrap`.
    Wrap,
    /// `ba|abcd|dc`. NumPy's `symmetric`, SciPy's `reflect`.
    ReflectHalf,
    /// `cb|abcd|cb`. NumPy's `reflect`, SciPy's `mirror`.
    ReflectWhole,
    /// The stencil runs only where all its reads lie inside the array, as in NumPy's `valid`. Both ends of an axis must
    /// have this, or neither.
    ///
    /// The result is shorter by the furthest offset to each side. So `u[[1]] - u[[0]]` makes `n - 1` results of `n`
    /// cells, and a stated radius `r` makes `n - 2 * r`. The stencil's other arguments have the result's shape, and so
    /// do its other windows once they are shortened in the same way. [`Window::position`](crate::Window::position) and
    /// [`Window::shape`](crate::Window::shape) are the result's too.
    Valid,
}

impl<T> Boundary<T> {
    /// The edges at the low and the high end of one axis.
    pub(crate) fn edges(ends: &[Self; 2]) -> Result<[Edge; 2]> {
        if matches!(ends[0], Self::Valid) != matches!(ends[1], Self::Valid) {
            return Err(Error::argument("`Boundary::Valid` must be at both ends of an axis, or at neither"));
        }
        Ok(ends.each_ref().map(|end| match end {
            Self::Constant(_) => Edge::Constant,
            Self::Clamp => Edge::Clamp,
            Self::Wrap => Edge::Wrap,
            Self::ReflectHalf => Edge::ReflectHalf,
            Self::ReflectWhole => Edge::ReflectWhole,
            // Only the stencil knows how far it reads.
            Self::Valid => Edge::Open(0),
        }))
    }
}

mod sealed {
    /// This seals `Boundaries`. Without the parameter `T`, another crate could implement that trait for an
    /// element type of its own.
    pub trait Sides<T> {
        const IS_FOR_ANY_RANK: bool = false;

        /// The boundaries at the low and the high end of each axis. One that is for any rank gives `rank` of
        /// them.
        fn sides(&self, rank: usize) -> Vec<[super::Boundary<T>; 2]>;
    }
}

/// One [`Boundary`] for all edges, an array with one for each of the window's axes, or an array with a
/// `(low, high)` pair for each of them. This trait is sealed.
#[diagnostic::on_unimplemented(
    message = "`{Self}` does not give boundaries for an array of `{T}`",
    label = "expected a `Boundary<{T}>`, or an array with one or a pair for each axis"
)]
pub trait Boundaries<T>: Copy + sealed::Sides<T> {}

impl<T: Copy> Boundaries<T> for Boundary<T> {}
impl<T: Copy> sealed::Sides<T> for Boundary<T> {
    const IS_FOR_ANY_RANK: bool = true;

    fn sides(&self, rank: usize) -> Vec<[Self; 2]> {
        vec![[*self; 2]; rank]
    }
}

impl<T: Copy, const N: usize> Boundaries<T> for [Boundary<T>; N] {}
impl<T: Copy, const N: usize> sealed::Sides<T> for [Boundary<T>; N] {
    fn sides(&self, _: usize) -> Vec<[Boundary<T>; 2]> {
        self.map(|both| [both; 2]).into()
    }
}

impl<T: Copy, const N: usize> Boundaries<T> for [(Boundary<T>, Boundary<T>); N] {}
impl<T: Copy, const N: usize> sealed::Sides<T> for [(Boundary<T>, Boundary<T>); N] {
    fn sides(&self, _: usize) -> Vec<[Boundary<T>; 2]> {
        self.map(Into::into).into()
    }
}

/// The argument for a stencil's [`Window`](crate::Window) parameter. `window` makes one from an
/// array, a view or an expression.
#[derive(Clone)]
#[must_use]
pub struct Windows<'a, T> {
    pub(crate) source: Result<(Component, Edges)>,
    pub(crate) radius: Narrowed,
    borrow: PhantomData<Expr<'a, T>>,
}

impl<T> Windows<'_, T> {
    /// Narrows the radius that a stencil states, for one call. So one stencil serves sizes that are known only at run
    /// time, and each call pays only for its own.
    ///
    /// `radius` has a distance for each of the window's axes. The stencil gets it from [`Window::radius`](crate::Window::radius), and
    /// reading further is a fault. A stencil's windows share one radius, which is the widest of theirs along each
    /// axis. A GPU compiles the stencil anew for each radius.
    ///
    /// ```
    /// # use kernelsmith::prelude::*;
    /// #[stencil(radius = 100)]
    /// fn moving_sum(u: Window<i32, 1>) -> i32 {
    ///     let (radius, mut sum) = (u.radius()[0] as isize, 0);
    ///     for offset in -radius..=radius {
    ///         sum += u[[offset]];
    ///     }
    ///     sum
    /// }
    ///
    /// let u = Device::auto()?.array([4], &[1, 2, 3, 4])?;
    /// assert_eq!(moving_sum::on(u.window(Boundary::Constant(0)).within([1])).run()?.to_vec()?, [3, 6, 9, 7]);
    /// # Ok::<(), kernelsmith::Error>(())
    /// ```
    ///
    /// # Errors
    /// The call fails if `radius` has the wrong number of axes, if it is past the stated radius, or if the stencil
    /// states none.
    pub fn within(self, radius: impl AsRef<[usize]>) -> Self {
        let radius = radius.as_ref();
        let source = self.source.and_then(|(component, mut edges)| match &component.shape()[..] {
            shape if !edges.settle_rank(radius.len()) => {
                Err(Error::shape(format!("the radius {radius:?} does not fit shape {shape:?}"), &[shape]))
            }
            _ if radius.iter().any(|distance| *distance > MAX_RADIUS) => {
                Err(Error::argument(format!("the radius is {radius:?}, and the limit is {MAX_RADIUS}")))
            }
            _ => Ok((component, edges)),
        });
        let radius = source.is_ok().then(|| padded(radius, 0));
        Self { source, radius, ..self }
    }
}

impl<T> fmt::Debug for Windows<'_, T> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_tuple("Windows")
            .field(&self.source.as_ref().map(|(component, edges)| (component.shape(), &edges.kinds)))
            .finish()
    }
}

pub(crate) fn windows<'a, T: Element, B: Boundaries<T>>(source: Expr<'a, T>, boundaries: &B) -> Windows<'a, T> {
    let source = source.components.and_then(|mut components| {
        let component = components.remove(0);
        let (shape, sides) = (component.shape(), boundaries.sides(component.shape().len()));
        if sides.len() > shape.len() {
            return Err(Error::shape(
                format!("boundaries for {} axes do not fit shape {shape:?}", sides.len()),
                &[shape],
            ));
        }
        let (mut kinds, mut outside) = (SmallVec::new(), Bytes::zeroed(2 * sides.len() * size_of::<T>()));
        for ends in &sides {
            kinds.extend(Boundary::edges(ends)?);
        }
        for (index, boundary) in sides.as_flattened().iter().enumerate() {
            if let Boundary::Constant(value) = boundary {
                outside.set(index, value);
            }
        }
        Ok((component, Edges { kinds, outside, is_for_any_rank: B::IS_FOR_ANY_RANK }))
    });
    Windows { source, radius: None, borrow: PhantomData }
}
