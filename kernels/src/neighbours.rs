//! The points that lie within a radius of each point, in open space or in a periodic box.
//!
//! A [`CellList`] sorts the points by the cell that they lie in. A kernel of your own then takes each point's neighbours in
//! two loops, and can fold them in any way. No list of pairs is stored, and a cell may hold any number of points.
//!
//! ```
//! use kernelsmith::prelude::*;
//! use kernelsmith_kernels::neighbours::{CellList, Search, Slot};
//! use kernelsmith_kernels::small::Vector;
//!
//! #[gather]
//! fn mass_nearby(mut search: Search<f32, 2>, table: View<Slot<f32, 2>, 1>, masses: View<f32, 1>) -> f32 {
//!     let mut total = 0.0;
//!     while let Some(mut group) = search.next_group(table) {
//!         while let Some(neighbour) = group.next(table) {
//!             total += masses[neighbour.index];
//!         }
//!     }
//!     total
//! }
//!
//! let device = Device::auto()?;
//! let points = device.array([3], &[Vector([0.5, 5.0]), Vector([9.5, 5.0]), Vector([2.0, 5.0])])?;
//! let masses = device.array([3], &[1.0, 10.0, 100.0])?;
//! let cells = CellList::periodic(&points, 2.0, [10.0, 10.0]);
//! let nearby = cells.for_each_point(|search, table| mass_nearby::on(search, table, &masses));
//! assert_eq!(nearby.run()?.to_vec()?, [110.0, 1.0, 1.0]);
//! # Ok::<(), kernelsmith::Error>(())
//! ```
//!
//! # Order
//! Every device gives a point's neighbours in the same order, so a sum over them has the same bits.
//!
//! Let `w` be the radius times 1 + 2⁻¹⁰. Along an open axis the cells are `w` wide, and one starts at 0. A periodic axis is
//! cut into as many equal cells as can be `w` wide. A search visits its own cell and those around it in row-major order, so
//! the last axis changes fastest. Within a cell, the points' indices rise.

mod grid;
mod search;

use kernelsmith::prelude::*;
use kernelsmith::{Error, Result, Value};

pub use search::{Group, Neighbour, Search, Slot};

use crate::arguments::{checked, shaped};
use crate::positions::row_major;
use crate::small::Vector;
use grid::Grid;

/// A slot's number has 32 bits, and the table has fewer than two slots for each point.
const MOST_POINTS: usize = 1 << 31;

/// Points of one, two or three dimensions, sorted for searches within one radius.
///
/// Like an expression it is lazy, so it can be made inside [`iterate`]. Its memory and the time to make it depend on the
/// number of points, and not on how far apart they lie.
///
/// # Errors
/// Its expressions fail if the points are not an array of rank 1, if there are over 2³¹ of them, or if the radius or the
/// box is not as described below. A point with a coordinate that is NaN or infinite is a fault, whose position is its index.
#[derive(Clone, Debug)]
pub struct CellList<'a, T, const N: usize>(Result<Sorted<'a, T, N>>);

#[derive(Clone, Debug)]
struct Sorted<'a, T, const N: usize> {
    points: Expr<'a, Vector<T, N>>,
    grid: Grid<T, N>,
    /// A slot for each bucket, one for their end, and then one for each point.
    table: Expr<'a, Slot<T, N>>,
}

impl<'a, T: Float, const N: usize> CellList<'a, T, N> {
    /// For points anywhere in space. The radius is positive, and its square is a normal number.
    pub fn open(points: impl Operand<Vector<T, N>> + 'a, radius: T) -> Self {
        Self::periodic(points, radius, [T::GREATEST; N])
    }

    /// For a box that repeats with these lengths, each of which is over twice the radius. An infinite length leaves its
    /// axis open. The points need not lie inside the box, since each coordinate is first taken modulo its length.
    pub fn periodic(points: impl Operand<Vector<T, N>> + 'a, radius: T, lengths: [T; N]) -> Self {
        Self(Sorted::new(Expr::new(points), radius, lengths))
    }

    /// Applies a kernel to a [`Search`] around each point, and gives its results in the order of the points. A point is
    /// not its own neighbour, but another point at the same place is one.
    ///
    /// The closure is given the searches, and the table that they read. The searches are in the order of the cells, which
    /// is much faster. So give the kernel any other arrays as views, and read them at [`Search::index`].
    ///
    /// # Errors
    /// As for the type, and if the closure's result does not have the shape of the searches.
    pub fn for_each_point<R: Element>(
        &self,
        kernel: impl FnOnce(Expr<'a, Search<T, N>>, Expr<'a, Slot<T, N>>) -> Expr<'a, R>,
    ) -> Expr<'a, R> {
        checked(|| {
            let Sorted { points, grid, table } = self.0.clone()?;
            let (count, slots) = (points.shape()?[0], table.shape()?[0]);
            let own = |slots: Expr<'a, _>| slots.slice_axis(0, grid.buckets as usize + 1..);
            let numbers = points.device()?.positions([slots], 0).slice_axis(0, slots - count..);
            // The second axis makes it an error to pass an array that is in the points' own order.
            let searches = search::around_slot::on(own(table.clone()).insert_axis(1), numbers.insert_axis(1), grid);
            let (results, shape) = shaped(kernel(searches, table.clone()))?;
            if shape != [count, 1] {
                let message = format!(
                    "the searches have shape [{count}, 1], and their results {shape:?}; \
                     pass other arrays as views, and read them at the search's `index()`"
                );
                return Err(Error::shape(message, &[&shape]));
            }
            let indices = points.device()?.positions([count], 0);
            Ok(search::result_of::on(points, indices, grid, table, results))
        })
    }

    /// Applies a kernel to a [`Search`] around each of some other points, which may have any shape.
    ///
    /// The searches have the shape and the order of the queries. They are fastest if queries that are close in the array
    /// are also close in space.
    pub fn for_each_query<R: Value>(
        &self,
        queries: impl Operand<Vector<T, N>> + 'a,
        kernel: impl FnOnce(Expr<'a, Search<T, N>>, Expr<'a, Slot<T, N>>) -> Expr<'a, R>,
    ) -> Expr<'a, R> {
        checked(|| {
            let (Sorted { grid, table, .. }, (queries, shape)) = (self.0.clone()?, shaped(queries)?);
            Ok(kernel(search::around_query::on(queries, row_major(&table.device()?, &shape), grid), table))
        })
    }
}

impl<'a, T: Float, const N: usize> Sorted<'a, T, N> {
    fn new(points: Expr<'a, Vector<T, N>>, radius: T, lengths: [T; N]) -> Result<Self> {
        let (shape, device) = (points.shape()?, points.device()?);
        let &[count @ ..=MOST_POINTS] = shape else {
            let message = format!("a cell list takes up to 2³¹ points along one axis, and was given shape {shape:?}");
            return Err(Error::shape(message, &[shape]));
        };
        let grid = Grid::new(count, radius, lengths)?;
        let buckets = grid::bucket_of::on(points.clone(), grid);
        let (buckets, order) =
            Expr::new((buckets.clone(), device.positions([count], 0))).sort_by_key(buckets, 0).unzip();
        let numbers = device.positions([grid.buckets as usize + 1 + count], 0);
        Ok(Self { table: search::slot::on(numbers, grid, buckets, order, points.clone()), points, grid })
    }
}

/// How many neighbours a search finds. Use it as in `cells.for_each_point(count::on)`.
#[gather]
pub fn count<T: Float, const N: usize>(mut search: Search<T, N>, table: View<Slot<T, N>, 1>) -> u32 {
    let mut total = 0u32;
    while let Some(group) = search.next_group(table) {
        total = total.wrapping_add(group.remaining());
    }
    total
}
