//! Checks a launch against the card's limits, and reports it once it has run.

use serde_json::json;

use super::Handle;
use super::cubin::Resources;
use super::modules::Function;
use crate::card::{LOCAL_BYTES_PER_THREAD, MAX_BLOCK, MAX_GRID, MAX_THREADS_PER_BLOCK};
use crate::error::{Result, ensure};
use crate::machine::{self, Launch};
use crate::memory::Heap;
use crate::settings::SETTINGS;

#[derive(Clone)]
pub struct PendingLaunch {
    pub function: Handle,
    launch: Launch,
    /// Known only if the kernel's CUBIN was offered.
    resources: Option<Resources>,
    resident_blocks: u32,
}

impl PendingLaunch {
    pub fn new(handle: Handle, function: &Function, launch: Launch) -> Result<Self> {
        let Launch { kernel, grid, block, dynamic_shared_bytes: shared, .. } = &launch;
        let name = &kernel.name;
        let within = |sizes: &[u32; 3], limits: [u32; 3]| {
            sizes.iter().zip(limits).all(|(size, limit)| (1..=limit).contains(size))
        };
        ensure!(
            within(grid, MAX_GRID),
            INVALID_VALUE,
            "kernel `{name}`: the grid {grid:?} is empty or over {MAX_GRID:?}"
        );
        ensure!(
            within(block, MAX_BLOCK),
            INVALID_VALUE,
            "kernel `{name}`: the block {block:?} is empty or over {MAX_BLOCK:?}"
        );
        let threads = launch.threads_per_block();
        let bound = kernel.max_threads.unwrap_or(u32::MAX).min(MAX_THREADS_PER_BLOCK);
        ensure!(
            threads <= bound,
            INVALID_VALUE,
            "kernel `{name}`: a block of {threads} threads is over the limit of {bound}"
        );
        let required = kernel.required_block.unwrap_or(*block);
        ensure!(required == *block, INVALID_VALUE, "kernel `{name}`: the block is {block:?}, and must be {required:?}");
        let registers = function.registers();
        ensure!(
            threads <= function.max_threads(),
            LAUNCH_OUT_OF_RESOURCES,
            "kernel `{name}`: {threads} threads of {registers} registers do not fit an SM"
        );
        let local = function.local_bytes();
        ensure!(
            local <= LOCAL_BYTES_PER_THREAD,
            INVALID_VALUE,
            "kernel `{name}`: a thread's {local} bytes of local memory are over 512 KiB"
        );
        let allowed = function.max_dynamic_shared as usize;
        ensure!(
            *shared <= allowed,
            INVALID_VALUE,
            "kernel `{name}`: {shared} bytes of dynamic shared memory are over the {allowed} that it has opted in to"
        );
        Ok(Self {
            function: handle,
            resources: function.resources,
            resident_blocks: function.resident_blocks(threads, *shared),
            launch,
        })
    }

    pub fn run(self, heap: &mut Heap) -> Result {
        let launch = &self.launch;
        if let (Some(mut line), Some(report)) = (machine::run(launch, heap)?, &SETTINGS.report) {
            line["kernel"] = json!(launch.kernel.name);
            line["grid"] = json!(launch.grid);
            line["block"] = json!(launch.block);
            line["shared_bytes"] = json!(launch.kernel.static_shared_bytes() + launch.dynamic_shared_bytes);
            line["registers"] = json!(self.resources.map(|resources| resources.registers));
            line["stack_bytes"] = json!(self.resources.map(|resources| resources.stack_bytes));
            line["resident_blocks"] = json!(self.resident_blocks);
            report.append(line);
        }
        Ok(())
    }
}
