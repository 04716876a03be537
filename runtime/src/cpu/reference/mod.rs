//! The host reference: one position at a time, in order. The fast path also replays a failed block
//! through it, to find the lowest failing position.

mod reduce;
mod scan;
mod scatter;
mod top_k;
mod values;

use std::ops::Range;

use kernelsmith_codegen::fusion::{Input, Pattern};
use kernelsmith_codegen::geometry::{offset, unravel};

use super::entry::Block;
use super::frame::{Frame, advanced, pointers};
use super::unwind::{Panic, catch};
use super::{Outcome, Stopped, Work};
use crate::fault::Report;

pub fn run(work: Work) -> Outcome {
    let mut plain = Plain(Frame::new(work, 1)?);
    match work.job.fusion.pattern {
        Pattern::Reduce(_) => plain.reduce(),
        Pattern::Scan { exclusive, .. } => plain.scan(exclusive),
        Pattern::TopK { largest } => plain.top_k(largest),
        Pattern::Scatter(_) => scatter::run(work),
        _ => {
            let (outputs, sizes) = (pointers(work.job.outputs), work.output_sizes());
            Ok((0..work.job.count()).try_for_each(|at| plain.compute(at, &advanced(&outputs, &sizes, at)))?)
        }
    }
}

/// The first fault among some positions, where the fast path met `panic`. Nothing is stored at them.
/// A pass along sequences is run again from the start, since it cannot have changed what it reads.
pub fn replay(work: Work, positions: impl IntoIterator<Item = Range<usize>>, panic: &Panic) -> Stopped {
    let search = || {
        if matches!(work.job.fusion.pattern, Pattern::Reduce(_) | Pattern::Scan { .. } | Pattern::TopK { .. }) {
            return run(work);
        }
        let mut plain = Plain(Frame::new(work, 1)?);
        Ok(positions.into_iter().flatten().try_for_each(|position| plain.evaluate(position))?)
    };
    search().err().unwrap_or_else(|| panic.report(0, 0, &work.functions[0].kernel).into())
}

struct Plain<'a>(Frame<'a>);

impl Plain<'_> {
    fn evaluate(&mut self, position: usize) -> Result<(), Report> {
        let Work { job, functions } = self.0.work;
        let coordinates = unravel(position, job.domain);
        for (index, (input, operand)) in job.fusion.inputs.iter().zip(job.operands).enumerate() {
            let offset = || offset(&coordinates, operand.strides);
            match input {
                Input::Array(ty) => {
                    self.0.pointers[index] = (operand.address as *mut u8).wrapping_offset(offset() * ty.size() as isize)
                }
                // SAFETY: its scratch has room for one.
                Input::Position => unsafe {
                    self.0.pointers[index].cast::<usize>().write(operand.address as usize + offset() as usize)
                },
                _ => {}
            }
        }
        for (step, function) in functions[..job.fusion.steps.len()].iter().enumerate() {
            let outcome = if step == 0 && job.fusion.pattern == Pattern::Pairwise {
                catch(|| self.fold(&coordinates))
            } else {
                // SAFETY: the inputs were just set, and earlier steps have run.
                catch(|| unsafe { self.0.call(step, function.host.plain, position, 1) })
            };
            outcome.map_err(|panic| panic.report(position as u64, step, &function.kernel))?;
        }
        Ok(())
    }

    fn fold(&self, rows: &[usize]) {
        let (Work { job, functions }, results) = (self.0.work, self.0.results(0));
        let (mut arguments, lanes) = (self.0.arguments(0), results.len());
        for ((result, argument), ty) in results.iter().zip(&mut arguments).zip(&functions[0].kernel.results) {
            // SAFETY: both lanes hold one value of this type.
            unsafe { result.copy_from_nonoverlapping(*argument, ty.size()) };
            *argument = *result;
        }
        let inputs = [0, 1].map(|side| self.0.value(job.fusion.steps[0].arguments[lanes + side]));
        let sizes = inputs.map(|input| job.fusion.inputs[input].element().size() as isize);
        for k in 0..job.operands[inputs[0]].shape[1] {
            for side in 0..2 {
                let operand = &job.operands[inputs[side]];
                arguments[lanes + side] = (operand.address as *mut u8)
                    .wrapping_offset(offset(&[rows[side], k], operand.strides) * sizes[side]);
            }
            // SAFETY: the lanes are the value so far and one element of each row.
            unsafe { (functions[0].host.plain)(&Block::of(&arguments, results, 1)) };
        }
    }

    /// Faults in the input come before those in what combines it.
    fn find_fault_in_input(&mut self) -> Result<(), Report> {
        let job = self.0.work.job;
        let can_fail = job.fusion.steps.iter().any(|step| !step.kernel.sites().is_empty());
        (0..if can_fail { job.count() } else { 0 }).try_for_each(|position| self.evaluate(position))
    }

    /// Computes the outputs at one position into these places.
    fn compute(&mut self, position: usize, places: &[*mut u8]) -> Result<(), Report> {
        self.evaluate(position)?;
        for (source, to) in self.0.work.job.fusion.outputs.iter().zip(places) {
            // SAFETY: just computed, and each place has room for one.
            unsafe { self.0.deliver(*source, *to, 1) };
        }
        Ok(())
    }
}
