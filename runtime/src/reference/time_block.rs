//! The merged steps of a loop, taken one pass at a time over whole arrays.

use std::ops::Range;

use kernelsmith_codegen::Kernel;
use kernelsmith_codegen::encoding::{Report, StretchKey};
use kernelsmith_codegen::fusion::{Fusion, Input, Job, Operand, Pattern, Source, Step, Stepwise};
use kernelsmith_codegen::geometry::{offset, row_major};
use kernelsmith_codegen::types::Type;
use rustc_hash::FxHashMap;

use crate::backend::Work;
use crate::backend::host::frame::Scratch;
use crate::backend::host::{Outcome, Stopped};

/// One step of a time block.
struct OneStep<'a> {
    work: Work<'a>,
    strides: &'a [isize],
    number: [u8; size_of::<usize>()],
    /// Its row in the stretch's tables.
    row: usize,
    /// The address of each array of the state, and of each value that the step has computed so far.
    arrays: FxHashMap<Source, u64>,
    memory: Vec<Scratch>,
}

impl OneStep<'_> {
    fn new_array(&mut self, source: Source) -> Outcome<u64> {
        let job = self.work.job();
        self.memory.push(Scratch::new([job.fusion.type_of(source).size() * job.count()].into_iter())?);
        Ok(self.memory[self.memory.len() - 1].strands[0] as u64)
    }

    /// The address of an element of a table, in this step's row.
    fn in_row(&self, input: usize, size: usize, coordinates: &[usize]) -> u64 {
        let Operand { address, strides, .. } = self.work.job().operands[input];
        address.wrapping_add_signed((offset(&[&[self.row], coordinates].concat(), strides) * size as isize) as i64)
    }

    /// A value as an ordinary pass reads it. One that does not exist yet is a stand-in, which no kernel is given.
    fn read(&self, source: Source) -> (Input, Operand<'_>) {
        let (job, ty) = (self.work.job(), self.work.job().fusion.type_of(source).clone());
        let dense = Operand { shape: job.domain, strides: self.strides, ..Operand::default() };
        let index = match (self.arrays.get(&source), source) {
            (Some(address), _) => return (Input::Array(ty), Operand { address: *address, ..dense }),
            (None, Source::Step { .. }) => return (Input::Position, dense),
            (None, Source::Input(index)) => index,
        };
        let operand = job.operands[index].clone();
        match &job.fusion.inputs[index] {
            Input::Halo(_, radius, cells) => {
                (Input::Window(ty, radius), Operand { address: self.read(*cells).1.address, ..operand })
            }
            Input::StepNumber => (Input::Constant(ty), Operand { bytes: &self.number, ..operand }),
            Input::Stepwise(_, Stepwise::Table) => {
                let address = self.in_row(index, ty.size(), &[]);
                (Input::Array(ty), Operand { address, strides: &operand.strides[1..], ..dense })
            }
            Input::Stepwise(..) => (Input::Position, dense),
            other => (other.clone(), operand),
        }
    }

    /// Runs some of the fusion's steps as one pass, and stores these of its values. The inputs keep their numbers.
    ///
    /// # Safety
    /// All that those need has been computed. The outputs have room for the domain, and overlap none of that.
    unsafe fn pass(&self, steps: Range<usize>, sources: &[Source], outputs: &[u64]) -> Outcome {
        let job = self.work.job();
        let mut read: Vec<_> = (0..job.operands.len()).map(Source::Input).collect();
        let mut renumbered = |source: &Source| match *source {
            Source::Step { step, component } if steps.contains(&step) => {
                Source::Step { step: step - steps.start, component }
            }
            Source::Step { .. } => {
                read.push(*source);
                Source::Input(read.len() - 1)
            }
            input => input,
        };
        let mut fusion = Fusion::new(Pattern::Stencil);
        for Step { kernel, arguments } in &job.fusion.steps[steps.clone()] {
            fusion.steps.push(Step { kernel, arguments: arguments.iter().map(&mut renumbered).collect() });
        }
        fusion.outputs = sources.iter().map(renumbered).collect();
        let operands: Vec<_>;
        (fusion.inputs, operands) = read.into_iter().map(|source| self.read(source)).unzip();
        let pass = Job::new(&fusion, job.domain, &operands, outputs);
        // SAFETY: the caller's promise, and the other operands are those of a checked job.
        super::run(unsafe { Work::new(&pass, &self.work.functions()[steps.clone()]) }).map_err(
            |stopped| match stopped {
                Stopped::Fault(report) => {
                    let rank = job.stretch.expect("a time block has one").ranks[steps.start];
                    let key = StretchKey { row: self.row, rank, position: report.key as usize }.encode();
                    Stopped::Fault(Report { key, kernel: steps.start + report.kernel, ..report })
                }
                other => other,
            },
        )
    }

    /// Computes values into new arrays, and then applies the scatters onto them.
    fn compute(&mut self, steps: Range<usize>, sources: &[Source]) -> Outcome {
        let outputs = sources.iter().map(|source| self.new_array(*source)).collect::<Outcome<Vec<_>>>()?;
        // SAFETY: callers go through the fusion in order, and the outputs are new.
        unsafe { self.pass(steps, sources, &outputs)? };
        self.arrays.extend(sources.iter().copied().zip(outputs));
        sources.iter().try_for_each(|source| self.visit_points(*source))
    }

    /// Takes the samples of a value that has just come to exist, and applies the scatters onto it.
    fn visit_points(&mut self, source: Source) -> Outcome {
        let job = self.work.job();
        for (list, input) in job.fusion.inputs.iter().enumerate() {
            let Input::Stepwise(ty, Stepwise::Sampled(cells) | Stepwise::Updated { cells, .. }) = input else {
                continue;
            };
            if *cells != source {
                continue;
            }
            let (copy, size, count) = (self.new_array(source)?, ty.size(), job.operands[list].shape[1]);
            // SAFETY: the value exists, and the copy is new.
            unsafe { self.pass(0..0, &[source], &[copy])? };
            let entries = self.in_row(list, size_of::<usize>(), &[]);
            if let Input::Stepwise(_, Stepwise::Updated { values, function, .. }) = input {
                self.scatter(copy, entries, *values, function.map(|kernel| self.function_of(kernel)))?;
                self.arrays.insert(Source::Input(list), copy);
                self.visit_points(Source::Input(list))?;
                continue;
            }
            let tape = job.fusion.outputs.iter().position(|output| *output == Source::Input(list));
            let tape = job.outputs[tape.expect("what is sampled is stored")] as *mut u8;
            for point in 0..count {
                // SAFETY: the list has this step's row, whose cells are in the field, and the tape has the list's shape.
                unsafe {
                    let cell = (entries as *const usize).add(point).read();
                    tape.add((self.row * count + point) * size).copy_from((copy as *const u8).add(cell * size), size);
                }
            }
        }
        Ok(())
    }

    fn function_of(&self, kernel: &Kernel) -> usize {
        self.work.functions().iter().position(|function| function.kernel == *kernel).expect("it follows the steps'")
    }

    /// `function` is a place among the work's functions.
    fn scatter(&self, target: u64, rows: u64, values: usize, function: Option<usize>) -> Outcome {
        let (job, functions) = (self.work.job(), function.map_or(&[][..], |at| &self.work.functions()[at..=at]));
        let (ty, table) = (job.fusion.inputs[values].element(), &job.operands[values]);
        let pattern = Pattern::Scatter { function: functions.first().map(|function| &function.kernel) };
        let mut fusion = Fusion::passing(pattern, [Input::View(Type::USIZE, 1), Input::View(ty.clone(), 2)]);
        fusion.outputs.remove(0);
        let address = self.in_row(values, ty.size(), &[]);
        let operands = [
            Operand { address: rows, shape: &table.shape[1..2], strides: &[1], ..Operand::default() },
            Operand { address, shape: &table.shape[1..], strides: &table.strides[1..], ..Operand::default() },
        ];
        let (outputs, target_rows) = ([target], job.count() / table.shape[2]);
        let scatter =
            Job { target_rows, ..Job::new(&fusion, &table.shape[1..2 + functions.len()], &operands, &outputs) };
        // SAFETY: these are one step's updates of a checked job, and the target is an array of the field's shape.
        super::run(unsafe { Work::new(&scatter, functions) })
    }
}

/// The job's first `state` inputs are the loop's state.
pub fn run(work: Work, state: usize) -> Outcome {
    let (job, fusion) = (work.job(), work.job().fusion);
    let (stretch, strides) = (job.stretch.expect("a time block has one"), row_major(job.domain));
    let spare = Scratch::new(work.output_sizes()[..state].iter().map(|size| size * job.count()))?;
    let sides = [job.outputs[..state].to_vec(), spare.strands.iter().map(|strand| *strand as u64).collect()];
    let initial: Vec<_> = job.operands[..state].iter().map(|operand| operand.address).collect();
    let mut now = &initial;
    for number in job.steps.clone() {
        let arrays = (0..).map(Source::Input).zip(now.iter().copied()).collect();
        let (row, memory) = (number % stretch.length, Vec::new());
        let mut step = OneStep { work, strides: &strides, number: number.to_le_bytes(), row, arrays, memory };
        let is_given = |index: &usize| !matches!(fusion.inputs[*index], Input::Stepwise(_, Stepwise::Updated { .. }));
        (0..fusion.inputs.len()).filter(is_given).try_for_each(|index| step.visit_points(Source::Input(index)))?;
        let mut steps = 0..0;
        for pass in stretch.ranks.chunk_by(|a, b| a == b) {
            steps = steps.end..steps.end + pass.len();
            let results = |step: usize| {
                (0..fusion.steps[step].kernel.results.len()).map(move |component| Source::Step { step, component })
            };
            step.compute(steps.clone(), &steps.clone().flat_map(results).collect::<Vec<_>>())?;
        }
        // The two sides alternate, so that the last step writes the outputs.
        now = &sides[(job.steps.end - 1 - number) % 2];
        // SAFETY: every value has been computed, and none is on this side.
        unsafe { step.pass(0..0, &fusion.outputs[..state], now)? };
    }
    Ok(())
}
