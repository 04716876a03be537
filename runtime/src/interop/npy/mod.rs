//! NumPy's `.npy` files.

mod checkpoint;
mod destination;
mod element;
mod header;
mod reader;
#[cfg(feature = "mpi")]
mod split;

use std::error::Error as AnyError;
use std::io::Write;
use std::path::Path;

pub use checkpoint::{Checkpoint, CheckpointWriter};
pub use element::NpyElement;
pub use reader::NpyReader;

use crate::ground::shape::checked_shape;
use crate::runner::Spreading;
use crate::{Array, ArrayView, Device, Error, Result};

/// A result whose error is a reason, to which the caller adds the file's name.
type Attempt<T = ()> = Result<T, Box<dyn AnyError>>;

impl Device {
    /// Reads a `.npy` file, in C or Fortran order and either byte order. Needs the feature `npy`.
    ///
    /// On a cluster the array is split, and each rank reads only its own rows. All ranks must give the same path.
    ///
    /// ```
    /// # use kernelsmith::prelude::*;
    /// # let folder = tempfile::tempdir().unwrap();
    /// # let path = folder.path().join("a.npy");
    /// let device = Device::auto()?;
    /// device.array([2, 2], &[1.0, 2.0, 3.0, 4.0])?.t().save_npy(&path)?;
    /// assert_eq!(device.load_npy::<f64>(&path)?.to_vec()?, [1.0, 3.0, 2.0, 4.0]);
    /// # Ok::<(), kernelsmith::Error>(())
    /// ```
    ///
    /// # Errors
    /// [`Error::File`] if it cannot be read, its dtype is not `T`, its length does not fit its shape, or that shape has
    /// over 6 axes or 2⁴⁰ elements. [`Error::OutOfMemory`] if the elements do not fit in memory.
    pub fn load_npy<T: NpyElement>(&self, path: impl AsRef<Path>) -> Result<Array<T>> {
        self.load_npy_as(path.as_ref(), Spreading::Split)
    }

    #[cfg_attr(not(feature = "mpi"), expect(unused_variables))]
    fn load_npy_as<T: NpyElement>(&self, path: &Path, spreading: Spreading) -> Result<Array<T>> {
        #[cfg(feature = "mpi")]
        if self.as_cluster().is_some() {
            return split::load(self, path, spreading);
        }
        let file = NpyReader::open(path)?;
        checked_shape(file.shape()).map_err(|error| Error::file("read", path, error))?;
        self.array_from_ndarray(file.read()?)
    }
}

impl<T: NpyElement> Array<T> {
    /// Writes a `.npy` file whole, or leaves what was there. Needs the feature `npy`.
    ///
    /// A file that is replaced keeps its mode, and a symbolic link is followed. A pipe or a device, such as
    /// `/dev/stdout`, is written directly, so a failure can leave it with part of the file.
    ///
    /// On a cluster, rank 0 writes the file. The other ranks send it their rows, 4 MiB at a time.
    ///
    /// # Errors
    /// [`Error::File`], or any fault in the work that the elements came from.
    pub fn save_npy(&self, path: impl AsRef<Path>) -> Result<()> {
        self.view().save_npy(path)
    }
}

impl<T: NpyElement> ArrayView<'_, T> {
    /// See [`Array::save_npy`].
    ///
    /// # Errors
    /// As [`Array::save_npy`].
    pub fn save_npy(&self, path: impl AsRef<Path>) -> Result<()> {
        #[cfg(feature = "mpi")]
        if self.device().as_cluster().is_some() {
            return split::save(self, path.as_ref());
        }
        let elements = self.host_slice()?;
        write::<T>(path.as_ref(), self.shape(), |sink| T::__encode(sink, &elements))
    }
}

fn write<T: NpyElement>(path: &Path, shape: &[usize], elements: impl FnOnce(&mut dyn Write) -> Attempt) -> Result<()> {
    let outcome = destination::write_to(path, |mut file| {
        T::__header(shape)?.write(&mut file)?;
        elements(&mut file)
    });
    // An error in getting the elements is not the file's.
    outcome.map_err(|reason| reason.downcast().map_or_else(|reason| Error::file("write", path, reason), |own| *own))
}
