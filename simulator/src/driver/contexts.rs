//! Contexts: which one is current, their sticky errors, and what goes when one ends.

use std::cell::Cell;
use std::collections::BTreeMap;

use super::queues::Stream;
use super::{Driver, Handle};
use crate::error::{Error, Result, Status, ensure};
use crate::memory::AllocationKind;
use crate::settings::SETTINGS;

thread_local! {
    /// A plain cell, because other thread-locals' destructors still call the driver.
    pub static CURRENT: Cell<Handle> = const { Cell::new(0) };
}

/// A context's handle is also that of its default stream.
#[derive(Default)]
pub struct Context {
    pub device: u32,
    pub is_primary: bool,
    pub references: u32,
    /// A kernel's fault, which every later call returns.
    pub fault: Option<Error>,
    pub limits: BTreeMap<u32, usize>,
    pub cache_config: u32,
}

pub fn check_device(device: u32) -> Result<u32> {
    ensure!(device < SETTINGS.devices, INVALID_DEVICE, "there is no device {}", device as i32);
    Ok(device)
}

impl Driver {
    pub fn create_context(&mut self, device: u32, is_primary: bool) -> Result<Handle> {
        let context = Context { device: check_device(device)?, is_primary, references: 1, ..Context::default() };
        let handle = self.new_handle();
        self.contexts.insert(handle, context);
        self.streams.insert(handle, Stream::new(handle, true));
        Ok(handle)
    }

    pub fn primary_context(&self, device: u32) -> Option<Handle> {
        let mut contexts = self.contexts.iter();
        contexts.find(|(_, context)| context.is_primary && context.device == device).map(|(&handle, _)| handle)
    }

    pub fn context(&mut self, handle: Handle) -> Result<&mut Context> {
        let context = self.contexts.get_mut(&handle);
        context.ok_or_else(|| Status::INVALID_CONTEXT.because(format!("{handle:#x} is not a context")))
    }

    pub fn current_context(&mut self) -> Result<Handle> {
        let handle = CURRENT.get();
        ensure!(handle != 0, INVALID_CONTEXT, "the calling thread has no current context");
        let context = self.context(handle)?;
        ensure!(context.references > 0, CONTEXT_IS_DESTROYED, "the current context has been destroyed");
        Ok(handle)
    }

    pub fn sticky_error(&mut self, context: Handle) -> Result {
        self.context(context)?.fault.clone().map_or(Ok(()), Err)
    }

    pub fn release_context(&mut self, handle: Handle) -> Result {
        let context = self.context(handle)?;
        ensure!(context.references > 0, INVALID_CONTEXT, "the context is released more often than it was retained");
        context.references -= 1;
        if context.references == 0 {
            self.reset_context(handle);
        }
        Ok(())
    }

    /// Finishes a context's work, and frees all that it still owns, counting that as leaked.
    pub fn reset_context(&mut self, handle: Handle) {
        if let Err(error) = self.synchronize_context(handle) {
            self.tally.announce("at the end of a context", &error);
        }
        let leaks = &mut self.tally.leaks;
        let owned = self.heap.allocations().filter(|allocation| allocation.context == handle);
        for (address, len, kind) in Vec::from_iter(owned.map(|owned| (owned.buffer.base, owned.buffer.len, owned.kind)))
        {
            if kind != AllocationKind::Module {
                leaks.allocations += 1;
                leaks.bytes += len;
            }
            self.heap.free(address);
        }
        self.functions.retain(|_, function| function.context != handle);
        leaks.modules += self.modules.extract_if(.., |_, module| module.context == handle).count();
        leaks.graphs += self.graphs.extract_if(.., |_, graph| graph.context == handle).count();
        leaks.events += self.events.extract_if(.., |_, event| event.context == handle).count();
        let streams = self.streams.extract_if(.., |&own, stream| stream.context == handle && own != handle);
        leaks.streams += streams.filter(|(_, stream)| stream.thread.is_none()).count();
        if let Some(context) = self.contexts.get_mut(&handle) {
            context.fault = None;
        }
    }

    pub fn allocate(&mut self, context: Handle, len: usize, kind: AllocationKind) -> Result<u64> {
        let device = self.context(context)?.device;
        // Frees that are still queued may make room.
        if len > self.heap.free_bytes(device) {
            self.synchronize_context(context)?;
        }
        self.heap.allocate(len, kind, device, context)
    }
}
