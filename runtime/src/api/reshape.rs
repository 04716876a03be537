//! The same elements under another shape.

use crate::graph::reshape::{reshaped, stored_as};
use crate::{Element, Expr};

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
        Self::of_components(self.components.and_then(|mut components| reshaped(components.remove(0), shape.as_ref())))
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
        Expr::of_components(self.components.and_then(|mut components| {
            let shape = [&components[0].shape()[..], &[N]].concat();
            stored_as(components.remove(0), T::ty(), &shape)
        }))
    }
}
