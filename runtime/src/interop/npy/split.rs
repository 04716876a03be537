//! Reads and writes a cluster's arrays, with no rank holding the whole.

use std::path::Path;

use super::{NpyElement, NpyReader};
use crate::cluster::files::{all_opened, own_rows, stream_to_first_rank};
use crate::ground::shape::checked_shape;
use crate::runner::{Spreading, distributor};
use crate::{Array, ArrayView, Device, Error, Result};

pub fn load<T: NpyElement>(device: &Device, path: &Path, spreading: Spreading) -> Result<Array<T>> {
    // Opening a pipe would wait for a writer, and reading it would take the other ranks' bytes.
    let file = match path.metadata().is_ok_and(|metadata| !metadata.is_file() && !metadata.is_dir()) {
        true => Err(Error::file("read", path, "the ranks of a cluster cannot share a pipe or a device")),
        false => NpyReader::open(path),
    };
    let file = file.and_then(|file| {
        checked_shape(file.shape()).map_err(|error| Error::file("read", path, error))?;
        Ok(file)
    });
    let file = all_opened(device, file, |file| format!("reads {path:?}, of shape {:?}", file.shape()))?;
    let (cluster, local) = (distributor(device).expect("it is a cluster"), device.local());
    let layout = |elements: Result<_>| Ok(local.array_from_ndarray::<T, _>(elements?)?.layout);
    match file.shape().first().copied().filter(|_| spreading == Spreading::Split) {
        None | Some(0 | 1) => cluster.replicated(device, layout(file.read())),
        Some(rows) => cluster.joined(device, layout(file.read_rows(own_rows(device, rows)))),
    }
    .map(Array::new)
}

pub fn save<T: NpyElement>(view: &ArrayView<T>, path: &Path) -> Result<()> {
    if !view.layout.is_dense() {
        return save(&view.to_array()?.view(), path);
    }
    stream_to_first_rank(&view.layout, path, |pieces| {
        super::write::<T>(path, view.shape(), |sink| {
            for piece in pieces {
                T::__encode(sink, &ArrayView::<T>::new(piece?).host_slice()?)?;
            }
            Ok(())
        })
    })
}
