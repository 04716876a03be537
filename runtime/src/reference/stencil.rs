//! A stencil whose windows may be strided, as a GPU's are. The host's windows read only dense arrays.

use kernelsmith_codegen::fusion::{Fusion, Input, Job, Operand, Pattern};
use kernelsmith_codegen::geometry::{is_dense, row_major};

use crate::backend::Work;
use crate::backend::host::Outcome;
use crate::ground::host_memory::HostMemory;

fn is_strided(input: &Input, operand: &Operand) -> bool {
    // A window with aprons is a part of a dense array.
    let has_aprons = operand.edges.iter().any(|edge| edge.apron() > 0);
    matches!(input, Input::Window(..)) && !has_aprons && !is_dense(operand.shape, operand.strides)
}

pub fn has_strided_windows(job: &Job) -> bool {
    job.fusion.inputs.iter().zip(job.operands).any(|(input, operand)| is_strided(input, operand))
}

/// Runs the job on dense copies of its strided windows.
pub fn run_on_copies(work: Work) -> Outcome {
    let (job, strides) = (work.job(), row_major(work.job().domain));
    let (mut operands, mut copies) = (job.operands.to_vec(), Vec::new());
    for (input, operand) in job.fusion.inputs.iter().zip(&mut operands).filter(|(input, it)| is_strided(input, it)) {
        let copy = HostMemory::new(input.element().size() * job.count())?;
        let fusion = Fusion::passing(Pattern::Map, [Input::Array(input.element().clone())]);
        let (from, to) = ([operand.clone()], [copy.pointer() as u64]);
        let copying = Job::new(&fusion, job.domain, &from, &to);
        // SAFETY: a window's array has the domain's shape, and the copy has room for that.
        super::run(unsafe { Work::new(&copying, &[]) })?;
        (operand.address, operand.strides) = (to[0], &strides);
        copies.push(copy);
    }
    let dense = Job { operands: &operands, ..job.clone() };
    // SAFETY: it is the checked job, with copies that outlive it in place of some arrays.
    super::run(unsafe { Work::new(&dense, work.functions()) })
}
