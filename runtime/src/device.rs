//! Where arrays live and kernels run.

use std::fmt;
use std::sync::Arc;
use std::time::{Duration, Instant};

use crate::cuda::{Driver, Gpu};
use crate::data::layout::{Layout, checked_shape};
use crate::data::storage::Storage;
use crate::graph::node::Node;
use crate::{Array, Element, Error, Expr, Result};

/// A handle to the CPU, or to one stream of one GPU. Clones are the same device.
///
/// Each call of [`Device::cuda`] opens a stream of its own, and so is a different device.
///
/// ```
/// # use kernelsmith::prelude::*;
/// let device = Device::auto()?;
/// if let Some(reason) = device.why_no_gpu() {
///     println!("running on {device}: {reason}");
/// }
/// let a = device.array([2], &[1.5, 2.5])?;
/// assert_eq!(a.device(), &device);
/// # Ok::<(), kernelsmith::Error>(())
/// ```
#[derive(Clone)]
pub struct Device(Kind);

#[derive(Clone)]
enum Kind {
    /// With the reason that `auto` chose it.
    Cpu(Option<Arc<Error>>),
    Cuda(Arc<Gpu>),
}

/// Counts of what a GPU has done since it was opened. They stay zero on the CPU.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
#[non_exhaustive]
pub struct Statistics {
    /// Modules compiled by NVRTC.
    pub compiles: u64,
    /// Modules loaded from the cache on disk.
    pub disk_hits: u64,
    /// Modules given to the driver as PTX, because there was no machine code that it could run.
    pub ptx_loads: u64,
    /// Kernel launches.
    pub launches: u64,
}

impl Device {
    /// The first GPU if it is usable, and otherwise the CPU. [`Device::why_no_gpu`] gives the reason.
    ///
    /// Setting `KERNELSMITH_DEVICE` to `cpu`, `cuda` or `cuda:N` makes the choice instead.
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
            "" | "auto" => Ok(Self::cuda(0).unwrap_or_else(|reason| Self(Kind::Cpu(Some(Arc::new(reason)))))),
            "cpu" => Ok(Self::cpu()),
            "cuda" => Self::cuda(0),
            other => match other.strip_prefix("cuda:").and_then(|ordinal| ordinal.parse().ok()) {
                Some(ordinal) => Self::cuda(ordinal),
                None => Err(Error::Unavailable {
                    reason: format!("KERNELSMITH_DEVICE is {other:?}; it must be auto, cpu, cuda or cuda:N"),
                }),
            },
        }
    }

    /// The CPU, with as many threads as rayon's pool has.
    #[must_use]
    pub fn cpu() -> Self {
        Self(Kind::Cpu(None))
    }

    /// The GPU with this ordinal.
    ///
    /// # Errors
    /// [`Error::Unavailable`] if the driver, NVRTC or the card is missing.
    pub fn cuda(ordinal: usize) -> Result<Self> {
        Self::on(Driver::open(ordinal, None)?)
    }

    pub(crate) fn on(driver: Driver) -> Result<Self> {
        Ok(Self(Kind::Cuda(Arc::new(Gpu::new(driver)?))))
    }

    /// Why [`Device::auto`] fell back to the CPU, if it did.
    pub fn why_no_gpu(&self) -> Option<&Error> {
        if let Kind::Cpu(reason) = &self.0 { reason.as_deref() } else { None }
    }

    /// Whether this is a GPU.
    pub fn is_cuda(&self) -> bool {
        self.gpu().is_some()
    }

    pub(crate) fn gpu(&self) -> Option<&Arc<Gpu>> {
        if let Kind::Cuda(gpu) = &self.0 { Some(gpu) } else { None }
    }

    /// Copies row-major data to a new array on this device.
    ///
    /// # Errors
    /// If `data` does not have the shape's number of elements, or memory runs out.
    pub fn array<T: Element>(&self, shape: impl AsRef<[usize]>, data: &[T]) -> Result<Array<T>> {
        let shape = shape_for(shape.as_ref(), data.len())?;
        Ok(Array::new(Layout::dense(Storage::copied(self, data)?, shape)))
    }

    /// As [`Device::array`], but the CPU keeps the vector's memory and copies nothing.
    ///
    /// # Errors
    /// If `data` does not have the shape's number of elements, or memory runs out.
    pub fn array_from_vec<T: Element>(&self, shape: impl AsRef<[usize]>, data: Vec<T>) -> Result<Array<T>> {
        let shape = shape_for(shape.as_ref(), data.len())?;
        let storage = if self.is_cuda() { Storage::copied(self, &data)? } else { Storage::adopt(data) };
        Ok(Array::new(Layout::dense(storage, shape)))
    }

    /// An array whose bytes are all zero.
    ///
    /// # Errors
    /// If the shape is past the limits, or memory runs out.
    pub fn zeros<T: Element>(&self, shape: impl AsRef<[usize]>) -> Result<Array<T>> {
        let shape = checked_shape(shape.as_ref())?;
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
        self.array([], &[value])?.broadcast(shape)?.to_array()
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
        self.gpu().map_or(Ok(()), |gpu| gpu.synchronize())
    }

    /// How long `work` takes, with the wait for what it queued. Earlier work is finished first.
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
        let value = work()?;
        self.synchronize()?;
        Ok((value, start.elapsed()))
    }

    /// What this device has compiled and launched.
    #[must_use]
    pub fn statistics(&self) -> Statistics {
        self.gpu().map(|gpu| gpu.statistics()).unwrap_or_default()
    }

    pub(crate) fn require_same(&self, other: &Self) -> Result<()> {
        if self == other {
            Ok(())
        } else {
            Err(Error::MixedDevices { first: self.to_string(), second: other.to_string() })
        }
    }
}

pub(crate) fn shape_for(shape: &[usize], given: usize) -> Result<kernelsmith_codegen::geometry::Shape> {
    let checked = checked_shape(shape)?;
    match checked.iter().product::<usize>() {
        count if count == given => Ok(checked),
        count => Err(Error::shape(format!("shape {shape:?} has {count} elements, but {given} were given"), &[shape])),
    }
}

impl PartialEq for Device {
    fn eq(&self, other: &Self) -> bool {
        self.gpu().map(Arc::as_ptr) == other.gpu().map(Arc::as_ptr)
    }
}

impl Eq for Device {}

impl fmt::Display for Device {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.pad(self.gpu().map_or("cpu", |gpu| gpu.name()))
    }
}

impl fmt::Debug for Device {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "Device({self})")
    }
}
