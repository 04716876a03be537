//! The same elements under another shape.

use kernelsmith_codegen::types::Type;
use smallvec::smallvec;

use super::node::{Kind, Lane, LaneList, Node};
use crate::data::layout::checked_shape;
use crate::{Element, Error, Expr, Result};

impl<'a, T: Element> Expr<'a, T> {
    /// The same elements, in row-major order, under another shape.
    ///
    /// This costs nothing for a contiguous array. Anything else is stored, so what follows is another pass.
    ///
    /// ```
    /// # use kernelsmith::prelude::*;
    /// let table = Device::auto()?.positions([6], 0).reshape([2, 3]).run()?;
    /// assert_eq!(table.t().to_vec()?, [0, 3, 1, 4, 2, 5]);
    /// # Ok::<(), kernelsmith::Error>(())
    /// ```
    pub fn reshape(self, shape: impl AsRef<[usize]>) -> Self {
        Self::of_lanes(self.lanes.and_then(|mut lanes| reshaped(lanes.remove(0), shape.as_ref())))
    }
}

impl<'a, T: Element, const N: usize> Expr<'a, [T; N]> {
    /// The members of each fixed array, along a new last axis. With this a kernel can make several
    /// neighbouring elements at once. The result is stored, so what follows is another pass.
    ///
    /// ```
    /// # use kernelsmith::prelude::*;
    /// #[elementwise]
    /// fn digits(number: u8) -> [u8; 2] {
    ///     [number / 10, number % 10]
    /// }
    ///
    /// let numbers = Device::auto()?.array([2], &[42, 7])?;
    /// assert_eq!(digits::on(&numbers).members().run()?.to_vec()?, [4, 2, 0, 7]);
    /// # Ok::<(), kernelsmith::Error>(())
    /// ```
    pub fn members(self) -> Expr<'a, T> {
        Expr::of_lanes(self.lanes.and_then(|mut lanes| {
            let shape = [&lanes[0].shape()[..], &[N]].concat();
            stored_as(lanes.remove(0), T::ty(), &shape)
        }))
    }
}

fn reshaped(lane: Lane, shape: &[usize]) -> Result<LaneList> {
    let given = lane.shape();
    if checked_shape(shape)?.iter().product::<usize>() != given.iter().product() {
        let message = format!("cannot reshape {given:?} to {shape:?}, which has another number of elements");
        return Err(Error::shape(message, &[given, shape]));
    }
    match &lane.node.kind {
        _ if given[..] == *shape => Ok(smallvec![lane]),
        Kind::Array(layout) if layout.is_dense() => Ok(Node::array(&layout.clone().reshape(shape)?).all_lanes()),
        _ => stored_as(lane.clone(), lane.ty().clone(), shape),
    }
}

fn stored_as(lane: Lane, ty: Type, shape: &[usize]) -> Result<LaneList> {
    let source = if let Kind::Reshape = lane.node.kind { lane.node.inputs[0].clone() } else { lane };
    Ok(Node::computed(Kind::Reshape, smallvec![source], smallvec![(ty, checked_shape(shape)?)])?.all_lanes())
}
