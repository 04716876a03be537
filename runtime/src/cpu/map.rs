//! Elementwise, stencil and gather passes.

use std::mem::MaybeUninit;

use kernelsmith_codegen::fusion::{Input, Pattern, Source};
use kernelsmith_codegen::geometry::is_dense;

use super::blocks::{Blocks, work_per_position};
use super::threads::{PARALLEL_WORK, share};
use super::walk::Walk;
use super::{Outcome, Work, reference, strided};
use crate::backend::host::frame::Pointers;
use crate::kernel::entry::{Block, Fast};
use crate::kernel::unwind::catch;

/// Past this many positions, an update in place needs the loop that is made for it.
const SMALL: usize = 256;
/// In positions times cost. It is too little to share between threads.
const CHEAP_WORK: usize = 1 << 14;

pub fn run(work: Work) -> Outcome {
    let count = work.job().count();
    if count <= SMALL
        && let Some(outcome) = run_at_once(work, count)
    {
        return outcome;
    }
    let (walk, each) = (Walk::new(work, 0..work.job().domain.len()), work_per_position(work));
    let span = (PARALLEL_WORK / 2 / each).next_power_of_two().min(count);
    share(count.div_ceil(span), count.saturating_mul(each), &|tasks| {
        let mut blocks = Blocks::new(work, &walk, span)?;
        while let Some(task) = tasks.claim() {
            // SAFETY: no other task has these positions.
            let stored = unsafe { blocks.store(task * span..count.min((task + 1) * span)) };
            stored.map_err(|failed| reference::replay(work, [failed.positions], &failed.panic))?;
        }
        Ok(())
    })
}

/// One cheap kernel on a few dense elements needs no walk, heap or threads, which would take most of its time.
fn run_at_once(work: Work, count: usize) -> Option<Outcome> {
    const WORDS: usize = 256;
    let (job, fusion) = (work.job(), work.job().fusion);
    let ([step], Fast::Pointwise { block, .. }) = (&fusion.steps[..], work.functions().first()?.host.fast) else {
        return None;
    };
    let results = (0..step.kernel.results.len()).map(|component| Source::Step { step: 0, component });
    if fusion.pattern != Pattern::Map
        || count.saturating_mul(fusion.cost()) > CHEAP_WORK
        || !results.eq(fusion.outputs.iter().copied())
    {
        return None;
    }
    let (mut constants, mut used) = ([MaybeUninit::<u128>::uninit(); WORDS], 0);
    let (constants, mut strands) = (constants.as_mut_ptr(), Pointers::new());
    for source in &step.arguments {
        let Source::Input(input) = *source else { unreachable!("it is the only step") };
        let operand = &job.operands[input];
        // What is written in place could not be replayed after a fault.
        let is_replayable = || !(fusion.can_fail() && job.outputs.contains(&operand.address));
        strands.push(match &fusion.inputs[input] {
            Input::Array(_) if is_dense(job.domain, operand.strides) && is_replayable() => operand.address as *mut u8,
            Input::Constant(_) => {
                let (strand, size) = (constants.wrapping_add(used).cast(), operand.bytes.len());
                used = Some(used + (size * count).div_ceil(16)).filter(|used| *used <= WORDS)?;
                // SAFETY: there is room for this many.
                unsafe { strided::copy(strand, 1, operand.bytes.as_ptr(), 0, size, count) };
                strand
            }
            _ => return None,
        });
    }
    job.outputs.iter().for_each(|address| strands.push(*address as *mut u8));
    let (arguments, results) = strands.split_at(step.arguments.len());
    // SAFETY: every strand is the kernel's, and covers the domain.
    let outcome = catch(|| unsafe { block(&Block::of(arguments, results, count)) });
    Some(outcome.map_err(|panic| reference::replay(work, std::iter::once(0..count), &panic)))
}
