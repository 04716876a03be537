//! Runs a graph on the reference backend, wherever its arrays are.

use std::collections::hash_map::Entry;

use rustc_hash::FxHashMap;

use super::{Layouts, on_one_device, take_results};
use crate::backend::layout::Layout;
use crate::backend::{Backend, Memo};
use crate::graph::node::Component;
use crate::ground::host_memory::HostMemory;
use crate::planner::{Planned, Target, device_of};
use crate::program::{Arguments, Interpreter};
use crate::reference::Reference;
use crate::{Device, Result};

/// The results are on the CPU.
pub(crate) fn reference(roots: &[Component]) -> Result<Layouts> {
    OnHost::new(&on_one_device(roots)?)?.run(&mut Reference::default())
}

/// A graph that is ready to be run by a backend that works on the host.
pub(crate) struct OnHost<'g> {
    planned: Planned<'g>,
    arrays: Vec<u64>,
    memos: Vec<Memo>,
    /// What holds the arrays that were on a GPU.
    _copies: FxHashMap<(u64, usize), HostMemory>,
}

impl<'g> OnHost<'g> {
    /// It plans anew each time, so that it also stands as a check of the cache of programs.
    pub fn new(roots: &'g [Component]) -> Result<Self> {
        device_of(roots)?;
        let planned = Planned::new(roots, Target::Reference)?;
        let layouts: Vec<_> = planned.structure.arrays.iter().map(|array| array.layout).collect();
        Layout::wait_for(&layouts)?;
        let mut copies = FxHashMap::default();
        let arrays = layouts.iter().map(|layout| on_host(layout, &mut copies)).collect::<Result<_>>()?;
        let memos = (0..planned.program.pass_count).map(|_| None).collect();
        Ok(Self { planned, arrays, memos, _copies: copies })
    }

    pub fn run(&mut self, backend: &mut dyn Backend) -> Result<Layouts> {
        let Planned { program, structure } = &self.planned;
        let mut interpreter =
            Interpreter::new(program, Arguments { arrays: &self.arrays, values: &structure.values, targets: &[] });
        // SAFETY: these are the graph's own arguments, or copies of them, in host memory.
        unsafe { interpreter.run(&Device::CPU, backend, &mut self.memos)? };
        let mut results = Layouts::new();
        take_results(program, &mut interpreter, &mut results);
        Ok(results)
    }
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
