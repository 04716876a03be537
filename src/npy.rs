//! What the examples need of NumPy's files beyond `load_npy` and `save_npy`.

use std::fs::File;
use std::io::{BufReader, BufWriter};
use std::path::Path;

use anyhow::{Context, Result, anyhow, ensure};
use kernelsmith::NpyElement;
use kernelsmith::prelude::*;
use ndarray::ArrayD;
use ndarray_npy::npy::header::Header;
use ndarray_npy::{NpzReader, ReadNpyError, ReadNpzError, ReadableElement};

fn open(path: &Path) -> Result<BufReader<File>> {
    Ok(BufReader::new(File::open(path).with_context(|| format!("cannot open {}", path.display()))?))
}

fn explain<T>(error: ReadNpyError) -> anyhow::Error {
    match error {
        ReadNpyError::WrongDescriptor(found) => {
            anyhow!("its dtype is {found}, and must be {}", std::any::type_name::<T>())
        }
        other => anyhow!("{other}"),
    }
}

/// The dtype as NumPy writes it, such as `'<f4'`.
pub fn dtype(path: &Path) -> Result<String> {
    let header =
        Header::from_reader(&mut open(path)?).with_context(|| format!("{} is not a .npy file", path.display()))?;
    // The reader allocates whatever the header asks for.
    let count = header.shape.iter().fold(1u64, |count, length| count.saturating_mul(*length as u64));
    ensure!(count <= path.metadata()?.len(), "{} is too short for its shape, {:?}", path.display(), header.shape);
    Ok(header.type_descriptor.to_string())
}

/// For a file that may have more axes than a device array can.
pub fn read<T: ReadableElement>(path: &Path) -> Result<ArrayD<T>> {
    dtype(path)?;
    ndarray_npy::read_npy(path).map_err(explain::<T>).with_context(|| format!("cannot read {}", path.display()))
}

/// Reads an array with the axes that are named, such as `["m", "d"]`.
pub fn load<T: NpyElement>(device: &Device, path: &Path, axes: &[&str]) -> Result<Array<T>> {
    with_axes(device.load_npy(path)?, axes).with_context(|| format!("cannot use {}", path.display()))
}

fn with_axes<T: Element>(array: Array<T>, axes: &[&str]) -> Result<Array<T>> {
    ensure!(array.ndim() == axes.len(), "its shape is {:?}, and must be ({})", array.shape(), axes.join(", "));
    Ok(array)
}

pub struct Archive(NpzReader<BufReader<File>>);

impl Archive {
    pub fn open(path: &Path) -> Result<Self> {
        NpzReader::new(open(path)?).map(Self).with_context(|| format!("{} is not a .npz file", path.display()))
    }

    pub fn load<T: ReadableElement + Element>(
        &mut self,
        device: &Device,
        name: &str,
        axes: &[&str],
    ) -> Result<Array<T>> {
        let array = self.0.by_name(name).map_err(|error| match error {
            ReadNpzError::Npy(error) => explain::<T>(error),
            other => anyhow!("{other}"),
        });
        array
            .and_then(|array: ArrayD<T>| with_axes(device.array_from_ndarray(array)?, axes))
            .with_context(|| format!("cannot use the array `{name}`"))
    }
}

/// Writes a file whole, or leaves what was there.
pub fn write_with(path: &Path, write: impl FnOnce(BufWriter<&File>) -> Result<()>) -> Result<()> {
    let attempt = || {
        let folder = std::path::absolute(path)?.parent().context("it is not a file")?.to_owned();
        // Made with the usual permissions, which a temporary file would otherwise lack.
        let file = tempfile::Builder::new().make_in(folder, |path| File::create_new(path))?;
        write(BufWriter::new(file.as_file()))?;
        anyhow::Ok(file.persist(path).map(drop)?)
    };
    attempt().with_context(|| format!("cannot write {}", path.display()))
}
