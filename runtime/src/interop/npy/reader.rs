//! Reads a `.npy` file in two steps: its header, and then its elements.

use std::fmt;
use std::fs::File;
use std::io::{self, Read};
use std::path::{Path, PathBuf};

use ndarray::{ArrayD, IxDyn, ShapeBuilder};
use ndarray_npy::ReadDataError;
use ndarray_npy::npy::header::Header;

use super::element::{CHUNK, NpyElement};
use super::header;
use crate::ground::host_memory::{make_room, out_of_memory};
use crate::{Error, Result};

/// A `.npy` file whose header has been read, and whose elements have not. Needs the feature `npy`.
///
/// [`Device::load_npy`](crate::Device::load_npy) is simpler. Use this to learn a file's dtype before choosing a type,
/// to read a member of an archive, or to read an array with more than six axes.
///
/// ```
/// # use kernelsmith::{NpyReader, prelude::*};
/// # let folder = tempfile::tempdir().unwrap();
/// # let path = folder.path().join("a.npy");
/// Device::auto()?.array([1, 2], &[0.5f32, 1.5])?.save_npy(&path)?;
/// let file = NpyReader::open(&path)?;
/// assert_eq!((file.dtype(), file.shape()), ("<f4", &[1, 2][..]));
/// assert_eq!(file.read::<f32>()?, ndarray::array![[0.5, 1.5]].into_dyn());
/// # Ok::<(), kernelsmith::Error>(())
/// ```
pub struct NpyReader<R> {
    path: PathBuf,
    source: R,
    header: Header,
    dtype: String,
    /// The number of bytes after the header. It is unknown for a pipe.
    data_bytes: Option<u64>,
}

impl NpyReader<File> {
    /// Opens a file or a pipe, and reads its header.
    ///
    /// # Errors
    /// [`Error::File`] if it cannot be opened, and as [`NpyReader::new`].
    pub fn open(path: impl AsRef<Path>) -> Result<Self> {
        let path = path.as_ref();
        let unreadable = |error| Error::file("read", path, error);
        let file = File::open(path).map_err(unreadable)?;
        let metadata = file.metadata().map_err(unreadable)?;
        Self::new(path, file, metadata.is_file().then_some(metadata.len()))
    }

    /// Some indices of the first axis, in row-major order. No other element is read.
    #[cfg(feature = "mpi")]
    pub(super) fn read_rows<T: NpyElement>(self, rows: std::ops::Range<usize>) -> Result<ArrayD<T>> {
        T::__decode(&mut io::empty(), &self.header, 0).map_err(|error| self.explain::<T>(error))?;
        let (count, length) = (self.checked_count(size_of::<T>())?, self.shape()[0]);
        let mut part = crate::Device::cpu().zeros([&[rows.len()], &self.shape()[1..]].concat())?.into_ndarray()?;
        let mut source = io::BufReader::new(&self.source);
        let mut read_run = |skipped: usize, mut run: ndarray::ArrayViewMut1<T>| {
            source.seek_relative((skipped * size_of::<T>()) as i64).map_err(|error| self.refusal(error))?;
            run.axis_chunks_iter_mut(ndarray::Axis(0), CHUNK).try_for_each(|mut chunk| {
                let mut bytes = (&mut source).take((chunk.len() * size_of::<T>()) as u64);
                let elements = T::__decode(&mut bytes, &self.header, chunk.len());
                chunk.assign(&ndarray::aview1(&elements.map_err(|error| self.explain::<T>(error))?));
                Result::Ok(())
            })
        };
        if !self.header.layout.is_fortran() {
            read_run(rows.start * (count / length), part.as_slice_mut().expect("it is new").into())?;
        } else if !part.is_empty() {
            for (number, column) in part.view_mut().reversed_axes().rows_mut().into_iter().enumerate() {
                read_run(if number == 0 { rows.start } else { length - rows.len() }, column)?;
            }
        }
        Ok(part)
    }
}

impl<R: Read> NpyReader<R> {
    /// Reads a header from any source of bytes. `name` is only used in errors.
    ///
    /// Give the source's `length` in bytes if you know it. A truncated source is then refused before any memory is
    /// set aside for its elements.
    ///
    /// ```
    /// # use kernelsmith::{NpyReader, prelude::*};
    /// # let folder = tempfile::tempdir().unwrap();
    /// # let path = folder.path().join("a.npy");
    /// # Device::auto()?.array([2], &[3u8, 4])?.save_npy(&path)?;
    /// let bytes = std::fs::read(&path).unwrap();
    /// let file = NpyReader::new("download", &bytes[..], Some(bytes.len() as u64))?;
    /// assert_eq!(file.read::<u8>()?.sum(), 7);
    /// # Ok::<(), kernelsmith::Error>(())
    /// ```
    ///
    /// # Errors
    /// [`Error::File`] if the header is not valid, is over 65,535 bytes long, or has a structured dtype.
    pub fn new(name: impl AsRef<Path>, mut source: R, length: Option<u64>) -> Result<Self> {
        let path = name.as_ref().to_owned();
        let (header, header_bytes) = header::read(&mut source).map_err(|reason| Error::file("read", &path, reason))?;
        let dtype = header.type_descriptor.as_string().cloned().unwrap_or_else(|| header.type_descriptor.to_string());
        Ok(Self { path, source, header, dtype, data_bytes: length.map(|length| length.saturating_sub(header_bytes)) })
    }

    /// The dtype as NumPy writes it. For example, `<f4` is a little-endian `f32`.
    pub fn dtype(&self) -> &str {
        &self.dtype
    }

    /// The shape that the header declares.
    pub fn shape(&self) -> &[usize] {
        &self.header.shape
    }

    /// Reads the elements into host memory. The array keeps the file's C or Fortran order.
    ///
    /// # Errors
    /// [`Error::File`] if the dtype is not `T`, the shape is too large to address, or the source does not hold exactly
    /// the elements of that shape. [`Error::OutOfMemory`] if they do not fit in memory.
    pub fn read<T: NpyElement>(mut self) -> Result<ArrayD<T>> {
        // Decoding no elements checks the dtype, on which the expected length depends.
        T::__decode(&mut io::empty(), &self.header, 0).map_err(|error| self.explain::<T>(error))?;
        let count = self.checked_count(size_of::<T>())?;
        let (mut elements, bytes) = (Vec::new(), count * size_of::<T>());
        make_room(bytes);
        elements.try_reserve_exact(count).map_err(|_| out_of_memory(bytes))?;
        while elements.len() < count {
            let chunk = CHUNK.min(count - elements.len());
            let mut source = (&mut self.source).take((chunk * size_of::<T>()) as u64);
            elements.extend(T::__decode(&mut source, &self.header, chunk).map_err(|error| self.explain::<T>(error))?);
        }
        // An archive also verifies its checksum at this last read.
        if io::copy(&mut (&mut self.source).take(1), &mut io::sink()).map_err(|error| self.refusal(error))? > 0 {
            return Err(self.refusal(format!("it has extra bytes after the elements of shape {:?}", self.shape())));
        }
        let shape = IxDyn(self.shape()).set_f(self.header.layout.is_fortran());
        ArrayD::from_shape_vec(shape, elements).map_err(|error| self.refusal(error))
    }

    /// The number of elements, once it is known that the shape can be addressed and that the source's length fits it.
    fn checked_count(&self, element_bytes: usize) -> Result<usize> {
        let shape = self.shape();
        // An axis of length 0 does not excuse the others, because they still determine the strides.
        let span = shape.iter().try_fold(element_bytes, |bytes, length| bytes.checked_mul(*length.max(&1)));
        if span.is_none_or(|bytes| isize::try_from(bytes).is_err()) {
            return Err(self.refusal(format!("its shape, {shape:?}, is too large to address")));
        }
        let count: usize = shape.iter().product();
        let needed = (count * element_bytes) as u64;
        match self.data_bytes {
            Some(held) if held != needed => {
                let cause = if held < needed { "it is truncated" } else { "it has extra bytes" };
                Err(self.refusal(format!("{cause}: shape {shape:?} needs {needed} bytes of data, and it holds {held}")))
            }
            _ => Ok(count),
        }
    }

    fn explain<T: NpyElement>(&self, error: ReadDataError) -> Error {
        self.refusal(match error {
            ReadDataError::WrongDescriptor(_) => format!("its dtype is '{}', and must be {}", self.dtype, T::__NAME),
            ReadDataError::MissingData => format!("it is truncated: it ends before shape {:?} is full", self.shape()),
            other => other.to_string(),
        })
    }

    fn refusal(&self, reason: impl ToString) -> Error {
        Error::file("read", &self.path, reason)
    }
}

impl<R> fmt::Debug for NpyReader<R> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "NpyReader({}, {}, {:?})", self.path.display(), self.dtype, self.header.shape)
    }
}
