//! Chooses among a kernel's loops, and calls them on a run of positions.

use kernelsmith_codegen::fusion::{Input, Source};

use super::Work;
use super::stencil::Stencil;
use crate::kernel::entry::{Block, Fast};
use crate::kernel::pointwise::Loops;
use crate::kernel::registry::Registered;

/// The lockstep form keeps each variable on the stack, once for each member of a team.
const MAX_LOCKSTEP_BYTES: usize = 1024;
/// The most positions on which two loops are raced.
const SAMPLE: usize = 1024;

/// One kernel of a pass.
pub struct Step {
    /// Its place among the fusion's steps.
    pub number: usize,
    pub function: &'static Registered,
    pub loops: Loops,
    pub stencil: Option<Stencil>,
}

impl Step {
    /// `is_uniform` tells whether an input has the same value at every position.
    pub fn new(work: Work, number: usize, is_uniform: impl Fn(usize) -> bool) -> Self {
        let (function, arguments) = (work.functions()[number], &work.job().fusion.steps[number].arguments);
        let suits = |loops: &Loops| {
            let mut fixed = arguments.iter().enumerate().filter(|(component, _)| loops.is_fixed(*component));
            fixed.all(|(_, source)| source.input().is_some_and(&is_uniform))
        };
        let mut loops = match function.host.fast {
            Fast::Pointwise { usual, stepwise } => stepwise.filter(suits).unwrap_or(usual),
            Fast::Combine(combining) => Loops::only(combining.pairs),
            Fast::Pairwise(_) => unreachable!("only the first step can be a fold"),
        };
        loops.lockstep.take_if(|_| function.kernel.variable_bytes() > MAX_LOCKSTEP_BYTES);
        Self { number, function, loops, stencil: Stencil::of(work, number, &loops) }
    }

    /// Whether the job's outputs are this step's results, and replace just the argument that its in-place loop expects.
    pub fn updates_in_place(&self, work: Work) -> bool {
        let (job, step) = (work.job(), &work.job().fusion.steps[self.number]);
        let address_of = |source: &Source| {
            let input = source.input().filter(|input| matches!(job.fusion.inputs[*input], Input::Array(_)))?;
            Some(job.operands[input].address)
        };
        let replaces = |(output, address): (&Source, &u64)| match *output {
            Source::Step { step: number, component } if number == self.number => {
                let readers =
                    step.arguments.iter().enumerate().filter(|(_, source)| address_of(source) == Some(*address));
                readers.map(|(argument, _)| argument).eq([self.loops.updated_component + component])
            }
            Source::Step { .. } | Source::Input(_) => false,
        };
        self.loops.updating.is_some()
            && !job.fusion.can_fail()
            && job.outputs.len() == step.kernel.results.len()
            && job.fusion.outputs.iter().zip(job.outputs).all(replaces)
    }

    /// # Safety
    /// The block is one that [`Loops::vector`] could take, or [`Loops::updating`] if `in_place` is set.
    #[inline]
    pub unsafe fn run_in_vectors(&self, block: &Block, in_place: bool) {
        let Loops { vector, updating, lockstep, .. } = self.loops;
        let run = match (updating.filter(|_| in_place), lockstep) {
            (Some(updating), _) => updating,
            (None, None) => vector,
            (None, Some(lockstep)) => {
                let sample = Block { rows: 1, length: block.length.min(SAMPLE), ..*block };
                let pick = |is_lockstep: bool| if is_lockstep { lockstep } else { vector };
                // SAFETY: it is a part of the block, whose arguments stay as they are.
                let trial = |is_lockstep| unsafe { pick(is_lockstep)(&sample) };
                pick(self.function.race.prefers_lockstep(block.rows * block.length, sample.length, trial))
            }
        };
        // SAFETY: the caller's promise.
        unsafe { run(block) }
    }
}
