//! Turns a graph into a program.
//!
//! 1. [`group`] decides which nodes share a pass, and in which loop's step each pass belongs.
//! 2. [`draft`] wires each group into a pass, and gives each stored value a buffer.
//! 3. [`lower`] decides which passes form chains, how each loop is blocked in time and how its buffers
//!    rotate, and when memory is allocated and freed.
//!
//! Each takes time in proportion to the graph, whatever the number of steps, and none recurses. The
//! passes are the same for every device, which is why all devices find the same fault.

mod blocking;
mod chain;
mod cuda_source;
mod draft;
mod explain;
mod group;
mod lower;
mod mapped_scan;
mod merge;
mod merged_chain;
mod rotation;
mod slabs;
mod stretch;
mod strided_windows;
mod wiring;

use kernelsmith_codegen::fusion::Job;
use kernelsmith_codegen::schedule::Limits;
use smallvec::SmallVec;

pub(crate) use blocking::CELLS_PER_POINT;
pub(crate) use cuda_source::cuda_source;
pub(crate) use explain::explain;

use crate::graph::node::{Component, common_device};
use crate::graph::structure::Structure;
use crate::program::{Arguments, Interpreter, Program, Rehearsed};
use crate::{Device, Error, Result};

/// The backend that a program is for.
#[derive(Clone, Copy)]
pub enum Target<'a> {
    Cpu,
    Gpu(&'a Limits),
    Reference,
}

impl<'a> Target<'a> {
    pub fn of(device: &'a Device) -> Self {
        device.card().map_or(Self::Cpu, |card| Self::Gpu(card.limits()))
    }
}

/// The device that a graph runs on. That is the CPU if it is made of plain values alone.
#[inline]
pub(crate) fn device_of(roots: &[Component]) -> Result<&Device> {
    static CPU: Device = Device::CPU;
    Ok(common_device(roots)?.unwrap_or(&CPU))
}

/// Fails for a graph that only has a value inside a loop's step.
#[inline]
pub(crate) fn require_closed(roots: &[Component]) -> Result<()> {
    if roots.iter().all(|root| root.node.loops.is_empty()) {
        return Ok(());
    }
    Err(Error::unsupported("iterate", "its placeholders have no value outside the step; return what you need as state"))
}

/// `structure` has read these roots, and they are closed.
pub(crate) fn plan(roots: &[Component], structure: &Structure, target: Target) -> Program {
    lower::lower(draft::draft(roots, structure), target)
}

/// A graph's program, for a caller that will not keep it.
pub(crate) struct Planned<'g> {
    pub program: Program,
    pub structure: Structure<'g>,
}

impl<'g> Planned<'g> {
    pub fn new(roots: &'g [Component], target: Target) -> Result<Self> {
        require_closed(roots)?;
        let mut structure = Structure::empty();
        structure.read(roots);
        Ok(Self { program: plan(roots, &structure, target), structure })
    }

    /// Shows each kind of job that a GPU would be given. An array on the CPU is taken to be stored where
    /// a GPU would store it, at a well-aligned address.
    fn rehearse(&self, visit: &mut dyn FnMut(&Job, Rehearsed) -> Result<()>) -> Result<()> {
        let layouts = self.structure.arrays.iter().map(|array| array.layout);
        let arrays: SmallVec<[u64; 8]> = layouts
            .map(
                |layout| if layout.storage.device.card().is_some() { layout.address() } else { layout.address_from(0) },
            )
            .collect();
        let arguments = Arguments { arrays: &arrays, values: &self.structure.values, targets: &[] };
        Interpreter::new(&self.program, arguments).rehearse(visit)
    }
}
