//! Runs an observer with no field behind its views: to find the cells that it will read, or on a tape of those cells.

use kernelsmith_codegen::encoding::{Report, StretchKey};
use kernelsmith_codegen::fusion::{self, Fusion, Input, Job, Stepwise};

use super::Plain;
use crate::Result;
use crate::backend::Work;
use crate::backend::host::Outcome;
use crate::backend::host::frame::{Frame, Numbering, advanced, pointers};
use crate::ground::host_memory::HostMemory;
use crate::kernel::tap::{Tap, with_taps};

fn element_size(job: &Job, input: usize) -> usize {
    job.fusion.inputs[input].element().size().max(1)
}

/// Room for a zero of each of the job's types.
fn zero(job: &Job) -> Result<HostMemory> {
    HostMemory::zeroed((0..job.operands.len()).map(|input| element_size(job, input)).max().unwrap_or(1))
}

fn cells(job: &Job, input: usize, tap: Tap) -> impl Iterator<Item = usize> {
    let (start, size) = (job.operands[input].address as usize, element_size(job, input));
    tap.into_addresses().into_iter().map(move |address| (address - start) / size)
}

/// For each of these inputs, which are views of dense arrays, the row-major position of every element that the pass
/// reads. The arrays are not touched, since each read is given zero. Nothing is stored.
///
/// A position that fails reads no further. It will fail at the same point when the pass is really run.
pub fn cells_read(work: Work, inputs: &[usize]) -> Result<Vec<Vec<usize>>> {
    let (job, zero, numbering) = (work.job(), zero(work.job())?, Numbering::new(work));
    // SAFETY: zero is a value of every element type, and the memory outlives the taps.
    let taps: Vec<_> = inputs.iter().map(|input| unsafe { Tap::new(*input, zero.pointer(), 0) }).collect();
    let mut plain = Plain(Frame::new(work, &numbering, 1)?);
    with_taps(&taps, || (0..job.count()).for_each(|position| _ = plain.evaluate(position)));
    Ok(taps.into_iter().zip(inputs).map(|(tap, input)| cells(job, *input, tap).collect()).collect())
}

/// A small pass of a GPU's loop, for a whole stretch of its steps.
pub fn run_lifted(lifted: Work) -> Outcome {
    let (mut fusion, mut tapped): (Fusion, _) = (lifted.job().fusion.clone(), Vec::new());
    for (index, input) in fusion.inputs.iter_mut().enumerate() {
        if let Input::Stepwise(ref ty, Stepwise::Tapped { rank, reads, tap }) = *input {
            tapped.push((index, reads, tap));
            *input = Input::View(ty.clone(), rank);
        }
    }
    let job = Job { fusion: &fusion, ..lifted.job().clone() };
    // SAFETY: it is a checked job, and every read of the views that have no array behind them is tapped.
    let work = unsafe { Work::new(&job, lifted.functions()) };
    let (zero, numbering, sizes) = (zero(&job)?, Numbering::new(work), work.output_sizes());
    let (mut plain, outputs) = (Plain(Frame::new(work, &numbering, 1)?), pointers(job.outputs));
    let traced = tapped.iter().position(|(.., tap)| *tap == fusion::Tap::Traced);
    let (per_step, stretch) = (job.count() / job.domain[0], job.stretch.expect("it is lifted"));
    for position in (0..job.count()).filter(|position| (position / per_step + 1).is_multiple_of(stretch.every)) {
        let tap = |&(input, reads, tap): &(usize, usize, fusion::Tap)| {
            let (tape, size) = (job.operands[input].address as *const u8, element_size(&job, input));
            // SAFETY: a position was proved to read no more than its share of the tape, and zero is a value.
            unsafe {
                match tap {
                    fusion::Tap::Replayed => Tap::new(input, tape.add(position * reads * size), size),
                    fusion::Tap::Traced | fusion::Tap::Ignored => Tap::new(input, zero.pointer(), 0),
                }
            }
        };
        let mut taps: Vec<_> = tapped.iter().map(tap).collect();
        // SAFETY: each of the fusion's outputs has room for every position of the domain.
        let outcome = with_taps(&taps, || unsafe { plain.compute(position, &advanced(&outputs, &sizes, position)) });
        let Some(traced) = traced else {
            let key =
                StretchKey { row: position / per_step, rank: stretch.ranks[0], position: position % per_step }.encode();
            outcome.map_err(|report| Report { key, ..report })?;
            continue;
        };
        let (input, reads, _) = tapped[traced];
        let found = cells(&job, input, taps.swap_remove(traced)).chain(std::iter::repeat(0));
        // SAFETY: the list has `reads` cells for each position.
        (position * reads..)
            .zip(found)
            .take(reads)
            .for_each(|(at, cell)| unsafe { outputs[0].cast::<usize>().add(at).write(cell) });
    }
    Ok(())
}
