//! A merged chain, taken apart again: the maps of each pass are a job, and so is each reduction or scan. All of
//! their results are stored.

use std::ops::Range;

use kernelsmith_codegen::encoding::{Key, Report};
use kernelsmith_codegen::fusion::{Along, Fusion, Input, Job, Operand, Pattern, ScanLink, Source, Step};
use kernelsmith_codegen::geometry::{Shape, Strides, row_major};

use crate::backend::Work;
use crate::backend::host::{Outcome, Stopped};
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

/// The fusion of one reduction, of one scan or of some maps, and the values that are its inputs. For maps, the chain's own inputs
/// keep their numbers, which a fault may name.
fn part_of(fusion: &Fusion, steps: Range<usize>, input: &impl Fn(&Source) -> Input) -> (Fusion, Vec<Source>) {
    if fusion.links().is_reduction(steps.start) {
        let Step { kernel, arguments } = &fusion.steps[steps.start];
        return (
            Fusion::passing(Pattern::Reduce { function: kernel }, arguments.iter().map(input)),
            arguments.to_vec(),
        );
    }
    if let Some(ScanLink { step, identity }) = fusion.links().scan.filter(|scan| scan.step == steps.start) {
        let Step { kernel, arguments } = &fusion.steps[step];
        let pattern = Pattern::Scan { function: kernel, identity: identity.map(|_| arguments.len()) };
        let (mut part, mut read) = (Fusion::passing(pattern, arguments.iter().map(input)), arguments.to_vec());
        read.extend(identity.into_iter().flat_map(|first| first..first + arguments.len()).map(Source::Input));
        part.inputs.extend(read[arguments.len()..].iter().map(input));
        return (part, read);
    }
    let (mut part, mut read) = (Fusion::new(Pattern::Map), Vec::from_iter((0..fusion.inputs.len()).map(Source::Input)));
    let mut renumbered = |source: &Source| match *source {
        Source::Step { step, component } if steps.contains(&step) => {
            Source::Step { step: step - steps.start, component }
        }
        Source::Step { .. } => {
            read.push(*source);
            Source::Input(read.len() - 1)
        }
        Source::Input(_) => *source,
    };
    for (step, Step { kernel, arguments }) in fusion.steps[steps.clone()].iter().enumerate() {
        part.steps.push(Step { kernel, arguments: arguments.iter().map(&mut renumbered).collect() });
        part.outputs.extend((0..kernel.results.len()).map(|component| Source::Step { step, component }));
    }
    part.inputs = read.iter().map(input).collect();
    (part, read)
}

/// Gives `run` each of those jobs in turn, and then one that copies to each output that the chain's job has.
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
    while results.len() < fusion.steps.len() {
        let first = results.len();
        let continues = |step: &usize| !links.is_reduction(*step) && links.pass_start(*step) == first;
        let steps = first..first + 1 + (first + 1..fusion.steps.len()).take_while(continues).count();
        let (own, read) = part_of(fusion, steps.clone(), &input);
        let shape = &extent(links.gives_row_value(first)).shape;
        let combines = links.is_reduction(first) || links.is_scan(first);
        let (domain, along) = if combines { (job.domain, job.along.clone()) } else { (&shape[..], Along::default()) };
        let operands: Vec<_> = read.iter().map(|source| operand(source, &results)).collect();
        for Step { kernel, .. } in &fusion.steps[steps.clone()] {
            let room = kernel.results.iter().map(|ty| HostMemory::new(ty.size() * shape.iter().product::<usize>()));
            results.push(room.collect::<crate::Result<Vec<_>>>()?);
        }
        let outputs: Vec<_> = results[first..].iter().flatten().map(|room| room.pointer() as u64).collect();
        let own = Job { along, ..Job::new(&own, domain, &operands, &outputs) };
        // SAFETY: its operands are the chain's own or earlier results, and it has new room for its outputs.
        run(unsafe { Work::new(&own, &work.functions()[steps]) }).map_err(|stopped| match stopped {
            Stopped::Fault(report) => {
                let key = Key::Combining { level: first as u32, rank: report.key as usize }.encode();
                Stopped::Fault(Report { key, kernel: first + report.kernel, ..report })
            }
            other => other,
        })?;
    }
    for (number, (source, address)) in fusion.outputs.iter().zip(job.outputs).enumerate() {
        let (copy, operands) = (Fusion::passing(Pattern::Map, [input(source)]), [operand(source, &results)]);
        let own = Job::new(&copy, &extent(links.is_row_output(number)).shape, &operands, std::slice::from_ref(address));
        // SAFETY: the output has this shape, and the source is broadcast to it.
        run(unsafe { Work::new(&own, &[]) })?;
    }
    Ok(())
}
