//! A GPU's job, moved to host memory so that the reference backend can run it.

use kernelsmith_codegen::fusion::{Input, Job, Operand, Pattern, SegmentResults, Stepwise, Tap};
use kernelsmith_codegen::geometry::{Reach, Strides, collapse, offset, unravel};
use kernelsmith_codegen::types::Type;

use super::driver::{Download, Driver};
use crate::Result;
use crate::backend::Work;
use crate::ground::host_memory::HostMemory;

/// The operands of a job, with their addresses in copies on the host.
pub struct Inputs<'a> {
    pub operands: Vec<Operand<'a>>,
    _copies: Vec<HostMemory>,
}

impl<'a> Inputs<'a> {
    /// Waits for the stream, and copies all that the job reads over `domain`, which is its own domain or a
    /// part of that from its first position.
    pub fn download(driver: &Driver, work: Work<'a>, domain: &[usize]) -> Result<Self> {
        let (job, mut copies) = (work.job(), Vec::new());
        assert!(domain.len() == job.domain.len() && domain.iter().zip(job.domain).all(|(part, whole)| part <= whole));
        let mut operands = job.operands.to_vec();
        for (input, operand) in job.fusion.inputs.iter().zip(&mut operands) {
            let (mut size, mut strides, tape) =
                (input.element().size(), operand.strides, [job.count(), tape_reads(input)]);
            let dense = [tape[1] as isize, 1];
            let shape = match input {
                Input::Stepwise(_, Stepwise::Table | Stepwise::Values) => operand.shape,
                Input::Stepwise(_, Stepwise::Sampled(_) | Stepwise::Updated { .. }) => {
                    size = size_of::<usize>();
                    operand.shape
                }
                Input::Stepwise(_, Stepwise::Tapped { tap: Tap::Replayed, .. }) => {
                    strides = &dense;
                    &tape
                }
                Input::Stepwise(_, Stepwise::Tapped { .. }) => continue,
                Input::Array(_) => domain,
                // An outline has a shape, and no elements.
                Input::View(..) if operand.address == 0 => continue,
                Input::View(..) | Input::Window(..) | Input::Rows(_) => operand.shape,
                Input::Constant(_) | Input::Position | Input::Halo(..) | Input::StepNumber => continue,
            };
            let reach =
                if let Input::Window(..) = input { operand.reach_with_aprons() } else { Reach::of(shape, strides) };
            let (copy, lead) = (HostMemory::new(reach.count * size)?, (reach.lowest.unsigned_abs() * size) as u64);
            // SAFETY: the work's array holds all that its strides reach, and the copy has room for that.
            driver.download([unsafe { Download::new(copy.pointer(), operand.address - lead, reach.count * size) }])?;
            operand.address = copy.pointer() as u64 + lead;
            copies.push(copy);
        }
        Ok(Self { operands, _copies: copies })
    }
}

/// How many elements of a tape each position has, for an input that is tapped.
fn tape_reads(input: &Input) -> usize {
    if let Input::Stepwise(_, Stepwise::Tapped { reads, .. }) = input { *reads } else { 0 }
}

/// The part of one output that a job writes: some runs of elements, evenly spaced.
pub struct Written {
    pub ty: Type,
    /// The elements at the start of each run that it does not write.
    skipped: usize,
    pub runs: usize,
    pub run_length: usize,
    /// The elements from the start of one run to the start of the next.
    pub pitch: usize,
    /// The shape that the elements have if the runs are laid end to end.
    pub shape: Vec<usize>,
    /// The strides of an output that is not dense. Its copy on the host is dense all the same.
    strides: Option<Strides>,
}

impl Written {
    pub fn of(job: &Job, output: usize) -> Self {
        let without = |inserted: &[usize]| {
            [&job.domain[..job.along.axes.start], inserted, &job.domain[job.along.axes.end..]].concat()
        };
        // Top-k gives an index beside each value, whether or not its fusion does.
        // A compression's count stands where its fusion has the mask.
        let is_count = matches!(job.fusion.pattern, Pattern::Compress { .. }) && output + 1 == job.outputs.len();
        let source = job.fusion.outputs.get(output).copied().filter(|_| !is_count);
        let ty = match source.map(|source| job.fusion.type_of(source)) {
            Some(Type::View(element, _)) => (**element).clone(),
            Some(value) => value.clone(),
            None => Type::USIZE,
        };
        let is_traced = |input: &&Input| matches!(input, Input::Stepwise(_, Stepwise::Tapped { tap: Tap::Traced, .. }));
        let mut skipped = 0;
        let shape = match job.fusion.pattern {
            Pattern::Map if job.fusion.is_traced() => {
                vec![job.count(), job.fusion.inputs.iter().filter(is_traced).map(tape_reads).sum()]
            }
            // A time block writes only its own steps' rows of a tape.
            Pattern::TimeBlock { state } if output >= state => {
                let list = job.fusion.outputs[output].input().expect("a tape has a list of points");
                let (first, points) = (job.steps.start % job.operands[list].shape[0], job.operands[list].shape[1]);
                skipped = first * points;
                vec![first + job.steps.len(), points]
            }
            Pattern::Map
            | Pattern::Stencil
            | Pattern::Scan { .. }
            | Pattern::Sort
            | Pattern::Pairwise { .. }
            | Pattern::TimeBlock { .. } => job.domain.to_vec(),
            Pattern::Gather => [job.domain, job.row_shape(job.fusion.outputs[output])].concat(),
            Pattern::Chain(links) if !links.is_row_output(output) => job.domain.to_vec(),
            Pattern::Reduce { .. } | Pattern::Chain(_) => without(&[]),
            Pattern::Scatter { .. } => vec![job.target_rows, job.updates().values[output].shape[1]],
            Pattern::Segments { results: SegmentResults::Totals, .. } => without(&[job.along.k]),
            Pattern::Segments { .. } => job.domain.to_vec(),
            Pattern::Compress { .. } => Vec::from_iter((!is_count).then_some(job.along.k)),
            Pattern::Binning { .. } => vec![job.target_rows],
            Pattern::TopK { .. } => {
                let (sequences, k, pitch) = (job.sequences(), job.along.k, job.along.pitch);
                if pitch != sequences.inner {
                    return Self {
                        ty,
                        skipped,
                        runs: sequences.outer * k,
                        run_length: sequences.inner,
                        pitch,
                        shape: without(&[k]),
                        strides: None,
                    };
                }
                without(&[k])
            }
        };
        let count = shape.iter().product();
        Self {
            ty,
            skipped,
            runs: 1,
            run_length: count,
            pitch: count,
            shape,
            strides: job.output_strides.get(output).cloned(),
        }
    }

    /// Room for the output on the host. The gaps between its runs are zero.
    pub fn room(&self) -> Result<HostMemory> {
        HostMemory::zeroed(self.runs * self.pitch * self.ty.size())
    }

    /// Waits for the stream, and copies the runs.
    ///
    /// # Safety
    /// `address` is that of the output that this describes.
    pub unsafe fn download(&self, driver: &Driver, address: u64) -> Result<HostMemory> {
        let (room, size) = (self.room()?, self.ty.size());
        if let Some(strides) = &self.strides {
            // What lies between the elements may never have been written, so each dense run is copied by itself.
            let mut strides = strides.clone();
            let shape = collapse(&self.shape, std::slice::from_mut(&mut strides));
            let run = if strides.last() == Some(&1) { shape[shape.len() - 1] } else { 1 };
            driver.download((0..self.run_length).step_by(run).map(|first| {
                let from = address + offset(&unravel(first, &shape), &strides) as u64 * size as u64;
                // SAFETY: the caller's promise, and the room holds every element.
                unsafe { Download::new(room.pointer().add(first * size), from, run * size) }
            }))?;
            return Ok(room);
        }
        driver.download((0..self.runs).map(|run| (run * self.pitch + self.skipped) * size).map(|start| {
            // SAFETY: the caller's promise, and the room is as large as the output.
            unsafe {
                Download::new(
                    room.pointer().add(start),
                    address + start as u64,
                    (self.run_length - self.skipped) * size,
                )
            }
        }))?;
        Ok(room)
    }
}
