//! How arrays lie on a cluster's ranks. Any other device counts as a cluster of one, so one program serves both.

use crate::graph::node::Node;
use crate::runner::{Spreading, distributor};
use crate::{Array, ArrayView, Device, Element, Error, Result};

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
    /// If a part has no axes, the parts' other axes differ, a part holds a fault, or memory runs out.
    pub fn array_from_part<T: Element>(&self, part: Array<T>) -> Result<Array<T>> {
        let part = match part.ndim() {
            0 => Err(Error::shape("a part of an array needs an axis to be joined along, and has shape []", &[&[]])),
            _ if part.device() == self.local() => Ok(part),
            _ => part.to_device(self.local()),
        };
        match distributor(self) {
            Some(cluster) => cluster.joined(self, part.map(|part| part.layout)).map(Array::new),
            None => part,
        }
    }
}

impl<T: Element> Array<T> {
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
