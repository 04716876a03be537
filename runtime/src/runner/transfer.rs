//! Copies an array to another device of this process.

use super::run;
use crate::backend::layout::Layout;
use crate::backend::status::Status;
use crate::backend::storage::Storage;
use crate::graph::node::Node;
use crate::{Device, Result};

/// The copy is dense, and is made even if the device is the array's own.
pub(crate) fn copied_to(layout: &Layout, device: &Device) -> Result<Layout> {
    let (source, ty) = (&layout.storage.device, &layout.storage.ty);
    if source == device || !layout.is_dense() {
        let dense = run(&Node::array(layout).all_components())?.remove(0);
        return if source == device { Ok(dense) } else { copied_to(&dense, device) };
    }
    if !source.is_host() && !device.is_host() {
        return copied_to(&copied_to(layout, &Device::CPU)?, device);
    }
    let storage = Storage::uninitialised(device, ty.clone(), layout.count())?;
    // SAFETY: the layout is dense, and the storage was just made with room for it. One of the two is on the host.
    unsafe {
        match device.card() {
            None => layout.read(storage.address as *mut u8)?,
            Some(card) => {
                Status::all_good([&layout.status])?;
                card.upload(storage.address, std::slice::from_raw_parts(layout.address() as *const _, storage.bytes))?;
            }
        }
    }
    Ok(Layout::dense(storage.into(), layout.shape.clone()))
}
