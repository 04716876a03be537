//! The stand-in driver: its state here, and its C entry points in `exports`.

mod calls;
mod contexts;
mod cubin;
mod exports;
mod frees;
mod graphs;
mod launches;
mod modules;
mod queues;

use std::collections::BTreeMap;

use crate::error::{Result, Status};
use crate::memory::Heap;
use calls::Tally;
use contexts::Context;
use graphs::Graph;
use modules::{Function, Module};
use queues::{Event, Stream};

/// What the caller holds in place of a pointer to a driver object. Handles are never reused.
pub type Handle = usize;

#[derive(Default)]
pub struct Driver {
    is_initialised: bool,
    handles_issued: usize,
    heap: Heap,
    contexts: Table<Context>,
    streams: Table<Stream>,
    events: Table<Event>,
    graphs: Table<Graph>,
    modules: Table<Module>,
    functions: Table<Function>,
    /// The device of each pool that a program has created.
    created_pools: Table<u32>,
    /// By pool and `CUmemPool_attribute`.
    pool_attributes: BTreeMap<(Handle, u32), u64>,
    tally: Tally,
}

type Table<T> = BTreeMap<Handle, T>;

impl Driver {
    /// The values below these are the special streams and the default memory pools.
    const FIRST_HANDLE: Handle = 0x1_0000;

    fn new_handle(&mut self) -> Handle {
        self.handles_issued += 1;
        Self::FIRST_HANDLE + 16 * self.handles_issued
    }
}

fn find<'a, T>(table: &'a mut Table<T>, handle: Handle, what: &str) -> Result<&'a mut T> {
    table.get_mut(&handle).ok_or_else(|| Status::INVALID_HANDLE.because(format!("{handle:#x} is not a live {what}")))
}
