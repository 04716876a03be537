//! NumPy's `.npy` files.

use std::error::Error as AnyError;
use std::fs::File;
use std::io::{BufReader, BufWriter, Seek};
use std::path::Path;

use ndarray::{ArrayD, ArrayViewD};
use ndarray_npy::npy::header::Header;
use ndarray_npy::{ReadNpyError, ReadNpyExt, ReadableElement, WritableElement, WriteNpyExt};
use num_complex::Complex;

use crate::{Array, ArrayView, Device, Element, Error, Result};

type Attempt<T = ()> = Result<T, Box<dyn AnyError>>;

/// What a `.npy` file can hold: `bool`, an integer of a fixed width, `f32`, `f64`, or a `Complex` of those two.
/// Needs the feature `npy`. This trait is sealed.
pub trait NpyElement: Element + sealed::Format {}

mod sealed {
    use super::{ArrayD, ArrayViewD, Attempt, File};

    /// It keeps the file library's traits out of the public bounds.
    pub trait Format: Sized {
        fn read(file: &File) -> Attempt<ArrayD<Self>>;
        fn write(array: ArrayViewD<Self>, file: &File) -> Attempt;
    }
}

macro_rules! elements {
    ($($ty:ty),*) => {$(
        impl NpyElement for $ty {}

        impl sealed::Format for $ty {
            #[inline]
            fn read(file: &File) -> Attempt<ArrayD<Self>> {
                read(file, stringify!($ty))
            }

            #[inline]
            fn write(array: ArrayViewD<Self>, file: &File) -> Attempt {
                write(array, file)
            }
        }
    )*};
}
elements!(bool, u8, u16, u32, u64, i8, i16, i32, i64, f32, f64, Complex<f32>, Complex<f64>);

fn read<T: ReadableElement>(mut file: &File, name: &str) -> Attempt<ArrayD<T>> {
    let shape = Header::from_reader(&mut file).map_err(|error| format!("it is not a .npy file: {error}"))?.shape;
    // The reader allocates whatever the header asks for.
    if shape.iter().fold(1u64, |count, length| count.saturating_mul(*length as u64)) > file.metadata()?.len() {
        return Err(format!("it is too short for its shape, {shape:?}").into());
    }
    file.rewind()?;
    ArrayD::read_npy(BufReader::new(file)).map_err(|error| match error {
        ReadNpyError::WrongDescriptor(found) => format!("its dtype is {found}, and must be {name}").into(),
        other => other.into(),
    })
}

fn write<T: WritableElement>(array: ArrayViewD<T>, file: &File) -> Attempt {
    Ok(array.write_npy(BufWriter::new(file))?)
}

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
    /// [`Error::File`] if it cannot be read, its dtype is not `T`, or its rank is over 6. Or if memory runs out.
    pub fn load_npy<T: NpyElement>(&self, path: impl AsRef<Path>) -> Result<Array<T>> {
        let path = path.as_ref();
        let array = File::open(path).map_err(Into::into).and_then(|file| T::read(&file));
        self.array_from_ndarray(array.map_err(|reason| Error::file("read", path, reason))?).map_err(|error| match error
        {
            Error::Shape { message, .. } => Error::file("read", path, message),
            other => other,
        })
    }
}

impl<T: NpyElement> Array<T> {
    /// Writes a `.npy` file whole, or leaves what was there. Needs the feature `npy`.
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
        let attempt = || -> Attempt {
            let folder = std::path::absolute(path)?.parent().ok_or("it is not a file")?.to_owned();
            // Made with the usual permissions, which a temporary file would otherwise lack.
            let file = tempfile::Builder::new().make_in(folder, |path| File::create_new(path))?;
            T::write(ArrayViewD::from_shape(self.shape(), &elements)?, file.as_file())?;
            Ok(file.persist(path).map(drop)?)
        };
        attempt().map_err(|reason| Error::file("write", path, reason))
    }
}
