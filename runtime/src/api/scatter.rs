//! Writes to places that data chooses.

use std::fmt;
use std::sync::Arc;

use super::operand::{Operands, Targets};
use crate::graph::node::{Components, Node};
use crate::graph::scatter::scattered;
use crate::kernel::registry::Registered;
use crate::{Expr, Indices, Operand, Result, Target, Value, runner};

/// Values and the indices that they go to, still without a target. [`scatter`] makes one that overwrites, and
/// [`Reduction::scatter`](crate::Reduction::scatter) one that combines.
///
/// An index picks an element or a whole row, by the target's first axes. The values broadcast to the indices'
/// shape followed by a row's, as in NumPy's `target[indices] = values`. Updates take effect in row-major order,
/// so every device gives the same bits. A negative index is out of range.
///
/// ```
/// # use kernelsmith::prelude::*;
/// #[reduction(identity = 0)]
/// fn total(a: u32, b: u32) -> u32 {
///     a + b
/// }
///
/// let device = Device::auto()?;
/// let (bins, mut counts) = (device.array([4], &[2, 0, 2, 2])?, device.zeros([3])?);
/// total::on(1).scatter(&bins).update(&mut counts)?;
/// assert_eq!(counts.to_vec()?, [1, 0, 3]);
/// # Ok::<(), kernelsmith::Error>(())
/// ```
#[derive(Clone)]
#[must_use = "nothing is written until `update` or `onto` is called"]
pub struct Scatter<'a, T> {
    indices: Result<Components>,
    axes: usize,
    rows: fn(Components, Arc<Node>) -> Result<Components>,
    values: Expr<'a, T>,
    function: Result<Option<&'static Registered>>,
    any_order: bool,
}

/// Overwrites a target at each index with its value. Where indices repeat, the last one wins. See [`Scatter`].
///
/// The members of a tuple may have rows of different shapes, so whole records are written at once.
///
/// ```
/// # use kernelsmith::prelude::*;
/// let device = Device::auto()?;
/// let (indices, rows) = (device.array([2], &[2, 0])?, device.array([2, 2], &[1, 2, 3, 4])?);
/// let mut table = device.zeros([3, 2])?;
/// scatter(&indices, &rows).update(&mut table)?;
/// assert_eq!(table.to_vec()?, [3, 4, 0, 0, 1, 2]);
/// # Ok::<(), kernelsmith::Error>(())
/// ```
pub fn scatter<'a, I: Indices, T: Value>(
    indices: impl Operand<I> + 'a,
    values: impl Operand<T> + 'a,
) -> Scatter<'a, T> {
    Scatter::new(Expr::new(indices), Expr::new(values), Ok(None), false)
}

impl<'a, T: Value> Scatter<'a, T> {
    pub(super) fn new<I: Indices>(
        indices: Expr<'a, I>,
        values: Expr<'a, T>,
        function: Result<Option<&'static Registered>>,
        any_order: bool,
    ) -> Self {
        let rows = |indices, outline| I::rows(Expr::of_components(Ok(indices)), Expr::of_node(Ok(outline))).components;
        Self { indices: indices.components, axes: I::AXES, rows, values, function, any_order }
    }

    /// Lets the updates of one element be combined in any order and any grouping, as
    /// [`Reduction::any_order`](crate::Reduction::any_order) does. The function must then be associative and
    /// commutative, and have its stated identity. An overwriting scatter still lets the last update win.
    ///
    /// ```
    /// # use kernelsmith::prelude::*;
    /// #[reduction(identity = 0.0)]
    /// fn total(a: f32, b: f32) -> f32 {
    ///     a + b
    /// }
    ///
    /// let device = Device::auto()?;
    /// let (bins, weights) = (device.array([3], &[1, 0, 1])?, device.array([3], &[0.5, 2.0, 0.25])?);
    /// let mut sums = device.zeros([2])?;
    /// total::on(&weights).scatter(&bins).any_order().update(&mut sums)?;
    /// assert_eq!(sums.to_vec()?, [2.0, 0.75]);
    /// # Ok::<(), kernelsmith::Error>(())
    /// ```
    pub fn any_order(self) -> Self {
        Self { any_order: true, ..self }
    }

    /// Writes to the target in place. The cost follows the number of updates, whatever the target's size.
    ///
    /// # Errors
    /// If shapes or devices do not agree, or memory runs out. A bad index, or any other
    /// [`Fault`](crate::Fault) in the indices or values, leaves the target as it was. It is reported once: here or,
    /// on a GPU, by the next read of the target. If the combining function itself fails, the target reports that
    /// until it is overwritten.
    pub fn update(self, mut target: impl Target<T>) -> Result<()> {
        let mut before = Operands::new();
        target.push_to(&mut before);
        let node = self.node(before.finish()?)?;
        runner::scatter_into(&node, &mut Targets::of(&mut target))
    }

    /// A copy of the target with the updates applied. Use it to check or explain a scatter, or inside
    /// [`iterate`](crate::iterate), where state is updated in place if nothing needs its old value.
    pub fn onto(self, target: impl Operand<T> + 'a) -> Expr<'a, T> {
        Expr::of_node(Operands::of(target).and_then(|target| self.node(target)))
    }

    fn node(self, target: Components) -> Result<Arc<Node>> {
        let check_rows = |outline| (self.rows)(self.indices?, outline);
        scattered(self.function?, self.any_order, self.axes, check_rows, self.values.components, target)
    }
}

impl<T> fmt::Debug for Scatter<'_, T> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_tuple("Scatter").field(&self.values).finish()
    }
}
