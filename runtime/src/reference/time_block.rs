//! The merged steps of a loop, taken one kernel at a time over whole arrays.

use kernelsmith_codegen::fusion::{Fusion, Input, Job, Operand, Pattern, Source, Step};
use kernelsmith_codegen::geometry::row_major;

use crate::backend::Work;
use crate::backend::host::Outcome;
use crate::backend::host::frame::Scratch;
use crate::kernel::registry::Registered;

/// What one step can read.
struct Values<'a> {
    job: &'a Job<'a>,
    strides: &'a [isize],
    step_number: &'a [u8],
    /// The address of each array of the state, as this step finds it.
    state: &'a [u64],
    /// The arrays that each kernel writes.
    results: &'a [Scratch],
}

impl<'a> Values<'a> {
    fn read(&self, source: Source) -> (Input, Operand<'a>) {
        let dense = |address| {
            let operand = Operand { address, shape: self.job.domain, strides: self.strides, ..Operand::default() };
            (Input::Array(self.job.fusion.type_of(source).clone()), operand)
        };
        let index = match source {
            Source::Step { step, component } => return dense(self.results[step].strands[component] as u64),
            Source::Input(index) if index < self.state.len() => return dense(self.state[index]),
            Source::Input(index) => index,
        };
        let operand = self.job.operands[index].clone();
        match &self.job.fusion.inputs[index] {
            Input::Halo(ty, radius, cells) => {
                (Input::Window(ty.clone(), radius), Operand { address: self.read(*cells).1.address, ..operand })
            }
            number @ Input::StepNumber => {
                (Input::Constant(number.element().clone()), Operand { bytes: self.step_number, ..operand })
            }
            other => (other.clone(), operand),
        }
    }

    /// Applies a function to these values at every position. With no function, it copies them.
    ///
    /// # Safety
    /// The sources have been computed. The outputs have room for the domain, and overlap none of them.
    unsafe fn apply(&self, function: Option<&'static Registered>, sources: &[Source], outputs: &[u64]) -> Outcome {
        let (inputs, operands): (Vec<_>, Vec<_>) = sources.iter().map(|source| self.read(*source)).unzip();
        let has_window = inputs.iter().any(|input| matches!(input, Input::Window(..)));
        let mut fusion = Fusion::passing(if has_window { Pattern::Stencil } else { Pattern::Map }, inputs);
        if let Some(Registered { kernel, .. }) = function {
            let results = (0..kernel.results.len()).map(|component| Source::Step { step: 0, component }).collect();
            fusion.steps.push(Step { kernel, arguments: std::mem::replace(&mut fusion.outputs, results) });
        }
        let job = Job::new(&fusion, self.job.domain, &operands, outputs);
        // SAFETY: the caller's promise, and the other operands are those of a checked job.
        super::run(unsafe { Work::new(&job, function.as_slice()) })
    }
}

/// The job's first `state` inputs are the loop's state.
pub fn run(work: Work, state: usize) -> Outcome {
    let (job, fusion) = (work.job(), work.job().fusion);
    let addresses = |scratch: &Scratch| scratch.strands.iter().map(|strand| *strand as u64).collect::<Vec<_>>();
    let arrays_for = |step: &Step| Scratch::new(step.kernel.results.iter().map(|ty| ty.size() * job.count()));
    let results = fusion.steps.iter().map(arrays_for).collect::<Result<Vec<_>, _>>()?;
    let spare = Scratch::new(work.output_sizes().iter().map(|size| size * job.count()))?;
    let (sides, strides) = ([job.outputs.to_vec(), addresses(&spare)], row_major(job.domain));
    let initial: Vec<_> = job.operands[..state].iter().map(|operand| operand.address).collect();
    let mut state = &initial;
    for number in job.steps.clone() {
        let values = Values { job, strides: &strides, step_number: &number.to_le_bytes(), state, results: &results };
        // The two sides alternate, so that the last step writes the outputs.
        let next = &sides[(job.steps.end - 1 - number) % 2];
        // SAFETY: a kernel reads only the state and earlier kernels' results, and writes arrays of its own.
        unsafe {
            for ((step, function), arrays) in fusion.steps.iter().zip(work.functions()).zip(&results) {
                values.apply(Some(function), &step.arguments, &addresses(arrays))?;
            }
            values.apply(None, &fusion.outputs, next)?;
        }
        state = next;
    }
    Ok(())
}
