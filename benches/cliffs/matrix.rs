//! One input in a given layout, both as Kernelsmith views it and as a plain loop reads it.

use kernelsmith::Result;
use kernelsmith::prelude::*;

use crate::cell::Layout;
use crate::items::Item;

/// The distance between neighbours in a row is this value when it is not a constant.
pub const ANY_STEP: usize = usize::MAX;

#[derive(Clone, Copy)]
pub struct Matrix<'a, T> {
    data: &'a [T],
    pub rows: usize,
    pub columns: usize,
    pub layout: Layout,
}

pub fn stored_shape(layout: Layout, [rows, columns]: [usize; 2]) -> Vec<usize> {
    match layout {
        Layout::Dense => vec![rows, columns],
        Layout::Transposed => vec![columns, rows],
        Layout::Stepped => vec![rows, 2 * columns],
        Layout::Interleaved => vec![rows, columns, 3],
        Layout::Row => vec![1, columns],
        Layout::Column => vec![rows, 1],
    }
}

impl<'a, T: Item> Matrix<'a, T> {
    /// The data must fill the [`stored_shape`].
    pub fn new(data: &'a [T], layout: Layout, [rows, columns]: [usize; 2]) -> Self {
        Self { data, rows, columns, layout }
    }

    pub fn view(self, device: &Device) -> Result<ArrayView<'a, T>> {
        let shape = [self.rows, self.columns];
        let stored = device.view(stored_shape(self.layout, shape), self.data)?;
        match self.layout {
            Layout::Dense => Ok(stored),
            Layout::Transposed => Ok(stored.t()),
            Layout::Stepped => stored.step_axis(1, 2),
            Layout::Interleaved => stored.index_axis(2, 0),
            Layout::Row | Layout::Column => stored.broadcast(shape),
        }
    }

    /// Gives the matrix as one long row, if each row starts where the last one ends.
    pub fn flattened(self) -> Self {
        match self.layout {
            Layout::Transposed | Layout::Row | Layout::Column => self,
            _ => Self { rows: 1, columns: self.rows * self.columns, ..self },
        }
    }

    /// Gives the dense matrix of which this one is the transpose.
    pub fn untransposed(self) -> Self {
        Self::new(self.data, Layout::Dense, [self.columns, self.rows])
    }

    #[inline(always)]
    fn offset<const STEP: usize>(self, row: usize, column: usize) -> usize {
        match STEP {
            ANY_STEP => row + column * self.rows,
            0 => row,
            1 if self.layout == Layout::Row => column,
            _ => (row * self.columns + column) * STEP,
        }
    }

    /// `STEP` must be the layout's distance between neighbours in a row.
    #[inline(always)]
    pub fn at<const STEP: usize>(self, row: usize, column: usize) -> T {
        self.data[self.offset::<STEP>(row, column)]
    }

    /// Reads part of a row, with one bounds check for all of it so that the caller's loop can vectorise.
    #[inline(always)]
    pub fn run<const STEP: usize>(self, row: usize, first: usize, length: usize) -> impl Iterator<Item = T> {
        let (start, step) = (self.offset::<STEP>(row, first), if STEP == ANY_STEP { self.rows } else { STEP });
        assert!(length == 0 || start + (length - 1) * step < self.data.len());
        // SAFETY: the offsets rise with the index, and the last one was checked above.
        (0..length).map(move |index| unsafe { *self.data.get_unchecked(start + index * step) })
    }
}
