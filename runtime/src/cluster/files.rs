//! The steps that ranks share when they read and write files. Those files' formats are in `interop/`.

use std::ops::Range;
use std::path::Path;

use super::distributor::{details, together};
use super::session::{PIECE_BYTES, sliced};
use super::spread::Cuts;
use crate::backend::layout::Layout;
use crate::backend::status::Status;
use crate::{Device, Result};

/// This rank's share of an evenly split axis.
pub fn own_rows(device: &Device, rows: usize) -> Range<usize> {
    Cuts::even(rows, device.ranks()).share(device.rank())
}

/// Fails on all ranks unless each has opened its file, and all have the same `purpose` for it.
pub fn all_opened<T>(device: &Device, file: Result<T>, purpose: impl FnOnce(&T) -> String) -> Result<T> {
    together(device, &file.as_ref().map(purpose).unwrap_or_default(), 0, |_| file)
}

/// Has rank 0 do some work, and gives all ranks its text or its error.
pub fn from_first_rank(device: &Device, purpose: &str, work: impl FnOnce() -> Result<String>) -> Result<String> {
    together(device, purpose, 0, |session| {
        let text = if session.rank == 0 { work()? } else { String::new() };
        Ok(String::from_utf8_lossy(&session.shared(text.as_bytes())?[0]).into_owned())
    })
}

/// Calls `write` on rank 0 with a dense array's elements, which come to its host a piece at a time.
pub fn stream_to_first_rank(
    layout: &Layout,
    path: &Path,
    write: impl FnOnce(&mut dyn Iterator<Item = Result<Layout>>) -> Result<()>,
) -> Result<()> {
    let purpose = format!("saves an array of shape {:?} to {path:?}", layout.shape);
    together(&layout.storage.device, &purpose, details(&[], std::slice::from_ref(layout)), |session| {
        Status::all_good([&layout.status])?;
        let (count, most) = (layout.count(), PIECE_BYTES / layout.storage.ty.size());
        let flat = layout.rearranged(|view| view.reshape(&[count]))?;
        let piece = |start: usize| session.on_first_rank(&sliced(&flat, 0, start..count.min(start + most))?);
        let mut pieces = (0..count).step_by(most).map(piece);
        if session.rank == 0 { write(&mut pieces) } else { pieces.try_for_each(|piece| piece.map(drop)) }
    })
}
