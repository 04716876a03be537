//! A stencil's access to the neighbourhood of one cell.

use std::fmt;
use std::marker::PhantomData;
use std::ops::Index;

use kernelsmith_codegen::Section;
use kernelsmith_codegen::encoding::AxisCode;
use kernelsmith_codegen::fusion::Edge;
use kernelsmith_codegen::site::Failure;

use super::unwind::raise;

/// A stencil parameter that reads an array of rank `N` (1 to 3) by offsets from the current cell.
///
/// An array of a higher rank is a batch. The window then lies along its last `N` axes, and sees one item of it.
///
/// ```
/// # use kernelsmith::prelude::*;
/// #[stencil]
/// fn slope(u: Window<i32, 1>) -> i32 {
///     u[[1]] - u[[-1]]
/// }
///
/// let u = Device::auto()?.array([3], &[1, 4, 9])?;
/// assert_eq!(slope::on(u.window(Boundary::Clamp)).run()?.to_vec()?, [3, 8, 5]);
/// # Ok::<(), kernelsmith::Error>(())
/// ```
#[derive(Clone, Copy)]
pub struct Window<'a, T, const N: usize> {
    /// The address of the current cell.
    pub(crate) centre: *const T,
    /// The elements between neighbours along each axis. The last is a literal 1.
    pub(crate) pitches: [isize; N],
    /// The elements between the items of a batch, where those are lines or planes.
    pub(crate) item_pitch: isize,
    pub(crate) position: [usize; N],
    pub(crate) shape: [usize; N],
    /// Only a cluster gives a stencil less than the whole array, so other builds never look at this.
    pub(crate) section: Section,
    pub(crate) radius: [usize; N],
    pub(crate) edges: *const [[Edge; 2]; N],
    pub(crate) outside: *const [[T; 2]; N],
    pub(crate) first_axis: AxisCode,
    /// Whether every cell within the radius is in memory. This is a literal wherever a window is made, so
    /// the loop over interior cells compiles with no trace of the edges.
    pub(crate) interior: bool,
    pub(crate) array: PhantomData<&'a T>,
}

impl<T, const N: usize> Window<'_, T, N> {
    /// The cell's coordinates.
    #[inline(always)]
    pub fn position(&self) -> [usize; N] {
        let mut position = self.position;
        if cfg!(feature = "mpi") {
            position[0] = position[0].wrapping_add(self.section.start);
        }
        position
    }

    /// The shape of the whole array, or of one item of a batch.
    #[inline(always)]
    pub fn shape(&self) -> [usize; N] {
        let mut shape = self.shape;
        if cfg!(feature = "mpi") {
            shape[0] = self.section.length;
        }
        shape
    }

    /// How far this window may read along each axis, in a stencil that states its radius. That is the stated radius,
    /// unless [`Windows::within`](crate::Windows::within) has narrowed it. A GPU takes it for a constant.
    #[inline(always)]
    pub fn radius(&self) -> [usize; N] {
        self.radius
    }
}

impl<T, const N: usize> fmt::Debug for Window<'_, T, N> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Window").field("position", &self.position).field("shape", &self.shape).finish_non_exhaustive()
    }
}

impl<T, const N: usize> Index<[isize; N]> for Window<'_, T, N> {
    type Output = T;

    #[inline(always)]
    #[track_caller]
    #[expect(clippy::needless_range_loop, reason = "iterators make every read of a window slower to compile")]
    fn index(&self, offsets: [isize; N]) -> &T {
        let (mut distance, mut constant) = (0isize, None);
        for axis in 0..N {
            let mut offset = offsets[axis];
            if offset.unsigned_abs() > self.radius[axis] {
                raise(Failure::Radius, self.first_axis.advanced(axis), offset as u64);
            }
            let (position, length) = (self.position[axis] as isize, self.shape[axis] as isize);
            // For a literal offset this is one comparison, or none.
            if !self.interior && ((offset < 0 && position + offset < 0) || (offset > 0 && position + offset >= length))
            {
                let side = usize::from(offset > 0);
                // SAFETY: the runtime keeps the edges alive while it runs the kernel.
                match unsafe { (*self.edges)[axis][side] } {
                    // SAFETY: as above.
                    Edge::Constant => constant = Some(unsafe { &(*self.outside)[axis][side] }),
                    Edge::Open(_) => {}
                    edge => offset = fold_index(edge, position + offset, length) - position,
                }
            }
            distance = distance.wrapping_add(offset.wrapping_mul(self.pitches[axis]));
        }
        // SAFETY: unless a constant stands in, every coordinate is now inside the array or its aprons.
        constant.unwrap_or_else(|| unsafe { &*self.centre.offset(distance) })
    }
}

/// A position that is compared one axis at a time. `macros/src/expand/positions.rs` gives the reason.
#[derive(Debug)]
pub struct ByAxis<const N: usize>(pub [usize; N]);

impl<const N: usize> PartialEq for ByAxis<N> {
    #[inline(always)]
    fn eq(&self, other: &Self) -> bool {
        for axis in 0..N {
            if self.0[axis] != other.0[axis] {
                return false;
            }
            // This keeps the branch, which the compiler can then move out of the loop over a row.
            std::hint::cold_path();
        }
        true
    }
}

/// The index inside an axis, or inside its apron, that stands for one outside it.
pub(crate) fn fold_index(edge: Edge, index: isize, length: isize) -> isize {
    let is_before = index < 0;
    let near = match edge {
        Edge::Constant | Edge::Clamp => return if is_before { 0 } else { length - 1 },
        Edge::Open(apron) => return index.clamp(-(apron as isize), length - 1 + apron as isize),
        Edge::Wrap => index + if is_before { length } else { -length },
        Edge::ReflectHalf => -1 - index + if is_before { 0 } else { 2 * length },
        Edge::ReflectWhole => -index + if is_before { 0 } else { 2 * length - 2 },
    };
    if (0..length).contains(&near) { near } else { fold_far_index(edge, index, length) }
}

/// The same for an index that is more than a whole length outside.
#[cold]
fn fold_far_index(edge: Edge, index: isize, length: isize) -> isize {
    let mirror = |period: isize, shift: isize| match index.rem_euclid(period) {
        inside if inside < length => inside,
        beyond => period - beyond - shift,
    };
    match edge {
        Edge::Wrap => index.rem_euclid(length),
        Edge::ReflectHalf => mirror(2 * length, 1),
        Edge::ReflectWhole if length > 1 => mirror(2 * length - 2, 0),
        _ => index.clamp(0, length - 1),
    }
}
