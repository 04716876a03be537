//! Reads and writes a cluster's arrays, with no rank holding the whole.

use std::path::Path;

use super::{NpyElement, NpyReader};
use crate::cluster::files::{all_opened, own_rows, stream_to_first_rank};
use crate::ground::shape::checked_shape;
use crate::runner::distributor;
use crate::{Array, ArrayView, Device, Error, Result};

pub fn load<T: NpyElement>(device: &Device, path: &Path) -> Result<Array<T>> {
    let file = NpyReader::open(path).and_then(|file| {
        checked_shape(file.shape()).map_err(|error| Error::file("read", path, error))?;
        Ok(file)
    });
    let file = all_opened(device, file, |file| format!("reads a file of shape {:?}", file.shape()))?;
    let (cluster, local) = (distributor(device).expect("it is a cluster"), device.local());
    let layout = |elements: Result<_>| Ok(local.array_from_ndarray::<T, _>(elements?)?.layout);
    match file.shape().first().copied() {
        None | Some(0 | 1) => cluster.replicated(device, layout(file.read())),
        Some(rows) => cluster.joined(device, layout(file.read_rows(own_rows(device, rows)))),
    }
    .map(Array::new)
}

pub fn save<T: NpyElement>(view: &ArrayView<T>, path: &Path) -> Result<()> {
    if !view.layout.is_dense() {
        return save(&view.to_array()?.view(), path);
    }
    stream_to_first_rank(&view.layout, |pieces| {
        super::write::<T>(path, view.shape(), |sink| {
            for piece in pieces {
                T::__encode(sink, &ArrayView::<T>::new(piece?).host_slice()?)?;
            }
            Ok(())
        })
    })
}
