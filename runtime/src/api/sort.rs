//! Values in the order of their keys.

use super::operand::Operands;
use crate::graph::sequential::sorted;
use crate::{Expr, Operand, Scalar, Value};

impl<'a, T: Value> Expr<'a, T> {
    /// These values, in the rising order of their keys along an axis. The two shapes broadcast together.
    ///
    /// The sort is stable: values with equal keys keep their order. As in NumPy, NaN counts as larger than any number,
    /// all NaNs as equal, and the two zeros as equal. No bit of a value changes.
    ///
    /// The values may be a tuple, and may include the keys. `sort` and `argsort` in `kernelsmith_kernels::sort` are this
    /// method, with the keys themselves and with their positions as the values.
    ///
    /// ```
    /// # use kernelsmith::prelude::*;
    /// let device = Device::auto()?;
    /// let (ages, initials) = (device.array([4], &[41, 7, 41, 19])?, device.array([4], b"WXYZ")?);
    /// let (ages, initials) = Expr::new((&ages, &initials)).sort_by_key(&ages, 0).run()?;
    /// assert_eq!((ages.to_vec()?, initials.to_vec()?), (vec![7, 19, 41, 41], b"XZWY".to_vec()));
    /// # Ok::<(), kernelsmith::Error>(())
    /// ```
    ///
    /// # Errors
    /// The expression fails if the shapes do not broadcast, or if there is no such axis.
    pub fn sort_by_key<K: Scalar>(self, keys: impl Operand<K> + 'a, axis: usize) -> Self {
        Self::of_node(self.components.and_then(|values| sorted(values, Operands::of(keys)?, axis)))
    }
}
