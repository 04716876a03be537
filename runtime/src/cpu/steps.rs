//! Takes several steps of a loop together: first all their preludes, then the field in one wavefront, and then all
//! their observers.
//!
//! Each of those three keeps the order of its own passes. What passes from one to another is copied, since a later
//! step reuses its memory.

use std::sync::Arc;

use kernelsmith_codegen::fusion::{Job, Operand, Pattern};
use rustc_hash::FxHashMap;

use super::points::{PointRead, PointWrite};
use super::wavefront::{self, Stage};
use super::{Cpu, Outcome, Work, reference};
use crate::backend::{Backend, Memo, Moment, Part, Role, Wavefront};
use crate::ground::host_memory::HostMemory;
use crate::{Error, Result};

/// What is kept for each pass of the loop's body, from one step to the next.
#[derive(Default)]
struct Body {
    memos: FxHashMap<*const Part, Memo>,
    /// For an observer that stays put, the cells that it reads through each view of the field.
    cells: FxHashMap<*const Part, Vec<Arc<[usize]>>>,
}

impl Body {
    /// Gives `false` if a kernel failed.
    fn launch(&mut self, work: Work, part: &Part) -> Result<bool> {
        match Cpu.launch(work, Moment::default(), self.memos.entry(part).or_default()) {
            Err(Error::Fault(_)) => Ok(false),
            outcome => outcome.map(|()| true),
        }
    }

    /// One for each of an observer's views of the field.
    fn point_reads(&mut self, work: Work, part: &Part) -> Result<Vec<PointRead>> {
        let inputs: Vec<_> = part.inputs_from(Role::Field).map(|(input, _)| input).collect();
        if part.role != Role::Observer || inputs.is_empty() {
            return Ok(Vec::new());
        }
        if !(part.stays_put && self.cells.contains_key(&&raw const *part)) {
            self.cells.insert(part, cells_read(work, part, &inputs)?);
        }
        let (job, cells) = (work.job(), &self.cells[&&raw const *part]);
        let read = |(input, cells): (&usize, &Arc<[usize]>)| {
            PointRead::new(job.operands[*input].address, job.fusion.inputs[*input].element().size(), cells.clone())
        };
        inputs.iter().zip(cells).map(read).collect()
    }
}

/// What other observers give this one does not exist yet. It has no say in what is read, so zeros stand in for it.
fn cells_read(work: Work, part: &Part, inputs: &[usize]) -> Result<Vec<Arc<[usize]>>> {
    let observed = || part.inputs_from(Role::Observer);
    let zeros = HostMemory::zeroed(observed().map(|(_, origin)| origin.bytes).max().unwrap_or(0))?;
    let mut operands = work.job().operands.to_vec();
    observed().for_each(|(input, _)| operands[input].address = zeros.pointer() as u64);
    let job = Job { operands: &operands, ..work.job().clone() };
    // SAFETY: it is a checked job, with zeros in place of some arrays.
    let cells = reference::probes::cells_read(unsafe { Work::new(&job, work.functions()) }, inputs)?;
    let rising = |mut cells: Vec<usize>| {
        cells.sort_unstable();
        cells.dedup();
        cells.into()
    };
    Ok(cells.into_iter().map(rising).collect())
}

/// A pass's operands, with a copy of its own of all that the prelude has given it.
fn detached<'a>(work: Work<'a>, part: &Part, copies: &mut Vec<HostMemory>) -> Result<Vec<Operand<'a>>> {
    let mut operands = work.job().operands.to_vec();
    for (input, origin) in part.inputs_from(Role::Prelude) {
        let (copy, address) = (HostMemory::new(origin.bytes)?, &mut operands[input].address);
        // SAFETY: the operand starts at a buffer of this size.
        unsafe { copy.pointer().copy_from_nonoverlapping(*address as *const u8, origin.bytes) };
        *address = copy.pointer() as u64;
        copies.push(copy);
    }
    Ok(operands)
}

/// `passes` are those of the steps, in order. Returns `false` after a fault, which may not be the first.
pub fn run(passes: &[(Work, &Part)], wavefront: &Wavefront) -> Outcome<bool> {
    let (mut body, mut copies, mut later) = (Body::default(), Vec::new(), Vec::new());
    for &(work, part) in passes {
        if part.role != Role::Prelude {
            later.push((work, part, detached(work, part, &mut copies)?));
        } else if !body.launch(work, part)? {
            return Ok(false);
        }
    }
    let jobs: Vec<_> = later.iter().map(|(work, _, operands)| Job { operands, ..work.job().clone() }).collect();
    let mut waiting = Vec::new();
    for (job, (work, part, _)) in jobs.iter().zip(&later) {
        // SAFETY: it is a checked job, with copies in place of some arrays.
        let work = unsafe { Work::new(job, work.functions()) };
        let is_write = part.role == Role::Field && matches!(job.fusion.pattern, Pattern::Scatter { .. });
        waiting.push((work, *part, body.point_reads(work, part)?, is_write.then(|| PointWrite::new(work))));
    }

    let (mut stages, mut written) = (Vec::new(), Vec::new());
    for (work, part, reads, write) in &waiting {
        stages.extend(reads.iter().map(Stage::Read));
        if part.role == Role::Field {
            stages.push(write.as_ref().map_or(Stage::Pass(*work), Stage::Write));
            written.extend_from_slice(work.job().outputs);
        }
    }
    if !wavefront::run(&stages, wavefront)? {
        return Ok(false);
    }

    for (work, part, reads, _) in waiting.iter().filter(|(_, part, ..)| part.role == Role::Observer) {
        // For the length of the pass, the cells that it reads hold what they held at its step. An array that
        // no pass has written still holds that, and may be one that the caller shares with others.
        let changed = || reads.iter().filter(|read| written.contains(&read.array));
        // SAFETY: the wavefront has recorded every cell, and these arrays are the loop's own.
        changed().for_each(|read| unsafe { read.exchange() });
        let has_succeeded = body.launch(*work, part);
        // SAFETY: as above. Two reads may share a cell, so they are undone in reverse.
        changed().rev().for_each(|read| unsafe { read.exchange() });
        if !has_succeeded? {
            return Ok(false);
        }
    }
    Ok(true)
}
