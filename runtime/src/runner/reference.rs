//! Runs a graph on the reference backend, wherever its arrays are.

use std::collections::hash_map::Entry;

use rustc_hash::FxHashMap;

use super::{Layouts, on_one_device, take_results};
use crate::backend::Backend;
use crate::backend::layout::Layout;
use crate::graph::node::Component;
use crate::ground::host_memory::HostMemory;
use crate::planner::{Planned, Target, device_of};
use crate::program::{Arguments, Interpreter};
use crate::reference::Reference;
use crate::{Device, Result};

/// The results are on the CPU.
pub(crate) fn reference(roots: &[Component]) -> Result<Layouts> {
    run_on(Reference::default(), &on_one_device(roots)?)
}

/// It plans anew each time, so that it also stands as a check of the cache of programs.
pub(crate) fn run_on(mut backend: impl Backend, roots: &[Component]) -> Result<Layouts> {
    device_of(roots)?;
    let Planned { program, structure } = Planned::new(roots, Target::Reference)?;
    let layouts: Vec<_> = structure.arrays.iter().map(|array| array.layout).collect();
    Layout::wait_for(&layouts)?;
    let mut copies = FxHashMap::default();
    let arrays = layouts.iter().map(|layout| on_host(layout, &mut copies)).collect::<Result<Vec<_>>>()?;
    let mut interpreter =
        Interpreter::new(&program, Arguments { arrays: &arrays, values: &structure.values, targets: &[] });
    let mut memos: Vec<_> = (0..program.pass_count).map(|_| None).collect();
    // SAFETY: these are the graph's own arguments, or copies of them, in host memory.
    unsafe { interpreter.run(&Device::CPU, &mut backend, &mut memos)? };
    let mut results = Layouts::new();
    take_results(&program, &mut interpreter, &mut results);
    Ok(results)
}

/// The address of an array in host memory. `copies` keeps those of a GPU's storages, by their address
/// and size there.
fn on_host(layout: &Layout, copies: &mut FxHashMap<(u64, usize), HostMemory>) -> Result<u64> {
    let storage = &layout.storage;
    let Some(card) = storage.device.card() else { return Ok(layout.address()) };
    let copy = match copies.entry((storage.address, storage.bytes)) {
        Entry::Occupied(known) => known.into_mut(),
        Entry::Vacant(place) => {
            let copy = HostMemory::new(storage.bytes)?;
            // SAFETY: the copy is as large as the storage.
            unsafe { card.read(storage.address, copy.pointer(), storage.bytes, &layout.status)? };
            place.insert(copy)
        }
    };
    Ok(layout.address_from(copy.pointer() as u64))
}
