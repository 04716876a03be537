//! NumPy's `.npy` files.

mod destination;
mod element;
mod header;
mod reader;

use std::error::Error as AnyError;
use std::path::Path;

pub use element::NpyElement;
pub use reader::NpyReader;

use crate::ground::shape::checked_shape;
use crate::{Array, ArrayView, Device, Error, Result};

/// A result whose error is a reason, to which the caller adds the file's name.
type Attempt<T = ()> = Result<T, Box<dyn AnyError>>;

impl Device {
    /// Reads a `.npy` file, in C or Fortran order and either byte order. Needs the feature `npy`.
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
        let file = NpyReader::open(&path)?;
        checked_shape(file.shape()).map_err(|error| Error::file("read", path.as_ref(), error))?;
        self.array_from_ndarray(file.read()?)
    }
}

impl<T: NpyElement> Array<T> {
    /// Writes a `.npy` file whole, or leaves what was there. Needs the feature `npy`.
    ///
    /// A file that is replaced keeps its mode, and a symbolic link is followed. A pipe or a device, such as
    /// `/dev/stdout`, is written directly, so a failure can leave it with part of the file.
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
        let (path, elements) = (path.as_ref(), self.host_slice()?);
        destination::write_to(path, |mut file| T::__encode(&mut file, self.shape(), &elements))
            .map_err(|reason| Error::file("write", path, reason))
    }
}
