//! What the examples need of NumPy's files beyond `load_npy` and `save_npy`.

// The examples write archives and pictures by the same rules as `save_npy`, whose code for this is not public.
#[path = "../runtime/src/interop/npy/destination.rs"]
mod destination;

use std::fs::File;
use std::io::{BufReader, BufWriter, Seek, Write};
use std::path::{Path, PathBuf};

use anyhow::{Context, Result, ensure};
use kernelsmith::prelude::*;
use kernelsmith::{NpyElement, NpyReader};
use ndarray::ArrayD;
use ndarray_npy::{WritableElement, WriteNpyExt};
use zip::write::SimpleFileOptions;
use zip::{CompressionMethod, ZipArchive, ZipWriter};

/// Reads an array that must have the axes that are named, such as `["m", "d"]`.
pub fn load<T: NpyElement>(device: &Device, path: &Path, axes: &[&str]) -> Result<Array<T>> {
    let array = device.load_npy(path)?;
    require_axes(array.shape(), axes).with_context(|| format!("cannot use {}", path.display()))?;
    Ok(array)
}

fn require_axes(shape: &[usize], axes: &[&str]) -> Result<()> {
    ensure!(shape.len() == axes.len(), "its shape is {shape:?}, and must be ({})", axes.join(", "));
    Ok(())
}

/// The elements of an array that was read from a file. Fortran order needs a copy, and ndarray's own methods would
/// abort the program if there were no memory for it.
pub fn into_row_major<T: Copy>(array: ArrayD<T>) -> Result<Vec<T>> {
    if array.is_standard_layout() {
        return Ok(array.into_raw_vec_and_offset().0);
    }
    let mut elements = Vec::new();
    elements.try_reserve_exact(array.len()).context("out of memory for a copy of the array in C order")?;
    array.iter().for_each(|element| elements.push(*element));
    Ok(elements)
}

/// A `.npz` file, which is a zip archive of `.npy` files.
pub struct Archive {
    path: PathBuf,
    members: ZipArchive<BufReader<File>>,
}

impl Archive {
    pub fn open(path: &Path) -> Result<Self> {
        let file = BufReader::new(File::open(path).with_context(|| format!("cannot open {}", path.display()))?);
        let members = ZipArchive::new(file).with_context(|| format!("{} is not a .npz file", path.display()))?;
        Ok(Self { path: path.into(), members })
    }

    /// Reads the array that NumPy saved under `name`, as [`load`] reads a file.
    pub fn load<T: NpyElement>(&mut self, device: &Device, name: &str, axes: &[&str]) -> Result<Array<T>> {
        let mut attempt = || {
            let index = [name, &format!("{name}.npy")].into_iter().find_map(|name| self.members.index_for_name(name));
            let member = self.members.by_index(index.context("the archive has no array of that name")?)?;
            let length = member.size();
            let file = NpyReader::new(self.path.join(name), member, Some(length))?;
            require_axes(file.shape(), axes)?;
            anyhow::Ok(device.array_from_ndarray(file.read::<T>()?)?)
        };
        attempt().with_context(|| format!("cannot use the array `{name}`"))
    }
}

/// Writes a file whole, or leaves what was there.
pub fn write_with(path: &Path, write: impl FnOnce(&mut BufWriter<&File>) -> Result<()>) -> Result<()> {
    let buffered = |file: &File| {
        let mut file = BufWriter::new(file);
        write(&mut file)?;
        anyhow::Ok(file.flush()?)
    };
    destination::write_to(path, buffered).with_context(|| format!("cannot write {}", path.display()))
}

/// Adds an array to a `.npz` archive, uncompressed as `numpy.savez` leaves it.
pub fn add_to_archive<T: Element + WritableElement>(
    archive: &mut ZipWriter<impl Write + Seek>,
    name: &str,
    array: Array<T>,
) -> Result<()> {
    let options = SimpleFileOptions::default().compression_method(CompressionMethod::Stored).large_file(true);
    archive.start_file(format!("{name}.npy"), options)?;
    Ok(array.into_ndarray()?.write_npy(BufWriter::new(archive))?)
}
