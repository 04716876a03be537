//! The CPU path, and the host reference. Both call the user's function as rustc built it.
//!
//! Arrays are reached through raw pointers here, with their types erased. What makes that sound:
//! - A job's operands describe live arrays of the types that its fusion names, and the borrows in
//!   an `Expr` keep anything else from writing to them.
//! - Its outputs are dense arrays of the size that its pattern gives, and each element is written by one thread.
//! - An output aliases an input only where that input is read at the position being written.

mod blocks;
mod combining;
pub mod entry;
mod folding;
mod frame;
pub mod lanes;
mod map;
mod pairwise;
mod processor;
mod reduce;
mod reference;
mod scan;
mod scatter;
mod strided;
mod threads;
mod top_k;
pub mod unwind;
mod walk;
mod wavefront;

use kernelsmith_codegen::fusion::{Job, Pattern};
use rustc_hash::FxHashMap;
use smallvec::SmallVec;

use crate::cuda::name_of;
use crate::data::host_memory::HostMemory;
use crate::data::layout::Layout;
use crate::fault::{Context, Report};
use crate::plan::{Backend, Blockable, Bound, Moment};
use crate::registry::Registered;
use crate::{Error, Result};
use combining::Combining;
use entry::Fast;
use frame::Frame;

/// A job, with the functions that compute it.
#[derive(Clone, Copy)]
struct Work<'a> {
    job: &'a Job<'a>,
    functions: &'a [&'static Registered],
}

impl Work<'_> {
    /// The loops of the function that combines values.
    fn combining(self) -> Combining {
        match self.functions.last().map(|function| function.host.fast) {
            Some(Fast::Combine(combining)) => combining,
            _ => unreachable!("the pattern has one"),
        }
    }

    /// The bytes that each output takes at a position.
    fn output_sizes(self) -> SmallVec<[usize; 4]> {
        self.job.fusion.outputs.iter().map(|output| Frame::output_size(self, *output)).collect()
    }
}

/// Why a pass did not finish.
enum Stopped {
    Fault(Report),
    Other(Box<Error>),
}

impl From<Error> for Stopped {
    fn from(error: Error) -> Self {
        Self::Other(Box::new(error))
    }
}

impl From<Report> for Stopped {
    fn from(report: Report) -> Self {
        Self::Fault(report)
    }
}

type Outcome<T = ()> = Result<T, Stopped>;

fn conclude(outcome: Outcome, job: &Job, moment: Moment) -> Result<()> {
    outcome.map_err(|stopped| match stopped {
        Stopped::Fault(report) => Context::new(job).error(report, moment.step),
        Stopped::Other(error) => *error,
    })
}

/// Vectorised blocks on all cores.
pub struct Cpu;

impl Backend for Cpu {
    fn launch(&mut self, functions: &[&'static Registered], job: &Job, moment: Moment) -> Result<()> {
        let work = Work { job, functions };
        tracing::trace!(target: "kernelsmith", kernel = name_of(job.fusion), shape = ?job.domain, "pass on the CPU");
        let outcome = match job.fusion.pattern {
            Pattern::Map | Pattern::Stencil | Pattern::Gather => map::run(work),
            Pattern::Reduce(_) => reduce::run(work),
            Pattern::Scan { exclusive, .. } => scan::run(work, exclusive),
            Pattern::TopK { largest } => top_k::run(work, largest),
            Pattern::Scatter(_) => scatter::run(work),
            Pattern::Pairwise => pairwise::run(work),
            Pattern::Sweep => unreachable!("only a GPU is given merged steps"),
        };
        conclude(outcome, job, moment)
    }

    fn sweep_depth(&self, step: &Blockable) -> Result<usize, &'static str> {
        wavefront::depth(step)
    }

    fn sweep(&mut self, passes: &[Bound], step: &Blockable) -> Result<bool> {
        let jobs: Vec<_> = passes.iter().map(Bound::job).collect();
        let passes: Vec<_> =
            jobs.iter().zip(passes).map(|(job, pass)| Work { job, functions: pass.functions }).collect();
        wavefront::run(&passes, step)
            .or_else(|stopped| if let Stopped::Other(error) = stopped { Err(*error) } else { Ok(false) })
    }
}

/// One position at a time, on one thread.
pub struct Reference {
    /// Of the storages that are on a GPU, by their address and size there.
    copies: FxHashMap<(u64, usize), HostMemory>,
}

impl Reference {
    pub fn new(arrays: &[&Layout]) -> Result<Self> {
        Layout::wait_for(arrays)?;
        let mut copies = FxHashMap::default();
        for Layout { storage, status, .. } in arrays {
            if let Some(gpu) = storage.device.gpu().filter(|_| !copies.contains_key(&(storage.address, storage.bytes)))
            {
                let copy = HostMemory::new(storage.bytes)?;
                // SAFETY: the copy is as large as the storage.
                unsafe { gpu.read(storage.address, copy.pointer(), storage.bytes, status)? };
                copies.insert((storage.address, storage.bytes), copy);
            }
        }
        Ok(Self { copies })
    }
}

impl Backend for Reference {
    fn locate(&mut self, layout: &Layout) -> Result<u64> {
        Ok(self
            .copies
            .get(&(layout.storage.address, layout.storage.bytes))
            .map_or(layout.address(), |copy| layout.address_from(copy.pointer() as u64)))
    }

    fn launch(&mut self, functions: &[&'static Registered], job: &Job, moment: Moment) -> Result<()> {
        conclude(reference::run(Work { job, functions }), job, moment)
    }
}
