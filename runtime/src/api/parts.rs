//! How arrays lie on a cluster's ranks. Any other device counts as a cluster of one, so one program serves both.

use crate::graph::node::Node;
use crate::runner::{Spreading, distributor};
use crate::{Array, ArrayView, Device, Element, Error, Expr, Result, elementwise};

impl Device {
    /// This process's number in a cluster, counting from 0.
    pub fn rank(&self) -> usize {
        self.as_cluster().map_or(0, |ranks| ranks.rank)
    }

    /// How many processes a cluster has. Any other device has 1.
    pub fn ranks(&self) -> usize {
        self.as_cluster().map_or(1, |ranks| ranks.count)
    }

    /// The CPU or the GPU that this rank of a cluster computes on. Any other device gives itself.
    pub fn local(&self) -> &Self {
        self.as_cluster().map_or(self, |ranks| &ranks.local)
    }

    /// Joins each rank's rows into one split array, in the order of the ranks. Any rank may have no rows.
    ///
    /// A part that is on the [local](Self::local) device is not copied.
    ///
    /// ```
    /// # use kernelsmith::prelude::*;
    /// let device = Device::auto()?;
    /// let numbers = device.array_from_part(device.local().full([2], device.rank())?)?;
    /// assert_eq!(numbers.shape(), [2 * device.ranks()]);
    /// # Ok::<(), kernelsmith::Error>(())
    /// ```
    ///
    /// # Errors
    /// If a part has no axes, is a cluster's array or holds a fault, if the parts' other axes differ, or if memory runs out.
    pub fn array_from_part<T: Element>(&self, part: Array<T>) -> Result<Array<T>> {
        let part = match part.ndim() {
            0 => Err(Error::shape("a part of an array needs an axis to be joined along, and has shape []", &[&[]])),
            _ if part.device().as_cluster().is_some() => Err(Error::argument(
                "a part must be one rank's own, and this is a cluster's array; make it on `device.local()`",
            )),
            _ if part.device() == self.local() => Ok(part),
            _ => part.to_device(self.local()),
        };
        match distributor(self) {
            Some(cluster) => cluster.joined(self, part.map(|part| part.layout)).map(Array::new),
            None => part,
        }
    }
}

impl<T: Element> Expr<'_, T> {
    /// The same values, which every rank of a cluster is given whole. On any other device it does nothing.
    ///
    /// It is [`Array::to_replicated`] for the inside of a loop or of a larger expression.
    ///
    /// ```
    /// # use kernelsmith::prelude::*;
    /// # #[reduction(identity = 0.0)] fn total(a: f32, b: f32) -> f32 { a + b }
    /// let device = Device::auto()?;
    /// let (matrix, start) = (device.full([3, 3], 1f32)?, device.array([3], &[1.0, 0.0, 0.0])?);
    /// let power = iterate(2, &start, |v, _| total::on(&matrix * v).axis(1).to_replicated());
    /// assert_eq!(power.run()?.to_vec()?, [3.0; 3]);
    /// # Ok::<(), kernelsmith::Error>(())
    /// ```
    pub fn to_replicated(self) -> Self {
        #[elementwise]
        fn to_replicated<T: Element>(value: T) -> T {
            value
        }
        if self.device().is_ok_and(|device| device.as_cluster().is_some()) { to_replicated::on(self) } else { self }
    }
}

impl<T: Element> Array<T> {
    /// Whether it is a cluster's array of which each rank holds only its own rows. No other rank takes part.
    pub fn is_split(&self) -> bool {
        distributor(self.device()).is_some_and(|cluster| cluster.is_split(&self.layout))
    }

    /// The rows that this rank holds, on its [local](Device::local) device, and the number of the first of them.
    ///
    /// That is the whole array unless it is split. No other rank takes part, and nothing is copied.
    pub fn part(&self) -> (usize, ArrayView<'_, T>) {
        let Some(cluster) = distributor(self.device()) else { return (0, self.view()) };
        let (first, rows) = cluster.part(&self.layout);
        (first, ArrayView::new(rows))
    }

    /// A copy of which each rank holds an equal share of the rows. On any other device than a cluster, it is a plain copy.
    ///
    /// # Errors
    /// If memory runs out.
    pub fn to_split(&self) -> Result<Self> {
        self.view().to_split()
    }

    /// A copy that every rank holds whole. On any other device than a cluster, it is a plain copy.
    ///
    /// # Errors
    /// If memory runs out.
    pub fn to_replicated(&self) -> Result<Self> {
        self.view().to_replicated()
    }
}

impl<T: Element> ArrayView<'_, T> {
    /// See [`Array::to_split`].
    ///
    /// # Errors
    /// If memory runs out.
    pub fn to_split(&self) -> Result<Array<T>> {
        self.spread(Spreading::Split)
    }

    /// See [`Array::to_replicated`].
    ///
    /// # Errors
    /// If memory runs out.
    pub fn to_replicated(&self) -> Result<Array<T>> {
        self.spread(Spreading::Replicated)
    }

    fn spread(&self, spreading: Spreading) -> Result<Array<T>> {
        let Some(cluster) = distributor(self.device()) else { return self.to_array() };
        let roots = Node::array(&self.layout).all_components();
        Ok(Array::new(cluster.run(self.device(), &roots, Some(spreading))?.remove(0)))
    }
}
