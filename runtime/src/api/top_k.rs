//! The best few values along an axis.

use crate::graph::sequential::select;
use crate::{Expr, Scalar};

impl<'a, T: Scalar> Expr<'a, T> {
    /// The `k` largest values along an axis, largest first, each with its index. Ties go to the lowest index.
    ///
    /// NaN counts as larger than any number, and the two zeros as equal, as in NumPy's `sort`. The result's
    /// shape has `k` at that axis, so `k` cannot be over the axis's length.
    ///
    /// ```
    /// # use kernelsmith::prelude::*;
    /// let scores = Device::auto()?.array([4], &[3, 9, 1, 9])?;
    /// let (values, indices) = Expr::new(&scores).top_k(3, 0).run()?;
    /// assert_eq!((values.to_vec()?, indices.to_vec()?), (vec![9, 9, 3], vec![1, 3, 0]));
    /// # Ok::<(), kernelsmith::Error>(())
    /// ```
    pub fn top_k(self, k: usize, axis: usize) -> Expr<'a, (T, usize)> {
        Expr::of_node(self.components.and_then(|values| select(values, k, axis, true)))
    }

    /// As [`Expr::top_k`], for the smallest values, smallest first. NaNs come last.
    pub fn bottom_k(self, k: usize, axis: usize) -> Expr<'a, (T, usize)> {
        Expr::of_node(self.components.and_then(|values| select(values, k, axis, false)))
    }
}
