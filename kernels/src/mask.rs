//! Tables of boolean masks that are stored compactly, and looked up in batches.
//!
//! ```
//! use kernelsmith::prelude::*;
//! use kernelsmith_kernels::mask::{Format, Masks};
//!
//! let device = Device::auto()?;
//! // Three masks of 2 × 2 cells. Mask i has cells i and 3 set.
//! let masks = Masks::from_cells(&device, Format::Sparse, [3], [2, 2], |mask| [mask, 3])?;
//! let found = masks.lookup([&device.array([1], &[1])?]).run()?;
//! assert_eq!((found.shape(), found.to_vec()?), (&[1, 2, 2][..], vec![false, true, false, true]));
//! # Ok::<(), kernelsmith::Error>(())
//! ```

mod expand;

use kernelsmith::prelude::*;
use kernelsmith::{Error, Result};

use crate::arguments::{checked, shaped};
use crate::ops::cast;

/// How [`Masks`] are stored.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
#[non_exhaustive]
pub enum Format {
    /// A bit for each cell.
    Packed,
    /// Compressed sparse rows: 4 bytes for each cell that is set, and 8 for each mask.
    Sparse,
}

#[derive(Debug)]
enum Storage {
    /// A row of words for each mask. Bits past its last cell are clear.
    Packed(Array<u16>),
    /// Each mask lists its set cells in rising order. Its list runs from its own offset to that of the next mask.
    Sparse { offsets: Array<usize>, cells: Array<u32> },
}

/// A table of masks of one shape, on a device.
#[derive(Debug)]
pub struct Masks {
    storage: Storage,
    table_shape: Vec<usize>,
    mask_shape: Vec<usize>,
    /// This is broadcast to the table's shape and indexed, so that a bad index is a fault that names its axis.
    outline: Array<u8>,
}

impl Masks {
    /// From the cells that are set, with no dense copy. `set_cells` is given each mask's place in the table, and lists
    /// places in the mask. Both count in row-major order. Cells may repeat, and come in any order.
    ///
    /// # Errors
    /// If a cell is out of range, a mask has 2³² cells or more, the table's rank is not 1 to 6, or memory runs out.
    pub fn from_cells<Cells: IntoIterator<Item = usize>>(
        device: &Device,
        format: Format,
        table_shape: impl AsRef<[usize]>,
        mask_shape: impl AsRef<[usize]>,
        mut set_cells: impl FnMut(usize) -> Cells,
    ) -> Result<Self> {
        let (table_shape, mask_shape) = (table_shape.as_ref().to_vec(), mask_shape.as_ref().to_vec());
        let outline = device.zeros([])?;
        let (count, area) = (outline.broadcast(&table_shape)?.len(), outline.broadcast(&mask_shape)?.len());
        if table_shape.is_empty() || u32::try_from(area).is_err() {
            let message = format!(
                "a table needs an axis, and a mask under 2³² cells, but their shapes are {table_shape:?} and {mask_shape:?}"
            );
            return Err(Error::shape(message, &[&table_shape, &mask_shape]));
        }
        let mut cells_of = |mask: usize| {
            set_cells(mask).into_iter().map(move |cell| match cell < area {
                true => Ok(cell),
                false => Err(Error::argument(format!("mask {mask} sets cell {cell}, and has only {area} cells"))),
            })
        };
        let storage = match format {
            Format::Packed => {
                let width = area.div_ceil(16);
                let mut words = host_zeros(count.saturating_mul(width))?;
                for mask in 0..count {
                    cells_of(mask)
                        .try_for_each(|cell| cell.map(|cell| words[mask * width + cell / 16] |= 1 << (cell % 16)))?;
                }
                Storage::Packed(device.array_from_vec([count, width], words)?)
            }
            Format::Sparse => {
                let (mut offsets, mut cells) = (host_zeros(count + 1)?, Vec::new());
                for mask in 0..count {
                    cells_of(mask).try_for_each(|cell| cell.map(|cell| cells.push(cell as u32)))?;
                    cells[offsets[mask]..].sort_unstable();
                    offsets[mask + 1] = cells.len();
                }
                cells.shrink_to_fit();
                Storage::Sparse {
                    offsets: device.array_from_vec([count + 1], offsets)?,
                    cells: device.array_from_vec([cells.len()], cells)?,
                }
            }
        };
        Ok(Self { storage, table_shape, mask_shape, outline })
    }

    /// From dense masks, whose first `table_rank` axes are the table's. They pass through the host.
    ///
    /// # Errors
    /// If `dense` has fewer axes than that, and as [`Masks::from_cells`].
    pub fn from_dense(format: Format, dense: impl Operand<bool>, table_rank: usize) -> Result<Self> {
        let (dense, shape) = shaped(dense)?;
        let Some((table_shape, mask_shape)) = shape.split_at_checked(table_rank) else {
            return Err(Error::shape(
                format!("a table of rank {table_rank} does not fit masks of shape {shape:?}"),
                &[&shape],
            ));
        };
        let (device, area) = (dense.device()?, mask_shape.iter().product::<usize>());
        let cells = dense.run()?.to_vec()?;
        Self::from_cells(&device, format, table_shape, mask_shape, |mask| {
            cells[mask * area..][..area].iter().enumerate().filter_map(|(cell, is_set)| is_set.then_some(cell))
        })
    }

    /// The length of each axis that an index chooses along.
    pub fn table_shape(&self) -> &[usize] {
        &self.table_shape
    }

    /// The shape of one mask.
    pub fn mask_shape(&self) -> &[usize] {
        &self.mask_shape
    }

    /// The masks at these indices, one operand for each axis of the table: NumPy's `dense[i, j, ..]`.
    ///
    /// The indices broadcast, and the mask's axes follow theirs. One that is negative or too large is a fault.
    /// It is fastest where a mask, or failing that the whole result, has a multiple of 16 cells.
    pub fn lookup<'a, I: Integer, const N: usize>(&'a self, indices: [impl Operand<I> + 'a; N]) -> Expr<'a, bool> {
        checked(|| {
            if N != self.table_shape.len() {
                let message = format!("a table of shape {:?} cannot be looked up with {N} indices", self.table_shape);
                return Err(Error::shape(message, &[&self.table_shape]));
            }
            let (table, mut places) = (self.outline.broadcast(&self.table_shape)?, Expr::new(0));
            for (axis, index) in indices.into_iter().enumerate() {
                places = mask_lookup::on::<N>(places, cast::on::<usize, I>(index), axis, table.clone());
            }
            let (device, batch) = (self.outline.device(), places.shape()?.to_vec());
            let (count, area) = (batch.iter().product(), self.mask_shape.iter().product());
            let words = match &self.storage {
                Storage::Packed(words) => expand::packed_words::on(places.reshape([count]), words),
                Storage::Sparse { offsets, cells } => {
                    expand::sparse_words(device, places, [count, area], offsets, cells)
                }
            };
            Ok(expand::cells(device, words, [count, area]).reshape([&batch[..], &self.mask_shape].concat()))
        })
    }
}

/// Checks one axis's index, and adds it to a row-major place.
#[gather]
fn mask_lookup<const N: usize>(place: usize, index: usize, axis: usize, table: View<u8, N>) -> usize {
    let mut position = [0; N];
    position[axis] = index;
    let _ = table[position];
    place.wrapping_mul(table.shape()[axis]).wrapping_add(index)
}

/// This returns an error if a table is too large for memory, where `vec!` would abort the program.
fn host_zeros<T: Element + Default>(length: usize) -> Result<Vec<T>> {
    let mut zeros = Vec::new();
    zeros
        .try_reserve_exact(length)
        .map_err(|error| Error::argument(format!("the masks do not fit in memory: {error}")))?;
    zeros.resize(length, T::default());
    Ok(zeros)
}
