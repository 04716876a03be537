//! A merged chain, taken apart again: each step is a job of its own, and its results are stored.

use kernelsmith_codegen::fusion::{Along, Fusion, Input, Job, Operand, Pattern, Source, Step};
use kernelsmith_codegen::geometry::{Shape, Strides, row_major};

use crate::backend::Work;
use crate::backend::host::Outcome;
use crate::ground::host_memory::HostMemory;

/// A shape, and the strides with which an array of it is broadcast to the chain's domain.
struct Extent {
    shape: Shape,
    strides: Strides,
}

impl Extent {
    fn of(shape: Shape) -> Self {
        let stride = |(length, stride): (&usize, isize)| if *length == 1 { 0 } else { stride };
        Self { strides: shape.iter().zip(row_major(&shape)).map(stride).collect(), shape }
    }
}

/// Gives `run` the job of each step in turn, and then one that copies to each output that the chain's job has.
pub fn for_each_job(work: Work, run: &mut dyn FnMut(Work) -> Outcome) -> Outcome {
    let (job, fusion, links) = (work.job(), work.job().fusion, work.job().fusion.links());
    let mut rows = Shape::from_slice(job.domain);
    rows[job.along.axes.clone()].fill(1);
    let (whole, rows) = (Extent::of(job.domain.into()), Extent::of(rows));
    let extent = |is_for_row: bool| if is_for_row { &rows } else { &whole };
    let operand = |source: &Source, results: &[Vec<HostMemory>]| match *source {
        Source::Input(input) => job.operands[input].clone(),
        Source::Step { step, component } => {
            let Extent { shape, strides } = extent(links.gives_row_value(step));
            Operand { address: results[step][component].pointer() as u64, shape, strides, ..Operand::default() }
        }
    };
    let input = |source: &Source| match *source {
        Source::Input(input) => fusion.inputs[input].clone(),
        Source::Step { .. } => Input::Array(fusion.type_of(*source).clone()),
    };

    let mut results = Vec::new();
    for (number, Step { kernel, arguments }) in fusion.steps.iter().enumerate() {
        let (mut own, shape) =
            (Fusion::passing(Pattern::Map, arguments.iter().map(input)), &extent(links.gives_row_value(number)).shape);
        let (domain, along) = if links.is_reduction(number) {
            own.pattern = Pattern::Reduce { function: kernel };
            (job.domain, job.along.clone())
        } else {
            let outputs = (0..kernel.results.len()).map(|component| Source::Step { step: 0, component }).collect();
            own.steps.push(Step { kernel, arguments: std::mem::replace(&mut own.outputs, outputs) });
            (&shape[..], Along::default())
        };
        let operands: Vec<_> = arguments.iter().map(|source| operand(source, &results)).collect();
        let room = kernel.results.iter().map(|ty| HostMemory::new(ty.size() * shape.iter().product::<usize>()));
        let room = room.collect::<crate::Result<Vec<_>>>()?;
        let outputs: Vec<_> = room.iter().map(|room| room.pointer() as u64).collect();
        let own = Job { along, ..Job::new(&own, domain, &operands, &outputs) };
        // SAFETY: its operands are the chain's own or earlier results, and it has new room for its outputs.
        run(unsafe { Work::new(&own, &work.functions()[number..=number]) })?;
        results.push(room);
    }
    for (number, (source, address)) in fusion.outputs.iter().zip(job.outputs).enumerate() {
        let (copy, operands) = (Fusion::passing(Pattern::Map, [input(source)]), [operand(source, &results)]);
        let own = Job::new(&copy, &extent(links.is_row_output(number)).shape, &operands, std::slice::from_ref(address));
        // SAFETY: the output has this shape, and the source is broadcast to it.
        run(unsafe { Work::new(&own, &[]) })?;
    }
    Ok(())
}
