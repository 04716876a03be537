//! Matrices that store only some of their elements.
//!
//! ```
//! use kernelsmith::prelude::*;
//! use kernelsmith_kernels::sparse::Csr;
//!
//! // This is [[2, 0, 1], [0, 0, 0], [0, 3, 0]].
//! let device = Device::auto()?;
//! let (starts, columns) = (device.array([4], &[0, 2, 2, 3])?, device.array([3], &[0, 2, 1])?);
//! let matrix = Csr::new([3, 3], &starts, &columns, &device.array([3], &[2.0, 1.0, 3.0])?)?;
//! let x = device.array([3], &[1.0, 10.0, 100.0])?;
//! assert_eq!(matrix.spmv(&x).run()?.to_vec()?, [102.0, 0.0, 30.0]);
//! # Ok::<(), kernelsmith::Error>(())
//! ```

use std::fmt;

use kernelsmith::prelude::*;
use kernelsmith::{Error, Result, Segments};

use crate::arguments::{checked, shaped};
use crate::ops::cast;
use crate::precision::is_half;
use crate::reduce::total;
use crate::segment::by_sorted_keys;

/// Columns are stored as `u32`, because a product's time follows the bytes that it reads.
const MOST_COLUMNS: usize = 1 << 32;

/// A matrix in compressed sparse row form. The elements that it stores are called entries, and lie row after row.
///
/// A row's entries may be in any order, and several may share a column. The matrix stays on its device.
pub struct Csr<T> {
    width: usize,
    rows: Segments<'static>,
    columns: Array<u32>,
    values: Array<T>,
}

#[elementwise]
fn column_of_entry<I: Integer>(column: I, width: usize) -> u32 {
    assert!(cast::<usize, I>(column) < width, "an entry's column must be in the matrix");
    cast::<u32, I>(column)
}

#[elementwise]
fn row_of_entry<I: Integer>(row: I, height: usize) -> I {
    assert!(cast::<usize, I>(row) < height, "an entry's row must be in the matrix");
    row
}

#[gather]
fn spmv<T: Number, Wide: Number>(column: u32, value: T, x: View<T, 1>) -> Wide {
    cast::<Wide, T>(value) * cast::<Wide, T>(x[column as usize])
}

impl<T: Number> Csr<T> {
    /// A matrix of this many rows and columns, from copies of the arrays that SciPy calls `indptr`, `indices` and `data`.
    ///
    /// Row `r` has the entries from `starts[r]` to just before `starts[r + 1]`. On a GPU this waits for the checks.
    ///
    /// # Errors
    /// If the shapes do not agree, or there are over 2³² columns. It is a fault if a column is out of range, or if
    /// `starts` are not offsets as [`Segments::new`] takes them.
    pub fn new<S: Integer, I: Integer>(
        [height, width]: [usize; 2],
        starts: impl Operand<S>,
        columns: impl Operand<I>,
        values: impl Operand<T>,
    ) -> Result<Self> {
        let ((starts, of_starts), (columns, of_columns), (values, of_values)) =
            (shaped(starts)?, shaped(columns)?, shaped(values)?);
        if of_starts != [height.saturating_add(1)] || of_columns != of_values || of_values.len() != 1 {
            let message = format!(
                "a `Csr` of {height} rows needs one more start than that, and a row of columns as long as its values; \
                 they have shapes {of_starts:?}, {of_columns:?} and {of_values:?}"
            );
            return Err(Error::shape(message, &[&of_starts, &of_columns, &of_values]));
        }
        if width > MOST_COLUMNS {
            return Err(Error::argument(format!("a `Csr` has at most 2³² columns, and was given {width}")));
        }
        Expr::new((starts.clone(), columns.clone(), values.clone())).device()?;
        let rows = Segments::new(starts, of_values[0])?.stored()?;
        let (columns, values) = Expr::new((column_of_entry::on(columns, width), values)).run()?;
        // Reading any part of an array reports a fault in all of it.
        columns.slice_axis(0, ..columns.len().min(1))?.to_vec()?;
        Ok(Self { width, rows, columns, values })
    }

    /// A matrix from the row, the column and the value of each entry, in any order. Each row keeps its entries in the
    /// order given, so entries at one place are added when the matrix is used.
    ///
    /// # Errors
    /// As [`Csr::new`]. It is a fault if a row is out of range.
    pub fn from_entries<I: Integer>(
        shape: [usize; 2],
        rows: impl Operand<I>,
        columns: impl Operand<I>,
        values: impl Operand<T>,
    ) -> Result<Self> {
        let ((rows, of_rows), (columns, of_columns), (values, of_values)) =
            (shaped(rows)?, shaped(columns)?, shaped(values)?);
        if of_rows != of_values || of_columns != of_values || of_values.len() != 1 {
            let message = format!(
                "a `Csr` needs rows, columns and values of rank 1 and of one length; \
                 they have shapes {of_rows:?}, {of_columns:?} and {of_values:?}"
            );
            return Err(Error::shape(message, &[&of_rows, &of_columns, &of_values]));
        }
        // Both are checked before the sort, so that a fault names the entry by its place as it was given.
        let (rows, columns) = (row_of_entry::on(rows, shape[0]), column_of_entry::on(columns, shape[1]));
        let (rows, columns, values) = Expr::new((rows.clone(), columns, values)).sort_by_key(rows, 0).run()?;
        Self::new(shape, by_sorted_keys(&rows, shape[0])?.offsets(), &columns, &values)
    }

    /// The numbers of rows and of columns.
    pub fn shape(&self) -> [usize; 2] {
        [self.rows.count(), self.width]
    }

    /// The entries of each row. Reduce over these for a product of your own, such as a shortest path's.
    pub fn rows(&self) -> &Segments<'static> {
        &self.rows
    }

    /// Each entry's column.
    pub fn columns(&self) -> &Array<u32> {
        &self.columns
    }

    /// Each entry's value.
    pub fn values(&self) -> &Array<T> {
        &self.values
    }

    /// The product with a vector. Each term is rounded, and a row's terms are then added in the
    /// [order of a segment](kernelsmith::Reduction::segments). `f16` and `bf16` are multiplied and added in `f32`.
    ///
    /// # Errors
    /// The expression fails unless `x` has rank 1, and an element for each column.
    pub fn spmv<'a>(&'a self, x: impl Operand<T> + 'a) -> Expr<'a, T> {
        checked(|| {
            let (x, shape) = shaped(x)?;
            if shape != [self.width] {
                let message = format!("`spmv` cannot multiply a matrix of shape {:?} by shape {shape:?}", self.shape());
                return Err(Error::shape(message, &[&self.shape(), &shape]));
            }
            if is_half::<T>() {
                return Ok(cast::on(
                    total::on(spmv::on::<T, f32>(&self.columns, &self.values, x)).segments(&self.rows),
                ));
            }
            Ok(total::on(spmv::on::<T, T>(&self.columns, &self.values, x)).segments(&self.rows))
        })
    }
}

impl<T: Element> fmt::Debug for Csr<T> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Csr")
            .field("shape", &[self.rows.count(), self.width])
            .field("entries", &self.values.len())
            .finish()
    }
}
