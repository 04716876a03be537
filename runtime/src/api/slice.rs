//! A range of one axis of an expression.

use std::ops::{Bound, RangeBounds};

use crate::graph::node::{Kind, Node};
use crate::ground::shape::range_within;
use crate::{Element, Error, Expr, Result, View, gather};

impl<'a, T: Element> Expr<'a, T> {
    /// The elements in a range of one axis.
    ///
    /// This costs nothing for an array or a view. Anything else is stored whole, and the range is read from there.
    ///
    /// ```
    /// # use kernelsmith::prelude::*;
    /// let columns = Device::auto()?.positions([2, 4], 1);
    /// assert_eq!(columns.slice_axis(1, 1..3).run()?.to_vec()?, [1, 2, 1, 2]);
    /// # Ok::<(), kernelsmith::Error>(())
    /// ```
    ///
    /// # Errors
    /// The expression fails if there is no such axis, or the range is not within it.
    pub fn slice_axis(&self, axis: usize, range: impl RangeBounds<usize>) -> Self {
        self.sliced(axis, (range.start_bound().cloned(), range.end_bound().cloned())).unwrap_or_else(Self::failed)
    }

    fn sliced(&self, axis: usize, bounds: (Bound<usize>, Bound<usize>)) -> Result<Self> {
        if let Kind::Array(layout) = &self.components.as_ref().map_err(Error::clone)?[0].node.kind {
            return Ok(Self::of_node(Ok(Node::array(&layout.clone().slice_axis(axis, bounds)?))));
        }
        let mut shape = self.shape()?.to_vec();
        let range = range_within(&shape, axis, bounds)?;
        let (rows, inner): (usize, usize) = (shape[..axis].iter().product(), shape[axis + 1..].iter().product());
        let (device, table) = (self.device()?, self.clone().reshape([rows, shape[axis] * inner]));
        let (start, width) = (range.start * inner, range.len() * inner);
        shape[axis] = range.len();
        let along = |columns, axis| device.positions([rows, columns], axis);
        let elements = if const { size_of::<T>() <= 8 } && width.is_multiple_of(RUN) {
            run_in_row::on(along(width / RUN, 0), start, along(width / RUN, 1), table).members()
        } else {
            element_in_row::on(along(width, 0), start, along(width, 1), table)
        };
        Ok(elements.reshape(shape))
    }
}

/// The CPU copies small elements several times faster in runs of this length than one at a time.
const RUN: usize = 16;

#[gather]
fn run_in_row<T: Element>(row: usize, start: usize, run: usize, table: View<T, 2>) -> [T; RUN] {
    let first = start + run * RUN;
    let mut elements = [table[[row, first]]; RUN];
    for offset in 1..RUN {
        elements[offset] = table[[row, first + offset]];
    }
    elements
}

#[gather]
fn element_in_row<T: Element>(row: usize, start: usize, column: usize, table: View<T, 2>) -> T {
    table[[row, start + column]]
}
