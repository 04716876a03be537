//! Opens devices, and makes arrays on them.

use std::sync::Arc;
use std::time::{Duration, Instant};

use crate::backend::layout::Layout;
use crate::backend::storage::Storage;
use crate::cuda::{Driver, Gpu, Handle};
use crate::graph::node::Node;
use crate::ground::shape::{checked_shape, shape_for};
use crate::runner::distributor;
use crate::{Array, Device, Element, Error, Expr, Result, Statistics};

impl Device {
    /// The first GPU if it is usable, and otherwise the CPU. [`Device::why_no_gpu`] gives the reason.
    ///
    /// Setting `KERNELSMITH_DEVICE` to `cpu`, `cuda` or `cuda:N` makes the choice instead.
    ///
    /// Every call gives the same device for as long as anything holds it, so their arrays mix. Each call
    /// keeps its own [`Statistics`], and its own faults for [`Device::synchronize`]. Work counts for the call
    /// that its first array came from.
    ///
    /// # Errors
    /// Only if that variable names a device that cannot be opened.
    pub fn auto() -> Result<Self> {
        let choice = std::env::var_os("KERNELSMITH_DEVICE").unwrap_or_default();
        let device = Self::named(&choice.to_string_lossy())?;
        let why_no_gpu = device.why_no_gpu().map(tracing::field::display);
        tracing::info!(target: "kernelsmith", %device, why_no_gpu, "chose a device");
        Ok(device)
    }

    fn named(name: &str) -> Result<Self> {
        match name {
            "" | "auto" => Ok(Self::shared(0).unwrap_or_else(|reason| Self::host(Some(reason)))),
            "cpu" => Ok(Self::cpu()),
            "cuda" => Self::shared(0),
            other => match other.strip_prefix("cuda:").and_then(|ordinal| ordinal.parse().ok()) {
                Some(ordinal) => Self::shared(ordinal),
                None => Err(Error::Unavailable {
                    reason: format!("KERNELSMITH_DEVICE is {other:?}; it must be auto, cpu, cuda or cuda:N"),
                }),
            },
        }
    }

    pub(crate) fn shared(ordinal: usize) -> Result<Self> {
        Gpu::shared(ordinal).map(Self::on)
    }

    /// The CPU, with as many threads as rayon's pool has.
    #[must_use]
    pub fn cpu() -> Self {
        Self::host(None)
    }

    /// The GPU with this ordinal.
    ///
    /// # Errors
    /// [`Error::Unavailable`] if the driver, NVRTC or the card is missing.
    pub fn cuda(ordinal: usize) -> Result<Self> {
        Gpu::new(Driver::open(ordinal, None)?).map(Self::on)
    }

    pub(crate) fn on(gpu: Arc<Gpu>) -> Self {
        Self::of_card(Arc::new(Handle::new(gpu)))
    }

    /// Whether this is a GPU, or a cluster's rank that computes on one.
    pub fn is_cuda(&self) -> bool {
        self.local().card().is_some()
    }

    /// Copies row-major data to a new array on this device.
    ///
    /// # Errors
    /// If `data` does not have the shape's number of elements, or memory runs out.
    pub fn array<T: Element>(&self, shape: impl AsRef<[usize]>, data: &[T]) -> Result<Array<T>> {
        let shape = shape_for(shape.as_ref(), data.len())?;
        self.on_every_rank(Storage::copied(self.local(), data).map(|storage| Layout::dense(storage, shape)))
    }

    /// As [`Device::array`], but the CPU keeps the vector's memory and copies nothing.
    ///
    /// On Linux, [`Device::array`] asks for huge pages, which a vector seldom has. They make random reads of a very
    /// large table faster.
    ///
    /// # Errors
    /// If `data` does not have the shape's number of elements, or memory runs out.
    pub fn array_from_vec<T: Element>(&self, shape: impl AsRef<[usize]>, data: Vec<T>) -> Result<Array<T>> {
        let shape = shape_for(shape.as_ref(), data.len())?;
        let storage = if self.is_cuda() { Storage::copied(self.local(), &data) } else { Ok(Storage::adopt(data)) };
        self.on_every_rank(storage.map(|storage| Layout::dense(storage, shape)))
    }

    /// Each rank of a cluster has been given all the elements, so it keeps them all.
    fn on_every_rank<T: Element>(&self, local: Result<Layout>) -> Result<Array<T>> {
        if let Some(cluster) = distributor(self) { cluster.replicated(self, local) } else { local }.map(Array::new)
    }

    /// An array whose numbers are all zero, and whose `bool`s are false. An enum holds its first variant, so an `Option`
    /// is `None`.
    ///
    /// # Errors
    /// If the shape is past the limits, or memory runs out.
    pub fn zeros<T: Element>(&self, shape: impl AsRef<[usize]>) -> Result<Array<T>> {
        let shape = checked_shape(shape.as_ref())?;
        if T::ty().holds_enum() {
            return self.full(shape, T::__ZERO);
        }
        if let Some(cluster) = distributor(self) {
            return cluster.zeros(self, T::ty(), shape).map(Array::new);
        }
        Ok(Array::new(Layout::dense(Storage::zeroed(self, T::ty(), shape.iter().product())?, shape)))
    }

    /// An array with `value` at every position.
    ///
    /// ```
    /// # use kernelsmith::prelude::*;
    /// assert_eq!(Device::auto()?.full([2, 2], 7)?.to_vec()?, [7; 4]);
    /// # Ok::<(), kernelsmith::Error>(())
    /// ```
    ///
    /// # Errors
    /// As [`Device::zeros`].
    pub fn full<T: Element>(&self, shape: impl AsRef<[usize]>, value: T) -> Result<Array<T>> {
        self.array([], &[value])?.broadcast(shape)?.to_split()
    }

    /// Each position's coordinate along `axis`. It takes no memory.
    ///
    /// ```
    /// # use kernelsmith::prelude::*;
    /// let columns = Device::auto()?.positions([2, 3], 1).run()?;
    /// assert_eq!(columns.to_vec()?, [0, 1, 2, 0, 1, 2]);
    /// # Ok::<(), kernelsmith::Error>(())
    /// ```
    pub fn positions(&self, shape: impl AsRef<[usize]>, axis: usize) -> Expr<'static, usize> {
        Expr::of_node(Node::positions(self, shape.as_ref(), axis))
    }

    /// Waits for all work on this device.
    ///
    /// # Errors
    /// The earliest fault that no read has reported yet.
    pub fn synchronize(&self) -> Result<()> {
        self.longest(Duration::ZERO).map(drop)
    }

    /// Waits for all work. A cluster's ranks must agree on a time, or a program that acts on it would part ways.
    fn longest(&self, time: Duration) -> Result<Duration> {
        match distributor(self) {
            Some(cluster) => cluster.synchronize(self, time),
            None => self.card().map_or(Ok(()), |card| card.synchronize()).map(|()| time),
        }
    }

    /// How long `work` takes, with the wait for what it queued. Earlier work is finished first. On a cluster, every
    /// rank gets the slowest one's time.
    ///
    /// ```
    /// # use kernelsmith::prelude::*;
    /// let device = Device::auto()?;
    /// let (columns, time) = device.time(|| device.positions([100], 0).run())?;
    /// println!("{} values in {time:?}", columns.len());
    /// # Ok::<(), kernelsmith::Error>(())
    /// ```
    ///
    /// # Errors
    /// Those of `work` and of [`Device::synchronize`].
    pub fn time<T, E: From<Error>>(&self, work: impl FnOnce() -> Result<T, E>) -> Result<(T, Duration), E> {
        self.synchronize()?;
        let start = Instant::now();
        let outcome = work().and_then(|value| Ok(self.local().synchronize().map(|()| value)?));
        let time = start.elapsed();
        let Some(cluster) = distributor(self) else { return Ok((outcome?, time)) };
        let failure =
            || Error::Cluster { reason: format!("rank {} has failed in the work that was timed", self.rank()) };
        let met = cluster.meet(self, "has done the work that is timed", outcome.is_err().then(failure));
        Ok((outcome?, met.and_then(|()| self.longest(time))?))
    }

    /// What this device has compiled and launched.
    #[must_use]
    pub fn statistics(&self) -> Statistics {
        let of_card = || self.card().map(|card| card.statistics()).unwrap_or_default();
        distributor(self).map_or_else(of_card, |cluster| cluster.statistics(self))
    }
}
