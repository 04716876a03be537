//! The host reference: one position at a time, in order. The fast path also replays a failed block
//! through it, to find the lowest failing position.

use std::ops::Range;

use kernelsmith_codegen::fusion::{Input, Pattern};
use kernelsmith_codegen::geometry::{Sequences, offset, unravel};

use super::entry::Block;
use super::frame::{Frame, Pointers, Scratch};
use super::unwind::{Panic, catch};
use super::{Outcome, Stopped, Work};
use crate::fault::{Report, combining_key};

pub fn run(work: Work) -> Outcome {
    let mut plain = Plain(Frame::new(work, 1)?);
    if matches!(work.job.fusion.pattern, Pattern::Reduce(_)) {
        return plain.reduce(true);
    }
    let outputs = work.job.fusion.outputs.iter().zip(work.job.outputs);
    let outputs: Vec<_> =
        outputs.map(|(source, address)| (*source, *address as *mut u8, Frame::output_size(work, *source))).collect();
    for position in 0..work.job.count() {
        plain.evaluate(position)?;
        for &(source, start, size) in &outputs {
            // SAFETY: just computed, and the output covers the domain.
            unsafe { plain.0.deliver(source, start.add(position * size), 1) };
        }
    }
    Ok(())
}

/// The first fault among some positions, where the fast path met `panic`. Nothing is stored.
pub fn replay(work: Work, positions: impl IntoIterator<Item = Range<usize>>, panic: &Panic) -> Stopped {
    let search = || {
        let mut plain = Plain(Frame::new(work, 1)?);
        if matches!(work.job.fusion.pattern, Pattern::Reduce(_)) {
            return plain.reduce(false);
        }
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

    /// Faults in the input come first, by position. Then those in the tree, lowest level first.
    fn reduce(&mut self, store: bool) -> Outcome {
        let job = self.0.work.job;
        if job.fusion.steps.iter().any(|step| !step.kernel.sites().is_empty()) {
            (0..job.count()).try_for_each(|position| self.evaluate(position))?;
        }
        let sequences = Sequences::new(job.domain, job.axis);
        let tile = Values::new(self.0.work, sequences.length.min(Sequences::TILE))?;
        let results = Values::new(self.0.work, sequences.tiles())?;
        let mut lowest: Option<Report> = None;
        for output in 0..sequences.count() {
            let mut faults = Vec::new();
            for (number, start) in (0..sequences.length).step_by(Sequences::TILE).enumerate() {
                let length = (sequences.length - start).min(Sequences::TILE);
                for index in 0..length {
                    self.evaluate(sequences.start(output) + (start + index) * sequences.inner)?;
                    // SAFETY: just computed, and the tile is this long.
                    job.fusion
                        .outputs
                        .iter()
                        .zip(tile.at(index))
                        .for_each(|(source, to)| unsafe { self.0.deliver(*source, to, 1) });
                }
                faults.extend(tile.fold_by_halves(length, output * sequences.length + start).err());
                tile.copy_first_to(&results.at(number));
            }
            if faults.is_empty() {
                faults.extend(results.combine_in_pairs(sequences.tiles(), output * sequences.length).err());
            }
            lowest = faults.into_iter().chain(lowest).min_by_key(|report| report.key);
            if store {
                let targets = job
                    .outputs
                    .iter()
                    .zip(&results.sizes)
                    .map(|(address, size)| (*address as *mut u8).wrapping_add(output * size));
                results.copy_first_to(&targets.collect::<Pointers>());
            }
        }
        lowest.map_or(Ok(()), |report| Err(report.into()))
    }
}

/// A list of the values that a reduction combines.
struct Values<'a> {
    work: Work<'a>,
    sizes: Vec<usize>,
    scratch: Scratch,
}

impl<'a> Values<'a> {
    fn new(work: Work<'a>, count: usize) -> Outcome<Self> {
        let sizes: Vec<_> = work.job.fusion.outputs.iter().map(|output| Frame::output_size(work, *output)).collect();
        Ok(Self { work, scratch: Scratch::new(sizes.iter().map(|size| size * count))?, sizes })
    }

    fn at(&self, index: usize) -> Pointers {
        self.scratch.lanes.iter().zip(&self.sizes).map(|(lane, size)| lane.wrapping_add(index * size)).collect()
    }

    fn copy_first_to(&self, targets: &[*mut u8]) {
        for ((to, from), size) in targets.iter().zip(&self.scratch.lanes).zip(&self.sizes) {
            // SAFETY: each target has room for one value of its lane.
            unsafe { to.copy_from_nonoverlapping(*from, *size) };
        }
    }

    /// `x[left] = op(x[left], x[right])`.
    fn combine(&self, left: usize, right: usize, key: u64) -> Result<(), Report> {
        let (number, function) = self.work.functions.iter().enumerate().next_back().expect("the reduction's own");
        let (results, arguments) =
            (self.at(left), self.at(left).into_iter().chain(self.at(right)).collect::<Pointers>());
        let block = Block::of(&arguments, &results, 1);
        // SAFETY: both places hold values.
        catch(|| unsafe { (function.host.plain)(&block) }).map_err(|panic| panic.report(key, number, &function.kernel))
    }

    fn fold_by_halves(&self, length: usize, rank: usize) -> Result<(), Report> {
        for level in 1..=Sequences::TILE.ilog2() {
            let half = Sequences::TILE >> level;
            for left in 0..half.min(length.saturating_sub(half)) {
                self.combine(left, left + half, combining_key(level, rank + left))?;
            }
        }
        Ok(())
    }

    fn combine_in_pairs(&self, count: usize, rank: usize) -> Result<(), Report> {
        for level in 0..count.next_power_of_two().ilog2() {
            for left in (0..count - (1 << level)).step_by(2 << level) {
                self.combine(
                    left,
                    left + (1 << level),
                    combining_key(Sequences::TILE.ilog2() + 1 + level, rank + left * Sequences::TILE),
                )?;
            }
        }
        Ok(())
    }
}
