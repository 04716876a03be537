//! The reference backend: one position at a time, in order, on one thread.
//!
//! It defines what every other backend must compute. The CPU backend replays a failed block through
//! it, and the CUDA backend can check its launches against it, so it lies below both.

mod chain;
pub mod compare;
mod compress;
pub mod laws;
pub mod probes;
mod reduce;
#[cfg(feature = "mpi")]
pub mod remote;
mod scan;
mod scatter;
mod segments;
mod sort;
mod stencil;
mod time_block;
mod top_k;
mod values;

use std::cell::LazyCell;
use std::ops::Range;

use kernelsmith_codegen::encoding::Report;
use kernelsmith_codegen::fusion::{Input, Pattern};
use kernelsmith_codegen::geometry::{offset, unravel};

use crate::Result;
use crate::backend::host::frame::{Frame, Numbering, advanced, pointers};
use crate::backend::host::{Outcome, Stopped, conclude};
use crate::backend::{Backend, Memo, Moment, Work};
use crate::kernel::entry::Block;
use crate::kernel::unwind::{Panic, catch_with_place};

#[derive(Default)]
pub struct Reference {
    /// If this is set, the function of each reduction and scan must obey its laws on the data.
    pub laws: Option<laws::Examiner>,
}

impl Backend for Reference {
    fn launch(&mut self, work: Work, moment: Moment, _: &mut Memo) -> Result<()> {
        conclude(run(work), work, moment)?;
        self.laws.as_mut().map_or(Ok(()), |examiner| examiner.examine(work))
    }
}

pub fn run(work: Work) -> Outcome {
    let numbering = LazyCell::new(|| Numbering::new(work));
    let plain = || Frame::new(work, &numbering, 1).map(Plain);
    match work.job().fusion.pattern {
        Pattern::Map if work.job().stretch.is_some() => probes::run_lifted(work),
        Pattern::Stencil if stencil::has_strided_windows(work.job()) => stencil::run_on_copies(work),
        Pattern::Map | Pattern::Stencil | Pattern::Gather | Pattern::Pairwise { .. } => plain()?.each_position(),
        Pattern::Reduce { .. } => plain()?.reduce(),
        Pattern::Scan { .. } => plain()?.scan(),
        Pattern::Segments { results, offsets, .. } => plain()?.segments(results, offsets + 1),
        Pattern::Compress { finds_runs, padding } => plain()?.compress(finds_runs, padding),
        Pattern::TopK { largest } => plain()?.top_k(largest),
        Pattern::Sort => plain()?.sort(),
        Pattern::Scatter { .. } => scatter::run(work),
        Pattern::Binning { .. } => plain()?.binning(),
        Pattern::Chain(_) => chain::for_each_job(work, &mut run),
        Pattern::TimeBlock { state } => time_block::run(work, state),
    }
}

/// Finds the first fault among some positions, after a fast loop has met `panic` there. Nothing is stored at
/// those positions.
///
/// A pass along sequences is run again from its start, which is safe because it cannot have changed what it
/// reads.
pub fn replay(work: Work, positions: impl IntoIterator<Item = Range<usize>>, panic: &Panic) -> Stopped {
    let search = || {
        if work.job().fusion.pattern.works_along_sequences() {
            return run(work);
        }
        let numbering = Numbering::new(work);
        let mut plain = Plain(Frame::new(work, &numbering, 1)?);
        Ok(positions.into_iter().flatten().try_for_each(|position| plain.evaluate(position))?)
    };
    search().err().unwrap_or_else(|| panic.report(0, 0, &work.functions()[0].kernel).into())
}

/// Evaluates a fusion at one position after another.
struct Plain<'a>(Frame<'a>);

impl Plain<'_> {
    fn each_position(&mut self) -> Outcome {
        let (job, sizes) = (self.0.work.job(), self.0.work.output_sizes());
        let outputs = pointers(job.outputs);
        let places = |position: usize| match job.output_strides {
            [] => advanced(&outputs, &sizes, position),
            strides => {
                let skipped = strides.iter().map(|strides| offset(&unravel(position, job.domain), strides) as usize);
                outputs
                    .iter()
                    .zip(&sizes)
                    .zip(skipped)
                    .map(|((first, size), skipped)| first.wrapping_add(skipped * size))
                    .collect()
            }
        };
        // SAFETY: each output has room for every position of the domain.
        Ok((0..job.count()).try_for_each(|position| unsafe { self.compute(position, &places(position)) })?)
    }

    fn evaluate(&mut self, position: usize) -> Result<(), Report> {
        let (job, functions) = (self.0.work.job(), self.0.work.functions());
        assert!(position < job.count());
        let coordinates = unravel(position, job.domain);
        for (index, (input, operand)) in job.fusion.inputs.iter().zip(job.operands).enumerate() {
            let offset = || offset(&coordinates, operand.strides);
            match input {
                Input::Array(ty) => {
                    self.0.pointers[index] = (operand.address as *mut u8).wrapping_offset(offset() * ty.size() as isize)
                }
                // SAFETY: its scratch has room for one.
                Input::Position => unsafe {
                    self.0.pointers[index]
                        .cast::<usize>()
                        .write((operand.address as usize).wrapping_add_signed(offset()))
                },
                _ => {}
            }
        }
        let cell = job.grid().map(|grid| unravel(position, grid)).unwrap_or_default();
        if let [item, _, _, _] = cell[..] {
            self.0.enter_volume(item);
        }
        for (step, function) in functions[..job.fusion.steps.len()].iter().enumerate() {
            let outcome = if let (0, Pattern::Pairwise { left, right }) = (step, job.fusion.pattern) {
                // SAFETY: the coordinates are those of a position in the domain.
                catch_with_place(|| unsafe { self.fold([left, right], &coordinates) })
            } else {
                // SAFETY: the inputs were just set, and earlier steps have run.
                catch_with_place(|| unsafe { self.0.call(step, function.host.plain, &cell) })
            };
            outcome.map_err(|panic| panic.report(position as u64, step, &function.kernel))?;
        }
        Ok(())
    }

    /// Folds one row of each of the two inputs.
    ///
    /// # Safety
    /// The coordinates are in the domain.
    unsafe fn fold(&self, inputs: [usize; 2], coordinates: &[usize]) {
        let (item, rows) = coordinates.split_at(coordinates.len() - 2);
        let (job, functions, results) = (self.0.work.job(), self.0.work.functions(), self.0.results(0));
        let (mut arguments, components) = (self.0.arguments(0), results.len());
        for ((result, argument), ty) in results.iter().zip(&mut arguments).zip(&functions[0].kernel.results) {
            // SAFETY: both strands hold one value of this type.
            unsafe { result.copy_from_nonoverlapping(*argument, ty.size()) };
            *argument = *result;
        }
        let sizes = inputs.map(|input| job.fusion.inputs[input].element().size() as isize);
        for k in 0..job.operands[inputs[0]].shape[item.len() + 1] {
            for side in 0..2 {
                let operand = &job.operands[inputs[side]];
                let skipped = offset(item, operand.strides) + offset(&[rows[side], k], &operand.strides[item.len()..]);
                arguments[components + side] = (operand.address as *mut u8).wrapping_offset(skipped * sizes[side]);
            }
            // SAFETY: the strands are the value so far and one element of each row.
            unsafe { (functions[0].host.plain)(&Block::of(&arguments, results, 1)) };
        }
    }

    /// Faults in the input come before those in what combines it.
    fn find_fault_in_input(&mut self) -> Result<(), Report> {
        let job = self.0.work.job();
        let can_fail = job.fusion.steps.iter().any(|step| !step.kernel.sites().is_empty());
        (0..if can_fail { job.count() } else { 0 }).try_for_each(|position| self.evaluate(position))
    }

    /// Computes the outputs at one position into these places.
    ///
    /// # Safety
    /// Each place has room for one value of its output.
    unsafe fn compute(&mut self, position: usize, places: &[*mut u8]) -> Result<(), Report> {
        self.evaluate(position)?;
        for (source, to) in self.0.work.job().fusion.outputs.iter().zip(places) {
            // SAFETY: it was just computed, and the caller promised the room.
            unsafe { self.0.deliver(*source, *to, 1) };
        }
        Ok(())
    }
}
